/* A growing array in an arena. A zeroed VEC is empty. Growing moves the items, so a pointer to an
 * item lasts only until the next push. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include "base/arena.h"

#define VEC(Type)                                                                                  \
    struct {                                                                                       \
        Type *items;                                                                               \
        int count;                                                                                 \
        int capacity;                                                                              \
    }

/* A larger copy of `items`. */
void *vec_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes);

/* The storage for one more item. */
static inline void *vec_reserve(Arena *arena, void *items, int count, int *capacity,
                                size_t item_bytes) {
    return count < *capacity ? items : vec_grow(arena, items, count, capacity, item_bytes);
}

/* Evaluates `vec` more than once. The item must not itself push to `vec`. */
#define vec_push(arena, vec, ...)                                                                  \
    do {                                                                                           \
        (vec)->items = vec_reserve((arena), (vec)->items, (vec)->count, &(vec)->capacity,          \
                                   sizeof(__typeof__(*(vec)->items)));                             \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

/* Pushes each item of `more`, which may be another type of VEC. */
#define vec_append(arena, vec, more)                                                               \
    for (int appended = 0; appended < (more)->count; appended++)                                   \
    vec_push(arena, vec, (more)->items[appended])

/* Gives a copied VEC items of its own. */
#define vec_unshare(arena, vec)                                                                    \
    ((vec)->capacity = (vec)->count,                                                               \
     (vec)->items = arena_copy(arena, (vec)->items,                                                \
                               (size_t)(vec)->count * sizeof(__typeof__(*(vec)->items))))

/* A loop in which `item` points to each item in turn. Its body must not push to `vec`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a declared name take none. */
#define VEC_EACH(Type, item, vec)                                                                  \
    for (Type *item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
