/* The problem of a cube kernel: [batch..., M, K] x [batch..., K, N], with an optional bias, ReLU
 * and scaling, and then an epilogue. For a convolution, A is a feature map read through img2col. */
#ifndef COMPILER_KERNEL_PROBLEM_CUBE_H
#define COMPILER_KERNEL_PROBLEM_CUBE_H

#include "compiler/kernel/problem/vector.h"
#include "isa/isa.h"

enum {
    CUBE_MAX_BATCH_RANK = MAX_RANK - 2
};

/* The kernel's first arguments. The epilogue's inputs and the result follow. */
enum {
    CUBE_A,
    CUBE_B,
    CUBE_BIAS
};

typedef enum {
    MATRIX_ROW_MAJOR,
    MATRIX_NZ,
    MATRIX_IMAGE, /* NC1HWC0, read through the window */
} MatrixFormat;

/* How an operand or the result lies in GM. Its columns are contiguous. Strides count elements. */
typedef struct {
    MatrixFormat format;
    int has_k_as_rows;
    int64_t pitch; /* from row to row, or from one group of columns or channels to the next */
    int64_t batch_stride[CUBE_MAX_BATCH_RANK];
} Matrix;

typedef struct {
    Window window;
    int64_t height, width, row_pitch;
    int64_t out_width;
} Image;

/* In a grouped product, B is a stack of matrices, and an int32 table says which of them each matrix
 * of the batch takes. The table is the last argument before the epilogue's inputs.
 *
 * If the product is ragged, the table is one of segments (see prim.h), and A and the result are one
 * matrix each. `m` is then the most rows in a segment, and the batch is the count of segments that
 * the estimates expect. */
typedef struct {
    int64_t matrices;                    /* 0 unless the product is grouped */
    int64_t matrix_stride, table_stride; /* in elements */
    int64_t most_segments, rows;         /* 0 unless it is ragged */
    int64_t scale_stride; /* from one matrix's scales to the next, or 0 if they share them */
    int64_t bypasses_l2;  /* the last segment of each matrix does not leave it in L2 */
} Grouping;

/* How B differs from a plain matrix in GM; all zeros if it does not. `b` then still counts elements
 * as they lie in L1. */
typedef struct {
    DType narrow_type; /* if any, GM holds B in this type, and the vector unit widens it */
    MadForm form;
    /* Unless 0, widening also multiplies by a scale for each column and so many rows. */
    int64_t group;
    int64_t has_zero_points;
    /* The mad's table. Or widening's scales, with a row for each 16 columns, in which each group's
     * scales are followed by any zero points. Its strides count bytes. */
    Matrix table;
} CubeWeights;

/* Like VectorProblem, it has no padding between its members. */
typedef struct {
    DType type;
    int batch_rank;
    int64_t batch[CUBE_MAX_BATCH_RANK];
    int64_t m, n, k;
    Matrix a, b, c;
    Image image;
    int has_bias;        /* one value for each column */
    int uses_bias_table; /* otherwise the bias is added as the sums leave L0C */
    int has_relu;
    DType packed_type; /* if any, the operands' bytes hold this narrower type, and K counts bytes */
    int has_scales;    /* each column is scaled as it leaves L0C, after any bias */
    int zero_point;
    int is_padded[2]; /* a kernel before it has copied this operand to a better pitch */
    int64_t partials; /* unless 0, the shares of K whose sums a vector unit adds up */
    int64_t is_hf32;
    int64_t bias_batch_stride[CUBE_MAX_BATCH_RANK];
    int leaves_through_ub;
    /* The type in which the sums pass to separate vector cores, or DTYPE_NONE if they do not. */
    DType ring_type;
    Grouping grouping;
    CubeWeights weights;
    /* On a domain of [batch..., N / 16, M, 16], or of [batch..., M, N] for a row-major result from
     * a ring. The Fixpipe uses only its output's type. */
    VectorProblem epilogue;
} CubeProblem;

static inline bool cube_has_table(const CubeProblem *problem) {
    return problem->weights.form != MAD_DENSE || problem->weights.group > 0;
}

static inline int cube_table_argument(const CubeProblem *problem) {
    return CUBE_BIAS + problem->has_bias + problem->has_scales;
}

enum {
    /* Narrow weights are packed in planes. A plane is one field, of 4 or 8 bits, in each lane of a
     * vector instruction's repeat. This many rows of 16 columns fill all the planes of a repeat. */
    PACKED_ROWS = 32,
};

static inline DType cube_sum_type(const CubeProblem *problem) {
    return dtype_is_float(problem->type) ? DTYPE_F32 : DTYPE_I32;
}

/* Whether the kernel adds up its own partials, which it does if it has a ring. All the shares but
 * the last are summed in the epilogue's last input, and the last share then takes the ring. */
static inline bool cube_joins_partials(const CubeProblem *problem) {
    return problem->partials > 0 && problem->ring_type;
}

static inline bool cube_is_grouped(const CubeProblem *problem) {
    return problem->grouping.matrices > 0;
}

static inline bool cube_is_ragged(const CubeProblem *problem) {
    return problem->grouping.most_segments > 0;
}

/* Two products with the same batch and rows, of which the first gives the second's left operand.
 * The kernel takes the first's arguments except its result, and then the second's except A. */
typedef struct {
    CubeProblem first, second;
} ChainProblem;

#endif
