/* The jobs of this folder describe a workload, a chip or a recorded run, and record nothing. */
#ifndef JOBS_INSPECT_INSPECT_H
#define JOBS_INSPECT_INSPECT_H

#include "compiler/front/profile/profile.h"
#include "jobs/workload/workload.h"
#include "traces/reports.h"

/* The cores that a task occupies. Coupled cores count as cube cores. */
typedef struct {
    int64_t cube, vector;
} TaskCores;

TaskCores task_cores(const Program *program, const Task *task);

bool recorded_chip(Database *database, int64_t run, Chip *chip, Error *error);
bool export_tiling(VinciContext *context, const Selection *selection, const char *path);
bool export_msprof(const Selection *selection, const char *path, Error *error);

/* export_task.c */
typedef struct {
    Arena *arena;
    const Selection *selection;
    const Chip *chip;
    Map verdicts; /* by replay key: whether that task compiles */
} TaskExporter;

/* Starts a query whose ?1 is the run, and whose ?2 is a kernel's number. */
Query export_kernel_query(const TaskExporter *exporter, int64_t number, const char *sql);

/* The recorded kernel with this number, as a task that `validate` can read. */
ProfileTask export_task(TaskExporter *exporter, int64_t number, const char *engine,
                        const char *problem, int64_t block_dim);

#endif
