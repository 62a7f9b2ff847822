#pragma once

/* When a wait starts. The engine and the BPF probe both compile this, so it includes nothing. */

enum wait_kind {
    WAIT_NONE,
    WAIT_PREEMPT,
    WAIT_WAKEUP,
    WAIT_NEW,
};

#define WAIT_NO_MARK (-1LL)

/* What happened to a thread since it was last switched in. Each hook writes only its own mark. */
struct wait_marks {
    long long out_ns;    /* it left the CPU */
    long long waking_ns; /* the latest sched_waking, even one from before it left */
    long long wakeup_ns; /* sched_wakeup or sched_wakeup_new */
    _Bool left_runnable;
    _Bool is_new;
};

struct wait_start {
    long long start_ns;
    enum wait_kind kind;
};

static inline __attribute__((always_inline)) struct wait_start
wait_start_of(const struct wait_marks *marks, _Bool from_wakeup)
{
    if (marks->left_runnable)
        return (struct wait_start){marks->out_ns, WAIT_PREEMPT};

    _Bool has_waking = marks->waking_ns != WAIT_NO_MARK;
    /* A sched_wakeup from before the thread left the CPU did nothing. */
    _Bool has_wakeup = marks->wakeup_ns != WAIT_NO_MARK && marks->wakeup_ns >= marks->out_ns;
    if (has_wakeup && (from_wakeup || !has_waking || marks->wakeup_ns < marks->waking_ns))
        return (struct wait_start){marks->wakeup_ns, marks->is_new ? WAIT_NEW : WAIT_WAKEUP};
    if (!has_waking)
        return (struct wait_start){WAIT_NO_MARK, WAIT_NONE};
    /* A sched_waking can overtake the switch-out on another CPU. */
    return (struct wait_start){marks->waking_ns > marks->out_ns ? marks->waking_ns : marks->out_ns,
                               WAIT_WAKEUP};
}

/* A start after the end is skew between two CPUs' clocks. */
static inline __attribute__((always_inline)) long long wait_delay_ns(long long start_ns,
                                                                     long long end_ns)
{
    return end_ns > start_ns ? end_ns - start_ns : 0;
}
