#pragma once

#include <stddef.h>

/* Finds the known word nearest to a mistyped one. Start it as `{.typed = word}`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL if none was near enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *known);
