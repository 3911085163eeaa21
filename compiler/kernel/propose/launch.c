/* Adds kernels to a proposal. Each gets a unique name, a list of the model's nodes that it
 * computes, and from the cost model a schedule and an estimate.
 *
 * Only final kernels take forced and tuned schedules. Rival proposals are all costed with default
 * schedules, so that forcing a tile size does not change which kernels a model has. */
#include "base/numbers.h"
#include "compiler/kernel/propose/planner.h"
#include "isa/collective.h"
#include "isa/cost.h"

static const Schedule nothing_forced = {0};

/* A partly filled block counts whole, and a broadcast axis counts once. */
static int64_t bytes_in_view(const Placement *place) {
    const View *view = &place->view;
    int64_t bytes = dtype_bytes(place->storage);
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->block > 0 && axis == view->blocked_axis)
            bytes *= round_up(view->shape.dim[axis], view->block);
        else if (view->stride[axis] != 0)
            bytes *= view->shape.dim[axis];
    }
    return bytes;
}

/* Strided parts of one tensor interleave. Each stands for a run that lies as far through the tensor
 * as the part's first element does, so that different parts do not seem to overlap. */
static int64_t shift_of_part(const View *whole, const View *part, int64_t elements) {
    int64_t total = view_span(whole);
    int64_t last_offset = total - (view_span(part) - part->offset);
    if (part->offset <= 0 || last_offset < part->offset || elements >= total - last_offset)
        return 0;
    double place = (double)part->offset / (double)last_offset;
    return (int64_t)(place * (double)(total - elements)) - part->offset;
}

void place_pass(Planner *p, Task *task, const Placement *place, unsigned use) {
    int64_t size = dtype_bytes(place->storage);
    Argument argument = {place->tensor, place->view.offset * size, use, bytes_in_view(place)};
    if (argument.offset > 0) {
        const View *whole = &plan_tensor(&p->proposal->plan, place->tensor)->view;
        argument.touched_shift =
            size * shift_of_part(whole, &place->view, argument.touched_bytes / size);
    }
    vec_push(p->arena, &task->arguments, argument);
}

void launch_add_result(Planner *p, Launch *launch, const Prim *prim, Target *target) {
    target_allocate(p, prim, target);
    place_pass(p, &launch->kernel.task, &target->place, USE_WRITE);
    vec_push(&p->state->rivals, &launch->results, (LaunchResult){prim, target->place});
}

static void record_results(Planner *p, const Launch *launch) {
    for (int i = 0; i < launch->results.count; i++)
        place_record(p, launch->results.items[i].prim, &launch->results.items[i].place);
}

/* ---- Crediting a task with the model's nodes ---- */

static void credit_node(Planner *p, Task *task, const Node *node) {
    if (!node)
        return;
    for (int i = 0; i < task->nodes.count; i++) {
        if (task->nodes.items[i] == node->name)
            return;
    }
    vec_push(p->arena, &task->nodes, node->name);
    vec_push(p->arena, &task->ops, node->op.name);
    for (int i = 0; i < node->absorbed.count; i++)
        credit_node(p, task, node->absorbed.items[i]);
}

static void credit_prims(Planner *p, Task *task, const Prims *prims) {
    for (int i = 0; i < prims->count; i++) {
        credit_node(p, task, prims->items[i]->node);
        task->macs += prims->items[i]->macs;
    }
}

static void credit_group(Planner *p, Task *task, const Group *group) {
    const Anchor *anchor = &group->anchor;
    for (const Prim *prim = anchor->prim; prim; prim = fusion_sole_consumer(&p->fusion, prim)) {
        credit_node(p, task, prim->node);
        task->macs += prim->macs;
        if (prim == anchor->value)
            break;
    }
    credit_prims(p, task, &group->members);
}

/* A helper kernel, such as a copy, is reported as an operator of its own that serves a node. */
static void credit_helper(Planner *p, Task *task, const char *node, const char *op) {
    task->name = arena_printf(p->arena, "%s/%s", node, op);
    vec_push(p->arena, &task->nodes, node);
    vec_push(p->arena, &task->ops, op);
}

/* ---- Scheduling ---- */

static bool add_kernel(Planner *p, const ProposedKernel *proposed);

/* Whether a slice's kernel reads nothing but constants and pieces of inputs that no other reads.
 * In L2 those pieces would push results out just when DRAM is busy fetching. */
static bool is_streamed(const Planner *p, const PlanKernel *kernel) {
    bool has_piece = false;
    VEC_EACH (const Argument, argument, &kernel->task.arguments) {
        const ProgramTensor *tensor = plan_tensor(&p->proposal->plan, argument->tensor);
        if (argument->use != USE_READ || tensor->role == TENSOR_CONSTANT)
            continue;
        if (argument->tensor >= p->state->model->inputs.count ||
            !p->state->is_read_once[argument->tensor])
            return false;
        has_piece = true;
    }
    return has_piece;
}

static bool estimate_kernel(Planner *p, const Group *directed, PlanKernel *kernel,
                            KernelCost *cost) {
    PlannerState *state = p->state;
    const Task *task = &kernel->task;
    kernel->cold = residency_at(&state->residency, &state->scratch, &p->proposal->plan, kernel);
    kernel->cold.is_streamed =
        planner_slice(p) > 0 && kernel->problem->kind == PROBLEM_VECTOR && is_streamed(p, kernel);
    CostQuery query = {kernel->problem, &nothing_forced, kernel->cold};
    kernel->forced = &nothing_forced;
    if (!proposal_is_final(p->proposal))
        return state->costs.estimate(state->costs.user, &query, cost, p->error);

    ResidencyModel warm = state->residency;
    warm.warm_roles |= 1U << TENSOR_INPUT;
    /* Once L2 has overflowed, it no longer matters what it started with. */
    kernel->warm = warm.has_evicted
                       ? kernel->cold
                       : residency_at(&warm, &state->scratch, &p->proposal->plan, kernel);
    kernel->warm.is_streamed = kernel->cold.is_streamed;
    Schedule forced = forced_by_rules(p, task->name, problem_family(kernel->problem->kind), true);
    if (directed && !directives_obey(p, directed, query, &forced))
        return false;
    bool is_forced = !schedule_is_open(&forced);
    if (is_forced)
        query.forced = kernel->forced = arena_copy(p->arena, &forced, sizeof forced);
    query.is_final = true;
    if (state->costs.estimate(state->costs.user, &query, cost, p->error))
        return true;
    /* After ERROR_CAPACITY the group would be split, quietly changing what the user asked for. */
    if (is_forced)
        p->error->kind = ERROR_INPUT;
    return error_at(p->error, "kernel '%s' on %s", task->name, p->chip->name);
}

static void add_scratch(Planner *p, Task *task, int64_t bytes) {
    Target target = target_dense(&(Shape){1, {bytes}}, DTYPE_U8);
    const char *name = arena_printf(p->arena, "%s/rings", task->name);
    target_add_tensor(p, name, TENSOR_TEMPORARY, DTYPE_U8, &target);
    /* The kernel as proposed shares this list, so the push must copy it. */
    task->arguments.capacity = task->arguments.count;
    place_pass(p, task, &target.place, USE_READ | USE_WRITE);
}

/* An attention kernel whose schedule splits the keys leaves partial sums in its scratch tensor,
 * and a vector kernel merges them into the result. */
static bool add_merge(Planner *p, const PlanKernel *attention, const char *node, int64_t splits) {
    const AttentionProblem *problem = attention->problem->data;
    const Argument *result = &attention->task.arguments.items[attention->task.arguments.count - 2];
    const Argument *scratch = result + 1;
    VectorProblem sum = attention_merge(p->arena, p->chip, problem, splits);
    ProposedKernel merge = {.kernel.problem = problem_intern(p->state->problems, &p->state->scratch,
                                                             PROBLEM_VECTOR, &sum)};
    Task *task = &merge.kernel.task;
    credit_helper(p, task, node, "MergeSplits");
    int64_t rows = problem->queries * splits;
    for (int d = 0; d < problem->batch_rank; d++)
        rows *= problem->batch[d];
    for (int i = 0; i < PARTIAL_COUNT; i++) {
        int64_t start = attention_partial_offset(problem, i);
        Shape shape = {2, {rows, attention_partial_offset(problem, i + 1) - start}};
        Placement partial = {scratch->tensor, DTYPE_F32, view_dense(&shape)};
        partial.view.offset = start;
        place_pass(p, task, &partial, USE_READ);
    }
    vec_push(p->arena, &task->arguments, *result);
    return add_kernel(p, &merge);
}

static bool add_kernel(Planner *p, const ProposedKernel *proposed) {
    Proposal *proposal = p->proposal;
    PlanKernel kernel = proposed->kernel;
    Task *task = &kernel.task;
    const char *wanted = task->name;
    kernel.position = kernel.position > 0 ? kernel.position : p->state->residency.now;
    int slice = p->state->model->prims.items[kernel.position]->slice;
    if (slice > 0)
        wanted = arena_printf(p->arena, "%s@%d", wanted, slice);
    task->name = proposal_free_name(p->arena, proposal, wanted);
    KernelCost cost = {task->estimated_cycles, &nothing_forced, ""};
    if (kernel.problem && !estimate_kernel(p, proposed->directed, &kernel, &cost))
        return false;
    task->estimated_cycles = cost.cycles;
    task->schedule = cost.schedule_text;
    kernel.bypasses_l2 = cost.schedule->bypass == SWITCH_ON;
    if (cost.scratch_bytes > 0)
        add_scratch(p, task, cost.scratch_bytes);

    proposal_take_name(proposal, wanted, task->name);
    vec_push(proposal->arena, &proposal->plan.kernels, kernel);
    proposal->cycles += cost.cycles;
    if (proposal_is_final(proposal))
        residency_run(&p->state->residency, &proposal->plan, &kernel);
    return cost.schedule->splits <= 1 ||
           add_merge(p, &kernel, proposed->kernel.task.name, cost.schedule->splits);
}

static bool propose_kernel(Planner *p, const ProposedKernel *proposed) {
    if (!add_kernel(p, proposed))
        return false;
    if (!proposal_is_final(p->proposal))
        vec_push(p->proposal->arena, &p->proposal->proposed, *proposed);
    return true;
}

bool planner_adopt(Planner *p, const Proposal *proposal) {
    proposal_merge(p->proposal, proposal);
    p->node = proposal->last_node;
    for (int i = 0; i < proposal->proposed.count; i++) {
        if (!propose_kernel(p, &proposal->proposed.items[i]))
            return false;
    }
    return true;
}

static const char *name_of(const Node *node) {
    return node ? node->name : "output";
}

bool propose_launch(Planner *p, const Launch *launch) {
    const Group *group = launch->group;
    ProposedKernel proposed = {launch->kernel};
    proposed.kernel.problem =
        problem_intern(p->state->problems, &p->state->scratch, launch->kind, launch->problem);
    if (group && directives_find(group, problem_family(launch->kind)))
        proposed.directed = arena_copy(p->arena, group, sizeof *group);

    if (group && p->graph == p->state->model)
        proposed.kernel.position = group->result->id;

    Task *task = &proposed.kernel.task;
    task->name = name_of(group ? group_node(group) : p->node);
    if (launch->feeder)
        credit_group(p, task, launch->feeder);
    if (launch->parts)
        credit_prims(p, task, launch->parts);
    else if (group)
        credit_group(p, task, group);
    else if (launch->op)
        credit_helper(p, task, task->name, launch->op);
    else
        credit_node(p, task, p->node);
    if (!propose_kernel(p, &proposed))
        return false;
    record_results(p, launch);
    return true;
}

/* A task that is not for the AI Core has no schedule, so adding it cannot fail. */
static void propose_task(Planner *p, Task task, int64_t cycles) {
    task.name = name_of(p->node);
    task.estimated_cycles = cycles;
    credit_node(p, &task, p->node);
    propose_kernel(p, &(ProposedKernel){{task}});
}

static int64_t collective_cycles(const Planner *p, const Task *task) {
    const ProgramTensor *operand = plan_tensor(&p->proposal->plan, task->arguments.items[0].tensor);
    const ProgramTensor *result =
        plan_tensor(&p->proposal->plan, task->arguments.items[task->arguments.count - 1].tensor);
    return collective_plan(p->chip, &task->host, shape_elements(&operand->view.shape),
                           result->storage)
        .cycles;
}

void propose_host_launch(Planner *p, const Launch *launch) {
    const Task *task = &launch->kernel.task;
    int64_t bytes = 0;
    VEC_EACH (Argument, argument, &task->arguments) {
        if (argument->tensor != NO_TENSOR)
            argument->touched_bytes = plan_tensor(&p->proposal->plan, argument->tensor)->bytes;
        bytes += argument->tensor != NO_TENSOR ? argument->touched_bytes : 0;
    }
    propose_task(p, *task,
                 task_is_on_links(task) ? collective_cycles(p, task)
                                        : isa_aicpu_cycles(p->chip, bytes));
    record_results(p, launch);
}

int propose_decision(Planner *p, const Task *task) {
    propose_task(p, *task, isa_event_cycles(p->chip));
    return p->proposal->plan.kernels.count - 1;
}
