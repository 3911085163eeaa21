/* Plots what each pipe does or waits for, on the chosen core or on the first core of each kind. */
#include "traces/plots/figure.h"

#include <inttypes.h>

#define SELECTED "run = :run AND core IN (coalesce(:core, 'aic0'), coalesce(:core, 'aiv0'))"

/* Stalls are pale, so that work stands out. */
static const Layer layers[] = {
    {"busy", COLOUR_BLUE},
    {"waits for mte2", "#f3c566"},
    {"waits for mte1", "#f7f0a0"},
    {"waits for cube, vector", "#aad9f4"},
    {"waits for mte3, fixpipe", "#e0afca"},
    {"other stall", "#d4d4d4"},
    {"repeated", "#a8dcc0"}, /* only in a run that has repeats */
};

/* A stage's lanes have shorter names, to leave room for its number. */
#define ENGINE_NAME                                                                                \
    "iif(EXISTS (SELECT * FROM stages WHERE run = :run AND stage = 1),"                            \
    " 'stage ' || stage || CASE engine WHEN 'aicpu' THEN ' CPU' WHEN 'link' THEN ' links'"         \
    "   ELSE ' cores' END,"                                                                        \
    " CASE engine WHEN 'dvpp' THEN 'image engine' WHEN 'aicpu' THEN 'AI CPU'"                      \
    "   WHEN 'link' THEN 'links' ELSE 'AI Core' END)"

/* A run that uses more than the AI Core also gets a lane for each of its engines. */
static const char lanes_sql[] =
    "SELECT * FROM (SELECT DISTINCT " ENGINE_NAME ", 1 FROM kernels WHERE run = :run"
    " AND EXISTS (SELECT * FROM kernels WHERE run = :run AND engine != 'aicore')"
    " ORDER BY stage, instr('dvpp aicore aicpu link', engine)) UNION ALL SELECT * FROM ("
    "SELECT core || ' ' || unit, 1 FROM tracks WHERE " SELECTED " AND (core, unit) IN"
    " (SELECT core, unit FROM activity WHERE " SELECTED " AND state NOT IN ('idle', 'repeated')"
    "  AND start_cycle < :end AND end_cycle > :start"
    "  UNION SELECT core, unit FROM utilization WHERE " SELECTED " AND busy > 0"
    "  AND EXISTS (SELECT * FROM kernels WHERE run = :run AND repeated_cycles > 0"
    "              AND number = coalesce(:kernel, number))"
    "  AND cycle < :end AND cycle + span > :start) ORDER BY core, " UNIT_ORDER_SQL ")";

static const char spans_sql[] =
    "SELECT core || ' ' || unit,"
    "  CASE state WHEN 'busy' THEN 0 WHEN 'wait_mte2' THEN 1 WHEN 'wait_mte1' THEN 2"
    "    WHEN 'wait_cube' THEN 3 WHEN 'wait_vector' THEN 3"
    "    WHEN 'wait_mte3' THEN 4 WHEN 'wait_fixpipe' THEN 4 WHEN 'repeated' THEN 6"
    "    ELSE 5 END,"
    "  start_cycle, end_cycle, 1"
    " FROM activity WHERE " SELECTED " AND state != 'idle'"
    " UNION ALL SELECT " ENGINE_NAME ", 0, start_cycle, end_cycle, 1 FROM kernels WHERE run = :run";

bool plot_timeline(Figure *figure, Error *error) {
    if (!figure->selection->has_intervals) {
        return error_set(error, ERROR_INPUT,
                         "run %" PRId64 " has no activity to draw; it needs --trace cycle, and "
                         "to stay within --max-rows",
                         figure->selection->run);
    }
    int layer_count = COUNT_OF(layers) - !figure->selection->has_repeats;
    LanePlot plot = {lanes_sql, spans_sql, layers, layer_count, "Share of cycles (%)"};
    lanes_draw(figure, "What each pipe in use does (white is idle)", &plot);
    return true;
}
