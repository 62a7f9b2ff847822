#include "render/hist.h"

#include <inttypes.h>
#include <stdio.h>

#include "render/escape.h"

#define BTRACE_LABEL_WIDTH 20
#define BTRACE_BAR_WIDTH 52

static const struct {
    const char *name;
    double fraction;
} percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}};

static const char *const group_labels[] = {NULL, "pid", "tid", "pidns"};

struct hist_writer {
    struct out *out;
    struct rows *rows; /* NULL for text */
    struct hist_layout layout;
};

struct hist_writer *hist_writer_new(struct out *out, const struct hist_layout *layout)
{
    static const char *const columns[] = {"start_ns", "end_ns", "pid",      "tid",     "pidns",
                                          "comm",     "count",  "total_ns", "max_ns",  "p50_ns",
                                          "p90_ns",   "p99_ns", "p999_ns",  "buckets", NULL};
    struct hist_writer *writer = xcalloc(1, sizeof *writer);
    writer->out = out;
    writer->rows = layout->format == FORMAT_TEXT ? NULL : rows_open(out, layout->format, columns);
    writer->layout = *layout;
    return writer;
}

void hist_writer_free(struct hist_writer *writer)
{
    if (writer)
        rows_close(writer->rows);
    free(writer);
}

static void put_bar(struct out *out, char mark, uint64_t count, uint64_t most, int width)
{
    int length = (int)(count * (uint64_t)width / MAX(most, 1));
    out_char(out, '|');
    out_repeat(out, mark, length);
    out_repeat(out, ' ', width - length);
    out_text(out, "|\n");
}

/* runqlat's first row holds both 0 and 1. */
static struct doublings runqlat_doublings(const struct hist_writer *writer,
                                          const struct histogram *histogram)
{
    return doublings_of(histogram, writer->layout.milliseconds ? NS_PER_MS : NS_PER_US, 1);
}

static void put_runqlat(struct hist_writer *writer, const struct histogram *histogram)
{
    struct out *out = writer->out;
    struct doublings doublings = runqlat_doublings(writer, histogram);
    if (!histogram->count)
        return;
    int width = doublings.end > 33 ? 20 : 10;
    out_printf(out, "%*s%-*s : count    distribution\n", width - 5, "", width + 9,
               writer->layout.milliseconds ? "msecs" : "usecs");
    for (unsigned row = 0; row < doublings.end; row++) {
        out_int(out, doubling_low(&doublings, row), width);
        out_text(out, " -> ");
        out_int(out, doubling_low(&doublings, row + 1) - 1, -width);
        out_text(out, " : ");
        out_int(out, (int64_t)doublings.counts[row], -8);
        out_char(out, ' ');
        put_bar(out, '*', doublings.counts[row], doublings.most, 400 / width);
    }
    if (writer->layout.bcc_exact)
        return;
    out_printf(out, "\n%s wait%s:", count_words(histogram->count).text,
               histogram->count == 1 ? "" : "s");
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        out_printf(
            out, " %s %s,", percentiles[i].name,
            duration_words(histogram_percentile_ns(histogram, percentiles[i].fraction)).text);
    out_printf(out, " max %s\n", duration_words(histogram->max_ns).text);
}

static struct words btrace_bound(int64_t value)
{
    static const char *const suffixes[] = {"", "K", "M", "G", "T"};
    size_t suffix = 0;
    for (; value >= 1024; value /= 1024)
        suffix++;
    struct words words;
    snprintf(words.text, sizeof words.text, "%" PRId64 "%s", value, suffixes[suffix]);
    return words;
}

static void put_btrace(struct out *out, const struct histogram *histogram)
{
    struct doublings doublings = doublings_of(histogram, NS_PER_US, 0);
    out_text(out, "@usecs:\n");
    for (unsigned row = doublings.first; row < doublings.end; row++) {
        if (!doublings.counts[row])
            continue;
        char *label = xformat("[%s, %s)", btrace_bound(doubling_low(&doublings, row)).text,
                              btrace_bound(doubling_low(&doublings, row + 1)).text);
        out_printf(out, "%s %*" PRIu64 " ", label, BTRACE_LABEL_WIDTH - 1 - (int)strlen(label),
                   doublings.counts[row]);
        put_bar(out, '@', doublings.counts[row], doublings.most, BTRACE_BAR_WIDTH);
        free(label);
    }
    out_printf(out, "Max run queue latency: %" PRId64 " ms\n", histogram->max_ns / NS_PER_MS);
}

static void put_row(struct hist_writer *writer, const struct hist_interval *interval,
                    const struct hist_group *group)
{
    static const char *const bucket_columns[] = {"low_ns", "high_ns", "count", NULL};
    struct rows *rows = writer->rows;
    const struct histogram *histogram = &group->histogram;
    row_int(rows, interval->start_ns);
    row_int(rows, interval->end_ns);
    for (enum wait_grouping by = GROUP_PROCESS; by <= GROUP_PID_NAMESPACE; by++)
        row_known(rows, by == writer->layout.grouping ? group->id : ID_UNKNOWN);
    row_text(rows, group->named ? group->comm.text : NULL);
    row_int(rows, (int64_t)histogram->count);
    row_int(rows, histogram->total_ns);
    row_known(rows, histogram->count ? histogram->max_ns : TIME_UNKNOWN);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        row_known(rows, histogram_percentile_ns(histogram, percentiles[i].fraction));

    struct doublings doublings = runqlat_doublings(writer, histogram);
    struct rows *buckets = row_list_begin(rows, bucket_columns);
    for (unsigned row = doublings.first; row < doublings.end; row++) {
        row_int(buckets, doubling_low(&doublings, row) * doublings.unit_ns);
        row_int(buckets, doubling_low(&doublings, row + 1) * doublings.unit_ns);
        row_int(buckets, (int64_t)doublings.counts[row]);
        row_end(buckets);
    }
    row_list_end(rows);
    row_end(rows);
}

static void put_group_title(struct out *out, enum wait_grouping grouping,
                            const struct hist_group *group)
{
    out_printf(out, "\n%s = ", group_labels[grouping]);
    if (group->id == ID_UNKNOWN)
        out_text(out, "unknown");
    else
        out_int(out, group->id, 0);
    if (group->named) {
        out_char(out, ' ');
        out_name(out, group->comm.text, 0);
    }
    out_char(out, '\n');
}

void hist_writer_add(struct hist_writer *writer, const struct hist_interval *interval)
{
    struct out *out = writer->out;
    struct hist_layout *layout = &writer->layout;
    bool btrace = layout->style == HIST_STYLE_BTRACE;
    if (!writer->rows && !btrace)
        out_char(out, '\n');
    if (!writer->rows && (btrace || layout->timestamps)) {
        out_moment(out, &layout->clock, interval->end_ns, 0);
        out_text(out, btrace ? "  Run queue latency (us):\n" : "\n");
    }
    for (size_t i = 0; i < interval->group_count; i++) {
        const struct hist_group *group = interval->groups[i];
        if (writer->rows) {
            put_row(writer, interval, group);
            continue;
        }
        if (layout->grouping != GROUP_NONE)
            put_group_title(out, layout->grouping, group);
        if (btrace)
            put_btrace(out, &group->histogram);
        else
            put_runqlat(writer, &group->histogram);
    }
}
