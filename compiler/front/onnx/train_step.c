/* Puts the step in order. Each micro-batch's forward pass is followed by its backward pass, from
 * the last layer's weights to the first's, so that activations are freed as early as they can be.
 * The optimiser comes last, when nothing reads the old weights any more. */
#include "compiler/front/onnx/trainer.h"

#include "compiler/graph/shard/shard.h"

#include <stdlib.h>
#include <string.h>

#define SGD_RATE 0.01
#define ADAMW_RATE 0.001

enum {
    MOST_RESULTS = 3, /* of a function that is called here */
};

Value *const *trainer_call(Trainer *t, const char *function, Value *const *inputs, int count) {
    static Value *const none[MOST_RESULTS] = {0};
    Arena *arena = t->importer->arena;
    Scope scope = {.prefix = "", .opset = DEFAULT_OPSET};
    Call call = {proto_new(arena, node), &scope, t->d.name, values_copy(arena, inputs, count)};
    t->d.has_failed =
        t->d.has_failed || !import_private_function(t->importer, &call, function, t->d.error);
    return t->d.has_failed ? none : call.results.items;
}

int trainer_add_input(Trainer *t, Value *input, const Recipe *stand_in) {
    Model *model = t->importer->model;
    Arena *arena = t->importer->arena;
    vec_push(arena, &t->given, NULL);
    vec_push(arena, &t->stand_ins, stand_in);
    model->given = t->given.items;
    model->stand_ins = t->stand_ins.items;
    vec_push(arena, &t->graph->inputs, input);
    return t->graph->inputs.count - 1;
}

/* ---- The backward pass ---- */

static bool needs_gradient(const Trainer *t, const Weight *weight) {
    return weight->input && !(weight->statistic && trainer_updates(t));
}

static int last_layer_first(const void *left, const void *right) {
    const Weight *a = *(const Weight *const *)left;
    const Weight *b = *(const Weight *const *)right;
    if (a->first_use != b->first_use)
        return a->first_use > b->first_use ? -1 : 1;
    return b->position - a->position;
}

static void add_gradient(Trainer *t, Weight *weight, Value *loss, Value *seed) {
    Attrs *attrs = int_attribute(t->importer->arena, "recompute", t->train.recomputes);
    t->d.name = weight->input->name;
    Value *gradient =
        add_op_with(&t->d, OP_Backward, attrs, (Value *[]){loss, seed, weight->input}, 3);
    weight->gradient =
        weight->gradient ? add_op(&t->d, OP_Add, weight->gradient, gradient) : gradient;
    /* If the sums of all micro-batches were one kernel, all their terms would be kept for it. */
    if (weight->gradient && weight->gradient != gradient)
        weight->gradient->producer->ends_kernel = true;
}

/* Returns the whole loss. */
static Value *add_passes(Trainer *t, const Nodes *forward) {
    Arena *arena = t->importer->arena;
    VEC(Weight *) order = {0};
    VEC_EACH (Weight, weight, &t->weights) {
        if (needs_gradient(t, weight))
            vec_push(arena, &order, weight);
    }
    if (order.count > 1)
        qsort(order.items, (size_t)order.count, sizeof(Weight *), last_layer_first);
    Value *seed = graph_scalar(t->graph, DTYPE_F32, t->train.loss_scale);
    Value *loss = NULL;
    GradientBuckets buckets = {0};
    int next = 0;
    VEC_EACH (const MicroBatch, batch, &t->micro_batches) {
        for (; next < batch->end; next++)
            vec_push(arena, &t->graph->nodes, (Node *)forward->items[next]);
        t->d.name = "loss";
        loss = loss ? add_op(&t->d, OP_Add, loss, batch->loss) : batch->loss;
        bool is_shared = t->chips > 1 && next == forward->count;
        loss = is_shared ? add_op(&t->d, OP_AllReduce, loss) : loss;
        FOR_EACH_ITEM (weight, &order) {
            add_gradient(t, weight, batch->loss, seed);
            if (is_shared && weight->gradient)
                gradient_buckets_add(t->graph, &buckets, &weight->gradient,
                                     (ChipGroups){&(ChipGroup){t->chips, 1}, 1});
        }
    }
    gradient_buckets_finish(t->graph, &buckets);
    for (int i = 0; i < order.count && t->train.loss_scale != 1; i++) {
        Weight *weight = order.items[i];
        t->d.name = weight->input->name;
        weight->gradient = add_op(&t->d, OP_Div, weight->gradient,
                                  graph_scalar(t->graph, weight->input->type, t->train.loss_scale));
    }
    return loss;
}

static void add_output(Trainer *t, const char *stem, const char *suffix, Value *value) {
    const char *name = arena_printf(t->importer->arena, "%s%s", stem, suffix);
    t->d.has_failed = t->d.has_failed || !import_output(t->importer, name, value, t->d.error);
}

static void give_gradients(Trainer *t) {
    Training *training = &t->importer->model->training;
    VEC_EACH (const Weight, weight, &t->weights) {
        const Value *value = weight->value;
        if (weight->input)
            vec_push(t->importer->arena, &training->weights,
                     (TrainedWeight){weight->position, t->graph->outputs.count});
        add_output(t, value->name, ".grad",
                   weight->input ? weight->gradient
                                 : graph_splat(t->graph, value->type, &value->shape, 0));
    }
}

/* ---- The optimiser ---- */

static int add_moment(Trainer *t, const Value *weight, const char *suffix) {
    const char *name = arena_printf(t->importer->arena, "%s%s", weight->name, suffix);
    return trainer_add_input(t, graph_value(t->graph, name, weight->type, &weight->shape),
                             graph_splat(t->graph, weight->type, &weight->shape, 0)->constant);
}

/* Fills in `next`, which has an entry for each input that there will be. */
static void update_weight(Trainer *t, const Weight *weight, Value *const *rates, Value **next) {
    Value *w = weight->input;
    t->d.name = arena_printf(t->importer->arena, "%s/update", w->name);
    if (weight->statistic) {
        next[weight->position] = add_cast(&t->d, weight->statistic, w->type);
        return;
    }
    bool is_adamw = t->train.mode == TRAIN_ADAMW;
    TrainedWeight trained = {weight->position, .moments = {add_moment(t, w, ".m")}};
    trained.moments[1] = is_adamw ? add_moment(t, w, ".v") : 0;
    Value *m = t->graph->inputs.items[trained.moments[0]];
    Value *v = t->graph->inputs.items[trained.moments[1]];
    Value *const *results =
        is_adamw
            ? TRAINER_CALL(t, "adamw_step", w, weight->gradient, m, v, rates[0], rates[1], rates[2])
            : TRAINER_CALL(t, "sgd_step", w, weight->gradient, m, rates[0]);
    next[weight->position] = results[0];
    for (int i = 0; i < 1 + is_adamw; i++)
        next[trained.moments[i]] = results[1 + i];
    trained.output = 1 + weight->position - t->importer->model->training.first_held;
    vec_push(t->importer->arena, &t->importer->model->training.weights, trained);
}

static void add_optimiser(Trainer *t) {
    Graph *graph = t->graph;
    Value *step = t->importer->step;
    Value *rates[3] = {graph_scalar(graph, DTYPE_F32, t->train.learning_rate)};
    t->d.name = "rates";
    if (t->train.mode == TRAIN_ADAMW)
        memcpy(&rates[1], TRAINER_CALL(t, "adamw_rates", step, rates[0]), 2 * sizeof(Value *));
    Value **next =
        arena_array(t->importer->arena, Value *, graph->inputs.count + 2 * t->weights.count + 1);
    VEC_EACH (const Weight, weight, &t->weights) {
        if (weight->input)
            update_weight(t, weight, rates, next);
    }
    t->d.name = step->name;
    int position =
        trainer_add_input(t, step, graph_splat(graph, step->type, &step->shape, 0)->constant);
    next[position] = add_op(&t->d, OP_Add, step, graph_scalar(graph, step->type, 1));
    int first = t->importer->model->training.first_held;
    for (int i = first; i < graph->inputs.count; i++)
        add_output(t, graph->inputs.items[i]->name, ".next", next[i]);
    graph->updated_inputs = graph->inputs.count - first;
}

/* ---- The whole ---- */

bool import_check_training(const LoadOptions *options, Error *error) {
    const TrainOptions *train = &options->train;
    const char *stray = train->loss != LOSS_USUAL   ? "--loss"
                        : train->learning_rate != 0 ? "--learning-rate"
                        : train->loss_scale != 0    ? "--loss-scale"
                        : train->recomputes         ? "--recompute"
                                                    : NULL;
    if (train->mode == TRAIN_OFF)
        return !stray || refuse(error, "%s needs --train", stray);
    if (train->mode == TRAIN_GRADIENTS && train->learning_rate != 0)
        return refuse(error, "--learning-rate needs an optimiser: --train sgd or adamw");
    return true;
}

static TrainOptions with_defaults(TrainOptions train, Loss usual_loss) {
    train.loss = train.loss == LOSS_USUAL ? usual_loss : train.loss;
    train.loss_scale = train.loss_scale != 0 ? train.loss_scale : 1;
    if (train.learning_rate == 0)
        train.learning_rate = train.mode == TRAIN_SGD ? SGD_RATE : ADAMW_RATE;
    return train;
}

bool import_training(Importer *importer, const LoadOptions *options, ForwardPass forward,
                     Error *error) {
    Graph *graph = importer->graph;
    Model *model = importer->model;
    Trainer t = {{importer, "", error},
                 importer,
                 graph,
                 with_defaults(options->train, forward.usual_loss),
                 graph->inputs.count,
                 {model->given, graph->inputs.count, graph->inputs.count},
                 {model->stand_ins, graph->inputs.count, graph->inputs.count}};
    t.chips = (int)max_i64(options->chips, 1);
    const NarrowOptions *narrow = &options->narrow;
    if (narrow->weights > NARROW_FLOAT || narrow->activations > NARROW_FLOAT || narrow->group > 0 ||
        narrow->is_sparse)
        return error_set(
            error, ERROR_UNSUPPORTED,
            "--train needs dense weights, under --weights float and --activations float");
    if (trainer_updates(&t))
        importer->step = graph_value(graph, "step", DTYPE_I64, &(Shape){1, {1}});
    if (!trainer_forward(&t, forward))
        return false;
    synthetic_choose_ranges(importer, &importer->synthetic_values);
    model->training = (Training){t.train.mode, t.train.learning_rate, graph->inputs.count,
                                 graph_tokens(graph) * t.micro_batches.count * t.chips};

    Nodes nodes = {(const Node **)graph->nodes.items, graph->nodes.count};
    memset(&graph->nodes, 0, sizeof graph->nodes);
    if (!trainer_take_weights(&t, &nodes))
        return false;
    model->macs = saturating_product(model->macs, t.chips);
    add_output(&t, "loss", "", add_passes(&t, &nodes));
    (trainer_updates(&t) ? add_optimiser : give_gradients)(&t);
    return !t.d.has_failed && import_bind_added_inputs(importer, options, t.own_inputs, error);
}
