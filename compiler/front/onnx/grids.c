/* Decomposes AffineGrid and GridSample into float32 arithmetic on coordinates and one gather.
 * GridSample computes the pixel index and the weight of every filter tap along each axis, gathers
 * all taps at once, and sums them by weight. */
#include "compiler/front/onnx/importer.h"

#include <string.h>

#define CUBIC_COEFFICIENT (-0.75)

static Value *number(Decomposer *d, double value) {
    return graph_scalar(d->importer->graph, DTYPE_F32, value);
}

static Value *affine(Decomposer *d, Value *x, double scale, double shift) {
    return add_op(d, OP_Add, add_op(d, OP_Mul, x, number(d, scale)), number(d, shift));
}

/* 0, 1, 2 ... along the first of `rank` axes. */
static Value *iota(Decomposer *d, int64_t count, int rank, DType type) {
    Shape shape = {rank, {count}};
    for (int axis = 1; axis < rank; axis++)
        shape.dim[axis] = 1;
    Graph *graph = d->importer->graph;
    Value *range = add_op(d, OP_Range, graph_scalar(graph, type, 0),
                          graph_scalar(graph, type, (double)count), graph_scalar(graph, type, 1));
    return add_reshape(d, range, shape);
}

/* A grid lists its coordinates from the last spatial axis to the first. */
static Value *affine_grid(Decomposer *d, const Node *node) {
    const Shape *grid = &node_output(node, 0)->shape;
    int axes = grid->rank - 2;
    Shape column = *grid;
    for (int axis = 1; axis <= axes; axis++)
        column.dim[axis] = 1;
    Value *theta = add_cast(d, node_input(node, 0), DTYPE_F32);
    Value *sum = add_reshape(d, add_take(d, theta, 2, axes), column);
    for (int i = 0; i < axes; i++) {
        int64_t extent = grid->dim[axes - i];
        bool is_aligned = node_int(node, "align_corners", 0);
        double step = 2.0 / (double)max_i64(is_aligned ? extent - 1 : extent, 1);
        Value *position =
            affine(d, iota(d, extent, i + 2, DTYPE_F32), step, is_aligned ? -1 : step / 2 - 1);
        Value *factor = add_reshape(d, add_take(d, theta, 2, i), column);
        sum = add_op(d, OP_Add, sum, add_op(d, OP_Mul, position, factor));
    }
    return sum;
}

typedef struct {
    int taps; /* along each axis */
    const char *padding;
    bool is_aligned;
} GridSampling;

/* Two tensors with an entry for each filter tap of each point. */
typedef struct {
    Value *pixel; /* int32 */
    Value *weight;
} Taps;

static Value *cubic_weight(Decomposer *d, Value *distance) {
    const double a = CUBIC_COEFFICIENT;
    Value *square = add_op(d, OP_Mul, distance, distance);
    Value *near = affine(d, add_op(d, OP_Mul, affine(d, distance, a + 2, -a - 3), square), 1, 1);
    Value *far = add_op(d, OP_Mul, affine(d, distance, a, -5 * a), square);
    far = add_op(d, OP_Add, far, affine(d, distance, 8 * a, -4 * a));
    return add_op(d, OP_Where, add_op(d, OP_Less, distance, number(d, 1)), near, far);
}

static Value *reflected(Decomposer *d, Value *tap, double extent, bool is_aligned) {
    double period = is_aligned ? 2 * extent - 2 : 2 * extent;
    if (period == 0)
        return tap;
    Value *laps = add_op(d, OP_Floor, affine(d, tap, 1 / period, 0.5 / period));
    Value *phase = add_op(d, OP_Sub, tap, add_op(d, OP_Mul, laps, number(d, period)));
    return add_op(d, OP_Min, phase, affine(d, phase, -1, is_aligned ? period : period - 1));
}

/* The taps go on a new axis, the first of `rank`. */
static Taps taps_along(Decomposer *d, const GridSampling *how, Value *coordinate, double extent,
                       int rank) {
    Value *at =
        affine(d, coordinate, (how->is_aligned ? extent - 1 : extent) / 2, (extent - 1) / 2);
    int taps_before = (how->taps - 1) / 2;
    Value *offsets = affine(d, iota(d, how->taps, rank, DTYPE_F32), 1, -taps_before);
    Value *tap = add_op(d, OP_Add, add_op(d, how->taps == 1 ? OP_Round : OP_Floor, at), offsets);
    Value *weight = number(d, 1);
    if (how->taps > 1) {
        Value *distance = add_op(d, OP_Abs, add_op(d, OP_Sub, at, tap));
        weight = how->taps == 2 ? affine(d, distance, -1, 1) : cubic_weight(d, distance);
    }
    if (strcmp(how->padding, "reflection") == 0)
        tap = reflected(d, tap, extent, how->is_aligned);
    Value *inside = add_op(d, OP_Clip, tap, number(d, 0), number(d, extent - 1));
    if (strcmp(how->padding, "zeros") == 0)
        weight = add_op(d, OP_Where, add_op(d, OP_Equal, inside, tap), weight, number(d, 0));
    return (Taps){add_cast(d, inside, DTYPE_I32), weight};
}

static Value *grid_sample(Decomposer *d, const Node *node) {
    const char *mode = attr_string(&node->op.attrs, "mode", "linear");
    GridSampling how = {strstr(mode, "cubic")    ? 4
                        : strstr(mode, "linear") ? 2
                                                 : 1,
                        attr_string(&node->op.attrs, "padding_mode", "zeros"),
                        node_int(node, "align_corners", 0)};
    const Shape *map = input_shape(node, 0);
    const Shape *result = &node_output(node, 0)->shape;
    int axes = map->rank - 2;
    int64_t images = map->dim[0];
    int64_t channels = map->dim[1];
    int64_t pixels = shape_extent(map, 2, map->rank);
    int64_t points = shape_extent(result, 2, result->rank);
    Value *grid = add_cast(d, node_input(node, 1), DTYPE_F32);
    grid = add_reshape(d, grid, (Shape){3, {images, points, axes}});

    Taps all = {iota(d, images, 2, DTYPE_I32), number(d, 1)};
    int64_t taps = 1;
    for (int i = 0; i < axes; i++, taps *= how.taps) {
        double extent = (double)map->dim[2 + i];
        Taps along = taps_along(d, &how, add_take(d, grid, 2, axes - 1 - i), extent, 3 + i);
        Value *step = graph_scalar(d->importer->graph, DTYPE_I32, extent);
        all.pixel = add_op(d, OP_Add, add_op(d, OP_Mul, all.pixel, step), along.pixel);
        all.weight = add_op(d, OP_Mul, all.weight, along.weight);
    }

    Attrs swap = {0};
    attr_set_ints(d->importer->arena, &swap, "perm", (int64_t[]){0, 2, 1}, 3);
    Value *rows = add_reshape(d, node_input(node, 0), (Shape){3, {images, channels, pixels}});
    rows = add_reshape(d, add_op_with(d, OP_Transpose, &swap, &rows, 1),
                       (Shape){2, {images * pixels, channels}});
    Value *samples =
        add_op(d, OP_Gather, rows, add_reshape(d, all.pixel, (Shape){2, {taps, images * points}}));
    if (all.weight && all.weight->shape.rank > 0) {
        Value *weights = add_reshape(d, all.weight, (Shape){3, {taps, images * points, 1}});
        samples = add_op(d, OP_Mul, add_cast(d, samples, DTYPE_F32), weights);
        samples =
            add_op(d, OP_ReduceSum, samples, graph_ints(d->importer->graph, (int64_t[]){0}, 1));
    }
    samples = add_reshape(d, samples, (Shape){3, {images, points, channels}});
    return add_reshape(d, add_op_with(d, OP_Transpose, &swap, &samples, 1), *result);
}

bool import_grid_operator(Importer *importer, Call *call, Node *node, Error *error) {
    if (!import_check(importer, node, error))
        return false;
    Decomposer d = {importer, node->name, error};
    Graph *graph = importer->graph;
    int first = graph->nodes.count;
    Value *result = node_is(node, OP_AffineGrid) ? affine_grid(&d, node) : grid_sample(&d, node);
    result = add_cast(&d, result, node_output(node, 0)->type);
    if (!result)
        return false;
    /* Keep the coordinates in float32: 16 bits cannot tell the pixels of a large map apart. */
    for (int i = first; i < graph->nodes.count; i++)
        node_output(graph->nodes.items[i], 0)->is_working = true;
    result->is_working = false;
    result->name = node_output(node, 0)->name;
    call->results = values_copy(importer->arena, &result, 1);
    return true;
}
