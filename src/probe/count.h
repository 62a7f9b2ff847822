#pragma once

/* The live probe's count mode: waits are paired, filtered and counted in the kernel. */

#include "probe/live.h"
#include "trace/histogram.h"
#include "trace/wait.h"

struct count_options {
    const struct selection *selection; /* all but the time window, which the caller applies */
    struct live_span span;
    bool from_wakeup;
    bool wants_waker; /* of slow waits; it makes every wakeup dearer */
    bool verbose;     /* pass libbpf's messages on to stderr */
    /* TIME_UNKNOWN keeps histograms. Otherwise each longer wait is reported, and none is kept. */
    int64_t slower_than_ns;
    enum wait_grouping grouping;
};

struct count_sink {
    void *self;
    /* In order of their ends, on CLOCK_MONOTONIC. */
    void (*wait)(void *self, const struct wait *wait);
    /* Part of a group's waits: the same group may come again. `name` may be NULL. */
    void (*histogram)(void *self, uint32_t group, const char *name, const struct histogram *part);
};

struct count_losses {
    uint64_t lost_events, dropped_waits;
};

struct count_probe;

struct count_probe *count_open(const struct count_options *options, struct error *error);
/* Also ends the command, if it still runs. */
void count_close(struct count_probe *probe);

enum count_progress {
    COUNT_FAILED,
    COUNT_RUNNING,
    COUNT_ENDED, /* the span is over, or a stop was requested */
};

/*
 * Blocks until `until_ns` on CLOCK_MONOTONIC at the latest, and passes on slow waits, or parts of
 * histograms for which the kernel needs the room.
 */
enum count_progress count_poll(struct count_probe *probe, int64_t until_ns,
                               const struct count_sink *sink, struct error *error);
/* Passes on the histograms of the waits since the last call. No wait is missed or counted twice. */
bool count_collect(struct count_probe *probe, const struct count_sink *sink, struct error *error);
/* Since it was opened. */
struct count_losses count_losses(struct count_probe *probe);
