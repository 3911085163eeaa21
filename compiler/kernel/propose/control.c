/* Plans If and Loop as a task that decides, followed by the kernels of its bodies.
 *
 * Both branches write the same dense tensors. A loop keeps each carried value in one dense tensor,
 * and scatters each trip's scan outputs into a table by the trip's number. A body is expanded into
 * primitives here, and planned by a copy of the planner. */
#include "compiler/kernel/expand/expand.h"
#include "compiler/kernel/propose/planner.h"

/* What joins an If or a Loop to its bodies. */
typedef struct {
    const Prim *prim;
    const Control *control;
    Copies *inputs;  /* for each of the node's inputs */
    Target *results; /* for each of a body's outputs; an unused output has no tensor */
    int state_count; /* of a loop: its first results, the condition and the carried values */
} ControlFlow;

static Target dense_for(Planner *p, const Value *value, int tensor) {
    DType storage = value->is_wide ? value->type : storage_of_type(p, value->type);
    Target target = target_dense(&value->shape, storage);
    target.place.tensor = tensor;
    if (tensor == NO_TENSOR)
        target_add_tensor(p, value->name, TENSOR_TEMPORARY, value->type, &target);
    return target;
}

static Target place_result(Planner *p, const Prim *prim, int index) {
    const Prim *result = fusion_host_result(&p->fusion, prim, index);
    bool is_output = result && p->fusion.is_output[result->id];
    /* The counts of an If's results follow those results. */
    static const Value count = {"count", .type = DTYPE_I64, .shape = {1, {1}}};
    const Values *outputs = &prim->node->outputs;
    Target target = dense_for(p, index < outputs->count ? outputs->items[index] : &count,
                              is_output ? p->output_tensor[result->id] : NO_TENSOR);
    if (result)
        place_record(p, result, &target.place);
    return target;
}

static Shape table_shape(const Shape *stacked) {
    return (Shape){3, {1, stacked->dim[0], shape_elements(stacked) / stacked->dim[0]}};
}

static Target place_scan(Planner *p, const Prim *result) {
    Shape shape = table_shape(&result->shape);
    Target table = target_rows(p, &shape, p->storage[result->id]);
    target_allocate(p, result, &table);
    Placement stacked = {table.place.tensor, table.place.storage, view_dense(&result->shape)};
    stacked.view.stride[0] = table.place.view.stride[1];
    place_record(p, result, &stacked);
    return table;
}

/* The bodies only read the inputs from `first` on, so any copy of those will do. */
static bool find_inputs(Planner *p, ControlFlow *flow, int first) {
    const Prims *inputs = &flow->prim->inputs;
    flow->inputs = arena_array(p->arena, Copies, inputs->count);
    for (int i = first; i < inputs->count; i++) {
        Placement place;
        if (!place_find(p, inputs->items[i], &place))
            return false;
        flow->inputs[i] = *place_copies(p, inputs->items[i]);
    }
    return true;
}

static bool store(Planner *p, const Prim *prim, Target target) {
    Placement place = {NO_TENSOR};
    if (shape_elements(&prim->shape) == 0 || target.place.tensor == NO_TENSOR)
        return true;
    if (prim->kind != PRIM_CONSTANT && !place_find(p, prim, &place))
        return false;
    bool is_there =
        place.tensor == target.place.tensor && view_equal(&place.view, &target.place.view);
    return is_there || propose_copy(p, prim, &target, "TransData");
}

/* Makes `g` the planner's graph and plans it, with its outputs stored in `targets`. */
static bool propose_body(Planner *p, const PrimGraph *g, const ControlFlow *flow,
                         const Target *targets) {
    const Node *node = p->node;
    if (!planner_begin(p, g))
        return false;
    for (int i = 0; i < g->inputs.count; i++)
        place_set_copies(p, g->inputs.items[i], flow->inputs[i].items, flow->inputs[i].count);
    for (int i = 0; i < g->outputs.count; i++)
        p->output_tensor[g->outputs.items[i]->id] = targets[i].place.tensor;
    if (!propose_prims(p))
        return false;
    p->node = node;
    for (int i = 0; i < g->outputs.count; i++) {
        if (!store(p, g->outputs.items[i], targets[i]))
            return false;
    }
    return true;
}

/* ---- If ---- */

static bool add_scalar(Planner *p, Task *task, const Prim *prim) {
    Placement place = {NO_TENSOR};
    if (prim && !place_as_tensor(p, prim, &place))
        return false;
    place_pass(p, task, &place, prim ? USE_READ : 0);
    return true;
}

static bool propose_branch(Planner *p, ControlFlow *flow) {
    const Prim *prim = flow->prim;
    Task task = {TASK_BRANCH,
                 .flow = {.assumed = flow->control->assumed, .is_fixed = flow->control->is_fixed}};
    if (!find_inputs(p, flow, 1) || !add_scalar(p, &task, prim->inputs.items[0]))
        return false;
    flow->results = arena_array(p->arena, Target, prim->result);
    for (int i = 0; i < prim->result; i++)
        flow->results[i] = place_result(p, prim, i);
    int index = propose_decision(p, &task);
    Plan *plan = &p->proposal->plan;
    for (int b = 0; b < 2; b++) {
        int first = plan->kernels.count;
        Planner body = *p;
        const PrimGraph *g = expand_graph_apart(p->arena, NULL, flow->control->bodies[b], p->chip,
                                                p->options, p->error);
        if (!g || !propose_body(&body, g, flow, flow->results))
            return false;
        Flow *counts = &plan->kernels.items[index].task.flow;
        *(b == 0 ? &counts->body_tasks : &counts->else_tasks) = plan->kernels.count - first;
    }
    return true;
}

/* ---- Loop ---- */

/* If the body is done with `state` before it starts on `next`, it can write there directly. */
static bool merge_into_state(Plan *plan, int first, int next, int state) {
    const PlanKernel *kernels = plan->kernels.items;
    while (first < plan->kernels.count && !task_uses(&kernels[first].task, next))
        first++;
    for (int at = first; at < plan->kernels.count; at++) {
        if (task_uses(&kernels[at].task, state))
            return false;
    }
    plan_replace_tensor(plan, first, next, state);
    return true;
}

/* Copies the next trip's values into the loop's state. Each is read from a tensor of its own, so
 * the order of the copies does not matter. */
static bool carry_over(Planner *p, const ControlFlow *flow, const Target *next, int first_kernel) {
    bool *is_there = arena_array(p->arena, bool, flow->state_count);
    for (int i = 0; i < flow->state_count; i++) {
        int state = flow->results[i].place.tensor;
        is_there[i] =
            next[i].place.tensor == state ||
            merge_into_state(&p->proposal->plan, first_kernel, next[i].place.tensor, state);
    }
    for (int i = 0; i < flow->state_count; i++) {
        const Prim *carrier = p->graph->inputs.items[1 + i];
        Placement source = next[i].place;
        view_reshape(&source.view, &carrier->shape);
        Target state = flow->results[i];
        state.place.view = source.view;
        place_set_copies(p, carrier, &source, 1);
        if (!is_there[i] && !store(p, carrier, state))
            return false;
    }
    return true;
}

static Prim *add_scatter(PrimGraph *g, int output, const Shape *table) {
    Prim *value = g->outputs.items[output];
    Prim *row =
        prim_new(g, PRIM_RESHAPE, value->type, &(Shape){3, {1, 1, table->dim[2]}}, &value, 1);
    Prim *trip = prim_reshape(g, g->inputs.items[0], &(Shape){1, {1}});
    return prim_new(g, PRIM_SCATTER, value->type, table, (Prim *[]){row, trip, row}, 3);
}

static bool propose_trip(Planner *p, const ControlFlow *flow) {
    const Graph *body = flow->control->bodies[0];
    PrimGraph *g = expand_graph_apart(p->arena, NULL, body, p->chip, p->options, p->error);
    if (!g)
        return false;
    Target *next = arena_array(p->arena, Target, g->outputs.count);
    Prim **scatters = arena_array(p->arena, Prim *, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++) {
        const Placement *result = &flow->results[i].place;
        bool is_unchanged = i < flow->state_count && g->outputs.items[i] == g->inputs.items[1 + i];
        next[i] = is_unchanged ? flow->results[i] : dense_for(p, body->outputs.items[i], NO_TENSOR);
        if (i >= flow->state_count && result->tensor != NO_TENSOR)
            scatters[i] = add_scatter(g, i, &result->view.shape);
    }
    int first_kernel = p->proposal->plan.kernels.count;
    if (!propose_body(p, g, flow, next))
        return false;
    for (int i = flow->state_count; i < g->outputs.count; i++) {
        if (scatters[i] && !propose_put_rows(p, scatters[i], &flow->results[i].place))
            return false;
    }
    return carry_over(p, flow, next, first_kernel);
}

static bool start_state(Planner *p, ControlFlow *flow) {
    const Prim *prim = flow->prim;
    const Graph *body = flow->control->bodies[0];
    flow->results = arena_array(p->arena, Target, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++) {
        Target *result = &flow->results[i];
        const Prim *scan =
            i >= flow->state_count ? fusion_host_result(&p->fusion, prim, i - 1) : NULL;
        const Prim *initial = i < flow->state_count ? prim->inputs.items[1 + i] : NULL;
        result->place.tensor = NO_TENSOR;
        if (scan)
            *result = place_scan(p, scan);
        if (!initial)
            continue;
        *result = i == 0 ? dense_for(p, prim->node->inputs.items[1], NO_TENSOR)
                         : place_result(p, prim, i - 1);
        vec_push(p->arena, &flow->inputs[1 + i], result->place);
        if (!store(p, initial, *result))
            return false;
    }
    return true;
}

static bool propose_loop(Planner *p, ControlFlow *flow) {
    const Control *control = flow->control;
    const Value *limit = flow->prim->node->inputs.items[0];
    bool is_counted = limit && limit->known;
    Task task = {TASK_LOOP, .flow = {0, 0, INT64_MAX, control->assumed, control->is_fixed}};
    if (is_counted)
        task.flow.most_trips =
            tensor_get_int(&(Tensor){limit->type, limit->shape, (void *)limit->known}, 0);
    flow->state_count = 1 + control->carried;
    if (!find_inputs(p, flow, 1 + flow->state_count) || !start_state(p, flow))
        return false;
    Placement trip = dense_for(p, control->bodies[0]->inputs.items[0], NO_TENSOR).place;
    vec_push(p->arena, &flow->inputs[0], trip);
    place_pass(p, &task, &trip, USE_WRITE);
    place_pass(p, &task, &flow->results[0].place, flow->prim->inputs.items[1] ? USE_READ : 0);
    if (!add_scalar(p, &task, is_counted ? NULL : flow->prim->inputs.items[0]))
        return false;
    int index = propose_decision(p, &task);
    Planner body = *p;
    if (!propose_trip(&body, flow))
        return false;
    Plan *plan = &p->proposal->plan;
    plan->kernels.items[index].task.flow.body_tasks = plan->kernels.count - index - 1;
    return true;
}

bool propose_control(Planner *p, const Prim *prim) {
    ControlFlow flow = {prim, prim->node->control};
    return flow.control->body_count == 1 ? propose_loop(p, &flow) : propose_branch(p, &flow);
}
