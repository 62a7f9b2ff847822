#include "render/metrics.h"

#include <inttypes.h>

#include "base/idmap.h"
#include "render/escape.h"
#include "render/verdict.h"

/* Twice the path of a Kubernetes container. Every line of a cgroup repeats its labels. */
#define LONGEST_LABEL 400

char *metric_label(const char *text)
{
    char *safe = escaped_name(text);
    size_t length = strnlen(safe, LONGEST_LABEL);
    while (((unsigned char)safe[length] & 0xc0) == 0x80)
        length--;
    struct out *out = out_to_memory();
    for (size_t i = 0; i < length; i++) {
        if (safe[i] == '"' || safe[i] == '\\')
            out_char(out, '\\');
        out_char(out, safe[i]);
    }
    if (safe[length])
        out_printf(out, "...%016" PRIx64, hash_bytes(text, strlen(text)));
    free(safe);
    return out_take_text(out);
}

/* Exact, and with no trailing zeros, since `le` is compared as text. */
static void put_seconds(struct out *out, int64_t time_ns)
{
    out_fixed(out, time_ns, 9, 0);
    while (out->at[-1] == '0')
        out->at--;
    out->at -= out->at[-1] == '.';
}

static void end_with_seconds(struct out *out, int64_t time_ns)
{
    put_seconds(out, time_ns);
    out_char(out, '\n');
}

static void end_with_count(struct out *out, uint64_t count)
{
    out_int(out, (int64_t)MIN(count, INT64_MAX), 0);
    out_char(out, '\n');
}

/* The lines of one metric for one cgroup, or for the machine. */
struct lines {
    struct out *out;
    const struct metrics *metrics;
    const char *metric;
    const struct cgroup_metrics *cgroup; /* NULL for the machine */
    const struct wait_counters *counters;
};

/* With a `key`, it stops where that label's value goes. */
static void begin_line(const struct lines *lines, const char *suffix, const char *key)
{
    struct out *out = lines->out;
    out_text(out, lines->metric);
    out_text(out, suffix);
    if (lines->cgroup) {
        out_text(out, "{cgroup=\"");
        out_text(out, lines->metrics->texts.items + lines->cgroup->label_at);
        out_text(out, "\",name=\"");
        out_text(out, lines->metrics->texts.items + lines->cgroup->name_at);
        out_text(out, key ? "\"," : "\"}");
    } else if (key) {
        out_char(out, '{');
    }
    out_text(out, key ? key : "");
    out_text(out, key ? "=\"" : " ");
}

static void put_histogram(const struct lines *lines)
{
    struct out *out = lines->out;
    uint64_t count = 0;
    for (size_t i = 0; i <= METRIC_EDGE_COUNT; i++) {
        begin_line(lines, "_bucket", "le");
        if (i < METRIC_EDGE_COUNT)
            put_seconds(out, metric_edges_ns[i]);
        else
            out_text(out, "+Inf");
        out_text(out, "\"} ");
        end_with_count(out, count += lines->counters->buckets[i]);
    }
    begin_line(lines, "_sum", NULL);
    end_with_seconds(out, lines->counters->total_ns);
    begin_line(lines, "_count", NULL);
    end_with_count(out, count);
}

static void put_causes(const struct lines *lines)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        /* A zero would claim that interrupts were watched. */
        if ((cause == CAUSE_IRQ || cause == CAUSE_SOFTIRQ) && !lines->metrics->has_irqs)
            continue;
        begin_line(lines, "", "cause");
        out_text(lines->out, cause_name(cause));
        out_text(lines->out, "\"} ");
        end_with_seconds(lines->out, lines->counters->cause_ns[cause]);
    }
}

static void put_suffered(const struct lines *lines)
{
    begin_line(lines, "", NULL);
    end_with_seconds(lines->out, lines->counters->suffered_ns);
}

static void put_inflicted(const struct lines *lines)
{
    begin_line(lines, "", NULL);
    end_with_seconds(lines->out, lines->counters->inflicted_ns);
}

static void put_longest_open(const struct lines *lines)
{
    begin_line(lines, "", NULL);
    end_with_seconds(lines->out, lines->counters->longest_open_ns);
}

static const struct family {
    const char *metric, *type, *help;
    bool by_cgroup;
    void (*put)(const struct lines *lines);
} families[] = {
    {"schedwhy_wait_seconds", "histogram", "Waits for a CPU, from runnable to running.", false,
     put_histogram},
    {"schedwhy_waiting_seconds_total", "counter", "Time that threads waited for a CPU, by cause.",
     false, put_causes},
    {"schedwhy_longest_open_wait_seconds", "gauge", "The longest wait that has not ended yet.",
     false, put_longest_open},
    {"schedwhy_cgroup_wait_seconds", "histogram", "Waits of the cgroup's threads for a CPU.", true,
     put_histogram},
    {"schedwhy_cgroup_waiting_seconds_total", "counter",
     "Time that the cgroup's threads waited for a CPU, by cause.", true, put_causes},
    {"schedwhy_cgroup_suffered_seconds_total", "counter",
     "Time that the cgroup's threads waited behind threads of other cgroups.", true, put_suffered},
    {"schedwhy_cgroup_inflicted_seconds_total", "counter",
     "Time that threads of other cgroups waited behind this one's.", true, put_inflicted},
    {"schedwhy_cgroup_longest_open_wait_seconds", "gauge",
     "The cgroup's longest wait that has not ended yet.", true, put_longest_open},
};

static void put_heading(struct out *out, const char *metric, const char *type, const char *help)
{
    out_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

static void put_family(struct out *out, const struct metrics *metrics, const struct family *family)
{
    put_heading(out, family->metric, family->type, family->help);
    if (!family->by_cgroup)
        family->put(&(struct lines){out, metrics, family->metric, NULL, &metrics->machine});
    for (size_t i = 0; family->by_cgroup && i < metrics->cgroups.count; i++) {
        const struct cgroup_metrics *cgroup = &metrics->cgroups.items[i];
        family->put(&(struct lines){out, metrics, family->metric, cgroup, &cgroup->counters});
    }
}

static struct out *single(struct out *out, const char *metric, const char *type, const char *help)
{
    put_heading(out, metric, type, help);
    out_printf(out, "%s ", metric);
    return out;
}

static void put_counter(struct out *out, const char *metric, const char *help, uint64_t count)
{
    end_with_count(single(out, metric, "counter", help), count);
}

static void put_gauge(struct out *out, const char *metric, const char *help, uint64_t count)
{
    end_with_count(single(out, metric, "gauge", help), count);
}

static void put_health(struct out *out, const struct metrics *metrics)
{
    put_counter(out, "schedwhy_switches_total", "Context switches seen.", metrics->switches);
    put_counter(out, "schedwhy_lost_events_total", "Scheduler events known to be lost.",
                metrics->lost_events);
    put_counter(out, "schedwhy_gaps_total", "Stretches in which events were lost.", metrics->gaps);
    put_counter(out, "schedwhy_dropped_waits_total",
                "Waits left out, since missing or contradictory events could have corrupted them.",
                metrics->dropped_waits);
    put_gauge(out, "schedwhy_cgroups", "Cgroups with series of their own.",
              metrics->cgroups.count - 1);
    put_gauge(out, "schedwhy_cgroups_limit", "The most cgroups with series of their own.",
              metrics->series_limit);
    put_gauge(out, "schedwhy_cgroups_in_other", "Cgroups counted under other, for lack of room.",
              metrics->cgroups_in_other);
    if (metrics->has_flight) {
        put_counter(out, "schedwhy_recordings_saved_total", "Files that the flight recorder saved.",
                    metrics->saved_files);
        put_counter(out, "schedwhy_recordings_failed_total",
                    "Files that the flight recorder could not write.", metrics->failed_files);
    }
    end_with_seconds(single(out, "schedwhy_last_update_timestamp_seconds", "gauge",
                            "When these figures were taken, since the epoch."),
                     metrics->wall_ns);
    end_with_seconds(single(out, "process_cpu_seconds_total", "counter",
                            "CPU time of this process, without the probe's."),
                     metrics->own_cpu_ns);
    put_heading(out, "schedwhy_build_info", "gauge", "Always 1, with the version as a label.");
    out_text(out, "schedwhy_build_info{version=\"" SCHEDWHY_VERSION "\"} 1\n");
}

void render_metrics(struct out *out, const struct metrics *metrics)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        put_family(out, metrics, &families[i]);
    put_health(out, metrics);
}
