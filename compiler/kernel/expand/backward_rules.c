/* The rule of each kind of primitive, but for the windows of backward_windows.c.
 *
 * Where a function has a corner, the rule takes the slope to its left. The expansions build smooth
 * functions from max, min and abs, and one side throughout makes their slopes right at the joins.
 */
#include "compiler/kernel/expand/backward.h"

static Prim *where(PrimGraph *g, Prim *condition, Prim *x) {
    return prim_select(g, condition, x, number(g, x, 0));
}

/* Undoes the broadcasting of an operand to the shape `whole`, by summing. */
static Prim *sum_to(PrimGraph *g, Prim *x, const Shape *whole, const Shape *operand) {
    unsigned axes = 0;
    double repeats = 1;
    for (int from_end = 1; from_end <= whole->rank; from_end++) {
        if (shape_from_end(operand, from_end) != 1)
            continue;
        if (shape_from_end(&x->shape, from_end) != 1)
            axes |= 1U << (x->shape.rank - from_end);
        else
            repeats *= (double)shape_from_end(whole, from_end);
    }
    DType type = x->type;
    if (axes != 0)
        x = prim_cast(g, prim_reduce(g, REDUCE_SUM, as_floats(g, x), axes), type);
    x = mul_k(g, x, repeats);
    Shape shape = {(int)min_i64(x->shape.rank, operand->rank)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = shape_from_end(&x->shape, shape.rank - axis);
    return prim_reshape(g, x, &shape);
}

/* ---- Maps ---- */

/* Whether an operand of a max or a min is its result. */
static Prim *is_chosen(Tape *t, Prim *prim, int operand) {
    PrimGraph *g = t->g;
    Prim *b = tape_operand(t, prim, 1);
    if (prim->map == MAP_MAX && b->is_scalar && prim->name)
        return less(g, b, tape_value(t, prim));
    Prim *a = tape_operand(t, prim, 0);
    return (prim->map == MAP_MAX) == (operand == 0) ? less(g, b, a) : less_equal(g, a, b);
}

/* A sigmoid may divide by an exponential that has overflowed. Its gradient is then 0, and must not
 * be multiplied by infinity. A softmax, which has subtracted its peak, cannot overflow. */
static Prim *finite_power(Tape *t, Prim *prim) {
    const Prim *exponent = prim->inputs.items[0];
    Prim *power = tape_value(t, prim);
    bool is_shifted = prim_is_map(exponent, MAP_SUB) && exponent->inputs.items[1]->has_no_gradient;
    return is_shifted ? power : minimum_k(t->g, power, dtype_largest(power->type));
}

/* The gradient for each element of the result, before any sum over broadcast axes. */
static Prim *through_map(Tape *t, Prim *prim, int operand, Prim *dy) {
    PrimGraph *g = t->g;
    switch (prim->map) {
    case MAP_ADD:
    case MAP_SUB:
        return dy;
    case MAP_MUL:
        if (prim->inputs.items[0] != prim->inputs.items[1])
            return mul(g, dy, tape_operand(t, prim, 1 - operand));
        return operand == 0 ? mul(g, mul_k(g, dy, 2), tape_operand(t, prim, 0)) : NULL;
    case MAP_DIV:
        return operand == 0 ? divide(g, dy, tape_operand(t, prim, 1))
                            : mul(g, dy, tape_value(t, prim));
    case MAP_MAX:
    case MAP_MIN:
        return where(g, is_chosen(t, prim, operand), dy);
    case MAP_ABS:
        return prim_select(g, less_equal_k(g, tape_operand(t, prim, 0), 0), negate(g, dy), dy);
    case MAP_EXP:
        return mul(g, dy, finite_power(t, prim));
    case MAP_LOG:
        return divide(g, dy, tape_operand(t, prim, 0));
    case MAP_SQRT:
        return divide(g, mul_k(g, dy, 0.5), tape_value(t, prim));
    case MAP_FLOOR:
    case MAP_ROUND:
        return NULL;
    case MAP_SELECT:
        return operand == 1 ? where(g, tape_operand(t, prim, 0), dy)
                            : prim_select(g, tape_operand(t, prim, 0), number(g, dy, 0), dy);
    case MAP_CAST:
        return prim_cast(g, dy, prim->inputs.items[0]->type);
    default:
        tape_refuse(t, prim);
    }
}

/* The sign, and a divisor's own factor, are applied to the sums, which are fewer. */
static Prim *of_map(Tape *t, Prim *prim, int operand, Prim *dy) {
    PrimGraph *g = t->g;
    Prim *terms = through_map(t, prim, operand, dy);
    if (!terms)
        return NULL;
    Prim *sums = sum_to(g, terms, &prim->shape, &prim->inputs.items[operand]->shape);
    if (operand == 1 && prim->map == MAP_DIV)
        return negate(g, divide(g, sums, tape_operand(t, prim, 1)));
    return operand == 1 && prim->map == MAP_SUB ? negate(g, sums) : sums;
}

/* ---- Reductions ---- */

/* Equal extremes share the gradient. The extreme is found again, among the values as they were
 * saved, since the forward pass may have seen them before they were rounded. */
static Prim *of_extreme(Tape *t, const Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    Prim *x = as_floats(g, tape_operand(t, prim, 0));
    Prim *hits = as_floats(g, equal(g, x, prim_reduce(g, prim->reduce, x, prim->axes)));
    Prim *share = divide(g, as_floats(g, dy), prim_reduce(g, REDUCE_SUM, hits, prim->axes));
    return prim_cast(g, mul(g, hits, share), dy->type);
}

/* The product of the other elements. Zeros are counted apart, so that none is divided by. */
static Prim *of_product(Tape *t, const Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    Prim *x = as_floats(g, tape_operand(t, prim, 0));
    Prim *zeros = as_floats(g, equal_k(g, x, 0));
    Prim *factors = add(g, x, zeros);
    Prim *others = divide(g, prim_reduce(g, REDUCE_PRODUCT, factors, prim->axes), factors);
    Prim *has_no_other_zero = equal(g, prim_reduce(g, REDUCE_SUM, zeros, prim->axes), zeros);
    return mul(g, dy, prim_cast(g, where(g, has_no_other_zero, others), dy->type));
}

/* ---- Views ---- */

/* Two transposes in a row become one, or none. */
static Prim *transposed(PrimGraph *g, Prim *x, const int *permutation) {
    if (x->kind != PRIM_TRANSPOSE)
        return prim_transpose(g, x, permutation);
    int both[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        both[axis] = x->permutation[permutation[axis]];
    return prim_transpose(g, x->inputs.items[0], both);
}

Prim *derivative_flip(PrimGraph *g, Prim *x) {
    int rank = x->shape.rank;
    int permutation[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        permutation[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return transposed(g, x, permutation);
}

static Prim *of_transpose(PrimGraph *g, const Prim *prim, Prim *dy) {
    int back[MAX_RANK] = {0};
    for (int axis = 0; axis < prim->shape.rank; axis++)
        back[prim->permutation[axis]] = axis;
    return transposed(g, dy, back);
}

/* Elements are repeated and then masked, which keeps an image's blocks of channels. */
Prim *derivative_spread(PrimGraph *g, Prim *x, const int64_t *step) {
    int rank = x->shape.rank;
    for (int axis = rank - 1; axis >= 0; axis--)
        x = arrange_repeat(g, x, axis, step[axis]);
    for (int axis = 0; axis < rank; axis++) {
        if (step[axis] == 1)
            continue;
        uint8_t *is_first = arena_array(g->arena, uint8_t, x->shape.dim[axis]);
        for (int64_t i = 0; i < x->shape.dim[axis]; i += step[axis])
            is_first[i] = true;
        x = where(g, arrange_flags(g, is_first, &x->shape, axis), x);
    }
    return x;
}

static Prim *of_slice(PrimGraph *g, const Prim *prim, Prim *dy) {
    const Shape *whole = &prim->inputs.items[0]->shape;
    int64_t first[MAX_RANK] = {0};
    int64_t step[MAX_RANK] = {0};
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t count = prim->shape.dim[axis];
        bool is_reversed = prim->step[axis] < 0;
        step[axis] = is_reversed ? -prim->step[axis] : prim->step[axis];
        first[axis] = prim->start[axis] - (is_reversed ? (count - 1) * step[axis] : 0);
        dy = is_reversed ? prim_slice(g, dy, axis, count - 1, count, -1) : dy;
    }
    dy = derivative_spread(g, dy, step);
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t after = whole->dim[axis] - first[axis] - dy->shape.dim[axis];
        dy = arrange_pad(g, dy, axis, first[axis], after, number(g, dy, 0));
    }
    return dy;
}

static Prim *of_concat(PrimGraph *g, const Prim *prim, int operand, Prim *dy) {
    int axis = prim->axis;
    int64_t start = 0;
    for (int i = 0; i < operand; i++)
        start += prim->inputs.items[i]->shape.dim[axis];
    return prim_slice(g, dy, axis, start, prim->inputs.items[operand]->shape.dim[axis], 1);
}

/* ---- Products ---- */

static Prim *as_matrix(PrimGraph *g, Prim *x) {
    int64_t columns = shape_from_end(&x->shape, 1);
    return prim_reshape(g, x, &(Shape){2, {shape_elements(&x->shape) / columns, columns}});
}

static Prim *of_matmul(Tape *t, const Prim *prim, int operand, Prim *dy) {
    PrimGraph *g = t->g;
    const Prim *x = prim->inputs.items[operand];
    Prim *other = tape_operand(t, prim, 1 - operand);
    const Attention *attention = tape_attention(t, prim);
    /* For a matrix that the whole batch shares, the batch joins the sum. */
    if (operand == 1 && !attention && shape_extent(&x->shape, 0, x->shape.rank - 2) == 1) {
        other = as_matrix(g, other);
        dy = as_matrix(g, dy);
    }
    /* The gradient of a transposed operand is made in the order of its source. Attention's
     * backward kernel needs what is as large as the scores on the left. */
    bool turns = attention ? prim == attention->scores && operand == 1 : prim_swaps_last_axes(x);
    Prim *left = operand == 0 ? dy : derivative_flip(g, other);
    Prim *right = operand == 0 ? derivative_flip(g, other) : dy;
    Prim *product = turns ? prim_matmul(g, derivative_flip(g, right), derivative_flip(g, left))
                          : prim_matmul(g, left, right);
    /* Attention's weights have no name, and their gradient is as large as they are. */
    if (attention && prim == attention->result && operand == 0)
        tape_narrow(t, product)->has_attention_size = true;
    product = turns ? derivative_flip(g, product) : product;
    return sum_to(g, product, &product->shape, &x->shape);
}

static Prim *of_grouped_rows(Tape *t, const Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    Prim *table = tape_operand(t, prim, 2);
    Prim *rows = prim_matmul_ragged(g, dy, derivative_flip(g, tape_operand(t, prim, 1)), table,
                                    prim->groups);
    if (prim->has_spare_rows) {
        /* The table ends with the count of the rows that the product writes. An epilogue would
         * leave the others unwritten too. */
        rows->ends_kernel = true;
        Prim *end = as_floats(g, prim_slice(g, table, 0, table->shape.dim[0] - 1, 1, 1));
        rows = where(g, less(g, prim_iota(g, DTYPE_F32, &rows->shape, 1), end), rows);
    }
    return sum_to(g, rows, &rows->shape, &prim->inputs.items[0]->shape);
}

/* The gradient of a transposed stack is made in the order of its source. */
static Prim *of_stack(Tape *t, const Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    const Prim *stack = prim->inputs.items[1];
    Prim *operands[] = {tape_operand(t, prim, 0), dy};
    for (int i = 0; i < COUNT_OF(operands); i++) {
        Shape whole = dy->shape;
        int64_t columns = whole.dim[whole.rank - 1] = shape_from_end(&operands[i]->shape, 1);
        Shape batch = {
            3, {shape_extent(&whole, 0, whole.rank - 2), shape_from_end(&whole, 2), columns}};
        operands[i] = prim_reshape(g, prim_expand(g, operands[i], &whole), &batch);
    }
    bool turns = prim_swaps_last_axes(stack);
    Prim *sums =
        prim_correlate_grouped(g, operands[turns], operands[!turns], tape_operand(t, prim, 2),
                               stack->shape.dim[0], prim->groups);
    return turns ? derivative_flip(g, sums) : sums;
}

/* ---- Indices ---- */

/* Adds each row of [outer, count, inner] to the row that the list names, in a table of zeros. */
static Prim *sum_into_rows(PrimGraph *g, Prim *rows, Prim *list, int64_t table_rows,
                           int64_t groups) {
    Prim *updates = arrange_swapped(g, as_floats(g, rows), 0, 1);
    Shape table = updates->shape;
    table.dim[0] = table_rows;
    Prim *sums = prim_scatter(g, prim_splat(g, DTYPE_F32, &table, 0), list, updates,
                              (ScatterMode){groups, .accumulates = true, REDUCE_SUM});
    return prim_cast(g, arrange_swapped(g, sums, 0, 1), rows->type);
}

static Prim *of_gather(Tape *t, const Prim *prim, Prim *dy) {
    int64_t rows = prim->inputs.items[0]->shape.dim[1];
    Prim *list = tape_operand(t, prim, 1);
    if (prim->groups == 0)
        list = arrange_from_either_end(t->g, list, rows);
    return sum_into_rows(t->g, dy, list, rows, prim->groups);
}

/* A replaced row gets no gradient, and of the updates of one row only the last does. */
static Prim *of_scatter(Tape *t, const Prim *prim, int operand, Prim *dy) {
    PrimGraph *g = t->g;
    bool adds = prim->kind == PRIM_ACCUMULATE;
    if (adds && prim->reduce != REDUCE_SUM)
        tape_refuse(t, prim);
    Prim *list = tape_operand(t, prim, 1);
    Shape updates = prim->inputs.items[2]->shape;
    Prim *table = prim_reshape(g, dy, &(Shape){2, {dy->shape.dim[1], dy->shape.dim[2]}});
    ScatterMode mode = {prim->groups, prim->is_unique};
    if (operand == 0) {
        Prim *zeros = prim_splat(g, dy->type, &updates, 0);
        return adds ? dy : prim_reshape(g, prim_scatter(g, table, list, zeros, mode), &dy->shape);
    }
    Prim *rows = prim_gather_within(g, table, list, prim->groups);
    if (!adds && !prim->is_unique) {
        Prim *numbers = prim_iota(g, DTYPE_I32, &rows->shape, 0);
        Prim *nobody = prim_splat(g, DTYPE_I32, &(Shape){2, {table->shape.dim[0], 1}}, -1);
        Prim *last = prim_scatter(g, nobody, list, numbers, mode);
        rows = where(g, equal(g, prim_gather_within(g, last, list, prim->groups), numbers), rows);
    }
    return prim_reshape(g, rows, &updates);
}

static Prim *of_resample(Tape *t, const Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    const Shape *whole = &prim->inputs.items[0]->shape;
    Prim *positions = prim->inputs.items[1];
    int64_t taps = positions->shape.dim[0];
    Prim *lines = as_floats(g, arrange_around(g, dy, prim->axis));
    const int64_t *dim = lines->shape.dim;
    Prim *terms = mul(g, prim_reshape(g, lines, &(Shape){4, {dim[0], 1, dim[1], dim[2]}}),
                      prim_reshape(g, prim->inputs.items[2], &(Shape){3, {taps, dim[1], 1}}));
    terms = prim_reshape(g, terms, &(Shape){3, {dim[0], taps * dim[1], dim[2]}});
    Prim *sums = sum_into_rows(g, terms, arrange_flat(g, positions), whole->dim[prim->axis], 0);
    return prim_cast(g, prim_reshape(g, sums, whole), prim->inputs.items[0]->type);
}

/* Each kept key goes back to its place in its line. */
static Prim *of_sort(Tape *t, Prim *prim, Prim *dy) {
    PrimGraph *g = t->g;
    const Shape *keys = &prim->inputs.items[0]->shape;
    /* A sort has one prim for its positions, which the model may use too. */
    Prim *positions = NULL;
    for (int id = prim->id; !positions && id < g->prims.count; id++) {
        Prim *later = g->prims.items[id];
        positions = later->kind == PRIM_POSITIONS && later->inputs.items[0] == prim ? later : NULL;
    }
    positions = positions ? positions : prim_positions(g, prim);
    Prim *starts = mul_k(g, prim_iota(g, DTYPE_I32, keys, 1), (double)keys->dim[2]);
    Prim *list = arrange_flat(g, add(g, as_integers(g, positions), starts));
    Prim *rows = prim_reshape(g, dy, &(Shape){3, {1, list->shape.dim[0], 1}});
    return prim_reshape(g, sum_into_rows(g, rows, list, shape_elements(keys), keys->dim[1]), keys);
}

/* ---- All kinds ---- */

/* The rules that need the gradient in the prim's own shape. */
static Prim *of_whole(Tape *t, Prim *prim, int operand, Prim *dy) {
    PrimGraph *g = t->g;
    switch (prim->kind) {
    case PRIM_MATMUL:
        if (prim_is_grouped(prim))
            return (operand == 0 ? of_grouped_rows : of_stack)(t, prim, dy);
        return of_matmul(t, prim, operand, dy);
    case PRIM_CONV:
    case PRIM_WINDOW:
        return (operand == 0 ? derivative_of_image : derivative_of_filters)(t, prim, dy);
    case PRIM_RESAMPLE:
        return of_resample(t, prim, dy);
    case PRIM_RESHAPE:
        return prim_reshape(g, dy, &prim->inputs.items[0]->shape);
    case PRIM_TRANSPOSE:
        return of_transpose(g, prim, dy);
    case PRIM_SLICE:
        return of_slice(g, prim, dy);
    case PRIM_CONCAT:
        return of_concat(g, prim, operand, dy);
    case PRIM_GATHER:
        return of_gather(t, prim, dy);
    case PRIM_SCATTER:
    case PRIM_ACCUMULATE:
        return of_scatter(t, prim, operand, dy);
    case PRIM_SORT:
        return of_sort(t, prim, dy);
    case PRIM_SCAN:
        if (prim->reduce != REDUCE_SUM)
            break;
        return prim_scan(g, dy, (ScanMode){REDUCE_SUM, !prim->is_reversed, prim->is_exclusive},
                         prim->inputs.items[0]->type);
    default:
        break;
    }
    tape_refuse(t, prim);
}

Prim *derivative(Tape *t, Prim *prim, int operand, Prim *dy) {
    switch (prim->kind) {
    case PRIM_MAP:
        return of_map(t, prim, operand, dy);
    case PRIM_REDUCE:
        if (prim->reduce == REDUCE_SUM)
            return dy;
        return (prim->reduce == REDUCE_PRODUCT ? of_product : of_extreme)(t, prim, dy);
    case PRIM_EXPAND:
        return sum_to(t->g, dy, &prim->shape, &prim->inputs.items[0]->shape);
    case PRIM_HOST_RESULT:
        if (!operator_has(prim->inputs.items[0]->host.kind, IS_COLLECTIVE))
            tape_refuse(t, prim->inputs.items[0]);
        return prim_expand(t->g, dy, &prim->shape);
    case PRIM_HOST:
        return derivative_of_collective(t, prim, dy);
    default:
        return of_whole(t, prim, operand, prim_expand(t->g, dy, &prim->shape));
    }
}
