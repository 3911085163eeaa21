/* Chooses which tensors stay in L1 or UB between the launches that use them.
 *
 * This is priority-based register allocation. Tensors are taken in order of the traffic that they
 * cause for each byte and each launch of their live range. Each gets the highest free range of a
 * scratchpad, and every launch in its live range is then scheduled again for the room below. The
 * tensor is kept if all those kernels can be built, and their estimates fall in sum.
 *
 * On several cores a temporary is divided by its batch or its rows, and so are the kernels that use
 * it. Each core then keeps the part that it both writes and reads. A constant is instead copied
 * whole to every core, by a launch of its own. In a program that is repeated, that copy can last
 * from run to run. */
#include "base/numbers.h"
#include "base/text.h"
#include "compiler/kernel/execution/execution.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Kept tensors shut other streams out of all the cores, so on several they must save this share of
 * the whole time. */
#define LEAST_GAIN 0.01

enum {
    /* A lasting copy is live in every kernel. At most so many kernels are adapted to such copies.
     */
    MOST_LASTING_WORK = 200000
};

/* A tensor that may be kept. */
typedef struct {
    int tensor;
    int first, last; /* the kernels of its live range */
    double traffic;  /* the bytes that keeping it would take off GM */
    bool is_used, needs_gm;
    bool is_spread;   /* a kernel that uses it runs on several cores */
    bool is_pinned;   /* only the first core has it, so its kernels must stay on one core */
    bool spills;      /* a kernel would move it to or from DRAM */
    bool has_offsets; /* a kernel takes it from elsewhere than its start */
    bool lasts;       /* from run to run */
    TensorCut cut;
    int64_t bytes; /* on each core */
    int divided;   /* of the kernels in its live range, when it was last refused */
    Home home;
    int64_t address;
    PlanKernel *preload; /* for a constant */
} KeptTensor;

typedef VEC(KeptTensor *) KeptTensors;

typedef struct {
    Arena *arena, *scratch;
    const Chip *chip;
    const CompileOptions *options;
    CostModel costs;
    ProblemTable *problems;
    Plan *plan;
    KeptTensor *of_tensor;
    /* By kernel. */
    const double *runs;
    KeptTensors *live;
    Divider divider;
    int64_t lasting_work;
    bool has_preloads;
    double saved_cycles;
} Keeper;

static bool is_constant(const Keeper *k, const KeptTensor *kept) {
    return k->plan->tensors.items[kept->tensor].role == TENSOR_CONSTANT;
}

/* Each of several chips runs its setup again. */
static bool may_last(const Keeper *k, const KeptTensor *kept) {
    return k->options->is_repeated && is_constant(k, kept) && kept->is_used &&
           parallelism_chips(&k->options->parallelism) == 1;
}

/* ---- The candidates ---- */

static int64_t span_bytes(const ProgramTensor *tensor) {
    return view_span(&tensor->view) * dtype_bytes(tensor->storage);
}

static KeptTensor candidate(const Keeper *k, int index, const LiveRange *live) {
    const ProgramTensor *tensor = &k->plan->tensors.items[index];
    KeptTensor kept = {index, live->first_task, live->last_task, .is_used = live->is_used,
                       .bytes = tensor->bytes};
    kept.needs_gm =
        tensor->role == TENSOR_INPUT || tensor->role == TENSOR_OUTPUT || tensor_is_assumed(tensor);
    if (tensor->role == TENSOR_CONSTANT)
        kept.traffic = -(double)span_bytes(tensor);
    return kept;
}

/* What only one core uses stays whole, as it would on a chip of one core. */
static void share_among_cores(const Keeper *k, KeptTensor *kept) {
    const ProgramTensor *tensor = &k->plan->tensors.items[kept->tensor];
    kept->is_pinned = !kept->is_spread;
    if (kept->is_spread)
        kept->cut = cut_tensor(k->chip, tensor, kept->spills && !kept->has_offsets);
    kept->bytes -= kept->cut.spared_bytes;
}

static bool runs_on_one_core(const Keeper *k, const PlanKernel *kernel) {
    KernelCost cost;
    return kernel->problem && kept_cost(k->chip, k->costs, kernel, &cost, &(Error){0}) &&
           cost.block_dim == 1;
}

/* How far a load to L0 may read past the end of an argument. It takes whole fractals. img2col also
 * takes whole groups of columns, counted from the row at which the matrix starts. */
static int64_t overrun_bytes(const PlanKernel *kernel, int index) {
    ProblemKind kind = kernel->problem->kind;
    const CubeProblem *product = kernel->problem->data; /* a chain starts with its first product */
    if ((kind != PROBLEM_CUBE && kind != PROBLEM_CHAIN) || index != CUBE_A ||
        product->a.format != MATRIX_NZ || product->a.pitch == 0)
        return FRACTAL_BYTES;
    int64_t group_bytes = product->a.pitch * dtype_bytes(product->type);
    bool starts_at_top = kernel->task.arguments.items[index].offset % group_bytes == 0;
    for (int d = 0; d < product->batch_rank; d++)
        starts_at_top &= product->a.batch_stride[d] % product->a.pitch == 0;
    return starts_at_top ? FRACTAL_BYTES : max_i64(group_bytes, FRACTAL_BYTES);
}

/* A constant is copied only once, so it lives through every branch and loop that uses it. */
static void widen_past_decisions(const Plan *plan, KeptTensor *kept) {
    for (int at = 0; at <= kept->last; at++) {
        const Flow *flow = &plan->kernels.items[at].task.flow;
        int last = at + flow->body_tasks + flow->else_tasks;
        if (last >= kept->first) {
            kept->first = (int)min_i64(kept->first, at);
            kept->last = (int)max_i64(kept->last, last);
        }
    }
}

/* A constant that gains only by lasting takes room from every kernel, so it comes after all others.
 * The largest of those is the first. */
static double priority(const KeptTensor *kept) {
    if (kept->traffic <= 0)
        return -1 / (double)kept->bytes;
    return kept->traffic / (double)kept->bytes / (kept->last - kept->first + 1);
}

static int by_priority(const void *left, const void *right) {
    const KeptTensor *a = *(KeptTensor *const *)left;
    const KeptTensor *b = *(KeptTensor *const *)right;
    if (priority(a) != priority(b))
        return priority(a) > priority(b) ? -1 : 1;
    return a->tensor - b->tensor;
}

static KeptTensors list_candidates(Keeper *k) {
    const Plan *plan = k->plan;
    Program program = {
        .tensors.count = plan->tensors.count,
        .tasks = {arena_array(k->scratch, Task, plan->kernels.count), 0, plan->kernels.count}};
    VEC_EACH (const PlanKernel, kernel, &plan->kernels)
        vec_push(k->scratch, &program.tasks, kernel->task);
    LiveRanges ranges = live_ranges_find(k->scratch, &program);
    k->runs = program_assumed_runs(k->scratch, &program);

    KeptTensor *all = k->of_tensor = arena_array(k->scratch, KeptTensor, plan->tensors.count);
    int64_t *overruns = arena_array(k->scratch, int64_t, plan->tensors.count);
    for (int i = 0; i < plan->tensors.count; i++)
        all[i] = candidate(k, i, &ranges.of_tensor[i]);
    for (int at = 0; at < plan->kernels.count; at++) {
        const PlanKernel *kernel = &plan->kernels.items[at];
        bool is_spread = k->chip->core_count > 1 && !runs_on_one_core(k, kernel);
        for (int i = 0; i < kernel->task.arguments.count; i++) {
            const Argument *argument = &kernel->task.arguments.items[i];
            if (argument->tensor == NO_TENSOR)
                continue;
            if (kernel->problem)
                overruns[argument->tensor] =
                    max_i64(overruns[argument->tensor], overrun_bytes(kernel, i));
            all[argument->tensor].is_spread |= is_spread;
            all[argument->tensor].spills |= i < KEPT_ARGUMENTS && !kernel_stops_in_l2(kernel, i);
            all[argument->tensor].has_offsets |= argument->offset != 0;
            all[argument->tensor].traffic += k->runs[at] * (double)argument->touched_bytes;
            all[argument->tensor].needs_gm |=
                !kernel->problem || i >= KEPT_ARGUMENTS || argument->offset % BLOCK_BYTES != 0 ||
                (argument->use != USE_READ && argument->use != USE_WRITE);
        }
    }
    KeptTensors list = {0};
    for (KeptTensor *kept = all; kept < all + plan->tensors.count; kept++) {
        if (kept->needs_gm || (kept->traffic <= 0 && !may_last(k, kept)))
            continue;
        if (!is_constant(k, kept) && k->chip->core_count > 1)
            share_among_cores(k, kept);
        kept->bytes = round_up(kept->bytes + overruns[kept->tensor], GM_ALIGNMENT);
        if (is_constant(k, kept))
            widen_past_decisions(plan, kept);
        vec_push(k->scratch, &list, kept);
    }
    if (list.count > 0)
        qsort(list.items, (size_t)list.count, sizeof(KeptTensor *), by_priority);
    return list;
}

/* ---- Addresses ---- */

/* A tensor that is live together with this one and overlaps it, or NULL. */
static const KeptTensor *obstacle(const Keeper *k, const KeptTensor *kept) {
    for (int at = kept->first; at <= kept->last; at++) {
        for (int i = 0; i < k->live[at].count; i++) {
            const KeptTensor *other = k->live[at].items[i];
            if (other->home == kept->home && other->address < kept->address + kept->bytes &&
                kept->address < other->address + other->bytes)
                return other;
        }
    }
    return NULL;
}

static int64_t home_bytes(const Keeper *k, Home home) {
    return isa_space_bytes(k->chip, home_space(home));
}

static bool find_address(const Keeper *k, KeptTensor *kept) {
    kept->address = home_bytes(k, kept->home) / GM_ALIGNMENT * GM_ALIGNMENT - kept->bytes;
    for (const KeptTensor *other; kept->address > 0 && (other = obstacle(k, kept));)
        kept->address = other->address - kept->bytes;
    return kept->address > 0;
}

/* ---- The kernels of a live range ---- */

static bool has_pinned_argument(const Keeper *k, const PlanKernel *kernel) {
    for (int i = 0; i < min_i64(kernel->task.arguments.count, KEPT_ARGUMENTS); i++) {
        if (kept_home(&kernel->cold.kept, i) != HOME_GM &&
            k->of_tensor[kernel->task.arguments.items[i].tensor].is_pinned)
            return true;
    }
    return false;
}

/* Changes a kernel to run beside this tensor too, with a new schedule and estimate. */
static bool adapt_kernel(Keeper *k, PlanKernel *kernel, const KeptTensor *kept, Error *error) {
    Kept *seen = &kernel->cold.kept;
    KernelCost before;
    if (!kept_cost(k->chip, k->costs, kernel, &before, error))
        return false;
    seen->taken[kept->home] =
        max_i64(seen->taken[kept->home], home_bytes(k, kept->home) - kept->address);
    for (int i = 0; i < kernel->task.arguments.count; i++) {
        if (kernel->task.arguments.items[i].tensor != kept->tensor)
            continue;
        if (!divide_kernel(&k->divider, kernel, i, &kept->cut))
            return error_set(error, ERROR_UNSUPPORTED, "it does not divide as the tensor does");
        seen->arguments[kept->home] |= 1U << i;
    }
    KernelCost cost;
    if (!kept_cost(k->chip, k->costs, kernel, &cost, error))
        return false;
    if (cost.scratch_bytes > before.scratch_bytes ||
        cost.schedule->splits != before.schedule->splits)
        return error_set(error, ERROR_UNSUPPORTED, "it would need other scratch memory");
    if (cost.block_dim > 1 && has_pinned_argument(k, kernel))
        return error_set(error, ERROR_UNSUPPORTED, "it would run on several cores");
    kernel->warm.kept = *seen;
    kernel->task.estimated_cycles = cost.cycles;
    kernel->task.schedule = cost.schedule_text;
    return true;
}

/* The launch that copies a constant. Its second argument is still the constant itself. */
static bool plan_preload(Keeper *k, KeptTensor *kept, Error *error) {
    static const Schedule open_schedule = {0};
    const ProgramTensor *tensor = &k->plan->tensors.items[kept->tensor];
    PreloadProblem data = {tensor->bytes / BLOCK_BYTES * BLOCK_BYTES};
    const Problem *problem = problem_intern(k->problems, k->scratch, PROBLEM_PRELOAD, &data);
    PlanKernel *kernel = kept->preload = arena_new(k->scratch, PlanKernel);
    *kernel = (PlanKernel){{TASK_LAUNCH, .is_setup = kept->lasts}, problem, &open_schedule};
    vec_push(k->arena, &kernel->task.arguments, (Argument){kept->tensor, 0, USE_READ, data.bytes});
    vec_push(k->arena, &kernel->task.arguments, (Argument){kept->tensor, 0, USE_WRITE, data.bytes});
    kernel->cold.kept.arguments[kept->home] = kernel->warm.kept.arguments[kept->home] = 1U << 1;
    KernelCost cost;
    CostQuery query = {kernel->problem, kernel->forced, kernel->cold, .is_final = true};
    if (!k->costs.estimate(k->costs.user, &query, &cost, error))
        return false;
    kernel->task.estimated_cycles = cost.cycles;
    kernel->task.schedule = cost.schedule_text;
    return true;
}

/* Adapts copies of the live range's kernels, and sums the cycles that this adds. */
static bool adapt_range(Keeper *k, KeptTensor *kept, PlanKernel *copies, double *added,
                        Error *error) {
    for (int at = kept->first; at <= kept->last; at++) {
        const PlanKernel *kernel = &k->plan->kernels.items[at];
        PlanKernel *copy = &copies[at - kept->first];
        *copy = *kernel;
        if (kernel->problem && !adapt_kernel(k, copy, kept, error))
            return error_at(error, "kernel '%s'", kernel->task.name);
        *added +=
            k->runs[at] * (double)(copy->task.estimated_cycles - kernel->task.estimated_cycles);
    }
    if (is_constant(k, kept) && !plan_preload(k, kept, error))
        return false;
    *added += kept->preload && !kept->lasts ? (double)kept->preload->task.estimated_cycles : 0;
    return true;
}

/* Whether the kernels that would have to be divided could possibly gain by it. */
static bool may_gain_by_division(const Keeper *k, const KeptTensor *kept) {
    int64_t gain = 0;
    for (int at = kept->first; at <= kept->last && kept->cut.parts > 0; at++) {
        const PlanKernel *kernel = &k->plan->kernels.items[at];
        if (task_uses(&kernel->task, kept->tensor))
            gain += kernel->task.estimated_cycles -
                    kept_bound(k->chip, k->plan, kernel, kept->tensor, kept->cut.parts);
    }
    return gain >= 0;
}

static bool try_home(Keeper *k, KeptTensor *kept, PlanKernel *copies) {
    double added = 0;
    Error refusal;
    if (!find_address(k, kept) || !may_gain_by_division(k, kept))
        return false;
    bool can_run = adapt_range(k, kept, copies, &added, &refusal);
    bool pays = can_run && added < 0;
    if (k->options->log) {
        const char *reason =
            can_run ? arena_printf(k->arena, "an estimated %+.0f cycles", added) : refusal.message;
        vec_push(k->arena, k->options->log,
                 arena_printf(k->arena, "keep: '%s': %sin %s%s: %s",
                              or_empty(k->plan->tensors.items[kept->tensor].name),
                              pays ? "" : "not ", isa_space_name(home_space(kept->home)),
                              kept->lasts ? " from run to run" : "", reason));
    }
    for (int at = kept->first; pays && at <= kept->last; at++) {
        k->plan->kernels.items[at] = copies[at - kept->first];
        vec_push(k->scratch, &k->live[at], kept);
    }
    k->saved_cycles -= pays ? added : 0;
    return pays;
}

/* ---- Rewriting the plan ---- */

/* A divided tensor becomes one core's part. A constant stays in GM, and gets a copy. */
static void move_home(Keeper *k, KeptTensor *kept) {
    Plan *plan = k->plan;
    ProgramTensor tensor = plan->tensors.items[kept->tensor];
    tensor.role = kept->home == HOME_L1 ? TENSOR_IN_L1 : TENSOR_IN_UB;
    tensor.address = kept->address;
    tensor.bytes = kept->bytes;
    tensor.recipe = NULL;
    if (kept->cut.parts > 1) {
        tensor.view = kept->cut.part;
        tensor.name = arena_printf(k->arena, "%s/part", or_empty(tensor.name));
    }
    if (!is_constant(k, kept)) {
        plan->tensors.items[kept->tensor] = tensor;
        return;
    }
    k->has_preloads = true;
    int copy = plan->tensors.count;
    tensor.name = arena_printf(k->arena, "%s/copy", or_empty(tensor.name));
    vec_push(k->arena, &plan->tensors, tensor);
    plan_replace_tensor(plan, kept->first, kept->tensor, copy);

    Task *task = &kept->preload->task;
    int at = kept->first;
    while (!task_uses(&plan->kernels.items[at].task, copy))
        at++;
    const Task *reader = &plan->kernels.items[at].task;
    kept->preload->position = plan->kernels.items[kept->first].position;
    task->arguments.items[1].tensor = copy;
    task->name = arena_printf(k->arena, "%s/Preload%d", reader->name, copy);
    vec_push(k->arena, &task->nodes,
             reader->nodes.count > 0 ? reader->nodes.items[0] : reader->name);
    vec_push(k->arena, &task->ops, "Preload");
}

static void insert_preloads(const Keeper *k) {
    Plan *plan = k->plan;
    if (!k->has_preloads)
        return;
    __typeof__(plan->kernels) kernels = {0};
    for (int at = 0; at < plan->kernels.count; at++) {
        for (int i = 0; i < k->live[at].count; i++) {
            const KeptTensor *kept = k->live[at].items[i];
            if (kept->first == at && kept->preload)
                vec_push(k->arena, &kernels, *kept->preload);
        }
        vec_push(k->arena, &kernels, plan->kernels.items[at]);
    }
    plan->kernels = kernels;
}

static int count_divided(const Keeper *k, const KeptTensor *kept) {
    int count = 0;
    for (int at = kept->first; at <= kept->last && kept->cut.parts > 0; at++)
        count += k->plan->kernels.items[at].cold.kept.division != NULL;
    return count;
}

static bool try_lasting(Keeper *k, KeptTensor *kept, PlanKernel *copies) {
    KeptTensor passing = *kept;
    kept->lasts = true;
    kept->first = 0;
    kept->last = k->plan->kernels.count - 1;
    kept->home = HOME_L1;
    if (k->lasting_work < MOST_LASTING_WORK && find_address(k, kept)) {
        k->lasting_work += k->plan->kernels.count;
        if (try_home(k, kept, copies))
            return true;
    }
    *kept = passing;
    return false;
}

static void choose_home(Keeper *k, KeptTensor *kept, PlanKernel *copies) {
    if (may_last(k, kept) && try_lasting(k, kept, copies))
        return;
    Home last = is_constant(k, kept) ? HOME_L1 : HOME_UB;
    for (kept->home = HOME_L1; kept->traffic > 0 && kept->home <= last; kept->home++) {
        if (try_home(k, kept, copies))
            return;
    }
    kept->home = HOME_GM;
    kept->divided = count_divided(k, kept);
}

static bool gains_enough(const Keeper *k, const PlanKernel *original) {
    double cycles = 0;
    for (int at = 0; at < k->plan->kernels.count; at++)
        cycles += k->runs[at] * (double)original[at].task.estimated_cycles;
    bool is_enough = k->saved_cycles >= LEAST_GAIN * cycles;
    if (!is_enough && k->saved_cycles > 0 && k->options->log)
        vec_push(k->arena, k->options->log,
                 "keep: nothing after all: the gain is too small for several cores");
    return is_enough;
}

static void choose_homes(const PlanRequest *request, Arena *scratch, Plan *plan) {
    Keeper k = {request->arena, scratch,           request->chip, request->options,
                request->costs, request->problems, plan};
    k.divider = (Divider){request->arena, scratch, request->problems};
    k.live = arena_array(scratch, KeptTensors, plan->kernels.count);
    KeptTensors candidates = list_candidates(&k);
    if (candidates.count == 0)
        return;
    size_t kernel_bytes = (size_t)plan->kernels.count * sizeof(PlanKernel);
    const PlanKernel *original = arena_copy(scratch, plan->kernels.items, kernel_bytes);
    PlanKernel *copies = arena_array(scratch, PlanKernel, plan->kernels.count);
    /* A tensor that could not pay for dividing its kernels may find them divided by its neighbours.
     */
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < candidates.count; i++) {
            KeptTensor *kept = candidates.items[i];
            if (round == 0 || (kept->home == HOME_GM && count_divided(&k, kept) > kept->divided))
                choose_home(&k, kept, copies);
        }
    }
    if (request->chip->core_count + request->chip->vector_only_cores > 1 &&
        !gains_enough(&k, original)) {
        memcpy(plan->kernels.items, original, kernel_bytes);
        return;
    }
    for (int i = 0; i < candidates.count; i++) {
        if (candidates.items[i]->home != HOME_GM)
            move_home(&k, candidates.items[i]);
    }
    insert_preloads(&k);
}

void execution_choose_homes(const PlanRequest *request, Arena *scratch, Plan *plan) {
    /* A launch that has a kept tensor runs alone, which would defeat the streams. */
    if (!optimises(request->options, OPT_KEEP) || request->options->streams > 1)
        return;
    ArenaMark mark = arena_mark(scratch);
    choose_homes(request, scratch, plan);
    arena_rewind(scratch, mark);
}
