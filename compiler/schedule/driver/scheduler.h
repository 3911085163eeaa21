/* The schedule level's entry point: it gives a problem to its family, and remembers the answer.
 *
 * Equal layers of a model have one Problem, so each distinct kernel is scheduled once, under the
 * residency of the first task that asks. */
#ifndef COMPILER_SCHEDULE_DRIVER_SCHEDULER_H
#define COMPILER_SCHEDULE_DRIVER_SCHEDULER_H

#include "compiler/options.h"
#include "compiler/schedule/driver/distinct.h"

/* Start one as `Scheduler scheduler = {arena, scratch, chip, options, back_end};`. */
typedef struct Scheduler {
    Arena *arena;
    Arena *scratch; /* rewound after each kernel */
    const Chip *chip;
    const CompileOptions *options;
    BackEnd *back_end;
    const struct Scheduler *base; /* whose kernels it shares, if it is a fork */
    Map kernels, failures, estimates;
    const char *chip_key;    /* for the tuned schedules; made when first needed */
    VEC(double) corrections; /* of the kernels that are in the program, by index */
    Map simulated;           /* from a kernel and what it finds in L2 to its error; see judge.c */
    double close_call_effort;
} Scheduler;

typedef struct {
    BuiltKernel built;
    const char *schedule_text;
    KernelIdentity identity;
    const char *identity_text;
    bool is_settled;   /* its schedule was tuned or judged */
    double correction; /* its judged cycles over its estimate; 1 if it was not judged */
    /* Set once a task of the program runs it: without the vendor's prologue, and with it. */
    bool is_in_program[2];
    int index[2];
    DistinctKernel *distinct; /* NULL unless the options ask for distinct kernels */
} ScheduledKernel;

/* NULL if no schedule obeys the query and fits the chip. */
ScheduledKernel *scheduler_find(Scheduler *scheduler, const CostQuery *query, Error *error);
/* What a family is asked for the query. */
KernelRequest scheduler_request(const Scheduler *scheduler, const CostQuery *query);
/* reuse.c: as the build of the problem's family, but through the options' memo. */
bool scheduler_build(const Scheduler *scheduler, const Problem *problem,
                     const KernelRequest *request, BuiltKernel *built, Error *error);
/* The same for the options' judge, on a trial of one kernel for that problem. */
bool scheduler_time(const CompileOptions *options, Arena *scratch, const Problem *problem,
                    struct KernelTrial *trial);
/* The function by which the kernel level asks what a kernel costs. */
CostModel scheduler_costs(Scheduler *scheduler);
/* Once the schedules are final: no kernel may write over an input of which it loads more than each
 * tile, since another core may be writing the rest. */
void scheduler_limit_in_place(Scheduler *s, Plan *plan);

#endif
