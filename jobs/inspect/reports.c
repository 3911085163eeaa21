/* The jobs that only read the database: runs, report, plot and export. Each finds the selected run,
 * kernel and core, and hands them to the writer in traces/. */
#include "jobs/inspect/inspect.h"

#include <string.h>

static bool open_database(VinciContext *context) {
    return database_open(&context->database, &context->arena, context->settings.database,
                         &context->error);
}

bool recorded_chip(Database *database, int64_t run, Chip *chip, Error *error) {
    const char *text = query_string(database, "SELECT chip_config FROM runs WHERE id = ?1", run);
    return database_check(database, error) && chip_parse(text, database->path, chip, error);
}

static bool list_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    if (!open_database(context))
        return false;
    context->result = summary_of_all_runs(&context->database, &context->error);
    return context->result;
}

static bool report_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    const Settings *settings = &context->settings;
    int64_t run = settings->run_id;
    if (!open_database(context) || !summary_find_run(&context->database, &run, &context->error))
        return false;
    if (settings->core)
        return error_set(&context->error, ERROR_INPUT, "--core: a report is of the whole chip");
    if (!settings->kernel) {
        context->result = summary_of_run(&context->database, run, false, &context->error);
        return context->result;
    }
    Selection selection = {&context->database, run, settings->kernel};
    if (!selection_resolve(&selection, &context->error))
        return false;
    const char *detail = detail_of_kernel(&context->database, run, selection.kernel_number, true);
    context->result = database_check(&context->database, &context->error) ? detail : NULL;
    return context->result;
}

static bool open_for_output(VinciContext *context, const JobArguments *arguments) {
    return context_require_path(context, arguments) &&
           path_spares_input(arguments->path, context->settings.database, &context->error) &&
           open_database(context);
}

/* `source` is "run" or "sweep". */
static bool describe_output(VinciContext *context, const char *source, int64_t id,
                            const char *path) {
    context->document = JSON_OBJECT({FIELD(source, id), FIELD("file", path)});
    return true;
}

/* Starts a job that writes part of a run to a file: checks the path, and finds that part. */
static bool select_part(VinciContext *context, const JobArguments *arguments,
                        Selection *selection) {
    const Settings *settings = &context->settings;
    *selection =
        (Selection){&context->database, settings->run_id, settings->kernel, .core = settings->core};
    return open_for_output(context, arguments) &&
           summary_find_run(&context->database, &selection->run, &context->error) &&
           selection_resolve(selection, &context->error) &&
           describe_output(context, "run", selection->run, arguments->path);
}

static bool plot_sweep_job(VinciContext *context, const JobArguments *arguments) {
    const Settings *settings = &context->settings;
    int64_t sweep = settings->run_id;
    if (settings->kernel || settings->core)
        return error_set(&context->error, ERROR_INPUT,
                         "--kernel and --core are for one run's plots");
    return open_for_output(context, arguments) &&
           plot_sweep(&context->database, &sweep, &settings->plot, arguments->path,
                      &context->error) &&
           describe_output(context, "sweep", sweep, arguments->path);
}

static bool plot_job(VinciContext *context, const JobArguments *arguments) {
    const PlotOptions *options = &context->settings.plot;
    if (strcmp(arguments->kind, "sweep") == 0)
        return plot_sweep_job(context, arguments);
    if (options->view != VIEW_ALL || options->metric != METRIC_AUTO ||
        options->versus != METRIC_AUTO || options->keys || options->workload)
        return error_set(&context->error, ERROR_INPUT,
                         "--view, --metric, --versus, --keys and --workload are for `plot sweep`");
    Selection selection;
    if (!select_part(context, arguments, &selection))
        return false;
    selection.keeps_source = options->keeps_source;
    return plot_write(&selection, arguments->kind, arguments->path, &context->error);
}

static bool page_job(VinciContext *context, const JobArguments *arguments) {
    Selection selection;
    return select_part(context, arguments, &selection) &&
           page_write(&selection, arguments->path, &context->error);
}

static bool export_job(VinciContext *context, const JobArguments *arguments) {
    bool is_tiling = strcmp(arguments->kind, "tiling") == 0;
    bool is_msprof = strcmp(arguments->kind, "msprof") == 0;
    if (!is_tiling && !is_msprof && strcmp(arguments->kind, "chrome") != 0)
        return error_set(&context->error, ERROR_INPUT,
                         "expected the format chrome, msprof or tiling, not '%s'", arguments->kind);
    Selection selection;
    if (!select_part(context, arguments, &selection))
        return false;
    if (is_tiling)
        return export_tiling(context, &selection, arguments->path);
    return (is_msprof ? export_msprof : chrome_write)(&selection, arguments->path, &context->error);
}

VinciStatus vinci_list_runs(VinciContext *context) {
    return context_run_job(context, list_job, NULL);
}

VinciStatus vinci_report(VinciContext *context) {
    return context_run_job(context, report_job, NULL);
}

VinciStatus vinci_write_report(VinciContext *context, const char *path) {
    return context_run_job(context, page_job, &(JobArguments){.path = path});
}

VinciStatus vinci_plot(VinciContext *context, const char *kind, const char *path) {
    return context_run_job(context, plot_job, &(JobArguments){kind ? kind : "", path});
}

VinciStatus vinci_export(VinciContext *context, const char *format, const char *path) {
    return context_run_job(context, export_job, &(JobArguments){format ? format : "", path});
}
