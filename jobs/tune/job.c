/* `vinci tune`: runs a search or a comparison, and then records one run with the winning schedules.
 * The database keeps every candidate with that run. */
#include "jobs/tune/job.h"

enum {
    DEFAULT_BUDGET = 32,
    EXHAUSTIVE_BUDGET = 500,
    /* Real chips confirm the order of two tilings only when their times differ by more than this.
     */
    TIE_PERCENT = 10,
};

static const char *const origin_names[] = {
    [TRIAL_DEFAULT] = "default",
    [TRIAL_LISTED] = "list",
    [TRIAL_FROM_BANK] = "bank",
    [TRIAL_GIVEN] = "given",
};

static bool prepare(VinciContext *context, TuneJob *job) {
    const Settings *settings = &context->settings;
    Arena *arena = &context->arena;
    Error *error = &context->error;
    const char *name = workload_name(settings->workload);
    if (!name)
        return error_set(error, ERROR_INPUT, "no workload; name a file, or use -e");
    WorkloadKind kind = workload_kind(settings->workload);
    if (kind == WORKLOAD_ROWS)
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s: its rows are separate programs; tune one of them with -e", name);
    if (kind == WORKLOAD_KERNEL)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: has its own tiling; `vinci sweep --vary` tunes its fields and macros",
                         workload_name(settings->workload));
    if (kind == WORKLOAD_PROGRAM || kind == WORKLOAD_ASSEMBLY)
        return error_set(error, ERROR_INPUT,
                         "%s: is already compiled; tune the model that it came from", name);
    if (!parallel_refuse(context, "tune"))
        return false;
    if (settings->shard.count > 1 && tune_is_comparison(&settings->compile))
        return error_set(error, ERROR_INPUT, "--shard divides a search, and not a comparison");
    const char *database = run_database_path(settings);
    if (database && !database_accepts_runs(arena, database, error))
        return false;

    context_report_stage(context, "compiling");
    Chip *chip = arena_new(arena, Chip);
    GivenInputs given = {0};
    if (!workload_load_chip(context, chip) || !tensors_read_given(arena, settings, &given, error))
        return false;
    *job = (TuneJob){context};
    Model *model = workload_simplify_model(context, &given, &job->notices);
    if (!model || !precision_prepare(context, model, &job->notices))
        return false;
    int budget = settings->is_exhaustive ? EXHAUSTIVE_BUDGET : DEFAULT_BUDGET;
    job->tuning = (Tuning){
        .arena = arena,
        .scratch = &context->scratch,
        .model = model,
        .chip = chip,
        .compile = settings_compile_options(settings),
        .run = settings->run,
        .budget = settings->budget > 0 ? (int)settings->budget : budget,
        .is_exhaustive = settings->is_exhaustive,
    };
    return true;
}

static StoredCandidates stored_candidates(const Tuning *tuning) {
    StoredCandidates all = {0};
    VEC_EACH (const KernelTuning, kernel, &tuning->kernels) {
        VEC_EACH (const TuneTrial, trial, &kernel->trials) {
            StoredCandidate stored = {kernel->kernel->tasks.items[0],
                                      schedule_text(tuning->arena, &trial->schedule),
                                      origin_names[trial->origin], trial->estimate, trial->cycles};
            vec_push(tuning->arena, &all, stored);
        }
    }
    return all;
}

/* Runs the workload as `vinci run` would with the winners, and gives the run's id, or null. */
static json_t *record(TuneJob *job) {
    VinciContext *context = job->context;
    CompileOptions *options = &context->settings.compile;
    CompileOptions users = *options;
    options->tuned = job->compared.count > 0 ? NULL : tune_choices(&job->tuning);
    if (job->compared.count > 0) {
        options->schedules.items = &job->compared.items[job->winner].rule;
        options->schedules.count = 1;
    }
    Run run;
    bool is_prepared = run_prepare(context, &run);
    *options = users;
    run.candidates = stored_candidates(&job->tuning);
    if (!is_prepared || !run_simulate(&run, false) || !run_record(&run))
        return NULL;
    context->result = NULL;
    return run_database_path(&context->settings) ? json_integer(run.id) : json_null();
}

static bool is_tie(int64_t cycles, int64_t best) {
    return (double)cycles <= (double)best * (100 + TIE_PERCENT) / 100;
}

static json_t *describe_trial(VinciContext *context, const TuneTrial *trial,
                              const TuneTrial *best) {
    return JSON_OBJECT({FIELD("schedule", schedule_text(&context->arena, &trial->schedule)),
                        FIELD("estimate", trial->estimate), FIELD("cycles", trial->cycles),
                        FIELD("origin", origin_names[trial->origin]),
                        FIELD("tie", is_tie(trial->cycles, best->cycles))});
}

static json_t *describe_kernel(VinciContext *context, const KernelTuning *kernel) {
    Arena *arena = &context->arena;
    const TuneTrial *best = &kernel->trials.items[0];
    json_t *candidates = json_array();
    for (int i = 0; i < kernel->trials.count; i++)
        json_array_append_new(candidates, describe_trial(context, &kernel->trials.items[i], best));
    return JSON_OBJECT({
        FIELD("name", kernel->kernel->tasks.items[0]),
        FIELD("problem", identity_text(arena, &kernel->kernel->identity)),
        FIELD("launches", kernel->kernel->tasks.count),
        FIELD("default_cycles", kernel->default_cycles),
        FIELD("default_schedule", schedule_text(arena, &kernel->kernel->schedule)),
        FIELD("best_cycles", best->cycles),
        FIELD("best_schedule", schedule_text(arena, &best->schedule)),
        FIELD("rejected", kernel->is_rejected),
        FIELD("known_schedules", kernel->known_schedules),
        FIELD("candidates", candidates),
    });
}

static void describe(const TuneJob *job, json_t *run) {
    VinciContext *context = job->context;
    const Tuning *tuning = &job->tuning;
    json_t *kernels = json_array();
    for (int i = 0; i < tuning->kernels.count; i++) {
        if (tuning->kernels.items[i].trials.count > 0)
            json_array_append_new(kernels, describe_kernel(context, &tuning->kernels.items[i]));
    }
    json_t *compared = json_array();
    VEC_EACH (const ComparedSchedule, entry, &job->compared)
        json_array_append_new(
            compared, JSON_OBJECT({FIELD("schedule", entry->rule), FIELD("cycles", entry->cycles),
                                   FIELD("tie", is_tie(entry->cycles, tuning->tuned_cycles))}));
    bool is_checked = !job->is_interrupted || job->compared.count > 0;
    context->document = JSON_OBJECT({
        FIELD("run", run),
        FIELD("workload", workload_name(context->settings.workload)),
        FIELD("chip", tuning->chip->name),
        FIELD("clock_mhz", tuning->chip->clock_mhz),
        FIELD("l2", tuning->run.warm_l2 ? "warm" : "cold"),
        FIELD("tie_margin", TIE_PERCENT / 100.0),
        FIELD("bank", context->settings.bank),
        FIELD("default_cycles", tuning->by_default.cycles),
        FIELD("tuned_cycles", is_checked ? json_integer(tuning->tuned_cycles) : json_null()),
        FIELD("interrupted", job->is_interrupted),
        FIELD("notices", job->notices),
        FIELD("compared", compared),
        FIELD("kernels", kernels),
    });
}

static bool tune_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    TuneJob job;
    if (!prepare(context, &job))
        return false;
    bool compares = tune_is_comparison(&context->settings.compile);
    json_t *run = (compares ? tune_compare(&job) : tune_search(&job)) ? record(&job) : NULL;
    if (!run)
        return false;
    describe(&job, run);
    return !job.is_interrupted ||
           (context_print_document(context) &&
            error_set(&context->error, ERROR_SYSTEM, "interrupted; what had finished is kept"));
}

VinciStatus vinci_tune(VinciContext *context) {
    return context_run_job(context, tune_job, &(JobArguments){.makes_bank = true});
}
