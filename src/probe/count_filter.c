#include "probe/count_filter.h"

#include <unistd.h>

#include "probe/cgroupfs.h"
#include "probe/name_pattern.h"

#define PID_LIMIT (1 << 22)
#define MOST_NAMES 256

struct count_filter {
    ARRAY(struct wanted_key) ids;
    ARRAY(struct name_pattern) patterns;
};

static void want(struct count_filter *filter, enum wanted_kind kind, uint64_t id)
{
    *ARRAY_PUSH(filter->ids) = (struct wanted_key){kind, id};
}

static bool gather(struct count_filter *filter, const struct selection *selection,
                   struct error *error)
{
    for (size_t i = 0; i < selection->pids.count; i++)
        want(filter, WANTED_PID, (uint64_t)selection->pids.items[i]);
    for (size_t i = 0; i < selection->tids.count; i++)
        want(filter, WANTED_TID, (uint64_t)selection->tids.items[i]);
    for (unsigned cpu = 0; selection->by_cpu && cpu < CPU_LIMIT; cpu++)
        if (cpu_mask_has(&selection->cpus, cpu))
            want(filter, WANTED_CPU, cpu);
    for (size_t i = 0; i < selection->cgroups.count; i++) {
        struct cgroup_ref cgroup;
        if (!cgroupfs_resolve(selection->cgroups.items[i], &cgroup, error))
            return false;
        want(filter, cgroup.v1 ? WANTED_CGROUP_V1 : WANTED_CGROUP_V2, cgroup.id);
    }
    if (selection->comms.count > MOST_NAMES)
        return fail_usage(error, "a live run takes at most %d names; try a pattern", MOST_NAMES);
    for (size_t i = 0; i < selection->comms.count; i++) {
        ARRAY_RESERVE(filter->patterns, filter->patterns.count + 2);
        filter->patterns.count += name_patterns_of(selection->comms.items[i],
                                                   filter->patterns.items + filter->patterns.count);
    }
    return true;
}

struct count_filter *count_filter_new(const struct selection *selection, struct count_bpf *bpf,
                                      struct error *error)
{
    struct count_filter *filter = xcalloc(1, sizeof *filter);
    if (!gather(filter, selection, error)) {
        count_filter_free(filter);
        return NULL;
    }
    struct count_config *config = &bpf->rodata->config;
    for (size_t i = 0; i < filter->ids.count; i++) {
        struct wanted_list *list = &config->wanted[filter->ids.items[i].kind];
        list->count++;
        list->only_id = filter->ids.items[i].id;
    }
    config->name_patterns = (uint32_t)filter->patterns.count;
    config->filters = filter->ids.count || filter->patterns.count;
    bpf_map__set_max_entries(bpf->maps.wanted_ids, (uint32_t)MAX(filter->ids.count, 1));
    bpf_map__set_max_entries(bpf->maps.name_patterns, MAX(config->name_patterns, 1));
    if (selection->command_only) {
        config->command_parent = getpid();
        bpf_map__set_max_entries(bpf->maps.command_tree, PID_LIMIT / 64);
    }
    return filter;
}

bool count_filter_install(const struct count_filter *filter, struct count_bpf *bpf,
                          struct error *error)
{
    for (size_t i = 0; i < filter->ids.count; i++)
        if (bpf_map__update_elem(bpf->maps.wanted_ids, &filter->ids.items[i],
                                 sizeof *filter->ids.items, &(bool){true}, sizeof(bool), 0))
            return loader_fail(error, "configure");
    for (uint32_t i = 0; i < filter->patterns.count; i++)
        if (bpf_map__update_elem(bpf->maps.name_patterns, &i, sizeof i, &filter->patterns.items[i],
                                 sizeof *filter->patterns.items, 0))
            return loader_fail(error, "configure");
    return true;
}

void count_filter_free(struct count_filter *filter)
{
    if (!filter)
        return;
    free(filter->ids.items);
    free(filter->patterns.items);
    free(filter);
}
