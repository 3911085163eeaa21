/* The public calls on a context, and the frame of a job. context_run_job catches exhausted arenas
 * with setjmp, turns the job's document into text, and releases what the job opened. */
#include "jobs/context.h"

#include "jobs/bank.h"
#include "traces/store/database.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

VinciStatus status_of(Error *error, bool succeeded) {
    static const VinciStatus statuses[] = {
        [ERROR_NONE] = VINCI_SYSTEM_ERROR,       [ERROR_INPUT] = VINCI_BAD_INPUT,
        [ERROR_UNSUPPORTED] = VINCI_UNSUPPORTED, [ERROR_CAPACITY] = VINCI_OVER_LIMIT,
        [ERROR_SYSTEM] = VINCI_SYSTEM_ERROR,     [ERROR_CHECK] = VINCI_CHECK_FAILED,
    };
    if (!succeeded)
        return statuses[error->kind];
    error->kind = ERROR_NONE;
    error->message[0] = '\0';
    return VINCI_OK;
}

bool fail_exhausted(Error *error) {
    return error_set(error, ERROR_SYSTEM, "the host is out of memory");
}

VinciStatus status_exhausted(Error *error) {
    return status_of(error, fail_exhausted(error));
}

bool require_argument(const void *pointer, const char *what, Error *error) {
    return pointer || error_set(error, ERROR_INPUT, "%s is NULL", what);
}

VinciShape shape_to_public(DType type, const Shape *shape) {
    VinciShape result = {(VinciType)type, shape->rank};
    memcpy(result.dim, shape->dim, sizeof result.dim);
    return result;
}

const char *vinci_version(void) {
    return VINCI_VERSION;
}

int vinci_name_distance(const char *a, const char *b) {
    return text_distance(a, b);
}

VinciContext *vinci_create(void) {
    VinciContext *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->settings_arena.on_exhausted = &context->on_exhausted;
    context->arena.on_exhausted = &context->on_exhausted;
    context->scratch.on_exhausted = &context->on_exhausted;
    context->settings = settings_defaults();
    context->arena.limits = context->scratch.limits = &context->settings.limits;
    return context;
}

void vinci_destroy(VinciContext *context) {
    if (!context || atomic_fetch_sub(&context->holders, 1) > 0)
        return;
    if (context->graph)
        context->release_graph(context->graph);
    if (context->builder)
        context->release_builder(context->builder);
    arena_free(&context->arena);
    arena_free(&context->scratch);
    arena_free(&context->settings_arena);
    free(context);
}

const char *vinci_message(const VinciContext *context) {
    return context->error.message;
}

const char *vinci_result(const VinciContext *context) {
    return context->result;
}

void vinci_on_progress(VinciContext *context,
                       void (*report)(void *user, const VinciProgress *progress), void *user) {
    context->report_progress = report;
    context->progress_user = user;
}

void context_report_items(const VinciContext *context, const char *stage, int done, int count) {
    VinciProgress progress = {stage, .items_done = done, .item_count = count};
    if (context->report_progress)
        context->report_progress(context->progress_user, &progress);
}

VinciStatus vinci_set(VinciContext *context, VinciOption option, const char *value) {
    if (setjmp(context->on_exhausted))
        return status_exhausted(&context->error);
    Arena *arena = &context->settings_arena;
    if (!settings_apply(arena, &context->settings, option, value, &context->error))
        return status_of(&context->error, false);
    memcpy(&context->as_set, &context->settings, sizeof(Settings));
    return status_of(&context->error, true);
}

/* Fails with the option's name that is nearest to `name`, in lower case. */
static bool refuse_name(const char *name, Error *error) {
    const char *nearest = option_at(0)->info.name;
    for (int i = 1; option_at(i); i++) {
        if (text_distance(name, option_at(i)->info.name) < text_distance(name, nearest))
            nearest = option_at(i)->info.name;
    }
    char hint[64];
    snprintf(hint, sizeof hint, "%s", nearest);
    for (char *c = hint; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return error_set(error, ERROR_INPUT, "there is no option '%s'; the nearest is '%s'", name,
                     hint);
}

VinciStatus vinci_set_named(VinciContext *context, const char *name, const char *value) {
    Error *error = &context->error;
    if (!require_argument(name, "the name", error))
        return status_of(error, false);
    const Option *option = option_named(name);
    if (!option)
        return status_of(error, refuse_name(name, error));
    return status_of(error, vinci_set(context, option->info.option, value) == VINCI_OK ||
                                error_at(error, "%s", name));
}

void vinci_reset(VinciContext *context) {
    Settings settings = settings_defaults();
    settings.operators = context->settings.operators;
    settings.simplify.callbacks = context->settings.simplify.callbacks;
    context->settings = settings;
}

void context_append(const VinciContext *context, const char *key, json_t *item) {
    json_array_append_new(json_object_get(context->document, key), item);
}

bool context_print_document(VinciContext *context) {
    context->result = json_to_line(&context->arena, json_incref(context->document));
    return context->result || fail_exhausted(&context->error);
}

/* Each job reads the bank afresh, so that it sees what a tune has added. */
static bool attach_bank(VinciContext *context, const JobArguments *arguments) {
    Settings *settings = &context->settings;
    settings->compile.tuned = NULL;
    if (!settings->bank || (arguments && arguments->makes_bank))
        return true;
    Bank bank;
    if (!bank_read(&context->arena, settings->bank, &bank, &context->error))
        return false;
    settings->compile.tuned = bank_schedules(&context->arena, &bank, settings->run.warm_l2);
    context->banked = settings->compile.tuned;
    return true;
}

static bool run_guarded(VinciContext *context, Job *job, const JobArguments *arguments) {
    if (setjmp(context->on_exhausted))
        return fail_exhausted(&context->error);
    settings_take_model_defaults(&context->arena, &context->settings);
    if (!attach_bank(context, arguments) || !job(context, arguments))
        return false;
    return context->result || context_print_document(context);
}

VinciStatus context_run_job(VinciContext *context, Job *job, const JobArguments *arguments) {
    context->result = NULL;
    memset(&context->outputs, 0, sizeof context->outputs);
    atomic_store(&context->is_interrupted, false);
    arena_free(&context->arena);
    bool succeeded = run_guarded(context, job, arguments);

    database_close(&context->database);
    json_decref(context->document);
    context->document = NULL;
    context->is_verifying = false;
    arena_free(&context->scratch);
    return status_of(&context->error, succeeded);
}

void context_keep_output(VinciContext *context, const char *name, const Tensor *tensor) {
    Arena *arena = &context->arena;
    VinciArray array = {shape_to_public(tensor->type, &tensor->shape),
                        arena_copy(arena, tensor->data, tensor_bytes(tensor))};
    vec_push(arena, &context->outputs, (KeptOutput){name, array});
}

bool context_computes_values(const VinciContext *context) {
    const Settings *settings = &context->settings;
    return context->is_verifying || settings->run.values || settings->run.check ||
           settings->inputs.count > 0 || settings->input_arrays.count > 0 ||
           settings->pictures.count > 0 || settings->data_folder || settings->outputs_folder ||
           settings->dumped_tensors.count > 0;
}

bool context_require_path(VinciContext *context, const JobArguments *arguments) {
    return (arguments->path && arguments->path[0]) ||
           error_set(&context->error, ERROR_INPUT, "no file to write; name one with -o");
}
