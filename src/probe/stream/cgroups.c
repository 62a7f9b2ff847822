#include "probe/stream/cgroups.h"

#define DEFAULT_SHARES 1024
#define DEFAULT_WEIGHT 100
/* Whoever owns a cgroup can nest others without end, and each would repeat its parent's path. */
#define LONGEST_PARENT_PATH 4096

/* A cgroup's latest throttling on one CPU. */
struct throttling {
    uint64_t episode;
    int64_t start_ns, end_ns;
};

struct live_cgroup {
    struct cgroup_settings settings; /* the path is NULL until it is announced */
    char *name;
    bool has_news, doubted;
    struct idmap throttling_by_cpu;
};

static void free_cgroup(void *value)
{
    struct live_cgroup *cgroup = value;
    idmap_free(&cgroup->throttling_by_cpu, free);
    free((char *)cgroup->settings.path);
    free(cgroup->name);
    free(cgroup);
}

void live_cgroups_next_batch(struct live_cgroups *cgroups)
{
    while (cgroups->old_paths.count)
        free(cgroups->old_paths.items[--cgroups->old_paths.count]);
}

void live_cgroups_free(struct live_cgroups *cgroups)
{
    live_cgroups_next_batch(cgroups);
    free(cgroups->old_paths.items);
    idmap_free(&cgroups->by_id, free_cgroup);
}

static uint32_t weight_of(const struct live_cgroups *cgroups, uint64_t shares)
{
    if (cgroups->v1 || !shares)
        return (uint32_t)shares;
    return (uint32_t)MAX((shares * DEFAULT_WEIGHT + DEFAULT_SHARES / 2) / DEFAULT_SHARES, 1);
}

static void renew_all(struct live_cgroups *cgroups, bool doubted)
{
    size_t cursor = 0;
    for (struct live_cgroup *cgroup; (cgroup = idmap_next(&cgroups->by_id, &cursor));) {
        cgroup->has_news = true;
        cgroup->doubted |= doubted;
    }
}

void live_cgroups_learn(struct live_cgroups *cgroups, const struct cgroup_note *note)
{
    struct live_cgroup *cgroup = idmap_get(&cgroups->by_id, note->id);
    if (!cgroup) {
        cgroup = xcalloc(1, sizeof *cgroup);
        cgroup->name = xstrndup(note->name, sizeof note->name);
        idmap_put(&cgroups->by_id, note->id, cgroup);
    } else if (strncmp(cgroup->name, note->name, sizeof note->name) != 0) {
        free(cgroup->name);
        cgroup->name = xstrndup(note->name, sizeof note->name);
        /* The paths below it change too. Renaming is rare, and only v1 allows it. */
        renew_all(cgroups, false);
    }
    struct cgroup_settings was = cgroup->settings;
    struct cgroup_settings *now = &cgroup->settings;
    now->id = note->id;
    now->parent_id = note->parent_id;
    now->quota_ns = note->quota_ns > 0 ? note->quota_ns : TIME_UNKNOWN;
    now->period_ns = note->quota_ns > 0 ? note->period_ns : TIME_UNKNOWN;
    now->weight = weight_of(cgroups, note->shares);
    cgroup->has_news |= was.quota_ns != now->quota_ns || was.period_ns != now->period_ns ||
                        was.weight != now->weight;
    cgroup->doubted = false;
}

static void set_path(struct live_cgroups *cgroups, struct live_cgroup *cgroup, const char *path)
{
    if (cgroup->settings.path)
        *ARRAY_PUSH(cgroups->old_paths) = (char *)cgroup->settings.path;
    cgroup->settings.path = path;
}

static char *path_of(const struct live_cgroup *cgroup, const struct live_cgroup *parent)
{
    if (parent && strlen(parent->settings.path) > LONGEST_PARENT_PATH)
        return xformat("%.*s/.../%s", LONGEST_PARENT_PATH, parent->settings.path, cgroup->name);
    if (parent)
        return xformat("%s/%s", parent->settings.parent_id ? parent->settings.path : "",
                       cgroup->name);
    /* What is above the depth limit is left out. */
    return cgroup->settings.parent_id ? xformat("/.../%s", cgroup->name) : xstrdup("/");
}

bool live_cgroups_announce(struct live_cgroups *cgroups, uint64_t id, struct batch *batch)
{
    struct live_cgroup *line[CGROUP_DEPTH_LIMIT];
    size_t depth = 0;
    while (depth < COUNT_OF(line) && (line[depth] = idmap_get(&cgroups->by_id, id)))
        id = line[depth++]->settings.parent_id;
    /* The notes of its ancestors are still on their way. */
    if (!depth || (id != NO_CGROUP && depth < COUNT_OF(line)))
        return false;
    for (const struct live_cgroup *parent = NULL; depth--; parent = line[depth]) {
        struct live_cgroup *cgroup = line[depth];
        if (!cgroup->has_news)
            continue;
        cgroup->has_news = false;
        set_path(cgroups, cgroup, path_of(cgroup, parent));
        batch_add(batch, EVENT_CGROUP, 0, ID_UNKNOWN)->cgroup = cgroup->settings;
    }
    return true;
}

uint64_t live_cgroups_next(const struct live_cgroups *cgroups, size_t *cursor)
{
    const struct live_cgroup *cgroup = idmap_next(&cgroups->by_id, cursor);
    return cgroup ? cgroup->settings.id : NO_CGROUP;
}

char *live_cgroups_path(const struct live_cgroups *cgroups, uint64_t id)
{
    char *path = xstrdup("");
    const struct live_cgroup *cgroup = idmap_get(&cgroups->by_id, id);
    for (int depth = 0; cgroup && depth < CGROUP_DEPTH_LIMIT; depth++) {
        if (cgroup->settings.parent_id == NO_CGROUP)
            return path;
        char *longer = xformat("/%s%s", cgroup->name, path);
        free(path);
        path = longer;
        cgroup = idmap_get(&cgroups->by_id, cgroup->settings.parent_id);
    }
    free(path);
    return NULL;
}

void live_cgroups_remove(struct live_cgroups *cgroups, uint64_t id, struct batch *batch)
{
    struct live_cgroup *cgroup = idmap_remove(&cgroups->by_id, id);
    if (!cgroup)
        return;
    if (cgroup->settings.path)
        batch_add(batch, EVENT_CGROUP_GONE, 0, ID_UNKNOWN)->cgroup =
            (struct cgroup_settings){.id = id};
    set_path(cgroups, cgroup, NULL);
    free_cgroup(cgroup);
}

static void report(const struct throttle_note *note, const struct throttling *throttling,
                   struct batch *batch)
{
    struct event *event = batch_add(batch, EVENT_THROTTLE, note->note.cpu, ID_UNKNOWN);
    event->throttle.cgroup_id = note->cgroup_id;
    event->throttle.start_ns = throttling->start_ns;
    event->throttle.end_ns = throttling->end_ns;
}

void live_cgroups_throttle(struct live_cgroups *cgroups, const struct throttle_note *note,
                           struct batch *batch)
{
    if (!live_cgroups_announce(cgroups, note->cgroup_id, batch))
        return;
    struct live_cgroup *cgroup = idmap_get(&cgroups->by_id, note->cgroup_id);
    struct throttling *last = idmap_get(&cgroup->throttling_by_cpu, note->note.cpu);
    if (!last) {
        last = xcalloc(1, sizeof *last);
        idmap_put(&cgroup->throttling_by_cpu, note->note.cpu, last);
    }
    bool goes_on = note->episode == last->episode;
    int64_t start_ns = MIN(note->start_ns + batch->shift_ns, batch->time_ns);
    /* It ended without a timer: its quota was changed. */
    if (last->end_ns == TIME_UNKNOWN && !goes_on) {
        last->end_ns = note->episode ? MAX(start_ns, last->start_ns) : batch->time_ns;
        report(note, last, batch);
    }
    /* A hook may look between the timer's firing and its effect. Only the timer can tell. */
    if (note->state == THROTTLE_OFF || (goes_on && note->state == THROTTLE_ON))
        return;

    bool was_open = last->end_ns == TIME_UNKNOWN;
    /* If it goes on, the last refill did not reach this CPU after all. */
    if (!was_open)
        *last = (struct throttling){
            note->episode, goes_on ? last->end_ns : MAX(start_ns, last->end_ns), TIME_UNKNOWN};
    if (note->state == THROTTLE_REFILL)
        last->end_ns = batch->time_ns;
    if (!was_open || note->state == THROTTLE_REFILL)
        report(note, last, batch);
}

void live_cgroups_doubt(struct live_cgroups *cgroups)
{
    renew_all(cgroups, true);
}

uint64_t live_cgroups_doubted(const struct live_cgroups *cgroups)
{
    size_t cursor = 0;
    for (const struct live_cgroup *cgroup; (cgroup = idmap_next(&cgroups->by_id, &cursor));)
        if (cgroup->doubted)
            return cgroup->settings.id;
    return NO_CGROUP;
}
