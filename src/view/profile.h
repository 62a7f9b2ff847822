#pragma once

/* A trace's waiting by thread name and cgroup, which is what two traces can be matched by. */

#include "engine/causes.h"
#include "trace/histogram.h"

struct named_culprit {
    const char *name;
    int64_t ns;
};

/* Its strings are untrusted. A wait that is still open counts, with its length so far. */
struct profile_group {
    const char *name, *cgroup; /* the cgroup's readable name, or NULL */
    uint64_t threads, wakeups;
    struct histogram waits;
    int64_t cause_ns[CAUSE_COUNT];
    ARRAY(struct named_culprit) culprits; /* the heaviest, largest first */
    bool sampled, inferred, sleeps;
    /* The least and the most waiting in any whole second; TIME_UNKNOWN with fewer than two. */
    int64_t least_ns, most_ns;
    /* Settings, as last seen. */
    int8_t policy;
    int16_t prio;
    const char *allowed_cpus;
    struct cgroup_settings quota; /* the nearest at or above it; a NULL path if there is none */
};

struct profile {
    struct profile_group *const *groups;
    size_t group_count;
    int64_t span_ns;
    bool has_cgroups;
};

struct profile_view;

/* The engine must keep causes. The view may outlive it. */
struct profile_view *profile_view_new(struct engine *engine);
void profile_view_free(struct profile_view *view);
/* Once the engine has finished, and before it is freed. It lasts as long as the view. */
struct profile profile_view_result(struct profile_view *view);

/* Adds `from` to `into`, whose settings stay. */
void profile_group_merge(struct profile_group *into, const struct profile_group *from);
void profile_group_free(struct profile_group *group);
