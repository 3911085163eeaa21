/* A model that is trained. Its graph is one whole step: the forward pass, the loss, a Backward node
 * for each weight, and the optimiser. The weights and the optimiser's state are inputs that follow
 * the model's own. docs/training.md lists the inputs and the outputs. */
#ifndef COMPILER_GRAPH_TRAINING_TRAINING_H
#define COMPILER_GRAPH_TRAINING_TRAINING_H

#include "compiler/graph/graph.h"

typedef enum {
    TRAIN_OFF,
    TRAIN_GRADIENTS,
    TRAIN_SGD,
    TRAIN_ADAMW,
} TrainMode;

typedef enum {
    LOSS_USUAL, /* cross-entropy for a language model's config, and otherwise squares */
    LOSS_SQUARES,
    LOSS_CROSS_ENTROPY,
} Loss;

/* Zeros give the defaults. */
typedef struct {
    TrainMode mode;
    Loss loss;
    double learning_rate;
    double loss_scale;
    int64_t micro_batch;
    bool recomputes;
} TrainOptions;

/* A weight that has a gradient, by its places among the graph's inputs and outputs. */
typedef struct {
    int input;
    int output;     /* its gradient; or under an optimiser, its next value */
    int moments[2]; /* inputs: SGD has the first, and AdamW both */
} TrainedWeight;

typedef struct {
    TrainMode mode;
    double learning_rate;
    int first_held; /* the inputs from here on are weights and state */
    int64_t tokens; /* as graph_tokens gives for the forward pass */
    VEC(TrainedWeight) weights;
} Training;

/* The output that holds the next value of a weight or of an optimiser's state. */
static inline int training_next_of(const Graph *graph, int input) {
    return graph->outputs.count - (graph->inputs.count - input);
}

/* ---- parts.c ---- */

bool graph_is_training_step(const Graph *graph);
/* The graph without the nodes that need a gradient. It shares all else with `graph`. An output that
 * needs one is replaced by the first output, which is the loss. */
Graph training_forward_part(Arena *arena, const Graph *graph);
/* Marks what stays in float32 at any precision: master weights, statistics, the loss, the weights'
 * gradients and the optimiser. It comes after all other marking, which would spread from these. */
void training_widen(const Graph *graph, const Training *training);

/* ---- doubles.c ---- */

/* Changes the graph in place, so that the reference interpreter computes every float in float64. */
void graph_make_doubles(const Graph *graph);

#endif
