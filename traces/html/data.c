/* Writes the HTML report's data on the run, its kernels and its roofline, as JSON made by SQL.
 * Where a list does not fit its budget, it keeps the first kernel of each group, and then the
 * costliest. */
#include "traces/html/writer.h"
#include "traces/plots/plot.h"
#include "traces/reports.h"
#include "traces/shares.h"

#include <inttypes.h>

/* The kernels with their shares, and the sums over each one's group. */
#define KERNELS                                                                                    \
    " FROM (SELECT k.*, end_cycle - start_cycle AS cycles, own_cycles, first,"                     \
    "         count(*) OVER alike AS group_count,"                                                 \
    "         sum(end_cycle - start_cycle) OVER alike AS group_cycles,"                            \
    "         sum(own_cycles) OVER alike AS group_own_cycles"                                      \
    "       FROM kernels k JOIN shares USING (number) WHERE run = :run"                            \
    "       WINDOW alike AS (PARTITION BY first)) k"

#define COSTLIEST_FIRST                                                                            \
    " ORDER BY number = :kernel DESC, number = first DESC, group_own_cycles DESC, number"

/* clang-format off */
static const char run_sql[] =
    "SELECT json_object('id', id, 'created', created, 'version', version,"
    "  'command', substr(command, 1, 2000), 'workload', substr(workload, 1, 1000), 'chip', chip,"
    "  'chipConfig', chip_config, 'clockMhz', clock_mhz, 'precision', precision, 'trace', trace,"
    "  'cycles', cycles, 'macs', macs, 'instructions', instructions, 'dramBytes', dram_bytes,"
    "  'workspaceBytes', workspace_bytes, 'energyMj', energy_mj,"
    "  'timing', timing, 'executedShare', executed_share,"
    "  'kernelCount', (SELECT count(*) FROM kernels WHERE run = :run),"
    "  'cubeShare', (SELECT total(operations / peak_tops) / 1e6 / time_us / " STAGE_COUNT_SQL(":run")
    "                FROM kernels WHERE run = :run AND roof = 'cube'),"
    "  'dramShare', dram_bytes / dram_tb_per_s / 1e6 / time_us / " STAGE_COUNT_SQL(":run") ","
    "  'chips', chips, 'parallel', parallel, 'tokens', tokens,"
    "  'groupCount', (SELECT count(DISTINCT first) FROM shares),"
    "  'training', json((SELECT json_object('samples', samples, 'weights', weight_bytes,"
    "    'gradients', gradient_bytes, 'optimiser', optimizer_bytes, 'saved', saved_bytes)"
    "    FROM training WHERE run = :run)),"
    "  'mismatches', (SELECT sum(NOT passed) FROM outputs WHERE run = :run),"
    "  'start', :start, 'end', :end, 'kernel', :kernel, 'core', :core)"
    " FROM runs WHERE id = :run";

static const char notices_sql[] =
    "SELECT json_group_array(substr(text, 1, 800))"
    " FROM (SELECT text FROM notices WHERE run = :run LIMIT 20)";

/* With max(), SQLite takes the other columns from the row that has the most. That row is the first
 * kernel of the costliest group. */
#define OF_COSTLIEST_GROUP "max(iif(number = first, group_own_cycles, -1))"

static const char bounds_sql[] =
    "SELECT json_group_array(json_object('bound', bound, 'count', count, 'own', own,"
    "  'number', number, 'advice', advice, 'try', substr(advice_options, 1, 1000)))"
    " FROM (SELECT bound, count(*) AS count, sum(own_cycles) AS own, number,"
    "         advice, advice_options, " OF_COSTLIEST_GROUP KERNELS
    "       GROUP BY bound ORDER BY own DESC)";

static const char roles_sql[] =
    "SELECT json_group_array(json_object('role', substr(role, 1, 100), 'count', count,"
    "  'cycles', cycles, 'own', own, 'macs', macs, 'dramBytes', dram_bytes, 'number', number))"
    " FROM (SELECT role, count(*) AS count, sum(cycles) AS cycles, sum(own_cycles) AS own, number,"
    "         total(macs) AS macs, total(dram_bytes) AS dram_bytes, max(cycles)" KERNELS
    "       WHERE role NOT NULL GROUP BY role ORDER BY own DESC LIMIT 200)";

static const char stages_sql[] =
    "SELECT json_group_array(json_object('stage', stage, 'chips', chips,"
    "  'compute', compute_cycles, 'exposed', exposed_link_cycles, 'idle', idle_cycles,"
    "  'linkBytes', link_bytes, 'linkCycles', link_cycles, 'memoryBytes', memory_bytes))"
    " FROM (SELECT * FROM stages WHERE run = :run LIMIT 128)";

/* `busy` has each unit that was ever busy or stalled. */
static const char kernels_sql[] =
    "SELECT json_object('number', number, 'name', substr(name, 1, 300), 'stream', stream,"
    "  'stage', stage, 'engine', engine, 'start', start_cycle, 'end', end_cycle,"
    "  'own', own_cycles, 'group', first,"
    "  'sums', json(iif(number = first,"
    "                   json_array(group_count, group_cycles, group_own_cycles), NULL)),"
    "  'bound', bound, 'evidence', evidence, 'blocks', block_dim,"
    "  'aic', cube_cores, 'aiv', vector_cores, 'macs', macs, 'dramBytes', dram_bytes,"
    "  'linkBytes', link_bytes, 'repeated', repeated_cycles,"
    "  'busy', json((SELECT json_group_object(unit, busy) FROM ("
    "    SELECT unit, round(total(share * (state = 'busy')), 4) AS busy FROM kernel_units u"
    "    WHERE u.run = k.run AND u.number = k.number AND state != 'idle' GROUP BY unit))),"
    "  'ops', (SELECT substr(group_concat(DISTINCT op), 1, 100) FROM kernel_nodes n"
    "          WHERE n.run = k.run AND n.number = k.number))"
    KERNELS COSTLIEST_FIRST;

static const char profiles_sql[] =
    "SELECT first_listing, last_tally - first_tally, json_object('core', core,"
    "  'sampledCycles', sampled_cycles, 'firstListing', first_listing,"
    "  'tallies', json((SELECT json_group_array(json_array(count, cycles, critical_cycles))"
    "                   FROM tallies WHERE id BETWEEN first_tally AND last_tally)))"
    " FROM profiles WHERE run = ?1 AND number = ?2";

static const char listing_sql[] =
    "SELECT json_group_array(json_array(line, unit, text, flag_pipes, path))"
    " FROM listing WHERE id BETWEEN ?1 AND ?1 + ?2";
/* clang-format on */

static void write_kernels(Writer *writer) {
    writer_open_list(writer, "kernels", KERNELS_BUDGET);
    Query query = selection_query(writer->selection, kernels_sql);
    while (query_next(&query))
        writer_item(writer, query_text(&query, 0));
    writer_close_list(writer);
    if (writer->dropped > 0)
        writer_leave_out(
            writer,
            "%d of the kernels, which the totals still count. `vinci report --all` lists them.",
            writer->dropped);
}

typedef struct {
    int64_t ids[2];
    int count;
} Listings;

/* Kernels share code, so a listing is written only with the first kernel that uses it. */
static const char *detail_item(Writer *writer, Map *written, int64_t number, Listings *fresh) {
    Database *database = writer->selection->database;
    int64_t run = writer->selection->run;
    Text item = {database->arena};
    text_printf(&item, "{\"kernel\":%s,\"codes\":[",
                detail_of_kernel(database, run, number, false));
    Query query = query_start(database, profiles_sql, run);
    query_bind_int(&query, 2, number);
    for (int side = 0; query_next(&query); side++) {
        int64_t first = query_int(&query, 0);
        text_printf(&item, "%s{\"profile\":%s", side > 0 ? "," : "", query_text(&query, 2));
        if (!map_get_bytes(written, &first, sizeof first) && fresh->count < COUNT_OF(fresh->ids)) {
            Query code = query_start(database, listing_sql, first);
            query_bind_int(&code, 2, query_int(&query, 1));
            while (query_next(&code))
                text_printf(&item, ",\"listing\":%s", query_text(&code, 0));
            fresh->ids[fresh->count++] = first;
        }
        text_printf(&item, "}");
    }
    text_printf(&item, "]}");
    return text_string(&item);
}

static void write_details(Writer *writer) {
    enum {
        MOST_MISFITS = 8
    };
    Map written = {0};
    int64_t count = 0;
    writer_open_list(writer, "details", DETAILS_BUDGET);
    Query query = selection_query(writer->selection, "SELECT number" KERNELS COSTLIEST_FIRST);
    for (; query_next(&query); count++) {
        Listings fresh = {0};
        if (writer->dropped >= MOST_MISFITS ||
            !writer_item(writer, detail_item(writer, &written, query_int(&query, 0), &fresh)))
            continue;
        for (int i = 0; i < fresh.count; i++)
            map_put_bytes(writer->text.arena, &written, &fresh.ids[i], sizeof(int64_t), writer);
    }
    writer_close_list(writer);
    if (writer->kept < count) {
        writer_leave_out(writer,
                         "The code and the details of %" PRId64
                         " of the kernels. `vinci report --kernel NUMBER` has them.",
                         count - writer->kept);
    }
}

static void write_roofline(Writer *writer) {
    Selection whole = {writer->selection->database, writer->selection->run};
    Text picture = {writer->text.arena};
    Error error;
    if (!selection_resolve(&whole, &error) ||
        !plot_draw(&whole, "roofline", "roofline.svg", &picture, &error)) {
        writer_leave_out(writer, "The roofline: %s.", error.message);
        return;
    }
    size_t before = writer->text.length;
    text_printf(&writer->text, "\"roofline\":");
    writer_string(writer, text_string(&picture));
    text_printf(&writer->text, ",\n");
    if (writer->text.length - before > ROOFLINE_BUDGET) {
        writer->text.length = before;
        writer_leave_out(writer, "The roofline, for its size. `vinci plot roofline` draws it.");
    }
}

/* A temporary table, so that SQL can sum and sort by the shares. It never reaches the file. */
static void make_shares_table(const Selection *selection) {
    Database *database = selection->database;
    Shares shares = shares_of_run(database, selection->run);
    query_number(database,
                 "CREATE TEMP TABLE shares (number INTEGER PRIMARY KEY, own_cycles INTEGER,"
                 " first INTEGER)",
                 0);
    for (int64_t number = 1; number <= shares.count; number++)
        INSERT_ROW(database, "shares", INT_CELL("number", number),
                   INT_CELL("own_cycles", shares.kernels[number].own_cycles),
                   INT_CELL("first", shares.kernels[number].group));
}

void write_data(Writer *writer) {
    make_shares_table(writer->selection);
    text_printf(&writer->text, "{");
    writer_member(writer, "run", run_sql);
    writer_member(writer, "notices", notices_sql);
    writer_member(writer, "bounds", bounds_sql);
    writer_member(writer, "roles", roles_sql);
    writer_member(writer, "stages", stages_sql);
    write_kernels(writer);
    write_details(writer);
    write_roofline(writer);
    write_tracks(writer);
    text_printf(&writer->text, "\"leftOut\":[");
    for (int i = 0; i < writer->left_out.count; i++) {
        text_printf(&writer->text, i > 0 ? "," : "");
        writer_string(writer, writer->left_out.items[i]);
    }
    text_printf(&writer->text, "]}");
}
