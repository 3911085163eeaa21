/* The race checker's state, which is built on vector clocks.
 *
 * An actor is one block on one core. Each of its pipes numbers its instructions from 1, and has a
 * clock with a count for each pipe: how many of that pipe's instructions are known to be complete.
 * Knowledge of other actors (peers) arrives only in signals. So a clock needs just one more count,
 * of the signals taken, by which the actor's history of each peer is looked up. */
#ifndef SIM_CHECK_STATE_H
#define SIM_CHECK_STATE_H

#include "sim/check/check.h"

enum {
    CLOCK_SIGNALS = PIPE_COUNT, /* how many signals the actor had taken */
    CLOCK_PARTS,
};

typedef struct {
    uint32_t part[CLOCK_PARTS];
} Clock;

static inline void clock_join(Clock *restrict clock, const Clock *restrict other) {
    for (int i = 0; i < CLOCK_PARTS; i++)
        clock->part[i] = other->part[i] > clock->part[i] ? other->part[i] : clock->part[i];
}

typedef struct Actor Actor;
typedef struct TaskState TaskState;

/* What an actor knew of a peer from some signal on. */
typedef struct {
    uint32_t signals; /* the actor's CLOCK_SIGNALS when it learnt this */
    Clock clock;
} PeerClock;

typedef struct {
    const Actor *actor;
    VEC(PeerClock) history;
} Peer;

struct Actor {
    TaskState *task;
    int core;
    int64_t block;
    VEC(Peer) peers;
};

/* One executed instruction, or an AI CPU task. */
typedef struct {
    const Actor *actor;
    const Insn *source; /* NULL for an AI CPU task */
    int index;
    Pipe pipe;
    uint32_t time;   /* its number in its pipe */
    uint32_t serial; /* its place in the order of issue */
} Event;

typedef struct {
    Event event;
    int64_t end;
    Access access;
} Touch;

typedef VEC(Touch) Touches;

typedef struct {
    Touch touch;
    Clock clock;
} GmTouch;

typedef VEC(int) Tickets; /* by stream: one more than the last ticket known to have ended */

struct TaskState {
    Arena arena;
    const Program *program;
    const Task *task;
    int ticket;
    Tickets follows;
    bool is_kept; /* for tasks of other streams to be compared with */
    bool has_ended;
    VEC(GmTouch) touches;
    ByteRange touched, written; /* hulls */
    bool polls;
    Map stores; /* if it polls: by address, what the last scalar store there carries */
};

typedef struct {
    Clock clock; /* the scalar unit's */
    uint32_t serial;
} Issue;

typedef struct {
    Clock clock;
    uint32_t count;
    VEC(Issue) queue;
    int head;
    Touches reads[SPACE_COUNT], writes[SPACE_COUNT]; /* of scratchpads, oldest first */
} PipeState;

typedef struct {
    bool is_up;
    Clock clock;
    Event set;
    uint32_t wait_time; /* of the last wait, in its pipe */
} FlagState;

/* The last flip of a fractal's unit flag. */
typedef struct {
    Pipe pipe;
    uint32_t time;
    Clock clock;
} Flip;

/* What a signal carries: the clock of each actor that its senders knew of. */
typedef struct {
    const Actor *actor;
    Clock clock;
} ActorClock;

typedef VEC(ActorClock) Message;

typedef struct {
    VEC(Message) messages;
    int head;
} Mailbox;

typedef struct {
    Actor *actor;
    int ticket;
    uint32_t serial;
    PipeState pipes[PIPE_COUNT];
    /* What the block's other cores have written to this core's scratchpad, a log for each. */
    Touches delivered[MOST_DELIVERIES];
    FlagState *flags;
    Event first_set, second_set; /* of a flag that was set twice, if they have an actor */
    VEC(Flip) flips;
    bool has_flipped;
    uint32_t drained; /* the cube knows that this many Fixpipe moves have left L0C */
    Mailbox sent[SIGNAL_MODES][SIGNAL_IDS];
    Mailbox received[SIGNAL_IDS];
} CoreState;

struct Checker {
    Arena *arena;
    Arena scratch;
    const Chip *chip;
    CoreState **cores;
    VEC(TaskState *) tasks; /* by ticket */
    VEC(Tickets) streams;   /* by stream: the tasks that its next task follows */
    const Program *surveyed;
    bool many_streams;
};

/* The pipe's clock as it will be once its work so far is complete. */
static inline Clock clock_when_done(const CoreState *core, Pipe pipe) {
    Clock clock = core->pipes[pipe].clock;
    clock.part[pipe] = core->pipes[pipe].count;
    return clock;
}

/* scratchpads.c */
bool scratchpad_touch(Checker *checker, CoreState *core, const Touch *touch, Error *error);
/* The same for a write by `core` into the scratchpad of another. */
bool scratchpad_deliver(Checker *checker, const CoreState *core, CoreState *owner,
                        const Touch *touch, Error *error);
void unit_flag_pass(Checker *checker, CoreState *core, const Event *event, const Insn *insn,
                    const Access *accesses, int count);

/* signals.c */
void signals_send(CoreState *core, Pipe pipe, int mode, int id);
void signals_deliver(CoreState *receiver, CoreState *sender, int mode, int id, bool first,
                     bool last);
void signals_take(CoreState *core, int id);
/* A load that the next instruction branches back to is a poll. Scalar stores signal to polls. */
bool signals_is_poll(const Code *code, const Insn *insn);
void signals_store(CoreState *core, int64_t address);
void signals_poll(CoreState *core, int64_t address);
/* How many instructions of a pipe of `other` are complete, as far as `actor` knows. */
uint32_t actor_known_time(const Actor *actor, const Clock *clock, const Actor *other, Pipe pipe);
/* Whether `event` is complete, as far as `actor` knows with this clock. They share a task. */
bool actor_knows(const Actor *actor, const Clock *clock, const Event *event);

/* global.c */
bool global_touch(Checker *checker, const Touch *touch, const Clock *clock, Error *error);
void global_touch_arguments(TaskState *task);
/* Compares a task that has ended with itself, and with those that it does not follow. */
bool global_check(Checker *checker, TaskState *task, Error *error);

/* findings.c: each fills in `error` and returns false. */
bool report_race(Checker *checker, const Touch *a, const Touch *b, Error *error);
bool report_stray_write(Checker *checker, const Touch *touch, Error *error);
bool report_second_set(Checker *checker, const Event *first, const Event *second, Error *error);
bool report_left_set(Checker *checker, const Event *set, Error *error);

#endif
