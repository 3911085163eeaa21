/* Builds the JSON object that `run`, `verify` and `report` print. SQL gives the totals, each kernel
 * and the checks. They are joined here, since SQLite would parse and copy the whole at each step.
 */
#include "traces/reports.h"

#include "base/text.h"
#include "traces/shares.h"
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

/* ?2 lists the kernels' numbers. */
static const char kernels_sql[] =
    "SELECT k.number, json_object("
    "  'name', name, 'ops', " KERNEL_LIST("op") ", 'nodes', " KERNEL_LIST("node") ","
    "  'stage', stage, 'link_bytes', link_bytes,"
    "  'role', role, 'engine', engine, 'cycles', end_cycle - start_cycle,"
    "  'time_us', (end_cycle - start_cycle) / r.clock_mhz,"
    "  'launch_cycles', launch_cycles,"
    "  'block_dim', block_dim, 'macs', k.macs, 'dram_bytes', k.dram_bytes,"
    "  'instructions', k.instructions, 'executed_share', k.executed_share,"
    "  'schedule', schedule,"
    "  'dynamic_energy_mj', dynamic_energy_mj,"
    "  'bound', bound, 'evidence', evidence, 'advice', advice, 'try', advice_options,"
    "  'busy', json((SELECT json_object("
           BUSY("cube") "," BUSY("vector") "," BUSY("scalar") "," BUSY("mte1") ","
           BUSY("mte2") "," BUSY("mte3") "," BUSY("fixpipe") ")"
    "    FROM kernel_units u WHERE u.run = k.run AND u.number = k.number AND state = 'busy')))"
    "  FROM json_each('[' || ?2 || ']') listed"
    "  CROSS JOIN kernels k ON k.run = ?1 AND k.number = listed.value"
    "  CROSS JOIN runs r ON r.id = k.run";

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

/* Appends an object without its closing brace, so that more members can follow. */
static void append_open(Text *json, const char *object) {
    text_append(json, object, strnlen(object, strlen(object) - 1));
}

/* The kernels that one entry of the list stands for. */
typedef struct {
    int64_t count, cycles, own_cycles;
} Entry;

static void append_kernels(Text *json, Database *database, int64_t run, bool is_brief) {
    Shares shares = shares_of_run(database, run);
    bool joins = is_brief && shares.count > MOST_BRIEF_KERNELS;
    Entry *entries = arena_array(database->arena, Entry, (size_t)shares.count + 1);
    Text listed = {database->arena};
    for (int64_t number = 1; number <= shares.count; number++) {
        const KernelShare *kernel = &shares.kernels[number];
        Entry *entry = &entries[joins ? kernel->first_in_role : number];
        if (entry->count++ == 0)
            text_printf(&listed, "%s%" PRId64, number > 1 ? "," : "", number);
        entry->cycles += kernel->cycles;
        entry->own_cycles += kernel->own_cycles;
    }

    Query kernels = query_start(database, kernels_sql, run);
    query_bind_text(&kernels, 2, text_string(&listed));
    while (query_next(&kernels)) {
        int64_t number = query_int(&kernels, 0);
        const Entry *entry = &entries[number];
        append(json, number > 1 ? "," : "");
        append_open(json, query_text(&kernels, 1));
        if (joins)
            text_printf(json,
                        ",\"number\":%" PRId64 ",\"count\":%" PRId64 ",\"all_cycles\":%" PRId64,
                        number, entry->count, entry->cycles);
        text_printf(json, ",\"own_cycles\":%" PRId64 ",\"group\":%" PRId64 "}", entry->own_cycles,
                    shares.kernels[number].group);
    }
}

const char *summary_of_run(Database *database, int64_t run, bool is_brief, Error *error) {
    Query totals = query_start(database, run_sql, run);
    if (database->path)
        query_bind_int(&totals, 2, run);
    if (!query_next(&totals))
        return database_check(database, error) ? "{}" : NULL;
    Text json = {database->arena};
    append_open(&json, query_text(&totals, 0));
    query_end(&totals);

    append(&json, ",\"kernels\":[");
    append_kernels(&json, database, run, is_brief);
    const char *checks = query_string(database, checks_sql, run);
    append(&json, checks[0] ? "]," : "]}");
    append(&json, checks[0] ? checks + 1 : "");
    return database_check(database, error) ? text_string(&json) : NULL;
}

const char *summary_of_all_runs(Database *database, Error *error) {
    const char *json = query_string(database, all_runs_sql, 0);
    return database_check(database, error) ? json : NULL;
}
