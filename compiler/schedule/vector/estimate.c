/* Estimates for vector kernels: the UB that a tile needs, and the time that a tiling takes.
 *
 * A tile passes through a pipeline of loads, arithmetic and a store. The slowest of the three, or
 * the time for which a buffer is held, sets the period from one tile to the next. Arithmetic is
 * counted in passes over the tile, plus a latency for each operation. */
#include "compiler/schedule/ir/fallback_cost.h"
#include "compiler/schedule/vector/vector.h"
#include "isa/cost.h"

#include <stdlib.h>

enum {
    STEPS_IN_A_REDUCTION = 4,
    /* The scalar instructions and flags around a move. */
    MOVE_ISSUE_CYCLES = 12,
    LONG_FORMULA_PASSES = 6,
    REVERSING_PASSES = 4,
    /* The slow reduction across a repeat, which ends every row that is not whole repeats. */
    CYCLES_ACROSS_A_ROW = 7,
};

/* With fewer of the requests than this the first for their line, L2 is worth using. */
#define MOSTLY_OWN_LINES 0.8

static double patch_ratio(const VectorProblem *problem) {
    const Window *window = &problem->window.window;
    return problem->has_window ? (double)(window->stride[0] * window->stride[1]) : 0;
}

double vector_bytes_per_element(const VectorProblem *problem, int64_t buffers) {
    double bytes =
        patch_ratio(problem) * dtype_bytes(problem->window.map.storage) * (double)buffers;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        if (vector_is_major(&problem->domain, operand))
            bytes += (double)(buffers * dtype_bytes(operand->storage));
    }
    int operations = problem->formula.count - problem->input_count;
    bool converts = problem->work_type != problem->output.storage;
    if (operations > 1 || converts)
        bytes += dtype_bytes(problem->work_type);
    return greater(bytes, 1);
}

double vector_term_passes(const Term *term) {
    switch (term->kind) {
    case TERM_REDUCE:
        return 1.2;
    case TERM_QUANTIZE:
        return 2;
    case TERM_ROUGH_RECIPROCAL:
    case TERM_ROUGH_INVERSE_ROOT:
        return 1;
    case TERM_MAP:
        if (term->op == MAP_CAST)
            return term_is_integer(term->type) ? 1 : 0.5;
        return term->op == MAP_DIV ? 4 : term->op >= MAP_EXP && term->op <= MAP_SQRT ? 2 : 1.35;
    default:
        return 0;
    }
}

/* Whether a term has a value for each element of the tile, and not only for each row or column. */
static bool fills_tile(const VectorProblem *problem, int index, uint64_t full) {
    const Term *term = &problem->formula.items[index];
    if (term->kind == TERM_OPERAND)
        return vector_is_major(&problem->domain, &problem->input[term->op]);
    bool fills = term->kind == TERM_ANCHOR;
    for (int i = 0; i < 3 && term->input[i] != NO_TERM; i++)
        fills |= term->input[i] >= 64 || (full >> term->input[i] & 1U);
    return fills;
}

typedef struct {
    double passes;     /* over the whole tile */
    double operations; /* each waits for the previous operation */
} Work;

/* How often a chunk of an operand is moved. `sweeps` is NULL where the tile holds whole rows. */
static int times_moved(const VectorProblem *problem, const Sweeps *sweeps, int operand) {
    int times = 1;
    for (int i = 0; sweeps && i < problem->formula.count; i++) {
        const Term *term = &problem->formula.items[i];
        if (term->kind == TERM_OPERAND && term->op == operand)
            times = (int)max_i64(times, vector_times_computed(&sweeps->terms[i]));
    }
    return times;
}

static void add_fallback(Work *work, FallbackCost cost, int times, bool fills) {
    work->passes += fills ? times * cost.passes : 0;
    work->operations += times * cost.steps;
}

static FallbackCost transposing_fallback(const Chip *chip, const Operand *operand) {
    DType moved = dtype_bytes(operand->storage) == 4 ? DTYPE_I32 : DTYPE_I16;
    return fallback_cost(chip, OP_VNCHWCONV, moved, DTYPE_NONE);
}

/* Without the transposes, which depend on the tile's shape. A NULL chip lacks no instruction. */
static Work work_of(const Chip *chip, const VectorProblem *problem, const Sweeps *sweeps) {
    Work work = {0};
    uint64_t full = 0;
    for (int i = 0; i < problem->formula.count; i++) {
        const Term *term = &problem->formula.items[i];
        bool fills = fills_tile(problem, i, full);
        bool is_free = formula_casts_floats(&problem->formula, i);
        if (i < 64 && fills && term->kind != TERM_REDUCE)
            full |= UINT64_C(1) << i;
        /* A value that is narrowed and then used again is rounded by two conversions. */
        if (is_free && fills && dtype_bytes(term->type) < dtype_bytes(problem->work_type) &&
            !formula_only_stores(&problem->formula, i)) {
            work.passes += 2;
            work.operations += 2;
        }
        const TermUse *use = sweeps ? &sweeps->terms[i] : NULL;
        int copies = use && use->is_kept && !term_is_arithmetic(term) && term->kind != TERM_OPERAND;
        int times = is_free ? 0 : use ? vector_times_computed(use) : 1;
        work.passes += copies + (fills ? times * vector_term_passes(term) : 0);
        work.operations +=
            copies + times * (term->kind == TERM_REDUCE ? 1.5 * STEPS_IN_A_REDUCTION
                                                        : vector_term_passes(term) > 0);
        if (chip)
            add_fallback(&work, vector_term_fallback(chip, problem, term), times, fills);
    }
    bool only_copies = problem->formula.count == 1 && !problem->has_window;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        DType unconverted = only_copies ? problem->output.storage : problem->work_type;
        double steps = (operand->storage != unconverted) + vector_is_paired(problem, operand);
        steps *= times_moved(problem, sweeps, i);
        if (vector_is_major(&problem->domain, operand)) {
            work.passes += steps;
            work.operations += steps;
            if (chip)
                add_fallback(&work, vector_operand_fallback(chip, problem, i),
                             times_moved(problem, sweeps, i), true);
        }
    }
    if (problem->has_window) {
        const Window *window = &problem->window.window;
        double taps = (double)(window->size[0] * window->size[1]);
        double down = (double)(window->size[0] - 1);
        double across = (double)max_i64(window->size[1] - 1, 1);
        bool has_weights = problem->window.has_weights;
        bool converts = problem->window.map.storage != problem->work_type;
        work.passes += has_weights ? 3 * taps : 2 * (down * (double)window->stride[1] + across);
        work.passes += patch_ratio(problem) * converts;
        work.operations += (has_weights ? 2 * taps : down + across) + 4;
    }
    return work;
}

static double cycles_of(const Chip *chip, const VectorProblem *problem, Work work,
                        int64_t elements) {
    double repeats =
        (double)(elements * dtype_bytes(problem->work_type)) / (double)chip->vector_bytes;
    return work.passes * repeats + work.operations * (double)(chip->vector_latency + 10);
}

double vector_cycles(const Chip *chip, const VectorProblem *problem, int64_t elements) {
    Work work = work_of(chip, problem, NULL);
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        int64_t lane_stride = operand->stride[problem->domain.rank - 1];
        if ((lane_stride > 1 || lane_stride < 0) && vector_is_major(&problem->domain, operand)) {
            work = (Work){work.passes + 2, work.operations + 2};
            add_fallback(&work, transposing_fallback(chip, operand), 1, true);
        }
    }
    return cycles_of(chip, problem, work, elements);
}

/* What each reduction costs beyond a pass over long, whole rows. */
static double reduction_overhead(const Chip *chip, const VectorProblem *problem,
                                 const int64_t *size) {
    const Domain *domain = &problem->domain;
    int lanes = domain->rank - 1;
    if (!(domain->reduced >> lanes & 1U))
        return 0;
    double rows = 1;
    Work folds = {0};
    for (int d = 0; d < lanes; d++) {
        if (!(domain->reduced >> d & 1U))
            rows *= (double)size[d];
        else if (size[d] > 1)
            folds = (Work){1, folds.operations + 64 - __builtin_clzll((uint64_t)size[d])};
    }
    double each = cycles_of(chip, problem, folds, vector_tile_elements(problem, size));
    if (size[lanes] % (REPEAT_BYTES / dtype_bytes(problem->work_type)) != 0)
        each += rows * CYCLES_ACROSS_A_ROW;
    double cycles = 0;
    for (int i = 0; i < problem->formula.count; i++)
        cycles += problem->formula.items[i].kind == TERM_REDUCE ? each : 0;
    return cycles;
}

/* The share of the arithmetic that comes before the last large input is read. A tile's loads share
 * their flags, so that input holds up all of them. */
static double share_before_last_input(const VectorProblem *problem) {
    double passes = 0;
    double before = 0;
    for (int i = 0; i < problem->formula.count; i++) {
        const Term *term = &problem->formula.items[i];
        if (term->kind == TERM_OPERAND &&
            vector_is_major(&problem->domain, &problem->input[term->op]))
            before = passes;
        passes += vector_term_passes(term);
    }
    return before / greater(passes, 1);
}

bool vector_frees_buffers_early(const VectorProblem *problem) {
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        if (vector_is_major(&problem->domain, operand) && operand->storage == problem->work_type)
            return false;
    }
    return work_of(NULL, problem, NULL).passes >= LONG_FORMULA_PASSES;
}

double vector_operand_bytes(const Domain *domain, const Operand *operand) {
    return (double)(vector_elements(domain, operand, domain->extent) *
                    dtype_bytes(operand->storage));
}

double vector_total_bytes(const VectorProblem *problem) {
    double bytes = 0;
    for (int i = 0; i <= problem->input_count; i++)
        bytes += vector_operand_bytes(&problem->domain, vector_operand(problem, i));
    return bytes;
}

static Transfer transfer_of(const Chip *chip, const Memory *memory, int64_t bytes, int64_t run,
                            int64_t pitch, int64_t width) {
    double runs = (double)bytes / (double)run;
    Transfer transfer = memory_transfer(memory, runs, run, pitch);
    transfer.port =
        greater(greater(transfer.bytes / (double)width, runs), (double)chip->transfer_min_cycles) +
        MOVE_ISSUE_CYCLES;
    return transfer;
}

/* Bursts step only forwards; without the aligned copy, only to rows that lie whole blocks apart. */
static int64_t bursts_of_a_move(const Chip *chip, const Operand *operand, int64_t stride,
                                int64_t count) {
    int64_t bytes = llabs(stride) * dtype_bytes(operand->storage);
    int64_t sets = chip->has_aligned_copy ? 1 : BLOCK_BYTES / gcd_i64(BLOCK_BYTES, bytes);
    return stride > 0 ? max_i64(count / sets, 1) : 1;
}

/* How many instructions a tile's rows take. One level becomes the bursts of each. */
static int64_t move_count(const Chip *chip, const Domain *domain, const Operand *operand,
                          const TileShape *shape, const Footprint *f, int64_t rows) {
    int64_t most = f->strip ? bursts_of_a_move(chip, operand, f->strip * f->stride[shape->lane_dim],
                                               STRIP_LANES)
                            : 1;
    for (int i = 0; i < f->level_count; i++) {
        int d = f->level[i];
        int64_t count = min_i64(shape->size[d], domain->extent[d]);
        most = max_i64(most, bursts_of_a_move(chip, operand, operand->stride[d], count));
    }
    return ceil_div(rows, most);
}

/* The vector pipe's cycles for the transpose, and for any copies on either side of it. */
static double rearranging_cycles(const Chip *chip, const Operand *operand, const TileShape *shape,
                                 const Footprint *f) {
    if (f->lanes != LANES_ACROSS)
        return 0;
    int64_t size = max_i64(dtype_bytes(operand->storage), 2);
    /* Each repeat takes 16 blocks a pitch apart, and puts them another pitch apart. */
    int64_t conflict = max_i64(gcd_i64(f->lane_pitch * size / BLOCK_BYTES, FRACTAL_ROWS),
                               gcd_i64(shape->lanes / FRACTAL_ROWS, FRACTAL_ROWS));
    double copies = shape->has_strips + (f->reversed_dims ? REVERSING_PASSES : 0);
    if (shape->has_strips && vector_strips_collide(operand, f)) {
        conflict = 1;
        copies++;
    }
    double repeats =
        (double)(f->count * f->width * shape->lanes * size) / (double)chip->vector_bytes;
    FallbackCost fallback = transposing_fallback(chip, operand);
    return repeats * ((double)max_i64(conflict, 3) / 2 + copies + fallback.passes) +
           (2 + copies + fallback.steps) * (double)(chip->vector_latency + 10);
}

static TileBursts paired_bursts(const Domain *domain, const Operand *operand, const int64_t *size) {
    int64_t run = BLOCK_BYTES;
    bool is_whole = true;
    for (int d = domain->rank - 2; d >= 0 && is_whole; d--) {
        if (d != domain->split_outer && operand->stride[d] == run) {
            run *= size[d];
            is_whole = size[d] == domain->extent[d];
        }
    }
    return (TileBursts){ceil_div(vector_elements(domain, operand, size), run), run};
}

/* What it takes to bring one operand of a tile from GM onto the lanes, or back. */
typedef struct {
    Transfer transfer;
    double vector_cycles;
    int64_t ub_bytes, transposed_bytes;
    double misses; /* the share of a load's requests that are the first for their line */
} Passage;

static Passage passage_of(const Chip *chip, const Memory *memory, const VectorProblem *problem,
                          int index, const TileShape *shape) {
    const Domain *domain = &problem->domain;
    const Operand *operand = vector_operand(problem, index);
    bool is_stored = index == problem->input_count;
    int64_t element = dtype_bytes(operand->storage);
    Footprint f = vector_footprint(chip, domain, operand, shape, is_stored);
    TileBursts bursts = vector_bursts(domain, operand, shape, &f);
    /* The groups of a paired operand lie two to a block. */
    if (vector_is_paired(problem, operand))
        bursts = paired_bursts(domain, operand, shape->size);
    int64_t pitches = 0;
    double span = (double)element;
    for (int d = 0; d < domain->rank; d++) {
        int64_t pitch = llabs(operand->stride[d]) * element;
        span += (double)(pitch * (domain->extent[d] - 1));
        pitches |= pitch > bursts.length ? pitch : 0;
    }
    Passage passage = {transfer_of(chip, memory, bursts.count * bursts.length, bursts.length,
                                   pitches, is_stored ? chip->path_ub_to_gm : chip->path_gm_to_ub),
                       rearranging_cycles(chip, operand, shape, &f), f.count * f.pitch * element,
                       f.count * f.width * shape->lanes * max_i64(element, 2)};
    Transfer *transfer = &passage.transfer;
    double tiles = 1;
    for (int d = 0; d < domain->rank; d++)
        tiles *= operand->stride[d] ? (double)ceil_div(domain->extent[d], shape->size[d]) : 1;
    passage.misses =
        lesser(round_above(span / (double)memory->line) / (tiles * transfer->requests), 1);
    int64_t moves = move_count(chip, domain, operand, shape, &f, bursts.count);
    double issuing = (double)(moves * chip->transfer_min_cycles);
    transfer->port = greater(transfer->port, issuing);
    if (is_stored && !chip->has_aligned_copy && bursts.length % BLOCK_BYTES != 0 &&
        vector_stores_exactly(problem, &f, shape)) {
        /* Each run's tail is a store of its own, after a barrier. */
        transfer->port += issuing + memory->write_latency;
        transfer->requests += (double)bursts.count;
        moves *= 2;
        passage.vector_cycles += (double)(bursts.count + 3 * (chip->vector_latency + 10));
    }
    /* Moves that overflow their queue hold up the scalar unit, and so the vector pipe's work. */
    passage.vector_cycles +=
        (double)(max_i64(moves - chip->queue_depth, 0) * chip->transfer_min_cycles);
    return passage;
}

static Transfer patch_transfer(const Chip *chip, const Memory *memory, const VectorProblem *problem,
                               const int64_t *size) {
    const Window *window = &problem->window.window;
    int64_t pixel = size[4] * dtype_bytes(problem->window.map.storage);
    int64_t sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = (size[2 + side] - 1) * window->stride[side] + window_reach(window, side);
    int64_t row = sides[1] * pixel;
    Transfer transfer = transfer_of(chip, memory, size[0] * size[1] * sides[0] * row, row, pixel,
                                    chip->path_gm_to_ub);
    transfer.port = greater(transfer.port, (double)(size[0] * size[1] * chip->transfer_min_cycles));
    return transfer;
}

/* A tile's loads. */
typedef struct {
    double once, each; /* cycles, for operands that every tile shares and for the rest */
    double requests;   /* of the operands that are loaded for each tile */
    double cold_bytes; /* in the whole kernel */
    double latency;
    double same_lines;    /* cycles for which they hold up another core's loads of those lines */
    double vector_cycles; /* to bring them onto the lanes */
    int64_t ub_bytes;     /* of those that are loaded for each tile */
    int64_t transposed_bytes; /* of the largest */
    bool shares_lines;
} Loads;

/* `misses` is the share of the requests that go to DRAM. */
static void add_load(const Memory *memory, Loads *loads, const Transfer *transfer, double bytes,
                     double misses, bool is_shared) {
    bool is_warm = misses == 0;
    *(is_shared ? &loads->once : &loads->each) += memory_cycles(memory, transfer, misses);
    loads->requests += is_shared ? 0 : transfer->requests;
    loads->cold_bytes += is_warm ? 0 : bytes * transfer->dram_cost;
    loads->latency = greater(loads->latency, is_warm ? memory->l2_latency : memory->dram_latency);
}

/* Whether L2 holds what all the cores move from one sweep to the next. */
static bool rows_stay_in_l2(const Chip *chip, const VectorProblem *problem, const int64_t *size) {
    double tiles = (double)vector_tile_count(&problem->domain, size);
    double share = lesser((double)chip_vector_units(chip) / tiles, 1);
    return residency_outlasts(chip, vector_total_bytes(problem) * share);
}

/* A chunk's share of the stores of all results. */
typedef struct {
    double cycles, requests, vector_cycles;
    double last;  /* cycles, for the stores that follow the last chunk */
    double bytes; /* in the whole kernel */
    int64_t ub_bytes;
} Stores;

static Stores stores_of(const Chip *chip, const VectorCost *cost, const VectorProblem *problem,
                        const TileShape *shape) {
    const Domain *domain = &problem->domain;
    unsigned stored = formula_stored_operands(&problem->formula) | 1U << problem->input_count;
    Stores stores = {0};
    for (int i = 0; i <= problem->input_count; i++) {
        if (!(stored >> i & 1U))
            continue;
        const Operand *result = vector_operand(problem, i);
        VectorProblem ending = vector_ending_at(problem, i);
        Passage passage = passage_of(chip, &cost->memory, &ending, i, shape);
        double sharers = vector_strided_dims(result) & domain->reduced ? 1 : (double)cost->chunks;
        double cycles = memory_store_cycles(&cost->memory, &passage.transfer);
        stores.cycles += cycles / sharers;
        stores.requests += passage.transfer.requests / sharers;
        stores.vector_cycles += passage.vector_cycles / sharers;
        stores.ub_bytes += passage.ub_bytes;
        stores.last += cycles;
        stores.bytes += vector_operand_bytes(domain, result);
    }
    return stores;
}

static Loads loads_of(const KernelRequest *request, const Memory *memory,
                      const VectorProblem *problem, const TileShape *shape, const Sweeps *sweeps) {
    const int64_t *size = shape->size;
    const Chip *chip = request->chip;
    const Domain *domain = &problem->domain;
    Loads loads = {0};
    unsigned stored = formula_stored_operands(&problem->formula);
    for (int i = 0; i < problem->input_count; i++) {
        if (stored >> i & 1U)
            continue;
        const Operand *input = &problem->input[i];
        Passage passage = passage_of(chip, memory, problem, i, shape);
        bool is_whole = true;
        for (int d = 0; d < domain->rank; d++)
            is_whole &= input->stride[d] == 0 || size[d] >= domain->extent[d];
        bool is_shared = !vector_is_major(domain, input) && is_whole;
        bool is_warm = residency_has(request->residency, problem->first_argument + i);
        add_load(memory, &loads, &passage.transfer, vector_operand_bytes(domain, input),
                 is_warm ? 0 : passage.misses, is_shared);
        int times = times_moved(problem, sweeps, i);
        for (int again = times; again > 1; again--)
            add_load(memory, &loads, &passage.transfer, vector_operand_bytes(domain, input),
                     rows_stay_in_l2(chip, problem, size) ? 0 : passage.misses, false);
        /* Every core goes through a swept norm's weights, for each of its tiles. */
        if (sweeps && !is_shared && (vector_strided_dims(input) & ~domain->reduced) == 0)
            loads.same_lines += (double)(times * chip->l2_same_line_time) *
                                greater(passage.transfer.requests / (double)chip->l2_slices, 1);
        loads.vector_cycles += is_shared ? 0 : times * passage.vector_cycles;
        loads.shares_lines |= passage.misses < MOSTLY_OWN_LINES && vector_is_major(domain, input);
        loads.transposed_bytes = max_i64(loads.transposed_bytes, passage.transposed_bytes);
        loads.ub_bytes += is_whole ? 0 : passage.ub_bytes;
    }
    if (problem->has_window) {
        Transfer transfer = patch_transfer(chip, memory, problem, size);
        double bytes = (double)vector_elements(domain, NULL, domain->extent) *
                       patch_ratio(problem) * dtype_bytes(problem->window.map.storage);
        add_load(memory, &loads, &transfer, bytes, !residency_has(request->residency, 0), false);
    }
    return loads;
}

VectorCost vector_cost(const KernelRequest *request, const VectorProblem *problem,
                       const VectorTiling *tiling) {
    const Chip *chip = request->chip;
    const Domain *domain = &problem->domain;
    VectorCost cost = {family_memory(chip), .tiles = vector_tile_count(domain, tiling->size),
                       .chunks = 1};
    const Memory *memory = &cost.memory;
    for (int d = 0; d < domain->rank; d++)
        cost.chunks *= domain->reduced >> d & 1U ? ceil_div(domain->extent[d], tiling->size[d]) : 1;

    Sweeps plan = tiling->streams ? vector_sweeps(request->scratch, chip, problem, tiling->size,
                                                  tiling->schedule.buffers)
                                  : (Sweeps){1};
    const Sweeps *sweeps = tiling->streams ? &plan : NULL;
    TileShape shape = vector_tiling_shape(problem, tiling);
    Loads loads = loads_of(request, memory, problem, &shape, sweeps);
    Stores stores = stores_of(chip, &cost, problem, &shape);
    double store = stores.cycles;
    Work work = work_of(chip, problem, sweeps);
    double compute = cycles_of(chip, problem, work, vector_elements(domain, NULL, shape.size)) +
                     loads.vector_cycles + stores.vector_cycles +
                     (shape.has_strips ? 0 : reduction_overhead(chip, problem, tiling->size));
    cost.shares_lines = loads.shares_lines;
    cost.same_lines = loads.same_lines;
    /* A paired operand has half the rows, and rows may be stored from the buffer that they came to.
     */
    cost.slot_bytes =
        loads.ub_bytes / (problem->pairs_groups ? 2 : 1) + (shape.has_strips ? stores.ub_bytes : 0);
    cost.transposed_bytes = loads.transposed_bytes;

    /* A buffer is held from the start of its move until the vector pipe is done with it. */
    double held = vector_frees_buffers_early(problem) ? compute / work.passes : compute;
    double filling = loads.latency * plan.count + loads.each +
                     greater(held, compute * share_before_last_input(problem));
    double emptying = held + store + memory->write_latency;
    double round_trip = compute > 0 ? greater(filling, emptying) : filling + emptying;
    cost.period = greater(greater(greater(loads.each, store), compute),
                          round_trip / (double)tiling->schedule.buffers);
    /* A sweep that only reduces is too short to hide the refill of its one buffer. */
    if (plan.count > 1 && tiling->schedule.buffers == 1)
        cost.period = greater(cost.period, compute + loads.latency + loads.each / plan.count);
    cost.sweeps = plan.count;
    cost.tail = compute + stores.last + memory->write_latency;
    cost.first = loads.latency + loads.once + loads.each + cost.tail;

    double requests = (loads.requests + stores.requests) * (double)(cost.chunks * cost.tiles);
    double read = tiling->schedule.bypass == SWITCH_ON ? 0 : loads.cold_bytes;
    cost.shared = (SharedBytes){
        requests * (double)memory->line,
        loads.cold_bytes + memory_written_back(memory, request->residency, read, stores.bytes)};
    return cost;
}

int64_t vector_estimate(const VectorCost *cost, int64_t cores) {
    const Memory *memory = &cost->memory;
    double rounds = (double)(ceil_div(cost->tiles, cores) * cost->chunks);
    double alone =
        cost->first + (rounds - 1) * greater(cost->period, (double)(cores - 1) * cost->same_lines);
    double shared = memory_shared_cycles(memory, cost->shared);
    /* The cores wait for memory together in one sweep, and leave it idle in another. That costs
     * most where the two take equally long. */
    double shorter = lesser(alone, shared);
    double unhidden =
        cost->sweeps > 1 ? shorter * shorter / greater(alone, shared) / (double)cost->sweeps : 0;
    return memory_bound(memory, cores, alone, shared, cost->tail) + (int64_t)unhidden;
}
