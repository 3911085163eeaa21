/* Fusion finds groups: the largest sets of primitives that could share a kernel. Whether they do is
 * decided later, by cost.
 *
 * A group is a formula of maps and reductions, perhaps after an anchor: one product, convolution or
 * window. Only the group's result is used outside it, so groups can run in the order of their
 * results. Groups that pass values to one another may form a cluster (see clusters.c), which could
 * be one kernel with several results. */
#ifndef COMPILER_KERNEL_FUSE_FUSE_H
#define COMPILER_KERNEL_FUSE_FUSE_H

#include "compiler/kernel/problem/attention_gradient.h"
#include "compiler/vendor/rules.h"

/* A product, convolution or window, with the steps that the cube itself applies to its sums. */
typedef struct {
    Prim *prim; /* NULL when the group has none */
    Prim *bias; /* a constant for the bias table, or NULL */
    bool has_relu;
    Prim *scale; /* a constant by which integer sums are scaled as they leave L0C, or NULL */
    int zero_point;
    Prim *value; /* the result after all these steps */
} Anchor;

typedef struct {
    Prim *result;
    Anchor anchor;
    Prims members;         /* the maps and reduces of its formula, in order */
    Shape domain;          /* the shape over which the formula runs, before any reduction */
    unsigned reduced_axes; /* of the domain */
    Prims side_results;    /* of a joined cluster: the other members that are used outside it */
    Prim *second_product;  /* in attention's backward pass, a second value from the cube */
} Group;

/* The node that a group's kernel is named after. */
static inline const Node *group_node(const Group *group) {
    return (group->anchor.prim ? group->anchor.prim : group->result)->node;
}

static inline bool group_is_on_cube(const Group *group) {
    return group->anchor.prim && prim_is_contraction(group->anchor.prim);
}

typedef struct {
    Prim *prim;
    double scale;
    int value; /* these two are as in GradientProduct */
    bool is_transposed;
} ScaledProduct;

/* The products of attention's backward pass; see GradientProblem. */
typedef struct {
    int product_count, sum_count;
    ScaledProduct products[GRADIENT_PRODUCTS], sums[GRADIENT_SUMS];
} AttentionGradient;

/* softmax(f(Q x K)) x V, whichever operators it was written with. */
typedef struct {
    Prim *scores; /* the first product */
    Prim *result; /* the second */
    Prim *queries, *keys, *values;
    bool has_digits;  /* all three are bytes, and a row of queries is its two digits side by side */
    Prim *lengths;    /* integers: how many keys each sequence has; or NULL */
    Prim *gathers[2]; /* whose views the keys and the values are, if one list serves both */
    double scale; /* of the scores, times any scale that was taken off the queries and the keys */
    /* What happens between the scale and the softmax. Its anchor's value stands for the scores. */
    Group formula;
    bool is_causal; /* a query sees no key beyond its own position plus `causal_offset` */
    int64_t causal_offset;
    bool ends_at_length; /* that offset is for a full sequence, and a shorter one has less */
    Prim **mask;         /* the operand that holds the causal mask, or NULL */
    bool zeroes_nan;     /* a row that sees no key gives zeros */
    Prims parts;         /* all that one kernel would replace, in order */
    Prim *peak, *total;  /* of each row, in the softmax */
    bool has_statistics; /* those two are used later, by a backward pass */
    /* If not NULL, this is a backward pass. It then has only a formula, a causal mask and parts,
     * and both `scores` and `result` are the last of those. */
    const AttentionGradient *gradient;
} Attention;

typedef struct {
    VEC(const Group *) parts; /* in the order of their results; the last has no anchor */
    Prims stored;             /* the parts' results that are used outside the cluster */
} Cluster;

static inline const Prim *cluster_last_result(const Cluster *cluster) {
    return cluster->parts.items[cluster->parts.count - 1]->result;
}

/* Each table is indexed by a prim's id. */
typedef struct {
    Prims *consumers; /* the live consumers, once for each use */
    bool *is_live;
    bool *is_output;
    Group **group;
    /* The attention that a prim is part of, or NULL. Such a prim has a group too, in case the
     * attention is not fused. */
    const Attention **attention;
    const Cluster **cluster; /* for the result of a group that is part of one */
} Fusion;

typedef struct {
    bool within_nodes; /* only primitives of one operator are fused */
    bool finds_attention;
    bool finds_clusters;
} FuseOptions;

Fusion fuse(Arena *arena, const PrimGraph *g, const Chip *chip, FuseOptions options);
/* Whether the chip has a bias table that is large enough to use. */
bool fuse_has_bias_table(const Chip *chip);
/* Whether the Fixpipe can scale each column of the sums. */
bool fuse_has_scale_table(const Chip *chip);
/* Ends the kernels on both sides of each ReLU, its gradient, and each residual sum. */
void fuse_isolate_for_training(const PrimGraph *g);
/* Call this before `fuse`. With `spares_attention`, no rewrite hides an attention from it. */
void fuse_prepare(PrimGraph *g, const Chip *chip, const CompileOptions *options,
                  bool spares_attention);
/* One group for the parts that have no anchor, and if asked for the others' epilogues too. */
Group fuse_cluster(Arena *arena, const Cluster *cluster, bool takes_epilogues);
/* Cuts a group without an anchor between its operators. Gives, for each member, the part whose
 * result it is, or NULL. */
const Group **fuse_by_operator(Arena *arena, const Group *group);
/* A group for one map or reduce. */
Group fuse_alone(Arena *arena, Prim *prim);

/* The id of the last prim of the kernel that would compute this one. */
int fusion_due_at(const Fusion *fusion, const Prim *prim);
/* The only use of a prim that is not an output of the model, or NULL. */
Prim *fusion_sole_consumer(const Fusion *fusion, const Prim *prim);
/* The prim for one output of an AI CPU operator, or NULL if nothing uses that output. */
const Prim *fusion_host_result(const Fusion *fusion, const Prim *host, int index);
/* Adds a prim to a list that is in the order of the graph, unless it is there already. */
void prims_insert(Arena *arena, Prims *prims, Prim *prim);
/* The first place of a prim in a list, or -1. */
int prims_find(const Prims *prims, const Prim *prim);

static inline bool prims_contain(const Prims *prims, const Prim *prim) {
    return prims_find(prims, prim) >= 0;
}

#endif
