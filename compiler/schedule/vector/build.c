/* The loops of a vector kernel. Each core takes a run of tiles, and evaluates the formula on each.
 *
 * Only building a kernel shows how much UB it needs, so a tile that does not fit is shrunk and
 * built again. */
#include "compiler/schedule/vector/ub.h"

#include <inttypes.h>

enum {
    /* Keeps every burst within its length field, however large UB is. */
    MOST_TILE_ELEMENTS = 1 << 18,
    MANY_ROUNDS = 4,
    MANY_TERMS = 40,
};

/* The last tile starts `least` steps before the end, and the tile before it stops there. */
static Span with_longer_last(Span tile, int64_t size, int64_t extent, int64_t least) {
    const Index *start = ix_at_most(tile.start, extent - least);
    const Index *left = ix_sub(ix_constant(start->pool, extent - least), start);
    const Index *is_last = ix_sub(ix_constant(start->pool, 1), ix_at_most(left, 1));
    return (Span){start, ix_at_least(ix_at_most(ix_step(left, is_last, least), size), least)};
}

static TileKernel *build(const KernelRequest *request, const VectorProblem *problem,
                         const VectorTiling *tiling) {
    const Domain *domain = &problem->domain;
    TileKernel *k = tile_kernel(request->scratch, request->chip, tiling->schedule.cores);
    UbTile t = ub_tile_of(k, problem, tiling);

    int64_t tiles = vector_tile_count(domain, tiling->size);
    unsigned moving = 0;
    for (int d = 0; d < domain->rank; d++)
        moving |= (unsigned)(tiling->size[d] < domain->extent[d]) << d;
    if (tiles > tiling->schedule.cores && !tiling->streams)
        ub_hoist(&t, moving);

    const Index *tile = family_loop_share(k, tiles);
    for (int d = domain->rank - 1; d >= 0; d--) {
        if (domain_reduces(domain, d))
            continue;
        Span span = family_take_tile(k, &tile, tiling->size[d], domain->extent[d]);
        if (tiling->least_steps > 0 && d == tiling->short_dim)
            span = with_longer_last(span, tiling->size[d], domain->extent[d], tiling->least_steps);
        t.origin[d] = span.start;
        t.count[d] = span.count;
    }
    if (problem->has_window)
        ub_window(&t);
    if (tiling->streams)
        ub_finish_in_sweeps(&t);
    else
        ub_finish(&t);
    tile_end(k);
    return k;
}

/* A forced tile that fills UB leaves no room to offset its buffers, and so has bank conflicts. */
static bool finish(const KernelRequest *request, const VectorProblem *problem,
                   const VectorTiling *tiling, const Schedule *forced, BuiltKernel *built,
                   Error *error) {
    if (request->back_end(request, build(request, problem, tiling), built, error))
        return true;
    if (forced->tile == 0)
        return false;
    TileKernel *tight = build(request, problem, tiling);
    tight->packs_tightly = true;
    return request->back_end(request, tight, built, error);
}

static bool refuse_tiles(const Schedule *forced, Error *error) {
    if (forced->strips == SWITCH_OFF)
        return error_set(
            error, ERROR_INPUT,
            "strips=0, but the chip stores only whole blocks, so rows this short need strips");
    if (forced->strips == SWITCH_ON)
        return error_set(error, ERROR_INPUT,
                         "strips=1, but no dimension of this kernel can be cut into strips");
    return error_set(error, ERROR_CAPACITY,
                     "the chip stores only whole blocks, and a tile this small has less in a run");
}

int64_t vector_most_elements(const Chip *chip, const VectorProblem *problem, int64_t buffers) {
    double guess = (double)chip->ub_size / vector_bytes_per_element(problem, buffers);
    return min_i64((int64_t)guess, MOST_TILE_ELEMENTS);
}

static bool build_with_buffers(const KernelRequest *request, const VectorProblem *problem,
                               const Schedule *forced, BuiltKernel *built, bool *has_short_rows,
                               Error *error) {
    int64_t most = vector_most_elements(request->chip, problem, forced->buffers);
    for (int64_t tried = INT64_MAX;;) {
        VectorTiling tiling = vector_choose(request, problem, forced, most);
        int64_t elements = tiling.elements;
        if (elements == 0)
            return tried == INT64_MAX && refuse_tiles(forced, error);
        if (forced->tile > 0 && elements > max_i64(forced->tile, vector_lane_unit(problem)))
            return error_set(error, ERROR_INPUT,
                             "tile=%" PRId64 " is below this kernel's smallest tile, %" PRId64,
                             forced->tile, elements);
        if (elements >= tried)
            return false;
        if (finish(request, problem, &tiling, forced, built, error)) {
            *has_short_rows = tiling.has_short_rows;
            built->schedule = tiling.schedule;
            built->estimated_cycles = tiling.estimated_cycles;
            return true;
        }
        if (error->kind != ERROR_CAPACITY)
            return false;
        tried = elements;
        most = elements * 7 / 8;
    }
}

static bool build_best(const KernelRequest *request, const VectorProblem *problem,
                       BuiltKernel *built, Error *error) {
    Schedule forced = request->forced;
    if (!family_check_cores(&forced, chip_vector_units(request->chip), error))
        return false;
    if (forced.tile > MOST_TILE_ELEMENTS)
        return error_set(error, ERROR_INPUT,
                         "tile=%" PRId64
                         " is above the limit of %d elements: one copy of it takes %" PRId64
                         " bytes of UB, and the core has %" PRId64,
                         forced.tile, MOST_TILE_ELEMENTS,
                         forced.tile * dtype_bytes(problem->work_type), request->chip->ub_size);
    bool has_short_rows = false;
    if (forced.buffers > 0)
        return build_with_buffers(request, problem, &forced, built, &has_short_rows, error);
    forced.buffers = 2;
    bool has_two = build_with_buffers(request, problem, &forced, built, &has_short_rows, error);
    /* One buffer leaves room for a larger tile, which spends less time between instructions. */
    bool may_gain = vector_frees_buffers_early(problem) &&
                    vector_tile_elements(problem, problem->domain.extent) >
                        MANY_ROUNDS * built->schedule.tile * built->block_dim;
    /* A formula of many terms takes so long that it can afford to wait for its loads. */
    may_gain |= problem->formula.count >= MANY_TERMS &&
                vector_tile_elements(problem, problem->domain.extent) >
                    built->schedule.tile * built->block_dim;
    /* It may also hold whole rows, or at least make longer chunks of them. */
    may_gain |= has_two && built->schedule.tile < vector_reduced_elements(&problem->domain) &&
                vector_sweeps(request->scratch, request->chip, problem, NULL, 0).count > 1;
    /* Strips need a tile of some size before their runs join. */
    may_gain |= has_short_rows &&
                vector_tile_elements(problem, problem->domain.extent) > built->schedule.tile;
    if (has_two && !may_gain)
        return true;
    BuiltKernel single = {0};
    forced.buffers = 1;
    if (!build_with_buffers(request, problem, &forced, &single, &has_short_rows, error))
        return has_two;
    if (!has_two || single.estimated_cycles < built->estimated_cycles)
        *built = single;
    return true;
}

static int64_t estimate(const KernelRequest *request, const void *problem) {
    return vector_choose(request, problem, &request->forced, 0).estimated_cycles;
}

/* Every schedule pays alike for writing back earlier kernels' lines. Behind that cost a slow
 * schedule would seem as good as any, and the tasks that share the kernel may not all have it. */
static bool vector_build(const KernelRequest *request, const void *problem, BuiltKernel *built,
                         Error *error) {
    KernelRequest clean = *request;
    clean.residency.dirty_share = 0;
    if (!build_best(&clean, problem, built, error))
        return false;
    KernelRequest chosen = *request;
    chosen.forced = built->schedule;
    if (request->residency.dirty_share > 0)
        built->estimated_cycles = estimate(&chosen, problem);
    return true;
}

const FamilySearch vector_search = {vector_build, vector_identify, vector_list,
                                    .estimate = estimate, .vary = vector_vary};
