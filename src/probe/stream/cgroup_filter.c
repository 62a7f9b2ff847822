#include "probe/stream/cgroup_filter.h"

#include <sys/stat.h>

#include "probe/cgroupfs.h"

/* The snapshot shows only cgroups with threads in or below them, so it may take an ancestor. */
static char *host_path(const struct live_cgroups *cgroups, const char *directory)
{
    char *above = xstrdup(directory), *path = NULL;
    struct stat own, status;
    bool exists = stat(directory, &own) == 0;
    while (exists && stat(above, &status) == 0 && status.st_dev == own.st_dev) {
        char *known = live_cgroups_path(cgroups, status.st_ino);
        if (known)
            path = xformat("%s%s", known, directory + strlen(above));
        free(known);
        char *slash = strrchr(above, '/');
        if (path || !slash)
            break;
        *slash = '\0';
    }
    free(above);
    return path;
}

static bool covers_a_known_cgroup(const struct live_cgroups *cgroups, const char *typed)
{
    struct selection only = {.cgroups = {.items = &typed, .count = 1}};
    size_t cursor = 0;
    bool covers = false;
    for (uint64_t id; !covers && (id = live_cgroups_next(cgroups, &cursor)) != NO_CGROUP;) {
        char *path = live_cgroups_path(cgroups, id);
        covers = selection_has_cgroup(&only, path);
        free(path);
    }
    return covers;
}

static bool translate(struct cgroup_filter *filter, size_t index, bool may_come_later,
                      const struct live_cgroups *cgroups, struct error *error)
{
    const char **entry = &filter->selection->cgroups.items[index];
    struct cgroup_ref found;
    struct error missing = {0};
    bool resolved = cgroupfs_resolve(*entry, &found, &missing);
    char *path = resolved && found.v1 == cgroups->v1 ? host_path(cgroups, found.directory) : NULL;
    if (path) {
        *ARRAY_PUSH(filter->translations) = (struct translation){index, *entry};
        *entry = path;
        return true;
    }
    if (resolved && found.v1 != cgroups->v1)
        return fail(error,
                    "'%s' is a cgroup of v2, but this machine schedules by v1's cpu controller: "
                    "name one of its cgroups",
                    *entry);
    return resolved || may_come_later || covers_a_known_cgroup(cgroups, *entry) ||
           fail(error, "%s", missing.message);
}

bool cgroup_filter_translate(struct cgroup_filter *filter, const struct live_options *options,
                             const struct live_cgroups *cgroups, struct error *error)
{
    filter->selection = options->selection;
    for (size_t i = 0; filter->selection && i < filter->selection->cgroups.count; i++)
        if (!translate(filter, i, span_has_command(&options->span), cgroups, error))
            return false;
    return true;
}

void cgroup_filter_restore(struct cgroup_filter *filter)
{
    for (size_t i = 0; i < filter->translations.count; i++) {
        const struct translation *translation = &filter->translations.items[i];
        const char **entry = &filter->selection->cgroups.items[translation->index];
        free((char *)*entry);
        *entry = translation->typed;
    }
    free(filter->translations.items);
}
