#include "base/string_pool.h"

#include <string.h>

#include "base/memory.h"

const char *string_pool_intern(struct string_pool *pool, const char *text, size_t length)
{
    length = strnlen(text, length);
    for (uint64_t key = hash_bytes(text, length);; key++) {
        char *known = idmap_get(&pool->by_hash, key);
        if (!known) {
            known = xstrndup(text, length);
            idmap_put(&pool->by_hash, key, known);
            return known;
        }
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return known;
    }
}

void string_pool_free(struct string_pool *pool)
{
    idmap_free(&pool->by_hash, free);
}
