/* Finds the kind of a kernel from its problem, and gathers what the rules say of that kind. Most
 * rules state their keys in the table. Those whose keys follow from the kernel's sizes are here. */
#include "compiler/schedule/driver/vendor.h"

#include "compiler/kernel/problem/attention.h"
#include "compiler/schedule/cube/cube.h"

enum {
    /* The least that the library gives to a core. */
    LEAST_BYTES_OF_A_CORE = 4096,
    /* A reduction instruction takes several rows at once only if each is one repeat at most. */
    LONGEST_SHORT_ROW = REPEAT_BYTES / 2,
    LONGEST_MERGED_ROW = 2000,
    TRANSPOSE_TILES_IN_UB = 16,
    LEAST_TILE = 1024, /* in elements; its multiples are whole lines of L2 */
    STACKED_KEYS = 512,
    BASE_TILE_M = 128,
    BASE_TILE_N = 256,
    SCALAR_LINE_BYTES = 64,
};

/* A blocked layout has runs of one block, or of one side of a fractal. */
static bool is_blocked(const VectorProblem *problem, const Operand *operand) {
    int dim = vector_run_dim(&problem->domain, operand);
    int64_t run = dim == NO_DIM ? 0 : problem->domain.extent[dim];
    return run == FRACTAL_ROWS || run * dtype_bytes(operand->storage) == BLOCK_BYTES;
}

static unsigned vector_kind(const VectorProblem *problem) {
    const Domain *domain = &problem->domain;
    if (problem->has_window)
        return KIND_WINDOW;
    if (domain->reduced)
        return vector_strided_dims(&problem->output) & domain->reduced ? KIND_NORM : KIND_REDUCE;
    bool is_flat = domain->rank == 1;
    for (int i = 0; i < problem->input_count; i++)
        is_flat &= problem->input[i].stride[0] == 0 || problem->input[i].stride[0] == 1;
    bool only_moves = problem->formula.count == 1;
    if (is_flat)
        return only_moves && problem->input[0].storage == problem->output.storage ? KIND_COPY
                                                                                  : KIND_STREAM;
    if (!only_moves)
        return KIND_BROADCAST;
    return is_blocked(problem, problem->input) || is_blocked(problem, &problem->output)
               ? KIND_LAYOUT
               : KIND_TRANSPOSE;
}

static unsigned kind_of(const Problem *problem) {
    switch (problem->kind) {
    case PROBLEM_VECTOR:
        return vector_kind(problem->data);
    case PROBLEM_CUBE:
        if (cube_is_grouped(problem->data))
            return KIND_GROUPED;
        return ((const CubeProblem *)problem->data)->a.format == MATRIX_IMAGE ? KIND_CONVOLUTION
                                                                              : KIND_PRODUCT;
    case PROBLEM_CORRELATION:
        return KIND_CONVOLUTION;
    case PROBLEM_ATTENTION:
        return KIND_ATTENTION;
    case PROBLEM_ATTENTION_GRADIENT:
        return KIND_ATTENTION_GRADIENT;
    default:
        return KIND_ROWS;
    }
}

static bool applies(const CompileOptions *options, VendorRuleId rule, unsigned kind) {
    return vendor_holds(options, rule) && (vendor_rules[rule].kinds & kind);
}

static int64_t least_shares(const VectorProblem *problem) {
    int64_t elements = vector_elements(&problem->domain, NULL, problem->domain.extent);
    return ceil_div(elements * dtype_bytes(problem->work_type), LEAST_BYTES_OF_A_CORE);
}

/* The cores that have work if each gets its least share. A reduction's cores share its results. */
static int64_t cores_with_work(const Chip *chip, const VectorProblem *problem) {
    const Domain *domain = &problem->domain;
    int64_t elements = vector_elements(domain, NULL, domain->extent);
    int64_t cores = min_i64(least_shares(problem), elements / vector_reduced_elements(domain));
    return min_i64(cores, chip_vector_units(chip));
}

/* A tile of one or two rows, if the kernel reduces along long rows that UB can hold; or 0. */
static int64_t few_rows(const Chip *chip, const VectorProblem *problem) {
    const Domain *domain = &problem->domain;
    int last = domain->rank - 1;
    int64_t length = domain->extent[last];
    if (domain->reduced != 1U << last || length <= LONGEST_SHORT_ROW)
        return 0;
    int64_t tile = round_up(length, vector_lane_unit(problem));
    tile *= length > LONGEST_MERGED_ROW ? 1 : 2;
    return (double)tile * vector_bytes_per_element(problem, 1) <= (double)chip->ub_size ? tile : 0;
}

/* A tile of a core's whole share, if UB holds that twice. A long share takes three quarters of the
 * largest tile, which leaves room to keep its buffers in different banks. Otherwise 0. */
static int64_t largest_tile(const Chip *chip, const VectorProblem *problem, int64_t cores) {
    int64_t share = round_up(ceil_div(problem->domain.extent[0], max_i64(cores, 1)), REPEAT_BYTES);
    int64_t most = (int64_t)((double)chip->ub_size / vector_bytes_per_element(problem, 2));
    if (share <= most)
        return share;
    return share > 2 * most ? most * 3 / 4 / LEAST_TILE * LEAST_TILE : 0;
}

static Schedule vector_sizes(const CompileOptions *options, const Chip *chip,
                             const VectorProblem *problem, const Schedule *forced, unsigned kind) {
    Schedule sizes = {0};
    if (applies(options, VENDOR_ALL_CORES, kind))
        sizes.cores = cores_with_work(chip, problem);
    if (applies(options, VENDOR_ROW_BY_ROW, kind))
        sizes.tile = few_rows(chip, problem);
    if (applies(options, VENDOR_LARGEST_TILE, kind))
        sizes.tile = largest_tile(chip, problem, forced->cores > 0 ? forced->cores : sizes.cores);
    if (applies(options, VENDOR_SMALL_TRANSPOSE, kind))
        sizes.tile = chip->ub_size / TRANSPOSE_TILES_IN_UB / dtype_bytes(problem->output.storage);
    return sizes;
}

/* With the unit flag a tile may fill L0C, and otherwise L0C must hold two. */
static Schedule product_sizes(const Chip *chip, const CubeProblem *problem) {
    int64_t n = BASE_TILE_N;
    bool is_doubled = chip->has_unit_flag && chip->l0c_size >= 2 * BASE_TILE_M * n * SUM_BYTES;
    int64_t m = is_doubled ? 2 * BASE_TILE_M : BASE_TILE_M;
    if (problem->m < m || problem->n < n)
        return (Schedule){0};
    int64_t tiles = family_batches(problem->batch_rank, problem->batch, NULL) *
                    ceil_div(problem->m, m) * ceil_div(problem->n, n);
    return tiles >= chip->core_count ? (Schedule){.l1 = {m, n}} : (Schedule){0};
}

/* The host cannot know the groups' sizes, so it fits neither the tiles nor the cores to them. */
static Schedule grouped_sizes(const Chip *chip, const CubeProblem *problem) {
    int64_t m = min_i64(round_up(problem->m, FRACTAL_ROWS), BASE_TILE_M);
    int64_t n = min_i64(round_up(problem->n, BLOCK_BYTES), BASE_TILE_N);
    return (Schedule){.l1 = {cube_is_ragged(problem) ? 0 : m, n}, .cores = chip->core_count};
}

Schedule vendor_schedule(const CompileOptions *options, const Chip *chip, const Problem *problem,
                         const Schedule *forced, bool sets_sizes) {
    Schedule schedule = *forced;
    unsigned kind = kind_of(problem);
    for (int i = 0; i < VENDOR_RULE_COUNT; i++) {
        Schedule keys = {0};
        if (vendor_rules[i].keys && applies(options, i, kind))
            schedule_parse(vendor_rules[i].keys, &keys, &(unsigned){0}, &(Error){0});
        schedule_merge(&schedule, &keys);
    }
    Schedule sizes = {0};
    if (sets_sizes && problem->kind == PROBLEM_VECTOR)
        sizes = vector_sizes(options, chip, problem->data, forced, kind);
    if (sets_sizes && applies(options, VENDOR_BASE_TILE, kind) && forced->l0[TILE_M] == 0)
        sizes = product_sizes(chip, problem->data);
    if (sets_sizes && applies(options, VENDOR_GROUPED_TILE, kind) && forced->l0[TILE_M] == 0)
        sizes = grouped_sizes(chip, problem->data);
    if (sets_sizes && applies(options, VENDOR_KEY_STACK, kind) &&
        ((const AttentionProblem *)problem->data)->keys >= STACKED_KEYS)
        sizes.keys = STACKED_KEYS;
    schedule_merge(&schedule, &sizes);
    return schedule;
}

/* The set-up of a flat run is within launch.time, and a map that one core's least share covers
 * needs no more than that. */
Prologue vendor_prologue(const CompileOptions *options, const Problem *problem, bool continues) {
    if (!options->vendor_rules ||
        (options->has_static_kernels && vendor_holds(options, VENDOR_STATIC_GRAPHS)))
        return (Prologue){0};
    unsigned kind = kind_of(problem);
    if (continues && applies(options, VENDOR_ONE_PROLOGUE, kind))
        return (Prologue){0};
    if (problem->kind == PROBLEM_VECTOR && kind != KIND_REDUCE && least_shares(problem->data) <= 1)
        return (Prologue){0};
    for (int i = 0; options->vendor_rules >> i; i++) {
        if (vendor_rules[i].prologue.words > 0 && applies(options, i, kind))
            return vendor_rules[i].prologue;
    }
    return (Prologue){0};
}

int64_t vendor_prologue_cycles(const Chip *chip, Prologue prologue) {
    int64_t lines = ceil_div(prologue.words * PROLOGUE_WORD_BYTES, SCALAR_LINE_BYTES);
    return prologue.instructions + lines * chip->dram_latency;
}
