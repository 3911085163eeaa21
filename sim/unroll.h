/* Inner loops, unrolled for the values that steer them. The scalar unit issues an unrolled loop's
 * Uops without working out their operands again. Every instruction still takes its cycle, so no
 * result depends on which loops were unrolled. */
#ifndef SIM_UNROLL_H
#define SIM_UNROLL_H

#include "sim/decode.h"

/* A register's value as the loop was entered, plus a constant. */
typedef struct {
    int base;
    int64_t offset;
} Affine;

static inline int64_t affine_value(Affine affine, const int64_t *registers) {
    return (int64_t)((uint64_t)registers[affine.base] + (uint64_t)affine.offset);
}

typedef struct {
    const Uop *uop; /* NULL in the last step, which leaves the loop */
    Op *op;         /* the Uop's, or the first after the loop */
    int arithmetic; /* the one-cycle instructions that come before it */
    Affine address; /* of a transfer */
} UnrolledStep;

typedef struct {
    int target;
    Affine value;
} LoopResult;

typedef struct {
    VEC(UnrolledStep) steps;
    VEC(LoopResult) results;
    VEC(Tally) tallies; /* of all its Uops together */
    int length;         /* in instructions */
} Unrolled;

typedef struct LoopHead {
    Op *op, *last;
    uint8_t opcode;    /* the op's own, while OP_LOOP takes its place */
    uint64_t steering; /* a bit for each register that has been seen to steer the loop */
    int64_t trips;     /* how often a core has come to it */
    int64_t gain;      /* the host's work that unrolling has saved, in instructions interpreted */
    Map unrolled;      /* by the values of those registers */
} LoopHead;

typedef struct {
    Arena arena; /* holds what was unrolled since the last unroller_stop */
    Arena uops;  /* those that the decoder has dropped meanwhile */
    VEC(LoopHead *) heads;
    int step_count;
    bool is_open; /* it may unroll more, since the decoder still has the Uops that it used */
} Unroller;

/* Marks the heads of the code's loops with OP_LOOP, unless unrolling them has not paid. */
void unroller_start(Unroller *unroller, Decoder *decoder, Op *ops);
/* Removes the marks, and forgets what was unrolled. No core may be in an unrolled loop. */
void unroller_stop(Unroller *unroller);
/* Takes the arena of Uops that the decoder has dropped, and frees it once no loop can need them. */
void unroller_take_uops(Unroller *unroller, Arena uops);

#endif
