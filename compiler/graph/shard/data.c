/* Data parallelism, and micro-batches. The batch is the first axis of the first input, and its cut
 * follows the values forwards. A node that mixes samples gets whole operands, and runs on every
 * chip.
 */
#include "compiler/graph/shard/split.h"

const Value *graph_batch_input(const Graph *graph) {
    FOR_EACH_ITEM (input, &graph->inputs) {
        if (!input->constant)
            return input->shape.rank > 0 ? input : NULL;
    }
    return NULL;
}

/* After a node that mixes samples, a result that still has the batch's axis is divided again. */
static void divide_again(Splitter *s, const Node *node, const Value *input) {
    AxisCut cut = s->values[input->id].home;
    FOR_EACH_ITEM (output, &node->outputs) {
        if (!output->counted_axes && cut.axis < output->shape.rank &&
            output->shape.dim[cut.axis] == input->shape.dim[cut.axis])
            s->values[output->id].home = cut;
    }
}

static void hold_results(Splitter *s, const Node *node, NodeCuts *cuts) {
    for (int k = 0; k < node->outputs.count; k++) {
        if (!node_output(node, k))
            continue;
        s->values[node_output(node, k)->id].home = cuts->outputs[k];
        s->values[node_output(node, k)->id].cuts = cuts;
    }
}

static void follow_node(Splitter *s, const Node *node) {
    if (node_output(node, 0) && s->values[node_output(node, 0)->id].stays_whole)
        return;
    NodeCuts *of_pages = pages_cuts_by_sequences(s, node, (AxisCut){0, 1, s->group});
    if (of_pages) {
        hold_results(s, node, of_pages);
        return;
    }
    for (int i = 0; i < node->inputs.count; i++) {
        const Value *input = node_input(node, i);
        if (!input || !is_cut(s->values[input->id].home))
            continue;
        NodeCuts *cuts = node_cuts_from_input(&s->scratch, node, i, s->values[input->id].home);
        if (cuts)
            hold_results(s, node, cuts);
        else
            divide_again(s, node, input);
        return;
    }
}

void splitter_follow_cut(Splitter *s, const Value *value, AxisCut cut) {
    AxisCut home = s->values[value->id].home;
    s->values[value->id].home = cut;
    FOR_EACH_ITEM (node, &s->from->graph->nodes)
        follow_node(s, node);
    s->values[value->id].home = is_cut(home) ? home : cut;
}

/* The tokens that a layer of experts takes: what its first product's operand is a reshape of. */
static const Value *tokens_of(const Node *product) {
    const Value *x = node_input(product, 0);
    while (x->producer && operator_has(x->producer->op.kind, RESHAPES))
        x = node_input(x->producer, 0);
    return x;
}

/* Marks the nodes from the layer's tokens to the sum that ends it, which takes in the router. Only
 * the tokens then need gathering. */
static void keep_layer_whole(Splitter *s, int last_product) {
    Node *const *nodes = s->from->graph->nodes.items;
    int end = last_product;
    const Value *result = node_output(nodes[end], 0);
    for (int at = end + 1; at < s->from->graph->nodes.count && !node_is(nodes[end], OP_ReduceSum);
         at++) {
        for (int i = 0; i < nodes[at]->inputs.count; i++)
            end = node_input(nodes[at], i) == result ? at : end;
        result = node_output(nodes[end], 0);
    }
    end = node_is(nodes[end], OP_ReduceSum) ? end : last_product;
    s->values[node_output(nodes[end], 0)->id].is_marked = true;
    const Value *tokens = NULL;
    for (int at = end; at >= 0 && !(tokens && tokens->producer == nodes[at]); at--) {
        bool is_part = false;
        FOR_EACH_ITEM (output, &nodes[at]->outputs)
            is_part |= s->values[output->id].is_marked;
        if (!is_part)
            continue;
        FOR_EACH_ITEM (output, &nodes[at]->outputs)
            s->values[output->id].stays_whole = true;
        FOR_EACH_ITEM (input, &nodes[at]->inputs)
            s->values[input->id].is_marked = true;
        tokens =
            at != last_product && node_is_expert_product(nodes[at]) ? tokens_of(nodes[at]) : tokens;
    }
    for (int id = 0; id < s->from->graph->value_count; id++)
        s->values[id].is_marked = false;
}

static void keep_experts_whole(Splitter *s) {
    const Graph *graph = s->from->graph;
    const bool *is_last = experts_find_last_products(&s->scratch, graph);
    for (int at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        if (!node_output(node, 0) || !is_last[node_output(node, 0)->id])
            continue;
        keep_layer_whole(s, at);
        NodeCuts *cuts = s->values[node_output(node, 0)->id].cuts =
            node_cuts_whole(&s->scratch, node);
        cuts->is_partial = true;
    }
}

void split_batch(Arena *arena, ChipGraph *shard, ChipGroup group, bool keeps_experts_whole,
                 const Node **mixer) {
    const Graph *graph = shard->graph;
    const Value *first = graph_batch_input(graph);
    AxisCut batch = {0, 1, group};
    if (group.size == 1 || !first || !cut_divides(batch, &first->shape))
        return;
    Splitter s = splitter_start(arena, shard, group);
    if (keeps_experts_whole)
        keep_experts_whole(&s);
    splitter_follow_cut(&s, first, batch);
    for (int i = 0; i < graph->outputs.count; i++) {
        const Value *output = graph->outputs.items[i];
        const ValueSplit *split = &s.values[output->id];
        bool has_batch = output->shape.rank > 0 && output->shape.dim[0] == first->shape.dim[0];
        /* An output may rest on other inputs alone. */
        if (split->cuts || (has_batch && splitter_can_cut(&s, output, batch)))
            s.output_cuts[i] = split->cuts ? split->home : batch;
    }
    *shard = splitter_finish(&s);
    *mixer = s.mixer ? s.mixer : *mixer;
}
