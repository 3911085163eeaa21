/* Open addressing with linear probing. The table doubles when half full, and keeps every key. */
#include "base/map.h"

#include <string.h>

struct MapEntry {
    const void *key; /* NULL in a free slot */
    uint32_t key_bytes;
    uint32_t hash;
    void *value;
};

static uint64_t absorb(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state ^ (state >> 29);
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes) {
    const unsigned char *next = data;
    uint64_t state = absorb(seed + 1, bytes);
    uint64_t word;
    for (; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        state = absorb(state, word);
    }
    word = 0;
    if (bytes > 0)
        memcpy(&word, next, bytes);
    return absorb(absorb(state, word), 0);
}

/* Files store the results of hash_bytes, so it must stay as it is. A table is free to hash a long
 * key in four lanes, whose multiplications overlap. */
static uint64_t hash_key(const unsigned char *key, size_t bytes) {
    uint64_t a = 1;
    uint64_t b = 2;
    uint64_t c = 3;
    uint64_t d = 4;
    uint64_t words[4];
    if (bytes < 2 * sizeof words)
        return hash_bytes(0, key, bytes);
    for (; bytes >= sizeof words; bytes -= sizeof words, key += sizeof words) {
        memcpy(words, key, sizeof words);
        a = absorb(a, words[0]);
        b = absorb(b, words[1]);
        c = absorb(c, words[2]);
        d = absorb(d, words[3]);
    }
    return hash_bytes(absorb(absorb(absorb(a, b), c), d), key, bytes);
}

static MapEntry *find_slot(const Map *map, const void *key, size_t key_bytes, uint32_t hash) {
    size_t mask = map->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        MapEntry *entry = &map->entries[i];
        if (!entry->key)
            return entry;
        if (entry->hash == hash && entry->key_bytes == key_bytes &&
            memcmp(entry->key, key, key_bytes) == 0)
            return entry;
    }
}

void map_reserve(Arena *arena, Map *map, size_t count) {
    if (2 * count <= map->capacity)
        return;
    Map grown = {.count = map->count, .capacity = 16};
    while (grown.capacity < 2 * count)
        grown.capacity *= 2;
    grown.entries = arena_array(arena, MapEntry, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const MapEntry *entry = &map->entries[i];
        if (entry->key)
            *find_slot(&grown, entry->key, entry->key_bytes, entry->hash) = *entry;
    }
    *map = grown;
}

void *map_get_bytes(const Map *map, const void *key, size_t key_bytes) {
    if (map->count == 0)
        return NULL;
    return find_slot(map, key, key_bytes, (uint32_t)hash_key(key, key_bytes))->value;
}

void map_put_bytes(Arena *arena, Map *map, const void *key, size_t key_bytes, void *value) {
    map_reserve(arena, map, map->count + 1);
    uint32_t hash = (uint32_t)hash_key(key, key_bytes);
    MapEntry *entry = find_slot(map, key, key_bytes, hash);
    if (!entry->key) {
        *entry = (MapEntry){arena_copy(arena, key, key_bytes), (uint32_t)key_bytes, hash, NULL};
        map->count++;
    }
    entry->value = value;
}

void map_put_all(Arena *arena, Map *map, const Map *other) {
    for (size_t i = 0; i < other->capacity; i++) {
        const MapEntry *entry = &other->entries[i];
        if (entry->key)
            map_put_bytes(arena, map, entry->key, entry->key_bytes, entry->value);
    }
}

void *map_get(const Map *map, const char *key) {
    return map_get_bytes(map, key, strlen(key));
}

void map_put(Arena *arena, Map *map, const char *key, void *value) {
    map_put_bytes(arena, map, key, strlen(key), value);
}
