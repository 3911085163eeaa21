/* Calls each node's expansion rule, in the graph's order. A node becomes an AI CPU task if its rule
 * declines, or if it uses a type that the AI Core lacks. */
#include "compiler/kernel/expand/expand.h"

#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"
#include "compiler/kernel/expand/expansion.h"
#include "isa/isa.h"

static const ExpandRow rows[HOSTOP_LIMIT] = {
    [OP_CUSTOM] = {expand_none},
    [OP_Send] = {expand_none},
    [OP_Receive] = {expand_none},
#define OP(name, since, hints, traits, types, inputs, outputs, attributes, rules, expansion,       \
           evaluator)                                                                              \
    [OP_##name] = {COLUMN_ALL expansion},
#include "base/operators/operators.def"
};

Prim *expand_none(Expansion *e) {
    (void)e;
    return NULL;
}

typedef struct {
    Expansion current;
    Prim **prim_of; /* by a value's id */
    Prims made;     /* every node's results, in the graph's order */
} Expander;

static Prim *prim_for(Expander *expander, const Value *value) {
    Prim **prim = &expander->prim_of[value->id];
    if (!*prim) {
        if (!value->constant)
            expand_refuse(&expander->current, "'%s' is used before it is made", value->name);
        *prim = prim_constant(expander->current.g, value->constant);
        (*prim)->name = value->name;
        (*prim)->is_wide = value->is_wide;
    }
    return *prim;
}

bool expand_core_has_type(const Chip *chip, DType type) {
    if (dtype_is_float(type))
        return isa_supports(chip, OP_VCONV, type, DTYPE_F32);
    return type != DTYPE_U32 && type != DTYPE_U64;
}

static bool core_has_types(const Chip *chip, const Values *values) {
    for (int i = 0; i < values->count; i++) {
        if (values->items[i] && !expand_core_has_type(chip, values->items[i]->type))
            return false;
    }
    return true;
}

static void widen_inputs(Expansion *e) {
    for (int i = 0; i < e->node->inputs.count; i++) {
        Prim *input = e->inputs[i];
        if (!input || input->type == DTYPE_BOOL || dtype_bytes(input->type) > 2)
            continue;
        bool is_float = dtype_is_float(input->type);
        if (e->row->flags & (is_float ? WIDENS_FLOATS : WIDENS_INTEGERS))
            e->inputs[i] = prim_cast(e->g, input, is_float ? DTYPE_F32 : DTYPE_I32);
    }
}

/* Whether a primitive from `first` on computes with an int64 number that int32 cannot hold. */
static bool uses_wide_number(const PrimGraph *g, int first) {
    for (int i = first; i < g->prims.count; i++) {
        const Prim *prim = g->prims.items[i];
        for (int j = 0; prim->kind == PRIM_MAP && j < prim->inputs.count; j++) {
            const Prim *operand = prim->inputs.items[j];
            if (operand->type == DTYPE_I64 && operand->is_scalar &&
                (operand->scalar < INT32_MIN || operand->scalar > INT32_MAX))
                return true;
        }
    }
    return false;
}

static bool run_rule(Expansion *e) {
    const Operator *row = e->node->row;
    bool is_sent_to_ai_cpu = row && row->hints.engine == RUNS_ON_AICPU;
    bool lacks_wide_cube = e->node->is_wide && row && row->hints.engine == RUNS_ON_CUBE &&
                           e->inputs[0]->type == DTYPE_F32 && !e->chip->has_cube_fp32 &&
                           !node_is_outer_product(e->node);
    if (is_sent_to_ai_cpu || lacks_wide_cube)
        return false;
    bool is_folded = node_is(e->node, OP_DequantizeLinear) && node_has_constants_from(e->node, 0);
    if (!(e->row->flags & READS_NO_DATA) && !is_folded &&
        !(core_has_types(e->chip, &e->node->inputs) && core_has_types(e->chip, &e->node->outputs)))
        return false;
    int first = e->g->prims.count;
    widen_inputs(e);
    e->results[0] = e->row->rule(e);
    return e->results[0] && !uses_wide_number(e->g, first);
}

/* An If or a Loop also becomes a host primitive, and is told apart when it is lowered. */
static void run_on_ai_cpu(Expansion *e, Prim *const *inputs) {
    const Node *node = e->node;
    bool is_message = node_is(node, OP_Send) || node_is(node, OP_Receive);
    if (!node->control && !is_message && !hostop_exists(&node->op))
        expand_refuse(e, "this operator cannot be compiled");
    Prim *task = counts_host(e, inputs);
    if (node->is_kept)
        vec_push(e->g->arena, &e->g->kept, task);
    for (int i = 0; i < node->outputs.count; i++) {
        const Value *output = node->outputs.items[i];
        if (output)
            e->results[i] = prim_host_result(e->g, task, i, output->type, &output->shape);
    }
}

/* Whether the node has anything to compute. If not, its results are made here. */
static bool has_elements(Expansion *e) {
    const Values *outputs = &e->node->outputs;
    for (int i = 0; i < outputs->count; i++) {
        if (outputs->items[i] && shape_elements(&outputs->items[i]->shape) > 0)
            return true;
    }
    for (int i = 0; i < outputs->count; i++) {
        if (outputs->items[i])
            e->results[i] = prim_splat(e->g, outputs->items[i]->type, &outputs->items[i]->shape, 0);
    }
    return outputs->count == 0;
}

/* Names a result, and also the primitives that it is only a view of, so that they are stored alike.
 * A source keeps the result's own name only while it has the same elements in the same order. */
static void name_result(Arena *arena, Prim *result, const Node *node, const Value *value) {
    const char *name = value->name;
    for (Prim *prim = result; prim->node == node && !prim->name; prim = prim->inputs.items[0]) {
        prim->name = name;
        prim->is_wide = value->is_wide;
        if (!prim_is_view(prim))
            break;
        if (prim->kind != PRIM_RESHAPE)
            name = arena_printf(arena, "%s/source", result->name);
    }
}

static void bind_results(Expander *expander) {
    Expansion *e = &expander->current;
    for (int i = 0; i < e->node->outputs.count; i++) {
        const Value *output = e->node->outputs.items[i];
        if (!output)
            continue;
        Prim *result = e->results[i];
        if (!result || shape_elements(&result->shape) != shape_elements(&output->shape))
            expand_refuse(e, "output '%s' cannot be computed in this form", output->name);
        result = prim_reshape(e->g, prim_cast(e->g, result, output->type), &output->shape);
        if (!output->is_working)
            name_result(e->g->arena, result, e->node, output);
        result->is_wide |= output->is_wide;
        result->ends_kernel |= e->node->ends_kernel || node_is_forced(e->node, ~0U);
        expander->prim_of[output->id] = result;
        vec_push(e->g->arena, &expander->made, result);
        if (e->node->is_kept && !e->node->stays_fused)
            vec_push(e->g->arena, &e->g->kept, result);
    }
}

static void expand_node(Expander *expander, const Node *node) {
    Expansion *e = &expander->current;
    Arena *arena = e->g->arena;
    e->node = node;
    e->attrs = &node->op.attrs;
    e->row = &rows[node->op.kind];

    e->g->node = NULL;
    Prim **inputs = arena_array(arena, Prim *, node->inputs.count);
    for (int i = 0; i < node->inputs.count; i++)
        inputs[i] = node->inputs.items[i] ? prim_for(expander, node->inputs.items[i]) : NULL;
    for (int i = 0; i < node->inputs.count && node_is_forced(node, FORCES_ALONE); i++) {
        if (inputs[i])
            inputs[i]->ends_kernel = true;
    }
    e->inputs = arena_copy(arena, inputs, (size_t)node->inputs.count * sizeof(Prim *));
    e->results = arena_array(arena, Prim *, node->outputs.count);

    e->g->node = node;
    if (node->control || !counts_follow(e) || (has_elements(e) && !run_rule(e)))
        run_on_ai_cpu(e, inputs);
    if (node->outputs.count == 0)
        vec_push(arena, &expander->made, e->g->prims.items[e->g->prims.count - 1]);
    bind_results(expander);
    e->g->node = e->node = NULL;
}

static bool expand_nodes(Expander *expander, const Graph *graph) {
    Expansion *e = &expander->current;
    if (setjmp(e->on_refusal))
        return e->node && error_at(e->error, "node '%s' (%s)", e->node->name, e->node->op.name);

    PrimGraph *g = e->g;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *value = graph->inputs.items[i];
        vec_push(g->arena, &g->inputs, prim_input(g, value->name, value->type, &value->shape));
        g->inputs.items[i]->is_wide = value->is_wide;
        vec_push(g->arena, &expander->made, g->inputs.items[i]);
        /* An input that decides a shape was bound to its value. */
        if (!value->constant)
            expander->prim_of[value->id] = g->inputs.items[i];
    }
    counts_list(e, &graph->inputs, &g->inputs);
    for (int i = graph->inputs.count; i < g->inputs.count; i++)
        vec_push(g->arena, &expander->made, g->inputs.items[i]);
    for (int i = 0; i < graph->nodes.count; i++)
        expand_node(expander, graph->nodes.items[i]);
    for (int i = 0; i < graph->outputs.count; i++)
        vec_push(g->arena, &g->outputs, prim_for(expander, graph->outputs.items[i]));
    counts_list(e, &graph->outputs, &g->outputs);
    vec_append(g->arena, &expander->made, &g->outputs);
    return true;
}

PrimGraph *expand_graph(Arena *arena, const Graph *graph, const Chip *chip, Error *error) {
    return expand_graph_apart(arena, NULL, graph, chip, &(CompileOptions){0}, error);
}

PrimGraph *expand_graph_apart(Arena *arena, Arena *prim_arena, const Graph *graph, const Chip *chip,
                              const CompileOptions *options, Error *error) {
    PrimGraph *g = arena_new(arena, PrimGraph);
    *g = (PrimGraph){arena, .prim_arena = prim_arena};
    Expander expander = {.current = {g, chip, .routing = options->routing, .error = error}};
    expander.current.narrows_floats =
        options->precision != PRECISION_FP32 && options->precision != PRECISION_HF32;
    expander.prim_of = arena_array(arena, Prim *, graph->value_count);
    expander.current.counts = arena_array(arena, Counts, graph->value_count);
    expander.current.tape_arena = arena_beside(arena);
    bool has_expanded = expand_nodes(&expander, graph);
    arena_free(&expander.current.tape_arena);
    if (!has_expanded)
        return NULL;
    /* C leaves open the order in which a rule's nested calls are made. Listing the primitives
     * afresh gives the same program from every C compiler. */
    prim_graph_relist(g, &expander.made);
    bits_keep_whole(g);
    return g;
}
