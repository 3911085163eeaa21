/* Pipeline parallelism. A layer is what surrounds one attention, and each stage takes an equal run
 * of layers. Two stages part where the fewest bytes cross. What rests on neither a product nor the
 * embedding, such as a mask, is computed again by each stage that needs it. */
#include "compiler/graph/shard/stages.h"

#include "base/limits.h"

static void find_trunk(Pipeline *p) {
    const Graph *graph = p->whole->graph;
    for (int id = 0; id < graph->value_count; id++)
        p->stage_of_value[id] = ANY_STAGE;
    const Node *embedding = graph_find_embedding(graph);
    for (int at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        bool is_trunk = p->parallelism.pp == 1 || node == embedding || node_macs(node) > 0 ||
                        node->is_kept || node->row->hints.has_side_effects;
        FOR_EACH_ITEM (input, &node->inputs)
            is_trunk |= p->stage_of_value[input->id] != ANY_STAGE;
        p->stage_of_node[at] = is_trunk ? 0 : ANY_STAGE;
        FOR_EACH_ITEM (output, &node->outputs)
            p->stage_of_value[output->id] = p->stage_of_node[at];
    }
}

/* By position: the elements that would cross to a stage that started there. */
static const int64_t *find_crossing(Pipeline *p) {
    const Graph *graph = p->whole->graph;
    int64_t *crossing = arena_array(&p->scratch, int64_t, graph->nodes.count + 1);
    bool *is_live = arena_array(&p->scratch, bool, graph->value_count);
    for (int at = graph->nodes.count - 1; at >= 0; at--) {
        crossing[at] = crossing[at + 1];
        FOR_EACH_ITEM (output, &graph->nodes.items[at]->outputs)
            crossing[at] -= is_live[output->id] ? shape_elements(&output->shape) : 0;
        FOR_EACH_ITEM (input, &graph->nodes.items[at]->inputs) {
            if (p->stage_of_value[input->id] != ANY_STAGE && !is_live[input->id]) {
                is_live[input->id] = true;
                crossing[at] += shape_elements(&input->shape);
            }
        }
    }
    return crossing;
}

/* The position of each layer's first attention. A sliding window may give a layer several, but no
 * product with weights lies between those. */
static TaskList find_layers(Pipeline *p, OperatorKind kind) {
    const Graph *graph = p->whole->graph;
    TaskList layers = {0};
    bool has_projected = true;
    for (int at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        if (node_is(node, kind) && input_shape(node, 0)->rank > 2 && has_projected) {
            vec_push(&p->scratch, &layers, at);
            has_projected = false;
        }
        has_projected |=
            node_macs(node) > 0 && node_input(node, 1) && value_is_weight(node_input(node, 1));
    }
    return layers;
}

static bool assign_stages(Pipeline *p, Error *error) {
    const Graph *graph = p->whole->graph;
    int stages = p->parallelism.pp;
    TaskList layers = find_layers(p, OP_Attention);
    layers = layers.count > 0 ? layers : find_layers(p, OP_Softmax);
    if (layers.count == 0)
        return refuse(error, "it has no layers of attention for pp to share out");
    if (layers.count % stages != 0)
        return refuse(error, "its %d layers do not divide among %d stages", layers.count, stages);
    const int64_t *crossing = find_crossing(p);
    int *starts = arena_array(&p->scratch, int, stages + 1);
    starts[stages] = graph->nodes.count;
    for (int stage = 1; stage < stages; stage++) {
        const int *next = &layers.items[stage * (layers.count / stages)];
        starts[stage] = next[0];
        for (int at = next[0]; at > next[-1]; at--)
            starts[stage] = crossing[at] < crossing[starts[stage]] ? at : starts[stage];
    }
    for (int at = 0, stage = 0; at < graph->nodes.count; at++) {
        stage += at == starts[stage + 1];
        if (p->stage_of_node[at] == ANY_STAGE)
            continue;
        p->stage_of_node[at] = stage;
        FOR_EACH_ITEM (output, &graph->nodes.items[at]->outputs)
            p->stage_of_value[output->id] = stage;
    }
    return true;
}

static void find_members(Pipeline *p, int stage) {
    const Graph *graph = p->whole->graph;
    bool *is_member = arena_array(&p->scratch, bool, graph->nodes.count);
    bool *is_read = arena_array(&p->scratch, bool, graph->value_count);
    FOR_EACH_ITEM (output, &graph->outputs)
        is_read[output->id] |= stage_of_output(p, output) == stage;
    for (int at = graph->nodes.count - 1; at >= 0; at--) {
        is_member[at] = p->stage_of_node[at] == stage;
        FOR_EACH_ITEM (output, &graph->nodes.items[at]->outputs)
            is_member[at] |= p->stage_of_node[at] == ANY_STAGE && is_read[output->id];
        FOR_EACH_ITEM (input, &graph->nodes.items[at]->inputs) {
            int maker = p->stage_of_value[input->id];
            if (is_member[at] && !is_read[input->id] && maker != ANY_STAGE && maker != stage)
                vec_push(&p->scratch, &p->crossings, (Crossing){input, maker, stage});
            is_read[input->id] |= is_member[at];
        }
    }
    p->members[stage] = is_member;
    p->reads[stage] = is_read;
}

static ChipGraph *build_stages(Pipeline *p, const TrainingStep *step) {
    int count = p->parallelism.pp;
    p->members = arena_array(&p->scratch, const bool *, count);
    p->reads = arena_array(&p->scratch, const bool *, count);
    for (int number = 0; number < count; number++)
        find_members(p, number);
    ChipGraph *stages = arena_array(p->arena, ChipGraph, count);
    for (int number = 0; number < count; number++) {
        Stage stage = stage_start(p, number, &stages[number]);
        if (step)
            stage_build_training(&stage, step);
        else
            stage_build_inference(&stage);
    }
    return stages;
}

ChipGraph *split_stages(Arena *arena, const ChipGraph *shard, const TrainingStep *step,
                        Parallelism parallelism, Error *error) {
    const Graph *graph = shard->graph;
    if (!limit_nodes(arena, (int64_t)graph->nodes.count * parallelism.micro_batches, error))
        return NULL;
    Pipeline p = {arena, arena_beside(arena), shard, parallelism};
    p.stage_of_node = arena_array(&p.scratch, int, graph->nodes.count);
    p.stage_of_value = arena_array(&p.scratch, int, graph->value_count);
    find_trunk(&p);
    bool is_assigned = parallelism.pp == 1 || assign_stages(&p, error);
    ChipGraph *stages = is_assigned ? build_stages(&p, step) : NULL;
    arena_free(&p.scratch);
    return stages;
}
