/* A kernel's trials are the default schedule, the hints, and the best candidates by estimate. The
 * final check removes winners and simulates the whole model again until every winner left helps. */
#include "jobs/tuner.h"

#include "jobs/tensors.h"
#include "memhier/l2.h"

#include <stdlib.h>
#include <string.h>

static int find_task(const Program *program, const char *name) {
    for (int i = 0; i < program->tasks.count; i++) {
        if (strcmp(program->tasks.items[i].name, name) == 0)
            return i;
    }
    return -1;
}

int64_t tune_launch_cycles(const Program *program, const RunResult *result, const char *name) {
    int task = find_task(program_has_decisions(program) ? program : result->program, name);
    return task < 0 ? 0 : result->tasks[task].end_cycle - result->tasks[task].start_cycle;
}

static Program *compile_whole(Arena *arena, const Tuning *tuning, CompileOptions options,
                              Error *error) {
    options.streams = 1;
    options.dump_folder = NULL;
    Program *program = compile_graph(arena, tuning->model->graph, tuning->chip, &options, error);
    if (!program || !program_verify(program, error))
        return NULL;
    attach_stand_ins(program, tuning->model);
    return program;
}

const Program *tune_time_whole(Arena *arena, const Tuning *tuning, CompileOptions options,
                               RunResult *result, Error *error) {
    const Program *program = compile_whole(arena, tuning, options, error);
    RunOptions run = timing_options(&tuning->run, tuning->model->given);
    return program && run_program(arena, program, &run, result, error) ? program : NULL;
}

static void keep_l2(void *user, int task, const L2 *l2) {
    Tuning *tuning = user;
    VEC_EACH (KernelTuning, kernel, &tuning->kernels) {
        if (kernel->task == task && !kernel->l2)
            kernel->l2 = l2_copy(tuning->arena, l2);
    }
}

bool tune_begin(Tuning *tuning, Error *error) {
    DistinctKernels distinct = {0};
    tuning->compile.tuned = NULL;
    CompileOptions options = tuning->compile;
    options.distinct = &distinct;
    tuning->program = compile_whole(tuning->arena, tuning, options, error);
    if (!tuning->program)
        return false;
    for (int i = 0; i < distinct.count; i++) {
        int task = find_task(tuning->program, distinct.items[i]->tasks.items[0]);
        if (task >= 0)
            vec_push(tuning->arena, &tuning->kernels, (KernelTuning){distinct.items[i], task});
    }
    RunOptions run = timing_options(&tuning->run, tuning->model->given);
    run.observer = &(Observer){tuning, .task_start = keep_l2};
    if (!run_program(tuning->arena, tuning->program, &run, &tuning->by_default, error))
        return false;
    VEC_EACH (KernelTuning, kernel, &tuning->kernels)
        kernel->default_cycles = tune_launch_cycles(tuning->program, &tuning->by_default,
                                                    kernel->kernel->tasks.items[0]);
    tuning->tuned_cycles = tuning->by_default.cycles;
    return true;
}

static KernelSetting setting_of(const Tuning *tuning, const KernelTuning *kernel) {
    return (KernelSetting){tuning->chip, kernel->kernel, tuning->run.warm_l2};
}

static void add_trial(const Tuning *tuning, KernelTuning *kernel, TuneTrial trial) {
    for (int i = 0; i < kernel->trials.count; i++) {
        if (memcmp(&kernel->trials.items[i].schedule, &trial.schedule, sizeof(Schedule)) == 0)
            return;
    }
    if (kernel->trials.count < tuning->budget)
        vec_push(tuning->arena, &kernel->trials, trial);
}

static void add_completed(const Tuning *tuning, KernelTuning *kernel, Schedule schedule,
                          TrialOrigin origin) {
    KernelSetting setting = setting_of(tuning, kernel);
    BuiltKernel built;
    Error ignored;
    if (schedule_merge(&schedule, &kernel->kernel->forced) &&
        distinct_build(tuning->scratch, &setting, &schedule, &built, &ignored))
        add_trial(tuning, kernel, (TuneTrial){built.schedule, origin, built.estimated_cycles});
}

void tune_list(const Tuning *tuning, KernelTuning *kernel, const Schedules *hints) {
    ArenaMark mark = arena_mark(tuning->scratch);
    add_completed(tuning, kernel, kernel->kernel->schedule, TRIAL_DEFAULT);
    for (int i = 0; hints && i < hints->count; i++)
        add_completed(tuning, kernel, hints->items[i], TRIAL_FROM_BANK);
    KernelSetting setting = setting_of(tuning, kernel);
    Candidates listed = distinct_candidates(tuning->scratch, &setting, tuning->is_exhaustive,
                                            tuning->budget, &kernel->known_schedules);
    VEC_EACH (const Candidate, candidate, &listed)
        add_trial(tuning, kernel,
                  (TuneTrial){candidate->schedule, TRIAL_LISTED, candidate->estimate});
    if (kernel->known_schedules < kernel->trials.count)
        kernel->known_schedules = kernel->trials.count;
    arena_rewind(tuning->scratch, mark);
}

bool tune_simulate(Arena *scratch, const Tuning *tuning, const KernelTuning *kernel,
                   TuneTrial *trial, Error *error) {
    KernelSetting setting = setting_of(tuning, kernel);
    BuiltKernel built;
    Error ignored;
    if (!distinct_build(scratch, &setting, &trial->schedule, &built, &ignored))
        return true;
    Program alone = distinct_alone(scratch, tuning->program, kernel->task, kernel->kernel, &built);
    RunOptions run = timing_options(&tuning->run, tuning->model->given);
    run.warm_l2 = false;
    run.repeats = 1;
    run.l2 = kernel->l2;
    RunResult result;
    if (program_verify(&alone, error) && run_program(scratch, &alone, &run, &result, error)) {
        *trial = (TuneTrial){built.schedule, trial->origin, built.estimated_cycles, result.cycles};
        return true;
    }
    /* Passing a limit on instructions or memory only rules the candidate out. */
    return error->kind == ERROR_CAPACITY ||
           error_at(error, "under '%s'", schedule_text(scratch, &trial->schedule));
}

static int quickest_first(const void *a, const void *b) {
    const TuneTrial *left = a;
    const TuneTrial *right = b;
    if (left->cycles != right->cycles)
        return left->cycles < right->cycles ? -1 : 1;
    if ((left->origin == TRIAL_DEFAULT) != (right->origin == TRIAL_DEFAULT))
        return left->origin == TRIAL_DEFAULT ? -1 : 1;
    if (left->schedule.cores != right->schedule.cores)
        return left->schedule.cores < right->schedule.cores ? -1 : 1;
    return memcmp(&left->schedule, &right->schedule, sizeof left->schedule);
}

void tune_rank(KernelTuning *kernel) {
    int kept = 0;
    for (int i = 0; i < kernel->trials.count; i++) {
        if (kernel->trials.items[i].cycles > 0)
            kernel->trials.items[kept++] = kernel->trials.items[i];
    }
    kernel->trials.count = kept;
    if (kept == 0)
        return;
    qsort(kernel->trials.items, (size_t)kept, sizeof(TuneTrial), quickest_first);
    const TuneTrial *best = &kernel->trials.items[0];
    kernel->is_improved = best->origin != TRIAL_DEFAULT && best->cycles < kernel->default_cycles;
}

const TuneTrial *tune_choice(const KernelTuning *kernel) {
    for (int i = 0; i < kernel->trials.count; i++) {
        if (kernel->is_improved || kernel->trials.items[i].origin == TRIAL_DEFAULT)
            return &kernel->trials.items[i];
    }
    return NULL;
}

const TunedSchedules *tune_choices(const Tuning *tuning) {
    TunedSchedules *tuned = arena_new(tuning->arena, TunedSchedules);
    const char *chip_key = tuned_chip_key(tuning->arena, tuning->chip, tuning->compile.target);
    VEC_EACH (const KernelTuning, kernel, &tuning->kernels) {
        const TuneTrial *choice = tune_choice(kernel);
        tuned_put(tuning->arena, tuned, chip_key, &kernel->kernel->identity,
                  choice ? &choice->schedule : &kernel->kernel->schedule);
    }
    return tuned;
}

static int64_t all_launches(const KernelTuning *kernel, const Program *program,
                            const RunResult *result) {
    int64_t cycles = 0;
    for (int i = 0; i < kernel->kernel->tasks.count; i++)
        cycles += tune_launch_cycles(program, result, kernel->kernel->tasks.items[i]);
    return cycles;
}

static int count_improved(const Tuning *tuning) {
    int count = 0;
    for (int i = 0; i < tuning->kernels.count; i++)
        count += tuning->kernels.items[i].is_improved;
    return count;
}

/* Rejects each winner that is no quicker over all its launches. If every winner is quicker but the
 * model is not, the winners have slowed other kernels, and all of them are rejected. */
static void reject_losers(Tuning *tuning, const Program *program, const RunResult *result) {
    int before = count_improved(tuning);
    for (int rejects_all = 0; rejects_all < 2 && count_improved(tuning) == before; rejects_all++) {
        VEC_EACH (KernelTuning, kernel, &tuning->kernels) {
            bool loses = rejects_all
                             ? result->cycles >= tuning->by_default.cycles
                             : all_launches(kernel, program, result) >=
                                   all_launches(kernel, tuning->program, &tuning->by_default);
            kernel->is_rejected |= kernel->is_improved && loses;
            kernel->is_improved &= !loses;
        }
    }
}

bool tune_check(Tuning *tuning, Error *error) {
    for (int improved = count_improved(tuning); improved > 0; improved = count_improved(tuning)) {
        CompileOptions options = tuning->compile;
        options.tuned = tune_choices(tuning);
        ArenaMark mark = arena_mark(tuning->scratch);
        RunResult result;
        const Program *program = tune_time_whole(tuning->scratch, tuning, options, &result, error);
        if (!program)
            return false;
        reject_losers(tuning, program, &result);
        arena_rewind(tuning->scratch, mark);
        if (count_improved(tuning) == improved) {
            tuning->tuned_cycles = result.cycles;
            break;
        }
    }
    return true;
}

const TunedSchedules *tune_model(Tuning *tuning, Error *error) {
    if (!tune_begin(tuning, error))
        return NULL;
    VEC_EACH (KernelTuning, kernel, &tuning->kernels) {
        tune_list(tuning, kernel, NULL);
        for (int j = 0; j < kernel->trials.count; j++) {
            ArenaMark mark = arena_mark(tuning->scratch);
            if (!tune_simulate(tuning->scratch, tuning, kernel, &kernel->trials.items[j], error))
                return NULL;
            arena_rewind(tuning->scratch, mark);
        }
        tune_rank(kernel);
    }
    return tune_check(tuning, error) ? tune_choices(tuning) : NULL;
}
