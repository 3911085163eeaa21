/* Translates matrix products. The profiler does not record which operands are transposed, so all
 * four combinations are tried against the shapes, and the one that implies the least padding is
 * taken. */
#include "base/text.h"
#include "compiler/front/profile/translation.h"

enum {
    OFFSETS_INPUT = 3 /* of a product of floats with a quantised weight */
};

typedef struct {
    RowOperand operand[2];
    bool is_transposed[2];
    int64_t m, n, k;
    Expr *groups; /* of a grouped product: the list that takes each group's matrix from the stack */
} Product;

/* The extent of the rows if `from_end` is 2, and of the columns if it is 1. */
static int64_t *side(RowOperand *operand, int from_end) {
    return &operand->shape.dim[operand->shape.rank - from_end];
}

/* Whether two extents can be the same dimension. A blocked format may have padded one of them. */
static bool agree(int64_t a, int64_t b, bool is_padded) {
    int64_t most = max_i64(a, b);
    return a == b || (is_padded && most % FRACTAL_ROWS == 0 && most - min_i64(a, b) < BLOCK_BYTES);
}

/* Returns the padding that these transposes imply, or -1 if they do not fit the shapes. */
static int64_t try_transposes(Product *product, RowOperand *result, bool a_is, bool b_is) {
    RowOperand *a = &product->operand[0];
    RowOperand *b = &product->operand[1];
    bool is_padded = a->layout.format || b->layout.format || result->layout.format;
    int64_t pairs[3][2] = {
        {*side(a, a_is ? 1 : 2), *side(result, 2)},
        {*side(b, b_is ? 2 : 1), *side(result, 1)},
        {*side(a, a_is ? 2 : 1), *side(b, b_is ? 1 : 2)},
    };
    int64_t *sizes[] = {&product->m, &product->n, &product->k};
    int64_t padding = 0;
    for (int i = 0; i < 3; i++) {
        if (!agree(pairs[i][0], pairs[i][1], is_padded))
            return -1;
        *sizes[i] = min_i64(pairs[i][0], pairs[i][1]);
        padding += max_i64(pairs[i][0], pairs[i][1]) - *sizes[i];
    }
    product->is_transposed[0] = a_is;
    product->is_transposed[1] = b_is;
    return padding;
}

/* If several combinations fit equally well, a weight is taken to be [N, K], as in PyTorch. */
static bool find_transposes(const Translation *t, Product *product, RowOperand *result) {
    bool likely_a = row_number(t, "trans_a", 0);
    bool likely_b = row_number(
        t, "trans_b", row_number(t, "transpose_weight", product->operand[1].shape.rank == 2));
    Product best = {0};
    int64_t least = INT64_MAX;
    for (int change = 0; change < 4; change++) {
        int64_t padding =
            try_transposes(product, result, likely_a ^ (change >> 1), likely_b ^ (change & 1));
        if (padding >= 0 && padding < least) {
            least = padding;
            best = *product;
        }
    }
    *product = best;
    return least < INT64_MAX;
}

/* The chip transposes elements of any size on their way to L0, but Vinci's kernels transpose only
 * 16-bit elements. Other matrices are taken to have K as their columns, which moves as many
 * bytes. */
static Expr *matrix(Translation *t, const Product *product, int which, DType cube_type) {
    RowOperand operand = product->operand[which];
    bool is_transposed = dtype_bytes(cube_type) == 2 ? product->is_transposed[which] : which == 1;
    int64_t rows = which == 0 ? product->m : product->k;
    int64_t columns = which == 0 ? product->k : product->n;
    *side(&operand, 2) = is_transposed ? columns : rows;
    *side(&operand, 1) = is_transposed ? rows : columns;
    Expr *value = row_cast(t, row_operand(t, operand), operand.type, cube_type);
    if (which == 1 && product->groups)
        value = row_call(t, "Gather", value, product->groups);
    if (!is_transposed)
        return value;
    Shape order = {operand.shape.rank};
    for (int axis = 0; axis < order.rank; axis++)
        order.dim[axis] = axis < order.rank - 2 ? axis : 2 * order.rank - 3 - axis;
    return row_transpose(t, value, order);
}

/* The bias follows the matrices. After a quantised weight's scales and offsets, it comes last. */
static Expr *with_float_bias(Translation *t, const Product *product, Expr *sums) {
    DType type = product->operand[0].type;
    bool is_quantised = product->operand[1].type != type;
    int last = t->task->inputs.count - 1;
    ProfileTensor bias = row_input(t, is_quantised ? last : 2);
    if (bias.type != DTYPE_NONE && bias.shape.rank > 0 && (!is_quantised || last > OFFSETS_INPUT))
        sums = row_call(t, "Add", sums, row_constant(t, type, (Shape){1, {product->n}}));
    return row_cast(t, sums, type, t->result.type);
}

/* The inputs after the matrices are a scale for each column, and optionally a scale for each row
 * and a bias. Their types and sizes tell them apart. */
static Expr *dequantised(Translation *t, const Product *product, Expr *sums) {
    Shape by_column = {1, {product->n}};
    bool has_scale = false;
    bool has_row_scale = false;
    DType bias = DTYPE_NONE;
    for (int i = 2; i < t->task->inputs.count; i++) {
        ProfileTensor input = row_input(t, i);
        if (input.type == DTYPE_NONE || (input.shape.rank == 0 && has_scale))
            continue;
        if (!has_scale && input.type != DTYPE_I32)
            has_scale = true;
        else if (input.type == DTYPE_F32 && shape_elements(&input.shape) == product->m)
            has_row_scale = true;
        else
            bias = input.type;
    }
    if (bias == DTYPE_I32)
        sums = row_call(t, "Add", sums, row_constant(t, bias, by_column));
    if (!has_scale)
        return row_cast(t, sums, DTYPE_I32, t->result.type);
    sums = row_call(t, "Cast", expr_word(t->arena, "to", "float"), sums);
    sums = row_call(t, "Mul", sums, row_constant(t, DTYPE_F32, by_column));
    if (has_row_scale)
        sums = row_call(t, "Mul", sums, row_activation(t, DTYPE_F32, (Shape){2, {product->m, 1}}));
    if (dtype_is_float(bias))
        sums = row_call(t, "Add", sums, row_constant(t, DTYPE_F32, by_column));
    return row_cast(t, sums, DTYPE_F32, t->result.type);
}

/* An int8 weight in a float product has a scale for each column, as in a quantised model. The
 * input after the scales, if it is there, has the columns' offsets. */
static Expr *right_matrix(Translation *t, const Product *product, DType cube_type) {
    const RowOperand *b = &product->operand[1];
    if (!dtype_is_float(cube_type) || b->type != DTYPE_I8 || b->shape.rank != 2)
        return matrix(t, product, 1, cube_type);
    Shape by_column = {1, {product->n}};
    bool has_offsets = row_input(t, OFFSETS_INPUT).type != DTYPE_NONE;
    return row_call(t, "DequantizeLinear", expr_int(t->arena, "axis", 1),
                    row_constant(t, DTYPE_I8, (Shape){2, {product->k, product->n}}),
                    row_constant(t, cube_type, by_column),
                    has_offsets ? row_constant(t, DTYPE_I8, by_column) : NULL);
}

static Expr *multiply(Translation *t, Product *product) {
    DType type = product->operand[0].type;
    bool is_float = dtype_is_float(type);
    Expr *left = matrix(t, product, 0, type);
    Expr *sums =
        row_call(t, is_float ? "MatMul" : "MatMulInteger", left, right_matrix(t, product, type));
    return is_float ? with_float_bias(t, product, sums) : dequantised(t, product, sums);
}

static bool read_operands(const Translation *t, Product *product, RowOperand *result) {
    *product = (Product){0};
    *result = row_result(t, &t->first);
    for (int i = 0; i < 2; i++) {
        ProfileTensor input = row_input(t, i);
        /* The fractals of a weight in FRACTAL_Z are those of its transpose in NZ. */
        input.format = input.format == FORMAT_FRACTAL_Z ? FORMAT_NZ : input.format;
        product->operand[i] = row_unblock(&input);
        if (input.type == DTYPE_NONE || input.shape.rank < 2 || shape_elements(&input.shape) == 0)
            return false;
    }
    return result->shape.rank >= 2;
}

/* TransposeBatchMatMul may have the batch as the middle axis of its left operand and its result. It
 * moves the same rows as if the batch came first. */
static void move_batch_first(RowOperand *operand, const Shape *right) {
    int64_t *dim = operand->shape.dim;
    if (operand->shape.rank != 3 || right->rank != 3 || right->dim[0] == 1 ||
        dim[0] == right->dim[0] || dim[1] != right->dim[0])
        return;
    dim[1] = dim[0];
    dim[0] = right->dim[0];
}

/* Infers M, N and K from element counts alone, for a left operand that is a vector or an image. */
static bool read_sizes(const Translation *t, Product *product, RowOperand *result) {
    ProfileTensor a = row_input(t, 0);
    ProfileTensor b = row_input(t, 1);
    int64_t m = a.shape.rank > 1 ? row_unblock(&a).shape.dim[0] : 1;
    int64_t k = m > 0 ? shape_elements(&a.shape) / m : 0;
    if (a.type == DTYPE_NONE || b.type == DTYPE_NONE || k == 0 || shape_elements(&b.shape) % k != 0)
        return false;
    int64_t n = shape_elements(&b.shape) / k;
    RowOperand weight = {b.type, {2, {n, k}}, {b.format == FORMAT_ND ? FORMAT_ND : FORMAT_NZ}};
    *product = (Product){{{a.type, {2, {m, k}}}, weight}, {false, true}, m, n, k};
    *result = (RowOperand){0};
    int64_t results = shape_elements(&t->result.shape);
    return results % m == 0 && agree(n, results / m, true);
}

/* Works out a result that the table does not list. That of integers is taken to be scaled to
 * float16. */
static bool imply_result(Translation *t) {
    ProfileTensor blocked = row_input(t, 1);
    RowOperand b = row_unblock(&blocked);
    Shape *shape = &t->result.shape;
    if (shape->rank < 2 || b.shape.rank < 2 || t->first.format != FORMAT_ND)
        return false;
    t->result.type = dtype_is_float(t->first.type) ? t->first.type : DTYPE_F16;
    bool has_depth_last = shape_from_end(&b.shape, 1) == shape_from_end(shape, 1);
    shape->dim[shape->rank - 1] = shape_from_end(&b.shape, has_depth_last ? 2 : 1);
    return true;
}

Expr *translate_product(Translation *t) {
    if (t->lacks_result && !imply_result(t))
        return NULL;
    Product product;
    RowOperand result;
    bool has_matrices = read_operands(t, &product, &result);
    if (has_matrices && text_starts_with(t->task->op, "Transpose")) {
        move_batch_first(&product.operand[0], &product.operand[1].shape);
        move_batch_first(&result, &product.operand[1].shape);
    }
    has_matrices = has_matrices && find_transposes(t, &product, &result);
    if (!has_matrices && !read_sizes(t, &product, &result))
        return NULL;
    if (product.operand[1].shape.rank == 2)
        product.operand[1].role = OPERAND_WEIGHT;
    t->result_layout = result.layout;
    return multiply(t, &product);
}

/* The sizes of the groups are data, so the rows are taken to be shared evenly. The kernel looks
 * each group's matrix up in a list. This one runs backwards, since no kernel would read one in
 * order. */
Expr *translate_grouped_product(Translation *t) {
    if (t->lacks_result && !imply_result(t))
        return NULL;
    Product product;
    RowOperand result;
    if (!read_operands(t, &product, &result) || !find_transposes(t, &product, &result) ||
        product.operand[0].shape.rank != 2 || product.operand[1].shape.rank != 3)
        return NULL;
    int64_t groups = min_i64(product.operand[1].shape.dim[0], product.m);
    product.m = ceil_div(product.m, groups);
    product.operand[0].shape = (Shape){3, {groups}};
    product.operand[1].shape.dim[0] = groups;
    product.operand[1].role = OPERAND_WEIGHT;
    product.groups = row_call(t, "Range", expr_int(t->arena, NULL, groups - 1),
                              expr_int(t->arena, NULL, -1), expr_int(t->arena, NULL, -1));
    return multiply(t, &product);
}

/* A grouped product, whose columns are the two halves of a gated activation. Its result is rounded
 * to int8, with a scale for each row. The table lists only that narrower result. */
Expr *translate_gated_product(Translation *t) {
    t->result = t->first;
    t->lacks_result = true;
    Expr *both = translate_grouped_product(t);
    int64_t width = shape_from_end(&t->result.shape, 1) / 2;
    if (!both || width == 0)
        return NULL;
    Expr *halves[] = {row_half(t, both, 2, width, 0), row_half(t, both, 2, width, 1)};
    QuantisedRows result = row_quantise(t, row_formula(t, halves, 2), t->result.type);
    t->second_output = result.scales;
    return result.values;
}
