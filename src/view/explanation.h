#pragma once

/* One wait, with all that the trace knows about it. */

#include "view/chain.h"
#include "view/timeline.h"
#include "view/verdict.h"

#define MOST_IDLE_CPUS_NAMED 3

/* Waits of the same thread, from half as long to twice as long, itself included. */
struct pattern {
    uint64_t count; /* 0 if nobody looked */
    bool more;      /* than were kept */
    int64_t similar_ns, waited_ns;
    int64_t usual_gap_ns; /* TIME_UNKNOWN unless they come regularly */
};

/* Before this wait the thread was blocked on a lock, and lent its priority to the owner. */
struct inversion {
    int64_t since_ns; /* TIME_UNKNOWN if it was not */
    struct task_id owner;
};

struct idle_cpu {
    int cpu;
    int64_t idle_ns;
    bool allowed; /* meaningless without the judgement's `allowed_cpus` */
};

struct explanation {
    struct wait wait; /* without `thread`; `task` is the judgement's victim */
    uint64_t serial;
    int64_t score_ns;
    struct judgement judgement;
    struct cause_shares causes; /* largest first; they sum to the delay */
    struct timeline timeline;
    struct idle_cpu idle_cpus[MOST_IDLE_CPUS_NAMED]; /* the most idle first */
    unsigned idle_cpu_count;                         /* of all that idled */
    int64_t stolen_ns;
    uint32_t culprit_stack; /* where it last left a CPU */
    int32_t donor_tid;      /* who had lent the waiter its priority; ID_UNKNOWN if not known */
    struct inversion inversion;
    struct pattern pattern;
    struct string_pool strings; /* of the judgement */
    struct chain *chain;        /* NULL unless asked for */
};

/*
 * For a wait that causes can be read of. It leaves out what needs more than that wait: the stack,
 * the inversion, the pattern and the chain.
 */
struct explanation *explanation_new(struct engine *engine, const struct wait *wait);
void explanation_free(struct explanation *explanation);
