#pragma once

/* Stream mode's BPF programs, and the memory that they share with us. */

#include "base/memory.h"
#include "probe/bpf/stream_format.h"
#include "trace/task.h"

struct shared_memory {
    void *start;
    size_t size;
};

struct stream_probe {
    struct stream_setup setup;
    struct stream_control *control;
    /* Lane n and lane n + cpu_count belong to CPU n. */
    struct lane *lanes;
    unsigned lane_count;
    const struct record *records;
    int notes_fd;
    bool traces_irqs;

    struct stream_bpf *skeleton;
    struct shared_memory lane_memory, record_memory;
};

struct probe_plan {
    unsigned wants; /* enum source_want */
    const struct cpu_mask *online_cpus;
    bool cgroup_v1;
    bool verbose;
};

/* The hooks are attached, but silent until `control->epoch` is set. */
struct stream_probe *stream_probe_attach(const struct probe_plan *plan, struct error *error);
void stream_probe_free(struct stream_probe *probe);

/* A file with a byte for each thread, whose notes are sent as it is read; -1 on failure. */
int stream_probe_snapshot(const struct stream_probe *probe);

/* The kernel's count of events withheld because their hook was interrupted by itself. */
uint64_t stream_probe_missed_wakeups(const struct stream_probe *probe);
uint64_t stream_probe_other_misses(const struct stream_probe *probe);
