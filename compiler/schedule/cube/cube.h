/* The cube family: batched matrix products, optionally over an img2col window, with an epilogue.
 *
 * L0C holds one L1 tile of results. Operands come to L1 a slice of K at a time, and from there to
 * L0 in smaller pieces. Results leave through the Fixpipe, or through UB when there is a formula
 * to apply or no Fixpipe. */
#ifndef COMPILER_SCHEDULE_CUBE_CUBE_H
#define COMPILER_SCHEDULE_CUBE_CUBE_H

#include "compiler/kernel/problem/cube.h"
#include "compiler/schedule/search.h"
#include "compiler/schedule/vector/vector.h"

enum {
    SUM_BYTES = 4 /* sums are float32 or int32 */
};

bool cube_build(const KernelRequest *request, const void *problem, BuiltKernel *built,
                Error *error);

/* Finds the best complete schedule that obeys the request, or names the limit that none can meet.
 * `all` gets every schedule that was estimated. `all` and `error` may be NULL. */
bool cube_choose(const KernelRequest *request, const CubeProblem *problem, Candidate *chosen,
                 Candidates *all, Error *error);

/* As FamilySearch.shorten. */
double cube_shorten(KernelRequest *request, void *problem, double instructions);

/* The sizes and counts that follow from a schedule's tiles. */
typedef struct {
    int64_t c0; /* elements in a block */
    int64_t batches, m_tiles, n_tiles;
    int64_t tiles_in_row;              /* in one row of an image; 0 when a tile may span rows */
    int64_t image_rows, image_columns; /* the most that a tile reads */
    int64_t l1_k[2];                   /* of A and B: all of K for a resident operand */
    int64_t l1_bytes[2];               /* of one slot */
    int64_t l0_bytes[2];
    int64_t l1_table, l0_table; /* where the mad's table starts, within B's slots */
    int64_t part_bytes;         /* of L0C, for one L0 tile */
    int64_t l0c_bytes;
    int l1_depth[2];
    int l0c_depth;
    int64_t slices;     /* of K, each an L1 tile */
    int64_t splits;     /* cores that share the slices of one tile */
    int64_t work_items; /* tiles x splits */
    /* Along M and N. Without `block` in the schedule, each tile is a block. */
    int64_t blocks[2], tiles_in_block[2];
    int64_t dealt_items; /* blocks x splits, which the cores share out */
} CubeGeometry;

CubeGeometry cube_geometry(const Chip *chip, const CubeProblem *problem, const Schedule *schedule);

/* The slots that an L0C of `room` bytes gives to a tile's sums. The unit flag needs only one. */
static inline int cube_l0c_depth(const Schedule *schedule, int64_t sum_bytes, int64_t room) {
    bool wants_two = schedule->buffers > 1 && schedule->unitflag != SWITCH_ON;
    return wants_two && 2 * sum_bytes <= room ? 2 : 1;
}

/* The slices of all the tiles, which the cores share out under stream-K. */
static inline int64_t cube_all_slices(const CubeGeometry *g) {
    return g->work_items * g->slices;
}

/* A `side` is CUBE_A, which has M, or CUBE_B, which has N. TILE_M and TILE_N are the same numbers.
 */
static inline const Matrix *cube_operand(const CubeProblem *problem, int side) {
    return side == CUBE_A ? &problem->a : &problem->b;
}

static inline int64_t cube_extent(const CubeProblem *problem, int side) {
    return side == CUBE_A ? problem->m : problem->n;
}

/* Whether `order` and `swizzle` are free, and change anything. */
static inline bool cube_has_choice_of_order(const CubeProblem *problem, const Schedule *schedule) {
    return schedule->resident == RESIDENT_NONE && schedule->l1[TILE_M] < problem->m &&
           schedule->l1[TILE_N] < problem->n;
}

/* Whether the sums pass through the vector unit on their way out. */
static inline bool cube_uses_vector_unit(const CubeProblem *problem) {
    return problem->leaves_through_ub || problem->ring_type;
}

/* Whether the epilogue's domain is [..., N / 16, M, 16], and not [..., M, N]. */
static inline bool cube_result_is_grouped(const CubeProblem *problem) {
    return problem->epilogue.domain.split_outer != NO_DIM;
}

/* How often the cores wait for one another in each round of split-K. */
static inline int cube_grid_syncs(const CubeProblem *problem, const CubeGeometry *g) {
    if (cube_joins_partials(problem))
        return g->splits > 2 ? 2 : 1;
    return g->splits > 1 && !problem->partials;
}

/* Whether the scales of widened weights change along K. */
static inline bool cube_has_groups(const CubeProblem *problem) {
    return problem->weights.group > 0 && problem->weights.group < problem->k;
}

/* The bytes that GM holds for an operand, as a share of those of a plain matrix. */
double cube_stored_share(const CubeProblem *problem, int side);

/* How the vector units share a slice of narrow weights. widen.c explains the terms. */
typedef struct {
    int64_t width, length; /* of a line, in elements and in blocks */
    int64_t lines, own_lines;
    int64_t chunk_lines; /* 0 if UB cannot hold even one */
} Widening;

Widening cube_widening(const Chip *chip, const CubeProblem *problem, const Schedule *schedule);
/* A vector unit's time for its share of one slice. */
double cube_widening_cycles(const Chip *chip, const CubeProblem *problem, const Widening *widening);

/* How an L0 tile of sums reaches the vector unit. This follows from the chip's routes. */
typedef struct {
    DType type; /* DTYPE_NONE if the sums can land in any type */
    TileLayout layout;
    int64_t row_unit;  /* UB takes a multiple of this many rows at once */
    int64_t own_rows;  /* the most that one vector unit gets */
    bool changes_pipe; /* another pipe brings the sums, so a second slot in UB lets the two overlap
                        */
    int64_t ub_ring_bytes; /* 0 unless the sums go straight to a ring in a separate core's UB */
} Handover;

Handover cube_handover(const Chip *chip, const CubeProblem *problem, const Schedule *schedule);
/* Whether an epilogue takes one group of columns at a time, since an operand ends within one. */
bool cube_has_narrow_chunks(const CubeProblem *problem);

/* Whether the Fixpipe alone takes the sums out, as the unit flag needs. */
bool cube_can_use_unit_flag(const Chip *chip, const CubeProblem *problem);
/* Whether partial sums can be added up in the result itself. */
bool cube_can_split_k(const Chip *chip, const CubeProblem *problem);
/* A tile's N is a multiple of this. It is 32 where the epilogue has bytes, since those fill a
 * block. */
int64_t cube_n_unit(const CubeProblem *problem);
/* An L1 tile's K is a multiple of this. */
int64_t cube_k_unit(const CubeProblem *problem);
/* The same for L0: a fractal's width, or a square's side if an operand is transposed. */
int64_t cube_l0_k_unit(const CubeProblem *problem);
/* Fails, naming the limit, for tiles that the chip cannot take. `error` may be NULL. */
bool cube_check(const Chip *chip, const CubeProblem *problem, const Schedule *schedule,
                const CubeGeometry *geometry, Error *error);

#endif
