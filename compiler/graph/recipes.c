/* Short ways to apply an operator to recipes. Each works out the shape of its result. */
#include "base/numbers.h"
#include "compiler/graph/edit.h"

const Recipe *recipe_map(Arena *arena, OperatorKind kind, const Recipe *a, const Recipe *b) {
    Shape shape = a->shape;
    if (b)
        shape_broadcast(&a->shape, &b->shape, &shape);
    return recipe_of_op(arena, hostop_make(kind, RECIPE_OPSET), (const Recipe *[]){a, b}, b ? 2 : 1,
                        a->type, &shape);
}

const Recipe *recipe_cast(Arena *arena, const Recipe *recipe, DType type) {
    if (recipe->type == type)
        return recipe;
    HostOp cast = hostop_make(OP_Cast, RECIPE_OPSET);
    attr_set_int(arena, &cast.attrs, "to", type);
    return recipe_of_op(arena, cast, &recipe, 1, type, &recipe->shape);
}

const Recipe *recipe_bit_cast(Arena *arena, const Recipe *recipe, DType type) {
    HostOp cast = hostop_make(OP_BitCast, RECIPE_OPSET);
    attr_set_int(arena, &cast.attrs, "to", type);
    return recipe_of_op(arena, cast, &recipe, 1, type, &recipe->shape);
}

const Recipe *recipe_reshape(Arena *arena, const Recipe *recipe, const Shape *shape) {
    HostOp reshape = hostop_make(OP_Reshape, RECIPE_OPSET);
    attr_set_int(arena, &reshape.attrs, "allowzero", 1);
    const Recipe *inputs[] = {recipe, recipe_of_ints(arena, shape->dim, shape->rank)};
    return recipe_of_op(arena, reshape, inputs, COUNT_OF(inputs), recipe->type, shape);
}

const Recipe *recipe_pad(Arena *arena, const Recipe *recipe, int axis, int64_t unit) {
    Shape shape = recipe->shape;
    shape.dim[axis] = round_up(shape.dim[axis], unit);
    int64_t pads[2 * MAX_RANK] = {0};
    pads[shape.rank + axis] = shape.dim[axis] - recipe->shape.dim[axis];
    if (pads[shape.rank + axis] == 0)
        return recipe;
    const Recipe *inputs[] = {recipe, recipe_of_ints(arena, pads, 2 * shape.rank)};
    return recipe_of_op(arena, hostop_make(OP_Pad, RECIPE_OPSET), inputs, COUNT_OF(inputs),
                        recipe->type, &shape);
}

const Recipe *recipe_split_axis(Arena *arena, const Recipe *recipe, int axis, int64_t length) {
    Shape split = {recipe->shape.rank + 1};
    for (int i = 0; i < recipe->shape.rank; i++)
        split.dim[i + (i > axis)] = recipe->shape.dim[i];
    split.dim[axis] /= length;
    split.dim[axis + 1] = length;
    return recipe_reshape(arena, recipe, &split);
}

const Recipe *recipe_scalar(Arena *arena, DType type, double value) {
    Tensor scalar = tensor_of_zeros(arena, type, (Shape){0});
    tensor_set(&scalar, 0, value);
    return recipe_of_tensor(arena, &scalar);
}

const Recipe *recipe_expand(Arena *arena, const Recipe *recipe, const Shape *shape) {
    if (shape_equal(&recipe->shape, shape))
        return recipe;
    const Recipe *inputs[] = {recipe, recipe_of_ints(arena, shape->dim, shape->rank)};
    return recipe_of_op(arena, hostop_make(OP_Expand, RECIPE_OPSET), inputs, COUNT_OF(inputs),
                        recipe->type, shape);
}

const Recipe *recipe_transpose(Arena *arena, const Recipe *recipe, const int *permutation) {
    Shape shape = recipe->shape;
    int64_t perm[MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        perm[axis] = permutation[axis];
        shape.dim[axis] = recipe->shape.dim[permutation[axis]];
    }
    HostOp transpose = hostop_make(OP_Transpose, RECIPE_OPSET);
    attr_set_ints(arena, &transpose.attrs, "perm", perm, shape.rank);
    return recipe_of_op(arena, transpose, &recipe, 1, recipe->type, &shape);
}

const Recipe *recipe_slice(Arena *arena, const Recipe *recipe, int axis, int64_t first,
                           int64_t count) {
    if (count == recipe->shape.dim[axis])
        return recipe;
    Shape shape = recipe->shape;
    shape.dim[axis] = count;
    const Recipe *inputs[] = {recipe, recipe_of_ints(arena, &first, 1),
                              recipe_of_ints(arena, &(int64_t){first + count}, 1),
                              recipe_of_ints(arena, &(int64_t){axis}, 1)};
    return recipe_of_op(arena, hostop_make(OP_Slice, RECIPE_OPSET), inputs, COUNT_OF(inputs),
                        recipe->type, &shape);
}

const Recipe *recipe_head(Arena *arena, const Recipe *recipe, int axis, int64_t count) {
    return recipe_slice(arena, recipe, axis, 0, count);
}

static HostOp along_axis(Arena *arena, OperatorKind kind, int axis) {
    HostOp op = hostop_make(kind, RECIPE_OPSET);
    attr_set_int(arena, &op.attrs, "axis", axis);
    return op;
}

const Recipe *recipe_concat(Arena *arena, const Recipe *const *parts, int count, int axis) {
    Shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++)
        shape.dim[axis] += parts[i]->shape.dim[axis];
    return recipe_of_op(arena, along_axis(arena, OP_Concat, axis), parts, count, parts[0]->type,
                        &shape);
}

const Recipe *recipe_join(Arena *arena, const Recipe *first, const Recipe *second, int axis) {
    return recipe_concat(arena, (const Recipe *[]){first, second}, 2, axis);
}

const Recipe *recipe_gather(Arena *arena, const Recipe *recipe, const Recipe *list, int axis) {
    Shape shape = recipe->shape;
    shape.dim[axis] = list->shape.dim[0];
    return recipe_of_op(arena, along_axis(arena, OP_Gather, axis), (const Recipe *[]){recipe, list},
                        2, recipe->type, &shape);
}

const Recipe *recipe_repeat(Arena *arena, const Recipe *recipe, int axis, int64_t times,
                            int64_t count) {
    if (times == 1)
        return recipe_head(arena, recipe, axis, count);
    Shape joined = recipe->shape;
    joined.dim[axis] *= times;
    recipe = recipe_split_axis(arena, recipe, axis, 1);
    Shape copies = recipe->shape;
    copies.dim[axis + 1] = times;
    return recipe_head(arena, recipe_reshape(arena, recipe_expand(arena, recipe, &copies), &joined),
                       axis, count);
}

const Recipe *recipe_reduce(Arena *arena, OperatorKind kind, const Recipe *recipe, int axis) {
    Shape shape = recipe->shape;
    shape.dim[axis] = 1;
    const Recipe *inputs[] = {recipe, recipe_of_ints(arena, &(int64_t){axis}, 1)};
    return recipe_of_op(arena, hostop_make(kind, RECIPE_OPSET), inputs, COUNT_OF(inputs),
                        recipe->type, &shape);
}
