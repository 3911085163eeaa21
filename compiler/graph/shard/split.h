/* The splitter divides a graph among one group of chips. Each kind of parallelism is one split, and
 * differs only in the choices that it makes first: which values are held in pieces, and which
 * results are sums over the chips. The splitter then works out what else follows, as GSPMD does. */
#ifndef COMPILER_GRAPH_SHARD_SPLIT_H
#define COMPILER_GRAPH_SHARD_SPLIT_H

#include "compiler/graph/ops/rules.h"
#include "compiler/graph/shard/shard.h"

/* A zeroed AxisCut stands for the whole value. */
static inline bool is_cut(AxisCut cut) {
    return cut.group.size > 1;
}

static inline Shape shape_of_form(const Value *value, AxisCut cut) {
    return is_cut(cut) ? cut_shape(cut, value->shape) : value->shape;
}

bool cuts_equal(AxisCut a, AxisCut b);

/* One way to compute a node on each chip: the piece of each operand, and of each result. */
typedef struct {
    AxisCut *inputs, *outputs;
    bool is_partial; /* the chips' first results add up to the node's */
} NodeCuts;

/* ---- axes.c: how a cut passes through each operator ---- */

NodeCuts *node_cuts_whole(Arena *arena, const Node *node);
/* These give NULL if the operator mixes the elements along that axis, or an extent does not divide.
 */
NodeCuts *node_cuts_from_input(Arena *arena, const Node *node, int input, AxisCut cut);
NodeCuts *node_cuts_from_output(Arena *arena, const Node *node, int output, AxisCut cut);
/* Restates the attributes and the operands that hold extents, for a copy that works on pieces. */
void node_fit_to_pieces(Graph *graph, Node *copy, const Node *original, const NodeCuts *cuts);

/* ---- split.c ---- */

typedef struct Demand Demand;

/* The choices for one value. */
typedef struct {
    AxisCut home;     /* the piece in which it is held, unless a user needs another form */
    NodeCuts *cuts;   /* how its producer computes it in that form, or as a partial sum; or NULL */
    bool stays_whole; /* its producer never works on pieces */
    bool is_marked;   /* for the policy's own use */

    int uses;
    bool is_summable; /* the chips can hold partial sums of it */
    VEC(Demand *) demands;
} ValueSplit;

typedef struct Splitter Splitter;
struct Splitter {
    Arena *arena;
    Arena scratch;
    const ChipGraph *from;
    ChipGraph to;
    ChipGroup group;
    ValueSplit *values;   /* by id */
    AxisCut *output_cuts; /* the form of each output */
    /* The outputs after the first take the piece in which the graph uses them, if it uses any. */
    bool outputs_follow_uses;
    /* If set, this sees each new node before it is appended, and may add others. If it appends the
     * node itself, it returns the value that stands for the first result, and otherwise NULL. */
    Value *(*adapt)(Splitter *s, Node *copy, const Node *original);
    void *policy;

    Map cuttable;
    /* The first node that needed the whole of a value that is held in pieces, or NULL. */
    const Node *mixer;
};

Splitter splitter_start(Arena *arena, const ChipGraph *from, ChipGroup group);
/* Whether that piece can be computed from pieces of inputs and constants alone. */
bool splitter_can_cut(Splitter *s, const Value *value, AxisCut cut);
/* Builds the graph that the choices imply, and frees the splitter's scratch. */
ChipGraph splitter_finish(Splitter *s);

/* Whether it is a constant or a trained input, as it is or in another type or arrangement. */
bool value_is_weight(const Value *value);

/* ---- nodes.c ---- */

/* Appends a node with one output like `like` but for its shape. It is named after `owner`. */
Value *shard_add_node(Graph *graph, const char *owner, OperatorKind kind, Value *const *inputs,
                      int count, const Value *like, Shape shape);
/* A value like `original` in another graph, with no producer. */
Value *shard_copy_value(Graph *graph, const Value *original, Shape shape);
/* A node like `original`, with room for its inputs and outputs. It is not appended. */
Node *shard_copy_node(Graph *graph, const Node *original);

/* Replaces a copied node's output by one of this graph's. */
Value *shard_set_output(Graph *graph, Node *copy, int index, Shape shape);
void shard_set_group(Graph *graph, Node *collective, ChipGroup group);

/* A constant's piece, or the whole of it. */
Value *shard_constant(Graph *graph, const Value *original, AxisCut cut);
/* These append the nodes that give another form of the model's value `like`. */
Value *shard_add_collective(Graph *graph, const Value *like, OperatorKind kind, Value *x,
                            ChipGroup group, int axis);
Value *shard_gather_pieces(Graph *graph, const Value *like, Value *piece, AxisCut cut);
Value *shard_exchange_pieces(Graph *graph, const Value *like, Value *piece, AxisCut held,
                             AxisCut wanted);
Value *shard_pick_piece(Graph *graph, const Value *like, Value *whole, AxisCut cut);

/* ---- The policies. Each replaces `shard` by its split. ---- */

/* data.c: divides the batch among the group. With `keeps_experts_whole`, the chips first gather
 * their tokens for each layer of experts. `mixer` is as in Splitter, and is only ever set. */
void split_batch(Arena *arena, ChipGraph *shard, ChipGroup group, bool keeps_experts_whole,
                 const Node **mixer);
/* Has all that follows from a value work on pieces, as far as this cut of it passes through. A
 * value that is held in other pieces stays so. */
void splitter_follow_cut(Splitter *s, const Value *value, AxisCut cut);
/* The first input whose values are not fixed, if it has an axis. */
const Value *graph_batch_input(const Graph *graph);

/* tensor.c */
/* The Gather from the largest table of weights, or NULL. */
const Node *graph_find_embedding(const Graph *graph);
bool split_tensors(Arena *arena, ChipGraph *shard, int tp, int ep, Error *error);

/* experts.c */
bool split_experts(Arena *arena, ChipGraph *shard, int ep, Error *error);
/* Whether the node multiplies by matrices that data pick from a stack of weights. */
bool node_is_expert_product(const Node *node);
/* By value id: whether it is the last such product of its layer. */
const bool *experts_find_last_products(Arena *scratch, const Graph *graph);

/* ---- pages.c ---- */

/* Whether it is a pool of pages into which the step has written its keys. */
bool value_is_pool(const ChipGraph *shard, const Value *value);
const Value *pages_fresh_keys(const Value *pool);
/* For the node that writes a pool. NULL if the cut is along another axis. */
NodeCuts *pages_cuts_by_heads(Arena *arena, const Node *write, AxisCut cut);
/* NULL unless the node writes or reads a pool. */
NodeCuts *pages_cuts_by_sequences(Splitter *s, const Node *node, AxisCut batch);
/* Follows the last split. `batch` is that of the whole model. */
void pages_make_indices_local(ChipGraph *shard, int64_t batch);

/* ---- step.c ---- */

enum {
    NO_WEIGHT = -1
};

/* The parts of a training step, but for its forward pass. */
typedef struct {
    const Graph *graph;
    int first_held; /* the inputs from here on are weights and state */
    Nodes backward, update;
    int *owner; /* by value id: the position of the weight that it belongs to, or NO_WEIGHT */
} TrainingStep;

/* Leaves the forward pass in `shard`, with the loss as its one output. */
bool step_take_apart(Arena *arena, ChipGraph *shard, TrainingStep *step, Error *error);

/* stages.c: divides the layers among the stages, and repeats each stage for each micro-batch.
 * `step` is NULL unless the model is trained. */
ChipGraph *split_stages(Arena *arena, const ChipGraph *shard, const TrainingStep *step,
                        Parallelism parallelism, Error *error);

/* order.c: reorders the graph's nodes from `first` on. */
void order_for_overlap(Graph *graph, int first);

#endif
