#include "record/keyframe.h"

static uint64_t throttle_key(const struct event *event)
{
    return event->throttle.cgroup_id * CPU_LIMIT + event->cpu;
}

static void follow_throttle(struct conditions *conditions, const struct event *event)
{
    free(idmap_remove(&conditions->throttles, throttle_key(event)));
    if (event->throttle.end_ns != TIME_UNKNOWN)
        return;
    struct event *copy = xmalloc(sizeof *copy);
    *copy = *event;
    idmap_put(&conditions->throttles, throttle_key(event), copy);
}

void conditions_follow(struct conditions *conditions, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        if (unlikely(event->type == EVENT_THROTTLE))
            follow_throttle(conditions, event);
        else if (unlikely(event->type == EVENT_LOST) &&
                 event->lost.until_ns > conditions->gap.lost.until_ns)
            conditions->gap = *event;
    }
}

void conditions_free(struct conditions *conditions)
{
    idmap_free(&conditions->throttles, free);
}

struct keyframe {
    struct swy_writer *writer;
    const struct engine *engine;
    int64_t time_ns;
};

static void emit(const struct keyframe *keyframe, struct event event)
{
    event.time_ns = keyframe->time_ns;
    swy_writer_add(keyframe->writer, &event, 1);
}

struct ranked {
    uint64_t rank;
    void *item;
};

static int by_rank(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)left)->rank, ((const struct ranked *)right)->rank);
}

/* A parent's path is shorter than its child's, so it comes first. */
static void emit_cgroups(const struct keyframe *keyframe)
{
    ARRAY(struct ranked) cgroups = {0};
    size_t cursor = 0;
    for (struct cgroup *cgroup; (cgroup = engine_next_cgroup(keyframe->engine, &cursor));)
        *ARRAY_PUSH(cgroups) = (struct ranked){strlen(cgroup->settings.path), &cgroup->settings};
    ARRAY_SORT(cgroups, by_rank);
    for (size_t i = 0; i < cgroups.count; i++)
        emit(keyframe, (struct event){.type = EVENT_CGROUP,
                                      .cgroup = *(struct cgroup_settings *)cgroups.items[i].item});
    free(cgroups.items);
}

static void emit_conditions(const struct keyframe *keyframe, struct conditions *conditions)
{
    struct idmap before = conditions->throttles;
    conditions->throttles = (struct idmap){0};
    size_t cursor = 0;
    for (const struct event *throttle; (throttle = idmap_next(&before, &cursor));) {
        if (engine_cgroup(keyframe->engine, throttle->throttle.cgroup_id)) {
            follow_throttle(conditions, throttle);
            emit(keyframe, *throttle);
        }
    }
    idmap_free(&before, free);
    /* Its events were counted where it began. */
    conditions->gap.lost.count = 0;
    if (conditions->gap.lost.until_ns > keyframe->time_ns)
        emit(keyframe, conditions->gap);
}

static void emit_descriptions(const struct keyframe *keyframe, const struct thread *thread)
{
    int32_t tid = thread->id.tid;
    if (thread->id.named)
        emit(keyframe, (struct event){.type = EVENT_NAME, .tid = tid, .name = {thread->id.comm}});
    if (thread->id.pid != ID_UNKNOWN || thread->process_name || thread->parent_tid > 0)
        emit(keyframe,
             (struct event){.type = EVENT_PROCESS,
                            .tid = tid,
                            .process = {thread->process_name ? tid : thread->id.pid,
                                        thread->process_name, MAX(thread->parent_tid, 0)}});
    struct thread_settings settings = thread->settings;
    if (thread->cgroup)
        settings.cgroup_id = thread->cgroup->settings.id;
    if (settings.policy != POLICY_UNKNOWN || settings.cgroup_id || settings.pid_namespace)
        emit(keyframe, (struct event){.type = EVENT_SETTINGS, .tid = tid, .settings = settings});
    const struct affinity *affinity = thread->affinity;
    if (affinity)
        emit(keyframe, (struct event){.type = EVENT_AFFINITY,
                                      .tid = tid,
                                      .affinity = {affinity->words, affinity->word_count,
                                                   affinity->from_cpuset}});
}

static void emit_state(const struct keyframe *keyframe, struct thread *thread)
{
    const struct task_id *id = &thread->id;
    if (thread->exiting)
        emit(keyframe, (struct event){.type = EVENT_EXIT, .tid = id->tid});
    if (thread->unboosted_prio != PRIO_UNKNOWN)
        emit(keyframe,
             (struct event){.type = EVENT_BOOST,
                            .tid = id->tid,
                            .boost = {thread->donor_tid, thread->unboosted_prio, id->prio}});
    if (thread->last_end_ns != TIME_UNKNOWN && thread->last_state != STATE_UNKNOWN)
        emit(keyframe, (struct event){.type = EVENT_PRESENT,
                                      .flags = thread->last_preempted ? EVENT_PREEMPTED : 0,
                                      .tid = id->tid,
                                      .cpu = (uint16_t)thread->last_cpu,
                                      .present = {.since_ns = thread->last_end_ns,
                                                  .prio = thread->last_prio,
                                                  .left_state = thread->last_state,
                                                  .in_command = thread->in_command}});
    struct wait wait;
    if (engine_open_wait(keyframe->engine, thread, &wait))
        emit(keyframe, (struct event){.type = EVENT_PRESENT,
                                      .tid = id->tid,
                                      .cpu = (uint16_t)wait.cpu,
                                      .present = {.since_ns = wait.start_ns,
                                                  .prio = id->prio,
                                                  .wait_kind = (uint8_t)wait.kind,
                                                  .in_command = thread->in_command}});
}

/* In order of tid, which puts a process's like threads side by side for the compressor. */
static void emit_threads(const struct keyframe *keyframe)
{
    ARRAY(struct ranked) threads = {0};
    size_t cursor = 0;
    for (struct thread *thread; (thread = engine_next_thread(keyframe->engine, &cursor));)
        *ARRAY_PUSH(threads) = (struct ranked){(uint64_t)thread->id.tid, thread};
    ARRAY_SORT(threads, by_rank);
    for (size_t i = 0; i < threads.count; i++)
        emit_descriptions(keyframe, threads.items[i].item);
    for (size_t i = 0; i < threads.count; i++)
        emit_state(keyframe, threads.items[i].item);
    free(threads.items);
}

static void emit_running(const struct keyframe *keyframe)
{
    for (unsigned cpu = 0; cpu < engine_totals(keyframe->engine)->cpu_count; cpu++) {
        const struct slice *slice = engine_running(keyframe->engine, cpu);
        if (slice && slice->start_ns != TIME_UNKNOWN)
            emit(keyframe, (struct event){.type = EVENT_PRESENT,
                                          .tid = slice->thread->id.tid,
                                          .cpu = (uint16_t)cpu,
                                          .present = {.since_ns = slice->start_ns,
                                                      .prio = slice->prio,
                                                      .running = true,
                                                      .in_command = slice->thread->in_command}});
    }
}

int64_t unfinished_reach_ns(const struct engine *engine)
{
    int64_t reach_ns = TIME_UNKNOWN;
    size_t cursor = 0;
    struct wait wait;
    for (struct thread *thread; (thread = engine_next_thread(engine, &cursor));)
        if (engine_open_wait(engine, thread, &wait))
            reach_ns = earlier_known(reach_ns, wait_reach_ns(&wait));
    for (unsigned cpu = 0; cpu < engine_totals(engine)->cpu_count; cpu++) {
        const struct slice *slice = engine_running(engine, cpu);
        if (slice && slice->wait.kind != WAIT_NONE)
            reach_ns = earlier_known(reach_ns, wait_reach_ns(&slice->wait));
    }
    return reach_ns;
}

void write_keyframe(struct swy_writer *writer, const struct engine *engine,
                    struct conditions *conditions)
{
    struct keyframe keyframe = {writer, engine, engine_totals(engine)->last_ns};
    struct event clock = {.type = EVENT_CLOCK, .time_ns = keyframe.time_ns};
    swy_writer_begin_keyframe(writer);
    swy_writer_add_reaching(writer, &clock, 1, unfinished_reach_ns(engine));
    emit_cgroups(&keyframe);
    emit_conditions(&keyframe, conditions);
    emit_threads(&keyframe);
    emit_running(&keyframe);
    swy_writer_flush(writer);
}
