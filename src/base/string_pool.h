#pragma once

#include "base/idmap.h"

/* Keeps one copy of each string, so that equal strings have equal addresses. Start it zeroed. */
struct string_pool {
    struct idmap by_hash;
};

/* The result ends in a NUL and lives until the pool is freed. */
const char *string_pool_intern(struct string_pool *pool, const char *text, size_t length);
void string_pool_free(struct string_pool *pool);
