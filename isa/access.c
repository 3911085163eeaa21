/* Each group of instructions has a function that turns its operands into nests of (count,
 * stride). */
#include "isa/access.h"

#include "isa/geometry.h"
#include "isa/table.h"

#define ONCE ((AccessStep){1, 0})

typedef struct {
    const Insn *insn;
    Access *items;
    int count;
} AccessList;

/* Folds a step into the run when the runs touch, so that most accesses are plain ranges. */
static inline void add_step(Access *access, int *levels, AccessStep step) {
    if (step.count == 1)
        return;
    if (*levels == 0 && step.stride == access->run_bytes)
        access->run_bytes *= step.count;
    else
        access->step[(*levels)++] = step;
}

static inline void add_nest(AccessList *list, Space space, AccessKind kind, int64_t base,
                            int64_t run_bytes, AccessStep inner, AccessStep middle,
                            AccessStep outer) {
    if (run_bytes == 0 || inner.count == 0 || middle.count == 0 || outer.count == 0)
        return;
    Access *access = &list->items[list->count++];
    *access = (Access){space, kind, base, run_bytes, {ONCE, ONCE, ONCE}};
    int levels = 0;
    add_step(access, &levels, inner);
    add_step(access, &levels, middle);
    add_step(access, &levels, outer);
}

static inline void add_runs(AccessList *list, Space space, AccessKind kind, int64_t base,
                            int64_t run_bytes, int64_t count, int64_t stride) {
    add_nest(list, space, kind, base, run_bytes, (AccessStep){count, stride}, ONCE, ONCE);
}

static inline void add_range(AccessList *list, Space space, AccessKind kind, int64_t base,
                             int64_t bytes) {
    add_nest(list, space, kind, base, bytes, ONCE, ONCE, ONCE);
}

static AccessKind store_kind(const Insn *insn) {
    Atomic atomic = insn_atomic(insn);
    return atomic ? (AccessKind)(ACCESS_ATOMIC + atomic - ATOMIC_ADD) : ACCESS_WRITE;
}

static void copy_accesses(AccessList *list, const Insn *insn) {
    Bursts bursts = copy_bursts(insn);
    add_runs(list, isa_src_space(insn), ACCESS_READ, insn->operand[COPY_SRC], bursts.read,
             bursts.count, bursts.src_stride);
    add_runs(list, isa_dst_space(insn), store_kind(insn), insn->operand[COPY_DST], bursts.written,
             bursts.count, bursts.dst_stride);
}

static void nd2nz_accesses(AccessList *list, const int64_t *operand, int64_t element) {
    int64_t rows = operand[ND2NZ_ROWS];
    int64_t matrices = operand[ND2NZ_MATRICES];
    int64_t row_bytes = operand[ND2NZ_COLUMNS] * element;
    add_nest(list, SPACE_GM, ACCESS_READ, operand[ND2NZ_SRC], row_bytes,
             (AccessStep){rows, operand[ND2NZ_SRC_PITCH] * element},
             (AccessStep){matrices, operand[ND2NZ_SRC_MATRIX_STRIDE] * element}, ONCE);
    add_nest(
        list, SPACE_L1, ACCESS_WRITE, operand[ND2NZ_DST], BLOCK_BYTES,
        (AccessStep){rows, operand[ND2NZ_ROW_STRIDE] * BLOCK_BYTES},
        (AccessStep){ceil_div(row_bytes, BLOCK_BYTES), operand[ND2NZ_GROUP_STRIDE] * BLOCK_BYTES},
        (AccessStep){matrices, operand[ND2NZ_DST_MATRIX_STRIDE] * element});
}

static void load2d_accesses(AccessList *list, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t fractals = load_square_fractals(insn);
    add_runs(list, SPACE_L1, ACCESS_READ, operand[LOAD2D_SRC], fractals * FRACTAL_BYTES,
             operand[LOAD2D_REPEAT], operand[LOAD2D_SRC_STRIDE] * fractals * FRACTAL_BYTES);
    add_nest(list, isa_dst_space(insn), ACCESS_WRITE, operand[LOAD2D_DST], FRACTAL_BYTES,
             (AccessStep){fractals, (operand[LOAD2D_FRACTAL_GAP] + 1) * FRACTAL_BYTES},
             (AccessStep){operand[LOAD2D_REPEAT], (operand[LOAD2D_DST_GAP] + 1) * FRACTAL_BYTES},
             ONCE);
}

static void img2col_accesses(AccessList *list, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t element = dtype_bytes(insn->type);
    int64_t columns = ceil_div(operand[IMG2COL_K_EXTENT] * element, BLOCK_BYTES);
    int64_t fractals = ceil_div(operand[IMG2COL_M_EXTENT], FRACTAL_ROWS) * columns;
    if (insn->opcode != OP_IMG2COL_CBUF_TO_CA)
        fractals = ceil_div(operand[IMG2COL_M_EXTENT] * element, BLOCK_BYTES) *
                   ceil_div(operand[IMG2COL_K_EXTENT], FRACTAL_ROWS);
    if (fractals == 0)
        return;
    int64_t taps = operand[IMG2COL_FILTER_H] * operand[IMG2COL_FILTER_W];
    int64_t first_column = operand[IMG2COL_K_START] * element / BLOCK_BYTES;
    int64_t first_group = first_column / taps;
    int64_t groups = (first_column + columns - 1) / taps - first_group + 1;
    int64_t group_bytes = operand[IMG2COL_HEIGHT] * operand[IMG2COL_WIDTH] * BLOCK_BYTES;
    add_range(list, SPACE_L1, ACCESS_READ, operand[IMG2COL_SRC] + first_group * group_bytes,
              groups * group_bytes);
    add_range(list, isa_dst_space(insn), ACCESS_WRITE, operand[IMG2COL_DST],
              fractals * FRACTAL_BYTES);
}

static void mad_accesses(AccessList *list, const int64_t *operand, DType type) {
    int64_t element = dtype_bytes(type);
    int64_t m1 = ceil_div(operand[MAD_M], FRACTAL_ROWS);
    int64_t k1 = ceil_div(operand[MAD_K] * element, BLOCK_BYTES);
    int64_t n1 = ceil_div(operand[MAD_N], FRACTAL_ROWS);
    if (m1 * k1 * n1 == 0)
        return;
    add_range(list, SPACE_L0A, ACCESS_READ, operand[MAD_A],
              operand[MAD_M] == 1 ? k1 * BLOCK_BYTES : m1 * k1 * FRACTAL_BYTES);
    MadForm form = (MadForm)operand[MAD_FORM];
    int64_t stored_k1 = mad_stored_terms(form, k1);
    add_range(list, SPACE_L0B, ACCESS_READ, operand[MAD_B], stored_k1 * n1 * FRACTAL_BYTES);
    if (form != MAD_DENSE)
        add_runs(list, SPACE_L0B, ACCESS_READ, operand[MAD_TABLE],
                 n1 * FRACTAL_ROWS * mad_entry_bytes(form, type), stored_k1,
                 operand[MAD_TABLE_PITCH]);
    if (operand[MAD_INIT] == MAD_FROM_BIAS)
        add_range(list, SPACE_BT, ACCESS_READ, operand[MAD_BIAS], operand[MAD_N] * SUM_BYTES);
    add_range(list, SPACE_L0C, operand[MAD_INIT] == MAD_ACCUMULATE ? ACCESS_UPDATE : ACCESS_WRITE,
              operand[MAD_DST], m1 * n1 * SUM_FRACTAL_BYTES);
}

static void fixpipe_accesses(AccessList *list, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t m = operand[FIXPIPE_M];
    int64_t n = operand[FIXPIPE_N];
    if (m * n == 0)
        return;
    int64_t whole_groups = n / FRACTAL_ROWS;
    int64_t group_stride = operand[FIXPIPE_SRC_STRIDE] * SUM_ROW_BYTES;
    add_runs(list, SPACE_L0C, ACCESS_READ, operand[FIXPIPE_SRC], m * SUM_ROW_BYTES, whole_groups,
             group_stride);
    add_runs(list, SPACE_L0C, ACCESS_READ, operand[FIXPIPE_SRC] + whole_groups * group_stride,
             round_up(n % FRACTAL_ROWS * SUM_BYTES, BLOCK_BYTES), m, SUM_ROW_BYTES);
    if (operand[FIXPIPE_SCALE_TABLE] >= 0)
        add_range(list, SPACE_FB, ACCESS_READ, operand[FIXPIPE_SCALE_TABLE], n * SUM_BYTES);

    int64_t element = dtype_bytes(insn->dst_type);
    m = fixpipe_written_rows(insn);
    if (operand[FIXPIPE_ND])
        add_runs(list, isa_dst_space(insn), store_kind(insn), operand[FIXPIPE_DST], n * element, m,
                 operand[FIXPIPE_DST_STRIDE] * element);
    else
        add_runs(list, isa_dst_space(insn), store_kind(insn), operand[FIXPIPE_DST], m * BLOCK_BYTES,
                 ceil_div(n * element, BLOCK_BYTES), operand[FIXPIPE_DST_STRIDE] * BLOCK_BYTES);
}

static void drain_accesses(AccessList *list, const int64_t *operand, int64_t element) {
    int64_t length = operand[DRAIN_LENGTH];
    int64_t bursts = operand[DRAIN_BURSTS];
    int64_t merged = element == 1 ? 2 : 1;
    int64_t written = length * FRACTAL_ROWS * FRACTAL_ROWS * element * merged;
    add_runs(list, SPACE_L0C, ACCESS_READ, operand[DRAIN_SRC], length * SUM_FRACTAL_BYTES, bursts,
             (length + operand[DRAIN_SRC_GAP]) * SUM_FRACTAL_BYTES);
    for (int table = DRAIN_BIAS; table <= DRAIN_SCALES; table++) {
        if (operand[table] >= 0 && length > 0)
            add_range(list, SPACE_UB, ACCESS_READ, operand[table], bursts * SUM_ROW_BYTES);
    }
    add_runs(list, SPACE_UB, ACCESS_WRITE, operand[DRAIN_DST], written, ceil_div(bursts, merged),
             written + operand[DRAIN_DST_GAP] * BLOCK_BYTES);
}

/* Adds an access for each run of set bits in `active`, which has a bit for each piece of a
 * repeat. */
static inline void add_pieces(AccessList *list, AccessKind kind, int64_t base, unsigned active,
                              int64_t piece_bytes, int64_t piece_stride, int64_t repeat_stride) {
    AccessStep repeats = {list->insn->operand[VEC_REPEAT], repeat_stride};
    while (active != 0) {
        int first = __builtin_ctz(active);
        int count = __builtin_ctz(~(active >> first));
        add_nest(list, SPACE_UB, kind, base + first * piece_stride, piece_bytes,
                 (AccessStep){count, piece_stride}, repeats, ONCE);
        active &= ~0U << (first + count);
    }
}

/* `slot` is VEC_DST, VEC_SRC0 or VEC_SRC1. */
static void add_blocks(AccessList *list, AccessKind kind, int slot, unsigned blocks) {
    const int64_t *operand = list->insn->operand;
    add_pieces(list, kind, operand[slot], blocks, BLOCK_BYTES,
               operand[VEC_DST_BLOCK_STRIDE + slot] * BLOCK_BYTES,
               operand[VEC_DST_REPEAT_STRIDE + slot] * BLOCK_BYTES);
}

static void add_bit_stream(AccessList *list, AccessKind kind, int slot, int lanes) {
    const int64_t *operand = list->insn->operand;
    add_range(list, SPACE_UB, kind, operand[slot], operand[VEC_REPEAT] * lanes / 8);
}

static void reduction_accesses(AccessList *list, const Insn *insn, unsigned blocks,
                               int64_t element) {
    int64_t dst = insn->operand[VEC_DST];
    int64_t stride = insn->operand[VEC_DST_REPEAT_STRIDE];
    element *= 1 + vector_gives_index(insn);
    add_blocks(list, ACCESS_READ, VEC_SRC0, blocks);
    if (insn->opcode == OP_VCPADD)
        add_pieces(list, ACCESS_WRITE, dst, blocks, BLOCK_BYTES / 2, BLOCK_BYTES / 2,
                   stride * REPEAT_BYTES / 2);
    else if (insn->opcode >= OP_VCGADD)
        add_pieces(list, ACCESS_WRITE, dst, blocks, element, element,
                   stride * REPEAT_BLOCKS * element);
    else
        add_pieces(list, ACCESS_WRITE, dst, 1, element, element, stride * element);
}

static void transpose_accesses(AccessList *list, const int64_t *operand, int64_t element) {
    add_blocks(list, ACCESS_READ, VEC_SRC0, 0xffffU);
    add_pieces(list, ACCESS_WRITE, operand[VEC_DST], element == 2 ? 0xffffU : 0xffU,
               FRACTAL_ROWS * element, operand[VEC_DST_BLOCK_STRIDE] * BLOCK_BYTES,
               operand[VEC_DST_REPEAT_STRIDE] * BLOCK_BYTES);
}

/* The bits decide how much of the destination is written, so all that could be counts as updated.
 */
static void compact_accesses(AccessList *list, const Insn *insn) {
    const int64_t *operand = insn->operand;
    bool has_bits = operand[VEC_MODE] == KEEP_BY_BITS;
    add_blocks(list, ACCESS_READ, VEC_SRC0, 0xffU);
    if (has_bits)
        add_bit_stream(list, ACCESS_READ, VEC_SCALAR, vector_lanes(insn));
    if (operand[VEC_SRC1] >= 0)
        add_range(list, SPACE_UB, ACCESS_WRITE, operand[VEC_SRC1], sizeof(uint32_t));
    add_range(list, SPACE_UB, has_bits ? ACCESS_UPDATE : ACCESS_WRITE, operand[VEC_DST],
              operand[VEC_REPEAT] * REPEAT_BYTES / compact_period(insn));
}

static void sort_accesses(AccessList *list, const Insn *insn, int64_t element) {
    const int64_t *operand = insn->operand;
    int64_t records = sort_records(insn);
    int64_t total = operand[VEC_REPEAT] * records;
    if (insn->opcode == OP_VBITSORT) {
        add_range(list, SPACE_UB, ACCESS_READ, operand[VEC_SRC0], total * element);
        add_range(list, SPACE_UB, ACCESS_READ, operand[VEC_SRC1],
                  total * (int64_t)sizeof(uint32_t));
    }
    for (int i = 0; insn->opcode == OP_VMRGSORT4 && i < MERGED_LISTS; i++)
        add_runs(list, SPACE_UB, ACCESS_READ, operand[merge_list_slot(i)],
                 operand[MERGE_LENGTH + i] * RECORD_BYTES, operand[VEC_REPEAT],
                 records * RECORD_BYTES);
    add_range(list, SPACE_UB, ACCESS_WRITE, operand[VEC_DST], total * RECORD_BYTES);
}

static int block_lanes(DType type) {
    return BLOCK_BYTES >> __builtin_ctz((unsigned)dtype_bytes(type));
}

static void masked_accesses(AccessList *list, const Insn *insn, int64_t element) {
    const int64_t *operand = insn->operand;
    Opcode opcode = insn->opcode;
    int lanes = vector_lanes(insn);
    unsigned blocks = vector_active_groups(insn, lanes, block_lanes(insn->type));
    if (blocks == 0)
        return;
    if (vector_reduces(opcode)) {
        reduction_accesses(list, insn, blocks, element);
        return;
    }

    if (opcode == OP_VGATHER) {
        add_range(list, SPACE_UB, ACCESS_READ, operand[VEC_SRC0], operand[VEC_SCALAR]);
        add_pieces(list, ACCESS_READ, operand[VEC_SRC1], vector_active_groups(insn, lanes, 8),
                   BLOCK_BYTES, BLOCK_BYTES, (int64_t)lanes * 4);
    } else if (opcode != OP_VECTOR_DUP) {
        add_blocks(list, ACCESS_READ, VEC_SRC0, blocks);
    }
    if (vector_has_src1(opcode))
        add_blocks(list, ACCESS_READ, VEC_SRC1, blocks);
    if (opcode == OP_VSEL)
        add_bit_stream(list, ACCESS_READ, VEC_SCALAR, lanes);

    if (opcode == OP_VCONV)
        blocks = vector_active_groups(insn, lanes, block_lanes(insn->dst_type));
    add_blocks(list, vector_updates_dst(opcode) ? ACCESS_UPDATE : ACCESS_WRITE, VEC_DST, blocks);
}

static void vector_accesses(AccessList *list, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t element = dtype_bytes(insn->type);
    if (operand[VEC_REPEAT] == 0)
        return;
    switch (insn->opcode) {
    case OP_VCMPV:
    case OP_VCMPVS:
        add_blocks(list, ACCESS_READ, VEC_SRC0, 0xffU);
        add_blocks(list, ACCESS_READ, VEC_SRC1, insn->opcode == OP_VCMPV ? 0xffU : 0);
        add_bit_stream(list, ACCESS_WRITE, VEC_DST, vector_lanes(insn));
        break;
    case OP_VBRCB:
        add_range(list, SPACE_UB, ACCESS_READ, operand[VEC_SRC0],
                  operand[VEC_REPEAT] * REPEAT_BLOCKS * element);
        add_blocks(list, ACCESS_WRITE, VEC_DST, 0xffU);
        break;
    case OP_VNCHWCONV:
        transpose_accesses(list, operand, element);
        break;
    case OP_VREDUCEV2:
        compact_accesses(list, insn);
        break;
    case OP_VBITSORT:
    case OP_VMRGSORT4:
        sort_accesses(list, insn, element);
        break;
    default:
        masked_accesses(list, insn, element);
    }
}

int isa_accesses(const Insn *insn, Access accesses[static ISA_MAX_ACCESSES]) {
    AccessList list = {insn, accesses, 0};
    const int64_t *operand = insn->operand;
    switch (insn->opcode) {
    case OP_LD_GM:
    case OP_LD_UB:
        add_range(&list, isa_src_space(insn), ACCESS_READ, operand[SCALAR_A],
                  dtype_bytes(insn->type));
        break;
    case OP_ST_UB:
    case OP_ST_GM:
        add_range(&list, isa_dst_space(insn), ACCESS_WRITE, operand[SCALAR_A],
                  dtype_bytes(insn->type));
        break;
    case OP_COPY_GM_TO_CBUF_ND2NZ:
        nd2nz_accesses(&list, operand, dtype_bytes(insn->type));
        break;
    case OP_CREATE_CBUF_MATRIX:
        add_range(&list, SPACE_L1, ACCESS_WRITE, operand[FILL_DST],
                  operand[FILL_BLOCKS] * BLOCK_BYTES);
        break;
    case OP_LOAD_CBUF_TO_CA:
    case OP_LOAD_CBUF_TO_CB:
    case OP_LOAD_CBUF_TO_CA_TRANSPOSE:
    case OP_LOAD_CBUF_TO_CB_TRANSPOSE:
        load2d_accesses(&list, insn);
        break;
    case OP_IMG2COL_CBUF_TO_CA:
    case OP_IMG2COL_CBUF_TO_CB:
    case OP_IMG2COL_CBUF_TO_CA_TRANSPOSE:
        img2col_accesses(&list, insn);
        break;
    case OP_MAD:
        mad_accesses(&list, operand, insn->type);
        break;
    case OP_COPY_MATRIX_CC_TO_GM:
    case OP_COPY_MATRIX_CC_TO_CBUF:
    case OP_COPY_MATRIX_CC_TO_UB:
        fixpipe_accesses(&list, insn);
        break;
    case OP_COPY_MATRIX_CC_TO_UBUF:
        drain_accesses(&list, operand, dtype_bytes(insn->dst_type));
        break;
    default:
        if (isa_is_vector(insn->opcode))
            vector_accesses(&list, insn);
        else if (isa_is_burst_copy(insn->opcode))
            copy_accesses(&list, insn);
    }
    return list.count;
}
