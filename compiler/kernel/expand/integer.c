/* Products and convolutions of 8-bit integers. The cube takes signed bytes and no zero points, so
 * unsigned operands are shifted by 128, and the zero points' terms are subtracted from the sums. */
#include "compiler/graph/edit.h"
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/expand/quantized.h"
#include "compiler/kernel/expand/sliding.h"
#include "compiler/kernel/prim/narrow.h"
#include "isa/isa.h"

/* Signed bytes, and the int32 zero point that goes with them: NULL when it is known to be zero. */
typedef struct {
    Prim *bytes;
    Prim *zero;
} Operand;

static Operand signed_operand(PrimGraph *g, const Quantized *x) {
    int shift = x->integers->type == DTYPE_U8 ? INT8_MIN : 0;
    Operand operand = {x->integers};
    if (shift)
        operand.bytes = prim_cast(g, add_k(g, as_integers(g, x->integers), shift), DTYPE_I8);
    if (x->zero && !x->zero->is_scalar) {
        operand.zero = add_k(g, as_integers(g, x->zero), shift);
    } else {
        double value = (x->zero ? x->zero->scalar : 0) + shift;
        operand.zero = value == 0 ? NULL : prim_scalar(g, DTYPE_I32, value);
    }
    return operand;
}

static Prim *centred(PrimGraph *g, Operand operand) {
    Prim *values = as_integers(g, operand.bytes);
    return operand.zero ? sub(g, values, operand.zero) : values;
}

/* Adds the zero point's term to the bias. With constant weights the sum is a constant too. */
static Prim *corrected_bias(PrimGraph *g, Prim *bias, Prim *weight_sums, Prim *zero) {
    Prim *correction = mul(g, mul_k(g, weight_sums, -1), zero);
    return bias ? add(g, correction, bias) : correction;
}

/* (a - za) (b - zb) = a b - (the sums of a's rows) zb - za (the sums of the columns of b - zb) */
Prim *integer_product(PrimGraph *g, const Quantized *left, const Quantized *right, Prim *bias) {
    Operand a = signed_operand(g, left);
    Operand b = signed_operand(g, right);
    a.bytes = arrange_as_matrix(g, a.bytes, 1);
    b.bytes = arrange_as_matrix(g, b.bytes, 0);
    Prim *sums = prim_matmul(g, a.bytes, b.bytes);
    sums->is_sparse =
        g->node->has_sparse_weights && !right->zero && right->integers->type == DTYPE_I8;
    if (a.zero) {
        unsigned rows = 1U << (b.bytes->shape.rank - 2);
        bias = corrected_bias(g, bias, prim_reduce(g, REDUCE_SUM, centred(g, b), rows), a.zero);
    }
    if (bias)
        sums = add(g, sums, bias);
    if (!b.zero)
        return sums;
    unsigned columns = 1U << (a.bytes->shape.rank - 1);
    return sub(g, sums,
               mul(g, prim_reduce(g, REDUCE_SUM, as_integers(g, a.bytes), columns), b.zero));
}

/* Padding stands for a real zero, which is the zero point. */
static void pad_with_zero_point(PrimGraph *g, Operand *x, Sliding *sliding) {
    if (x->zero->is_scalar) {
        sliding->fill = (int64_t)x->zero->scalar;
        return;
    }
    Prim *fill = prim_cast(g, x->zero, DTYPE_I8);
    for (int i = 0; i < sliding->rank; i++) {
        SlidingAxis *axis = &sliding->axis[i];
        x->bytes = arrange_pad(g, x->bytes, FIRST_SPATIAL_AXIS + i, axis->pad_before,
                               axis->pad_after, fill);
        axis->input += axis->pad_before + axis->pad_after;
        axis->pad_before = axis->pad_after = 0;
    }
}

/* The same identity as for a product. A filter of ones gives each window's sum. */
Prim *integer_convolution(Expansion *e, const Quantized *image, const Quantized *weights,
                          Prim *bias) {
    PrimGraph *g = e->g;
    const Shape *filters = &weights->integers->shape;
    int rank = filters->rank;
    int64_t groups = attr_int(e->attrs, "group", 1);
    Operand x = signed_operand(g, image);
    Operand w = signed_operand(g, weights);
    Sliding sliding = sliding_of_node(e, weights->integers);
    if (x.zero)
        pad_with_zero_point(g, &x, &sliding);

    Prim *sums = sliding_convolve(e, x.bytes, w.bytes, sliding, groups);
    if (bias)
        bias = arrange_along(g, bias, 1, rank);
    if (x.zero) {
        Prim *filter_sums = prim_reduce(g, REDUCE_SUM, centred(g, w), arrange_axes_from(1, rank));
        bias = corrected_bias(g, bias, arrange_along(g, filter_sums, 1, rank), x.zero);
    }
    if (bias)
        sums = add(g, sums, bias);
    if (!w.zero)
        return sums;
    Shape per_group = *filters;
    per_group.dim[0] = groups;
    Prim *ones = prim_splat(g, DTYPE_I8, &per_group, 1);
    Prim *window_sums = sliding_convolve(e, x.bytes, ones, sliding, groups);
    if (groups > 1)
        window_sums = arrange_repeat(g, window_sums, 1, filters->dim[0] / groups);
    return sub(g, sums, mul(g, window_sums, arrange_along(g, w.zero, 1, rank)));
}

/* ---- Float operators between DequantizeLinear and QuantizeLinear ---- */

static const Quantized *byte_input(const Expansion *e, int index) {
    const Quantized *x = quantized_input(e, index);
    return x && dtype_bytes(x->integers->type) == 1 ? x : NULL;
}

static bool is_float(const Quantized *x) {
    return dtype_is_float(x->integers->type);
}

static bool is_per_tensor(const Quantized *x) {
    return shape_elements(&x->scale->shape) == 1 &&
           (!x->zero || shape_elements(&x->zero->shape) == 1);
}

/* Whether a scale or a zero point varies at most along this axis, counted from the end as -1. */
static bool varies_only_along(const Prim *parameter, int axis) {
    return shape_elements(&parameter->shape) == shape_from_end(&parameter->shape, -axis);
}

static bool is_per_slice(const Quantized *x, int axis) {
    return varies_only_along(x->scale, axis) && (!x->zero || varies_only_along(x->zero, axis));
}

/* The bias as int32 in units of the sums, if it was quantised to int32, or else NULL. */
static Prim *integer_bias(const Expansion *e, Prim *sum_scale) {
    const Quantized *bias = quantized_input(e, 2);
    if (!bias || bias->integers->type != DTYPE_I32)
        return NULL;
    PrimGraph *g = e->g;
    Prim *integers = divide(g, quantized_as_floats(g, bias), sum_scale);
    return as_integers(g, prim_unary(g, MAP_ROUND, integers));
}

Prim *quantized_convolution(Expansion *e) {
    PrimGraph *g = e->g;
    const Quantized *image = byte_input(e, 0);
    const Quantized *weights = byte_input(e, 1);
    int rank = e->inputs[1]->shape.rank;
    if (!image || !weights || is_float(image) || is_float(weights) || !is_per_tensor(image) ||
        !is_per_slice(weights, -rank))
        return NULL;
    Prim *scale = mul(g, arrange_flat(g, weights->scale), image->scale);
    Prim *bias = integer_bias(e, scale);
    Prim *sums = as_floats(g, integer_convolution(e, image, weights, bias));
    Prim *result = mul(g, sums, arrange_along(g, scale, 1, rank));
    if (bias || !expand_input(e, 2))
        return result;
    return add(g, result, arrange_along(g, as_floats(g, e->inputs[2]), 1, rank));
}

static Quantized transposed(PrimGraph *g, const Quantized *matrix) {
    Quantized swapped = *matrix;
    Prim **parts[] = {&swapped.integers, &swapped.scale, &swapped.zero, &swapped.floats};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        Prim *part = *parts[i];
        if (part && part->shape.rank == 1)
            part = prim_reshape(g, part, &(Shape){2, {1, part->shape.dim[0]}});
        if (part && part->shape.rank == 2)
            *parts[i] = arrange_swapped(g, part, 0, 1);
    }
    return swapped;
}

/* Whether the scales and zero points are the same all along this axis, counted from the end as -1.
 */
static bool is_uniform_along(const Quantized *x, int axis) {
    return shape_from_end(&x->scale->shape, -axis) == 1 &&
           (!x->zero || shape_from_end(&x->zero->shape, -axis) == 1);
}

/* Constant 4-bit weights reach the int8 cube in the upper halves of their bytes, since that takes
 * the vector unit the fewest steps. */
static Quantized in_upper_nibbles(PrimGraph *g, Quantized weights) {
    if (!weights.has_4_bits || weights.zero || weights.integers->kind != PRIM_CONSTANT ||
        weights.integers->type != DTYPE_I8)
        return weights;
    HostOp shift = hostop_make(OP_DequantizeLinear, PRIM_OPSET);
    attr_set_int(g->arena, &shift.attrs, NARROW_BITS_ATTRIBUTE, 4);
    Prim *inputs[] = {weights.integers, prim_scalar(g, DTYPE_F32, UPPER_NIBBLE)};
    Prim *shifted = prim_by_host(g, shift, inputs, COUNT_OF(inputs), DTYPE_F32, &inputs[0]->shape);
    weights.integers = prim_constant(g, recipe_cast(g->arena, shifted->constant, DTYPE_I8));
    weights.scale = mul_k(g, weights.scale, 1.0 / UPPER_NIBBLE);
    return weights;
}

/* Whether the cube can itself apply the scales of these weights, which are in an MX format. */
static bool has_mx_scales(const Expansion *e, const Prim *right, DType left_type) {
    NarrowWeights weights;
    return narrow_find(right, &weights) && isa_has_mad_form(e->chip, MAD_SCALED, left_type) &&
           weights.source->inputs[1]->type == DTYPE_F8E8M0 && !weights.has_zero_points &&
           (weights.group % BLOCK_BYTES == 0 || weights.group == weights.k) &&
           (weights.type == left_type ||
            (weights.type == DTYPE_F4E2M1 && left_type == DTYPE_F8E4M3));
}

/* A right operand with no zero points, in the form that the cube takes beside these 8-bit steps. */
typedef struct {
    Prim *steps;     /* NULL if there is no such form */
    Prim *scale;     /* NULL if the cube applies the scales */
    bool is_stacked; /* the steps are gathered from a stack, and the scales are not yet */
} CubeOperand;

static CubeOperand for_cube(const Expansion *e, DType left, Quantized b) {
    if (b.zero || !isa_supports(e->chip, OP_MAD, left, DTYPE_NONE))
        return (CubeOperand){0};
    if (b.integers->type != left || !is_uniform_along(&b, -2))
        return (CubeOperand){has_mx_scales(e, b.floats, left) ? b.floats : NULL};
    b = in_upper_nibbles(e->g, b);
    return (CubeOperand){b.integers, b.scale};
}

/* The same for matrices that are gathered from a dequantised stack. */
static CubeOperand experts_for_cube(const Expansion *e, DType left) {
    const Node *gather = node_input(e->node, 1)->producer;
    if (!node_is(e->node, OP_MatMul) || !node_is(gather, OP_Gather) ||
        attr_int(&gather->op.attrs, "axis", 0) != 0)
        return (CubeOperand){0};
    const Value *whole = node_input(gather, 0);
    const Quantized *stack = map_get_bytes(&e->dequantized, &whole->id, sizeof whole->id);
    if (!stack || whole->shape.rank != 3)
        return (CubeOperand){0};
    CubeOperand b = for_cube(e, left, *stack);
    if (b.steps)
        b.steps = experts_gather_alike(e->g, e->inputs[1], b.steps);
    b.is_stacked = true;
    return b;
}

/* Each row of `a` has a scale of its own, and no zero point. */
static Prim *scaled_by_rows(Expansion *e, const Quantized *a, CubeOperand b) {
    PrimGraph *g = e->g;
    Prim *left = arrange_as_matrix(g, a->integers, 1);
    Prim *scaled =
        b.is_stacked ? experts_scaled_product(e, left, a->scale, b.steps, b.scale) : NULL;
    if (scaled)
        return scaled;
    if (b.is_stacked && b.scale && b.scale->shape.rank == 3)
        b.scale = experts_gather_alike(g, e->inputs[1], b.scale);
    Prim *sums = experts_product(e, left, b.steps);
    if (!sums && !b.scale && b.steps->kind != PRIM_CONSTANT)
        return NULL;
    if (!sums) {
        sums = prim_matmul(g, left, b.steps);
        sums->is_sparse = e->node->has_sparse_weights;
    }
    sums = as_floats(g, sums);
    return mul(g, b.scale ? mul(g, sums, b.scale) : sums, a->scale);
}

Prim *quantized_product(Expansion *e, bool transposes_a, bool transposes_b) {
    PrimGraph *g = e->g;
    const Quantized *left = byte_input(e, 0);
    const Quantized *right = byte_input(e, 1);
    if (!left || e->inputs[1]->shape.rank < 2)
        return NULL;
    Quantized a = transposes_a ? transposed(g, left) : *left;
    Quantized b = !right ? (Quantized){0} : transposes_b ? transposed(g, right) : *right;
    Prim *result = NULL;
    Prim *bias = NULL;
    bool has_integers = right && !is_float(&a) && !is_float(&b);
    if (has_integers && is_per_tensor(&a) && is_per_slice(&b, -1)) {
        b = in_upper_nibbles(g, b);
        Prim *scale = mul(g, b.scale, a.scale);
        bias = integer_bias(e, scale);
        result = mul(g, as_floats(g, integer_product(g, &a, &b, bias)), scale);
    } else if (!a.zero && is_uniform_along(&a, -1)) {
        DType type = a.integers->type;
        CubeOperand operand = right ? for_cube(e, type, b) : experts_for_cube(e, type);
        result = operand.steps ? scaled_by_rows(e, &a, operand) : NULL;
    }
    if (!result || bias || !expand_input(e, 2))
        return result;
    return add(g, result, as_floats(g, e->inputs[2]));
}
