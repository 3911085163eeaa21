/* The problems of the rows family: gathers, scatters, sorts, scans, and stacking. */
#ifndef COMPILER_KERNEL_PROBLEM_ROWS_H
#define COMPILER_KERNEL_PROBLEM_ROWS_H

#include "compiler/kernel/prim/prim.h"
#include "configs/chip.h"

/* A table of [outer, table_rows, row] and a list of [outer, count, row], with an int32 index for
 * each of the list's rows. The arguments are the source, the indices and the destination. Sizes
 * and strides count bytes. */
typedef struct {
    int64_t outer, table_rows, count, row_bytes;
    int64_t table_stride[2], list_stride[2];
    int64_t index_stride;
    int64_t stores_exactly;
} IndexProblem;

/* How a scatter's updates meet the table. The members are those of ScatterMode. */
typedef struct {
    int64_t groups;
    int is_unique, accumulates;
    ReduceOp op;
    DType type;
} Placing;

typedef struct {
    IndexProblem rows; /* with one outer step */
    Placing placing;
} ScatterProblem;

/* A gather or a scatter of single elements, through a part of the table that is held in UB. All the
 * tensors are dense. A gather's arguments are the table, the indices and the list. A scatter has
 * those three, and then the new table. */
typedef struct {
    int64_t table_elements, count;
    Placing placing;
} ElementProblem;

enum {
    ELEMENTS_MOST = (1 << 28) - 1, /* in a table or a list */
    ELEMENTS_LEAST_UB_BYTES = 8192,
};

/* One round of a merge sort. Each line is cut into windows, and each window is sorted in UB and
 * cut to its first `kept` records. The arguments are the source, a table of the positions 0, 1, 2
 * and so on, and two results: the keys and their positions. A round that reads records, or one
 * that writes them, is given the records again in place of the tensor that it does not need. */
typedef struct {
    int64_t lines, length, window;
    int64_t sorted; /* the source is records in sorted lists of this many, or keys if it is 0 */
    int64_t kept;   /* whole blocks of records */
    int64_t result_length;                   /* where each line of the result is cut off */
    int64_t source_stride, result_stride[2]; /* bytes from line to line */
    DType type;
    int negates; /* the records hold negated keys, so that the least come first */
    int gives_records;
    int stores_exactly;
    /* If not 0, nothing is sorted. Each run of this many keys gives its first, and that key's place
     * in the run as an integer of the same width. The table of positions is not used. */
    int64_t run;
    /* Each window is two lists of any length, which pass through UB in tiles. It gives records. */
    int merges_pairs;
} SortProblem;

/* The most records that a window may have; under SORTED_GROUP x 2 if UB is too small to sort in. */
int64_t sort_longest_window(const Chip *chip);
/* The longest list that can be merged with another. A window that takes only one step of merging,
 * and has one buffer, may be twice this long. */
int64_t sort_longest_list(const Chip *chip);
/* The most keys that a window may have, in a round that finds extremes. */
int64_t extremes_longest_window(const Chip *chip, DType type);

/* Running totals along the middle axis of [outer, length, inner], whose last axis is contiguous.
 * The arguments are the source and the result, and each pair below is for those two. */
typedef struct {
    int64_t outer, length, inner;
    int64_t outer_stride[2], row_stride[2]; /* in bytes */
    DType storage[2];
    ReduceOp op;
    int is_reversed, is_exclusive;
    int saturates;
} ScanProblem;

/* Makes an NC1HWC0 feature map with one block of channels, which holds `taps` rows of each channel:
 * result[image, channel x taps + tap, row, column] is the source's row
 * row x step + tap x dilation - pad. The source is planar, and its strides count bytes. */
typedef struct {
    int64_t images, channels, height, width, element_bytes;
    int64_t image_stride, channel_stride, row_stride;
    int64_t taps, step, dilation, pad;
    int64_t rows; /* of the result */
    int64_t fill; /* each byte of the rows that the source lacks */
} StackProblem;

enum {
    STACK_LEAST_UB_BYTES = 16384
};

/* Copies argument 0 to argument 1, which is kept in the L1 of every core. */
typedef struct {
    int64_t bytes;
} PreloadProblem;

#endif
