#pragma once

/* Which culprits count as one neighbour of a victim: those that a user would deal with together. */

#include "engine/thread.h"

enum neighbour_kind {
    NEIGHBOUR_PROCESS,
    NEIGHBOUR_SESSION, /* another autogroup */
    NEIGHBOUR_CGROUP,
};

static inline enum neighbour_kind neighbour_kind(const struct thread *culprit,
                                                 const struct thread *victim)
{
    if (culprit->cgroup != victim->cgroup && culprit->cgroup && culprit->cgroup->parent)
        return NEIGHBOUR_CGROUP;
    int32_t autogroup = culprit->settings.autogroup;
    return autogroup && autogroup != victim->settings.autogroup ? NEIGHBOUR_SESSION
                                                                : NEIGHBOUR_PROCESS;
}

static inline uint64_t neighbour_key(const struct thread *culprit, const struct thread *victim)
{
    enum neighbour_kind kind = neighbour_kind(culprit, victim);
    const struct task_id *id = &culprit->id;
    uint64_t which = kind == NEIGHBOUR_CGROUP    ? culprit->cgroup->settings.id
                     : kind == NEIGHBOUR_SESSION ? (uint64_t)culprit->settings.autogroup
                     : id->pid != ID_UNKNOWN     ? (uint64_t)id->pid
                                                 : (uint64_t)id->tid;
    return which << 2 | kind;
}
