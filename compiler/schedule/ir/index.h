/* Integer expressions that the scalar unit evaluates: addresses, counts and loop bounds.
 *
 * Indices are simplified as they are made, and equal indices are one object. A sum is a chain with
 * the terms of outer loops first, so that each link can be computed in the outermost loop possible.
 * The terms of one loop are ordered by their form. */
#ifndef COMPILER_SCHEDULE_IR_INDEX_H
#define COMPILER_SCHEDULE_IR_INDEX_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

#define HIGHEST_ADDRESS (INT64_C(1) << 48)

typedef enum {
    INDEX_CONSTANT,
    INDEX_SUM, /* a + b x value */
    INDEX_VARIABLE,
    INDEX_ARGUMENT, /* number `value` */
    INDEX_BLOCK,
    INDEX_SUBBLOCK, /* which of a block's vector cores */
    INDEX_BASE,     /* where buffer number `value` will be allocated */
    INDEX_MUL,
    INDEX_DIV,
    INDEX_REM,
    INDEX_MIN,
    INDEX_MAX,
    INDEX_SHIFT, /* a x 2 to the power b */
} IndexKind;

typedef struct Index Index;

typedef struct {
    Arena *arena;
    VEC(const Index *) all; /* by id, which is the order in which they were made */
    const Index **table;    /* a hash table of them */
    size_t table_size;
} IndexPool;

struct Index {
    IndexPool *pool;
    int id;
    IndexKind kind;
    const Index *a, *b;
    int64_t value;
    int level;         /* how deeply nested its innermost variable is; -1 if it is an immediate */
    int64_t low, high; /* bounds, both included */
};

const Index *ix_constant(IndexPool *pool, int64_t value);
const Index *ix_variable(IndexPool *pool, int level, int64_t low, int64_t high);
const Index *ix_leaf(IndexPool *pool, IndexKind kind, int64_t value, int level, int64_t low,
                     int64_t high);

const Index *ix_add(const Index *a, const Index *b);
const Index *ix_sub(const Index *a, const Index *b);
const Index *ix_mul(const Index *a, const Index *b);
const Index *ix_min(const Index *a, const Index *b);
const Index *ix_max(const Index *a, const Index *b);
/* For a >= 0 and b > 0. */
const Index *ix_div(const Index *a, const Index *b);
const Index *ix_rem(const Index *a, const Index *b);

/* The same, with a constant on the right. */
const Index *ix_plus(const Index *a, int64_t b);
const Index *ix_times(const Index *a, int64_t b);
const Index *ix_at_most(const Index *a, int64_t b);
const Index *ix_at_least(const Index *a, int64_t b);
const Index *ix_over(const Index *a, int64_t b);
const Index *ix_modulo(const Index *a, int64_t b);
const Index *ix_ceil_over(const Index *a, int64_t b);
/* For an exponent from 0 to 48. */
const Index *ix_power_of_two(const Index *exponent);

/* An index of a kind from INDEX_MUL on. */
const Index *ix_combine(IndexKind kind, const Index *a, const Index *b);
/* a + b x scale */
const Index *ix_step(const Index *a, const Index *b, int64_t scale);
/* How much of a tile that starts at `start` lies below `end`. */
const Index *ix_clipped(const Index *start, int64_t tile, const Index *end);

/* A term of this kind in a sum, or NULL. */
const Index *ix_term(const Index *index, IndexKind kind);

static inline bool ix_is(const Index *index, int64_t value) {
    return index->low == value && index->high == value;
}

#endif
