/* Filling L0A and L0B from L1, and multiplying them. */
#include "compiler/tile/legalize/legalize.h"

/* One side of a grid of fractals. Strides count blocks in L1, and fractals in L0. */
typedef struct {
    const Index *count;
    int64_t src_stride;
    const Index *dst_stride;
} Line;

/* Each instruction loads fractals `along` one line of the grid, which starts at `first` in L1. */
static void load_lines(TileKernel *k, const TileOp *op, const Index *first, Line across,
                       Line along) {
    Opcode opcode = tile_space(&op->dst) == SPACE_L0A ? OP_LOAD_CBUF_TO_CA : OP_LOAD_CBUF_TO_CB;
    Insn insn = isa_make(opcode, op->type, DTYPE_NONE);
    insn.operand[LOAD2D_TRANSPOSE] = op->transposes;
    insn.operand[LOAD2D_SRC_STRIDE] = along.src_stride / FRACTAL_ROWS;

    const Index *line = tile_loop(k, tile_number(k, 0), across.count, 1);
    const Index *start = tile_loop(k, tile_number(k, 0), along.count, MAX_REPEATS);
    const Index *from = ix_step(ix_step(first, line, across.src_stride), start, along.src_stride);
    const Index *to = ix_mul(start, along.dst_stride);
    to = ix_add(ix_mul(line, across.dst_stride), to);
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [LOAD2D_DST] = ix_step(legalize_address(&op->dst), to, FRACTAL_BYTES),
                      [LOAD2D_SRC] = ix_step(legalize_address(op->src), from, BLOCK_BYTES),
                      [LOAD2D_REPEAT] = ix_clipped(start, MAX_REPEATS, along.count),
                      [LOAD2D_DST_GAP] = ix_plus(along.dst_stride, -1),
                  }});
    tile_end(k);
    tile_end(k);
}

/* With a 1 x 1 filter, img2col turns NZ into zZ in one instruction. */
static bool suits_img2col(const TileKernel *k, const TileOp *op, Line rows, Line columns) {
    return k->chip->has_img2col_v2 && tile_space(&op->dst) == SPACE_L0A && !op->transposes &&
           rows.count->high > 2 && columns.count->high > 2 &&
           op->src[0].pitch <= isa_operand_limit(OP_IMG2COL_CBUF_TO_CA, IMG2COL_WIDTH);
}

static void load_by_img2col(TileKernel *k, const TileOp *op, const Index *first, Line rows,
                            Line columns) {
    bool has_whole_fractals = op->src[0].pitch % FRACTAL_ROWS == 0;
    Insn insn = isa_make(OP_IMG2COL_CBUF_TO_CA, op->type, DTYPE_NONE);
    insn.operand[IMG2COL_HEIGHT] = 1;
    insn.operand[IMG2COL_WIDTH] = op->src[0].pitch;
    int64_t c0 = tile_group_width(LAYOUT_NZ, op->type);
    legalize_insn(
        k, &insn,
        &(TileOperands){{
            [IMG2COL_DST] = legalize_address(&op->dst),
            [IMG2COL_SRC] = legalize_address(op->src),
            [IMG2COL_M_START] = ix_modulo(first, columns.src_stride),
            [IMG2COL_M_EXTENT] = has_whole_fractals ? ix_times(rows.count, FRACTAL_ROWS) : op->rows,
            [IMG2COL_K_START] = ix_times(ix_over(first, columns.src_stride), c0),
            [IMG2COL_K_EXTENT] = ix_times(columns.count, c0),
        }});
}

/* A kept tensor's groups may lie any number of rows apart. An instruction then stays in a group.
 *
 * The matrix has M or N as its rows, and K as its columns. L0A holds fractals along K first, and
 * L0B holds them along N first. */
const char *legalize_load_fractals(TileKernel *k, const TileOp *op) {
    const TileView *src = op->src;
    int64_t c0 = tile_group_width(LAYOUT_NZ, op->type);
    bool is_ragged = src->pitch % FRACTAL_ROWS != 0;
    if (tile_group_width(src->layout, op->type) != c0 || src->pitch < 1 ||
        (is_ragged && src->buffer))
        return "L1 must hold NZ with a multiple of 16 rows";
    legalize_begin(k, "load fractals", op);
    Line along_k = {ix_ceil_over(op->columns, c0), op->transposes ? FRACTAL_ROWS : src->pitch};
    Line side = {ix_ceil_over(op->rows, FRACTAL_ROWS), op->transposes ? src->pitch : FRACTAL_ROWS};
    const Index *first =
        ix_times(ix_over(op->transposes ? src->column : src->row, FRACTAL_ROWS), side.src_stride);
    first =
        ix_step(first, ix_over(op->transposes ? src->row : src->column, c0), along_k.src_stride);

    const Index *one = tile_number(k, 1);
    Line rows = tile_space(&op->dst) == SPACE_L0A ? side : along_k;
    Line columns = tile_space(&op->dst) == SPACE_L0A ? along_k : side;
    rows.dst_stride = columns.count;
    columns.dst_stride = one;
    if (!is_ragged && ix_is(ix_times(columns.count, columns.src_stride), rows.src_stride)) {
        columns.count = ix_mul(rows.count, columns.count);
        load_lines(k, op, first, (Line){one, 1, one}, columns);
    } else if (suits_img2col(k, op, rows, columns)) {
        load_by_img2col(k, op, first, rows, columns);
    } else if (is_ragged ? columns.src_stride == FRACTAL_ROWS
                         : rows.count->high <= columns.count->high) {
        load_lines(k, op, first, rows, columns);
    } else {
        load_lines(k, op, first, columns, rows);
    }
    return legalize_end(k);
}

const char *legalize_load_run(TileKernel *k, const TileOp *op) {
    if (tile_space(op->src) != SPACE_L1 || op->levels[0].count)
        return "a copy to L0B is one run from L1, which is rounded up to whole fractals";
    legalize_begin(k, "load table", op);
    const Index *one = tile_number(k, 1);
    TileOp bytes = *op;
    bytes.type = DTYPE_U8;
    load_lines(k, &bytes, tile_number(k, 0), (Line){one, 1, one},
               (Line){ix_ceil_over(op->run, FRACTAL_BYTES), FRACTAL_ROWS, one});
    return legalize_end(k);
}

/* The first version of the instruction makes only one row of fractals. */
const char *legalize_img2col(TileKernel *k, const TileOp *op) {
    bool fills_b = tile_space(&op->dst) == SPACE_L0B;
    if (op->transposes ? dtype_bytes(op->type) == 1 || (!fills_b && !k->chip->has_img2col_v2)
                       : fills_b)
        return "img2col must transpose into L0B, and cannot transpose bytes; into L0A, that needs "
               "its second version";
    legalize_begin(k, "img2col", op);
    int64_t most_pixels = k->chip->has_img2col_v2 ? max_i64(op->rows->high, 1) : FRACTAL_ROWS;
    const Index *first = tile_loop(k, tile_number(k, 0), ix_at_least(op->rows, 1), most_pixels);
    const Index *columns =
        fills_b ? ix_times(ix_ceil_over(op->columns, FRACTAL_ROWS), FRACTAL_ROWS) : op->columns;
    const Index *row_bytes = ix_times(columns, dtype_bytes(op->type));
    TileOperands operands = {{
        [IMG2COL_DST] = ix_add(legalize_address(&op->dst), ix_mul(first, row_bytes)),
        [IMG2COL_SRC] = legalize_address(op->src),
        [IMG2COL_M_START] = ix_add(op->src[0].row, first),
        [IMG2COL_K_START] = op->src[0].column,
        [IMG2COL_K_EXTENT] = op->columns,
    }};
    operands.slot[IMG2COL_M_EXTENT] = ix_clipped(first, most_pixels, op->rows);
    Opcode to_a = op->transposes ? OP_IMG2COL_CBUF_TO_CA_TRANSPOSE : OP_IMG2COL_CBUF_TO_CA;
    Insn insn = isa_make(fills_b ? OP_IMG2COL_CBUF_TO_CB : to_a, op->type, DTYPE_NONE);
    insn.operand[IMG2COL_PAD_VALUE] = op->window.fill;
    for (int side = 0; side < 2; side++) {
        operands.slot[IMG2COL_HEIGHT + side] = op->window.size[side];
        operands.slot[IMG2COL_PAD_TOP + 2 * side] = op->window.pad_before[side];
        operands.slot[IMG2COL_PAD_BOTTOM + 2 * side] = op->window.pad_after[side];
        insn.operand[IMG2COL_FILTER_H + side] = op->window.filter[side];
        insn.operand[IMG2COL_STRIDE_H + side] = op->window.stride[side];
        insn.operand[IMG2COL_DILATION_H + side] = op->window.dilation[side];
    }
    legalize_insn(k, &insn, &operands);
    tile_end(k);
    return legalize_end(k);
}

static const Index *is_zero(TileKernel *k, const Index *count) {
    return ix_sub(tile_number(k, 1), ix_at_most(count, 1));
}

const char *legalize_product(TileKernel *k, const TileOp *op) {
    const Index *bias = legalize_address(&op->src[PRODUCT_BIAS]);
    const Index *start = tile_number(k, bias ? MAD_FROM_BIAS : MAD_FROM_ZERO);
    if (bias && op->skips_bias)
        start = ix_step(start, op->skips_bias, MAD_FROM_ZERO - MAD_FROM_BIAS);
    const Index *unit_flag =
        op->dst.buffer->has_unit_flag ? ix_plus(is_zero(k, op->left), UNIT_FLAG_CHECKS) : NULL;
    legalize_begin(k, "mad", op);
    Insn insn = isa_make(OP_MAD, op->src_type, DTYPE_NONE);
    insn.operand[MAD_INT4] = op->packed_type == DTYPE_I4;
    insn.operand[MAD_HF32] = op->is_hf32;
    insn.operand[MAD_FORM] = op->form;
    insn.operand[MAD_TABLE_PITCH] = op->src[PRODUCT_TABLE].pitch;
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [MAD_DST] = legalize_address(&op->dst),
                      [MAD_A] = legalize_address(&op->src[0]),
                      [MAD_B] = legalize_address(&op->src[1]),
                      /* One row would select the vector-matrix mode, which reads A differently. */
                      [MAD_M] = ix_at_least(op->rows, 2),
                      [MAD_K] = op->inner,
                      [MAD_N] = op->columns,
                      [MAD_INIT] = ix_mul(is_zero(k, op->done), start),
                      [MAD_UNIT_FLAG] = unit_flag,
                      [MAD_BIAS] = bias,
                      [MAD_TABLE] = legalize_address(&op->src[PRODUCT_TABLE]),
                  }});
    legalize_end(k);
    tile_guard_small_mad(k, op->rows, op->columns);
    return NULL;
}
