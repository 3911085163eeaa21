/* Transposing loads into L0A and L0B for types of 8 and 32 bits, which move squares of two
 * fractals.
 *
 * A square must be contiguous in L1. Bytes have that in NZ. A 32-bit matrix needs the zZ layout,
 * which the ND-to-NZ copy makes by taking each 16 rows as a matrix of their own. */
#include "compiler/tile/legalize/legalize.h"

enum {
    SQUARE_BYTES = 2 * FRACTAL_BYTES
};

static const Index *address_in_zz(const TileView *view, DType type) {
    const Index *address = ix_step(legalize_address(view), ix_over(view->row, FRACTAL_ROWS),
                                   FRACTAL_ROWS * view->pitch * dtype_bytes(type));
    return ix_step(address, ix_over(view->column, BLOCK_BYTES / dtype_bytes(type)), FRACTAL_BYTES);
}

/* Loads `count` bands of `rows` rows each, from band `first` on. */
static void load_bands(TileKernel *k, const TileOp *op, const Index *first, const Index *count,
                       const Index *rows) {
    Insn insn = isa_make(OP_COPY_GM_TO_CBUF_ND2NZ, op->type, DTYPE_NONE);
    insn.operand[ND2NZ_BYPASS] = op->bypasses_l2;
    int64_t src_band = FRACTAL_ROWS * op->src[0].pitch;
    int64_t dst_band = FRACTAL_ROWS * op->dst.pitch;
    bool strides_fit =
        max_i64(src_band, dst_band) <= isa_operand_limit(insn.opcode, ND2NZ_SRC_MATRIX_STRIDE);
    int64_t most = strides_fit ? isa_operand_limit(insn.opcode, ND2NZ_MATRICES) : 1;
    insn.operand[ND2NZ_SRC_PITCH] = op->src[0].pitch;
    insn.operand[ND2NZ_GROUP_STRIDE] = FRACTAL_ROWS;
    insn.operand[ND2NZ_SRC_MATRIX_STRIDE] = strides_fit ? src_band : 0;
    insn.operand[ND2NZ_DST_MATRIX_STRIDE] = strides_fit ? dst_band : 0;

    Span bands = tile_loop_tiles(k, count, most);
    const Index *start = ix_times(ix_add(first, bands.start), dtype_bytes(op->type));
    legalize_insn(k, &insn,
                  &(TileOperands){{
                      [ND2NZ_DST] = ix_step(address_in_zz(&op->dst, op->type), start, dst_band),
                      [ND2NZ_SRC] = ix_step(legalize_element(op->src, op->type), start, src_band),
                      [ND2NZ_ROWS] = rows,
                      [ND2NZ_COLUMNS] = op->columns,
                      [ND2NZ_MATRICES] = bands.count,
                  }});
    tile_end(k);
}

const char *legalize_load_as_zz(TileKernel *k, const TileOp *op) {
    if (tile_space(&op->dst) != SPACE_L1 || op->src[0].layout != LAYOUT_ROWS ||
        op->src[0].pitch < 1 ||
        op->src[0].pitch > isa_operand_limit(OP_COPY_GM_TO_CBUF_ND2NZ, ND2NZ_SRC_PITCH))
        return "zz is made in L1, from rows in GM whose pitch is from 1 to 65535";
    legalize_begin(k, "load as zz", op);
    const Index *whole = ix_over(op->rows, FRACTAL_ROWS);
    const Index *rest = ix_modulo(op->rows, FRACTAL_ROWS);
    load_bands(k, op, tile_number(k, 0), whole, tile_number(k, FRACTAL_ROWS));
    if (!ix_is(rest, 0))
        load_bands(k, op, whole, ix_at_most(rest, 1), rest);
    return legalize_end(k);
}

/* One dimension of the matrix. */
typedef struct {
    const Index *fractals; /* in L0 */
    int64_t square_fractals;
    int64_t src_stride; /* in bytes, from square to square */
} Side;

/* L0 holds fractals along `inner` first. Each instruction loads squares along `outer`, at the
 * places `from` to below `to` along `inner`. */
static void load_lines(TileKernel *k, const TileOp *op, const Index *source, Side outer, Side inner,
                       const Index *from, const Index *to) {
    Opcode opcode = tile_space(&op->dst) == SPACE_L0A ? OP_LOAD_CBUF_TO_CA_TRANSPOSE
                                                      : OP_LOAD_CBUF_TO_CB_TRANSPOSE;
    Insn insn = isa_make(opcode, op->type, DTYPE_NONE);
    insn.operand[LOAD2D_SRC_STRIDE] = outer.src_stride / SQUARE_BYTES;
    const Index *dst_stride = ix_times(inner.fractals, outer.square_fractals);

    legalize_begin(k, "load squares", op);
    const Index *line = tile_loop(k, from, to, 1);
    Span squares =
        tile_loop_tiles(k, ix_ceil_over(outer.fractals, outer.square_fractals), MAX_REPEATS);
    const Index *place = ix_step(ix_mul(squares.start, dst_stride), line, inner.square_fractals);
    source = ix_step(ix_step(source, line, inner.src_stride), squares.start, outer.src_stride);
    legalize_insn(
        k, &insn,
        &(TileOperands){{
            [LOAD2D_DST] = ix_step(legalize_address(&op->dst), place, FRACTAL_BYTES),
            [LOAD2D_SRC] = source,
            [LOAD2D_REPEAT] = squares.count,
            [LOAD2D_DST_GAP] = ix_plus(dst_stride, -1),
            [LOAD2D_FRACTAL_GAP] = outer.square_fractals > 1 ? ix_plus(inner.fractals, -1) : NULL,
        }});
    tile_end(k);
    tile_end(k);
    tile_end_group(k);
}

const char *legalize_load_squares(TileKernel *k, const TileOp *op) {
    const TileView *src = op->src;
    bool is_bytes = dtype_bytes(op->type) == 1;
    bool is_left = tile_space(&op->dst) == SPACE_L0A;
    int64_t side_unit = is_bytes ? BLOCK_BYTES : FRACTAL_ROWS;
    if (src->layout != (is_bytes ? LAYOUT_NZ : LAYOUT_ZZ) || src->pitch < 1 ||
        ((is_left || !is_bytes) && src->pitch % side_unit != 0))
        return "a transposed matrix of bytes must be nz, and one of 32 bits zz, in whole squares";
    Side side = {ix_ceil_over(op->rows, FRACTAL_ROWS), is_bytes ? 2 : 1,
                 is_bytes ? src->pitch * BLOCK_BYTES : SQUARE_BYTES};
    Side along_k = {ix_ceil_over(op->columns, BLOCK_BYTES / dtype_bytes(op->type)),
                    is_bytes ? 1 : 2,
                    is_bytes ? SQUARE_BYTES : src->pitch / FRACTAL_ROWS * SQUARE_BYTES};
    const Index *source = is_bytes ? legalize_element(src, op->type) : address_in_zz(src, op->type);
    Side outer = is_left ? side : along_k;
    Side inner = is_left ? along_k : side;

    /* Where a line of L0 has an odd count of fractals, its last square spills into the next line.
     * So those squares go first, and the others then overwrite what they spilled. */
    const Index *whole = ix_over(inner.fractals, inner.square_fractals);
    const Index *all = ix_ceil_over(inner.fractals, inner.square_fractals);
    if (!ix_is(ix_modulo(inner.fractals, inner.square_fractals), 0)) {
        tile_if_below(k, whole, all);
        load_lines(k, op, source, outer, inner, whole, all);
        tile_barrier(k, PIPE_MTE1);
        tile_end(k);
    }
    load_lines(k, op, source, outer, inner, tile_number(k, 0), whole);
    return NULL;
}
