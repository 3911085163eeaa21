/* Expert parallelism. Each chip holds an equal run of every stack of experts, and computes only the
 * pairs of a token and an expert that fall in its run. The other pairs count as zeros, which makes
 * a layer's result a partial sum. data.c and tensor.c then gather the tokens and add up the sums.
 */
#include "compiler/graph/shard/split.h"

typedef struct {
    const bool *is_last;
    Map renumbered; /* by the original indices */
} Experts;

static bool picks_experts(const Node *node) {
    return node_is(node, OP_Gather) && value_is_weight(node_input(node, 0)) &&
           input_shape(node, 0)->rank == 3 && node_int(node, "axis", 0) == 0 &&
           !node_input(node, 1)->constant;
}

bool node_is_expert_product(const Node *node) {
    return node_is(node, OP_MatMul) && picks_experts(node_input(node, 1)->producer);
}

/* A value is within a layer from its first product on, until its last. */
const bool *experts_find_last_products(Arena *scratch, const Graph *graph) {
    bool *is_within = arena_array(scratch, bool, graph->value_count);
    bool *is_last = arena_array(scratch, bool, graph->value_count);
    FOR_EACH_ITEM (node, &graph->nodes) {
        bool follows = false;
        FOR_EACH_ITEM (input, &node->inputs)
            follows |= is_within[input->id];
        bool is_product = node_is_expert_product(node);
        FOR_EACH_ITEM (output, &node->outputs) {
            is_last[output->id] = is_product && follows;
            is_within[output->id] = is_product != follows;
        }
    }
    return is_last;
}

static Value *add_map(Splitter *s, const char *owner, OperatorKind kind, DType type, Value *a,
                      Value *b, Value *c) {
    Value like = {.type = type};
    Value *result =
        shard_add_node(s->to.graph, owner, kind, (Value *[]){a, b, c}, c ? 3 : 2, &like, a->shape);
    result->name = result->producer->name;
    return result;
}

/* Counts the experts from the chip's own first, around to the one before it. The result is then
 * clamped to those that the chip holds. */
static Value *renumber(Splitter *s, const Node *gather, Value *indices, int64_t experts) {
    Graph *graph = s->to.graph;
    Map *known = &((Experts *)s->policy)->renumbered;
    Value *own = map_get_bytes(known, &indices->id, sizeof indices->id);
    if (own)
        return own;
    DType type = indices->type;
    Tensor firsts = tensor_of_zeros(graph->arena, type, (Shape){1, {s->group.size}});
    for (int member = 0; member < s->group.size; member++)
        tensor_set_int(&firsts, member, member * (experts / s->group.size));
    const Recipe *first = recipe_cut(graph->arena, recipe_of_tensor(graph->arena, &firsts),
                                     (AxisCut){0, 1, s->group});
    own = add_map(s, gather->name, OP_Sub, type, indices,
                  graph_constant(graph, "first_expert", first), NULL);
    Value *is_before =
        add_map(s, gather->name, OP_Less, DTYPE_BOOL, own, graph_scalar(graph, type, 0), NULL);
    Value *wrapped = add_map(s, gather->name, OP_Add, type, own,
                             graph_scalar(graph, type, (double)experts), NULL);
    own = add_map(s, gather->name, OP_Where, type, is_before, wrapped, own);
    int64_t last_held = experts / s->group.size - 1;
    own = add_map(s, gather->name, OP_Min, type, own, graph_scalar(graph, type, (double)last_held),
                  NULL);
    map_put_bytes(&s->scratch, known, &indices->id, sizeof indices->id, own);
    return own;
}

/* Appends the product, and zeroes the rows of the experts that other chips hold. */
static Value *mask_others(Splitter *s, Node *product) {
    Graph *graph = s->to.graph;
    const Node *gather = node_input(product, 1)->producer;
    Value *indices = node_input(node_input(gather, 1)->producer, 0);
    Value *held = graph_scalar(graph, indices->type, (double)input_shape(gather, 0)->dim[0]);
    Value *is_held = add_map(s, product->name, OP_Less, DTYPE_BOOL, indices, held, NULL);
    Shape rows = indices->shape;
    rows.dim[rows.rank++] = 1;
    rows.dim[rows.rank++] = 1;
    is_held = shard_add_node(graph, product->name, OP_Reshape,
                             (Value *[]){is_held, graph_shape(graph, &rows)}, 2, is_held, rows);
    vec_push(graph->arena, &graph->nodes, product);
    Value *result = node_output(product, 0);
    Value *operands[] = {is_held, result, graph_scalar(graph, result->type, 0)};
    return shard_add_node(graph, product->name, OP_Where, operands, 3, result, result->shape);
}

static Value *adapt(Splitter *s, Node *copy, const Node *original) {
    const Experts *experts = s->policy;
    if (picks_experts(original)) {
        int64_t count = input_shape(original, 0)->dim[0];
        copy->inputs.items[1] = renumber(s, copy, node_input(copy, 1), count);
        attr_set_int(s->arena, &copy->op.attrs, "whole_extent", count);
    }
    bool is_last = node_output(original, 0) && experts->is_last[node_output(original, 0)->id];
    return is_last ? mask_others(s, copy) : NULL;
}

static bool hold_own_experts(Splitter *s, const Experts *experts, Error *error) {
    int layers = 0;
    FOR_EACH_ITEM (node, &s->from->graph->nodes) {
        layers += node_output(node, 0) && experts->is_last[node_output(node, 0)->id];
        if (!picks_experts(node))
            continue;
        AxisCut cut = {0, 1, s->group};
        if (!splitter_can_cut(s, node_input(node, 0), cut))
            return refuse(error, "its %" PRId64 " experts do not divide among %d chips",
                          input_shape(node, 0)->dim[0], s->group.size);
        NodeCuts *cuts = s->values[node_output(node, 0)->id].cuts =
            node_cuts_whole(&s->scratch, node);
        cuts->inputs[0] = cut;
    }
    return layers > 0 || refuse(error, "it has no experts for ep to share out");
}

bool split_experts(Arena *arena, ChipGraph *shard, int ep, Error *error) {
    if (ep == 1)
        return true;
    Splitter s = splitter_start(arena, shard, (ChipGroup){ep, 1});
    Experts experts = {experts_find_last_products(&s.scratch, shard->graph)};
    s.policy = &experts;
    s.adapt = adapt;
    if (!hold_own_experts(&s, &experts, error)) {
        arena_free(&s.scratch);
        return false;
    }
    /* The same chips are a group of a later split, which counts their losses. */
    double loss_share = shard->loss_share;
    *shard = splitter_finish(&s);
    shard->loss_share = loss_share;
    return true;
}
