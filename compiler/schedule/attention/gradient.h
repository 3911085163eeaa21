/* Attention's backward kernel, as in FlashAttention.
 *
 * It has the forward kernel's steps, each a tile of queries against a tile of keys. The cube
 * computes the scores again, and the weights' gradient. The vector unit turns those into the
 * weights and the scores' gradient. The cube then sums these with the other matrices, and adds the
 * sums to the gradients in GM atomically. So no step depends on another. */
#ifndef COMPILER_SCHEDULE_ATTENTION_GRADIENT_H
#define COMPILER_SCHEDULE_ATTENTION_GRADIENT_H

#include "compiler/kernel/problem/attention_gradient.h"
#include "compiler/schedule/attention/attention.h"

/* The forward kernel's geometry, in which QK stands for the first products and PV for the sums. */
bool gradient_geometry(const Chip *chip, const GradientProblem *problem, const Schedule *schedule,
                       AttentionGeometry *geometry, Error *error);
/* The kernel for a complete schedule. Only compiling it shows that its buffers fit in UB. */
void gradient_build(TileKernel *k, const GradientProblem *problem, const Schedule *schedule,
                    const AttentionGeometry *geometry);

/* How many copies of the formula's values L1 holds. A 32-bit value needs another layout there to be
 * transposed, so each sum has a copy of its own. */
static inline int gradient_copies(const GradientProblem *problem) {
    return dtype_bytes(problem->attention.type) == 4 ? (int)problem->sum_count
                                                     : gradient_value_count(problem);
}

#endif
