/* The two halves of run_program, for programs that have several chips. */
#ifndef SIM_RUN_CHIPS_H
#define SIM_RUN_CHIPS_H

#include "sim/run.h"

/* The devices of a run, which are numbered by stage and then by chip. */
typedef struct {
    int stages, chips;
} DeviceGrid;

/* run.c: runs a program for each device, on one clock. The programs of a stage differ only in their
 * tensors' recipes. The observer follows the first device. */
bool run_chips(Arena *arena, const Program *programs, DeviceGrid grid, const RunOptions *options,
               RunResult *results, Error *error);

/* stages.c: gives each chip of each stage its program, and joins their results. */
bool run_stages(Arena *arena, const Program *program, const RunOptions *options, RunResult *result,
                Error *error);

#endif
