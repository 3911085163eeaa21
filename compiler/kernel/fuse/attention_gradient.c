/* Matches attention's backward pass, as expand/backward_attention.c writes it.
 *
 * It has one or two products that are as large as the scores, then maps on those, and then up to
 * three products that sum the maps' results over the keys or over the queries. The matcher floods
 * forwards from one of the first products, and gives up at any other kind of use. */
#include "compiler/kernel/fuse/fuser.h"

enum {
    MOST_PARTS = 128,
    MOST_OPERANDS = 8,
};

typedef struct {
    Arena *arena;
    const Fusion *fusion;
    Map *masks;
    Attention found;
    AttentionGradient gradient;
    const Prim *causal_mask;         /* the select that applies it, or NULL */
    Prim *scaled[GRADIENT_PRODUCTS]; /* each first product, after its scalings */
    Prims originals;                 /* of the formula's members */
    int operands;
} GradientMatcher;

static bool flood(GradientMatcher *m, Prim *prim);

static bool flood_from_product(GradientMatcher *m, Prim *product) {
    AttentionGradient *gradient = &m->gradient;
    if (prims_contain(&m->found.parts, product))
        return true;
    if (gradient->product_count == GRADIENT_PRODUCTS)
        return false;
    gradient->products[gradient->product_count++] = (ScaledProduct){product, 1};
    return flood(m, product);
}

/* The other first product may lie a few steps behind a map's operand. */
static bool flood_from_behind(GradientMatcher *m, Prim *prim, int *visits_left) {
    if (prim->has_attention_size)
        return flood_from_product(m, prim);
    if ((prim->kind != PRIM_MAP && prim->kind != PRIM_RESHAPE) || --*visits_left < 0 ||
        prims_contain(&m->found.parts, prim))
        return true;
    for (int i = 0; i < prim->inputs.count; i++) {
        if (!flood_from_behind(m, prim->inputs.items[i], visits_left))
            return false;
    }
    return true;
}

static bool take_sum(GradientMatcher *m, Prim *product, const Prim *operand) {
    AttentionGradient *gradient = &m->gradient;
    if (product->inputs.items[1] == operand || prim_is_grouped(product) ||
        gradient->sum_count == GRADIENT_SUMS || m->fusion->attention[product->id])
        return false;
    gradient->sums[gradient->sum_count++] = (ScaledProduct){product, 1};
    prims_insert(m->arena, &m->found.parts, product);
    return true;
}

static bool take_use(GradientMatcher *m, Prim *use, const Prim *prim) {
    if (use->kind == PRIM_MATMUL)
        return take_sum(m, use, prim);
    bool is_pointwise =
        use->kind == PRIM_MAP && shape_elements(&use->shape) == shape_elements(&prim->shape);
    if (prim->kind == PRIM_TRANSPOSE ||
        !(is_pointwise || attention_keeps_rows(use) || prim_swaps_last_axes(use)))
        return false;
    for (int i = 0; i < use->inputs.count; i++) {
        if (!flood_from_behind(m, use->inputs.items[i], &(int){MOST_PARTS}))
            return false;
    }
    return flood(m, use);
}

static bool flood(GradientMatcher *m, Prim *prim) {
    if (prims_contain(&m->found.parts, prim))
        return true;
    if (m->fusion->is_output[prim->id] || m->found.parts.count >= MOST_PARTS)
        return false;
    prims_insert(m->arena, &m->found.parts, prim);
    const Prims *uses = &m->fusion->consumers[prim->id];
    for (int i = 0; i < uses->count; i++) {
        if (!take_use(m, uses->items[i], prim))
            return false;
    }
    return true;
}

/* ---- Scalings next to a product are applied as its sums leave the cube ---- */

static Prim *scale_product(const GradientMatcher *m, ScaledProduct *product) {
    Prim *prim = product->prim;
    for (Prim *next; (next = fusion_sole_consumer(m->fusion, prim)); prim = next) {
        double factor = 1;
        if (!attention_keeps_rows(next) && !attention_scales(next, &(int){0}, &factor))
            break;
        product->scale *= factor;
    }
    return prim;
}

/* Returns the value that the product sums. */
static Prim *scale_sum(ScaledProduct *sum) {
    Prim *prim = sum->prim->inputs.items[0];
    sum->is_transposed = prim->kind == PRIM_TRANSPOSE;
    prim = sum->is_transposed ? prim->inputs.items[0] : prim;
    for (;;) {
        int input = 0;
        double factor = 1;
        if (!attention_keeps_rows(prim) && !attention_scales(prim, &input, &factor))
            return prim;
        sum->scale *= factor;
        prim = prim->inputs.items[input];
    }
}

/* ---- A causal mask ---- */

/* Whether a value is zero wherever the causal mask hides a key. */
static bool is_hidden(const GradientMatcher *m, const Prim *prim, int *visits_left) {
    if (prim == m->causal_mask || prim_is_number(prim, 0))
        return true;
    if (--*visits_left < 0 || (prim->kind != PRIM_MAP && prim->kind != PRIM_RESHAPE))
        return false;
    Prim *const *in = prim->inputs.items;
    if (prim->kind == PRIM_RESHAPE || prim->map == MAP_CAST || prim->map == MAP_DIV)
        return is_hidden(m, in[0], visits_left);
    if (prim->map == MAP_MUL)
        return is_hidden(m, in[0], visits_left) || is_hidden(m, in[1], visits_left);
    int first = prim->map == MAP_SELECT;
    return (first || prim->map == MAP_ADD || prim->map == MAP_SUB) &&
           is_hidden(m, in[first], visits_left) && is_hidden(m, in[first + 1], visits_left);
}

/* The kernel skips the tiles that the mask hides, and clears the hidden part of the others. */
static void take_causal_mask(GradientMatcher *m, Prim *const *values) {
    Attention *found = &m->found;
    for (int i = 0; i < found->parts.count && !m->causal_mask; i++) {
        const Prim *part = found->parts.items[i];
        if (attention_clears_future(m->arena, m->masks, part, &found->causal_offset) &&
            fusion_sole_consumer(m->fusion, part->inputs.items[0]))
            m->causal_mask = part;
    }
    for (int i = 0; m->causal_mask && i < m->gradient.sum_count; i++) {
        if (!is_hidden(m, values[i], &(int){MOST_PARTS * MOST_PARTS}))
            m->causal_mask = NULL;
    }
    found->is_causal = m->causal_mask != NULL;
    if (!m->causal_mask)
        return;
    found->formula.domain = m->causal_mask->shape;
    prims_insert(m->arena, &found->parts, m->causal_mask->inputs.items[0]);
}

/* ---- The formula ---- */

/* The formula's own copy of a value, without the reshapes and the causal mask. NULL unless all the
 * maps that read other tensors have one shape. */
static Prim *member_for(GradientMatcher *m, Prim *prim) {
    Group *formula = &m->found.formula;
    if (prim == m->scaled[0] || prim == m->scaled[1])
        return prim;
    if (prim->kind == PRIM_RESHAPE || prim == m->causal_mask)
        return member_for(m, prim->inputs.items[prim == m->causal_mask]);
    if (prim->kind != PRIM_MAP)
        return NULL;
    if (prims_contain(&m->originals, prim))
        return formula->members.items[prims_find(&m->originals, prim)];

    Prim *copy = arena_copy(m->arena, prim, sizeof *prim);
    vec_unshare(m->arena, &copy->inputs);
    VEC_EACH (Prim *, input, &copy->inputs) {
        if (prims_contain(&m->found.parts, *input)) {
            *input = member_for(m, *input);
        } else if (!(*input)->is_scalar) {
            formula->domain = formula->domain.rank > 0 ? formula->domain : prim->shape;
            if (!shape_equal(&formula->domain, &prim->shape) || ++m->operands > MOST_OPERANDS)
                return NULL;
        }
        if (!*input)
            return NULL;
    }
    vec_push(m->arena, &m->originals, prim);
    vec_push(m->arena, &formula->members, copy);
    return copy;
}

/* A formula has one result. Its last member is therefore only there to name the two values. */
static bool write_formula(GradientMatcher *m, Prim *const *values) {
    Group *formula = &m->found.formula;
    Prims distinct = {0};
    for (int i = 0; i < m->gradient.sum_count; i++) {
        Prim *member = member_for(m, values[i]);
        if (!member)
            return false;
        if (!prims_contain(&distinct, member))
            vec_push(m->arena, &distinct, member);
        m->gradient.sums[i].value = prims_find(&distinct, member);
    }
    if (distinct.count == 0 || distinct.count > GRADIENT_VALUES || formula->domain.rank < 2)
        return false;
    Prim *first = distinct.items[0];
    if (distinct.count == 1)
        vec_push(m->arena, &distinct, first);
    Prim pair = {PRIM_MAP, first->id, DTYPE_F32, formula->domain, distinct, .map = MAP_ADD};
    formula->result = arena_copy(m->arena, &pair, sizeof pair);
    formula->anchor.value = m->scaled[0];
    formula->second_product = m->scaled[1];
    vec_push(m->arena, &formula->members, formula->result);
    return true;
}

Attention *attention_gradient_from(Arena *arena, const Fusion *fusion, Map *masks, Prim *product) {
    GradientMatcher m = {arena, fusion, masks};
    AttentionGradient *gradient = &m.gradient;
    if (!flood_from_product(&m, product))
        return NULL;
    for (int i = 0; i < gradient->product_count; i++)
        m.scaled[i] = scale_product(&m, &gradient->products[i]);
    Prim *values[GRADIENT_SUMS];
    for (int i = 0; i < gradient->sum_count; i++)
        values[i] = scale_sum(&gradient->sums[i]);
    take_causal_mask(&m, values);
    if (!write_formula(&m, values))
        return NULL;
    m.found.scores = m.found.result = m.found.parts.items[m.found.parts.count - 1];
    m.found.gradient = arena_copy(arena, gradient, sizeof *gradient);
    return arena_copy(arena, &m.found, sizeof m.found);
}

bool attention_gradient_is_in_order(const Fusion *fusion, const Attention *attention) {
    for (int i = 0; i < attention->gradient->sum_count; i++) {
        if (!fusion_is_used_after(fusion, attention, attention->gradient->sums[i].prim))
            return false;
    }
    return true;
}

void attention_gradients_gather(PrimGraph *g) {
    Arena scratch = arena_beside(g->arena);
    Fusion uses = {0};
    Map masks = {0};
    for (int id = 0; id < g->prims.count; id++) {
        Prim *prim = g->prims.items[id];
        if (!prim->has_attention_size)
            continue;
        uses = uses.is_live ? uses : fusion_of_uses(&scratch, g);
        if (uses.is_live[id] && !uses.attention[id])
            fusion_assign_parts(&uses, attention_gradient_from(&scratch, &uses, &masks, prim));
    }
    Prims roots = {0};
    for (int id = 0; uses.is_live && id < g->prims.count; id++) {
        Prim *prim = g->prims.items[id];
        const Attention *attention = uses.attention[id];
        bool is_sum = attention && prim->kind == PRIM_MATMUL && !prim->has_attention_size;
        for (int i = 0; is_sum && i < attention->gradient->sum_count; i++)
            vec_push(&scratch, &roots, attention->gradient->sums[i].prim);
        vec_push(&scratch, &roots, prim);
    }
    if (roots.count > 0)
        prim_graph_relist(g, &roots);
    arena_free(&scratch);
}
