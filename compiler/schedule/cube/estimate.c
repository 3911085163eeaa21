/* The estimate of a cube schedule is a bottleneck analysis of the busiest core.
 *
 * A slice of K takes as long as the slowest of the cube, the loads, and the round trip of a slot in
 * L1. A tile takes its slices, and whatever part of its drain holds up the next tile. The kernel
 * takes its first load, its tiles and its last drain, unless L2 or DRAM needs longer. How the cores
 * contend for memory is modelled only coarsely, since the judge simulates it. */
#include "compiler/schedule/cube/traffic.h"
#include "isa/routes.h"

#include <math.h>

enum {
    /* The scalar unit's instructions around each slice of K. */
    SLICE_ISSUE_CYCLES = 30,
    /* The same for stream-K, which must also find each slice's tile. */
    STREAMED_SLICE_ISSUE_CYCLES = 90,
    /* Places in the vector queue for each chunk of an epilogue, besides its arithmetic. */
    CHUNK_ENTRIES = 5,
};

/* These four were fitted to the simulator. */

/* After this many slices, cores that started together are halfway out of step. */
static const double DRIFT_SLICES = 4;
/* The most that L2 is loaded, on average, while a core's requests are under way. */
static const double USUAL_L2_LOAD = 0.75;
/* The share of L2's time that a kernel loses even when L2 is not its limit. */
static const double L2_CONTENTION = 0.03;
/* The same for the scalar unit's time when a memory is the limit. Without it, the shortest slices
 * would win by a hair, and take several times the instructions. */
static const double ISSUE_CONTENTION = 0.1;

/* The times of the L0 steps of one slice of K. */
typedef struct {
    double all;
    double mad;     /* of one step */
    double lead_in; /* what the slice takes beyond `all`, from its arrival in L1 */
    double queued;  /* how many slices the scalar unit can run ahead */
} SliceTimes;

/* The times of taking a tile's sums out, counted from the start of the drain. */
typedef struct {
    double busy;    /* of the slowest pipe */
    double held;    /* until L0C is free */
    double blocked; /* until the scalar unit has issued the whole drain */
    double total;
} Drain;

/* MTE2's time for some loads. */
typedef struct {
    double busy, latency;
    double window;    /* how long their requests would fill the window of requests in flight */
    double own, dram; /* `busy` if DRAM had no limit, and if only DRAM had one */
} Fetch;

typedef struct {
    CubeTraffic traffic;
    SliceTimes steps;
    Drain drain;
    double slices; /* of a tile, on one core */
    double depth;  /* how many slices can be under way at once */
    /* For each operand, the share of a panel that staggered cores fetch in different parts. */
    double spread[2];
    /* How many places in K the cores are at: those that share a panel of each operand, and all. */
    double starts[2], all_starts;
} Estimate;

static double slice_issue_cycles(const Schedule *schedule) {
    return schedule->streamk == SWITCH_ON ? STREAMED_SLICE_ISSUE_CYCLES : SLICE_ISSUE_CYCLES;
}

static SliceTimes time_steps(const CubeTraffic *t, const L0StepCost *step) {
    const CubeProblem *problem = t->model->problem;
    const int64_t *l1 = t->schedule->l1;
    const int64_t *l0 = t->schedule->l0;
    int64_t along_k = problem->k / l1[TILE_K] * ceil_div(l1[TILE_K], l0[TILE_K]) +
                      ceil_div(problem->k % l1[TILE_K], l0[TILE_K]);
    double count = t->parts * (double)along_k / (double)t->g->slices;
    double k_fill = (double)round_up(problem->k, t->g->c0) /
                    (double)(along_k * round_up(min_i64(l0[TILE_K], problem->k), t->g->c0));
    double fill = t->side[TILE_M] * t->side[TILE_N] / t->parts /
                  (double)(min_i64(l0[TILE_M], problem->m) * min_i64(l0[TILE_N], problem->n));
    double mad = step->mad * k_fill * fill + step->mad_head;
    double load = step->load * k_fill * (1 + fill) / 2 + step->load_head;
    double slots = t->schedule->buffers > 1 ? 2 : 1;
    double each = greater(greater(mad, load), (mad + load + step->latency) / slots);
    each = greater(each, step->issue + slice_issue_cycles(t->schedule) / count);
    return (SliceTimes){count * each, mad, load + step->latency / 2 + mad - each,
                        step->queued / count};
}

/* An epilogue on `elements` of a tile, which reach UB in `arrival` cycles of the vector pipe. */
static Drain time_epilogue(const CubeTraffic *t, double elements, double arrival, double store) {
    const CubeModel *model = t->model;
    const Chip *chip = model->chip;
    Handover handover = cube_handover(chip, model->problem, t->schedule);
    double ring_bytes = (double)handover.ub_ring_bytes;
    double chunk_elements = model->chunk_elements * (1 - ring_bytes / (double)chip->ub_size);
    if (cube_has_narrow_chunks(model->problem))
        chunk_elements =
            lesser(chunk_elements, (double)(handover.own_rows * cube_n_unit(model->problem)));
    double chunks = t->parts * round_above(elements / t->parts / chunk_elements);
    double vector = arrival + elements * model->vector_per_element +
                    chunks * (model->vector_per_chunk + (double)chip->vector_latency);
    double chunk_trip = (vector + store) / chunks + model->memory.write_latency;
    double slots = t->schedule->buffers > 1 ? 2 : 1;
    double busy = greater(greater(vector, store), chunks * chunk_trip / slots);
    double pace = busy / chunks;
    double entries = chunks * (CHUNK_ENTRIES + 2 * (model->problem->epilogue.formula.count - 1));
    return (Drain){busy, greater(vector, busy - slots * pace + vector / chunks),
                   greater(1 - (double)chip->queue_depth / entries, 0) * busy,
                   busy - pace + chunk_trip};
}

static Drain time_drain(const CubeTraffic *t) {
    const Chip *chip = t->model->chip;
    const CubeProblem *problem = t->model->problem;
    const Memory *memory = &t->model->memory;
    double store = memory_store_cycles(memory, &t->store);
    double rows = round_above(t->side[TILE_M] / FRACTAL_ROWS) * FRACTAL_ROWS;
    double columns = round_above(t->side[TILE_N] / FRACTAL_ROWS) * FRACTAL_ROWS;
    if (problem->leaves_through_ub) {
        const VectorProblem *epilogue = &problem->epilogue;
        DType sums = epilogue->formula.count > 1 ? epilogue->work_type : epilogue->output.storage;
        double arrival = rows * columns * dtype_bytes(sums) / (double)chip->path_l0c_to_ub;
        return time_epilogue(t, rows * columns, arrival, store);
    }
    double total = store + memory->write_latency;
    if (!problem->ring_type)
        return (Drain){store, total, 0, total};
    /* The vector cores take the sums from a ring. */
    double share = 1 / (double)route_sharers(chip);
    double addends = t->model->addend_bytes / t->model->result_bytes;
    double load = t->store.bytes * share * (1 + addends) / (double)chip->path_gm_to_ub;
    Drain ring = time_epilogue(t, t->side[TILE_M] * columns * share, 0,
                               t->store.bytes * share / (double)chip->path_ub_to_gm);
    double passing = memory->l2_latency + (double)chip->signal_latency;
    if (cube_handover(chip, problem, t->schedule).ub_ring_bytes > 0) {
        double own_bytes = t->side[TILE_M] * columns * share * dtype_bytes(problem->ring_type);
        store = own_bytes / (double)chip->path_l0c_to_ub;
        total = store + (double)chip->local_latency;
        load *= addends / (1 + addends);
        passing = (double)chip->signal_latency;
    }
    double round_trip = total + passing + load + (double)chip->signal_latency;
    double slots = (double)t->schedule->buffers * t->parts;
    return (Drain){greater(greater(store, round_trip / slots), greater(ring.busy, load)), total, 0,
                   total + passing + greater(ring.total, load) + lesser(load, ring.busy) / 2};
}

/* How many of this many groups of slices or channels the cores' loads use at the same time. */
static double groups_in_use(const Estimate *e, int side, double groups) {
    const CubeTraffic *t = &e->traffic;
    double panels = (double)t->cores / t->reuse.sharers[side];
    return lesser(groups, t->conflicts[side].runs_along_k ? e->all_starts : panels);
}

/* The time that cores in step need to get one load each through the queues of L2. */
static double queued_cycles(const Estimate *e, int side) {
    const CubeTraffic *t = &e->traffic;
    const CubeConflicts *conflicts = &t->conflicts[side];
    /* A large group of cores is slow, so over several tiles the smaller groups catch up with it. */
    double sharers = t->reuse.sharers[side];
    bool stay_apart = t->rounds == 1 || e->starts[side] >= sharers;
    double others = (stay_apart ? sharers / e->starts[side] : sharers) - 1;
    double in_group = (double)t->cores / groups_in_use(e, side, conflicts->slice_groups);
    return greater(others * conflicts->line_cycles, in_group * conflicts->slice_cycles);
}

/* Adds one operand's load, of which `cold` comes from DRAM. All the cores that need a line wait for
 * the first core that asks for it. */
static void add_load(const Estimate *e, int side, double cold, Fetch *fetch) {
    const CubeTraffic *t = &e->traffic;
    const Memory *memory = &t->model->memory;
    const Transfer *load = &t->load[side];
    double misses = cold * t->leading_misses[side] * (1 - e->spread[side]);
    double further = memory->dram_latency - memory->l2_latency;
    double waits = lesser(misses * load->requests * (double)memory->line / load->bytes, 1);
    const SharedBytes *all = &t->each_load[side];
    double l2_cycles = all->l2_bytes / memory->l2_rate;
    double near =
        memory->l2_latency + memory->queue_latency * lesser(l2_cycles / load->port, USUAL_L2_LOAD);
    double hit_latency = (memory->l2_latency + near) / 2;
    double latency = hit_latency + further * waits;
    double batches = load->requests / load->window;

    double dram = cold * all->dram_bytes * (load->dram_cost + t->displacement) / memory->dram_rate;
    double groups = t->conflicts[side].channel_groups;
    dram *= groups / groups_in_use(e, side, groups);
    double hitting = greater(greater(load->port, batches * near - hit_latency),
                             greater(l2_cycles, queued_cycles(e, side)));
    double new_lines = t->new_line_slices[side];
    double window = batches * (near + further * misses / new_lines);
    double missing = greater(hitting, greater(window - latency, dram / new_lines));
    fetch->busy += hitting + new_lines * (missing - hitting);
    fetch->own += greater(hitting, window - latency);
    fetch->dram += dram;
    fetch->latency = greater(fetch->latency, latency);
    fetch->window += batches * (near + further * misses);
}

/* Cores in step all use DRAM at once, and then all leave it idle. They drift apart, and so keep it
 * busier, unless they wait for each other's misses. */
static Fetch fetch_slice(const Estimate *e, const double cold[2]) {
    const CubeTraffic *t = &e->traffic;
    Fetch fetch = {0};
    double drift = (1 - 1 / (double)t->cores) * e->slices / (e->slices + DRIFT_SLICES);
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        if (t->schedule->resident == RESIDENT_A + side)
            continue;
        add_load(e, side, cold[side], &fetch);
        if (e->spread[side] == 0)
            drift *= 1 - cold[side] * (1 - 1 / t->reuse.sharers[side]);
    }
    fetch.busy -= drift * greater(fetch.busy - greater(fetch.own, fetch.dram), 0);
    return fetch;
}

static Fetch fetch_resident(const Estimate *e, int round) {
    const CubeTraffic *t = &e->traffic;
    Fetch fetch = {0};
    if (t->schedule->resident != RESIDENT_NONE)
        add_load(e, t->outer, t->cold[round][t->outer], &fetch);
    return fetch;
}

/* From the request for a slice until its slot in L1 is free again. */
static double slot_trip(const Estimate *e, Fetch fetch) {
    return fetch.busy + fetch.latency + e->steps.lead_in + e->steps.all - e->steps.mad;
}

static double slice_pace(const Estimate *e, Fetch fetch) {
    double pace =
        greater(greater(e->steps.all, e->traffic.widening), greater(fetch.busy, fetch.window));
    bool reuses_slots = e->slices * (double)e->traffic.rounds > e->depth;
    return reuses_slots ? soft_max(pace, slot_trip(e, fetch) / e->depth) : pace;
}

/* What widening adds to the time until a slice is in L1. */
static double widening_lead(const Estimate *e, Fetch fetch) {
    const CubeModel *model = e->traffic.model;
    double passing = (double)model->chip->signal_latency + model->memory.write_latency;
    return e->traffic.widening > 0 ? fetch.latency + e->traffic.widening + passing : 0;
}

/* From the end of one tile to the end of the next. */
static double tile_pace(const Estimate *e, Fetch fetch) {
    const CubeTraffic *t = &e->traffic;
    const Drain *drain = &e->drain;
    double stall = t->g->l0c_depth > 1 ? 0 : drain->held;
    if (t->schedule->unitflag == SWITCH_ON)
        stall = greater(drain->held - t->model->memory.write_latency - e->steps.mad, 0);
    if (drain->blocked > 0 && t->schedule->preload != SWITCH_ON)
        stall = greater(stall, drain->blocked + fetch.busy + fetch.latency);
    stall = greater(stall, drain->blocked);
    /* The vector unit cannot widen the next tile's weights until it has finished an epilogue. */
    if (t->widening > 0 && cube_uses_vector_unit(t->model->problem))
        stall = greater(stall, drain->total + widening_lead(e, fetch));
    /* While the cube stalls, the loads go on until the slots are full. */
    double pace = slice_pace(e, fetch);
    double slack = greater(e->depth * pace - slot_trip(e, fetch), 0);
    double cycles =
        greater(e->slices * e->steps.all + stall, e->slices * pace + greater(stall - slack, 0));
    /* The cores that share a panel of B also queue for its bias, once in each tile. */
    double bias_queue = t->model->problem->has_bias * (t->reuse.sharers[CUBE_B] - 1) *
                        (double)t->model->chip->l2_same_line_time;
    return greater(greater(cycles, bias_queue), drain->busy);
}

/* A tile finds an operand either in L2 or not, and the quick tiles cannot make up for the slow. */
static double later_tile_pace(const Estimate *e) {
    const double *cold = e->traffic.cold[ROUND_LATER];
    double pace = 0;
    for (int a = 0; a <= 1; a++) {
        for (int b = 0; b <= 1; b++) {
            double share =
                (a ? cold[CUBE_A] : 1 - cold[CUBE_A]) * (b ? cold[CUBE_B] : 1 - cold[CUBE_B]);
            pace += share > 0 ? share * tile_pace(e, fetch_slice(e, (double[]){a, b})) : 0;
        }
    }
    return pace;
}

/* Unequal depths need flags of their own, and a barrier stands in for flags that the core lacks. */
static int streamed_depth(const CubeTraffic *t) {
    const int *depth = t->g->l1_depth;
    if (t->schedule->resident != RESIDENT_NONE)
        return depth[CUBE_A + CUBE_B - t->outer];
    bool lacks_flags =
        depth[CUBE_A] != depth[CUBE_B] && depth[CUBE_A] + depth[CUBE_B] > t->model->chip->flag_ids;
    return lacks_flags ? 1 : (int)min_i64(depth[CUBE_A], depth[CUBE_B]);
}

/* Staggered cores each fetch a different part of an operand that they share, for as many slices as
 * lie between the first and the last of them. After that, the last core fetches for them all.
 * Returns how long DRAM needs for their further first slices. */
static double stagger(Estimate *e) {
    const CubeTraffic *t = &e->traffic;
    double delay = 0;
    e->all_starts = lesser((double)t->cores, e->slices * (double)t->g->splits);
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        double sharers = t->reuse.sharers[side];
        bool are_neighbours = (side == t->outer) == (t->schedule->swizzle == 1);
        int64_t stride =
            are_neighbours ? t->g->splits : (int64_t)((double)t->cores / sharers + 0.5);
        double starts = lesser(sharers, e->slices / (double)gcd_i64(stride, (int64_t)e->slices));
        if (t->schedule->resident == RESIDENT_A + side)
            continue;
        e->starts[side] = starts;
        e->spread[side] = lesser((sharers - 1) * (double)stride / e->slices, 1 - 1 / starts);
        delay += (starts - 1) * t->cold[ROUND_FIRST][side] * t->each_load[side].dram_bytes /
                 t->model->memory.dram_rate;
    }
    return delay;
}

/* Until the last tile's last mad. */
static double time_tiles(const Estimate *e) {
    const CubeTraffic *t = &e->traffic;
    Fetch first = fetch_slice(e, t->cold[ROUND_FIRST]);
    double cycles = fetch_resident(e, ROUND_FIRST).busy + first.busy + first.latency +
                    widening_lead(e, first) + e->steps.lead_in +
                    (e->slices - 1) * slice_pace(e, first) + e->steps.all;
    if (t->rounds == 1)
        return cycles;
    /* A resident operand has one slot, so the core stands still while it is replaced. */
    Fetch panel = fetch_resident(e, ROUND_LATER);
    return cycles + (double)(t->rounds - 1) * later_tile_pace(e) +
           greater(t->reloads - 1, 0) * (panel.busy + panel.latency);
}

/* The same, but first decides `stagger` if the schedule leaves it open. */
static double time_best_stagger(Estimate *e, Schedule *schedule) {
    if (schedule->stagger == 0 && (e->slices == 1 || !e->traffic.reuse.fits))
        schedule->stagger = SWITCH_OFF;
    double in_step = schedule->stagger == SWITCH_ON ? INFINITY : time_tiles(e);
    if (schedule->stagger == SWITCH_OFF)
        return in_step;
    double staggered = stagger(e);
    staggered += time_tiles(e);
    schedule->stagger = staggered < in_step ? SWITCH_ON : SWITCH_OFF;
    return lesser(staggered, in_step);
}

int64_t cube_estimate(const CubeModel *model, Schedule *schedule, const CubeGeometry *g,
                      L0StepCost step) {
    const Memory *memory = &model->memory;
    Estimate e = {cube_traffic(model, schedule, g),
                  .slices = (double)ceil_div(g->slices, g->splits), .starts = {1, 1},
                  .all_starts = (double)g->splits};
    const CubeTraffic *t = &e.traffic;
    /* Stream-K counts as the same rounds of shorter tiles, and one more drain behind a barrier. */
    if (schedule->streamk == SWITCH_ON)
        e.slices = (double)ceil_div(cube_all_slices(g), t->cores * t->rounds);
    e.steps = time_steps(t, &step);
    e.drain = time_drain(t);
    e.depth = lesser(streamed_depth(t), 1 + (schedule->preload == SWITCH_ON) + e.steps.queued);
    double cycles = time_best_stagger(&e, schedule);
    if (schedule->unitflag == SWITCH_ON)
        cycles -= lesser(e.steps.mad, e.drain.busy);
    double issue = slice_issue_cycles(schedule) * e.slices * (double)t->rounds;
    double beyond_memory = e.steps.lead_in + e.steps.all + ISSUE_CONTENTION * issue;
    cycles = greater(cycles, memory_shared_cycles(memory, t->all) + beyond_memory);
    cycles += e.drain.total + L2_CONTENTION * t->all.l2_bytes / memory->l2_rate;
    /* The first share of K is stored, and then a barrier lets the other shares add theirs. */
    double storing = cube_joins_partials(model->problem)
                         ? memory_store_cycles(memory, &t->store) + memory->write_latency
                         : e.drain.total;
    cycles += (double)(t->rounds * cube_grid_syncs(model->problem, g)) *
              (storing + (double)model->chip->signal_latency);
    if (schedule->streamk == SWITCH_ON)
        cycles += 2 * e.drain.total + (double)model->chip->signal_latency;
    return memory_bound(memory, schedule->cores, cycles, 0, 0);
}
