/* The gradients of convolutions and pools.
 *
 * The image's gradient is a transposed convolution. The filters' gradient is a correlation of the
 * result's gradient with the image, which is a primitive of its own. */
#include "compiler/kernel/expand/backward.h"
#include "compiler/kernel/expand/methods.h"
#include "compiler/kernel/expand/sliding.h"
#include "isa/isa.h"

#include <math.h>

static int64_t groups_of(const Prim *prim) {
    return prim->kind == PRIM_CONV ? prim->groups : prim->inputs.items[0]->shape.dim[1];
}

static int64_t taps_of(const Window *window) {
    return window->size[0] * window->size[1];
}

/* A gradient has as many useful MACs as its convolution, whatever zeros it multiplies. */
static Prim *credit_macs(PrimGraph *g, int first, const Prim *prim, Prim *result) {
    for (int id = first; id < g->prims.count; id++)
        g->prims.items[id]->macs = g->prims.items[id]->macs > 0 ? prim->macs : 0;
    return result;
}

/* ---- The image's gradient, for sums ---- */

static Prim *without_strides(Tape *t, Prim *x, const Window *window) {
    const int64_t step[] = {1, 1, window->stride[0], window->stride[1]};
    return tape_narrow(t, derivative_spread(t->g, x, step));
}

/* Slides the reversed window over the result's gradient. `weights` is NULL for a pool. */
static Prim *slide_back(Tape *t, const Prim *prim, Prim *weights, Prim *dy) {
    PrimGraph *g = t->g;
    const Window *window = &prim->window;
    Window back = *window;
    dy = without_strides(t, dy, window);
    for (int side = 0; side < 2; side++) {
        int axis = FIRST_SPATIAL_AXIS + side;
        int64_t after =
            prim->inputs.items[0]->shape.dim[axis] + window->pad_before[side] - dy->shape.dim[axis];
        dy = arrange_pad(g, dy, axis, 0, min_i64(after, 0), number(g, dy, 0));
        back.stride[side] = 1;
        back.pad_before[side] = window_reach(window, side) - 1 - window->pad_before[side];
        back.pad_after[side] = max_i64(after, 0);
        if (weights)
            weights = prim_slice(g, weights, axis, window->size[side] - 1, window->size[side], -1);
    }
    return weights ? prim_conv(g, dy, weights, &back, groups_of(prim))
                   : prim_pool(g, REDUCE_SUM, dy, &back);
}

/* Adds zeros for the pixels at the end that no window reaches. */
static Prim *completed(PrimGraph *g, const Prim *prim, Prim *dx) {
    for (int axis = FIRST_SPATIAL_AXIS; axis < dx->shape.rank; axis++) {
        int64_t missing = prim->inputs.items[0]->shape.dim[axis] - dx->shape.dim[axis];
        dx = arrange_pad(g, dx, axis, 0, missing, number(g, dx, 0));
    }
    return dx;
}

/* Where a pool's windows lie side by side, each pixel takes the gradient of its only window. */
static Prim *of_sums(Tape *t, const Prim *prim, Prim *dy) {
    const Window *window = &prim->window;
    for (int side = 0; side < 2; side++) {
        bool abut = window->size[side] == window->stride[side] ||
                    dy->shape.dim[FIRST_SPATIAL_AXIS + side] == 1;
        if (!abut || window->pad_before[side] > 0 || window->dilation[side] > 1)
            return slide_back(t, prim, NULL, dy);
    }
    dy = tape_narrow(t, dy);
    for (int side = 1; side >= 0; side--)
        dy = arrange_repeat(t->g, dy, FIRST_SPATIAL_AXIS + side, window->size[side]);
    return completed(t->g, prim, dy);
}

/* With one tap, the zeros are put in after the product. */
static Prim *of_single_tap(Tape *t, const Prim *prim, Prim *weights, Prim *dy) {
    PrimGraph *g = t->g;
    Window plain = sliding_window(NULL, NULL);
    Prim *dx = tape_narrow(t, prim_conv(g, dy, weights, &plain, groups_of(prim)));
    return completed(g, prim, without_strides(t, dx, &prim->window));
}

static Prim *of_convolved_image(Tape *t, const Prim *prim, Prim *weights, Prim *dy) {
    const Window *window = &prim->window;
    bool is_strided = window->stride[0] * window->stride[1] > 1;
    if (is_strided && taps_of(window) == 1)
        return of_single_tap(t, prim, convolution_turn_filters(t->g, weights, groups_of(prim)), dy);
    if (!is_strided || prim->kind == PRIM_WINDOW)
        return slide_back(t, prim, convolution_turn_filters(t->g, weights, groups_of(prim)), dy);
    Sliding sliding = {2};
    for (int side = 0; side < 2; side++) {
        sliding.axis[side] =
            (SlidingAxis){window->size[side],
                          window->stride[side],
                          window->dilation[side],
                          window->pad_before[side],
                          .input = dy->shape.dim[FIRST_SPATIAL_AXIS + side],
                          prim->inputs.items[0]->shape.dim[FIRST_SPATIAL_AXIS + side]};
    }
    return convolution_transposed(t->e, dy, weights, &sliding, prim->groups);
}

/* ---- The image's gradient, for maxima ---- */

/* How many of each window's taps along one side hold its maximum. */
static Prim *count_maxima(Tape *t, Prim *x, Prim *peaks, const Window *window, int side) {
    PrimGraph *g = t->g;
    int axis = FIRST_SPATIAL_AXIS + side;
    int64_t outputs = peaks->shape.dim[axis];
    int64_t before = window->pad_before[side];
    int64_t length = (outputs - 1) * window->stride[side] + window_reach(window, side);
    Prim *padded =
        tape_narrow(t, arrange_pad(g, x, axis, before, length - before - x->shape.dim[axis],
                                   number(g, x, -INFINITY)));
    Prim *count = NULL;
    for (int64_t tap = 0; tap < window->size[side]; tap++) {
        Prim *seen = prim_slice(g, padded, axis, tap * window->dilation[side], outputs,
                                window->stride[side]);
        Prim *hit = prim_select(g, equal(g, seen, peaks), number(g, x, 1), number(g, x, 0));
        count = count ? add(g, count, hit) : hit;
    }
    return count;
}

/* Along one side, each element looks at the few windows that hold it, and takes a share from those
 * whose maximum it is. */
static Prim *share_maxima(Tape *t, Prim *x, Prim *peaks, Prim *dy, const Window *window, int side) {
    PrimGraph *g = t->g;
    int axis = FIRST_SPATIAL_AXIS + side;
    int64_t stride = window->stride[side];
    int64_t reach = window_reach(window, side);
    int64_t before = window->pad_before[side];
    int64_t extent = x->shape.dim[axis];
    int64_t windows = ceil_div(reach, stride);
    int64_t after = max_i64(ceil_div(before + extent, stride) - peaks->shape.dim[axis], 0);
    Prim *zero = number(g, x, 0);
    Prim *shares = divide(g, dy, maximum_k(g, count_maxima(t, x, peaks, window, side), 1));
    Prim *widened[] = {peaks, tape_narrow(t, shares)};
    for (int i = 0; i < COUNT_OF(widened); i++) {
        Prim *padded = tape_narrow(t, arrange_pad(g, widened[i], axis, windows - 1, after, zero));
        widened[i] = arrange_repeat(g, padded, axis, stride);
    }
    Prim *total = NULL;
    for (int64_t back = 0; back < windows; back++) {
        uint8_t *is_tap = arena_array(g->arena, uint8_t, extent);
        for (int64_t i = 0; i < extent; i++) {
            int64_t place = (before + i) % stride + back * stride;
            is_tap[i] = place < reach && place % window->dilation[side] == 0;
        }
        int64_t start = before + (windows - 1 - back) * stride;
        Prim *is_peak = equal(g, x, prim_slice(g, widened[0], axis, start, extent, 1));
        Prim *term =
            prim_select(g, is_peak, prim_slice(g, widened[1], axis, start, extent, 1), zero);
        Prim *flags = arrange_flags(g, is_tap, &x->shape, axis);
        term = prim_is_number(flags, 1) ? term : prim_select(g, flags, term, zero);
        total = total ? add(g, total, term) : term;
    }
    return tape_narrow(t, total);
}

static bool is_idle(const Window *window, int side) {
    return window->size[side] == 1 && window->stride[side] == 1;
}

/* A maximum over a box is the maximum of its rows' maxima, so the sides are taken in turn. */
static Prim *of_maxima(Tape *t, Prim *prim, Prim *dy) {
    const Window *window = &prim->window;
    Prim *x = tape_operand(t, prim, 0);
    Prim *peaks = tape_value(t, prim);
    if (is_idle(window, 0) || is_idle(window, 1))
        return share_maxima(t, x, peaks, dy, window, is_idle(window, 0));
    Window along_rows = *window;
    along_rows.size[0] = along_rows.stride[0] = along_rows.dilation[0] = 1;
    along_rows.pad_before[0] = along_rows.pad_after[0] = 0;
    Prim *rows = tape_narrow(t, prim_pool(t->g, REDUCE_MAX, x, &along_rows));
    return share_maxima(t, x, rows, share_maxima(t, rows, peaks, dy, window, 0), window, 1);
}

Prim *derivative_of_image(Tape *t, Prim *prim, Prim *dy) {
    if (prim->inputs.count == 1)
        return prim->reduce == REDUCE_MAX ? of_maxima(t, prim, dy) : of_sums(t, prim, dy);
    Prim *weights = tape_operand(t, prim, 1);
    int first = t->g->prims.count;
    return credit_macs(t->g, first, prim, of_convolved_image(t, prim, weights, dy));
}

/* ---- The filters' gradient ---- */

static Prim *channels_last(PrimGraph *g, Prim *x) {
    return prim_transpose(g, x, (int[]){0, 2, 3, 1});
}

Prim *correlate_by_patches(PrimGraph *g, const Prim *correlation, Prim *slopes, Prim *image) {
    const Window *window = &correlation->window;
    const int64_t *dim = slopes->shape.dim;
    int64_t groups = correlation->groups;
    int64_t pixels = dim[0] * dim[2] * dim[3];
    for (int side = 0; side < 2; side++)
        image = arrange_pad(g, image, FIRST_SPATIAL_AXIS + side, window->pad_before[side],
                            window->pad_after[side], number(g, image, 0));
    int64_t taps = taps_of(window);
    Prim **seen = arena_array(g->arena, Prim *, taps);
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t place[] = {tap / window->size[1], tap % window->size[1]};
        Prim *x = image;
        for (int side = 0; side < 2; side++)
            x = prim_slice(g, x, FIRST_SPATIAL_AXIS + side, place[side] * window->dilation[side],
                           dim[FIRST_SPATIAL_AXIS + side], window->stride[side]);
        seen[tap] = prim_reshape(g, channels_last(g, x),
                                 &(Shape){3, {pixels, groups, correlation->shape.dim[1]}});
    }
    Prim *patches = arrange_swapped(g, prim_concat(g, seen, (int)taps, 2), 0, 1);
    Prim *rows = arrange_permuted(g, channels_last(g, slopes),
                                  (Shape){3, {pixels, groups, dim[1] / groups}}, (int[]){1, 2, 0});
    Shape by_tap = {4, {dim[1], window->size[0], window->size[1], correlation->shape.dim[1]}};
    return arrange_permuted(g, prim_matmul(g, rows, patches), by_tap, (int[]){0, 3, 1, 2});
}

/* Of the sums of `merged` groups' filters with all their channels, keeps each group's own. */
static Prim *own_channels(PrimGraph *g, Prim *sums, int64_t merged, const Shape *filters,
                          int64_t in_group) {
    int64_t count = sums->shape.dim[0];
    Shape squares = {
        5, {count / in_group / merged, merged, in_group, merged, shape_extent(filters, 1, 4)}};
    Prim *is_own =
        equal(g, prim_iota(g, DTYPE_F32, &squares, 1), prim_iota(g, DTYPE_F32, &squares, 3));
    Prim *all = as_floats(g, prim_reshape(g, sums, &squares));
    Prim *own = prim_reduce(g, REDUCE_SUM, prim_select(g, is_own, all, number(g, all, 0)), 1U << 3);
    Shape padded = *filters;
    padded.dim[0] = count;
    own = prim_reshape(g, prim_cast(g, own, sums->type), &padded);
    return prim_slice(g, own, 0, 0, filters->dim[0], 1);
}

/* As in the forward pass, narrow groups are merged until they fill the cube's fractals. */
Prim *derivative_of_filters(Tape *t, Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    const Shape *filters = &prim->inputs.items[1]->shape;
    int64_t groups = groups_of(prim);
    const int64_t widths[] = {filters->dim[0] / groups, filters->dim[1]};
    int64_t merged =
        min_i64(FRACTAL_ROWS / gcd_i64(gcd_i64(widths[0], widths[1]), FRACTAL_ROWS), groups);
    int64_t missing = round_up(groups, merged) - groups;
    Prim *operands[] = {dy, tape_operand(t, prim, 0)};
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = arrange_pad(g, operands[i], 1, 0, missing * widths[i], number(g, dy, 0));
    Prim *sums =
        prim_correlate(g, operands[0], operands[1], &prim->window, ceil_div(groups, merged));
    sums->macs = prim->macs;
    return merged > 1 ? own_channels(g, sums, merged, filters, widths[0]) : sums;
}
