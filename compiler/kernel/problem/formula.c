/* Builds formulas from the primitives' operations, rewriting those that the vector unit lacks, and
 * analyses them. Bools are computed as the floats 0 and 1. */
#include "compiler/kernel/problem/formula.h"

#include "base/float_bits.h"

#include <math.h>

enum {
    /* More float16 roundings than this in a row would cost accuracy. */
    MOST_NARROW_STEPS = 3,
    /* Enough to see a clamp behind a few casts and a zero point. */
    BOUNDING_DEPTH = 6,
};

int formula_add(FormulaBuilder *f, Term term) {
    vec_push(f->arena, &f->terms, term);
    return f->terms.count - 1;
}

int formula_leaf(FormulaBuilder *f, TermKind kind, DType type, int operand) {
    return formula_add(f, (Term){kind, type, operand, {NO_TERM, NO_TERM, NO_TERM}});
}

int formula_scalar(FormulaBuilder *f, DType type, double value) {
    return formula_add(f, (Term){TERM_SCALAR, type, 0, {NO_TERM, NO_TERM, NO_TERM}, value});
}

int formula_unary(FormulaBuilder *f, TermKind kind, DType type, int op, int x) {
    return formula_add(f, (Term){kind, type, op, {x, NO_TERM, NO_TERM}});
}

static int native(FormulaBuilder *f, MapOp op, DType type, int a, int b) {
    return formula_add(f, (Term){TERM_MAP, type, (int)op, {a, b, NO_TERM}});
}

static int with_scalar(FormulaBuilder *f, MapOp op, DType type, int x, double value) {
    return native(f, op, type, x, formula_scalar(f, type, value));
}

static int differs(FormulaBuilder *f, int a, int b) {
    int equal = native(f, MAP_EQUAL, DTYPE_BOOL, a, b);
    int no = formula_scalar(f, DTYPE_BOOL, 0);
    int yes = formula_scalar(f, DTYPE_BOOL, 1);
    return formula_add(f, (Term){TERM_MAP, DTYPE_BOOL, MAP_SELECT, {equal, no, yes}});
}

typedef struct {
    double low, high;
} Bounds;

/* What the last `depth` steps of a term tell about its values, other than NaN. */
static Bounds bounds_of(const Formula *formula, int x, int depth) {
    const Term *term = &formula->items[x];
    Bounds unknown = {-INFINITY, INFINITY};
    if (term->kind == TERM_SCALAR && !isnan(term->scalar))
        return (Bounds){term->scalar, term->scalar};
    if (term->kind == TERM_QUANTIZE)
        return (Bounds){INT8_MIN, INT8_MAX};
    if (term->kind != TERM_MAP || depth == 0)
        return unknown;
    Bounds a = bounds_of(formula, term->input[0], depth - 1);
    Bounds b = term->input[1] == NO_TERM ? a : bounds_of(formula, term->input[1], depth - 1);
    bool is_integer = term_is_integer(term->type);
    Bounds result = unknown;
    if (term->op == MAP_MAX)
        return (Bounds){fmax(a.low, b.low), fmax(a.high, b.high)};
    if (term->op == MAP_MIN)
        return (Bounds){fmin(a.low, b.low), fmin(a.high, b.high)};
    if (term->op == MAP_CAST && is_integer)
        result = (Bounds){floor(fmin(a.low, 0)), ceil(fmax(a.high, 0))}; /* NaN becomes 0 */
    if (term->op == MAP_SHIFT_RIGHT && term->type != DTYPE_U32 && b.low >= 0 && b.low < 32)
        result = (Bounds){ldexp(INT32_MIN, -(int)b.low), floor(ldexp(INT32_MAX, -(int)b.low))};
    if (term->op == MAP_ADD && is_integer)
        result = (Bounds){a.low + b.low, a.high + b.high};
    return result.low >= INT32_MIN && result.high <= INT32_MAX ? result : unknown;
}

int formula_wrap(FormulaBuilder *f, int x, DType type) {
    int bits = dtype_bits(type);
    if (bits >= 32)
        return x;
    Bounds bounds = bounds_of(&f->terms, x, BOUNDING_DEPTH);
    double least = dtype_is_signed(type) ? -ldexp(1, bits - 1) : 0;
    if (bounds.low >= least && bounds.high < least + ldexp(1, bits))
        return x;
    if (!dtype_is_signed(type))
        return with_scalar(f, MAP_AND, type, x, (1 << bits) - 1);
    int high = with_scalar(f, MAP_SHIFT_LEFT, type, x, 32 - bits);
    return with_scalar(f, MAP_SHIFT_RIGHT, type, high, 32 - bits);
}

int formula_round_to_int32(FormulaBuilder *f, int x) {
    return formula_add(f, (Term){TERM_MAP, DTYPE_F32, MAP_ROUND, {x, NO_TERM, NO_TERM}, 1});
}

static int quantize(FormulaBuilder *f, int x, double zero_point) {
    const Term *last = &f->terms.items[x];
    const Term *bound =
        last->kind == TERM_MAP && last->op == MAP_MAX ? &f->terms.items[last->input[1]] : NULL;
    bool is_relu = bound && bound->kind == TERM_SCALAR && bound->scalar == 0;
    return formula_add(f, (Term){TERM_QUANTIZE,
                                 DTYPE_I8,
                                 is_relu,
                                 {is_relu ? last->input[0] : x, NO_TERM, NO_TERM},
                                 zero_point});
}

/* Bytes reach float32 without passing through int32. NO_TERM for other terms. */
static int widened_bytes(FormulaBuilder *f, Term bytes) {
    if (bytes.kind == TERM_OPERAND && dtype_bytes(bytes.type) == 1)
        return formula_leaf(f, TERM_OPERAND, DTYPE_F32, bytes.op);
    if (bytes.kind != TERM_QUANTIZE)
        return NO_TERM;
    int steps = formula_round_to_int32(f, bytes.input[0]);
    if (bytes.scalar != 0)
        steps = with_scalar(f, MAP_ADD, DTYPE_F32, steps, bytes.scalar);
    steps = with_scalar(f, MAP_MAX, DTYPE_F32, steps, bytes.op ? bytes.scalar : INT8_MIN);
    return with_scalar(f, MAP_MIN, DTYPE_F32, steps, INT8_MAX);
}

static int cast(FormulaBuilder *f, DType type, int x) {
    DType from = f->terms.items[x].type;
    int widened = type == DTYPE_F32 ? widened_bytes(f, f->terms.items[x]) : NO_TERM;
    if (widened != NO_TERM)
        return widened;
    if (term_is_integer(from) && f->terms.items[x].kind != TERM_OPERAND)
        x = formula_wrap(f, x, from);
    if (type == DTYPE_BOOL)
        return differs(f, x, formula_scalar(f, from, 0));
    /* A conversion to an integer can do the rounding itself. */
    const Term *last = &f->terms.items[x];
    bool rounds = term_is_integer(type) && last->kind == TERM_MAP && last->op == MAP_ROUND;
    int converted = formula_add(
        f,
        (Term){TERM_MAP, type, MAP_CAST, {rounds ? last->input[0] : x, NO_TERM, NO_TERM}, rounds});
    return term_is_integer(type) ? formula_wrap(f, converted, type) : converted;
}

/* The vector unit tests integers only for equality, and has no absolute value for them. */
static int integer_map(FormulaBuilder *f, MapOp op, DType type, int a, int b) {
    DType operands = f->terms.items[a].type;
    switch (op) {
    case MAP_ABS:
        return native(f, MAP_MAX, type, a, with_scalar(f, MAP_MUL, type, a, -1));
    case MAP_LESS:
        return differs(f, native(f, MAP_MAX, operands, a, b), a);
    case MAP_LESS_EQUAL:
        return native(f, MAP_EQUAL, type, native(f, MAP_MAX, operands, a, b), b);
    default:
        return native(f, op, type, a, b);
    }
}

int formula_map(FormulaBuilder *f, MapOp op, DType type, const int input[3]) {
    int a = input[0];
    int b = input[1];
    if (op == MAP_SELECT)
        return formula_add(f, (Term){TERM_MAP, type, MAP_SELECT, {a, b, input[2]}});
    if (op == MAP_CAST)
        return cast(f, type, a);
    if (op == MAP_QUANTIZE)
        return quantize(f, a, f->terms.items[b].scalar);
    if (term_is_integer(f->terms.items[a].type))
        return integer_map(f, op, type, a, b);
    if (op == MAP_AND || op == MAP_OR)
        return native(f, op == MAP_AND ? MAP_MIN : MAP_MAX, type, a, b);
    if (op == MAP_DIV && !f->chip->has_divide)
        return fallback_divide(f, a, b);
    if (op == MAP_SQRT && !f->chip->has_divide)
        return fallback_sqrt(f, a);
    if (op == MAP_EXP && !f->chip->has_fp32_exp)
        return fallback_exp(f, a);
    if (op == MAP_LOG && !f->chip->has_fp32_exp)
        return fallback_log(f, a);
    return native(f, op, type, a, b);
}

int formula_binary(FormulaBuilder *f, MapOp op, int a, int b) {
    return formula_map(f, op, f->terms.items[a].type, (int[]){a, b, NO_TERM});
}

Formula formula_pruned(Arena *arena, const Formula *formula, int result) {
    int *renumbered = arena_array(arena, int, result + 1);
    bool *is_needed = arena_array(arena, bool, result + 1);
    is_needed[result] = true;
    for (int i = result; i >= 0; i--) {
        is_needed[i] |= formula->items[i].kind == TERM_STORE;
        for (int j = 0; is_needed[i] && j < 3 && formula->items[i].input[j] != NO_TERM; j++)
            is_needed[formula->items[i].input[j]] = true;
    }
    Formula pruned = {0};
    for (int i = 0; i <= result; i++) {
        if (!is_needed[i])
            continue;
        Term term = formula->items[i];
        for (int j = 0; j < 3 && term.input[j] != NO_TERM; j++)
            term.input[j] = renumbered[term.input[j]];
        renumbered[i] = pruned.count;
        vec_push(arena, &pruned, term);
    }
    return pruned;
}

int formula_uses(const Formula *formula, int term) {
    int uses = 0;
    for (int i = term + 1; i < formula->count; i++) {
        for (int j = 0; j < 3; j++)
            uses += formula->items[i].input[j] == term;
    }
    return uses;
}

bool formula_only_stores(const Formula *formula, int term) {
    int stores = 0;
    for (int i = term + 1; i < formula->count; i++)
        stores += formula->items[i].kind == TERM_STORE && formula->items[i].input[0] == term;
    return formula_uses(formula, term) == stores;
}

bool formula_casts_floats(const Formula *formula, int term) {
    const Term *row = &formula->items[term];
    return row->kind == TERM_MAP && row->op == MAP_CAST && !term_is_integer(row->type) &&
           dtype_is_float(formula->items[row->input[0]].type);
}

unsigned formula_stored_operands(const Formula *formula) {
    unsigned operands = 0;
    for (int i = 0; i < formula->count; i++)
        operands |= formula->items[i].kind == TERM_STORE ? 1U << formula->items[i].op : 0;
    return operands;
}

static bool suits_float16(const Term *term) {
    if (term_is_integer(term->type) ||
        (dtype_is_small_float(term->type) && term->type != DTYPE_F16))
        return false;
    if (term->kind == TERM_SCALAR) {
        double size = fabs(term->scalar);
        return size == 0 || isinf(size) || (size >= 0x1p-14 && size <= F16_MAX);
    }
    if (term->kind != TERM_MAP)
        return term->kind == TERM_OPERAND || term->kind == TERM_ANCHOR || term->kind == TERM_STORE;
    return term->op <= MAP_MUL || term->op == MAP_MAX || term->op == MAP_MIN ||
           term->op == MAP_ABS || term->op >= MAP_EQUAL;
}

DType formula_work_type(const Formula *formula, bool data_is_float16) {
    int roundings = 0;
    for (int i = 0; i < formula->count && data_is_float16; i++) {
        const Term *term = &formula->items[i];
        roundings += term->kind == TERM_MAP && term->op <= MAP_MUL;
        if (!suits_float16(term) || roundings > MOST_NARROW_STEPS)
            return DTYPE_F32;
    }
    return data_is_float16 ? DTYPE_F16 : DTYPE_F32;
}

/* Constant propagation through one map. NaN stands for a value that is not known. */
static double map_known(MapOp op, double a, double b) {
    if (op <= MAP_MIN)
        return op >= MAP_MAX && isnan(a + b) ? NAN : map_of_numbers(op, a, b);
    if (op == MAP_ABS)
        return fabs(a);
    bool keeps_zero = op == MAP_CAST || op == MAP_SQRT || op == MAP_FLOOR || op == MAP_ROUND;
    return a == 0 && (keeps_zero || op == MAP_EXP) ? op == MAP_EXP : NAN;
}

bool formula_keeps_zero(Arena *scratch, const Formula *formula, unsigned zero_inputs,
                        bool anchor_is_zero) {
    double *known = arena_array(scratch, double, formula->count);
    for (int i = 0; i < formula->count; i++) {
        const Term *term = &formula->items[i];
        bool is_zero = (term->kind == TERM_OPERAND && (zero_inputs >> term->op & 1U)) ||
                       (term->kind == TERM_ANCHOR && anchor_is_zero);
        known[i] = is_zero ? 0 : NAN;
        if (term->kind == TERM_SCALAR)
            known[i] = term->scalar;
        else if (term->kind == TERM_MAP)
            known[i] = map_known((MapOp)term->op, known[term->input[0]],
                                 term->input[1] == NO_TERM ? 0 : known[term->input[1]]);
    }
    return known[formula->count - 1] == 0;
}

bool formula_has_thresholds(const Formula *formula) {
    VEC_EACH (const Term, term, formula) {
        bool rounds = term->kind == TERM_MAP && (term->op == MAP_FLOOR || term->op == MAP_ROUND);
        if (rounds || term_compares(term) || term_is_integer(term->type))
            return true;
    }
    return false;
}
