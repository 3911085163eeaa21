/* Checks a split against the model, and applies each kind of parallelism in turn. */
#include "compiler/graph/shard/split.h"

static ChipGraph shard_of_graph(Arena *arena, const Graph *graph) {
    ChipGraph shard = {arena_copy(arena, graph, sizeof *graph)};
    for (int i = 0; i < graph->inputs.count; i++)
        vec_push(arena, &shard.inputs, (TensorPiece){i});
    for (int i = 0; i < graph->outputs.count; i++)
        vec_push(arena, &shard.outputs, (TensorPiece){i});
    return shard;
}

static bool check_graph(const Graph *graph, const Parallelism *p, Error *error) {
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (node->directives)
            return refuse(error, "'%s' has a schedule of its own, for its whole shape", node->name);
        if ((node->control || node->has_counts) && (p->pp > 1 || p->micro_batches > 1))
            return refuse(
                error, "data decide the course or the sizes of '%s', so it cannot be in a pipeline",
                node->name);
    }
    return true;
}

bool shard_count_micro_batches(const Graph *graph, int64_t micro_batch, Parallelism *p,
                               Error *error) {
    const Value *first = graph_batch_input(graph);
    int64_t batch = first ? first->shape.dim[0] : 0;
    if (p->dp == 1 && micro_batch == 0)
        return true;
    if (batch == 0)
        return refuse(error, "its first input has no batch to divide");
    if (batch % p->dp != 0)
        return refuse(error, "its batch of %" PRId64 " does not divide among %d replicas", batch,
                      p->dp);
    batch /= p->dp;
    if (micro_batch > 0 && micro_batch < batch && batch % micro_batch != 0)
        return refuse(error,
                      "a replica's batch of %" PRId64
                      " does not divide into micro-batches of %" PRId64,
                      batch, micro_batch);
    p->micro_batches = (int)min_i64(micro_batch > 0 ? ceil_div(batch, micro_batch) : 1, INT32_MAX);
    return parallelism_verify(p, error);
}

static bool check_expert_groups(const Parallelism *p, Error *error) {
    if (p->tp * p->dp % p->ep != 0)
        return refuse(error, "ep=%d does not divide tp x dp, which is %d", p->ep, p->tp * p->dp);
    return p->ep % p->tp == 0 || p->tp % p->ep == 0 ||
           refuse(error, "neither of tp=%d and ep=%d divides the other", p->tp, p->ep);
}

/* The replicas that share out one set of experts are divided last, and gather their tokens. */
static void split_replicas(Arena *arena, ChipGraph *shard, const Parallelism *p, Strings *notices) {
    int sharers = (int)max_i64(p->ep / p->tp, 1);
    const Node *mixer = NULL;
    split_batch(arena, shard, (ChipGroup){p->dp / sharers, p->tp * sharers}, false, &mixer);
    split_batch(arena, shard, (ChipGroup){sharers, p->tp}, true, &mixer);
    if (mixer)
        vec_push(
            arena, notices,
            arena_printf(
                arena,
                "'%.200s' (%s) needs the whole batch, so the replicas gather it and each runs it",
                mixer->name, mixer->op.name));
}

bool shard_model(Arena *arena, const Graph *graph, Parallelism parallelism, int64_t micro_batch,
                 bool has_pages, ShardedModel *sharded, Error *error) {
    *sharded = (ShardedModel){parallelism_filled(parallelism)};
    Parallelism *p = &sharded->parallelism;
    if (!parallelism_verify(p, error) || !check_expert_groups(p, error) ||
        !shard_count_micro_batches(graph, micro_batch, p, error) || !check_graph(graph, p, error))
        return false;
    ChipGraph shard = shard_of_graph(arena, graph);
    shard.has_pages = has_pages;
    TrainingStep step;
    bool trains = graph_is_training_step(graph);
    if (trains && !step_take_apart(arena, &shard, &step, error))
        return false;
    const Node *mixer = NULL;
    split_batch(arena, &shard, (ChipGroup){p->micro_batches, BY_MICRO_BATCH}, false, &mixer);
    if (mixer)
        return refuse(error, "'%s' (%s) needs the whole batch, so it cannot take micro-batches",
                      mixer->name, mixer->op.name);
    if (!split_experts(arena, &shard, p->ep, error))
        return false;
    split_replicas(arena, &shard, p, &sharded->notices);
    if (!split_tensors(arena, &shard, p->tp, p->ep, error))
        return false;
    if (has_pages)
        pages_make_indices_local(&shard, graph_batch_input(graph)->shape.dim[0]);
    sharded->stages = split_stages(arena, &shard, trains ? &step : NULL, *p, error);
    for (int stage = 0; sharded->stages && stage < p->pp; stage++) {
        if (!graph_verify(sharded->stages[stage].graph, error))
            return error_at(error, "after sharding");
    }
    return sharded->stages != NULL;
}
