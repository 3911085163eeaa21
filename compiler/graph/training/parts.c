/* Tells the parts of a training step apart. Each function is one sweep over the nodes, and works on
 * the graph as imported or as simplified. */
#include "compiler/graph/training/training.h"

#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"

bool graph_is_training_step(const Graph *graph) {
    FOR_EACH_ITEM (input, &graph->inputs) {
        if (input->is_trained)
            return true;
    }
    return false;
}

Graph training_forward_part(Arena *arena, const Graph *graph) {
    Graph part = *graph;
    part.nodes.items = arena_array(arena, Node *, graph->nodes.count);
    part.nodes.count = 0;
    bool *needs_gradient = arena_array(arena, bool, graph->value_count);
    FOR_EACH_ITEM (node, &graph->nodes) {
        bool needs = node_is(node, OP_Backward);
        FOR_EACH_ITEM (input, &node->inputs)
            needs |= needs_gradient[input->id];
        FOR_EACH_ITEM (output, &node->outputs)
            needs_gradient[output->id] = needs;
        if (!needs)
            part.nodes.items[part.nodes.count++] = node;
    }
    vec_unshare(arena, &part.outputs);
    for (int i = 0; i < part.outputs.count; i++) {
        if (needs_gradient[part.outputs.items[i]->id])
            part.outputs.items[i] = part.outputs.items[0];
    }
    return part;
}

static void widen(const Values *values, bool only_constants) {
    FOR_EACH_ITEM (value, values)
        value->is_wide |= value->type == DTYPE_F32 && (value->constant || !only_constants);
}

static bool starts_wide_values(const Node *node) {
    return node_is(node, OP_Backward) || node_is(node, OP_ReduceMean) ||
           node_is(node, OP_ReduceSum) || node_is(node, OP_ReduceSumSquare);
}

/* A value that is made from wide ones alone is wide, unless the cube makes it. So is a number. */
static bool keeps_values_wide(const Node *node) {
    bool has_wide = false;
    bool has_narrow = false;
    bool has_tensor = false;
    FOR_EACH_ITEM (input, &node->inputs) {
        has_wide |= input->is_wide && !input->constant;
        has_narrow |= input->type == DTYPE_F32 && !input->is_wide && !input->constant;
    }
    FOR_EACH_ITEM (output, &node->outputs)
        has_tensor |= shape_elements(&output->shape) > 1;
    return node->row->hints.engine != RUNS_ON_CUBE && (!has_tensor || (has_wide && !has_narrow));
}

void training_widen(const Graph *graph, const Training *training) {
    if (training->mode == TRAIN_OFF)
        return;
    for (int i = training->first_held; i < graph->inputs.count; i++) {
        Value *held = graph->inputs.items[i];
        held->is_wide |=
            held->type == DTYPE_F32 && (training->mode != TRAIN_GRADIENTS || held->shape.rank == 0);
    }
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (!starts_wide_values(node) && !keeps_values_wide(node))
            continue;
        node->is_wide = true;
        widen(&node->inputs, true);
        widen(&node->outputs, false);
    }
    widen(&graph->outputs, false);
}
