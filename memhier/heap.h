/* A binary min-heap, ordered by key and then by tag. A zeroed Heap is empty. */
#ifndef MEMHIER_HEAP_H
#define MEMHIER_HEAP_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t key;
    int64_t tag;
} HeapEntry;

typedef VEC(HeapEntry) Heap;

static inline bool heap_precedes(HeapEntry a, HeapEntry b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.tag < b.tag));
}

/* INT64_MAX when it is empty. */
static inline int64_t heap_least(const Heap *heap) {
    return heap->count > 0 ? heap->items[0].key : INT64_MAX;
}

static inline void heap_push(Arena *arena, Heap *heap, HeapEntry entry) {
    if (heap->count == heap->capacity)
        heap->items = vec_reserve(arena, heap->items, heap->count, &heap->capacity, sizeof entry);
    HeapEntry *items = heap->items;
    size_t at = (size_t)heap->count++;
    while (at > 0 && heap_precedes(entry, items[(at - 1) / 2])) {
        items[at] = items[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    items[at] = entry;
}

static inline HeapEntry heap_pop(Heap *heap) {
    HeapEntry *items = heap->items;
    HeapEntry least = items[0];
    size_t count = (size_t)--heap->count;
    HeapEntry last = items[count];
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        /* The entry past the end is still there to be compared, and is `last` itself. */
        child += heap_precedes(items[child + 1], items[child]);
        if (!heap_precedes(items[child], last))
            break;
        items[at] = items[child];
        at = child;
    }
    items[at] = last;
    return least;
}

#endif
