#pragma once

/* Which culprits count as one neighbour of a victim: those that a user would deal with together. */

#include "base/idmap.h"
#include "engine/thread.h"

enum neighbour_kind {
    NEIGHBOUR_PROCESS,
    NEIGHBOUR_NAMESAKES, /* processes of one name: a forking server, a parallel build */
    NEIGHBOUR_SESSION,   /* another autogroup */
    NEIGHBOUR_CGROUP,
};

static inline enum neighbour_kind neighbour_kind(const struct thread *culprit,
                                                 const struct thread *victim)
{
    if (culprit->cgroup != victim->cgroup && culprit->cgroup && culprit->cgroup->parent)
        return NEIGHBOUR_CGROUP;
    if (culprit->settings.autogroup && culprit->settings.autogroup != victim->settings.autogroup)
        return NEIGHBOUR_SESSION;
    bool leads = culprit->id.pid == culprit->id.tid || culprit->id.pid == ID_UNKNOWN;
    return leads && culprit->id.named && strcmp(culprit->id.comm.text, victim->id.comm.text) != 0
               ? NEIGHBOUR_NAMESAKES
               : NEIGHBOUR_PROCESS;
}

/* A process's first thread may have another key than the rest of it. */
static inline uint64_t neighbour_key(const struct thread *culprit, const struct thread *victim)
{
    enum neighbour_kind kind = neighbour_kind(culprit, victim);
    const struct task_id *id = &culprit->id;
    uint64_t which = kind == NEIGHBOUR_CGROUP    ? culprit->cgroup->settings.id
                     : kind == NEIGHBOUR_SESSION ? (uint64_t)culprit->settings.autogroup
                     : kind == NEIGHBOUR_NAMESAKES
                         ? hash_bytes(id->comm.text, strlen(id->comm.text))
                     : id->pid != ID_UNKNOWN ? (uint64_t)id->pid
                                             : (uint64_t)id->tid;
    return which << 2 | kind;
}
