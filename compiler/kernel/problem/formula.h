/* A formula says what a kernel computes for each element, in operations that the vector unit has.
 * It is a list of terms, each of which names earlier terms as its inputs. */
#ifndef COMPILER_KERNEL_PROBLEM_FORMULA_H
#define COMPILER_KERNEL_PROBLEM_FORMULA_H

#include "compiler/kernel/prim/prim.h"
#include "configs/chip.h"

typedef enum {
    TERM_OPERAND, /* input number `op` */
    TERM_ANCHOR,  /* the product or window that the formula finishes */
    TERM_SCALAR,
    TERM_MAP,
    TERM_REDUCE,
    TERM_QUANTIZE,           /* as MAP_QUANTIZE, with `scalar` added; first a ReLU if `op` is 1 */
    TERM_REINTERPRET,        /* the same bits as the other of float32 and int32 */
    TERM_ROUGH_RECIPROCAL,   /* vrec */
    TERM_ROUGH_INVERSE_ROOT, /* vrsqrt */
    TERM_STORE,              /* writes a side result: its input goes to operand number `op` */
} TermKind;

enum {
    NO_TERM = -1
};

typedef struct {
    TermKind kind;
    DType type; /* in the model, whatever type the kernel computes in */
    int op;     /* a MapOp or a ReduceOp */
    int input[3];
    double scalar; /* also 1 in a cast to an integer that rounds to the nearest, and not to zero */
} Term;

/* Terms come before their uses, and the last is the result. */
typedef VEC(Term) Formula;

typedef struct {
    Arena *arena;
    const Chip *chip;
    Formula terms;
} FormulaBuilder;

/* Each returns a term's number. */
int formula_add(FormulaBuilder *f, Term term);
int formula_leaf(FormulaBuilder *f, TermKind kind, DType type, int operand);
int formula_scalar(FormulaBuilder *f, DType type, double value);
int formula_unary(FormulaBuilder *f, TermKind kind, DType type, int op, int x);
/* Rewrites what the chip has no instruction for. Unused inputs are NO_TERM. */
int formula_map(FormulaBuilder *f, MapOp op, DType type, const int input[3]);
/* The same, in the type of `a`. */
int formula_binary(FormulaBuilder *f, MapOp op, int a, int b);
/* MAP_ROUND with a `scalar` of 1, which may lose what an int32 cannot hold. It is quicker on a chip
 * that cannot round within float32. */
int formula_round_to_int32(FormulaBuilder *f, int x);
/* Wraps an int32 term into the range of a narrower integer type. */
int formula_wrap(FormulaBuilder *f, int x, DType type);

/* Only the stores and the terms that they or `result` need. That becomes the last. */
Formula formula_pruned(Arena *arena, const Formula *formula, int result);

/* How often later terms name this one. */
int formula_uses(const Formula *formula, int term);
/* Whether the term goes to GM and nowhere else. */
bool formula_only_stores(const Formula *formula, int term);
/* Whether the term casts one float to another, which takes work only if it rounds. */
bool formula_casts_floats(const Formula *formula, int term);
/* A bit for each operand that a TERM_STORE writes. */
unsigned formula_stored_operands(const Formula *formula);

/* The float type to compute in: float16 for a few plain steps on float16 data, else float32. */
DType formula_work_type(const Formula *formula, bool data_is_float16);
/* Whether zeros in the inputs of `zero_inputs` (a bit set) and the anchor surely give zero. */
bool formula_keeps_zero(Arena *scratch, const Formula *formula, unsigned zero_inputs,
                        bool anchor_is_zero);
/* Whether the formula rounds or compares, so that a difference in the last bit could change its
 * result by much. */
bool formula_has_thresholds(const Formula *formula);

/* For chips without vdiv and vsqrt, or without float32 vexp and vln. Infinities are not kept. */
int fallback_divide(FormulaBuilder *f, int a, int b);
int fallback_sqrt(FormulaBuilder *f, int x);
int fallback_exp(FormulaBuilder *f, int x);
int fallback_log(FormulaBuilder *f, int x);

static inline bool term_is_integer(DType type) {
    return type != DTYPE_BOOL && !dtype_is_float(type);
}

static inline bool term_is_arithmetic(const Term *term) {
    return term->kind == TERM_MAP && term->op <= MAP_SQRT;
}

static inline bool term_compares(const Term *term) {
    return term->kind == TERM_MAP &&
           (term->op == MAP_EQUAL || term->op == MAP_LESS || term->op == MAP_LESS_EQUAL);
}

#endif
