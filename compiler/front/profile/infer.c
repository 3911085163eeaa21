/* Gives shapes to the tasks that the profiler records without any, where the rows around them tell.
 * The rows must be in the order in which they ran. */
#include "base/text.h"
#include "compiler/front/profile/profile.h"

#include <string.h>
#include <strings.h>

/* PyTorch's DistributedDataParallel sends a bucket of gradients once it has this many bytes. */
enum {
    FIRST_BUCKET_BYTES = 1 << 20,
    BUCKET_BYTES = 25 << 20,
};

static bool has_shapes(const ProfileTask *task) {
    VEC_EACH (const ProfileTensor, tensor, &task->outputs) {
        if (tensor->type != DTYPE_NONE)
            return true;
    }
    return false;
}

static void give_tensor(Arena *arena, ProfileTask *task, ProfileTensor tensor) {
    task->inputs = task->outputs = (ProfileTensors){0};
    vec_push(arena, &task->inputs, tensor);
    vec_push(arena, &task->outputs, tensor);
}

/* A MemSet clears the result to which the next task adds. */
static void infer_clearings(Arena *arena, ProfileRows *rows) {
    for (int i = 0; i + 1 < rows->count; i++) {
        ProfileTask *task = &rows->items[i].task;
        const ProfileTask *next = &rows->items[i + 1].task;
        if (strcasecmp(task->op, "MemSet") == 0 && !has_shapes(task) && has_shapes(next))
            give_tensor(arena, task, next->outputs.items[0]);
    }
}

/* ---- The buckets of data-parallel training ---- */

static bool updates_weights(const ProfileTask *task) {
    return text_starts_with(task->op, "Foreach") || strcmp(profile_class(task), "optimizer") == 0;
}

static bool is_bare_all_reduce(const ProfileTask *task) {
    return !has_shapes(task) && (strstr(task->op, "allReduce") || strstr(task->op, "AllReduce"));
}

/* A gradient enters its bucket by a product with a number, one over the count of chips. Unlike
 * other such products, it has the size of a weight. */
static bool enters_bucket(const ProfileTask *task, const Map *weights) {
    if (strcmp(task->op, "Mul") != 0 || task->inputs.count != 2 ||
        task->inputs.items[1].shape.rank > 0)
        return false;
    const Shape *shape = &task->inputs.items[0].shape;
    int64_t elements = shape_elements(shape);
    return shape->rank > 0 && map_get_bytes(weights, &elements, sizeof elements);
}

/* One step's rows. Nothing is inferred unless there is a bucket for each AllReduce. */
static void infer_step(Arena *arena, ProfileRow *first, const ProfileRow *end, const Map *weights) {
    ProfileTensors buckets = {0};
    bool is_open = false;
    int collectives = 0;
    for (const ProfileRow *row = first; row < end; row++) {
        collectives += is_bare_all_reduce(&row->task);
        if (!enters_bucket(&row->task, weights))
            continue;
        const ProfileTensor *gradient = row->task.inputs.items;
        if (!is_open)
            vec_push(arena, &buckets, (ProfileTensor){{1}, gradient->type});
        ProfileTensor *bucket = &buckets.items[buckets.count - 1];
        bucket->shape.dim[0] += shape_elements(&gradient->shape);
        is_open =
            profile_tensor_bytes(bucket) < (buckets.count == 1 ? FIRST_BUCKET_BYTES : BUCKET_BYTES);
    }
    if (collectives != buckets.count)
        return;
    int next = 0;
    for (ProfileRow *row = first; row < end && next < buckets.count; row++) {
        if (!is_bare_all_reduce(&row->task))
            continue;
        give_tensor(arena, &row->task, buckets.items[next++]);
        row->task.is_bucket = true;
    }
}

static void infer_buckets(Arena *arena, ProfileRows *rows) {
    Map weights = {0};
    VEC_EACH (ProfileRow, row, rows) {
        bool updates = updates_weights(&row->task);
        for (int i = 0; updates && i < row->task.inputs.count; i++) {
            int64_t elements = shape_elements(&row->task.inputs.items[i].shape);
            map_put_bytes(arena, &weights, &elements, sizeof elements, row);
        }
    }
    ProfileRow *first = rows->items;
    VEC_EACH (ProfileRow, row, rows) {
        if (!updates_weights(&row->task))
            continue;
        infer_step(arena, first, row, &weights);
        first = row + 1;
    }
}

void profile_infer_shapes(Arena *arena, ProfileRows *rows) {
    infer_clearings(arena, rows);
    infer_buckets(arena, rows);
}
