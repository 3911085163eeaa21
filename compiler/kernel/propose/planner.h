/* The planner turns primitives into a plan: it groups them into kernels, and gives every value a
 * tensor and a layout in GM.
 *
 * It visits the primitives in order, so layouts flow forwards. The cube sets a layout, element-wise
 * kernels keep the layout that they are given, and views only change strides. A value is copied
 * when a consumer cannot read any copy that exists. Where a computation has several
 * implementations, alternatives.h picks one.
 *
 * A propose_ function adds kernels to the planner's current proposal. Any function here that
 * returns false has filled in the planner's error. */
#ifndef COMPILER_KERNEL_PROPOSE_PLANNER_H
#define COMPILER_KERNEL_PROPOSE_PLANNER_H

#include "base/text.h"
#include "compiler/kernel/fuse/fuse.h"
#include "compiler/kernel/plan/residency.h"
#include "compiler/kernel/plan/views.h"
#include "compiler/options.h"

/* Where one copy of a value lies in GM. */
typedef struct {
    int tensor;
    DType storage;
    View view;
    bool has_zero_padding; /* the unused lanes of a partly filled last block hold zeros */
} Placement;

/* The copies of one value. The first is the copy that its producer wrote. */
typedef VEC(Placement) Copies;

/* Where a kernel is to write, and what else it may overwrite. That matters on a chip without the
 * aligned copy, which stores only whole blocks. */
typedef struct {
    Placement place; /* its tensor is NO_TENSOR until target_allocate */
    int64_t span;    /* the elements to allocate */
    int64_t padding; /* rows may be filled up to a multiple of this many elements, unless 0 */
    bool owns_end;   /* the last block may be filled up */
    bool can_pad;    /* if its rows are ragged, the caller has a padded layout to offer instead */
    bool is_foreign; /* a caller chose the strides, and owns the gaps between the elements */
} Target;

typedef enum {
    TABLE_COPIES,    /* from a prim to its Copies */
    TABLE_CONCATS,   /* from a concatenation to the target that holds it */
    TABLE_CONSTANTS, /* from a recipe and a layout to the packed tensor */
    TABLE_NAMES,     /* from a kernel's name to how many kernels have wanted that name */
    TABLE_COUNT,
} ProposalTable;

/* A kernel as it was asked for, before it had a name or a schedule. */
typedef struct {
    PlanKernel kernel;     /* its task has the name that it wants */
    const Group *directed; /* what it computes, if directives apply to that; otherwise NULL */
} ProposedKernel;

/* A plan in the making, with what the planner has learnt while making it. The final proposal
 * becomes the model's plan. Every other extends a base without changing it, so rivals can share a
 * base, and a loser is simply dropped. The base must not change until one has been adopted. */
typedef struct Proposal Proposal;
struct Proposal {
    Arena *arena; /* for its own lists and tables, but not for what their entries point to */
    const Proposal *base; /* NULL for the final proposal */
    Plan plan;
    VEC(ProposedKernel) proposed; /* for the base to schedule again, if it adopts this proposal */
    int64_t cycles;               /* the sum of its own kernels' estimates */
    Map tables[TABLE_COUNT];      /* their values are never changed, only replaced */
    const Node *last_node;        /* the last node that it planned */
    const Proposal *deferred; /* kernels that count against it, but are planned later; or NULL */
    CompileLog log;
};

/* One --schedule option. */
typedef struct {
    const char *kernel; /* NULL if it is for every kernel that has its keys */
    const char *text;
    unsigned families;
    bool is_used;
} ScheduleRule;

/* The choices that estimates cannot be trusted with, since a rival is nearly as cheap. */
typedef struct {
    Map stakes; /* from such a choice to what all the choices like it cost */
    VEC(struct Stake *) list;
    int64_t greatest_stake;
    int64_t least_simulated; /* the stake from which the rivals are simulated; 0 for never */
    /* If simulation has overturned no choice by this position, it is asked no more. */
    int horizon;
    bool has_overturned;
    bool may_stop; /* there the planning may end, since it would only repeat the first plan */
} CloseCalls;

static inline bool close_calls_are_over(const CloseCalls *calls, int position) {
    return calls->least_simulated > 0 && !calls->has_overturned && position > calls->horizon;
}

/* A graph's plan by estimates alone, with its close calls noted. */
typedef struct {
    const PrimGraph *prims;
    Plan *plan;
    CloseCalls calls;
} FirstPlan;

/* What all proposals and all bodies of one compile have in common. */
typedef struct {
    Arena scratch;
    /* For the proposals that are not final, and all else that is dead once a choice is made. */
    Arena rivals;
    Arena tables; /* for what lasts as long as the planning, but is no part of the plan */
    CostModel costs;
    ResidencyModel residency; /* after the last final kernel; its positions are the model's prims */
    const PrimGraph *model;
    Arena analyses; /* for the tables by prim, which are freed before the plan is copied out */
    int *
        last_use; /* by prim of the model: the prim at which the last kernel that reads it is due */
    bool *is_read_once; /* by input of the model: each slice reads its own piece, only once */
    ProblemTable *problems;
    Map concat_layouts;
    Map alike_recipes; /* from a recipe, and from how it is made, to the first such recipe */
    Map digits;        /* from activations to the prims that name their digits */
    VEC(ScheduleRule) rules;
    Map directed_nodes;      /* by name: the nodes whose directives have been obeyed */
    CloseCalls *close_calls; /* or NULL */
} PlannerState;

typedef struct Restatement Restatement;

/* It is copied to plan another proposal, or the body of an If or a Loop. */
typedef struct {
    Arena *arena;
    const Chip *chip;
    const CompileOptions *options;
    Error *error;
    PlannerState *state;
    Proposal *proposal;
    const Node *node;             /* being planned; copies that it needs are charged to it */
    const Restatement *restating; /* the group that the graph stands for, or NULL */
    bool is_form_chosen;          /* anchors are to be taken as they are */
    bool derives_weights;         /* every constant is placed as place_derived would */

    /* Set by planner_begin. The tables are indexed by a prim's id. */
    const PrimGraph *graph;
    Fusion fusion;
    DType *storage;
    int *output_tensor;
} Planner;

/* ---- Proposals (proposal.c) ---- */

static inline bool proposal_is_final(const Proposal *proposal) {
    return !proposal->base;
}

/* An empty proposal on top of `base`. */
Proposal *proposal_extend(Arena *arena, const Proposal *base);
/* NULL if neither the proposal nor any base has the key. */
const void *proposal_get(const Proposal *proposal, ProposalTable table, const void *key,
                         size_t key_bytes);
/* Copies the value into `arena`, where it outlives the proposal, and returns the copy. */
const void *proposal_put(Arena *arena, Proposal *proposal, ProposalTable table, const void *key,
                         size_t key_bytes, const void *value, size_t value_bytes);
/* Gives `base` all that `proposal` adds to it, except for the kernels and their names. */
void proposal_merge(Proposal *base, const Proposal *proposal);

/* `wanted` itself if no kernel has that name, and otherwise "wanted#2", "wanted#3" and so on. */
const char *proposal_free_name(Arena *arena, const Proposal *proposal, const char *wanted);
void proposal_take_name(Proposal *proposal, const char *wanted, const char *name);

/* The number of the slice that is being planned, or 0. */
static inline int planner_slice(const Planner *p) {
    const Prims *prims = &p->state->model->prims;
    return prims->count > 0 ? prims->items[p->state->residency.now]->slice : 0;
}

/* ---- Whole graphs (graph.c) ---- */

/* What stays the same however often a model is planned. */
typedef struct {
    Arena *arena;
    const Graph *graph;
    const Chip *chip;
    const CompileOptions *options;
    CostModel costs;
    /* The cost model knows a problem by its number, so all plans share them. */
    ProblemTable *problems;
    CloseCalls *close_calls; /* or NULL, to go by estimates alone */
    FirstPlan *first;        /* the last that was made, which need not be made again; or NULL */
} PlanRequest;

/* The plan of `prims`, which were expanded from the request's graph. */
Plan *plan_graph(const PlanRequest *request, const PrimGraph *prims, Error *error);
/* close_calls.c: the same, but simulation settles the close calls that matter. */
Plan *plan_with_close_calls(const PlanRequest *request, const PrimGraph *prims, Error *error);
/* The first of its plans, which obeys no --schedule. The request must have a `first`. */
Plan *plan_first(const PlanRequest *request, const PrimGraph *prims, Error *error);
/* Finds the groups and the storage types of a graph, which becomes the planner's. */
bool planner_begin(Planner *p, const PrimGraph *graph);
bool propose_prims(Planner *p);

/* ---- The types in which values are stored (storage.c) ---- */

/* For a named value of the model, under the chosen precision. */
DType storage_of_type(const Planner *p, DType type);
/* The same, but float32 where mixed precision asks for it. */
DType storage_of_prim(const Planner *p, const Prim *prim);
/* For the operands of a product, a convolution or a window. */
DType storage_of_operands(const Planner *p, const Prim *anchor);
bool storage_multiplies_in_hf32(const Planner *p, const Prim *anchor);
/* Fills in `p->storage`. It fails if the chip lacks a type that is needed. */
bool storage_choose(Planner *p);

/* ---- Weights that are not plain matrices (weights.c) ---- */

/* The type in which a cube kernel of `type` reads steps of the type `stored` from GM, if it can
 * widen them; or else DTYPE_NONE. */
DType weights_widened_from(const Chip *chip, DType stored, DType type);
/* Whether the product has narrow weights, which its kernel would widen. */
bool weights_are_widened(const Planner *p, const Prim *product);
MadForm weights_form(const Planner *p, const Prim *product);

static inline int64_t block_elements(DType storage) {
    return BLOCK_BYTES / dtype_bytes(storage);
}

/* ---- New tensors (targets.c) ---- */

Target target_with_layout(Layout layout, const Shape *shape, DType storage);
Target target_dense(const Shape *shape, DType storage);
/* Row-major, with rows padded if the chip cannot store them exactly. */
Target target_rows(const Planner *p, const Shape *shape, DType storage);
Target target_in_format(const Shape *shape, DType storage, GmLayout layout);
/* For the model's input or output that is this tensor of the plan. */
Target target_of_port(const Planner *p, int tensor, const Shape *shape, DType storage);
Target target_of_output(const Planner *p, const Prim *output);
bool port_is_dense_output(const Planner *p, const Prim *prim);
/* Makes a tensor for the target. */
void target_add_tensor(Planner *p, const char *name, TensorRole role, DType type, Target *target);
/* Makes a temporary that is named after the prim, unless the target has a tensor already. */
void target_allocate(Planner *p, const Prim *prim, Target *target);

/* ---- Where the next consumer wants a result (lookahead.c) ---- */

/* Finds a better target than `natural`, if there is one: an output, a part of a concatenation, or
 * a layout in which the views that follow need no copy. */
bool target_preferred(Planner *p, const Prim *prim, const Target *natural, Target *preferred);
/* The same for a result of a group, whose own uses of it do not count. */
bool target_preferred_beyond(Planner *p, const Group *group, const Prim *prim,
                             const Target *natural, Target *preferred);
/* restate.c: the same, if the prim is the result of a restated group. */
bool restate_destination(Planner *p, const Prim *prim, const Target *natural, Target *preferred);
/* The first call for a concatenation picks its layout, which is `example`'s if possible. */
Target target_of_concat(Planner *p, const Prim *concat, const View *example);
Target target_of_concat_part(Planner *p, const Prim *concat, int part, const View *example);

/* ---- The copies of a value (place.c) ---- */

/* The list is empty until the value has been planned. It never changes: a new list replaces it. */
const Copies *place_copies(const Planner *p, const Prim *prim);
void place_set_copies(Planner *p, const Prim *prim, const Placement *copies, int count);
void place_record(Planner *p, const Prim *prim, const Placement *place);
/* A float32 constant whose elements are all equal. */
const Recipe *recipe_filled(Arena *arena, const Shape *shape, double value);
/* Packs a constant as `target`, which has the recipe's shape, perhaps with leading axes of 1. */
Placement place_constant(Planner *p, const Recipe *recipe, const Target *target);
/* Whether place_constant would take a tensor that the plan already has. */
bool place_has_constant(Planner *p, const Recipe *recipe, const Target *target);
/* The same, but recipes that were made in the same way from the same weights share one tensor. */
Placement place_derived(Planner *p, const Recipe *recipe, const Target *target);

/* Each of these finds a suitable copy, or adds the kernel that makes one. This takes any copy. */
bool place_find(Planner *p, const Prim *prim, Placement *place);
bool place_as(Planner *p, const Prim *prim, Target target, Placement *place);
bool place_unblocked(Planner *p, const Prim *prim, Placement *place);
/* For the scalar unit to read: int32, in a view of one axis. */
bool place_as_list(Planner *p, const Prim *prim, Placement *place);
/* A copy that is a whole tensor. The AI CPU needs that, since it uses the tensor's own view. */
bool place_as_tensor(Planner *p, const Prim *prim, Placement *place);
/* NC1HWC0, with the pixels of a row side by side, and zeros in the padding channels. */
bool place_as_image(Planner *p, const Prim *prim, DType storage, Placement *place);
/* Adds the copies that the value is sure to need later, itself or through views: for an output of
 * the model, and for a convolution or a pool. */
bool place_for_next_use(Planner *p, const Prim *prim);

/* ---- Adding kernels (launch.c) ---- */

/* A value that a kernel computes, and where the kernel stores it. */
typedef struct {
    const Prim *prim;
    Placement place;
} LaunchResult;

/* A request for one kernel. */
typedef struct {
    ProblemKind kind;
    const void *problem;
    /* What it computes. With neither a group nor parts, it works for the planner's node... */
    const Group *group;
    const char *op;      /* ...and is reported as this operator, or if NULL as the node's own */
    const Group *feeder; /* a group that it computes on the way to `group`, or NULL */
    const Prims *parts;
    PlanKernel kernel; /* the caller fills in the arguments, and which are overwritable */
    VEC(LaunchResult) results;
} Launch;

/* Adds a placement to a task's arguments. `use` holds ArgumentUse bits. */
void place_pass(Planner *p, Task *task, const Placement *place, unsigned use);
/* Allocates the target and adds it to the arguments. Once launched, it is a copy of `prim`. */
void launch_add_result(Planner *p, Launch *launch, const Prim *prim, Target *target);
bool propose_launch(Planner *p, const Launch *launch);
/* The same for the AI CPU operator in the launch's task, which has no problem. */
void propose_host_launch(Planner *p, const Launch *launch);
/* Adds a branch or a loop for the planner's node, and returns its index among the kernels. */
int propose_decision(Planner *p, const Task *task);
/* Moves all of a proposal into the planner's own, which it must extend. */
bool planner_adopt(Planner *p, const Proposal *proposal);

/* ---- Forced schedules: --schedule (forced.c) and the directives of .vk (directives.c) ---- */

bool forced_read_rules(Planner *p);
/* What is forced on the next kernel of this family that is named after the node. */
Schedule forced_for_node(const Planner *p, const Node *node, Family family);
/* What --schedule forces on a kernel. With `uses_them`, the rules that apply count as used. */
Schedule forced_by_rules(const Planner *p, const char *kernel, Family family, bool uses_them);
bool forced_check_rules_used(const Planner *p);

/* The node whose directives apply to a kernel of this family for the group, or NULL. */
const Node *directives_find(const Group *group, Family family);
/* Adds that node's directives to `forced`, or refuses the first that cannot be obeyed. */
bool directives_obey(Planner *p, const Group *group, CostQuery query, Schedule *forced);
/* Whether a directive or a hint gives one of these prims a kernel of its own. */
bool directives_apply_to(const Prims *prims);
bool directives_check_obeyed(Planner *p, const Graph *graph);

/* ---- Kernels for each kind of primitive ---- */

/* For a prim in a group or an attention. The kernels are added at the last prim of either. */
bool propose_computed(Planner *p, const Prim *prim);
bool propose_concat(Planner *p, const Prim *prim);
static inline bool joins_slices(const Prim *use, const Prim *prim) {
    return prim->slice > 0 && use->kind == PRIM_CONCAT && use->is_join;
}

/* If the prim is a slice's share of a value, stores it in that value while it is still in L2. */
bool propose_share(Planner *p, const Prim *prim);
bool propose_extremes(Planner *p, const Prim *prim);
/* A copy of [outer, rows, row] in this storage type, whose rows are contiguous. */
bool place_as_rows(Planner *p, const Prim *prim, DType storage, Placement *place);
/* Allocates `natural`, unless the next consumer has a tensor with that very layout. */
Target target_for_rows(Planner *p, const Prim *prim, Target natural);
/* A scatter into a table that is already in place. */
bool propose_put_rows(Planner *p, const Prim *prim, const Placement *table);
bool propose_host(Planner *p, const Prim *prim);
bool propose_control(Planner *p, const Prim *prim);
/* Copies a value to an allocated target. `op` is as in Launch. */
bool propose_copy(Planner *p, const Prim *prim, Target *target, const char *op);
/* The same for one number of this type, in every element. */
bool propose_fill(Planner *p, DType type, double value, Target *target, const char *op);
/* Fills all the memory of an allocated target with zeros, for a kernel that will add to it. */
bool propose_clearing(Planner *p, const Target *target);
/* Obeys the layout and memory hints of a definitions file, for a prim that has been planned. */
bool propose_hints(Planner *p, const Prim *prim);
/* If the input is a cache that the model extends, moves it into the output that will hold both. */
void propose_append_in_place(Planner *p, const Prim *input);
/* Whether that has moved a scatter's data to where its result belongs. */
bool scatter_is_in_place(const Planner *p, const Prim *scatter);

/* ---- Paged caches (pages.c) ---- */

/* Keys or values that are views of a gather, as a list of pages for each sequence. */
typedef struct {
    int64_t page_keys, sequence_pages;
    View view; /* of a page; but it has the operand's shape, and does not step between sequences */
} Paging;

/* False unless `prim` has its sequences first, and the keys of whole pages along `key_axis`, each
 * with its features side by side. */
bool paging_of(const Prim *prim, const Prim *gather, int key_axis, Paging *paging);
/* Plans one of an attention's gathers as a kernel of its own, unless that is done. */
bool propose_gather_apart(Planner *p, const Prim *gather);

#endif
