/* Slicing runs a stretch of layers on one part of the batch, or on one band of rows, at a time.
 * What passes between the layers is then small enough to stay in L2.
 *
 * It rewrites the graph of primitives, so the planner sees only smaller layers. Equal slices have
 * equal problems and share their code, and the memory plan gives them the same addresses. */
#ifndef COMPILER_KERNEL_SLICE_SLICE_H
#define COMPILER_KERNEL_SLICE_SLICE_H

#include "compiler/kernel/propose/planner.h"

/* The plan without forced or tuned schedules, and without a log. NULL if there is none. */
const Plan *plan_trial(const PlanRequest *request, const PrimGraph *prims);

/* ---- Along which axis each value is cut (splits.c) ---- */

typedef enum {
    BY_BATCH,
    BY_ROWS, /* of an image or of a matrix */
    SPLIT_KINDS,
} SplitKind;

/* The dimension that is cut. A reshape may have merged it with others, so it is a factor of an
 * axis, with `outer` elements outside it. With an extent of 0 the value is not cut. */
typedef struct {
    int axis;
    int64_t outer, extent;
} Split;

/* Both tables are indexed by a prim's id. */
typedef struct {
    const PrimGraph *graph;
    Fusion fusion;
    Split *of;
    int *earliest; /* a stretch that holds this prim starts here or later */
} Splits;

Splits splits_find(Arena *arena, const PrimGraph *graph, Fusion fusion, SplitKind kind);
/* How an operand must be cut for the prim to be cut as `split`. False if the prim cannot be. */
bool split_of_operand(const Prim *prim, Split split, int operand, Split *needed);
/* Whether a piece of the prim needs rows of its input beyond its own: a halo. */
bool split_slides(const Prim *prim, Split split);
/* Whether the prim is made piece by piece, in a stretch that also holds its inputs. */
bool splits_computes(const Splits *splits, const Prim *prim);
int64_t splits_batch(const PrimGraph *graph);

static inline bool split_equal(Split a, Split b) {
    return a.axis == b.axis && a.outer == b.outer && a.extent == b.extent;
}

/* ---- Rewriting the graph (rewrite.c) ---- */

/* The prims from `first` up to `end`, in so many parts of the batch and bands of rows. */
typedef struct {
    int first, end;
    int64_t parts[SPLIT_KINDS];
} Stretch;

typedef VEC(Stretch) Stretches;

static inline int64_t stretch_slices(const Stretch *stretch) {
    return stretch->parts[BY_BATCH] * stretch->parts[BY_ROWS];
}

/* What a prim of a sliced graph stands for. */
typedef struct {
    int id;         /* of a prim of the original graph */
    int64_t slices; /* how many slices like its own */
} Origin;

typedef struct {
    PrimGraph *graph;
    VEC(Origin) origin; /* by prim */
} SlicedGraph;

/* `splits` has an entry for each SplitKind. The stretches are in order. A sample is for costing
 * only: it has the first few slices of a stretch, and fills the rest of its results with zeros. */
SlicedGraph slice_graph(Arena *arena, const Splits *splits, const Chip *chip,
                        const Stretches *stretches, bool is_sample);

/* ---- Finding the stretches that are worth planning (screen.c) ---- */

/* `whole` is the plan without slices. */
Stretches slices_screen(Arena *arena, const Splits *splits, const PlanRequest *request,
                        const Plan *whole);
/* The stretch with the next larger count of slices if `step` is 1, and the next smaller if -1. It
 * is unchanged if there is no such count. */
Stretch stretch_neighbour(int64_t batch, Stretch stretch, int step);

/* ---- Choosing (choose.c) ---- */

/* The stretches that are worth slicing, if any are, each with its count of slices. */
typedef struct {
    bool is_settled;
    bool is_taken; /* otherwise the model is better whole after all */
    int64_t batch;
    Stretches stretches;
} Slicing;

/* Whether a tensor of this many elements could give a reason to slice. */
bool slices_may_help(const Chip *chip, int64_t elements, DType type);
/* Slices the graph, after settling the slicing by estimate if it is not yet settled. */
const PrimGraph *slices_apply(const PlanRequest *request, const PrimGraph *prims, Slicing *slicing);
/* Drops each line that repeats an earlier one but for the numbers of its slices. */
void slices_thin_log(Arena *scratch, CompileLog *log);

#endif
