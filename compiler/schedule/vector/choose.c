/* Choosing a vector kernel's tile and cores by estimate. For each of a falling series of budgets, a
 * tile grows greedily from the smallest legal one, along whichever dimension has the shortest runs
 * in GM. Where the best of those tiles moves or computes short rows, tiles in strips compete with
 * it, along each dimension in turn. */
#include "compiler/schedule/vector/vector.h"

#include <stdlib.h>

enum {
    SMALLEST_TRIED_TILE = 256,
    SHORTEST_SHARED_RUN = 128, /* elements */
    MOST_SHARING_ROWS = 4,
    SHORTEST_SHARED_CHUNK = 1024,
    /* Sharing may give a core one row in this many more than its fair part. */
    UNEVEN_SHARE = 32,
    SHORT_REDUCTION = 64,
    STRIPS_MARGIN = 10, /* strips must gain one part in this many */
};

typedef struct {
    const KernelRequest *request;
    const VectorProblem *problem;
    const Schedule *forced;
    int64_t most_elements;
    VectorTiling best;
} Chooser;

typedef struct {
    const Chip *chip;
    const VectorProblem *problem;
    VectorTiling *tiling;
    int lane_dim;
    int64_t granule[TILE_MAX_DIMS]; /* each extent of the tile is a multiple of this */
    int64_t most[TILE_MAX_DIMS];
} TileShaper;

static void find_row_granules(TileShaper *s) {
    const VectorProblem *problem = s->problem;
    const Domain *domain = &problem->domain;
    s->granule[s->lane_dim] = vector_lane_unit(problem);
    if (problem->pairs_groups && domain->split_outer != NO_DIM)
        s->granule[domain->split_outer] = 2;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        int run_dim = vector_run_dim(domain, operand);
        if (run_dim != NO_DIM && operand->stride[s->lane_dim] != 0 &&
            !vector_is_paired(problem, operand))
            s->granule[run_dim] =
                max_i64(s->granule[run_dim], BLOCK_BYTES / dtype_bytes(operand->storage));
    }
}

/* The output's runs should be whole blocks. Strips lie in one run only if each starts a block,
 * which is worth a longer strip wherever the budget allows it. */
static void find_strip_granules(TileShaper *s, int64_t budget) {
    const Chip *chip = s->chip;
    const VectorProblem *problem = s->problem;
    const Domain *domain = &problem->domain;
    int64_t block = BLOCK_BYTES / dtype_bytes(problem->output.storage);
    for (int d = 0; d < domain->rank; d++) {
        int64_t stride = problem->output.stride[d];
        s->granule[d] = stride > 0 && stride < block ? block / gcd_i64(block, stride) : 1;
    }
    s->granule[s->lane_dim] = STRIP_LANES;
    int64_t others = 1;
    for (int d = 0; d < problem->domain.rank; d++)
        others *= d == s->lane_dim ? 1 : min_i64(s->granule[d], problem->domain.extent[d]);
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        int64_t stride = llabs(operand->stride[s->lane_dim]);
        int64_t granule = STRIP_LANES * (STRIP_LANES / gcd_i64(STRIP_LANES, stride));
        bool fits = stride * dtype_bytes(operand->storage) < LONG_RUN_BYTES &&
                    granule * max_i64(stride, others) <= budget;
        /* A reduction's result matters too, if it is not tiny and no core would go idle for it. */
        bool matters = vector_is_major(domain, operand) ||
                       (domain->extent[s->lane_dim] >= granule * chip_vector_units(chip) &&
                        vector_elements(domain, operand, domain->extent) * SHORT_REDUCTION >=
                            vector_elements(domain, NULL, domain->extent));
        bool is_needed = i == problem->input_count && stride < block && !chip->has_aligned_copy &&
                         (problem->output.stride[domain->rank - 1] == stride ||
                          vector_needs_strips(chip, problem));
        if (is_needed || (fits && matters && s->tiling->aligns_strips))
            s->granule[s->lane_dim] = max_i64(s->granule[s->lane_dim], granule);
    }
}

static TileShaper smallest_tile(const Chooser *c, int64_t budget, VectorTiling *tiling) {
    const VectorProblem *problem = c->problem;
    const Domain *domain = &problem->domain;
    bool has_strips = tiling->strip_dim != NO_DIM;
    TileShaper s = {c->request->chip, problem, tiling,
                    has_strips ? tiling->strip_dim : domain->rank - 1};
    for (int d = 0; d < domain->rank; d++)
        s.granule[d] = 1;
    if (has_strips)
        find_strip_granules(&s, budget);
    else
        find_row_granules(&s);
    for (int d = 0; d < domain->rank; d++) {
        s.most[d] = domain->extent[d];
        bool stays_whole = !tiling->streams && domain_reduces(domain, d);
        tiling->size[d] =
            stays_whole ? domain->extent[d] : min_i64(s.granule[d], domain->extent[d]);
    }
    return s;
}

/* The bytes that lie together in GM; strips also bridge gaps. `next` gets the dimension that would
 * lengthen that run, or NO_DIM. */
static int64_t run_bytes(const TileShaper *s, const Operand *operand, int *next) {
    const int64_t *size = s->tiling->size;
    int64_t run = 1;
    for (unsigned dims = vector_strided_dims(operand);; dims &= ~(1U << *next)) {
        int d = vector_innermost(operand, dims);
        bool continues = d != NO_DIM && (s->tiling->strip_dim == NO_DIM
                                             ? operand->stride[d] == run
                                             : vector_bridges(s->chip, operand, run, d));
        *next = continues ? d : NO_DIM;
        run += continues ? (size[d] - 1) * llabs(operand->stride[d]) : 0;
        if (!continues || size[d] < s->problem->domain.extent[d])
            return run * dtype_bytes(operand->storage);
    }
}

/* Lengthens the shortest run in GM, or else grows from the inside out. */
static int dim_to_grow(const TileShaper *s) {
    const Domain *domain = &s->problem->domain;
    int best = NO_DIM;
    int64_t shortest = INT64_MAX;
    for (int i = 0; i <= s->problem->input_count; i++) {
        const Operand *operand = vector_operand(s->problem, i);
        int next;
        int64_t run = run_bytes(s, operand, &next);
        if (next != NO_DIM && s->tiling->size[next] < s->most[next] && run < shortest &&
            vector_is_major(domain, operand)) {
            best = next;
            shortest = run;
        }
    }
    for (int d = domain->rank - 1; d >= 0 && best == NO_DIM; d--) {
        if (s->tiling->size[d] < s->most[d])
            best = d;
    }
    return best;
}

static void grow_tile(const TileShaper *s, int64_t budget) {
    const Domain *domain = &s->problem->domain;
    int64_t *size = s->tiling->size;
    for (int d = dim_to_grow(s); d != NO_DIM; d = dim_to_grow(s)) {
        int64_t others = 1;
        for (int other = 0; other < domain->rank; other++) {
            if (other != d)
                others *= round_up(size[other], other == s->lane_dim ? s->granule[other] : 1);
        }
        int64_t room = budget / others / s->granule[d] * s->granule[d];
        if (s->tiling->strip_dim != NO_DIM && d != s->lane_dim &&
            budget / others >= domain->extent[d])
            room = domain->extent[d];
        int64_t grown = min_i64(min_i64(2 * size[d], room), s->most[d]);
        if (grown <= size[d])
            return;
        size[d] = grown;
    }
}

/* Without the aligned copy, an exact store needs a block or more in every tile's run. A last tile
 * with less borrows steps from the tile before it. Returns false if that tile has none to spare. */
static bool lengthen_last_run(const Chip *chip, const VectorProblem *problem,
                              VectorTiling *tiling) {
    const Domain *domain = &problem->domain;
    tiling->least_steps = 0;
    if (chip->has_aligned_copy || (tiling->strip_dim == NO_DIM && !problem->stores_exactly))
        return true;
    TileShape shape = vector_tiling_shape(problem, tiling);
    Footprint f = vector_footprint(chip, domain, &problem->output, &shape, true);
    if (!vector_stores_exactly(problem, &f, &shape))
        return true;
    int64_t block = BLOCK_BYTES / dtype_bytes(problem->output.storage);
    for (int d = 0; d < domain->rank; d++) {
        int64_t last = (domain->extent[d] - 1) % tiling->size[d] + 1;
        /* Only the run's outermost dimension can be cut. */
        if ((f.run_dims >> d & 1U) && last < domain->extent[d] && last * f.stride[d] < block) {
            tiling->short_dim = d;
            tiling->least_steps = ceil_div(block, f.stride[d]);
            return tiling->size[d] + last >= 2 * tiling->least_steps && !domain_reduces(domain, d);
        }
    }
    return vector_run_elements(&f, domain, &shape) >= block;
}

/* The rows that a swept tile takes together, so that they share each load of an operand such as a
 * norm's weights. More rows make shorter chunks, and may load the cores unevenly. */
static int64_t rows_to_share(const Chip *chip, const VectorProblem *problem, int64_t budget) {
    const Domain *domain = &problem->domain;
    int row_dim = domain->rank - 2;
    if (row_dim < 0 || domain->reduced != 1U << (row_dim + 1))
        return 1;
    bool shares = false;
    for (int i = 0; i < problem->input_count; i++)
        shares |=
            problem->input[i].stride[row_dim] == 0 && problem->input[i].stride[row_dim + 1] != 0;
    int64_t all_rows = vector_elements(domain, NULL, domain->extent) / domain->extent[row_dim + 1];
    int64_t cores = chip_vector_units(chip);
    int64_t fair = ceil_div(all_rows, cores);
    int64_t rows = shares ? min_i64(MOST_SHARING_ROWS, domain->extent[row_dim]) : 1;
    while (rows > 1 && (rows * SHORTEST_SHARED_CHUNK > budget ||
                        round_up(fair, rows) > fair + fair / UNEVEN_SHARE))
        rows--;
    return rows;
}

/* The cores cannot share a reduction, so a chunk must leave enough of the results for each of them.
 * It gives up the innermost dimension of those, which would otherwise grow first. */
static void leave_results_for_all(const Chip *chip, TileShaper *s) {
    const Domain *domain = &s->problem->domain;
    const int64_t *size = s->tiling->size;
    int d = s->lane_dim;
    int64_t least = s->tiling->strip_dim == NO_DIM ? SHORTEST_SHARED_RUN : 1;
    for (; d >= 0 && domain_reduces(domain, d); d--)
        least = ceil_div(least, domain->extent[d]);
    if (d < 0)
        return;
    int64_t others = vector_tile_count(domain, size) / ceil_div(domain->extent[d], size[d]);
    int64_t share = ceil_div(domain->extent[d], ceil_div(chip_vector_units(chip), others));
    s->most[d] = min_i64(round_up(share, round_up(least, s->granule[d])), domain->extent[d]);
}

/* Without the aligned copy, the runs of a side result must be safe to fill up. */
static bool can_store_sides(const Chip *chip, const VectorProblem *problem,
                            const VectorTiling *tiling) {
    unsigned sides = chip->has_aligned_copy ? 0 : formula_stored_operands(&problem->formula);
    for (int i = 0; sides >> i; i++) {
        VectorProblem side = vector_ending_at(problem, i);
        TileShape shape = vector_tiling_shape(problem, tiling);
        Footprint f = vector_footprint(chip, &side.domain, &side.output, &shape, true);
        if ((sides >> i & 1U) && vector_stores_exactly(&side, &f, &shape))
            return false;
    }
    return true;
}

/* Returns false if the chip cannot store the tile. */
static bool shape_tile(const Chooser *c, int64_t budget, int64_t least_rows, VectorTiling *tiling) {
    const Chip *chip = c->request->chip;
    const Domain *domain = &c->problem->domain;
    TileShaper s = smallest_tile(c, budget, tiling);
    int64_t *size = tiling->size;
    if (tiling->streams)
        leave_results_for_all(chip, &s);
    if (least_rows > 1)
        size[domain->rank - 2] = max_i64(size[domain->rank - 2], least_rows);
    grow_tile(&s, budget);

    /* A reduction takes whole repeats most quickly. */
    int lanes = s.lane_dim;
    int64_t repeat = max_i64(REPEAT_BYTES / dtype_bytes(c->problem->work_type), s.granule[lanes]);
    if (domain_reduces(domain, lanes) && size[lanes] < domain->extent[lanes] &&
        size[lanes] >= repeat) {
        s.granule[lanes] = repeat;
        size[lanes] -= size[lanes] % repeat;
    }

    bool has_cut = false;
    for (int d = domain->rank - 1; d >= 0; d--) {
        /* Even tiles waste the least on the last tile, but long rows should stay whole lines. */
        int64_t even = ceil_div(domain->extent[d], ceil_div(domain->extent[d], size[d]));
        bool is_long_row =
            d == domain->rank - 1 && size[d] % SMALLEST_TRIED_TILE == 0 && d != tiling->strip_dim;
        size[d] =
            min_i64(round_up(even, is_long_row ? SMALLEST_TRIED_TILE : s.granule[d]), size[d]);
        if (domain_reduces(domain, d) && size[d] < domain->extent[d]) {
            size[d] = has_cut ? 1 : size[d];
            has_cut = true;
        }
    }
    tiling->streams = has_cut;
    if (tiling->strip_dim != NO_DIM) {
        /* Strips that lie a multiple of four blocks apart would meet in the banks. */
        int64_t granules = ceil_div(size[s.lane_dim], s.granule[s.lane_dim]);
        bool would_meet = granules % 4 == 0 && size[s.lane_dim] < domain->extent[s.lane_dim];
        size[s.lane_dim] = (granules - would_meet) * s.granule[s.lane_dim];
    }
    return lengthen_last_run(chip, c->problem, tiling) && can_store_sides(chip, c->problem, tiling);
}

/* Reshapes the tile to take its reductions in chunks. `count` gets the sweeps that this needs. */
static bool shape_chunk(const Chooser *c, int64_t budget, VectorTiling *tiling, int *count) {
    const Chip *chip = c->request->chip;
    tiling->streams = true;
    bool is_legal = shape_tile(c, budget, 1, tiling);
    Sweeps sweeps = vector_sweeps(c->request->scratch, chip, c->problem, tiling->size,
                                  tiling->schedule.buffers);
    *count = sweeps.count;
    if (!tiling->streams || tiling->strip_dim != NO_DIM || (sweeps.keeps && !tiling->shares_rows))
        return is_legal;
    return shape_tile(c, budget, rows_to_share(chip, c->problem, budget), tiling);
}

/* Of tiles that are too large, the smallest has the best chance to fit. */
static bool is_better(const VectorTiling *tiling, const VectorTiling *best) {
    if (best->elements == 0 || tiling->is_too_large != best->is_too_large)
        return best->elements == 0 || best->is_too_large;
    if (tiling->is_too_large && tiling->elements != best->elements)
        return tiling->elements < best->elements;
    /* Strips make more work for the vector unit, so a gain within the estimate's error is none. */
    bool is_rival = tiling->strip_dim != NO_DIM && best->strip_dim == NO_DIM;
    return tiling->estimated_cycles + (is_rival ? tiling->estimated_cycles / STRIPS_MARGIN : 0) <
           best->estimated_cycles;
}

static void try_cores(Chooser *c, VectorTiling tiling) {
    const Chip *chip = c->request->chip;
    VectorCost cost = vector_cost(c->request, c->problem, &tiling);
    /* A line that bypasses L2 would be fetched again for each burst that has a part of it. */
    if (cost.shares_lines && tiling.schedule.bypass == SWITCH_ON && c->forced->bypass == 0) {
        tiling.schedule.bypass = SWITCH_OFF;
        cost = vector_cost(c->request, c->problem, &tiling);
    }
    for (int64_t cores = min_i64(cost.tiles, chip_vector_units(chip)); cores >= 1;
         cores = cores * 3 / 4) {
        /* The fewest cores that need no more rounds. */
        tiling.schedule.cores =
            c->forced->cores ? c->forced->cores : ceil_div(cost.tiles, ceil_div(cost.tiles, cores));
        int64_t slots = cost.tiles > tiling.schedule.cores ? tiling.schedule.buffers : 1;
        tiling.is_too_large = tiling.elements > c->most_elements ||
                              slots * cost.slot_bytes + cost.transposed_bytes > chip->ub_size;
        tiling.estimated_cycles = vector_estimate(&cost, tiling.schedule.cores);
        if (is_better(&tiling, &c->best))
            c->best = tiling;
    }
}

static int64_t elements_of(const VectorProblem *problem, const VectorTiling *tiling) {
    return tiling->strip_dim == NO_DIM ? vector_tile_elements(problem, tiling->size)
                                       : vector_elements(&problem->domain, NULL, tiling->size);
}

bool vector_crowds_l2(const KernelRequest *request, const VectorProblem *problem) {
    return request->residency.is_streamed ||
           !residency_outlasts(request->chip, vector_total_bytes(problem));
}

static void try_shape(Chooser *c, VectorTiling tiling, int64_t budget) {
    const VectorProblem *problem = c->problem;
    int strip_dim = tiling.strip_dim;
    bool is_legal = shape_tile(c, budget, 1, &tiling);
    int sweeps = 1;
    if (elements_of(problem, &tiling) > budget && problem->domain.reduced) {
        is_legal = shape_chunk(c, budget, &tiling, &sweeps);
        /* Sweeping a row several times only adds work to a kernel that can hold the row. */
        if (sweeps > 1 && c->best.elements > 0 && !c->best.streams &&
            c->best.strip_dim == strip_dim)
            return;
        if (sweeps > MOST_SWEEPS) {
            tiling.streams = false;
            is_legal = shape_tile(c, budget, 1, &tiling);
        }
    }
    tiling.elements = elements_of(problem, &tiling);
    tiling.schedule.tile = max_i64(budget, tiling.elements);
    if (strip_dim != NO_DIM)
        tiling.schedule.strips = SWITCH_ON;
    /* Later sweeps should find the row in L2. */
    bool is_read_once = sweeps == 1 || !tiling.streams;
    bool crowds_l2 = vector_crowds_l2(c->request, problem);
    if (c->forced->bypass == 0)
        tiling.schedule.bypass = is_read_once && crowds_l2 ? SWITCH_ON : SWITCH_OFF;
    if (is_legal)
        try_cores(c, tiling);
}

/* Strips that do not start a block each take more bursts, but leave more room for other dimensions.
 * Swept rows that share their loads are likewise a rival to a row that is kept in UB. */
static void try_budget(Chooser *c, int strip_dim, int64_t budget) {
    VectorTiling tiling = {.strip_dim = strip_dim, .aligns_strips = true, .schedule = *c->forced};
    try_shape(c, tiling, budget);
    tiling.aligns_strips = false;
    tiling.shares_rows = true;
    if (strip_dim != NO_DIM || vector_reduced_elements(&c->problem->domain) > budget)
        try_shape(c, tiling, budget);
}

static void try_budgets(Chooser *c, int strip_dim) {
    if (c->forced->tile > 0) {
        try_budget(c, strip_dim, c->forced->tile);
        return;
    }
    const Domain *domain = &c->problem->domain;
    int64_t whole = vector_tile_elements(c->problem, domain->extent);
    if (strip_dim != NO_DIM)
        whole = vector_elements(domain, NULL, domain->extent) / domain->extent[strip_dim] *
                round_up(domain->extent[strip_dim], STRIP_LANES * STRIP_LANES);
    int64_t budget = min_i64(c->most_elements, round_up(whole, SMALLEST_TRIED_TILE));
    do {
        /* Whole repeats, and so whole lines of GM. */
        if (budget > SMALLEST_TRIED_TILE)
            budget -= budget % SMALLEST_TRIED_TILE;
        try_budget(c, strip_dim, budget);
        budget = budget * 3 / 4;
    } while (budget >= SMALLEST_TRIED_TILE);
}

/* Whether the lanes are short and wasted, or some operand moves in needlessly short bursts. */
static bool has_short_rows(const Chip *chip, const VectorProblem *problem,
                           const VectorTiling *tiling) {
    const Domain *domain = &problem->domain;
    TileShape shape = vector_tiling_shape(problem, tiling);
    int64_t lanes = domain->extent[shape.lane_dim];
    if (lanes * dtype_bytes(problem->work_type) < 2 * REPEAT_BYTES && domain->rank > 1 &&
        (lanes % vector_lane_unit(problem) != 0 || domain_reduces(domain, shape.lane_dim)))
        return true;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        bool is_stored =
            i == problem->input_count || (formula_stored_operands(&problem->formula) >> i & 1U);
        Footprint f = vector_footprint(chip, domain, operand, &shape, is_stored);
        TileBursts bursts = vector_bursts(domain, operand, &shape, &f);
        if (bursts.count >= STRIP_LANES && bursts.length < LONG_RUN_BYTES)
            return true;
    }
    return false;
}

VectorTiling vector_choose(const KernelRequest *request, const VectorProblem *problem,
                           const Schedule *forced, int64_t most_elements) {
    Chooser c = {request, problem, forced, forced->tile > 0 ? forced->tile : most_elements};
    if (forced->strips != SWITCH_ON && !vector_needs_strips(request->chip, problem))
        try_budgets(&c, NO_DIM);
    if (forced->strips == SWITCH_OFF || (c.best.elements > 0 && !c.best.is_too_large &&
                                         !has_short_rows(request->chip, problem, &c.best)))
        return c.best;
    for (int d = problem->domain.rank - 1; d >= 0; d--) {
        if (vector_can_strip(problem, d))
            try_budgets(&c, d);
    }
    c.best.has_short_rows = true;
    return c.best;
}
