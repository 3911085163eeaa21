/* Adds nodes through the importer, which checks them, and has the modules that every family uses:
 * a projection, a norm and a gated MLP. */
#include "compiler/front/llm/builder.h"

#include "compiler/graph/ops/ops.h"

void llm_enter(Llm *m, const char *role) {
    m->module = arena_printf(m->arena, "%s%s", m->layer, role);
}

/* NULL after a failure. */
static Node *add_node(Llm *m, OperatorKind kind, const Attrs *attrs, Values inputs, int results) {
    Importer *importer = m->importer;
    if (m->has_failed)
        return NULL;
    const Operator *row = importer->library->rows[kind];
    Node *node = graph_node(importer->graph, arena_printf(m->arena, "%s/%s", m->module, row->name));
    node->op.opset = importer->opset;
    node_set_row(node, row);
    if (attrs)
        node->op.attrs = *attrs;
    node->inputs = inputs;
    for (int i = 0; i < results; i++) {
        node_add_output(importer->graph, node,
                        i == 0 ? node->name : arena_printf(m->arena, "%s:%d", node->name, i));
    }
    m->has_failed =
        !import_count_node(importer, m->error) || !import_append(importer, node, m->error);
    return m->has_failed ? NULL : node;
}

static Value *result_of(const Llm *m, const Node *node, int index) {
    return node ? node_output(node, index) : llm_scalar(m, DTYPE_F32, 0);
}

Value *llm_op_with(Llm *m, OperatorKind kind, const Attrs *attrs, Value *const *inputs, int count) {
    return result_of(m, add_node(m, kind, attrs, values_copy(m->arena, inputs, count), 1), 0);
}

Value *llm_top_k(Llm *m, Value *x, int64_t count, Value **indices) {
    Values inputs = values_copy(m->arena, LLM_VALUES(x, llm_ints(m, count)));
    const Node *node = add_node(m, OP_TopK, NULL, inputs, 2);
    if (indices)
        *indices = result_of(m, node, 1);
    return result_of(m, node, 0);
}

Value *llm_transpose_by(Llm *m, Value *x, Shape order) {
    Attrs attrs = {0};
    attr_set_ints(m->arena, &attrs, "perm", order.dim, order.rank);
    return llm_op_with(m, OP_Transpose, &attrs, &x, 1);
}

Value *llm_slice(Llm *m, Value *x, int axis, int64_t start, int64_t end) {
    if (start == 0 && end == x->shape.dim[axis])
        return x;
    return llm_op(m, OP_Slice, x, llm_ints(m, start), llm_ints(m, end), llm_ints(m, axis));
}

Value *llm_scalar(const Llm *m, DType type, double number) {
    return graph_scalar(m->importer->graph, type, number);
}

const Recipe *llm_counting(const Llm *m, DType type, int64_t first, Shape shape) {
    int64_t count = shape_elements(&shape);
    const Recipe *bounds[] = {llm_scalar(m, type, (double)first)->constant,
                              llm_scalar(m, type, (double)(first + count))->constant,
                              llm_scalar(m, type, 1)->constant};
    const Recipe *list = recipe_of_op(m->arena, hostop_make(OP_Range, RECIPE_OPSET), bounds,
                                      COUNT_OF(bounds), type, &LLM_SHAPE(count));
    return recipe_reshape(m->arena, list, &shape);
}

Value *llm_linear(Llm *m, const char *role, Value *x, int64_t columns, bool has_bias) {
    llm_enter(m, role);
    Value *weight = llm_weight(m, "weight", LLM_SHAPE(columns, x->shape.dim[1]));
    Value *bias = has_bias ? llm_weight(m, "bias", LLM_SHAPE(columns)) : NULL;
    return llm_op_int(m, OP_Gemm, "transB", 1, x, weight, bias);
}

Value *llm_norm(Llm *m, const char *role, Value *x, double epsilon) {
    llm_enter(m, role);
    Attrs attrs = {0};
    attr_set_float(m->arena, &attrs, "epsilon", (float)epsilon);
    Value *gain = llm_weight(m, "weight", LLM_SHAPE(shape_from_end(&x->shape, 1)));
    return llm_op_with(m, OP_RMSNormalization, &attrs, LLM_VALUES(x, gain));
}

static Value *activate(Llm *m, Value *x) {
    LlmActivation activation = m->config->activation;
    if (activation == ACTIVATION_SILU)
        return llm_op(m, OP_Mul, x, llm_op(m, OP_Sigmoid, x));
    Attrs attrs = {0};
    if (activation == ACTIVATION_GELU_TANH)
        attr_set_string(m->arena, &attrs, "approximate", "tanh");
    return llm_op_with(m, activation == ACTIVATION_RELU ? OP_Relu : OP_Gelu, &attrs, &x, 1);
}

Value *llm_gated(Llm *m, Value *gate, Value *up) {
    return llm_op(m, OP_Mul, activate(m, gate), up);
}

Value *llm_mlp(Llm *m, const char *role, Value *x, int64_t width) {
    const char *layer = m->layer;
    bool has_bias = m->config->has_mlp_bias;
    m->layer = arena_printf(m->arena, "%s%s.", layer, role);
    Value *gate = llm_linear(m, "gate_proj", x, width, has_bias);
    Value *up = llm_linear(m, "up_proj", x, width, has_bias);
    llm_enter(m, "act_fn");
    Value *y = llm_linear(m, "down_proj", llm_gated(m, gate, up), m->config->hidden, has_bias);
    m->layer = layer;
    return y;
}
