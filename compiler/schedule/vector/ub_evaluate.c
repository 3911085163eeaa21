/* Turns a formula's terms into tile operations. A term is evaluated when it is first needed, and
 * its value is kept for its other uses. Scalars stay out of UB wherever an operation can take them
 * directly. */
#include "compiler/schedule/vector/ub.h"

#include <math.h>

typedef struct {
    TileFunction function;
    bool takes_scalar; /* as its second operand */
    bool commutes;
} Arithmetic;

static const Arithmetic arithmetic[] = {
    [MAP_ADD] = {FUNCTION_ADD, true, true},
    [MAP_SUB] = {FUNCTION_SUB},
    [MAP_MUL] = {FUNCTION_MUL, true, true},
    [MAP_MAX] = {FUNCTION_MAX, true, true},
    [MAP_MIN] = {FUNCTION_MIN, true, true},
    [MAP_ABS] = {FUNCTION_ABS},
    [MAP_EXP] = {FUNCTION_EXP},
    [MAP_LOG] = {FUNCTION_LOG},
    [MAP_SQRT] = {FUNCTION_SQRT},
    [MAP_AND] = {FUNCTION_AND, .commutes = true},
    [MAP_OR] = {FUNCTION_OR, .commutes = true},
    [MAP_SHIFT_LEFT] = {FUNCTION_SHIFT_LEFT, true},
    [MAP_SHIFT_RIGHT] = {FUNCTION_SHIFT_RIGHT, true},
};

static const Term *term_at(const UbTile *t, int term) {
    return &t->problem->formula.items[term];
}

static bool is_scalar(const UbValue *value) {
    return !value->view.buffer;
}

static UbValue scalar_like(const UbValue *value, double scalar) {
    return (UbValue){value->type, .scalar = scalar};
}

static UbValue binary(UbTile *t, MapOp op, UbValue a, UbValue b);

/* Multiplying by the inverse is quicker when the divisor is smaller than the tile. It rounds
 * differently, so a formula with thresholds keeps its division. */
static UbValue divide(UbTile *t, UbValue a, UbValue b) {
    bool may_round = !formula_has_thresholds(&t->problem->formula);
    if (is_scalar(&b) && isnormal((float)(1 / b.scalar)) && may_round)
        return binary(t, MAP_MUL, a, scalar_like(&b, 1 / b.scalar));
    if (is_scalar(&b) || (a.dims & ~b.dims) == 0 || !may_round)
        return ub_apply(t, FUNCTION_DIV, a, &b, 0);
    int depth = t->new_depth;
    t->new_depth = 1;
    UbValue inverse = ub_apply(t, FUNCTION_DIV, scalar_like(&b, 1), &b, 0);
    t->new_depth = depth;
    return ub_apply(t, FUNCTION_MUL, a, &inverse, 0);
}

static UbValue binary(UbTile *t, MapOp op, UbValue a, UbValue b) {
    const Arithmetic *row = &arithmetic[op];
    if (op == MAP_DIV)
        return divide(t, a, b);
    if (op == MAP_SUB && is_scalar(&b))
        return binary(t, MAP_ADD, a, scalar_like(&b, -b.scalar));
    if (row->commutes && is_scalar(&a) && !is_scalar(&b))
        return binary(t, op, b, a);
    if (is_scalar(&b) && row->takes_scalar)
        return ub_apply(t, row->function, a, NULL, b.scalar);
    return ub_apply(t, row->function, a, &b, 0);
}

static TileView run_of(UbTile *t, UbValue value, unsigned dims) {
    if (is_scalar(&value))
        return (TileView){ub_in_memory(t, value).view.buffer, .is_splat = true};
    return (TileView){ub_dense(t, value, dims).view.buffer};
}

/* A select takes its operands as flat runs, so all four operands must be laid out alike. */
static UbValue choose(UbTile *t, int condition, UbValue then, UbValue otherwise) {
    const Term *test = term_at(t, condition);
    int depth = t->new_depth;
    t->new_depth = 1;
    Comparison comparison = COMPARE_NE;
    UbValue a = ub_evaluate(t, term_compares(test) ? test->input[0] : condition);
    UbValue b = scalar_like(&a, 0);
    if (term_compares(test)) {
        b = ub_evaluate(t, test->input[1]);
        comparison = test->op == MAP_EQUAL  ? COMPARE_EQ
                     : test->op == MAP_LESS ? COMPARE_LT
                                            : COMPARE_LE;
    }
    unsigned dims = a.dims | b.dims | then.dims | otherwise.dims;
    UbValue operands[] = {a, b, then, otherwise};
    TileOp select = {TILE_SELECT, .src_type = a.type, .comparison = comparison};
    for (int i = 0; i < COUNT_OF(operands); i++)
        select.src[i] = run_of(t, operands[i], dims);

    t->new_depth = depth;
    UbValue result = ub_new(t, "selected", then.type, dims);
    select.dst.buffer = result.view.buffer;
    select.count = tile_box_size(&result.view.buffer->shape);
    tile_add(t->k, &select);
    return result;
}

static UbValue cast(UbTile *t, int term, UbValue value) {
    DType model_type = term_at(t, term)->type;
    if (term_at(t, term)->scalar != 0)
        return ub_convert_by(t, value, (Conversion){DTYPE_F32, DTYPE_I32, ROUND_EVEN});
    value = ub_convert(t, value, ub_type_for(t, model_type), false);
    if (!dtype_is_float(model_type) || dtype_bytes(model_type) >= dtype_bytes(value.type) ||
        formula_only_stores(&t->problem->formula, term))
        return value;
    /* The rounded buffer takes over the value's strides, and starts with its first block. */
    value = value.view.offset ? ub_dense(t, value, value.dims) : ub_in_memory(t, value);
    UbValue rounded = ub_convert(t, ub_convert(t, value, model_type, false), value.type, false);
    value.view.buffer = rounded.view.buffer;
    return value;
}

static UbValue map(UbTile *t, int term, const UbValue input[3]) {
    const Term *row = term_at(t, term);
    switch (row->op) {
    case MAP_EQUAL:
    case MAP_LESS:
    case MAP_LESS_EQUAL:
        return choose(t, term, (UbValue){t->problem->work_type, .scalar = 1},
                      (UbValue){t->problem->work_type});
    case MAP_SELECT:
        return choose(t, row->input[0], input[1], input[2]);
    case MAP_CAST:
        return cast(t, term, input[0]);
    case MAP_FLOOR:
    case MAP_ROUND:
        return ub_convert_by(t, input[0],
                             (Conversion){DTYPE_F32, DTYPE_F32,
                                          row->op == MAP_FLOOR ? ROUND_FLOOR : ROUND_EVEN,
                                          row->scalar != 0});
    default:
        if (row->input[1] == NO_TERM)
            return ub_apply(t, arithmetic[row->op].function, input[0], NULL, 0);
        return binary(t, (MapOp)row->op, input[0], input[1]);
    }
}

/* Float16 holds every int8 exactly, and a store to bytes saturates them. */
static UbValue quantize(UbTile *t, int term, UbValue value) {
    const Term *row = term_at(t, term);
    bool is_stored = term == t->problem->formula.count - 1;
    /* Narrowing must not cut a row's last block in half. A value without lanes has only one. */
    bool may_narrow = (value.dims & ub_lane_bit(t)) && t->lanes % FRACTAL_ROWS == 0;
    if (value.type == DTYPE_F32 && may_narrow && is_stored && row->scalar == 0) {
        UbValue bytes = ub_quantize_pairs(t, value, row->op);
        if (bytes.type != DTYPE_NONE)
            return bytes;
        value = ub_convert_by(t, value, (Conversion){DTYPE_F32, DTYPE_F16, ROUND_ODD, true});
    } else if (value.type == DTYPE_F32) {
        value = ub_convert_by(t, value, (Conversion){DTYPE_F32, DTYPE_F32, ROUND_EVEN, true});
        value = may_narrow ? ub_convert(t, value, DTYPE_F16, true) : value;
    }
    if (row->op || !is_stored)
        value = ub_apply(t, FUNCTION_MAX, value, NULL, row->op ? 0 : INT8_MIN - row->scalar);
    if (row->scalar != 0)
        value = ub_apply(t, FUNCTION_ADD, value, NULL, row->scalar);
    return is_stored
               ? value
               : ub_convert(t, ub_apply(t, FUNCTION_MIN, value, NULL, INT8_MAX), DTYPE_I32, false);
}

static void store_side(const UbTile *t, const Term *store, UbValue value) {
    VectorProblem problem = vector_ending_at(t->problem, store->op);
    problem.saturates = store->type == DTYPE_F32;
    UbTile side = *t;
    side.problem = &problem;
    ub_store(&side, value);
}

static UbValue compute(UbTile *t, int term, const UbValue input[3]) {
    const Term *row = term_at(t, term);
    DType type = ub_type_for(t, row->type);
    UbValue value = input[0];
    switch (row->kind) {
    case TERM_OPERAND: {
        bool is_plain_copy = t->problem->formula.count == 1;
        return ub_input(t, row->op, is_plain_copy ? DTYPE_NONE : type);
    }
    case TERM_MAP:
        return map(t, term, input);
    case TERM_REDUCE:
        return ub_reduce(t, (ReduceOp)row->op, value);
    case TERM_QUANTIZE:
        return quantize(t, term, value);
    case TERM_REINTERPRET:
        value = ub_in_memory(t, value);
        value.type = type;
        return value;
    case TERM_STORE:
        store_side(t, row, value);
        return value;
    case TERM_ROUGH_RECIPROCAL:
        return ub_apply(t, FUNCTION_ROUGH_RECIPROCAL, value, NULL, 0);
    case TERM_ROUGH_INVERSE_ROOT:
        return ub_apply(t, FUNCTION_ROUGH_INVERSE_ROOT, value, NULL, 0);
    default:
        return (UbValue){type, .scalar = row->scalar};
    }
}

static bool is_map(const Term *row, MapOp op) {
    return row->kind == TERM_MAP && row->op == (int)op;
}

/* Whether an operation may write over a term's value, which has been computed. The value must be
 * made anew for each tile, and have no other use under any name: a cast may share its buffer. A
 * loaded buffer is spared, since writing it would hold up the next load. So is a value whose rows
 * are shorter than the tile's, since the end of one row is the start of the next. */
static bool may_overwrite(const UbTile *t, int term) {
    const UbValue *value = &t->values[term];
    const TileBuffer *buffer = value->view.buffer;
    TileBox box = ub_box(t, value->dims, value->type);
    if (!buffer || buffer->scope != t->k->block || buffer->id < t->first_own_buffer ||
        !tile_is_writable(&value->view, &box))
        return false;
    for (int i = 0; i < t->problem->formula.count; i++) {
        bool is_loaded =
            term_at(t, i)->kind == TERM_OPERAND && t->staged[term_at(t, i)->op] == buffer;
        if (t->values[i].view.buffer == buffer &&
            (is_loaded || formula_uses(&t->problem->formula, i) > 1))
            return false;
    }
    return true;
}

/* A value plus a multiple of another takes one operation, if the first can be overwritten. */
static bool add_scaled_in_place(UbTile *t, int term, int first, int multiple) {
    const Formula *formula = &t->problem->formula;
    const Term *product = term_at(t, multiple);
    if (!is_map(product, MAP_MUL) || formula_uses(formula, multiple) > 1 ||
        term == formula->count - 1 || ub_type_for(t, product->type) != DTYPE_F32)
        return false;
    int scalar = term_at(t, product->input[1])->kind == TERM_SCALAR;
    const Term *factor = term_at(t, product->input[scalar]);
    if (factor->kind != TERM_SCALAR)
        return false;
    UbValue sum = ub_evaluate(t, first);
    if (!may_overwrite(t, first) || t->values[multiple].type != DTYPE_NONE)
        return false;
    UbValue x = ub_evaluate(t, product->input[!scalar]);
    if (is_scalar(&x) || x.dims != sum.dims)
        return false;
    TileBox box = ub_box(t, sum.dims, sum.type);
    tile_map(t->k, (Mapping){FUNCTION_ADD_SCALED, sum.type, factor->scalar}, &box, &sum.view,
             &x.view, NULL);
    t->values[term] = sum;
    return true;
}

UbValue ub_evaluate(UbTile *t, int term) {
    if (t->values[term].type != DTYPE_NONE)
        return t->values[term];
    const Term *row = term_at(t, term);
    if (is_map(row, MAP_ADD) && (add_scaled_in_place(t, term, row->input[0], row->input[1]) ||
                                 add_scaled_in_place(t, term, row->input[1], row->input[0])))
        return t->values[term];
    UbValue input[3] = {0};
    /* A select tests its condition itself. */
    bool selects = row->kind == TERM_MAP && row->op == MAP_SELECT;
    for (int i = selects; i < 3 && row->input[i] != NO_TERM; i++)
        input[i] = ub_evaluate(t, row->input[i]);

    bool goes_straight_out = term == t->problem->formula.count - 1 && row->kind == TERM_MAP &&
                             ub_type_for(t, row->type) == t->problem->output.storage &&
                             t->strip_dim == NO_DIM;
    t->new_depth = goes_straight_out ? t->depth : 1;
    t->values[term] = compute(t, term, input);
    t->new_depth = 1;
    return t->values[term];
}

void ub_stage(UbTile *t, int term) {
    bool *is_needed = arena_array(t->k->arena, bool, term + 1);
    is_needed[term] = true;
    for (int i = term; i >= 0; i--) {
        is_needed[i] &= t->values[i].type == DTYPE_NONE;
        for (int j = 0; is_needed[i] && j < 3 && term_at(t, i)->input[j] != NO_TERM; j++)
            is_needed[term_at(t, i)->input[j]] = true;
    }
    for (int i = 0; i <= term; i++) {
        const Term *row = term_at(t, i);
        if (is_needed[i] && row->kind == TERM_OPERAND && !t->staged[row->op])
            ub_stage_input(t, row->op);
    }
}

void ub_hoist(UbTile *t, unsigned moving) {
    /* All the loads come first, so that they share a flag. */
    for (int is_loaded = 0; is_loaded < 2; is_loaded++) {
        for (int term = 0; term < t->problem->formula.count; term++) {
            const Term *row = term_at(t, term);
            if (row->kind != TERM_OPERAND ||
                (vector_strided_dims(&t->problem->input[row->op]) & moving))
                continue;
            if (is_loaded)
                ub_evaluate(t, term);
            else
                ub_stage(t, term);
        }
    }
}

void ub_set_anchor(UbTile *t, UbValue value) {
    for (int term = 0; term < t->problem->formula.count; term++) {
        if (term_at(t, term)->kind == TERM_ANCHOR)
            t->values[term] = value;
    }
}

void ub_finish(UbTile *t) {
    int result = t->problem->formula.count - 1;
    for (int is_loaded = 0; is_loaded < 2; is_loaded++) {
        for (int term = 0; term <= result; term++) {
            if (term < result && term_at(t, term)->kind != TERM_STORE)
                continue;
            if (is_loaded)
                ub_evaluate(t, term);
            else
                ub_stage(t, term);
        }
    }
    ub_store(t, t->values[result]);
}
