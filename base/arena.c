/* A bump allocator over a list of chunks. A small arena takes its chunks from calloc, and a large
 * arena asks for huge pages. Memory is cleared on rewind, so allocation never has to clear it. */
#include "base/arena.h"
#include "base/vec.h"

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The address sanitizer sees only whole chunks, so these macros mark the bytes that are in use. */
#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define GUARD_BYTES 16
#define FORBID(start, bytes) __asan_poison_memory_region(start, bytes)
#define ALLOW(start, bytes) __asan_unpoison_memory_region(start, bytes)
#else
#define GUARD_BYTES 0
#define FORBID(start, bytes) ((void)0)
#define ALLOW(start, bytes) ((void)0)
#endif

/* WebAssembly has no pages: its mmap fills a block of the heap, and cannot unmap a part of it. */
#ifdef __wasm__
#define HAS_PAGES false
#else
#define HAS_PAGES true
#endif

enum {
    CHUNK_BYTES = 64 * 1024,
    ALIGNMENT = 16,
    CACHE_LINE_BYTES = 64,
    LINED_UP_BYTES = 4096, /* blocks this large start on a cache line */
    HUGE_PAGE_BYTES = 2 << 20,
    /* A larger arena uses huge pages, which then cost less than many small page faults. */
    SMALL_ARENA_BYTES = 512 * 1024,
    LARGEST_SPARE_BYTES = 16 << 20,
    SHORT_TEXT_BYTES = 256, /* a shorter text is formatted only once */
};

/* Bytes past `used` are always zero. */
struct ArenaChunk {
    ArenaChunk *previous;
    size_t bytes_before; /* the capacity of the previous chunks, back to a sparse one */
    size_t capacity;
    size_t used;
    void *block; /* what calloc gave, or NULL for a chunk that is mapped */
    bool is_sparse;
    _Alignas(ALIGNMENT) unsigned char bytes[];
};

Arena arena_beside(const Arena *parent) {
    return (Arena){.on_exhausted = parent->on_exhausted, .limits = parent->limits};
}

static void free_chunk(ArenaChunk *chunk) {
    if (chunk && chunk->block) {
        free(chunk->block);
    } else if (chunk) {
        ALLOW(chunk->bytes, chunk->is_sparse ? 0 : chunk->capacity);
        munmap(chunk, sizeof *chunk + chunk->capacity);
    }
}

void arena_free(Arena *arena) {
    while (arena->chunk) {
        ArenaChunk *previous = arena->chunk->previous;
        free_chunk(arena->chunk);
        arena->chunk = previous;
    }
    free_chunk(arena->spare);
    arena->spare = NULL;
}

/* `alignment` is a power of two. */
static void *aligned(unsigned char *memory, size_t alignment) {
    return memory + ((0U - (uintptr_t)memory) & (alignment - 1));
}

/* On a host of 32 bits, calloc may align to only 8 bytes. */
static ArenaChunk *heap_chunk(size_t capacity) {
    void *block = calloc(1, ALIGNMENT + sizeof(ArenaChunk) + capacity);
    if (!block)
        return NULL;
    ArenaChunk *chunk = aligned(block, ALIGNMENT);
    *chunk = (ArenaChunk){.capacity = capacity, .block = block};
    return chunk;
}

static void *map_zeros(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* This uses mmap, because calloc may clear the block first, and so fill it with small pages. */
static ArenaChunk *huge_chunk(size_t capacity) {
    size_t pages = (sizeof(ArenaChunk) + capacity + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES;
    size_t bytes = pages * HUGE_PAGE_BYTES;
    unsigned char *mapping = map_zeros(bytes + HUGE_PAGE_BYTES);
    if (!mapping)
        return NULL;
    unsigned char *start = aligned(mapping, HUGE_PAGE_BYTES);
    size_t lead = (size_t)(start - mapping);
    if (lead > 0)
        munmap(mapping, lead);
    munmap(start + bytes, HUGE_PAGE_BYTES - lead);
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    ArenaChunk *chunk = (ArenaChunk *)start;
    *chunk = (ArenaChunk){.capacity = bytes - sizeof *chunk};
    return chunk;
}

/* A large arena grows by an eighth at least, so that few pages end up partly used. */
static ArenaChunk *add_chunk(Arena *arena, size_t bytes) {
    const ArenaChunk *last = arena->chunk;
    size_t held = last && !last->is_sparse ? last->bytes_before + last->capacity : 0;
    ArenaChunk *chunk = arena->spare;
    if (chunk && chunk->capacity >= bytes)
        arena->spare = NULL;
    else if (held + bytes <= SMALL_ARENA_BYTES)
        chunk = heap_chunk(bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES);
    else
        chunk = (HAS_PAGES ? huge_chunk : heap_chunk)(bytes > held / 8 ? bytes : held / 8);
    if (!chunk)
        return NULL;
    chunk->previous = arena->chunk;
    chunk->bytes_before = held;
    arena->chunk = chunk;
    FORBID(chunk->bytes, chunk->capacity);
    return chunk;
}

void *arena_try_alloc(Arena *arena, uint64_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
        return NULL;
    size_t alignment = bytes >= LINED_UP_BYTES ? CACHE_LINE_BYTES : ALIGNMENT;
    bytes = (bytes + GUARD_BYTES + alignment - 1) / ALIGNMENT * ALIGNMENT;

    ArenaChunk *chunk = arena->chunk;
    if (!chunk || chunk->capacity - chunk->used < bytes)
        chunk = add_chunk(arena, bytes);
    if (!chunk)
        return NULL;
    void *memory = aligned(chunk->bytes + chunk->used, alignment);
    chunk->used += bytes;
    ALLOW(memory, (size_t)count * item_bytes);
    return memory;
}

void *arena_try_alloc_sparse(Arena *arena, uint64_t bytes) {
    if (!HAS_PAGES || bytes <= CHUNK_BYTES || bytes > PTRDIFF_MAX / 2)
        return arena_try_alloc(arena, bytes, 1);
    size_t capacity = (size_t)bytes + CACHE_LINE_BYTES;
    ArenaChunk *chunk = map_zeros(sizeof *chunk + capacity);
    if (!chunk)
        return NULL;
    *chunk = (ArenaChunk){arena->chunk, .capacity = capacity, .used = capacity, .is_sparse = true};
    arena->chunk = chunk;
    return aligned(chunk->bytes, CACHE_LINE_BYTES);
}

void *arena_alloc(Arena *arena, size_t count, size_t item_bytes) {
    void *memory = arena_try_alloc(arena, count, item_bytes);
    if (!memory) {
        assert(arena->on_exhausted);
        longjmp(*arena->on_exhausted, 1);
    }
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_alloc(arena, bytes, 1);
    if (bytes > 0)
        memcpy(copy, data, bytes);
    return copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    if (length > 0)
        memcpy(copy, text, length);
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    char short_text[SHORT_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (length < sizeof short_text)
        return arena_string(arena, short_text, length);

    char *text = arena_alloc(arena, length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    return text;
}

ArenaMark arena_mark(const Arena *arena) {
    return (ArenaMark){arena->chunk, arena->chunk ? arena->chunk->used : 0};
}

static void shrink(ArenaChunk *chunk, size_t used) {
    ALLOW(chunk->bytes + used, chunk->used - used);
    memset(chunk->bytes + used, 0, chunk->used - used);
    FORBID(chunk->bytes + used, chunk->used - used);
    chunk->used = used;
}

static void retire(Arena *arena, ArenaChunk *chunk) {
    size_t least = arena->spare ? arena->spare->capacity : 0;
    if (chunk->is_sparse || chunk->capacity <= least || chunk->capacity > LARGEST_SPARE_BYTES) {
        free_chunk(chunk);
        return;
    }
    free_chunk(arena->spare);
    shrink(chunk, 0);
    arena->spare = chunk;
}

void arena_rewind(Arena *arena, ArenaMark mark) {
    while (arena->chunk != mark.chunk) {
        ArenaChunk *previous = arena->chunk->previous;
        retire(arena, arena->chunk);
        arena->chunk = previous;
    }
    if (mark.chunk)
        shrink(mark.chunk, mark.used);
}

/* A VEC doubles its storage when it is full, and leaves the old storage to the arena. */
void *vec_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
    *capacity = count < 4 ? 4 : count * 2;
    void *grown = arena_alloc(arena, (size_t)*capacity, item_bytes);
    if (count > 0)
        memcpy(grown, items, (size_t)count * item_bytes);
    return grown;
}
