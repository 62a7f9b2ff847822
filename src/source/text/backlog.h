#pragma once

/*
 * The latest events, held back because text tells some things late: a loss marker stands where its
 * gap ends, and a stack after its event. Events are numbered from 0 in the order they were added.
 */

#include "source/merge.h"
#include "trace/source.h"

#define BACKLOG_SIZE 32768

struct backlog {
    struct event *ring;
    uint64_t first, end; /* the numbers held */
    struct merge gaps;   /* EVENT_LOSTs, by the number of the event that they go before */
    int64_t given_ns;    /* time of the last event taken */
};

void backlog_init(struct backlog *backlog);
void backlog_free(struct backlog *backlog);

static inline struct event *backlog_at(const struct backlog *backlog, uint64_t number)
{
    return &backlog->ring[number % BACKLOG_SIZE];
}

/* There is always room for the few events that one more line can add. */
static inline bool backlog_is_full(const struct backlog *backlog)
{
    return backlog->end - backlog->first >= BACKLOG_SIZE - 8;
}

/* The number of the oldest event held that is later than `time_ns`, or else `end`. */
uint64_t backlog_first_after(const struct backlog *backlog, int64_t time_ns);
/* Goes before event `number`, or before the oldest if that is gone. An event must follow. */
void backlog_add_gap(struct backlog *backlog, uint64_t number, unsigned cpu, int64_t until_ns,
                     uint64_t lost_count);
/* Moves up to EVENT_BATCH of the oldest into `batch`, stopping before event number `until`. */
size_t backlog_take(struct backlog *backlog, uint64_t until, struct event *batch);
