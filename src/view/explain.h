#pragma once

/* The worst waits, each with all that the trace knows about it. The engine must keep causes. */

#include "view/chain.h"
#include "view/timeline.h"
#include "view/verdict.h"

#define MOST_EXPLANATIONS 10000
#define MOST_IDLE_CPUS_NAMED 3

struct explain_options {
    size_t count;
    int64_t at_ns;   /* only waits under way at this time; or TIME_UNKNOWN */
    int32_t culprit; /* rank by what this thread or process caused; or ID_UNKNOWN */
    bool chain;      /* rank by the queueing of the wakers too */
};

/* Waits of the same thread, from half as long to twice as long, itself included. */
struct pattern {
    uint64_t count;
    bool more; /* than were kept */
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
    struct chain *chain; /* NULL unless asked for */
};

struct explain_view;

struct explain_view *explain_view_new(struct engine *engine, const struct explain_options *options);
void explain_view_free(struct explain_view *view);
/* Once the engine has finished. Worst first; the view keeps them. */
size_t explain_view_result(struct explain_view *view, struct explanation *const **explanations);
