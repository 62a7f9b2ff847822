#include "engine/history.h"
#include "engine/state.h"

struct cgroup *cgroup_hold(struct cgroup *cgroup)
{
    if (cgroup)
        cgroup->holders++;
    return cgroup;
}

void cgroup_release(struct cgroup *cgroup)
{
    while (cgroup && --cgroup->holders == 0) {
        struct cgroup *parent = cgroup->parent;
        throttle_history_free(cgroup->throttles);
        free((char *)cgroup->settings.path);
        free(cgroup);
        cgroup = parent;
    }
}

static bool is_at_or_below(const struct cgroup *cgroup, const struct cgroup *ancestor)
{
    while (cgroup && cgroup != ancestor)
        cgroup = cgroup->parent;
    return cgroup != NULL;
}

void describe_cgroup(struct engine *engine, const struct cgroup_settings *settings)
{
    struct cgroup *cgroup = engine_cgroup(engine, settings->id);
    if (!cgroup) {
        cgroup = cgroup_hold(xcalloc(1, sizeof *cgroup));
        idmap_put(&engine->cgroups, settings->id, cgroup);
    }
    /* A damaged trace must not be able to make a cycle. */
    struct cgroup *parent = engine_cgroup(engine, settings->parent_id);
    if (!cgroup->parent && !is_at_or_below(parent, cgroup))
        cgroup->parent = cgroup_hold(parent);
    char *path = xstrdup(settings->path ? settings->path : "?");
    free((char *)cgroup->settings.path);
    cgroup->settings = *settings;
    cgroup->settings.path = path;
    engine->totals.has_cgroups = true;
}

void forget_cgroup(struct engine *engine, uint64_t id)
{
    struct cgroup *cgroup = idmap_remove(&engine->cgroups, id);
    if (cgroup)
        cgroup->gone = true;
    cgroup_release(cgroup);
}
