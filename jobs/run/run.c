/* Attaches a recorder to the simulator as its observer, and stores what the recorder saw. The job's
 * result is read back from the database, so it is the same summary that `vinci report` gives. */
#include "jobs/run/run.h"

#include "sim/check/check.h"
#include "traces/reports.h"

#include <inttypes.h>

/* About two seconds of the host's time. */
#define LONG_RUN_INSTRUCTIONS 150000000
/* About a third of a second. So small a saving is not worth any doubt. */
#define SMALL_SAVING_INSTRUCTIONS 20000000

const char *run_database_path(const Settings *settings) {
    bool is_wanted =
        settings->trace.level != TRACE_OFF || settings_were_given(settings, VINCI_OPTION_DATABASE);
    return is_wanted ? settings->database : NULL;
}

/* A host of 32 bits may be unable to address a model's weights, and should say so before it spends
 * minutes on them. Other tensors share their bytes, and so are not counted. */
static bool check_addressable(VinciContext *context, const Workload *workload) {
    if (!workload->program || !context_computes_values(context))
        return true;
    int64_t bytes = 0;
    VEC_EACH (const ProgramTensor, tensor, &workload->program->tensors) {
        if (tensor->role == TENSOR_INPUT || tensor->role == TENSOR_CONSTANT)
            bytes += tensor->bytes;
    }
    return (uint64_t)bytes <= PTRDIFF_MAX ||
           error_set(&context->error, ERROR_SYSTEM,
                     "%s: the host has no memory for the values of %" PRId64
                     " MiB of inputs and weights; a timing-only run needs none",
                     workload->name, bytes >> 20);
}

bool run_prepare(VinciContext *context, Run *run) {
    const char *path = run_database_path(&context->settings);
    if (path && !database_accepts_runs(&context->arena, path, &context->error))
        return false;
    return run_compile(context, run) && check_addressable(context, &run->workload);
}

bool run_compile(VinciContext *context, Run *run) {
    *run = (Run){context};
    bool is_table = workload_kind(context->settings.workload) == WORKLOAD_ROWS;
    if (!(is_table ? rows_prepare : workload_prepare)(context, &run->workload) ||
        !pictures_add_tasks(context, &run->workload))
        return false;
    workload_note_chip(context, &run->workload.notices);
    return true;
}

static void report_progress(void *user, int tasks_done, int64_t cycle) {
    const Run *run = user;
    VinciProgress progress = {"simulating", tasks_done, run->workload.program->tasks.count, cycle};
    run->context->report_progress(run->context->progress_user, &progress);
}

bool run_as_set(VinciContext *context, Program *program, RunOptions options, RunResult *result) {
    const Settings *settings = &context->settings;
    if (settings->is_synchronous)
        program_serialise(&context->arena, program);
    options.check = settings->run.check || settings->checks_races_only;
    /* The recorder allocates while the run does, so the two cannot share an arena. */
    return (settings->run.check ? run_poisoned : run_program)(&context->scratch, program, &options,
                                                              result, &context->error);
}

static bool simulate_program(Run *run, RunOptions options) {
    VinciContext *context = run->context;
    Workload *workload = &run->workload;
    Probe anomalies;
    Probe dumping;
    const Dumps *dumps = NULL;
    const char *warning = NULL;
    if (options.values) {
        warning = precision_warn(context, workload);
        anomalies = anomalies_probe(&context->arena, workload->program, &workload->notices);
        options.probe = &anomalies;
    }
    if (context->settings.dumped_tensors.count > 0 && program_is_spread(workload->program))
        return error_set(&context->error, ERROR_UNSUPPORTED,
                         "%s: --dump-tensor needs a program for one chip", workload->name);
    if (context->settings.dumped_tensors.count > 0) {
        dumps = dumps_create(context, workload->program, &dumping);
        if (!dumps)
            return false;
        anomalies.next = &dumping;
    }
    Probe own;
    if (run->probe) {
        own = *run->probe;
        own.next = options.probe;
        options.probe = &own;
    }
    if (!run_as_set(context, workload->program, options, &run->result)) {
        /* A failed run shows no notices, and this one may be the cause. */
        Error failure = context->error;
        if (warning && failure.kind != ERROR_CHECK)
            error_format(&context->error, failure.kind, "%s; %s", failure.message, warning);
        return error_at(&context->error, "%s", workload->name);
    }
    return !dumps || dumps_save(dumps, &workload->notices);
}

static bool simulate(Run *run, RunOptions options) {
    VinciContext *context = run->context;
    const Settings *settings = &context->settings;
    const Program *program = run->workload.program;
    run->recorder = recorder_create(&context->arena, &program->chip, &settings->trace);
    if (context->report_progress) {
        run->recorder->progress = report_progress;
        run->recorder->progress_context = run;
        report_progress(run, 0, 0);
    }
    Observer observer = recorder_observer(run->recorder);

    options.observer = &observer;
    if (!run->workload.rows)
        return simulate_program(run, options);
    if (settings->is_synchronous || settings->dumped_tensors.count > 0) {
        return error_set(&context->error, ERROR_INPUT,
                         "%s: --sync and --dump-tensor need one model or program, not a table",
                         run->workload.name);
    }
    return rows_simulate(run, &options);
}

/* A fast run that cannot be trusted is run again, with nothing repeated. */
static bool simulate_fast(Run *run, RunOptions options) {
    VinciContext *context = run->context;
    Names *notices = &run->workload.notices;
    if (!simulate(run, options)) {
        /* Only then can a fault of the program be told from one that a skip has caused. */
        if (context->error.kind != ERROR_CHECK)
            return false;
        context->error = (Error){0};
        notices_add(&context->arena, notices,
                    "a kernel fails when its waves are skipped, so nothing was repeated");
    } else {
        const Counters *counters = &run->result.counters;
        Doubt doubt = doubt_fast_result(
            run->result.program ? run->result.program : run->workload.program, &run->result);
        if (doubt == DOUBT_NONE ||
            (doubt == DOUBT_SOME && counters->repeated_instructions > SMALL_SAVING_INSTRUCTIONS))
            return true;
        bool is_long = counters->instructions > LONG_RUN_INSTRUCTIONS;
        notices_add(&context->arena, notices,
                    "the cores' waits for memory depend on just what L2 holds, so %s",
                    is_long ? "fast timing may be off by several percent" : "nothing was repeated");
        if (is_long)
            return true;
    }
    options.is_fast = false;
    bool has_run = simulate(run, options);
    run->result.is_fast = true;
    return has_run;
}

bool run_simulate(Run *run, bool needs_values) {
    VinciContext *context = run->context;
    const Settings *settings = &context->settings;
    Names *notices = &run->workload.notices;
    RunOptions options = settings->run;
    options.inputs = run->workload.inputs;
    options.values = needs_values || context_computes_values(context);
    if (options.repeats > 1)
        notices_add(&context->arena, notices, "this is the last of %d runs back to back",
                    options.repeats);
    if (!options.values)
        decisions_explain(context, &run->workload);
    bool can_repeat = !options.values && !settings->checks_races_only;
    if (options.is_fast && can_repeat)
        return simulate_fast(run, options);
    if (options.is_fast)
        notices_add(&context->arena, notices,
                    "values and checks need every instruction, so the timing is exact");
    options.is_fast = false;
    if (!simulate(run, options))
        return false;
    if (can_repeat && run->result.counters.instructions > LONG_RUN_INSTRUCTIONS)
        notices_add(&context->arena, notices,
                    "every instruction was executed; --timing fast repeats most of them instead");
    return true;
}

Energy run_energy(const Run *run) {
    const RunResult *result = &run->result;
    return energy_of_run(result->program ? result->program : run->workload.program, result->tasks,
                         result->cycles);
}

int64_t run_store(const Run *run, Database *database, int64_t id) {
    const Settings *settings = &run->context->settings;
    RunRecord record = {
        .id = id,
        .command = settings->command,
        .origin = origin_describe(run->context),
        .workload = run->workload.name,
        .seed = (uint64_t)settings->seed,
        .warm_l2 = settings->run.warm_l2,
        .is_fast = run->result.is_fast,
        .program = run->result.program ? run->result.program : run->workload.program,
        .cycles = run->result.cycles,
        .counters = &run->result.counters,
        .tasks = run->result.tasks,
        .recorder = run->recorder,
        .notices = run->workload.notices,
        .checks = run->checks,
        .max_cycles = settings->max_cycles,
        .candidates = run->candidates,
    };
    recorder_explain(run->recorder, &record.notices);
    return store_run(database, &record);
}

bool run_record(Run *run) {
    VinciContext *context = run->context;
    const Settings *settings = &context->settings;
    Error *error = &context->error;
    context_report_stage(context, "recording");
    if (settings->outputs_folder &&
        !tensors_write_outputs(&context->arena, settings->outputs_folder, &run->result, error))
        return false;

    Database *database = &context->database;
    if (!database_begin(database, &context->arena, run_database_path(settings), error))
        return false;
    run->id = run_store(run, database, 0);
    const char *summary = summary_of_run(database, run->id, settings->is_brief, error);
    if (!summary || !database_commit(database, error))
        return false;
    context->result = summary;
    for (int i = 0; i < min_i64(run->result.output_count, run->workload.ports.outputs.count); i++)
        context_keep_output(context, run->workload.ports.outputs.items[i]->name,
                            &run->result.outputs[i]);
    return true;
}

static bool run_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    Run run;
    return run_prepare(context, &run) && run_simulate(&run, false) && run_record(&run);
}

VinciStatus vinci_run(VinciContext *context) {
    return context_run_job(context, run_job, NULL);
}
