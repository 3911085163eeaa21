/* Sharding turns a model's graph into one graph for each stage of a pipeline. All the chips of a
 * stage run its graph, each on its own pieces of the inputs and constants, and collectives join
 * their work. docs/parallel.md describes each kind of parallelism. */
#ifndef COMPILER_GRAPH_SHARD_SHARD_H
#define COMPILER_GRAPH_SHARD_SHARD_H

#include "compiler/graph/model.h"
#include "isa/program.h"

typedef VEC(TensorPiece) TensorPieces;

typedef struct {
    Graph *graph;
    /* One for each of the graph's. `whole` counts among the model's inputs, or its outputs. */
    TensorPieces inputs, outputs;
    /* In training, the loss is this share of the sum of the first output over the chips and the
     * micro-batches. Otherwise it is 0. */
    double loss_share;
    bool has_pages;
} ChipGraph;

typedef struct {
    Parallelism parallelism; /* with no zeros */
    ChipGraph *stages;
    Strings notices;
} ShardedModel;

/* `micro_batch` counts samples, and may be 0. The graph is only read, and the result borrows from
 * it. A training step must be that of one chip, with no micro-batches. A split that does not suit
 * the model is ERROR_INPUT. `has_pages` is for a language model that was built with a paged cache.
 */
bool shard_model(Arena *arena, const Graph *graph, Parallelism parallelism, int64_t micro_batch,
                 bool has_pages, ShardedModel *sharded, Error *error);
/* Refuses a given table of such a model if it lists a page that lies apart from its sequence. */
bool shard_check_pages(const Model *model, const Parallelism *p, Error *error);
/* Sets `p->micro_batches`, unless the batch does not divide among the replicas and into those. */
bool shard_count_micro_batches(const Graph *graph, int64_t micro_batch, Parallelism *p,
                               Error *error);

bool graph_has_collectives(const Graph *graph);
/* A copy of the graph whose nodes are ordered so that other work runs beside its collectives. */
Graph *graph_ordered_for_overlap(Arena *arena, const Graph *graph);

/* ---- buckets.c ---- */

typedef VEC(ChipGroup) ChipGroups;
typedef struct GradientBucket GradientBucket;
typedef VEC(GradientBucket *) GradientBuckets;

/* Has a gradient summed over each of these groups in turn. Call it as soon as the gradient is made.
 */
void gradient_buckets_add(Graph *graph, GradientBuckets *buckets, Value **gradient,
                          ChipGroups replicas);
/* Replaces each gradient by its sum. */
void gradient_buckets_finish(Graph *graph, const GradientBuckets *buckets);

#endif
