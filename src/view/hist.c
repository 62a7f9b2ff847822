#include "view/hist.h"

struct hist_view {
    enum wait_grouping grouping;
    struct idmap by_id;
    ARRAY(struct hist_group *) groups;
};

struct hist_view *hist_view_new(enum wait_grouping grouping)
{
    struct hist_view *view = xcalloc(1, sizeof *view);
    view->grouping = grouping;
    return view;
}

void hist_view_reset(struct hist_view *view)
{
    for (size_t i = 0; i < view->groups.count; i++)
        histogram_free(&view->groups.items[i]->histogram);
    idmap_free(&view->by_id, free);
    view->groups.count = 0;
}

void hist_view_free(struct hist_view *view)
{
    if (!view)
        return;
    hist_view_reset(view);
    free(view->groups.items);
    free(view);
}

static struct hist_group *group_for(struct hist_view *view, int64_t id)
{
    struct hist_group *group = idmap_get(&view->by_id, (uint64_t)id);
    if (unlikely(!group)) {
        group = *ARRAY_PUSH(view->groups) = xcalloc(1, sizeof *group);
        group->id = id;
        idmap_put(&view->by_id, (uint64_t)id, group);
    }
    return group;
}

static int64_t group_id(enum wait_grouping grouping, const struct thread *thread)
{
    if (grouping == GROUP_THREAD)
        return thread->id.tid;
    if (grouping == GROUP_PROCESS)
        return thread->id.pid;
    if (grouping == GROUP_PID_NAMESPACE && thread->settings.pid_namespace)
        return thread->settings.pid_namespace;
    return ID_UNKNOWN;
}

void hist_view_add_wait(struct hist_view *view, const struct engine *engine,
                        const struct wait *wait)
{
    struct hist_group *group = group_for(view, group_id(view->grouping, wait->thread));
    histogram_add(&group->histogram, wait->delay_ns);
    if (group->id == ID_UNKNOWN || (group->named && group->id != wait->task->tid))
        return;
    const struct thread *leader =
        view->grouping == GROUP_PROCESS ? engine_thread(engine, wait->task->pid) : NULL;
    const struct task_id *namesake = leader && leader->id.named ? &leader->id : wait->task;
    group->named = namesake->named;
    group->comm = namesake->comm;
}

void hist_view_add_part(struct hist_view *view, int64_t id, const char *name,
                        const struct histogram *part)
{
    struct hist_group *group = group_for(view, view->grouping == GROUP_NONE ? ID_UNKNOWN : id);
    histogram_merge(&group->histogram, part);
    if (name && view->grouping != GROUP_NONE) {
        group->named = true;
        group->comm = comm_from(name, sizeof group->comm);
    }
}

bool hist_view_has_waits(const struct hist_view *view)
{
    return view->groups.count > 0;
}

static int by_id(const void *left, const void *right)
{
    return COMPARE((*(struct hist_group *const *)left)->id,
                   (*(struct hist_group *const *)right)->id);
}

struct hist_interval hist_view_interval(struct hist_view *view, int64_t start_ns, int64_t end_ns)
{
    if (view->grouping == GROUP_NONE)
        group_for(view, ID_UNKNOWN);
    ARRAY_SORT(view->groups, by_id);
    return (struct hist_interval){start_ns, end_ns, view->groups.items, view->groups.count};
}

static void count_doubling(struct doublings *doublings, unsigned bucket, uint64_t count)
{
    if (!count)
        return;
    uint64_t units = bucket_low_ns(bucket) / (uint64_t)doublings->unit_ns >> doublings->first_power;
    unsigned row = units ? highest_bit(units) + 1 : 0;
    doublings->counts[row] += count;
    doublings->most = MAX(doublings->most, doublings->counts[row]);
    doublings->first = doublings->end ? MIN(doublings->first, row) : row;
    doublings->end = MAX(doublings->end, row + 1);
}

struct doublings doublings_of(const struct histogram *histogram, int64_t unit_ns,
                              unsigned first_power)
{
    struct doublings doublings = {.unit_ns = unit_ns, .first_power = first_power};
    for (unsigned i = 0; i < histogram->listed_count; i++)
        count_doubling(&doublings, histogram->listed[i], 1);
    for (unsigned i = 0; i < histogram->width; i++)
        count_doubling(&doublings, histogram->first + i, histogram->counts[i]);
    return doublings;
}
