/* Attention's backward pass, in the form of FlashAttention (Dao and others).
 *
 * The forward pass saves its result, and the peak and the total of each row of scores. With those,
 * every weight and every score's gradient follows from its own score alone:
 *
 *     weight = exp(score - peak) / total
 *     score's gradient = weight x (weight's gradient - the row's sum of result x its gradient)
 *
 * No step then needs a whole row of scores, so one kernel can take them a tile at a time. The steps
 * before and after these two have their usual rules. */
#include "compiler/kernel/expand/backward.h"

#include <float.h>

/* Backward's optional inputs. */
enum {
    SAVED_RESULT = 3,
    SAVED_PEAK,
    SAVED_TOTAL
};

const Attention *tape_attention(const Tape *t, const Prim *prim) {
    const Attention *attention = t->uses.attention[prim->id];
    if (!attention || attention->has_statistics)
        return NULL;
    /* Values with a larger batch than the scores' give the result more rows than those have. */
    const Shape *result = &attention->result->shape;
    int64_t rows = shape_extent(result, 0, result->rank - 1);
    return rows == shape_elements(&attention->peak->shape) ? attention : NULL;
}

Prim *attention_shortcut(const Attention *attention) {
    return attention->lengths ? attention->peak->inputs.items[0] : attention->formula.result;
}

/* Gives one number for each row the shape that broadcasts along the scores. */
static Prim *by_row(Tape *t, const Attention *attention, Prim *numbers) {
    Shape column = attention_shortcut(attention)->shape;
    column.dim[column.rank - 1] = 1;
    return prim_reshape(t->g, as_floats(t->g, numbers), &column);
}

static Prim *saved(const Tape *t, int input, Prim *own) {
    Prim *given = expand_input(t->e, input);
    if (given && shape_elements(&given->shape) != shape_elements(&own->shape))
        expand_refuse(t->e, "a saved value must have the size %s, but has the shape %s",
                      shape_text(t->g->arena, &own->shape), shape_text(t->g->arena, &given->shape));
    return given ? prim_reshape(t->g, given, &own->shape) : own;
}

static Prim *unmasked_weights(Tape *t, const Attention *attention) {
    PrimGraph *g = t->g;
    Prim *scores = as_floats(g, tape_value(t, attention_shortcut(attention)));
    Prim *peak = by_row(t, attention, saved(t, SAVED_PEAK, attention->peak));
    Prim *total = by_row(t, attention, saved(t, SAVED_TOTAL, attention->total));
    if (attention->formula.members.count == 0 && !attention->lengths)
        return exponential(g, sub(g, scores, add(g, peak, logarithm(g, total))));
    /* A mask may hide a whole row. Its peak is then too low to add the logarithm to, and its total
     * may be zero or NaN. */
    Prim *zero = number(g, total, 0);
    Prim *share = prim_select(g, less(g, zero, total), reciprocal(g, total), zero);
    return mul(g, exponential(g, sub(g, scores, maximum_k(g, peak, -FLT_MAX))), share);
}

/* In float32, and in the shape of the shortcut. */
static Prim *weights_again(Tape *t, const Attention *attention) {
    PrimGraph *g = t->g;
    Prim *weights = map_get_bytes(&t->copies, &attention->peak->id, sizeof(int));
    if (weights)
        return weights;
    weights = unmasked_weights(t, attention);
    if (attention->is_causal && !attention->lengths) {
        const Shape *shape = &weights->shape;
        Prim *key = prim_iota(g, DTYPE_F32, shape, shape->rank - 1);
        Prim *query = prim_iota(g, DTYPE_F32, shape, shape->rank - 2);
        Prim *is_seen = less_equal(g, key, add_k(g, query, (double)attention->causal_offset));
        weights = prim_select(g, is_seen, weights, number(g, weights, 0));
    }
    map_put_bytes(g->arena, &t->copies, &attention->peak->id, sizeof(int), weights);
    return weights;
}

Prim *attention_weights(Tape *t, const Attention *attention) {
    const Prim *operand = attention->result->inputs.items[0];
    Prim *weights = prim_cast(t->g, weights_again(t, attention), operand->type);
    return prim_reshape(t->g, weights, &operand->shape);
}

static Prim *next_view(const Tape *t, const Prim *prim) {
    Prim *next = fusion_sole_consumer(&t->uses, prim);
    return next && (next->kind == PRIM_RESHAPE || next->kind == PRIM_TRANSPOSE) ? next : NULL;
}

/* The value of `prim`, read back from the last of the views that follow it. The forward kernel can
 * then still store it in the layout that this last view needs. */
static Prim *through_last_view(Tape *t, Prim *prim) {
    Prim *next = next_view(t, prim);
    return next ? derivative(t, next, 0, through_last_view(t, next)) : prim;
}

/* Each row's sum of weights times their gradients, which equals that of the result times its own.
 * Heads that were stacked as rows are taken apart again, since they may lie apart. */
static Prim *mean_slope(Tape *t, const Attention *attention) {
    PrimGraph *g = t->g;
    Prim *result = attention->result;
    Prim *next = next_view(t, result);
    if (next && next->kind == PRIM_RESHAPE &&
        shape_from_end(&next->shape, 1) == shape_from_end(&result->shape, 1))
        result = next;
    Prim *terms = mul(g, as_floats(g, saved(t, SAVED_RESULT, through_last_view(t, result))),
                      as_floats(g, t->gradient[result->id]));
    return by_row(t, attention, prim_reduce(g, REDUCE_SUM, terms, 1U << (terms->shape.rank - 1)));
}

Prim *attention_gradient_of_scores(Tape *t, const Attention *attention) {
    PrimGraph *g = t->g;
    const Prim *scores = attention_shortcut(attention);
    Prim *slopes = t->gradient[attention->result->inputs.items[0]->id];
    if (!slopes)
        return NULL;
    g->node = tape_node(t, attention->peak->node, false);
    slopes = as_floats(g, prim_reshape(g, slopes, &scores->shape));
    Prim *centred = sub(g, slopes, mean_slope(t, attention));
    return prim_cast(g, mul(g, weights_again(t, attention), centred), scores->type);
}
