/* A micro-batch is a slice of each input that has the batch as its first axis. The first input says
 * how large the batch is. Under data parallelism every chip has the whole batch, and gathers its
 * own rows by a constant that differs from chip to chip. */
#include "compiler/front/onnx/trainer.h"

#include "base/hostops/chips.h"

static int64_t batch_of(const Trainer *t) {
    const Value *first = t->own_inputs > 0 ? t->graph->inputs.items[0] : NULL;
    return first && first->shape.rank > 0 ? first->shape.dim[0] : 1;
}

static bool count_micro_batches(Trainer *t, int *count) {
    if (batch_of(t) % t->chips != 0)
        return refuse(t->d.error, "its batch of %" PRId64 " does not divide among %d replicas",
                      batch_of(t), t->chips);
    int64_t batch = batch_of(t) / t->chips;
    int64_t size = t->train.micro_batch;
    *count = 1;
    if (size == 0 || size >= batch) {
        t->train.micro_batch = batch;
        return true;
    }
    if (batch % size != 0)
        return refuse(t->d.error,
                      "--micro-batch %" PRId64 " does not divide the batch of %" PRId64 "%s", size,
                      batch, t->chips > 1 ? " on each chip" : "");
    if (batch / size > MOST_MICRO_BATCHES)
        return error_set(t->d.error, ERROR_CAPACITY,
                         "--micro-batch gives %" PRId64 " passes, over the limit of %d",
                         batch / size, MOST_MICRO_BATCHES);
    *count = (int)(batch / size);
    return true;
}

/* The rows of one micro-batch, as the indices of a GatherND. */
static Value *rows_of_chip(const Trainer *t, int index) {
    Arena *arena = t->importer->arena;
    int64_t size = t->train.micro_batch;
    Tensor rows = tensor_of_zeros(arena, DTYPE_I64, (Shape){2, {t->chips * size, 1}});
    for (int64_t i = 0; i < t->chips * size; i++)
        tensor_set_int(&rows, i, i / size * (batch_of(t) / t->chips) + index * size + i % size);
    AxisCut cut = {0, 1, {t->chips, 1}};
    return graph_constant(t->graph, "rows", recipe_cut(arena, recipe_of_tensor(arena, &rows), cut));
}

static Value *share_of(Trainer *t, Value *x, int index, int count) {
    if (count * t->chips == 1 || x->shape.rank == 0 || x->shape.dim[0] != batch_of(t))
        return x;
    int64_t size = t->train.micro_batch;
    t->d.name = x->name;
    if (t->chips > 1)
        return add_op(&t->d, OP_GatherND, x, rows_of_chip(t, index));
    return add_op(&t->d, OP_Slice, x, graph_ints(t->graph, (int64_t[]){index * size}, 1),
                  graph_ints(t->graph, (int64_t[]){(index + 1) * size}, 1));
}

static bool check_result(const Trainer *t, const Value *y, int count) {
    Error *error = t->d.error;
    const char *type = value_type_text(t->importer->arena, y);
    if (!dtype_is_float(y->type) || y->counted_axes || shape_elements(&y->shape) == 0)
        return refuse(error, "--train needs a first output of floats with a fixed size, not %s",
                      type);
    if (t->train.loss == LOSS_CROSS_ENTROPY && y->shape.rank == 0)
        return refuse(error, "--loss cross_entropy needs a first output with an axis of classes");
    int least_rank = t->train.loss == LOSS_CROSS_ENTROPY ? 2 : 1;
    return count * t->chips == 1 ||
           (y->shape.rank >= least_rank && y->shape.dim[0] == t->train.micro_batch) ||
           refuse(error, "a divided batch must be the first output's first axis, not %s", type);
}

static void add_labels(Trainer *t, const Value *y, int count) {
    Shape shape = y->shape;
    int64_t classes = shape.dim[--shape.rank];
    shape.dim[shape.rank] = 0;
    shape.dim[0] *= (int64_t)count * t->chips;
    Recipe *seeded = arena_new(t->importer->arena, Recipe);
    *seeded = (Recipe){RECIPE_SEED, DTYPE_I64, shape, .high = (float)classes};
    seeded->seed = hash_bytes(t->importer->seed, "labels", sizeof "labels");
    t->labels = graph_value(t->graph, "labels", DTYPE_I64, &shape);
    trainer_add_input(t, t->labels, seeded);
}

static Value *loss_of(Trainer *t, Value *y, int index, int count) {
    bool has_labels = t->train.loss == LOSS_CROSS_ENTROPY;
    if (has_labels && !t->labels)
        add_labels(t, y, count);
    Value *labels = has_labels ? share_of(t, t->labels, index, count) : NULL;
    t->d.name = "loss";
    return has_labels ? TRAINER_CALL(t, "cross_entropy_loss", y, labels, t->labels)[0]
                      : TRAINER_CALL(t, "squares_loss", y)[0];
}

bool trainer_forward(Trainer *t, ForwardPass forward) {
    Arena *arena = t->importer->arena;
    int count;
    if (!count_micro_batches(t, &count))
        return false;
    for (int index = 0; index < count; index++) {
        Values inputs = {0};
        for (int i = 0; i < t->own_inputs; i++) {
            Value *share = share_of(t, t->graph->inputs.items[i], index, count);
            vec_push(arena, &inputs, share);
        }
        const char *prefix = index > 0 ? arena_printf(arena, "pass%d/", index) : "";
        Value *y =
            t->d.has_failed ? NULL : forward.import(forward.user, &inputs, prefix, t->d.error);
        if (!y)
            return count * t->chips > 1 &&
                   error_at(t->d.error, "for a batch of %" PRId64, t->train.micro_batch);
        if (!check_result(t, y, count))
            return false;
        Value *loss = loss_of(t, y, index, count);
        vec_push(arena, &t->micro_batches, (MicroBatch){t->graph->nodes.count, loss});
    }
    return !t->d.has_failed;
}
