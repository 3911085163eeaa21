/* Applies the rules of compiler/vendor/rules.def to one kernel. */
#ifndef COMPILER_SCHEDULE_DRIVER_VENDOR_H
#define COMPILER_SCHEDULE_DRIVER_VENDOR_H

#include "compiler/kernel/problem/problem.h"
#include "compiler/vendor/rules.h"

/* The keys that the user has forced, with those that the rules then set. `sets_sizes` lets the
 * rules choose tiles and cores too. */
Schedule vendor_schedule(const CompileOptions *options, const Chip *chip, const Problem *problem,
                         const Schedule *forced, bool sets_sizes);
/* It has no words if the kernel has no prologue. `continues` says that earlier kernels have begun
 * the kernel's operator. */
Prologue vendor_prologue(const CompileOptions *options, const Problem *problem, bool continues);
/* An estimate of its time. */
int64_t vendor_prologue_cycles(const Chip *chip, Prologue prologue);

#endif
