/* Copies of matrices. The two memories and the two layouts decide which instruction does one. Only
 * the paths out of L0C and the vector unit can change elements on the way. */
#include "base/float_bits.h"
#include "compiler/tile/legalize/legalize.h"
#include "isa/routes.h"

enum {
    L0C_ROW_BYTES = FRACTAL_ROWS * sizeof(float)
};

static const char *load_as_nz(TileKernel *k, const TileOp *op) {
    legalize_begin(k, "load as nz", op);
    Insn insn = isa_make(OP_COPY_GM_TO_CBUF_ND2NZ, op->type, DTYPE_NONE);
    /* A pitch too long for its field leaves one row to an instruction. */
    int64_t pitch = op->src[0].pitch;
    bool pitch_fits = pitch <= isa_operand_limit(insn.opcode, ND2NZ_SRC_PITCH);
    int64_t most_rows = pitch_fits ? isa_operand_limit(insn.opcode, ND2NZ_ROWS) : 1;
    insn.operand[ND2NZ_SRC_PITCH] = pitch_fits ? max_i64(pitch, 1) : 1;
    insn.operand[ND2NZ_ROW_STRIDE] = 1;
    insn.operand[ND2NZ_BYPASS] = op->bypasses_l2;
    insn.operand[ND2NZ_GROUP_STRIDE] = op->dst.pitch;
    insn.operand[ND2NZ_BYPASS] = op->bypasses_l2;

    Span rows = tile_loop_tiles(k, op->rows, most_rows);
    legalize_insn(
        k, &insn,
        &(TileOperands){{
            [ND2NZ_DST] = ix_step(legalize_element(&op->dst, op->type), rows.start, BLOCK_BYTES),
            [ND2NZ_SRC] = ix_step(legalize_element(op->src, op->type), rows.start,
                                  pitch * dtype_bytes(op->type)),
            [ND2NZ_ROWS] = rows.count,
            [ND2NZ_COLUMNS] = op->columns,
        }});
    tile_end(k);
    return legalize_end(k);
}

/* Rows in UB are counted in bytes, as the vector unit's last step on them was. */
static const Index *count_groups(const TileOp *op, int64_t width) {
    int64_t unit = tile_space(op->src) == SPACE_UB ? dtype_bytes(op->type) : 1;
    return ix_ceil_over(ix_times(op->columns, unit), width * unit);
}

/* Between GM and the core in one layout, a burst is a row, or else a group of columns. */
static const char *copy_in_bursts(TileKernel *k, const TileOp *op, int64_t width) {
    int64_t size = dtype_bytes(op->type);
    bool is_store = !op->dst.buffer || tile_space(&op->dst) == SPACE_GM;
    TileOp copy = {TILE_COPY,
                   {op->dst.buffer, .home = op->dst.home},
                   {{op->src[0].buffer, .home = op->src[0].home}},
                   .bypasses_l2 = op->bypasses_l2};
    const TileView *sides[] = {&op->dst, op->src};
    TileView *copied[] = {&copy.dst, copy.src};
    for (int i = 0; i < 2; i++) {
        const Index *address = legalize_element(sides[i], op->type);
        copied[i]->offset = sides[i]->buffer ? ix_sub(address, sides[i]->buffer->address) : address;
    }
    int64_t pitch_bytes = max_i64(width, 1) * size;
    copy.run = width ? ix_times(op->rows, width * size) : ix_times(op->columns, size);
    copy.levels[0] =
        (CopyLevel){width ? count_groups(op, width) : op->rows,
                    sides[!is_store]->pitch * pitch_bytes, sides[is_store]->pitch * pitch_bytes};
    copy.is_exact = tile_space(&op->dst) == SPACE_GM && k->chip->has_aligned_copy &&
                    copy.run->high % BLOCK_BYTES != 0;
    return legalize_copy(k, &copy);
}

static const char *copy_to_l1(TileKernel *k, const TileOp *op, int64_t width) {
    legalize_begin(k, "copy to l1", op);
    Insn insn = isa_make(OP_COPY_UBUF_TO_CBUF, DTYPE_NONE, DTYPE_NONE);
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [COPY_DST] = legalize_element(&op->dst, op->type),
                      [COPY_SRC] = legalize_element(op->src, op->type),
                      [COPY_BURSTS] = count_groups(op, width),
                      [COPY_LENGTH] = op->rows,
                      [COPY_SRC_GAP] = ix_sub(tile_number(k, op->src[0].pitch), op->rows),
                      [COPY_DST_GAP] = ix_sub(tile_number(k, op->dst.pitch), op->rows),
                  }});
    return legalize_end(k);
}

/* A product leaves each group of columns with as many fractals as its own rows need. */
static const Index *l0c_fractal_rows(const TileOp *op) {
    return ix_ceil_over(op->height ? op->height : op->rows, FRACTAL_ROWS);
}

static const Index *l0c_address(const TileOp *op) {
    const Index *fractals = l0c_fractal_rows(op);
    fractals = ix_mul(ix_over(op->src[0].column, FRACTAL_ROWS), fractals);
    return ix_step(legalize_address(op->src), ix_step(op->src[0].row, fractals, FRACTAL_ROWS),
                   L0C_ROW_BYTES);
}

static const char *fixpipe(TileKernel *k, const TileOp *op, int64_t width) {
    if (width * dtype_bytes(op->type) > BLOCK_BYTES || op->src[MATRIX_BIAS].buffer ||
        tile_space(&op->src[MATRIX_SCALES]) == SPACE_UB)
        return "the Fixpipe writes rows or NZ, adds no bias, and takes its scales from FB";
    static const Opcode opcodes[SPACE_COUNT] = {[SPACE_GM] = OP_COPY_MATRIX_CC_TO_GM,
                                                [SPACE_L1] = OP_COPY_MATRIX_CC_TO_CBUF,
                                                [SPACE_UB] = OP_COPY_MATRIX_CC_TO_UB};
    Insn insn = isa_make(opcodes[tile_space(&op->dst)], op->src_type, op->type);
    insn.operand[FIXPIPE_SHARE] = tile_space(&op->dst) == SPACE_UB ? op->dst.buffer->share : 0;
    insn.operand[FIXPIPE_UNIT_FLAG] = op->src[0].buffer->has_unit_flag ? UNIT_FLAG_FLIPS : 0;
    insn.operand[FIXPIPE_ATOMIC] = op->accumulates;
    insn.operand[FIXPIPE_RELU] = op->has_relu;
    insn.operand[FIXPIPE_SATURATE] = op->saturates;
    insn.operand[FIXPIPE_OFFSET] = op->zero_point;
    insn.operand[FIXPIPE_ND] = width == 0;
    insn.operand[FIXPIPE_DST_STRIDE] = op->dst.pitch;
    if (op->scalar != 0)
        insn.operand[FIXPIPE_SCALE] = f32_bits((float)op->scalar);
    legalize_begin(k, "fixpipe", op);
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [FIXPIPE_DST] = legalize_element(&op->dst, op->type),
                      [FIXPIPE_SRC] = l0c_address(op),
                      [FIXPIPE_M] = op->rows,
                      [FIXPIPE_N] = op->columns,
                      [FIXPIPE_SRC_STRIDE] = ix_times(l0c_fractal_rows(op), FRACTAL_ROWS),
                      [FIXPIPE_SCALE_TABLE] = legalize_address(&op->src[MATRIX_SCALES]),
                  }});
    return legalize_end(k);
}

static const char *drain(TileKernel *k, const TileOp *op, int64_t width) {
    if (width < FRACTAL_ROWS || op->scalar != 0 || op->accumulates ||
        tile_space(&op->src[MATRIX_SCALES]) == SPACE_FB)
        return "sums land in UB as layout=sums, with no factor, and with their scales in UB";
    Insn insn = isa_make(OP_COPY_MATRIX_CC_TO_UBUF, op->src_type, op->type);
    insn.operand[DRAIN_RELU] = op->has_relu;
    insn.operand[DRAIN_SATURATE] = op->saturates;
    insn.operand[DRAIN_OFFSET] = op->zero_point;
    int64_t row_blocks = width * dtype_bytes(op->type) / BLOCK_BYTES;
    const Index *src = l0c_address(op);
    const Index *fractals = ix_ceil_over(op->rows, FRACTAL_ROWS);
    legalize_begin(k, "drain", op);
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [DRAIN_DST] = legalize_element(&op->dst, op->type),
                      [DRAIN_SRC] = src,
                      [DRAIN_BURSTS] = ix_ceil_over(op->columns, FRACTAL_ROWS),
                      [DRAIN_LENGTH] = fractals,
                      [DRAIN_SRC_GAP] = ix_sub(l0c_fractal_rows(op), fractals),
                      [DRAIN_DST_GAP] = ix_step(tile_number(k, op->dst.pitch * row_blocks),
                                                fractals, -FRACTAL_ROWS * row_blocks),
                      [DRAIN_BIAS] = legalize_address(&op->src[MATRIX_BIAS]),
                      [DRAIN_SCALES] = legalize_address(&op->src[MATRIX_SCALES]),
                  }});
    return legalize_end(k);
}

const char *legalize_copy_matrix(TileKernel *k, const TileOp *op) {
    Space from = tile_space(op->src);
    Space to = tile_space(&op->dst);
    int64_t width = tile_group_width(op->dst.layout, op->type);
    if (op->transposes && to != SPACE_L0A && to != SPACE_L0B)
        return "only a copy to L0A or L0B can transpose";
    if ((op->src[0].layout == LAYOUT_ZZ && (!op->transposes || dtype_bytes(op->type) != 4)) ||
        (op->dst.layout == LAYOUT_ZZ && from != SPACE_GM))
        return "zz is only for a 32-bit matrix that comes from GM and is transposed into L0";
    if (op->bypasses_l2 && from != SPACE_GM)
        return "only a load from GM can bypass L2";
    if (from == SPACE_L0C)
        return to == SPACE_UB && !route_crosses_cores(k->chip) ? drain(k, op, width)
                                                               : fixpipe(k, op, width);
    if (op->src[MATRIX_SCALES].buffer || op->src[MATRIX_BIAS].buffer || op->has_relu ||
        op->accumulates || op->scalar != 0 || op->zero_point != 0)
        return "only sums from L0C can be scaled, offset, rectified or accumulated";
    bool joins_buffers = op->dst.buffer && op->src[0].buffer;
    if (from == SPACE_UB && to == SPACE_UB && joins_buffers && op->src[0].buffer->share == 0)
        return legalize_repack(k, op);
    if (op->type != op->src_type)
        return "only a copy from L0C, or within UB, can change the type";
    if (to == SPACE_L0A || to == SPACE_L0B)
        return op->transposes && dtype_bytes(op->type) != 2 ? legalize_load_squares(k, op)
                                                            : legalize_load_fractals(k, op);
    if (op->dst.layout == LAYOUT_ZZ)
        return legalize_load_as_zz(k, op);

    bool is_nz = width == tile_group_width(LAYOUT_NZ, op->type);
    if (from == SPACE_GM && to == SPACE_L1 && is_nz && op->src[0].layout == LAYOUT_ROWS)
        return load_as_nz(k, op);
    if (width != tile_group_width(op->src[0].layout, op->type))
        return "this path cannot change the layout";
    return from == SPACE_UB && to == SPACE_L1 && is_nz && joins_buffers
               ? copy_to_l1(k, op, width)
               : copy_in_bursts(k, op, width);
}
