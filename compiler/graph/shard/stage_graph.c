/* A stage's graph holds its nodes once for each micro-batch, and those that are the same for all
 * micro-batches only once. A value passes between stages by a Send and a Receive with one tag. */
#include "compiler/graph/shard/stages.h"

Stage stage_start(Pipeline *p, int number, ChipGraph *shard) {
    const Graph *whole = p->whole->graph;
    shard->graph = arena_new(p->arena, Graph);
    *shard->graph = (Graph){p->arena, whole->name};
    size_t copies = (size_t)p->parallelism.micro_batches * (size_t)whole->value_count;
    return (Stage){p,
                   number,
                   shard,
                   shard->graph,
                   arena_array(&p->scratch, Value *, copies),
                   arena_array(&p->scratch, Node *, whole->nodes.count)};
}

Value **stage_copy(const Stage *stage, int micro_batch, const Value *value) {
    size_t values = (size_t)stage->pipeline->whole->graph->value_count;
    return &stage->copies[(size_t)micro_batch * values + (size_t)value->id];
}

void stage_add_input(const Stage *stage, Value *input, TensorPiece piece) {
    vec_push(stage->graph->arena, &stage->graph->inputs, input);
    vec_push(stage->graph->arena, &stage->shard->inputs, piece);
}

void stage_add_output(const Stage *stage, Value *output, TensorPiece piece) {
    vec_push(stage->graph->arena, &stage->graph->outputs, output);
    vec_push(stage->graph->arena, &stage->shard->outputs, piece);
}

/* ---- Messages ---- */

/* No model can use these two, so they have no rows in the table of operators. */
static const Operator send_row = {"Send", OP_Send, 1, {FUSE_NONE, RUNS_ON_LINKS}};
static const Operator receive_row = {"Receive", OP_Receive, 1, {FUSE_NONE, RUNS_ON_LINKS}};

static Node *add_message_node(const Stage *stage, const Operator *row, Message message) {
    Pipeline *p = stage->pipeline;
    int64_t *tag = map_get_bytes(&p->tags, &message, sizeof message);
    if (!tag) {
        tag = arena_copy(&p->scratch, &(int64_t){(int64_t)p->tags.count}, sizeof *tag);
        map_put_bytes(&p->scratch, &p->tags, &message, sizeof message, tag);
    }
    Node *node =
        graph_node(stage->graph, arena_printf(p->arena, "stage%d/%s", stage->number, row->name));
    node_set_row(node, row);
    attr_set_int(p->arena, &node->op.attrs, "tag", *tag);
    vec_push(p->arena, &stage->graph->nodes, node);
    return node;
}

void stage_send(Stage *stage, Message message, Value *value) {
    Arena *arena = stage->graph->arena;
    int64_t chips = parallelism_stage_chips(&stage->pipeline->parallelism);
    Node *node = add_message_node(stage, &send_row, message);
    attr_set_int(arena, &node->op.attrs, "first", min_i64(message.from, message.to) * chips);
    attr_set_int(arena, &node->op.attrs, "last",
                 (max_i64(message.from, message.to) + 1) * chips - 1);
    vec_push(arena, &node->inputs, value);
    node->is_kept = true;
    stage->sends[1] = stage->sends[0];
    stage->sends[0] = node;
}

/* Nothing else waits for a Send, and its operand's memory is free only once something has. */
Value *stage_receive(Stage *stage, Message message, const Value *like) {
    Node *node = add_message_node(stage, &receive_row, message);
    if (stage->sends[1])
        vec_push(stage->graph->arena, &node->after, stage->sends[1]);
    Value *value = shard_copy_value(stage->graph, like, like->shape);
    value->producer = node;
    vec_push(stage->graph->arena, &node->outputs, value);
    return value;
}

/* ---- Copying nodes ---- */

static bool is_by_micro_batch(const TensorPiece *piece) {
    return piece->cuts.count > 0 && piece->cuts.items[0].group.stride == BY_MICRO_BATCH;
}

static TensorPiece piece_of_input(const ChipGraph *whole, const Value *input) {
    int index = 0;
    while (whole->graph->inputs.items[index] != input)
        index++;
    return whole->inputs.items[index];
}

Value *stage_operand(Stage *stage, int micro_batch, const Value *value) {
    const Pipeline *p = stage->pipeline;
    Value **copy = stage_copy(stage, micro_batch, value);
    if (*copy)
        return *copy;
    if (value->producer && !value->constant) {
        Message message = {p->stage_of_value[value->id], stage->number, micro_batch, value->id};
        return *copy = stage_receive(stage, message, value);
    }
    const Recipe *recipe = p->parallelism.micro_batches > 1
                               ? recipe_for_micro_batch(p->arena, value->constant, micro_batch)
                               : value->constant;
    TensorPiece piece = value->constant ? (TensorPiece){0} : piece_of_input(p->whole, value);
    if (micro_batch > 0 && recipe == value->constant && !is_by_micro_batch(&piece))
        return *copy = stage_operand(stage, 0, value);
    *copy = shard_copy_value(stage->graph, value, value->shape);
    (*copy)->constant = recipe;
    piece.micro_batch = micro_batch;
    if (!value->constant)
        stage_add_input(stage, *copy, piece);
    return *copy;
}

/* `first` is its copy for the first micro-batch, if that has been made. */
static Node *add_node(Stage *stage, int micro_batch, const Node *node, Node *first) {
    bool is_same = first && !operator_has(node->op.kind, IS_RANDOM);
    for (int i = 0; i < node->inputs.count; i++) {
        const Value *input = node_input(node, i);
        const Value *own = input ? stage_operand(stage, micro_batch, input) : NULL;
        is_same = is_same && own == node_input(first, i);
    }
    Node *copy = is_same ? first : shard_copy_node(stage->graph, node);
    for (int i = 0; !is_same && i < node->inputs.count; i++) {
        if (node_input(node, i))
            copy->inputs.items[i] = *stage_copy(stage, micro_batch, node_input(node, i));
    }
    for (int i = 0; i < node->outputs.count; i++) {
        const Value *output = node_output(node, i);
        if (output && !is_same)
            shard_set_output(stage->graph, copy, i, output->shape);
        if (output)
            *stage_copy(stage, micro_batch, output) = node_output(copy, i);
    }
    if (!is_same)
        vec_push(stage->graph->arena, &stage->graph->nodes, copy);
    return copy;
}

void stage_add_forward_pass(Stage *stage, int micro_batch) {
    Pipeline *p = stage->pipeline;
    const Graph *whole = p->whole->graph;
    Arena scratch = arena_beside(p->arena);
    Map by_name = {0};
    for (int at = 0; at < whole->nodes.count; at++) {
        const Node *node = whole->nodes.items[at];
        if (!p->members[stage->number][at])
            continue;
        Node *copy = add_node(stage, micro_batch, node, stage->firsts[at]);
        FOR_EACH_ITEM (earlier, &node->after) {
            if (copy != stage->firsts[at] && map_get(&by_name, earlier->name))
                vec_push(p->arena, &copy->after, map_get(&by_name, earlier->name));
        }
        map_put(&scratch, &by_name, node->name, copy);
        if (micro_batch == 0)
            stage->firsts[at] = copy;
    }
    arena_free(&scratch);
    VEC_EACH (const Crossing, crossing, &p->crossings) {
        if (crossing->from == stage->number)
            stage_send(stage,
                       (Message){crossing->from, crossing->to, micro_batch, crossing->value->id},
                       *stage_copy(stage, micro_batch, crossing->value));
    }
}

static void add_model_outputs(Stage *stage, int micro_batch) {
    const ChipGraph *whole = stage->pipeline->whole;
    for (int i = 0; i < whole->outputs.count; i++) {
        const Value *output = whole->graph->outputs.items[i];
        TensorPiece piece = whole->outputs.items[i];
        piece.micro_batch = micro_batch;
        if (stage_of_output(stage->pipeline, output) == stage->number &&
            (micro_batch == 0 || is_by_micro_batch(&piece)))
            stage_add_output(stage, stage_operand(stage, micro_batch, output), piece);
    }
}

/* In a pipeline, a micro-batch must leave the stage before the next starts. Without one, the
 * micro-batches take turns, and each computes while the others communicate. */
void stage_build_inference(Stage *stage) {
    const Parallelism *parallelism = &stage->pipeline->parallelism;
    for (int micro_batch = 0; micro_batch < parallelism->micro_batches; micro_batch++) {
        int start = stage->graph->nodes.count;
        stage_add_forward_pass(stage, micro_batch);
        add_model_outputs(stage, micro_batch);
        if (parallelism->pp > 1)
            order_for_overlap(stage->graph, start);
    }
    if (parallelism->pp == 1)
        order_for_overlap(stage->graph, 0);
}
