#include "base/idmap.h"

#include <string.h>

#include "base/memory.h"

static struct idmap_slot *slot_for(const struct idmap *map, uint64_t key)
{
    size_t at = idmap_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & map->mask;
    return &map->slots[at];
}

static void grow(struct idmap *map)
{
    size_t old_size = map->slots ? map->mask + 1 : 0;
    struct idmap_slot *old = map->slots;
    size_t size = MAX(8, old_size * 2);
    map->slots = xcalloc(size, sizeof *map->slots);
    map->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].value)
            *slot_for(map, old[i].key) = old[i];
    free(old);
}

void idmap_put(struct idmap *map, uint64_t key, void *value)
{
    if (!map->slots || map->count * 2 > map->mask)
        grow(map);
    struct idmap_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (struct idmap_slot){key, value};
}

void *idmap_remove(struct idmap *map, uint64_t key)
{
    struct idmap_slot *slot = map->slots ? slot_for(map, key) : NULL;
    if (!slot || !slot->value)
        return NULL;
    void *value = slot->value;
    /* Close the hole, so that churn leaves no tombstones behind. */
    size_t hole = (size_t)(slot - map->slots);
    for (size_t at = (hole + 1) & map->mask; map->slots[at].value; at = (at + 1) & map->mask) {
        size_t from_home = (at - idmap_home(map, map->slots[at].key)) & map->mask;
        if (from_home >= ((at - hole) & map->mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct idmap_slot){0};
    map->count--;
    return value;
}

void *idmap_next(const struct idmap *map, size_t *cursor)
{
    while (map->slots && *cursor <= map->mask) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void idmap_free(struct idmap *map, void (*free_value)(void *))
{
    size_t cursor = 0;
    for (void *value; free_value && (value = idmap_next(map, &cursor));)
        free_value(value);
    free(map->slots);
    *map = (struct idmap){0};
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = size;
    while (size) {
        uint64_t word = 0;
        size_t taken = MIN(size, sizeof word);
        if (taken == sizeof word)
            memcpy(&word, at, sizeof word);
        else
            memcpy(&word, at, taken);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
        at += taken;
        size -= taken;
    }
    return hash;
}
