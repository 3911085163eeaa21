/* Chunks of an attention kernel's rows. A vector unit takes its share of a tile's rows a chunk at a
 * time. These functions bring a chunk from a channel to UB, and send it on to the cube or to GM. */
#include "compiler/schedule/attention/kernel.h"

/* Adding this to a small float32, and taking it away again, rounds that to an integer. */
#define ROUNDER 0x1.8p23

UbTile attention_tile(const AttentionKernel *a, int product, int64_t rows) {
    const VectorProblem *scores = &a->problem->scores;
    int rank = scores->domain.rank;
    int64_t size[TILE_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        size[d] = 1;
    size[rank - 2] = rows;
    size[rank - 1] = product == QK ? a->geometry.columns : a->problem->value_features;
    UbTile t = ub_tile(a->k, scores, size, (int)min_i64(a->schedule.buffers, 2));
    if (product == PV) {
        t.lanes = round_up(size[rank - 1], FRACTAL_ROWS);
        t.count[rank - 1] = tile_number(a->k, size[rank - 1]);
    }
    return t;
}

Chunk attention_open_chunks(const AttentionKernel *a, const AttentionStep *step, int product) {
    int64_t rows = a->geometry.chunk_rows[product];
    Span own = tile_own_rows(a->k, step->queries.count, a->geometry.own_rows);
    Chunk chunk = {attention_tile(a, product, rows)};
    UbTile *t = &chunk.t;
    int row_dim = t->rank - 2;
    for (int d = 0; d < row_dim; d++)
        t->origin[d] = step->batch[d];
    if (product == QK) {
        t->origin[row_dim + 1] = step->keys.start;
        t->count[row_dim + 1] = step->keys.count;
        if (rows < a->geometry.own_rows)
            ub_hoist(t, 1U << row_dim);
    }
    Span span = tile_loop_tiles(a->k, own.count, rows);
    chunk.own_row = span.start;
    chunk.tile_row = ix_add(own.start, chunk.own_row);
    t->origin[row_dim] = ix_add(step->queries.start, chunk.tile_row);
    t->count[row_dim] = span.count;
    return chunk;
}

UbValue attention_rows(const UbTile *t, TileBuffer *buffer, const Index *row, bool has_lanes) {
    int row_dim = t->rank - 2;
    int64_t row_blocks = has_lanes ? t->lanes * SUM_BYTES / BLOCK_BYTES : 1;
    UbValue value = {DTYPE_F32,
                     {buffer, row ? ix_times(row, row_blocks * BLOCK_BYTES) : NULL},
                     has_lanes ? ub_lane_bit(t) : 0,
                     t->size[row_dim] * row_blocks};
    value.view.stride[row_dim + 1] = has_lanes;
    if (t->size[row_dim] > 1) {
        value.dims |= 1U << row_dim;
        value.view.stride[row_dim] = row_blocks;
    }
    return value;
}

/* The rows of one digit, in a float32 buffer that has two rows for each of the tile's. */
static TileView digit_rows(const UbTile *t, TileBuffer *buffer, int digit) {
    TileView view = attention_rows(t, buffer, tile_number(t->k, digit), true).view;
    view.stride[t->rank - 2] *= ATTENTION_DIGITS;
    return view;
}

static UbValue join_digits(UbTile *t, TileBuffer *sums, double scale) {
    TileKernel *k = t->k;
    TileBuffer *floats = sums->type == DTYPE_F32
                             ? sums
                             : tile_convert(k, (Conversion){DTYPE_I32, DTYPE_F32}, sums,
                                            tile_box_size(&sums->shape), 1);
    TileBuffer *joined =
        tile_buffer(k, "joined", SPACE_UB, DTYPE_F32, TILE_BOX(t->size[t->rank - 2], t->lanes), 1);
    UbValue value = attention_rows(t, joined, NULL, true);
    TileBox box = ub_box(t, value.dims, DTYPE_F32);
    TileView high = digit_rows(t, floats, 0);
    TileView low = digit_rows(t, floats, 1);
    const TileView *all = &value.view;
    tile_map(k, (Mapping){FUNCTION_MUL, DTYPE_F32, ATTENTION_DIGIT_BASE}, &box, all, &high, NULL);
    tile_map(k, (Mapping){FUNCTION_ADD, DTYPE_F32}, &box, all, all, &low);
    tile_map(k, (Mapping){FUNCTION_MUL, DTYPE_F32, scale}, &box, all, all, NULL);
    return value;
}

UbValue attention_take(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                       TileBuffer *sums, double digit_scale) {
    UbTile *t = &chunk->t;
    int row_dim = t->rank - 2;
    int64_t digits = attention_digits(a->problem);
    TileBuffer *landed = tile_buffer(t->k, "landed", SPACE_UB, sums->type,
                                     TILE_BOX(digits * t->size[row_dim], t->lanes), t->depth);
    tile_add(t->k, &(TileOp){TILE_COPY_MATRIX,
                             {landed},
                             {{sums, .row = ix_times(chunk->tile_row, digits)}},
                             .rows = ix_times(t->count[row_dim], digits),
                             .columns = t->count[row_dim + 1],
                             .height = ix_times(step->queries.count, digits),
                             .count = t->size[row_dim + 1]});
    return digits > 1 ? join_digits(t, landed, digit_scale) : attention_rows(t, landed, NULL, true);
}

/* Converts the chunk, lays it out as `to` is, and copies it there. */
static void put(UbTile *t, UbValue value, TileView to, DType type, bool saturates) {
    int64_t rows = t->size[t->rank - 2];
    /* An odd number of rows spreads the groups of NZ over the banks. */
    TileBuffer *packed =
        tile_buffer(t->k, "packed", SPACE_UB, type, TILE_BOX(rows | 1, t->lanes), t->depth);
    packed->layout = to.layout;
    tile_add(t->k, &(TileOp){TILE_COPY_MATRIX,
                             {packed},
                             {{value.view.buffer, .pitch = t->lanes}},
                             .src_type = DTYPE_F32,
                             .rows = tile_number(t->k, rows),
                             .columns = tile_number(t->k, t->lanes),
                             .saturates = saturates});
    tile_add(t->k, &(TileOp){TILE_COPY_MATRIX,
                             to,
                             {{packed}},
                             .rows = t->count[t->rank - 2],
                             .columns = t->count[t->rank - 1]});
}

/* Weights from 0 to 1, as rows of digits. */
static TileBuffer *split_into_digits(UbTile *t, UbValue weights, DType type) {
    TileKernel *k = t->k;
    TileBox shape = TILE_BOX(ATTENTION_DIGITS * t->size[t->rank - 2], t->lanes);
    TileBuffer *digits = tile_buffer(k, "digits", SPACE_UB, DTYPE_F32, shape, 1);
    TileBox box = ub_box(t, weights.dims, DTYPE_F32);
    TileView high = digit_rows(t, digits, 0);
    TileView low = digit_rows(t, digits, 1);
    Mapping scaling = {FUNCTION_MUL, DTYPE_F32, attention_largest_digit(type)};
    tile_map(k, scaling, &box, &low, &weights.view, NULL);
    if (dtype_is_float(type)) {
        /* The high digits are the rows rounded to the type, and widened again. */
        tile_map(k, scaling, &box, &high, &weights.view, NULL);
        TileBuffer *rounded =
            tile_convert(k, (Conversion){DTYPE_F32, type}, digits, tile_box_size(&shape), 1);
        TileView back = high;
        back.buffer =
            tile_convert(k, (Conversion){type, DTYPE_F32}, rounded, tile_box_size(&shape), 1);
        tile_map(k, (Mapping){FUNCTION_SUB, DTYPE_F32}, &box, &low, &low, &back);
    } else {
        tile_map(k, (Mapping){FUNCTION_ADD, DTYPE_F32, ROUNDER}, &box, &high, &low, NULL);
        tile_map(k, (Mapping){FUNCTION_ADD, DTYPE_F32, -ROUNDER}, &box, &high, &high, NULL);
        tile_map(k, (Mapping){FUNCTION_SUB, DTYPE_F32}, &box, &low, &low, &high);
    }
    tile_map(k, (Mapping){FUNCTION_MUL, DTYPE_F32, ATTENTION_DIGIT_BASE}, &box, &low, &low, NULL);
    int64_t count = tile_box_size(&shape);
    if (dtype_is_float(type))
        return tile_convert(k, (Conversion){DTYPE_F32, type}, digits, count, 1);
    digits = tile_convert(k, (Conversion){DTYPE_F32, DTYPE_F16}, digits, count, 1);
    return tile_convert(k, (Conversion){DTYPE_F16, DTYPE_I8}, digits, count, 1);
}

static void put_digits(Chunk *chunk, UbValue value, TileBuffer *weights) {
    UbTile *t = &chunk->t;
    int64_t rows = ATTENTION_DIGITS * t->size[t->rank - 2];
    int64_t groups = t->lanes / BLOCK_BYTES;
    TileView from = {split_into_digits(t, value, weights->type), .stride = {groups, 1}};
    TileBuffer *packed = tile_buffer(t->k, "packed", SPACE_UB, weights->type,
                                     TILE_BOX(rows | 1, t->lanes), t->depth);
    packed->layout = LAYOUT_NZ;
    tile_map(t->k, (Mapping){FUNCTION_COPY, DTYPE_I16}, &TILE_BOX(rows, groups),
             &(TileView){packed, .stride = {1, rows | 1}}, &from, NULL);
    TileView to = {weights, .row = ix_times(chunk->tile_row, ATTENTION_DIGITS),
                   .layout = LAYOUT_NZ};
    tile_add(t->k, &(TileOp){TILE_COPY_MATRIX,
                             to,
                             {{packed}},
                             .rows = ix_times(t->count[t->rank - 2], ATTENTION_DIGITS),
                             .columns = t->count[t->rank - 1]});
}

void attention_put_weights(Chunk *chunk, UbValue value, TileBuffer *weights) {
    if (dtype_bytes(weights->type) == 1)
        put_digits(chunk, value, weights);
    else
        put(&chunk->t, value,
            (TileView){weights, .row = chunk->tile_row, .layout = weights->layout}, weights->type,
            false);
}

void attention_put_result(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                          UbValue value) {
    const AttentionProblem *problem = a->problem;
    CubeKernel c = attention_product(a, step, QK);
    TileView to =
        cube_gm_matrix(&c, a->k->scratch_argument - 1, &problem->result, problem->result_type);
    to.row = chunk->t.origin[chunk->t.rank - 2];
    put(&chunk->t, value, to, problem->result_type, problem->saturates);
}

/* The number of the tile's first query, among those of the whole batch. */
static const Index *first_query(const UbTile *t) {
    const Index *row = tile_number(t->k, 0);
    for (int d = 0; d < t->rank - 1; d++)
        row = ix_step(t->origin[d], row, t->problem->domain.extent[d]);
    return row;
}

void attention_put_statistics(const AttentionKernel *a, Chunk *chunk,
                              const UbValue statistics[ATTENTION_STATISTICS]) {
    UbTile *t = &chunk->t;
    int first = a->problem->scores.first_argument - ATTENTION_STATISTICS;
    for (int i = 0; i < ATTENTION_STATISTICS; i++) {
        const Index *address = ix_step(tile_argument(a->k, first + i), first_query(t), BLOCK_BYTES);
        tile_store(a->k, &(TileCopy){ub_copy(t, statistics[i], statistics[i].dims).view.buffer,
                                     NULL, address, ix_times(t->count[t->rank - 2], BLOCK_BYTES)});
    }
}

void attention_put_partials(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                            const UbValue partials[PARTIAL_COUNT]) {
    const AttentionProblem *problem = a->problem;
    UbTile *t = &chunk->t;
    int row_dim = t->rank - 2;
    int64_t row_bytes = attention_partial_offset(problem, PARTIAL_COUNT) * SUM_BYTES;
    TileView to = {tile_buffer(a->k, "partials", SPACE_UB, DTYPE_F32,
                               TILE_BOX(t->size[row_dim], row_bytes / SUM_BYTES), t->depth)};
    to.stride[row_dim] = row_bytes / BLOCK_BYTES;
    to.stride[row_dim + 1] = 1;
    for (int i = 0; i < PARTIAL_COUNT; i++) {
        TileBox box = ub_box(t, partials[i].dims, DTYPE_F32);
        to.offset = tile_number(a->k, attention_partial_offset(problem, i) * SUM_BYTES);
        tile_map(a->k, (Mapping){FUNCTION_COPY, DTYPE_I32}, &box, &to, &partials[i].view, NULL);
    }

    const Index *row = ix_step(step->split, first_query(t), a->schedule.splits);
    const Index *scratch = tile_argument(a->k, a->k->scratch_argument);
    TileCopy move = {to.buffer, NULL, ix_step(scratch, row, row_bytes),
                     tile_number(a->k, row_bytes)};
    move.levels[0] = (CopyLevel){t->count[row_dim], a->schedule.splits * row_bytes, row_bytes};
    tile_store(a->k, &move);
}
