/* The distinct kernels of a program, for tuning. Each can be rebuilt alone under any schedule, and
 * its winner stored as a tuned schedule. These functions only read the kernel, so several threads
 * may call them at once. */
#ifndef COMPILER_SCHEDULE_DRIVER_DISTINCT_H
#define COMPILER_SCHEDULE_DRIVER_DISTINCT_H

#include "compiler/kernel/problem/problem.h"
#include "compiler/schedule/search.h"

/* The family that serves a kind of problem. */
const FamilySearch *family_search(ProblemKind kind);

typedef struct {
    KernelIdentity identity;
    const Problem *problem;
    Names tasks;     /* the tasks that run it, in order */
    Schedule forced; /* by the user */
    Schedule schedule;
    /* At its first task: in a run that starts with an empty L2, and with the inputs in L2. */
    Residency cold, warm;
    BackEnd *back_end;
    TargetLibrary target;
} DistinctKernel;

typedef struct DistinctKernels {
    DistinctKernel **items;
    int count, capacity;
} DistinctKernels;

/* Schedules to use in place of the compiler's choices, by chip and kernel. */
typedef struct TunedSchedules {
    Map schedules;
    uint64_t hash; /* of all the schedules, for the compile cache */
} TunedSchedules;

/* A hash of all of a chip's parameters but its name. What was tuned for a library is kept apart,
 * since it may be slower than the default without one. */
const char *tuned_chip_key(Arena *arena, const Chip *chip, TargetLibrary target);
void tuned_put(Arena *arena, TunedSchedules *tuned, const char *chip_key,
               const KernelIdentity *identity, const Schedule *schedule);
/* The schedule of this kernel, or else of a kernel that differs only in its details; or NULL. */
const Schedule *tuned_find(Arena *scratch, const TunedSchedules *tuned, const char *chip_key,
                           const KernelIdentity *identity);

/* The conditions under which a kernel's schedules are listed and built. */
typedef struct {
    const Chip *chip;
    const DistinctKernel *kernel;
    bool is_warm;
} KernelSetting;

/* At most `most` schedules that obey what the user forced, by rising estimate. They are the best of
 * the compiler's own list; with `exhaustive`, a seeded sample of the rest and of the power-of-two
 * grid makes up four fifths. `total` gets the number of schedules that they were taken from. */
Candidates distinct_candidates(Arena *arena, const KernelSetting *setting, bool exhaustive,
                               int most, int *total);

/* Completes `forced` as a compile would, and builds it. */
bool distinct_build(Arena *arena, const KernelSetting *setting, const Schedule *forced,
                    BuiltKernel *built, Error *error);

/* A program that has only the kernel's first task, as `built`, among the tensors of `whole`. */
Program distinct_alone(Arena *arena, const Program *whole, int task, const DistinctKernel *kernel,
                       const BuiltKernel *built);
/* The code of a built kernel, as a program holds it. */
Kernel distinct_code(const char *name, Family family, const BuiltKernel *built);

#endif
