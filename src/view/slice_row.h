#pragma once

/* A row of `slices`: one slice, or the total of a group. Small, since it may go through a file. */

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/string_pool.h"

/* -1 is unknown, except for a priority (PRIO_UNKNOWN) and a name (NO_NAME). */
struct slice_row {
    int64_t count;            /* of slices */
    int64_t life, waker_life; /* the threads' serials */
    int64_t start_ns, end_ns, duration_ns, in_window_ns;
    int64_t wake_ns, latency_ns, max_latency_ns, sleep_ns;
    int32_t tid, pid, waker_tid, waker_pid;
    int32_t comm, process_name, waker_comm, waker_process_name; /* names, like the next two */
    int16_t end_state, prev_end_state;
    int16_t cpu, prev_cpu, waker_cpu, wake_target_cpu;
    int16_t priority, prev_priority, waker_priority;
    int16_t wake_found, wake_success, waker_context;
};

#define NO_NAME 0

/* Gives each distinct string a small number. Start it zeroed. */
struct name_table {
    struct string_pool pool;
    struct idmap ids; /* by the address of the pooled string */
    ARRAY(const char *) texts;
};

/* NULL and NO_NAME stand for each other. */
int32_t name_id(struct name_table *names, const char *text);
void name_table_free(struct name_table *names);

static inline const char *name_text(const struct name_table *names, int64_t id)
{
    return id == NO_NAME ? NULL : names->texts.items[id - 1];
}
