/* Turns a profile's element-wise tasks into expressions. They ignore the order of elements, so they
 * use the physical shapes, and each input is reshaped until it broadcasts to the result. */
#include "compiler/front/profile/translation.h"
#include "compiler/graph/ops/rules.h"

#include <string.h>

enum {
    FORMULA_INPUTS = 3
};

/* This is beyond any memory, and far from overflow. */
#define MOST_OPAQUE_BYTES (INT64_C(1) << 44)

/* Shapes a vector so that it gives a value to each column or channel of `result`. */
static bool lay_along(const ProfileTensor *result, int64_t length, Shape *shape) {
    int rank = result->shape.rank;
    const int64_t *dim = result->shape.dim;
    *shape = (Shape){rank};
    for (int axis = 0; axis < rank; axis++)
        shape->dim[axis] = 1;
    if (result->format == FORMAT_NZ || result->format == FORMAT_NC1HWC0) {
        int outer = result->format == FORMAT_NZ ? rank - 4 : 1;
        shape->dim[outer] = dim[outer];
        shape->dim[rank - 1] = dim[rank - 1];
        return ceil_div(length, dim[rank - 1]) == dim[outer];
    }
    /* Channels are tried first, and the batch last. */
    for (int tried = 1; tried <= rank; tried++) {
        int axis = tried % rank;
        if (dim[axis] == length) {
            shape->dim[axis] = length;
            return true;
        }
    }
    return false;
}

static bool fit_shape(const ProfileTensor *result, Shape *shape) {
    int64_t elements = shape_elements(shape);
    if (elements == shape_elements(&result->shape))
        *shape = result->shape;
    else if (elements == 1)
        *shape = (Shape){0};
    return broadcasts_to(shape, &result->shape) || lay_along(result, elements, shape);
}

/* A framework may reshape an input without recording it. If an input fits no other way, the result
 * is viewed as a matrix with a row for each element of that input. */
static void regroup(const Translation *t, ProfileTensor *result) {
    int64_t elements = shape_elements(&result->shape);
    for (int i = 0; i < t->task->inputs.count; i++) {
        ProfileTensor input = row_input(t, i);
        int64_t rows = shape_elements(&input.shape);
        if (input.type != DTYPE_NONE && rows > 0 && elements % rows == 0 &&
            !fit_shape(result, &input.shape)) {
            *result = (ProfileTensor){{2, {rows, elements / rows}}};
            return;
        }
    }
}

/* The type to compute in: that of the largest input that is not a condition, or the result's if the
 * operator makes floats of integers. */
static DType working_type(const Translation *t) {
    ProfileTensor leader = {0};
    for (int i = 0; i < t->task->inputs.count; i++) {
        ProfileTensor input = row_input(t, i);
        bool is_larger = leader.type == DTYPE_NONE || leader.type == DTYPE_BOOL ||
                         shape_elements(&input.shape) > shape_elements(&leader.shape);
        if (input.type != DTYPE_NONE && is_larger && (input.type != DTYPE_BOOL || !leader.type))
            leader = input;
    }
    bool only_converts = strcmp(t->formula->op, "Identity") == 0;
    bool widens = !dtype_is_float(leader.type) && dtype_is_float(t->result.type);
    return widens && !only_converts ? t->result.type : leader.type;
}

Expr *translate_map(Translation *t) {
    ProfileTensor result = t->result;
    if (!result.has_format)
        result.format = result.shape.rank == t->first.shape.rank ? t->first.format : FORMAT_ND;
    regroup(t, &result);
    DType type = working_type(t);
    bool is_wide = type == DTYPE_I64 && t->result.type == DTYPE_I64;
    bool is_variadic = !t->formula->operands[0];
    Exprs values = {0};
    for (int i = 0; i < (is_variadic ? t->task->inputs.count : FORMULA_INPUTS); i++) {
        ProfileTensor input = row_input(t, i);
        const RowFormula *use = is_variadic ? t->formula : formula_use(t->formula, i);
        if (!use || input.type == DTYPE_NONE) {
            /* An unrecorded operand was a scalar attribute. Any value costs the same. */
            vec_push(t->arena, &values, expr_int(t->arena, NULL, 2));
            continue;
        }
        if (!fit_shape(&result, &input.shape))
            return NULL;
        /* Vinci stores int64 in 32 bits, so the columns are doubled to move as many bytes. */
        int last = input.shape.rank - 1;
        if (is_wide && last >= 0 &&
            input.shape.dim[last] == result.shape.dim[result.shape.rank - 1])
            input.shape.dim[last] *= 2;
        Expr *value = row_activation(t, input.type, input.shape);
        vec_push(t->arena, &values,
                 row_cast(t, value, input.type, use->is_condition ? DTYPE_BOOL : type));
    }
    return row_cast(t, row_formula(t, values.items, values.count), DTYPE_NONE, t->result.type);
}

/* The formula's values are the two halves of the input. */
Expr *translate_gated(Translation *t) {
    const Shape *shape = &t->first.shape;
    int axis = shape->rank - 1;
    while (axis >= 0 && !t->lacks_result && shape->dim[axis] != 2 * t->result.shape.dim[axis])
        axis--;
    if (axis < 0)
        return NULL;
    Expr *both = row_activation(t, t->first.type, *shape);
    int64_t half = shape->dim[axis] / 2;
    Expr *halves[] = {row_half(t, both, axis, half, 0), row_half(t, both, axis, half, 1)};
    return row_cast(t, row_formula(t, halves, 2), t->first.type, t->result.type);
}

/* The same between two int8 products. Sums in int32 first take a scale for each column and one for
 * each row. The result takes a scale for each column if an input has one, and is then quantised. */
Expr *translate_quantised_gated(Translation *t) {
    int64_t width = shape_from_end(&t->first.shape, 1) / 2;
    if (width == 0 || shape_from_end(&t->first.shape, 1) % 2 != 0)
        return NULL;
    int64_t rows = shape_elements(&t->first.shape) / (2 * width);
    Expr *both = row_activation(t, t->first.type, (Shape){2, {rows, 2 * width}});
    Expr *row_scales = row_activation(t, DTYPE_F32, (Shape){2, {rows, 1}});
    Expr *halves[2];
    for (int i = 0; i < 2; i++) {
        halves[i] = row_cast(t, row_half(t, both, 1, width, i), t->first.type, DTYPE_F32);
        if (dtype_is_float(t->first.type))
            continue;
        halves[i] = row_call(t, "Mul", halves[i], row_constant(t, DTYPE_F32, (Shape){1, {width}}));
        halves[i] = row_call(t, "Mul", halves[i], row_scales);
    }
    Expr *gated = row_formula(t, halves, 2);
    ProfileTensor last = row_input(t, t->task->inputs.count - 1);
    if (last.shape.rank == 2 && last.shape.dim[1] == width)
        gated = row_call(t, "Mul", gated, row_constant(t, DTYPE_F32, (Shape){1, {width}}));
    QuantisedRows result = row_quantise(t, gated, DTYPE_F32);
    t->second_output = result.scales;
    return result.values;
}

/* These operators take lists of tensors. Each list is modelled as one long tensor. */
Expr *translate_foreach(Translation *t) {
    Shape all = {1};
    for (int i = 0; i < t->task->outputs.count; i++) {
        all.dim[0] += shape_elements(&t->task->outputs.items[i].shape);
        if (!shape_is_valid(&all))
            return NULL;
    }
    Expr *values[FORMULA_INPUTS];
    for (int i = 0; i < FORMULA_INPUTS; i++)
        values[i] = row_activation(t, t->first.type, all);
    return row_formula(t, values, FORMULA_INPUTS);
}

/* A rotary embedding. Its inputs are one or two tensors to rotate, then the cosines and the sines.
 * The exchange of a tensor's halves is left out: it moves the start of a read, but adds no cost. */
Expr *translate_rotary(Translation *t) {
    int count = t->task->inputs.count > 3 && t->task->outputs.count > 1 ? 2 : 1;
    ProfileTensor table = row_input(t, count);
    Expr *values[FORMULA_INPUTS];
    for (int i = 1; i < FORMULA_INPUTS; i++)
        values[i] =
            row_cast(t, row_activation(t, table.type, table.shape), table.type, t->first.type);
    Expr *rotated[2] = {0};
    for (int i = 0; i < count; i++) {
        ProfileTensor x = row_input(t, i);
        if (table.type == DTYPE_NONE || x.type == DTYPE_NONE ||
            !broadcasts_to(&table.shape, &x.shape))
            return NULL;
        values[0] = row_activation(t, x.type, x.shape);
        rotated[i] = row_formula(t, values, FORMULA_INPUTS);
    }
    t->second_output = rotated[1];
    return rotated[0];
}

Expr *translate_fill(Translation *t) {
    return row_call(t, "Expand", row_activation(t, t->result.type, (Shape){0}),
                    row_list(t, NULL, (Shape){1, {shape_elements(&t->result.shape)}}));
}

static int64_t bytes_of(const ProfileTensors *tensors) {
    int64_t bytes = 0;
    VEC_EACH (const ProfileTensor, tensor, tensors)
        bytes += min_i64(profile_tensor_bytes(tensor), MOST_OPAQUE_BYTES);
    return min_i64(bytes, MOST_OPAQUE_BYTES);
}

/* A task of which only the traffic is known: this operator reads and writes half of it each. */
static Expr *moving_its_bytes(Translation *t, const char *op, DType type) {
    int64_t bytes = bytes_of(&t->task->inputs) + bytes_of(&t->task->outputs);
    Shape half = {1, {max_i64(bytes / 2 / dtype_bytes(type), 1)}};
    return row_call(t, op, row_activation(t, type, half));
}

/* The profiler does not say what was fused. Floats that broadcast to the result are added up. */
Expr *translate_fusion(Translation *t) {
    bool is_sum = t->task->outputs.count == 1 && dtype_is_float(t->result.type) &&
                  shape_elements(&t->result.shape) > 0;
    VEC_EACH (const ProfileTensor, input, &t->task->inputs)
        is_sum &= input->type == t->result.type && broadcasts_to(&input->shape, &t->result.shape);
    return is_sum ? translate_map(t) : moving_its_bytes(t, "Neg", DTYPE_F16);
}

/* The AI CPU's time follows from the bytes alone, and only the AI CPU has float64. */
Expr *translate_on_cpu(Translation *t) {
    return moving_its_bytes(t, "Neg", DTYPE_F64);
}
