/* The sizes that follow from an attention schedule, and their limits. The schedule gives only the
 * tile of scores. The L0 tiles, the depths and the chunks in UB are the largest that then fit. */
#include "compiler/schedule/attention/attention.h"
#include "isa/routes.h"

#include <inttypes.h>

enum {
    WIDEST_L0 = 128,
    /* The most features that are not a wide head, and the most elements in one of its slices. */
    WIDEST_HEAD = 256,
    LARGEST_SLICE = 128 * 192,
    /* Totals, maxima and decays: the blocks that UB keeps for each row. */
    RUNNING_BLOCKS = 10,
    /* Of the UB that is left, the second product's chunks get one part in this many. */
    PV_SHARE = 4,
    /* The further float32 values that joining or splitting digits keeps for each element. */
    DIGIT_TEMPORARIES = 3,
};

/* The tiles of keys that a tile of queries meets, over all splits. */
static int64_t attention_turns(const AttentionProblem *problem, const Schedule *schedule,
                               const AttentionGeometry *g, int64_t query_tile) {
    int64_t end = min_i64((query_tile + 1) * schedule->queries, problem->queries);
    int64_t seen = ceil_div(end + problem->causal_offset, schedule->keys);
    return g->skips ? min_i64(seen, g->key_tiles) : g->key_tiles;
}

/* Cores that take items in turn read the same keys at the same time, and queue for their lines.
 * Runs avoid that, but L2 must then hold the keys and values of every core's own head. */
static bool takes_runs(const Chip *chip, const AttentionProblem *problem, int64_t unsplit_items,
                       int64_t cores) {
    int64_t heads = attention_matrices(problem, ATTENTION_K);
    int64_t head_bytes = problem->keys * (problem->key_features + problem->value_features) *
                         dtype_bytes(problem->type);
    return unsplit_items > heads && chip->l2_same_line_time > 0 &&
           2 * cores * head_bytes <= chip->l2_size;
}

static void count_steps(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                        AttentionGeometry *g) {
    int64_t batches = family_batches(problem->batch_rank, problem->batch, NULL);
    g->query_tiles = ceil_div(problem->queries, schedule->queries);
    g->key_tiles = ceil_div(problem->keys, schedule->keys);
    g->skips = problem->is_causal && schedule->splits == 1;
    int64_t last = g->query_tiles - 1;
    int64_t longest = attention_turns(problem, schedule, g, last);
    g->pairs = !problem->cache.has_lengths && attention_turns(problem, schedule, g, 0) < longest &&
               batches * g->query_tiles > chip->core_count;
    g->items = batches * ceil_div(g->query_tiles, g->pairs ? 2 : 1) * schedule->splits;
    g->steps = ceil_div(longest, schedule->splits);
    g->accumulates = g->steps > 1;
    for (int64_t early = 0; g->pairs && early < last - early; early++)
        g->steps = max_i64(g->steps, attention_turns(problem, schedule, g, early) +
                                         attention_turns(problem, schedule, g, last - early));
    g->gap = schedule->overlap == SWITCH_OFF && schedule->buffers > 1;
    g->steps += g->gap * (g->pairs ? 2 : 1);
    int64_t cores = schedule->cores > 0 ? schedule->cores : chip->core_count;
    bool has_runs = takes_runs(chip, problem, g->items / schedule->splits, cores);
    g->run = has_runs ? ceil_div(g->items, cores) : 0;
    g->lag = schedule->buffers > 1 && ceil_div(g->items, cores) * g->steps > 1;
}

/* Both products' L0 tiles have a multiple of this as their K. */
static int64_t k_unit(const AttentionProblem *problem) {
    CubeProblem product = {.type = problem->type};
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        product.b.has_k_as_rows |= problem->matrix[i].has_k_as_rows;
    return cube_l0_k_unit(&product);
}

/* Each product has half of L0A and L0B, and half of L0C when its sums go straight on to a ring. */
static bool choose_l0(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                      AttentionGeometry *g, Error *error) {
    int64_t size = dtype_bytes(problem->type);
    int64_t slots = 2 * min_i64(schedule->buffers, 2);
    int64_t m = schedule->queries * attention_digits(problem);
    int64_t n[] = {schedule->keys, padded(problem->value_features)};
    int64_t k[] = {padded(problem->key_features), schedule->keys};
    int64_t least_bytes = k_unit(problem) * size;
    int64_t widest = min_i64(WIDEST_L0, chip->l0b_size / slots / least_bytes);
    if (g->sums_in_ring)
        widest = min_i64(widest, chip->l0c_size / 2 / (m * SUM_BYTES));
    for (int product = QK; product <= PV; product++) {
        int64_t *l0 = g->l0[product];
        l0[TILE_M] = m;
        l0[TILE_N] = family_even_size(n[product], widest, attention_key_unit(problem));
        int64_t room = min_i64(chip->l0a_size / m, chip->l0b_size / l0[TILE_N]) / slots;
        l0[TILE_K] = family_even_size(k[product], room / size, k_unit(problem));
    }

    int64_t columns = (g->lag + 1) * (n[QK] + n[PV]);
    if (g->sums_in_ring) {
        columns = g->l0[QK][TILE_N] + g->l0[PV][TILE_N];
        bool has_room = m * (columns + g->l0[QK][TILE_N]) * SUM_BYTES <= chip->l0c_size;
        g->score_depth = schedule->buffers > 1 && has_room ? 2 : 1;
    }
    return family_fits(chip, SPACE_L0A, slots * m * least_bytes, error) &&
           family_fits(chip, SPACE_L0B, slots * attention_key_unit(problem) * least_bytes, error) &&
           family_fits(chip, SPACE_L0C, m * columns * SUM_BYTES, error);
}

/* Gives the bytes of L1 that the slices take. Each is a whole number of L0 tiles. */
static int64_t choose_slices(const AttentionProblem *problem, const Schedule *schedule,
                             int64_t room, AttentionGeometry *g) {
    int64_t k[] = {padded(problem->key_features), schedule->keys};
    int64_t size = dtype_bytes(problem->type);
    int64_t bytes = 0;
    for (int product = QK; product <= PV; product++) {
        const int64_t *l0 = g->l0[product];
        int64_t share = (room - bytes) / (product == QK ? 2 : 1) / (STREAM_DEPTH * size);
        int64_t most = min_i64(share, LARGEST_SLICE) / l0[TILE_N];
        g->slice[product] = family_even_size(k[product], most, l0[TILE_K]);
        bytes += STREAM_DEPTH * g->slice[product] * l0[TILE_N] * size;
    }
    return bytes;
}

/* One buffer for each matrix is enough to overlap: the two products' loads take turns. */
static bool choose_l1(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                      AttentionGeometry *g, Error *error) {
    int64_t rows = schedule->queries * attention_digits(problem);
    int64_t size = dtype_bytes(problem->type);
    int64_t left = rows * (padded(problem->key_features) + schedule->keys) * size;
    int64_t kept = STREAM_DEPTH * schedule->keys * padded(problem->key_features) * size;
    bool may_stream = g->lag > 0 && size <= 2;
    g->keeps_keys = may_stream && problem->has_values_in_keys && left + kept <= chip->l1_size;
    g->l1_depth = g->keeps_keys && 2 * left + kept <= chip->l1_size ? 2 : 1;
    if (g->keeps_keys)
        return true;
    if (may_stream && min_i64(problem->key_features, problem->value_features) > WIDEST_HEAD) {
        int64_t slices = choose_slices(problem, schedule, chip->l1_size - left, g);
        return family_fits(chip, SPACE_L1, left + slices, error);
    }
    int64_t elements = (rows + schedule->keys) * padded(problem->key_features) +
                       schedule->keys * (rows + padded(problem->value_features));
    int64_t bytes = elements * size;
    g->l1_depth = g->lag > 0 && 2 * bytes <= chip->l1_size ? 2 : 1;
    return family_fits(chip, SPACE_L1, bytes, error);
}

/* The UB that a chunk needs for each element: as it lands, in temporaries, and as it leaves. */
static int64_t chunk_bytes(const Chip *chip, const AttentionProblem *problem,
                           const AttentionGeometry *g, int product, int64_t depth) {
    bool has_long_exp = product == QK && !chip->has_fp32_exp;
    DType leaving = product == QK ? problem->type : problem->result_type;
    int64_t landings = g->ring_is_in_ub ? 0 : g->sums_in_ring ? depth : 1;
    int64_t bytes = landings * SUM_BYTES + (has_long_exp ? 3 : 1) * SUM_BYTES +
                    depth * dtype_bytes(leaving) + 1;
    if (attention_digits(problem) > 1)
        bytes += (landings + DIGIT_TEMPORARIES) * SUM_BYTES;
    const VectorProblem *scores = &problem->scores;
    for (int i = 0; product == QK && i < scores->input_count; i++) {
        if (scores->input[i].stride[scores->domain.rank - 2] != 0)
            bytes += depth * dtype_bytes(scores->input[i].storage) + SUM_BYTES;
    }
    return bytes;
}

static bool choose_chunks(const Chip *chip, const AttentionProblem *problem,
                          const Schedule *schedule, AttentionGeometry *g, Error *error) {
    int64_t depth = min_i64(schedule->buffers, 2);
    int64_t unit = g->row_unit;
    int64_t lanes[] = {round_up(g->columns, vector_lane_unit(&problem->scores)),
                       padded(problem->value_features)};
    int64_t kept = round_up(g->own_rows, unit) *
                   (RUNNING_BLOCKS * BLOCK_BYTES + (g->accumulates ? lanes[PV] * SUM_BYTES : 0));
    int64_t rings = (g->lag + 1) * attention_digits(problem) * g->own_rows *
                    (lanes[QK] + lanes[PV]) * SUM_BYTES;
    g->ring_is_in_ub = route_has_room_in_ub(chip, kept + rings);
    int64_t used = kept + (g->ring_is_in_ub ? rings : 0);
    for (int product = PV; product >= QK; product--) {
        int64_t row_bytes = lanes[product] * chunk_bytes(chip, problem, g, product, depth);
        int64_t room = (chip->ub_size - used) / (product == PV ? PV_SHARE : 1);
        g->chunk_rows[product] = family_even_size(g->own_rows, room / row_bytes, unit);
        /* The temporaries of the two products share their room. */
        if (product == PV)
            row_bytes -= lanes[product] * SUM_BYTES * (g->sums_in_ring ? 1 : 2);
        used += g->chunk_rows[product] * row_bytes;
    }
    return family_fits(chip, SPACE_UB, used, error);
}

static bool is_legal_tile(const char *key, int64_t size, int64_t unit, Error *error) {
    return (size % unit == 0 && size <= ATTENTION_LONGEST_ROW) ||
           error_set(error, ERROR_INPUT,
                     "%s is %" PRId64 ", which is not a multiple of %" PRId64 " up to %d", key,
                     size, unit, ATTENTION_LONGEST_ROW);
}

bool attention_steps(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                     AttentionGeometry *g, Error *error) {
    *g = (AttentionGeometry){!route_is_direct(chip, SPACE_L0C, SPACE_UB),
                             route_between(chip, SPACE_UB, SPACE_L1) == ROUTE_THROUGH_GM,
                             min_i64(schedule->queries, problem->queries),
                             min_i64(schedule->keys, problem->keys)};
    g->own_rows = ceil_div(g->rows, route_sharers(chip));
    g->row_unit = g->sums_in_ring ? 1 : FRACTAL_ROWS;
    g->channel_rows = g->sums_in_ring ? g->rows : schedule->queries;
    g->score_depth = 1;
    if (!is_legal_tile("queries", schedule->queries, FRACTAL_ROWS, error) ||
        !is_legal_tile("keys", schedule->keys, attention_key_unit(problem), error))
        return false;
    if (schedule->buffers > 2)
        return error_set(error, ERROR_INPUT, "attention has 1 or 2 buffers");
    count_steps(chip, problem, schedule, g);
    if (schedule->splits > g->key_tiles)
        return error_set(error, ERROR_INPUT,
                         "splits is %" PRId64 ", which is above the %" PRId64 " tiles of keys",
                         schedule->splits, g->key_tiles);
    return schedule->splits == 1 || !problem->has_statistics ||
           error_set(error, ERROR_INPUT, "attention that is being trained cannot split its keys");
}

bool attention_geometry(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                        AttentionGeometry *g, Error *error) {
    return attention_steps(chip, problem, schedule, g, error) &&
           choose_l0(chip, problem, schedule, g, error) &&
           choose_l1(chip, problem, schedule, g, error) &&
           choose_chunks(chip, problem, schedule, g, error);
}
