/* Two sweeps over the nodes. The backward sweep lists the forms in which each value is needed
 * (whole, a piece, or a partial sum) and decides where each comes from. The forward sweep then
 * builds them, so the nodes keep their order.
 *
 * A piece is computed from pieces wherever its operator allows, and that demand travels up to the
 * inputs and the weights. A partial sum travels down through linear operators, so that the chips
 * add it up as late as they can, and once for several terms. */
#include "compiler/graph/shard/split.h"

enum {
    DEEPEST_SEARCH = 200
};

typedef enum {
    FROM_PRODUCER,
    FROM_PIECES,    /* by an AllGather */
    FROM_OTHER_CUT, /* by an AllToAll */
    FROM_PARTIALS,  /* by an AllReduce, or for a piece a ReduceScatter */
    FROM_WHOLE,     /* by picking out the piece */
} Origin;

struct Demand {
    AxisCut cut;
    bool is_partial;
    const Node *user; /* the last that needs it, or NULL for an output */
    Origin origin;
    Demand *source; /* another form of the same value, unless it comes from the producer */
    Value *built;
};

/* One copy of a node, and the forms of its operands. */
typedef struct {
    const NodeCuts *cuts;
    Demand **operands;
    Node *copy;
} Instance;

typedef VEC(Instance) Instances;

bool value_is_weight(const Value *value) {
    const Node *node = value->producer;
    if (value->constant || !node)
        return value->constant || value->is_trained;
    if (node_is(node, OP_Cast) || node_is(node, OP_Transpose) ||
        operator_has(node->op.kind, RESHAPES))
        return value_is_weight(node_input(node, 0));
    return node_is(node, OP_DequantizeLinear) && node_has_constants_from(node, 0);
}

/* ---- The choices that follow from the policy's ---- */

static ValueSplit *split_of(const Splitter *s, const Value *value) {
    return &s->values[value->id];
}

Splitter splitter_start(Arena *arena, const ChipGraph *from, ChipGroup group) {
    const Graph *graph = from->graph;
    Splitter s = {arena, arena_beside(arena), from, .group = group};
    s.values = arena_array(&s.scratch, ValueSplit, graph->value_count);
    s.output_cuts = arena_array(&s.scratch, AxisCut, graph->outputs.count);
    const int *uses = graph_count_uses(&s.scratch, graph);
    for (int id = 0; id < graph->value_count; id++)
        s.values[id].uses = uses[id];
    s.to.has_pages = from->has_pages;
    s.to.graph = arena_new(arena, Graph);
    *s.to.graph = (Graph){arena, graph->name};
    return s;
}

static int output_index(const Value *value) {
    int index = 0;
    while (value->producer->outputs.items[index] != value)
        index++;
    return index;
}

static NodeCuts *cuts_for_piece(Splitter *s, const Value *value, AxisCut cut) {
    if (split_of(s, value)->stays_whole || value->producer->is_kept)
        return NULL;
    if (value_is_pool(s->from, value))
        return pages_cuts_by_heads(&s->scratch, value->producer, cut);
    return node_cuts_from_output(&s->scratch, value->producer, output_index(value), cut);
}

/* Every layer adds to the residual stream, so a piece of it would need a piece of all before. */
static bool is_residual(const Splitter *s, const Value *value) {
    const Node *node = value->producer;
    return node_is(node, OP_Add) && split_of(s, value)->uses > 1 &&
           !node_input(node, 0)->constant && !node_input(node, 1)->constant;
}

static bool can_cut(Splitter *s, const Value *value, AxisCut cut, int depth) {
    if (!is_cut(cut) || !value->producer)
        return true;
    if (is_cut(split_of(s, value)->home))
        return cuts_equal(split_of(s, value)->home, cut);
    int64_t key[] = {value->id, cut.axis, cut.outer, cut.group.size};
    bool *can = map_get_bytes(&s->cuttable, key, sizeof key);
    if (can)
        return *can;
    const NodeCuts *cuts =
        depth < DEEPEST_SEARCH && !is_residual(s, value) ? cuts_for_piece(s, value, cut) : NULL;
    can = arena_new(&s->scratch, bool);
    *can = cuts != NULL;
    for (int i = 0; *can && i < value->producer->inputs.count; i++)
        *can = can_cut(s, node_input(value->producer, i), cuts->inputs[i], depth + 1);
    map_put_bytes(&s->scratch, &s->cuttable, key, sizeof key, can);
    return *can;
}

bool splitter_can_cut(Splitter *s, const Value *value, AxisCut cut) {
    return cut_divides(cut, &value->shape) && can_cut(s, value, cut, 0);
}

static bool can_stay_partial(const Splitter *s, const Node *node, int input) {
    const Value *value = node_input(node, input);
    return split_of(s, value)->is_summable && split_of(s, value)->uses == 1 &&
           shape_elements(&value->shape) >= shape_elements(&node_output(node, 0)->shape);
}

/* A bit for each operand that is a partial sum when the node's result is one; or 0. */
static unsigned partial_operands(const Splitter *s, const Node *node) {
    if (node->has_counts || node->is_kept)
        return 0;
    switch (node->op.kind) {
    case OP_AllReduce:
    case OP_ReduceScatter:
    case OP_ReduceSum:
    case OP_Reshape:
    case OP_Squeeze:
        return can_stay_partial(s, node, 0);
    case OP_Div:
        return dtype_is_float(node_input(node, 0)->type) && can_stay_partial(s, node, 0);
    case OP_Add:
        return can_stay_partial(s, node, 0) && can_stay_partial(s, node, 1) ? 3 : 0;
    case OP_Mul:
        return can_stay_partial(s, node, 0) ? 1 : 2 * can_stay_partial(s, node, 1);
    case OP_Where:
        return value_is_all(node_input(node, 2), 0) ? 2 * can_stay_partial(s, node, 1) : 0;
    default:
        return 0;
    }
}

static void find_summable(Splitter *s) {
    FOR_EACH_ITEM (node, &s->from->graph->nodes) {
        if (!node_output(node, 0))
            continue;
        ValueSplit *split = split_of(s, node_output(node, 0));
        split->is_summable = split->cuts ? split->cuts->is_partial
                                         : !is_cut(split->home) && partial_operands(s, node) != 0;
    }
}

/* ---- The backward sweep ---- */

static Demand *demand(Splitter *s, const Value *value, AxisCut cut, bool is_partial,
                      const Node *user) {
    ValueSplit *split = split_of(s, value);
    FOR_EACH_ITEM (known, &split->demands) {
        if (known->is_partial == is_partial && cuts_equal(known->cut, cut))
            return known;
    }
    Demand fresh = {is_cut(cut) ? cut : (AxisCut){0}, is_partial, user};
    vec_push(&s->scratch, &split->demands, arena_copy(&s->scratch, &fresh, sizeof fresh));
    return split->demands.items[split->demands.count - 1];
}

static void add_instance(Splitter *s, const Node *node, const NodeCuts *cuts, unsigned partials,
                         Instances *instances) {
    VEC_EACH (const Instance, known, instances) {
        bool is_same = known->cuts->is_partial == cuts->is_partial;
        for (int i = 0; i < node->outputs.count; i++)
            is_same &= cuts_equal(known->cuts->outputs[i], cuts->outputs[i]);
        if (is_same)
            return;
    }
    Instance instance = {cuts, arena_array(&s->scratch, Demand *, node->inputs.count)};
    for (int i = 0; i < node->inputs.count; i++) {
        if (node_input(node, i))
            instance.operands[i] =
                demand(s, node_input(node, i), cuts->inputs[i], i < 2 && partials >> i & 1U, node);
    }
    vec_push(&s->scratch, instances, instance);
}

static bool is_own_piece(const Splitter *s, AxisCut cut) {
    return cut.outer == 1 && !cut.is_padded && cut.group.size == s->group.size &&
           cut.group.stride == s->group.stride;
}

static bool can_exchange(const Splitter *s, const Value *value, AxisCut wanted) {
    AxisCut home = split_of(s, value)->home;
    home.is_padded = false;
    return s->group.stride != BY_MICRO_BATCH && is_own_piece(s, home) && is_own_piece(s, wanted) &&
           home.axis != wanted.axis && value->shape.rank < MAX_RANK;
}

/* How the producer gives this form, or NULL if another form of the value must give it. */
static const NodeCuts *cuts_for_demand(Splitter *s, const Value *value, const Demand *wanted) {
    const ValueSplit *split = split_of(s, value);
    bool is_held_in_pieces = split->cuts && is_cut(split->home);
    if (wanted->is_partial && !split->cuts) {
        NodeCuts *linear = node_cuts_whole(&s->scratch, value->producer);
        linear->is_partial = true;
        return linear;
    }
    if (wanted->is_partial || (is_held_in_pieces && cuts_equal(wanted->cut, split->home)))
        return split->cuts;
    if (is_held_in_pieces ||
        (split->is_summable && !(is_cut(wanted->cut) && can_cut(s, value, wanted->cut, 0))))
        return NULL;
    if (is_cut(wanted->cut))
        return cuts_for_piece(s, value, wanted->cut);
    return split->cuts ? split->cuts : node_cuts_whole(&s->scratch, value->producer);
}

static void meet_demand(Splitter *s, const Value *value, Demand *wanted, Instances *instances) {
    const ValueSplit *split = split_of(s, value);
    const NodeCuts *cuts = cuts_for_demand(s, value, wanted);
    if (cuts) {
        bool is_linear = cuts->is_partial && !split->cuts;
        add_instance(s, value->producer, cuts, is_linear ? partial_operands(s, value->producer) : 0,
                     instances);
        return;
    }
    if (split->is_summable && (!is_cut(wanted->cut) || is_own_piece(s, wanted->cut)))
        wanted->origin = FROM_PARTIALS;
    else if (split->cuts && can_exchange(s, value, wanted->cut))
        wanted->origin = FROM_OTHER_CUT;
    else
        wanted->origin = is_cut(wanted->cut) ? FROM_WHOLE : FROM_PIECES;
    bool takes_pieces = wanted->origin == FROM_PIECES || wanted->origin == FROM_OTHER_CUT;
    wanted->source = demand(s, value, takes_pieces ? split->home : (AxisCut){0},
                            wanted->origin == FROM_PARTIALS, wanted->user);
    const Node *user = wanted->user;
    bool is_meant = user && node_output(user, 0) && split_of(s, node_output(user, 0))->stays_whole;
    if (wanted->origin == FROM_PIECES && !is_meant)
        s->mixer = user ? user : value->producer;
    if (wanted->origin == FROM_PARTIALS && s->group.stride == BY_MICRO_BATCH)
        s->mixer = value->producer;
}

/* A backward pass can start from each chip's term of the loss. */
static bool keeps_loss_partial(const Splitter *s) {
    return s->from->loss_share > 0 && split_of(s, s->from->graph->outputs.items[0])->is_summable;
}

static Demand *output_form(Splitter *s, int index) {
    return demand(s, s->from->graph->outputs.items[index], s->output_cuts[index],
                  keeps_loss_partial(s), NULL);
}

static void demand_output(Splitter *s, int index) {
    const Value *output = s->from->graph->outputs.items[index];
    const ValueSplit *split = split_of(s, output);
    /* A prefill fills its pages without reading them. */
    if (split->demands.count == 0 && value_is_pool(s->from, output))
        split = split_of(s, pages_fresh_keys(output));
    if (s->outputs_follow_uses && index > 0 && split->demands.count > 0)
        s->output_cuts[index] = split->demands.items[0]->cut;
    output_form(s, index);
}

static Instances *sweep_backward(Splitter *s) {
    const Graph *graph = s->from->graph;
    /* By value id: the first output that it is, plus one. Each output links to the next likewise.
     */
    int *first_output = arena_array(&s->scratch, int, graph->value_count);
    int *next_output = arena_array(&s->scratch, int, graph->outputs.count);
    for (int i = graph->outputs.count - 1; i >= 0; i--) {
        const Value *output = graph->outputs.items[i];
        next_output[i] = first_output[output->id];
        first_output[output->id] = i + 1;
        if (!output->producer)
            demand_output(s, i);
    }
    Instances *instances = arena_array(&s->scratch, Instances, graph->nodes.count);
    for (int at = graph->nodes.count - 1; at >= 0; at--) {
        const Node *node = graph->nodes.items[at];
        FOR_EACH_ITEM (value, &node->outputs) {
            ValueSplit *split = split_of(s, value);
            for (int i = first_output[value->id]; i > 0; i = next_output[i - 1])
                demand_output(s, i - 1);
            for (int i = 0; i < split->demands.count; i++)
                meet_demand(s, value, split->demands.items[i], &instances[at]);
        }
        if (instances[at].count == 0 && (node->is_kept || node->row->hints.has_side_effects))
            add_instance(s, node, node_cuts_whole(&s->scratch, node), 0, &instances[at]);
    }
    return instances;
}

/* ---- The forward sweep ---- */

static Value *build_form(Splitter *s, const Value *value, Demand *form) {
    Graph *graph = s->to.graph;
    if (form->built)
        return form->built;
    if (value->constant)
        return form->built = shard_constant(graph, value, form->cut);
    Value *source = build_form(s, value, form->source);
    if (form->origin == FROM_PIECES)
        form->built = shard_gather_pieces(graph, value, source, form->source->cut);
    else if (form->origin == FROM_OTHER_CUT)
        form->built = shard_exchange_pieces(graph, value, source, form->source->cut, form->cut);
    else if (form->origin == FROM_WHOLE)
        form->built = shard_pick_piece(graph, value, source, form->cut);
    else
        form->built =
            shard_add_collective(graph, value, is_cut(form->cut) ? OP_ReduceScatter : OP_AllReduce,
                                 source, s->group, form->cut.axis);
    return form->built;
}

/* Each chip adds a bias, and takes a mean of its own part, so both count for less. */
static Value *scale_partial(Splitter *s, Node *copy, const NodeCuts *cuts, Value *partial) {
    Graph *graph = s->to.graph;
    if (!is_cut(cuts->inputs[0]))
        return partial;
    double share = 1.0 / cuts->inputs[0].group.size;
    if (node_is(copy, OP_Gemm) && node_input(copy, 2))
        attr_set_float(graph->arena, &copy->op.attrs, "beta",
                       (float)(share * attr_float(&copy->op.attrs, "beta", 1)));
    if (!node_is(copy, OP_ReduceMean))
        return partial;
    Value *operands[] = {partial, graph_scalar(graph, partial->type, share)};
    return shard_add_node(graph, copy->name, OP_Mul, operands, 2, partial, partial->shape);
}

static void build_instance(Splitter *s, const Node *node, Instance *instance) {
    Graph *graph = s->to.graph;
    const NodeCuts *cuts = instance->cuts;
    Node *copy = instance->copy = shard_copy_node(graph, node);
    for (int i = 0; i < node->inputs.count; i++) {
        if (node_input(node, i))
            copy->inputs.items[i] = build_form(s, node_input(node, i), instance->operands[i]);
    }
    for (int i = 0; i < node->outputs.count; i++) {
        const Value *output = node_output(node, i);
        if (output)
            shard_set_output(graph, copy, i, shape_of_form(output, cuts->outputs[i]));
    }
    node_fit_to_pieces(graph, copy, node, cuts);
    Value *first = s->adapt ? s->adapt(s, copy, node) : NULL;
    if (!first)
        vec_push(graph->arena, &graph->nodes, copy);
    for (int i = 0; i < node->outputs.count; i++) {
        Value *result = i == 0 && first ? first : node_output(copy, i);
        if (!result)
            continue;
        if (cuts->is_partial)
            result = scale_partial(s, copy, cuts, result);
        FOR_EACH_ITEM (form, &split_of(s, node_output(node, i))->demands) {
            if (form->origin == FROM_PRODUCER && form->is_partial == cuts->is_partial &&
                cuts_equal(form->cut, cuts->outputs[i]))
                form->built = result;
        }
    }
}

static TensorPiece piece_with_cut(Arena *arena, TensorPiece piece, AxisCut cut) {
    vec_unshare(arena, &piece.cuts);
    if (is_cut(cut))
        vec_push(arena, &piece.cuts, cut);
    return piece;
}

/* A chip must hold a trained weight in one form, and for all micro-batches. If the graph needs
 * more, the chip holds the whole weight and picks the pieces from it. */
static void hold_in_one_form(Splitter *s, const Value *weight) {
    const ValueSplit *split = split_of(s, weight);
    if (split->demands.count == 0 ||
        (split->demands.count == 1 && s->group.stride != BY_MICRO_BATCH))
        return;
    Demand *whole = demand(s, weight, (AxisCut){0}, false, NULL);
    FOR_EACH_ITEM (form, &split->demands) {
        if (form != whole) {
            form->origin = FROM_WHOLE;
            form->source = whole;
        }
    }
}

/* The host gives each chip an input in every other form that it needs. */
static void build_inputs(Splitter *s) {
    const Values *inputs = &s->from->graph->inputs;
    for (int i = 0; i < inputs->count; i++) {
        const Value *input = inputs->items[i];
        if (input->is_trained)
            hold_in_one_form(s, input);
        FOR_EACH_ITEM (form, &split_of(s, input)->demands) {
            if (input->constant || form->source)
                continue;
            form->built = shard_copy_value(s->to.graph, input, shape_of_form(input, form->cut));
            vec_push(s->arena, &s->to.graph->inputs, form->built);
            vec_push(s->arena, &s->to.inputs,
                     piece_with_cut(s->arena, s->from->inputs.items[i], form->cut));
        }
    }
}

static void keep_order(Splitter *s, const Node *node, const Map *by_node, const Instances *own) {
    FOR_EACH_ITEM (earlier, &node->after) {
        const Instances *copies = map_get(by_node, earlier->name);
        for (int i = 0; copies && i < copies->count * own->count; i++)
            vec_push(s->arena, &own->items[i % own->count].copy->after,
                     copies->items[i / own->count].copy);
    }
}

ChipGraph splitter_finish(Splitter *s) {
    const Graph *graph = s->from->graph;
    find_summable(s);
    Instances *instances = sweep_backward(s);
    build_inputs(s);
    Map by_node = {0};
    for (int at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        VEC_EACH (Instance, instance, &instances[at])
            build_instance(s, node, instance);
        map_put(&s->scratch, &by_node, node->name, &instances[at]);
        keep_order(s, node, &by_node, &instances[at]);
        FOR_EACH_ITEM (output, &node->outputs) {
            FOR_EACH_ITEM (form, &split_of(s, output)->demands)
                build_form(s, output, form);
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        Value *output = build_form(s, graph->outputs.items[i], output_form(s, i));
        vec_push(s->arena, &s->to.graph->outputs, output);
        vec_push(s->arena, &s->to.outputs,
                 piece_with_cut(s->arena, s->from->outputs.items[i], s->output_cuts[i]));
    }
    s->to.loss_share = s->from->loss_share / (keeps_loss_partial(s) ? 1 : s->group.size);
    arena_free(&s->scratch);
    return s->to;
}
