/* Expansions of Conv and ConvTranspose. A transposed convolution of stride s becomes a plain
 * convolution with s filters for each original filter, one for each phase of the output, whose
 * results are interleaved (a sub-pixel convolution). So no products are spent on inserted zeros. */
#include "base/text.h"
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/expand/quantized.h"
#include "compiler/kernel/expand/sliding.h"

#include <string.h>

static Prim *with_bias(const Expansion *e, Prim *sums) {
    Prim *bias = expand_input(e, 2);
    return bias ? add(e->g, sums, arrange_along(e->g, bias, 1, sums->shape.rank)) : sums;
}

Prim *expand_conv(Expansion *e) {
    Prim *on_bytes = quantized_convolution(e);
    if (on_bytes)
        return on_bytes;
    Prim *weights = e->inputs[1];
    int64_t groups = attr_int(e->attrs, "group", 1);
    return with_bias(
        e, sliding_convolve(e, e->inputs[0], weights, sliding_of_node(e, weights), groups));
}

Prim *convolution_turn_filters(PrimGraph *g, Prim *weights, int64_t groups) {
    Shape shape = weights->shape;
    int64_t taps = shape_extent(&shape, FIRST_SPATIAL_AXIS, shape.rank);
    Shape grouped = {4, {groups, shape.dim[0] / groups, shape.dim[1], taps}};
    shape.dim[0] = groups * grouped.dim[2];
    shape.dim[1] = grouped.dim[1];
    return prim_reshape(g, arrange_permuted(g, weights, grouped, (int[]){0, 2, 1, 3}), &shape);
}

/* Splits each filter into one for each phase of the output along `axis`, with its taps reversed. */
static Prim *split_phases(PrimGraph *g, Prim *weights, int axis, const SlidingAxis *sliding) {
    Shape shape = weights->shape;
    Prim *zero = number(g, weights, 0);
    int64_t outer = shape_extent(&shape, 0, axis);
    int64_t inner = shape_extent(&shape, axis + 1, shape.rank);
    int64_t taps = ceil_div(sliding_reach(sliding), sliding->stride);

    Prim *spread = prim_reshape(g, weights, &(Shape){3, {outer * sliding->size, 1, inner}});
    spread = arrange_pad(g, spread, 1, 0, sliding->dilation - 1, zero);
    int64_t length = sliding->size * sliding->dilation;
    spread = prim_reshape(g, spread, &(Shape){3, {outer, length, inner}});
    spread = arrange_pad(g, spread, 1, 0, taps * sliding->stride - length, zero);

    Shape split = {5, {shape.dim[0], outer / shape.dim[0], taps, sliding->stride, inner}};
    Prim *phases = arrange_permuted(g, spread, split, (int[]){0, 3, 1, 2, 4});
    shape.dim[0] *= sliding->stride;
    shape.dim[axis] = taps;
    return prim_reshape(g, prim_slice(g, phases, 3, taps - 1, taps, -1), &shape);
}

/* A group's filters go from [filter, phase] to [phase, filter], so that the interleave moves whole
 * blocks of channels. */
static Prim *phases_first(PrimGraph *g, Prim *weights, int64_t groups, int64_t filters) {
    const Shape *shape = &weights->shape;
    Shape split = {
        4,
        {groups, filters / groups, shape->dim[0] / filters, shape_extent(shape, 1, shape->rank)}};
    return prim_reshape(g, arrange_permuted(g, weights, split, (int[]){0, 2, 1, 3}), shape);
}

/* [batch x groups, phases..., filters, pixels...] as [batch, all filters, pixels x phases...]. */
static Prim *interleave_phases(PrimGraph *g, Prim *sums, const Sliding *sliding, int64_t groups) {
    int rank = sliding->rank;
    Shape shape = sums->shape;
    Shape split = {2 + 2 * rank, {shape.dim[0] * groups}};
    int order[MAX_RANK] = {0, 1 + rank};
    for (int i = 0; i < rank; i++) {
        int64_t phases = sliding->axis[i].stride;
        split.dim[1 + i] = phases;
        split.dim[2 + rank + i] = shape.dim[FIRST_SPATIAL_AXIS + i];
        order[2 + 2 * i] = 2 + rank + i;
        order[3 + 2 * i] = 1 + i;
        shape.dim[1] /= phases;
        shape.dim[FIRST_SPATIAL_AXIS + i] *= phases;
    }
    split.dim[1 + rank] = shape.dim[1] / groups;
    if (shape_equal(&shape, &sums->shape))
        return sums;
    return prim_reshape(g, arrange_permuted(g, sums, split, order), &shape);
}

/* How much of the full result is cut from the start of spatial axis `index`. */
static int64_t cropped_before(const Expansion *e, const SlidingAxis *axis, int index) {
    const char *mode = attr_string(e->attrs, "auto_pad", "NOTSET");
    if (!attr_find(e->attrs, "output_shape") && !text_starts_with(mode, "SAME"))
        return axis->pad_before;
    int64_t full = (axis->input - 1) * axis->stride + sliding_reach(axis) +
                   attr_int_at(e->attrs, "output_padding", index, 0);
    int64_t total = max_i64(full - axis->output, 0);
    return strcmp(mode, "SAME_UPPER") == 0 ? total / 2 : total - total / 2;
}

/* The plain convolution along one axis. It leaves out the outputs whose phases would all be cut
 * off, so a stride of 1 needs no copy afterwards. `cropped` gets what is still to be cut. */
static SlidingAxis plain_axis(const SlidingAxis *given, int64_t taps, int64_t *cropped) {
    int64_t skipped =
        min_i64(min_i64(given->pad_before / given->stride, taps - 1), given->input - 1);
    *cropped = given->pad_before - skipped * given->stride;
    int64_t unpadded = given->input - skipped;
    int64_t wanted = ceil_div(*cropped + given->output, given->stride);
    int64_t after = min_i64(max_i64(wanted - unpadded, 0), taps - 1);
    return (SlidingAxis){taps, 1, 1, taps - 1 - skipped, after, given->input, unpadded + after};
}

Prim *convolution_transposed(const Expansion *e, Prim *x, Prim *weights, const Sliding *given,
                             int64_t groups) {
    PrimGraph *g = e->g;
    Sliding plain = {given->rank};
    int64_t cropped[MAX_RANK] = {0};
    weights = convolution_turn_filters(g, weights, groups);
    int64_t filters = weights->shape.dim[0];
    for (int i = 0; i < given->rank; i++) {
        weights = split_phases(g, weights, FIRST_SPATIAL_AXIS + i, &given->axis[i]);
        plain.axis[i] =
            plain_axis(&given->axis[i], weights->shape.dim[FIRST_SPATIAL_AXIS + i], &cropped[i]);
    }
    weights = phases_first(g, weights, groups, filters);
    Prim *sums =
        interleave_phases(g, sliding_convolve(e, x, weights, plain, groups), given, groups);
    for (int i = given->rank - 1; i >= 0; i--) {
        int axis = FIRST_SPATIAL_AXIS + i;
        int64_t after = cropped[i] + given->axis[i].output - sums->shape.dim[axis];
        sums = arrange_pad(g, sums, axis, -cropped[i], after, number(g, sums, 0));
    }
    return sums;
}

Prim *expand_conv_transpose(Expansion *e) {
    Sliding given = sliding_of_node(e, e->inputs[1]);
    if (2 + 2 * given.rank > MAX_RANK)
        return NULL;
    for (int i = 0; i < given.rank; i++)
        given.axis[i].pad_before = cropped_before(e, &given.axis[i], i);
    return with_bias(e, convolution_transposed(e, e->inputs[0], e->inputs[1], &given,
                                               attr_int(e->attrs, "group", 1)));
}
