/* Reverse-mode differentiation of primitives, which is the expansion of the operator Backward.
 * Operators have no rules of their own: each kind of primitive has one, which builds the gradient
 * of an operand from the gradient of the result, out of more primitives.
 *
 * A gradient may have any shape that broadcasts to its value's. That of a sum's operand is
 * therefore never written out, and the maps around it can share a kernel. */
#ifndef COMPILER_KERNEL_EXPAND_BACKWARD_H
#define COMPILER_KERNEL_EXPAND_BACKWARD_H

#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/fuse/fuse.h"

/* Where the backward pass gets a value of the forward pass. */
typedef enum {
    VALUE_SAVED,      /* it stays in GM */
    VALUE_REPEATED,   /* it is a cheap map, which the kernels that need it compute for themselves */
    VALUE_RECOMPUTED, /* it is computed once more, shortly before it is needed */
} ValueSource;

/* One backward pass. The Backward nodes with the same first two operands share it, and each adds
 * only the steps that its own gradient needs. Its tables are indexed by a forward prim's id. */
typedef struct Tape {
    Expansion *e;
    PrimGraph *g;
    Prim *result, *seed;
    int count; /* of the prims up to the result */
    Fusion uses;
    ValueSource *source;
    bool *is_reached;
    Prim **gradient; /* NULL where it is zero */
    Map copies;      /* of forward prims */
    int generation;  /* repeated maps are shared only within one generation */
    Map nodes;       /* those that the new prims are credited to */
} Tape;

/* ---- backward.c ---- */

/* The node that stands for the backward pass of a forward node, or for its recomputation. */
const Node *tape_node(Tape *t, const Node *forward, bool is_recomputed);
/* Has a new prim stored in the type that --precision names, as a model's own values are. */
Prim *tape_narrow(Tape *t, Prim *x);
/* Ends the expansion, and names the operator that the prim came from. */
_Noreturn void tape_refuse(Tape *t, const Prim *prim);

/* ---- backward_values.c ---- */

/* Fills in `source`. With `has_checkpoints`, only a few values are saved. */
void tape_choose_sources(Tape *t, bool has_checkpoints);
/* A forward value, as the backward pass is to read it. */
Prim *tape_value(Tape *t, Prim *x);

static inline Prim *tape_operand(Tape *t, const Prim *prim, int index) {
    return tape_value(t, prim->inputs.items[index]);
}

/* ---- backward_rules.c ---- */

/* What the gradient `dy` of `prim` adds to that of one of its operands, or NULL for nothing. */
Prim *derivative(Tape *t, Prim *prim, int operand, Prim *dy);
/* Puts `step[axis]` - 1 zeros after each element, along every axis. */
Prim *derivative_spread(PrimGraph *g, Prim *x, const int64_t *step);
/* Swaps the last two axes. A transpose that `x` already is, is undone instead. */
Prim *derivative_flip(PrimGraph *g, Prim *x);

/* ---- backward_attention.c ---- */

/* The attention that a forward prim is part of, if its backward pass can take the shortcut. */
const Attention *tape_attention(const Tape *t, const Prim *prim);
/* The scores whose gradient comes straight from the weights', past the steps of the softmax. */
Prim *attention_shortcut(const Attention *attention);
Prim *attention_gradient_of_scores(Tape *t, const Attention *attention);
/* The second product's left operand, computed again. */
Prim *attention_weights(Tape *t, const Attention *attention);

/* ---- backward_windows.c: convolutions and pools. Here `dy` has the prim's own shape. ---- */

Prim *derivative_of_image(Tape *t, Prim *prim, Prim *dy);
Prim *derivative_of_filters(Tape *t, Prim *prim, Prim *dy);

/* ---- collective.c: here `dy` has the shape of the task's result. ---- */

Prim *derivative_of_collective(Tape *t, const Prim *task, Prim *dy);

#endif
