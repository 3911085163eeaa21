/* Builds the JSON object that `run`, `verify` and `report` print. SQL gives the totals, each kernel
 * and the checks. They are joined here, since SQLite would parse and copy the whole at each step.
 */
#include "traces/reports.h"

#include "base/text.h"
#include "traces/store/database.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_BRIEF_KERNELS = 100
};

/* SQLite forgets that a subquery's result is JSON, so each subquery is wrapped in json(). */

#define KERNEL_LIST(column)                                                                        \
    "json((SELECT json_group_array(" column ") FROM kernel_nodes n"                                \
    "      WHERE n.run = k.run AND n.number = k.number AND " column " NOT NULL))"

#define STAGE_COUNT STAGE_COUNT_SQL("r.id")

#define BUSY(unit) "'" unit "', total(share * (unit = '" unit "'))"

/* clang-format off */
static const char run_sql[] =
    "SELECT json_object("
    "  'run', ?2, 'workload', workload, 'chip', chip, 'clock_mhz', clock_mhz,"
    "  'precision', precision, 'cycles', cycles, 'time_us', time_us,"
    "  'instructions', instructions, 'timing', timing, 'executed_share', executed_share,"
    "  'chips', chips, 'parallel', parallel, 'exposed_link_us', exposed_link_us,"
    "  'stages', json((SELECT json_group_array(json_object('stage', stage, 'chips', s.chips,"
    "    'compute_us', compute_cycles / clock_mhz, 'exposed_link_us', exposed_link_cycles / clock_mhz,"
    "    'idle_us', idle_cycles / clock_mhz, 'link_bytes', link_bytes,"
    "    'link_busy', coalesce(1.0 * link_cycles / cycles, 0.0), 'memory_bytes', memory_bytes))"
    "    FROM stages s WHERE run = r.id)),"
    "  'macs', macs,"
    "  'dram_bytes', dram_bytes, 'workspace_bytes', workspace_bytes,"
    "  'energy_mj', energy_mj, 'power_w', coalesce(1e3 * energy_mj / time_us, 0.0),"
    "  'energy_parts_mj', json((SELECT json_group_object(part, energy_mj)"
    "                           FROM energy WHERE run = r.id)),"
    "  'area_mm2', area_mm2,"
    "  'area_parts_mm2', json((SELECT json_group_object(part, area_mm2) FROM area WHERE run = r.id)),"
    "  'tokens', nullif(tokens, 0), 'tokens_per_second', 1e6 * nullif(tokens, 0) / time_us,"
    "  'cube_share', coalesce((SELECT total(operations / peak_tops) / 1e6 / time_us / " STAGE_COUNT
    "                          FROM kernels WHERE run = r.id AND roof = 'cube'), 0.0),"
    "  'training', json((SELECT json_object("
    "    'samples', samples, 'samples_per_second', 1e6 * samples / time_us,"
    "    'model_share', r.macs * (SELECT 1.0 * total(operations / peak_tops) / total(k.macs)"
    "      FROM kernels k WHERE k.run = r.id AND roof = 'cube') / 1e6 / time_us / r.chips,"
    "    'weight_bytes', weight_bytes, 'gradient_bytes', gradient_bytes,"
    "    'optimizer_bytes', optimizer_bytes, 'saved_bytes', saved_bytes)"
    "    FROM training WHERE run = r.id)),"
    "  'dram_share', coalesce(dram_bytes / dram_tb_per_s / 1e6 / time_us / " STAGE_COUNT ", 0.0),"
    "  'nodes', json_object('imported', imported_nodes, 'simplified', simplified_nodes),"
    "  'notices', json((SELECT json_group_array(text) FROM notices WHERE run = r.id)))"
    "  FROM runs r WHERE id = ?1";

#define KERNEL_FIELDS \
    "  'name', name, 'ops', " KERNEL_LIST("op") ", 'nodes', " KERNEL_LIST("node") "," \
    "  'stage', stage, 'link_bytes', link_bytes," \
    "  'role', role, 'engine', engine, 'cycles', end_cycle - start_cycle," \
    "  'time_us', (end_cycle - start_cycle) / r.clock_mhz," \
    "  'launch_cycles', launch_cycles," \
    "  'block_dim', block_dim, 'macs', k.macs, 'dram_bytes', k.dram_bytes," \
    "  'instructions', k.instructions, 'executed_share', k.executed_share," \
    "  'schedule', schedule," \
    "  'dynamic_energy_mj', dynamic_energy_mj," \
    "  'bound', bound, 'evidence', evidence, 'advice', advice, 'try', advice_options," \
    "  'busy', json((SELECT json_object(" \
           BUSY("cube") "," BUSY("vector") "," BUSY("scalar") "," BUSY("mte1") "," \
           BUSY("mte2") "," BUSY("mte3") "," BUSY("fixpipe") ")" \
    "    FROM kernel_units u WHERE u.run = k.run AND u.number = k.number AND state = 'busy'))"

static const char kernels_sql[] =
    "SELECT json_object(" KERNEL_FIELDS ")"
    "  FROM kernels k JOIN runs r ON r.id = k.run WHERE k.run = ?1 ORDER BY k.number";

/* The first of the kernels that are alike stands for them all. Those on the AI CPU stay apart. */
static const char alike_kernels_sql[] =
    "SELECT json_object(" KERNEL_FIELDS ", 'number', first, 'count', alike, 'all_cycles', together)"
    "  FROM (SELECT min(number) AS first, count(*) AS alike,"
    "      total(end_cycle - start_cycle) AS together"
    "    FROM kernels k WHERE run = ?1"
    "    GROUP BY instructions, macs, schedule, bound, role, iif(engine = 'aicpu', number, -1),"
    "      (SELECT group_concat(op) FROM kernel_nodes n WHERE n.run = ?1 AND n.number = k.number))"
    "  CROSS JOIN kernels k ON k.run = ?1 AND k.number = first"
    "  JOIN runs r ON r.id = k.run ORDER BY first";

/* It gives no row for a run that checked nothing. */
static const char checks_sql[] =
    "SELECT json_object('passed', json(iif(passed, 'true', 'false')), 'outputs', json(list))"
    "  FROM (SELECT min(passed) *"
    "    (SELECT max_cycles = 0 OR cycles <= max_cycles FROM runs WHERE id = ?1) AS passed,"
    "    json_group_array(json_object("
    "    'name', name, 'rel_l2', rel_l2, 'passed', json(iif(passed, 'true', 'false')),"
    "    'problem', problem)) AS list FROM outputs WHERE run = ?1)"
    "  WHERE passed NOT NULL";
/* clang-format on */

static const char all_runs_sql[] =
    "SELECT json_object('runs', json_group_array(json_object("
    "  'run', id, 'created', created, 'command', command, 'workload', workload, 'chip', chip,"
    "  'cycles', cycles, 'time_us', time_us))) FROM runs";

bool summary_find_run(Database *database, int64_t *run, Error *error) {
    int64_t latest = query_number(database, "SELECT max(id) FROM runs", 0);
    *run = *run == 0 ? latest : *run;
    bool exists = query_number(database, "SELECT 1 FROM runs WHERE id = ?1", *run);
    if (!database_check(database, error))
        return false;
    if (latest == 0)
        return error_set(error, ERROR_INPUT, "%s: holds no runs", database->path);
    return exists ||
           error_set(error, ERROR_INPUT, "%s: has no run %" PRId64 "; its latest is %" PRId64,
                     database->path, *run, latest);
}

static void append(Text *json, const char *part) {
    text_append(json, part, strlen(part));
}

const char *summary_of_run(Database *database, int64_t run, bool is_brief, Error *error) {
    Query totals = query_start(database, run_sql, run);
    if (database->path)
        query_bind_int(&totals, 2, run);
    if (!query_next(&totals))
        return database_check(database, error) ? "{}" : NULL;
    Text json = {database->arena};
    const char *object = query_text(&totals, 0);
    text_append(&json, object, strnlen(object, strlen(object) - 1)); /* leaves it open */
    query_end(&totals);

    append(&json, ",\"kernels\":[");
    bool joins = is_brief && query_number(database, "SELECT count(*) FROM kernels WHERE run = ?1",
                                          run) > MOST_BRIEF_KERNELS;
    Query kernels = query_start(database, joins ? alike_kernels_sql : kernels_sql, run);
    for (const char *comma = ""; query_next(&kernels); comma = ",") {
        append(&json, comma);
        append(&json, query_text(&kernels, 0));
    }
    const char *checks = query_string(database, checks_sql, run);
    append(&json, checks[0] ? "]," : "]}");
    append(&json, checks[0] ? checks + 1 : "");
    return database_check(database, error) ? text_string(&json) : NULL;
}

const char *summary_of_all_runs(Database *database, Error *error) {
    const char *json = query_string(database, all_runs_sql, 0);
    return database_check(database, error) ? json : NULL;
}
