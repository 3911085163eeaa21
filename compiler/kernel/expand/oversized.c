/* Makes a convolution or a pool fit the chip when its window is too large for img2col's fields or
 * for the core's buffers. A convolution's stride is first moved into its channels (space to depth).
 * Failing that, the taps are halved recursively, and the partial results are combined. */
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/expand/methods.h"
#include "compiler/kernel/expand/sliding.h"
#include "isa/table.h"

#include <math.h>

enum {
    /* The blocks of UB that a pool needs for each pixel that it reads: buffers and float32 sums. */
    UB_BLOCKS_PER_PIXEL = 4,
    NO_SIDE = -1,
};

static int64_t padded_extent(const WindowOp *w, int side) {
    return w->window.pad_before[side] + w->x->shape.dim[FIRST_SPATIAL_AXIS + side] +
           w->window.pad_after[side];
}

static int64_t outputs_of(const WindowOp *w, int side) {
    return max_i64(window_positions(&w->window, side, w->x->shape.dim[FIRST_SPATIAL_AXIS + side]),
                   1);
}

static int64_t inputs_for(const WindowOp *w, int side, int64_t outputs) {
    return (outputs - 1) * w->window.stride[side] + window_reach(&w->window, side);
}

/* How many input pixels 16 neighbouring outputs read. On a narrow map they span whole rows. */
static double pixels_under_fractal(const WindowOp *w) {
    int64_t width = outputs_of(w, 1);
    if (width > FRACTAL_ROWS)
        return (double)inputs_for(w, 0, 1) * (double)inputs_for(w, 1, FRACTAL_ROWS);
    int64_t rows = min_i64(ceil_div(FRACTAL_ROWS - 1, width) + 1, outputs_of(w, 0));
    return (double)inputs_for(w, 0, rows) * (double)padded_extent(w, 1);
}

static bool is_on_cube(const WindowOp *w) {
    return w->merged > 0;
}

/* Whether the smallest tile fits. On the cube, L1 must hold the pixels under one fractal of
 * outputs, a fractal of weights for each tap, and a fractal of biases. */
static bool fits_core(const WindowOp *w) {
    const Chip *chip = w->chip;
    const Window *window = &w->window;
    if (!is_on_cube(w)) {
        double pixels = (double)window_reach(window, 0) * (double)window_reach(window, 1);
        return pixels * UB_BLOCKS_PER_PIXEL * BLOCK_BYTES <= (double)chip->ub_size;
    }
    double fractals = (double)(window->size[0] * window->size[1] + 1);
    fractals *= dtype_is_float(w->x->type) ? 1 : 2;
    fractals += ceil(pixels_under_fractal(w) / FRACTAL_ROWS);
    return fractals * FRACTAL_BYTES <= (double)chip->l1_size;
}

bool window_fits_img2col(const Window *window, int side) {
    return window->size[side] <= isa_operand_limit(OP_IMG2COL_CBUF_TO_CA, IMG2COL_FILTER_H) &&
           window->stride[side] <= isa_operand_limit(OP_IMG2COL_CBUF_TO_CA, IMG2COL_STRIDE_H) &&
           window->dilation[side] <= isa_operand_limit(OP_IMG2COL_CBUF_TO_CA, IMG2COL_DILATION_H);
}

static int side_to_shrink(const WindowOp *w) {
    const Window *window = &w->window;
    for (int side = 0; side < 2; side++) {
        if (is_on_cube(w) && !window_fits_img2col(window, side))
            return side;
    }
    if (fits_core(w))
        return NO_SIDE;
    if (window->size[0] * window->size[1] == 1)
        return window->stride[1] > 1 ? 1 : window->stride[0] > 1 ? 0 : NO_SIDE;
    return window_reach(window, 1) > window_reach(window, 0);
}

/* Writes the padding out, and pads or crops the map to `length` along the side. */
static void set_length(PrimGraph *g, WindowOp *w, int side, int64_t length) {
    int axis = FIRST_SPATIAL_AXIS + side;
    int64_t before = w->window.pad_before[side];
    Prim *fill = number(g, w->x, reduce_identity(w->op, w->x->type) + (double)w->window.fill);
    w->x = arrange_pad(g, w->x, axis, before, length - before - w->x->shape.dim[axis], fill);
    w->window.pad_before[side] = w->window.pad_after[side] = 0;
}

/* Cuts an axis into cells, and makes the first `phases` elements of each cell into channels. */
static Prim *cells_as_channels(PrimGraph *g, Prim *x, int axis, int64_t cell, int64_t phases) {
    Shape shape = x->shape;
    Shape cells = {5,
                   {shape.dim[0] * shape.dim[1], shape_extent(&shape, FIRST_SPATIAL_AXIS, axis),
                    shape.dim[axis] / cell, cell, shape_extent(&shape, axis + 1, shape.rank)}};
    shape.dim[1] *= phases;
    shape.dim[axis] /= cell;
    Prim *kept = prim_slice(g, prim_reshape(g, x, &cells), 3, 0, phases, 1);
    return prim_reshape(g, prim_transpose(g, kept, (int[]){0, 3, 1, 2, 4}), &shape);
}

static WindowOp without_stride(PrimGraph *g, WindowOp w, int side) {
    int axis = FIRST_SPATIAL_AXIS + side;
    int64_t stride = w.window.stride[side];
    int64_t size = w.window.size[side];
    int64_t phases = min_i64(stride, size);
    int64_t taps = ceil_div(size, stride);
    set_length(g, &w, side, (outputs_of(&w, side) - 1 + taps) * stride);
    w.x = cells_as_channels(g, w.x, axis, stride, phases);
    w.weights = arrange_pad(g, w.weights, axis, 0, taps * phases - size, number(g, w.weights, 0));
    w.weights = cells_as_channels(g, w.weights, axis, phases, phases);
    w.window.size[side] = taps;
    w.window.stride[side] = 1;
    return w;
}

/* The window of `count` taps from `first` on. The side has no padding. */
static WindowOp some_taps(PrimGraph *g, WindowOp w, int side, int64_t first, int64_t count) {
    int axis = FIRST_SPATIAL_AXIS + side;
    int64_t outputs = outputs_of(&w, side);
    int64_t start = first * w.window.dilation[side];
    int64_t step = count == 1 ? w.window.stride[side] : 1;
    w.window.size[side] = count;
    if (count == 1)
        w.window.stride[side] = w.window.dilation[side] = 1;
    w.x = prim_slice(g, w.x, axis, start, inputs_for(&w, side, outputs), step);
    if (w.weights)
        w.weights = prim_slice(g, w.weights, axis, first, count, 1);
    return w;
}

static Prim *widened_sums(PrimGraph *g, const WindowOp *w, Prim *part) {
    return w->op == REDUCE_SUM && dtype_is_float(part->type) ? as_floats(g, part) : part;
}

bool window_op_fits(const WindowOp *w) {
    return side_to_shrink(w) == NO_SIDE;
}

Prim *window_op_build(PrimGraph *g, WindowOp w) {
    int side = side_to_shrink(&w);
    if (side == NO_SIDE && !w.weights)
        return prim_pool(g, w.op, w.x, &w.window);
    if (side == NO_SIDE)
        return is_on_cube(&w) ? groups_on_cube(g, &w) : groups_on_vector(g, &w);
    int64_t size = w.window.size[side];
    if (is_on_cube(&w) && size > 1 && w.window.stride[side] > 1 && w.window.dilation[side] == 1)
        return window_op_build(g, without_stride(g, w, side));
    set_length(g, &w, side, inputs_for(&w, side, outputs_of(&w, side)));
    if (size == 1)
        return window_op_build(g, some_taps(g, w, side, 0, 1));
    Prim *first = window_op_build(g, some_taps(g, w, side, 0, size / 2));
    Prim *second = window_op_build(g, some_taps(g, w, side, size / 2, size - size / 2));
    return combine(g, w.op, widened_sums(g, &w, first), widened_sums(g, &w, second));
}
