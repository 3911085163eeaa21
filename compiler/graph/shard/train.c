/* Builds one stage of a training step around its split forward pass.
 *
 * The loss is taken as a sum over all chips, in which each chip's own loss has an equal share. Each
 * chip derives its backward pass alone, and there every collective becomes its transpose. The
 * gradient of a weight is then the sum over the chips that hold the same piece of it.
 *
 * A pipeline follows the schedule 1F1B (Narayanan and others, "Memory-Efficient Pipeline-Parallel
 * DNN Training"). Once it is full, forward and backward passes take turns, so a stage holds the
 * activations of no more micro-batches than there are stages from it to the end. */
#include "compiler/graph/shard/stages.h"

/* A weight, or a part of the optimiser's state. */
typedef struct {
    const Value *form; /* as the split forward pass reads it, or NULL */
    AxisCuts cuts;
    Value *input; /* NULL unless this stage holds it */
    Value *gradient;
} Held;

typedef struct {
    Stage *stage;
    const Pipeline *p;
    const TrainingStep *step;
    Graph *graph;
    Held *held;     /* by the position of the step's input */
    Value **copies; /* by the id of a value of the step's update */
    Value *loss;    /* of the micro-batches so far, in the stage that has it */
    GradientBuckets buckets;
} StageTrainer;

/* ---- The weights ---- */

/* A weight that nothing reads goes to the first stage. */
static bool stage_holds(const StageTrainer *t, int stage, int weight) {
    if (weight == NO_WEIGHT)
        return true;
    const Value *form = t->held[weight].form;
    bool is_read = false;
    for (int other = 0; form && other < t->p->parallelism.pp; other++)
        is_read |= t->p->reads[other][form->id];
    return is_read ? t->p->reads[stage][form->id] : stage == 0;
}

static void take_held_inputs(StageTrainer *t) {
    const ChipGraph *whole = t->p->whole;
    for (int i = 0; i < whole->inputs.count; i++) {
        const TensorPiece *piece = &whole->inputs.items[i];
        t->held[piece->whole] = (Held){whole->graph->inputs.items[i], piece->cuts};
    }
    const Values *inputs = &t->step->graph->inputs;
    for (int i = t->step->first_held; i < inputs->count; i++) {
        const Value *original = inputs->items[i];
        int owner = t->step->owner[original->id];
        if (!stage_holds(t, t->stage->number, owner))
            continue;
        Held *held = &t->held[i];
        held->cuts = owner == NO_WEIGHT ? held->cuts : t->held[owner].cuts;
        Shape shape = original->shape;
        VEC_EACH (const AxisCut, cut, &held->cuts)
            shape = cut_shape(*cut, shape);
        held->input = t->copies[original->id] = shard_copy_value(t->graph, original, shape);
        if (held->form)
            *stage_copy(t->stage, 0, held->form) = held->input;
    }
}

/* The groups along which the chips hold the same piece. They fill the gaps between the cuts. */
static ChipGroups replicas_of(const StageTrainer *t, const Held *weight) {
    int chips = parallelism_stage_chips(&t->p->parallelism);
    ChipGroups replicas = {0};
    for (int stride = 1; stride < chips;) {
        ChipGroup next = {1, chips};
        VEC_EACH (const AxisCut, cut, &weight->cuts)
            next =
                cut->group.stride >= stride && cut->group.stride < next.stride ? cut->group : next;
        if (next.stride > stride)
            vec_push(t->graph->arena, &replicas, (ChipGroup){next.stride / stride, stride});
        stride = next.stride * next.size;
    }
    return replicas;
}

/* ---- The backward pass ---- */

static Value *add_map(Graph *graph, const char *owner, OperatorKind kind, Value *a, Value *b) {
    return shard_add_node(graph, owner, kind, (Value *[]){a, b}, 2, a, a->shape);
}

/* `sum` is NULL before the first term. If all the sums were one kernel, all their terms would be
 * kept for it. */
static Value *add_term(Graph *graph, Value *sum, Value *term) {
    if (!sum)
        return term;
    sum = add_map(graph, term->producer->name, OP_Add, sum, term);
    sum->producer->ends_kernel = true;
    return sum;
}

static bool has_gradient(const Crossing *crossing) {
    return dtype_is_float(crossing->value->type);
}

/* A stage before the last has no loss. The sum of its results times the gradients that come back
 * has the same gradients as the loss. Nothing uses that sum itself, so it is never computed. */
static Value *receive_gradients(const StageTrainer *t, int micro_batch) {
    Graph *graph = t->graph;
    Value *sum = graph_scalar(graph, DTYPE_F32, 0);
    VEC_EACH (const Crossing, crossing, &t->p->crossings) {
        if (crossing->from != t->stage->number || !has_gradient(crossing))
            continue;
        Value *y = *stage_copy(t->stage, micro_batch, crossing->value);
        Message message = {crossing->to, crossing->from, micro_batch, crossing->value->id};
        Value *dy = stage_receive(t->stage, message, y);
        dy->name = arena_printf(graph->arena, "%s.grad", y->name);
        Value *products = add_map(graph, "loss", OP_Mul, y, dy);
        Value *term = shard_add_node(graph, "loss", OP_ReduceSum, &products, 1,
                                     &(Value){"loss", .type = DTYPE_F32}, (Shape){0});
        attr_set_int(graph->arena, &term->producer->op.attrs, "keepdims", 0);
        sum = add_map(graph, "loss", OP_Add, term, sum);
    }
    return sum;
}

/* `pattern` is a Backward node of the step, and the gradient is named and stored as `like` is. */
static Value *add_gradient(Graph *graph, const Node *pattern, Value *const *operands,
                           const Value *like) {
    Node *node = shard_copy_node(graph, pattern);
    node->inputs = values_copy(graph->arena, operands, 3);
    node->outputs.items[0] = (Value *)like;
    vec_push(graph->arena, &graph->nodes, node);
    return shard_set_output(graph, node, 0, operands[2]->shape);
}

static void send_gradients(const StageTrainer *t, int micro_batch, Value *loss, Value *seed) {
    VEC_EACH (const Crossing, crossing, &t->p->crossings) {
        if (crossing->to != t->stage->number || !has_gradient(crossing))
            continue;
        Value *x = *stage_copy(t->stage, micro_batch, crossing->value);
        Value *dx =
            add_gradient(t->graph, t->step->backward.items[0], (Value *[]){loss, seed, x}, x);
        dx->producer->is_wide = x->is_wide;
        dx->name = arena_printf(t->graph->arena, "%s.grad", x->name);
        stage_send(t->stage,
                   (Message){crossing->to, crossing->from, micro_batch, crossing->value->id}, dx);
    }
}

static void add_backward_pass(StageTrainer *t, int micro_batch) {
    const ChipGraph *whole = t->p->whole;
    const Value *whole_loss = whole->graph->outputs.items[0];
    double scale = 1;
    Value *loss = NULL;
    if (stage_of_output(t->p, whole_loss) == t->stage->number) {
        loss = stage_operand(t->stage, micro_batch, whole_loss);
        t->loss = t->loss ? add_map(t->graph, "loss", OP_Add, t->loss, loss) : loss;
        value_is_splat(node_input(t->step->backward.items[0], 1), &scale);
        scale *= whole->loss_share;
    } else {
        loss = receive_gradients(t, micro_batch);
    }
    Value *seed = graph_scalar(t->graph, DTYPE_F32, scale);
    seed->is_wide = true;
    FOR_EACH_ITEM (node, &t->step->backward) {
        Held *weight = &t->held[t->step->owner[node_output(node, 0)->id]];
        if (!weight->input)
            continue;
        Value *term = add_gradient(t->graph, node, (Value *[]){loss, seed, weight->input},
                                   node_output(node, 0));
        weight->gradient = add_term(t->graph, weight->gradient, term);
        if (micro_batch == t->p->parallelism.micro_batches - 1)
            gradient_buckets_add(t->graph, &t->buckets, &weight->gradient, replicas_of(t, weight));
    }
    send_gradients(t, micro_batch, loss, seed);
}

/* Stages that hold one weight, as they do a tied embedding, exchange their gradients. All add them
 * in the same order, and so keep the same bits. */
static Value *sum_over_stages(const StageTrainer *t, int weight) {
    const Parallelism *parallelism = &t->p->parallelism;
    int own = t->stage->number;
    Value *gradient = t->held[weight].gradient;
    for (int other = 0; other < parallelism->pp; other++) {
        if (other != own && stage_holds(t, other, weight))
            stage_send(t->stage, (Message){own, other, parallelism->micro_batches, weight},
                       gradient);
    }
    Value *sum = NULL;
    for (int other = 0; other < parallelism->pp; other++) {
        Message message = {other, own, parallelism->micro_batches, weight};
        if (stage_holds(t, other, weight))
            sum = add_term(t->graph, sum,
                           other == own ? gradient : stage_receive(t->stage, message, gradient));
    }
    return sum;
}

/* ---- The update ---- */

static Value *update_operand(const StageTrainer *t, const Value *value) {
    Value **copy = &t->copies[value->id];
    if (!*copy)
        *copy = shard_copy_value(t->graph, value, value->shape);
    return *copy;
}

/* An update works element by element, in its weight's shape or flat. */
static Shape shape_in_update(const StageTrainer *t, const Value *value) {
    int owner = t->step->owner[value->id];
    if (owner == NO_WEIGHT || t->held[owner].cuts.count == 0)
        return value->shape;
    const Shape *piece = &t->held[owner].input->shape;
    return value->shape.rank == piece->rank ? *piece : (Shape){1, {shape_elements(piece)}};
}

static void add_update_node(const StageTrainer *t, const Node *node) {
    Node *copy = shard_copy_node(t->graph, node);
    for (int i = 0; i < node->inputs.count; i++) {
        if (node_input(node, i))
            copy->inputs.items[i] = update_operand(t, node_input(node, i));
    }
    const Value *result = node_output(node, 0);
    Shape shape = shape_in_update(t, result);
    if (node_is(node, OP_Reshape))
        copy->inputs.items[1] = graph_shape(t->graph, &shape);
    t->copies[result->id] = shard_set_output(t->graph, copy, 0, shape);
    vec_push(t->graph->arena, &t->graph->nodes, copy);
}

static bool has_value(const StageTrainer *t, const Value *value) {
    int owner = t->step->owner[value->id];
    return owner == NO_WEIGHT || t->held[owner].input;
}

static void add_update(const StageTrainer *t) {
    FOR_EACH_ITEM (node, &t->step->backward) {
        const Value *gradient = node_output(node, 0);
        if (has_value(t, gradient))
            t->copies[gradient->id] = sum_over_stages(t, t->step->owner[gradient->id]);
    }
    FOR_EACH_ITEM (node, &t->step->update) {
        if (has_value(t, node_output(node, 0)))
            add_update_node(t, node);
    }
}

static Value *whole_loss(const StageTrainer *t) {
    Graph *graph = t->graph;
    Value *share = graph_scalar(graph, DTYPE_F32, t->p->whole->loss_share);
    share->is_wide = true;
    Value *loss = add_map(graph, "loss", OP_Mul, t->loss, share);
    loss = shard_add_node(graph, "loss", OP_AllReduce, &loss, 1, loss, loss->shape);
    shard_set_group(graph, loss->producer,
                    (ChipGroup){parallelism_stage_chips(&t->p->parallelism), 1});
    return loss;
}

/* The held inputs come last, and in the order of their next values, as they do on one chip. */
static void add_ports(const StageTrainer *t) {
    const Graph *step = t->step->graph;
    for (int i = t->step->first_held; i < step->inputs.count; i++) {
        if (!t->held[i].input)
            continue;
        stage_add_input(t->stage, t->held[i].input, (TensorPiece){i, .cuts = t->held[i].cuts});
        t->graph->updated_inputs += step->updated_inputs > 0;
    }
    if (t->loss)
        stage_add_output(t->stage, whole_loss(t), (TensorPiece){0});
    for (int i = 1; i < step->outputs.count; i++) {
        const Value *original = step->outputs.items[i];
        if (!has_value(t, original))
            continue;
        int owner = t->step->owner[original->id];
        Value *output = update_operand(t, original);
        output->name = original->name;
        stage_add_output(
            t->stage, output,
            (TensorPiece){i, .cuts = owner == NO_WEIGHT ? (AxisCuts){0} : t->held[owner].cuts});
    }
}

void stage_build_training(Stage *stage, const TrainingStep *step) {
    Pipeline *p = stage->pipeline;
    StageTrainer t = {stage,
                      p,
                      step,
                      stage->graph,
                      arena_array(&p->scratch, Held, step->graph->inputs.count),
                      arena_array(&p->scratch, Value *, step->graph->value_count)};
    take_held_inputs(&t);
    int count = p->parallelism.micro_batches;
    int later_stages = p->parallelism.pp - 1 - stage->number;
    for (int turn = 0; turn < count + later_stages; turn++) {
        if (turn < count)
            stage_add_forward_pass(stage, turn);
        if (turn >= later_stages)
            add_backward_pass(&t, turn - later_stages);
    }
    gradient_buckets_finish(t.graph, &t.buckets);
    add_update(&t);
    add_ports(&t);
}
