/* `vinci sweep`, which runs a sweep or one shard of it, and `vinci merge`, which joins the
 * databases of shards and names any points that are still missing. */
#include "base/file.h"
#include "base/text.h"
#include "jobs/sweep/sweep.h"
#include "traces/store/sweeps.h"

#include <inttypes.h>

enum {
    MAX_SHARDS_NAMED = 50
};

/* If every point fails for the same reason, the command itself is at fault. */
static const char common_failure_sql[] =
    "SELECT error FROM points WHERE sweep = ?1 GROUP BY error"
    " HAVING count(*) = (SELECT point_count FROM sweeps WHERE id = ?1)";

static bool check_csv_path(VinciContext *context, const char *path) {
    return !path || path_has_suffix(path, ".csv") || text_starts_with(path, "/dev/") ||
           error_set(&context->error, ERROR_INPUT,
                     "%s: -o saves the points as CSV, so the name must end in .csv", path);
}

static bool sweep_job(VinciContext *context, const JobArguments *arguments) {
    Error *error = &context->error;
    const char *path = arguments->path;
    Sweep sweep;
    if (!check_csv_path(context, path) || !sweep_from_settings(context, &sweep))
        return false;
    if (sweep.axes.count == 0 && sweep.workloads.count == 1)
        return error_set(error, ERROR_INPUT, "nothing varies; give --vary KEY=V1,V2,...");
    for (int i = 0; path && i < sweep.workloads.count; i++) {
        if (!path_spares_input(path, sweep.workloads.items[i].source.path, error))
            return false;
    }
    const Shard *shard = &sweep.settings.shard;
    if (!sweep_complete(context, &sweep) || !sweep_execute(context, &sweep) ||
        !sweep_describe(context, sweep.id, shard))
        return false;
    if (sweep.resumed_count > 0) {
        context_add_notice(context, "%s already had %d of the points; --fresh runs them anew",
                           context->database.path, sweep.resumed_count);
    }
    /* scripts/lib/shards.sh looks for these words. */
    if (sweep.round.end < sweep.design_count) {
        context_add_notice(context,
                           "the search goes on after round %d of %d; merge the shards, and run "
                           "each again with the merged database as its --history",
                           sweep_round_count(&sweep, sweep.round.end),
                           sweep_round_count(&sweep, sweep.design_count));
    }
    const char *failure = query_string(&context->database, common_failure_sql, sweep.id);
    if (*failure)
        return error_set(error, ERROR_INPUT, "every point failed: %s", failure);
    return !path || sweep_save_csv(context, path);
}

static void note_missing(VinciContext *context, int64_t sweep, json_t *missing) {
    Database *database = &context->database;
    int points = (int)query_number(database, "SELECT point_count FROM sweeps WHERE id = ?1", sweep);
    int shards = (int)query_number(database, "SELECT shard_count FROM sweeps WHERE id = ?1", sweep);
    const bool *is_done = sweeps_done_points(database, sweep, points);
    int incomplete = 0;
    for (int shard = 0; shard < shards; shard++) {
        int own = 0;
        int lacking = 0;
        for (int number = shard; number < points; number += shards) {
            own++;
            lacking += !is_done[number];
        }
        if (lacking == 0)
            continue;
        json_array_append_new(missing,
                              JSON_OBJECT({FIELD("sweep", sweep), FIELD("shard", shard),
                                           FIELD("of", shards), FIELD("points", lacking)}));
        if (++incomplete > MAX_SHARDS_NAMED)
            continue;
        const char *state =
            lacking == own
                ? "is missing"
                : arena_printf(&context->arena, "lacks %d of its %d points", lacking, own);
        context_add_notice(context, "shard %d/%d of sweep %" PRId64 " %s", shard, shards, sweep,
                           state);
    }
}

static bool merge_inputs(VinciContext *context, Merge *merge) {
    const Strings *inputs = &context->settings.merged_databases;
    for (int i = 0; i < inputs->count; i++) {
        Error same;
        if (!path_spares_input(context->database.path, inputs->items[i], &same))
            continue; /* a pattern such as *.db may match the output too */
        if (!merge_database(merge, &context->scratch, inputs->items[i], &context->error))
            return false;
    }
    return true;
}

static bool merge_job(VinciContext *context, const JobArguments *arguments) {
    Database *database = &context->database;
    Error *error = &context->error;
    Merge merge = {database};
    if (context->settings.merged_databases.count == 0 || !arguments->kind)
        return error_set(error, ERROR_INPUT, "name the database to add to, then those to add");
    if (!check_csv_path(context, arguments->path) ||
        !database_accepts_runs(&context->arena, arguments->kind, error) ||
        !database_begin(database, &context->arena, arguments->kind, error) ||
        !merge_inputs(context, &merge))
        return false;
    for (int i = 0; i < merge.sweeps.count; i++)
        sweeps_rank(database, merge.sweeps.items[i]);
    if (!database_commit(database, error))
        return false;

    if (merge.sweeps.count == 0)
        context->document =
            JSON_OBJECT({FIELD("notices", json_array()), FIELD("points", json_array())});
    else if (!sweep_describe(context, merge.sweeps.items[merge.sweeps.count - 1], &(Shard){0, 1}))
        return false;
    json_t *missing = json_array();
    json_object_set_new(context->document, "missing", missing);
    for (int i = 0; i < merge.sweeps.count; i++)
        note_missing(context, merge.sweeps.items[i], missing);
    json_object_set_new(context->document, "added_points", json_integer(merge.added_points));
    json_object_set_new(context->document, "added_runs", json_integer(merge.added_runs));
    return database_check(database, error) &&
           (!arguments->path || sweep_save_csv(context, arguments->path));
}

VinciStatus vinci_sweep(VinciContext *context, const char *csv_path) {
    return context_run_job(context, sweep_job, &(JobArguments){.path = csv_path});
}

VinciStatus vinci_merge(VinciContext *context, const char *database, const char *csv_path) {
    return context_run_job(context, merge_job, &(JobArguments){database, csv_path});
}
