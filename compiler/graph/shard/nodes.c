/* Makes the values and nodes of a chip's graph: copies of the model's own, and the collectives and
 * other nodes that turn one form of a value into another. */
#include "compiler/graph/shard/split.h"

#include <string.h>

Value *shard_copy_value(Graph *graph, const Value *original, Shape shape) {
    Value *value = arena_copy(graph->arena, original, sizeof *original);
    value->id = graph->value_count++;
    value->known = shape_equal(&shape, &original->shape) ? value->known : NULL;
    value->shape = shape;
    value->producer = NULL;
    value->replacement = NULL;
    value->is_output = false;
    return value;
}

Node *shard_copy_node(Graph *graph, const Node *original) {
    Node *node = graph_node(graph, original->name);
    const char *name = node->name;
    *node = *original;
    node->name = name;
    node->after = (Nodes){0};
    vec_unshare(graph->arena, &node->op.attrs);
    vec_unshare(graph->arena, &node->inputs);
    vec_unshare(graph->arena, &node->outputs);
    return node;
}

Value *shard_set_output(Graph *graph, Node *copy, int index, Shape shape) {
    Value *output = copy->outputs.items[index] =
        shard_copy_value(graph, node_output(copy, index), shape);
    output->producer = copy;
    return output;
}

void shard_set_group(Graph *graph, Node *collective, ChipGroup group) {
    attr_set_int(graph->arena, &collective->op.attrs, "group_size", group.size);
    attr_set_int(graph->arena, &collective->op.attrs, "stride", group.stride);
}

/* A node of a language model is named after its module, and then its operator. */
Value *shard_add_node(Graph *graph, const char *owner, OperatorKind kind, Value *const *inputs,
                      int count, const Value *like, Shape shape) {
    const char *slash = strrchr(owner, '/');
    int length = (int)(slash && slash > owner ? (size_t)(slash - owner) : strlen(owner));
    Node *node = graph_node(
        graph, arena_printf(graph->arena, "%.*s/%s", length, owner, operator_name(kind)));
    node_set_row(node, operator_row(kind));
    node->inputs = values_copy(graph->arena, inputs, count);
    Value *output = shard_copy_value(graph, like, shape);
    output->producer = node;
    output->known = output->constant = NULL;
    output->is_trained = false;
    vec_push(graph->arena, &node->outputs, output);
    vec_push(graph->arena, &graph->nodes, node);
    return output;
}

/* ---- From one form of a value to another ---- */

/* A constant that repeats along the cut axis is the same on every chip, and so stays known. */
static const Recipe *piece_of_constant(Graph *graph, const Recipe *whole, AxisCut cut) {
    Shape shape = cut_shape(cut, whole->shape);
    const Recipe *repeated =
        whole->kind == RECIPE_OP && whole->op.kind == OP_Expand ? whole->inputs[0] : NULL;
    if (repeated && shape_from_end(&repeated->shape, shape.rank - cut.axis) == 1) {
        const Recipe *operands[] = {repeated, graph_shape(graph, &shape)->constant};
        return recipe_of_op(graph->arena, whole->op, operands, 2, whole->type, &shape);
    }
    return recipe_cut(graph->arena, whole, cut);
}

Value *shard_constant(Graph *graph, const Value *original, AxisCut cut) {
    Value *value = shard_copy_value(graph, original, shape_of_form(original, cut));
    double number;
    if (is_cut(cut) && value_is_splat(original, &number)) {
        const Value *splat = graph_splat(graph, value->type, &value->shape, number);
        value->constant = splat->constant;
        value->known = splat->known;
    } else if (is_cut(cut)) {
        value->constant = piece_of_constant(graph, original->constant, cut);
    }
    return value;
}

static const char *owner_of(const Value *value) {
    return value->producer ? value->producer->name : value->name;
}

static Value *add_reshape(Graph *graph, const Value *like, Value *x, Shape shape) {
    if (shape_equal(&x->shape, &shape))
        return x;
    return shard_add_node(graph, owner_of(like), OP_Reshape,
                          (Value *[]){x, graph_shape(graph, &shape)}, 2, like, shape);
}

Value *shard_add_collective(Graph *graph, const Value *like, OperatorKind kind, Value *x,
                            ChipGroup group, int axis) {
    Shape shape = x->shape;
    if (kind == OP_AllGather || kind == OP_ReduceScatter)
        shape.dim[axis] =
            kind == OP_AllGather ? shape.dim[axis] * group.size : shape.dim[axis] / group.size;
    Value *y = shard_add_node(graph, owner_of(like), kind, &x, 1, like, shape);
    shard_set_group(graph, y->producer, group);
    if (kind != OP_AllReduce)
        attr_set_int(graph->arena, &y->producer->op.attrs, "axis", axis);
    return y;
}

/* Drops the padding from an axis that is whole again. */
static Value *without_padding(Graph *graph, const Value *like, Value *x, int axis) {
    Shape shape = x->shape;
    shape.dim[axis] = like->shape.dim[axis];
    if (shape_equal(&shape, &x->shape))
        return x;
    Value *operands[] = {x, graph_ints(graph, (int64_t[]){0}, 1),
                         graph_ints(graph, &shape.dim[axis], 1),
                         graph_ints(graph, (int64_t[]){axis}, 1)};
    return shard_add_node(graph, owner_of(like), OP_Slice, operands, 4, like, shape);
}

Value *shard_gather_pieces(Graph *graph, const Value *like, Value *piece, AxisCut cut) {
    if (cut.outer > 1) {
        int64_t runs = shape_extent(&piece->shape, 0, cut.axis) * cut.outer;
        piece = add_reshape(graph, like, piece,
                            (Shape){2, {runs, shape_elements(&piece->shape) / runs}});
        return add_reshape(graph, like,
                           shard_add_collective(graph, like, OP_AllGather, piece, cut.group, 1),
                           like->shape);
    }
    Value *whole = shard_add_collective(graph, like, OP_AllGather, piece, cut.group, cut.axis);
    return without_padding(graph, like, whole, cut.axis);
}

/* After the AllToAll, the runs along the wanted axis are the members' pieces. They become an axis
 * of their own, which moves to just before the axis that was cut. */
Value *shard_exchange_pieces(Graph *graph, const Value *like, Value *piece, AxisCut held,
                             AxisCut wanted) {
    Shape result = cut_shape(wanted, piece->shape);
    Shape runs = {result.rank + 1};
    Shape moved = runs;
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < result.rank; axis++) {
        int from = axis + (axis >= wanted.axis);
        int to = axis + (axis >= held.axis);
        runs.dim[from] = moved.dim[to] = result.dim[axis];
        order[to] = from;
    }
    runs.dim[wanted.axis] = moved.dim[held.axis] = wanted.group.size;
    order[held.axis] = wanted.axis;
    result.dim[held.axis] *= held.group.size;

    Value *x = shard_add_collective(graph, like, OP_AllToAll, piece, wanted.group, wanted.axis);
    x = add_reshape(graph, like, x, runs);
    x = shard_add_node(graph, owner_of(like), OP_Transpose, &x, 1, like, moved);
    attr_set_ints(graph->arena, &x->producer->op.attrs, "perm", order, moved.rank);
    return without_padding(graph, like, add_reshape(graph, like, x, result), held.axis);
}

/* Each chip's piece is at another place, so the places are a constant that is cut likewise. */
Value *shard_pick_piece(Graph *graph, const Value *like, Value *whole, AxisCut cut) {
    int64_t extent = like->shape.dim[cut.axis];
    int64_t *places = arena_array(graph->arena, int64_t, extent);
    for (int64_t i = 0; i < extent; i++)
        places[i] = i;
    AxisCut along = cut;
    along.axis = 0;
    const Recipe *all = recipe_of_tensor(graph->arena, &(Tensor){DTYPE_I64, {1, {extent}}, places});
    Value *operands[] = {whole,
                         graph_constant(graph, "places", recipe_cut(graph->arena, all, along))};
    Value *piece = shard_add_node(graph, owner_of(like), OP_Gather, operands, 2, like,
                                  cut_shape(cut, like->shape));
    attr_set_int(graph->arena, &piece->producer->op.attrs, "axis", cut.axis);
    return piece;
}
