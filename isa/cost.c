/* The cost of each instruction, from the chip's parameters. docs/machine.md gives the formulas. */
#include "isa/cost.h"

#include "base/hostops/picture.h"
#include "isa/geometry.h"
#include "isa/table.h"

#include <math.h>

enum {
    SHORTEST_STEPS = 3, /* of a mad or a vector instruction */
    SHORTEST_COMPARE = 7,
    GATHER_HEAD = 3,
    SORT_HEAD = 6,
    SORT_LATENCY = 20,
    RECORDS_PER_STEP = 2,
    SCALE_TABLE_HEAD = 15,
    VADD_LATENCY = 22, /* vector.latency on the chip that `vector_rates` was measured on */
    /* img2col's cycles for a fractal are stated for a path of this width. */
    IMG2COL_WIDTH_BYTES = 256,
    IMG2COL_SLOWEST = 16,
};

/* The cycles that a repeat takes with 16-bit lanes and with 32-bit lanes, and the latency. */
typedef struct {
    uint8_t narrow, wide, latency;
} VectorRate;

static const VectorRate vector_rates[OP_COUNT] = {
    [OP_VADD] = {1, 1, 22},      [OP_VSUB] = {1, 1, 22},        [OP_VMUL] = {1, 1, 25},
    [OP_VDIV] = {4, 4, 31},      [OP_VMAX] = {1, 1, 23},        [OP_VMIN] = {1, 1, 23},
    [OP_VAND] = {1, 1, 20},      [OP_VOR] = {1, 1, 20},         [OP_VADDRELU] = {1, 1, 23},
    [OP_VMLA] = {6, 6, 26},      [OP_VMADD] = {6, 6, 26},       [OP_VADDS] = {1, 1, 23},
    [OP_VMULS] = {1, 1, 26},     [OP_VMAXS] = {1, 1, 23},       [OP_VMINS] = {1, 1, 23},
    [OP_VLRELU] = {1, 1, 26},    [OP_VSHL] = {1, 1, 20},        [OP_VSHR] = {1, 1, 20},
    [OP_VAXPY] = {1, 1, 26},     [OP_VEXP] = {4, 2, 31},        [OP_VLN] = {4, 2, 33},
    [OP_VSQRT] = {4, 2, 39},     [OP_VRSQRT] = {1, 1, 24},      [OP_VREC] = {1, 1, 24},
    [OP_VABS] = {1, 1, 29},      [OP_VRELU] = {1, 1, 23},       [OP_VNOT] = {1, 1, 20},
    [OP_VCOPY] = {1, 1, 24},     [OP_VECTOR_DUP] = {1, 1, 24},  [OP_VCONV] = {1, 1, 32},
    [OP_VCADD] = {7, 3, 46},     [OP_VCMAX] = {7, 7, 46},       [OP_VCMIN] = {7, 7, 46},
    [OP_VCGADD] = {7, 1, 38},    [OP_VCGMAX] = {7, 1, 31},      [OP_VCGMIN] = {7, 1, 31},
    [OP_VCPADD] = {1, 1, 24},    [OP_VCMPV] = {1, 1, 36},       [OP_VCMPVS] = {1, 1, 36},
    [OP_VSEL] = {1, 1, 27},      [OP_VBRCB] = {1, 1, 18},       [OP_VNCHWCONV] = {2, 2, 24},
    [OP_VGATHER] = {24, 12, 24}, [OP_VREDUCEV2] = {14, 14, 34},
};

static Cost sort_cost(const Chip *chip, const Insn *insn) {
    int64_t steps = insn->operand[VEC_REPEAT] * ceil_div(sort_records(insn), RECORDS_PER_STEP);
    if (steps == 0)
        return (Cost){0};
    return (Cost){ceil_div(steps * REPEAT_BYTES, chip->vector_bytes) + SORT_HEAD,
                  max_i64(SORT_LATENCY - VADD_LATENCY + chip->vector_latency, 0)};
}

static Cost vector_cost(const Chip *chip, const Insn *insn) {
    int64_t repeats = insn->operand[VEC_REPEAT];
    if (repeats == 0)
        return (Cost){0};
    VectorRate rate = vector_rates[insn->opcode];
    int64_t steps = repeats * (dtype_bytes(insn->type) == 4 ? rate.wide : rate.narrow);
    int64_t busy = ceil_div(steps * REPEAT_BYTES, chip->vector_bytes);
    if (insn->opcode == OP_VGATHER)
        busy += GATHER_HEAD;
    bool compares = insn->opcode == OP_VCMPV || insn->opcode == OP_VCMPVS;
    busy = max_i64(busy, compares ? SHORTEST_COMPARE : SHORTEST_STEPS);

    /* A wider unit has wider banks. A narrower one keeps them, and so hides their conflicts. */
    int64_t banks = ceil_div(isa_bank_cycles(chip, insn) * REPEAT_BYTES,
                             max_i64(chip->vector_bytes, REPEAT_BYTES));
    return (Cost){
        .busy = max_i64(busy, banks),
        .latency = max_i64(rate.latency - VADD_LATENCY + chip->vector_latency, 0),
        .conflicts = max_i64(banks - busy, 0),
    };
}

CubeWork isa_cube_work(const Chip *chip, DType type, bool is_hf32, int64_t m, int64_t k,
                       int64_t n) {
    int64_t element = dtype_bytes(type);
    int64_t slice_bytes = 2 * chip->cube_k;
    int64_t slices = ceil_div(k * element, slice_bytes);
    int64_t tiles = ceil_div(m, chip->cube_m) * ceil_div(n, chip->cube_n);
    int64_t slowdown = chip->cube_fp32_slowdown;
    if (is_hf32)
        slowdown = min_i64(slowdown, chip->cube_hf32_slowdown);
    /* A slice of float32 is half as long, which is already a slowdown of two. */
    int64_t k_steps = type == DTYPE_F32 ? ceil_div(slices * slowdown, 2) : slices;
    return (CubeWork){
        .steps = tiles * k_steps,
        .padded_macs = tiles * chip->cube_m * chip->cube_n * (slices * slice_bytes / element),
    };
}

static Cost mad_cost(const Chip *chip, const Insn *insn) {
    const int64_t *operand = insn->operand;
    CubeWork work =
        isa_cube_work(chip, insn->type, operand[MAD_HF32], operand[MAD_M],
                      mad_stored_terms((MadForm)operand[MAD_FORM], operand[MAD_K]), operand[MAD_N]);
    if (work.steps == 0)
        return (Cost){0};
    return (Cost){max_i64(work.steps, SHORTEST_STEPS) + chip->cube_head, chip->cube_latency};
}

/* A path moves whole blocks, and at most one burst in a cycle. */
static int64_t burst_cycles(int64_t count, int64_t bytes, int64_t width) {
    if (bytes == 0)
        return 0;
    return max_i64(count, ceil_div(count * round_up(bytes, BLOCK_BYTES), max_i64(width, 1)));
}

static Cost local_cost(const Chip *chip, int64_t head, int64_t cycles) {
    return cycles == 0 ? (Cost){0} : (Cost){head + cycles, chip->local_latency};
}

static Cost cost_of_at_least(int64_t least, int64_t cycles, int64_t latency) {
    return cycles == 0 ? (Cost){0} : (Cost){max_i64(cycles, least), latency};
}

static int64_t path_width(const Chip *chip, const Insn *insn) {
    return isa_path_width(chip, isa_src_space(insn), isa_dst_space(insn));
}

static Cost copy_cost(const Chip *chip, const Insn *insn) {
    Bursts bursts = copy_bursts(insn);
    int64_t cycles = burst_cycles(bursts.count, bursts.length, path_width(chip, insn));
    if (isa_dst_space(insn) == SPACE_GM || isa_src_space(insn) == SPACE_GM)
        return cost_of_at_least(chip->transfer_min_cycles, cycles, 0);
    if (insn->opcode == OP_COPY_UBUF_TO_UBUF)
        return cost_of_at_least(SHORTEST_STEPS, cycles, chip->vector_latency);
    return local_cost(chip, insn->opcode == OP_COPY_CBUF_TO_FBUF ? SCALE_TABLE_HEAD : 0, cycles);
}

/* The converter spends a whole line's time on each line that a row straddles. With a pitch that is
 * not whole lines, rows start at every multiple of `grain` within a line, so the cost is the
 * average over those starts. Short rows are limited by the window of requests instead. */
static Cost nd2nz_cost(const Chip *chip, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t element = dtype_bytes(insn->type);
    int64_t rows = operand[ND2NZ_ROWS] * operand[ND2NZ_MATRICES];
    int64_t row_bytes = operand[ND2NZ_COLUMNS] * element;
    if (rows * row_bytes == 0)
        return (Cost){0};
    int64_t grain = gcd_i64(rows > 1 ? operand[ND2NZ_SRC_PITCH] * element : 0, chip->l2_line);
    int64_t straddled =
        grain == chip->l2_line || row_bytes <= grain
            ? row_bytes
            : round_up(row_bytes, grain) + min_i64(row_bytes, chip->l2_line - grain);
    int64_t converting = ceil_div(rows * straddled, chip->path_nd2nz);
    int64_t moving = burst_cycles(rows, row_bytes, chip->path_gm_to_l1);
    return cost_of_at_least(chip->transfer_min_cycles, max_i64(converting, moving), 0);
}

/* L1 delivers 8 blocks at a time, and a stride of s uses one block in s. Each further row of the
 * output that a fractal reaches into starts a read of its own. A narrower path to L0B adds its
 * own time to that. */
static Cost img2col_cost(const Chip *chip, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t stride = operand[IMG2COL_STRIDE_W];
    int64_t width = max_i64(img2col_output_width(operand), 1);
    int64_t least = (stride & (stride - 1)) == 0 ? 2 * stride : IMG2COL_SLOWEST;
    int64_t column_cycles = 0;
    int64_t across = operand[IMG2COL_M_START] % width;
    for (int64_t left = operand[IMG2COL_M_EXTENT]; left > 0; left -= FRACTAL_ROWS) {
        int64_t rows = ceil_div(across + min_i64(left, FRACTAL_ROWS), width);
        column_cycles += min_i64(least + (rows > 1 ? rows : 0), IMG2COL_SLOWEST);
        across = (across + FRACTAL_ROWS) % width;
    }
    int64_t columns = ceil_div(operand[IMG2COL_K_EXTENT] * dtype_bytes(insn->type), BLOCK_BYTES);
    int64_t cycles = ceil_div(columns * column_cycles * IMG2COL_WIDTH_BYTES, chip->path_l1_to_l0a);
    if (insn->opcode == OP_IMG2COL_CBUF_TO_CB) {
        int64_t bytes = columns * ceil_div(operand[IMG2COL_M_EXTENT], FRACTAL_ROWS) * FRACTAL_BYTES;
        cycles += max_i64(bytes / chip->path_l1_to_l0b - bytes / chip->path_l1_to_l0a, 0);
    }
    return local_cost(chip, chip->local_head, cycles);
}

static Cost fixpipe_cost(const Chip *chip, const Insn *insn) {
    const int64_t *operand = insn->operand;
    bool to_gm = insn->opcode == OP_COPY_MATRIX_CC_TO_GM;
    int64_t width = path_width(chip, insn);
    /* It converts no more 8-bit elements in a cycle than 16-bit ones. */
    int64_t row_bytes = operand[FIXPIPE_N] * max_i64(dtype_bytes(insn->dst_type), 2);
    int64_t rows = fixpipe_written_rows(insn);
    int64_t cycles = operand[FIXPIPE_ND]
                         ? burst_cycles(rows, row_bytes, width)
                         : burst_cycles(1, rows * round_up(row_bytes, BLOCK_BYTES), width);
    return to_gm ? cost_of_at_least(chip->fixpipe_min_cycles, cycles, 0)
                 : local_cost(chip, 0, cycles);
}

static Cost drain_cost(const Chip *chip, const Insn *insn) {
    const int64_t *operand = insn->operand;
    /* 8-bit results take as long as 16-bit results. The real chip writes a bias into L0C on this
     * pipe before the first mad, so a bias costs one more pass over the sums. */
    int64_t element =
        max_i64(dtype_bytes(insn->dst_type), 2) + (operand[DRAIN_BIAS] >= 0 ? SUM_BYTES : 0);
    int64_t bytes = operand[DRAIN_LENGTH] * FRACTAL_ROWS * FRACTAL_ROWS * element;
    int64_t cycles = burst_cycles(operand[DRAIN_BURSTS], bytes, chip->path_l0c_to_ub);
    if (isa_has_fixpipe(chip))
        return local_cost(chip, 0, cycles);
    return cost_of_at_least(SHORTEST_STEPS, cycles, chip->vector_latency);
}

Cost isa_cost(const Chip *chip, const Insn *insn) {
    if (isa_is_vector(insn->opcode))
        return (vector_sorts(insn->opcode) ? sort_cost : vector_cost)(chip, insn);
    if (isa_is_burst_copy(insn->opcode))
        return copy_cost(chip, insn);
    switch (insn->opcode) {
    case OP_COPY_GM_TO_CBUF_ND2NZ:
        return nd2nz_cost(chip, insn);
    case OP_CREATE_CBUF_MATRIX:
        return local_cost(
            chip, 0,
            burst_cycles(1, insn->operand[FILL_BLOCKS] * BLOCK_BYTES, chip->path_gm_to_l1));
    case OP_LOAD_CBUF_TO_CA:
    case OP_LOAD_CBUF_TO_CB:
    case OP_LOAD_CBUF_TO_CA_TRANSPOSE:
    case OP_LOAD_CBUF_TO_CB_TRANSPOSE:
        return local_cost(
            chip, chip->local_head,
            ceil_div(insn->operand[LOAD2D_REPEAT] * load_square_fractals(insn) * FRACTAL_BYTES,
                     path_width(chip, insn)));
    case OP_IMG2COL_CBUF_TO_CA:
    case OP_IMG2COL_CBUF_TO_CB:
    case OP_IMG2COL_CBUF_TO_CA_TRANSPOSE:
        return img2col_cost(chip, insn);
    case OP_MAD:
        return mad_cost(chip, insn);
    case OP_COPY_MATRIX_CC_TO_GM:
    case OP_COPY_MATRIX_CC_TO_CBUF:
    case OP_COPY_MATRIX_CC_TO_UB:
        return fixpipe_cost(chip, insn);
    case OP_COPY_MATRIX_CC_TO_UBUF:
        return drain_cost(chip, insn);
    case OP_LD_GM:
    case OP_LD_UB:
    case OP_ST_UB:
        return (Cost){chip->scalar_load_latency};
    default:
        return (Cost){1};
    }
}

static int64_t cycles_in(const Chip *chip, double nanoseconds) {
    return llround(nanoseconds * chip->clock_mhz / 1e3);
}

int64_t isa_aicpu_cycles(const Chip *chip, int64_t bytes) {
    double work_ns = (double)bytes * 1e9 / chip->aicpu_bandwidth;
    return max_i64(cycles_in(chip, (double)chip->aicpu_launch_ns + work_ns), 1);
}

int64_t isa_picture_cycles(const Chip *chip, const HostOp *op) {
    double work_us = (double)picture_decoded_pixels(op) / (double)chip->dvpp_decode_mpixels +
                     (double)picture_converted_pixels(op) / (double)chip->dvpp_convert_mpixels;
    return max_i64(cycles_in(chip, (double)chip->dvpp_launch_ns + work_us * 1e3), 1);
}

int64_t isa_host_copy_cycles(const Chip *chip, int64_t bytes) {
    double work_ns = (double)bytes * 1e9 / chip->host_bandwidth;
    return max_i64(cycles_in(chip, (double)chip->host_latency_ns + work_ns), 1);
}

int64_t isa_event_cycles(const Chip *chip) {
    return cycles_in(chip, (double)chip->event_ns);
}
