/* Reads a task's inputs and attributes, and makes the Exprs that every translator needs. */
#include "compiler/front/profile/translation.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_ATTRIBUTE = 1 << 30
};

ProfileTensor row_input(const Translation *t, int index) {
    return index < t->task->inputs.count ? t->task->inputs.items[index] : (ProfileTensor){0};
}

static Shape read_numbers(const char *text) {
    Shape numbers = {0};
    for (char *end; numbers.rank < MAX_RANK; text = end + 1) {
        int64_t number = strtoll(text, &end, 10);
        if (end == text || number > LARGEST_ATTRIBUTE || number < -LARGEST_ATTRIBUTE)
            break;
        numbers.dim[numbers.rank++] = number;
        if (*end != 'x' && *end != ',')
            break;
    }
    return numbers;
}

Shape row_numbers(const Translation *t, const char *key) {
    size_t length = strlen(key);
    for (const char *at = t->task->attributes; *at; at += strcspn(at, ";")) {
        at += strspn(at, "; ");
        if (strncmp(at, key, length) == 0 && at[length] == '=')
            return read_numbers(at + length + 1);
    }
    return (Shape){0};
}

int64_t row_number(const Translation *t, const char *key, int64_t otherwise) {
    Shape numbers = row_numbers(t, key);
    return numbers.rank > 0 ? numbers.dim[0] : otherwise;
}

/* NZ is [..., N1, M1, 16, N0] for a matrix [..., M, N], and NC1HWC0 is [N, C1, H, W, C0]. */
RowOperand row_unblock(const ProfileTensor *tensor) {
    RowOperand operand = {tensor->type, tensor->shape};
    int rank = tensor->shape.rank;
    const int64_t *dim = tensor->shape.dim;
    if (tensor->format == FORMAT_NZ) {
        operand.shape = (Shape){rank - 2};
        memcpy(operand.shape.dim, dim, (size_t)(rank - 4) * sizeof *dim);
        operand.shape.dim[rank - 4] = dim[rank - 3] * dim[rank - 2];
        operand.shape.dim[rank - 3] = dim[rank - 4] * dim[rank - 1];
        operand.layout = (GmLayout){FORMAT_NZ, dim[rank - 1]};
    } else if (tensor->format == FORMAT_NC1HWC0) {
        operand.shape = (Shape){4, {dim[0], dim[1] * dim[4], dim[2], dim[3]}};
        operand.layout = (GmLayout){FORMAT_NC1HWC0, dim[4]};
    }
    return operand;
}

RowOperand row_result(const Translation *t, const ProfileTensor *input) {
    ProfileTensor result = t->result;
    int rank = result.shape.rank;
    bool ends_in_fractal = rank >= 4 && result.shape.dim[rank - 2] == FRACTAL_ROWS;
    if (!result.has_format && rank == input->shape.rank &&
        (input->format != FORMAT_NZ || ends_in_fractal))
        result.format = input->format;
    return row_unblock(&result);
}

Expr *row_operand(Translation *t, RowOperand operand) {
    ExprKind kind = operand.role == OPERAND_CONSTANT ? EXPR_WEIGHT : EXPR_INPUT;
    Expr *expr = expr_tensor(t->arena, kind, operand.type, operand.shape);
    operand.expr = expr;
    vec_push(t->arena, &t->operands, operand);
    return expr;
}

Expr *row_activation(Translation *t, DType type, Shape shape) {
    return row_operand(t, (RowOperand){type, shape});
}

Expr *row_constant(Translation *t, DType type, Shape shape) {
    return row_operand(t, (RowOperand){type, shape, .role = OPERAND_CONSTANT});
}

Expr *row_list(Translation *t, const char *key, Shape numbers) {
    return expr_ints(t->arena, key, numbers.dim, numbers.rank);
}

Expr *row_cast(Translation *t, Expr *value, DType from, DType to) {
    return from == to ? value
                      : row_call(t, "Cast", expr_word(t->arena, "to", dtype_name(to)), value);
}

Expr *row_transpose(Translation *t, Expr *value, Shape order) {
    return row_call(t, "Transpose", row_list(t, "perm", order), value);
}

Expr *row_slice(Translation *t, Expr *value, int axis, int64_t start, int64_t end) {
    return row_call(t, "Slice", value, row_list(t, NULL, (Shape){1, {start}}),
                    row_list(t, NULL, (Shape){1, {end}}), row_list(t, NULL, (Shape){1, {axis}}));
}

Expr *row_half(Translation *t, Expr *value, int axis, int64_t length, int which) {
    return row_slice(t, value, axis, which * length, (which + 1) * length);
}

QuantisedRows row_quantise(Translation *t, Expr *rows, DType type) {
    Expr *wide = row_cast(t, rows, type, DTYPE_F32);
    Expr *largest =
        row_call(t, "ReduceMax", row_call(t, "Abs", wide), row_list(t, NULL, (Shape){1, {-1}}));
    Expr *scales = row_call(t, "Div", largest, expr_int(t->arena, NULL, INT8_MAX));
    Expr *rounded = row_call(t, "Round", row_call(t, "Div", wide, scales));
    return (QuantisedRows){row_cast(t, rounded, DTYPE_F32, DTYPE_I8), scales};
}

static Expr *instantiate(Translation *t, const RowFormula *formula, Expr *const *values) {
    if (formula->literal)
        return expr_literal(t->arena, *formula->literal);
    if (!formula->op)
        return values[formula->index];
    Expr *operands[COUNT_OF(formula->operands)] = {0};
    for (int i = 0; i < COUNT_OF(operands) && formula->operands[i]; i++)
        operands[i] = instantiate(t, formula->operands[i], values);
    return expr_call_list(t->arena, formula->op, operands, COUNT_OF(operands));
}

Expr *row_formula(Translation *t, Expr *const *values, int count) {
    if (!t->formula->operands[0])
        return expr_call_list(t->arena, t->formula->op, values, count);
    return instantiate(t, t->formula, values);
}

const RowFormula *formula_use(const RowFormula *formula, int index) {
    if (!formula->op)
        return !formula->literal && formula->index == index ? formula : NULL;
    const RowFormula *use = NULL;
    for (int i = 0; i < COUNT_OF(formula->operands) && formula->operands[i] && !use; i++)
        use = formula_use(formula->operands[i], index);
    return use;
}

RowOperand row_in_column_blocks(RowOperand matrix) {
    if (matrix.layout.format != FORMAT_NZ || matrix.shape.rank != 2)
        return matrix;
    int64_t block = matrix.layout.block;
    return (RowOperand){matrix.type,
                        {3, {matrix.shape.dim[1] / block, matrix.shape.dim[0], block}}};
}
