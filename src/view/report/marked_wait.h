#pragma once

/* A wait and its main causes, small enough to keep thousands of. */

#include "view/explanation.h"
#include "view/report/best.h"

#define MOST_MARKED_SHARES 5
#define MOST_EXPLAINED 30

struct marked_wait {
    struct task_id task, waker; /* the waker is unknown unless a thread woke it */
    uint64_t serial;
    int64_t start_ns, delay_ns;
    int cpu;
    enum wait_kind kind;
    bool slow, open, sampled, by_interrupt;
    size_t share_count;
    struct cause_share shares[MOST_MARKED_SHARES]; /* the largest first */
};

/* Owns the strings of the waits that it marks. */
struct wait_marker {
    struct best explanations; /* of the very longest */
    struct cause_shares shares;
    struct string_pool strings;
    uint64_t walking_steps, explaining_steps;
};

#define NEW_WAIT_MARKER ((struct wait_marker){.explanations.most = MOST_EXPLAINED})

/* The causes are exact, unless queues are so long that walking them would outlast the reading. */
void mark_wait(struct wait_marker *marker, struct engine *engine, const struct wait *wait,
               bool slow, struct marked_wait *marked);
void wait_marker_free(struct wait_marker *marker);
