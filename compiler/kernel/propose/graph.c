/* Plans a whole graph: first its inputs and outputs, then each primitive in order, and last the
 * copies of any results that were not written straight into their outputs. */
#include "compiler/kernel/propose/alternatives.h"

#include <limits.h>
#include <string.h>

static bool port_check_layout(Planner *p, const Prim *port, GmLayout layout) {
    bool is_nz = layout.format == FORMAT_NZ;
    bool has_rank = is_nz ? port->shape.rank >= 2 : port->shape.rank == 4;
    if (layout.format == FORMAT_ND ||
        (has_rank && dtype_bytes(storage_of_type(p, port->type)) <= 4))
        return true;
    return error_set(p->error, ERROR_INPUT, "%s of at most 32-bit elements, but '%s' is %s%s",
                     is_nz ? "NZ is for matrices" : "NC1HWC0 and FRACTAL_Z are for four axes",
                     port->name ? port->name : "the output", dtype_name(port->type),
                     shape_text(p->arena, &port->shape));
}

static bool is_weight(const Planner *p, const char *name) {
    for (int id = 0; id < p->graph->prims.count; id++) {
        const Node *node = p->graph->prims.items[id]->node;
        for (int i = 0; node && i < node->inputs.count; i++) {
            const Value *input = node->inputs.items[i];
            if (input && input->constant && input->name && strcmp(input->name, name) == 0)
                return true;
        }
    }
    return false;
}

static bool check_layout(Planner *p, const InputLayout *wanted) {
    Text names = {p->arena};
    for (int i = 0; i < p->graph->inputs.count; i++) {
        const Prim *input = p->graph->inputs.items[i];
        text_printf(&names, "%s%s", i > 0 ? ", " : "", input->name);
        if (strcmp(input->name, wanted->input) == 0)
            return port_check_layout(p, input, wanted->layout) || error_at(p->error, "--layout");
    }
    if (is_weight(p, wanted->input))
        return wanted->layout.format == FORMAT_NZ ||
               error_set(p->error, ERROR_INPUT,
                         "--layout: '%s' is a weight, which the compiler packs for the kernel "
                         "that reads it; make it an input to keep it in ND",
                         wanted->input);
    return error_set(p->error, ERROR_INPUT, "--layout: there is no input '%s'; the inputs are %s",
                     wanted->input, text_string(&names));
}

static void place_input(Planner *p, const Prim *input) {
    /* An input that only decided a shape, such as a slice's end, may hold any int64. */
    bool is_read = p->fusion.consumers[input->id].count > 0 || p->fusion.is_output[input->id];
    DType storage = is_read || input->type != DTYPE_I64 ? p->storage[input->id] : DTYPE_I64;
    Target target =
        target_of_port(p, plan_tensor_count(&p->proposal->plan), &input->shape, storage);
    if (p->options->keeps_images_native && input->shape.rank == 4)
        target =
            target_with_layout(layout_nc1hwc0(block_elements(storage)), &input->shape, storage);
    VEC_EACH (const InputLayout, wanted, &p->options->layouts) {
        if (strcmp(wanted->input, input->name) == 0)
            target = target_in_format(&input->shape, storage, wanted->layout);
    }
    target_add_tensor(p, input->name, TENSOR_INPUT, input->type, &target);
    place_record(p, input, &target.place);
}

static bool place_output(Planner *p, const Prim *output) {
    int tensor = p->output_tensor[output->id] = plan_tensor_count(&p->proposal->plan);
    const View *wanted = p->options->port_views ? p->options->port_views[tensor] : NULL;
    if (wanted && !shape_equal(&wanted->shape, &output->shape))
        return error_set(p->error, ERROR_INPUT, "the result is %s, but its descriptor is %s",
                         shape_text(p->arena, &output->shape),
                         shape_text(p->arena, &wanted->shape));
    if (tensor == p->graph->inputs.count &&
        !port_check_layout(p, output, p->options->result_layout))
        return false;
    Target target = target_of_output(p, output);
    target_add_tensor(p, output->name, TENSOR_OUTPUT, output->type, &target);
    return true;
}

static bool propose_prim(Planner *p, const Prim *prim) {
    p->node = prim->node;
    if (p->fusion.group[prim->id] || p->fusion.attention[prim->id])
        return propose_computed(p, prim);
    Match match = {prim->node, .prim = prim};
    switch (prim->kind) {
    case PRIM_RESAMPLE:
        return propose_cheapest(p, SCOPE_RESAMPLE, &match);
    case PRIM_CORRELATE:
        return propose_cheapest(p, SCOPE_CORRELATION, &match);
    case PRIM_CONCAT:
        return frame_waits(p, prim) || propose_cheapest(p, SCOPE_CONCAT, &match);
    case PRIM_SCATTER:
        if (scatter_is_in_place(p, prim)) {
            Placement table;
            return place_find(p, prim->inputs.items[0], &table) &&
                   propose_put_rows(p, prim, &table);
        }
        return propose_cheapest(p, SCOPE_INDEX, &match);
    case PRIM_GATHER:
    case PRIM_ACCUMULATE:
        return propose_cheapest(p, SCOPE_INDEX, &match);
    case PRIM_SORT:
        return propose_cheapest(p, SCOPE_SORT, &match);
    case PRIM_EXTREMES:
        return propose_extremes(p, prim);
    case PRIM_FIRST_EXTREME:
        return propose_cheapest(p, SCOPE_EXTREME, &match);
    case PRIM_SCAN:
        return propose_cheapest(p, SCOPE_SCAN, &match);
    case PRIM_HOST:
        return prim->node && prim->node->control ? propose_control(p, prim) : propose_host(p, prim);
    default:
        return true;
    }
}

/* Makes the temporary tensor that holds a result the output itself, in the layout that it has. */
static void adopt_as_output(Plan *plan, const Placement *place, int tensor) {
    ProgramTensor *temporary = plan_tensor(plan, place->tensor);
    plan_tensor(plan, tensor)->view = place->view;
    plan_tensor(plan, tensor)->bytes = temporary->bytes;
    temporary->view = view_dense(&(Shape){1, {0}});
    temporary->bytes = 0;
    plan_replace_tensor(plan, 0, place->tensor, tensor);
}

static bool write_output(Planner *p, const Prim *prim, int tensor) {
    Target target = target_of_port(p, tensor, &prim->shape, storage_of_prim(p, prim));
    p->node = prim->node;
    if (!p->fusion.is_live[prim->id])
        return true;
    Placement place = {NO_TENSOR};
    if (prim->kind != PRIM_CONSTANT && !place_find(p, prim, &place))
        return false;
    if (place.tensor == tensor && view_equal(&place.view, &target.place.view))
        return true;
    if (p->options->keeps_images_native && p->graph->outputs.count == 1 && prim->shape.rank == 4 &&
        place.tensor != NO_TENSOR && place.storage == target.place.storage &&
        plan_tensor(&p->proposal->plan, place.tensor)->role == TENSOR_TEMPORARY) {
        adopt_as_output(&p->proposal->plan, &place, tensor);
        return true;
    }
    return propose_copy(p, prim, &target, "TransData");
}

bool planner_begin(Planner *p, const PrimGraph *graph) {
    bool fuses = optimises(p->options, OPT_FUSION);
    p->graph = graph;
    Arena *arena = &p->state->analyses;
    p->fusion = fuse(arena, graph, p->chip,
                     (FuseOptions){!fuses, fuses && optimises(p->options, OPT_ATTENTION),
                                   fuses && optimises(p->options, OPT_MULTI_OUTPUT)});
    p->storage = arena_array(arena, DType, graph->prims.count);
    p->output_tensor = arena_array(arena, int, graph->prims.count);
    return storage_choose(p);
}

/* A result of a cluster, or a view of one, exists only once the whole cluster has been planned. */
static bool share_what_exists(Planner *p, Prims *waiting, int now) {
    int kept = 0;
    for (int i = 0; i < waiting->count; i++) {
        const Prim *source = waiting->items[i];
        while (prim_is_view(source))
            source = source->inputs.items[0];
        if (fusion_due_at(&p->fusion, source) > now)
            waiting->items[kept++] = waiting->items[i];
        else if (!propose_share(p, waiting->items[i]))
            return false;
    }
    waiting->count = kept;
    return true;
}

/* Gives a prim's stand-in to each tensor that holds the prim and nothing else. */
static void attach_stand_in(Planner *p, const Prim *prim) {
    VEC_EACH (const Placement, copy, place_copies(p, prim)) {
        ProgramTensor *tensor = plan_tensor(&p->proposal->plan, copy->tensor);
        if (shape_elements(&tensor->view.shape) != shape_elements(&prim->shape))
            continue;
        if (tensor->role == TENSOR_TEMPORARY)
            tensor->view = copy->view;
        if (tensor->role == TENSOR_TEMPORARY ||
            (tensor->role == TENSOR_OUTPUT && view_is_dense(&copy->view)))
            tensor->recipe = prim->stand_in;
    }
}

bool propose_prims(Planner *p) {
    Prims waiting = {0};
    for (int id = 0; id < p->graph->prims.count; id++) {
        Prim *prim = p->graph->prims.items[id];
        if (p->graph == p->state->model)
            p->state->residency.now = id;
        const CloseCalls *calls = p->state->close_calls;
        if (p->graph == p->state->model && calls && calls->may_stop &&
            close_calls_are_over(calls, id))
            return error_set(p->error, ERROR_CHECK, "the first plan stands");
        if (!p->fusion.is_live[id])
            continue;
        if (prim->slice > 0)
            vec_push(p->arena, &waiting, prim);
        if (!propose_prim(p, prim) || !propose_hints(p, prim) ||
            !share_what_exists(p, &waiting, id))
            return false;
    }
    for (int id = 0; id < p->graph->prims.count; id++) {
        if (p->graph->prims.items[id]->stand_in)
            attach_stand_in(p, p->graph->prims.items[id]);
    }
    return true;
}

/* A view or a concatenation may lie in its input's tensor, which then lasts as long as it does. A
 * slice's share is instead stored in the joined value at once. */
static int *find_last_uses(const Planner *p) {
    int *last_use = arena_array(&p->state->tables, int, p->graph->prims.count);
    for (int id = p->graph->prims.count - 1; id >= 0; id--) {
        last_use[id] = p->fusion.is_output[id] ? INT_MAX : id;
        for (int i = 0; i < p->fusion.consumers[id].count; i++) {
            const Prim *use = p->fusion.consumers[id].items[i];
            if (joins_slices(use, p->graph->prims.items[id]))
                continue;
            bool is_alias = prim_is_view(use) || use->kind == PRIM_CONCAT;
            int due = is_alias ? last_use[use->id] : fusion_due_at(&p->fusion, use);
            last_use[id] = due > last_use[id] ? due : last_use[id];
        }
    }
    return last_use;
}

static bool pieces_are_read_once(const Planner *p, const Prim *prim) {
    const Prims *uses = &p->fusion.consumers[prim->id];
    bool is_once = prim->slice == 0 || uses->count == 1;
    for (int i = 0; is_once && i < uses->count; i++) {
        const Prim *use = uses->items[i];
        if (prim->slice == 0)
            is_once = prim_is_view(use) && pieces_are_read_once(p, use);
        else if (prim_is_view(use) && use->slice == prim->slice)
            is_once = pieces_are_read_once(p, use);
    }
    return is_once;
}

/* Most groups become one kernel. A list that grew to that size would leave as much behind again. */
static void reserve_kernels(const Planner *p) {
    Plan *plan = &p->proposal->plan;
    int groups = 0;
    for (int id = 0; id < p->graph->prims.count; id++)
        groups += p->fusion.group[id] && p->fusion.group[id]->result->id == id;
    plan->kernels.capacity = groups + groups / 4;
    plan->kernels.items = arena_array(p->proposal->arena, PlanKernel, plan->kernels.capacity);
    plan->tensors.capacity = plan->kernels.capacity + p->graph->inputs.count;
    plan->tensors.items = arena_array(p->proposal->arena, ProgramTensor, plan->tensors.capacity);
    map_reserve(p->proposal->arena, &p->proposal->tables[TABLE_NAMES], (size_t)groups);
    map_reserve(p->proposal->arena, &p->proposal->tables[TABLE_COPIES], (size_t)groups);
}

static bool propose_graph(Planner *p) {
    const PrimGraph *g = p->graph;
    reserve_kernels(p);
    p->state->last_use = find_last_uses(p);
    p->state->is_read_once = arena_array(&p->state->tables, bool, g->inputs.count);
    for (int i = 0; i < g->inputs.count; i++)
        p->state->is_read_once[i] = pieces_are_read_once(p, g->inputs.items[i]);
    for (int i = 0; i < p->options->layouts.count; i++) {
        if (!check_layout(p, &p->options->layouts.items[i]))
            return false;
    }

    for (int i = 0; i < g->inputs.count; i++)
        place_input(p, g->inputs.items[i]);
    for (int i = 0; i < g->outputs.count; i++) {
        if (!place_output(p, g->outputs.items[i]))
            return false;
    }
    for (int i = 0; i < g->inputs.count; i++)
        propose_append_in_place(p, g->inputs.items[i]);
    if (!propose_prims(p))
        return false;
    for (int i = 0; i < g->outputs.count; i++) {
        if (!write_output(p, g->outputs.items[i], g->inputs.count + i))
            return false;
    }
    return true;
}

static Plan *copy_plan(Arena *arena, const Plan *plan) {
    Plan *copy = arena_copy(arena, plan, sizeof *plan);
    vec_unshare(arena, &copy->tensors);
    vec_unshare(arena, &copy->kernels);
    vec_unshare(arena, &copy->parts);
    vec_unshare(arena, &copy->appends);
    return copy;
}

Plan *plan_graph(const PlanRequest *request, const PrimGraph *prims, Error *error) {
    Arena *arena = request->arena;
    const Chip *chip = request->chip;
    const CompileOptions *options = request->options;
    PlannerState state = {arena_beside(arena),
                          arena_beside(arena),
                          arena_beside(arena),
                          request->costs,
                          .model = prims,
                          .problems = request->problems,
                          .close_calls = request->close_calls};
    state.residency = (ResidencyModel){&state.tables, chip_l2_capacity(chip), options->warm_roles};
    state.analyses = arena_beside(arena);
    Proposal final = {&state.tables};
    Planner p = {arena, chip, options, error, &state, &final};
    bool is_done = planner_begin(&p, prims) && forced_read_rules(&p) && propose_graph(&p) &&
                   forced_check_rules_used(&p) && directives_check_obeyed(&p, request->graph);
    for (int i = 0; i < final.log.count; i++)
        vec_push(arena, options->log, final.log.items[i]);
    arena_free(&state.scratch);
    arena_free(&state.rivals);
    arena_free(&state.analyses);
    Plan *plan = is_done ? copy_plan(arena, &final.plan) : NULL;
    arena_free(&state.tables);
    return plan;
}
