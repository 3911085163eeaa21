/* --weights, --activations and --sparsity: rewrites each MatMul and Gemm whose right operand is a
 * constant matrix, or is gathered from a constant stack of matrices, as an expert's is. The result
 * is standard ONNX. This happens before any pass, so the reference interpreter rounds alike. */
#include "compiler/front/onnx/importer.h"

#include <string.h>

/* Keeps a token of zeros from dividing by zero. */
#define LEAST_TOKEN_SCALE 1e-30

typedef struct {
    Decomposer d;
    NarrowOptions options;
    Map done; /* from a value and its K axis to what replaces it, which products share */
} Narrower;

/* Exporters often leave a Transpose or a Cast between a weight and its product. */
static const Recipe *weight_of(Arena *arena, const Value *value) {
    const Node *node = value->producer;
    if (value->constant || !node)
        return value->constant;
    const Value *source = node_input(node, 0);
    bool is_plain =
        node_is(node, OP_Transpose) || node_is(node, OP_Cast) || node_is(node, OP_Identity);
    if (!is_plain || !source->constant || !dtype_is_float(source->type))
        return NULL;
    return recipe_of_op(arena, node->op, &source->constant, 1, value->type, &value->shape);
}

static bool is_narrowed(const Value *value, const Recipe *weights, int rank) {
    return weights && value->shape.rank == rank && shape_elements(&value->shape) > 0 &&
           dtype_is_float(value->type) &&
           (dtype_bits(value->type) == 16 || value->type == DTYPE_F32);
}

static bool is_pruned(const Narrower *n, const Value *weights, int k_axis) {
    return n->options.is_sparse && weights->shape.dim[k_axis] % SPARSE_RUN == 0;
}

/* What import_keep_rounding was told of the weight, or NULL. */
static const RoundedWeights *kept_rounding(const Importer *importer, const Value *weight) {
    return map_get_bytes(&importer->kept_roundings, &weight->id, sizeof weight->id);
}

static Value *part_of(Graph *graph, const Value *weight, const char *part, const Recipe *recipe) {
    if (!recipe)
        return NULL;
    return graph_constant(graph, arena_printf(graph->arena, "%s/%s", weight->name, part), recipe);
}

static Value *narrow_weights(Narrower *n, Value *value, int k_axis) {
    Graph *graph = n->d.importer->graph;
    const Recipe *weights = weight_of(graph->arena, value);
    if (is_pruned(n, value, k_axis))
        weights = narrow_prune(graph, weights, k_axis);
    if (!narrow_holder(n->options.weights))
        return part_of(graph, value, "pruned", weights);
    const RoundedWeights *kept = kept_rounding(n->d.importer, value);
    RoundedWeights rounded = kept ? *kept : narrow_round(graph, weights, k_axis, &n->options);
    Value *inputs[3];
    inputs[0] = part_of(graph, value, "steps", rounded.steps);
    inputs[1] = part_of(graph, value, "scales", rounded.scales);
    inputs[2] = part_of(graph, value, "zero_points", rounded.zero_points);
    inputs[0]->has_4_bits = rounded.has_4_bits;
    n->d.name = value->name;
    Attrs attrs = narrow_group_attributes(graph->arena, k_axis, rounded.group, value->type);
    return add_op_with(&n->d, OP_DequantizeLinear, &attrs, inputs, inputs[2] ? 3 : 2);
}

/* A token's scale must be the same number where it divides and where it multiplies. */
static Value *kept_exact(Value *value) {
    if (value)
        value->is_working = true;
    return value;
}

/* Dynamic quantisation: each token's scale maps its largest element to the largest step. */
static Value *narrow_tokens(Narrower *n, Value *x, int k_axis) {
    Decomposer *d = &n->d;
    Graph *graph = d->importer->graph;
    Value *floats = add_cast(d, x, DTYPE_F32);
    Value *peaks = add_op(d, OP_ReduceMax, add_op(d, OP_Abs, floats),
                          graph_ints(graph, &(int64_t){k_axis}, 1));
    Value *step = graph_scalar(graph, DTYPE_F32, 1 / narrow_largest(n->options.activations));
    Value *scales = kept_exact(add_op(d, OP_Mul, kept_exact(peaks), step));
    scales =
        kept_exact(add_op(d, OP_Max, scales, graph_scalar(graph, DTYPE_F32, LEAST_TOKEN_SCALE)));

    const OperatorKind conversions[] = {OP_QuantizeLinear, OP_DequantizeLinear};
    const DType types[] = {narrow_holder(n->options.activations), x->type};
    Value *result = floats;
    for (int i = 0; i < COUNT_OF(conversions); i++) {
        Attrs attrs = narrow_group_attributes(graph->arena, k_axis, x->shape.dim[k_axis], types[i]);
        result = add_op_with(d, conversions[i], &attrs, (Value *[]){result, scales}, 2);
    }
    return result;
}

static Value *shared(Narrower *n, Value *(*narrow)(Narrower *, Value *, int), Value *value,
                     int k_axis) {
    int key[] = {value->id, k_axis, narrow == narrow_tokens};
    Value *made = map_get_bytes(&n->done, key, sizeof key);
    if (!made) {
        made = narrow(n, value, k_axis);
        map_put_bytes(n->d.importer->arena, &n->done, key, sizeof key, made);
    }
    return made;
}

/* The right operand in its narrow form, or NULL if it is not weights. */
static Value *narrow_right(Narrower *n, Node *product) {
    Arena *arena = n->d.importer->arena;
    Value *right = node_input(product, 1);
    const Node *gather = node_is(right->producer, OP_Gather) ? right->producer : NULL;
    bool is_stacked = gather && node_is(product, OP_MatMul) && node_int(gather, "axis", 0) == 0;
    Value *weights = is_stacked ? node_input(gather, 0) : right;
    const RoundedWeights *kept = kept_rounding(n->d.importer, weights);
    if (!is_narrowed(weights, weight_of(arena, weights), is_stacked ? 3 : 2) ||
        (kept && !kept->steps))
        return NULL;
    int k_axis = is_stacked || node_int(product, "transB", 0);
    product->has_sparse_weights = is_pruned(n, weights, k_axis);
    weights = shared(n, narrow_weights, weights, k_axis);
    if (!is_stacked)
        return weights;
    n->d.name = gather->name;
    return add_op(&n->d, OP_Gather, weights, node_input(gather, 1));
}

static void narrow_product(Narrower *n, Node *product) {
    Value *right = narrow_right(n, product);
    if (!right)
        return;
    Value *left = node_input(product, 0);
    int k_axis = node_int(product, "transA", 0) ? 0 : left->shape.rank - 1;
    n->d.name = product->name;
    const Value *weights = node_input(product, 1);
    const RoundedWeights *kept = kept_rounding(n->d.importer, weights);
    if (kept && kept->order) {
        Graph *graph = n->d.importer->graph;
        Value *operands[] = {left, part_of(graph, weights, "order", kept->order)};
        left = add_op_with(&n->d, OP_Gather, int_attribute(graph->arena, "axis", k_axis), operands,
                           COUNT_OF(operands));
    }
    if (left && narrow_holder(n->options.activations) && !left->constant)
        left = shared(n, narrow_tokens, left, k_axis);
    product->inputs.items[0] = left;
    product->inputs.items[1] = right;
}

void import_keep_rounding(Importer *importer, const Value *weight, const RoundedWeights *rounded) {
    if (!kept_rounding(importer, weight))
        map_put_bytes(importer->arena, &importer->kept_roundings, &weight->id, sizeof weight->id,
                      arena_copy(importer->arena, rounded, sizeof *rounded));
}

void import_keep_float(Importer *importer, const Value *weight) {
    import_keep_rounding(importer, weight, &(RoundedWeights){0});
}

bool import_narrow(Importer *importer, const NarrowOptions *options, Error *error) {
    Narrower n = {{importer, .error = error}, *options};
    if (!narrow_settle(&n.options, error))
        return false;
    if (!narrow_holder(n.options.weights) && !n.options.is_sparse)
        return true;
    Graph *graph = importer->graph;
    Node **nodes = graph->nodes.items;
    int count = graph->nodes.count;
    memset(&graph->nodes, 0, sizeof graph->nodes);
    for (int i = 0; i < count && !n.d.has_failed; i++) {
        Node *node = nodes[i];
        if (node_is(node, OP_MatMul) || node_is(node, OP_Gemm))
            narrow_product(&n, node);
        vec_push(graph->arena, &graph->nodes, node);
    }
    if (n.done.count == 0)
        import_notice(importer,
                      narrow_holder(n.options.weights)
                          ? "--weights changed nothing: no MatMul or Gemm has float weights"
                          : "--sparsity changed nothing: no MatMul or Gemm has float weights");
    return !n.d.has_failed;
}
