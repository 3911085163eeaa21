/* The cube schedules that the tuner may simulate: every schedule that the chooser estimated, the
 * best of those with their options varied, and the grid of powers of two. */
#include "compiler/schedule/cube/estimate.h"

enum {
    VARIED_CANDIDATES = 6,
    LARGEST_GRID_SIDE = 2048,
    MOST_BUFFERS = TILE_MAX_DEPTH - 1,
};

typedef struct {
    const KernelRequest *request;
    const CubeProblem *problem;
    Candidates *list;
} CandidateList;

/* Completes the schedule as a compile would, and lists it if it is legal. */
static void offer(const CandidateList *l, const Schedule *schedule) {
    KernelRequest request = *l->request;
    request.forced = *schedule;
    Candidate complete;
    if (schedule_merge(&request.forced, &l->request->forced) &&
        request.forced.cores <= request.chip->core_count &&
        cube_choose(&request, l->problem, &complete, NULL, NULL))
        vec_push(request.arena, l->list, complete);
}

static void offer_buffers(const CandidateList *l, const Schedule *base) {
    for (int64_t buffers = 1; buffers <= MOST_BUFFERS; buffers++) {
        for (int64_t unitflag = SWITCH_OFF; unitflag <= SWITCH_ON; unitflag++) {
            Schedule schedule = *base;
            schedule.buffers = buffers;
            schedule.unitflag = unitflag;
            offer(l, &schedule);
            schedule.preload = SWITCH_ON;
            offer(l, &schedule);
        }
    }
    for (int side = CUBE_A; side <= CUBE_B && l->request->forced.buffers == 0; side++) {
        Schedule schedule = *base;
        schedule.depth[side] = TILE_MAX_DEPTH;
        offer(l, &schedule);
    }
}

/* Slices of K that are half and twice as long. */
static void offer_slices(const CandidateList *l, const Schedule *base) {
    int64_t unit = cube_k_unit(l->problem);
    int64_t lengths[] = {round_up(base->l1[TILE_K] / 2, unit),
                         min_i64(2 * base->l1[TILE_K], round_up(l->problem->k, unit))};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        Schedule schedule = *base;
        schedule.l1[TILE_K] = lengths[i];
        schedule.l0[TILE_K] = 0;
        offer(l, &schedule);
    }
}

/* Where L2 overflows, an operand that is read only once would push results out to DRAM. */
static void offer_bypasses(const CandidateList *l, const Schedule *base) {
    CubeModel model = cube_model(l->request->chip, l->problem, l->request->residency);
    if (model.bytes[CUBE_A] + model.bytes[CUBE_B] + model.result_bytes <= model.memory.l2_size ||
        model.memory.l2_size == 0 || l->request->target != LIBRARY_ANY)
        return;
    CubeGeometry g = cube_geometry(l->request->chip, l->problem, base);
    int64_t readers[] = {g.n_tiles, g.m_tiles};
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        Schedule schedule = *base;
        schedule.bypasses[side] = SWITCH_ON;
        if (base->resident == RESIDENT_A + side ||
            (readers[side] == 1 && model.matrices[side] == model.batches))
            offer(l, &schedule);
    }
}

static void vary(const KernelRequest *request, const void *problem, const Schedule *base,
                 Candidates *list) {
    const CandidateList *l = &(CandidateList){request, problem, list};
    offer_buffers(l, base);
    offer_slices(l, base);
    offer_bypasses(l, base);
    Schedule orders[] = {*base, *base, *base};
    orders[0].order = orders[1].order = ORDER_MN + ORDER_NM - base->order;
    orders[1].swizzle = orders[2].swizzle = base->swizzle > 1 ? 1 : 3;
    for (int i = 0; i < COUNT_OF(orders) && cube_has_choice_of_order(problem, base); i++)
        offer(l, &orders[i]);

    Schedule others[] = {*base, *base, *base};
    if (base->cores > 1 && base->l1[TILE_K] < l->problem->k)
        others[0].stagger = SWITCH_ON + SWITCH_OFF - base->stagger;
    others[1].cores = request->chip->core_count;
    others[2].preload = SWITCH_OFF;
    for (int i = 0; i < COUNT_OF(others); i++)
        offer(l, &others[i]);
}

/* The judge's leader also gets the most slots for both operands, other counts of cores, and tiles
 * that are one fractal wider or narrower. */
static void vary_leader(const KernelRequest *request, const void *problem, const Schedule *base,
                        Candidates *list) {
    vary(request, problem, base, list);
    const CandidateList *l = &(CandidateList){request, problem, list};
    Schedule deepest = *base;
    deepest.depth[CUBE_A] = deepest.depth[CUBE_B] = TILE_MAX_DEPTH;
    if (request->forced.buffers == 0)
        offer(l, &deepest);
    int64_t cores[CORE_NEIGHBOURS];
    search_nearby_cores(base->cores, request->chip->core_count, cores);
    for (int i = 0; i < CORE_NEIGHBOURS; i++) {
        Schedule varied = *base;
        varied.cores = cores[i];
        if (varied.cores != base->cores)
            offer(l, &varied);
    }
    for (int side = TILE_M; side <= TILE_N; side++) {
        int64_t unit = side == TILE_N ? cube_n_unit(problem) : FRACTAL_ROWS;
        for (int64_t step = -unit; step <= unit; step += 2 * unit) {
            Schedule varied = *base;
            varied.l1[side] += step;
            varied.l0[side] = 0;
            varied.cores = 0;
            if (varied.l1[side] > 0 && varied.l1[side] - unit < cube_extent(problem, side))
                offer(l, &varied);
        }
    }
}

static void list_own(const KernelRequest *request, const void *problem, Candidates *list) {
    Candidate best;
    if (!cube_choose(request, problem, &best, list, NULL))
        return;
    candidates_sort(list);
    int varied = (int)min_i64(list->count, VARIED_CANDIDATES);
    for (int i = 0; i < varied; i++) {
        Schedule base = list->items[i].schedule;
        vary(request, problem, &base, list);
    }
}

static bool is_in_grid(int64_t size, int64_t extent) {
    return size < 2 * round_up(extent, FRACTAL_ROWS) && size <= LARGEST_GRID_SIDE;
}

static void offer_orders(const CandidateList *l, Schedule schedule) {
    for (schedule.buffers = 1; schedule.buffers <= MOST_BUFFERS; schedule.buffers++) {
        for (schedule.order = ORDER_MN; schedule.order <= ORDER_NM; schedule.order++)
            offer(l, &schedule);
    }
}

/* L0 takes the L1 tile's sides whole, or one of the two sides in halves. */
static void offer_steps(const CandidateList *l, Schedule schedule) {

    for (int64_t k = cube_l0_k_unit(l->problem); k <= schedule.l1[TILE_K]; k *= 2) {
        for (int halved = TILE_M; halved <= TILE_K; halved++) {
            schedule.l0[TILE_M] = schedule.l1[TILE_M] / (halved == TILE_M ? 2 : 1);
            schedule.l0[TILE_N] = schedule.l1[TILE_N] / (halved == TILE_N ? 2 : 1);
            schedule.l0[TILE_K] = k;
            offer_orders(l, schedule);
        }
    }
}

/* A convolution's K comes in whole filters, so the number of filters is what doubles. */
static void list_grid(const KernelRequest *request, const void *cube_problem, Candidates *list) {
    const CubeProblem *problem = cube_problem;
    CandidateList l = {request, problem, list};
    int64_t unit = cube_k_unit(problem);
    for (int64_t m = FRACTAL_ROWS; is_in_grid(m, problem->m); m *= 2) {
        for (int64_t n = cube_n_unit(problem);
             is_in_grid(n, round_up(problem->n, cube_n_unit(problem))); n *= 2) {
            for (int64_t k = unit; k == unit || is_in_grid(k, problem->k); k *= 2)
                offer_steps(&l, (Schedule){.l1 = {m, n, k}});
        }
    }
}

static int64_t estimate(const KernelRequest *request, const void *problem) {
    Schedule schedule = request->forced;
    CubeGeometry geometry = cube_geometry(request->chip, problem, &schedule);
    CubeModel model = cube_model(request->chip, problem, request->residency);
    return cube_estimate(&model, &schedule, &geometry, cube_step_cost(&model, schedule.l0));
}

const FamilySearch cube_search = {cube_build, cube_identify, list_own,    list_grid,
                                  estimate,   vary_leader,   cube_shorten};
