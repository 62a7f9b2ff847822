#pragma once

/* Follows CPUs as they come and go. */

#include "probe/stream/probe.h"
#include "trace/facts.h"

/* Start it zeroed, with `online` set. */
struct cpu_watch {
    struct cpu_mask online;
    int64_t looked_ns;
    ARRAY(unsigned) departed; /* the owner empties and frees it */
};

/* Brings the topology up to date, and adds to `departed`. The time is on BPF's clock. */
void cpu_watch_look(struct cpu_watch *watch, const struct stream_probe *probe, int64_t now_ns,
                    struct trace_facts *facts);
