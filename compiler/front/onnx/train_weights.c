/* Turns the weights from constants into inputs, so that no pass folds or packs what a step changes.
 * A weight's own values become its input's stand-in. */
#include "compiler/front/onnx/trainer.h"

#include <limits.h>

void import_note_weight(Importer *importer, Value *weight) {
    if (!importer->trains || !dtype_is_float(weight->type) ||
        map_get(&importer->literals, weight->name) ||
        map_get(&importer->weight_named, weight->name))
        return;
    map_put(importer->arena, &importer->weight_named, weight->name, weight);
    vec_push(importer->arena, &importer->weights, weight);
}

/* Rounding to integers has a slope of zero, which would silently leave all earlier weights as they
 * are. The bodies of an If or a Loop are not expanded with the rest of the graph. */
static bool check_operators(const Trainer *t, const Nodes *forward) {
    FOR_EACH_ITEM (node, forward) {
        bool quantizes = node_is(node, OP_QuantizeLinear) ||
                         node_is(node, OP_DynamicQuantizeLinear) || node->row->base;
        if (quantizes || (node->control && node->outputs.count > 0))
            return error_set(t->d.error, ERROR_UNSUPPORTED,
                             "node '%s' (%s): this operator has no gradient", node->name,
                             node->op.name);
    }
    return true;
}

/* Whether each value, by id, is an operand that must be known when compiling. */
static bool *find_fixed(const Trainer *t, const Nodes *forward) {
    bool *is_fixed = arena_array(t->importer->arena, bool, t->graph->value_count);
    FOR_EACH_ITEM (node, forward) {
        for (int i = 0; i < node->inputs.count; i++) {
            if (node_input(node, i) &&
                (node_input_decides_shape(node, i) || (node_is(node, OP_Resize) && i > 0)))
                is_fixed[node_input(node, i)->id] = true;
        }
    }
    return is_fixed;
}

static bool make_input(Trainer *t, Weight *weight) {
    Value *value = weight->value;
    const Recipe *values = value->constant;
    value->constant = NULL;
    value->known = NULL;
    weight->input = value;
    if (trainer_updates(t) && dtype_is_small_float(value->type)) {
        weight->input = graph_value(t->graph, value->name, DTYPE_F32, &value->shape);
        values = recipe_cast(t->importer->arena, values, DTYPE_F32);
        t->d.name = value->name;
        const Value *cast = add_cast(&t->d, weight->input, value->type);
        if (!cast)
            return false;
        value->name = cast->name;
        value->producer = cast->producer;
        value->producer->outputs.items[0] = value;
    }
    weight->input->is_trained = true;
    weight->position = trainer_add_input(t, weight->input, values);
    return true;
}

/* Marks the values, by id, whose elements follow from those that are marked already. */
static void mark_descendants(const Nodes *forward, bool *is_marked) {
    FOR_EACH_ITEM (node, forward) {
        bool follows = false;
        FOR_EACH_ITEM (input, &node->inputs)
            follows |= is_marked[input->id];
        FOR_EACH_ITEM (output, &node->outputs)
            is_marked[output->id] = follows && !node_is(node, OP_Shape) && !node_is(node, OP_Size);
    }
}

/* Each operand of a product that has a gradient costs the product's MACs again. */
static int64_t backward_macs(const Node *node, const bool *is_trained) {
    int gradients = 0;
    for (int i = 0; i < node->inputs.count && i < 2; i++)
        gradients += node_input(node, i) && is_trained[node_input(node, i)->id];
    return saturating_product(node_macs(node), gradients);
}

/* The import has evaluated small values that follow from weights, and those no longer hold. */
static void forget_values(Trainer *t, const Nodes *forward) {
    Model *model = t->importer->model;
    bool *is_trained = arena_array(t->importer->arena, bool, t->graph->value_count);
    VEC_EACH (const Weight, weight, &t->weights)
        is_trained[weight->value->id] = weight->input != NULL;
    mark_descendants(forward, is_trained);
    FOR_EACH_ITEM (node, forward) {
        model->macs = saturating_sum(model->macs, backward_macs(node, is_trained));
        FOR_EACH_ITEM (output, &node->outputs)
            output->known = is_trained[output->id] ? NULL : output->known;
    }
}

/* A weight may be transposed or cast long before its layer, so that does not count as a use. */
static void find_first_uses(Trainer *t, const Nodes *forward) {
    Arena *arena = t->importer->arena;
    bool *has_data = arena_array(arena, bool, t->graph->value_count);
    for (int i = 0; i < t->own_inputs; i++)
        has_data[t->graph->inputs.items[i]->id] = true;
    mark_descendants(forward, has_data);
    int *first_use = arena_array(arena, int, t->graph->value_count);
    for (int id = 0; id < t->graph->value_count; id++)
        first_use[id] = INT_MAX;
    for (int at = forward->count - 1; at >= 0; at--) {
        const Node *node = forward->items[at];
        int64_t due = INT_MAX;
        FOR_EACH_ITEM (output, &node->outputs)
            due = min_i64(due, has_data[output->id] ? at : first_use[output->id]);
        FOR_EACH_ITEM (input, &node->inputs)
            first_use[input->id] = (int)min_i64(first_use[input->id], due);
    }
    VEC_EACH (Weight, weight, &t->weights)
        weight->first_use = first_use[weight->value->id];
}

bool trainer_take_weights(Trainer *t, const Nodes *forward) {
    Importer *importer = t->importer;
    if (!check_operators(t, forward))
        return false;
    const bool *is_fixed = find_fixed(t, forward);
    bool has_input = false;
    FOR_EACH_ITEM (value, &importer->weights) {
        Weight weight = {value};
        weight.statistic = map_get_bytes(&importer->statistics, &value->id, sizeof value->id);
        /* Exporters store numbers such as an epsilon as initialisers too. */
        bool stays = is_fixed[value->id] || shape_elements(&value->shape) == 0 ||
                     (trainer_updates(t) && value->shape.rank == 0);
        if (!stays && !make_input(t, &weight))
            return false;
        has_input |= !stays;
        vec_push(importer->arena, &t->weights, weight);
    }
    if (!has_input)
        return refuse(t->d.error, "--train finds no weights: it trains float initialisers, which "
                                  "-e marks with const");
    forget_values(t, forward);
    find_first_uses(t, forward);
    return true;
}
