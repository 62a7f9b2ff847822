#pragma once

/* What some waits of one thread were spent on, in a fixed size however many there are. */

#include "engine/causes.h"

#define MOST_SUSPECTS 8

/* `ns` is what it has caused since it entered the list, so it is never too high. */
struct suspect {
    uint64_t key;
    struct thread *thread; /* held; of a group, the first member seen */
    int64_t ns, rank_ns;
    int64_t longest_ns;
    int16_t prio;
    struct comm name; /* only in evidence that is `by_name` */
};

/* The heaviest of any number: a newcomer takes over the lightest's place, and its rank. */
struct suspects {
    unsigned count;
    struct suspect items[MOST_SUSPECTS];
};

/* Start it zeroed. */
struct evidence {
    int64_t total_ns;
    int64_t cause_ns[CAUSE_COUNT];
    int64_t realtime_ns, own_ns; /* two parts of the time behind tasks, which do not overlap */
    int64_t recorder_ns;         /* behind schedwhy itself */
    int64_t inferred_throttled_ns, stolen_ns;
    /* Behind tasks while another CPU idled; and the part in which affinity ruled all those out. */
    int64_t elsewhere_ns, excluded_ns;
    int idle_cpu; /* one of them, if `elsewhere_ns` is above zero; may be CPU_UNKNOWN */
    bool sampled;
    bool by_name;           /* set it first to count threads of one name as one of `threads` */
    struct cgroup *limiter; /* held; of the longest throttling */
    const char *handler;    /* of the longest interrupt */
    int64_t longest_throttle_ns, longest_handler_ns;
    struct suspects threads;
    struct suspects neighbours; /* by neighbour_key() */
};

void evidence_add_in_full(struct evidence *evidence, struct engine *engine,
                          const struct wait *wait);

/* Evidence that is kept out of the cache's way while waits are being skipped. Start it zeroed. */
struct sampler {
    int64_t skipped_ns, stride_ns; /* not read since the last sample; and how much may be */
    struct evidence *evidence;     /* NULL before the first wait */
};

void sampler_read(struct sampler *sampler, struct engine *engine, const struct wait *wait);

/*
 * For a view that takes every wait. In a long trace it reads one wait at each stride of waiting
 * time, so a long one is never skipped, and lets that stand for those in between.
 */
static inline void sampler_add(struct sampler *sampler, struct engine *engine,
                               const struct wait *wait)
{
    if (sampler->skipped_ns + wait->delay_ns < sampler->stride_ns)
        sampler->skipped_ns += wait->delay_ns;
    else
        sampler_read(sampler, engine, wait);
}

/* The evidence of all waits so far, the skipped ones too; NULL if there were none. */
struct evidence *sampler_settle(struct sampler *sampler);
/* Leaves it empty and usable. */
void sampler_free(struct sampler *sampler);

void evidence_merge(struct evidence *into, const struct evidence *from);
/* Leaves it empty and usable. */
void evidence_free(struct evidence *evidence);

/* Of one process; or, where the trace has no process ids, named alike up to a number. */
bool threads_are_kin(const struct thread *a, const struct thread *b);
