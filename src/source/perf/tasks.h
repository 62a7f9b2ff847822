#pragma once

/* perf's own records of threads and their mappings, and the stacks that those explain. */

#include "source/perf/header.h"

/* Start it zeroed, with `header` set. */
struct perf_tasks {
    const struct perf_header *header;
    /* The recorder was in a pid namespace: only payloads have the machine's ids. */
    bool in_namespace;
    struct idmap host_tids;     /* by the recorder's id, while `in_namespace` */
    struct idmap threaded_pids; /* only when stacks are wanted */
};

#define MOST_EVENTS_PER_RECORD 2

/* Fills all but the events' time, and returns how many. */
size_t perf_tasks_translate(struct perf_tasks *tasks, const uint8_t *record, struct event *events);
/* A sample has shown both ids of a thread. */
void perf_tasks_pair(struct perf_tasks *tasks, int32_t recorder_tid, int32_t host_tid);
uint32_t perf_tasks_stack(struct perf_tasks *tasks, int32_t pid, const struct sample_parts *parts);
void perf_tasks_free(struct perf_tasks *tasks);
