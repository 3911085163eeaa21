/* Walks the forward primitives from last to first. A value's gradient is the sum of what each of
 * its uses contributes. Only the values between the wanted input and the result are visited. */
#include "compiler/kernel/expand/backward.h"

#include "compiler/kernel/fuse/fuser.h"

#include <stdlib.h>

const Node *tape_node(Tape *t, const Node *forward, bool is_recomputed) {
    uintptr_t key[] = {(uintptr_t)forward, is_recomputed};
    Node *node = map_get_bytes(&t->nodes, key, sizeof key);
    if (node)
        return node;
    Arena *arena = t->g->arena;
    node = arena_new(arena, Node);
    *node = (Node){
        .name = arena_printf(arena, "%s/%s", forward->name, is_recomputed ? "again" : "grad"),
        .op = forward->op,
        .row = forward->row,
        .is_wide = forward->is_wide,
    };
    if (!is_recomputed)
        node->op.name = arena_printf(arena, "%sGrad", forward->op.name);
    map_put_bytes(arena, &t->nodes, key, sizeof key, node);
    return node;
}

_Noreturn void tape_refuse(Tape *t, const Prim *prim) {
    t->e->node = prim->node;
    expand_refuse(t->e, "this operator has no gradient%s",
                  prim->kind == PRIM_HOST ? " where it runs on the AI CPU" : "");
}

/* Names a new prim and those that it is a view of, which decides how they are stored. */
static void give_name(const Tape *t, Prim *prim, const char *name, bool is_wide) {
    for (; prim->id >= t->count && !prim->name && prim->kind != PRIM_CONSTANT;
         prim = prim->inputs.items[0]) {
        prim->name = name;
        prim->is_wide = is_wide;
        if (!prim_is_view(prim))
            break;
    }
}

Prim *tape_narrow(Tape *t, Prim *x) {
    const Node *node = t->g->node;
    give_name(t, x, arena_printf(t->g->arena, "%s/%%%d", node->name, x->id), node->is_wide);
    return x;
}

/* ---- Slices that lie side by side, as those of a Split do, have one concatenation ---- */

/* The axis along which a slice takes neighbouring elements, or -1 if it is no such slice. */
static int sliced_axis(const Prim *prim) {
    for (int axis = 0; prim->kind == PRIM_SLICE && axis < prim->shape.rank; axis++) {
        if (prim->shape.dim[axis] != prim->inputs.items[0]->shape.dim[axis])
            return prim->step[axis] == 1 ? axis : -1;
    }
    return -1;
}

static int by_start(const void *left, const void *right) {
    const Prim *a = *(const Prim *const *)left;
    const Prim *b = *(const Prim *const *)right;
    int axis = sliced_axis(a);
    if (a->start[axis] != b->start[axis])
        return a->start[axis] < b->start[axis] ? -1 : 1;
    return a->id - b->id;
}

/* NULL unless the uses are slices that cut the whole of `x` into parts. */
static Prim *gradient_of_parts(Tape *t, const Prim *x) {
    Prims parts = t->uses.consumers[x->id];
    int axis = parts.count > 1 ? sliced_axis(parts.items[0]) : -1;
    for (int i = 0; i < parts.count; i++) {
        if (axis < 0 || sliced_axis(parts.items[i]) != axis || !t->gradient[parts.items[i]->id])
            return NULL;
    }
    if (axis < 0)
        return NULL;
    vec_unshare(t->g->arena, &parts);
    qsort(parts.items, (size_t)parts.count, sizeof(Prim *), by_start);
    t->g->node = tape_node(t, parts.items[0]->node, false);
    int64_t end = 0;
    for (int i = 0; i < parts.count; i++) {
        const Prim *part = parts.items[i];
        if (part->start[axis] != end)
            return NULL;
        end += part->shape.dim[axis];
        parts.items[i] = prim_expand(t->g, t->gradient[part->id], &part->shape);
    }
    return end == x->shape.dim[axis] ? prim_concat(t->g, parts.items, parts.count, axis) : NULL;
}

/* ---- The walk ---- */

/* The gradient of a scale or a bias is a reduction in a kernel of its own. Repeating maps for it
 * costs less than storing them for two kernels. */
static Prim *contribution(Tape *t, Prim *use, int operand) {
    const Prim *x = use->inputs.items[operand];
    while (x->kind == PRIM_RESHAPE || prim_is_map(x, MAP_CAST))
        x = x->inputs.items[0];
    bool is_parameter =
        x->node != use->node && shape_elements(&x->shape) < shape_elements(&use->shape);
    t->generation = is_parameter ? t->g->prims.count : 0;
    t->g->node = tape_node(t, use->node, false);
    return derivative(t, use, operand, t->gradient[use->id]);
}

static Prim *sum_over_uses(Tape *t, const Prim *x) {
    const Prims *uses = &t->uses.consumers[x->id];
    Prim *total = NULL;
    for (int i = 0; i < uses->count; i++) {
        Prim *use = uses->items[i];
        /* A prim is listed once for each of its operands that `x` is. */
        if (!t->gradient[use->id] || (i > 0 && use == uses->items[i - 1]))
            continue;
        for (int operand = 0; operand < use->inputs.count; operand++) {
            Prim *part = use->inputs.items[operand] == x ? contribution(t, use, operand) : NULL;
            if (part)
                total = total ? add(t->g, total, part) : part;
        }
    }
    return total;
}

static void find_gradient(Tape *t, const Prim *x) {
    Prim *gradient = x == t->result ? t->seed : gradient_of_parts(t, x);
    const Attention *attention = tape_attention(t, x);
    if (attention && x == attention_shortcut(attention))
        gradient = attention_gradient_of_scores(t, attention);
    t->gradient[x->id] = gradient = gradient ? gradient : sum_over_uses(t, x);
    if (gradient && x->name && shape_elements(&gradient->shape) == shape_elements(&x->shape))
        give_name(t, gradient, arena_printf(t->g->arena, "%s.grad", x->name), x->is_wide);
}

static int latest_first(const void *a, const void *b) {
    return (*(const Prim *const *)b)->id - (*(const Prim *const *)a)->id;
}

static bool carries_gradient(const Prim *prim) {
    return (dtype_is_float(prim->type) || prim->kind == PRIM_HOST) && !prim->has_no_gradient;
}

/* Finds the gradients of all that depends on `x`, unless an earlier node has. */
static void reach(Tape *t, Prim *x) {
    Prims reached = {0};
    if (!t->is_reached[x->id])
        vec_push(t->g->arena, &reached, x);
    t->is_reached[x->id] = true;
    for (int i = 0; i < reached.count; i++) {
        const Prims *uses = &t->uses.consumers[reached.items[i]->id];
        for (int j = 0; j < uses->count; j++) {
            Prim *use = uses->items[j];
            if (t->is_reached[use->id] || !carries_gradient(use))
                continue;
            t->is_reached[use->id] = true;
            vec_push(t->g->arena, &reached, use);
        }
    }
    if (reached.count > 1)
        qsort(reached.items, (size_t)reached.count, sizeof(Prim *), latest_first);
    for (int i = 0; i < reached.count; i++)
        find_gradient(t, reached.items[i]);
}

static Tape *tape_for(Expansion *e, Prim *result, Prim *seed) {
    Tape *t = e->tape;
    if (t && t->result == result && t->seed == seed)
        return t;
    Arena *arena = &e->tape_arena;
    arena_free(arena);
    int count = result->id + 1;
    PrimGraph forward = {arena, {e->g->prims.items, count}, .outputs = {&result, 1}};
    t = e->tape = arena_new(arena, Tape);
    *t = (Tape){e,
                e->g,
                result,
                seed,
                count,
                fusion_of_uses(arena, &forward),
                arena_array(arena, ValueSource, count),
                arena_array(arena, bool, count),
                arena_array(arena, Prim *, count)};
    fusion_find_attention(arena, &forward, &t->uses);
    tape_choose_sources(t, attr_int(e->attrs, "recompute", 0));
    return t;
}

/* A gradient is stored at once. Fused with a late use, such as an optimiser's step, it would keep
 * its layer's activations alive. */
static void store_at_once(const Tape *t, Prim *gradient, bool is_wide) {
    for (Prim *prim = gradient; prim->id >= t->count && prim->inputs.count > 0;
         prim = prim->inputs.items[0]) {
        prim->is_wide |= is_wide;
        if (!prim_is_view(prim)) {
            prim->ends_kernel = prim->is_gradient = true;
            break;
        }
    }
}

Prim *expand_backward(Expansion *e) {
    Prim *x = e->inputs[2];
    Tape *t = tape_for(e, e->inputs[0], e->inputs[1]);
    if (x->id < t->count)
        reach(t, x);
    e->g->node = e->node;
    if (x->id >= t->count || !t->gradient[x->id])
        return prim_splat(e->g, x->type, &x->shape, 0);
    Prim *gradient = prim_expand(e->g, t->gradient[x->id], &x->shape);
    store_at_once(t, gradient, expand_output(e)->is_wide);
    return gradient;
}
