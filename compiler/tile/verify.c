/* The verifier of tile operations. It holds each one against its row of the tables in signatures.c,
 * and against the scopes, types and sizes of its buffers. An operand is refused as out of bounds
 * only if it leaves its buffer whatever values its indices take.
 *
 * The instructions of a .tile file are checked as they are read, and every instruction is checked
 * again with the finished program. */
#include "compiler/tile/passes.h"
#include "compiler/tile/signatures.h"

#include <inttypes.h>
#include <math.h>

/* Below this, the arithmetic on an operand's addresses cannot overflow. */
#define FARTHEST_REACH 0x1p58

typedef struct {
    const TileOp *op;
    const TileBlock *block;
    bool is_in_opening;
    Error *error;
} Check;

#define refuse(check, ...) error_set((check)->error, ERROR_INPUT, __VA_ARGS__)

static bool check_attributes(const Check *c, const Attribute *table, const void *owner) {
    for (const Attribute *a = table; a->name; a++) {
        if (!attribute_is_of(a, c->op->kind))
            continue;
        int length = attribute_length(a, owner);
        if ((a->required >> c->op->kind & 1U) && length < (a->count == 2 ? 2 : 1))
            return refuse(c, "it needs %s=%s", a->name, a->count == 2 ? "[HEIGHT, WIDTH]" : "");
        for (int i = 0; i < length; i++) {
            const void *item = attribute_item(a, owner, i);
            int64_t number = a->kind == ATTRIBUTE_NUMBER ? *(const int64_t *)item : a->least;
            if (number < a->least || number > a->most)
                return refuse(c, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                              a->name, number, a->least, a->most);
            const Index *index = a->kind == ATTRIBUTE_INDEX ? *(const Index *const *)item : NULL;
            if (index && index->level > c->block->level)
                return refuse(c, "%s uses the variable of a loop that has ended", a->name);
        }
    }
    return true;
}

/* A bound on an index, which may be absent. */
typedef double Bound(const Index *index);

static double least(const Index *index) {
    return index ? (double)index->low : 0;
}

static double largest(const Index *index) {
    return index ? fmax(fabs((double)index->low), fabs((double)index->high)) : 0;
}

static double copy_reach(const TileOp *op, const TileView *view, Bound *bound) {
    double reach = bound(op->run);
    for (int i = 0; i < TILE_MAX_RANK && op->levels[i].count && reach > 0; i++) {
        const CopyLevel *level = &op->levels[i];
        double count = bound(level->count);
        double stride = fabs((double)(view->buffer ? level->local_stride : level->gm_stride));
        reach = count < 1 ? 0 : reach + (count - 1) * (op->packs && view->buffer ? reach : stride);
    }
    return reach;
}

static double matrix_reach(const TileOp *op, const TileView *view, DType type, Bound *bound) {
    bool is_transposed = op->transposes && view != &op->dst;
    double rows = bound(is_transposed ? op->columns : op->rows);
    double columns = bound(is_transposed ? op->rows : op->columns);
    if (rows < 1 || columns < 1)
        return 0;
    double last_row = bound(view->row) + rows - 1;
    double end = bound(view->column) + columns;
    double width = (double)tile_group_width(view->layout, type);
    /* The pitch in L0C follows from the rows that the product had. */
    double pitch = tile_space(view) == SPACE_L0C ? last_row + 1 : fabs((double)view->pitch);
    if (width == 0)
        return (last_row * pitch + end) * dtype_bytes(type);
    return (floor((end - 1) / width) * pitch + last_row + 1) * width * dtype_bytes(type);
}

static double box_reach(const TileBox *box, const TileView *view, double cell_bytes) {
    double reach = cell_bytes;
    for (int d = 0; d < box->rank; d++)
        reach += (double)(box->count[d] - 1) * fmax((double)view->stride[d], 0) * BLOCK_BYTES;
    return reach;
}

static double cells(const TileBox *box) {
    double count = 1;
    for (int d = 0; d < box->rank; d++)
        count *= (double)box->count[d];
    return count;
}

/* A first stride of 0 means that the matrices follow one another. The result's rows always do. */
static double transpose_reach(const TileBox *box, const TileView *view, bool is_result) {
    double row = is_result ? (double)box->count[2] : fmax((double)view->stride[1], 0);
    double matrix =
        view->stride[0] ? fmax((double)view->stride[0], 0) : (double)box->count[1] * row;
    double blocks = (double)(box->count[0] - 1) * matrix + (double)(box->count[1] - 1) * row +
                    (double)box->count[2];
    return cells(box) > FARTHEST_REACH ? INFINITY : blocks * BLOCK_BYTES;
}

/* How many bytes, from its offset on, an operation takes of operand number `i`. */
static double reach_of(const TileOp *op, int i, DType type, Bound *bound) {
    const TileView *view = tile_operand(op, i);
    double size = dtype_bytes(type);
    switch (op->kind) {
    case TILE_COPY:
        return copy_reach(op, view, bound);
    case TILE_COPY_MATRIX:
    case TILE_MASK:
        return i > 1 ? 0 : matrix_reach(op, view, type, bound);
    case TILE_IMG2COL:
    case TILE_PRODUCT:
        return i > 0 ? 0 : fmax(bound(op->rows), 0) * fmax(bound(op->columns), 0) * size;
    case TILE_MAP:
        return cells(&op->box) > FARTHEST_REACH ? INFINITY : box_reach(&op->box, view, BLOCK_BYTES);
    case TILE_REDUCE:
        return i == 0 ? cells(&op->box) * size
                      : box_reach(&op->box, view, (double)op->count * size);
    case TILE_REGROUP:
        return cells(&op->box) * BLOCK_BYTES * size;
    case TILE_TRANSPOSE:
        return transpose_reach(&op->box, view, i == 0);
    case TILE_SCATTER:
        return i == 0 ? 0 : bound(op->columns) * size;
    case TILE_PICK:
        return (double)op->count * size * (i == 0 ? 1 : (double)op->period);
    case TILE_EXTREMES:
        return box_reach(&op->box, view,
                         (double)op->count * size * (i == 0 ? 2 / (double)op->period : 1));
    case TILE_FILL:
        return BLOCK_BYTES;
    case TILE_SORT:
    case TILE_MERGE:
        return box_reach(&op->box, view, (double)op->count * (type ? size : RECORD_BYTES));
    case TILE_MERGE_PAIR:
        return ((i != 2 ? bound(op->rows) : 0) + (i != 1 ? bound(op->columns) : 0)) * RECORD_BYTES;
    case TILE_SPLIT:
        return (fmax(bound(i == 1 ? op->rows : op->columns) - 1, 0) * (double)op->period + 1) *
               RECORD_BYTES;
    case TILE_SPREAD:
        return (double)op->count * (i == 0 ? BLOCK_BYTES : size);
    default:
        return view->is_splat || (op->kind == TILE_GATHER && i == 1) ? 0 : (double)op->count * size;
    }
}

/* The type in which an operation takes operand number `i`. A copy takes plain bytes, and so do
 * records. */
static DType operand_type(const TileOp *op, int i) {
    bool is_table =
        op->kind == TILE_COPY_MATRIX ? i > 1
        : op->kind == TILE_PRODUCT
            ? i == 3
            : (op->kind == TILE_GATHER || op->kind == TILE_SCATTER || op->kind == TILE_SORT) &&
                  i == 2;
    if (op->kind == TILE_MERGE || op->kind == TILE_MERGE_PAIR || op->kind == TILE_SPLIT ||
        (op->kind == TILE_SORT && i == 0) || (op->kind == TILE_PRODUCT && i == 1 + PRODUCT_TABLE))
        return DTYPE_NONE;
    if (op->kind == TILE_COPY || (op->kind == TILE_MAP && op->function == FUNCTION_COPY))
        return DTYPE_NONE;
    return is_table ? DTYPE_I32 : i == 0 || i > 2 ? op->type : op->src_type;
}

static bool is_within(const TileBlock *block, const TileBlock *scope) {
    return block && (block == scope || is_within(block->parent, scope));
}

static bool check_buffer(const Check *c, int i, const TileView *view, DType type) {
    const TileBuffer *buffer = view->buffer;
    if (c->is_in_opening ? buffer->slot != SLOT_FIRST : !is_within(c->block, buffer->scope))
        return refuse(c, "%.64s is used outside the block that declares it", buffer->name);
    if (buffer->is_channel && (c->op->kind != TILE_COPY_MATRIX || view->offset))
        return refuse(c, "only copy_matrix can use the channel %.64s, and only by row and column",
                      buffer->name);
    /* An operation may see the bits as another type of the same size. */
    if (type && buffer->type && dtype_bytes(type) != dtype_bytes(buffer->type))
        return refuse(c, "it takes %.64s as %s, but that buffer holds %s", buffer->name,
                      dtype_short_name(type), dtype_short_name(buffer->type));
    double before = 0;
    for (int d = 0; d < c->op->box.rank; d++)
        before -=
            (double)(c->op->box.count[d] - 1) * fmin((double)view->stride[d], 0) * BLOCK_BYTES;
    if (before > largest(view->offset))
        return refuse(c, "its negative strides reach before the start of %.64s", buffer->name);
    double reach = reach_of(c->op, i, type, least);
    if (reach > 0 && least(view->offset) + reach > (double)buffer->slot_bytes)
        return refuse(c, "it %s up to byte %.0f of %.64s, which has only %" PRId64,
                      i == 0 ? "writes" : "reads", least(view->offset) + reach - 1, buffer->name,
                      buffer->slot_bytes);
    if (i == 0 && c->op->kind == TILE_MAP && !tile_is_writable(view, &c->op->box))
        return refuse(c, "the strides of its result overlap or interleave in %.64s", buffer->name);
    return true;
}

static bool check_operand(const Check *c, int i) {
    const Signature *signature = &tile_signatures[c->op->kind];
    const TileView *view = tile_operand(c->op, i);
    if (!tile_has_operand(view))
        return i >= signature->required || signature->spaces[i] == 0 ||
               refuse(c, "operand %d is missing", i + 1);
    if (!(signature->spaces[i] >> tile_space(view) & 1U))
        return refuse(c, "operand %d cannot be in %s", i + 1, isa_space_name(tile_space(view)));
    if (view->home != HOME_GM && (view->buffer || i > 1))
        return refuse(c, "only a tensor that is copied can have home=");
    DType type = operand_type(c->op, i);
    if (!check_attributes(c, tile_view_attributes, view))
        return false;
    if (reach_of(c->op, i, type, largest) > FARTHEST_REACH)
        return refuse(c, "operand %d may span more than the limit of 2^58 bytes", i + 1);
    return !view->buffer || check_buffer(c, i, view, type);
}

static bool check_block(TileKernel *k, const TileBlock *block, Check c) {
    for (int i = 0; i < block->statements.count; i++) {
        const Statement *statement = block->statements.items[i];
        c = (Check){statement->op, block, c.is_in_opening || statement == k->opening, c.error};
        if (tile_is_nested(statement) && !check_block(k, statement->body, c))
            return false;
        if (statement->kind != STATEMENT_OPERATION)
            continue;
        bool is_valid = check_attributes(&c, tile_op_attributes, c.op);
        for (int operand = 0; operand < TILE_OPERANDS && is_valid; operand++)
            is_valid = check_operand(&c, operand);
        if (!is_valid) {
            k->place = statement->place;
            return error_at(c.error, "%s", tile_signatures[c.op->kind].name);
        }
    }
    return true;
}

bool tile_verify(TileKernel *k, Error *error) {
    if (k->block != k->top || k->top->open_single_passes > 0)
        return error_set(error, ERROR_INPUT, "a loop or a condition of the kernel is never closed");
    return check_block(k, k->top, (Check){.error = error});
}
