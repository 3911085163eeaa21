/* Matches attention by walking back from the second product through the softmax and the maps on the
 * scores to the first product. Each take_ function adds the prims that it matches to the parts, and
 * returns the prim before them. The match holds only if no part is used outside the attention. */
#include "compiler/kernel/problem/attention.h"
#include "base/numbers.h"
#include "compiler/kernel/fuse/fuser.h"

#include <math.h>

enum {
    MOST_MEMBERS = 48,
    MOST_OPERANDS = 4,
    /* Scores with fewer axes have none for the sequences, beside that of the heads. */
    BATCHED_RANK = 4,
};

typedef struct {
    Arena *arena;
    const Fusion *fusion;
    Attention found;
} AttentionMatcher;

static Prim *input_of(const Prim *prim, int input) {
    return prim->inputs.items[input];
}

/* Adds a prim to the parts, and gives one of its inputs. */
static Prim *take(AttentionMatcher *m, Prim *prim, int input) {
    prims_insert(m->arena, &m->found.parts, prim);
    return input_of(prim, input);
}

bool attention_keeps_rows(const Prim *prim) {
    if (prim->kind == PRIM_RESHAPE)
        return shape_from_end(&prim->shape, 1) == shape_from_end(&input_of(prim, 0)->shape, 1);
    return prim_is_map(prim, MAP_CAST) && dtype_is_float(prim->type) &&
           dtype_is_float(input_of(prim, 0)->type);
}

static Prim *take_reshapes_and_casts(AttentionMatcher *m, Prim *prim) {
    while (attention_keeps_rows(prim))
        prim = take(m, prim, 0);
    return prim;
}

/* Where(IsNaN(p), 0, p), which exporters add for rows that are wholly masked. */
static Prim *take_nan_guard(AttentionMatcher *m, Prim *prim) {
    if (!prim_is_map(prim, MAP_SELECT) || !prim_is_number(input_of(prim, 1), 0))
        return prim;
    Prim *weights = input_of(prim, 2);
    Prim *negation = input_of(prim, 0);
    if (!prim_is_map(negation, MAP_SUB) || !prim_is_number(input_of(negation, 0), 1))
        return prim;
    Prim *test = input_of(negation, 1);
    if (!prim_is_map(test, MAP_EQUAL) || input_of(test, 0) != weights ||
        input_of(test, 1) != weights)
        return prim;
    m->found.zeroes_nan = true;
    take(m, prim, 0);
    take(m, negation, 0);
    return take(m, test, 0);
}

static bool reduces_rows(const Prim *prim, ReduceOp op, const Prim *of) {
    return prim->kind == PRIM_REDUCE && prim->reduce == op && input_of(prim, 0) == of &&
           prim->axes == 1U << (of->shape.rank - 1);
}

/* Returns x if the prim is exp(x - max(x)) divided by its sum, and otherwise NULL. */
static Prim *take_softmax(AttentionMatcher *m, Prim *prim) {
    if (!prim_is_map(prim, MAP_MUL) && !prim_is_map(prim, MAP_DIV))
        return NULL;
    Prim *powers = take(m, prim, 0);
    Prim *sum = input_of(prim, 1);
    if (prim_is_map(prim, MAP_MUL)) {
        if (!prim_is_map(sum, MAP_DIV) || !prim_is_number(input_of(sum, 0), 1))
            return NULL;
        sum = take(m, sum, 1);
    }
    if (!prim_is_map(powers, MAP_EXP) || !reduces_rows(sum, REDUCE_SUM, powers))
        return NULL;
    Prim *shifted = take(m, take(m, sum, 0), 0);
    if (!prim_is_map(shifted, MAP_SUB) ||
        !reduces_rows(input_of(shifted, 1), REDUCE_MAX, input_of(shifted, 0)))
        return NULL;
    m->found.peak = input_of(shifted, 1);
    m->found.total = sum;
    return take(m, take(m, shifted, 1), 0);
}

bool attention_scales(const Prim *prim, int *input, double *factor) {
    if (!prim_is_map(prim, MAP_MUL) && !prim_is_map(prim, MAP_DIV))
        return false;
    *input = prim_is_map(prim, MAP_MUL) && input_of(prim, 0)->is_scalar;
    const Prim *number = input_of(prim, 1 - *input);
    if (!number->is_scalar)
        return false;
    *factor = prim_is_map(prim, MAP_MUL) ? number->scalar : 1 / number->scalar;
    return isnormal((float)*factor) && shape_equal(&prim->shape, &input_of(prim, *input)->shape);
}

/* The product that reaches this prim through only scalings, reshapes and casts; or NULL. */
static Prim *scaled_product(Prim *prim) {
    int input = 0;
    double factor;
    while (attention_keeps_rows(prim) || attention_scales(prim, &input, &factor))
        prim = input_of(prim, attention_keeps_rows(prim) ? 0 : input);
    bool is_plain = prim->kind == PRIM_MATMUL && !prim_is_grouped(prim);
    return is_plain && dtype_bytes(input_of(prim, 0)->type) > 1 ? prim : NULL;
}

static void take_scaled_product(AttentionMatcher *m, Prim *prim) {
    while (prim->kind != PRIM_MATMUL) {
        int input = 0;
        double factor = 1;
        attention_scales(prim, &input, &factor);
        m->found.scale *= factor;
        prim = take(m, prim, input);
    }
    take(m, prim, 0);
    m->found.scores = prim;
}

/* Lists the maps between the scaled product and `prim`. False if `prim` does not come from such a
 * product. */
static bool gather_members(AttentionMatcher *m, Prim *prim, int *visits_left) {
    Group *formula = &m->found.formula;
    if (prim == formula->anchor.value || prims_contain(&formula->members, prim))
        return true;
    if (!shape_equal(&prim->shape, &formula->domain) || --*visits_left < 0)
        return false;
    if (!formula->anchor.value && scaled_product(prim)) {
        formula->anchor.value = prim;
        return true;
    }
    bool is_member = false;
    for (int i = 0; prim->kind == PRIM_MAP && i < prim->inputs.count; i++)
        is_member |= gather_members(m, input_of(prim, i), visits_left);
    if (is_member) {
        vec_push(m->arena, &formula->members, prim);
        take(m, prim, 0);
    }
    return is_member;
}

static bool is_used_within(const AttentionMatcher *m, const Prim *prim) {
    const Prims *consumers = &m->fusion->consumers[prim->id];
    for (int i = 0; i < consumers->count; i++) {
        if (!prims_contain(&m->found.parts, consumers->items[i]))
            return false;
    }
    return !m->fusion->is_output[prim->id];
}

/* The steps that compute a causal mask go too, unless something else needs them. */
static void take_mask_steps(AttentionMatcher *m, Prim *prim) {
    if (prim->inputs.count == 0 || !is_used_within(m, prim))
        return;
    for (int i = 0; i < prim->inputs.count; i++)
        take_mask_steps(m, take(m, prim, i));
}

/* The scores as they were before the formula's last member. */
static Prim *before_last_member(const Group *formula) {
    const Prims *members = &formula->members;
    return members->count > 1 ? members->items[members->count - 2] : formula->anchor.value;
}

/* The kernel applies a causal mask itself, so that it can skip the tiles that are wholly masked. */
static void take_causal_mask(AttentionMatcher *m, Map *masks) {
    Attention *found = &m->found;
    Prims *members = &found->formula.members;
    if (members->count == 0 || found->mask)
        return;
    Prim *before = before_last_member(&found->formula);
    Prim *masked = found->formula.result;
    if (!prims_contain(&masked->inputs, before) ||
        !attention_is_causal_mask(m->arena, masks, masked, before, members->count == 1,
                                  &found->causal_offset))
        return;
    found->is_causal = found->causal_offset + 1 < shape_from_end(&masked->shape, 1);
    found->formula.result = before;
    members->count--;
    found->mask = &masked->inputs.items[masked->map == MAP_ADD && input_of(masked, 0) == before];
    take_mask_steps(m, *found->mask);
}

static bool has_one_per_sequence(const Shape *shape, const Shape *scores) {
    int64_t count = shape_elements(shape);
    return count == 1 || (shape->rank == scores->rank && shape->dim[0] == count);
}

/* Where(position < length, scores, -infinity). The kernel stops at the length itself. If each query
 * sees one key more than the query before it, that is a causal mask which moves with the length. */
static void take_lengths(AttentionMatcher *m, Map *masks) {
    Group *formula = &m->found.formula;
    Prim *masked = formula->result;
    if (formula->members.count == 0 || formula->domain.rank < BATCHED_RANK ||
        !prim_is_map(masked, MAP_SELECT) || input_of(masked, 1) != before_last_member(formula) ||
        !prim_is_number(input_of(masked, 2), -INFINITY) ||
        !prim_is_map(input_of(masked, 0), MAP_LESS))
        return;
    Prim *test = input_of(masked, 0);
    Prim *bound = input_of(test, 1);
    bool is_cast = prim_is_map(bound, MAP_CAST) && bound->type == DTYPE_F32;
    Prim *lengths = is_cast ? input_of(bound, 0) : bound;
    bool is_staggered;
    if ((lengths->type != DTYPE_I32 && lengths->type != DTYPE_I64) ||
        !has_one_per_sequence(&lengths->shape, &formula->domain) ||
        !attention_numbers_keys(m->arena, masks, masked, input_of(test, 0), &is_staggered) ||
        (is_staggered && (m->found.mask || shape_from_end(&formula->domain, 1) <
                                               shape_from_end(&formula->domain, 2))))
        return;
    m->found.lengths = lengths;
    formula->result = before_last_member(formula);
    formula->members.count--;
    if (is_staggered) {
        const Shape *scores = &formula->domain;
        m->found.is_causal = m->found.ends_at_length = true;
        m->found.causal_offset = shape_from_end(scores, 1) - shape_from_end(scores, 2);
        m->found.mask = &masked->inputs.items[0];
    }
    if (is_used_within(m, test))
        take(m, test, 1);
    if (is_staggered && is_used_within(m, test))
        take_mask_steps(m, input_of(test, 0));
    if (is_cast && is_used_within(m, bound))
        take(m, bound, 0);
}

static bool widens_bytes(const Prim *prim) {
    return prim_is_map(prim, MAP_CAST) &&
           (input_of(prim, 0)->type == DTYPE_I8 || input_of(prim, 0)->type == DTYPE_F8E4M3);
}

/* The bytes of which the prim widens this half of each row, or NULL. */
static Prim *digits_under(const Prim *prim, int half) {
    const Prim *slice = widens_bytes(prim) ? input_of(prim, 0) : NULL;
    if (!slice || slice->kind != PRIM_SLICE)
        return NULL;
    int last = slice->shape.rank - 1;
    Shape both = slice->shape;
    both.dim[last] *= ATTENTION_DIGITS;
    bool is_half = shape_equal(&both, &input_of(slice, 0)->shape) &&
                   slice->start[last] == half * slice->shape.dim[last];
    for (int axis = 0; axis <= last; axis++)
        is_half &= slice->step[axis] == 1;
    return is_half ? input_of(slice, 0) : NULL;
}

/* For a cache of 8 bits, expand_attention writes the queries as high digits x base + low digits. */
static void take_digits(AttentionMatcher *m) {
    Attention *found = &m->found;
    Prim *sum = found->queries;
    if (!widens_bytes(found->keys) || !widens_bytes(found->values) || !prim_is_map(sum, MAP_ADD))
        return;
    Prim *high = input_of(sum, 0);
    Prim *low = input_of(sum, 1);
    Prim *digits = digits_under(low, 1);
    if (!digits || !prim_is_map(high, MAP_MUL) || digits != digits_under(input_of(high, 0), 0) ||
        !prim_is_number(input_of(high, 1), ATTENTION_DIGIT_BASE) ||
        digits->type != input_of(found->keys, 0)->type ||
        digits->type != input_of(found->values, 0)->type)
        return;
    take(m, take(m, take(m, take(m, sum, 0), 0), 0), 0);
    found->queries = take(m, take(m, low, 0), 0);
    found->keys = take(m, found->keys, 0);
    found->values = take(m, found->values, 0);
    found->has_digits = true;
}

/* Whether a scaling is the last step of another operator's computation, as in a mean. The value
 * before that step is none of the model's, so it may not fit in an operand's 16 bits. */
static bool ends_computation(const AttentionMatcher *m, const Prim *scaling, int input) {
    const Prim *source = input_of(scaling, input);
    while (prim_is_view(source) || prim_is_map(source, MAP_CAST))
        source = input_of(source, 0);
    return source->node == scaling->node && scaling->node != m->found.result->node;
}

/* Some exporters scale the queries and the keys instead of the scores. */
static Prim *take_operand(AttentionMatcher *m, Prim *operand) {
    int input;
    double factor;
    if (!fusion_sole_consumer(m->fusion, operand) || !attention_scales(operand, &input, &factor) ||
        ends_computation(m, operand, input))
        return operand;
    m->found.scale *= factor;
    return take(m, operand, input);
}

static int operand_count(const AttentionMatcher *m) {
    const Group *formula = &m->found.formula;
    int count = 0;
    for (int i = 0; i < formula->members.count; i++) {
        const Prims *inputs = &formula->members.items[i]->inputs;
        for (int j = 0; j < inputs->count; j++)
            count +=
                !inputs->items[j]->is_scalar && !prims_contain(&m->found.parts, inputs->items[j]);
    }
    return count;
}

/* Whether no part is used outside the attention, but for its result and its rows' statistics. */
static bool is_closed(const AttentionMatcher *m) {
    const Attention *found = &m->found;
    for (int i = 0; i < found->parts.count; i++) {
        const Prim *part = found->parts.items[i];
        bool is_stored = part == found->result || ((part == found->peak || part == found->total) &&
                                                   !m->fusion->is_output[part->id] &&
                                                   fusion_is_used_after(m->fusion, found, part));
        if (m->fusion->attention[part->id] || (!is_stored && !is_used_within(m, part)))
            return false;
    }
    return true;
}

/* The list that a gather takes, before any steps that only change its shape or its type. */
static const Prim *list_of(const Prim *gather) {
    const Prim *list = input_of(gather, 1);
    while (list->kind == PRIM_RESHAPE || (prim_is_map(list, MAP_CAST) && list->type == DTYPE_I32 &&
                                          !dtype_is_float(input_of(list, 0)->type)))
        list = input_of(list, 0);
    return list;
}

static const Recipe *before_reshapes(const Recipe *recipe) {
    while (recipe->kind == RECIPE_OP && recipe->op.kind == OP_Reshape)
        recipe = recipe->inputs[0];
    return recipe;
}

static bool share_list(Prim *const gathers[2]) {
    const Prim *first = list_of(gathers[0]);
    const Prim *second = list_of(gathers[1]);
    return first == second ||
           (first->kind == PRIM_CONSTANT && second->kind == PRIM_CONSTANT &&
            before_reshapes(first->constant) == before_reshapes(second->constant));
}

/* Keys and values that are gathered for the attention alone may be pages that it can read itself.
 */
static void take_gathers(AttentionMatcher *m) {
    AttentionMatcher wider = *m;
    Attention *found = &wider.found;
    Prim *operands[] = {found->keys, found->values};
    for (int i = 0; i < COUNT_OF(operands); i++) {
        Prim *source = operands[i];
        while (prim_is_view(source))
            source = input_of(source, 0);
        if (source->kind != PRIM_GATHER || source == operands[i])
            return;
        found->gathers[i] = source;
    }
    if (found->formula.domain.rank < BATCHED_RANK || !share_list(found->gathers))
        return;
    vec_unshare(m->arena, &found->parts);
    for (int i = 0; i < COUNT_OF(operands); i++) {
        for (Prim *view = operands[i]; view != found->gathers[i];)
            view = take(&wider, view, 0);
        take(&wider, found->gathers[i], 0);
    }
    if (is_closed(&wider))
        *m = wider;
}

Attention *attention_ending_at(Arena *arena, const Fusion *fusion, Map *masks, Prim *product) {
    AttentionMatcher m = {arena, fusion, {.result = product, .scale = 1}};
    Attention *found = &m.found;
    Prim *weights = take_nan_guard(&m, take_reshapes_and_casts(&m, take(&m, product, 0)));
    Prim *scores = take_softmax(&m, take_reshapes_and_casts(&m, weights));
    if (!scores)
        return NULL;
    scores = take_reshapes_and_casts(&m, scores);
    found->formula = (Group){scores, .domain = scores->shape};
    if (!gather_members(&m, scores, &(int){MOST_MEMBERS}))
        return NULL;
    take_scaled_product(&m, found->formula.anchor.value);
    take_causal_mask(&m, masks);
    take_lengths(&m, masks);
    if (found->lengths)
        take_causal_mask(&m, masks);
    found->queries = take_operand(&m, input_of(found->scores, 0));
    found->keys = take_operand(&m, input_of(found->scores, 1));
    found->values = input_of(product, 1);
    take_digits(&m);
    if (!is_closed(&m) || prims_contain(&found->parts, found->values) ||
        operand_count(&m) > MOST_OPERANDS || !isnormal((float)found->scale))
        return NULL;
    found->has_statistics = !is_used_within(&m, found->peak) || !is_used_within(&m, found->total);
    if (!found->has_statistics)
        take_gathers(&m);
    return arena_copy(arena, found, sizeof *found);
}
