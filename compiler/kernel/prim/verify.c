/* The verifier of primitives. It works out each result's shape again from the inputs, and compares
 * that with the shape that the primitive states. */
#include "base/numbers.h"
#include "compiler/kernel/prim/narrow.h"

static const int map_arities[] = {
#define MAP(id, word, inputs, onnx) inputs,
#include "compiler/kernel/prim/maps.def"
};

static bool has_right_inputs(const Prim *prim) {
    static const int arities[] = {
        [PRIM_REDUCE] = 1,       [PRIM_MATMUL] = 2,     [PRIM_CONV] = 2,        [PRIM_RESHAPE] = 1,
        [PRIM_TRANSPOSE] = 1,    [PRIM_SLICE] = 1,      [PRIM_EXPAND] = 1,      [PRIM_GATHER] = 2,
        [PRIM_SCATTER] = 3,      [PRIM_ACCUMULATE] = 3, [PRIM_SORT] = 1,        [PRIM_EXTREMES] = 1,
        [PRIM_POSITIONS] = 1,    [PRIM_SCAN] = 1,       [PRIM_HOST_RESULT] = 1, [PRIM_RESAMPLE] = 3,
        [PRIM_FIRST_EXTREME] = 1};
    int count = prim->inputs.count;
    for (int i = 0; i < count; i++) {
        const Prim *input = prim->inputs.items[i];
        if (input ? input->id >= prim->id : prim->kind != PRIM_HOST)
            return false;
    }
    if (prim->kind == PRIM_CORRELATE)
        return count == 2 || count == 3;
    if (prim->kind == PRIM_WINDOW || prim->kind == PRIM_CONCAT)
        return count > 0;
    return prim->kind == PRIM_HOST || (prim_is_grouped(prim) && count <= 4) ||
           count == (prim->kind == PRIM_MAP ? map_arities[prim->map] : arities[prim->kind]);
}

static bool broadcasts_to(const Prim *prim, Shape shape) {
    for (int i = 0; i < prim->inputs.count; i++) {
        if (!shape_broadcast(&shape, &prim->inputs.items[i]->shape, &shape))
            return false;
    }
    return shape_equal(&shape, &prim->shape);
}

/* For the kinds that keep their input's rank: the extent along one axis, or -1 if it has none. */
static int64_t extent_of(const Prim *prim, int axis) {
    const Shape *input = &prim->inputs.items[0]->shape;
    int64_t extent = input->dim[axis];
    switch (prim->kind) {
    case PRIM_REDUCE:
        return prim->axes >> axis & 1U ? 1 : extent;
    case PRIM_TRANSPOSE:
        axis = prim->permutation[axis];
        return axis >= 0 && axis < input->rank ? input->dim[axis] : -1;
    case PRIM_SLICE: {
        int64_t count = prim->shape.dim[axis];
        int64_t first = prim->start[axis];
        int64_t last = first + (count - 1) * prim->step[axis];
        return count == 0 || (first >= 0 && first < extent && last >= 0 && last < extent) ? count
                                                                                          : -1;
    }
    case PRIM_CONCAT:
        for (int i = 1; i < prim->inputs.count && extent >= 0; i++) {
            int64_t part = prim->inputs.items[i]->shape.dim[axis];
            extent = axis == prim->axis ? extent + part : part == extent ? extent : -1;
        }
        return extent;
    case PRIM_RESAMPLE:
        return axis == prim->axis ? prim->inputs.items[1]->shape.dim[1] : extent;
    case PRIM_FIRST_EXTREME:
        return axis == 2 ? 1 : extent;
    case PRIM_GATHER:
        return axis == 1 ? prim->inputs.items[1]->shape.dim[0] : extent;
    case PRIM_SORT:
        return axis == 2 ? min_i64(prim->shape.dim[axis], extent) : extent;
    case PRIM_EXTREMES:
        return axis == 2 ? ceil_div(extent, prim_extremes_run(prim->type)) : extent;
    case PRIM_POSITIONS:
        return prim_has_positions(prim->inputs.items[0]) ? extent : -1;
    case PRIM_CONV:
    case PRIM_WINDOW:
        if (axis >= 2)
            return input->rank == 4 && prim->window.stride[axis - 2] > 0
                       ? window_positions(&prim->window, axis - 2, extent)
                       : -1;
        return axis == 1 && prim->inputs.count > 1 ? prim->inputs.items[1]->shape.dim[0] : extent;
    default:
        return extent;
    }
}

static bool correlates(const Prim *prim, const Shape *left, const Shape *right) {
    const int64_t *dim = prim->shape.dim;
    int rank = prim->inputs.count == 2 ? 4 : 3;
    if (prim->shape.rank != rank || left->rank != rank || right->rank != rank ||
        left->dim[0] != right->dim[0])
        return false;
    if (rank == 3)
        return left->dim[1] == right->dim[1] && dim[1] == left->dim[2] && dim[2] == right->dim[2];
    return dim[0] == left->dim[1] && dim[1] * prim->groups == right->dim[1] &&
           dim[2] == prim->window.size[0] && dim[3] == prim->window.size[1];
}

static bool has_right_shape(const Prim *prim) {
    if (prim->kind == PRIM_CONSTANT)
        return prim->constant && shape_equal(&prim->constant->shape, &prim->shape);
    if (prim->kind == PRIM_INPUT || prim->kind == PRIM_HOST)
        return true;
    const Prim *input = prim->inputs.items[0];
    if (prim->kind == PRIM_HOST_RESULT)
        return input->kind == PRIM_HOST && prim->result >= 0 && prim->result < input->result;
    if (prim->kind == PRIM_MAP || prim->kind == PRIM_EXPAND)
        return broadcasts_to(prim, prim->kind == PRIM_MAP ? (Shape){0} : prim->shape);
    if (prim->kind == PRIM_CORRELATE)
        return correlates(prim, &input->shape, &prim->inputs.items[1]->shape);
    Shape product;
    if (prim_is_grouped(prim))
        return prim_grouped_shape(prim, &product) && shape_equal(&product, &prim->shape);
    if (prim->kind == PRIM_MATMUL)
        return prim_product_shape(input->shape, prim->inputs.items[1]->shape, &product) &&
               shape_equal(&product, &prim->shape);
    if (prim->kind == PRIM_RESHAPE)
        return shape_elements(&input->shape) == shape_elements(&prim->shape);
    bool agrees = input->shape.rank == prim->shape.rank &&
                  (prim->kind < PRIM_GATHER || prim->shape.rank == 3);
    for (int axis = 0; agrees && axis < prim->shape.rank; axis++)
        agrees = extent_of(prim, axis) == prim->shape.dim[axis];
    return agrees;
}

/* Maps and contractions may change the type. What only moves or reduces elements keeps it. */
static bool has_right_type(const Prim *prim) {
    bool keeps_type = prim->kind == PRIM_REDUCE || prim->kind == PRIM_ACCUMULATE ||
                      prim_has_positions(prim) || prim_only_moves(prim);
    if (prim_is_contraction(prim))
        return prim->inputs.items[0]->type == prim->inputs.items[1]->type ||
               (dtype_is_byte_float(prim->inputs.items[0]->type) &&
                narrow_find(prim->inputs.items[1], &(NarrowWeights){0}));
    return !keeps_type || prim->type == prim->inputs.items[0]->type;
}

bool prim_graph_verify(const PrimGraph *g, Error *error) {
    for (int id = 0; id < g->prims.count; id++) {
        const Prim *prim = g->prims.items[id];
        const char *fault = prim->id != id            ? "number"
                            : !has_right_inputs(prim) ? "inputs"
                            : !has_right_shape(prim)  ? "shape"
                            : !has_right_type(prim)   ? "type"
                                                      : NULL;
        if (fault)
            return error_set(error, ERROR_CHECK, "primitive %%%d has the wrong %s", id, fault);
    }
    return true;
}
