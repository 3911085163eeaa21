/* The schedules of attention's backward kernel: their limits, their estimates, and the choice. As
 * in the forward kernel, a schedule gives only the tile of scores. */
#include "compiler/schedule/attention/gradient.h"
#include "compiler/schedule/cube/estimate.h"
#include "isa/cost.h"
#include "isa/routes.h"

enum {
    WIDEST_L0 = 128,
    /* The float32 temporaries that a plain formula keeps for each element. */
    TEMPORARIES = 2,
    /* Sums that pass through UB get one part of it in this many, and need that twice. */
    SUMS_SHARE = 8,
    STEP_ISSUE_CYCLES = 300,
    MAD_ISSUE_CYCLES = 40,
    MASKING_ROW_CYCLES = 18,
};

/* ---- Geometry ---- */

/* The first products and the sums each have half of L0A and of L0B, and share L0C. */
static bool choose_l0(const Chip *chip, const GradientProblem *problem, const Schedule *schedule,
                      AttentionGeometry *g, Error *error) {
    const AttentionProblem *attention = &problem->attention;
    int64_t size = dtype_bytes(attention->type);
    int64_t slots = 2 * schedule->buffers;
    int64_t least = slots * FRACTAL_ROWS * size;
    int64_t widest = min_i64(WIDEST_L0, chip->l0b_size / least);
    int64_t longer = max_i64(schedule->queries, schedule->keys);
    int64_t *first = g->l0[QK];
    int64_t *sum = g->l0[PV];

    first[TILE_M] = schedule->queries;
    int64_t column_bytes = first[TILE_M] * SUM_BYTES;
    int64_t most = g->sums_in_ring ? min_i64(widest, chip->l0c_size / 2 / column_bytes) : widest;
    first[TILE_N] = family_even_size(schedule->keys, most, FRACTAL_ROWS);
    int64_t taken =
        column_bytes *
        (g->sums_in_ring ? first[TILE_N] : (g->lag + 1) * problem->product_count * schedule->keys);

    sum[TILE_N] = family_even_size(attention->value_features, widest, FRACTAL_ROWS);
    int64_t room = chip->l0c_size - taken;
    if (!route_is_direct(chip, SPACE_L0C, SPACE_GM))
        room = min_i64(room, chip->ub_size / SUMS_SHARE);
    most = min_i64(min_i64(WIDEST_L0, chip->l0a_size / least), room / (sum[TILE_N] * SUM_BYTES));
    sum[TILE_M] = family_even_size(longer, most, FRACTAL_ROWS);

    int64_t inner[] = {attention->key_features, longer};
    for (int product = QK; product <= PV; product++) {
        int64_t *l0 = g->l0[product];
        room = min_i64(chip->l0a_size / l0[TILE_M], chip->l0b_size / l0[TILE_N]) / slots;
        l0[TILE_K] = family_even_size(inner[product], room / size, FRACTAL_ROWS);
    }
    return family_fits(chip, SPACE_L0A, first[TILE_M] * least, error) &&
           family_fits(chip, SPACE_L0B, FRACTAL_ROWS * least, error) &&
           family_fits(chip, SPACE_L0C, taken + sum[TILE_M] * sum[TILE_N] * SUM_BYTES, error);
}

static bool choose_l1(const Chip *chip, const GradientProblem *problem, const Schedule *schedule,
                      AttentionGeometry *g, Error *error) {
    const AttentionProblem *attention = &problem->attention;
    int64_t size = dtype_bytes(attention->type);
    int64_t values = gradient_copies(problem) * schedule->queries * schedule->keys * size;
    int64_t operands =
        size * ((schedule->queries + schedule->keys) * padded(attention->key_features) +
                max_i64(schedule->queries, schedule->keys) * padded(attention->value_features));
    g->l1_depth =
        values + schedule->buffers * operands <= chip->l1_size ? (int)schedule->buffers : 1;
    return family_fits(chip, SPACE_L1, values + operands, error);
}

static void choose_chunks(const Chip *chip, const GradientProblem *problem,
                          const Schedule *schedule, AttentionGeometry *g) {
    const VectorProblem *formula = &problem->attention.scores;
    int64_t depth = schedule->buffers;
    int64_t bytes = (problem->product_count * depth + TEMPORARIES) * SUM_BYTES +
                    gradient_value_count(problem) * depth * dtype_bytes(problem->attention.type);
    for (int i = 0; i < formula->input_count; i++) {
        const int64_t *stride = formula->input[i].stride + formula->domain.rank - 2;
        if (stride[0] != 0 && stride[1] != 0)
            bytes += depth * dtype_bytes(formula->input[i].storage) + SUM_BYTES;
    }
    int64_t room = chip->ub_size - chip->ub_size / SUMS_SHARE * (g->sums_in_ring ? 1 : 3);
    int64_t lanes = round_up(g->columns, vector_lane_unit(formula));
    g->chunk_rows[QK] = family_even_size(g->own_rows, room / (lanes * bytes), g->row_unit);
}

/* What a head's keys and values take in L2, with their gradients. */
static int64_t head_bytes(const AttentionProblem *attention) {
    return attention->keys * (attention->key_features + attention->value_features) *
           (dtype_bytes(attention->type) + SUM_BYTES);
}

bool gradient_geometry(const Chip *chip, const GradientProblem *problem, const Schedule *schedule,
                       AttentionGeometry *g, Error *error) {
    if (schedule->splits > 1)
        return error_set(error, ERROR_INPUT, "attention's backward kernel cannot split its keys");
    if (!attention_steps(chip, &problem->attention, schedule, g, error))
        return false;
    int64_t cores = schedule->cores > 0 ? schedule->cores : chip->core_count;
    bool has_room = 2 * cores * head_bytes(&problem->attention) <= chip->l2_size;
    g->run = has_room ? ceil_div(g->items, cores) : 0;
    choose_chunks(chip, problem, schedule, g);
    return choose_l0(chip, problem, schedule, g, error) &&
           choose_l1(chip, problem, schedule, g, error);
}

/* ---- The estimate: what one step asks of each pipe ---- */

typedef struct {
    const Chip *chip;
    const GradientProblem *problem;
    const AttentionGeometry *g;
    Memory memory;
    CopySamples copies;
    double load, cube, issue, fixpipe, fetch, vector, store;
    double l2_bytes;
} StepCost;

static double move(StepCost *s, int64_t rows, int64_t row_bytes, double port) {
    Transfer transfer = memory_transfer(&s->memory, (double)rows, row_bytes, 0);
    transfer.port = port;
    s->l2_bytes += transfer.requests * (double)s->memory.line;
    return memory_cycles(&s->memory, &transfer, 0);
}

static double move_over(StepCost *s, int64_t rows, int64_t row_bytes, int64_t width) {
    return move(s, rows, row_bytes, (double)(rows * row_bytes) / (double)width);
}

static void add_load(StepCost *s, const Matrix *matrix, int64_t rows, int64_t features) {
    int64_t row_bytes = features * dtype_bytes(s->problem->attention.type);
    s->load +=
        matrix->format == MATRIX_NZ
            ? move_over(s, 1, rows * row_bytes, s->chip->path_gm_to_l1)
            : move(s, rows, row_bytes,
                   cube_load_as_nz_cycles(s->chip, &s->copies, rows, features, matrix->pitch));
}

static double vector_passes(const StepCost *s, double passes, int64_t elements) {
    return passes * (double)(elements * SUM_BYTES) / (double)s->chip->vector_bytes;
}

static void add_product(StepCost *s, int product, int64_t m, int64_t n, int64_t k) {
    const Chip *chip = s->chip;
    const AttentionProblem *attention = &s->problem->attention;
    const int64_t *l0 = s->g->l0[product];
    int64_t parts[] = {ceil_div(m, l0[TILE_M]), ceil_div(n, l0[TILE_N])};
    int64_t mads = parts[TILE_M] * parts[TILE_N] * ceil_div(k, l0[TILE_K]);
    int64_t k_bytes = padded(k) * dtype_bytes(attention->type);
    int64_t work = isa_cube_work(chip, attention->type, attention->is_hf32, m, k, n).steps;
    double loads = (double)(parts[TILE_N] * padded(m) * k_bytes) / (double)chip->path_l1_to_l0a +
                   (double)(parts[TILE_M] * padded(n) * k_bytes) / (double)chip->path_l1_to_l0b +
                   (double)(mads * 2 * ceil_div(l0[TILE_K], FRACTAL_ROWS) * chip->local_head);
    s->cube += soft_max((double)(work + mads * chip->cube_head), loads);
    s->issue += (double)(mads * MAD_ISSUE_CYCLES);

    int64_t runs = m * parts[TILE_N];
    int64_t run_bytes = ceil_div(n, parts[TILE_N]) * SUM_BYTES;
    if (product == QK ? s->g->sums_in_ring : route_is_direct(chip, SPACE_L0C, SPACE_GM)) {
        s->fixpipe += move_over(s, runs, run_bytes, chip->path_l0c_to_gm);
        return;
    }
    s->vector += vector_passes(s, 3, m * n);
    s->store += product == PV ? move_over(s, runs, run_bytes, chip->path_ub_to_gm) : 0;
}

static void add_formula(StepCost *s) {
    const AttentionProblem *attention = &s->problem->attention;
    const AttentionGeometry *g = s->g;
    double sharers = (double)route_sharers(s->chip);
    int64_t elements = g->chunk_rows[QK] * round_up(g->columns, REPEAT_BYTES / SUM_BYTES);
    int64_t values = gradient_value_count(s->problem);
    s->vector += (double)ceil_div(g->own_rows, g->chunk_rows[QK]) *
                 (vector_cycles(s->chip, &attention->scores, elements) +
                  vector_passes(s, (double)values, elements));
    if (attention->is_causal)
        s->vector +=
            (double)(2 * values * g->own_rows * MASKING_ROW_CYCLES) / (double)(g->key_tiles + 1);
    int64_t bytes = g->rows * g->columns * dtype_bytes(attention->type);
    if (g->sums_in_ring)
        s->fetch += move_over(s, g->rows * s->problem->product_count, g->columns * SUM_BYTES,
                              s->chip->path_gm_to_ub) /
                    sharers;
    if (g->weights_in_ring) {
        s->store += move_over(s, values, bytes, s->chip->path_ub_to_gm) / sharers;
        s->load += move_over(s, gradient_copies(s->problem), bytes, s->chip->path_gm_to_l1);
    }
}

static int64_t estimate_schedule(const KernelRequest *request, const GradientProblem *problem,
                                 const Schedule *schedule, const AttentionGeometry *g) {
    const AttentionProblem *attention = &problem->attention;
    StepCost s = {request->chip, problem, g, family_memory(request->chip),
                  cube_copy_samples(attention->type, DTYPE_F32, MATRIX_ROW_MAJOR)};
    const int64_t rows[] = {g->rows, g->columns};
    const int64_t extents[] = {attention->queries, attention->keys};
    double cold_bytes = 0;
    for (int i = 0; i < problem->product_count; i++) {
        const GradientProduct *product = &problem->products[i];
        for (int side = CUBE_A; side <= CUBE_B; side++) {
            const Matrix *matrix = &product->matrix[side];
            add_load(&s, matrix, rows[side], product->features);
            int64_t count =
                family_batches(attention->batch_rank, attention->batch, matrix->batch_stride);
            if (!residency_has(request->residency, 2 * i + side))
                cold_bytes += (double)(count * extents[side] * product->features *
                                       dtype_bytes(attention->type));
        }
        add_product(&s, QK, g->rows, g->columns, product->features);
    }
    add_formula(&s);
    for (int i = 0; i < problem->sum_count; i++) {
        const GradientProduct *sum = &problem->sums[i];
        int64_t length = rows[!sum->is_transposed];
        add_load(&s, &sum->matrix[SUM_OPERAND], length, sum->features);
        add_product(&s, PV, rows[sum->is_transposed], sum->features, length);
    }

    /* L0C has one slot for each product, so the cube and the Fixpipe overlap only in part. */
    double cube_side = greater(greater(s.cube, s.fixpipe) + lesser(s.cube, s.fixpipe) / 2, s.issue);
    cube_side = g->l1_depth > 1 ? soft_max(cube_side, s.load) : cube_side + s.load / 2;
    double vector_side = greater(s.vector, greater(s.fetch, s.store));
    double hand_overs = 3 * s.memory.l2_latency + 2 * s.memory.write_latency;
    double alone = STEP_ISSUE_CYCLES + cube_side + vector_side + hand_overs;
    double pace = alone;
    if (g->lag > 0)
        pace = STEP_ISSUE_CYCLES + greater(soft_max(cube_side, vector_side), alone / 2);
    double steps = (double)(ceil_div(g->items, schedule->cores) * g->steps);
    SharedBytes demand = {s.l2_bytes * (double)(g->items * g->steps), cold_bytes};
    if (s.memory.l2_size == 0)
        demand.dram_bytes = demand.l2_bytes;
    return memory_bound(&s.memory, schedule->cores, alone + (steps - 1) * pace,
                        memory_shared_cycles(&s.memory, demand), s.memory.write_latency);
}

/* ---- The choice ---- */

/* `error` gets the reason why the smallest tiles are illegal, if they are. */
static void list_tiles(const KernelRequest *request, const GradientProblem *problem, bool is_grid,
                       Candidates *list, Error *error) {
    const Schedule *forced = &request->forced;
    const AttentionProblem *attention = &problem->attention;
    TileSizes queries = attention_tile_sizes(request->scratch, attention->queries, FRACTAL_ROWS,
                                             forced->queries, is_grid);
    TileSizes keys = attention_tile_sizes(request->scratch, attention->keys, FRACTAL_ROWS,
                                          forced->keys, is_grid);
    for (int i = 0; i < queries.count * keys.count * (forced->buffers > 0 ? 1 : 2); i++) {
        Schedule schedule = *forced;
        schedule.queries = queries.items[i % queries.count];
        schedule.keys = keys.items[i / queries.count % keys.count];
        schedule.buffers =
            forced->buffers > 0 ? forced->buffers : 1 + i / queries.count / keys.count;
        schedule.splits = max_i64(forced->splits, 1);
        AttentionGeometry g;
        if (!gradient_geometry(request->chip, problem, &schedule, &g, i == 0 ? error : &(Error){0}))
            continue;
        if (schedule.cores == 0)
            schedule.cores = ceil_div(g.items, ceil_div(g.items, request->chip->core_count));
        vec_push(request->scratch, list,
                 (Candidate){schedule, estimate_schedule(request, problem, &schedule, &g)});
    }
}

static bool build(const KernelRequest *request, const void *problem, BuiltKernel *built,
                  Error *error) {
    if (!family_check_cores(&request->forced, request->chip->core_count, error))
        return false;
    Candidates list = {0};
    list_tiles(request, problem, false, &list, error);
    candidates_sort(&list);
    VEC_EACH (const Candidate, candidate, &list) {
        AttentionGeometry g;
        if (!gradient_geometry(request->chip, problem, &candidate->schedule, &g, error))
            continue;
        built->schedule = candidate->schedule;
        built->estimated_cycles = candidate->estimate;
        do {
            TileKernel *k = tile_kernel(request->scratch, request->chip, built->schedule.cores);
            gradient_build(k, problem, &built->schedule, &g);
            if (request->back_end(request, k, built, error))
                return true;
        } while (error->kind == ERROR_CAPACITY && attention_shrink_chunks(&g));
    }
    return false;
}

static void list_own(const KernelRequest *request, const void *problem, Candidates *list) {
    list_tiles(request, problem, false, list, &(Error){0});
}

static void list_grid(const KernelRequest *request, const void *problem, Candidates *list) {
    list_tiles(request, problem, true, list, &(Error){0});
}

static int64_t estimate(const KernelRequest *request, const void *problem) {
    AttentionGeometry g;
    gradient_geometry(request->chip, problem, &request->forced, &g, &(Error){0});
    return estimate_schedule(request, problem, &request->forced, &g);
}

static void identify(Arena *arena, const void *subject, KernelIdentity *identity) {
    const GradientProblem *problem = subject;
    attention_search.identify(arena, &problem->attention, identity);
    identity->kind = arena_printf(arena, "%s_gradient", identity->kind);
    identity->layout = problem->products[0].matrix[CUBE_A].format == MATRIX_NZ ? "nz" : "nd";
    identity->steps = "";
}

const FamilySearch attention_gradient_search = {build, identify, list_own, list_grid, estimate};
