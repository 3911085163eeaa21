/* Runs a program from start to end: creates a device, stages the inputs and constants, submits the
 * tasks through a Sequencer, and gathers the outputs. The device has an arena of its own.
 *
 * Several devices advance in turn through windows of time. No device can affect another sooner than
 * a link's latency, so within a window of that length their order does not matter. */
#include "sim/run/chips.h"

#include "base/hostops/counts.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "isa/collective.h"
#include "memhier/l2.h"
#include "sim/check/check.h"
#include "sim/fast/fast.h"
#include "sim/host.h"

#include <inttypes.h>

/* What one repetition leaves to the next, for each stage. */
typedef struct {
    const L2 *l2;
    const struct L2Summary *l2_summary;
    const KeptBytes *set_up;
} L2State;

typedef struct {
    const Program *program;
    RunOptions *options; /* its own */
    RunResult *result;
    Arena *results; /* the caller's */
    VEC(TaskReport) reports;
    Arena arena; /* the device's */
    Arena scratch;
    Device *device;
    Sequencer *sequencer;
    Checker *checker;
    L2State *next;   /* for a run that is to start with the L2 that this one leaves */
    void **in_place; /* by tensor: an output's memory, where it is in `results` */
} Run;

static void on_task(void *context, const TaskReport *report) {
    Run *run = context;
    while (run->reports.count <= report->ticket)
        vec_push(run->results, &run->reports, (TaskReport){0});
    run->reports.items[report->ticket] = *report;
    run->result->tasks = run->reports.items;
    for (const Probe *probe = run->options->probe; probe; probe = probe->next) {
        if (probe->task_ended)
            probe->task_ended(probe->context, run->device, report->task);
    }
}

static bool check_fit(const Program *program, Error *error) {
    int64_t end = 0;
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        end = max_i64(end, tensor_is_kept(tensor) ? 0 : tensor->address + tensor->bytes);
    }
    if (end <= program->chip.dram_size)
        return true;
    return error_set(error, ERROR_CAPACITY,
                     "the program needs %" PRId64 " MiB of GM, but %s has %" PRId64
                     " MiB; raise dram.size",
                     ceil_div(end, 1 << 20), program->chip.name, program->chip.dram_size >> 20);
}

/* Checks the limit on tensor sizes before any tensor is allocated. */
static bool check_values_fit(const Run *run, const Needs *needs, Error *error) {
    for (int i = 0; i < run->program->tensors.count; i++) {
        const ProgramTensor *tensor = &run->program->tensors.items[i];
        if (needs->tensors[i] && !limit_tensor(&run->arena, tensor->bytes, error))
            return error_at(error, "tensor '%s'", tensor->name);
    }
    return true;
}

static bool open_device(Run *run, Error *error) {
    RunOptions options = *run->options;
    options.task_ended = on_task;
    options.owner = run;
    Monitor hooks;
    if (options.check) {
        run->checker = checker_create(&run->arena, &run->program->chip);
        hooks = checker_monitor(run->checker);
        options.monitor = &hooks;
    }
    run->device = device_create(&run->arena, &run->program->chip, &options, error);
    run->result->is_fast = options.is_fast && !options.values && !options.monitor;
    if (run->device && run->result->is_fast && options.keeps_records)
        run->result->records = fast_attach(run->device, run->results);
    else if (run->device && run->result->is_fast)
        fast_attach(run->device, &run->arena);
    return run->device != NULL;
}

static void fill_l2(Run *run, const L2Start *start) {
    device_fill_l2(run->device, start->stale_dirty_share);
    for (int i = 0; i < start->residents.count; i++) {
        L2Resident resident = start->residents.items[i];
        const ProgramTensor *tensor = &run->program->tensors.items[resident.tensor];
        int64_t end = tensor->address + tensor->bytes;
        device_warm(run->device, end - resident.bytes, resident.bytes, resident.is_dirty);
    }
}

static void finish_staging(Run *run) {
    VEC_EACH (const ProgramTensor, tensor, &run->program->tensors) {
        if (tensor->role == TENSOR_INPUT && run->options->warm_l2)
            device_warm(run->device, tensor->address, tensor->bytes, false);
    }
    for (const Probe *probe = run->options->probe; probe; probe = probe->next) {
        if (probe->staged)
            probe->staged(probe->context, run->device);
    }
}

static void place_outputs(Run *run) {
    const Program *program = run->program;
    run->in_place = arena_array(&run->arena, void *, (size_t)program->tensors.count);
    for (int i = 0; run->options->values && i < program->tensors.count; i++) {
        if (program->tensors.items[i].role == TENSOR_OUTPUT)
            run->in_place[i] = stage_in_place(run->results, run->device, program, i);
    }
}

static bool gather_outputs(Arena *arena, Run *run, Error *error) {
    const Program *program = run->program;
    VEC(Tensor) outputs = {0};
    for (int i = 0; i < program->tensors.count; i++) {
        if (program->tensors.items[i].role != TENSOR_OUTPUT)
            continue;
        const ProgramTensor *tensor = &program->tensors.items[i];
        Tensor output = {tensor->type, tensor->view.shape, run->in_place[i]};
        if (!output.data && !stage_out(arena, run->device, tensor, &output, error))
            return false;
        vec_push(arena, &outputs, output);
        const CountedAxis *counts = &tensor->counts;
        if (!counts->is_set)
            run->result->output_count++;
        else if (!tensor_cut(arena, &outputs.items[counts->output], counts->axis, &output, error))
            return error_at(error, "output '%s'", tensor->name);
    }
    run->result->outputs = outputs.items;
    return true;
}

static bool start(Run *run, Error *error) {
    const Program *program = run->program;
    run->reports.capacity = program->tasks.count;
    run->result->tasks = run->reports.items =
        arena_array(run->results, TaskReport, (size_t)run->reports.capacity);
    if (!check_fit(program, error) || !open_device(run, error))
        return false;
    Needs needs = needs_find(&run->arena, program, run->options->values);
    if (!check_values_fit(run, &needs, error))
        return false;
    place_outputs(run);
    if (!stage_in(&run->scratch, run->device, program, needs.tensors, run->options->inputs, error))
        return false;
    const KeptBytes *set_up = run->options->set_up;
    if (set_up && !stage_restore_kept(run->device, set_up, error))
        return false;
    if (run->options->l2_start)
        fill_l2(run, run->options->l2_start);
    finish_staging(run);
    run->sequencer = sequencer_start(run->results, run->device, program, &needs,
                                     run->options->values, set_up != NULL);
    return true;
}

static bool blame_device(DeviceGrid grid, int device, Error *error) {
    if (grid.chips > 1)
        error_format_place(error, "chip %d", device % grid.chips);
    return grid.stages > 1 && error_at(error, "stage %d", device / grid.chips);
}

/* Ends when no device has an event left. One that is not idle then reports its deadlock. */
static bool advance_together(Run *runs, DeviceGrid grid, Error *error) {
    int count = grid.stages * grid.chips;
    int64_t window = collective_least_latency(&runs->program->chip);
    for (int64_t next = 0; next < INT64_MAX;) {
        int64_t end = next + window - 1;
        next = INT64_MAX;
        for (int chip = 0; chip < count; chip++) {
            if (!sequencer_advance(runs[chip].sequencer, end, error))
                return blame_device(grid, chip, error);
        }
        for (int chip = 0; chip < count; chip++)
            next = min_i64(next, sequencer_next_event(runs[chip].sequencer));
    }
    return true;
}

static bool finish(Run *run, Error *error) {
    if (!sequencer_advance(run->sequencer, INT64_MAX, error) || !device_finish(run->device, error))
        return false;
    run->result->program = sequencer_program(run->sequencer);
    for (int i = 0; i < run->reports.count; i++) {
        run->reports.items[i].program = run->result->program;
        run->reports.items[i].task = i;
    }
    run->result->cycles = device_cycle(run->device);
    run->result->counters = *device_counters(run->device);
    if (run->next) {
        if (run->result->is_fast)
            run->next->l2_summary = fast_settle_l2(run->results, run->device);
        run->next->l2 = l2_copy(run->results, device_l2(run->device));
        /* Only the first chip hands anything on, so each of several does its setup again. */
        if (program_has_setup(run->program) && !program_is_spread(run->program) &&
            !run->options->is_sharded)
            run->next->set_up = stage_save_kept(run->results, run->device, run->program);
    }
    return !run->options->values || gather_outputs(run->results, run, error);
}

static const Probe *probes_for_chip(Run *run, const Probe *probe, int chip) {
    if (!probe)
        return NULL;
    const Probe *rest = probes_for_chip(run, probe->next, chip);
    if (!probe->fork && (chip > 0 || run->options->is_sharded))
        return rest;
    Probe *own = arena_copy(&run->arena, probe, sizeof *probe);
    own->next = rest;
    own->context =
        probe->fork ? probe->fork(probe->context, &run->arena, run->program) : probe->context;
    return own;
}

/* Catches the exhaustion of the runs' arenas, and of the caller's, so that all is freed. */
static bool run_guarded(Run *runs, DeviceGrid grid, Error *error) {
    const int count = grid.stages * grid.chips;
    jmp_buf exhausted;
    for (Run *run = runs; run < runs + count; run++)
        run->results->on_exhausted = run->arena.on_exhausted = run->scratch.on_exhausted =
            &exhausted;
    if (setjmp(exhausted))
        return error_set(error, ERROR_SYSTEM, "the host ran out of memory during the run");
    Peers peers = {&runs->arena, grid.chips};
    for (int chip = 0; chip < count; chip++) {
        RunOptions *options = runs[chip].options;
        options->chip = chip % grid.chips;
        options->peers = count > 1 ? &peers : NULL;
        options->observer = chip == 0 ? options->observer : NULL;
        if (count > 1 || options->is_sharded)
            options->probe = probes_for_chip(&runs[chip], options->probe, chip);
        if (!start(&runs[chip], error))
            return blame_device(grid, chip, error);
        if (runs[chip].result->is_fast)
            fast_share_records(runs[chip].device, runs->device);
    }
    bool ran = count == 1 || advance_together(runs, grid, error);
    for (int chip = 0; ran && chip < count; chip++)
        ran = finish(&runs[chip], error) || blame_device(grid, chip, error);
    return ran;
}

static void close_run(Run *run) {
    for (const Probe *probe = run->options->probe; run->device && probe; probe = probe->next) {
        if (probe->stopped)
            probe->stopped(probe->context, run->device);
    }
    if (run->device)
        device_close(run->device);
    if (run->checker)
        checker_close(run->checker);
    arena_free(&run->scratch);
    arena_free(&run->arena);
}

/* Each stage starts with its entry of `l2`. With `leaves_l2`, that entry is then replaced by a copy
 * of L2 as the stage's first chip leaves it. */
static bool run_once(Arena *arena, const Program *programs, DeviceGrid grid,
                     const RunOptions *options, L2State *l2, bool leaves_l2, RunResult *results,
                     Error *error) {
    int count = grid.stages * grid.chips;
    Run *runs = arena_array(arena, Run, count);
    for (int at = 0; at < count; at++) {
        L2State *state = &l2[at / grid.chips];
        RunOptions *own = arena_copy(arena, options, sizeof *options);
        own->l2 = state->l2;
        own->l2_summary = state->l2_summary;
        own->set_up = state->set_up;
        results[at] = (RunResult){0};
        runs[at] = (Run){&programs[at], own, &results[at], arena,
                         .next = leaves_l2 && at % grid.chips == 0 ? state : NULL};
        runs[at].arena = runs[at].scratch = arena_beside(arena);
    }
    jmp_buf *callers = arena->on_exhausted;
    bool ran = run_guarded(runs, grid, error);
    arena->on_exhausted = callers;
    for (int at = 0; at < count; at++)
        close_run(&runs[at]);
    return ran;
}

/* A run before the last needs values, and so all its chips, only if they decide its course or
 * last beyond it. */
static bool run_earlier(Arena *arena, const Program *programs, DeviceGrid grid,
                        const RunOptions *last, L2State *l2, RunResult *results, Error *error) {
    bool needs_values = program_has_decisions(programs) || program_has_setup(programs);
    RunOptions options = {last->inputs, last->values && needs_values, last->warm_l2,
                          .instruction_limit = last->instruction_limit, .l2_start = last->l2_start};
    options.is_fast = last->is_fast && !last->values && !last->check;
    options.lent_records = last->lent_records;
    if (options.values)
        return run_once(arena, programs, grid, &options, l2, true, results, error);
    Program *firsts = arena_array(arena, Program, grid.stages);
    for (int stage = 0; stage < grid.stages; stage++)
        firsts[stage] = programs[(ptrdiff_t)stage * grid.chips];
    return run_once(arena, firsts, (DeviceGrid){grid.stages, 1}, &options, l2, true, results,
                    error);
}

bool run_chips(Arena *arena, const Program *programs, DeviceGrid grid, const RunOptions *options,
               RunResult *results, Error *error) {
    RunOptions last = *options;
    L2State *l2 = arena_array(arena, L2State, grid.stages);
    for (int stage = 0; stage < grid.stages; stage++)
        l2[stage] = (L2State){options->l2, options->l2_summary};
    Arena previous = arena_beside(arena);
    bool ran = true;
    for (int left = options->repeats - 1; ran && left > 0; left--) {
        Arena own = arena_beside(arena);
        ran = run_earlier(&own, programs, grid, &last, l2, results, error);
        arena_free(&previous);
        previous = own;
        last.l2_start = NULL;
    }
    ran = ran && run_once(arena, programs, grid, &last, l2, false, results, error);
    arena_free(&previous);
    return ran;
}

bool run_program(Arena *arena, const Program *program, const RunOptions *options, RunResult *result,
                 Error *error) {
    if (program_is_spread(program))
        return run_stages(arena, program, options, result, error);
    return run_chips(arena, program, (DeviceGrid){1, 1}, options, result, error);
}
