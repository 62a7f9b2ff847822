#pragma once

/* Turns notes about threads into events, leaving out what has been said, and translates ids. */

#include "probe/stream/cgroups.h"
#include "symbols/symbols.h"

/* Start it zeroed, with the members before `by_host_tid` set. */
struct live_threads {
    struct live_cgroups *cgroups;
    struct symbols *symbols; /* may be NULL */
    const struct cpu_mask *online_cpus;
    unsigned mask_words;
    uint32_t our_namespace;
    bool translates; /* our pid namespace is not the host's */
    struct idmap by_host_tid;
};

void live_threads_free(struct live_threads *threads);

int32_t live_threads_translate(const struct live_threads *threads, uint32_t host_tid);

static inline int32_t local_tid(const struct live_threads *threads, uint32_t host_tid)
{
    return likely(!threads->translates) ? (int32_t)host_tid
                                        : live_threads_translate(threads, host_tid);
}

/* The thread's process in our namespace, or ID_UNKNOWN. */
int32_t live_threads_process(const struct live_threads *threads, uint32_t host_tid);

/* An EVENT_AFFINITY points into the note. */
void live_threads_describe(struct live_threads *threads, const struct thread_note *note,
                           struct batch *batch);
void live_threads_rename(struct live_threads *threads, const struct name_note *note,
                         struct batch *batch);
/* At its last switch. */
void live_threads_remove(struct live_threads *threads, uint32_t host_tid);

/* After a gap: each is described in full again, once the probe has confirmed it. */
void live_threads_doubt(struct live_threads *threads);
void live_threads_remove_doubted(struct live_threads *threads);
