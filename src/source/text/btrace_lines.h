#pragma once

/* The lines that contrib/openbsd/sched.bt prints, put in time order: btrace drains a ring at a
 * time. */

#include "source/merge.h"
#include "source/text/bad_lines.h"

/* How far out of place a line may be. */
#define BTRACE_SORT_LINES 65536

enum btrace_probe {
    BTRACE_ENQUEUE,
    BTRACE_DEQUEUE,
    BTRACE_OFF_CPU,
    BTRACE_FORK,
    BTRACE_FIRST_WITHOUT_ARGUMENTS,
    BTRACE_ON_CPU = BTRACE_FIRST_WITHOUT_ARGUMENTS,
    BTRACE_REMAIN_CPU,
    BTRACE_PROBE_COUNT,
    BTRACE_GAP = BTRACE_PROBE_COUNT, /* stands for a line that could not be used */
};

struct btrace_record {
    int64_t time_ns;
    int32_t tid, pid; /* of the running thread, like `comm` */
    int32_t other_tid, other_pid;
    int16_t cpu;
    uint8_t probe; /* enum btrace_probe */
    struct comm comm;
};

struct btrace_lines {
    struct lines lines;
    struct trace_facts *facts;
    struct bad_lines bad;
    struct btrace_record *slots, *free_slot;
    struct merge waiting;
    struct btrace_record latest; /* in the file's order */
    int64_t given_ns;
    bool ended;
    int64_t probe_ns[CPU_LIMIT][BTRACE_PROBE_COUNT]; /* each one's latest time */
};

bool btrace_recognises(struct span head);
/* `sorter` must be zeroed. */
void btrace_lines_start(struct btrace_lines *sorter, struct input *input,
                        struct trace_facts *facts);
void btrace_lines_free(struct btrace_lines *sorter);
/* False at the end. */
bool btrace_lines_next(struct btrace_lines *sorter, struct btrace_record *record);
