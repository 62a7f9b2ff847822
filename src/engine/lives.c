/* Who each thread is: births, deaths, reused ids, and what describes them. */

#include "engine/history.h"
#include "engine/state.h"

struct thread *thread_new(struct engine *engine, int32_t tid)
{
    struct thread *thread = xmalloc_aligned(CACHE_LINE, sizeof *thread + engine->slot_bytes);
    *thread = (struct thread){
        .id = {.tid = tid, .pid = ID_UNKNOWN, .prio = PRIO_UNKNOWN},
        .cpu = CPU_UNKNOWN,
        .marks = {WAIT_NO_MARK, WAIT_NO_MARK, WAIT_NO_MARK, false, false},
        .wakeup = NO_WAKEUP,
        .last_end_ns = TIME_UNKNOWN,
        .last_cpu = CPU_UNKNOWN,
        .last_prio = PRIO_UNKNOWN,
        .serial = ++engine->last_serial,
        .parent_tid = ID_UNKNOWN,
        .unboosted_prio = PRIO_UNKNOWN,
        .donor_tid = ID_UNKNOWN,
        .settings = {.inner_tid = ID_UNKNOWN, .inner_pid = ID_UNKNOWN, .policy = POLICY_UNKNOWN},
        .holders = 1,
        .has_queues = engine->history != NULL,
    };
    memset(thread->slots, 0, engine->slot_bytes);
    return thread;
}

void thread_destroy(struct thread *thread)
{
    cgroup_release(thread->cgroup);
    if (thread->has_queues)
        free(queues_of(thread)->moves.items);
    free(thread->affinity);
    free(thread->process_name);
    free(thread);
}

void reselect(struct engine *engine, struct thread *thread)
{
    const struct selection *selection = engine->options.selection;
    int32_t command_pid = engine->facts->command_pid;
    thread->in_command |= command_pid != ID_UNKNOWN && thread->id.tid == command_pid;
    thread->selected =
        selection_has_tid(selection, thread->id.tid) &&
        selection_has_pid(selection, thread->id.pid) &&
        selection_has_comm(selection, task_name(&thread->id)) &&
        selection_has_cgroup(selection, thread->cgroup ? thread->cgroup->settings.path : NULL) &&
        (!selection->command_only || thread->in_command);
    if (thread->selected && !thread->counted_as_picked) {
        thread->counted_as_picked = true;
        engine->totals.picked_threads++;
    }
}

void end_life(struct engine *engine, struct thread *thread)
{
    drop_wait(engine, thread);
    /* Contradictory events can leave it on a CPU, though never on more than its last. */
    if (thread->cpu != CPU_UNKNOWN && engine->cpus[thread->cpu]->slice.thread == thread)
        abandon_slice(engine, engine->cpus[thread->cpu], TIME_UNKNOWN);
    thread->state = THREAD_DEAD;
    NOTIFY(engine, thread_end, thread);
    idmap_remove(&engine->threads, (uint64_t)thread->id.tid);
    *near_thread(engine, thread->id.tid) = NULL;
    thread_release(thread);
}

struct thread *begin_life(struct engine *engine, int32_t tid)
{
    struct thread *earlier = engine_thread(engine, tid);
    if (earlier)
        end_life(engine, earlier);
    struct thread *thread = thread_new(engine, tid);
    idmap_put(&engine->threads, (uint64_t)tid, thread);
    engine->totals.threads++;
    reselect(engine, thread);
    return thread;
}

struct thread *far_thread(struct engine *engine, int32_t tid)
{
    struct thread *thread = engine_thread(engine, tid);
    if (!thread)
        thread = begin_life(engine, tid);
    return *near_thread(engine, tid) = thread;
}

void rename_thread(struct engine *engine, struct thread *thread, const struct comm *comm)
{
    thread->id.comm = *comm;
    thread->id.named = true;
    if (engine->filters_names)
        reselect(engine, thread);
}

void set_pid(struct engine *engine, struct thread *thread, int32_t pid)
{
    if (pid <= 0 || thread->id.tid == IDLE_TID)
        return;
    thread->id.pid = pid;
    engine->totals.has_pids = true;
    reselect(engine, thread);
}

static void give_tid(struct engine *engine, struct thread *thread, int32_t tid)
{
    *near_thread(engine, thread->id.tid) = *near_thread(engine, tid) = NULL;
    thread->id.tid = tid;
    idmap_put(&engine->threads, (uint64_t)tid, thread);
    reselect(engine, thread);
}

/* A thread that execs trades ids with its leader, which is dead or about to be. */
static void take_over_leader(struct engine *engine, struct thread *heir, int32_t leader_tid)
{
    int32_t heir_tid = heir->id.tid;
    struct thread *leader = engine_thread(engine, leader_tid);
    idmap_remove(&engine->threads, (uint64_t)heir_tid);
    if (leader && leader->exiting) {
        give_tid(engine, leader, heir_tid);
    } else if (leader) {
        /* Only a wakeup of the heir under its new id can have made it look like a waiter. */
        if (leader->marks.waking_ns != WAIT_NO_MARK) {
            heir->marks.waking_ns = leader->marks.waking_ns;
            heir->wakeup = leader->wakeup;
        }
        leader->state = THREAD_UNKNOWN;
        end_life(engine, leader);
    }
    give_tid(engine, heir, leader_tid);
}

static bool could_succeed(const struct thread *heir, int32_t leader_tid)
{
    int32_t process = heir->id.pid != ID_UNKNOWN ? heir->id.pid : heir->parent_tid;
    return !heir->exiting && process == leader_tid;
}

bool follow_exec_swap(struct engine *engine, struct thread *running, int32_t left_tid)
{
    if (running->id.tid == IDLE_TID || left_tid == IDLE_TID)
        return false;
    struct thread *named = engine_thread(engine, left_tid);
    bool leader_gone = !named || named->exiting || named->last_end_ns == TIME_UNKNOWN;
    if (could_succeed(running, left_tid) && leader_gone) {
        take_over_leader(engine, running, left_tid);
        return true;
    }
    if (running->exiting && named && named->state == THREAD_RUNNING &&
        could_succeed(named, running->id.tid)) {
        take_over_leader(engine, named, running->id.tid);
        return true;
    }
    return false;
}

static void set_cgroup(struct thread *thread, struct cgroup *cgroup)
{
    cgroup_hold(cgroup);
    cgroup_release(thread->cgroup);
    thread->cgroup = cgroup;
}

static void on_fork(struct engine *engine, const struct event *event)
{
    /* Up to three records tell of one fork, all before the child is first woken. */
    struct thread *child = engine_thread(engine, event->tid);
    if (!child || child->scheduled)
        child = begin_life(engine, event->tid);
    if (event->flags & EVENT_NAMED)
        set_name(engine, child, &event->fork.comm);
    if (event->fork.parent_tid != ID_UNKNOWN)
        child->parent_tid = event->fork.parent_tid;
    const struct thread *parent = engine_thread(engine, child->parent_tid);
    if (parent) {
        child->in_command |= parent->in_command;
        if (!child->cgroup)
            set_cgroup(child, parent->cgroup);
        if (event->fork.is_thread)
            set_pid(engine, child, parent->id.pid);
    }
    set_pid(engine, child, event->fork.pid);
    reselect(engine, child);
}

static void on_exec(struct engine *engine, const struct event *event)
{
    struct thread *thread = engine_thread(engine, event->exec.old_tid);
    /* A switch in the middle of the exec may have shown the trade already. */
    if (thread && thread->id.tid != event->tid && !thread->exiting &&
        thread == cpu_at(engine, event->cpu)->slice.thread)
        take_over_leader(engine, thread, event->tid);
    thread = thread_for(engine, event->tid);
    free(thread->process_name);
    thread->process_name = NULL;
    set_pid(engine, thread, event->tid);
}

static void on_boost(struct thread *thread, const struct event *event)
{
    bool boosted = thread->unboosted_prio != PRIO_UNKNOWN;
    if (event->boost.new_prio < event->boost.old_prio) {
        thread->donor_tid = event->boost.donor_tid;
        thread->boost_end_ns = TIME_MAX;
        if (!boosted) {
            thread->unboosted_prio = event->boost.old_prio;
            thread->boost_start_ns = event->time_ns;
        }
    } else if (boosted && event->boost.new_prio >= thread->unboosted_prio) {
        thread->unboosted_prio = PRIO_UNKNOWN;
        thread->boost_end_ns = event->time_ns;
    }
    thread->id.prio = event->boost.new_prio;
}

static void on_process(struct engine *engine, struct thread *thread, const struct event *event)
{
    set_pid(engine, thread, event->process.pid);
    if (event->process.parent_tid > 0)
        thread->parent_tid = event->process.parent_tid;
    if (!event->process.name || event->process.pid <= 0)
        return;
    struct thread *leader = thread_for(engine, event->process.pid);
    free(leader->process_name);
    leader->process_name = xstrdup(event->process.name);
}

static void on_settings(struct engine *engine, struct thread *thread, const struct event *event)
{
    thread->settings = event->settings;
    engine->totals.has_pid_namespaces |= event->settings.pid_namespace != 0;
    set_cgroup(thread, engine_cgroup(engine, event->settings.cgroup_id));
    reselect(engine, thread);
}

static void on_affinity(struct thread *thread, const struct event *event)
{
    uint32_t word_count = MIN(event->affinity.word_count, CPU_LIMIT / 64);
    struct affinity *affinity = xmalloc(sizeof *affinity + word_count * sizeof(uint64_t));
    *affinity = (struct affinity){event->affinity.from_cpuset, 0, word_count};
    for (uint32_t i = 0; i < word_count; i++) {
        affinity->words[i] = event->affinity.words[i];
        affinity->cpu_count += (uint32_t)__builtin_popcountll(affinity->words[i]);
    }
    free(thread->affinity);
    thread->affinity = affinity;
}

void apply_life_event(struct engine *engine, const struct event *event)
{
    if (event->tid <= IDLE_TID)
        return;
    switch (event->type) {
    case EVENT_FORK:
        on_fork(engine, event);
        break;
    case EVENT_EXEC:
        on_exec(engine, event);
        break;
    case EVENT_EXIT:
        thread_for(engine, event->tid)->exiting = true;
        break;
    case EVENT_BOOST:
        on_boost(thread_for(engine, event->tid), event);
        break;
    case EVENT_NAME:
        set_name(engine, thread_for(engine, event->tid), &event->name.comm);
        break;
    case EVENT_PROCESS:
        on_process(engine, thread_for(engine, event->tid), event);
        break;
    case EVENT_SETTINGS:
        on_settings(engine, thread_for(engine, event->tid), event);
        break;
    case EVENT_AFFINITY:
        on_affinity(thread_for(engine, event->tid), event);
        break;
    default:
        break;
    }
}
