/* Expands a graph of ONNX operators into a graph of the few primitives that kernels are made of.
 * docs/expansions.md says what each operator becomes. */
#ifndef COMPILER_KERNEL_EXPAND_EXPAND_H
#define COMPILER_KERNEL_EXPAND_EXPAND_H

#include "compiler/kernel/prim/prim.h"
#include "compiler/options.h"
#include "configs/chip.h"

/* `graph` has inferred shapes. The result has its inputs and outputs in order, lives in `arena` and
 * borrows from the graph. Errors name the node. */
PrimGraph *expand_graph(Arena *arena, const Graph *graph, const Chip *chip, Error *error);
/* The same, with a `prim_arena` that can be freed once the graph has been planned. */
PrimGraph *expand_graph_apart(Arena *arena, Arena *prim_arena, const Graph *graph, const Chip *chip,
                              const CompileOptions *options, Error *error);
/* Whether the AI Core computes in this type. A node with any other type runs on the AI CPU. */
bool expand_core_has_type(const Chip *chip, DType type);

#endif
