/* What the expansion rules share. A rule is a function expand_NAME that a row of operators.def
 * names. It reads one node, which the import has checked and put in its newest form, and builds the
 * node's results from primitives. */
#ifndef COMPILER_KERNEL_EXPAND_EXPANSION_H
#define COMPILER_KERNEL_EXPAND_EXPANSION_H

#include "base/map.h"
#include "base/numbers.h"
#include "compiler/kernel/expand/algebra.h"
#include "compiler/options.h"
#include "configs/chip.h"

typedef struct ExpandRow ExpandRow;

typedef struct {
    Prim *of_axis[MAX_RANK]; /* NULL unless the axis is counted */
} Counts;

typedef struct {
    PrimGraph *g;
    const Chip *chip;
    const Node *node;
    const Attrs *attrs;
    const ExpandRow *row;
    Prim **inputs;
    Map dequantized; /* how each result of a DequantizeLinear was made, by its value's id */
    Map dispatches, routings; /* see experts.c */
    Map row_numbers;          /* of scatters, which layers that have the same indices share */
    ExpertRouting routing;
    bool narrows_floats; /* the precision keeps float32 tensors in 16 bits */
    struct Tape *tape;   /* the latest backward pass, or NULL */
    Arena tape_arena;    /* holds that pass's tables, which are as long as the graph so far */
    Counts *counts;      /* by a value's id */
    Prim **results;      /* a rule fills in all but the first, which it returns */
    Error *error;
    jmp_buf on_refusal;
} Expansion;

typedef enum {
    /* The rule sees small floats as float32, which also keeps its own constants exact. */
    WIDENS_FLOATS = 1,
    /* The rule sees narrow integers as int32, so that the cast back wraps the result. */
    WIDENS_INTEGERS = 2,
    WIDENS = WIDENS_FLOATS | WIDENS_INTEGERS,
    /* The rule reads no input's elements, so it also serves types that the AI Core lacks. */
    READS_NO_DATA = 4,
} ExpandFlags;

/* Returns the first result, or NULL to leave the node to the AI CPU. The results are then cast and
 * reshaped to the node's types and shapes. */
typedef Prim *ExpandRule(Expansion *e);

/* The expansion's column of operators.def. */
struct ExpandRow {
    ExpandRule *rule;
    unsigned flags;
    int variant; /* a MapOp or a ReduceOp, for the rules that take one */
};

#define OP(name, since, hints, traits, types, inputs, outputs, attributes, rules, expansion,       \
           evaluator)                                                                              \
    ExpandRule COLUMN_FIRST expansion;
#include "base/operators/operators.def"

/* Defines a rule that is one expression in the graph `g` and the first input `x`. */
#define FORMULA(rule, expression)                                                                  \
    Prim *rule(Expansion *e) {                                                                     \
        PrimGraph *g = e->g;                                                                       \
        Prim *x = e->inputs[0];                                                                    \
        return expression;                                                                         \
    }

/* Ends the whole expansion with an error. It jumps to expand.c, so rules need no error paths. */
#define expand_refuse(e, ...)                                                                      \
    (error_format((e)->error, ERROR_UNSUPPORTED, __VA_ARGS__), longjmp((e)->on_refusal, 1))

/* NULL when the input is omitted. */
Prim *expand_input(const Expansion *e, int index);
/* The elements of an input: NULL when it is omitted, or known only at run time. */
const Tensor *expand_known(Expansion *e, int index);
/* A constant input that lists integers. Returns its length, which is 0 when it is omitted. */
int expand_list(Expansion *e, const char *name, int index, int64_t list[static 2 * MAX_RANK]);
/* Counts a negative axis from the end. */
int expand_axis(Expansion *e, int64_t axis, int rank);
/* As attr_choice, but an unknown string ends the expansion. */
int expand_choice(Expansion *e, const char *name, const char *const *choices);

bool expand_wants(const Expansion *e, int output);
/* The first output that is not omitted. */
const Value *expand_output(const Expansion *e);

/* ---- counts.c ---- */

/* Appends the counts of the values' counted axes. Those of a graph's inputs are new inputs. */
void counts_list(Expansion *e, const Values *values, Prims *list);
/* Passes counts from the node's operands to its results. Returns whether its rule may expand it. */
bool counts_follow(Expansion *e);
/* The node as a host primitive, with the counts of its operands and results. */
Prim *counts_host(Expansion *e, Prim *const *inputs);

/* experts.c: a x b as a grouped product, or NULL unless one of them is gathered from a stack. */
Prim *experts_product(Expansion *e, Prim *a, Prim *b);
/* The same for bytes, times a scale for each row, and times any scales of the whole stack. NULL
 * unless the rows are sorted by their matrix. */
Prim *experts_scaled_product(Expansion *e, Prim *a, Prim *row_scales, Prim *b, Prim *stack_scales);
/* If `gathered` is matrices from a stack, the same choices from another stack; or else NULL. */
Prim *experts_gather_alike(PrimGraph *g, Prim *gathered, Prim *stack);

/* bits.c: keeps the operands and results of BitCast from being stored in a narrower type. */
void bits_keep_whole(const PrimGraph *g);

/* ---- Formulas that several expansions share. Their operands are float32. ---- */

Prim *formula_tanh(PrimGraph *g, Prim *x);
/* The y for which erf(x) = tanh(y / 2), where x is `scale` times the operand. */
Prim *formula_erf_logit(PrimGraph *g, Prim *x, double scale);
/* To a constant power. */
Prim *formula_power(PrimGraph *g, Prim *x, double exponent);
Prim *formula_mean(PrimGraph *g, Prim *x, unsigned axes);
Prim *formula_softmax(PrimGraph *g, Prim *x, unsigned axes);

/* Applies an activation that a recurrent cell names, or returns NULL for an unknown name. The
 * function's parameters are taken from the front of `alphas` and `betas`, which are shortened. */
Prim *formula_activation(PrimGraph *g, const char *name, Prim *x, Attr *alphas, Attr *betas);

#endif
