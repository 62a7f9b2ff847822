#pragma once

#include "engine/engine.h"

/* One life of a thread, or all those of one name. */
struct latency_row {
    struct task_id task; /* ids that the merged threads do not share are unknown */
    uint64_t serial, threads, count;
    int64_t runtime_ns, total_ns, max_ns;
    int64_t max_start_ns, max_end_ns; /* TIME_UNKNOWN without waits */
    int64_t open_ns;                  /* the longest wait open at the end, or TIME_UNKNOWN */
};

static inline int64_t latency_average_ns(const struct latency_row *row)
{
    return row->count ? row->total_ns / (int64_t)row->count : 0;
}

enum latency_key {
    LATENCY_KEY_END,
    LATENCY_BY_AVERAGE,
    LATENCY_BY_MAX,
    LATENCY_BY_SWITCHES,
    LATENCY_BY_RUNTIME,
    LATENCY_BY_TOTAL,
    LATENCY_BY_TID,
    LATENCY_KEY_COUNT,
};

struct latency_order {
    enum latency_key keys[LATENCY_KEY_COUNT];
};

struct latency_view;

struct latency_view *latency_view_new(struct engine *engine, bool merge_by_name);
void latency_view_free(struct latency_view *view);
/* Once the engine has finished. Largest first; the view keeps the rows. */
size_t latency_view_rows(struct latency_view *view, const struct latency_order *order,
                         const struct latency_row **rows);
