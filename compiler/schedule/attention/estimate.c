/* Estimating an attention schedule. Overlapped steps go at the pace of the slowest pipe; a step on
 * its own takes as long as its four stages and the hand-overs between them. */
#include "compiler/schedule/cube/estimate.h"
#include "compiler/schedule/attention/attention.h"
#include "isa/cost.h"
#include "isa/routes.h"

enum {
    /* Vector operations on a chunk that each wait for the previous operation. */
    QK_OPERATIONS = 11,
    PV_OPERATIONS = 4,
    CARRYING_OPERATIONS = 6,
    /* The further operations that exp takes on a chip without a float32 vexp. */
    LONG_EXP_OPERATIONS = 20,
    /* The passes over a row, and the operations, that join two digits or split into them. */
    JOINING_PASSES = 5,
    JOINING_OPERATIONS = 4,
    SPLITTING_PASSES = 8,
    SPLITTING_OPERATIONS = 7,
    /* What vcmax and vcadd take for each row. */
    ROW_CYCLES = 10,
    MASKING_ROW_CYCLES = 18,
    /* The scalar unit's work on a step's indices. */
    STEP_ISSUE_CYCLES = 150,
    /* The loads and flags that MTE1 queues for each mad. */
    ENTRIES_FOR_A_MAD = 7,
};

typedef struct {
    const Chip *chip;
    const AttentionProblem *problem;
    const Schedule *schedule;
    const AttentionGeometry *g;
    Memory memory;
    CopySamples copies;
    Residency residency;
    double first_reads[ATTENTION_MATRICES]; /* the share of its loads that are the first of their
                                               lines */
    double l2_bytes;                        /* of one step, so far */
} Estimator;

/* One product, and the vector stage that follows it. */
typedef struct {
    double load, cube, fixpipe;
    double fetch, vector, store;
    double chunks;
} ProductTimes;

static double transfer_time(Estimator *e, double count, int64_t run_bytes, int64_t pitch,
                            int64_t width) {
    Transfer transfer = memory_transfer(&e->memory, count, run_bytes, pitch);
    transfer.port = greater(transfer.bytes / (double)width, (double)e->chip->transfer_min_cycles);
    e->l2_bytes += transfer.requests * (double)e->memory.line;
    return memory_cycles(&e->memory, &transfer, 0);
}

/* `side` is the matrix's extent other than along K. */
static double matrix_load(Estimator *e, int which, int64_t side, int64_t k) {
    const Matrix *matrix = &e->problem->matrix[which];
    int64_t size = dtype_bytes(e->problem->type);
    int64_t rows = matrix->has_k_as_rows ? k : side;
    int64_t columns = matrix->has_k_as_rows ? side : k;
    if (matrix->format == MATRIX_NZ)
        return transfer_time(e, (double)ceil_div(columns * size, BLOCK_BYTES), rows * BLOCK_BYTES,
                             matrix->pitch * size, e->chip->path_gm_to_l1);
    /* Rows that follow each other in GM share their requests. */
    int64_t joined = matrix->pitch == columns ? rows : 1;
    Transfer load = memory_transfer(&e->memory, (double)rows / (double)joined,
                                    joined * columns * size, joined * matrix->pitch * size);
    load.port = cube_load_as_nz_cycles(e->chip, &e->copies, rows, columns, matrix->pitch);
    load.window = lesser(load.window, (double)e->chip->nd2nz_requests);
    e->l2_bytes += load.requests * (double)e->memory.line;
    return memory_cycles(&e->memory, &load,
                         residency_has(e->residency, which) ? 0 : e->first_reads[which]);
}

/* The keys or the values of a step, whole or in slices. */
static double right_operand_load(Estimator *e, int product, int64_t n, int64_t k) {
    bool is_sliced = e->g->slice[product] > 0;
    int64_t parts = is_sliced ? ceil_div(n, e->g->l0[product][TILE_N]) : 1;
    int64_t slices = is_sliced ? ceil_div(k, e->g->slice[product]) : 1;
    double l2_bytes = e->l2_bytes;
    double one = matrix_load(e, ATTENTION_K + product, ceil_div(n, parts), ceil_div(k, slices));
    e->l2_bytes += (double)(parts * slices - 1) * (e->l2_bytes - l2_bytes);
    return (double)(parts * slices) * one;
}

static double scoring_load(Estimator *e) {
    int64_t features = e->problem->key_features;
    double queries = matrix_load(e, ATTENTION_Q, e->g->rows, features);
    return queries + right_operand_load(e, QK, e->g->columns, features);
}

static double weighing_load(Estimator *e) {
    const AttentionProblem *problem = e->problem;
    const AttentionGeometry *g = e->g;
    double load =
        g->keeps_keys ? 0 : right_operand_load(e, PV, problem->value_features, g->columns);
    if (g->weights_in_ring)
        load += transfer_time(e, 1, g->rows * g->columns * dtype_bytes(problem->type), 0,
                              e->chip->path_gm_to_l1);
    return load;
}

static double cube_cycles(const Estimator *e, int product, int64_t n, int64_t k) {
    const Chip *chip = e->chip;
    const int64_t *l0 = e->g->l0[product];
    int64_t size = dtype_bytes(e->problem->type);
    int64_t parts = ceil_div(n, l0[TILE_N]);
    int64_t steps = parts * ceil_div(k, l0[TILE_K]);
    int64_t m = round_up(e->g->rows * attention_digits(e->problem), FRACTAL_ROWS);
    double mads =
        (double)(isa_cube_work(chip, e->problem->type, e->problem->is_hf32, m, k, n).steps +
                 steps * chip->cube_head);
    int64_t heads = steps * 2 * (l0[TILE_K] * size / BLOCK_BYTES) * chip->local_head;
    double loads = (double)(parts * m * k * size) / (double)chip->path_l1_to_l0a +
                   (double)(n * k * size) / (double)chip->path_l1_to_l0b + (double)heads;
    return e->schedule->buffers > 1 ? greater(mads, loads) + lesser(mads, loads) / (double)steps
                                    : mads + loads;
}

static double vector_time(const Estimator *e, double passes, int64_t elements, double operations) {
    return passes * (double)(elements * SUM_BYTES) / (double)e->chip->vector_bytes +
           operations * (double)(e->chip->vector_latency + 6);
}

/* The time to bring a product's sums from L0C to rows in UB. */
static ProductTimes bring_sums(Estimator *e, int product, int64_t columns) {
    const AttentionGeometry *g = e->g;
    ProductTimes times = {.chunks = (double)ceil_div(g->own_rows, g->chunk_rows[product])};
    int64_t digits = attention_digits(e->problem);
    int64_t row_bytes = round_up(columns, FRACTAL_ROWS) * SUM_BYTES * digits;
    if (digits > 1)
        times.vector = vector_time(e, JOINING_PASSES, g->own_rows * columns,
                                   JOINING_OPERATIONS * times.chunks);
    if (!g->sums_in_ring) {
        times.vector = vector_time(e, 2, g->own_rows * columns, 2 * times.chunks);
        return times;
    }
    if (g->ring_is_in_ub) {
        times.fixpipe = (double)(g->own_rows * row_bytes) / (double)e->chip->path_l0c_to_ub;
        return times;
    }
    int64_t width = g->l0[product][TILE_N];
    times.fixpipe = transfer_time(e, (double)(g->rows * digits * ceil_div(columns, width)),
                                  width * SUM_BYTES, row_bytes, e->chip->path_l0c_to_gm);
    times.fetch = transfer_time(e, 1, g->rows * row_bytes, 0, e->chip->path_gm_to_ub) *
                  (double)g->own_rows / (double)g->rows;
    return times;
}

static void add_formula(Estimator *e, ProductTimes *times, int64_t elements) {
    const VectorProblem *scores = &e->problem->scores;
    const AttentionGeometry *g = e->g;
    if (scores->formula.count > 1)
        times->vector += times->chunks * vector_cycles(e->chip, scores, elements);
    for (int i = 0; i < scores->input_count; i++) {
        int64_t size = dtype_bytes(scores->input[i].storage);
        int64_t pitch = scores->input[i].stride[scores->domain.rank - 2] * size;
        times->fetch += transfer_time(e, pitch != 0 ? (double)g->rows : 1, g->columns * size, pitch,
                                      e->chip->path_gm_to_ub) *
                        (double)g->own_rows / (double)g->rows;
    }
}

static ProductTimes scoring(Estimator *e) {
    const AttentionProblem *problem = e->problem;
    const AttentionGeometry *g = e->g;
    ProductTimes times = bring_sums(e, QK, g->columns);
    times.load = scoring_load(e);
    times.cube = cube_cycles(e, QK, g->columns, problem->key_features);

    int64_t elements = g->chunk_rows[QK] * round_up(g->columns, REPEAT_BYTES / SUM_BYTES);
    double long_exp = e->chip->has_fp32_exp ? 0 : LONG_EXP_OPERATIONS;
    /* The maximum, the difference, the power, the sum and the repacking. */
    times.vector += times.chunks * vector_time(e, 1.2 + 1.5 + 2 + 1.2 + 1 + long_exp, elements,
                                               QK_OPERATIONS + long_exp);
    for (int i = 0; i < 2; i++) {
        FallbackCost more =
            fallback_cost_of_reduction(e->chip, i ? FUNCTION_ADD : FUNCTION_MAX, DTYPE_F32);
        times.vector += times.chunks * vector_time(e, more.passes, elements, more.steps);
    }
    double hidden_share = problem->is_causal ? 2 / (double)(g->key_tiles + 1) : 0;
    times.vector += (double)g->own_rows * (ROW_CYCLES + hidden_share * MASKING_ROW_CYCLES);
    add_formula(e, &times, elements);
    if (attention_digits(problem) > 1)
        times.vector +=
            times.chunks * vector_time(e, SPLITTING_PASSES, elements, SPLITTING_OPERATIONS);

    int64_t groups = ceil_div(g->columns * dtype_bytes(problem->type), BLOCK_BYTES);
    int64_t run_bytes = g->chunk_rows[QK] * BLOCK_BYTES;
    double runs = times.chunks * (double)groups;
    double cores = (double)ceil_div(g->rows, g->own_rows);
    times.store = g->weights_in_ring
                      ? transfer_time(e, runs * cores, run_bytes, g->rows * BLOCK_BYTES,
                                      e->chip->path_ub_to_gm) /
                            cores
                      : runs * (double)run_bytes / (double)e->chip->path_ub_to_l1;
    return times;
}

static ProductTimes weighing(Estimator *e) {
    const AttentionProblem *problem = e->problem;
    const AttentionGeometry *g = e->g;
    int64_t features = problem->value_features;
    ProductTimes times = bring_sums(e, PV, features);
    times.load = weighing_load(e);
    times.cube = cube_cycles(e, PV, features, g->columns);

    int64_t elements = g->own_rows * features;
    if (g->accumulates)
        times.vector += vector_time(e, 3, elements, CARRYING_OPERATIONS + times.chunks);
    double finishes = (g->pairs ? 2.0 : 1.0) / (double)g->steps;
    times.vector += finishes * vector_time(e, 2.5, elements, PV_OPERATIONS * times.chunks);
    times.store = finishes * (double)(elements * dtype_bytes(problem->result_type)) /
                  (double)e->chip->path_ub_to_gm;
    return times;
}

/* From the first load's request to the last store's end, when nothing else runs. */
static double product_alone(const Estimator *e, const ProductTimes *times) {
    const Memory *memory = &e->memory;
    double cycles = memory->l2_latency + times->load + greater(times->cube, times->fixpipe) +
                    lesser(times->cube, times->fixpipe) / 2 + memory->write_latency;
    if (e->g->sums_in_ring && !e->g->ring_is_in_ub)
        cycles += memory->write_latency + memory->l2_latency;
    if (route_crosses_cores(e->chip))
        cycles += 2 * (double)e->chip->signal_latency;
    double overlapped = e->schedule->buffers > 1 ? times->chunks : 1;
    return cycles + times->vector + (times->fetch + times->store) / overlapped;
}

/* The scalar unit issues in order, so it waits for all of a product that the queues cannot hold. */
static double unqueued_share(const Estimator *e, int product) {
    const int64_t *l0 = e->g->l0[product];
    int64_t n = product == QK ? e->g->columns : e->problem->value_features;
    int64_t k = product == QK ? e->problem->key_features : e->g->columns;
    if (e->g->slice[product] > 0) /* each slice is loaded while the one before is multiplied */
        return 0;
    int64_t entries = ceil_div(n, l0[TILE_N]) * ceil_div(k, l0[TILE_K]) * ENTRIES_FOR_A_MAD;
    return greater(1 - (double)e->chip->queue_depth / (double)entries, 0);
}

/* Likewise it waits for the pages that the queue cannot hold, and the later stages wait with it. */
static double unqueued_pages(const Estimator *e) {
    int64_t page_keys = e->problem->cache.page_keys;
    int64_t pages = page_keys > 0 ? ceil_div(e->g->columns, page_keys) : 1;
    return greater(1 - (double)e->chip->queue_depth / (double)pages, 0);
}

/* The vector unit waits for a stage's first chunk. If steps overlap, a chunk from a ring in GM is
 * fetched during the last chunk of the stage before. */
static double first_chunk_wait(const Estimator *e, const ProductTimes *stage,
                               const ProductTimes *before) {
    double fetch = stage->fetch / stage->chunks;
    if (e->g->ring_is_in_ub)
        return fetch;
    double hidden = e->g->lag > 0 ? before->vector / before->chunks : 0;
    return greater(e->memory.l2_latency + fetch - hidden, 0);
}

static double pace_of(const Estimator *e, const ProductTimes *first, const ProductTimes *second) {
    double vector = first->vector + second->vector;
    double load = first->load + second->load;
    double fetch = first->fetch + second->fetch;
    double cube = first->cube + second->cube;
    double fixpipe = first->fixpipe + second->fixpipe;
    if (route_crosses_cores(e->chip)) {
        vector += first_chunk_wait(e, first, second) + first_chunk_wait(e, second, first);
        /* The next product's load is issued only after that wait. */
        load += unqueued_share(e, QK) * first->cube + unqueued_share(e, PV) * second->cube;
    } else {
        load += fetch;
        vector += unqueued_share(e, QK) * (first->load + first->cube) +
                  unqueued_share(e, PV) * (second->load + second->cube);
    }
    double cube_side = greater(greater(load, cube), fixpipe);
    double vector_side = greater(vector, greater(fetch, first->store + second->store));
    cube_side += unqueued_pages(e) * vector_side;
    return greater(greater(cube_side, vector_side) + lesser(cube_side, vector_side) / 8,
                   (product_alone(e, first) + product_alone(e, second)) / 3);
}

/* With one buffer the stages of a step take turns, though each product's matrices still load
 * during the other product. */
static double pace_in_turn(const Estimator *e, const ProductTimes *first,
                           const ProductTimes *second) {
    double overlapped = STEP_ISSUE_CYCLES + pace_of(e, first, second);
    return overlapped + first->cube + second->cube + first->fetch + second->fetch + first->store;
}

static double step_pace(const Estimator *e, const ProductTimes *first, const ProductTimes *second) {
    return e->g->lag > 0 ? STEP_ISSUE_CYCLES + pace_of(e, first, second)
                         : pace_in_turn(e, first, second);
}

static double cold_bytes(const AttentionProblem *problem, Residency residency) {
    int64_t elements[] = {
        problem->queries * problem->key_features, problem->keys * problem->key_features,
        problem->has_values_in_keys ? 0 : problem->keys * problem->value_features};
    double bytes = 0;
    for (int i = 0; i < ATTENTION_MATRICES; i++) {
        elements[i] *= attention_matrices(problem, i);
        bytes +=
            residency_has(residency, i) ? 0 : (double)(elements[i] * dtype_bytes(problem->type));
    }
    return bytes;
}

int64_t attention_estimate(const KernelRequest *request, const AttentionProblem *problem,
                           const Schedule *schedule, const AttentionGeometry *g) {
    Estimator e = {request->chip,
                   problem,
                   schedule,
                   g,
                   family_memory(request->chip),
                   cube_copy_samples(problem->type, DTYPE_F32, MATRIX_ROW_MAJOR),
                   request->residency};
    for (int i = 0; i < ATTENTION_MATRICES; i++) {
        int64_t tiles =
            attention_matrices(problem, i) * (i == ATTENTION_Q ? g->query_tiles : g->key_tiles);
        e.first_reads[i] = lesser((double)tiles / (double)(g->items * g->steps), 1);
    }
    if (problem->has_values_in_keys)
        e.first_reads[ATTENTION_V] = 0;
    ProductTimes first = scoring(&e);
    ProductTimes second = weighing(&e);
    double alone = STEP_ISSUE_CYCLES + product_alone(&e, &first) + product_alone(&e, &second);
    double pace = step_pace(&e, &first, &second);
    /* L2's latency grows with its load, which is known only now. That slows the loads to L1, which
     * are long enough to be limited by their requests in flight. */
    double l2_load = e.l2_bytes * (double)schedule->cores / e.memory.l2_rate / pace;
    if (e.memory.queue_latency > 0 && g->lag > 0) {
        Estimator loaded = e;
        loaded.memory.l2_latency += e.memory.queue_latency * lesser(l2_load, 1);
        first.load = scoring_load(&loaded);
        second.load = weighing_load(&loaded);
        pace = step_pace(&e, &first, &second);
    }
    double steps = (double)(ceil_div(g->items, schedule->cores) * g->steps);

    SharedBytes demand = {e.l2_bytes * (double)(g->items * g->steps),
                          cold_bytes(problem, request->residency)};
    double cycles = alone + (steps - 1) * pace;
    if (demand.dram_bytes > 0)
        cycles += e.memory.dram_latency - e.memory.l2_latency;
    if (e.memory.l2_size == 0)
        demand.dram_bytes = demand.l2_bytes;
    return memory_bound(&e.memory, schedule->cores, cycles, memory_shared_cycles(&e.memory, demand),
                        second.vector + second.store + e.memory.write_latency);
}

int64_t attention_merge_estimate(const Chip *chip, const AttentionGeometry *g, int64_t splits) {
    if (splits == 1)
        return 0;
    int64_t cores = min_i64(g->items / splits, chip->core_count);
    return isa_launch_cycles(chip, cores) + chip->l2_latency + chip->l2_write_latency +
           (QK_OPERATIONS + PV_OPERATIONS) * 2 * chip->vector_latency;
}
