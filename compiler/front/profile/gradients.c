/* Translates losses, the gradients of attention, softmax and the norms, and the optimisers. The
 * vendor cuts a norm's backward pass into kernels of its own choosing, so those are written out as
 * formulas. Any number stands for a scalar, since its value does not change the time. */
#include "compiler/front/profile/translation.h"

#define ADD(a, b) row_call(t, "Add", a, b)
#define SUB(a, b) row_call(t, "Sub", a, b)
#define MUL(a, b) row_call(t, "Mul", a, b)

static Expr *some_number(Translation *t) {
    static const float number = 0.5F;
    return expr_literal(t->arena, (Attr){NULL, ATTR_FLOAT, 1, .floats = &number});
}

/* An operand in float32, in which these kernels compute. */
static Expr *floats(Translation *t, RowOperand operand) {
    return row_cast(t, row_operand(t, operand), operand.type, DTYPE_F32);
}

static Expr *floats_of_shape(Translation *t, DType type, Shape shape) {
    return floats(t, (RowOperand){type, shape});
}

static Expr *inverse_root(Translation *t, Expr *variance) {
    return row_call(t, "Reciprocal", row_call(t, "Sqrt", ADD(variance, some_number(t))));
}

Expr *translate_attention_gradient(Translation *t) {
    int64_t heads;
    Expr *y = row_attention(t, &heads);
    if (!y)
        return NULL;
    Expr *const *qkv = y->operands.items + y->operands.count - 3;
    Shape shape = qkv[0]->tensor.shape;
    Shape rows = {1, {shape_extent(&shape, 0, shape.rank - 1) * heads}};
    int64_t *features = &shape.dim[shape.rank - 1];
    *features = *features * shape_from_end(&qkv[2]->tensor.shape, 1) /
                shape_from_end(&qkv[1]->tensor.shape, 1);
    Expr *dy = row_activation(t, t->first.type, shape);
    Expr *result = row_operand(t, (RowOperand){t->first.type, shape, .role = OPERAND_WEIGHT});
    Expr *peak = row_operand(t, (RowOperand){DTYPE_F32, rows, .role = OPERAND_WEIGHT});
    Expr *total = row_operand(t, (RowOperand){DTYPE_F32, rows, .role = OPERAND_WEIGHT});
    t->second_output = row_call(t, "Backward", y, dy, qkv[1], result, peak, total);
    t->third_output = row_call(t, "Backward", y, dy, qkv[2], result, peak, total);
    return row_call(t, "Backward", y, dy, qkv[0], result, peak, total);
}

/* ---- Along rows ---- */

static Expr *last_axis(Translation *t) {
    return row_list(t, NULL, (Shape){1, {-1}});
}

Expr *translate_softmax_gradient(Translation *t) {
    RowOperand rows = row_unblock(&t->first);
    if (rows.shape.rank == 0)
        return NULL;
    Expr *values[] = {row_operand(t, rows), row_operand(t, rows), last_axis(t)};
    t->result_layout = rows.layout;
    return row_formula(t, values, COUNT_OF(values));
}

/* The first input as one matrix. */
static bool read_rows(const Translation *t, RowOperand *rows) {
    *rows = row_unblock(&t->first);
    int64_t columns = shape_from_end(&rows->shape, 1);
    rows->shape = (Shape){2, {shape_elements(&rows->shape) / columns, columns}};
    return dtype_is_float(rows->type);
}

static Expr *column_sums(Translation *t, Expr *x) {
    return row_call(t, "ReduceSum", x, row_list(t, NULL, (Shape){1, {-2}}));
}

/* A second output as large as the first is the normalised input, for a later kernel. Smaller ones
 * are the gradients of the scale and the bias. An RMS norm has no mean among its inputs. */
Expr *translate_norm_gradient(Translation *t) {
    enum {
        INPUTS_WITH_MEAN = 5
    };
    RowOperand rows;
    if (!read_rows(t, &rows))
        return NULL;
    bool has_mean = t->task->inputs.count >= INPUTS_WITH_MEAN;
    Shape column = {2, {rows.shape.dim[0], 1}};
    Expr *dy = floats(t, rows);
    Expr *x = floats(t, rows);
    Expr *inverse = inverse_root(t, floats_of_shape(t, rows.type, column));
    Expr *normal = MUL(has_mean ? SUB(x, floats_of_shape(t, rows.type, column)) : x, inverse);
    Expr *scaled = MUL(dy, floats_of_shape(t, rows.type, (Shape){1, {rows.shape.dim[1]}}));
    Expr *dx =
        SUB(scaled, MUL(normal, row_call(t, "ReduceMean", MUL(scaled, normal), last_axis(t))));
    if (has_mean)
        dx = SUB(dx, row_call(t, "ReduceMean", scaled, last_axis(t)));
    const ProfileTensors *outputs = &t->task->outputs;
    if (outputs->count > 1 && outputs->items[1].type != DTYPE_NONE) {
        bool is_large = shape_elements(&outputs->items[1].shape) == shape_elements(&rows.shape);
        t->second_output = is_large ? normal : column_sums(t, MUL(dy, normal));
        t->third_output = outputs->count > 2 ? column_sums(t, dy) : NULL;
    }
    t->result_layout = rows.layout;
    return row_cast(t, MUL(dx, inverse), DTYPE_F32, t->result.type);
}

Expr *translate_norm_sums(Translation *t) {
    RowOperand rows;
    if (!read_rows(t, &rows) || !dtype_is_float(row_input(t, 1).type))
        return NULL;
    rows = row_in_column_blocks(rows);
    Expr *dy = row_operand(t, rows);
    Expr *wide = row_cast(t, dy, rows.type, DTYPE_F32);
    rows.type = row_input(t, 1).type;
    t->second_output = column_sums(t, dy);
    return column_sums(t, MUL(wide, floats(t, rows)));
}

/* The halves are inputs of their own, since only the model's inputs have gradients. */
Expr *translate_gated_gradient(Translation *t) {
    RowOperand half;
    if (!read_rows(t, &half) || shape_elements(&t->result.shape) != 2 * shape_elements(&half.shape))
        return NULL;
    Expr *dy = row_operand(t, half);
    Expr *halves[] = {row_operand(t, half), row_operand(t, half)};
    Expr *y = row_formula(t, halves, COUNT_OF(halves));
    t->second_output = row_call(t, "Backward", y, dy, halves[1]);
    return row_call(t, "Backward", y, dy, halves[0]);
}

/* ---- Losses ---- */

Expr *translate_loss(Translation *t) {
    RowOperand rows;
    if (!read_rows(t, &rows))
        return NULL;
    Expr *values[] = {row_operand(t, rows), row_operand(t, rows)};
    Expr *losses = row_formula(t, values, COUNT_OF(values));
    return shape_elements(&t->result.shape) == 1 ? row_call(t, "ReduceSum", losses) : losses;
}

static Expr *labels_of(Translation *t, const RowOperand *rows) {
    return row_activation(t, DTYPE_I32, (Shape){1, {rows->shape.dim[0]}});
}

Expr *translate_picked_loss(Translation *t) {
    RowOperand rows;
    if (!read_rows(t, &rows))
        return NULL;
    Expr *scores = row_operand(t, rows);
    return row_call(t, "NegativeLogLikelihoodLoss", scores, labels_of(t, &rows));
}

/* The targets are classes, or a probability for each class. The second result is as large as the
 * scores: their gradient, or their logarithms. */
Expr *translate_cross_entropy(Translation *t) {
    RowOperand rows;
    if (!read_rows(t, &rows))
        return NULL;
    Expr *logs = t->second_output = row_call(t, "LogSoftmax", row_operand(t, rows));
    if (!dtype_is_float(row_input(t, 1).type))
        return row_call(t, "NegativeLogLikelihoodLoss", logs, labels_of(t, &rows));
    Expr *targets = row_operand(t, rows);
    t->second_output = SUB(row_call(t, "Exp", logs), targets);
    return row_call(t, "ReduceSum", MUL(logs, targets), last_axis(t));
}

/* ---- BatchNorm. It has the gradient, the input, and then numbers for each channel. ---- */

static bool read_image(const Translation *t, RowOperand *image) {
    *image = row_unblock(&t->first);
    return image->shape.rank == 4 && dtype_is_float(image->type);
}

static Expr *by_channel(Translation *t, const RowOperand *image) {
    return row_activation(t, DTYPE_F32, (Shape){3, {image->shape.dim[1], 1, 1}});
}

typedef struct {
    RowOperand image;
    Expr *dy, *x;
    Expr *mean, *inverse;
    Expr *of_scale, *of_bias; /* the gradients */
} BatchNorm;

static bool read_batch_norm(Translation *t, BatchNorm *n) {
    if (!read_image(t, &n->image))
        return false;
    n->dy = row_operand(t, n->image);
    n->x = floats(t, n->image);
    n->mean = by_channel(t, &n->image);
    n->inverse = inverse_root(t, by_channel(t, &n->image));
    return true;
}

static void sum_channels(Translation *t, BatchNorm *n) {
    Expr *axes = row_list(t, NULL, (Shape){3, {0, 2, 3}});
    Expr *terms = MUL(row_cast(t, n->dy, n->image.type, DTYPE_F32), SUB(n->x, n->mean));
    n->of_scale = MUL(row_call(t, "ReduceSum", terms, axes), n->inverse);
    n->of_bias = row_call(t, "ReduceSum", n->dy, axes);
}

static Expr *image_gradient(Translation *t, const BatchNorm *n, Expr *of_bias) {
    Expr *slope = MUL(n->of_scale, n->inverse);
    Expr *scale = MUL(by_channel(t, &n->image), n->inverse);
    Expr *dy = row_cast(t, n->dy, n->image.type, DTYPE_F32);
    Expr *dx = ADD(SUB(dy, MUL(n->x, slope)), SUB(MUL(n->mean, slope), of_bias));
    t->result_layout = n->image.layout;
    return row_cast(t, MUL(dx, scale), DTYPE_F32, t->result.type);
}

Expr *translate_batch_norm_sums(Translation *t) {
    BatchNorm n;
    if (!read_batch_norm(t, &n))
        return NULL;
    sum_channels(t, &n);
    t->second_output = n.of_bias;
    return n.of_scale;
}

Expr *translate_batch_norm_gradient(Translation *t) {
    BatchNorm n;
    if (!read_batch_norm(t, &n))
        return NULL;
    n.of_scale = by_channel(t, &n.image);
    return image_gradient(t, &n, by_channel(t, &n.image));
}

Expr *translate_whole_batch_norm_gradient(Translation *t) {
    BatchNorm n;
    if (!read_batch_norm(t, &n))
        return NULL;
    sum_channels(t, &n);
    t->second_output = n.of_scale;
    t->third_output = n.of_bias;
    return image_gradient(t, &n, row_cast(t, n.of_bias, n.image.type, DTYPE_F32));
}

/* ---- Results that are larger or smaller than their operands ---- */

/* Each element of the result is the sum or the mean of as many elements as the sizes imply. */
Expr *translate_narrowed(Translation *t) {
    int64_t given = shape_elements(&t->first.shape);
    int64_t wanted = shape_elements(&t->result.shape);
    int64_t lanes = shape_from_end(&t->result.shape, 1);
    if (!dtype_is_float(t->first.type) || given < wanted)
        return NULL;
    Shape shape = {3, {wanted / lanes, given / wanted, lanes}};
    Expr *values[] = {row_activation(t, t->first.type, shape), row_list(t, NULL, (Shape){1, {1}})};
    return row_formula(t, values, COUNT_OF(values));
}

/* Each sample's row grows to the length that it has in the result. */
Expr *translate_widened(Translation *t) {
    ProfileTensor dy = t->first;
    for (int i = 1; !dtype_is_float(dy.type) && i < t->task->inputs.count; i++)
        dy = row_input(t, i);
    int64_t given = shape_elements(&dy.shape);
    int64_t wanted = shape_elements(&t->result.shape);
    if (!dtype_is_float(dy.type) || given == 0 || wanted < given || t->result.shape.rank == 0)
        return NULL;
    int64_t rows = gcd_i64(given, t->result.shape.dim[0]);
    Expr *values[] = {row_activation(t, dy.type, (Shape){2, {rows, given / rows}}),
                      row_list(t, NULL, (Shape){4, {0, 0, 0, (wanted - given) / rows}}),
                      row_list(t, NULL, (Shape){2, {1, wanted / given}})};
    return row_formula(t, values, COUNT_OF(values));
}

/* An earlier task has zeroed the table. Only the rows that the indices name are read and written.
 */
Expr *translate_embedding_gradient(Translation *t) {
    RowOperand rows;
    if (!read_rows(t, &rows) || t->result.shape.rank != 2 ||
        t->result.shape.dim[1] != rows.shape.dim[1])
        return NULL;
    Expr *table = row_operand(t, (RowOperand){rows.type, t->result.shape, .role = OPERAND_WEIGHT});
    Expr *indices = row_activation(t, DTYPE_I32, (Shape){1, {rows.shape.dim[0]}});
    return ADD(row_call(t, "Gather", table, indices), row_operand(t, rows));
}

/* ---- Optimisers. Only the gradient can be fresh in L2. ---- */

static Expr *optimiser_operand(Translation *t, OperandRole role) {
    return floats(
        t, (RowOperand){t->first.type, {1, {shape_elements(&t->first.shape)}}, .role = role});
}

static Expr *moving_average(Translation *t, Expr *news) {
    return ADD(MUL(optimiser_operand(t, OPERAND_WEIGHT), some_number(t)),
               MUL(news, some_number(t)));
}

static Expr *stored(Translation *t, Expr *value) {
    return row_cast(t, value, DTYPE_F32, t->first.type);
}

Expr *translate_adam(Translation *t) {
    if (!dtype_is_float(t->first.type))
        return NULL;
    Expr *gradient = optimiser_operand(t, OPERAND_ACTIVATION);
    Expr *mean = moving_average(t, gradient);
    Expr *power = moving_average(t, MUL(gradient, gradient));
    Expr *size = ADD(MUL(row_call(t, "Sqrt", power), some_number(t)), some_number(t));
    t->second_output = stored(t, mean);
    t->third_output = stored(t, power);
    return stored(t, moving_average(t, row_call(t, "Div", mean, size)));
}

Expr *translate_momentum(Translation *t) {
    if (!dtype_is_float(t->first.type))
        return NULL;
    Expr *momentum = moving_average(t, optimiser_operand(t, OPERAND_ACTIVATION));
    t->second_output = stored(t, momentum);
    return stored(t, SUB(optimiser_operand(t, OPERAND_WEIGHT), MUL(momentum, some_number(t))));
}
