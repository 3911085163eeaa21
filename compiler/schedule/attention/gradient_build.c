/* Builds attention's backward kernel. Each pass computes the next step's first products, and the
 * current step's formula and sums.
 *
 * The first products are the turns of one loop, and the sums those of another, so that they share
 * their buffers in L1 and L0. What differs from turn to turn stands under conditions. */
#include "compiler/schedule/attention/gradient.h"
#include "compiler/schedule/attention/kernel.h"
#include "isa/routes.h"

typedef struct {
    AttentionKernel a;
    const GradientProblem *problem;
    TileBuffer *products;                  /* a channel, in which they lie side by side */
    TileBuffer *channels[GRADIENT_VALUES]; /* for the formula's values */
    TileBuffer *in_l1[GRADIENT_SUMS];      /* the value that each sum takes */
} GradientKernel;

/* A loop over the first products, or over the sums. */
typedef struct {
    TileKernel *k;
    const GradientProduct *list;
    int count;
    const Index *turn;
} Turns;

static Turns open_turns(TileKernel *k, const GradientProduct *list, int64_t count) {
    return (Turns){k, list, (int)count, tile_repeat(k, count)};
}

/* 1 in turn `i`, and otherwise 0. */
static const Index *is_turn(const Turns *turns, int i) {
    const Index *distance = ix_plus(turns->turn, -i);
    distance = ix_at_least(ix_max(distance, ix_times(distance, -1)), 0);
    return ix_at_least(ix_plus(ix_times(distance, -1), 1), 0);
}

static void add_in_turn(const Turns *turns, int i, const TileOp *op) {
    tile_if_below(turns->k, tile_number(turns->k, 0), is_turn(turns, i));
    tile_add(turns->k, op);
    tile_end(turns->k);
}

/* The count that belongs to the current turn. */
static const Index *count_of_turn(const Turns *turns, const Index *const *counts) {
    bool are_equal = true;
    const Index *count = tile_number(turns->k, 1);
    for (int i = 0; i < turns->count; i++) {
        are_equal &= counts[i] == counts[0];
        count = ix_max(count, ix_mul(counts[i], is_turn(turns, i)));
    }
    return are_equal ? counts[0] : count;
}

static const Index *features_of_turn(const Turns *turns) {
    const Index *features[GRADIENT_SUMS] = {0};
    for (int i = 0; i < turns->count; i++)
        features[i] = tile_number(turns->k, turns->list[i].features);
    return count_of_turn(turns, features);
}

/* The step's matrix in an argument, from this row on. */
static TileView in_gm(const GradientKernel *g, const AttentionStep *step, int argument,
                      const Matrix *matrix, DType type, const Index *row) {
    CubeKernel c = {g->a.k, &(CubeProblem){.batch_rank = g->a.problem->batch_rank}};
    for (int d = 0; d < g->a.problem->batch_rank; d++)
        c.batch[d] = step->batch[d];
    TileView view = cube_gm_matrix(&c, argument, matrix, type);
    view.row = row;
    return view;
}

static TileOp copy_of(TileView to, TileView from, const Index *rows, const Index *columns) {
    return (TileOp){TILE_COPY_MATRIX, to, {from}, .rows = rows, .columns = columns};
}

static TileBuffer *declare_l1(const GradientKernel *g, const char *name, TileBox shape, int depth,
                              bool is_transposed) {
    DType type = g->a.problem->type;
    TileBuffer *buffer = tile_buffer(g->a.k, name, SPACE_L1, type, shape, depth);
    if (is_transposed && dtype_bytes(type) == 4)
        buffer->layout = LAYOUT_ZZ;
    return buffer;
}

static TileBuffer *declare_l0(const GradientKernel *g, int product, int side) {
    const int64_t *l0 = g->a.geometry.l0[product];
    return tile_buffer(g->a.k, side == CUBE_A ? "a_l0" : "b_l0",
                       side == CUBE_A ? SPACE_L0A : SPACE_L0B, g->a.problem->type,
                       TILE_BOX(l0[side], l0[TILE_K]), (int)g->a.schedule.buffers);
}

static TileBuffer *declare_l0c(const GradientKernel *g, int product) {
    const int64_t *l0 = g->a.geometry.l0[product];
    TileKernel *k = g->a.k;
    TileBuffer *part =
        tile_buffer(k, "part", SPACE_L0C, DTYPE_F32, TILE_BOX(l0[TILE_M], l0[TILE_N]), 1);
    bool has_fixpipe =
        product == QK ? g->a.geometry.sums_in_ring : route_is_direct(k->chip, SPACE_L0C, SPACE_GM);
    part->has_unit_flag = has_fixpipe && g->a.schedule.buffers > 1 && k->chip->has_unit_flag;
    return part;
}

/* Brings some rows of a matrix in L1 to L0, or with `transposes` some of its columns. */
static TileOp load_of(TileBuffer *l0, TileBuffer *l1, Span part, Span slice, bool transposes) {
    TileView from = {l1, .row = transposes ? slice.start : part.start,
                     transposes ? part.start : slice.start};
    TileOp load = copy_of((TileView){l0}, from, part.count, slice.count);
    load.transposes = transposes;
    return load;
}

static void multiply(const GradientKernel *g, TileBuffer *sums, TileBuffer *const l0[2],
                     const Span part[2], Span slice, const Index *inner) {
    tile_add(g->a.k, &(TileOp){TILE_PRODUCT,
                               {sums},
                               {{l0[CUBE_A]}, {l0[CUBE_B]}},
                               .rows = part[TILE_M].count,
                               .columns = part[TILE_N].count,
                               .inner = slice.count,
                               .done = slice.start,
                               .left = ix_sub(inner, ix_add(slice.start, slice.count)),
                               .is_hf32 = g->a.problem->is_hf32});
}

/* ---- The first products ---- */

static void first_products(const GradientKernel *g, const AttentionStep *step,
                           TileBuffer *channel) {
    TileKernel *k = g->a.k;
    const AttentionGeometry *geometry = &g->a.geometry;
    Turns turns = open_turns(k, g->problem->products, g->problem->product_count);
    const Span rows[] = {step->queries, step->keys};
    const int64_t tile[] = {g->a.schedule.queries, g->a.schedule.keys};
    TileBuffer *l1[2];
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        l1[side] = declare_l1(g, side == CUBE_A ? "queries" : "keys",
                              TILE_BOX(tile[side], padded(g->a.problem->key_features)),
                              geometry->l1_depth, false);
        for (int i = 0; i < turns.count; i++) {
            TileView from = in_gm(g, step, 2 * i + side, &turns.list[i].matrix[side],
                                  g->a.problem->type, rows[side].start);
            TileOp load = copy_of((TileView){l1[side]}, from, rows[side].count,
                                  tile_number(k, turns.list[i].features));
            add_in_turn(&turns, i, &load);
        }
    }

    const Index *features = features_of_turn(&turns);
    Span part[] = {{tile_number(k, 0), step->queries.count},
                   tile_loop_tiles(k, step->keys.count, geometry->l0[QK][TILE_N])};
    TileBuffer *sums = declare_l0c(g, QK);
    Span slice = tile_loop_tiles(k, features, geometry->l0[QK][TILE_K]);
    TileBuffer *l0[] = {declare_l0(g, QK, CUBE_A), declare_l0(g, QK, CUBE_B)};
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        TileOp load = load_of(l0[side], l1[side], part[side], slice, false);
        tile_add(k, &load);
    }
    multiply(g, sums, l0, part, slice, features);
    tile_end(k);

    TileView to = {channel, .column = ix_step(part[TILE_N].start, turns.turn, tile[TILE_N])};
    TileOp drain = copy_of(to, (TileView){sums}, part[TILE_M].count, part[TILE_N].count);
    for (int i = 0; geometry->sums_in_ring && i < turns.count; i++) {
        drain.scalar = turns.list[i].scale;
        add_in_turn(&turns, i, &drain);
    }
    /* A channel that is L0C itself takes only one copy, so there the vector unit scales. */
    if (!geometry->sums_in_ring)
        tile_add(k, &drain);
    tile_end(k);
    tile_end(k);
}

/* ---- The formula ---- */

static void take_product(const GradientKernel *g, const AttentionStep *step, Chunk *chunk, int i) {
    UbTile *t = &chunk->t;
    int row_dim = t->rank - 2;
    TileBuffer *landed = tile_buffer(t->k, "landed", SPACE_UB, DTYPE_F32,
                                     TILE_BOX(t->size[row_dim], t->lanes), t->depth);
    TileView from = {g->products, .row = chunk->tile_row,
                     tile_number(t->k, i * g->a.schedule.keys)};
    TileOp take = copy_of((TileView){landed}, from, t->count[row_dim], t->count[row_dim + 1]);
    take.height = step->queries.count;
    take.count = t->size[row_dim + 1];
    tile_add(t->k, &take);
    UbValue value = attention_rows(t, landed, NULL, true);
    double scale = g->problem->products[i].scale;
    if (!g->a.geometry.sums_in_ring && scale != 1)
        value = ub_apply(t, FUNCTION_MUL, value, NULL, scale);
    const Formula *formula = &t->problem->formula;
    for (int term = 0; term < formula->count; term++) {
        if (formula->items[term].kind == TERM_ANCHOR && formula->items[term].op == i)
            t->values[term] = value;
    }
}

static void apply_formula(const GradientKernel *g, const AttentionStep *step) {
    Chunk chunk = attention_open_chunks(&g->a, step, QK);
    UbTile *t = &chunk.t;
    int last = t->problem->formula.count - 1;
    ub_stage(t, last);
    for (int i = 0; i < g->problem->product_count; i++)
        take_product(g, step, &chunk, i);
    UbValue values[GRADIENT_VALUES];
    int count = gradient_value_count(g->problem);
    unsigned dims = attention_rows(t, NULL, NULL, true).dims;
    for (int i = 0; i < count; i++)
        values[i] = ub_dense(t, ub_evaluate(t, t->problem->formula.items[last].input[i]), dims);
    for (int i = 0; i < count; i++) {
        if (g->a.problem->is_causal)
            attention_mask_keys(&g->a, step, t, values[i], 0);
        attention_put_weights(&chunk, values[i], g->channels[i]);
    }
    tile_end(t->k);
}

/* ---- The sums ---- */

/* Where UB reaches L1, a channel lies in the buffer that is declared before it. */
static void declare_values(GradientKernel *g) {
    const AttentionKernel *a = &g->a;
    const GradientProduct *sums = g->problem->sums;
    bool is_shared = dtype_bytes(a->problem->type) == 2;
    for (int i = 0; i < g->problem->sum_count; i++) {
        for (int earlier = 0; is_shared && earlier < i; earlier++)
            g->in_l1[i] = sums[earlier].value == sums[i].value ? g->in_l1[earlier] : g->in_l1[i];
        if (!g->in_l1[i])
            g->in_l1[i] = declare_l1(g, "value", TILE_BOX(a->schedule.queries, a->schedule.keys), 1,
                                     sums[i].is_transposed);
    }
    for (int i = 0; i < gradient_value_count(g->problem); i++)
        g->channels[i] = tile_channel(a->k, "value", a->problem->type,
                                      TILE_BOX(a->geometry.rows, a->schedule.keys),
                                      is_shared ? LAYOUT_NZ : LAYOUT_ROWS, a->geometry.lag + 1);
}

static void bring_values(const GradientKernel *g, const AttentionStep *step) {
    for (int i = 0; i < g->problem->sum_count; i++) {
        if (g->in_l1[i]->is_used)
            continue;
        TileView from = {g->channels[g->problem->sums[i].value]};
        TileOp load = copy_of((TileView){g->in_l1[i]}, from, step->queries.count, step->keys.count);
        tile_add(g->a.k, &load);
    }
}

/* Without the Fixpipe, the sums pass through UB. */
static TileBuffer *drain_to_ub(const GradientKernel *g, const Turns *turns, TileBuffer *sums,
                               const Span part[2]) {
    TileKernel *k = g->a.k;
    TileBuffer *rows = tile_buffer(k, "sums", SPACE_UB, DTYPE_F32, sums->shape, 1);
    TileOp drain =
        copy_of((TileView){rows}, (TileView){sums}, part[TILE_M].count, part[TILE_N].count);
    tile_add(k, &drain);
    TileView all = {rows, .stride = {1}};
    TileOp scaling = {TILE_MAP,
                      all,
                      {all},
                      .box = TILE_BOX(tile_box_size(&rows->shape) * SUM_BYTES / BLOCK_BYTES),
                      .function = FUNCTION_MUL};
    for (int i = 0; i < turns->count; i++) {
        scaling.scalar = turns->list[i].scale;
        if (scaling.scalar != 1)
            add_in_turn(turns, i, &scaling);
    }
    return rows;
}

static void add_to_results(const GradientKernel *g, const AttentionStep *step, const Turns *turns,
                           TileBuffer *sums, const Span part[2]) {
    bool is_direct = route_is_direct(g->a.k->chip, SPACE_L0C, SPACE_GM);
    TileBuffer *rows = is_direct ? NULL : drain_to_ub(g, turns, sums, part);
    for (int i = 0; i < turns->count; i++) {
        const GradientProduct *sum = &turns->list[i];
        const Index *start = sum->is_transposed ? step->keys.start : step->queries.start;
        TileView to = in_gm(g, step, gradient_sum_argument(g->problem, i, SUM_RESULT),
                            &sum->matrix[SUM_RESULT], DTYPE_F32, ix_add(start, part[TILE_M].start));
        to.column = part[TILE_N].start;
        TileOp store = copy_of(to, (TileView){sums}, part[TILE_M].count, part[TILE_N].count);
        store.type = DTYPE_F32;
        store.accumulates = true;
        store.scalar = sum->scale;
        store = rows ? cube_store_of_sums(rows, to, store.rows, store.columns, true) : store;
        add_in_turn(turns, i, &store);
    }
}

static void sum_values(const GradientKernel *g, const AttentionStep *step) {
    TileKernel *k = g->a.k;
    const int64_t *l0_size = g->a.geometry.l0[PV];
    Turns turns = open_turns(k, g->problem->sums, g->problem->sum_count);
    TileBox shape = TILE_BOX(max_i64(g->a.schedule.queries, g->a.schedule.keys),
                             padded(g->a.problem->value_features));
    TileBuffer *l1 = declare_l1(g, "operand", shape, g->a.geometry.l1_depth, true);
    const Index *heights[GRADIENT_SUMS] = {0};
    const Index *lengths[GRADIENT_SUMS] = {0};
    for (int i = 0; i < turns.count; i++) {
        const GradientProduct *sum = &turns.list[i];
        Span summed = sum->is_transposed ? step->queries : step->keys;
        heights[i] = sum->is_transposed ? step->keys.count : step->queries.count;
        lengths[i] = summed.count;
        TileView from = in_gm(g, step, gradient_sum_argument(g->problem, i, SUM_OPERAND),
                              &sum->matrix[SUM_OPERAND], g->a.problem->type, summed.start);
        TileOp load = copy_of((TileView){l1}, from, summed.count, tile_number(k, sum->features));
        add_in_turn(&turns, i, &load);
    }

    const Index *length = count_of_turn(&turns, lengths);
    Span part[2];
    part[TILE_M] = tile_loop_tiles(k, count_of_turn(&turns, heights), l0_size[TILE_M]);
    part[TILE_N] = tile_loop_tiles(k, features_of_turn(&turns), l0_size[TILE_N]);
    TileBuffer *sums = declare_l0c(g, PV);
    Span slice = tile_loop_tiles(k, length, l0_size[TILE_K]);
    TileBuffer *l0[] = {declare_l0(g, PV, CUBE_A), declare_l0(g, PV, CUBE_B)};
    for (int i = 0; i < turns.count; i++) {
        TileOp load =
            load_of(l0[CUBE_A], g->in_l1[i], part[TILE_M], slice, turns.list[i].is_transposed);
        add_in_turn(&turns, i, &load);
    }
    TileOp load = load_of(l0[CUBE_B], l1, part[TILE_N], slice, true);
    tile_add(k, &load);
    multiply(g, sums, l0, part, slice, length);
    tile_end(k);
    add_to_results(g, step, &turns, sums, part);
    for (int loop = 0; loop < 3; loop++)
        tile_end(k);
}

void gradient_build(TileKernel *k, const GradientProblem *problem, const Schedule *schedule,
                    const AttentionGeometry *geometry) {
    const AttentionProblem *attention = &problem->attention;
    GradientKernel g = {{k, attention, *schedule, *geometry}, problem};
    k->scratch_argument = attention->scores.first_argument + attention->scores.input_count + 1;
    AttentionStage stages[STAGES];
    attention_open_passes(&g.a, stages);
    int depth = geometry->lag + 1;
    g.products =
        tile_channel(k, "products", DTYPE_F32,
                     TILE_BOX(geometry->channel_rows, problem->product_count * schedule->keys),
                     LAYOUT_ROWS, depth);
    declare_values(&g);

    TileBuffer *next = tile_slot(k, g.products, geometry->lag > 0 ? SLOT_NEXT : SLOT_CURRENT);
    first_products(&g, attention_open_stage(&g.a, &stages[NEXT]), next);
    attention_close_stage(&g.a);
    apply_formula(&g, attention_open_stage(&g.a, &stages[CURRENT]));
    attention_close_stage(&g.a);
    bring_values(&g, attention_open_stage(&g.a, &stages[CURRENT]));
    attention_close_stage(&g.a);
    sum_values(&g, attention_open_stage(&g.a, &stages[CURRENT]));
    attention_close_stage(&g.a);
    tile_end(k);
}
