#pragma once

/* What a BPF program must be told about this kernel and about us. The loader fills it in. */

#include <linux/types.h>

/* OUTSIDE_ID_BASE and enum context, whose headers BPF cannot include. The loader checks them. */
#define PROBE_OUTSIDE_ID_BASE 10000000

enum probe_context {
    PROBE_CONTEXT_UNKNOWN,
    PROBE_CONTEXT_TASK,
    PROBE_CONTEXT_SOFTIRQ,
    PROBE_CONTEXT_HARDIRQ,
    PROBE_CONTEXT_NMI,
};

struct kernel_view {
    __s64 preempt_count_from_rq; /* between the two per-CPU variables, on x86; 0 if not known */
    __u32 hardirq_shift;         /* where the preempt count keeps interrupts; NMIs come next */
    __u32 pid_namespace;         /* inode number of ours; 0 if that is the initial one */
};
