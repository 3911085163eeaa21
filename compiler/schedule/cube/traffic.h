/* What a cube schedule moves to and from GM. This is the first half of its estimate.
 *
 * A panel is all of K for one tile along M or N. In a round, every core works on one tile. The
 * panels that the cores read in the same round are the active panels. A cold line is a line that is
 * not in L2. */
#ifndef COMPILER_SCHEDULE_CUBE_TRAFFIC_H
#define COMPILER_SCHEDULE_CUBE_TRAFFIC_H

#include "compiler/schedule/cube/estimate.h"

/* Most misses in L2 fall in the first round, so it is estimated apart from the later rounds. */
enum {
    ROUND_FIRST,
    ROUND_LATER,
};

/* The arrays have an entry for each operand. */
typedef struct {
    double panel[2], matrix[2]; /* bytes of the lines that one panel, and one whole matrix, touch */
    double all[2];              /* bytes that come from DRAM */
    double active[2];           /* bytes of the panels that the cores read at the same time */
    double cold_share[2];       /* the share of the lines that come from DRAM at all */
    double sharers[2];          /* cores that read one panel at the same time */
    double written;             /* bytes of results, where a line that L2 loses counts again */
    bool fits;                  /* L2 has ample room for the active panels */
} CubeReuse;

/* What one load of an operand asks of the queues in L2 and DRAM. */
typedef struct {
    double line_cycles;  /* for which it holds up each other core that reads the same lines */
    double slice_cycles; /* for which it holds its group of slices, if it reaches only some */
    double slice_groups, channel_groups;
    bool runs_along_k; /* so that cores at the same place in K use the same groups */
} CubeConflicts;

typedef struct {
    const CubeModel *model;
    const Schedule *schedule;
    const CubeGeometry *g;
    int outer;        /* the side of the outer loop */
    int64_t tiles[2]; /* along M and N */

    /* These describe the busiest core. */
    int64_t cores;
    int64_t rounds;   /* how many tiles it computes */
    double side[2];   /* M and N of its average tile */
    double parts;     /* L0 tiles in the average tile */
    double reloads;   /* how often it loads a resident operand */
    Transfer load[2]; /* of a slice, or of all of a resident operand */
    CubeConflicts conflicts[2];
    Transfer store;  /* of a tile */
    double widening; /* the time of a slice of narrow weights in the vector unit; otherwise 0 */
    double new_line_slices[2]; /* the share of its slices that reach new lines */
    double leading_misses[2];  /* the share of its requests that miss, if it is the first to ask */

    /* These describe the whole chip. */
    CubeReuse reuse;
    double cold[2][2];        /* by round and operand: how likely its panels are to be in DRAM */
    SharedBytes each_load[2]; /* when every core loads a cold operand once */
    SharedBytes all;
    double displacement;   /* DRAM's work on write-backs, in lines, for each line that enters L2 */
    double bypassed_bytes; /* the part of DRAM's reads that displaces nothing from L2 */
} CubeTraffic;

CubeTraffic cube_traffic(const CubeModel *model, const Schedule *schedule, const CubeGeometry *g);

/* Needs only the tiles, cores and rounds of `t`. */
CubeReuse cube_reuse(const CubeTraffic *t);

#endif
