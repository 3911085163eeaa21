/* Groups grow backwards from the outputs. A map or a reduction joins a group if all its consumers
 * are in that group and the group has room. An anchor joins in the same way, together with its tail
 * (see anchors.c). A group takes at most one anchor, and an anchor's inputs always come from GM. */
#include "compiler/kernel/fuse/fuse.h"

#include "compiler/kernel/fuse/fuser.h"

enum {
    /* This leaves room among a kernel's inputs for the constants of a tail and two masks. */
    MOST_JOINED_INPUTS = 6,
    MOST_MEMBERS = 96,
};

/* A group that may still take members. The group comes first, so pointers to the two convert. */
typedef struct {
    Group group;
    Prims inputs;
    int reductions;
} OpenGroup;

int fusion_due_at(const Fusion *fusion, const Prim *prim) {
    if (fusion->attention[prim->id])
        prim = fusion->attention[prim->id]->result;
    if (fusion->group[prim->id])
        prim = fusion->group[prim->id]->result;
    return (fusion->cluster[prim->id] ? cluster_last_result(fusion->cluster[prim->id]) : prim)->id;
}

Prim *fusion_sole_consumer(const Fusion *fusion, const Prim *prim) {
    const Prims *consumers = &fusion->consumers[prim->id];
    return consumers->count == 1 && !fusion->is_output[prim->id] ? consumers->items[0] : NULL;
}

const Prim *fusion_host_result(const Fusion *fusion, const Prim *host, int index) {
    const Prims *results = &fusion->consumers[host->id];
    for (int i = 0; i < results->count; i++) {
        if (results->items[i]->result == index)
            return results->items[i];
    }
    return NULL;
}

int prims_find(const Prims *prims, const Prim *prim) {
    for (int i = 0; i < prims->count; i++) {
        if (prims->items[i] == prim)
            return i;
    }
    return -1;
}

void prims_insert(Arena *arena, Prims *prims, Prim *prim) {
    if (prims_contain(prims, prim))
        return;
    vec_push(arena, prims, prim);
    for (int i = prims->count - 1; i > 0 && prims->items[i - 1]->id > prim->id; i--) {
        prims->items[i] = prims->items[i - 1];
        prims->items[i - 1] = prim;
    }
}

static void mark_outputs(Fusion *fusion, const Prims *prims, bool is_output) {
    for (int i = 0; i < prims->count; i++)
        fusion->is_output[prims->items[i]->id] = is_output;
}

/* A result with no elements needs nothing computed. */
/* Most prims have one consumer, so the lists share an array that has just the room for them. */
static void reserve_consumers(Arena *arena, const PrimGraph *g, Prims *consumers) {
    size_t uses = 0;
    VEC_EACH (Prim *, prim, &g->prims) {
        uses += (size_t)(*prim)->inputs.count;
        VEC_EACH (Prim *, input, &(*prim)->inputs) {
            if (*input)
                consumers[(*input)->id].capacity++;
        }
    }
    Prim **room = arena_array(arena, Prim *, uses);
    for (int id = 0; id < g->prims.count; id++) {
        consumers[id].items = room;
        room += consumers[id].capacity;
    }
}

Fusion fusion_of_uses(Arena *arena, const PrimGraph *g) {
    int count = g->prims.count;
    Fusion fusion = {arena_array(arena, Prims, count),
                     arena_array(arena, bool, count),
                     arena_array(arena, bool, count),
                     arena_array(arena, Group *, count),
                     arena_array(arena, const Attention *, count),
                     arena_array(arena, const Cluster *, count)};
    reserve_consumers(arena, g, fusion.consumers);
    mark_outputs(&fusion, &g->kept, true);
    mark_outputs(&fusion, &g->outputs, true);
    for (int id = count - 1; id >= 0; id--) {
        Prim *prim = g->prims.items[id];
        /* The AI CPU checks the size of a kept result, so an empty one needs a tensor too. */
        bool has_tensor = shape_elements(&prim->shape) > 0 ||
                          (prim->kind == PRIM_HOST_RESULT && prims_contain(&g->kept, prim) &&
                           !(prim->node && prim->node->control));
        fusion.is_live[id] = (fusion.is_live[id] || fusion.is_output[id]) && has_tensor;
        for (int i = 0; fusion.is_live[id] && i < prim->inputs.count; i++) {
            const Prim *input = prim->inputs.items[i];
            if (!input)
                continue;
            fusion.is_live[input->id] = true;
            vec_push(arena, &fusion.consumers[input->id], prim);
        }
    }
    return fusion;
}

void fusion_assign_parts(Fusion *fusion, const Attention *attention) {
    for (int i = 0; attention && i < attention->parts.count; i++)
        fusion->attention[attention->parts.items[i]->id] = attention;
}

bool fusion_is_used_after(const Fusion *fusion, const Attention *attention, const Prim *prim) {
    const Prims *uses = &fusion->consumers[prim->id];
    for (int i = 0; i < uses->count; i++) {
        const Prim *use = uses->items[i];
        if (use->id < attention->result->id && !prims_contain(&attention->parts, use))
            return false;
    }
    return true;
}

static const Attention *attention_at(Arena *arena, const Fusion *fusion, Map *masks,
                                     Prim *product) {
    if (!product->has_attention_size)
        return attention_ending_at(arena, fusion, masks, product);
    const Attention *found = attention_gradient_from(arena, fusion, masks, product);
    return found && attention_gradient_is_in_order(fusion, found) ? found : NULL;
}

void fusion_find_attention(Arena *arena, const PrimGraph *g, Fusion *fusion) {
    Map masks = {0};
    for (int id = 0; id < g->prims.count; id++) {
        Prim *prim = g->prims.items[id];
        if (!fusion->is_live[id] || prim->kind != PRIM_MATMUL || prim_is_grouped(prim) ||
            fusion->attention[id])
            continue;
        ArenaMark mark = arena_mark(arena);
        size_t known_masks = masks.count;
        const Attention *found = attention_at(arena, fusion, &masks, prim);
        if (!found && masks.count == known_masks)
            arena_rewind(arena, mark);
        fusion_assign_parts(fusion, found);
    }
}

static bool is_anchor(const Prim *prim) {
    return prim_is_contraction(prim) || prim->kind == PRIM_WINDOW;
}

static Shape with_rank(const Shape *shape, int rank) {
    Shape padded = {rank};
    for (int axis = 0; axis < rank; axis++) {
        int own = axis - (rank - shape->rank);
        padded.dim[axis] = own < 0 ? 1 : shape->dim[own];
    }
    return padded;
}

static bool can_take_reduce(const OpenGroup *open, const Prim *reduce) {
    const Group *group = &open->group;
    int rank = group->domain.rank;
    Shape domain = with_rank(&reduce->inputs.items[0]->shape, rank);
    Shape reduced = with_rank(&reduce->shape, rank);
    unsigned axes = reduce->axes << (rank - reduce->shape.rank);
    if (group->anchor.prim)
        return false;
    if (open->reductions == 0 && shape_equal(&group->domain, &reduced))
        return true;
    return shape_equal(&group->domain, &domain) &&
           (open->reductions == 0 || axes == group->reduced_axes);
}

/* Taking an anchor changes nothing else in the group, so the two can still run apart. */
static bool can_take_anchor(const Fuser *f, const OpenGroup *open, const Anchor *anchor) {
    const Group *group = &open->group;
    DType type = group->result->type;
    bool suits_type = type == anchor->prim->type || type == anchor->value->type ||
                      type == DTYPE_I8 || (type == DTYPE_F32 && anchor->prim->type == DTYPE_I32);
    return (takes_epilogue(f, anchor->prim) || route_can_mix(f->chip)) && !group->anchor.prim &&
           open->reductions == 0 && shape_equal(&group->domain, &anchor->prim->shape) &&
           suits_type && anchor->value->type != DTYPE_I8;
}

static int inputs_after_taking(const OpenGroup *open, const Prim *prim) {
    int count = open->inputs.count - 1;
    for (int i = 0; i < prim->inputs.count; i++)
        count += !prim->inputs.items[i]->is_scalar &&
                 !prims_contain(&open->inputs, prim->inputs.items[i]);
    return count;
}

static OpenGroup *group_of_consumers(const Fuser *f, const Prim *prim) {
    const Prims *consumers = &f->fusion.consumers[prim->id];
    if (f->fusion.is_output[prim->id] || prim->ends_kernel)
        return NULL;
    Group *group = f->fusion.group[consumers->items[0]->id];
    for (int i = 0; i < consumers->count; i++) {
        const Prim *consumer = consumers->items[i];
        if (is_anchor(consumer) || f->fusion.group[consumer->id] != group ||
            !may_share_group(f, prim, consumer))
            return NULL;
    }
    return (OpenGroup *)group;
}

/* A reduction among the steps of the same operator that lead to a prim, or NULL. */
static const Prim *own_reduction(const Prim *prim, int *visits_left) {
    const Prim *found = prim->kind == PRIM_REDUCE ? prim : NULL;
    for (int i = 0; prim->kind == PRIM_MAP && i < prim->inputs.count && !found; i++) {
        const Prim *input = prim->inputs.items[i];
        if (input->node == prim->node && --*visits_left > 0)
            found = own_reduction(input, visits_left);
    }
    return found;
}

/* Whether the group would take the last steps of a softmax or a norm, but not its reductions. */
static bool splits_operator(const OpenGroup *open, const Prim *prim) {
    if (open->reductions == 0 || !prim->name || prim->kind != PRIM_MAP)
        return false;
    const Prim *reduce = own_reduction(prim, &(int){MOST_MEMBERS});
    return reduce && !can_take_reduce(open, reduce);
}

static bool can_take(const Fuser *f, const OpenGroup *open, const Prim *prim) {
    const Anchor *anchor = f->anchor_of[prim->id];
    if (anchor)
        return !f->ends_tail[prim->id] || can_take_anchor(f, open, anchor);
    /* Bytes are the cheapest values to pass through GM, so a group that pools them stops at their
     * quantisation. The two groups then form a cluster, which is joined if that costs less. */
    bool pools = open->reductions > 0 && !shape_equal(&open->group.result->shape, &prim->shape);
    if ((pools && prim_is_map(prim, MAP_QUANTIZE)) || splits_operator(open, prim))
        return false;
    if (open->group.members.count >= MOST_MEMBERS ||
        inputs_after_taking(open, prim) > MOST_JOINED_INPUTS)
        return false;
    return prim->kind == PRIM_MAP || can_take_reduce(open, prim);
}

static void add_member(Arena *arena, OpenGroup *open, Prim *prim) {
    Group *group = &open->group;
    prims_insert(arena, &group->members, prim);
    int as_input = prims_find(&open->inputs, prim);
    if (as_input >= 0)
        open->inputs.items[as_input] = open->inputs.items[--open->inputs.count];
    for (int i = 0; i < prim->inputs.count; i++) {
        Prim *input = prim->inputs.items[i];
        if (!input->is_scalar && !prims_contain(&open->inputs, input))
            vec_push(arena, &open->inputs, input);
    }
    if (prim->kind == PRIM_REDUCE) {
        open->reductions++;
        group->domain = with_rank(&prim->inputs.items[0]->shape, group->domain.rank);
        group->reduced_axes = prim->axes << (group->domain.rank - prim->shape.rank);
    }
}

static OpenGroup *open_group(Arena *arena, Prim *result) {
    return arena_copy(arena, &(OpenGroup){{result, .domain = result->shape}}, sizeof(OpenGroup));
}

Group fuse_alone(Arena *arena, Prim *prim) {
    OpenGroup open = {{prim, .domain = prim->shape}};
    add_member(arena, &open, prim);
    return open.group;
}

/* The part that holds every use of member `at`, if those all belong to its own operator; or NULL.
 */
static OpenGroup *part_of_uses(const Prims *members, OpenGroup *const *part_of, int at) {
    const Prim *prim = members->items[at];
    OpenGroup *part = NULL;
    for (int i = at + 1; i < members->count; i++) {
        const Prim *use = members->items[i];
        if (!prims_contain(&use->inputs, prim))
            continue;
        if (use->node != prim->node || (part && part != part_of[i]))
            return NULL;
        part = part_of[i];
    }
    return part;
}

const Group **fuse_by_operator(Arena *arena, const Group *group) {
    const Prims *members = &group->members;
    OpenGroup **part_of = arena_array(arena, OpenGroup *, members->count);
    const Group **parts = arena_array(arena, const Group *, members->count);
    for (int i = members->count - 1; i >= 0; i--) {
        Prim *prim = members->items[i];
        OpenGroup *part = part_of_uses(members, part_of, i);
        if (!part || (prim->kind == PRIM_REDUCE && !can_take_reduce(part, prim))) {
            part = open_group(arena, prim);
            parts[i] = &part->group;
        }
        add_member(arena, part, prim);
        part_of[i] = part;
    }
    return parts;
}

static void assign(Fuser *f, Prim *prim) {
    OpenGroup *open = group_of_consumers(f, prim);
    if (!open || !can_take(f, open, prim))
        open = open_group(f->arena, prim);
    f->fusion.group[prim->id] = &open->group;
    const Anchor *anchor = f->anchor_of[prim->id];
    if (anchor)
        open->group.anchor = *anchor;
    if (!anchor || prim->id > anchor->value->id)
        add_member(f->arena, open, prim);
}

Fusion fuse(Arena *arena, const PrimGraph *g, const Chip *chip, FuseOptions options) {
    int count = g->prims.count;
    Fuser f = {arena,
               chip,
               options.within_nodes,
               fusion_of_uses(arena, g),
               arena_array(arena, const Anchor *, count),
               arena_array(arena, bool, count)};
    if (options.finds_attention)
        fusion_find_attention(arena, g, &f.fusion);
    for (int id = 0; id < count; id++) {
        if (f.fusion.is_live[id] && is_anchor(g->prims.items[id]))
            fuser_find_tail(&f, g->prims.items[id]);
    }
    for (int id = count - 1; id >= 0; id--) {
        Prim *prim = g->prims.items[id];
        bool computes = prim->kind == PRIM_MAP || prim->kind == PRIM_REDUCE || is_anchor(prim);
        if (f.fusion.is_live[id] && computes)
            assign(&f, prim);
    }
    if (options.finds_clusters)
        fusion_find_clusters(arena, g, &f.fusion);
    mark_outputs(&f.fusion, &g->kept, false);
    mark_outputs(&f.fusion, &g->outputs, true);
    return f.fusion;
}
