/* The instructions that only move data: copies, ND-to-NZ, fills, load2d and img2col. */
#include "isa/geometry.h"
#include "isa/table.h"
#include "sim/values/engine.h"
#include "sim/values/lane_math.h"

enum {
    LAST_ROW = FRACTAL_ROWS - 1
};

static void add_floats(uint8_t *dst, const uint8_t *src, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += sizeof(float)) {
        float old;
        float more;
        memcpy(&old, dst + at, sizeof old);
        memcpy(&more, src + at, sizeof more);
        memcpy(dst + at, &(float){lane_canonical(old + more)}, sizeof(float));
    }
}

/* Integers wrap. */
static void update_element(uint8_t *dst, const uint8_t *src, DType type, Atomic atomic) {
    double old = element_load(dst, type);
    double given = element_load(src, type);
    double result = old + given;
    if (atomic != ATOMIC_ADD)
        result = isnan(old) || (atomic == ATOMIC_MAX ? old > given : old < given) ? old : given;
    if (dtype_is_float(type))
        element_store(dst, type, result, ROUND_EVEN, false);
    else
        memcpy(dst, &(int64_t){(int64_t)result}, (size_t)dtype_bytes(type));
}

void values_deliver(uint8_t *dst, const uint8_t *src, int64_t bytes, Atomic atomic, DType type) {
    if (atomic == ATOMIC_ADD && type == DTYPE_F32) {
        add_floats(dst, src, bytes);
    } else if (atomic != ATOMIC_NONE) {
        for (int64_t at = 0, step = dtype_bytes(type); at < bytes; at += step)
            update_element(dst + at, src + at, type, atomic);
    } else {
        memmove(dst, src, (size_t)bytes);
    }
}

static void load_padded(const int64_t *operand, const Bursts *bursts, uint8_t *dst,
                        const uint8_t *src) {
    int64_t left = operand[COPY_PAD_LEFT];
    int64_t own = min_i64(operand[COPY_FILLER_BYTES], bursts->read);
    const uint8_t *filler = own > 0 ? src : (const uint8_t *)&operand[COPY_FILLER];
    int64_t period = own > 0 ? own : (int64_t)sizeof(int64_t);
    for (int64_t at = 0; at < left; at++)
        dst[at] = filler[at % period];
    memcpy(dst + left, src, (size_t)bursts->read);
    for (int64_t at = left + bursts->read; at < bursts->written; at++)
        dst[at] = filler[at % period];
}

static void widen_bias(const Bursts *bursts, uint8_t *dst, const uint8_t *src) {
    for (int64_t at = 0; at < bursts->read; at += 2)
        element_store(dst + 2 * at, DTYPE_F32, element_load(src + at, DTYPE_F16), ROUND_EVEN,
                      false);
}

void execute_copy(const Insn *insn, const Memories *memories) {
    Bursts bursts = copy_bursts(insn);
    if (bursts.count == 0 || bursts.length == 0)
        return;
    Space to = isa_dst_space(insn);
    uint8_t *dst = memory_at(memories, to, insn->operand[COPY_DST]);
    const uint8_t *src = memory_at(memories, isa_src_space(insn), insn->operand[COPY_SRC]);
    for (int64_t i = 0; i < bursts.count; i++) {
        uint8_t *burst = dst + i * bursts.dst_stride;
        const uint8_t *source = src + i * bursts.src_stride;
        if (bursts.written == bursts.read)
            values_deliver(burst, source, bursts.length, insn_atomic(insn), insn->type);
        else if (to == SPACE_BT)
            widen_bias(&bursts, burst, source);
        else
            load_padded(insn->operand, &bursts, burst, source);
    }
}

static void nd2nz_matrix(const int64_t *operand, int64_t element, uint8_t *dst,
                         const uint8_t *src) {
    int64_t rows = operand[ND2NZ_ROWS];
    int64_t pitch = operand[ND2NZ_SRC_PITCH] * element;
    int64_t row_stride = operand[ND2NZ_ROW_STRIDE] * BLOCK_BYTES;
    int64_t group_stride = operand[ND2NZ_GROUP_STRIDE] * BLOCK_BYTES;
    int64_t groups = operand[ND2NZ_COLUMNS] * element / BLOCK_BYTES;
    int64_t tail = operand[ND2NZ_COLUMNS] * element % BLOCK_BYTES;
    /* A few rows at a time, so that both sides use whole cache lines while they have them. */
    const int64_t band = 8;
    for (int64_t first = 0; first < rows; first += band) {
        int64_t end = min_i64(first + band, rows);
        for (int64_t group = 0; group < groups; group++) {
            for (int64_t row = first; row < end; row++)
                memcpy(dst + group * group_stride + row * row_stride,
                       src + row * pitch + group * BLOCK_BYTES, BLOCK_BYTES);
        }
    }
    for (int64_t row = 0; row < rows && tail > 0; row++) {
        uint8_t *block = dst + groups * group_stride + row * row_stride;
        memset(block, 0, BLOCK_BYTES);
        memcpy(block, src + row * pitch + groups * BLOCK_BYTES, (size_t)tail);
    }
}

/* Guesses the next copy's source by stride prefetching. A product's two operands may alternate, so
 * the stride is measured from the nearer of the last two copies. */
static void prefetch_next_slice(ValueEngine *engine, const int64_t *operand, int64_t element,
                                uintptr_t source) {
    uintptr_t *recent = engine->recent_sources;
    uintptr_t steps[] = {source - recent[0], source - recent[1]};
    uintptr_t next = source + (steps[0] < steps[1] ? steps[0] : steps[1]);
    recent[1] = recent[0];
    recent[0] = source;

    PrefetchQueue *prefetches = &engine->prefetches;
    for (int64_t row = 0; row < operand[ND2NZ_ROWS]; row++) {
        for (int64_t at = 0; at < operand[ND2NZ_COLUMNS] * element; at += PREFETCH_BYTES)
            prefetches->piece[prefetches->added++ % MOST_PREFETCHES] = next + (uintptr_t)at;
        next += (uintptr_t)(operand[ND2NZ_SRC_PITCH] * element);
    }
    if (prefetches->added - prefetches->fetched > MOST_PREFETCHES)
        prefetches->fetched = prefetches->added - MOST_PREFETCHES;
}

void execute_nd2nz(ValueEngine *engine, const Insn *insn, const Memories *memories) {
    const int64_t *operand = insn->operand;
    int64_t element = dtype_bytes(insn->type);
    if (operand[ND2NZ_ROWS] == 0 || operand[ND2NZ_COLUMNS] == 0)
        return;
    for (int64_t i = 0; i < operand[ND2NZ_MATRICES]; i++) {
        int64_t dst = operand[ND2NZ_DST] + i * operand[ND2NZ_DST_MATRIX_STRIDE] * element;
        int64_t src = operand[ND2NZ_SRC] + i * operand[ND2NZ_SRC_MATRIX_STRIDE] * element;
        nd2nz_matrix(operand, element, memory_at(memories, SPACE_L1, dst),
                     memory_at(memories, SPACE_GM, src));
        prefetch_next_slice(engine, operand, element,
                            (uintptr_t)memory_at(memories, SPACE_GM, src));
    }
}

void execute_fill(const Insn *insn, const Memories *memories) {
    uint16_t block[BLOCK_BYTES / 2];
    for (int i = 0; i < COUNT_OF(block); i++)
        block[i] = (uint16_t)insn->operand[FILL_PATTERN];
    for (int64_t i = 0; i < insn->operand[FILL_BLOCKS]; i++)
        memcpy(memory_at(memories, SPACE_L1, insn->operand[FILL_DST] + i * BLOCK_BYTES), block,
               BLOCK_BYTES);
}

/* A square of bytes is 32 rows of a block each. */
static void transpose_bytes(uint8_t *const fractals[2], const uint8_t *square) {
    for (int row = 0; row < BLOCK_BYTES; row++) {
        for (int column = 0; column < BLOCK_BYTES; column++)
            fractals[row / ROW][row % ROW * BLOCK_BYTES + column] =
                square[column * BLOCK_BYTES + row];
    }
}

/* Each fractal of a 32-bit square holds 8 of its 16 columns. */
static void transpose_words(uint8_t *const fractals[2], const uint8_t *square) {
    const int c0 = BLOCK_BYTES / 4;
    for (int row = 0; row < ROW; row++) {
        for (int column = 0; column < ROW; column++)
            memcpy(fractals[column / c0] + row * BLOCK_BYTES + column % c0 * 4,
                   square + row / c0 * FRACTAL_BYTES + column * BLOCK_BYTES + row % c0 * 4, 4);
    }
}

void execute_load2d(const ValueEngine *engine, const Insn *insn, const Memories *memories) {
    const int64_t *operand = insn->operand;
    Space to = isa_dst_space(insn);
    int64_t src_stride = operand[LOAD2D_SRC_STRIDE] * load_square_fractals(insn) * FRACTAL_BYTES;
    bool transposes = operand[LOAD2D_TRANSPOSE] || insn->opcode >= OP_LOAD_CBUF_TO_CA_TRANSPOSE;
    for (int64_t i = 0; i < operand[LOAD2D_REPEAT]; i++) {
        uint8_t *dst = memory_at(
            memories, to, operand[LOAD2D_DST] + i * (operand[LOAD2D_DST_GAP] + 1) * FRACTAL_BYTES);
        const uint8_t *src = memory_at(memories, SPACE_L1, operand[LOAD2D_SRC] + i * src_stride);
        if (!transposes) {
            memmove(dst, src, FRACTAL_BYTES);
        } else if (dtype_bytes(insn->type) == 2) {
            engine->kernels.transpose(dst, src);
        } else {
            uint8_t *fractals[] = {dst, dst + (operand[LOAD2D_FRACTAL_GAP] + 1) * FRACTAL_BYTES};
            (dtype_bytes(insn->type) == 1 ? transpose_bytes : transpose_words)(fractals, src);
        }
    }
}

/* The top left corners of the windows under one row of fractals. */
typedef struct {
    int64_t y[FRACTAL_ROWS];
    int64_t x[FRACTAL_ROWS];
    bool are_neighbours; /* along one row of the map */
} Corners;

static Corners window_corners(const int64_t *operand, int64_t first_row) {
    Corners corners;
    int64_t width = img2col_output_width(operand);
    int64_t down = (operand[IMG2COL_M_START] + first_row) / width;
    int64_t across = (operand[IMG2COL_M_START] + first_row) % width;
    for (int row = 0; row < FRACTAL_ROWS; row++) {
        corners.y[row] = down * operand[IMG2COL_STRIDE_H] - operand[IMG2COL_PAD_TOP];
        corners.x[row] = across * operand[IMG2COL_STRIDE_W] - operand[IMG2COL_PAD_LEFT];
        if (first_row + row >= operand[IMG2COL_M_EXTENT])
            corners.y[row] = operand[IMG2COL_HEIGHT]; /* wholly in the padding */
        if (++across == width) {
            across = 0;
            down++;
        }
    }
    corners.are_neighbours = corners.y[LAST_ROW] == corners.y[0] &&
                             corners.x[LAST_ROW] == corners.x[0] + LAST_ROW &&
                             first_row + LAST_ROW < operand[IMG2COL_M_EXTENT];
    return corners;
}

static void img2col_fractal(uint8_t *dst, const uint8_t *map, const int64_t *operand,
                            const Corners *corners, int64_t tap_y, int64_t tap_x) {
    uint64_t height = (uint64_t)operand[IMG2COL_HEIGHT];
    uint64_t width = (uint64_t)operand[IMG2COL_WIDTH];
    int64_t down = tap_y * operand[IMG2COL_DILATION_H];
    int64_t across = tap_x * operand[IMG2COL_DILATION_W];
    uint64_t top = (uint64_t)(corners->y[0] + down);
    uint64_t left = (uint64_t)(corners->x[0] + across);
    if (corners->are_neighbours && top < height && left < width && left + LAST_ROW < width) {
        memmove(dst, map + (top * width + left) * BLOCK_BYTES, FRACTAL_BYTES);
        return;
    }
    for (int row = 0; row < FRACTAL_ROWS; row++, dst += BLOCK_BYTES) {
        uint64_t y = (uint64_t)(corners->y[row] + down);
        uint64_t x = (uint64_t)(corners->x[row] + across);
        if (y < height && x < width)
            memcpy(dst, map + (y * width + x) * BLOCK_BYTES, BLOCK_BYTES);
        else
            memset(dst, (uint8_t)operand[IMG2COL_PAD_VALUE], BLOCK_BYTES);
    }
}

/* Turns a fractal of the im2col matrix, which starts at this pixel and column, into its places. */
static void put_transposed(const Insn *insn, uint8_t *dst, const uint8_t *fractal,
                           int64_t first_pixel, int64_t first_column) {
    int64_t size = dtype_bytes(insn->type);
    int64_t c0 = BLOCK_BYTES / size;
    int64_t along = ceil_div(insn->operand[IMG2COL_M_EXTENT], c0);
    int64_t across = ceil_div(insn->operand[IMG2COL_K_EXTENT], FRACTAL_ROWS);
    int64_t band = first_column / FRACTAL_ROWS;
    for (int64_t part = 0; part * c0 < FRACTAL_ROWS && first_pixel / c0 + part < along; part++) {
        int64_t step = first_pixel / c0 + part;
        int64_t place =
            insn->opcode == OP_IMG2COL_CBUF_TO_CB ? step * across + band : band * along + step;
        uint8_t *to = dst + place * FRACTAL_BYTES + first_column % FRACTAL_ROWS * BLOCK_BYTES;
        const uint8_t *from = fractal + part * c0 * BLOCK_BYTES;
        for (int64_t row = 0; row < c0; row++) {
            for (int64_t i = 0; i < c0; i++) {
                if (size == sizeof(float))
                    memcpy(to + row * BLOCK_BYTES + i * size, from + i * BLOCK_BYTES + row * size,
                           4);
                else
                    memcpy(to + row * BLOCK_BYTES + i * size, from + i * BLOCK_BYTES + row * size,
                           2);
            }
        }
    }
}

void execute_img2col(const Insn *insn, const Memories *memories) {
    const int64_t *operand = insn->operand;
    int64_t c0 = BLOCK_BYTES / dtype_bytes(insn->type);
    int64_t columns = ceil_div(operand[IMG2COL_K_EXTENT], c0);
    int64_t first = operand[IMG2COL_K_START] / c0;
    int64_t filter_h = operand[IMG2COL_FILTER_H];
    int64_t filter_w = operand[IMG2COL_FILTER_W];
    int64_t group_bytes = operand[IMG2COL_HEIGHT] * operand[IMG2COL_WIDTH] * BLOCK_BYTES;
    uint8_t *dst = memory_at(memories, isa_dst_space(insn), operand[IMG2COL_DST]);
    bool transposes = insn->opcode != OP_IMG2COL_CBUF_TO_CA;
    uint8_t fractal[FRACTAL_BYTES];
    for (int64_t row = 0; row < operand[IMG2COL_M_EXTENT]; row += FRACTAL_ROWS) {
        Corners corners = window_corners(operand, row);
        int64_t tap_x = first % filter_w;
        int64_t tap_y = first / filter_w % filter_h;
        int64_t map = operand[IMG2COL_SRC] + first / filter_w / filter_h * group_bytes;
        for (int64_t column = 0; column < columns; column++) {
            uint8_t *plain = dst + (row / FRACTAL_ROWS * columns + column) * FRACTAL_BYTES;
            img2col_fractal(transposes ? fractal : plain, memory_at(memories, SPACE_L1, map),
                            operand, &corners, tap_y, tap_x);
            if (transposes)
                put_transposed(insn, dst, fractal, row, column * c0);
            if (++tap_x < filter_w)
                continue;
            tap_x = 0;
            if (++tap_y == filter_h) {
                tap_y = 0;
                map += group_bytes;
            }
        }
        if (transposes && columns * c0 % FRACTAL_ROWS != 0)
            put_transposed(insn, dst, memset(fractal, 0, sizeof fractal), row, columns * c0);
    }
}
