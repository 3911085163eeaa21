/* A mixture of experts. A router picks a few experts for each token, and their MLPs' results are
 * summed by the router's weights. The products are spelled as a MatMul with a Gather of the chosen
 * experts' matrices, which is standard ONNX. */
#include "compiler/front/llm/builder.h"

/* Both are [tokens, chosen]. */
typedef struct {
    Value *experts, *weights;
} Routing;

/* Zeroes the scores outside the best groups. A group's score is the sum of its two best. */
static Value *keep_best_groups(Llm *m, Value *scores) {
    const LlmExperts *experts = &m->config->experts;
    int64_t members = experts->count / experts->groups;
    Value *grouped = llm_reshape(m, scores, m->tokens, experts->groups, members);
    Value *best = llm_top_k(m, grouped, min_i64(members, 2), NULL);
    Value *totals = llm_op_int(m, OP_ReduceSum, "keepdims", 0, best, llm_ints(m, 2));
    Value *least = llm_top_k(m, totals, experts->chosen_groups, NULL);
    least = llm_slice(m, least, 1, experts->chosen_groups - 1, experts->chosen_groups);
    Value *is_kept = llm_op(m, OP_GreaterOrEqual, totals, least);
    is_kept = llm_reshape(m, is_kept, m->tokens, experts->groups, 1);
    Value *kept = llm_op(m, OP_Where, is_kept, grouped, llm_scalar(m, DTYPE_F32, 0));
    return llm_reshape(m, kept, m->tokens, experts->count);
}

/* The bias balances the load. It steers the choice, and is no part of the weights. */
static Routing route_by_groups(Llm *m, Value *logits) {
    const LlmExperts *experts = &m->config->experts;
    Value *bias = llm_weight(m, "e_score_correction_bias", LLM_SHAPE(experts->count));
    Value *scores = llm_op(m, OP_Sigmoid, logits);
    Value *biased = llm_op(m, OP_Add, scores, bias);
    if (experts->chosen_groups < experts->groups)
        biased = keep_best_groups(m, biased);
    Routing routing;
    llm_top_k(m, biased, experts->chosen, &routing.experts);
    routing.weights = llm_op_int(m, OP_GatherElements, "axis", 1, scores, routing.experts);
    return routing;
}

/* The router's values are few, and 16 bits would turn near ties between experts into ties. */
static void keep_in_float32(const Graph *graph, int first_node) {
    for (int i = first_node; i < graph->nodes.count; i++) {
        Value *result = node_output(graph->nodes.items[i], 0);
        result->is_wide = result->type == DTYPE_F32;
    }
}

static Routing route(Llm *m, Value *x) {
    const LlmExperts *experts = &m->config->experts;
    llm_enter(m, "mlp.gate");
    Value *router = llm_weight(m, "weight", LLM_SHAPE(experts->count, m->config->hidden));
    import_keep_float(m->importer, router);
    int first_node = m->importer->graph->nodes.count;
    Value *logits = llm_op_int(m, OP_Gemm, "transB", 1, x, router);
    Routing routing;
    if (experts->groups > 0) {
        routing = route_by_groups(m, logits);
    } else {
        Value *scores = llm_op(m, OP_Softmax, logits);
        routing.weights = llm_top_k(m, scores, experts->chosen, &routing.experts);
    }
    if (experts->normalises) {
        Value *total = llm_op(m, OP_ReduceSum, routing.weights, llm_ints(m, 1));
        routing.weights = llm_op(m, OP_Div, routing.weights, total);
    }
    if (experts->groups > 0)
        routing.weights =
            llm_op(m, OP_Mul, routing.weights, llm_scalar(m, DTYPE_F32, experts->scale));
    keep_in_float32(m->importer->graph, first_node);
    return routing;
}

/* Takes [tokens, 1 or chosen, 1, rows], and gives [tokens, chosen, 1, columns]. */
static Value *expert_product(Llm *m, ExpertMatrix matrix, Value *x, const Routing *routing,
                             int64_t columns) {
    Value *stack = llm_expert_weights(m, matrix, x->shape.dim[3], columns);
    return llm_op(m, OP_MatMul, x, llm_op(m, OP_Gather, stack, routing->experts));
}

Value *llm_experts(Llm *m, Value *x) {
    const LlmExperts *experts = &m->config->experts;
    int64_t hidden = m->config->hidden;
    Routing routing = route(m, x);
    llm_enter(m, "mlp.experts");
    Value *rows = llm_reshape(m, x, m->tokens, 1, 1, hidden);
    Value *gate = expert_product(m, EXPERT_GATE, rows, &routing, experts->width);
    Value *up = expert_product(m, EXPERT_UP, rows, &routing, experts->width);
    llm_enter(m, "mlp.experts.act_fn");
    Value *down = expert_product(m, EXPERT_DOWN, llm_gated(m, gate, up), &routing, hidden);

    llm_enter(m, "mlp.experts");
    Value *weights = llm_reshape(m, routing.weights, m->tokens, experts->chosen, 1, 1);
    Value *y = llm_op_int(m, OP_ReduceSum, "keepdims", 0, llm_op(m, OP_Mul, down, weights),
                          llm_ints(m, 1, 2));
    if (experts->shared == 0)
        return y;
    Value *shared = llm_mlp(m, "mlp.shared_experts", x, experts->shared * experts->width);
    llm_enter(m, "mlp.experts");
    return llm_op(m, OP_Add, y, shared);
}
