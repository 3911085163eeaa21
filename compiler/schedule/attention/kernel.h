/* What the parts of an attention kernel's builder share. build.c has the loop, products.c the
 * cube's two stages, softmax.c the vector unit's two stages, and rows.c the moves to and from UB.
 */
#ifndef COMPILER_SCHEDULE_ATTENTION_KERNEL_H
#define COMPILER_SCHEDULE_ATTENTION_KERNEL_H

#include "compiler/schedule/attention/attention.h"
#include "compiler/schedule/cube/kernel.h"

typedef struct {
    TileKernel *k;
    const AttentionProblem *problem;
    Schedule schedule;
    AttentionGeometry geometry;
} AttentionKernel;

/* One tile of queries against one tile of keys. */
typedef struct {
    const Index *batch[CUBE_MAX_BATCH_RANK];
    const Index *split;
    Span queries, keys;
    const Index *valid_keys; /* their count; but a step that has none still loads one */
    const Index *causal_offset;
    const Index *turn, *turns; /* which of its queries' tiles of keys this is, and their count */
    const Index *parity;       /* which half of the running buffers it uses */
} AttentionStep;

/* What UB keeps from step to step, for each of a vector core's rows. All but `sums` have a block to
 * a row. */
typedef struct {
    TileBuffer *sums, *total;
    TileBuffer *earlier_maximum;
    /* These have a half for even steps and one for odd steps. */
    TileBuffer *maximum, *decay, *step_total;
    int64_t rows;
} Running;

/* ---- The loop (build.c) ---- */

/* A step that may lie outside the core's sequence, or have nothing to do. */
typedef struct {
    const Index *number, *count;
    AttentionStep step;
} AttentionStage;

/* The stages of a pass, from the one that is furthest ahead. */
enum {
    NEXT,
    CURRENT,
    PREVIOUS,
    STAGES
};

/* Opens the loop over a core's passes, or two loops where each sequence has a length. */
void attention_open_passes(const AttentionKernel *a, AttentionStage stages[STAGES]);
/* What is added between these two runs only if the stage has something to do. */
const AttentionStep *attention_open_stage(const AttentionKernel *a, const AttentionStage *stage);
void attention_close_stage(const AttentionKernel *a);

/* ---- The cube's stages (products.c) ---- */

/* The channel that takes a product's sums to UB. */
TileBuffer *attention_declare_sums(const AttentionKernel *a, int product);
/* The buffer for one of a product's operands. NULL if the product loads that itself, in slices. */
TileBuffer *attention_declare_l1(const AttentionKernel *a, int product, int operand);
/* The product as a cube kernel's tile, with all its K in L1. */
CubeKernel attention_product(const AttentionKernel *a, const AttentionStep *step, int product);

void attention_load(const AttentionKernel *a, const AttentionStep *step, int product, int operand,
                    TileBuffer *l1);
void attention_multiply(const AttentionKernel *a, const AttentionStep *step, int product,
                        TileBuffer *left, TileBuffer *right, TileBuffer *sums);

/* ---- The vector unit's stages (softmax.c) ---- */

Running attention_declare_running(const AttentionKernel *a);
/* Keys beyond the last, or beyond a causal mask's diagonal, get `filling`. */
void attention_mask_keys(const AttentionKernel *a, const AttentionStep *step, UbTile *t,
                         UbValue scores, double filling);
void attention_softmax(const AttentionKernel *a, const AttentionStep *step, const Running *running,
                       TileBuffer *sums, TileBuffer *weights);
/* Copies what a softmax left in the first half of the running buffers to the second half. */
void attention_hand_on(const AttentionKernel *a, const Running *running);
void attention_accumulate(const AttentionKernel *a, const AttentionStep *step,
                          const Running *running, TileBuffer *part);

/* ---- Chunks of rows in UB (rows.c) ---- */

/* Some of a vector core's rows of a product. */
typedef struct {
    UbTile t;
    const Index *own_row;  /* its first row, among the vector core's own rows */
    const Index *tile_row; /* the same row, among all the step's rows */
} Chunk;

/* Opens a loop over the chunks, which tile_end closes. */
Chunk attention_open_chunks(const AttentionKernel *a, const AttentionStep *step, int product);
UbTile attention_tile(const AttentionKernel *a, int product, int64_t rows);
/* The tile's rows of a float32 buffer, from `row` on, which may be NULL. A row without lanes has
 * one element, spread over a block. */
UbValue attention_rows(const UbTile *t, TileBuffer *buffer, const Index *row, bool has_lanes);
/* Brings the chunk from a channel of sums, as dense rows of float32. Sums of digits are joined, and
 * multiplied by `digit_scale`. */
UbValue attention_take(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                       TileBuffer *sums, double digit_scale);
void attention_put_weights(Chunk *chunk, UbValue value, TileBuffer *weights);
void attention_put_result(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                          UbValue value);
void attention_put_statistics(const AttentionKernel *a, Chunk *chunk,
                              const UbValue statistics[ATTENTION_STATISTICS]);
void attention_put_partials(const AttentionKernel *a, const AttentionStep *step, Chunk *chunk,
                            const UbValue partials[PARTIAL_COUNT]);

#endif
