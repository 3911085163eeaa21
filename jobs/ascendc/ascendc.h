/* Ascend C as a workload. The user's C++ compiler builds the kernel against api/ascendc, the kernel
 * runs in child processes, and their calls go to a KernelBuilder. */
#ifndef JOBS_ASCENDC_ASCENDC_H
#define JOBS_ASCENDC_ASCENDC_H

#include "jobs/context.h"

/* Records the kernel for this chip, with the context's options. The program is not verified yet. */
Program *ascendc_record(VinciContext *context, const char *path, const Chip *chip,
                        const GivenInputs *given, Names *notices);

/* Whether a --dim of this name would set a tiling field, a parameter or a macro of the kernel. */
bool ascendc_has_key(Arena *scratch, const Settings *settings, const char *path, const char *name);

/* A hash of the kernel's file, the headers that it may include, and the files that --arg names. */
uint64_t ascendc_hash_sources(Arena *scratch, const Settings *settings, const char *path);

#endif
