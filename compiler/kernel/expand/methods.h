/* The methods of computing a primitive from simpler ones. An expansion leaves such a primitive
 * whole, and rows of the table of alternatives cost its methods against each other. Each function
 * takes the primitive's operands, which may be those of another graph. */
#ifndef COMPILER_KERNEL_EXPAND_METHODS_H
#define COMPILER_KERNEL_EXPAND_METHODS_H

#include "compiler/kernel/prim/narrow.h"
#include "configs/chip.h"

/* reduction.c: two ways to a prim_first_extreme. The first compares every key with its line's
 * extreme. The second first cuts each run of a line to one key, with vcmax or vcmin. */
Prim *first_extreme_by_comparing(PrimGraph *g, ReduceOp op, Prim *keys);
Prim *first_extreme_by_runs(PrimGraph *g, ReduceOp op, Prim *keys);

/* index.c: a scatter in which the last update of a row wins, with no order among the cores. */
Prim *scatter_by_claims(PrimGraph *g, Prim *table, Prim *rows, Prim *updates, int64_t groups);

/* sequences.c: a scan with its outer axis moved into the lanes, if those are few. */
bool scan_has_few_lanes(const Shape *shape);
Prim *scan_whole_lines(PrimGraph *g, Prim *x, ScanMode mode, DType type);
/* Into how many segments a line is cut to give every core lanes; 1 if it should stay whole. */
int64_t scan_segment_count(const Chip *chip, const Shape *shape);
Prim *scan_segments(PrimGraph *g, Prim *x, ScanMode mode, int64_t segments);

typedef struct {
    Prim *keys, *positions;
} Sorted;

/* A selection sort, which needs no sorting instruction but passes over all keys for each it keeps.
 * A line must be shorter than LONGEST_SELECTED_LINE. */
Sorted sort_by_selection(PrimGraph *g, Prim *keys, int64_t kept, bool is_reversed);

enum {
    LONGEST_SELECTED_LINE = 1 << 23
};

/* resize.c: two ways to a prim_resample. Sums of integers are float32. */
Prim *resample_by_taps(PrimGraph *g, Prim *x, int axis, Prim *positions, Prim *weights);
Prim *resample_by_product(PrimGraph *g, Prim *x, int axis, Prim *positions, Prim *weights);

/* backward_windows.c: a prim_correlate as a product with a copy of the image's patches. */
Prim *correlate_by_patches(PrimGraph *g, const Prim *correlation, Prim *slopes, Prim *image);
/* oversized.c: whether img2col's fields can hold one side of a window. */
bool window_fits_img2col(const Window *window, int side);

/* digits.c: float activations as int8 or int4 digits, which the cube can multiply by narrow
 * weights. */
typedef struct {
    Prim *digits; /* int8 [digits, M, groups, group], or half as wide with two in a byte */
    Prim *unit;   /* [M, groups, 1]: what a 1 in the first digit stands for */
} Digits;

int digits_count(DType digit);
Digits digits_split(PrimGraph *g, Prim *x, DType digit, int64_t group);
/* The float32 sums of `product`, with two more axes of extent 1 in front. */
Prim *digits_product(PrimGraph *g, Digits x, const NarrowWeights *weights, DType digit,
                     const Prim *product);

#endif
