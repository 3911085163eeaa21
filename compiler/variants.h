/* The ways of compiling a whole graph, among which simulation chooses if the graph is small. */
#ifndef COMPILER_VARIANTS_H
#define COMPILER_VARIANTS_H

#include "compiler/kernel/slice/slice.h"

/* A zeroed struct leaves every choice to the planner. */
typedef struct {
    unsigned dropped; /* a bit for each further Optimisation that is turned off */
    Slicing slicing;
    int64_t cores; /* unless 0, it is compiled as if the chip had only so many */
} Variant;

Variant variant_choose(Arena *arena, const Graph *graph, const Chip *chip,
                       const CompileOptions *options);

/* compiler.c. It settles the variant's slicing, if that was open. */
Program *compile_variant(Arena *arena, const Graph *graph, const Chip *whole,
                         const CompileOptions *asked, Variant *variant, Error *error);

#endif
