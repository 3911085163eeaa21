/* The reports on a recorded run, other than its plots. They read nothing but the database, so a
 * user's SQL can show whatever they show. Their JSON lives in the database's arena. */
#ifndef TRACES_REPORTS_H
#define TRACES_REPORTS_H

#include "traces/selection.h"

/* Checks that the run exists. A `*run` of 0 is first replaced by the latest run. */
bool summary_find_run(Database *database, int64_t *run, Error *error);
/* These give JSON, or NULL on failure. A run in an in-memory database has a null id. A brief
 * summary of many kernels lists those that are alike only once. */
const char *summary_of_run(Database *database, int64_t run, bool is_brief, Error *error);
const char *summary_of_all_runs(Database *database, Error *error);

/* All that is known of one kernel, as JSON with the keys of docs/diagnosis.md. `with_code` adds its
 * instructions. A failure is left for database_check. */
const char *detail_of_kernel(Database *database, int64_t run, int64_t number, bool with_code);

/* Writes Chrome's trace format, with a process for each core and a thread for each unit. */
bool chrome_write(const Selection *selection, const char *path, Error *error);
/* Writes the HTML report: one self-contained file of under 10 MB. The selection narrows the
 * detailed timeline, so that any part of a long run can be seen. */
bool page_write(const Selection *selection, const char *path, Error *error);

/* A run's totals are those of one chip of each stage, so a share of peak divides by this. */
#define STAGE_COUNT_SQL(run) "max(1, (SELECT count(*) FROM stages WHERE run = " run "))"

#endif
