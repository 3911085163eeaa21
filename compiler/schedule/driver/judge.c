/* Shares a budget of simulation among a plan's distinct kernels, and adopts the winners.
 * The kernels' contests are independent, so they run side by side.
 *
 * The budget counts simulated instructions, so every host makes the same choices. A kernel's part
 * grows with the third power of its share of the run. A model of many different kernels therefore
 * spends little: its compile is long already, and the errors of its estimates average out. */
#include "compiler/schedule/driver/judge.h"

#include "isa/cost.h"

#include <math.h>

/* For a kernel that takes at least a third of the run, is far from its roofline and uses no DRAM.
 */
static const double BUDGET = 5e6;
/* Estimates err most where the cores contend for DRAM, so such a kernel gets this much more. */
static const double DRAM_BUDGET = 4e7;
/* A kernel of a brief plan gets at least this much, times the square root of its share. The
 * estimates of short kernels err by whole latencies, too few of them to average out, and their
 * trials are cheap. */
static const double BRIEF_BUDGET = 2e6;
/* For one kernel of a close call between alternatives, and for all of them together. */
static const double RIVAL_BUDGET = 1e6;
static const double CLOSE_CALL_BUDGET = 3e6;

/* The limits of a program that is simulated whole. */
enum {
    MOST_SMALL_TASKS = 1024,
    MOST_SMALL_CORE_CYCLES = 16000000,
    MOST_SMALL_INSTRUCTIONS = 1000000,
};

/* The limits of a brief plan. */
enum {
    MOST_BRIEF_KERNELS = 12,
    MOST_BRIEF_CORE_CYCLES = 2000000,
};

/* No schedule is quicker than the cube at its peak, or than DRAM on what L2 does not hold. */
static double roofline_cycles(const Scheduler *scheduler, const Plan *plan,
                              const PlanKernel *kernel) {
    const Chip *chip = scheduler->chip;
    bool is_hf32 = scheduler->options->precision == PRECISION_HF32;
    const Task *task = &kernel->task;
    double cold_bytes = 0;
    for (int i = 0; i < problem_argument_count(kernel->problem); i++) {
        const Argument *argument = &task->arguments.items[i];
        if (argument->use == USE_READ && !residency_has(kernel->cold, i))
            cold_bytes += (double)(argument->touched_bytes - residency_remnant(kernel->cold, i));
    }
    DType type = plan_tensor(plan, task->arguments.items[0].tensor)->storage;
    CubeWork step = isa_cube_work(chip, type, is_hf32, 1, 1, 1);
    double peak = (double)(step.padded_macs * chip->core_count) / (double)step.steps;
    Memory memory = family_memory(chip);
    return memory.launch + greater((double)task->macs / peak, cold_bytes / memory.dram_rate);
}

/* How near DRAM is to being the limit. A kernel that overflows L2 may fetch any amount. */
static double dram_share(const Chip *chip, const PlanKernel *kernel) {
    double bytes = 0;
    VEC_EACH (const Argument, argument, &kernel->task.arguments)
        bytes += (double)argument->touched_bytes;
    if (!residency_outlasts(chip, bytes))
        return 1;
    double cycles = (double)kernel->cold.dram_bytes / family_memory(chip).dram_rate;
    return lesser(cycles / (double)kernel->task.estimated_cycles, 1);
}

static double budget_of(const Chip *chip, const PlanKernel *kernel, double share) {
    double weight = lesser(3 * share, 1);
    return weight * weight * weight * (BUDGET + DRAM_BUDGET * dram_share(chip, kernel));
}

static bool is_brief(const Chip *chip, const Plan *plan, double cycles) {
    return plan->kernels.count <= MOST_BRIEF_KERNELS &&
           cycles * (double)chip->core_count <= MOST_BRIEF_CORE_CYCLES;
}

static CostQuery query_of(const PlanKernel *kernel) {
    return (CostQuery){kernel->problem, kernel->forced, kernel->cold, .is_final = true};
}

/* The contest of one distinct kernel. */
typedef struct {
    ScheduledKernel *scheduled;
    Contest contest;
    Candidate winner;
} Entry;

typedef VEC(Entry) Entries;

static void enter_kernel(Scheduler *scheduler, const Plan *plan, const PlanKernel *kernel,
                         double cycles, double total, Entries *entries) {
    CostQuery query = query_of(kernel);
    ScheduledKernel *scheduled = scheduler_find(scheduler, &query, &(Error){0});
    if (!scheduled || scheduled->is_settled || kernel->task.reads_counts)
        return;
    scheduled->is_settled = true;
    Contest contest = {scheduler->options,
                       plan,
                       kernel,
                       scheduler_request(scheduler, &query),
                       &scheduled->built,
                       budget_of(scheduler->chip, kernel, cycles / total),
                       roofline_cycles(scheduler, plan, kernel),
                       is_brief(scheduler->chip, plan, total) ? BRIEF_BUDGET * sqrt(cycles / total)
                                                              : 0};
    if (contest_has_budget(&contest))
        vec_push(scheduler->scratch, entries, (Entry){scheduled, contest});
}

static void hold_contest(void *entries, int index, Arena *scratch) {
    Entry *entry = (Entry *)entries + index;
    Contest contest = entry->contest;
    contest.request.scratch = scratch;
    entry->winner = contest_winner(&contest);
}

static void adopt_winner(Scheduler *scheduler, const Entry *entry) {
    if (entry->winner.estimate == 0)
        return;
    ScheduledKernel *scheduled = entry->scheduled;
    CostQuery query = query_of(entry->contest.kernel);
    ArenaMark mark = arena_mark(scheduler->scratch);
    KernelRequest request = entry->contest.request;
    request.forced = entry->winner.schedule;
    BuiltKernel built = {0};
    /* Even the planned schedule is built again, as its trial was: a key that it leaves open may be
     * decided otherwise for what this task finds in L2. */
    if (scheduler_build(scheduler, query.problem, &request, &built, &(Error){0})) {
        scheduled->built = built;
        scheduled->schedule_text = schedule_text(scheduler->arena, &built.schedule);
    }
    KernelCost cost;
    if (scheduler_costs(scheduler).estimate(scheduler, &query, &cost, &(Error){0}))
        scheduled->correction = (double)entry->winner.estimate / (double)cost.cycles;
    arena_rewind(scheduler->scratch, mark);
}

/* Another schedule may need a scratch tensor of another size. */
static void update_task(Scheduler *scheduler, Plan *plan, PlanKernel *kernel) {
    CostQuery query = query_of(kernel);
    KernelCost cost;
    Task *task = &kernel->task;
    if (!scheduler_costs(scheduler).estimate(scheduler, &query, &cost, &(Error){0}))
        return;
    task->schedule = cost.schedule_text;
    task->estimated_cycles = cost.cycles;
    kernel->bypasses_l2 = cost.schedule->bypass == SWITCH_ON;
    if (cost.scratch_bytes == 0)
        return;
    Argument *argument = &task->arguments.items[task->arguments.count - 1];
    ProgramTensor *scratch = plan_tensor(plan, argument->tensor);
    scratch->bytes += cost.scratch_bytes - argument->touched_bytes;
    scratch->view = view_dense(&(Shape){1, {cost.scratch_bytes}});
    argument->touched_bytes = cost.scratch_bytes;
}

/* Shares are measured with nothing forced, so that forcing one kernel's schedule does not change
 * the budgets, and so the schedules, of the others. */
static double unforced_cycles(Scheduler *scheduler, const PlanKernel *kernel) {
    Schedule open = {0};
    CostQuery query = {kernel->problem, &open, kernel->cold};
    KernelCost cost = {kernel->task.estimated_cycles};
    if (kernel->problem && (scheduler->options->tuned || !schedule_is_open(kernel->forced)))
        scheduler_costs(scheduler).estimate(scheduler, &query, &cost, &(Error){0});
    return (double)cost.cycles;
}

/* The tasks that share a problem. The quickest is judged: where DRAM holds a task up, a slow
 * schedule may win by chance, and then slow down the others. */
typedef struct {
    double cycles, least;
    const PlanKernel *quickest;
} Instances;

static void add_instance(Instances *instances, const PlanKernel *kernel, double cycles) {
    instances->cycles += cycles;
    if (!instances->quickest || cycles <= instances->least) {
        instances->quickest = kernel;
        instances->least = cycles;
    }
}

static bool may_judge(const Scheduler *scheduler) {
    return scheduler->options->kernel_judge && optimises(scheduler->options, OPT_JUDGE);
}

void judge_plan(Scheduler *scheduler, Plan *plan) {
    if (!may_judge(scheduler))
        return;
    int64_t problems = 0;
    VEC_EACH (const PlanKernel, kernel, &plan->kernels)
        problems = max_i64(problems, kernel->problem ? kernel->problem->id + 1 : 0);
    Instances *by_problem = arena_array(scheduler->scratch, Instances, problems);
    double total = 0;
    VEC_EACH (PlanKernel, kernel, &plan->kernels) {
        double cycles = unforced_cycles(scheduler, kernel);
        total += cycles;
        if (kernel->problem)
            add_instance(&by_problem[kernel->problem->id], kernel, cycles);
    }
    Entries entries = {0};
    VEC_EACH (const PlanKernel, kernel, &plan->kernels) {
        if (!kernel->problem)
            continue;
        const Instances *instances = &by_problem[kernel->problem->id];
        enter_kernel(scheduler, plan, instances->quickest, instances->cycles, total, &entries);
        /* It is another kernel if its forced schedule differs. */
        enter_kernel(scheduler, plan, kernel, instances->cycles, total, &entries);
    }
    run_in_parallel(scheduler->options, scheduler->scratch, entries.count, hold_contest,
                    entries.items);
    VEC_EACH (const Entry, entry, &entries)
        adopt_winner(scheduler, entry);
    VEC_EACH (PlanKernel, kernel, &plan->kernels) {
        if (kernel->problem)
            update_task(scheduler, plan, kernel);
    }
}

void judge_correct_estimates(const Scheduler *scheduler, Program *program) {
    VEC_EACH (Task, task, &program->tasks) {
        if (task->kind == TASK_LAUNCH && task->kernel < scheduler->corrections.count)
            task->estimated_cycles = (int64_t)((double)task->estimated_cycles *
                                               scheduler->corrections.items[task->kernel]);
    }
}

/* Kernels that find the same arguments in L2 are taken to err from their estimates alike. */
static int64_t simulate_rival(void *user, const Plan *plan, const PlanKernel *kernel) {
    Scheduler *scheduler = user;
    double estimate = (double)kernel->task.estimated_cycles;
    int64_t key[] = {kernel->problem->id, kernel->cold.arguments};
    double *error = map_get_bytes(&scheduler->simulated, key, sizeof key);
    if (error)
        return (int64_t)(*error * estimate);
    CostQuery query = {kernel->problem, kernel->forced, kernel->cold};
    const ScheduledKernel *scheduled = scheduler_find(scheduler, &query, &(Error){0});
    if (!scheduled || kernel->task.reads_counts || scheduler->close_call_effort > CLOSE_CALL_BUDGET)
        return 0;
    ArenaMark mark = arena_mark(scheduler->scratch);
    Contest contest = {
        scheduler->options, plan,        kernel, scheduler_request(scheduler, &query),
        &scheduled->built,  RIVAL_BUDGET};
    int64_t cycles = contest_planned_cycles(&contest, &scheduler->close_call_effort);
    arena_rewind(scheduler->scratch, mark);
    error = arena_copy(scheduler->arena, &(double){(double)cycles / estimate}, sizeof *error);
    map_put_bytes(scheduler->arena, &scheduler->simulated, key, sizeof key, error);
    return cycles;
}

CostModel judge_costs(Scheduler *scheduler) {
    CostModel costs = scheduler_costs(scheduler);
    costs.simulate = may_judge(scheduler) ? simulate_rival : NULL;
    return costs;
}

KernelTrial judge_small_program(Arena *scratch, KernelJudge *judge, const Program *program) {
    bool is_small = program->tasks.count > 0 && program->tasks.count <= MOST_SMALL_TASKS;
    double core_cycles = 0;
    VEC_EACH (const Task, task, &program->tasks) {
        is_small &= task->kind == TASK_LAUNCH && !task->reads_counts;
        core_cycles += (double)task->estimated_cycles * (double)task->block_dim;
    }
    KernelTrial trial = {*program, .instruction_limit = MOST_SMALL_INSTRUCTIONS};
    if (!is_small || core_cycles > MOST_SMALL_CORE_CYCLES || !judge(scratch, &trial))
        trial.cycles = 0;
    return trial;
}
