/* Takes a training step apart, so that only its forward pass need be split. The rest is a Backward
 * node for each weight, and the update: all that leads from the gradients to the outputs. */
#include "compiler/graph/shard/split.h"

/* By value id: whether these outputs rest on it, short of any Backward node. */
static const bool *find_needed(Arena *arena, const Graph *graph, int first, int end) {
    bool *is_needed = arena_array(arena, bool, graph->value_count);
    for (int i = first; i < end; i++)
        is_needed[graph->outputs.items[i]->id] = true;
    for (int at = graph->nodes.count - 1; at >= 0; at--) {
        const Node *node = graph->nodes.items[at];
        bool passes_on = false;
        FOR_EACH_ITEM (output, &node->outputs)
            passes_on |= is_needed[output->id] && !node_is(node, OP_Backward);
        FOR_EACH_ITEM (input, &node->inputs)
            is_needed[input->id] |= passes_on;
    }
    return is_needed;
}

static bool makes_any(const Node *node, const bool *is_needed) {
    bool makes = false;
    FOR_EACH_ITEM (output, &node->outputs)
        makes |= is_needed[output->id];
    return makes;
}

static void pass_on_owners(const TrainingStep *step) {
    FOR_EACH_ITEM (node, &step->update) {
        int owner = NO_WEIGHT;
        FOR_EACH_ITEM (input, &node->inputs)
            owner = (int)max_i64(owner, step->owner[input->id]);
        FOR_EACH_ITEM (output, &node->outputs)
            step->owner[output->id] = owner;
    }
}

/* A moment belongs to the weight whose gradient goes into its next value. */
static void find_owners(Arena *arena, TrainingStep *step) {
    const Graph *graph = step->graph;
    int *owner = step->owner = arena_array(arena, int, graph->value_count);
    for (int id = 0; id < graph->value_count; id++)
        owner[id] = NO_WEIGHT;
    for (int i = step->first_held; i < graph->inputs.count; i++)
        owner[graph->inputs.items[i]->id] = graph->inputs.items[i]->is_trained ? i : NO_WEIGHT;
    FOR_EACH_ITEM (node, &step->backward)
        owner[node_output(node, 0)->id] = owner[node_input(node, 2)->id];
    pass_on_owners(step);
    for (int i = graph->inputs.count - graph->updated_inputs; i < graph->inputs.count; i++)
        owner[graph->inputs.items[i]->id] =
            owner[graph->outputs.items[training_next_of(graph, i)]->id];
    pass_on_owners(step);
}

bool step_take_apart(Arena *arena, ChipGraph *shard, TrainingStep *step, Error *error) {
    Graph *forward = shard->graph;
    const Graph *graph = arena_copy(arena, forward, sizeof *forward);
    if (graph_has_collectives(graph))
        return refuse(error, "it has collectives of its own, so --train can spread it only by dp");
    *step = (TrainingStep){graph};
    while (!graph->inputs.items[step->first_held]->is_trained)
        step->first_held++;
    const bool *is_for_loss = find_needed(arena, graph, 0, 1);
    const bool *is_for_update = find_needed(arena, graph, 1, graph->outputs.count);
    for (int i = 0; i < step->first_held; i++) {
        if (is_for_update[graph->inputs.items[i]->id])
            return refuse(error, "it keeps running statistics of the batch, so an optimiser can "
                                 "spread it only by dp");
    }
    forward->nodes.items = arena_array(arena, Node *, graph->nodes.count);
    forward->nodes.count = 0;
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (makes_any(node, is_for_loss))
            forward->nodes.items[forward->nodes.count++] = node;
        if (makes_any(node, is_for_update))
            vec_push(arena, node_is(node, OP_Backward) ? &step->backward : &step->update, node);
    }
    forward->outputs.count = shard->outputs.count = 1;
    shard->loss_share = 1;
    find_owners(arena, step);
    return true;
}
