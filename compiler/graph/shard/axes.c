/* Says along which axes an operator can work on pieces. Such an axis runs through some operands and
 * results, as a letter of an Einsum does, and the other operands are needed whole. An axis that
 * reaches no result is summed over. An operator with no rule here needs all its operands whole. */
#include "compiler/graph/shard/split.h"

#include <string.h>

enum {
    NO_AXIS = -1,
    MOST_OPERANDS = 1024,
    MOST_RESULTS = 1024,
};

/* Where one such axis lies in each operand and result. */
typedef struct {
    const Node *node;
    int in[MOST_OPERANDS], out[MOST_RESULTS];
} AxisMap;

static int rank_of(const Node *node, int input) {
    return node_input(node, input) ? input_shape(node, input)->rank : 0;
}

static const Shape *result_shape(const Node *node) {
    return &node_output(node, 0)->shape;
}

static int attribute_axis(const Node *node, int64_t otherwise, int rank) {
    int64_t axis = node_int(node, "axis", otherwise);
    return (int)(axis < 0 ? axis + rank : axis);
}

/* For an operand that broadcasts to `rank` axes. */
static void follow_broadcast(AxisMap *map, int input, int axis, int rank) {
    int own = axis - (rank - rank_of(map->node, input));
    if (node_input(map->node, input) && own >= 0 && input_shape(map->node, input)->dim[own] > 1)
        map->in[input] = own;
}

static bool follow_all(AxisMap *map, int axis) {
    for (int i = 0; i < map->node->inputs.count; i++)
        follow_broadcast(map, i, axis, result_shape(map->node)->rank);
    return true;
}

static bool follow_first(AxisMap *map, int axis) {
    map->in[0] = axis;
    return axis >= 0 && axis < rank_of(map->node, 0);
}

/* The entry for this axis in a known list of axes, NO_AXIS if there is none, or the axis itself if
 * the list is omitted. */
static int listed_at(const Node *node, int input, int axis) {
    const Value *axes = node_input(node, input);
    for (int i = 0; axes && i < shape_elements(&axes->shape); i++) {
        int64_t listed = input_int(node, input, i);
        if (listed == axis || listed + rank_of(node, 0) == axis)
            return i;
    }
    return axes ? NO_AXIS : axis;
}

static bool are_known_from(const Node *node, int first) {
    for (int i = first; i < node->inputs.count; i++) {
        if (node_input(node, i) && !node_input(node, i)->known)
            return false;
    }
    return true;
}

static bool reduces_axis(const Node *node, int axis) {
    if (node_is(node, OP_ArgMax) || node_is(node, OP_ArgMin))
        return axis == attribute_axis(node, 0, rank_of(node, 0));
    if (!node_input(node, 1) || shape_elements(input_shape(node, 1)) == 0)
        return !node_int(node, "noop_with_empty_axes", 0);
    return listed_at(node, 1, axis) != NO_AXIS;
}

static bool follow_reduction(AxisMap *map, int axis) {
    const Node *node = map->node;
    bool keeps = node_int(node, "keepdims", 1);
    for (int own = 0, kept = 0; are_known_from(node, 1) && own < rank_of(node, 0); own++) {
        if (!reduces_axis(node, own) && kept == axis)
            return follow_first(map, own);
        kept += keeps || !reduces_axis(node, own);
    }
    return false;
}

static bool follow_slice(AxisMap *map, int axis) {
    const Node *node = map->node;
    if (!are_known_from(node, 1))
        return false;
    int entry = listed_at(node, 3, axis);
    bool has_step = entry != NO_AXIS && node_input(node, 4) && entry < input_shape(node, 4)->dim[0];
    return (!has_step || input_int(node, 4, entry) == 1) && follow_first(map, axis);
}

static bool follow_pad(AxisMap *map, int axis) {
    const Node *node = map->node;
    if (!node_input(node, 1)->known || !are_known_from(node, 3))
        return false;
    int entry = listed_at(node, 3, axis);
    return (entry == NO_AXIS || input_int(node, 1, entry) == 0) && follow_first(map, axis);
}

static bool follow_gather(AxisMap *map, int axis) {
    int gathered = attribute_axis(map->node, 0, rank_of(map->node, 0));
    int index_rank = rank_of(map->node, 1);
    if (axis < gathered || axis >= gathered + index_rank)
        return follow_first(map, axis < gathered ? axis : axis - index_rank + 1);
    map->in[1] = axis - gathered;
    return true;
}

static bool follow_gather_nd(AxisMap *map, int axis) {
    map->in[1] = axis;
    return axis < rank_of(map->node, 1) - 1 &&
           (axis >= node_int(map->node, "batch_dims", 0) || follow_first(map, axis));
}

/* A scale has one entry for the tensor, for each index of one axis, or for each block. */
static bool follow_quantisation(AxisMap *map, int axis) {
    const Node *node = map->node;
    int rank = rank_of(node, 0);
    int64_t block = node_int(node, "block_size", 0);
    bool is_scaled_axis = axis == attribute_axis(node, 1, rank);
    for (int i = 1; i < node->inputs.count; i++) {
        if (block > 0)
            follow_broadcast(map, i, axis, rank);
        else if (is_scaled_axis && rank_of(node, i) == 1)
            follow_broadcast(map, i, 0, 1);
    }
    bool has_ragged_block = block > 0 && is_scaled_axis && map->in[1] != NO_AXIS &&
                            input_shape(node, 0)->dim[axis] % block != 0;
    return !has_ragged_block && follow_first(map, axis);
}

static bool follow_matmul(AxisMap *map, int axis) {
    const Node *node = map->node;
    int b = node_is(node, OP_QLinearMatMul) ? 3 : 1;
    int rank = result_shape(node)->rank;
    if (rank_of(node, 0) < 2)
        return false;
    if (rank_of(node, b) < 2)
        return node_is(node, OP_MatMul) && follow_first(map, axis);
    /* The scales and zero points of the integer forms may follow the rows or the columns. */
    for (int i = 1; !node_is(node, OP_MatMul) && i < node->inputs.count; i++) {
        bool is_of_b = b == 1 ? i == 3 : i == 4 || i == 5;
        if (i != b && rank_of(node, i) > 0 && shape_elements(input_shape(node, i)) > 1 &&
            (!is_of_b || rank_of(node, i) > 1 || axis == rank - 1))
            return false;
    }
    if (axis != rank - 1)
        follow_broadcast(map, 0, axis, rank);
    if (axis != rank - 2)
        follow_broadcast(map, b, axis, rank);
    return true;
}

static bool follow_gemm(AxisMap *map, int axis) {
    map->in[axis] = (int)(axis ^ node_int(map->node, axis == 0 ? "transA" : "transB", 0));
    follow_broadcast(map, 2, axis, 2);
    return true;
}

/* For equations that name their result, and have no ellipsis. */
static bool follow_einsum(AxisMap *map, int axis) {
    const char *equation = attr_string(&map->node->op.attrs, "equation", "");
    const char *arrow = strstr(equation, "->");
    if (!arrow || strpbrk(equation, ". "))
        return false;
    int input = 0;
    int own = 0;
    for (const char *c = equation; c < arrow; c++) {
        if (*c == arrow[2 + axis] && map->in[input] != NO_AXIS)
            return false;
        if (*c == arrow[2 + axis])
            follow_broadcast(map, input, own, rank_of(map->node, input));
        input += *c == ',';
        own = *c == ',' ? 0 : own + 1;
    }
    return true;
}

enum {
    HEAD_AXIS = 1,
    HEADED_RANK = 4,
    MASK_INPUT = 3,
    LENGTHS_INPUT = 6,
};

static bool follow_attention(AxisMap *map, int axis) {
    for (int i = 0; i < map->node->inputs.count; i++) {
        if (i == MASK_INPUT)
            follow_broadcast(map, i, axis, HEADED_RANK);
        else if (i != LENGTHS_INPUT || axis == 0)
            map->in[i] = axis;
    }
    return axis == 0 || (axis == HEAD_AXIS && rank_of(map->node, 0) == HEADED_RANK);
}

static bool follow_rotary(AxisMap *map, int axis) {
    const Node *node = map->node;
    for (int i = node_input(node, 3) ? 3 : 1; axis == 0 && i < node->inputs.count; i++)
        follow_broadcast(map, i, 0, i == 3 ? 2 : 3);
    return (axis == 0 || axis == (rank_of(node, 0) == HEADED_RANK ? HEAD_AXIS : 2)) &&
           follow_first(map, axis);
}

/* Its one such axis is the batch, which lies on other axes when the sequence comes first. */
static bool follow_recurrent(AxisMap *map) {
    enum {
        LENGTHS = 4,
        FIRST_STATE,
        LAST_STATE
    };
    int batch = node_int(map->node, "layout", 0) ? 0 : 1;
    map->in[0] = map->in[FIRST_STATE] = map->in[LAST_STATE] = batch;
    map->in[LENGTHS] = 0;
    map->out[0] = 2 * batch;
    map->out[1] = map->out[2] = batch;
    return true;
}

/* The same axis of the first `count` operands, if it is not the operator's own. */
static bool follow_beside(AxisMap *map, int axis, int count, int64_t usual_axis) {
    for (int i = 0; i < count; i++)
        map->in[i] = axis;
    return axis != attribute_axis(map->node, usual_axis, rank_of(map->node, 0));
}

static bool follow_by_class(AxisMap *map, int axis) {
    const Node *node = map->node;
    const Operator *row = operator_row(node->op.kind);
    if (row->shape == shape_reduce || row->shape == shape_arg_reduce)
        return follow_reduction(map, axis);
    if (row->shape == shape_along_axis)
        return follow_beside(map, axis, 1, -1);
    if (row->shape == shape_matmul)
        return follow_matmul(map, axis);
    if (row->shape == shape_recurrent)
        return axis == 0 && follow_recurrent(map);
    /* These work image by image. The indices of a MaxPool count across the batch. */
    if (row->hints.layout == PREFERS_NC1HWC0 || row->shape == shape_channel_norm ||
        row->shape == shape_blocks || row->shape == shape_batch_norm)
        return axis == 0 && node->outputs.count == 1 && follow_first(map, 0);
    return row->hints.fusion == FUSE_MAP && follow_all(map, axis);
}

/* Fills in the map of this axis of the results. False if there is none. */
static bool follow_result_axis(AxisMap *map, int axis) {
    const Node *node = map->node;
    int rank = rank_of(node, 0);
    Axes order;
    switch (node->op.kind) {
    case OP_AllGather:
    case OP_ReduceScatter:
    case OP_Split:
        return follow_beside(map, axis, 1, 0);
    case OP_AllReduce:
    case OP_CastLike:
    case OP_Tile:
        return follow_first(map, axis);
    case OP_Attention:
        return follow_attention(map, axis);
    case OP_Concat:
    case OP_GatherElements:
    case OP_ScatterElements:
        return follow_beside(map, axis, node->inputs.count, 0);
    case OP_CumProd:
    case OP_CumSum:
        return are_known_from(node, 1) && listed_at(node, 1, axis) == NO_AXIS &&
               follow_first(map, axis);
    case OP_DequantizeLinear:
    case OP_QuantizeLinear:
        return follow_quantisation(map, axis);
    case OP_Einsum:
        return follow_einsum(map, axis);
    case OP_Expand:
        follow_broadcast(map, 0, axis, result_shape(node)->rank);
        return true;
    case OP_Gather:
        return follow_gather(map, axis);
    case OP_GatherND:
        return follow_gather_nd(map, axis);
    case OP_Gemm:
        return follow_gemm(map, axis);
    case OP_LayerNormalization:
    case OP_RMSNormalization:
        return axis < attribute_axis(node, -1, rank) && follow_all(map, axis);
    case OP_OneHot:
        return axis != attribute_axis(node, -1, rank + 1) &&
               follow_first(map, axis - (axis > attribute_axis(node, -1, rank + 1)));
    case OP_Pad:
        return follow_pad(map, axis);
    case OP_Resize:
        return axis == 0 && !node_input(node, 1) && follow_first(map, 0);
    case OP_RotaryEmbedding:
        return follow_rotary(map, axis);
    case OP_Slice:
        return follow_slice(map, axis);
    case OP_TensorScatter:
        map->in[2] = axis == 0 ? 0 : NO_AXIS;
        return follow_beside(map, axis, 2, -2);
    case OP_TopK:
        return follow_beside(map, axis, 1, -1);
    case OP_Transpose:
        return transpose_order(node, &order, &(Error){0}) && follow_first(map, order.at[axis]);
    case OP_Trilu:
        return axis < rank - 2 && follow_first(map, axis);
    default:
        return follow_by_class(map, axis);
    }
}

/* Fills in the map of this axis of the first operand, if it is summed over. */
static bool follow_summed_axis(AxisMap *map, int axis) {
    const Node *node = map->node;
    if (!follow_first(map, axis))
        return false;
    if (node_is(node, OP_Gemm)) {
        map->in[1] = (int)node_int(node, "transB", 0);
        return axis != node_int(node, "transA", 0);
    }
    if (node_is(node, OP_MatMul)) {
        map->in[1] = (int)max_i64(rank_of(node, 1) - 2, 0);
        return axis == rank_of(node, 0) - 1;
    }
    bool adds = node_is(node, OP_ReduceSum) || node_is(node, OP_ReduceSumSquare) ||
                node_is(node, OP_ReduceL1) ||
                (node_is(node, OP_ReduceMean) && dtype_is_float(node_input(node, 0)->type));
    return adds && are_known_from(node, 1) && reduces_axis(node, axis);
}

/* The maps are numbered by the results' axes, and then by the first operand's. */
static bool find_axis_map(AxisMap *map, const Node *node, int number) {
    bool is_summed = number >= MAX_RANK;
    bool is_recurrent = node->row->shape == shape_recurrent;
    map->node = node;
    for (int i = 0; i < max_i64(node->inputs.count, LENGTHS_INPUT + 1); i++)
        map->in[i] = NO_AXIS;
    for (int i = 0; i < node->outputs.count; i++)
        map->out[i] = is_summed ? NO_AXIS : number;
    if (!is_recurrent &&
        (!node_output(node, 0) || (!is_summed && number >= result_shape(node)->rank)))
        return false;
    return is_summed ? follow_summed_axis(map, number - MAX_RANK) : follow_result_axis(map, number);
}

/* ---- From axis maps to cuts ---- */

bool cuts_equal(AxisCut a, AxisCut b) {
    if (!is_cut(a) || !is_cut(b))
        return is_cut(a) == is_cut(b);
    return a.axis == b.axis && a.outer == b.outer && a.group.size == b.group.size &&
           a.group.stride == b.group.stride;
}

NodeCuts *node_cuts_whole(Arena *arena, const Node *node) {
    NodeCuts cuts = {arena_array(arena, AxisCut, node->inputs.count),
                     arena_array(arena, AxisCut, node->outputs.count)};
    return arena_copy(arena, &cuts, sizeof cuts);
}

/* With fewer heads of keys than chips, neighbouring chips hold the same head. */
static AxisCut cut_for_keys(const Node *node, AxisCut cut) {
    int64_t heads = input_shape(node, 1)->dim[HEAD_AXIS];
    if (cut.axis == HEAD_AXIS && cut.outer == 1 && cut.group.size % heads == 0)
        cut.group = (ChipGroup){(int)heads, cut.group.stride * cut.group.size / (int)heads};
    return cut;
}

/* The axes of a map have one extent, but for the scales of blocks and the heads of keys. */
static bool cut_along(const Node *node, const Values *values, const int *axes, AxisCut cut,
                      int64_t extent, AxisCut *cuts) {
    bool is_of_inputs = values == &node->inputs;
    for (int i = 0; i < values->count; i++) {
        const Value *value = values->items[i];
        if (!value || axes[i] == NO_AXIS)
            continue;
        bool is_of_keys =
            node_is(node, OP_Attention) && i > 0 && i != MASK_INPUT && cut.axis == HEAD_AXIS;
        bool is_scale = is_of_inputs && i > 0 && node_int(node, "block_size", 0) > 0;
        cuts[i] = is_of_keys ? cut_for_keys(node, cut) : cut;
        cuts[i].axis = axes[i];
        if (!cut_divides(cuts[i], &value->shape) ||
            !(is_of_keys || is_scale || value->shape.dim[axes[i]] == extent))
            return false;
    }
    return true;
}

static int64_t rotary_heads(const Node *node, AxisCut cut) {
    bool counts_heads = node_is(node, OP_RotaryEmbedding) && rank_of(node, 0) == 3 && cut.axis == 2;
    return counts_heads ? node_int(node, "num_heads", 1) : 0;
}

static NodeCuts *cuts_of_map(Arena *arena, const AxisMap *map, AxisCut cut, int64_t extent) {
    const Node *node = map->node;
    NodeCuts *cuts = node_cuts_whole(arena, node);
    cuts->is_partial = map->out[0] == NO_AXIS;
    bool divides = cut_along(node, &node->inputs, map->in, cut, extent, cuts->inputs) &&
                   cut_along(node, &node->outputs, map->out, cut, extent, cuts->outputs) &&
                   rotary_heads(node, cut) % (cut.outer * cut.group.size) == 0;
    return divides ? cuts : NULL;
}

/* The cut that takes the same elements from another shape, or none. */
static AxisCut cut_reshaped(AxisCut cut, const Shape *from, const Shape *to) {
    int64_t runs = shape_extent(from, 0, cut.axis) * cut.outer;
    for (cut.axis = 0; shape_elements(to) > 0 && cut.axis < to->rank; cut.axis++) {
        int64_t before = shape_extent(to, 0, cut.axis);
        cut.outer = runs / before;
        if (runs % before == 0 && cut_divides(cut, to))
            return cut;
    }
    return (AxisCut){0};
}

static NodeCuts *cuts_of_reshape(Arena *arena, const Node *node, bool is_input, AxisCut cut) {
    const Shape *shapes[] = {result_shape(node), input_shape(node, 0)};
    AxisCut other =
        cut.is_padded ? (AxisCut){0} : cut_reshaped(cut, shapes[is_input], shapes[!is_input]);
    NodeCuts *cuts = node_cuts_whole(arena, node);
    cuts->inputs[0] = is_input ? cut : other;
    cuts->outputs[0] = is_input ? other : cut;
    return is_cut(other) ? cuts : NULL;
}

static NodeCuts *cuts_through(Arena *arena, const Node *node, bool is_input, int index,
                              AxisCut cut) {
    /* Dropout's mask follows from each element's place in the whole. */
    if (node->has_counts || node->control || node->op.kind == OP_CUSTOM ||
        node_is(node, OP_Dropout) || node->inputs.count > MOST_OPERANDS ||
        node->outputs.count > MOST_RESULTS)
        return NULL;
    if (operator_has(node->op.kind, RESHAPES))
        return index == 0 ? cuts_of_reshape(arena, node, is_input, cut) : NULL;
    const Value *seed = is_input ? node_input(node, index) : node_output(node, index);
    AxisMap map;
    for (int number = 0; number < 2 * MAX_RANK; number++) {
        if (!find_axis_map(&map, node, number) || (is_input ? map.in : map.out)[index] != cut.axis)
            continue;
        /* The queries decide how the heads are shared out. */
        bool is_of_keys = node_is(node, OP_Attention) && index > 0 && cut.axis == HEAD_AXIS;
        return is_of_keys ? NULL : cuts_of_map(arena, &map, cut, seed->shape.dim[cut.axis]);
    }
    return NULL;
}

NodeCuts *node_cuts_from_input(Arena *arena, const Node *node, int input, AxisCut cut) {
    return cuts_through(arena, node, true, input, cut);
}

NodeCuts *node_cuts_from_output(Arena *arena, const Node *node, int output, AxisCut cut) {
    return cuts_through(arena, node, false, output, cut);
}

static Value *sizes_for_piece(Graph *graph, const Node *resize, const Shape *piece) {
    Shape sizes = {(int)input_shape(resize, 3)->dim[0]};
    for (int i = 0; i < sizes.rank; i++) {
        int64_t axis = attr_int_at(&resize->op.attrs, "axes", i, i);
        sizes.dim[i] = axis == 0 || axis == -piece->rank ? piece->dim[0] : input_int(resize, 3, i);
    }
    return graph_shape(graph, &sizes);
}

void node_fit_to_pieces(Graph *graph, Node *copy, const Node *original, const NodeCuts *cuts) {
    if (copy->outputs.count == 0 || !is_cut(cuts->outputs[0]) || !node_output(copy, 0))
        return;
    AxisCut cut = cuts->outputs[0];
    const Shape *piece = result_shape(copy);
    if (node_is(copy, OP_Reshape) || node_is(copy, OP_Expand)) {
        copy->inputs.items[1] = graph_shape(graph, piece);
    } else if (node_is(copy, OP_Resize) && node_input(copy, 3)) {
        copy->inputs.items[3] = sizes_for_piece(graph, original, piece);
    } else if (rotary_heads(original, cut) > 0) {
        attr_set_int(graph->arena, &copy->op.attrs, "num_heads",
                     rotary_heads(original, cut) / cut.group.size);
    }
}
