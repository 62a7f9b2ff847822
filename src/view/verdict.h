#pragma once

/* From evidence to a verdict, with the facts that a remedy needs. docs/why.md has the rules. */

#include "base/string_pool.h"
#include "view/evidence.h"
#include "view/neighbour.h"

enum verdict {
    VERDICT_NEIGHBOUR,
    VERDICT_OWN_THREADS,
    VERDICT_QUOTA,
    VERDICT_REALTIME,
    VERDICT_PINNED,
    VERDICT_SATURATED,
    VERDICT_INTERRUPTS,
    VERDICT_STEAL,
    VERDICT_IDLE_WAKEUP,
    VERDICT_UNKNOWN,
};

/* A thread as it was, in a form that outlives the engine. */
struct party {
    struct task_id id;
    int32_t inner_tid; /* in its own pid namespace, or ID_UNKNOWN */
    int8_t policy;
    bool boosted;
    const char *cgroup; /* NULL if unknown */
};

/* What sets the culprit's share against the victim's. */
enum lever {
    LEVER_UNKNOWN,
    LEVER_NICE,
    LEVER_AUTOGROUP,
    LEVER_WEIGHT, /* of `group` */
};

/* Its strings are untrusted, and belong to the pool that judge() was given. */
struct judgement {
    enum verdict verdict;
    enum cause cause;
    bool inferred, sampled;
    struct party victim, culprit; /* the culprit's ids are unknown unless a task is the cause */
    int64_t judged_ns, cause_ns[CAUSE_COUNT];
    int64_t verdict_ns; /* the part of `judged_ns` that the verdict accounts for */
    int64_t culprit_ns, culprit_longest_ns;
    bool culprit_undercounted; /* among many, some of its time may have gone uncounted */
    int64_t elsewhere_ns;
    int idle_cpu;
    const char *allowed_cpus; /* NULL if unknown */
    unsigned allowed_count;
    bool from_cpuset;
    const char *handler;
    bool namesakes; /* saturated, and mostly by threads with the culprit's name */
    enum neighbour_kind neighbour;
    enum lever lever;
    /* The cgroup whose quota ran out, or whose weight is the lever. Its path is NULL if none. */
    struct cgroup_settings group;
    struct cgroup_settings ceiling; /* likewise, the nearest quota above one that ran out */
    uint32_t rival_weight;          /* of the victim's side, against `group`; 0 if it has none */
};

/* By its name, since few traces say. */
bool is_kernel_thread(const struct task_id *task);
struct party party_of(const struct thread *thread, struct string_pool *strings);
struct judgement judge(const struct evidence *evidence, const struct thread *victim,
                       struct string_pool *strings);
