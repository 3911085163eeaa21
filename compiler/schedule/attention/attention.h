/* The attention family: softmax(f(Q x K)) x V, a tile of scores at a time, as in
 * FlashAttention.
 *
 * A step takes one tile of queries against one tile of keys. The cube scores them; the vector unit
 * turns the scores into weights, relative to each row's greatest score so far; the cube weighs the
 * values; and the vector unit rescales its running sums and adds these. Scores and sums are
 * float32. With two buffers the four stages of neighbouring steps overlap. */
#ifndef COMPILER_SCHEDULE_ATTENTION_ATTENTION_H
#define COMPILER_SCHEDULE_ATTENTION_ATTENTION_H

#include "compiler/kernel/problem/attention.h"
#include "compiler/schedule/cube/cube.h"

bool attention_build(const KernelRequest *request, const void *problem, BuiltKernel *built,
                     Error *error);

/* Rounds an extent up to whole fractals. */
static inline int64_t padded(int64_t extent) {
    return round_up(extent, FRACTAL_ROWS);
}

/* A tile of keys is a multiple of this many, and so is a part of the values' features. */
static inline int64_t attention_key_unit(const AttentionProblem *problem) {
    return dtype_bytes(problem->type) == 1 ? BLOCK_BYTES : FRACTAL_ROWS;
}

/* How many different matrices an operand has. Each sequence is taken to have pages of its own. */
static inline int64_t attention_matrices(const AttentionProblem *problem, int which) {
    bool is_paged = which != ATTENTION_Q && problem->cache.page_keys > 0;
    return family_batches(problem->batch_rank, problem->batch,
                          problem->matrix[which].batch_stride) *
           (is_paged ? problem->batch[0] : 1);
}

enum {
    /* The buffers in L1 for each product's slices, or for keys that are kept. */
    STREAM_DEPTH = 3
};

/* The sizes and counts that follow from a schedule and from the chip's routes. */
typedef struct {
    bool sums_in_ring;     /* the Fixpipe empties L0C into a ring, from which UB takes them */
    bool weights_in_ring;  /* UB reaches L1 only through GM */
    int64_t rows, columns; /* of a tile of scores, without padding */
    int64_t own_rows;      /* of one vector core */
    int64_t channel_rows;  /* of a product on its way to UB */
    int64_t row_unit;      /* UB takes a multiple of this many rows at once */
    bool ring_is_in_ub;    /* otherwise it is in GM */
    int64_t query_tiles, key_tiles;
    bool skips;       /* tiles that a causal mask hides are skipped */
    bool pairs;       /* an item is a long and a short row of tiles, so that all items are alike */
    int64_t items;    /* what the cores share out: a row of tiles, or one split of it */
    int64_t run;      /* the consecutive items that a core takes, or 0 if cores take them in turn */
    int64_t steps;    /* of an item; some may have nothing to do. With lengths, the most. */
    bool accumulates; /* a row has several steps, so it needs running sums */
    int lag;          /* the steps between stages that run together */
    int gap;          /* the idle steps that follow each tile of queries */
    int64_t l0[2][3]; /* by product */
    /* Wide heads would leave room in L1 for few keys. Their keys and values pass through it in
     * slices of this length along K, by product. For other heads it is 0. */
    int64_t slice[2];
    bool keeps_keys; /* in L1 for the second product, which finds its values in them */
    int l1_depth;
    int score_depth;       /* of L0C, when scores go to a ring a part at a time */
    int64_t chunk_rows[2]; /* how many rows UB takes at once, by product */
} AttentionGeometry;

/* Fails, naming the limit, for a schedule that the chip cannot take. */
bool attention_geometry(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                        AttentionGeometry *geometry, Error *error);

/* The same, but only for the tile and the steps, and not for the buffers. */
bool attention_steps(const Chip *chip, const AttentionProblem *problem, const Schedule *schedule,
                     AttentionGeometry *geometry, Error *error);
/* Returns false when the chunks are as small as they can be. */
bool attention_shrink_chunks(AttentionGeometry *geometry);

typedef VEC(int64_t) TileSizes;

/* Tile sizes that share `extent` evenly, or for a grid the powers of two. */
TileSizes attention_tile_sizes(Arena *arena, int64_t extent, int64_t unit, int64_t forced,
                               bool is_grid);

int64_t attention_estimate(const KernelRequest *request, const AttentionProblem *problem,
                           const Schedule *schedule, const AttentionGeometry *geometry);
/* The cycles of the second kernel, which merges the partial results of the splits. */
int64_t attention_merge_estimate(const Chip *chip, const AttentionGeometry *geometry,
                                 int64_t splits);
/* The complete schedules that obey the request, best first. Fails, naming the limit,
 * if there are none. */
bool attention_candidates(const KernelRequest *request, const AttentionProblem *problem,
                          Candidates *list, Error *error);

#endif
