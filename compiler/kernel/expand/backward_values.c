/* Chooses which forward values the backward pass reads from GM, and which it computes again.
 *
 * The forward pass should keep its fused kernels, so the maps within them are never saved. Nor are
 * attention's scores, whose size is the square of the sequence's. With checkpoints, the n values
 * are cut into about sqrt(n) segments, and only those that cross a cut are saved (Chen and others,
 * "Training Deep Nets with Sublinear Memory Cost"). */
#include "compiler/kernel/expand/backward.h"

#include <math.h>

/* A model's own sums and rectified values are saved. A sum may end a long residual chain, and a
 * rectified value serves in place of its operand. */
static bool is_repeated(const Tape *t, const Prim *prim) {
    if (prim->kind != PRIM_MAP || !prim->name)
        return prim->kind == PRIM_MAP;
    const Prims *uses = &t->uses.consumers[prim->id];
    bool is_fused = prim->map != MAP_ADD && prim->map != MAP_MAX;
    for (int i = 0; i < uses->count; i++)
        is_fused &= uses->items[i]->kind == PRIM_MAP;
    return is_fused;
}

/* A routing table has a stand-in, which is for the one tensor that holds it. */
static bool can_recompute(const Prim *prim) {
    return !prim->stand_in && prim->kind >= PRIM_MAP && prim->kind <= PRIM_ACCUMULATE;
}

/* ---- Checkpoints ---- */

/* What a value would take if it were saved. */
static double saved_elements(const Tape *t, const Prim *prim) {
    bool is_saved = t->uses.is_live[prim->id] && can_recompute(prim) && !prim_is_view(prim) &&
                    t->source[prim->id] == VALUE_SAVED;
    return is_saved ? (double)shape_elements(&prim->shape) : 0;
}

/* A value lasts as long as the views of it. */
static int *find_last_uses(const Tape *t) {
    int *last_use = arena_array(&t->e->tape_arena, int, t->count);
    for (int id = t->count - 1; id >= 0; id--) {
        last_use[id] = id;
        const Prims *uses = &t->uses.consumers[id];
        for (int i = 0; i < uses->count; i++) {
            const Prim *use = uses->items[i];
            last_use[id] =
                (int)max_i64(last_use[id], prim_is_view(use) ? last_use[use->id] : use->id);
        }
    }
    return last_use;
}

/* Marks the prims after which a segment ends. Each cut may move by half a segment from its even
 * place, to where the fewest elements cross it. */
static bool *find_cuts(const Tape *t, const int *last_use) {
    Arena *arena = &t->e->tape_arena;
    double *dying = arena_array(arena, double, t->count);
    double total = 0;
    int values = 0;
    for (int id = 0; id < t->count; id++) {
        const Prim *prim = t->g->prims.items[id];
        total += saved_elements(t, prim);
        values += saved_elements(t, prim) > 0;
    }
    int segments = (int)ceil(sqrt(values));
    bool *is_cut = arena_array(arena, bool, t->count);
    double passed = 0;
    double crossing = 0;
    double fewest = 0;
    for (int id = 0, cut = 0, best = 0; id < t->count && total > 0; id++) {
        const Prim *prim = t->g->prims.items[id];
        if (t->uses.is_live[id] && can_recompute(prim) && !prim_is_view(prim)) {
            crossing += (double)shape_elements(&prim->shape);
            dying[last_use[id]] += (double)shape_elements(&prim->shape);
        }
        crossing -= dying[id];
        passed += saved_elements(t, prim);
        int nearest = (int)lround(passed / total * segments);
        if (saved_elements(t, prim) == 0 || !prim->name || nearest == 0 || nearest == segments ||
            (nearest == cut && crossing >= fewest))
            continue;
        is_cut[best] &= nearest != cut;
        is_cut[best = id] = true;
        cut = nearest;
        fewest = crossing;
    }
    return is_cut;
}

/* The last segment is saved whole, since the backward pass starts there. */
static void keep_only_checkpoints(Tape *t) {
    const int *last_use = find_last_uses(t);
    const bool *is_cut = find_cuts(t, last_use);
    for (int id = t->count - 1, next_cut = -1; id >= 0; id--) {
        next_cut = is_cut[id] ? id : next_cut;
        if (next_cut < 0 || !can_recompute(t->g->prims.items[id]) || t->uses.attention[id])
            continue;
        if (last_use[id] > next_cut)
            t->source[id] = VALUE_SAVED;
        else if (t->source[id] == VALUE_SAVED)
            t->source[id] = VALUE_RECOMPUTED;
    }
}

void tape_choose_sources(Tape *t, bool has_checkpoints) {
    for (int id = 0; id < t->count; id++) {
        const Prim *prim = t->g->prims.items[id];
        const Attention *attention = t->uses.attention[id];
        if (attention && attention->result != prim && can_recompute(prim))
            t->source[id] = VALUE_RECOMPUTED;
        else if (can_recompute(prim) && is_repeated(t, prim))
            t->source[id] = VALUE_REPEATED;
    }
    if (has_checkpoints)
        keep_only_checkpoints(t);
}

/* ---- Copies of forward prims ---- */

/* A view goes with what it is a view of. */
static ValueSource source_of(const Tape *t, const Prim *x) {
    while (prim_is_view(x))
        x = x->inputs.items[0];
    return t->source[x->id];
}

Prim *tape_value(Tape *t, Prim *x) {
    const Attention *attention = tape_attention(t, x);
    if (attention && x == attention->result->inputs.items[0])
        return attention_weights(t, attention);
    ValueSource source = source_of(t, x);
    if (source == VALUE_SAVED)
        return x;
    int key[] = {x->id, source == VALUE_REPEATED ? t->generation : 0};
    Prim *copy = map_get_bytes(&t->copies, key, sizeof key);
    if (copy)
        return copy;
    Prims inputs = {0};
    for (int i = 0; i < x->inputs.count; i++) {
        Prim *input = tape_value(t, x->inputs.items[i]);
        vec_push(t->g->arena, &inputs, input);
    }
    copy = prim_new(t->g, x->kind, x->type, &x->shape, NULL, 0);
    int id = copy->id;
    *copy = *x;
    copy->id = id;
    copy->inputs = inputs;
    copy->node = source == VALUE_REPEATED ? t->g->node : tape_node(t, x->node, true);
    map_put_bytes(t->g->arena, &t->copies, key, sizeof key, copy);
    copy->has_attention_size = attention && x == attention->scores;
    /* Unless they stay in one kernel, the scores are stored as if the model had spelled them out.
     */
    return copy->has_attention_size ? tape_narrow(t, copy) : copy;
}
