/* Primitives as text. Each is a statement such as
 *
 *     %4: f16[64,32] = map max(%2, %3) name=c from Relu c
 *
 * where `from` gives the operator and the name of the node that it was expanded from. The last
 * statements list the graph's inputs, outputs, and the unused values that it must keep. */
#include "base/numbers.h"
#include "compiler/graph/ops/ops.h"
#include "compiler/kernel/text/record.h"
#include "compiler/kernel/text/text.h"

static const char *const kind_words[] = {
    "input",    "constant",  "map",        "reduce",    "matmul",   "conv",      "window",
    "resample", "correlate", "reshape",    "transpose", "slice",    "expand",    "concat",
    "gather",   "scatter",   "accumulate", "sort",      "extremes", "positions", "first_extreme",
    "scan",     "aicpu",     "result",     NULL};

/* The members that share their room go between these. */
#define FIRST_MEMBERS                                                                              \
    MEMBER(Prim, name, &as_string),                                                                \
        {"values", offsetof(Prim, constant), sizeof(Recipe *), .codec = &as_recipe},               \
        {"stand_in", offsetof(Prim, stand_in), sizeof(Recipe *), .codec = &as_recipe},             \
        MEMBER(Prim, is_scalar, &as_integer), MEMBER(Prim, scalar, &as_real),                      \
        MEMBER(Prim, axes, &as_integer)
#define LAST_MEMBERS                                                                               \
    INTEGERS(Prim, groups, macs), MEMBER(Prim, packed_type, &as_type),                             \
        MEMBER(Prim, axis, &as_integer), INTEGERS(Prim, result, ends_kernel, is_wide),             \
        MEMBER(Prim, slice, &as_integer),                                                          \
        INTEGERS(Prim, is_unique, is_reversed, is_exclusive, is_join),                             \
        INTEGERS(Prim, is_sparse, has_attention_size, has_spare_rows, is_gradient)

static const Member *members_of(PrimKind kind) {
    static const Member of_slice[] = {FIRST_MEMBERS,
                                      ARRAY(Prim, start, &as_integer),
                                      ARRAY(Prim, step, &as_integer),
                                      LAST_MEMBERS,
                                      {0}};
    static const Member of_transpose[] = {
        FIRST_MEMBERS, ARRAY(Prim, permutation, &as_integer), LAST_MEMBERS, {0}};
    static const Member of_host[] = {
        FIRST_MEMBERS, MEMBER(Prim, host, &as_struct, host_op_members), LAST_MEMBERS, {0}};
    static const Member of_others[] = {
        FIRST_MEMBERS, MEMBER(Prim, window, &as_struct, window_members), LAST_MEMBERS, {0}};
    if (kind == PRIM_SLICE)
        return of_slice;
    return kind == PRIM_TRANSPOSE ? of_transpose : kind == PRIM_HOST ? of_host : of_others;
}

static const Member node_members[] = {MEMBER(Node, is_wide, &as_integer), {0}};

static bool reduces(const Prim *prim) {
    return prim->kind == PRIM_REDUCE || prim->kind == PRIM_WINDOW ||
           prim->kind == PRIM_ACCUMULATE || prim->kind == PRIM_SCAN ||
           prim->kind == PRIM_FIRST_EXTREME;
}

static void print_references(Text *text, const Prims *prims) {
    text_printf(text, "(");
    for (int i = 0; i < prims->count; i++) {
        text_printf(text, "%s", i > 0 ? ", " : "");
        if (prims->items[i])
            text_printf(text, "%%%d", prims->items[i]->id);
        else
            text_printf(text, "-");
    }
    text_printf(text, ")");
}

static void print_prim(Text *text, const Prim *prim) {
    text_printf(text, "%%%d: ", prim->id);
    record_print_typed_shape(text, prim->type, &prim->shape);
    text_printf(text, " = %s", kind_words[prim->kind]);
    if (prim->kind == PRIM_MAP || reduces(prim))
        text_printf(text, " %s",
                    reduces(prim) ? reduce_op_names[prim->reduce] : map_op_names[prim->map]);
    if (prim->inputs.count > 0)
        print_references(text, &prim->inputs);
    record_print(text, members_of(prim->kind), prim);
    if (prim->node) {
        text_printf(text, " from ");
        as_string.print(text, NULL, &prim->node->op.name);
        text_printf(text, " ");
        as_string.print(text, NULL, &prim->node->name);
        record_print(text, node_members, prim->node);
    }
    text_printf(text, "\n");
}

static const char *const list_words[] = {"inputs", "outputs", "kept", NULL};

const char *prim_graph_text(Arena *arena, const PrimGraph *g) {
    Text text = {arena};
    for (int i = 0; i < g->prims.count; i++)
        print_prim(&text, g->prims.items[i]);
    const Prims *lists[] = {&g->inputs, &g->outputs, &g->kept};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        if (lists[i]->count == 0)
            continue;
        text_printf(&text, "%s", list_words[i]);
        print_references(&text, lists[i]);
        text_printf(&text, "\n");
    }
    return text_string(&text);
}

static void read_references(Scanner *scan, const PrimGraph *g, Prims *prims) {
    for (int i = 0; scan_list_has(scan, "()", i); i++) {
        Prim *prim = NULL;
        if (!scan_accept(scan, '-')) {
            scan_expect(scan, '%');
            int64_t id = scan_literal(scan);
            if (id >= 0 && id < g->prims.count)
                prim = g->prims.items[id];
            else
                scan_fail(scan, "this primitive has not been defined above");
        }
        vec_push(g->arena, prims, prim);
    }
}

/* Primitives that name the same node share it, since fusion compares nodes. */
static const Node *read_node(Scanner *scan, Map *nodes) {
    HostOp op = hostop_named(scan_name(scan, "an operator"), 0);
    const char *name = scan_name(scan, "a node's name");
    Node *node = map_get(nodes, name);
    if (!node) {
        node = arena_new(scan->arena, Node);
        *node = (Node){name, op, .row = operator_row(op.kind)};
        map_put(scan->arena, nodes, name, node);
    }
    record_read(scan, node_members, node);
    return node;
}

static void read_prim(Scanner *scan, PrimGraph *g, Map *nodes) {
    Prim *prim = arena_new(g->arena, Prim);
    prim->id = (int)scan_bounded(scan, g->prims.count, g->prims.count);
    scan_expect(scan, ':');
    record_read_typed_shape(scan, &prim->type, &prim->shape);
    scan_expect(scan, '=');
    prim->kind = (PrimKind)record_read_word(scan, kind_words, "primitive");
    if (prim->kind == PRIM_MAP)
        prim->map = (MapOp)record_read_word(scan, map_op_names, "operation");
    if (reduces(prim))
        prim->reduce = (ReduceOp)record_read_word(scan, reduce_op_names, "reduction");
    if (scan_peek(scan) == '(')
        read_references(scan, g, &prim->inputs);
    record_read(scan, members_of(prim->kind), prim);
    if (prim->kind == PRIM_HOST && prim->host.name)
        prim->host.kind = hostop_named(prim->host.name, 0).kind;
    if (scan_accept_keyword(scan, "from"))
        prim->node = read_node(scan, nodes);
    vec_push(g->arena, &g->prims, prim);
}

PrimGraph *prim_graph_read(Arena *arena, const char *text, const char *origin, Error *error) {
    Scanner scan = scanner_start(&record_dialect, arena, text, origin, error);
    PrimGraph *g = arena_new(arena, PrimGraph);
    g->arena = arena;
    Map nodes = {0};
    while (scan_accept(&scan, '%'))
        read_prim(&scan, g, &nodes);
    Prims *lists[] = {&g->inputs, &g->outputs, &g->kept};
    while (!scan_at_end(&scan))
        read_references(&scan, g, lists[record_read_word(&scan, list_words, "list")]);
    bool is_valid = !scan.failed && (prim_graph_verify(g, error) || error_at(error, "%s", origin));
    return is_valid ? g : NULL;
}
