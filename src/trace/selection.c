#include "trace/selection.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

/* Reads one number of a list, and leaves `*at` behind it. */
static bool take_number(const char **at, long most, long *value)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    long long parsed = strtoll(*at, &end, 10);
    *at = end;
    *value = (long)parsed;
    return parsed <= most;
}

static bool add_ids(struct selection *selection, bool processes, const char *list,
                    struct error *error)
{
    const char *at = list;
    long id;
    while (take_number(&at, INT32_MAX, &id)) {
        *(processes ? ARRAY_PUSH(selection->pids) : ARRAY_PUSH(selection->tids)) = (int32_t)id;
        if (!*at)
            return true;
        if (*at++ != ',')
            break;
    }
    return fail_usage(error, "'%s' is not a %s id, or a list such as 12,34", list,
                      processes ? "process" : "thread");
}

bool selection_add_pids(struct selection *selection, const char *list, struct error *error)
{
    return add_ids(selection, true, list, error);
}

bool selection_add_tids(struct selection *selection, const char *list, struct error *error)
{
    return add_ids(selection, false, list, error);
}

bool cpu_mask_parse(struct cpu_mask *mask, const char *list)
{
    long first;
    while (take_number(&list, CPU_LIMIT - 1, &first)) {
        long last = first;
        if (*list == '-') {
            list++;
            if (!take_number(&list, CPU_LIMIT - 1, &last) || last < first)
                return false;
        }
        for (long cpu = first; cpu <= last; cpu++)
            cpu_mask_add(mask, (unsigned)cpu);
        if (!*list || *list == '\n')
            return true;
        if (*list++ != ',')
            break;
    }
    return false;
}

char *cpu_list_text(const uint64_t *words, size_t word_count)
{
    struct cpu_mask mask = {{0}};
    word_count = MIN(word_count, COUNT_OF(mask.words));
    memcpy(mask.words, words, word_count * sizeof *words);
    size_t size = word_count * 64 * sizeof "8191," + 1;
    char *text = xcalloc(size, 1);
    size_t length = 0;
    for (unsigned cpu = 0; cpu < word_count * 64; cpu++) {
        if (!cpu_mask_has(&mask, cpu))
            continue;
        length += (size_t)snprintf(text + length, size - length, "%s%u", length ? "," : "", cpu);
        unsigned first = cpu;
        while (cpu_mask_has(&mask, cpu + 1))
            cpu++;
        if (cpu > first)
            length += (size_t)snprintf(text + length, size - length, "-%u", cpu);
    }
    return text;
}

bool selection_add_cpus(struct selection *selection, const char *list, struct error *error)
{
    selection->by_cpu = true;
    return cpu_mask_parse(&selection->cpus, list) ||
           fail_usage(error, "'%s' is not a list of CPUs below %d, such as 0,2-5", list, CPU_LIMIT);
}

static bool parse_bound(const char *text, struct time_bound *bound)
{
    *bound = (struct time_bound){TIME_UNKNOWN, *text == '+'};
    return !*text || parse_duration(text + bound->from_trace_start, NS_PER_S, &bound->time_ns);
}

bool selection_set_window(struct selection *selection, const char *window, struct error *error)
{
    size_t start_length = strcspn(window, ",");
    char *start = xstrndup(window, start_length);
    bool parsed = parse_bound(start, &selection->start) &&
                  parse_bound(window + start_length + !!window[start_length], &selection->end);
    free(start);
    if (!parsed)
        return fail_usage(error, "'%s' is not START,END in seconds, such as 12.5,13 or +1.5,",
                          window);
    if (selection->end.time_ns != TIME_UNKNOWN &&
        selection->end.time_ns < selection->start.time_ns &&
        selection->start.from_trace_start == selection->end.from_trace_start)
        return fail_usage(error, "the window '%s' ends before it starts", window);
    return true;
}

void selection_free(struct selection *selection)
{
    free(selection->pids.items);
    free(selection->tids.items);
    free(selection->comms.items);
    free(selection->cgroups.items);
    *selection = SELECT_ALL;
}

bool selection_filters_threads(const struct selection *selection)
{
    return selection->pids.count || selection->tids.count || selection->comms.count ||
           selection->cgroups.count || selection->command_only;
}

static bool empty_or_holds(const int32_t *ids, size_t count, int32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return count == 0;
}

bool selection_has_pid(const struct selection *selection, int32_t pid)
{
    return empty_or_holds(selection->pids.items, selection->pids.count, pid);
}

bool selection_has_tid(const struct selection *selection, int32_t tid)
{
    return empty_or_holds(selection->tids.items, selection->tids.count, tid);
}

bool selection_has_comm(const struct selection *selection, const char *name)
{
    for (size_t i = 0; name && i < selection->comms.count; i++) {
        const char *wanted = selection->comms.items[i];
        /* The kernel keeps only the start of a long name. */
        if (strncmp(wanted, name, sizeof(struct comm) - 1) == 0 ||
            (strpbrk(wanted, "*?") && fnmatch(wanted, name, 0) == 0))
            return true;
    }
    return selection->comms.count == 0;
}

static const char *skip_directory(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    bool inside = strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
    return inside ? path + length : NULL;
}

static bool cgroup_covers(const char *ancestor, const char *path)
{
    ancestor += strspn(ancestor, "/");
    path += strspn(path, "/");
    size_t length = strlen(ancestor);
    while (length && ancestor[length - 1] == '/')
        length--;
    return !length ||
           (strncmp(path, ancestor, length) == 0 && (!path[length] || path[length] == '/'));
}

bool selection_has_cgroup(const struct selection *selection, const char *path)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/cpu,cpuacct", "/sys/fs/cgroup/cpu",
                                         "/sys/fs/cgroup/unified", "/sys/fs/cgroup"};
    for (size_t i = 0; path && i < selection->cgroups.count; i++) {
        const char *below_mount = NULL;
        for (size_t m = 0; !below_mount && m < COUNT_OF(mounts); m++)
            below_mount = skip_directory(selection->cgroups.items[i], mounts[m]);
        if (cgroup_covers(below_mount ? below_mount : selection->cgroups.items[i], path))
            return true;
    }
    return selection->cgroups.count == 0;
}
