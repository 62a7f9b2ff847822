#include "probe/stream/threads.h"

/* What has been said about a thread. */
struct live_thread {
    int32_t host_tid, host_pid, tid, pid;
    bool described, doubted;
    struct thread_settings settings;
    uint64_t affinity_hash;
};

void live_threads_free(struct live_threads *threads)
{
    idmap_free(&threads->by_host_tid, free);
}

int32_t live_threads_translate(const struct live_threads *threads, uint32_t host_tid)
{
    if (host_tid == IDLE_TID)
        return IDLE_TID;
    const struct live_thread *thread = idmap_get(&threads->by_host_tid, host_tid);
    /* The snapshot has shown every thread inside our namespace. */
    return thread ? thread->tid : OUTSIDE_ID_BASE + (int32_t)host_tid;
}

int32_t live_threads_process(const struct live_threads *threads, uint32_t host_tid)
{
    const struct live_thread *thread = idmap_get(&threads->by_host_tid, host_tid);
    return thread ? thread->pid : ID_UNKNOWN;
}

static void add_fork(struct live_threads *threads, const struct thread_note *note,
                     struct batch *batch)
{
    struct event *event = batch_add(batch, EVENT_FORK, note->note.cpu, note->local_tid);
    event->fork.parent_tid = local_tid(threads, (uint32_t)note->other_tid);
    event->fork.pid = note->local_pid;
    event->fork.is_thread = note->local_tid != note->local_pid;
    int32_t parent_pid = live_threads_process(threads, (uint32_t)note->other_tid);
    if (threads->symbols && !event->fork.is_thread && parent_pid != ID_UNKNOWN)
        symbols_fork(threads->symbols, parent_pid, note->local_pid);
}

static void add_exec(struct live_threads *threads, const struct thread_note *note,
                     struct batch *batch)
{
    batch_add(batch, EVENT_EXEC, note->note.cpu, note->local_tid)->exec.old_tid =
        local_tid(threads, (uint32_t)note->other_tid);
    if (note->other_tid != note->tid)
        free(idmap_remove(&threads->by_host_tid, (uint32_t)note->other_tid));
    if (threads->symbols)
        symbols_forget(threads->symbols, note->local_pid);
}

static void add_name(struct batch *batch, int32_t tid, const char *name)
{
    batch_add(batch, EVENT_NAME, 0, tid)->name.comm = comm_from(name, sizeof(struct comm));
}

static bool same_settings(const struct thread_settings *a, const struct thread_settings *b)
{
    return a->cgroup_id == b->cgroup_id && a->pid_namespace == b->pid_namespace &&
           a->inner_tid == b->inner_tid && a->inner_pid == b->inner_pid &&
           a->autogroup == b->autogroup && a->policy == b->policy && a->nice == b->nice &&
           a->rt_priority == b->rt_priority;
}

static void add_settings(struct live_threads *threads, struct live_thread *thread,
                         const struct thread_note *note, struct batch *batch)
{
    bool is_ours = note->pid_namespace == threads->our_namespace;
    bool has_cgroup = live_cgroups_announce(threads->cgroups, note->cgroup_id, batch);
    /* Its cgroup was removed as it was dying, and is better left as it was. */
    if (!has_cgroup && thread->described)
        return;
    struct thread_settings settings = {
        .cgroup_id = has_cgroup ? note->cgroup_id : NO_CGROUP,
        .pid_namespace = note->pid_namespace,
        .inner_tid = is_ours ? ID_UNKNOWN : note->inner_tid,
        .inner_pid = is_ours ? ID_UNKNOWN : note->inner_pid,
        .autogroup = note->autogroup,
        .policy = (int8_t)note->policy,
        .nice = (int8_t)(note->static_prio - PRIO_NICE_0),
        .rt_priority = (uint8_t)note->rt_priority,
    };
    if (!thread->described || !same_settings(&settings, &thread->settings))
        batch_add(batch, EVENT_SETTINGS, 0, thread->tid)->settings = thread->settings = settings;
}

/* Whether the thread has all of its cpuset, and that is not all of the machine. */
static bool cpuset_restricts(const struct live_threads *threads, const struct thread_note *note)
{
    const __u64 *allowed = note->masks, *cpuset = note->masks + threads->mask_words;
    bool excludes_some = false;
    for (unsigned i = 0; i < threads->mask_words; i++) {
        uint64_t online = threads->online_cpus->words[i];
        if ((allowed[i] ^ cpuset[i]) & online)
            return false;
        excludes_some |= (~cpuset[i] & online) != 0;
    }
    return note->in_cpuset && excludes_some;
}

static void add_affinity(struct live_threads *threads, struct live_thread *thread,
                         const struct thread_note *note, struct batch *batch)
{
    bool from_cpuset = cpuset_restricts(threads, note);
    uint64_t hash = hash_bytes(note->masks, threads->mask_words * sizeof(uint64_t)) + from_cpuset;
    if (thread->described && hash == thread->affinity_hash)
        return;
    thread->affinity_hash = hash;
    struct event *event = batch_add(batch, EVENT_AFFINITY, 0, thread->tid);
    event->affinity.words = (const uint64_t *)note->masks;
    event->affinity.word_count = threads->mask_words;
    event->affinity.from_cpuset = from_cpuset;
}

void live_threads_describe(struct live_threads *threads, const struct thread_note *note,
                           struct batch *batch)
{
    if (note->note.kind == NOTE_FORK)
        add_fork(threads, note, batch);
    if (note->note.kind == NOTE_EXEC)
        add_exec(threads, note, batch);

    struct live_thread *thread = idmap_get(&threads->by_host_tid, (uint32_t)note->tid);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        idmap_put(&threads->by_host_tid, (uint32_t)note->tid, thread);
    }
    bool took_leaders_id = note->note.kind == NOTE_EXEC && note->other_tid != note->tid;
    if (note->note.kind == NOTE_FORK || took_leaders_id || thread->doubted ||
        thread->tid != note->local_tid)
        *thread = (struct live_thread){.host_tid = note->tid,
                                       .host_pid = note->pid,
                                       .tid = note->local_tid,
                                       .pid = note->local_pid};

    /* Renaming has a hook of its own, and this note could hold the name from just before. */
    if (!thread->described) {
        add_name(batch, thread->tid, note->comm);
        struct event *event = batch_add(batch, EVENT_PROCESS, 0, thread->tid);
        event->process.pid = thread->pid;
        event->process.name = NULL;
        event->process.parent_tid = 0;
    }
    add_settings(threads, thread, note, batch);
    add_affinity(threads, thread, note, batch);
    thread->described = true;
}

void live_threads_rename(struct live_threads *threads, const struct name_note *note,
                         struct batch *batch)
{
    /* One that is not known yet will have this name when it is described. */
    const struct live_thread *thread = idmap_get(&threads->by_host_tid, (uint64_t)note->id);
    if (thread)
        add_name(batch, thread->tid, note->name);
}

void live_threads_remove(struct live_threads *threads, uint32_t host_tid)
{
    struct live_thread *thread = idmap_remove(&threads->by_host_tid, host_tid);
    /* A process whose leader left first is read again on its next stack, and forgotten again. */
    if (thread && threads->symbols &&
        (thread->tid == thread->pid ||
         !idmap_get(&threads->by_host_tid, (uint32_t)thread->host_pid)))
        symbols_forget(threads->symbols, thread->pid);
    free(thread);
}

void live_threads_doubt(struct live_threads *threads)
{
    size_t cursor = 0;
    for (struct live_thread *thread; (thread = idmap_next(&threads->by_host_tid, &cursor));)
        thread->doubted = true;
}

void live_threads_remove_doubted(struct live_threads *threads)
{
    ARRAY(int32_t) gone = {0};
    size_t cursor = 0;
    for (const struct live_thread *thread; (thread = idmap_next(&threads->by_host_tid, &cursor));)
        if (thread->doubted)
            *ARRAY_PUSH(gone) = thread->host_tid;
    for (size_t i = 0; i < gone.count; i++)
        live_threads_remove(threads, (uint32_t)gone.items[i]);
    free(gone.items);
}
