/* Adds up gradients over the chips that hold the same weights. Small gradients are joined in a
 * bucket, which one AllReduce takes. A bucket leaves as soon as it is full, and crosses the links
 * while the backward pass goes on. */
#include "compiler/graph/shard/split.h"

#include <string.h>

enum {
    BUCKET_BYTES = 25 << 20
};

struct GradientBucket {
    ChipGroups replicas;
    VEC(Value **) gradients;
    int64_t elements;
    Value *sums; /* NULL until it has left */
};

static Value *add_step(Graph *graph, OperatorKind kind, Value *const *inputs, int count,
                       Shape shape) {
    Value *result = shard_add_node(graph, "bucket", kind, inputs, count, inputs[0], shape);
    result->name = result->producer->name;
    return result;
}

static Value *reshaped(Graph *graph, Value *x, Shape shape) {
    return shape_equal(&x->shape, &shape)
               ? x
               : add_step(graph, OP_Reshape, (Value *[]){x, graph_shape(graph, &shape)}, 2, shape);
}

static void send_bucket(Graph *graph, GradientBucket *bucket) {
    int count = bucket->gradients.count;
    Value *sums = *bucket->gradients.items[0];
    if (count > 1) {
        Value **parts = arena_array(graph->arena, Value *, count);
        for (int i = 0; i < count; i++) {
            Value *gradient = *bucket->gradients.items[i];
            parts[i] = reshaped(graph, gradient, (Shape){1, {shape_elements(&gradient->shape)}});
        }
        sums = add_step(graph, OP_Concat, parts, count, (Shape){1, {bucket->elements}});
        attr_set_int(graph->arena, &sums->producer->op.attrs, "axis", 0);
    }
    VEC_EACH (const ChipGroup, group, &bucket->replicas) {
        sums = add_step(graph, OP_AllReduce, &sums, 1, sums->shape);
        shard_set_group(graph, sums->producer, *group);
    }
    bucket->sums = sums;
}

static bool is_alike(const GradientBucket *bucket, const Value *gradient, ChipGroups replicas) {
    const Value *first = *bucket->gradients.items[0];
    return first->type == gradient->type && first->is_wide == gradient->is_wide &&
           bucket->replicas.count == replicas.count &&
           memcmp(bucket->replicas.items, replicas.items,
                  (size_t)replicas.count * sizeof(ChipGroup)) == 0;
}

void gradient_buckets_add(Graph *graph, GradientBuckets *buckets, Value **gradient,
                          ChipGroups replicas) {
    if (replicas.count == 0)
        return;
    int64_t elements = shape_elements(&(*gradient)->shape);
    int64_t room = BUCKET_BYTES / dtype_bytes((*gradient)->type);
    /* A gradient that fills a bucket goes alone, which spares it a copy. */
    GradientBucket *open = NULL;
    for (int i = buckets->count - 1; i >= 0 && !open && elements < room; i--) {
        if (!buckets->items[i]->sums && is_alike(buckets->items[i], *gradient, replicas))
            open = buckets->items[i];
    }
    if (open && open->elements + elements > room)
        send_bucket(graph, open);
    if (!open || open->sums) {
        open = arena_new(graph->arena, GradientBucket);
        open->replicas = replicas;
        vec_unshare(graph->arena, &open->replicas);
        vec_push(graph->arena, buckets, open);
    }
    vec_push(graph->arena, &open->gradients, gradient);
    open->elements += elements;
    if (open->elements >= room)
        send_bucket(graph, open);
}

static void unpack_bucket(Graph *graph, const GradientBucket *bucket) {
    int64_t start = 0;
    FOR_EACH_ITEM (gradient, &bucket->gradients) {
        int64_t end = start + shape_elements(&(*gradient)->shape);
        Value *part = bucket->sums;
        if (bucket->gradients.count > 1) {
            Value *operands[] = {part, graph_ints(graph, &start, 1), graph_ints(graph, &end, 1)};
            part = add_step(graph, OP_Slice, operands, 3, (Shape){1, {end - start}});
        }
        *gradient = reshaped(graph, part, (*gradient)->shape);
        start = end;
    }
}

void gradient_buckets_finish(Graph *graph, const GradientBuckets *buckets) {
    FOR_EACH_ITEM (bucket, buckets) {
        if (!bucket->sums)
            send_bucket(graph, bucket);
    }
    FOR_EACH_ITEM (bucket, buckets)
        unpack_bucket(graph, bucket);
}
