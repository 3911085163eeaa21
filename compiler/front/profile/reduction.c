/* Translates reductions, sorts, softmax and the norms. A reduction's axes are found by scoring
 * every set of axes against the shape of the result. */
#include "compiler/front/profile/translation.h"

#include <string.h>

enum {
    USUAL_GROUPS = 32
};

/* The shape without the axes in this bit set, and without axes of extent 1. */
static Shape squeezed(const Shape *shape, unsigned axes) {
    Shape rest = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!(axes >> axis & 1U) && shape->dim[axis] != 1)
            rest.dim[rest.rank++] = shape->dim[axis];
    }
    return rest;
}

static unsigned stated_axes(const Translation *t, int rank) {
    Shape listed = row_numbers(t, "axes");
    unsigned axes = 0;
    for (int i = 0; i < listed.rank; i++) {
        int64_t axis = listed.dim[i] + (listed.dim[i] < 0 ? rank : 0);
        axes |= axis >= 0 && axis < rank ? 1U << axis : 0;
    }
    return axes;
}

/* Scores how well reducing these axes explains the result. 0 means not at all. */
static int axes_score(const Shape *input, unsigned axes, const Shape *result, bool is_padded) {
    Shape left = squeezed(input, axes);
    Shape wanted = squeezed(result, 0);
    int64_t spare = shape_elements(&left) - shape_elements(&wanted);
    bool keeps_places = input->rank == result->rank;
    for (int axis = 0; keeps_places && axis < input->rank; axis++)
        keeps_places = result->dim[axis] == (axes >> axis & 1U ? 1 : input->dim[axis]);
    bool is_near = spare == 0 || (is_padded && spare > 0 && spare < FRACTAL_ROWS);
    return is_near + (spare == 0) + shape_equal(&left, &wanted) + keeps_places;
}

/* Neighbouring axes that are both reduced, or both kept, are one axis in memory. */
static unsigned join_axes(Shape *shape, unsigned axes) {
    Shape joined = {0};
    unsigned joined_axes = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        unsigned is_reduced = axes >> axis & 1U;
        if (axis > 0 && is_reduced == (axes >> (axis - 1) & 1U)) {
            joined.dim[joined.rank - 1] *= shape->dim[axis];
        } else {
            joined_axes |= is_reduced << joined.rank;
            joined.dim[joined.rank++] = shape->dim[axis];
        }
    }
    *shape = joined;
    return joined_axes;
}

Expr *translate_reduce(Translation *t) {
    /* NC1HWC0 keeps the axes of NCHW in their places, so only NZ needs undoing. */
    RowOperand input = t->first.format == FORMAT_NZ ? row_unblock(&t->first)
                                                    : (RowOperand){t->first.type, t->first.shape};
    if (input.shape.rank == 0)
        input.shape = (Shape){1, {1}};
    int rank = input.shape.rank;
    bool is_padded = t->first.format != FORMAT_ND;
    Shape result = t->first.format == FORMAT_NZ ? row_result(t, &t->first).shape : t->result.shape;
    unsigned axes = stated_axes(t, rank);
    if (axes == 0 || axes_score(&input.shape, axes, &result, is_padded) == 0) {
        int best = 0;
        /* Of sets with equal scores, the one with the last axes wins. */
        for (unsigned tried = (1U << rank) - 1; tried > 0; tried--) {
            int score = axes_score(&input.shape, tried, &result, is_padded);
            axes = score > best ? tried : axes;
            best = score > best ? score : best;
        }
        if (best == 0)
            return NULL;
    }
    if (t->first.format == FORMAT_ND)
        axes = join_axes(&input.shape, axes);
    if (t->first.format == FORMAT_NZ && rank == 2 && axes == 1U) {
        input = row_in_column_blocks(input);
        axes = 1U << 1;
    }
    Shape listed = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (axes >> axis & 1U)
            listed.dim[listed.rank++] = axis;
    }
    DType type = input.type == DTYPE_BOOL ? DTYPE_F16 : input.type;
    Expr *values[] = {row_cast(t, row_operand(t, input), input.type, type),
                      row_list(t, NULL, listed)};
    return row_cast(t, row_formula(t, values, COUNT_OF(values)), type, t->result.type);
}

Expr *translate_along_axis(Translation *t) {
    RowOperand input = row_unblock(&t->first);
    bool is_image = t->first.format == FORMAT_NC1HWC0;
    int64_t axis = row_number(t, "dim", row_number(t, "axes", is_image ? 1 : -1));
    Expr *values[] = {row_operand(t, input), expr_int(t->arena, "axis", axis),
                      expr_int(t->arena, NULL, axis)};
    t->result_layout = input.layout;
    return row_cast(t, row_formula(t, values, COUNT_OF(values)), input.type, t->result.type);
}

/* A sort keeps every element. Otherwise the axis is the one along which the result is shorter. */
Expr *translate_top(Translation *t) {
    RowOperand input = row_unblock(&t->first);
    const Shape *kept = &t->result.shape;
    int64_t axis = row_number(t, "dim", -1);
    axis += axis < 0 ? kept->rank : 0;
    if (kept->rank != input.shape.rank || axis < 0 || axis >= kept->rank)
        return NULL;
    for (int i = 0; i < kept->rank; i++)
        axis = kept->dim[i] < input.shape.dim[i] ? i : axis;
    Expr *values[] = {row_operand(t, input), expr_int(t->arena, "axis", axis),
                      row_list(t, NULL, (Shape){1, {kept->dim[axis]}})};
    Expr *top = row_formula(t, values, COUNT_OF(values));
    top->results = 2;
    return top;
}

/* For an operator whose result follows from the values of its input, and not from its shape. */
Expr *translate_whole(Translation *t) {
    Expr *input = row_operand(t, row_unblock(&t->first));
    return row_formula(t, &input, 1);
}

/* Counts the last axes that a norm spans, from the size of its scale. The scale is the first float
 * input from `first_parameter` on. */
static int normalised_axes(const Translation *t, int first_parameter, const Shape *shape) {
    for (int i = first_parameter; i < t->task->inputs.count; i++) {
        ProfileTensor scale = row_input(t, i);
        if (!dtype_is_float(scale.type))
            continue;
        int count = 1;
        int64_t spanned = shape->dim[shape->rank - 1];
        while (count < shape->rank && spanned < shape_elements(&scale.shape))
            spanned *= shape->dim[shape->rank - ++count];
        return count;
    }
    return 1;
}

/* Some norms also write their statistics, which are a few bytes a row and are left out. */
Expr *translate_norm(Translation *t) {
    RowOperand input = row_unblock(&t->first);
    if (input.shape.rank == 0)
        return NULL;
    int count = normalised_axes(t, formula_use(t->formula, 1) ? 2 : 1, &input.shape);
    Shape row = {count};
    memcpy(row.dim, &input.shape.dim[input.shape.rank - count], (size_t)count * sizeof *row.dim);
    Expr *data = row_operand(t, input);
    Expr *values[] = {data, row_operand(t, input), row_constant(t, input.type, row),
                      row_constant(t, input.type, row), expr_int(t->arena, "axis", -count)};
    t->result_layout = input.layout;
    return row_formula(t, values, COUNT_OF(values));
}

/* The sum that is normalised, which is the operand after the axis, is an output too. */
Expr *translate_add_norm(Translation *t) {
    Expr *norm = translate_norm(t);
    t->second_output = norm ? norm->operands.items[1] : NULL;
    return norm;
}

static Expr *quantised(Translation *t, Expr *norm) {
    if (!norm)
        return NULL;
    QuantisedRows result = row_quantise(t, norm, t->first.type);
    *(t->second_output ? &t->third_output : &t->second_output) = result.scales;
    return result.values;
}

Expr *translate_quantised_norm(Translation *t) {
    return quantised(t, translate_norm(t));
}

Expr *translate_quantised_add_norm(Translation *t) {
    return quantised(t, translate_add_norm(t));
}

Expr *translate_group_norm(Translation *t) {
    RowOperand input = row_unblock(&t->first);
    if (input.shape.rank < 2)
        return NULL;
    Shape channels = {1, {input.shape.dim[1]}};
    int64_t groups = gcd_i64(channels.dim[0], USUAL_GROUPS);
    /* The second output has a mean for each group of each image. */
    if (t->task->outputs.count > 1 && t->task->outputs.items[1].shape.rank > 0)
        groups = shape_elements(&t->task->outputs.items[1].shape) / input.shape.dim[0];
    Expr *values[] = {row_operand(t, input), row_constant(t, input.type, channels),
                      row_constant(t, input.type, channels),
                      expr_int(t->arena, "num_groups", row_number(t, "num_groups", groups))};
    t->result_layout = input.layout;
    return row_formula(t, values, COUNT_OF(values));
}
