/* Expansions of pools. Sums and maxima over a box are separable, so the two-dimensional window
 * primitive serves any rank, an axis at a time. */
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/expand/sliding.h"

#include <math.h>

enum {
    MOST_SEARCHED_TAPS = 64 /* for the position of a maximum, each tap costs a select */
};

static bool is_idle(const SlidingAxis *axis) {
    return axis->size == 1 && axis->stride == 1 && axis->output == axis->input;
}

static Prim *pool_one_axis(const Expansion *e, ReduceOp op, Prim *x, const Sliding *sliding,
                           int index) {
    PrimGraph *g = e->g;
    Shape shape = x->shape;
    int axis = FIRST_SPATIAL_AXIS + index;
    const SlidingAxis *along = &sliding->axis[index];
    if (is_idle(along))
        return x;
    int64_t inner = shape_extent(&shape, axis + 1, shape.rank);
    Shape maps = {4, {shape.dim[0], shape_extent(&shape, 1, axis), along->input, inner}};
    Window window = sliding_window(along, NULL);
    if (inner == 1) {
        maps.dim[2] = 1;
        maps.dim[3] = along->input;
        window = sliding_window(NULL, along);
    }
    shape.dim[axis] = along->output;
    return prim_reshape(g, prim_pool(g, op, prim_reshape(g, x, &maps), &window), &shape);
}

/* The planes of a volume join the batch, so that the channels keep their blocks. */
static Prim *pool_planes(PrimGraph *g, ReduceOp op, Prim *x, const Window *window) {
    static const int depth_first[] = {0, 2, 1, 3, 4};
    const int64_t *dim = x->shape.dim;
    Prim *planes = prim_reshape(g, prim_transpose(g, x, depth_first),
                                &(Shape){4, {dim[0] * dim[2], dim[1], dim[3], dim[4]}});
    planes = prim_pool(g, op, planes, window);
    Shape pooled = {5, {dim[0], dim[2], dim[1], planes->shape.dim[2], planes->shape.dim[3]}};
    return arrange_permuted(g, planes, pooled, depth_first);
}

static Prim *pool(const Expansion *e, ReduceOp op, Prim *x, const Sliding *sliding) {
    const SlidingAxis *last = &sliding->axis[sliding->rank - 1];
    if (sliding->rank == 2 || (sliding->rank == 3 && !is_idle(last - 1) && !is_idle(last))) {
        Window window = sliding_window(last - 1, last);
        return sliding->rank == 2
                   ? prim_pool(e->g, op, x, &window)
                   : pool_planes(e->g, op, pool_one_axis(e, op, x, sliding, 0), &window);
    }
    for (int i = 0; i < sliding->rank; i++)
        x = pool_one_axis(e, op, x, sliding, i);
    return x;
}

/* One over the number of taps that count, for each output along one axis. */
static Prim *tap_shares(PrimGraph *g, const SlidingAxis *axis, bool counts_padding) {
    int64_t low = counts_padding ? -axis->pad_before : 0;
    int64_t end = axis->input + (counts_padding ? axis->pad_after : 0);
    float *shares = arena_array(g->arena, float, axis->output);
    for (int64_t i = 0; i < axis->output; i++) {
        int64_t start = i * axis->stride - axis->pad_before;
        int64_t first_tap = ceil_div(max_i64(low - start, 0), axis->dilation);
        int64_t end_tap = min_i64(ceil_div(max_i64(end - start, 0), axis->dilation), axis->size);
        shares[i] = end_tap > first_tap ? 1.0F / (float)(end_tap - first_tap) : 0;
    }
    return arrange_floats(g, shares, axis->output);
}

Prim *expand_average_pool(Expansion *e) {
    PrimGraph *g = e->g;
    Sliding sliding = sliding_of_node(e, NULL);
    Prim *mean = as_floats(g, pool(e, REDUCE_SUM, e->inputs[0], &sliding));
    double common_share = 1;
    for (int i = 0; i < sliding.rank; i++) {
        Prim *shares = tap_shares(g, &sliding.axis[i], attr_int(e->attrs, "count_include_pad", 0));
        if (shares->is_scalar)
            common_share *= shares->scalar;
        else
            mean = mul(g, mean, arrange_along(g, shares, i, sliding.rank));
    }
    return mul_k(g, mean, common_share);
}

Prim *expand_lp_pool(Expansion *e) {
    PrimGraph *g = e->g;
    Sliding sliding = sliding_of_node(e, NULL);
    double p = (double)attr_int(e->attrs, "p", 2);
    /* The powers pass between kernels, and would overflow float16 long before the result does. */
    Node *wide = arena_copy(g->arena, e->node, sizeof(Node));
    wide->is_wide |= p > 1;
    g->node = wide;
    Prim *sums = pool(e, REDUCE_SUM, formula_power(g, absolute(g, e->inputs[0]), p), &sliding);
    return formula_power(g, sums, 1 / p);
}

/* How far a flat index moves for a step along each axis. */
static void index_steps(const Expansion *e, int64_t steps[static MAX_RANK]) {
    const Shape *shape = &e->inputs[0]->shape;
    bool is_column_major = attr_int(e->attrs, "storage_order", 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        steps[axis] = is_column_major && axis >= FIRST_SPATIAL_AXIS
                          ? shape_extent(shape, FIRST_SPATIAL_AXIS, axis)
                          : shape_extent(shape, axis + 1, shape->rank);
    }
}

static Prim *index_of_first_tap(PrimGraph *g, const Shape *shape, const Sliding *sliding,
                                const int64_t *steps) {
    Prim *index = prim_scalar(g, DTYPE_I32, 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        Prim *position = prim_iota(g, DTYPE_I32, shape, axis);
        if (axis >= FIRST_SPATIAL_AXIS) {
            const SlidingAxis *along = &sliding->axis[axis - FIRST_SPATIAL_AXIS];
            position = mul_k(g, position, (double)along->stride);
            position = add_k(g, position, (double)-along->pad_before);
        }
        index = add(g, index, mul_k(g, position, (double)steps[axis]));
    }
    return index;
}

/* Tries the taps from last to first, so that the first of equal maxima wins. Padding is NaN, which
 * equals nothing. */
static Prim *index_of_maximum(Expansion *e, Prim *peaks, const Sliding *sliding, int64_t taps) {
    PrimGraph *g = e->g;
    int64_t steps[MAX_RANK] = {0};
    index_steps(e, steps);
    Prim *padded = as_floats(g, e->inputs[0]);
    peaks = as_floats(g, peaks);
    for (int i = 0; i < sliding->rank; i++) {
        const SlidingAxis *along = &sliding->axis[i];
        padded = arrange_pad(g, padded, FIRST_SPATIAL_AXIS + i, along->pad_before,
                             sliding_fitted_pad(along), number(g, padded, NAN));
    }
    Prim *best = prim_scalar(g, DTYPE_I32, 0);
    for (int64_t tap = taps - 1; tap >= 0; tap--) {
        Prim *seen = padded;
        int64_t offset = 0;
        int64_t rest = tap;
        for (int i = sliding->rank - 1; i >= 0; i--) {
            const SlidingAxis *along = &sliding->axis[i];
            seen = sliding_tap(g, seen, FIRST_SPATIAL_AXIS + i, along, rest % along->size);
            offset += rest % along->size * along->dilation * steps[FIRST_SPATIAL_AXIS + i];
            rest /= along->size;
        }
        best = prim_select(g, equal(g, seen, peaks), number(g, best, (double)offset), best);
    }
    return add(g, best, index_of_first_tap(g, &peaks->shape, sliding, steps));
}

Prim *expand_max_pool(Expansion *e) {
    Sliding sliding = sliding_of_node(e, NULL);
    Prim *peaks = pool(e, REDUCE_MAX, e->inputs[0], &sliding);
    if (!expand_wants(e, 1))
        return peaks;
    int64_t taps = 1;
    for (int i = 0; i < sliding.rank; i++) {
        if (sliding.axis[i].size > MOST_SEARCHED_TAPS / taps)
            return NULL;
        taps *= sliding.axis[i].size;
    }
    e->results[1] = index_of_maximum(e, peaks, &sliding, taps);
    return peaks;
}
