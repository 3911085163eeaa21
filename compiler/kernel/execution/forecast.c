/* The forecast is a list of periods. A task does its work period by period, at the pace that the
 * scarcest resource of each period allows. */

#include "base/numbers.h"
#include "compiler/kernel/execution/execution.h"
#include "isa/cost.h"
#include "isa/routes.h"
#include "isa/verify.h"

#include <math.h>
#include <string.h>

typedef struct {
    double launch; /* cycles before it needs any resource */
    double work;   /* cycles at its own pace */
    double share[RESOURCE_COUNT];
} Demand;

static Demand demand_of(const Program *program, const Task *task) {
    const Chip *chip = &program->chip;
    Demand demand = {0};
    if (task->kind == TASK_LAUNCH) {
        const Kernel *kernel = &program->kernels.items[task->kernel];
        double blocks = (double)task->block_dim;
        double cores = fmin(blocks / (double)task_most_blocks(program, task), 1);
        bool is_on_cube = kernel->cube.count > 0 || !route_crosses_cores(chip);
        demand.launch = (double)min_i64(isa_launch_cycles(chip, 0), task->estimated_cycles);
        demand.share[RESOURCE_CUBE_CORES] = is_on_cube ? cores : 0;
        if (route_crosses_cores(chip) && kernel->vector.count > 0)
            demand.share[RESOURCE_VECTOR_CORES] = cores;
    }
    demand.share[RESOURCE_AICPU] = task_is_on_ai_cpu(task);
    demand.share[RESOURCE_LINKS] = task_is_on_links(task);
    demand.work = (double)task->estimated_cycles - demand.launch;
    double dram_cycles = (double)task->estimated_dram_bytes / chip_dram_rate(chip);
    demand.share[RESOURCE_DRAM] = fmin(dram_cycles / fmax(demand.work, 1), 1);
    return demand;
}

static double pace_in(const Period *period, const Demand *demand) {
    double pace = 1;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (demand->share[resource] > 0)
            pace = fmin(pace, fmax(1 - period->taken[resource], 0) / demand->share[resource]);
    }
    return pace;
}

static int period_at(const Forecast *forecast, double cycle) {
    int at = forecast->periods.count - 1;
    while (forecast->periods.items[at].start > cycle)
        at--;
    return at;
}

/* Makes a period start at `cycle`, and returns it. */
static int split_at(Forecast *forecast, double cycle) {
    int at = period_at(forecast, cycle);
    Period later = forecast->periods.items[at];
    if (later.start == cycle)
        return at;
    later.start = cycle;
    vec_push(forecast->arena, &forecast->periods, later);
    Period *place = &forecast->periods.items[++at];
    memmove(place + 1, place, (size_t)(forecast->periods.count - 1 - at) * sizeof(Period));
    *place = later;
    return at;
}

Forecast forecast_create(Arena *arena, const Program *program) {
    Forecast forecast = {arena, program};
    vec_push(arena, &forecast.periods, (Period){0});
    return forecast;
}

double forecast_end(const Forecast *forecast, const Task *task, double start) {
    Demand demand = demand_of(forecast->program, task);
    const Period *periods = forecast->periods.items;
    double now = start + demand.launch;
    double left = demand.work;
    for (int at = period_at(forecast, now); left > 0 && at + 1 < forecast->periods.count; at++) {
        double pace = pace_in(&periods[at], &demand);
        double possible = pace * (periods[at + 1].start - now);
        if (possible >= left)
            return now + left / pace;
        left -= possible;
        now = periods[at + 1].start;
    }
    return now + left;
}

double forecast_add(Forecast *forecast, const Task *task, double start) {
    Demand demand = demand_of(forecast->program, task);
    double end = forecast_end(forecast, task, start);
    int first = split_at(forecast, start + demand.launch);
    int after = split_at(forecast, end);
    for (int at = first; at < after; at++) {
        Period *period = &forecast->periods.items[at];
        double pace = pace_in(period, &demand);
        for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
            period->taken[resource] += pace * demand.share[resource];
    }
    return end;
}

static double assumed_cycles(Arena *scratch, const Program *program) {
    const double *runs = program_assumed_runs(scratch, program);
    double total = 0;
    for (int at = 0; at < program->tasks.count; at++)
        total += runs[at] * (double)program->tasks.items[at].estimated_cycles;
    return total;
}

/* How far the estimate has come through one stage's tasks. */
typedef struct {
    int next, end;
    Forecast forecast;
    double stream_free[MAX_STREAMS];
} StageCursor;

typedef struct {
    Arena *scratch;
    const Program *program;
    bool *records;    /* by task: whether another waits for it */
    double *released; /* by task */
    Map sent;         /* by tag: when its Send ended */
    double total;
} Estimate;

/* False if the stage has ended, or if its next task receives what has not been sent yet. */
static bool estimate_next(Estimate *e, StageCursor *stage) {
    if (stage->next == stage->end)
        return false;
    const Task *task = &e->program->tasks.items[stage->next];
    int64_t tag = task_is_on_links(task) ? task_tag(task) : 0;
    double ready = stage->stream_free[task->stream];
    if (task_is_on_links(task) && task->host.kind == OP_Receive) {
        const double *sent = map_get_bytes(&e->sent, &tag, sizeof tag);
        if (!sent)
            return false;
        ready = fmax(ready, *sent);
    }
    for (int i = 0; i < task->waits.count; i++)
        ready = fmax(ready, e->released[task->waits.items[i]]);
    double event = (double)isa_event_cycles(&e->program->chip);
    double end = task->is_setup
                     ? ready
                     : forecast_add(&stage->forecast, task, ready + event * task->waits.count);
    double *released = &e->released[stage->next];
    stage->stream_free[task->stream] = *released = end + (e->records[stage->next] ? event : 0);
    if (task_is_on_links(task) && task->host.kind == OP_Send)
        map_put_bytes(e->scratch, &e->sent, &tag, sizeof tag, released);
    e->total = fmax(e->total, end);
    stage->next++;
    return true;
}

int64_t compile_estimate(Arena *scratch, const Program *program) {
    const double longest = 0x1p62;
    if (program_has_decisions(program))
        return llround(fmin(assumed_cycles(scratch, program), longest));
    Estimate e = {scratch, program, arena_array(scratch, bool, program->tasks.count),
                  arena_array(scratch, double, program->tasks.count)};
    int count = parallelism_filled(program->parallelism).pp;
    StageCursor *stages = arena_array(scratch, StageCursor, count);
    for (int at = 0; at < program->tasks.count; at++) {
        const Task *task = &program->tasks.items[at];
        for (int i = 0; i < task->waits.count; i++)
            e.records[task->waits.items[i]] = true;
        if (stages[task->stage].end == 0)
            stages[task->stage] = (StageCursor){at, .forecast = forecast_create(scratch, program)};
        stages[task->stage].end = at + 1;
    }
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int stage = 0; stage < count; stage++) {
            while (estimate_next(&e, &stages[stage]))
                has_moved = true;
        }
    }
    return llround(fmin(e.total, longest));
}

/* What the tasks from `first` up to `end` move on all their runs but the first. Each later run is
 * taken to find L2 as the second does. */
static double later_dram_bytes(Arena *scratch, const Program *program, const double *runs,
                               int first, int end) {
    ResidencyModel model = {scratch, chip_l2_capacity(&program->chip), .has_addresses = true};
    Plan placed = {.tensors = {program->tensors.items, program->tensors.count}};
    double bytes = 0;
    for (int trip = 0; trip < 2; trip++) {
        for (int at = first; at < end; at++) {
            if (runs[at] <= 1)
                continue;
            /* A stored program does not say how much of a tensor a task touches. */
            PlanKernel kernel = {program->tasks.items[at]};
            vec_unshare(scratch, &kernel.task.arguments);
            VEC_EACH (Argument, argument, &kernel.task.arguments) {
                if (argument->tensor != NO_TENSOR && argument->touched_bytes == 0)
                    argument->touched_bytes =
                        plan_tensor(&placed, argument->tensor)->bytes - argument->offset;
            }
            double moved = (double)residency_run(&model, &placed, &kernel).dram_bytes;
            bytes += trip * (runs[at] - 1) * moved;
        }
    }
    return bytes;
}

int64_t compile_dram_bytes(Arena *scratch, const Program *program) {
    const double *runs = program_assumed_runs(scratch, program);
    double bytes = 0;
    for (int at = 0, loop_end = 0; at < program->tasks.count; at++) {
        const Task *task = &program->tasks.items[at];
        bytes += (double)task->estimated_dram_bytes * fmin(runs[at], 1);
        if (task->kind == TASK_LOOP && at >= loop_end) {
            loop_end = at + 1 + task->flow.body_tasks;
            bytes += later_dram_bytes(scratch, program, runs, at + 1, loop_end);
        }
    }
    return llround(fmin(bytes, 0x1p62));
}
