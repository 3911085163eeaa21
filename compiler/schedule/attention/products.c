/* Attention's two matrix products, QK and PV. Each is built as one tile of a cube kernel, with all
 * of its K in L1 unless the heads are wide. Its sums go from L0C to the vector unit through a
 * channel (see tile_channel). */
#include "compiler/schedule/attention/kernel.h"

/* The part of a product's description that is the same in every step. */
static CubeKernel product_shape(const AttentionKernel *a, int product) {
    const AttentionProblem *problem = a->problem;
    bool scores = product == QK;
    CubeProblem *cube = arena_new(a->k->arena, CubeProblem);
    cube->type = problem->type;
    cube->is_hf32 = problem->is_hf32;
    cube->batch_rank = problem->batch_rank;
    cube->a = scores ? problem->matrix[ATTENTION_Q] : (Matrix){MATRIX_NZ};
    cube->b = problem->matrix[scores ? ATTENTION_K : ATTENTION_V];

    CubeKernel c = {a->k, cube, .first_argument = scores ? 0 : ATTENTION_V - CUBE_B};
    c.schedule = (Schedule){{a->schedule.queries * attention_digits(problem),
                             scores ? a->schedule.keys : padded(problem->value_features),
                             scores ? padded(problem->key_features) : a->schedule.keys},
                            .buffers = a->schedule.buffers};
    c.schedule.depth[CUBE_A] = c.schedule.depth[CUBE_B] = a->geometry.l1_depth;
    for (int side = TILE_M; side <= TILE_K; side++)
        c.schedule.l0[side] = a->geometry.l0[product][side];
    c.geometry = cube_geometry(a->k->chip, cube, &c.schedule);
    return c;
}

CubeKernel attention_product(const AttentionKernel *a, const AttentionStep *step, int product) {
    const AttentionProblem *problem = a->problem;
    CubeKernel c = product_shape(a, product);
    for (int d = 0; d < problem->batch_rank; d++)
        c.batch[d] = step->batch[d];
    int64_t digits = attention_digits(problem);
    c.side[TILE_M] =
        (Span){ix_times(step->queries.start, digits), ix_times(step->queries.count, digits)};
    Span features = {tile_number(a->k, 0), tile_number(a->k, problem->value_features)};
    c.side[TILE_N] = product == QK ? step->keys : features;
    return c;
}

static Span k_of(const AttentionKernel *a, const AttentionStep *step, int product) {
    if (product == PV)
        return step->keys;
    return (Span){tile_number(a->k, 0), tile_number(a->k, a->problem->key_features)};
}

TileBuffer *attention_declare_sums(const AttentionKernel *a, int product) {
    int64_t columns = product == QK ? a->schedule.keys : padded(a->problem->value_features);
    int64_t digits = attention_digits(a->problem);
    TileBuffer *channel = tile_channel(a->k, product == QK ? "scores" : "weighed",
                                       dtype_is_float(a->problem->type) ? DTYPE_F32 : DTYPE_I32,
                                       TILE_BOX(a->geometry.channel_rows * digits, columns),
                                       LAYOUT_ROWS, a->geometry.lag + 1);
    channel->share = a->geometry.ring_is_in_ub ? a->geometry.own_rows * digits : 0;
    return channel;
}

TileBuffer *attention_declare_l1(const AttentionKernel *a, int product, int operand) {
    static const char *const names[2][2] = {{"queries", "keys"}, {"weights", "values"}};
    if (operand == CUBE_B && a->geometry.slice[product] > 0)
        return NULL;
    CubeKernel c = product_shape(a, product);
    if (a->geometry.keeps_keys)
        c.geometry.l1_depth[CUBE_B] = STREAM_DEPTH;
    return cube_declare_l1(&c, operand, names[product][operand]);
}

/* Each page that the panel's keys touch is looked up in the sequence's list, and loaded alone. */
static void load_pages(const AttentionKernel *a, const CubeKernel *c, int product,
                       const Panel *panel) {
    TileKernel *k = c->k;
    const AttentionProblem *problem = a->problem;
    const KeyCache *cache = &problem->cache;
    TileBuffer *l1 = panel->buffer;
    Span keys = product == QK ? c->side[TILE_N] : panel->k;
    Span features = product == QK ? panel->k : c->side[TILE_N];
    const Index *end = ix_add(keys.start, keys.count);
    const Index *entry =
        tile_loop(k, ix_over(keys.start, cache->page_keys), ix_ceil_over(end, cache->page_keys), 1);
    const Index *table = tile_argument(k, problem->scores.first_argument - 1);
    const Index *address = ix_step(table, ix_step(entry, c->batch[0], cache->table_length),
                                   cache->table_stride * (int64_t)sizeof(int32_t));
    const Index *page = tile_add(
        k, &(TileOp){TILE_LOOKUP, .src[0].offset = address, .count = cache->pool_pages[product]});

    const Index *page_start = ix_times(entry, cache->page_keys);
    bool is_aligned = gcd_i64(l1->shape.count[0], a->schedule.keys) % cache->page_keys == 0;
    const Index *first = is_aligned ? page_start : ix_max(page_start, keys.start);
    const Index *last = ix_min(ix_plus(page_start, cache->page_keys), end);
    TileView from = cube_gm_matrix(c, CUBE_B, &c->problem->b, problem->type);
    from.offset =
        ix_step(from.offset, page, cache->page_stride[product] * dtype_bytes(problem->type));
    from.row = ix_sub(first, page_start);
    from.column = features.start;
    tile_add(k, &(TileOp){TILE_COPY_MATRIX,
                          {l1, .row = ix_sub(first, keys.start)},
                          {from},
                          .rows = ix_at_most(ix_sub(last, first),
                                             min_i64(cache->page_keys, l1->shape.count[0])),
                          .columns = features.count});
    tile_end(k);
}

static void load_panel(const AttentionKernel *a, const CubeKernel *c, int product, int operand,
                       const Panel *panel) {
    if (operand == CUBE_B && a->problem->cache.page_keys > 0)
        load_pages(a, c, product, panel);
    else
        cube_load_l1(c, operand, panel);
}

void attention_load(const AttentionKernel *a, const AttentionStep *step, int product, int operand,
                    TileBuffer *l1) {
    CubeKernel c = attention_product(a, step, product);
    if (l1)
        load_panel(a, &c, product, operand, &(Panel){l1, k_of(a, step, product)});
}

/* Loads the keys or the values for some of the product's columns, and for a slice of its K. */
static Panel load_slice(const AttentionKernel *a, CubeKernel c, int product, Span columns, Span k) {
    c.side[TILE_N] = (Span){ix_add(c.side[TILE_N].start, columns.start), columns.count};
    c.schedule.l1[TILE_N] = c.schedule.l0[TILE_N];
    c.schedule.l1[TILE_K] = a->geometry.slice[product];
    c.schedule.depth[CUBE_B] = STREAM_DEPTH;
    c.geometry = cube_geometry(a->k->chip, c.problem, &c.schedule);
    Panel panel = {cube_declare_l1(&c, CUBE_B, product == QK ? "keys" : "values"), k};
    load_panel(a, &c, product, CUBE_B, &panel);
    return panel;
}

/* Each part of the columns is summed over all of K, and then goes into the channel. */
void attention_multiply(const AttentionKernel *a, const AttentionStep *step, int product,
                        TileBuffer *left, TileBuffer *right, TileBuffer *sums) {
    TileKernel *k = a->k;
    CubeKernel c = attention_product(a, step, product);
    Span all = k_of(a, step, product);
    Span part[] = {{tile_number(k, 0), c.side[TILE_M].count},
                   tile_loop_tiles(k, c.side[TILE_N].count, c.schedule.l0[TILE_N])};
    int depth = product == QK ? a->geometry.score_depth : 1;
    TileBuffer *l0c = tile_buffer(k, "part", SPACE_L0C, sums->type,
                                  TILE_BOX(c.schedule.l1[TILE_M], c.schedule.l0[TILE_N]), depth);
    l0c->has_unit_flag = depth == 1 && a->schedule.buffers > 1 && k->chip->has_unit_flag;

    Panel panels[] = {{left, all}, {right, all}};
    Span in_panel[] = {part[TILE_M], part[TILE_N]};
    Span held = {tile_number(k, 0), all.count};
    if (!right) {
        held = tile_loop_tiles(k, all.count, a->geometry.slice[product]);
        panels[CUBE_B] = load_slice(a, c, product, part[TILE_N],
                                    (Span){ix_add(all.start, held.start), held.count});
        in_panel[TILE_N].start = tile_number(k, 0);
    }
    Span slice = tile_loop_tiles(k, held.count, c.schedule.l0[TILE_K]);
    slice.start = ix_add(held.start, slice.start);
    TileOp multiply =
        cube_load_l0(&c, panels, in_panel, (Span){ix_add(all.start, slice.start), slice.count});
    multiply.dst.buffer = l0c;
    multiply.done = slice.start;
    multiply.left = ix_sub(all.count, ix_add(slice.start, slice.count));
    tile_add(k, &multiply);
    tile_end(k);
    if (!right)
        tile_end(k);
    tile_add(k, &(TileOp){TILE_COPY_MATRIX,
                          {sums, .column = part[TILE_N].start},
                          {{l0c}},
                          .rows = part[TILE_M].count,
                          .columns = part[TILE_N].count,
                          .scalar = product == QK && attention_digits(a->problem) == 1
                                        ? a->problem->scale
                                        : 0});
    tile_end(k);
}
