/* Finds clusters for multi-output fusion: groups that could be one kernel with several results.
 *
 * A value with uses in two groups ends a group, as a residual sum does that feeds a norm and a
 * later layer. Here each group without an anchor in turn tries to join the groups that make its
 * operands. So do reductions of the same tensor. A group with an anchor can only give up its
 * epilogue. A cluster runs where its last part would have, so every outside use of its results must
 * come later than that. */
#include "compiler/kernel/fuse/fuser.h"
#include "compiler/kernel/problem/vector.h"

enum {
    /* One operand is left for the mask of padding lanes. */
    MOST_OPERANDS = VECTOR_MAX_INPUTS - 1,
    MOST_MEMBERS = 128,
};

Group fuse_cluster(Arena *arena, const Cluster *cluster, bool takes_epilogues) {
    Group joined = {0};
    for (int i = 0; i < cluster->parts.count; i++) {
        const Group *part = cluster->parts.items[i];
        if (part->anchor.prim && !takes_epilogues)
            continue;
        if (joined.members.count == 0 ||
            shape_elements(&part->domain) > shape_elements(&joined.domain))
            joined.domain = part->domain;
        joined.reduced_axes |= part->reduced_axes;
        for (int j = 0; j < part->members.count; j++)
            prims_insert(arena, &joined.members, part->members.items[j]);
    }
    /* The last of the largest results is the main one, since that one chooses the lanes. */
    for (int i = 0; i < cluster->stored.count; i++) {
        Prim *result = cluster->stored.items[i];
        if (!prims_contain(&joined.members, result))
            continue;
        bool is_main = !joined.result ||
                       shape_elements(&result->shape) >= shape_elements(&joined.result->shape);
        Prim *side = is_main ? joined.result : result;
        if (side)
            prims_insert(arena, &joined.side_results, side);
        joined.result = is_main ? result : joined.result;
    }
    return joined;
}

/* Whether a part runs over the whole of the joined domain, or over what is left after reducing. */
static bool shares_domain(const Group *joined, const Group *part) {
    Shape reduced = joined->domain;
    for (int axis = 0; axis < reduced.rank; axis++)
        reduced.dim[axis] = joined->reduced_axes >> axis & 1U ? 1 : reduced.dim[axis];
    if (part->reduced_axes == 0 && shape_equal(&part->domain, &reduced))
        return true;
    return shape_equal(&part->domain, &joined->domain) &&
           (part->reduced_axes == 0 || part->reduced_axes == joined->reduced_axes);
}

static int operand_count(Arena *arena, const Group *joined) {
    Prims inputs = {0};
    for (int i = 0; i < joined->members.count; i++) {
        const Prims *used = &joined->members.items[i]->inputs;
        for (int j = 0; j < used->count; j++) {
            if (!used->items[j]->is_scalar && !prims_contain(&joined->members, used->items[j]))
                prims_insert(arena, &inputs, used->items[j]);
        }
    }
    return inputs.count + joined->side_results.count;
}

/* Whether a use of a result is planned after the cluster. A view is planned by its own users. */
static bool comes_after(const Fusion *fusion, const Prim *use, const Cluster *cluster) {
    const Prims *next = &fusion->consumers[use->id];
    if (!prim_is_view(use) || use->ends_kernel) {
        const Group *group = fusion->group[use->id];
        return (group ? group->result : use)->id > cluster_last_result(cluster)->id;
    }
    for (int i = 0; i < next->count; i++) {
        if (!comes_after(fusion, next->items[i], cluster))
            return false;
    }
    return true;
}

static bool is_inside(const Fusion *fusion, const Prim *use, const Cluster *cluster) {
    const Group *group = fusion->group[use->id];
    for (int i = 0; i < cluster->parts.count; i++) {
        if (cluster->parts.items[i] == group)
            return !group->anchor.prim;
    }
    return false;
}

/* Lists the results to be stored. False if one of them is needed too early. */
static bool find_stored(Arena *arena, const Fusion *fusion, Cluster *cluster) {
    for (int i = 0; i < cluster->parts.count; i++) {
        Prim *result = cluster->parts.items[i]->result;
        const Prims *uses = &fusion->consumers[result->id];
        bool is_stored = fusion->is_output[result->id];
        for (int j = 0; j < uses->count; j++) {
            if (is_inside(fusion, uses->items[j], cluster))
                continue;
            if (!comes_after(fusion, uses->items[j], cluster))
                return false;
            is_stored = true;
        }
        if (is_stored)
            vec_push(arena, &cluster->stored, result);
    }
    return true;
}

/* The parts of both as one cluster, or NULL if no one kernel could compute them. */
static const Cluster *united(Arena *arena, const Fusion *fusion, const Cluster *a,
                             const Cluster *b) {
    Cluster both = {0};
    for (int i = 0, j = 0; i < a->parts.count || j < b->parts.count;) {
        bool takes_a =
            j == b->parts.count ||
            (i < a->parts.count && a->parts.items[i]->result->id < b->parts.items[j]->result->id);
        vec_push(arena, &both.parts, takes_a ? a->parts.items[i++] : b->parts.items[j++]);
    }
    if (!find_stored(arena, fusion, &both))
        return NULL;
    Group joined = fuse_cluster(arena, &both, true);
    for (int i = 0; i < both.parts.count; i++) {
        if (!shares_domain(&joined, both.parts.items[i]))
            return NULL;
    }
    bool fits =
        joined.members.count <= MOST_MEMBERS && operand_count(arena, &joined) <= MOST_OPERANDS;
    return fits ? arena_copy(arena, &both, sizeof both) : NULL;
}

/* Directives and hints are obeyed by a group's own kernel. */
static bool may_join(const Fusion *fusion, const Group *group) {
    for (int i = 0; i < group->members.count; i++) {
        const Prim *member = group->members.items[i];
        if ((member->ends_kernel && !member->is_gradient) ||
            (member->node && member->node->directives))
            return false;
    }
    return group->members.count > 0 && !fusion->attention[group->result->id] &&
           !(group->anchor.prim && group_node(group)->directives);
}

static const Cluster *cluster_of(Arena *arena, const Fusion *fusion, const Group *group) {
    if (fusion->cluster[group->result->id])
        return fusion->cluster[group->result->id];
    Cluster *alone = arena_new(arena, Cluster);
    vec_push(arena, &alone->parts, group);
    return alone;
}

static void join(Arena *arena, Fusion *fusion, const Group *group, const Group *producer,
                 bool is_sibling) {
    const Cluster *own = fusion->cluster[group->result->id];
    if (!producer || producer == group || (own && own == fusion->cluster[producer->result->id]) ||
        !may_join(fusion, producer) || (producer->result->ends_kernel && !is_sibling))
        return;
    const Cluster *both = united(arena, fusion, cluster_of(arena, fusion, producer),
                                 cluster_of(arena, fusion, group));
    for (int i = 0; both && i < both->parts.count; i++)
        fusion->cluster[both->parts.items[i]->result->id] = both;
}

/* Whether the group's result is one number for each line that it reduces. */
static bool only_reduces(const Group *group) {
    return group && group->reduced_axes && !group->anchor.prim &&
           shape_elements(&group->result->shape) < shape_elements(&group->domain);
}

/* Earlier reductions of a whole operand could share its loads. */
static void join_siblings(Arena *arena, Fusion *fusion, const Group *group, const Prim *operand) {
    const Prims *uses = &fusion->consumers[operand->id];
    if (!only_reduces(group) || fusion->group[operand->id] == group ||
        !shape_equal(&operand->shape, &group->domain))
        return;
    for (int i = 0; i < uses->count && i < MOST_OPERANDS; i++) {
        const Group *sibling = fusion->group[uses->items[i]->id];
        if (only_reduces(sibling) && sibling->result->id < group->result->id)
            join(arena, fusion, group, sibling, true);
    }
}

void fusion_find_clusters(Arena *arena, const PrimGraph *g, Fusion *fusion) {
    for (int id = 0; id < g->prims.count; id++) {
        const Group *group = fusion->group[id];
        if (!group || group->result->id != id || group->anchor.prim || !may_join(fusion, group))
            continue;
        for (int i = group->members.count - 1; i >= 0; i--) {
            const Prims *operands = &group->members.items[i]->inputs;
            for (int j = 0; j < operands->count; j++) {
                join(arena, fusion, group, fusion->group[operands->items[j]->id], false);
                join_siblings(arena, fusion, group, operands->items[j]);
            }
        }
    }
}
