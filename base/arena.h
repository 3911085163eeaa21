/* An arena owns everything that one phase allocates, and frees it all at once. Nothing in an arena
 * is freed alone, but a mark and a rewind free all that was allocated between them. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ArenaChunk ArenaChunk;
typedef struct Limits Limits;

/* A zeroed Arena is empty and ready. */
typedef struct {
    ArenaChunk *chunk;
    /* Where arena_alloc jumps when the host has no memory left. Entry points of the library set
     * it, so that small allocations need no check. */
    jmp_buf *on_exhausted;
    ArenaChunk *spare;    /* a chunk that a rewind kept for reuse */
    const Limits *limits; /* the current job's limits, or NULL; see base/limits.h */
} Arena;

typedef struct {
    ArenaChunk *chunk;
    size_t used;
} ArenaMark;

/* A new, empty arena with the limits and the `on_exhausted` of `parent`. It is freed separately. */
Arena arena_beside(const Arena *parent);
void arena_free(Arena *arena);

/* Zeroed memory for `count` items. Never returns NULL. */
void *arena_alloc(Arena *arena, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
/* As arena_alloc, but NULL when there is no memory. Use this for sizes from a user's file. The
 * count has 64 bits, so that a host of 32 bits refuses a large one and does not cut it short. */
void *arena_try_alloc(Arena *arena, uint64_t count, size_t item_bytes);
/* As arena_try_alloc, for a large block whose untouched pages must take no memory. */
void *arena_try_alloc_sparse(Arena *arena, uint64_t bytes);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));

ArenaMark arena_mark(const Arena *arena);
/* Frees all that was allocated since `mark`. */
void arena_rewind(Arena *arena, ArenaMark mark);

#define arena_new(arena, Type) ((Type *)arena_alloc((arena), 1, sizeof(Type)))
#define arena_array(arena, Type, count) ((Type *)arena_alloc((arena), (count), sizeof(Type)))

#endif
