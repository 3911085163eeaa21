/* The moves, the cube and its drains. */
#include "base/float_bits.h"
#include "base/numbers.h"
#include "isa/table.h"
#include "tests/values/witness.h"

#include <float.h>
#include <math.h>

static int64_t zz(int64_t m, int64_t k, int64_t k1, int64_t k0) {
    return ((m / 16) * k1 + k / k0) * 16 * k0 + (m % 16) * k0 + k % k0;
}

static int64_t nz(int64_t k, int64_t n, int64_t n1, int64_t k0) {
    return ((k / k0) * n1 + n / 16) * 16 * k0 + (n % 16) * k0 + k % k0;
}

static int64_t zn(int64_t r, int64_t c, int64_t rows, int64_t c0) {
    return (c / c0) * rows * c0 + r * c0 + c % c0;
}

/* From NULL it moves a zero. */
static void move(uint8_t *dst, int64_t to, const uint8_t *src, int64_t from, int size) {
    for (int i = 0; i < size; i++)
        dst[to * size + i] = src ? src[from * size + i] : 0;
}

static void deliver(uint8_t *dst, DType type, int64_t index, double value, int64_t atomic) {
    uint8_t rounded[8];
    set_element(rounded, type, 0, value);
    double old = element_at(dst, type, index);
    double given = element_at(rounded, type, 0);
    double results[] = {0, old + given, old > given ? old : given, old < given ? old : given};
    if (atomic)
        set_element(dst, type, index, isunordered(old, given) ? NAN : results[atomic]);
    else
        move(dst, index, rounded, 0, dtype_bytes(type));
}

static void widening_copy(const int64_t *x, const uint8_t *src, uint8_t *dst) {
    for (int64_t burst = 0; burst < x[COPY_BURSTS]; burst++) {
        for (int64_t i = 0; i < x[COPY_LENGTH] * 8; i++) {
            double value = element_at(src, DTYPE_F16, i);
            set_element(dst, DTYPE_F32, i, isnan(value) ? NAN : value);
        }
        src += ((x[COPY_LENGTH] + 1) / 2 + x[COPY_SRC_GAP]) * 32;
        dst += (x[COPY_LENGTH] + x[COPY_DST_GAP]) * 32;
    }
}

/* The byte at this place in a burst that is loaded with padding around it. */
static uint8_t padded_byte(const int64_t *x, const uint8_t *src, int64_t at) {
    int64_t own = min_i64(x[COPY_FILLER_BYTES], x[COPY_LENGTH]);
    if (at >= x[COPY_PAD_LEFT] && at < x[COPY_PAD_LEFT] + x[COPY_LENGTH])
        return src[at - x[COPY_PAD_LEFT]];
    return own > 0 ? src[at % own] : (uint8_t)((uint64_t)x[COPY_FILLER] >> at % 8 * 8);
}

static void copy(const Insn *insn, const uint8_t *src, uint8_t *dst) {
    if (insn->opcode == OP_COPY_CBUF_TO_BT && insn->operand[COPY_WIDENS]) {
        widening_copy(insn->operand, src, dst);
        return;
    }
    const int64_t *x = insn->operand;
    bool loads = insn->opcode == OP_COPY_GM_TO_UBUF_ALIGN;
    bool stores = insn->opcode == OP_COPY_UBUF_TO_GM_ALIGN;
    int64_t bytes = x[COPY_LENGTH] * (loads || stores ? 1 : 32);
    int64_t pads = loads && bytes > 0 ? x[COPY_PAD_LEFT] + x[COPY_PAD_RIGHT] : 0;
    int64_t blocks = (bytes + pads + 31) / 32;
    for (int64_t burst = 0; burst < x[COPY_BURSTS]; burst++) {
        if (x[COPY_ATOMIC]) {
            for (int64_t i = 0; i < bytes / dtype_bytes(insn->type); i++)
                deliver(dst, insn->type, i, element_at(src, insn->type, i), 1 + x[COPY_COMBINE]);
        } else {
            for (int64_t i = 0; i < (stores ? bytes : blocks * 32); i++)
                dst[i] = loads ? padded_byte(x, src, i) : src[i];
        }
        src += loads ? bytes + x[COPY_SRC_GAP] : (blocks + x[COPY_SRC_GAP]) * 32;
        dst += stores ? bytes + x[COPY_DST_GAP] : (blocks + x[COPY_DST_GAP]) * 32;
    }
}

static void nd2nz(const int64_t *x, int size, const uint8_t *src, uint8_t *dst) {
    int64_t c0 = 32 / size;
    for (int64_t matrix = 0; matrix < x[ND2NZ_MATRICES]; matrix++) {
        for (int64_t r = 0; r < x[ND2NZ_ROWS]; r++) {
            for (int64_t c = 0; c < round_up(x[ND2NZ_COLUMNS], c0); c++) {
                int64_t block = c / c0 * x[ND2NZ_GROUP_STRIDE] + r * x[ND2NZ_ROW_STRIDE];
                move(dst, matrix * x[ND2NZ_DST_MATRIX_STRIDE] + block * c0 + c % c0,
                     c < x[ND2NZ_COLUMNS] ? src : NULL,
                     matrix * x[ND2NZ_SRC_MATRIX_STRIDE] + r * x[ND2NZ_SRC_PITCH] + c, size);
            }
        }
    }
}

static void load2d(const int64_t *x, int size, const uint8_t *src, uint8_t *dst) {
    int64_t count = 512 / size;
    for (int64_t fractal = 0; fractal < x[LOAD2D_REPEAT]; fractal++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t from = x[LOAD2D_TRANSPOSE] ? i % 16 * 16 + i / 16 : i;
            move(dst, fractal * (1 + x[LOAD2D_DST_GAP]) * count + i, src,
                 fractal * x[LOAD2D_SRC_STRIDE] * count + from, size);
        }
    }
}

/* Where an element of a square lies among its fractals, if those are `apart` fractals apart. */
static int64_t in_square(int64_t row, int64_t column, int64_t c0, int64_t apart) {
    return (row / 16 + column / c0) * apart * 16 * c0 + row % 16 * c0 + column % c0;
}

static void load_squares(const int64_t *x, int size, const uint8_t *src, uint8_t *dst) {
    int64_t c0 = 32 / size;
    int64_t side = size == 1 ? 32 : 16;
    for (int64_t square = 0; square < x[LOAD2D_REPEAT]; square++) {
        for (int64_t i = 0; i < side * side; i++)
            move(dst + square * (1 + x[LOAD2D_DST_GAP]) * 512,
                 in_square(i / side, i % side, c0, 1 + x[LOAD2D_FRACTAL_GAP]),
                 src + square * x[LOAD2D_SRC_STRIDE] * side * side * size,
                 in_square(i % side, i / side, c0, 1), size);
    }
}

static void img2col(Opcode opcode, const int64_t *x, int size, const uint8_t *src, uint8_t *dst) {
    int64_t c0 = 32 / size;
    int64_t k1 = ceil_div(x[IMG2COL_K_EXTENT], c0);
    int64_t height = x[IMG2COL_HEIGHT];
    int64_t width = x[IMG2COL_WIDTH];
    int64_t across = 0;
    while (across * x[IMG2COL_STRIDE_W] + (x[IMG2COL_FILTER_W] - 1) * x[IMG2COL_DILATION_W] <
           x[IMG2COL_PAD_LEFT] + width + x[IMG2COL_PAD_RIGHT])
        across++;
    bool is_plain = opcode == OP_IMG2COL_CBUF_TO_CA;
    int64_t pixels = round_up(x[IMG2COL_M_EXTENT], is_plain ? 16 : c0);
    int64_t columns = round_up(x[IMG2COL_K_EXTENT], is_plain ? c0 : 16);
    for (int64_t m = 0; m < pixels && across > 0; m++) {
        for (int64_t k = 0; k < columns; k++) {
            int64_t place = is_plain                          ? zz(m, k, k1, c0)
                            : opcode == OP_IMG2COL_CBUF_TO_CB ? nz(m, k, columns / 16, c0)
                                                              : zz(k, m, pixels / c0, c0);
            int64_t pixel = x[IMG2COL_M_START] + m;
            int64_t tap = (x[IMG2COL_K_START] + k) / c0;
            int64_t kw = tap % x[IMG2COL_FILTER_W];
            int64_t kh = tap / x[IMG2COL_FILTER_W] % x[IMG2COL_FILTER_H];
            int64_t c1 = tap / x[IMG2COL_FILTER_W] / x[IMG2COL_FILTER_H];
            int64_t h = pixel / across * x[IMG2COL_STRIDE_H] + kh * x[IMG2COL_DILATION_H] -
                        x[IMG2COL_PAD_TOP];
            int64_t w = pixel % across * x[IMG2COL_STRIDE_W] + kw * x[IMG2COL_DILATION_W] -
                        x[IMG2COL_PAD_LEFT];
            bool inside = m < x[IMG2COL_M_EXTENT] && h >= 0 && h < height && w >= 0 && w < width;
            move(dst, place, inside && k < k1 * c0 ? src : NULL,
                 ((c1 * height + h) * width + w) * c0 + k % c0, size);
            if (!inside && k < k1 * c0)
                memset(dst + place * size, (uint8_t)x[IMG2COL_PAD_VALUE], (size_t)size);
        }
    }
}

static double high_nibble(double byte) {
    return floor(byte / 16);
}

static double low_nibble(double byte) {
    return byte - 16 * floor((byte + 8) / 16);
}

static double to_hf32(double value) {
    int exponent;
    frexp(value, &exponent);
    exponent = exponent < FLT_MIN_EXP ? FLT_MIN_EXP : exponent;
    return (float)ldexp(nearbyint(ldexp(value, 11 - exponent)), exponent - 11);
}

static double term_of_b(const Insn *insn, const State *in, int64_t k, int64_t n) {
    const int64_t *x = insn->operand;
    const uint8_t *b = in->space[SPACE_L0B] + x[MAD_B];
    const uint8_t *table = in->space[SPACE_L0B] + x[MAD_TABLE];
    int64_t k0 = 32 / dtype_bytes(insn->type);
    int64_t n1 = ceil_div(x[MAD_N], 16);
    if (x[MAD_FORM] == MAD_DENSE)
        return element_at(b, insn->type, nz(k, n, n1, k0));
    if (x[MAD_FORM] == MAD_SCALED)
        return (float)(element_at(b, insn->type, nz(k, n, n1, k0)) *
                       element_at(table, DTYPE_F8E8M0, k / k0 * x[MAD_TABLE_PITCH] + n));
    float sum = 0;
    for (int64_t kept = k / 4 * 2; kept < k / 4 * 2 + 2; kept++) {
        int places = table[kept / k0 * x[MAD_TABLE_PITCH] + (n * k0 + kept % k0) / 4];
        if ((places >> kept % 4 * 2 & 3) == k % 4)
            sum += (float)element_at(b, insn->type, nz(kept, n, n1, k0));
    }
    return sum;
}

static void mad(const Insn *insn, const State *in, uint8_t *dst) {
    const int64_t *x = insn->operand;
    DType sum_type = insn->type == DTYPE_I8 ? DTYPE_I32 : DTYPE_F32;
    int64_t k0 = 32 / dtype_bytes(insn->type);
    for (int64_t m = 0; m < x[MAD_M]; m++) {
        for (int64_t n = 0; n < x[MAD_N]; n++) {
            int64_t at = zn(m, n, round_up(x[MAD_M], 16), 16);
            double sum = x[MAD_INIT] == MAD_ACCUMULATE ? element_at(dst, sum_type, at) : 0;
            if (x[MAD_INIT] == MAD_FROM_BIAS)
                sum = element_at(in->space[SPACE_BT] + x[MAD_BIAS], sum_type, n);
            for (int64_t k = 0; k < x[MAD_K]; k++) {
                double a = element_at(in->space[SPACE_L0A] + x[MAD_A], insn->type,
                                      x[MAD_M] == 1 ? k : zz(m, k, ceil_div(x[MAD_K], k0), k0));
                double b = term_of_b(insn, in, k, n);
                a = x[MAD_HF32] ? to_hf32(a) : a;
                b = x[MAD_HF32] ? to_hf32(b) : b;
                if (x[MAD_INT4])
                    sum += high_nibble(a) * high_nibble(b) + low_nibble(a) * low_nibble(b);
                else
                    sum =
                        sum_type == DTYPE_I32 ? sum + a * b : fmaf((float)a, (float)b, (float)sum);
            }
            set_element(dst, sum_type, at, isnan(sum) ? NAN : sum);
        }
    }
}

double witness_clamp(double value, DType type) {
    double range = ldexp(1, 8 * dtype_bytes(type));
    double low = dtype_is_signed(type) ? -range / 2 : 0;
    return fmin(fmax(value, low), low + range - 1);
}

static double finished(double sum, DType to, float scale, bool relu, bool saturate,
                       int64_t offset) {
    double value = to == DTYPE_I32 ? sum : (double)((float)sum * scale);
    if (relu && value <= 0)
        value = 0;
    if (saturate && to == DTYPE_F16)
        return fmin(fmax(value, -65504), 65504);
    return dtype_bytes(to) == 1 ? witness_clamp(nearbyint(value) + (double)offset, to) : value;
}

static void fixpipe(const Insn *insn, const State *in, const uint8_t *src, uint8_t *dst) {
    const int64_t *x = insn->operand;
    int64_t c0 = 32 / dtype_bytes(insn->dst_type);
    for (int64_t m = 0; m < x[FIXPIPE_M]; m++) {
        for (int64_t n = 0; n < round_up(x[FIXPIPE_N], x[FIXPIPE_ND] ? 1 : c0); n++) {
            double value = 0;
            if (n < x[FIXPIPE_N]) {
                float scale = f32_from_bits((uint32_t)x[FIXPIPE_SCALE]);
                if (x[FIXPIPE_SCALE_TABLE] >= 0)
                    scale = (float)element_at(in->space[SPACE_FB] + x[FIXPIPE_SCALE_TABLE],
                                              DTYPE_F32, n);
                value = finished(element_at(src, insn->type, zn(m, n, x[FIXPIPE_SRC_STRIDE], 16)),
                                 insn->dst_type, scale, x[FIXPIPE_RELU], x[FIXPIPE_SATURATE],
                                 x[FIXPIPE_OFFSET]);
            }
            int64_t pitch = x[FIXPIPE_DST_STRIDE];
            deliver(dst, insn->dst_type, x[FIXPIPE_ND] ? m * pitch + n : zn(m, n, pitch, c0), value,
                    x[FIXPIPE_ATOMIC]);
        }
    }
}

static double drained(const Insn *insn, const State *in, const uint8_t *src, int64_t row,
                      int64_t column) {
    const int64_t *x = insn->operand;
    int64_t group_rows = (x[DRAIN_LENGTH] + x[DRAIN_SRC_GAP]) * 16;
    double sum = element_at(src, insn->type, zn(row, column, group_rows, 16));
    if (x[DRAIN_BIAS] >= 0)
        sum = (int32_t)(int64_t)(sum + element_at(in->space[SPACE_UB] + x[DRAIN_BIAS], DTYPE_I32,
                                                  column));
    float scale = 1;
    if (x[DRAIN_SCALES] >= 0)
        scale = (float)element_at(in->space[SPACE_UB] + x[DRAIN_SCALES], DTYPE_F32, column);
    return finished(sum, insn->dst_type, scale, x[DRAIN_RELU], x[DRAIN_SATURATE], x[DRAIN_OFFSET]);
}

static void drain(const Insn *insn, const State *in, const uint8_t *src, uint8_t *dst) {
    const int64_t *x = insn->operand;
    int64_t size = dtype_bytes(insn->dst_type);
    int64_t width = size == 1 ? 32 : 16;
    int64_t rows = x[DRAIN_LENGTH] * 16;
    int64_t columns = x[DRAIN_BURSTS] * 16;
    for (int64_t column = 0; column < round_up(columns, width); column++) {
        uint8_t *group = dst + column / width * (rows * width * size + x[DRAIN_DST_GAP] * 32);
        for (int64_t row = 0; row < rows; row++)
            set_element(group, insn->dst_type, row * width + column % width,
                        column < columns ? drained(insn, in, src, row, column) : 0);
    }
}

void witness_matrix(const Insn *insn, const State *in, State *out) {
    const int64_t *x = insn->operand;
    int size = dtype_bytes(insn->type);
    uint8_t *dst = out->space[isa_dst_space(insn)] + x[0];
    const uint8_t *src = in->space[isa_src_space(insn)] + x[1];
    switch (insn->opcode) {
    case OP_COPY_GM_TO_CBUF_ND2NZ:
        nd2nz(x, size, src, dst);
        break;
    case OP_CREATE_CBUF_MATRIX:
        for (int64_t i = 0; i < x[FILL_BLOCKS] * 16; i++)
            set_element(dst, DTYPE_U16, i, (double)x[FILL_PATTERN]);
        break;
    case OP_LOAD_CBUF_TO_CA:
    case OP_LOAD_CBUF_TO_CB:
        load2d(x, size, src, dst);
        break;
    case OP_LOAD_CBUF_TO_CA_TRANSPOSE:
    case OP_LOAD_CBUF_TO_CB_TRANSPOSE:
        load_squares(x, size, src, dst);
        break;
    case OP_IMG2COL_CBUF_TO_CA:
    case OP_IMG2COL_CBUF_TO_CB:
    case OP_IMG2COL_CBUF_TO_CA_TRANSPOSE:
        img2col(insn->opcode, x, size, src, dst);
        break;
    case OP_MAD:
        mad(insn, in, dst);
        break;
    case OP_COPY_MATRIX_CC_TO_GM:
    case OP_COPY_MATRIX_CC_TO_CBUF:
    case OP_COPY_MATRIX_CC_TO_UB:
        fixpipe(insn, in, src, dst);
        break;
    case OP_COPY_MATRIX_CC_TO_UBUF:
        drain(insn, in, src, dst);
        break;
    default:
        copy(insn, src, dst);
    }
}
