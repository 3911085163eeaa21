/* A run has three stages: compile, simulate and record. The `run` job is these three in order, and
 * `verify`, `sweep`, `tune` and `validate` call them too. */
#ifndef JOBS_RUN_RUN_H
#define JOBS_RUN_RUN_H

#include "compiler/front/profile/profile.h"
#include "jobs/workload/workload.h"
#include "traces/diagnosis/diagnosis.h"
#include "traces/store/store.h"

typedef struct {
    VinciContext *context;
    Workload workload;
    const Probe *probe; /* the job's own, for a run with values, or NULL */
    Recorder *recorder;
    RunResult result;
    OutputChecks checks;
    StoredCandidates candidates;
    int64_t id; /* set by run_record */
} Run;

/* The database that runs go to. Under --trace off without --db it is NULL, for one in memory. */
const char *run_database_path(const Settings *settings);
/* Compiles, after making sure that the database will take the run. */
bool run_prepare(VinciContext *context, Run *run);
/* The same without that check. */
bool run_compile(VinciContext *context, Run *run);
/* Computes values if `needs_values` or the settings ask for them. */
bool run_simulate(Run *run, bool needs_values);
/* run_program, under the settings' --check, --check-races and --sync. */
bool run_as_set(VinciContext *context, Program *program, RunOptions options, RunResult *result);
/* Of all the chips, once the run is simulated. */
Energy run_energy(const Run *run);
/* Adds the run to an open transaction, under `id` unless that is 0. Returns the id. */
int64_t run_store(const Run *run, Database *database, int64_t id);
/* Saves the outputs, adds the run to the database, and makes its summary the job's result. */
bool run_record(Run *run);

/* rows.c. A topology or a profile is a table of independent rows. The workload's program joins the
 * rows' programs for the record, and only rows_simulate can run it. */
bool rows_prepare(VinciContext *context, Workload *workload);
bool rows_simulate(Run *run, const RunOptions *options);

/* doubt.c. How likely a fast result is to differ from exact timing by more than a percent or so. */
typedef enum {
    DOUBT_NONE,
    DOUBT_SOME,
    DOUBT_GREAT,
} Doubt;

Doubt doubt_fast_result(const Program *program, const RunResult *result);

/* dumps.c. Sets up a probe for the run, or returns NULL if a --dump-tensor matches nothing. */
typedef struct Dumps Dumps;
Dumps *dumps_create(VinciContext *context, const Program *program, Probe *probe);
/* Writes the tensors that the probe took, and names the files in `notices`. */
bool dumps_save(const Dumps *dumps, Names *notices);

/* origin.c. The origin of a run with the context's settings. NULL for a caller's own graph. */
const char *origin_describe(VinciContext *context);

/* ---- replay.c: compiles one task of a profile, and works out the state of L2 that it starts from.
 * A replay never sees a measurement. ---- */

/* Reads a profile's rows, and applies --l2 and --block-dim to them. */
bool replay_read_profile(VinciContext *context, const CsvTable *table, Codegen codegen,
                         ProfileRows *rows);

/* The functions below may run on any thread. Tasks with equal keys take equal cycles. */
const char *replay_key(Arena *arena, const ProfileTask *task);
/* The cores that would run all the task's blocks at once; 0 if it has no Block Dim. */
int64_t replay_cores(const ProfileTask *task, const Chip *chip);
/* Returns a verified program. The task's types and layouts replace those of `options`. */
Program *replay_compile(Arena *arena, const ProfileTask *task, const Chip *chip,
                        const CompileOptions *options, Error *error);
/* What the user should know of a task's replay, or NULL. */
const char *replay_assumption(Arena *arena, const ProfileTask *task, const Chip *chip,
                              const CompileOptions *options);
L2Start replay_l2(Arena *arena, const ProfileTask *task, const Program *program);
/* The cycles that a row counts for. In a loop, a task takes at least launch.interval. */
int64_t replay_cycles(const ProfileTask *task, const Chip *chip, int64_t simulated);

#endif
