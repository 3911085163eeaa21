/* Builds and plans the graph of a restated group. Its inputs start with the copies that the
 * originals have, and any copies that it makes of them are handed back, for later consumers. */
#include "compiler/kernel/propose/restate.h"

#include <string.h>

/* The id of a prim that only names a shared value. */
enum {
    NO_GRAPH = -1
};

Restatement restate_begin(Planner *p, const Group *group) {
    return (Restatement){p, group, {p->arena, .node = group->anchor.prim->node}};
}

Restatement restate_prim(Planner *p, const Prim *prim) {
    Group alone = {(Prim *)prim, {(Prim *)prim, .value = (Prim *)prim}, .domain = prim->shape};
    return restate_begin(p, arena_copy(p->arena, &alone, sizeof alone));
}

Prim *restate_input(Restatement *r, const Prim *original) {
    VEC_EACH (const Counterpart, input, &r->inputs) {
        if (input->original == original)
            return input->restated;
    }
    Prim *prim = prim_new(&r->graph, PRIM_INPUT, original->type, &original->shape, NULL, 0);
    if (original->kind == PRIM_CONSTANT) {
        int id = prim->id;
        *prim = *original;
        prim->id = id;
    }
    prim->name = original->name;
    prim->is_wide = original->is_wide;
    vec_push(r->graph.arena, &r->inputs, (Counterpart){prim, original});
    return prim;
}

Prim *restate_operand(Restatement *r, int index) {
    return restate_input(r, r->group->anchor.prim->inputs.items[index]);
}

void restate_share(Restatement *r, Prim *value, Prim *name) {
    *name = (Prim){PRIM_INPUT, NO_GRAPH, value->type, value->shape};
    vec_push(r->graph.arena, &r->shared, (Counterpart){value, name});
    vec_push(r->graph.arena, &r->graph.kept, value);
}

typedef struct {
    Restatement *r;
    Prim *sums;
    Rearrangement *rearrange;
    const void *how;
    Prims steps; /* the maps of the anchor's tail, and the group's members */
    Map copies;  /* by the original's id */
} Epilogue;

static Prim *stand_for(Restatement *r, Prim *restated, const Prim *original) {
    restated->name = original->name;
    restated->is_wide = original->is_wide;
    vec_push(r->graph.arena, &r->steps, (Counterpart){restated, original});
    return restated;
}

static Prim *copy_of_operand(const Epilogue *e, const Prim *operand) {
    while (operand->kind == PRIM_EXPAND)
        operand = operand->inputs.items[0];
    Prim *input = restate_input(e->r, operand);
    if (!e->rearrange || shape_elements(&input->shape) == 1)
        return input;
    View raised = view_dense(&input->shape);
    view_raise_rank(&raised, e->r->group->domain.rank);
    Prim *arranged =
        e->rearrange(&e->r->graph, prim_reshape(&e->r->graph, input, &raised.shape), e->how);
    arranged->is_wide = input->is_wide;
    return arranged;
}

/* Sums that come wider than the old ones are not rounded on their way to a cast. */
static Prim *copy_of(Epilogue *e, const Prim *prim, const Prim *user) {
    PrimGraph *g = &e->r->graph;
    bool is_anchor = prim == e->r->group->anchor.prim;
    if (is_anchor && e->sums->type != prim->type && user && prim_is_map(user, MAP_CAST))
        return e->sums;
    Prim *copy = map_get_bytes(&e->copies, &prim->id, sizeof prim->id);
    if (copy)
        return copy;
    if (is_anchor) {
        copy = stand_for(e->r, prim_cast(g, e->sums, prim->type), prim);
    } else if (prims_contain(&e->steps, prim)) {
        Prim *inputs[3] = {0};
        for (int i = 0; i < prim->inputs.count; i++)
            inputs[i] = copy_of(e, prim->inputs.items[i], prim);
        bool is_idle = prim->map == MAP_CAST && inputs[0] && inputs[0]->type == prim->type;
        copy = stand_for(e->r, is_idle ? inputs[0] : prim_map_like(g, prim, inputs), prim);
    } else {
        copy = copy_of_operand(e, prim);
    }
    map_put_bytes(g->arena, &e->copies, &prim->id, sizeof prim->id, copy);
    return copy;
}

Prim *restate_epilogue(Restatement *r, Prim *sums, Rearrangement *rearrange, const void *how) {
    const Anchor *anchor = &r->group->anchor;
    Epilogue e = {r, sums, rearrange, how, r->group->members};
    e.steps.capacity = e.steps.count;
    for (Prim *step = anchor->prim; step != anchor->value;) {
        step = fusion_sole_consumer(&r->planner->fusion, step);
        vec_push(r->graph.arena, &e.steps, step);
    }
    return copy_of(&e, r->group->result, NULL);
}

/* The model's own MACs are shared among the new anchors, whose padding counts for nothing. */
static void share_macs(const PrimGraph *g, int64_t macs) {
    double padded = 0;
    for (int id = 0; id < g->prims.count; id++)
        padded += (double)g->prims.items[id]->macs;
    for (int id = 0; id < g->prims.count && padded > 0; id++) {
        Prim *prim = g->prims.items[id];
        double own = (double)prim->macs;
        prim->macs = own >= padded ? macs : (int64_t)(own / padded * (double)macs);
        macs -= prim->macs;
        padded -= own;
    }
}

/* What a value is only moved from is stored as the value is. */
static void store_as(const Planner *inner, const Prim *prim, DType storage) {
    inner->storage[prim->id] = storage;
    for (int i = 0; prim_only_moves(prim) && i < prim->inputs.count; i++)
        store_as(inner, prim->inputs.items[i], storage);
}

static bool pass_inputs(const Restatement *r, Planner *inner) {
    VEC_EACH (const Counterpart, input, &r->inputs) {
        Placement place;
        if (input->restated->kind == PRIM_CONSTANT)
            continue;
        if (!place_find(r->planner, input->original, &place))
            return false;
        const Copies *copies = place_copies(r->planner, input->original);
        place_set_copies(inner, input->restated, copies->items, copies->count);
        inner->storage[input->restated->id] = input->original->id == NO_GRAPH
                                                  ? place.storage
                                                  : r->planner->storage[input->original->id];
    }
    return true;
}

static void hand_back(Planner *p, const Counterpart *value) {
    const Copies *copies = place_copies(p, value->restated);
    if (value->original->kind != PRIM_CONSTANT)
        place_set_copies(p, value->original, copies->items, copies->count);
}

/* As after an expansion, the order of the list must not be that of a row's nested calls, which C
 * leaves open. */
static void relist(Restatement *r) {
    PrimGraph *g = &r->graph;
    Prims roots = {0};
    vec_append(g->arena, &roots, &g->kept);
    VEC_EACH (const Counterpart, input, &r->inputs)
        vec_push(g->arena, &roots, input->restated);
    VEC_EACH (const Counterpart, step, &r->steps)
        vec_push(g->arena, &roots, step->restated);
    prim_graph_relist(g, &roots);
}

bool restate_finish(Restatement *r, Prim *result) {
    Planner *p = r->planner;
    PrimGraph *g = &r->graph;
    r->result = stand_for(r, result, r->group->result);
    vec_push(g->arena, &g->kept, result);
    if (r->side.original)
        vec_push(g->arena, &g->kept, stand_for(r, r->side.restated, r->side.original));
    relist(r);
    share_macs(g, r->group->anchor.prim->macs);
    fuse_prepare(g, p->chip, p->options, false);

    Planner inner = *p;
    inner.restating = r;
    inner.is_form_chosen = true;
    inner.derives_weights = r->derives_weights;
    if (!planner_begin(&inner, g))
        return false;
    VEC_EACH (const Counterpart, step, &r->steps)
        store_as(&inner, step->restated, p->storage[step->original->id]);
    if (!pass_inputs(r, &inner) || !propose_prims(&inner))
        return false;
    inner.node = p->node;
    if (!place_find(&inner, result, &(Placement){0}))
        return false;
    VEC_EACH (const Counterpart, input, &r->inputs)
        hand_back(p, input);
    VEC_EACH (const Counterpart, value, &r->shared) {
        if (!place_find(&inner, value->restated, &(Placement){0}))
            return false;
        hand_back(p, value);
    }
    hand_back(p, &(Counterpart){result, r->group->result});
    if (r->side.original)
        hand_back(p, &r->side);
    return true;
}

bool restate_destination(Planner *p, const Prim *prim, const Target *natural, Target *preferred) {
    if (!p->restating || prim != p->restating->result)
        return false;
    Planner outer = *p->restating->planner;
    outer.proposal = p->proposal;
    return target_preferred(&outer, p->restating->group->result, natural, preferred);
}

/* Whether --schedule has keys for this kernel that only the first of two families has. */
static bool has_own_keys(const Planner *p, const char *kernel, Family family, Family other) {
    Schedule own = forced_by_rules(p, kernel, family, false);
    Schedule shared = forced_by_rules(p, kernel, other, false);
    Schedule both = shared;
    return !schedule_merge(&both, &own) || memcmp(&both, &shared, sizeof both) != 0;
}

/* A rule that names the kernel holds it to the unit that has the rule's keys. A rule for all cube
 * kernels keeps products on the cube, since it might otherwise be left with no kernel. */
Fit restate_fit(const Planner *p, const Match *match, Family family) {
    Family usual = group_is_on_cube(match->group) ? FAMILY_CUBE : FAMILY_VECTOR;
    if (!optimises(p->options, OPT_FORMS) || match->node->directives)
        return FIT_NONE;
    if (family == usual)
        return FIT_COMPETES;
    const char *name = proposal_free_name(p->arena, p->proposal, match->node->name);
    if (has_own_keys(p, name, usual, family) &&
        (usual == FAMILY_CUBE || !has_own_keys(p, "", usual, family)))
        return FIT_FORBIDDEN;
    bool is_named = has_own_keys(p, name, family, usual) && !has_own_keys(p, "", family, usual);
    return is_named ? FIT_DEMANDED : FIT_COMPETES;
}
