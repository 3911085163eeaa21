/* The loop of an attention kernel, which is software-pipelined.
 *
 * Each pass scores the next step, turns the current step's scores into weights, multiplies those by
 * the values, and accumulates the previous step. A core's steps form one sequence, whatever item
 * they belong to, so the stages keep overlapping from one tile of queries to the next.
 *
 * Where each sequence has a length, an item's count of steps is known only as the kernel runs. The
 * same passes are then made by two loops, over the items and over their steps. */
#include "compiler/schedule/attention/kernel.h"

/* How many tiles of keys a tile of queries meets under a causal mask. */
static const Index *turns_of(const AttentionKernel *a, const AttentionStep *step,
                             const Index *query_tile) {
    const AttentionProblem *problem = a->problem;
    const Index *end =
        ix_at_most(ix_times(ix_plus(query_tile, 1), a->schedule.queries), problem->queries);
    const Index *turns =
        ix_ceil_over(ix_at_least(ix_add(end, step->causal_offset), 0), a->schedule.keys);
    return ix_at_least(ix_at_most(turns, a->geometry.key_tiles), 1);
}

/* Pair number N is the Nth tile of queries from the end, and then the Nth from the start. Returns
 * the tile that the step's turn falls in. */
static const Index *move_in_pair(const AttentionKernel *a, const Index *pair, AttentionStep *step) {
    const Index *one = tile_number(a->k, 1);
    const Index *late = ix_sub(tile_number(a->k, a->geometry.query_tiles - 1), pair);
    const Index *first_steps = ix_plus(turns_of(a, step, late), a->geometry.gap);
    const Index *is_second = ix_at_most(ix_div(step->turn, first_steps), 1);
    const Index *distance = ix_sub(late, pair);
    const Index *tile = ix_at_least(ix_sub(late, ix_mul(is_second, distance)), 0);
    step->turn = ix_at_least(ix_sub(step->turn, ix_mul(is_second, first_steps)), 0);
    step->turns = turns_of(a, step, tile);
    /* The middle tile of an odd number is its own partner. */
    if (a->geometry.query_tiles % 2 == 1)
        step->turns = ix_mul(step->turns, ix_at_most(ix_add(ix_sub(one, is_second), distance), 1));
    return tile;
}

static Span span_of(const Index *tile, int64_t size, int64_t extent) {
    const Index *start = ix_at_most(ix_times(tile, size), (extent - 1) / size * size);
    return (Span){start, ix_clipped(start, size, ix_constant(tile->pool, extent))};
}

/* The core's Nth item, and how many it has. */
static const Index *own_item(const AttentionKernel *a, const Index *n) {
    const Index *core = tile_block_index(a->k);
    int64_t run = a->geometry.run;
    return run > 0 ? ix_step(n, core, run) : ix_step(core, n, a->schedule.cores);
}

static const Index *own_items(const AttentionKernel *a) {
    const Index *first = own_item(a, tile_number(a->k, 0));
    const Index *left = ix_at_least(ix_sub(tile_number(a->k, a->geometry.items), first), 0);
    int64_t run = a->geometry.run;
    return run > 0 ? ix_at_most(left, run) : ix_ceil_over(left, a->schedule.cores);
}

/* A split that the length leaves without keys still takes one turn, to write its sums of zero. */
static void stop_at_length(const AttentionKernel *a, const Index *length, AttentionStep *step) {
    const Index *turns = ix_at_least(step->turns, 0);
    const Index *count = ix_min(step->keys.count, ix_sub(length, step->keys.start));
    step->valid_keys = ix_mul(ix_at_least(count, 0), ix_at_most(turns, 1));
    step->keys.count = ix_at_least(step->valid_keys, 1);
    step->turns = ix_at_least(ix_at_most(turns, a->geometry.steps - a->geometry.gap), 1);
}

/* A turn of the core's item of this number. `length` is that of the item's sequence, or NULL. */
static AttentionStep step_of(const AttentionKernel *a, const Index *number, const Index *turn,
                             const Index *length) {
    const AttentionProblem *problem = a->problem;
    const AttentionGeometry *g = &a->geometry;
    int64_t splits = a->schedule.splits;
    AttentionStep step = {.turn = turn, .causal_offset = tile_number(a->k, problem->causal_offset)};
    if (length && problem->cache.moves_diagonal) {
        step.causal_offset = ix_plus(length, problem->causal_offset - problem->keys);
        length = ix_at_most(length, problem->keys);
    }
    const Index *item = own_item(a, number);
    step.split = family_take_digit(&item, splits);
    const Index *tile = family_take_digit(&item, ceil_div(g->query_tiles, g->pairs ? 2 : 1));
    for (int d = problem->batch_rank - 1; d >= 0; d--)
        step.batch[d] = family_take_digit(&item, problem->batch[d]);

    const Index *tiles =
        length ? ix_ceil_over(length, a->schedule.keys) : tile_number(a->k, g->key_tiles);
    const Index *first = ix_over(ix_mul(step.split, tiles), splits);
    step.turns = ix_sub(ix_over(ix_mul(ix_plus(step.split, 1), tiles), splits), first);
    if (g->pairs)
        tile = move_in_pair(a, tile, &step);
    else if (g->skips)
        step.turns = ix_min(turns_of(a, &step, tile), tiles);
    step.queries = span_of(tile, a->schedule.queries, problem->queries);
    step.keys = span_of(ix_add(first, step.turn), a->schedule.keys, problem->keys);
    if (g->skips) {
        const Index *end = ix_add(step.queries.start, step.queries.count);
        const Index *seen = ix_sub(ix_add(end, step.causal_offset), step.keys.start);
        step.keys.count = ix_min(step.keys.count, seen);
    }
    step.valid_keys = step.keys.count;
    if (length)
        stop_at_length(a, length, &step);
    return step;
}

static AttentionStage stage_at(const AttentionKernel *a, const Index *number, const Index *count) {
    const Index *item = ix_at_least(number, 0);
    const Index *parity = ix_modulo(item, a->geometry.lag + 1);
    const Index *turn = family_take_digit(&item, a->geometry.steps);
    AttentionStage stage = {number, count, step_of(a, item, turn, NULL)};
    stage.step.parity = parity;
    return stage;
}

/* With one loop, a step's number says which half of the running buffers it uses. */
static void open_even_loop(const AttentionKernel *a, const Index *items,
                           AttentionStage stages[STAGES]) {
    int64_t lag = a->geometry.lag;
    const Index *count = ix_times(items, a->geometry.steps);
    const Index *pass = tile_loop(a->k, tile_number(a->k, 0), ix_plus(count, 2 * lag), 1);
    for (int i = 0; i < STAGES; i++)
        stages[i] = stage_at(a, ix_plus(pass, -i * lag), count);
}

/* A turn of an item, with the lengths and the counts of steps of that item and those before it. */
typedef struct {
    const Index *item, *turn;
    const Index *length[STAGES], *steps[STAGES];
} Position;

/* Of two counts, the second if `takes_second` is 1, and the first if it is 0. */
static const Index *either(const Index *const counts[2], const Index *takes_second) {
    const Index *takes_first = ix_plus(ix_times(takes_second, -1), 1);
    return ix_max(ix_mul(counts[0], takes_first), ix_mul(counts[1], takes_second));
}

static void step_back(Position *at) {
    const Index *wraps = ix_plus(ix_times(ix_at_most(at->turn, 1), -1), 1);
    at->item = ix_sub(at->item, wraps);
    at->turn = ix_at_least(ix_plus(ix_add(at->turn, ix_mul(wraps, at->steps[1])), -1), 0);
    for (int i = 0; i + 1 < STAGES; i++) {
        at->length[i] = either(&at->length[i], wraps);
        at->steps[i] = either(&at->steps[i], wraps);
    }
}

static const Index *read_length(const AttentionKernel *a, const Index *item) {
    const Index *sequence = step_of(a, item, tile_number(a->k, 0), NULL).batch[0];
    const Index *address = ix_step(tile_argument(a->k, ATTENTION_MATRICES), sequence,
                                   a->problem->cache.length_stride * (int64_t)sizeof(int32_t));
    /* A length beyond the keys still moves a diagonal, until every query sees them all. */
    int64_t most = a->problem->keys + (a->problem->cache.moves_diagonal ? a->problem->queries : 0);
    return tile_add(
        a->k, &(TileOp){TILE_LOOKUP, .src[0].offset = address, .count = most + 1, .clamps = true});
}

/* Items beyond the core's last have one idle step each, in which the later stages finish. */
static void open_ragged_loops(const AttentionKernel *a, const Index *items,
                              AttentionStage stages[STAGES]) {
    int64_t lag = a->geometry.lag;
    const Index *zero = tile_number(a->k, 0);
    Position at = {tile_loop(a->k, zero, ix_plus(items, 2 * lag), 1)};
    for (int i = 0; i <= 2 * lag; i++) {
        const Index *item = ix_at_least(ix_plus(at.item, -i), 0);
        at.length[i] = read_length(a, item);
        const Index *steps = ix_plus(step_of(a, item, zero, at.length[i]).turns, a->geometry.gap);
        const Index *exists = ix_at_most(ix_at_least(ix_sub(items, item), 0), 1);
        at.steps[i] = ix_at_least(ix_mul(steps, exists), 1);
    }
    at.turn = tile_loop(a->k, zero, at.steps[0], 1);
    for (int i = 0; i < STAGES; i++) {
        if (i > 0 && lag > 0)
            step_back(&at);
        stages[i] = (AttentionStage){at.item, items,
                                     step_of(a, ix_at_least(at.item, 0), at.turn, at.length[0])};
        stages[i].step.parity = tile_number(a->k, i == PREVIOUS ? lag : 0);
    }
}

void attention_open_passes(const AttentionKernel *a, AttentionStage stages[STAGES]) {
    (a->problem->cache.has_lengths ? open_ragged_loops : open_even_loop)(a, own_items(a), stages);
}

/* Flags and signals stay outside these conditions, so they pass through idle stages too. */
const AttentionStep *attention_open_stage(const AttentionKernel *a, const AttentionStage *stage) {
    tile_if_below(a->k, tile_number(a->k, -1), stage->number);
    tile_if_below(a->k, a->geometry.lag > 0 ? stage->number : tile_number(a->k, -1), stage->count);
    tile_if_below(a->k, stage->step.turn, stage->step.turns);
    return &stage->step;
}

void attention_close_stage(const AttentionKernel *a) {
    for (int i = 0; i < 3; i++)
        tile_end(a->k);
}

/* The slot for what the next pass takes. */
static TileBuffer *ahead(const AttentionKernel *a, TileBuffer *buffer) {
    return tile_slot(a->k, buffer, a->geometry.lag > 0 ? SLOT_NEXT : SLOT_CURRENT);
}

/* Gives the buffer of the keys. */
static TileBuffer *score(const AttentionKernel *a, const AttentionStage *stage,
                         TileBuffer *scores) {
    TileBuffer *queries = attention_declare_l1(a, QK, CUBE_A);
    TileBuffer *all_keys = attention_declare_l1(a, QK, CUBE_B);
    TileBuffer *keys = a->geometry.keeps_keys ? ahead(a, all_keys) : all_keys;
    const AttentionStep *step = attention_open_stage(a, stage);
    attention_load(a, step, QK, CUBE_A, queries);
    attention_load(a, step, QK, CUBE_B, keys);
    attention_close_stage(a);

    TileBuffer *next = ahead(a, scores);
    attention_multiply(a, attention_open_stage(a, stage), QK, queries, keys, next);
    attention_close_stage(a);
    return all_keys;
}

/* The values are asked for before the weights are waited for. */
static void weigh_values(const AttentionKernel *a, const AttentionStage *stage, TileBuffer *weights,
                         TileBuffer *weights_in_l1, TileBuffer *keys, TileBuffer *weighed) {
    TileBuffer *values = keys;
    if (!a->geometry.keeps_keys) {
        values = attention_declare_l1(a, PV, CUBE_B);
        attention_load(a, attention_open_stage(a, stage), PV, CUBE_B, values);
        attention_close_stage(a);
    }
    const AttentionStep *step = attention_open_stage(a, stage);
    tile_add(a->k, &(TileOp){TILE_COPY_MATRIX,
                             {weights_in_l1},
                             {{weights}},
                             .rows = ix_times(step->queries.count, attention_digits(a->problem)),
                             .columns = step->keys.count});
    attention_close_stage(a);
    TileBuffer *next = ahead(a, weighed);
    attention_multiply(a, attention_open_stage(a, stage), PV, weights_in_l1, values, next);
    attention_close_stage(a);
}

static void build_loop(const AttentionKernel *a) {
    TileKernel *k = a->k;
    const AttentionGeometry *g = &a->geometry;
    bool is_ragged = a->problem->cache.has_lengths;
    Running running = attention_declare_running(a);

    AttentionStage stages[STAGES];
    attention_open_passes(a, stages);
    TileBuffer *scores = attention_declare_sums(a, QK);
    TileBuffer *weighed = attention_declare_sums(a, PV);
    TileBuffer *weights_in_l1 = attention_declare_l1(a, PV, CUBE_A);
    TileBox weights_shape = TILE_BOX(g->rows * attention_digits(a->problem), a->schedule.keys);
    TileBuffer *weights =
        tile_channel(k, "weights", a->problem->type, weights_shape, LAYOUT_NZ, g->lag + 1);

    TileBuffer *keys = score(a, &stages[NEXT], scores);
    attention_softmax(a, attention_open_stage(a, &stages[CURRENT]), &running, scores, weights);
    attention_close_stage(a);
    weigh_values(a, &stages[CURRENT], weights, weights_in_l1, keys, weighed);
    attention_accumulate(a, attention_open_stage(a, &stages[PREVIOUS]), &running, weighed);
    attention_close_stage(a);
    if (is_ragged && g->lag > 0) {
        attention_open_stage(a, &stages[CURRENT]);
        attention_hand_on(a, &running);
        attention_close_stage(a);
    }
    for (int i = 0; i <= is_ragged; i++)
        tile_end(k);
}

static int64_t partial_bytes(const AttentionProblem *problem, int64_t splits) {
    int64_t rows = splits > 1 ? splits * problem->queries : 0;
    rows *= family_batches(problem->batch_rank, problem->batch, NULL);
    int64_t floats = rows * attention_partial_offset(problem, PARTIAL_COUNT);
    return round_up(floats * (int64_t)sizeof(float), FRACTAL_BYTES);
}

bool attention_shrink_chunks(AttentionGeometry *g) {
    int64_t unit = g->row_unit;
    bool shrinks = false;
    for (int product = QK; product <= PV; product++) {
        shrinks |= g->chunk_rows[product] > unit;
        g->chunk_rows[product] = max_i64(g->chunk_rows[product] * 3 / 4 / unit, 1) * unit;
    }
    return shrinks;
}

static bool build_candidate(const KernelRequest *request, AttentionKernel *a, BuiltKernel *built,
                            Error *error) {
    const AttentionProblem *problem = a->problem;
    if (!attention_geometry(request->chip, problem, &a->schedule, &a->geometry, error))
        return false;
    built->schedule = a->schedule;
    built->estimated_cycles = attention_estimate(request, problem, &a->schedule, &a->geometry);
    do {
        a->k = tile_kernel(request->scratch, request->chip, a->schedule.cores);
        a->k->scratch_argument = problem->scores.first_argument + problem->scores.input_count + 1;
        a->k->scratch_bytes = partial_bytes(problem, a->schedule.splits);
        build_loop(a);
        if (request->back_end(request, a->k, built, error))
            return true;
    } while (error->kind == ERROR_CAPACITY && attention_shrink_chunks(&a->geometry));
    return false;
}

/* Only building a kernel shows that its buffers fit in UB, so the candidates are tried in order. */
bool attention_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                     Error *error) {
    const AttentionProblem *problem = subject;
    Candidates list = {0};
    if (!family_check_cores(&request->forced, request->chip->core_count, error) ||
        !attention_candidates(request, problem, &list, error))
        return false;
    for (int i = 0; i < list.count; i++) {
        AttentionKernel a = {.problem = problem, list.items[i].schedule};
        if (build_candidate(request, &a, built, error))
            return true;
    }
    return false;
}
