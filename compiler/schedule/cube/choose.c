/* Choosing a cube schedule by estimate, with branch and bound.
 *
 * The first round tries each pair of tile sides with the usual options, and skips a pair whose
 * lower bound is above the best estimate so far. The second round takes the few best, the
 * finalists, and varies their slices of K, buffers, options and cores. */
#include "compiler/schedule/cube/catlass.h"
#include "compiler/schedule/cube/estimate.h"

#include <string.h>

enum {
    MOST_SIZES = 32,
    LONGEST_L0_SIDE = 2048,
    MOST_STEPS = 16, /* L0 steps in one slice of K */
    FINALISTS = 6,
    SHORTEST_SHARE = 128, /* of K, for one core under split-K */
    MOST_EVENING_SPLITS = 12,
    MOST_LINES_IN_ROW = 8,
    WIDEST_SWIZZLE = 16,
};

typedef struct {
    int count;
    int64_t size[MOST_SIZES];
} Sizes;

typedef struct {
    const Chip *chip;
    const CubeProblem *problem;
    Schedule forced;
    CubeModel model;
    Arena *arena;
    Candidates *all;               /* or NULL */
    int64_t cores;                 /* the most that a schedule gets before its cores are refined */
    const CatlassProduct *catlass; /* unless NULL, CATLASS must be able to build the schedule */
    int count;
    Candidate best[FINALISTS]; /* by rising estimate, each with different tile sides */
} Search;

static void add_size(Sizes *sizes, int64_t size) {
    for (int i = 0; i < sizes->count; i++) {
        if (sizes->size[i] == size)
            return;
    }
    sizes->size[sizes->count++] = size;
}

/* Where a side runs along a matrix's rows, a tile of whole L2 lines, or of an even part of
 * one line, can beat tiles of equal size. */
static void add_line_sizes(const Search *s, int side, int64_t unit, Sizes *sizes) {
    const CubeProblem *problem = s->problem;
    const Matrix *matrix = cube_operand(problem, side);
    if (matrix->format != MATRIX_ROW_MAJOR || !matrix->has_k_as_rows)
        return;
    int64_t line = s->chip->l2_line / dtype_bytes(problem->type);
    for (int64_t size = MOST_LINES_IN_ROW * line; size >= unit;
         size -= size > line ? line : size / 2) {
        if (size < cube_extent(problem, side) && size % unit == 0)
            add_size(sizes, size);
    }
}

/* The size of tiles of at most `most` that share `extent` evenly. */
static int64_t even_size(int64_t extent, int64_t most, int64_t unit) {
    return min_i64(round_up(ceil_div(extent, ceil_div(extent, most)), unit), most);
}

/* The likeliest sizes come first, so that their estimates rule out most of the rest. */
static Sizes side_sizes(const Search *s, int side) {
    static const int64_t caps[] = {2048, 1024, 512, 384, 256, 192, 160,
                                   128,  96,   80,  64,  48,  32,  16};
    Sizes sizes = {0};
    if (s->forced.l1[side] > 0 || s->forced.l0[side] > 0) {
        add_size(&sizes, s->forced.l1[side] > 0 ? s->forced.l1[side] : s->forced.l0[side]);
        return sizes;
    }
    const CubeProblem *problem = s->problem;
    int64_t unit = side == TILE_N ? cube_n_unit(problem) : FRACTAL_ROWS;
    if (s->catlass)
        unit = max_i64(unit, BLOCK_BYTES / dtype_bytes(problem->type));
    if (side == TILE_M && cube_is_ragged(problem)) {
        add_size(&sizes, round_up(problem->m, unit));
        return sizes;
    }
    add_line_sizes(s, side, unit, &sizes);
    for (int i = 0; i < COUNT_OF(caps); i++) {
        int64_t extent = cube_extent(problem, side);
        if (side == TILE_M && problem->a.format == MATRIX_IMAGE &&
            caps[i] < problem->image.out_width)
            extent = problem->image.out_width;
        if (s->forced.block[side] > 0)
            extent = min_i64(extent, s->forced.block[side]);
        add_size(&sizes, even_size(extent, round_up(caps[i], unit), unit));
    }
    return sizes;
}

/* The longest power of two along K that L0A and L0B can both take. */
static int64_t longest_step(const Search *s, const Schedule *schedule) {
    int64_t size = dtype_bytes(s->problem->type);
    int64_t depth = min_i64(schedule->buffers, 2);
    MadForm form = s->problem->weights.form;
    int64_t table = schedule->l1[TILE_N] * mad_entry_bytes(form, s->problem->type);
    int64_t b_row = mad_stored_terms(form, schedule->l0[TILE_N] + ceil_div(table, BLOCK_BYTES));
    int64_t room = min_i64(s->chip->l0a_size / round_up(schedule->l0[TILE_M], FRACTAL_ROWS),
                           s->chip->l0b_size / b_row);
    int64_t k = cube_l0_k_unit(s->problem);
    while (2 * k * size * depth <= room && k < LONGEST_L0_SIDE)
        k *= 2;
    return k;
}

/* Tiles that run at the same time should share operands, so they form a squarish patch. */
static void choose_order(const Search *s, Schedule *schedule) {
    const CubeProblem *problem = s->problem;
    if (schedule->order == 0) {
        bool b_stays = schedule->resident == RESIDENT_B ||
                       (schedule->resident == RESIDENT_NONE && problem->m < problem->n);
        schedule->order = b_stays ? ORDER_NM : ORDER_MN;
    }
    if (schedule->swizzle > 0)
        return;
    schedule->swizzle = 1;
    int64_t inner_bytes = min_i64(problem->m, problem->n) * problem->k * dtype_bytes(problem->type);
    if (schedule->resident != RESIDENT_NONE || schedule->block[TILE_M] > 0 ||
        inner_bytes < s->chip->l2_size / 2)
        return;
    int outer = schedule->order == ORDER_MN ? TILE_M : TILE_N;
    int64_t band_bytes = schedule->l1[outer] * problem->k * dtype_bytes(problem->type);
    schedule->swizzle = max_i64(s->chip->l2_size / 3 / band_bytes, 1);
    while (schedule->swizzle * schedule->swizzle < schedule->cores)
        schedule->swizzle++;
    int64_t outer_tiles = ceil_div(cube_extent(problem, outer), schedule->l1[outer]);
    schedule->swizzle = min_i64(schedule->swizzle, outer_tiles);
}

static void rank(Search *s, const Candidate *candidate) {
    int at = 0;
    while (at < s->count &&
           memcmp(s->best[at].schedule.l1, candidate->schedule.l1, sizeof(int64_t[TILE_K])) != 0)
        at++;
    if (at == s->count && s->count < FINALISTS)
        s->best[s->count++].estimate = INT64_MAX;
    at = (int)min_i64(at, FINALISTS - 1);
    if (candidate->estimate >= s->best[at].estimate)
        return;
    for (; at > 0 && s->best[at - 1].estimate > candidate->estimate; at--)
        s->best[at] = s->best[at - 1];
    s->best[at] = *candidate;
}

/* The fewest cores that need no more rounds than `most` would. */
static int64_t even_cores(int64_t items, int64_t most) {
    return ceil_div(items, ceil_div(items, most));
}

static const char *objection_to(const Search *s, const Schedule *schedule) {
    CatlassMatch match = catlass_match(s->chip, s->catlass, schedule);
    return catlass_objection(&match);
}

/* Turns off as few of the open switches as it must, the least valuable first. */
static bool suit_catlass(const Search *s, Schedule *schedule) {
    for (unsigned off = 0; off < 1U << 3; off++) {
        Schedule tried = *schedule;
        if (off & 1U && s->forced.stagger == 0)
            tried.stagger = SWITCH_OFF;
        if (off & 2U && s->forced.preload == 0)
            tried.preload = SWITCH_OFF;
        if (off & 4U && s->forced.unitflag == 0)
            tried.unitflag = SWITCH_OFF;
        /* The estimate may yet turn an open `stagger` on. */
        Schedule widest = tried;
        widest.stagger = tried.stagger > 0 ? tried.stagger : SWITCH_ON;
        if (!objection_to(s, &widest)) {
            *schedule = tried;
            return true;
        }
    }
    return false;
}

/* Gives the choices that are still open their usual values. Estimates and ranks the schedule,
 * and returns false if it is illegal. */
static bool consider(Search *s, Schedule schedule, L0StepCost step) {
    CubeGeometry g = cube_geometry(s->chip, s->problem, &schedule);
    if (!cube_check(s->chip, s->problem, &schedule, &g, NULL))
        return false;
    if (schedule.cores == 0 && schedule.streamk == SWITCH_ON)
        schedule.cores = min_i64(cube_all_slices(&g), s->chip->core_count);
    /* The count of a ragged product's items is only a guess, so no core is left out for it. */
    if (schedule.cores == 0 && cube_is_ragged(s->problem))
        schedule.cores = min_i64(s->problem->grouping.most_segments * g.n_tiles, s->cores);
    if (schedule.cores == 0)
        schedule.cores = even_cores(g.dealt_items, s->cores);
    bool streams = schedule.resident == RESIDENT_NONE;
    if (!streams && g.work_items <= schedule.cores && s->forced.resident == 0)
        return true;
    if (!s->all && s->count > 0 &&
        cube_quick_cycles(&s->model, &schedule, &g) > s->best[0].estimate)
        return true;
    if (schedule.unitflag == 0) {
        bool helps = g.l0c_depth == 1 && schedule.buffers > 1;
        schedule.unitflag =
            helps && cube_can_use_unit_flag(s->chip, s->problem) ? SWITCH_ON : SWITCH_OFF;
    }
    if (schedule.preload == 0) {
        bool is_legal = streams && schedule.block[TILE_M] == 0 && g.l1_depth[CUBE_A] > 1 &&
                        g.l1_depth[CUBE_B] > 1 && !s->problem->weights.narrow_type;
        bool has_next = g.slices > g.splits || g.work_items > schedule.cores;
        schedule.preload = is_legal && has_next ? SWITCH_ON : SWITCH_OFF;
    }
    schedule.splitk = g.splits;
    choose_order(s, &schedule);
    if (s->catlass && !suit_catlass(s, &schedule))
        return false;

    Candidate candidate = {schedule};
    candidate.estimate = cube_estimate(&s->model, &candidate.schedule, &g, step);
    rank(s, &candidate);
    if (s->all)
        vec_push(s->arena, s->all, candidate);
    return true;
}

/* Fills in both K sizes, for an L1 tile of about `length`. */
static Schedule with_k(const Search *s, Schedule schedule, int64_t step, int64_t length) {
    int64_t unit = cube_k_unit(s->problem);
    int64_t c0 = cube_l0_k_unit(s->problem);
    if (schedule.l1[TILE_K] == 0) {
        int64_t share = s->problem->k / max_i64(schedule.splitk, 1);
        int64_t most =
            max_i64((schedule.splitk > 1 ? min_i64(length, share) : length) / unit, 1) * unit;
        schedule.l1[TILE_K] =
            even_size(max_i64(share, 1), most, unit == c0 ? min_i64(step, most) : unit);
        schedule.l1[TILE_K] = min_i64(schedule.l1[TILE_K], round_up(s->problem->k, unit));
        schedule.l1[TILE_K] = max_i64(schedule.l1[TILE_K], round_up(schedule.l0[TILE_K], unit));
    }
    if (schedule.l0[TILE_K] == 0)
        schedule.l0[TILE_K] = even_size(schedule.l1[TILE_K], step, c0);
    return schedule;
}

/* An operand stays in L1 only for a core that has several whole tiles. */
static bool may_keep_resident(const Search *s, const Schedule *schedule) {
    const CubeProblem *problem = s->problem;
    bool has_usual_tiles = schedule->cores == 0 && schedule->block[TILE_M] == 0 &&
                           schedule->l1[TILE_M] >= problem->image.out_width;
    int64_t tiles = (int64_t)s->model.batches * ceil_div(problem->m, schedule->l1[TILE_M]) *
                    ceil_div(problem->n, schedule->l1[TILE_N]);
    return schedule->splitk <= 1 && (!has_usual_tiles || tiles > s->cores);
}

/* Tries slices of K of doubling length, starting from `shortest` L0 steps, which may be a fraction.
 */
static void search_k(Search *s, const Schedule *sides, int64_t step, double shortest) {
    int64_t previous_k = 0;
    int64_t costed_k = 0;
    L0StepCost cost = {0};
    int64_t first = max_i64((int64_t)((double)step * shortest), 1);
    /* The first round need only find the finalists, for which the second tries every length. */
    int64_t growth = shortest == 1 && !s->all ? 4 : 2;
    for (int64_t length = first; length <= MOST_STEPS * step; length *= growth) {
        Schedule schedule = with_k(s, *sides, step, length);
        if (schedule.l1[TILE_K] == previous_k)
            continue;
        previous_k = schedule.l1[TILE_K];
        if (schedule.l0[TILE_K] != costed_k)
            cost = cube_step_cost(&s->model, schedule.l0);
        costed_k = schedule.l0[TILE_K];
        bool fits = false;
        for (int64_t resident = RESIDENT_NONE; resident <= RESIDENT_B; resident++) {
            schedule.resident = resident;
            if (s->forced.resident != 0 && s->forced.resident != resident)
                continue;
            if (fits && !may_keep_resident(s, &schedule))
                break;
            fits |= consider(s, schedule, cost);
        }
        if (!fits)
            return;
    }
}

static Schedule with_sides(const Search *s, int64_t m, int64_t n, int64_t buffers) {
    Schedule schedule = s->forced;
    schedule.buffers = buffers;
    schedule.l1[TILE_M] = m;
    schedule.l1[TILE_N] = n;
    for (int side = TILE_M; side <= TILE_N; side++) {
        if (s->forced.l0[side] > 0)
            continue;
        int64_t room = side == TILE_M ? s->chip->l0a_size : s->chip->l0b_size;
        int64_t most = room / min_i64(buffers, 2) / FRACTAL_BYTES * FRACTAL_ROWS;
        int64_t unit = side == TILE_N ? cube_n_unit(s->problem) : FRACTAL_ROWS;
        most = min_i64(max_i64(most / unit * unit, unit), LONGEST_L0_SIDE);
        schedule.l0[side] = schedule.l1[side] <= most ? schedule.l1[side]
                                                      : even_size(schedule.l1[side], most, unit);
    }
    return schedule;
}

static int64_t step_of(const Search *s, const Schedule *sides) {
    if (sides->l0[TILE_K] > 0)
        return sides->l0[TILE_K];
    int64_t step = longest_step(s, sides);
    while (step >= 2 * round_up(s->problem->k, cube_k_unit(s->problem)))
        step /= 2;
    return step;
}

static bool can_win(const Search *s, const Schedule *sides) {
    return s->all || s->count == 0 || cube_least_cycles(&s->model, sides) < s->best[0].estimate;
}

static double share_in_use(int64_t items, int64_t cores) {
    return (double)items / (double)round_up(items, cores);
}

/* The fewest splits that fill several rounds of the cores clearly better than one round is filled;
 * 1 if there are none. */
static int64_t evening_splits(int64_t tiles, int64_t cores, int64_t most) {
    int64_t best = max_i64(cores / tiles, 1);
    for (int64_t splits = best + 1; splits <= most; splits++) {
        if (share_in_use(tiles * splits, cores) > 1.06 * share_in_use(tiles * best, cores))
            best = splits;
    }
    return tiles * best > cores ? best : 1;
}

/* Stream-K fills a last round that would leave cores idle. Like staggered cores, its cores are at
 * different slices of K, so they share an operand only if L2 holds all of it. */
static bool streaming_may_pay(const Search *s, int64_t tiles, int64_t cores) {
    const CubeModel *model = &s->model;
    return s->forced.streamk == 0 && s->forced.stagger != SWITCH_OFF && 2 * tiles > cores &&
           share_in_use(tiles, cores) < 0.95 && s->problem->k >= 4 * SHORTEST_SHARE &&
           model->bytes[CUBE_A] + model->bytes[CUBE_B] < model->memory.l2_size;
}

/* Cores that the tiles leave idle can share K. Each share rounds the result once more, which a
 * float with fewer digits than float16 cannot afford. */
static void search_splits(Search *s, Schedule sides, double shortest) {
    const CubeProblem *problem = s->problem;
    DType stored = problem->epilogue.output.storage;
    if (sides.splitk > 0 || sides.streamk == SWITCH_ON || sides.l1[TILE_K] > 0 ||
        !cube_can_split_k(s->chip, problem) ||
        (dtype_is_float(stored) && dtype_digits(stored) < dtype_digits(DTYPE_F16)))
        return;
    int64_t tiles = (int64_t)s->model.batches * ceil_div(problem->m, sides.l1[TILE_M]) *
                    ceil_div(problem->n, sides.l1[TILE_N]);
    int64_t cores = sides.cores > 0 ? sides.cores : s->cores;
    Schedule streamed = sides;
    streamed.streamk = SWITCH_ON;
    if (streaming_may_pay(s, tiles, cores))
        search_k(s, &streamed, step_of(s, &sides), shortest);
    for (sides.splitk = min_i64(cores / tiles, problem->k / SHORTEST_SHARE); sides.splitk > 1;
         sides.splitk /= 2)
        search_k(s, &sides, step_of(s, &sides), shortest);
    sides.splitk = evening_splits(tiles, cores,
                                  min_i64(problem->k / (2 * SHORTEST_SHARE), MOST_EVENING_SPLITS));
    if (sides.splitk > 1 && tiles < 2 * cores)
        search_k(s, &sides, step_of(s, &sides), shortest);
}

static void search_sides(Search *s, const Sizes sizes[2], int64_t buffers, double shortest) {
    for (int i = 0; i < sizes[TILE_M].count; i++) {
        for (int j = 0; j < sizes[TILE_N].count; j++) {
            int64_t m = sizes[TILE_M].size[i];
            int64_t n = sizes[TILE_N].size[j];
            if (m * n * (int64_t)sizeof(float) > s->chip->l0c_size)
                continue;
            Schedule sides = with_sides(s, m, n, buffers);
            if (!can_win(s, &sides))
                continue;
            search_k(s, &sides, step_of(s, &sides), shortest);
            search_splits(s, sides, shortest);
        }
    }
}

/* Shorter slices start the cube sooner, and a third buffer hides their latency. */
static void refine_buffers(Search *s, const Schedule *finalist) {
    int64_t most = s->forced.buffers > 0 ? s->forced.buffers : TILE_MAX_DEPTH - 1;
    for (int64_t buffers = finalist->buffers; buffers <= most; buffers++) {
        Schedule sides = with_sides(s, finalist->l1[TILE_M], finalist->l1[TILE_N], buffers);
        sides.splitk = finalist->splitk;
        sides.streamk = finalist->streamk;
        search_k(s, &sides, step_of(s, &sides), 1.0 / 4);
    }
}

/* Where L2 may overflow, the order of the tiles decides what is fetched again. */
static void refine_order(Search *s, Schedule finalist, L0StepCost step) {
    const CubeModel *model = &s->model;
    double bytes = model->bytes[CUBE_A] + model->bytes[CUBE_B] + model->result_bytes;
    if (!cube_has_choice_of_order(s->problem, &finalist) || 2 * bytes < model->memory.l2_size)
        return;
    finalist.stagger = s->forced.stagger;
    for (finalist.order = ORDER_MN; finalist.order <= ORDER_NM; finalist.order++) {
        int outer = finalist.order == ORDER_MN ? TILE_M : TILE_N;
        int64_t tiles = ceil_div(cube_extent(s->problem, outer), finalist.l1[outer]);
        for (int64_t band = 1; band < 2 * tiles && band <= WIDEST_SWIZZLE; band *= 2) {
            finalist.swizzle = even_size(tiles, band, 1);
            if (schedule_merge(&(Schedule){.order = finalist.order, finalist.swizzle}, &s->forced))
                consider(s, finalist, step);
        }
    }
}

static void refine_options(Search *s, Schedule finalist) {
    L0StepCost step = cube_step_cost(&s->model, finalist.l0);
    refine_order(s, finalist, step);
    Schedule other = finalist;
    other.preload = SWITCH_OFF;
    if (s->forced.preload == 0 && finalist.preload == SWITCH_ON)
        consider(s, other, step);
    other = finalist;
    other.unitflag = SWITCH_ON;
    if (s->forced.unitflag == 0 && finalist.unitflag == SWITCH_OFF)
        consider(s, other, step);

    /* Each further core starts later, so fewer cores may finish sooner. */
    int64_t items = cube_geometry(s->chip, s->problem, &finalist).dealt_items;
    other = finalist;
    other.cores = min_i64(items, s->chip->core_count);
    while (s->forced.cores == 0 && !cube_is_ragged(s->problem) &&
           other.cores > finalist.cores / 3) {
        if (other.cores != finalist.cores)
            consider(s, other, step);
        other.cores = other.cores > 1 ? even_cores(items, other.cores * 7 / 8) : 0;
    }
}

static void refine(Search *s) {
    Candidate finalists[FINALISTS];
    memcpy(finalists, s->best, sizeof finalists);
    for (int i = 0, count = s->count; i < count; i++)
        refine_buffers(s, &finalists[i].schedule);
    memcpy(finalists, s->best, sizeof finalists);
    for (int i = 0, count = s->count; i < count; i++)
        refine_options(s, finalists[i].schedule);
}

static bool explain_failure(const Search *s, const Sizes sizes[2], Error *error) {
    Schedule smallest = with_sides(s, sizes[TILE_M].size[sizes[TILE_M].count - 1],
                                   sizes[TILE_N].size[sizes[TILE_N].count - 1],
                                   s->forced.buffers > 0 ? s->forced.buffers : 1);
    smallest = with_k(s, smallest, step_of(s, &smallest), 0);
    smallest.resident = smallest.resident > 0 ? smallest.resident : RESIDENT_NONE;
    CubeGeometry geometry = cube_geometry(s->chip, s->problem, &smallest);
    if (!cube_check(s->chip, s->problem, &smallest, &geometry, error))
        return false;
    smallest.buffers = s->forced.buffers > 0 ? s->forced.buffers : 2;
    const char *objection = s->catlass ? objection_to(s, &smallest) : NULL;
    if (objection)
        return error_set(error, ERROR_INPUT, "CATLASS has no equivalent for %s", objection);
    return error_set(error, ERROR_CAPACITY, "no tiling fits the core");
}

static CatlassProduct as_catlass_product(const CubeProblem *problem) {
    CatlassProduct product = {problem->type, problem->k};
    product.traits |= problem->has_bias ? CATLASS_BIT(BIAS) : 0;
    product.traits |= problem->is_hf32 ? CATLASS_BIT(HF32) : 0;
    if (family_batches(problem->batch_rank, problem->batch, NULL) > 1)
        product.traits |= CATLASS_BIT(BATCH);
    return product;
}

static bool has_legal_order(const Schedule *forced, Error *error) {
    bool is_legal =
        forced->resident <= RESIDENT_NONE ||
        (forced->swizzle <= 1 &&
         (forced->order == 0 || forced->order - ORDER_MN == forced->resident - RESIDENT_A));
    if (!is_legal && error)
        error_format(error, ERROR_INPUT,
                     "a resident operand's tiles are the outer loop: a needs order=mn, b needs "
                     "order=nm, and both need swizzle=1");
    return is_legal;
}

/* The choices that the kernel level has made already, since they change which kernels there are. */
static void add_settled(const CubeProblem *problem, Schedule *schedule) {
    Schedule settled = {.splitk = problem->partials, .mixed = problem->ring_type ? SWITCH_ON : 0};
    for (int side = CUBE_A; side <= CUBE_B; side++)
        settled.pad[side] = problem->is_padded[side] ? SWITCH_ON : 0;
    schedule_merge(schedule, &settled);
}

bool cube_choose(const KernelRequest *request, const CubeProblem *problem, Candidate *chosen,
                 Candidates *all, Error *error) {
    const Schedule *forced = &request->forced;
    if (!has_legal_order(forced, error))
        return false;
    Search s = {request->chip,
                problem,
                *forced,
                cube_model(request->chip, problem, request->residency),
                request->arena,
                all,
                request->chip->core_count};
    CatlassProduct product = as_catlass_product(problem);
    Chip room;
    if (request->target == LIBRARY_CATLASS && problem->a.format != MATRIX_IMAGE &&
        !cube_is_grouped(problem)) {
        room = catlass_room(request->chip);
        s.chip = &room;
        s.catlass = &product;
    }
    if (forced->resident == 0 && (forced->order > 0 || forced->swizzle > 1 ||
                                  forced->l1[TILE_K] > 0 || cube_is_grouped(problem)))
        s.forced.resident = RESIDENT_NONE;

    add_settled(problem, &s.forced);

    Sizes sizes[] = {side_sizes(&s, TILE_M), side_sizes(&s, TILE_N)};
    int64_t buffers = forced->buffers > 0 ? forced->buffers : 2;
    for (; buffers >= max_i64(forced->buffers, 1) && s.count == 0; buffers--) {
        search_sides(&s, sizes, buffers, 1);
        if (s.count == 0)
            search_sides(&s, sizes, buffers, 0);
    }
    if (s.count == 0)
        return error && explain_failure(&s, sizes, error);
    /* Where more cores do not pay for their start, smaller tiles may do better on the fewer. */
    Schedule leader = s.best[0].schedule;
    if (forced->cores == 0 && forced->l1[TILE_M] == 0 && 2 * leader.cores <= s.cores) {
        s.cores = leader.cores;
        search_sides(&s, sizes, leader.buffers, 1);
    }
    refine(&s);
    *chosen = s.best[0];
    return true;
}
