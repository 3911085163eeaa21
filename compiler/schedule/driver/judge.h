/* Simulation ranks the schedules that estimates cannot separate. The compiler never includes the
 * simulator, so a job hands it a judge, in CompileOptions. */
#ifndef COMPILER_SCHEDULE_DRIVER_JUDGE_H
#define COMPILER_SCHEDULE_DRIVER_JUDGE_H

#include "compiler/schedule/driver/scheduler.h"

/* One simulation of one kernel, or of a small program. */
typedef struct KernelTrial {
    Program program;     /* on one stream */
    Residency residency; /* of its first task */
    int64_t instruction_limit;
    /* The judge sets these. */
    int64_t cycles, instructions, l2_lines;
} KernelTrial;

/* Gives the plan's costly kernels the quickest schedules that the judge finds. The plan keeps its
 * kernels and their order. */
void judge_plan(Scheduler *scheduler, Plan *plan);
/* Scales the tasks' estimates by what the judge found. Call it after every choice that rests on
 * estimates, so that a forced schedule, which is not judged, leads to the same choices. */
void judge_correct_estimates(const Scheduler *scheduler, Program *program);
/* As scheduler_costs, but it can also simulate, unless the options forbid that. */
CostModel judge_costs(Scheduler *scheduler);
/* Simulates a whole program, from a cold L2. The cycles are 0 if the program is too long to be
 * worth simulating, or if it is not all kernels. */
KernelTrial judge_small_program(Arena *scratch, KernelJudge *judge, const Program *program);

/* The choice of one kernel's schedule. */
typedef struct {
    const CompileOptions *options; /* for the judge and the memo */
    const Plan *plan;
    const PlanKernel *kernel;
    KernelRequest request;
    const BuiltKernel *planned; /* the choice by estimate */
    double budget;       /* instructions to simulate, if the kernel is far from its roofline */
    double roofline;     /* cycles that no schedule beats */
    double least_budget; /* however near it is */
} Contest;

/* Whether contest_winner could afford any trial. */
bool contest_has_budget(const Contest *contest);
/* The winner's estimate is its judged cycles, or 0 if the budget allowed no trial. It allocates
 * only in the request's scratch arena. */
Candidate contest_winner(const Contest *contest);
/* The cycles of the planned schedule alone, or 0 likewise. The effort is added to `spent`. */
int64_t contest_planned_cycles(const Contest *contest, double *spent);

#endif
