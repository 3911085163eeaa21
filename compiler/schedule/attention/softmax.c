/* The online softmax (Milakov and Gimelshein). A step's weights are exp(score - maximum), where the
 * maximum is the row's greatest score so far. When the maximum rises, the earlier sums decay by
 * exp(earlier maximum - maximum). */
#include "compiler/schedule/attention/kernel.h"

#include <float.h>
#include <math.h>

/* Finite, so that a tile of nothing but -infinity gives weights of zero. */
#define LOWEST_MAXIMUM (-FLT_MAX)

static TileBuffer *declare_state(const AttentionKernel *a, const char *name, int64_t rows,
                                 int64_t lanes) {
    return tile_buffer(a->k, name, SPACE_UB, DTYPE_F32, TILE_BOX(rows, lanes), 1);
}

Running attention_declare_running(const AttentionKernel *a) {
    const AttentionGeometry *g = &a->geometry;
    int64_t summed_rows = round_up(g->own_rows, g->chunk_rows[PV]);
    int64_t rows = max_i64(round_up(g->own_rows, g->chunk_rows[QK]), summed_rows);
    int64_t block = BLOCK_BYTES / SUM_BYTES;
    Running running = {.rows = rows};
    running.sums = declare_state(a, "running sums", summed_rows,
                                 round_up(a->problem->value_features, FRACTAL_ROWS));
    running.total = declare_state(a, "total", rows, block);
    running.earlier_maximum = declare_state(a, "earlier maximum", rows, block);
    running.maximum = declare_state(a, "maximum", (g->lag + 1) * rows, block);
    running.decay = declare_state(a, "decay", (g->lag + 1) * rows, block);
    running.step_total = declare_state(a, "step total", (g->lag + 1) * rows, block);
    return running;
}

static UbValue step_rows(const UbTile *t, const Running *running, TileBuffer *buffer,
                         const AttentionStep *step, const Index *row) {
    return attention_rows(t, buffer, ix_step(row, step->parity, running->rows), false);
}

/* `a` and `b` are NULL where the function has no such source. */
static void assign(UbTile *t, UbValue to, TileFunction function, const UbValue *a, const UbValue *b,
                   double scalar) {
    TileBox box = ub_box(t, to.dims, DTYPE_F32);
    tile_map(t->k, (Mapping){function, DTYPE_F32, scalar}, &box, &to.view, a ? &a->view : NULL,
             b ? &b->view : NULL);
}

/* A small formula on two values. The formula builder expands the functions that a chip lacks. */
typedef struct {
    FormulaBuilder f;
    int operand[2];
} Subformula;

static Subformula subformula(const UbTile *t) {
    Subformula subformula = {{t->k->arena, t->k->chip}};
    for (int i = 0; i < 2; i++)
        subformula.operand[i] = formula_leaf(&subformula.f, TERM_ANCHOR, DTYPE_F32, i);
    return subformula;
}

static UbValue evaluate_subformula(const UbTile *t, const Subformula *subformula, UbValue a,
                                   UbValue b) {
    VectorProblem problem = *t->problem;
    problem.formula = subformula->f.terms;
    UbTile own = *t;
    own.problem = &problem;
    own.values = arena_array(t->k->arena, UbValue, problem.formula.count);
    own.values[subformula->operand[0]] = a;
    own.values[subformula->operand[1]] = b;
    return ub_evaluate(&own, problem.formula.count - 1);
}

static UbValue exp_of_difference(const UbTile *t, UbValue a, UbValue b) {
    Subformula e = subformula(t);
    formula_binary(&e.f, MAP_EXP, formula_binary(&e.f, MAP_SUB, e.operand[0], e.operand[1]),
                   NO_TERM);
    return evaluate_subformula(t, &e, a, b);
}

static UbValue normalised(const AttentionKernel *a, const UbTile *t, UbValue sums, UbValue total) {
    Subformula e = subformula(t);
    attention_normalise(&e.f, a->problem, e.operand[0], e.operand[1]);
    return evaluate_subformula(t, &e, sums, total);
}

void attention_mask_keys(const AttentionKernel *a, const AttentionStep *step, UbTile *t,
                         UbValue scores, double filling) {
    TileKernel *k = a->k;
    const AttentionProblem *problem = a->problem;
    int row_dim = t->rank - 2;
    const Index *columns = tile_number(k, t->size[row_dim + 1]);
    const Index *key_count = step->valid_keys;
    const Index *diagonal =
        ix_sub(ix_add(ix_plus(t->origin[row_dim], 1), step->causal_offset), step->keys.start);
    if (!problem->is_causal && key_count->low >= columns->value)
        return;

    tile_if_below(k, problem->is_causal ? ix_min(key_count, diagonal) : key_count, columns);
    tile_add(k, &(TileOp){TILE_MASK,
                          {scores.view.buffer, .pitch = t->lanes},
                          .type = DTYPE_F32,
                          .rows = t->count[row_dim],
                          .columns = columns,
                          .scalar = filling,
                          .kept = key_count,
                          .diagonal = problem->is_causal ? diagonal : NULL});
    tile_end(k);
}

static UbValue chunk_scores(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                            TileBuffer *sums) {
    UbTile *t = &chunk->t;
    int last = t->problem->formula.count - 1;
    ub_stage(t, last);
    UbValue products = attention_take(a, step, chunk, sums, a->problem->scale);
    ub_set_anchor(t, products);
    UbValue scores = ub_dense(t, ub_evaluate(t, last), products.dims);
    attention_mask_keys(a, step, t, scores, -INFINITY);
    return scores;
}

void attention_softmax(const AttentionKernel *a, const AttentionStep *step, const Running *running,
                       TileBuffer *sums, TileBuffer *weights) {
    const Index *zero = tile_number(a->k, 0);
    bool accumulates = a->geometry.accumulates;
    UbTile whole = attention_tile(a, PV, running->rows);
    UbValue all_earlier = attention_rows(&whole, running->earlier_maximum, zero, false);
    if (accumulates) {
        tile_if_below(a->k, step->turn, tile_number(a->k, 1));
        assign(&whole, all_earlier, FUNCTION_COPY, NULL, NULL, LOWEST_MAXIMUM);
        tile_end(a->k);
    }

    Chunk chunk = attention_open_chunks(a, step, QK);
    UbTile *t = &chunk.t;
    UbValue scores = chunk_scores(a, step, &chunk, sums);
    UbValue greatest = ub_reduce(t, REDUCE_MAX, scores);
    UbValue earlier = attention_rows(t, running->earlier_maximum, chunk.own_row, false);
    UbValue maximum = step_rows(t, running, running->maximum, step, chunk.own_row);
    if (accumulates)
        assign(t, maximum, FUNCTION_MAX, &greatest, &earlier, 0);
    else
        assign(t, maximum, FUNCTION_MAX, &greatest, NULL, LOWEST_MAXIMUM);
    UbValue powers = exp_of_difference(t, scores, maximum);
    attention_put_weights(&chunk, powers, weights);
    UbValue total = ub_reduce(t, REDUCE_SUM, powers);
    assign(t, step_rows(t, running, running->step_total, step, chunk.own_row), FUNCTION_COPY,
           &total, NULL, 0);
    tile_end(a->k);

    if (accumulates) {
        UbValue all_maxima = step_rows(&whole, running, running->maximum, step, zero);
        UbValue decay = exp_of_difference(&whole, all_earlier, all_maxima);
        assign(&whole, step_rows(&whole, running, running->decay, step, zero), FUNCTION_COPY,
               &decay, NULL, 0);
        assign(&whole, all_earlier, FUNCTION_COPY, &all_maxima, NULL, 0);
    }
}

void attention_hand_on(const AttentionKernel *a, const Running *running) {
    UbTile whole = attention_tile(a, PV, running->rows);
    TileBuffer *buffers[] = {running->maximum, running->step_total, running->decay};
    for (int i = 0; i < COUNT_OF(buffers) - !a->geometry.accumulates; i++) {
        UbValue first = attention_rows(&whole, buffers[i], NULL, false);
        UbValue second =
            attention_rows(&whole, buffers[i], tile_number(a->k, running->rows), false);
        assign(&whole, second, FUNCTION_COPY, &first, NULL, 0);
    }
}

/* Starts the running sums and totals afresh, or decays them; then adds the step's totals. */
static void carry_over(const AttentionKernel *a, const AttentionStep *step,
                       const Running *running) {
    const Index *zero = tile_number(a->k, 0);
    UbTile t = attention_tile(a, PV, a->geometry.own_rows);
    UbValue sums = attention_rows(&t, running->sums, zero, true);
    UbValue total = attention_rows(&t, running->total, zero, false);
    UbValue decay = step_rows(&t, running, running->decay, step, zero);
    UbValue step_total = step_rows(&t, running, running->step_total, step, zero);

    tile_if_below(a->k, step->turn, tile_number(a->k, 1));
    assign(&t, total, FUNCTION_COPY, NULL, NULL, 0);
    assign(&t, sums, FUNCTION_COPY, NULL, NULL, 0);
    tile_end(a->k);
    tile_if_below(a->k, zero, step->turn);
    assign(&t, total, FUNCTION_MUL, &total, &decay, 0);
    assign(&t, sums, FUNCTION_MUL, &sums, &decay, 0);
    tile_end(a->k);
    assign(&t, total, FUNCTION_ADD, &total, &step_total, 0);
}

void attention_accumulate(const AttentionKernel *a, const AttentionStep *step,
                          const Running *running, TileBuffer *part) {
    if (a->geometry.accumulates)
        carry_over(a, step, running);
    Chunk chunk = attention_open_chunks(a, step, PV);
    UbTile *t = &chunk.t;
    UbValue sums =
        attention_take(a, step, &chunk, part,
                       1.0 / (attention_largest_digit(a->problem->type) * ATTENTION_DIGIT_BASE));
    UbValue total = step_rows(t, running, running->step_total, step, chunk.own_row);
    if (a->geometry.accumulates) {
        UbValue so_far = attention_rows(t, running->sums, chunk.own_row, true);
        assign(t, so_far, FUNCTION_ADD, &so_far, &sums, 0);
        sums = so_far;
        total = attention_rows(t, running->total, chunk.own_row, false);
    }

    tile_if_below(a->k, ix_plus(step->turns, -2), step->turn); /* in the last turn */
    UbValue maximum = step_rows(t, running, running->maximum, step, chunk.own_row);
    if (a->problem->has_statistics)
        attention_put_statistics(a, &chunk, (UbValue[]){maximum, total});
    if (a->schedule.splits > 1)
        attention_put_partials(a, step, &chunk, (UbValue[]){sums, maximum, total});
    else
        attention_put_result(a, step, &chunk, normalised(a, t, sums, total));
    tile_end(a->k);
    tile_end(a->k);
}
