/* A chain is two products in one cube kernel. The result of the first product is the left operand
 * of the second.
 *
 * The second product keeps that operand resident in L1. Where it would load a tile of rows, the
 * core computes the rows instead, so they never reach GM. The chain's schedule is that of the
 * second product. The first gets the same rows, and the best tiles that the rest of the core
 * allows.
 *
 * Each product is scheduled as a cube kernel of its own, on a chip with half of the core's buffers.
 * The search is over the rows of the tile that the two share. */
#include "compiler/schedule/cube/kernel.h"
#include "isa/cost.h"

#include <math.h>

/* Eighths of L1 for the second product, which holds the first product's result. */
enum {
    SECOND_L1_SHARE = 5
};

typedef struct {
    Schedule first, second;
    int64_t estimate;
} ChainSchedule;

/* How far the second product's arguments lie from their usual numbers. */
static int argument_shift(const ChainProblem *problem) {
    return problem->first.epilogue.first_argument + problem->first.epilogue.input_count - 1;
}

static int64_t half_of(int64_t bytes, int64_t unit) {
    return bytes / 2 / unit * unit;
}

/* The core as one of the two products may use it. */
static Chip share_of(const Chip *chip) {
    Chip share = *chip;
    share.l0a_size = half_of(chip->l0a_size, FRACTAL_BYTES);
    share.l0b_size = half_of(chip->l0b_size, FRACTAL_BYTES);
    share.l0c_size = half_of(chip->l0c_size, FRACTAL_BYTES);
    share.bt_size = half_of(chip->bt_size, BLOCK_BYTES);
    share.ub_size = half_of(chip->ub_size, BLOCK_BYTES);
    share.l1_size = chip->l1_size / 8 * SECOND_L1_SHARE;
    return share;
}

static int64_t batches_of(const CubeProblem *problem) {
    return family_batches(problem->batch_rank, problem->batch, NULL);
}

/* The most tiles of rows that one core computes. A core's run of items may start in the middle of a
 * tile. */
static int64_t most_panels(const CubeProblem *second, const Schedule *schedule) {
    int64_t uses = ceil_div(second->n, schedule->l1[TILE_N]);
    int64_t items = batches_of(second) * ceil_div(second->m, schedule->l1[TILE_M]) * uses;
    int64_t most = 0;
    for (int64_t core = 0; core < schedule->cores; core++)
        most = max_i64(most, ceil_div((core + 1) * items / schedule->cores, uses) -
                                 core * items / schedule->cores / uses);
    return most;
}

/* What the first product has to fetch from DRAM, once for all cores. */
static double cold_bytes(const CubeProblem *first, Residency residency) {
    int64_t a = first->m * first->k;
    if (first->a.format == MATRIX_IMAGE)
        a = first->image.height * first->image.width * first->k /
            (first->image.window.size[0] * first->image.window.size[1]);
    int64_t elements = (residency_has(residency, CUBE_A) ? 0 : batches_of(first) * a) +
                       (residency_has(residency, CUBE_B) ? 0 : first->k * first->n);
    return (double)(elements * dtype_bytes(first->type));
}

/* Schedules one tile of rows of the first product on one core, which has its share of L2's
 * bandwidth. */
static bool choose_first(const KernelRequest *request, const ChainProblem *problem,
                         ChainSchedule *pair, Error *error) {
    Chip alone = share_of(request->chip);
    alone.l1_size = request->chip->l1_size - alone.l1_size;
    alone.l2_bandwidth /= (double)pair->second.cores;
    if (alone.l2_size == 0)
        alone.dram_bandwidth /= (double)pair->second.cores;
    alone.core_count = 1;
    alone.launch_ns = alone.launch_core_ns = 0;
    CubeProblem tile = problem->first;
    tile.batch_rank = 0;
    tile.m = min_i64(tile.m, pair->second.l1[TILE_M]);

    KernelRequest own = {request->scratch, request->scratch, &alone, .residency = {UINT32_MAX}};
    own.forced = (Schedule){{pair->second.l1[TILE_M]},
                            .resident = RESIDENT_NONE,
                            .splitk = 1,
                            .preload = SWITCH_OFF,
                            .buffers = min_i64(pair->second.buffers, 2),
                            .cores = 1};
    Candidate chosen;
    if (!cube_choose(&own, &tile, &chosen, NULL, error))
        return error_at(error, "in its share of a core");
    pair->first = chosen.schedule;

    /* The result stays in L1, so neither product waits for GM in between. */
    Memory memory = family_memory(request->chip);
    double each = (double)chosen.estimate - memory.write_latency - memory.l2_latency;
    double computing = (double)most_panels(&problem->second, &pair->second) * each;
    double fetching = cold_bytes(&problem->first, request->residency) / memory.dram_rate;
    /* Weights that L2 cannot hold are fetched again for each tile of rows. */
    double weights = (double)((tile.k * tile.n + problem->second.k * problem->second.n) *
                              dtype_bytes(tile.type));
    if (weights > memory.l2_size)
        fetching +=
            weights * (double)(most_panels(&problem->second, &pair->second) - 1) / memory.dram_rate;
    /* Without an L2, the tile's own estimate has paid DRAM for every load. */
    if (alone.l2_size == 0)
        fetching = 0;
    if (fetching > 0)
        computing += memory.dram_latency - memory.l2_latency;
    pair->estimate += (int64_t)hypot(computing, fetching);
    return true;
}

static bool choose_pair(const KernelRequest *request, const ChainProblem *problem, Schedule forced,
                        ChainSchedule *pair, Error *error) {
    const CubeProblem *first = &problem->first;
    if (first->a.format == MATRIX_IMAGE && forced.l1[TILE_M] < first->image.out_width)
        return error_set(error, ERROR_CAPACITY,
                         "a chain's tile needs a whole row of the convolution's output");
    Chip share = share_of(request->chip);
    KernelRequest own = *request;
    own.chip = &share;
    own.residency.arguments =
        request->residency.arguments >> argument_shift(problem) | 1U << CUBE_A;
    own.forced = forced;
    own.forced.resident = RESIDENT_A;
    own.forced.chain = 0;
    /* A third buffer would leave the first product without flags. */
    if (forced.buffers == 0)
        own.forced.buffers = 2;
    Candidate chosen;
    if (!cube_choose(&own, &problem->second, &chosen, NULL, error))
        return error_at(error, "in its share of a core");
    *pair = (ChainSchedule){.second = chosen.schedule, chosen.estimate};
    pair->second.chain = SWITCH_ON;
    return choose_first(request, problem, pair, error);
}

static void consider(const KernelRequest *request, const ChainProblem *problem, Schedule forced,
                     ChainSchedule *best, Candidates *all, Error *error) {
    ChainSchedule pair;
    if (!choose_pair(request, problem, forced, &pair, error))
        return;
    if (all)
        vec_push(request->arena, all, (Candidate){pair.second, pair.estimate});
    if (best->estimate == 0 || pair.estimate < best->estimate)
        *best = pair;
}

/* With fewer tiles of rows than cores, several cores may each compute the same tile. */
static void consider_cores(const KernelRequest *request, const ChainProblem *problem,
                           Schedule forced, ChainSchedule *best, Candidates *all, Error *error) {
    const CubeProblem *second = &problem->second;
    int64_t available = request->chip->core_count;
    int64_t panels = batches_of(second) * ceil_div(second->m, forced.l1[TILE_M]);
    bool is_open = forced.cores == 0;
    if (is_open)
        forced.cores = ceil_div(panels, ceil_div(panels, available));
    consider(request, problem, forced, best, all, error);
    int64_t sharers = min_i64(available / panels, ceil_div(second->n, FRACTAL_ROWS));
    if (is_open && sharers > 1) {
        forced.cores = panels * sharers;
        consider(request, problem, forced, best, all, error);
    }
}

/* Tries tiles from the largest down, until a smaller tile brings no gain. */
static bool choose(const KernelRequest *request, const ChainProblem *problem, ChainSchedule *best,
                   Candidates *all, Error *error) {
    const CubeProblem *second = &problem->second;
    Schedule forced = request->forced;
    *best = (ChainSchedule){0};
    if (!schedule_allows_chain(&forced))
        return error_set(
            error, ERROR_INPUT,
            "chain=1 needs resident=a, order=mn, swizzle=1, splitk=1, preload=0, no block, and "
            "mixed=1 for an epilogue on separate vector cores");
    if (forced.l1[TILE_M] > 0 || forced.l0[TILE_M] > 0) {
        forced.l1[TILE_M] = forced.l1[TILE_M] > 0 ? forced.l1[TILE_M] : forced.l0[TILE_M];
        consider_cores(request, problem, forced, best, all, error);
        return best->estimate > 0;
    }
    for (int64_t most = 256; most >= FRACTAL_ROWS; most /= 2) {
        int64_t tiles = ceil_div(second->m, most);
        int64_t rows = round_up(ceil_div(second->m, tiles), FRACTAL_ROWS);
        if (rows == forced.l1[TILE_M])
            continue;
        forced.l1[TILE_M] = rows;
        Error later;
        int64_t before = best->estimate;
        bool is_too_narrow = problem->first.a.format == MATRIX_IMAGE &&
                             rows < problem->first.image.out_width && most < 256;
        consider_cores(request, problem, forced, best, all, is_too_narrow ? &later : error);
        if (!all && before > 0 && best->estimate == before)
            break;
    }
    return best->estimate > 0;
}

static bool chain_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                        Error *error) {
    const ChainProblem *problem = subject;
    ChainSchedule pair;
    if (!family_check_cores(&request->forced, request->chip->core_count, error) ||
        !choose(request, problem, &pair, NULL, error))
        return false;
    Chip share = share_of(request->chip);
    CubeProblem second = problem->second;
    second.epilogue.first_argument += argument_shift(problem);
    CubeKernel producer = {.problem = &problem->first,
                           pair.first,
                           cube_geometry(&share, &problem->first, &pair.first)};
    CubeKernel c = {.problem = &second,
                    pair.second,
                    cube_geometry(&share, &second, &pair.second),
                    .first_argument = argument_shift(problem),
                    .producer = &producer};
    built->estimated_cycles = pair.estimate;
    return cube_finish(request, &share, &c, built, error);
}

static void identify(Arena *arena, const void *subject, KernelIdentity *identity) {
    const ChainProblem *problem = subject;
    KernelIdentity first;
    cube_identify(arena, &problem->first, &first);
    cube_identify(arena, &problem->second, identity);
    identity->kind = arena_printf(arena, "%s+%s", first.kind, identity->kind);
}

static void list(const KernelRequest *request, const void *problem, Candidates *all) {
    choose(request, problem, &(ChainSchedule){0}, all, &(Error){0});
}

const FamilySearch chain_search = {chain_build, identify, list, list};
