/* Runs a sweep's points on the worker threads, each in a context of its own. The job's thread
 * records the points in order, and commits often, so that a sweep that is killed can resume. */
#include "base/memo.h"
#include "jobs/serve/serve.h"
#include "jobs/sweep/sweep.h"
#include "traces/diagnosis/diagnosis.h"
#include "traces/store/sweeps.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* The most finished work that a kill can lose. Points that end together share a commit. */
#define COMMIT_SECONDS 0.25

/* For the kernels that the points share. */
#define MEMO_BYTES (32 << 20)

/* A point that this process must run. */
typedef struct {
    int number;
    VinciContext *context; /* the point's own, from its start until it is recorded */
    atomic_bool is_finished;
} Pending;

typedef struct {
    VinciContext *context;
    const Sweep *sweep;
    SharedModels *models;
    Lenders *lenders;
    const bool *is_done; /* by point, when the job began */
    Pending *pending;    /* of the current round */
    int pending_count;
    int done_points;  /* of this shard, before the current round */
    int shard_points; /* this shard's points, including those that an earlier attempt finished */
    bool is_in_transaction;
    double transaction_start;
} Execution;

typedef struct {
    int64_t place; /* in the grid */
    Design design;
    const SweepWorkload *workload;
    Run run; /* of a request, its last step */
    Request request;
} Point;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool simulate(const Execution *execution, VinciContext *own, Point *point) {
    const Sweep *sweep = execution->sweep;
    if (setjmp(own->on_exhausted))
        return fail_exhausted(&own->error);
    if (!design_settings(&own->arena, sweep, &point->design, point->workload, &own->settings,
                         &own->error))
        return false;
    own->settings.jobs = 1; /* the other processors have points of their own */
    if (sweep->serves)
        return serve_plan(own, &point->request) &&
               serve_simulate(own, &point->request, false, &point->run);
    own->shared_model =
        shared_models_find(execution->models, own, sweep, &point->design, point->workload);
    if (own->settings.run.is_fast)
        own->settings.run.lent_records = lenders_find(
            execution->lenders, &own->arena, sweep, point->place, &point->design, point->workload);
    return run_compile(own, &point->run) && run_simulate(&point->run, false);
}

static bool run_point(const Execution *execution, Pending *pending, WorkItem *item) {
    const Sweep *sweep = execution->sweep;
    Point *point = arena_new(item->kept, Point);
    point->workload = &sweep->workloads.items[pending->number % sweep->workloads.count];
    point->place = sweep_place(sweep, pending->number / sweep->workloads.count);
    bool is_legal = design_make(item->kept, sweep, point->place, &point->design, &item->error);
    item->result = point;
    if (!is_legal)
        return false;
    pending->context = vinci_create();
    if (!pending->context)
        return fail_exhausted(&item->error);
    if (simulate(execution, pending->context, point))
        return true;
    item->error = pending->context->error;
    return false;
}

static bool run_item(void *user, WorkItem *item) {
    const Execution *execution = user;
    Pending *pending = &execution->pending[item->index];
    bool has_run = run_point(execution, pending, item);
    atomic_store(&pending->is_finished, true);
    return has_run;
}

static json_t *json_number(double number) {
    bool is_whole = number == floor(number) && fabs(number) < 0x1p53;
    return is_whole ? json_integer((json_int_t)number) : json_of_number(number);
}

/* A value as the user typed it: a plain number becomes a JSON number, and all else a string. */
static json_t *json_setting(const SweepValue *value) {
    char *end;
    double number = strtod(value->text, &end);
    return *end || !isfinite(number) ? json_of_text(value->text) : json_number(number);
}

static void describe_design(VinciContext *context, const Sweep *sweep, const Design *design,
                            PointRecord *record) {
    Arena *arena = context->database.arena;
    json_t *settings = json_object();
    json_t *numbers = json_object();
    VEC_EACH (const Assignment, assignment, &design->assignments) {
        const char *name = assignment->key.name;
        json_object_set_new(settings, name, json_setting(&assignment->value));
        json_object_set_new(numbers, name, json_number(assignment->value.number));
    }
    json_t *coordinates = json_array();
    for (int a = 0; a < sweep->axes.count; a++)
        json_array_append_new(coordinates, json_integer(design->coordinates[a]));
    record->settings = json_to_line(arena, settings);
    record->numbers = json_to_line(arena, numbers);
    record->coordinates = json_to_line(arena, coordinates);
    record->dims = design_dims(arena, sweep, design);
    record->chip = &design->chip;
}

/* Why the point is rejected, or NULL. results.c knows a rejection by this wording. */
static const char *passed_limit(Arena *arena, const Settings *settings, double watts,
                                const Request *request) {
    if (settings->max_power_w > 0 && watts > settings->max_power_w)
        return arena_printf(arena, "its power of %.1f W is over the limit of %g", watts,
                            settings->max_power_w);
    if (settings->max_ttft_ms > 0 && request->ttft_ms > settings->max_ttft_ms)
        return arena_printf(arena, "its time to first token of %.5g ms is over the limit of %g",
                            request->ttft_ms, settings->max_ttft_ms);
    if (settings->max_tpot_ms > 0 && request->tpot_ms > settings->max_tpot_ms)
        return arena_printf(arena, "its time per output token of %.4g ms is over the limit of %g",
                            request->tpot_ms, settings->max_tpot_ms);
    if (settings->max_joules > 0 && request->joules_per_token > settings->max_joules)
        return arena_printf(arena, "its energy of %.4g J a token is over the limit of %g",
                            request->joules_per_token, settings->max_joules);
    if (request->tokens_per_second < settings->min_tokens)
        return arena_printf(arena,
                            "its throughput of %.5g tokens a second is under the limit of %g",
                            request->tokens_per_second, settings->min_tokens);
    return NULL;
}

static void record_run(const Sweep *sweep, Database *database, Point *point, PointRecord *record) {
    Run *run = &point->run;
    /* From here on the run's arena is used on the job's thread, so it must jump to that handler. */
    run->context->arena.on_exhausted = database->arena->on_exhausted;
    record->chip = &run->workload.program->chip;
    if (sweep->serves)
        run->workload.notices = point->request.notices;
    record->run = run_store(run, database, sweep->first_run + record->number);
    double time_us = (double)run->result.cycles / record->chip->clock_mhz;
    double watts = 1e3 * run_energy(run).total_mj / time_us;
    const Request *request = &point->request;
    if (sweep->serves) {
        watts = request->joules_per_token * request->tokens_per_second;
        record->request = (RequestRecord){request->ttft_ms, request->tpot_ms,
                                          request->tokens_per_second, request->joules_per_token};
    }
    record->error = passed_limit(database->arena, &sweep->settings, watts, request);
}

static void report_progress(const Execution *execution, int done) {
    context_report_items(execution->context, "sweeping", execution->done_points + done,
                         execution->shard_points);
}

static bool collect_item(void *user, WorkItem *item) {
    Execution *execution = user;
    VinciContext *context = execution->context;
    const Sweep *sweep = execution->sweep;
    Pending *pending = &execution->pending[item->index];
    Point *point = item->result;
    Database *database = &context->database;
    if (!point) {
        context->error = item->error;
        return false;
    }
    database_use_arena(database, item->kept);
    if (!execution->is_in_transaction) {
        database_begin_again(database);
        execution->transaction_start = now();
    }
    PointRecord record = {
        .sweep = sweep->id,
        .number = pending->number,
        .design = pending->number / sweep->workloads.count,
        .workload = point->workload->name,
        .weight = point->workload->weight,
        .error = item->succeeded ? NULL : item->error.message,
        /* In a search, later rounds rest on the failure. */
        .is_to_retry = !item->succeeded && item->error.kind == ERROR_SYSTEM && !sweep->search,
    };
    /* Another process may be at work on the same sweep. */
    if (!sweeps_has_point(database, sweep->id, pending->number)) {
        describe_design(context, sweep, &point->design, &record);
        if (item->succeeded)
            record_run(sweep, database, point, &record);
        sweeps_add_point(database, &record);
    }
    database_use_arena(database, &context->arena);
    vinci_destroy(pending->context);
    pending->context = NULL;

    execution->is_in_transaction = item->index + 1 < execution->pending_count &&
                                   atomic_load(&pending[1].is_finished) &&
                                   now() < execution->transaction_start + COMMIT_SECONDS;
    report_progress(execution, item->index + 1);
    return execution->is_in_transaction ? database_check(database, &context->error)
                                        : database_commit(database, &context->error);
}

static const char *axes_text(VinciContext *context, const Sweep *sweep) {
    json_t *axes = json_array();
    VEC_EACH (const SweepAxis, axis, &sweep->axes) {
        json_t *values = json_array();
        json_t *numbers = json_array();
        for (int i = 0; i < axis->values.count; i++) {
            json_array_append_new(values, json_of_text(axis->values.items[i].text));
            json_array_append_new(numbers, json_number(axis->values.items[i].number));
        }
        json_array_append_new(axes,
                              JSON_OBJECT({FIELD("key", axis->key.name), FIELD("values", values),
                                           FIELD("numbers", numbers)}));
    }
    return json_to_line(&context->arena, axes);
}

static bool open_sweep(VinciContext *context, Sweep *sweep, Execution *execution) {
    const Settings *settings = &sweep->settings;
    const Shard *shard = &settings->shard;
    Database *database = &context->database;
    const char *path = run_database_path(settings);
    if ((path && !database_accepts_runs(&context->arena, path, &context->error)) ||
        !database_begin(database, &context->arena, path, &context->error))
        return false;
    SweepRecord record = {
        .fingerprint = sweep->fingerprint,
        .kind = sweep->varies_one_at_a_time ? "sensitivity"
                : settings->search_size     ? "search"
                                            : "sweep",
        .command = settings->command,
        .axes = axes_text(context, sweep),
        .workload_count = sweep->workloads.count,
        .point_count = sweep->design_count * sweep->workloads.count,
        .shard_count = shard->count,
    };
    if (settings->starts_afresh)
        sweeps_retire(database, sweep->fingerprint);
    sweep->id = sweeps_find_or_add(database, &record, &sweep->first_run);

    execution->is_done = sweeps_done_points(database, sweep->id, record.point_count);
    execution->pending = arena_array(&context->arena, Pending, record.point_count);
    for (int number = (int)shard->index; number < record.point_count; number += (int)shard->count) {
        execution->shard_points++;
        sweep->resumed_count += execution->is_done[number];
    }
    execution->done_points = sweep->resumed_count;
    return database_commit(database, &context->error);
}

/* Runs this shard's points of the sweep's current round. */
static bool run_round(Execution *execution) {
    VinciContext *context = execution->context;
    const Sweep *sweep = execution->sweep;
    const Shard *shard = &sweep->settings.shard;
    int workloads = sweep->workloads.count;
    for (int number = sweep->round.first * workloads; number < sweep->round.end * workloads;
         number++) {
        if (number % shard->count == shard->index && !execution->is_done[number])
            execution->pending[execution->pending_count++].number = number;
    }
    report_progress(execution, 0);
    bool is_complete =
        workers_run(context, &(Work){execution->pending_count, execution, run_item, collect_item});
    for (int i = 0; i < execution->pending_count; i++)
        vinci_destroy(execution->pending[i].context);
    execution->done_points += execution->pending_count;
    execution->pending += execution->pending_count;
    execution->pending_count = 0;
    if (!is_complete && workers_interrupted(context))
        error_format(&context->error, ERROR_SYSTEM, "interrupted; the same command resumes");
    return is_complete;
}

/* A shard stops at the first round that other shards have still to finish. */
static bool run_search(Execution *execution, Sweep *sweep) {
    for (bool is_new = true; is_new;) {
        if (!sweep_next_round(execution->context, sweep, &is_new) ||
            (is_new && !run_round(execution)))
            return false;
    }
    return true;
}

bool sweep_execute(VinciContext *context, Sweep *sweep) {
    Execution execution = {context, sweep};
    bool searches = sweep->settings.search_size > 0;
    sweep->round = (DesignRange){0, searches ? 0 : sweep->design_count};
    if (!open_sweep(context, sweep, &execution))
        return false;
    execution.models = shared_models_create(&context->arena);
    execution.lenders = lenders_create(&context->arena, execution.models);
    sweep->settings.compile.memo = memo_create(MEMO_BYTES);
    bool is_complete = searches ? run_search(&execution, sweep) : run_round(&execution);
    memo_destroy(sweep->settings.compile.memo);
    sweep->settings.compile.memo = NULL;
    lenders_destroy(execution.lenders);
    shared_models_destroy(execution.models);
    if (!is_complete)
        return false;
    database_begin_again(&context->database);
    sweeps_rank(&context->database, sweep->id);
    return database_commit(&context->database, &context->error);
}
