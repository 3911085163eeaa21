/* Builders of products, convolutions and pools, in the form that the model states. A depthwise
 * convolution of floats is a window, since the vector unit is its usual place. */
#include "base/numbers.h"
#include "compiler/kernel/prim/prim.h"

#include <assert.h>

static DType sum_type(DType operand) {
    return dtype_is_byte_float(operand) ? DTYPE_F32 : dtype_is_float(operand) ? operand : DTYPE_I32;
}

bool prim_product_shape(Shape a, Shape b, Shape *shape) {
    if (a.rank < 2 || b.rank < 2 || a.dim[a.rank - 1] != b.dim[b.rank - 2])
        return false;
    a.dim[a.rank - 1] = b.dim[b.rank - 2] = 1;
    return shape_broadcast(&a, &b, shape);
}

Prim *prim_matmul(PrimGraph *g, Prim *a, Prim *b) {
    Shape shape = {0};
    int64_t k = shape_from_end(&a->shape, 1);
    assert((a->type == b->type || dtype_is_byte_float(a->type)) &&
           k == shape_from_end(&b->shape, 2));
    prim_product_shape(a->shape, b->shape, &shape);
    if (k == 0)
        return prim_splat(g, sum_type(a->type), &shape, 0);
    Prim *prim = prim_new(g, PRIM_MATMUL, sum_type(a->type), &shape, (Prim *[]){a, b}, 2);
    prim->macs = shape_elements(&shape) * k;
    return prim;
}

bool prim_grouped_shape(const Prim *product, Shape *shape) {
    Prim *const *inputs = product->inputs.items;
    const Shape *stack = &inputs[1]->shape;
    Shape b = product->groups > 0 ? (Shape){0} : inputs[2]->shape;
    if (stack->rank != 3 || b.rank > MAX_RANK - 2)
        return false;
    b.dim[b.rank++] = stack->dim[1];
    b.dim[b.rank++] = stack->dim[2];
    return prim_product_shape(inputs[0]->shape, b, shape);
}

static Prim *grouped(PrimGraph *g, DType type, Prim *const *inputs, int count, int64_t most_rows) {
    Prim *prim = prim_new(g, PRIM_MATMUL, type, &inputs[0]->shape, inputs, count);
    prim->groups = most_rows;
    prim_grouped_shape(prim, &prim->shape);
    prim->macs = shape_elements(&prim->shape) * inputs[1]->shape.dim[1];
    return prim;
}

Prim *prim_matmul_ragged(PrimGraph *g, Prim *a, Prim *stack, Prim *segments, int64_t most_rows) {
    return grouped(g, sum_type(a->type), (Prim *[]){a, stack, segments}, 3, most_rows);
}

Prim *prim_scale_by_matrix(PrimGraph *g, Prim *const operands[static 4], int64_t most_rows) {
    return grouped(g, DTYPE_F16, operands, 4, most_rows);
}

Prim *prim_matmul_chosen(PrimGraph *g, Prim *a, Prim *stack, Prim *choices) {
    return prim_matmul_ragged(g, a, stack, choices, 0);
}

/* Kernels assume that every window covers some of the feature map, so wider padding becomes an
 * explicit concatenation. */
static Prim *write_out_wide_padding(PrimGraph *g, Prim *x, Window *window, double fill) {
    for (int side = 0; side < 2; side++) {
        int64_t widest = min_i64(window_reach(window, side) - 1, UINT8_MAX);
        if (window->pad_before[side] <= widest && window->pad_after[side] <= widest)
            continue;
        Shape before = x->shape;
        Shape after = x->shape;
        before.dim[2 + side] = window->pad_before[side];
        after.dim[2 + side] = window->pad_after[side];
        Prim *parts[] = {prim_splat(g, x->type, &before, fill), x,
                         prim_splat(g, x->type, &after, fill)};
        x = prim_concat(g, parts, 3, 2 + side);
        window->pad_before[side] = window->pad_after[side] = 0;
    }
    return x;
}

static Prim *windowed(PrimGraph *g, PrimKind kind, ReduceOp op, Prim *x, Prim *weights,
                      Window window) {
    x = write_out_wide_padding(g, x, &window, reduce_identity(op, x->type) + (double)window.fill);
    Shape shape = {4, {x->shape.dim[0], weights ? weights->shape.dim[0] : x->shape.dim[1]}};
    for (int side = 0; side < 2; side++)
        shape.dim[2 + side] = window_positions(&window, side, x->shape.dim[2 + side]);
    Prim *prim =
        prim_new(g, kind, sum_type(x->type), &shape, (Prim *[]){x, weights}, weights ? 2 : 1);
    prim->reduce = op;
    prim->window = window;
    return prim;
}

Prim *prim_pool(PrimGraph *g, ReduceOp op, Prim *x, const Window *window) {
    DType exact_float = dtype_bytes(x->type) == 1 ? DTYPE_F16 : DTYPE_F32;
    Prim *floats = dtype_is_float(x->type) ? x : prim_cast(g, x, exact_float);
    return prim_cast(g, windowed(g, PRIM_WINDOW, op, floats, NULL, *window), x->type);
}

Prim *prim_conv(PrimGraph *g, Prim *x, Prim *weights, const Window *window, int64_t groups) {
    assert(x->type == weights->type && x->shape.dim[1] <= weights->shape.dim[1] * groups);
    int64_t macs_per_result = weights->shape.dim[1] * window->size[0] * window->size[1];
    bool is_depthwise = groups > 1 && weights->shape.dim[1] == 1 && dtype_is_float(x->type);
    Prim *prim =
        windowed(g, is_depthwise ? PRIM_WINDOW : PRIM_CONV, REDUCE_SUM, x, weights, *window);
    prim->groups = is_depthwise ? 0 : groups;
    prim->macs = shape_elements(&prim->shape) * macs_per_result;
    return macs_per_result > 0 ? prim : prim_splat(g, prim->type, &prim->shape, 0);
}

Prim *prim_correlate(PrimGraph *g, Prim *slopes, Prim *image, const Window *window,
                     int64_t groups) {
    Shape shape = {
        4, {slopes->shape.dim[1], image->shape.dim[1] / groups, window->size[0], window->size[1]}};
    Prim *prim = prim_new(g, PRIM_CORRELATE, image->type, &shape, (Prim *[]){slopes, image}, 2);
    prim->window = *window;
    prim->groups = groups;
    return prim;
}

Prim *prim_correlate_grouped(PrimGraph *g, Prim *left, Prim *right, Prim *table, int64_t matrices,
                             int64_t most_rows) {
    Shape shape = {3, {matrices, left->shape.dim[2], right->shape.dim[2]}};
    Prim *prim = prim_new(g, PRIM_CORRELATE, left->type, &shape, (Prim *[]){left, right, table}, 3);
    prim->groups = most_rows;
    prim->macs = shape_elements(&left->shape) * right->shape.dim[2];
    return prim;
}

Prim *prim_resample(PrimGraph *g, Prim *x, int axis, Prim *positions, Prim *weights) {
    Shape shape = x->shape;
    shape.dim[axis] = positions->shape.dim[1];
    Prim *prim = prim_new(g, PRIM_RESAMPLE, x->type, &shape, (Prim *[]){x, positions, weights}, 3);
    prim->axis = axis;
    return prim;
}
