#pragma once

#include <stddef.h>
#include <stdint.h>

/* A hash map from an integer to a non-null pointer. Start it zeroed. */
struct idmap {
    struct idmap_slot {
        uint64_t key;
        void *value;
    } * slots;
    size_t mask, count;
};

static inline size_t idmap_home(const struct idmap *map, uint64_t key)
{
    return (size_t)(((key ^ (key >> 32)) * 0x9e3779b97f4a7c15U) >> 32) & map->mask;
}

static inline void *idmap_get(const struct idmap *map, uint64_t key)
{
    if (!map->slots)
        return NULL;
    size_t at = idmap_home(map, key);
    while (map->slots[at].key != key && map->slots[at].value)
        at = (at + 1) & map->mask;
    return map->slots[at].value;
}

void idmap_put(struct idmap *map, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *idmap_remove(struct idmap *map, uint64_t key);
/* Walks the values from `*cursor` = 0 until NULL. Do not put or remove meanwhile. */
void *idmap_next(const struct idmap *map, size_t *cursor);
/* Empties the map, calling `free_value` (may be NULL) on each value. */
void idmap_free(struct idmap *map, void (*free_value)(void *));

/* A key for a byte string. Different strings may collide. */
uint64_t hash_bytes(const void *bytes, size_t size);
