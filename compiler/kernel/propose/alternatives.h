/* Choosing among the implementations of a subgraph: propose, cost, choose.
 *
 * Each row of alternatives.def that matches the subgraph builds a proposal of its own, and the
 * cheapest is adopted. A row may hand parts of its subgraph to a smaller scope, so choices nest. To
 * add an alternative, write its two functions in any file of this folder and add its row. */
#ifndef COMPILER_KERNEL_PROPOSE_ALTERNATIVES_H
#define COMPILER_KERNEL_PROPOSE_ALTERNATIVES_H

#include "compiler/kernel/propose/planner.h"

/* The kinds of subgraph, from the largest to the smallest. */
typedef enum {
    SCOPE_ATTENTION, /* two products with a softmax between them */
    SCOPE_ATTENTION_GRADIENT,
    SCOPE_CLUSTER, /* groups that could be one vector kernel with several results */
    SCOPE_CHAIN,   /* a cube group, and the cube group that makes its left operand */
    SCOPE_FORM,    /* a group whose anchor may be restated; see restate.h */
    SCOPE_GROUP,   /* a group that can be cut into smaller groups */
    SCOPE_KERNEL,  /* a group that is to stay whole */
    SCOPE_INDEX,   /* a gather or a scatter */
    SCOPE_SORT,
    SCOPE_PACKING, /* a copy of short, padded rows to a dense tensor, where strips do not fit UB */
    /* From here on, the subgraph is one primitive whose rows may differ in its layout. */
    SCOPE_EXTREME,
    SCOPE_SCAN,
    SCOPE_RESAMPLE,
    SCOPE_CORRELATION,
    SCOPE_CONCAT, /* with any frames inside it; see frame.c */
} Scope;

/* How a convolution or a pool differs from its usual form. */
typedef enum {
    FORM_PLAIN = 1,     /* not at all: one kernel takes the primitive as it is */
    FORM_ON_CUBE = 2,   /* a depthwise convolution or a sum pool, with block-diagonal filters */
    FORM_ON_VECTOR = 4, /* narrow groups, as a sum of depthwise convolutions */
    FORM_FOLDED = 8,    /* the batch joins the channels */
    FORM_UNSPLIT = 16,  /* more groups are merged, so that none is left for a second kernel */
    FORM_PADDED = 32,   /* groups of zeros are added, to the same end */
} WindowForm;

/* The kernels that a product has beside its own. */
typedef struct {
    bool pads[2];     /* by operand: a copy to a pitch of whole L2 lines comes first */
    int64_t partials; /* unless 0, K is cut into this many shares, and a vector kernel adds them */
} CubeVariant;

/* A subgraph, as one row sees it. */
typedef struct Match Match;
struct Match {
    const Node *node; /* the log and --schedule know the subgraph by this node's name */
    const Group *group;
    const Group *feeder; /* the first group of a chain */
    const Attention *attention;
    const Cluster *cluster;
    const Prim *prim; /* from SCOPE_INDEX on */
    /* The two sides of a packing. */
    const Placement *source;
    const Target *target;
    Schedule forced; /* on the one kernel that would compute all of the subgraph */
    int variant;
    CubeVariant cube; /* set by the row's matcher */

    /* The cheapest row so far, or NULL. A matcher is asked once before any row is costed, and again
     * when its turn comes, so that it can build on that row or withdraw. */
    const Match *best;
    int64_t cycles; /* set once the row has been costed */
};

typedef enum {
    FIT_NONE,
    FIT_COMPETES,
    FIT_FORBIDDEN, /* by a forced schedule */
    FIT_DEMANDED,  /* likewise: the row wins whatever it costs */
} Fit;

typedef Fit Matcher(const Planner *p, Match *match);
typedef bool Proposer(Planner *p, const Match *match);

#define ALTERNATIVE(scope, name, matches, proposes, variant)                                       \
    Matcher matches;                                                                               \
    Proposer proposes;
#define BASELINE ALTERNATIVE
/* NOLINTBEGIN(readability-redundant-declaration): rows share functions. */
#include "compiler/kernel/propose/alternatives.def"
/* NOLINTEND(readability-redundant-declaration) */
#undef ALTERNATIVE
#undef BASELINE

/* Adds the cheapest implementation of `subject` to the planner's proposal. */
bool propose_cheapest(Planner *p, Scope scope, const Match *subject);
/* What `propose` would add to the planner's proposal, which stays as it is. NULL if it fails. */
Proposal *propose_aside(const Planner *p, Proposer *propose, const Match *match);
/* Adds a line to the log of --verbose, if there is one. */
void alternatives_log(Planner *p, const char *name, const Node *node, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* ---- close_calls.c ---- */

/* Whether a rival's estimate is too near the leader's to rule it out. */
bool close_call_includes(int64_t leader, int64_t rival);
/* Notes a close call that this proposal leads, and returns whether to simulate its rivals. */
bool close_call_matters(const Planner *p, Scope scope, const Proposal *leader);
/* The simulated cycles of a proposal and of what it defers, or 0 if they are too long. */
int64_t close_call_cycles(const Planner *p, const Proposal *proposal);

/* Whether one kernel on the anchor's usual unit can take it as it is. */
bool form_is_plain(const Planner *p, const Prim *anchor);

/* Whether a concatenation is planned later, with the frame around it. */
bool frame_waits(const Planner *p, const Prim *concat);
/* The primitive for the positions of a sort's keys, or NULL if nothing uses them. */
const Prim *sort_positions(const Planner *p, const Prim *sort);

/* Why two groups cannot be a chain, whatever their sizes; or NULL. */
const char *chain_obstacle(const Planner *p, const Group *feeder, const Group *group);

/* The ways in which a merge sort may depart from its plain form. */
typedef enum {
    SORT_IN_PAIRS = 1,      /* the first round's lists are merged two at a time, by merge path */
    SORT_SHORT_WINDOWS = 2, /* the first round takes one step fewer */
} SortForm;

bool sort_suits_vector_unit(const Planner *p, const Prim *sort);

#endif
