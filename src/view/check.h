#pragma once

/* Which threads suffered, and why. The engine must keep causes. */

#include "view/limits.h"
#include "view/verdict.h"

/* An affected thread. A wait that is still open counts, with its length so far. */
struct finding {
    struct judgement judgement; /* of its slow waits alone, unless it waits over 10% of the time */
    uint64_t serial, count, slow_count;
    int64_t total_ns, max_ns, p50_ns, p99_ns, runtime_ns;
    int64_t open_ns; /* or TIME_UNKNOWN */
    bool starved;
    bool leads;      /* it mostly sleeps, and yet waits for over 10% of the time */
    bool background; /* CPU-bound, the kernel's own, or unexplained: it ranks last */
};

/* Who used up a cgroup's quota. */
struct spending {
    int64_t total_ns;
    struct spender {
        struct task_id id;
        int64_t ns;
    } top[2];
};

struct check_result {
    const struct finding *findings; /* worst first */
    size_t finding_count;
    uint64_t untroubled_threads; /* that waited, but are not affected */
    uint64_t waits, dropped_waits;
    int64_t span_ns, total_ns, recorder_ns;
    int64_t max_ns; /* of all selected waits, and whose it was */
    struct task_id max_task;
    unsigned cpu_count;
    const double *busy;           /* by CPU, from 0 to 1; negative where the trace cannot say */
    const struct idmap *spending; /* by cgroup id */
    const struct limits *limits;
    const struct trace_facts *facts;
    int64_t slow_ns;
};

struct check_view;

/* `slow_ns` may be TIME_UNKNOWN, and `limits` NULL. */
struct check_view *check_view_new(struct engine *engine, int64_t slow_ns,
                                  const struct limits *limits);
void check_view_free(struct check_view *view);
/* Once the engine has finished. It lasts as long as the view and the engine's facts. */
const struct check_result *check_view_result(struct check_view *view);
