/* Tensor parallelism, as in Megatron-LM. A product with weights is split along K wherever its
 * operand can be computed in such pieces. That splits the products before it by columns, and
 * attention by heads. The embedding and the last product are split by columns, and gathered. In
 * training the chips instead exchange the last product's pieces, so each takes some rows' loss. */
#include "compiler/graph/shard/split.h"

static bool is_projection(const Node *node) {
    return (node_is(node, OP_Gemm) || node_is(node, OP_MatMul)) && !node->is_kept &&
           value_is_weight(node_input(node, 1)) && input_shape(node, 1)->rank == 2 &&
           !value_is_weight(node_input(node, 0));
}

static AxisCut cut_along_k(const Node *product, ChipGroup group) {
    int rank = input_shape(product, 0)->rank;
    return (AxisCut){node_int(product, "transA", 0) ? 0 : rank - 1, 1, group};
}

/* The weights are asked last, since the blocks of their scales may be all that stands in the way.
 */
static NodeCuts *cuts_along_k(Splitter *s, const Node *product, ChipGroup group) {
    AxisCut cut = cut_along_k(product, group);
    if (!splitter_can_cut(s, node_input(product, 0), cut))
        return NULL;
    NodeCuts *cuts = node_cuts_from_input(&s->scratch, product, 0, cut);
    return cuts && splitter_can_cut(s, node_input(product, 1), cuts->inputs[1]) ? cuts : NULL;
}

/* Whether some other count of chips could split it. */
static bool is_divisible(Splitter *s, const Node *product) {
    static const int primes[] = {2, 3, 5, 7, 11, 13};
    for (int i = 0; i < COUNT_OF(primes); i++) {
        if (splitter_can_cut(s, node_input(product, 0),
                             cut_along_k(product, (ChipGroup){primes[i], 1})))
            return true;
    }
    return false;
}

static void hold_by_columns(Splitter *s, const Node *node) {
    const Value *result = node_output(node, 0);
    AxisCut cut = {result->shape.rank - 1, 1, s->group};
    cut.is_padded = !cut_divides(cut, &result->shape);
    NodeCuts *cuts = node_cuts_from_output(&s->scratch, node, 0, cut);
    for (int i = 0; cuts && i < node->inputs.count; i++) {
        /* Only a weight can be padded. */
        if (is_cut(cuts->inputs[i]) && !value_is_weight(node_input(node, i)))
            return;
    }
    if (cuts) {
        s->values[result->id].home = cut;
        s->values[result->id].cuts = cuts;
    }
}

const Node *graph_find_embedding(const Graph *graph) {
    const Node *largest = NULL;
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (node_is(node, OP_Gather) && value_is_weight(node_input(node, 0)) &&
            input_shape(node, 0)->rank == 2 && node_int(node, "axis", 0) == 0 &&
            (!largest ||
             shape_elements(input_shape(node, 0)) > shape_elements(input_shape(largest, 0))))
            largest = node;
    }
    return largest;
}

/* Counts the products that are split along K. `head` is the last product, unless it is such a one.
 */
static bool split_products(Splitter *s, int ep, const Node **head, int *count, Error *error) {
    const Graph *graph = s->from->graph;
    const bool *is_last = experts_find_last_products(&s->scratch, graph);
    int holders = (int)min_i64(ep, s->group.size);
    FOR_EACH_ITEM (node, &graph->nodes) {
        bool is_of_experts = node_output(node, 0) && is_last[node_output(node, 0)->id];
        if (!is_of_experts && !is_projection(node))
            continue;
        /* The chips that hold other experts add their terms too. */
        ChipGroup group = is_of_experts ? (ChipGroup){s->group.size / holders, holders} : s->group;
        NodeCuts *cuts =
            group.size > 1 ? cuts_along_k(s, node, group) : node_cuts_whole(&s->scratch, node);
        if (!cuts && (is_of_experts || is_divisible(s, node)))
            return refuse(error,
                          "the heads or the columns that '%s' takes do not divide among %d chips",
                          node->name, group.size);
        if (cuts)
            cuts->is_partial = true;
        s->values[node_output(node, 0)->id].cuts = cuts;
        *head = cuts ? NULL : node;
        *count += cuts != NULL;
    }
    return true;
}

bool split_tensors(Arena *arena, ChipGraph *shard, int tp, int ep, Error *error) {
    if (tp == 1)
        return true;
    Splitter s = splitter_start(arena, shard, (ChipGroup){tp, 1});
    s.outputs_follow_uses = true;
    const Node *embedding = graph_find_embedding(shard->graph);
    if (embedding)
        s.values[node_output(embedding, 0)->id].stays_whole = true;
    const Node *head = NULL;
    int count = 0;
    if (!split_products(&s, ep, &head, &count, error) ||
        (count == 0 && !refuse(error, "it has no product with weights that tp could split"))) {
        arena_free(&s.scratch);
        return false;
    }
    if (head)
        hold_by_columns(&s, head);
    const Value *logits = head ? node_output(head, 0) : NULL;
    if (logits && shard->loss_share > 0 && is_cut(s.values[logits->id].home) &&
        logits->shape.dim[0] % tp == 0)
        splitter_follow_cut(&s, logits, (AxisCut){0, 1, s.group});
    /* A trained table that the head shares is held whole, so its rows need no gathering. */
    const Value *table = embedding ? node_input(embedding, 0) : NULL;
    if (table && !(table->is_trained && s.values[table->id].uses > 1))
        hold_by_columns(&s, embedding);
    *shard = splitter_finish(&s);
    return true;
}
