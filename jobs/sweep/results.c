/* A recorded sweep as JSON and as CSV. Everything comes from the database, so a resumed or merged
 * sweep is described in the same way as a fresh one. */
#include "base/csv.h"
#include "base/file.h"
#include "base/text.h"
#include "jobs/sweep/sweep.h"

/* A key is reported as having no effect if it changes no time by this fraction. */
#define NO_CHANGE 0.005

static const char points_sql[] =
    "SELECT iif(error IS NULL,"
    "  json_patch(json_object('workload', workload, 'set', json(settings)), json_object("
    "    'numbers', json(numbers),"
    "    'dram_bytes', (SELECT dram_bytes FROM runs WHERE id = points.run),"
    "    'energy_parts_mj', json((SELECT json_group_object(part, e.energy_mj) FROM energy e"
    "      WHERE e.run = points.run)),"
    "    'run', iif(?4, run, NULL), 'cycles', cycles, 'time_us', time_us, 'energy_mj', energy_mj,"
    "    'power_w', power_w, 'area_mm2', area_mm2, 'tokens_per_second', tokens_per_second,"
    "    'ttft_ms', ttft_ms, 'tpot_ms', tpot_ms, 'joules_per_token', joules_per_token,"
    "    'bound', bound, 'pareto', json(iif(pareto, 'true', 'false')))),"
    "  json_patch(json_object('workload', workload, 'set', json(settings), 'error', error),"
    "    json_object('numbers', json(numbers),"
    "      'rejected', json(iif(error LIKE 'its % is % the limit of %', 'true', 'false'))))) "
    "FROM points WHERE sweep = ?1 AND number % ?2 = ?3 ORDER BY number";

/* Among whole requests, the point with the most tokens a second for each problem. */
static const char best_sql[] =
    "SELECT json_object('workload', workload, 'set', json(settings), 'ttft_ms', ttft_ms,"
    "  'tpot_ms', tpot_ms, 'tokens_per_second', max(tokens_per_second),"
    "  'joules_per_token', joules_per_token) "
    "FROM points WHERE sweep = ?1 AND error IS NULL AND tpot_ms NOT NULL GROUP BY workload, dims";

static const char designs_sql[] =
    "SELECT json_object('set', json(settings), 'time_us', time_us, 'energy_mj', energy_mj,"
    "  'area_mm2', area_mm2, 'pareto', json(iif(pareto, 'true', 'false'))) "
    "FROM designs WHERE sweep = ?1 ORDER BY design";

/* For each workload, the largest spread of time among points that differ only in axis ?2. */
static const char unchanged_sql[] =
    "SELECT workload, max(spread) FROM ("
    "  SELECT workload, max(time_us) / min(time_us) - 1 AS spread FROM points"
    "  WHERE sweep = ?1 AND error IS NULL"
    "  GROUP BY workload, json_remove(coordinates, '$[' || ?2 || ']') HAVING count(*) > 1) "
    "GROUP BY workload";

static const char bottleneck_sql[] =
    "SELECT k.bound, total(end_cycle - start_cycle) / sum(total(end_cycle - start_cycle)) OVER ()"
    "  AS share "
    "FROM points p JOIN kernels k ON k.run = p.run WHERE sweep = ?1 AND workload = ?2 "
    "GROUP BY k.bound ORDER BY share DESC LIMIT 1";

static void add_unchanged(VinciContext *context, int64_t sweep, const char *key,
                          const char *workload, double spread) {
    Query bottleneck = query_start(&context->database, bottleneck_sql, sweep);
    query_bind_text(&bottleneck, 2, workload);
    if (!query_next(&bottleneck))
        return;
    const char *bound = query_kept_text(&bottleneck, 0);
    double share = query_real(&bottleneck, 1);
    query_end(&bottleneck);
    context_append(context, "unchanged",
                   JSON_OBJECT({FIELD("key", key), FIELD("workload", workload),
                                FIELD("bound", bound), FIELD("share", share)}));
    context_add_notice(context,
                       "%s changed %s in the time of %s, whose bottleneck is %s (%.0f%% of "
                       "the time)",
                       key, spread > 0 ? "next to nothing" : "nothing", workload, bound,
                       100 * share);
}

static void find_unchanged(VinciContext *context, int64_t sweep) {
    const json_t *axes = json_object_get(context->document, "axes");
    for (size_t a = 0; a < json_array_size(axes); a++) {
        const char *key = json_string_value(json_object_get(json_array_get(axes, a), "key"));
        if (!key || text_starts_with(key, "energy.") || text_starts_with(key, "area."))
            continue;
        Query query = query_start(&context->database, unchanged_sql, sweep);
        query_bind_int(&query, 2, (int64_t)a);
        while (query_next(&query)) {
            if (query_real(&query, 1) < NO_CHANGE)
                add_unchanged(context, sweep, key, query_text(&query, 0), query_real(&query, 1));
        }
    }
}

/* A notice, such as that weights are absent, repeats at every point, so each is listed once. */
static void add_run_notices(VinciContext *context, int64_t sweep) {
    Query query = query_start(&context->database,
                              "SELECT text FROM notices WHERE run IN"
                              " (SELECT run FROM points WHERE sweep = ?1)"
                              " GROUP BY text ORDER BY min(run), min(rowid) LIMIT 20",
                              sweep);
    while (query_next(&query))
        context_add_notice(context, "%s", query_text(&query, 0));
}

bool sweep_describe(VinciContext *context, int64_t sweep, const Shard *shard) {
    Database *database = &context->database;
    context->document = json_loads(
        query_string(database,
                     "SELECT json_object('sweep', id, 'kind', kind, 'point_count', point_count,"
                     " 'workload_count', workload_count, 'axes', json(axes), 'notices', json('[]'),"
                     " 'unchanged', json('[]'), 'estimates', 'energy, power and area are"
                     " first-order estimates') FROM sweeps WHERE id = ?1",
                     sweep),
        0, NULL);
    if (!database_check(database, &context->error))
        return false;
    if (!database->path)
        json_object_set_new(context->document, "sweep", json_null());
    Query points = query_start(database, points_sql, sweep);
    query_bind_int(&points, 2, shard->count);
    query_bind_int(&points, 3, shard->index);
    query_bind_int(&points, 4, database->path != NULL);
    json_object_set_new(context->document, "points", json_of_rows(points));
    if (json_integer_value(json_object_get(context->document, "workload_count")) > 1) {
        json_object_set_new(context->document, "designs",
                            json_of_rows(query_start(database, designs_sql, sweep)));
    }
    if (query_number(database, "SELECT count(tpot_ms) FROM points WHERE sweep = ?1", sweep) > 0) {
        json_object_set_new(context->document, "best",
                            json_of_rows(query_start(database, best_sql, sweep)));
    }
    add_run_notices(context, sweep);
    if (shard->count == 1 &&
        query_number(database, "SELECT kind = 'sweep' FROM sweeps WHERE id = ?1", sweep))
        find_unchanged(context, sweep);
    return database_check(database, &context->error);
}

/* A column of the CSV table shows a member of each point, or a member of one of its objects. */
typedef struct {
    const char *heading;
    const char *object; /* or NULL */
    const char *member;
} Column;

typedef VEC(Column) Columns;

/* What follows a key's name in the heading of its plain number. */
static const char *number_suffix(const char *name, const char *value) {
    static const char *const suffixes[] = {
        [UNIT_CYCLES] = "cycles", [UNIT_SIZE] = "bytes",  [UNIT_WIDTH] = "bytes_per_cycle",
        [UNIT_TIME] = "ns",       [UNIT_DELAY] = "ns",    [UNIT_BANDWIDTH] = "bytes_per_s",
        [UNIT_MHZ] = "mhz",       [UNIT_SHARE] = "share", [UNIT_ENERGY] = "pj",
        [UNIT_POWER] = "w",       [UNIT_AREA] = "mm2",
    };
    SweepKey key;
    Error ignored;
    bool is_parameter = sweep_find_key(name, &key, &ignored) && key.kind == KEY_PARAMETER;
    int unit = is_parameter ? (int)quantity_unit(chip_params[key.index].unit, value) : UNIT_COUNT;
    return unit < COUNT_OF(suffixes) && suffixes[unit] ? suffixes[unit] : "number";
}

/* The members that any point has in this object, in order of first appearance. */
static Names members_of(Arena *arena, const json_t *points, const char *object) {
    Names names = {0};
    Map seen = {0};
    for (size_t i = 0; i < json_array_size(points); i++) {
        const char *name;
        json_t *value;
        json_object_foreach(json_object_get(json_array_get(points, i), object), name, value) {
            if (!map_get(&seen, name))
                vec_push(arena, &names, name);
            map_put(arena, &seen, name, value);
        }
    }
    return names;
}

/* The plain numbers come last, so that the columns before them keep their places. */
static Columns list_columns(Arena *arena, const json_t *points, bool has_requests) {
    static const char *const results[] = {"run",     "cycles",   "time_us",           "energy_mj",
                                          "power_w", "area_mm2", "tokens_per_second", "bound",
                                          "pareto",  "error",    "dram_bytes"};
    Columns columns = {0};
    vec_push(arena, &columns, (Column){"workload", NULL, "workload"});
    Names keys = members_of(arena, points, "set");
    for (int i = 0; i < keys.count; i++)
        vec_push(arena, &columns, (Column){keys.items[i], "set", keys.items[i]});
    for (int i = 0; i < COUNT_OF(results); i++)
        vec_push(arena, &columns, (Column){results[i], NULL, results[i]});
    Names numbers = members_of(arena, points, "numbers");
    for (int i = 0; i < numbers.count; i++) {
        const char *key = numbers.items[i];
        const json_t *first =
            json_object_get(json_object_get(json_array_get(points, 0), "set"), key);
        const char *suffix = number_suffix(key, or_empty(json_string_value(first)));
        const char *heading = arena_printf(arena, "%s_%s", key, suffix);
        vec_push(arena, &columns, (Column){heading, "numbers", key});
    }
    Names parts = members_of(arena, points, "energy_parts_mj");
    for (int i = 0; i < parts.count; i++) {
        const char *heading = arena_printf(arena, "energy_%s_mj", parts.items[i]);
        vec_push(arena, &columns, (Column){heading, "energy_parts_mj", parts.items[i]});
    }
    static const char *const of_requests[] = {"ttft_ms", "tpot_ms", "joules_per_token"};
    for (int i = 0; has_requests && i < COUNT_OF(of_requests); i++)
        vec_push(arena, &columns, (Column){of_requests[i], NULL, of_requests[i]});
    return columns;
}

static void append_cell(Text *text, const json_t *point, const Column *column) {
    const json_t *object = column->object ? json_object_get(point, column->object) : point;
    const json_t *value = json_object_get(object, column->member);
    if (json_is_string(value))
        csv_append_cell(text, json_string_value(value));
    else if (json_is_number(value))
        text_printf(text, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        text_printf(text, "%d", json_is_true(value));
}

bool sweep_save_csv(VinciContext *context, const char *path) {
    const json_t *points = json_object_get(context->document, "points");
    Columns columns =
        list_columns(&context->arena, points, json_object_get(context->document, "best"));
    Text text = {&context->arena};
    for (int c = 0; c < columns.count; c++) {
        csv_append_cell(&text, columns.items[c].heading);
        text_printf(&text, c + 1 < columns.count ? "," : "\n");
    }
    for (size_t i = 0; i < json_array_size(points); i++) {
        for (int c = 0; c < columns.count; c++) {
            append_cell(&text, json_array_get(points, i), &columns.items[c]);
            text_printf(&text, c + 1 < columns.count ? "," : "\n");
        }
    }
    return file_write(path, text.chars, text.length, &context->error);
}
