/* The graph level's IR: an ONNX model in memory, with its functions inlined and each operator in
 * its form of opset 18 or later. It is in SSA form, since each value has at most one producer.
 * Everything lives in the graph's arena. */
#ifndef COMPILER_GRAPH_GRAPH_H
#define COMPILER_GRAPH_GRAPH_H

#include "base/hostops/recipe.h"
#include "base/map.h"

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Operator Operator;
typedef struct Directives Directives;
typedef struct Value Value;
typedef VEC(Value *) Values;

struct Value {
    const char *name;
    int id; /* below the graph's value_count: an index for side tables */
    DType type;
    Shape shape;            /* static once shapes are inferred */
    unsigned counted_axes;  /* a bit for each axis that data decide; `shape` has its upper bound */
    Node *producer;         /* NULL for an input or a constant */
    const Recipe *constant; /* NULL unless known at compile time */
    bool is_working;        /* an intermediate of a .vk kernel, never narrowed from float32 */
    bool has_4_bits;        /* its elements are bytes, but would fit in int4 or uint4 */
    bool is_wide;           /* mixed precision keeps it in float32 */
    bool is_trained;        /* an input that is a weight of a training step */

    /* Only the front ends and the passes use the remaining fields. */
    const void *known;   /* the elements, if they are in memory or shape inference found them */
    const Values *items; /* during the import: the tensors of an ONNX sequence */
    Value *probes;       /* during the import: see compiler/front/onnx/bounds.c; or NULL */
    bool holds_extents;  /* during the import: each element is a constant or a count */
    int uses;            /* during a pass: an upper bound on the number of uses */
    bool is_output;      /* during a pass: the graph returns this value */
    Value *replacement;  /* during a pass: the value that later nodes use instead */
    /* For saving an input or output with symbolic axes, or NULL. Each entry is the axis's symbol,
     * "" if it varies without a symbol, or NULL if it is fixed. */
    const char **open_axes;
};

typedef VEC(const Node *) Nodes;

/* The subgraphs of an If or a Loop. The node's inputs are ONNX's, followed by the values that the
 * bodies capture from outside, and each body has an input for each of them. A loop's body returns
 * its condition first, and passes the condition through if the node has none. An If without outputs
 * only checks at run time that the assumed branch is taken. */
typedef struct {
    int body_count;
    Graph *bodies[2]; /* then and else, or the loop's */
    int carried;      /* how many values go from trip to trip */
    int64_t assumed;  /* the assumed count of trips; for an If, 1 means the then-branch */
    bool is_fixed;    /* later shapes depend on `assumed` */
} Control;

struct Node {
    const char *name; /* unique and never empty */
    HostOp op;
    Values inputs;  /* NULL for an omitted input */
    Values outputs; /* NULL for an omitted output */
    /* Nodes of the imported model that were folded into this one. */
    Nodes absorbed;
    const Operator *row;     /* in the operator table */
    bool is_kept;            /* no pass may remove or change it */
    bool is_wide;            /* mixed precision has it compute on float32 operands */
    bool has_sparse_weights; /* at most two of every four weights along K are not zero */
    bool has_run_time_shape; /* an operand that decides a shape is computed from counts */
    bool has_counts;         /* that holds, or an operand or a result has counted axes */
    /* From the schedule part of a .vk kernel. */
    const Directives *directives; /* or NULL */
    bool ends_kernel;             /* its result goes to GM */
    bool stays_fused;             /* though it is kept, its result need not reach GM */
    Control *control;             /* of an If or a Loop */
    Nodes after; /* control dependencies: nodes that must end before this node starts */
};

static inline bool node_is(const Node *node, OperatorKind kind) {
    return node && node->op.kind == kind;
}

struct Graph {
    Arena *arena;
    const char *name;
    Values inputs; /* without initialisers */
    Values outputs;
    VEC(Node *) nodes; /* producers before consumers */
    int value_count;
    Map node_names;
    bool has_open_axes;
    /* In a training step, so many of the last outputs are the next values of the last inputs. */
    int updated_inputs;
};

#endif
