/* The problem of attention's backward kernel.
 *
 * Its first products, each of a matrix of queries and one of keys, are as large as the scores. A
 * formula turns them into one or two values: the weights, and the scores' gradient. Each of its
 * sums multiplies one such value by another matrix, and adds that to a float32 result in GM. Every
 * matrix has a row for each query or key, and a column for each feature. */
#ifndef COMPILER_KERNEL_PROBLEM_ATTENTION_GRADIENT_H
#define COMPILER_KERNEL_PROBLEM_ATTENTION_GRADIENT_H

#include "compiler/kernel/problem/attention.h"

enum {
    GRADIENT_PRODUCTS = 2,
    GRADIENT_VALUES = 2,
    GRADIENT_SUMS = 3,
};

typedef struct {
    Matrix matrix[2]; /* a product's two operands; or a sum's other operand, and its result */
    int64_t features;
    double scale;
    int64_t value;         /* which of the formula's values a sum takes */
    int64_t is_transposed; /* a sum runs over the queries, and its result has a row for each key */
} GradientProduct;

enum {
    SUM_OPERAND,
    SUM_RESULT
};

/* The arguments are the matrices in this order, but the formula's inputs come before the last. */
typedef struct {
    int64_t product_count, sum_count;
    GradientProduct products[GRADIENT_PRODUCTS], sums[GRADIENT_SUMS];
    /* The extents, the type and the mask. In its formula, anchor N is product N, and the inputs of
     * the last term are the values. It has no matrices, and its features are the widest. */
    AttentionProblem attention;
} GradientProblem;

static inline int gradient_sum_argument(const GradientProblem *problem, int sum, int matrix) {
    int place = 2 * (int)(problem->product_count + sum) + matrix;
    const VectorProblem *formula = &problem->attention.scores;
    return place < formula->first_argument ? place : place + formula->input_count;
}

static inline int gradient_value_count(const GradientProblem *problem) {
    const Formula *formula = &problem->attention.scores.formula;
    const Term *pair = &formula->items[formula->count - 1];
    return pair->input[0] == pair->input[1] ? 1 : GRADIENT_VALUES;
}

#endif
