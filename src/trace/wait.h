#pragma once

#include "trace/event.h"
#include "trace/wait_rule.h"

struct wakeup {
    int64_t time_ns;        /* TIME_UNKNOWN when there was none */
    struct task_id current; /* who held the waking CPU: see wakeup_waker() */
    uint32_t stack;
    int16_t cpu;        /* where it was issued */
    int16_t target_cpu; /* the latest that a wake event named */
    uint8_t context;    /* enum context */
    bool failed;
};

#define NO_WAKEUP                                                                                  \
    ((struct wakeup){.time_ns = TIME_UNKNOWN,                                                      \
                     .current = TASK_UNKNOWN,                                                      \
                     .cpu = CPU_UNKNOWN,                                                           \
                     .target_cpu = CPU_UNKNOWN})

/* NULL when an interrupt did it, or nobody knows. */
static inline const struct task_id *wakeup_waker(const struct wakeup *wakeup)
{
    bool by_task = wakeup->time_ns != TIME_UNKNOWN && wakeup->context <= CONTEXT_TASK;
    return by_task && wakeup->current.tid > IDLE_TID ? &wakeup->current : NULL;
}

struct thread;

/* From becoming runnable to the next switch-in. Pointers last only for the call that gives it. */
struct wait {
    const struct task_id *task;
    struct thread *thread; /* NULL from the probe's count mode, which has no engine */
    int64_t start_ns;
    int64_t end_ns;   /* TIME_UNKNOWN while it is open */
    int64_t delay_ns; /* so far, if it is open */
    enum wait_kind kind;
    int cpu;              /* where it ended, or where it is queued; may be CPU_UNKNOWN then */
    struct task_id prev;  /* the last to run before it */
    struct wakeup wakeup; /* none for WAIT_PREEMPT */
};
