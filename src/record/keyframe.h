#pragma once

/* Restates what the engine knows as events, so that another engine can start from here. */

#include "base/idmap.h"
#include "engine/engine.h"
#include "source/swy/writer.h"

/* The throttles and the gap in force, which the engine does not keep. Start it zeroed. */
struct conditions {
    struct idmap throttles;
    struct event gap;
};

void conditions_follow(struct conditions *conditions, const struct event *events, size_t count);
void conditions_free(struct conditions *conditions);

/* The engine must have seen an event with a time. */
void write_keyframe(struct swy_writer *writer, const struct engine *engine,
                    struct conditions *conditions);

/* When the first event that shaped the wait happened. */
static inline int64_t wait_reach_ns(const struct wait *wait)
{
    return earlier_known(wait->start_ns, wait->wakeup.time_ns);
}

/* The earliest such time among the waits that are open, or whose slices are; or TIME_UNKNOWN. */
int64_t unfinished_reach_ns(const struct engine *engine);
