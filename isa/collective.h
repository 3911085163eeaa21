/* The steps in which the links carry out a collective, and what they cost. The compiler estimates
 * from a plan, and the simulator executes it. docs/parallel.md explains the algorithms.
 *
 * The buffer is one equal chunk for each member of the group. A member's number, and a chunk's, is
 * read as digits of mixed radix, and each phase works among the members that differ in one digit.
 * A flat algorithm has one digit, a hierarchy has two, and halving and doubling has binary ones. */
#ifndef ISA_COLLECTIVE_H
#define ISA_COLLECTIVE_H

#include "base/hostops/chips.h"
#include "isa/program.h"

enum {
    MOST_PHASES = 32 /* two for each binary digit of MOST_CHIPS, and some copies */
};

typedef enum {
    LINK_PACKAGE,
    LINK_NODE,
    LINK_NETWORK,
    LINK_NONE, /* a copy within the chip */
} LinkLevel;

typedef enum {
    PHASE_REDUCE_SCATTER, /* each member sums the chunks that have its own digit */
    PHASE_SCATTER,        /* the members that have the root's data hand those chunks out */
    PHASE_GATHER,         /* each member hands out the chunks that it has */
    PHASE_EXCHANGE,       /* a chunk's digit and its holder's change places */
    PHASE_REDUCE_ALL,     /* each member sums every member's whole buffer */
    PHASE_FAN_OUT,        /* the root hands out its whole buffer */
    PHASE_COPY,           /* to or from the staging buffer, or to another stage */
} PhaseKind;

typedef struct {
    PhaseKind kind;
    LinkLevel level;
    int radix, place; /* its digit is number / place % radix */
    bool is_ring;
    int steps;
    /* The rest describes each step, on the chip that sends the most. */
    int peers;
    int64_t bytes;        /* to all peers together */
    int64_t start_cycles; /* from the last member's arrival to the first byte */
    int64_t wire_cycles;
} Phase;

typedef struct {
    ChipGroup group;
    int root;
    int64_t chunk_elements;
    bool is_on_vector_cores;
    const char *inner, *outer; /* the algorithms' names; `outer` is NULL unless it is a hierarchy */
    int64_t launch_cycles, least_cycles;
    int phase_count;
    Phase phases[MOST_PHASES];
    int64_t cycles; /* if nothing else uses the links or the memory */
} CollectivePlan;

/* The quickest plan for an operand of this many elements, which cross the links in `type`. */
CollectivePlan collective_plan(const Chip *chip, const HostOp *op, int64_t elements, DType type);
/* The plan of a task for which task_is_on_links holds. */
CollectivePlan collective_plan_task(const Program *program, const Task *task);
/* Such as "mesh", or "mesh+ring" for a hierarchy. */
const char *collective_algorithm(Arena *arena, const CollectivePlan *plan);

/* No step that involves another chip starts in fewer cycles than this. */
int64_t collective_least_latency(const Chip *chip);
/* Checks a link task's group and tensors. */
bool collective_verify(const Program *program, const Task *task, Error *error);

#endif
