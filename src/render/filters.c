#include "render/filters.h"

#include <inttypes.h>

#include "render/escape.h"

static void put_ids(struct out *out, const char *option, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out_printf(out, "%s%" PRId32, i ? "," : option, ids[i]);
}

static void put_names(struct out *out, const char *option, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out_text(out, option);
        out_shell_word(out, names[i]);
    }
}

void out_thread_filters(struct out *out, const struct selection *selection)
{
    put_ids(out, " --pid ", selection->pids.items, selection->pids.count);
    put_ids(out, " --tid ", selection->tids.items, selection->tids.count);
    put_names(out, " --comm ", selection->comms.items, selection->comms.count);
    put_names(out, " --cgroup ", selection->cgroups.items, selection->cgroups.count);
}

void out_cpu_filter(struct out *out, const struct selection *selection)
{
    if (!selection->by_cpu)
        return;
    char *list = cpu_list_text(selection->cpus.words, COUNT_OF(selection->cpus.words));
    out_printf(out, " --cpu %s", list);
    free(list);
}

static void put_bound(struct out *out, struct time_bound bound)
{
    if (bound.time_ns == TIME_UNKNOWN)
        return;
    out_printf(out, "%s%" PRId64, bound.from_trace_start ? "+" : "", bound.time_ns / NS_PER_S);
    int64_t fraction = bound.time_ns % NS_PER_S;
    int digits = 9;
    for (; fraction && fraction % 10 == 0; digits--)
        fraction /= 10;
    if (fraction)
        out_printf(out, ".%0*" PRId64, digits, fraction);
}

void out_time_filter(struct out *out, const struct selection *selection)
{
    if (!selection_has_window(selection))
        return;
    out_text(out, " --time ");
    put_bound(out, selection->start);
    out_char(out, ',');
    put_bound(out, selection->end);
}
