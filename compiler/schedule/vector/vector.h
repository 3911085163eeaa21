/* The vector family: a formula over a box of elements, whose operands lie in GM with any strides.
 * It covers maps, reductions, copies and windows, and the epilogues of cube kernels. */
#ifndef COMPILER_SCHEDULE_VECTOR_VECTOR_H
#define COMPILER_SCHEDULE_VECTOR_VECTOR_H

#include "compiler/kernel/problem/vector.h"
#include "compiler/schedule/ir/fallback_cost.h"
#include "compiler/schedule/search.h"

enum {
    STRIP_LANES = FRACTAL_ROWS,
    /* Joining runs of this length into longer ones gains little. */
    LONG_RUN_BYTES = 256,
};

/* Estimates of the UB that each element of a tile needs, and of the vector pipe's time on a tile.
 */
double vector_bytes_per_element(const VectorProblem *problem, int64_t buffers);
double vector_cycles(const Chip *chip, const VectorProblem *problem, int64_t elements);
double vector_operand_bytes(const Domain *domain, const Operand *operand);

/* A tile's extent along each dimension, and how the tiles are run. */
typedef struct {
    int64_t size[TILE_MAX_DIMS];
    int strip_dim;      /* the dimension that is cut into strips, or NO_DIM */
    bool aligns_strips; /* they are long enough to start a block each, where that fits */
    bool shares_rows;   /* swept rows share their loads, even if one alone could be kept in UB */
    bool streams;       /* the reduction takes several tiles */
    int short_dim; /* along which the last tile takes at least `least_steps`, unless that is 0 */
    int64_t least_steps;
    int64_t elements;    /* with the padding of its lanes */
    bool has_short_rows; /* or would have had, without strips */
    bool is_too_large;   /* for the budget, or surely for UB */
    Schedule schedule;
    int64_t estimated_cycles;
} VectorTiling;

/* The best tiling of at most `most_elements` a tile, or else the smallest tiling. It has no
 * elements if the chip can store no tile. */
VectorTiling vector_choose(const KernelRequest *request, const VectorProblem *problem,
                           const Schedule *forced, int64_t most_elements);
/* About the largest tile that fits UB. */
int64_t vector_most_elements(const Chip *chip, const VectorProblem *problem, int64_t buffers);
/* Whether the kernel's inputs would push lines of more use out of L2. */
bool vector_crowds_l2(const KernelRequest *request, const VectorProblem *problem);
/* The `list` and the `vary` of the family's search. */
void vector_list(const KernelRequest *request, const void *problem, Candidates *list);
void vector_vary(const KernelRequest *request, const void *problem, const Schedule *base,
                 Candidates *list);
int64_t vector_tile_elements(const VectorProblem *problem, const int64_t *size);
/* The number of tiles, where all the chunks of a reduction count as one. */
int64_t vector_tile_count(const Domain *domain, const int64_t *size);

/* The elements that an operand has in a box of `size`. A NULL operand stands for the whole box. */
int64_t vector_elements(const Domain *domain, const Operand *operand, const int64_t *size);
unsigned vector_strided_dims(const Operand *operand);
/* Whether an operand has enough of the domain's elements to shape the tile. */
bool vector_is_major(const Domain *domain, const Operand *operand);

/* ---- How a tile's operands lie in UB (footprint.c) ---- */

/* The lanes are a dimension of the tile. In strips, they are not its elements but 16 equal parts of
 * it, and the place within a part is one more dimension off the lanes. */
typedef struct {
    int rank;
    int64_t size[TILE_MAX_DIMS]; /* along `lane_dim`, lanes x strip */
    int lane_dim;
    bool has_strips;
    int64_t lanes, strip;
} TileShape;

/* How an operand's elements reach the lanes. */
typedef enum {
    LANES_ALONG,  /* they lie side by side already */
    LANES_ACROSS, /* by a transpose */
    LANES_SPREAD, /* the operand is the same in every lane */
} LaneOrder;

/* Sizes and strides count elements in UB. */
typedef struct {
    LaneOrder lanes;
    unsigned run_dims;      /* the dimensions within each run of GM */
    unsigned reversed_dims; /* those of them that run backwards */
    bool has_gaps;          /* a run takes along elements that are not the tile's */
    int64_t run;            /* from its first element to its last */
    int64_t strip;          /* unless 0, each lane has a run of its own, of this many steps */
    int level_count;
    int level[TILE_MAX_DIMS]; /* the other dimensions, innermost first */
    int64_t stride[TILE_MAX_DIMS];
    int64_t count, pitch;      /* of its rows, or for LANES_ACROSS of its matrices */
    int64_t lane_pitch, width; /* of the rows of such a matrix */
} Footprint;

/* A tile's moves of one operand. The length counts bytes. */
typedef struct {
    int64_t count, length;
} TileBursts;

/* `lanes` is the padded size of the last dimension, and matters only if `strip_dim` is NO_DIM. */
TileShape vector_shape(int rank, const int64_t *size, int strip_dim, int64_t lanes);
int64_t vector_padded_lanes(const VectorProblem *problem, int64_t size);
TileShape vector_tiling_shape(const VectorProblem *problem, const VectorTiling *tiling);
Footprint vector_footprint(const Chip *chip, const Domain *domain, const Operand *operand,
                           const TileShape *shape, bool is_stored);
/* Whether the strips lie on so few bank groups that a copy to an odd pitch pays for itself. */
bool vector_strips_collide(const Operand *operand, const Footprint *f);
/* The length of a run, which the domain's edge may cut short. */
int64_t vector_run_elements(const Footprint *f, const Domain *domain, const TileShape *shape);
TileBursts vector_bursts(const Domain *domain, const Operand *operand, const TileShape *shape,
                         const Footprint *f);
/* Whether the output's runs may not be filled up to whole blocks. */
bool vector_stores_exactly(const VectorProblem *problem, const Footprint *f,
                           const TileShape *shape);
/* Which of `dims` has the shortest stride, or NO_DIM if there are none. */
int vector_innermost(const Operand *operand, unsigned dims);
/* Whether a load should take along the gap between a run and the next step of `dim`. */
bool vector_bridges(const Chip *chip, const Operand *operand, int64_t run, int dim);

/* ---- Estimates (estimate.c) ---- */

/* How a kernel that takes its reductions in chunks uses one term of its formula; see sweeps.c. */
typedef struct {
    bool varies;      /* along the reduced dimensions, so each chunk has a value of its own */
    bool is_kept;     /* its first sweep leaves it in UB for the others */
    int room;         /* if it is kept, the first term to be kept in the same room */
    uint64_t used_in; /* a bit for each sweep that needs its value */
    int finished_in;  /* for a reduction, or a result that varies: its sweep. Otherwise NO_SWEEP */
} TermUse;

enum {
    NO_SWEEP = -1,
    MOST_SWEEPS = 64,
};

typedef struct {
    int count;
    bool keeps; /* any term */
    TermUse *terms;
} Sweeps;

/* The sweeps for chunks of `size`. With NULL, nothing is kept. */
Sweeps vector_sweeps(Arena *arena, const Chip *chip, const VectorProblem *problem,
                     const int64_t *size, int64_t buffers);
/* In how many sweeps a term is computed or loaded. */
int vector_times_computed(const TermUse *use);
/* A side result is stored as the output of a problem that ends at its operand. */
VectorProblem vector_ending_at(const VectorProblem *problem, int operand);
/* The elements that are reduced into each result. */
int64_t vector_reduced_elements(const Domain *domain);
/* Roughly the cycles for each repeat of a term, bank conflicts included. */
double vector_term_passes(const Term *term);
FallbackCost vector_term_fallback(const Chip *chip, const VectorProblem *problem, const Term *term);
FallbackCost vector_operand_fallback(const Chip *chip, const VectorProblem *problem, int index);

/* What one tile costs, whatever the number of cores. */
typedef struct {
    Memory memory;
    double first;  /* cycles from the launch to the first tile's last store */
    double period; /* cycles for each tile after that */
    double tail;   /* the part of `first` that follows the loads */
    int64_t tiles, chunks, sweeps;
    int64_t slot_bytes, transposed_bytes; /* the least UB for each slot, and beside the slots */
    bool shares_lines; /* many bursts of a large input have parts of the same line */
    double same_lines; /* each other core adds this to a chunk's wait for lines that all load */
    SharedBytes shared;
} VectorCost;

VectorCost vector_cost(const KernelRequest *request, const VectorProblem *problem,
                       const VectorTiling *tiling);
int64_t vector_estimate(const VectorCost *cost, int64_t cores);
double vector_total_bytes(const VectorProblem *problem);
/* Whether the formula is long enough for one buffer to hide its moves. */
bool vector_frees_buffers_early(const VectorProblem *problem);

#endif
