#pragma once

/* --fail-over: limits that no selected thread may exceed. */

#include "base/memory.h"
#include "trace/histogram.h"
#include "trace/task.h"

enum metric {
    METRIC_P50,
    METRIC_P90,
    METRIC_P99,
    METRIC_P999,
    METRIC_MAX,
    METRIC_AVERAGE,
    METRIC_TOTAL,
    METRIC_FIRST_PERCENTAGE,
    METRIC_SHARE = METRIC_FIRST_PERCENTAGE, /* of the time, spent waiting */
    METRIC_GROWTH,                          /* of that share, from one trace to the next */
    METRIC_COUNT,
};

/* Times are in nanoseconds, and percentages in millionths of one percent. */
#define PERCENT_UNIT 1000000

struct limit {
    bool set;
    int64_t most;
    int64_t worst; /* the highest seen, and whose it was */
    struct task_id task;
};

struct limits {
    struct limit by_metric[METRIC_COUNT];
};

const char *metric_name(enum metric metric);
/* "p99=2ms,max=20ms,share=5%". It adds to those already there. */
bool limits_parse(void *limits, const char *text, struct error *error);
void limits_test(struct limits *limits, enum metric metric, int64_t value,
                 const struct task_id *task);
/* Tests every metric that is a time. */
void limits_test_waits(struct limits *limits, const struct histogram *waits,
                       const struct task_id *task);
int64_t share_in_percent_units(int64_t part, int64_t whole);

static inline bool limit_exceeded(const struct limit *limit)
{
    return limit->set && limit->worst > limit->most;
}
