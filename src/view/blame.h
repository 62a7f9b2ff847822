#pragma once

/* Who delayed the selected threads, exactly. The engine must keep causes. */

#include "engine/causes.h"

enum blame_unit {
    BLAME_THREADS,
    BLAME_PROCESSES,
    BLAME_CGROUPS,
};

/* Its strings are untrusted. */
struct blame_row {
    enum cause cause;
    struct task_id task; /* a process goes by its leader's id; unknown for anything but tasks */
    int8_t policy;
    const char *cgroup; /* the culprit's, or the one whose quota ran out; may be NULL */
    const char *name;   /* of the process or the handler; may be NULL */
    uint64_t threads, order;
    int64_t ns, slow_ns, inferred_ns;
    int64_t longest_ns;        /* a task's longest slice; for other causes, the longest stretch */
    int64_t longest_charge_ns; /* the priority and policy are those of this one */
    int64_t runtime_ns;
};

struct blame_result {
    enum blame_unit unit;
    struct blame_row *const *rows; /* largest first */
    size_t row_count;
    uint64_t victims, waits, slow_waits;
    struct task_id victim; /* if there is only one */
    int64_t total_ns, slow_total_ns, span_ns, slow_ns;
};

struct blame_view;

/* `slow_ns` may be TIME_UNKNOWN. An engine can have only one such view. */
struct blame_view *blame_view_new(struct engine *engine, enum blame_unit unit, int64_t slow_ns);
void blame_view_free(struct blame_view *view);
/* Once the engine has finished. It lasts as long as the view. */
const struct blame_result *blame_view_result(struct blame_view *view);
