/* Writes the HTML report's timeline, a core at a time: windows of the whole run, and then
 * intervals and instructions. Where those do not fit, all of a core's units are cut at one cycle,
 * so that the page knows a core at a cycle either fully or not at all. */
#include "traces/html/writer.h"

#include <inttypes.h>
#include <string.h>

enum {
    WINDOW_COUNT = 256,
};

/* The chosen core comes first, and otherwise the first cube core and the first vector core. */
#define CORE_ORDER                                                                                 \
    " GROUP BY core ORDER BY core = :core DESC, CAST(substr(core, 4) AS INTEGER), core"

/* Reserves ?1 and ?2, which SQLite would otherwise give to the named parameters. */
#define OF_CORE "WITH given(core, bound) AS (SELECT ?1, ?2) "

#define CORE_INTERVALS                                                                             \
    " FROM tracks t CROSS JOIN intervals i ON i.id BETWEEN first_interval AND last_interval"       \
    " WHERE run = :run AND core = ?1 AND start_cycle < :end AND start_cycle + cycles > :start"

#define CORE_STEPS                                                                                 \
    " FROM tracks t CROSS JOIN steps s ON s.id BETWEEN first_step AND last_step"                   \
    " WHERE run = :run AND core = ?1 AND s.number = coalesce(:kernel, s.number)"

#define NTH_START " ORDER BY start_cycle LIMIT 1 OFFSET ?2"

/* clang-format off */
static const char windows_sql[] =
    "WITH bin(size) AS (SELECT (last_window - first_window) / %d + 1 FROM tracks WHERE run = :run"
    "  LIMIT 1) "
    "SELECT json_object('core', core,"
    "  'span', (SELECT window_cycles * size FROM runs, bin WHERE id = :run),"
    "  'units', json_group_object(unit, json((SELECT json_group_array(busy) FROM ("
    "    SELECT sum(busy) AS busy"
    "    FROM (SELECT busy, (id - first_window) / size AS place FROM bin, windows"
    "          WHERE id BETWEEN first_window AND last_window) GROUP BY place)))))"
    " FROM tracks WHERE run = :run" CORE_ORDER;
/* clang-format on */

/* One of the two large tables. Its rows are written as lists of numbers, several to a core. */
typedef struct {
    const char *key, *noun, *view;
    int row_bytes;         /* a little less than a row usually takes */
    const char *cores_sql; /* the cores that have rows */
    const char *cut_sql;   /* the start of the core's row number ?2, in order of time */
    /* The rows that start before ?2: the name of each one's list, its start, and its numbers. */
    const char *rows_sql;
    bool has_gaps; /* a row's numbers then begin with the cycles since the last row's start */
} Table;

#define CORES_WITH(condition)                                                                      \
    "SELECT core FROM tracks WHERE run = :run AND core = coalesce(:core, core) AND " condition     \
        CORE_ORDER

static const Table intervals = {
    .key = "intervals",
    .noun = "Single cycles",
    .view = "activity",
    .row_bytes = 4,
    .cores_sql = CORES_WITH("last_interval >= first_interval"),
    .cut_sql = OF_CORE "SELECT start_cycle" CORE_INTERVALS NTH_START,
    .rows_sql = OF_CORE "SELECT unit, start_cycle, 32 * cycles + state" CORE_INTERVALS
                        " AND start_cycle < ?2 ORDER BY t.number, i.id",
};

static const Table steps = {
    .key = "steps",
    .noun = "Instructions and flags",
    .view = "instructions",
    .row_bytes = 12,
    .cores_sql = CORES_WITH("last_step >= first_step"),
    .cut_sql = OF_CORE "SELECT start_cycle" CORE_STEPS NTH_START,
    .rows_sql = OF_CORE "SELECT s.number, start_cycle, printf('%d,%d,%d,%d', end_cycle -"
                        " start_cycle, start_cycle - issue_cycle, listing, flag_id)" CORE_STEPS
                        " AND start_cycle < ?2 ORDER BY s.number, start_cycle, s.id",
    .has_gaps = true,
};

static Query core_query(const Writer *writer, const char *sql, const char *core, int64_t bound) {
    Query query = selection_query(writer->selection, sql);
    query_bind_text(&query, 1, core);
    query_bind_int(&query, 2, bound);
    return query;
}

/* The cycle before which the core has at most `rows` rows. */
static int64_t find_cut(const Writer *writer, const Table *table, const char *core, int64_t rows) {
    Query query = core_query(writer, table->cut_sql, core, rows);
    int64_t cut = query_next(&query) ? query_int(&query, 0) : writer->selection->end_cycle;
    query_end(&query);
    return cut;
}

/* Returns how many rows it printed. */
static int64_t print_core(const Writer *writer, const Table *table, const char *core, int64_t cut,
                          Text *item) {
    text_printf(item, "{\"core\":\"%s\",\"until\":%" PRId64 ",\"lists\":[", core, cut);
    const char *list = NULL;
    int64_t count = 0;
    int64_t last_start = 0;
    Query rows = core_query(writer, table->rows_sql, core, cut);
    for (; query_next(&rows); count++) {
        int64_t start = query_int(&rows, 1);
        if (list && strcmp(list, query_text(&rows, 0)) == 0) {
            text_append(item, ",", 1);
        } else {
            list = query_kept_text(&rows, 0);
            text_printf(item, "%s{\"name\":\"%s\",\"start\":%" PRId64 ",\"rows\":[",
                        count > 0 ? "]}," : "", list, start);
            last_start = start;
        }
        if (table->has_gaps)
            text_printf(item, "%" PRId64 ",", start - last_start);
        text_printf(item, "%s", query_text(&rows, 2));
        last_start = start;
    }
    text_printf(item, "%s]}", count > 0 ? "]}" : "");
    return count;
}

/* Writes as much of a core as fits in `room`, and returns the cycle at which it was cut. */
static int64_t write_core(Writer *writer, const Table *table, const char *core, size_t room) {
    Text item = {writer->text.arena};
    for (int64_t rows = (int64_t)room / table->row_bytes; rows > 0;) {
        item.length = 0;
        int64_t cut = find_cut(writer, table, core, rows);
        int64_t count = print_core(writer, table, core, cut, &item);
        if (item.length <= room && writer_item(writer, text_string(&item)))
            return cut;
        rows = min_i64(count - 1, (int64_t)(0.95 * (double)count * (double)room / item.length));
    }
    return writer->selection->start_cycle;
}

/* Names only the options that the reader has not yet given. */
static const char *way_to_more(const Writer *writer, const Table *table, int core_count) {
    const Selection *selection = writer->selection;
    bool has_kernels =
        !selection->kernel &&
        query_number(selection->database, "SELECT count(*) > 1 FROM kernels WHERE run = ?1",
                     selection->run);
    if (has_kernels && core_count > 1)
        return "--kernel and --core give the room to one part of the run.";
    if (has_kernels)
        return "--kernel gives the room to one kernel.";
    if (core_count > 1)
        return "--core gives the room to one core.";
    return arena_printf(writer->text.arena, "No report has room for more; SQL has them in `%s`.",
                        table->view);
}

static void write_table(Writer *writer, const Table *table, int64_t budget) {
    Arena *arena = writer->text.arena;
    VEC(const char *) cores = {0};
    Query query = selection_query(writer->selection, table->cores_sql);
    while (query_next(&query))
        vec_push(arena, &cores, query_kept_text(&query, 0));

    Text lacking = {arena};
    int written = 0;
    writer_open_list(writer, table->key, (size_t)budget);
    for (bool is_full = false; written < cores.count && !is_full; written++) {
        /* The first core leaves half of the room to the second. */
        size_t room = writer_room(writer) / (written == 0 && cores.count > 1 ? 2 : 1);
        int64_t cut = write_core(writer, table, cores.items[written], room);
        if (cut >= writer->selection->end_cycle)
            continue;
        text_printf(&lacking, "%sof %s from cycle %" PRId64, lacking.length > 0 ? ", " : "",
                    cores.items[written], cut);
        is_full = written > 0;
    }
    writer_close_list(writer);
    if (written < cores.count)
        text_printf(&lacking, ", and of %d more of the cores", cores.count - written);
    if (lacking.length > 0)
        writer_leave_out(writer, "%s %s. %s", table->noun, text_string(&lacking),
                         way_to_more(writer, table, cores.count));
}

static void write_windows(Writer *writer) {
    writer_open_list(writer, "windows", WINDOWS_BUDGET);
    Query query = selection_query(writer->selection,
                                  arena_printf(writer->text.arena, windows_sql, WINDOW_COUNT));
    while (query_next(&query))
        writer_item(writer, query_text(&query, 0));
    writer_close_list(writer);
    if (writer->dropped > 0)
        writer_leave_out(writer, "%d of the last cores. --core shows any one.", writer->dropped);
}

/* What the database lacks, as against what the page has no room for. */
static void explain_unrecorded(Writer *writer) {
    Query query = selection_query(
        writer->selection,
        "SELECT trace, CAST(round(instructions * executed_share) AS INTEGER), executed_share < 1,"
        "  (SELECT total(last_step - first_step + 1) FROM tracks WHERE run = :run)"
        " FROM runs WHERE id = :run");
    while (query_next(&query)) {
        bool is_sampled = strcmp(query_text(&query, 0), "cycle") == 0;
        if (!is_sampled && strcmp(query_text(&query, 0), "instruction") != 0) {
            writer_leave_out(writer,
                             "Single cycles and instructions, which the run did not record. "
                             "That needs --trace cycle.");
            continue;
        }
        if (!writer->selection->has_intervals)
            writer_leave_out(writer, "Single cycles, which passed the run's --max-rows.");
        if (query_int(&query, 2))
            writer_leave_out(writer, "Single cycles and instructions wherever fast timing repeated "
                                     "them. A run with --timing exact has them.");
        if (query_int(&query, 3) < query_int(&query, 1))
            writer_leave_out(
                writer,
                "Instructions and flags: the run recorded %" PRId64 " of its %" PRId64 ". %s",
                query_int(&query, 3), query_int(&query, 1),
                is_sampled ? "It keeps each kernel's first ones, on the cores of its block 0, and "
                             "scalar arithmetic only in short kernels. --trace instruction records "
                             "all."
                           : "The rest passed its --max-rows.");
    }
}

static int64_t page_room(const Writer *writer) {
    return max_i64(PAGE_BUDGET - (int64_t)writer->text.length, 0);
}

void write_tracks(Writer *writer) {
    const Selection *selection = writer->selection;
    writer_member(writer, "states", "SELECT json_group_object(id, name) FROM states");
    write_windows(writer);
    explain_unrecorded(writer);
    /* Instructions may take half of what is left, or more if the intervals will not need it. */
    int64_t interval_bytes =
        2 * intervals.row_bytes *
        query_number(selection->database,
                     "SELECT total(last_interval - first_interval + 1) FROM tracks WHERE run = ?1",
                     selection->run);
    write_table(writer, &steps, page_room(writer) - min_i64(interval_bytes, page_room(writer) / 2));
    write_table(writer, &intervals, page_room(writer));
    if (selection->kernel || selection->core)
        writer_leave_out(writer, "Single cycles and instructions outside the chosen %s.",
                         !selection->core     ? "kernel"
                         : !selection->kernel ? "core"
                                              : "kernel and core");
}
