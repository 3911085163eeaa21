/* Turns the directives of a .vk kernel into a forced schedule, or refuses a directive by its line.
 * Where --schedule sets the same key, --schedule wins. Also obeys the layout and memory hints of a
 * definitions file. */
#include "base/numbers.h"
#include "compiler/graph/model.h"
#include "compiler/graph/ops/ops.h"
#include "compiler/kernel/propose/planner.h"

const Node *directives_find(const Group *group, Family family) {
    const Prim *anchor = group->anchor.prim;
    if (family_uses_cube(family))
        return anchor && anchor->node->directives ? anchor->node : NULL;
    for (int i = 0; i < group->members.count; i++) {
        const Node *node = group->members.items[i]->node;
        if (node->directives && node->directives->family == FAMILY_VECTOR)
            return node;
    }
    return NULL;
}

static int split_axis(const Group *group, const Directive *directive) {
    return group->domain.rank - 1 - directive->axes_after_split;
}

/* The elements of the tile that a split asks for. The tile has all of each axis that is reduced or
 * comes after the split axis, and one element of the other axes. Its rows are padded to whole
 * blocks. */
static int64_t split_tile(const Group *group, const VectorProblem *problem,
                          const Directive *directive) {
    int split = split_axis(group, directive);
    int64_t unit = vector_lane_unit(problem);
    int64_t elements = directive->axes_after_split > 0 ? directive->split_size
                                                       : round_up(directive->split_size, unit);
    for (int axis = 0; axis < group->domain.rank; axis++) {
        if (axis > split || (axis < split && (group->reduced_axes >> axis & 1U)))
            elements *= group->domain.dim[axis];
    }
    int64_t row = problem->domain.extent[problem->domain.rank - 1];
    bool has_rows = directive->axes_after_split > 0 && elements % row == 0;
    return has_rows ? elements / row * round_up(row, unit) : round_up(elements, unit);
}

static Schedule with_directives(const Group *group, const Problem *problem,
                                const Directives *directives, int count, Schedule schedule) {
    for (int i = 0; i < count; i++) {
        Schedule part = directives->list.items[i].part;
        if (directives->list.items[i].split_size > 0)
            part.tile = split_tile(group, problem->data, &directives->list.items[i]);
        schedule_merge(&schedule, &part);
    }
    return schedule;
}

static bool can_obey(const Planner *p, CostQuery query, const Schedule *wanted, Error *error) {
    const CostModel *costs = &p->state->costs;
    KernelCost cost;
    query.forced = wanted;
    if (!costs->estimate(costs->user, &query, &cost, error))
        return false;
    Schedule both = *wanted;
    return schedule_merge(&both, cost.schedule) ||
           error_set(error, ERROR_INPUT, "the nearest schedule that it can have is %s",
                     cost.schedule_text);
}

static bool refuse_directive(Planner *p, const Directives *directives, int index) {
    p->error->kind = ERROR_INPUT;
    return error_at(p->error, "%s: '%s' on %s", directives->list.items[index].place,
                    directives->stage, p->chip->name);
}

static bool computes(const Group *group, const Node *node) {
    for (int i = 0; i < group->members.count; i++) {
        if (group->members.items[i]->node == node)
            return true;
    }
    return false;
}

/* Whether the kernel uses the elements along the axis again once it has reduced them. */
static bool cuts_reused_axis(const Group *group, const Directive *directive) {
    int axis = split_axis(group, directive);
    const Shape *result = &group->result->shape;
    return directive->split_size > 0 && axis >= 0 && (group->reduced_axes >> axis & 1U) &&
           directive->split_size < group->domain.dim[axis] &&
           directive->axes_after_split < result->rank &&
           result->dim[result->rank - 1 - directive->axes_after_split] > 1;
}

static bool check_fusion(Planner *p, const Group *group, const Directives *directives) {
    for (int i = 0; i < directives->list.count; i++) {
        const Node *fused = directives->list.items[i].fused;
        if (cuts_reused_axis(group, &directives->list.items[i])) {
            error_format(p->error, ERROR_INPUT,
                         "the kernel also reduces along that index, so a tile needs all of it; "
                         "split another, or cache the reduction's stage in gm");
            return refuse_directive(p, directives, i);
        }
        if (fused && (!computes(group, fused) || group->result->node == fused)) {
            error_format(p->error, ERROR_INPUT,
                         "that stage cannot stay in UB: it is needed outside this kernel, or what "
                         "lies between them does not fit or is not element-wise");
            return refuse_directive(p, directives, i);
        }
    }
    return true;
}

bool directives_obey(Planner *p, const Group *group, CostQuery query, Schedule *forced) {
    const Node *node = directives_find(group, problem_family(query.problem->kind));
    const Directives *directives = node->directives;
    if (!check_fusion(p, group, directives))
        return false;
    Schedule wanted =
        with_directives(group, query.problem, directives, directives->list.count, *forced);
    if (can_obey(p, query, &wanted, p->error)) {
        *forced = wanted;
        map_put(p->arena, &p->state->directed_nodes, node->name, p->state);
        return true;
    }
    /* Blame the directive that follows the longest prefix of the list that can be obeyed. */
    for (int count = directives->list.count - 1; count >= 0; count--) {
        Schedule fewer = with_directives(group, query.problem, directives, count, *forced);
        if (can_obey(p, query, &fewer, &(Error){0}))
            return refuse_directive(p, directives, count);
    }
    return true; /* the kernel fails without them too, and says why */
}

bool directives_apply_to(const Prims *prims) {
    for (int i = 0; i < prims->count; i++) {
        const Prim *prim = prims->items[i];
        if ((prim->ends_kernel && !prim->is_gradient) || (prim->node && prim->node->directives))
            return true;
    }
    return false;
}

bool directives_check_obeyed(Planner *p, const Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->directives && !map_get(&p->state->directed_nodes, node->name)) {
            error_format(p->error, ERROR_INPUT, "no %s kernel computes it, so none can be steered",
                         node->directives->family == FAMILY_CUBE ? "cube" : "vector");
            return refuse_directive(p, node->directives, 0);
        }
    }
    return true;
}

/* ---- Hints, which are obeyed once a result has been made ---- */

/* A tensor that the layout does not suit stays in ND. */
static Target hinted_target(const Planner *p, const Prim *prim, DType storage) {
    PreferredLayout wanted = prim->node->row->hints.layout;
    int rank = prim->shape.rank;
    int64_t block = block_elements(storage);
    if (wanted == PREFERS_NC1HWC0 && rank == 4)
        return target_with_layout(layout_nc1hwc0(block), &prim->shape, storage);
    if (wanted == PREFERS_NZ && rank >= 2)
        return target_with_layout(layout_nz(rank, rank - 1, block), &prim->shape, storage);
    return target_rows(p, &prim->shape, storage);
}

bool propose_hints(Planner *p, const Prim *prim) {
    bool is_copied = prim_is_view(prim) && node_is_forced(prim->node, FORCES_OWN_MEMORY);
    bool is_converted = node_is_forced(prim->node, FORCES_LAYOUT);
    if (!(is_copied || is_converted) || !prim->ends_kernel || prim->kind == PRIM_CONSTANT ||
        p->fusion.is_output[prim->id] || dtype_bytes(p->storage[prim->id]) > 4)
        return true;
    Placement place;
    if (!place_find(p, prim, &place))
        return false;
    if (is_copied) {
        Target own = target_rows(p, &prim->shape, place.storage);
        target_allocate(p, prim, &own);
        if (!propose_copy(p, prim, &own, NULL))
            return false;
        place_set_copies(p, prim, &own.place, 1);
    }
    if (is_converted && !place_as(p, prim, hinted_target(p, prim, place.storage), &place))
        return false;
    if (is_converted)
        place_set_copies(p, prim, &place, 1);
    return true;
}
