#include "render/info.h"

#include <time.h>

#include "render/escape.h"
#include "render/words.h"

static void put_line(struct out *out, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    out_printf(out, "%-16s", label);
    out_name(out, value, 0);
    out_char(out, '\n');
}

static void put_span(struct out *out, const struct trace_info *info)
{
    if (info->start_ns == TIME_UNKNOWN)
        return;
    out_printf(out, "%-16s", "span");
    out_seconds(out, info->start_ns, 0);
    out_text(out, " to ");
    out_seconds(out, info->end_ns, 0);
    out_printf(out, " (%s)\n", duration_words(info->end_ns - info->start_ns).text);
    time_t second = (time_t)(info->wall_start_ns / NS_PER_S);
    struct tm local;
    char date[64];
    if (info->wall_start_ns != TIME_UNKNOWN && localtime_r(&second, &local) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S %z", &local))
        put_line(out, "started", date);
}

static void render_text(struct out *out, const struct trace_info *info)
{
    const struct trace_facts *facts = info->facts;
    put_line(out, "format", facts->format);
    put_line(out, "kernel", facts->kernel_release);
    put_line(out, "clock", facts->clock);
    put_span(out, info);
    put_line(out, "CPUs", count_words(info->cpus).text);
    put_line(out, "threads", count_words(info->threads).text);
    put_line(out, "switches", count_words(info->switches).text);
    put_line(out, "wakings", count_words(info->wakings).text);
    put_line(out, "wakeups", count_words(info->wakeups).text);
    put_line(out, "migrations", count_words(info->migrations).text);
    put_line(out, "waits", count_words(info->waits).text);
    put_line(out, "open waits", count_words(info->open_waits).text);
    put_line(out, "dropped waits", count_words(info->dropped_waits).text);
    put_line(out, "lost events",
             info->lost_events < 0 ? "some" : count_words((uint64_t)info->lost_events).text);
    put_line(out, "truncated", facts->truncated ? "yes" : "no");
    put_line(out, "process ids", info->has_pids ? "yes" : "no");
    put_line(out, "cgroups", info->has_cgroups ? "yes" : "no");
    put_line(out, "interrupts", info->has_irqs ? "yes" : "no");
    put_line(out, "throttling", facts->observes_throttling ? "observed" : "can only be inferred");
}

void render_info(struct out *out, enum output_format format, const struct trace_info *info)
{
    static const char *const columns[] = {
        "format",   "kernel",          "clock",         "start_ns",
        "end_ns",   "wall_start_ns",   "cpus",          "threads",
        "switches", "wakings",         "wakeups",       "migrations",
        "waits",    "open_waits",      "dropped_waits", "lost_events",
        "gaps",     "broken_switches", "truncated",     "all_cpus_recorded",
        "has_pids", "has_cgroups",     "has_irqs",      "observes_throttling",
        NULL};
    if (format == FORMAT_TEXT) {
        render_text(out, info);
        return;
    }
    const struct trace_facts *facts = info->facts;
    struct rows *rows = rows_open(out, format, columns);
    row_text(rows, facts->format);
    row_text(rows, *facts->kernel_release ? facts->kernel_release : NULL);
    row_text(rows, *facts->clock ? facts->clock : NULL);
    row_known(rows, info->start_ns);
    row_known(rows, info->end_ns);
    row_known(rows, info->wall_start_ns);
    const uint64_t counts[] = {info->cpus,    info->threads,    info->switches,
                               info->wakings, info->wakeups,    info->migrations,
                               info->waits,   info->open_waits, info->dropped_waits};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        row_int(rows, (int64_t)counts[i]);
    row_known(rows, info->lost_events);
    row_int(rows, (int64_t)info->gaps);
    row_int(rows, (int64_t)info->broken_switches);
    row_bool(rows, facts->truncated);
    row_bool(rows, !facts->some_cpus_missing);
    row_bool(rows, info->has_pids);
    row_bool(rows, info->has_cgroups);
    row_bool(rows, info->has_irqs);
    row_bool(rows, facts->observes_throttling);
    row_end(rows);
    rows_close(rows);
}
