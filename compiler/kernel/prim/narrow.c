/* Finds the DequantizeLinear behind a constant, and restates its operands as recipes of one form.
 */
#include "compiler/kernel/prim/narrow.h"

#include "base/numbers.h"
#include "compiler/graph/edit.h"

#include <limits.h>

static bool is_made_by(const Recipe *recipe, OperatorKind kind) {
    return recipe->kind == RECIPE_OP && recipe->op.kind == kind;
}

static const Recipe *before_reshapes_and_casts(const Recipe *recipe) {
    recipe = recipe_holder(recipe);
    while (is_made_by(recipe, OP_Cast) && dtype_is_float(recipe->type) &&
           dtype_bits(recipe->type) > CHAR_BIT)
        recipe = recipe_holder(recipe->inputs[0]);
    return recipe;
}

static bool swaps_last_axes(const Recipe *recipe) {
    const Attr *perm =
        is_made_by(recipe, OP_Transpose) ? attr_find(&recipe->op.attrs, "perm") : NULL;
    bool swaps = perm && perm->count >= 2 && perm->ints[perm->count - 1] == perm->count - 2;
    for (int axis = 0; swaps && axis < perm->count - 2; axis++)
        swaps = perm->ints[axis] == axis;
    return swaps;
}

static bool ends_in(const Shape *shape, int64_t rows, int64_t columns) {
    return shape->rank >= 2 && shape_from_end(shape, 2) == rows &&
           shape_from_end(shape, 1) == columns;
}

static int k_axis_of(const NarrowWeights *weights) {
    return weights->source->shape.rank - (weights->is_transposed ? 1 : 2);
}

static int scaled_axis(const Recipe *source) {
    int64_t axis = attr_int(&source->op.attrs, "axis", 1);
    return (int)(axis < 0 ? axis + source->shape.rank : axis);
}

static const Recipe *given_zero_points(const Recipe *source) {
    return source->input_count > 2 ? source->inputs[2] : NULL;
}

/* 0 if the scales do not come in groups of rows. */
static int64_t group_of(const NarrowWeights *weights) {
    const Recipe *source = weights->source;
    int64_t block = attr_int(&source->op.attrs, "block_size", 0);
    if (shape_elements(&source->inputs[1]->shape) == 1)
        return weights->k;
    if (scaled_axis(source) == k_axis_of(weights))
        return min_i64(block, weights->k);
    return block == 0 ? weights->k : 0;
}

/* The only integers that are narrow weights are 4-bit steps in the upper halves of their bytes. */
static const Recipe *source_of_bytes(const Recipe *recipe) {
    const Recipe *source = is_made_by(recipe, OP_Cast) ? recipe->inputs[0] : recipe;
    if (!is_made_by(source, OP_DequantizeLinear) || source->input_count != 2 ||
        source->inputs[0]->type != DTYPE_I8 || !attr_find(&source->op.attrs, NARROW_BITS_ATTRIBUTE))
        return recipe;
    const Recipe *scale = source->inputs[1];
    bool is_shift =
        scale->kind == RECIPE_DATA && scale->shape.rank == 0 &&
        tensor_get(&(Tensor){scale->type, scale->shape, (void *)scale->data}, 0) == UPPER_NIBBLE;
    return is_shift ? source : recipe;
}

bool narrow_find(const Prim *prim, NarrowWeights *weights) {
    if (prim->kind != PRIM_CONSTANT || prim->shape.rank < 2 || shape_elements(&prim->shape) == 0)
        return false;
    int64_t k = shape_from_end(&prim->shape, 2);
    int64_t n = shape_from_end(&prim->shape, 1);
    const Recipe *source = before_reshapes_and_casts(prim->constant);
    bool is_transposed = swaps_last_axes(source) && ends_in(&source->shape, k, n);
    source = is_transposed ? before_reshapes_and_casts(source->inputs[0]) : source;
    source = prim->type == DTYPE_I8 ? source_of_bytes(source) : source;
    if (!is_made_by(source, OP_DequantizeLinear) || dtype_bytes(source->inputs[0]->type) != 1 ||
        !ends_in(&source->shape, is_transposed ? n : k, is_transposed ? k : n))
        return false;
    DType held = source->inputs[0]->type;
    DType integer = attr_find(&source->op.attrs, NARROW_BITS_ATTRIBUTE) ? DTYPE_I4 : DTYPE_I8;
    *weights = (NarrowWeights){source,
                               is_transposed,
                               shape_elements(&prim->shape) / (k * n),
                               k,
                               n,
                               dtype_is_float(held) ? held : integer,
                               .has_zero_points = given_zero_points(source) || held == DTYPE_U8};
    weights->group = group_of(weights);
    return weights->group > 0;
}

/* From the source's order of axes to [matrices, rows, N]. */
static const Recipe *as_matrices(Arena *arena, const NarrowWeights *weights, const Recipe *x) {
    Shape stacked = {
        3, {weights->matrices, shape_from_end(&x->shape, 2), shape_from_end(&x->shape, 1)}};
    x = recipe_reshape(arena, x, &stacked);
    return weights->is_transposed ? recipe_transpose(arena, x, (int[]){0, 2, 1}) : x;
}

static const Recipe *centred(Arena *arena, const NarrowWeights *weights, const Recipe *x) {
    if (weights->source->inputs[0]->type != DTYPE_U8)
        return x;
    return recipe_map(arena, OP_Add, x, recipe_scalar(arena, x->type, dtype_lowest(weights->type)));
}

const Recipe *narrow_steps(Arena *arena, const NarrowWeights *weights) {
    const Recipe *steps = weights->source->inputs[0];
    if (steps->type == DTYPE_U8)
        steps = centred(arena, weights, recipe_bit_cast(arena, steps, DTYPE_I8));
    return as_matrices(arena, weights, steps);
}

static const Recipe *for_rows(Arena *arena, const NarrowWeights *weights, const Recipe *given,
                              int64_t rows) {
    const Recipe *source = weights->source;
    given = recipe_cast(arena, given, DTYPE_F32);
    if (given->shape.rank != source->shape.rank) {
        Shape along = {source->shape.rank};
        for (int axis = 0; axis < along.rank; axis++)
            along.dim[axis] = axis == scaled_axis(source) ? shape_elements(&given->shape) : 1;
        given = recipe_reshape(arena, given, &along);
    }
    Shape whole = source->shape;
    whole.dim[k_axis_of(weights)] = ceil_div(weights->k, weights->group);
    const Recipe *x = as_matrices(arena, weights, recipe_expand(arena, given, &whole));
    return recipe_repeat(arena, x, 1, ceil_div(weights->group, rows), ceil_div(weights->k, rows));
}

const Recipe *narrow_scales(Arena *arena, const NarrowWeights *weights, int64_t rows) {
    return for_rows(arena, weights, weights->source->inputs[1], rows);
}

const Recipe *narrow_zero_points(Arena *arena, const NarrowWeights *weights, int64_t rows) {
    const Recipe *given = given_zero_points(weights->source);
    given = given ? given : recipe_scalar(arena, DTYPE_F32, 0);
    return centred(arena, weights, for_rows(arena, weights, given, rows));
}

const Recipe *narrow_pack(Arena *arena, const Recipe *fields, int axis) {
    int count = (int)fields->shape.dim[axis];
    int bits = CHAR_BIT / count;
    Shape along = {fields->shape.rank};
    Shape packed = {fields->shape.rank - 1};
    for (int i = 0; i < along.rank; i++) {
        along.dim[i] = i == axis ? count : 1;
        packed.dim[i - (i > axis)] = i == axis ? 1 : fields->shape.dim[i];
    }
    fields = dtype_bytes(fields->type) == 1 ? recipe_bit_cast(arena, fields, DTYPE_U8)
                                            : recipe_cast(arena, fields, DTYPE_U8);
    if (count == 1)
        return recipe_reshape(arena, fields, &packed);
    Tensor places = tensor_of_zeros(arena, DTYPE_U8, along);
    for (int i = 0; i < count; i++)
        tensor_set_int(&places, i, 1 << i * bits);
    fields =
        recipe_map(arena, OP_BitwiseAnd, fields, recipe_scalar(arena, DTYPE_U8, (1 << bits) - 1));
    const Recipe *inputs[] = {recipe_map(arena, OP_Mul, fields, recipe_of_tensor(arena, &places)),
                              recipe_of_ints(arena, &(int64_t){axis}, 1)};
    HostOp sum = hostop_make(OP_ReduceSum, RECIPE_OPSET);
    attr_set_int(arena, &sum.attrs, "keepdims", 0);
    return recipe_of_op(arena, sum, inputs, COUNT_OF(inputs), DTYPE_U8, &packed);
}
