#include "view/profile.h"

#include "base/string_pool.h"
#include "view/cgroup_name.h"
#include "view/evidence.h"

#define MOST_NAMED_CULPRITS 32

struct group {
    struct profile_group public;
    int64_t runtime_ns, sleep_ns;
    int64_t second, in_second_ns; /* the second that it last waited in, counted from the start */
    int64_t seconds_seen;
};

/* A thread's waits go to the group of its present name, so a rename starts new evidence. */
struct profile_slot {
    struct group *group;
    struct comm comm;
    const struct cgroup *cgroup;
    struct sampler causes;
    bool ran;
};

struct profile_view {
    struct engine *engine;
    size_t slot;
    struct string_pool strings;
    struct idmap by_key;
    ARRAY(struct profile_group *) groups;
};

static const char *pooled(struct profile_view *view, const char *text)
{
    return text ? string_pool_intern(&view->strings, text, strlen(text)) : NULL;
}

static void add_culprit(struct profile_group *group, const char *name, int64_t ns)
{
    struct named_culprit *culprits = group->culprits.items;
    size_t at = 0;
    while (at < group->culprits.count && strcmp(culprits[at].name, name) != 0)
        at++;
    if (at == MOST_NAMED_CULPRITS) {
        if (culprits[--at].ns >= ns)
            return;
        culprits[at] = (struct named_culprit){name, 0};
    } else if (at == group->culprits.count) {
        *ARRAY_PUSH(group->culprits) = (struct named_culprit){name, 0};
        culprits = group->culprits.items;
    }
    struct named_culprit grown = {name, add_ns(culprits[at].ns, ns)};
    for (; at && culprits[at - 1].ns < grown.ns; at--)
        culprits[at] = culprits[at - 1];
    culprits[at] = grown;
}

static void note_settings(struct profile_view *view, struct profile_group *group,
                          const struct thread *thread)
{
    group->policy = thread->settings.policy;
    group->prio = thread->unboosted_prio != PRIO_UNKNOWN ? thread->unboosted_prio : thread->id.prio;
    if (thread->affinity) {
        char *list = cpu_list_text(thread->affinity->words, thread->affinity->word_count);
        group->allowed_cpus = pooled(view, list);
        free(list);
    }
    const struct cgroup *limited = thread->cgroup;
    while (limited && limited->settings.quota_ns <= 0)
        limited = limited->parent;
    group->quota = limited ? limited->settings : (struct cgroup_settings){0};
    group->quota.path = pooled(view, group->quota.path);
}

static void add_evidence(struct profile_view *view, struct profile_group *group,
                         const struct evidence *evidence)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        group->cause_ns[cause] = add_ns(group->cause_ns[cause], evidence->cause_ns[cause]);
    const struct suspect *culprits = evidence->threads.items;
    for (unsigned i = 0; i < evidence->threads.count; i++)
        add_culprit(group, pooled(view, culprits[i].name.text), culprits[i].ns);
    group->sampled |= evidence->sampled;
    group->inferred |= evidence->inferred_throttled_ns > 0;
}

static void leave_group(struct profile_view *view, const struct thread *thread,
                        struct profile_slot *slot)
{
    if (!slot->group)
        return;
    struct profile_group *group = &slot->group->public;
    add_evidence(view, group, sampler_settle(&slot->causes));
    note_settings(view, group, thread);
    sampler_free(&slot->causes);
    *slot = (struct profile_slot){0};
}

static void join_group(struct profile_view *view, const struct thread *thread,
                       struct profile_slot *slot)
{
    char *readable = thread->cgroup ? cgroup_readable_name(thread->cgroup->settings.path) : NULL;
    const char *names[] = {pooled(view, thread->id.named ? thread->id.comm.text : "?"),
                           pooled(view, readable)};
    free(readable);
    uint64_t key = hash_bytes(names, sizeof names);
    struct group *group;
    while ((group = idmap_get(&view->by_key, key)) &&
           (group->public.name != names[0] || group->public.cgroup != names[1]))
        key++;
    if (!group) {
        group = xcalloc(1, sizeof *group);
        group->public =
            (struct profile_group){.name = names[0], .cgroup = names[1], .least_ns = TIME_MAX};
        idmap_put(&view->by_key, key, group);
        *ARRAY_PUSH(view->groups) = &group->public;
    }
    group->public.threads++;
    *slot = (struct profile_slot){group, thread->id.comm, thread->cgroup, {0}, slot->ran};
    slot->causes.evidence = xcalloc(1, sizeof *slot->causes.evidence);
    slot->causes.evidence->by_name = true;
}

static void close_second(struct group *group)
{
    if (!group->in_second_ns)
        return;
    group->public.least_ns = MIN(group->public.least_ns, group->in_second_ns);
    group->public.most_ns = MAX(group->public.most_ns, group->in_second_ns);
    group->seconds_seen++;
    group->in_second_ns = 0;
}

static void on_wait(void *self, const struct wait *wait)
{
    struct profile_view *view = self;
    const struct thread *thread = wait->thread;
    struct profile_slot *slot = thread_slot(thread, view->slot);
    if (unlikely(!slot->group || slot->cgroup != thread->cgroup ||
                 strcmp(slot->comm.text, thread->id.comm.text) != 0)) {
        leave_group(view, thread, slot);
        join_group(view, thread, slot);
    }
    struct group *group = slot->group;
    int64_t second =
        (wait->start_ns + wait->delay_ns - engine_covered(view->engine).start_ns) / NS_PER_S;
    if (second > group->second) {
        close_second(group);
        group->second = second;
    }
    group->in_second_ns = add_ns(group->in_second_ns, wait->delay_ns);
    group->public.wakeups += wait->kind != WAIT_PREEMPT;
    if (wait->kind == WAIT_WAKEUP && thread->last_end_ns != TIME_UNKNOWN)
        group->sleep_ns =
            add_ns(group->sleep_ns, wait_delay_ns(thread->last_end_ns, wait->start_ns));
    histogram_add(&group->public.waits, wait->delay_ns);
    sampler_add(&slot->causes, view->engine, wait);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct profile_view *view = self;
    struct profile_slot *slot = thread_slot(slice->thread, view->slot);
    int64_t length_ns = engine_slice_in_window_ns(view->engine, slice);
    slot->ran |= length_ns > 0;
    if (slot->group)
        slot->group->runtime_ns = add_ns(slot->group->runtime_ns, length_ns);
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct profile_view *view = self;
    struct profile_slot *slot = thread_slot(thread, view->slot);
    /* A thread that now has a CPU to itself never waits, but it has not gone. */
    if (!slot->group && slot->ran && thread->selected && thread->id.tid != IDLE_TID)
        join_group(view, thread, slot);
    leave_group(view, thread, slot);
}

struct profile_view *profile_view_new(struct engine *engine)
{
    struct profile_view *view = xcalloc(1, sizeof *view);
    view->engine = engine;
    view->slot = engine_reserve_slot(engine, sizeof(struct profile_slot));
    engine_observe(engine, &(struct observer){.self = view,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end,
                                              .thread_end = on_thread_end});
    return view;
}

void profile_group_merge(struct profile_group *into, const struct profile_group *from)
{
    /* The ranges of two groups say nothing exact about that of their sum. */
    bool first = !into->threads;
    into->least_ns = first ? from->least_ns : TIME_UNKNOWN;
    into->most_ns = first ? from->most_ns : TIME_UNKNOWN;
    into->threads += from->threads;
    into->wakeups += from->wakeups;
    histogram_merge(&into->waits, &from->waits);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        into->cause_ns[cause] = add_ns(into->cause_ns[cause], from->cause_ns[cause]);
    for (size_t i = 0; i < from->culprits.count; i++)
        add_culprit(into, from->culprits.items[i].name, from->culprits.items[i].ns);
    into->sampled |= from->sampled;
    into->inferred |= from->inferred;
    into->sleeps |= from->sleeps;
}

void profile_group_free(struct profile_group *group)
{
    histogram_free(&group->waits);
    free(group->culprits.items);
}

void profile_view_free(struct profile_view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->groups.count; i++)
        profile_group_free(view->groups.items[i]);
    idmap_free(&view->by_key, free);
    free(view->groups.items);
    string_pool_free(&view->strings);
    free(view);
}

struct profile profile_view_result(struct profile_view *view)
{
    struct window covered = engine_covered(view->engine);
    int64_t whole_seconds = (covered.end_ns - covered.start_ns) / NS_PER_S;
    size_t cursor = 0;
    for (struct group *group; (group = idmap_next(&view->by_key, &cursor));) {
        if (group->second < whole_seconds)
            close_second(group);
        if (group->seconds_seen < whole_seconds)
            group->public.least_ns = 0;
        if (whole_seconds < 2)
            group->public.least_ns = group->public.most_ns = TIME_UNKNOWN;
        group->public.sleeps = group->sleep_ns >= group->runtime_ns;
    }
    return (struct profile){view->groups.items, view->groups.count,
                            covered.end_ns - covered.start_ns,
                            engine_totals(view->engine)->has_cgroups};
}
