/* The vector schedules that the judge and the tuner may simulate: the whole series of tiles, and
 * the neighbours of any one schedule. */
#include "compiler/schedule/vector/vector.h"

#include <string.h>

enum {
    /* Schedules are listed down to this part of the largest tile that is of use. */
    SMALLEST_SHARE = 64,
};

/* Completes the schedule as a compile would. The tiling has no elements if it is not legal. */
static VectorTiling completed(const KernelRequest *request, const VectorProblem *problem,
                              Schedule schedule) {
    return schedule_merge(&schedule, &request->forced)
               ? vector_choose(request, problem, &schedule, 0)
               : (VectorTiling){0};
}

static void offer(const KernelRequest *request, const VectorTiling *tiling, Candidates *list) {
    if (tiling->elements > 0)
        vec_push(request->arena, list, (Candidate){tiling->schedule, tiling->estimated_cycles});
}

static void offer_completed(const KernelRequest *request, const VectorProblem *problem,
                            Schedule schedule, Candidates *list) {
    VectorTiling tiling = completed(request, problem, schedule);
    offer(request, &tiling, list);
}

/* Many limits on the tile lead to the same shape, which is listed only for the first of them. */
static void offer_if_new(const KernelRequest *request, const VectorTiling *tiling,
                         VectorTiling *last, Candidates *list) {
    if (tiling->strip_dim != last->strip_dim ||
        memcmp(tiling->size, last->size, sizeof last->size) != 0)
        offer(request, tiling, list);
    *last = *tiling;
}

/* Where rows and strips both suit a tile, the estimate's loser is listed too. */
static void list_tiles(const KernelRequest *request, const VectorProblem *problem, int64_t buffers,
                       Candidates *list) {
    int64_t largest = min_i64(vector_most_elements(request->chip, problem, buffers),
                              2 * vector_tile_elements(problem, problem->domain.extent));
    VectorTiling last[2] = {0};
    for (int64_t tile = largest; tile >= max_i64(largest / SMALLEST_SHARE, REPEAT_BYTES);
         tile = tile * 7 / 8) {
        Schedule schedule = {.tile = tile - tile % REPEAT_BYTES, .buffers = buffers};
        VectorTiling tiling = completed(request, problem, schedule);
        bool has_strips = tiling.strip_dim != NO_DIM;
        offer_if_new(request, &tiling, &last[has_strips], list);
        if (!tiling.has_short_rows)
            continue;
        schedule.strips = has_strips ? SWITCH_OFF : SWITCH_ON;
        tiling = completed(request, problem, schedule);
        offer_if_new(request, &tiling, &last[!has_strips], list);
    }
}

void vector_list(const KernelRequest *request, const void *problem, Candidates *list) {
    for (int64_t buffers = 2; buffers >= 1; buffers--)
        list_tiles(request, problem, buffers, list);
}

/* Other sizes of tile, each with its best cores by estimate, alone or with the other count of
 * buffers; other counts of cores; a third buffer; and where L2 overflows, the other use of it. */
void vector_vary(const KernelRequest *request, const void *problem, const Schedule *base,
                 Candidates *list) {
    static const double factors[] = {0.25, 0.5, 0.75, 1.5, 2};
    for (int i = 0; i < COUNT_OF(factors); i++) {
        Schedule varied = *base;
        varied.tile = round_up((int64_t)((double)base->tile * factors[i]), REPEAT_BYTES);
        varied.cores = 0;
        offer_completed(request, problem, varied, list);
        varied.buffers = factors[i] > 1 ? 1 : 2;
        if (varied.buffers != base->buffers)
            offer_completed(request, problem, varied, list);
    }
    int64_t cores[CORE_NEIGHBOURS];
    search_nearby_cores(base->cores, chip_vector_units(request->chip), cores);
    for (int i = 0; i < CORE_NEIGHBOURS; i++) {
        Schedule varied = *base;
        varied.cores = cores[i];
        if (varied.cores != base->cores)
            offer_completed(request, problem, varied, list);
    }
    Schedule deeper = *base;
    deeper.buffers = TILE_MAX_DEPTH - 1;
    offer_completed(request, problem, deeper, list);
    if (request->chip->l2_size == 0 || !vector_crowds_l2(request, problem))
        return;
    Schedule flipped = *base;
    flipped.bypass = SWITCH_ON + SWITCH_OFF - base->bypass;
    VectorTiling tiling = completed(request, problem, flipped);
    /* The estimate does not see the lines that several bursts fetch, so only a trial can tell. */
    tiling.estimated_cycles = 0;
    offer(request, &tiling, list);
}
