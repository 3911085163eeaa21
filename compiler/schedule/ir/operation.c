/* Operations are stored with their defaults filled in, so that no pass has to work those out. */
#include "compiler/schedule/ir/operation.h"

#include <stdlib.h>
#include <string.h>

int64_t tile_group_width(TileLayout layout, DType type) {
    int64_t in_block = BLOCK_BYTES / dtype_bytes(type);
    return layout == LAYOUT_NZ ? in_block : layout == LAYOUT_SUMS ? max_i64(in_block, 16) : 0;
}

static void complete_matrix(TileView *view) {
    const TileBuffer *buffer = view->buffer;
    Space space = tile_space(view);
    if (!view->layout && buffer)
        view->layout = buffer->layout;
    if (!view->layout)
        view->layout = space == SPACE_L1    ? LAYOUT_NZ
                       : space == SPACE_L0C ? LAYOUT_SUMS
                                            : LAYOUT_ROWS;
    bool has_groups = view->layout == LAYOUT_NZ || view->layout == LAYOUT_SUMS;
    if (view->pitch == 0 && buffer && buffer->shape.rank >= 2)
        view->pitch = buffer->shape.count[buffer->shape.rank - (has_groups ? 2 : 1)];
}

static DType type_of(const TileView *view) {
    return view->buffer ? view->buffer->type : DTYPE_NONE;
}

void tile_complete(TileOp *op) {
    op->type = op->type ? op->type : type_of(&op->dst);
    op->src_type = op->src_type ? op->src_type : type_of(&op->src[0]);
    op->type = op->type ? op->type : op->src_type;
    op->src_type = op->src_type ? op->src_type : op->type;
    if (op->kind == TILE_COPY_MATRIX || op->kind == TILE_MASK)
        complete_matrix(&op->dst);
    if (op->kind == TILE_COPY_MATRIX)
        complete_matrix(&op->src[0]);
}

const Index *tile_add(TileKernel *k, const TileOp *op) {
    TileOp *added = arena_copy(k->arena, op, sizeof *op);
    tile_complete(added);
    if (k->legalize) {
        k->legalize(k, added);
        return NULL;
    }
    k->has_operations = true;
    if (op->dst.buffer)
        op->dst.buffer->is_used = true;
    Statement statement = {STATEMENT_OPERATION, .op = added};
    if (tile_gives_number(op->kind)) {
        int64_t most = op->kind == TILE_LOOKUP ? op->count - 1 : op->rows ? op->rows->high : 0;
        statement.variable = k->looked_up = ix_variable(&k->indices, k->block->level, 0, most);
    }
    return tile_append(k, statement)->variable;
}

static void add_copy(TileKernel *k, const TileCopy *copy, bool is_store) {
    TileOp op = {TILE_COPY,   .run = copy->run,  .is_exact = copy->is_exact,
                 copy->packs, copy->bypasses_l2, .function = copy->function};
    *(is_store ? op.src : &op.dst) = (TileView){copy->buffer, copy->offset};
    (is_store ? &op.dst : op.src)->offset = copy->gm_address;
    memcpy(op.levels, copy->levels, sizeof op.levels);
    tile_add(k, &op);
}

void tile_load(TileKernel *k, const TileCopy *copy) {
    add_copy(k, copy, false);
}

void tile_store(TileKernel *k, const TileCopy *copy) {
    add_copy(k, copy, true);
}

void tile_map(TileKernel *k, Mapping mapping, const TileBox *box, const TileView *dst,
              const TileView *a, const TileView *b) {
    TileOp op = {TILE_MAP,
                 *dst,
                 .type = mapping.type,
                 .src_type = mapping.type,
                 .box = *box,
                 .function = mapping.function,
                 .scalar = mapping.scalar};
    if (a)
        op.src[0] = *a;
    if (b)
        op.src[1] = *b;
    tile_add(k, &op);
}

TileView tile_dense_view(const TileBox *box, unsigned dims) {
    TileView view = {0};
    int64_t blocks = 1;
    for (int d = box->rank - 1; d >= 0; d--) {
        view.stride[d] = box->count[d] > 1 || (dims >> d & 1U) ? blocks : 0;
        blocks *= box->count[d];
    }
    return view;
}

TileBox tile_in_elements(TileBox box, DType type) {
    box.count[box.rank - 1] *= BLOCK_BYTES / dtype_bytes(type);
    return box;
}

TileView tile_shifted(TileKernel *k, TileView view, int64_t blocks) {
    view.offset = ix_plus(view.offset ? view.offset : tile_number(k, 0), blocks * BLOCK_BYTES);
    return view;
}

/* Each stride must step over all that the shorter strides reach. */
bool tile_is_writable(const TileView *view, const TileBox *box) {
    for (int d = 0; d < box->rank; d++) {
        int64_t stride = llabs(view->stride[d]);
        int64_t reach = 0;
        for (int inner = 0; inner < box->rank; inner++) {
            if (inner != d && llabs(view->stride[inner]) <= stride)
                reach += (box->count[inner] - 1) * llabs(view->stride[inner]);
        }
        if (box->count[d] > 1 && stride <= reach)
            return false;
    }
    return true;
}

/* Each round joins the lower half with the upper half, and then with any odd step left over. */
TileView tile_fold_to(TileKernel *k, Mapping mapping, TileBox *whole, int dim, TileView from,
                      int64_t most) {
    TileBox box = *whole;
    int64_t count = box.count[dim];
    box.count[dim] = count / 2;
    TileView to = tile_dense_view(&box, 1U << dim | 1U << (box.rank - 1));
    TileBox shape = tile_in_elements(box, mapping.type);
    to.buffer = tile_buffer(k, "partial", SPACE_UB, mapping.type, shape, 1);

    do {
        box.count[dim] = count / 2;
        TileView upper = tile_shifted(k, from, count / 2 * from.stride[dim]);
        tile_map(k, mapping, &box, &to, &from, &upper);
        if (count % 2 == 1) {
            box.count[dim] = 1;
            TileView odd = tile_shifted(k, from, (count - 1) * from.stride[dim]);
            tile_map(k, mapping, &box, &to, &to, &odd);
        }
        from = to;
        count /= 2;
    } while (count > most);
    whole->count[dim] = count;
    return to;
}

TileView tile_fold(TileKernel *k, Mapping mapping, TileBox box, int dim, TileView from) {
    TileView to = tile_fold_to(k, mapping, &box, dim, from, 1);
    to.stride[dim] = 0;
    return to;
}

TileBuffer *tile_convert(TileKernel *k, Conversion conversion, TileBuffer *src, int64_t count,
                         int depth) {
    TileBuffer *dst = tile_buffer(k, "converted", SPACE_UB, conversion.to, TILE_BOX(count), depth);
    tile_add(k, &(TileOp){TILE_CONVERT,
                          {dst},
                          {{src}},
                          .src_type = conversion.from,
                          .saturates = conversion.saturates,
                          .count = count,
                          .rounding = conversion.rounding});
    return dst;
}

/* A chip that cannot broadcast spreads by transposing, which makes 16 copies of each element of a
 * whole block. */
TileBuffer *tile_spread(TileKernel *k, DType type, TileBuffer *src, int64_t count) {
    int64_t in_block = BLOCK_BYTES / dtype_bytes(type);
    TileBox shape = k->chip->has_vbrcb ? TILE_BOX(count, in_block)
                                       : TILE_BOX(round_up(count, in_block), FRACTAL_ROWS);
    TileBuffer *dst = tile_buffer(k, "spread", SPACE_UB, type, shape, 1);
    tile_add(k, &(TileOp){TILE_SPREAD, {dst}, {{src}}, .src_type = type, .count = count});
    return dst;
}

Span tile_own_rows(TileKernel *k, const Index *rows, int64_t most) {
    const Index *start = ix_times(tile_subblock_index(k), most);
    return (Span){start, ix_at_most(ix_sub(rows, start), most)};
}
