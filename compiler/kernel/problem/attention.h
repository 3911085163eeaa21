/* The problem of an attention kernel: softmax(f(Q x K)) x V, where f is a formula that scales and
 * masks the scores. */
#ifndef COMPILER_KERNEL_PROBLEM_ATTENTION_H
#define COMPILER_KERNEL_PROBLEM_ATTENTION_H

#include "compiler/kernel/problem/cube.h"

/* The kernel's first arguments. Any lengths, any table of pages, the formula's inputs, the result
 * and the scratch tensor follow. */
enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MATRICES
};

/* The two products. */
enum {
    QK, /* queries x transposed keys, which gives the scores */
    PV  /* softmax weights x values */
};

enum {
    ATTENTION_STATISTICS = 2,
    /* The merge has four more dimensions. */
    ATTENTION_MAX_BATCH_RANK = TILE_MAX_DIMS - 4,
    /* The longest float32 row that a vector instruction's repeat stride can step over. */
    ATTENTION_LONGEST_ROW = 2016,
    /* Beside keys and values of 8 bits, each row of queries or of weights is two rows of digits of
     * that type. It stands for the first times this base, plus the second. */
    ATTENTION_DIGITS = 2,
    ATTENTION_DIGIT_BASE = 2 * INT8_MAX,
};

/* The first digit of a row's largest element. Floats up to 28 are rounded by at most 1, so that the
 * second digit stays in range. */
static inline double attention_largest_digit(DType type) {
    return dtype_is_float(type) ? 28 : INT8_MAX;
}

/* How a cache holds the keys and values of each sequence, which is a step of the first batch axis.
 * Strides count elements, and lengths and page numbers are int32. */
typedef struct {
    int64_t has_lengths, length_stride; /* only so many of a sequence's keys are valid */
    int64_t moves_diagonal; /* each key that a sequence lacks lowers the causal offset by one */
    /* Unless this is 0, K and V are pools of pages with so many keys each. A table lists the pages
     * of one sequence after another, and the matrices' strides are those within a page. */
    int64_t page_keys;
    int64_t table_stride, table_length;    /* the length is that of one sequence's list */
    int64_t pool_pages[2], page_stride[2]; /* by product */
} KeyCache;

static inline int attention_cache_arguments(const KeyCache *cache) {
    return (cache->has_lengths != 0) + (cache->page_keys > 0);
}

/* Like VectorProblem, it has no padding between its members. */
typedef struct {
    DType type;
    int batch_rank;
    int64_t batch[CUBE_MAX_BATCH_RANK];
    int64_t queries, keys, key_features, value_features;
    Matrix matrix[ATTENTION_MATRICES];
    Matrix result;
    DType result_type;
    int saturates;
    int zeroes_nan;
    int is_causal;
    int64_t causal_offset;
    int64_t is_hf32;
    int64_t has_values_in_keys; /* the values are the first features of the keys, in one place */
    double scale;
    KeyCache cache;
    /* For a backward pass, it stores each row's peak and total in the two arguments before the
     * formula's inputs. They are float32, and each fills a block. */
    int64_t has_statistics;
    VectorProblem scores; /* on a domain of [batch..., queries, keys] */
} AttentionProblem;

/* The rows that the cube takes for each query. */
static inline int64_t attention_digits(const AttentionProblem *problem) {
    return dtype_bytes(problem->type) == 1 ? ATTENTION_DIGITS : 1;
}

/* If the schedule splits the keys, the kernel leaves each split's sums at the start of its scratch
 * tensor, as rows of [batch..., queries, splits]. This vector kernel merges them. */
VectorProblem attention_merge(Arena *arena, const Chip *chip, const AttentionProblem *problem,
                              int64_t splits);

/* The merge's inputs, in the order that they lie in a row. */
enum {
    PARTIAL_SUMS,
    PARTIAL_PEAK,
    PARTIAL_TOTAL,
    PARTIAL_COUNT
};

/* Where one of them starts in a row, in elements. PARTIAL_COUNT gives the row's length. */
int64_t attention_partial_offset(const AttentionProblem *problem, int partial);
/* The term for the result, from a row's sums and the total of its weights. */
int attention_normalise(FormulaBuilder *f, const AttentionProblem *problem, int sums, int total);

#endif
