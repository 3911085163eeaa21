/* A scout runs ahead of a core, through the part of its code that decides what work it does. It
 * keeps no time. It finds the addresses of each wave's transfers, and a signature of its work. */
#ifndef SIM_FAST_SCOUT_H
#define SIM_FAST_SCOUT_H

#include "sim/fast/footprint.h"

typedef uint64_t RegisterSet;

/* A loop that has transfers, and that ends with "add counter, counter, step" and
 * "blt counter, bound". */
typedef struct {
    int first, last; /* instructions of the original code */
    int counter;
    int64_t step;
    RegisterSet spliced; /* the registers that a skip must take from the scout */
    bool can_skip;
    bool can_leap; /* a later trip's work depends on nothing but its counter */
} Loop;

/* The last pattern of a transfer, and the operands that gave it. */
typedef struct {
    bool is_known;
    Pipe pipe;
    const Pattern *pattern; /* NULL when it moves nothing */
    int64_t keys[ISA_MAX_OPERANDS + 1];
} KnownPattern;

/* The program slice of a Code: the instructions that reach a branch, a size, or an address in GM.
 * Two more registers sum up the instructions that were left out. */
typedef struct {
    Op *ops;
    KnownPattern *patterns; /* by Op */
    VEC(Loop) loops;        /* an OP_TRIP's `argument` is its index here */
    Map resolved;           /* KnownPatterns, by their Op and operands */
} Slice;

/* slice.c. `ops` are the Code's own, and `salt` tells its flags from those of other code. Returns
 * NULL if the code has no such loop. */
Slice *slice_create(Arena *arena, const Code *code, const Op *ops, uint64_t salt);

typedef struct {
    int64_t address;
    const Pattern *pattern;
    Pipe pipe;
} Touch;

typedef struct {
    Core core; /* only its code, registers and block are used */
    Slice *slice;
    const Loop *loop; /* the main loop */

    /* Its latest wave. */
    VEC(Touch) touches;
    uint64_t
        signature; /* equal for waves that do the same work, but for the sizes of their transfers */
    uint64_t balance; /* 0 if it takes every flag and signal that it gives */
    int64_t bytes;
    int64_t trips_left;
    int warmed; /* how many of the touches have been warmed */
} Scout;

/* Puts the scout at the start of a block. */
void scout_start(Scout *scout, TaskInstance *instance, Slice *slice, int64_t block,
                 int64_t subblock);

typedef struct {
    int64_t least, least_if_restarted, most;
} TripRange;

/* Runs a new scout ahead, to find the largest loop whose trips are in the range. Returns NULL if
 * there is none, and otherwise sets `trips`. */
const Loop *scout_find_loop(Device *device, Scout *scout, TripRange range, int64_t *trips);
/* Runs to the end of the main loop's next trip. False if the code ends or fails before that. */
bool scout_wave(Device *device, Scout *scout);
/* Whether its code ends before another trip of the main loop. The scout stays where it is. */
bool scout_has_ended(Device *device, const Scout *scout);
/* Whether the counter is all that a later trip needs. */
bool scout_can_leap(const Scout *scout);
void scout_leap(Scout *scout, int64_t trips);

#endif
