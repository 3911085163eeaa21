/* A schedule says how a kernel is computed: tiles, order, buffers and cores. */
#ifndef COMPILER_GRAPH_SCHEDULE_KEYS_H
#define COMPILER_GRAPH_SCHEDULE_KEYS_H

#include "base/error.h"
#include "base/shape.h"
#include "base/vec.h"

#include <stdint.h>

enum {
    /* The most slots that a buffer can have. */
    TILE_MAX_DEPTH = 4,
    /* A blocked axis adds one dimension, and a kernel may add one for its lanes. */
    TILE_MAX_DIMS = MAX_RANK + 2,
};

typedef enum {
    FAMILY_CUBE = 1,
    FAMILY_VECTOR = 2,
    FAMILY_ATTENTION = 4,
    FAMILY_ROWS = 8, /* gathers, scatters, sorts and scans, whose only key is `cores` */
} Family;

static inline bool family_uses_cube(Family family) {
    return family == FAMILY_CUBE || family == FAMILY_ATTENTION;
}

enum {
    TILE_M,
    TILE_N,
    TILE_K
};
/* Which way the outer loop over a product's tiles runs. */
enum {
    ORDER_MN = 1,
    ORDER_NM
};
/* The operand whose whole K stays in L1 from tile to tile. */
enum {
    RESIDENT_NONE = 1,
    RESIDENT_A,
    RESIDENT_B
};
enum {
    SWITCH_OFF = 1,
    SWITCH_ON
};

/* Zero leaves a choice to the compiler. */
typedef struct {
    int64_t l1[3];
    int64_t l0[3];
    int64_t block[2]; /* M and N of the results that a core takes at once, if not a single tile */
    int64_t order;
    int64_t swizzle; /* tiles of the outer loop that advance together */
    int64_t resident;
    int64_t splitk;   /* blocks that share a tile's K */
    int64_t streamk;  /* the cores take equal runs of all the tiles' slices of K */
    int64_t depth[2]; /* L1 buffers for A and for B, where they differ from `buffers` */
    int64_t preload;  /* each slice of K is requested before the one ahead of it is multiplied */
    int64_t stagger;  /* each block starts at another slice of K */
    int64_t unitflag;
    int64_t pad[2];      /* the operand is first copied to a pitch of whole lines */
    int64_t bypasses[2]; /* the operand is not kept in L2 */
    int64_t mixed;       /* a separated chip's vector cores do the epilogue in the same kernel */
    int64_t chain;       /* the kernel computes its own left operand, which stays in L1 */
    int64_t tile;        /* elements */
    int64_t bypass;
    int64_t strips;        /* each of 16 lanes takes a strip of the tile */
    int64_t queries, keys; /* of a tile of attention's scores */
    int64_t splits;        /* blocks that share a query's keys */
    int64_t overlap;       /* attention's stages overlap from one tile of queries to the next */
    int64_t buffers;
    int64_t cores;
} Schedule;

/* The slots that operand `side` has in L1, unless it is resident. */
static inline int64_t schedule_l1_depth(const Schedule *schedule, int side) {
    return schedule->depth[side] > 0 ? schedule->depth[side] : schedule->buffers;
}

/* Reads "KEY=VALUE ..." over what `schedule` holds. `families` gets those with all its keys. */
bool schedule_parse(const char *text, Schedule *schedule, unsigned *families, Error *error);
/* Sets one number of a key, which must exist: `position` counts from 0 in a key such as l1=MxNxK.
 * `families` gets the families that have the key. */
bool schedule_set(Schedule *schedule, const char *key, int position, int64_t number,
                  unsigned *families, Error *error);
const char *schedule_text(Arena *arena, const Schedule *schedule);
/* Adds to `schedule` the choices that only `other` makes. False if the two disagree on one. */
bool schedule_merge(Schedule *schedule, const Schedule *other);
bool schedule_is_open(const Schedule *schedule);
bool schedule_shares_k(const Schedule *schedule);
/* Whether a chain of two products could obey these keys. */
bool schedule_allows_chain(const Schedule *forced);

typedef VEC(Schedule) Schedules;

/* About `most` neighbours of a schedule, legal or not: first those that differ in one key, then a
 * seeded sample. The keys of `fixed` stay as they are. */
Schedules schedule_variations(Arena *arena, const Schedule *base, const Schedule *fixed, int most);

#endif
