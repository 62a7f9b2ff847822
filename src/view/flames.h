#pragma once

/* Waiting time summed by victim, the stack that it waited in, cause and culprit. */

#include "engine/causes.h"

enum flame_unit {
    FLAME_NAMES,
    FLAME_THREADS,
    FLAME_CGROUPS,
};

#define MOST_FLAMES 200000

/* The texts are untrusted, and last as long as the view. */
struct flame {
    const char *victim;
    const char *culprit; /* or the handler, or the cgroup whose quota ran out; may be NULL */
    uint32_t stack;
    enum cause cause;
    int64_t ns;
};

struct flames_result {
    const struct flame *flames; /* largest first */
    size_t count;
    uint64_t sampled_waits;
    bool overflowed; /* past MOST_FLAMES, some names became "[others]" */
};

struct flames;

/* Observes the engine. */
struct flames *flames_new(struct engine *engine, enum flame_unit unit);
/* Once, after the engine has finished. */
struct flames_result flames_result(struct flames *flames);
void flames_free(struct flames *flames);
