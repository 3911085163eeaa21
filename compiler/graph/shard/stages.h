/* The last step of sharding makes a graph for each stage of the pipeline, which may be the only
 * one. stages.c says which stage runs which node, stage_graph.c copies those nodes for each
 * micro-batch, and train.c puts a training step around the copies. */
#ifndef COMPILER_GRAPH_SHARD_STAGES_H
#define COMPILER_GRAPH_SHARD_STAGES_H

#include "compiler/graph/shard/split.h"

enum {
    ANY_STAGE = -1
};

/* A value that one stage makes and a later stage reads. */
typedef struct {
    const Value *value;
    int from, to;
} Crossing;

typedef struct {
    Arena *arena;
    Arena scratch;
    const ChipGraph *whole;
    Parallelism parallelism;
    int *stage_of_node;   /* by position */
    int *stage_of_value;  /* by id */
    const bool **members; /* by stage and position: whether the stage runs the node */
    const bool **reads;   /* by stage and id: whether the stage needs the value */
    VEC(Crossing) crossings;
    Map tags; /* of the messages so far */
} Pipeline;

/* A stage whose graph is being built. */
typedef struct {
    Pipeline *pipeline;
    int number;
    ChipGraph *shard;
    Graph *graph;
    Value **copies;       /* by micro-batch, and then by id */
    Node **firsts;        /* by position: the node's copy for the first micro-batch */
    const Node *sends[2]; /* the latest, and the one before it */
} Stage;

/* Identifies what a Send gives to a Receive. */
typedef struct {
    int from, to;
    int micro_batch; /* for the gradient of a weight, the count of micro-batches */
    int value;       /* the id of the forward value, or the position of the weight */
} Message;

static inline int stage_of_output(const Pipeline *p, const Value *output) {
    return p->stage_of_value[output->id] == ANY_STAGE ? 0 : p->stage_of_value[output->id];
}

/* ---- stage_graph.c ---- */

Stage stage_start(Pipeline *p, int number, ChipGraph *shard);
/* Where the stage keeps its copy of a value. The copy is NULL until it is made. */
Value **stage_copy(const Stage *stage, int micro_batch, const Value *value);
/* The same copy. A constant, an input or an earlier stage's result is made when first needed. */
Value *stage_operand(Stage *stage, int micro_batch, const Value *value);
void stage_add_input(const Stage *stage, Value *input, TensorPiece piece);
void stage_add_output(const Stage *stage, Value *output, TensorPiece piece);

void stage_send(Stage *stage, Message message, Value *value);
Value *stage_receive(Stage *stage, Message message, const Value *like);

/* Appends the stage's nodes for one micro-batch, and sends on what later stages need. */
void stage_add_forward_pass(Stage *stage, int micro_batch);
/* Builds the whole stage, for a model that is not trained. */
void stage_build_inference(Stage *stage);

/* ---- train.c ---- */

void stage_build_training(Stage *stage, const TrainingStep *step);

#endif
