/* The options that make a model's products narrow or sparse, and the recipes that round and prune
 * their weights. A recipe reads no weight until values are needed, as a timing-only run requires.
 */
#ifndef COMPILER_GRAPH_PRECISION_NARROW_H
#define COMPILER_GRAPH_PRECISION_NARROW_H

#include "compiler/graph/graph.h"

typedef enum {
    NARROW_UNSET,
    NARROW_FLOAT,
    NARROW_INT8,
    NARROW_INT4,
    NARROW_FP8,
    NARROW_MXFP4,
} NarrowType;

enum {
    SHORTEST_GROUP = 16,
    MX_GROUP = 32,   /* elements that share a scale in the microscaling formats */
    SPARSE_RUN = 4,  /* of every run of this many weights along K... */
    SPARSE_KEPT = 2, /* ...this many are kept */
};

/* A zeroed struct changes nothing. */
typedef struct {
    NarrowType weights, activations;
    int64_t group; /* weights along K that share a scale; 0 for all of them */
    bool is_sparse;
    NarrowType cache; /* of a language model's keys and values */
} NarrowOptions;

/* Fills in what the options leave open, and refuses those that contradict each other. */
bool narrow_settle(NarrowOptions *options, Error *error);
/* "int4, with a scale for each 128" */
const char *narrow_describe(Arena *arena, const NarrowOptions *options);
/* The type of the tensor that holds such values; int4 is held as int8. NONE for floats. */
DType narrow_holder(NarrowType type);
/* The greatest magnitude to which values are scaled. */
double narrow_largest(NarrowType type);

/* A weight is its step, less the zero point of its group, times the scale of its group. */
typedef struct {
    const Recipe *steps, *scales;
    const Recipe *zero_points; /* or NULL */
    int64_t group;
    bool has_4_bits;     /* the steps are int8 that would fit in int4 */
    const Recipe *order; /* unless NULL, the place along K that each of the steps stands for */
} RoundedWeights;

/* The attributes of a QuantizeLinear or a DequantizeLinear with groups along K. */
Attrs narrow_group_attributes(Arena *arena, int k_axis, int64_t group, DType result);
/* Symmetric rounding to the nearest step. The options must be settled. */
RoundedWeights narrow_round(Graph *graph, const Recipe *weights, int k_axis,
                            const NarrowOptions *options);

/* The largest weights of each run, and their int64 places in it. In both, K has become two axes:
 * the runs, and the weights that are kept. */
typedef struct {
    const Recipe *weights, *places;
} KeptWeights;

KeptWeights narrow_keep_largest(Arena *arena, const Recipe *weights, int k_axis);
/* The weights, with zeros in place of those that are not kept. */
const Recipe *narrow_prune(Graph *graph, const Recipe *weights, int k_axis);

#endif
