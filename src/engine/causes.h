#pragma once

/*
 * What a wait was spent on. It needs engine_options.causes, and works on a wait that an observer
 * is being given or that engine_open_wait() has just described.
 */

#include "engine/engine.h"

enum cause {
    CAUSE_THROTTLED,
    CAUSE_IRQ,
    CAUSE_SOFTIRQ,
    CAUSE_TASK,
    CAUSE_IDLE,
    CAUSE_UNKNOWN,
    CAUSE_COUNT,
};

/* A stretch of a wait with one cause. Hold a thread or a cgroup to keep it past the call. */
struct segment {
    int64_t start_ns, length_ns;
    enum cause cause;
    int cpu;
    bool inferred; /* the throttling, or which CPU it was queued on, was not observed */
    bool folded;   /* a total over very old history: the length is right, the start is not */
    int16_t prio;  /* the culprit's, when it was switched in */
    struct thread *culprit; /* for CAUSE_TASK */
    struct cgroup *limiter; /* for CAUSE_THROTTLED, if observed: whose quota ran out */
    const char *handler;    /* for an interrupt: untrusted, lives as long as the engine; or NULL */
};

typedef void segment_visitor(void *self, const struct segment *segment);

/* Every segment in order. Their lengths sum to the delay. It costs a step for each. */
void causes_walk(struct engine *engine, const struct wait *wait, segment_visitor *visit,
                 void *self);

#define CAUSES_MOST_SAMPLES 64

/*
 * For a view that looks at every wait. It walks while that stays cheap beside reading the trace.
 * Behind long queues it visits evenly spread samples instead, whose lengths still sum to the
 * delay, and returns false. The more of `waited_ns`, the victim's waiting so far, this wait is,
 * the more samples it gets.
 */
bool causes_estimate(struct engine *engine, const struct wait *wait, int64_t waited_ns,
                     segment_visitor *visit, void *self);

/* The waiting that a stretch caused, summed over the charged waits that it was part of. */
struct charge {
    int64_t ns, slow_ns, inferred_ns;
};

/*
 * Exact totals over many victims, at a fixed cost for each wait. The payee hears of each stretch
 * now or later, but before any thread_end of the finish.
 */
typedef void charge_payee(void *self, const struct segment *segment, struct charge charge);
void causes_pay_to(struct engine *engine, charge_payee *payee, void *self);
void causes_charge(struct engine *engine, const struct wait *wait, bool slow);

/* Beside the causes, not among them. */
struct surroundings {
    int64_t any_idle_ns; /* some CPU was idle, be it the thread's own */
    int64_t stolen_ns;   /* the hypervisor took this from the thread's CPU */
    /* CPUs that are idle as it ends, or CPU_UNKNOWN. With no known affinity, any is allowed. */
    int idle_allowed_cpu, idle_excluded_cpu;
};

struct surroundings causes_surroundings(struct engine *engine, const struct wait *wait);
/* How long a CPU was seen idle within a part of the wait. It costs a step for each switch there. */
int64_t causes_idle_ns(const struct engine *engine, unsigned cpu, int64_t start_ns, int64_t end_ns);
