/* A hash map from byte strings to pointers, in an arena. A zeroed Map is empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/arena.h"

#include <stdint.h>

typedef struct MapEntry MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count;
    size_t capacity;
} Map;

/* NULL when the key is absent. */
void *map_get_bytes(const Map *map, const void *key, size_t key_bytes);
/* Copies the key, and replaces an earlier value. */
void map_put_bytes(Arena *arena, Map *map, const void *key, size_t key_bytes, void *value);
/* Makes room for this many entries in all. A table that grows leaves its old room to the arena. */
void map_reserve(Arena *arena, Map *map, size_t count);
/* Puts every entry of `other`, in no particular order. */
void map_put_all(Arena *arena, Map *map, const Map *other);

void *map_get(const Map *map, const char *key);
void map_put(Arena *arena, Map *map, const char *key, void *value);

/* The same on every host; not cryptographic. Pass a result as `seed` to hash several pieces. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes);

#endif
