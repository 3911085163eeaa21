/* The `substitute` pass. It shortens chains of Reshape, Transpose and Cast, removes a Slice, Pad or
 * pool that leaves its input unchanged, and merges a Pad of zeros into the Conv that follows it. */
#include "base/text.h"
#include "compiler/graph/passes/rewrite.h"

#include <string.h>

static void shorten_reshapes(Rewriter *rewriter, Node *node) {
    Value *x = node_input(node, 0);
    const Node *before = producer_of(x, OP_Reshape);
    if (before)
        x = node_input(before, 0);
    if (same_type_and_shape(x, node_output(node, 0)))
        replace_node(rewriter, node, x, "removed, since the shape ends as it began");
    else if (before)
        change_to_reshape(rewriter, node, x, "joined with the Reshape before it");
}

/* Whether the axes that are longer than 1 stay in order. */
static bool keeps_order(const Shape *shape, const Axes *order) {
    int last = -1;
    for (int i = 0; i < order->count; i++) {
        if (shape->dim[order->at[i]] == 1)
            continue;
        if (order->at[i] < last)
            return false;
        last = order->at[i];
    }
    return true;
}

static void shorten_transposes(Rewriter *rewriter, Node *node) {
    Value *x = node_input(node, 0);
    const Node *before = producer_of(x, OP_Transpose);
    Axes order;
    Axes earlier;
    if (!transpose_order(node, &order, rewriter->error))
        return;
    if (before && transpose_order(before, &earlier, rewriter->error)) {
        x = node_input(before, 0);
        for (int i = 0; i < order.count; i++)
            order.at[i] = earlier.at[order.at[i]];
    }
    if (keeps_order(&x->shape, &order)) {
        change_to_reshape(rewriter, node, x, "became Reshape, since no element moves");
        shorten_reshapes(rewriter, node);
    } else if (before) {
        int64_t perm[MAX_RANK];
        for (int i = 0; i < order.count; i++)
            perm[i] = order.at[i];
        change_node(rewriter, node, OP_Transpose, &x, 1, "joined with the Transpose before it");
        attr_set_ints(rewriter->graph->arena, &node->op.attrs, "perm", perm, order.count);
    }
}

static bool holds_every_value(DType to, DType from) {
    if (dtype_is_float(from))
        return dtype_is_float(to) && dtype_bits(to) > dtype_bits(from) &&
               dtype_largest(to) >= dtype_largest(from);
    return dtype_digits(to) >= dtype_digits(from) &&
           (dtype_is_signed(to) || !dtype_is_signed(from));
}

static void shorten_casts(Rewriter *rewriter, Node *node) {
    Value *x = node_input(node, 0);
    DType type = node_output(node, 0)->type;
    const Node *before = producer_of(x, OP_Cast);
    bool joins = before && holds_every_value(x->type, node_input(before, 0)->type);
    if (joins)
        x = node_input(before, 0);
    if (x->type == type) {
        replace_node(rewriter, node, x, "removed, since the type ends as it began");
    } else if (joins) {
        change_node(rewriter, node, OP_Cast, &x, 1, "joined with the exact Cast before it");
        attr_set_int(rewriter->graph->arena, &node->op.attrs, "to", type);
    }
}

static bool all_entries_are(const Node *node, const char *name, int64_t expected) {
    const Attr *attr = attr_find(&node->op.attrs, name);
    for (int i = 0; attr && i < attr->count; i++) {
        if (attr->ints[i] != expected)
            return false;
    }
    return true;
}

/* Whether the node changes nothing, given that its result has the shape of its first input. */
static bool moves_nothing(const Node *node) {
    if (node_is(node, OP_Split))
        return node->outputs.count == 1;
    if (node_is(node, OP_Slice))
        return !node_input(node, 4) || value_is_all(node_input(node, 4), 1);
    if (node_is(node, OP_Pad))
        return value_is_all(node_input(node, 1), 0);
    if (node_is(node, OP_AveragePool) || node_is(node, OP_MaxPool))
        return all_entries_are(node, "kernel_shape", 1) && all_entries_are(node, "strides", 1) &&
               all_entries_are(node, "pads", 0);
    return node_is(node, OP_Expand) || node_is(node, OP_Tile);
}

static void drop_empty_parts(Rewriter *rewriter, Node *node) {
    Values parts = {0};
    for (int i = 0; i < node->inputs.count; i++) {
        if (shape_elements(input_shape(node, i)) > 0)
            vec_push(&rewriter->scratch, &parts, node_input(node, i));
    }
    if (parts.count == 0 || parts.count == node->inputs.count)
        return;
    Attrs attrs = node->op.attrs;
    change_node(rewriter, node, OP_Concat, parts.items, parts.count,
                "its empty inputs are dropped");
    node->op.attrs = attrs;
}

/* Reads a Pad as a Conv's `pads`. Fails unless it adds only zeros, and only on the spatial axes. */
static bool read_pixel_pads(const Node *pad, int64_t pads[static 2 * MAX_RANK]) {
    const Value *fill = node_input(pad, 2);
    int rank = input_shape(pad, 0)->rank;
    if (strcmp(attr_string(&pad->op.attrs, "mode", "constant"), "constant") != 0 ||
        (fill && !value_is_all(fill, 0)) || node_input(pad, 3) || !node_input(pad, 1)->known)
        return false;
    for (int count = 0, i = 0; i < 2 * rank; i++) {
        int64_t amount = input_int(pad, 1, i);
        bool is_spatial = i % rank >= 2;
        if (amount < 0 || (amount > 0 && !is_spatial))
            return false;
        if (is_spatial)
            pads[count++] = amount;
    }
    return true;
}

static void take_padding(Rewriter *rewriter, Node *conv) {
    const Node *pad = producer_of(node_input(conv, 0), OP_Pad);
    Attrs attrs = conv->op.attrs;
    int64_t pads[2 * MAX_RANK];
    if (!pad || text_starts_with(attr_string(&attrs, "auto_pad", ""), "SAME") ||
        !read_pixel_pads(pad, pads))
        return;
    int count = 2 * (input_shape(conv, 0)->rank - 2);
    for (int i = 0; i < count; i++)
        pads[i] += attr_int_at(&attrs, "pads", i, 0);
    Value *operands[] = {node_input(pad, 0), node_input(conv, 1), node_input(conv, 2)};
    absorb(rewriter, conv, pad);
    change_node(rewriter, conv, OP_Conv, operands, conv->inputs.count, "took the Pad before it");
    Arena *arena = rewriter->graph->arena;
    for (int i = 0; i < attrs.count; i++) {
        if (strcmp(attrs.items[i].name, "auto_pad") != 0)
            attr_set(arena, &conv->op.attrs, attrs.items[i]);
    }
    attr_set_ints(arena, &conv->op.attrs, "pads", pads, count);
}

void substitute(Rewriter *rewriter, Node *node) {
    if (node_is(node, OP_Reshape))
        shorten_reshapes(rewriter, node);
    else if (node_is(node, OP_Transpose))
        shorten_transposes(rewriter, node);
    else if (node_is(node, OP_Cast))
        shorten_casts(rewriter, node);
    else if (node_is(node, OP_Conv))
        take_padding(rewriter, node);
    else if (node_is(node, OP_Concat))
        drop_empty_parts(rewriter, node);
    else if (moves_nothing(node) && same_type_and_shape(node_input(node, 0), node_output(node, 0)))
        replace_node(rewriter, node, node_input(node, 0), "removed, since it moves nothing");
}
