/* Divides a paged cache, as compiler/front/llm/cache.c builds it. Each pool is an input of
 * [pages, heads, page size, features]. A ScatterND writes the new keys to slots of [batch, heads,
 * sequence, 3], and a Gather reads the pages that the table lists.
 *
 * Indices could lead anywhere, so axes.c has no rule for either node. Two facts make up for that.
 * A slot's head is its own place among the slots. And the pages are dealt to the sequences in
 * turn: page p lies on the chips of sequence p mod batch. The splits cut the pools accordingly, and
 * a last step makes the indices count within a chip's own piece. */
#include "compiler/graph/shard/split.h"

#include <string.h>

enum {
    POOL,
    SLOTS,
    FRESH,
};

enum {
    HEAD_AXIS = 1
};

/* NULL if the graph has none. */
static Value *find_input(const Graph *graph, const char *name) {
    FOR_EACH_ITEM (input, &graph->inputs) {
        if (strcmp(input->name, name) == 0)
            return input;
    }
    return NULL;
}

static bool writes_pool(const Node *node) {
    return node && node_is(node, OP_ScatterND) && !node_input(node, POOL)->producer &&
           !node_input(node, POOL)->constant;
}

bool value_is_pool(const ChipGraph *shard, const Value *value) {
    return shard->has_pages && writes_pool(value->producer);
}

/* ---- By heads ---- */

NodeCuts *pages_cuts_by_heads(Arena *arena, const Node *write, AxisCut cut) {
    if (cut.axis != HEAD_AXIS || cut.is_padded)
        return NULL;
    NodeCuts *cuts = node_cuts_whole(arena, write);
    cuts->inputs[POOL] = cuts->inputs[FRESH] = cuts->outputs[0] = cut;
    return cuts;
}

const Value *pages_fresh_keys(const Value *pool) {
    return node_input(pool->producer, FRESH);
}

/* ---- By sequences ---- */

static AxisCut cut_of_pool(const Value *pool, AxisCut batch) {
    batch.outer = pool->shape.dim[0] / pages_fresh_keys(pool)->shape.dim[0];
    return batch;
}

NodeCuts *pages_cuts_by_sequences(Splitter *s, const Node *node, AxisCut batch) {
    bool writes = s->from->has_pages && writes_pool(node);
    if (!writes && !(node_is(node, OP_Gather) && value_is_pool(s->from, node_input(node, POOL))))
        return NULL;
    NodeCuts *cuts = node_cuts_whole(&s->scratch, node);
    for (int i = 0; i < node->inputs.count; i++)
        cuts->inputs[i] = batch;
    cuts->inputs[POOL] = cut_of_pool(writes ? node_output(node, 0) : node_input(node, POOL), batch);
    cuts->outputs[0] = writes ? cuts->inputs[POOL] : batch;
    return cuts;
}

bool shard_check_pages(const Model *model, const Parallelism *p, Error *error) {
    enum {
        TABLE = 1,
        LENGTHS,
        FIRST_POOL
    };
    const Values *inputs = &model->graph->inputs;
    const Tensor *table = model->given[TABLE];
    const Tensor *lengths = model->given[LENGTHS];
    const int64_t *dim = inputs->items[TABLE]->shape.dim;
    int64_t together = dim[0] / p->dp / max_i64(p->micro_batches, 1);
    int64_t sequence = inputs->items[0]->shape.dim[1];
    int64_t page_size = inputs->items[FIRST_POOL]->shape.dim[2];
    for (int64_t at = 0; table && at < shape_elements(&table->shape); at++) {
        int64_t row = at / dim[1];
        int64_t page = tensor_get_int(table, at);
        int64_t owner = (page % dim[0] + dim[0]) % dim[0];
        bool is_used =
            !lengths || at % dim[1] * page_size - sequence < tensor_get_int(lengths, row);
        if (is_used && together < dim[0] && (page < 0 || owner / together != row / together))
            return refuse(error,
                          "block_table gives page %" PRId64 " to sequence %" PRId64
                          ", whose replica or micro-batch does not hold it; page p lies with "
                          "sequence p mod %" PRId64,
                          page, row, dim[0]);
    }
    return true;
}

/* ---- Local indices ---- */

static Value *add_arithmetic(Graph *graph, OperatorKind kind, Value *a, Value *b) {
    Value *result =
        shard_add_node(graph, "model.cache.own_pages", kind, (Value *[]){a, b}, 2, a, a->shape);
    result->name = result->producer->name;
    return result;
}

/* Of each round of `batch` pages, a chip holds a run of as many as it has sequences. */
static Value *own_pages(Graph *graph, Value *table, int64_t batch) {
    Value *round =
        add_arithmetic(graph, OP_Div, table, graph_scalar(graph, table->type, (double)batch));
    if (table->shape.dim[0] == 1)
        return round;
    Value *held = graph_scalar(graph, table->type, (double)table->shape.dim[0]);
    Value *run = add_arithmetic(graph, OP_Div, table, held);
    Value *runs_elsewhere = add_arithmetic(graph, OP_Sub, run, round);
    return add_arithmetic(graph, OP_Sub, table,
                          add_arithmetic(graph, OP_Mul, runs_elsewhere, held));
}

/* The slots of a token differ only in their heads, so the first few serve every chip. */
static Value *own_slots(Graph *graph, Value *slots, int64_t heads) {
    Shape shape = slots->shape;
    shape.dim[HEAD_AXIS] = heads;
    Value *operands[] = {slots, graph_ints(graph, (int64_t[]){0}, 1), graph_ints(graph, &heads, 1),
                         graph_ints(graph, (int64_t[]){HEAD_AXIS}, 1)};
    return shard_add_node(graph, "model.cache.own_heads", OP_Slice, operands, 4, slots, shape);
}

void pages_make_indices_local(ChipGraph *shard, int64_t batch) {
    Graph *graph = shard->graph;
    Node *const *nodes = graph->nodes.items;
    int count = graph->nodes.count;
    graph->nodes.count = graph->nodes.capacity = 0;
    graph->nodes.items = NULL;
    Value *table = find_input(graph, "block_table");
    Value *pages = table && table->shape.dim[0] < batch ? own_pages(graph, table, batch) : NULL;
    Value *slots = NULL;
    for (int at = 0; at < count; at++) {
        Node *node = nodes[at];
        for (int i = 0; pages && i < node->inputs.count; i++) {
            if (node_input(node, i) == table)
                node->inputs.items[i] = pages;
        }
        int64_t heads = writes_pool(node) ? input_shape(node, POOL)->dim[HEAD_AXIS] : 0;
        if (heads > 0 && heads < input_shape(node, SLOTS)->dim[HEAD_AXIS]) {
            slots = slots ? slots : own_slots(graph, node_input(node, SLOTS), heads);
            node->inputs.items[SLOTS] = slots;
        }
        vec_push(graph->arena, &graph->nodes, node);
    }
}
