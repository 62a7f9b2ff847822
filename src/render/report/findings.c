/* The verdict, the victims, the culprits and the histograms. */

#include <inttypes.h>

#include "render/blame.h"
#include "render/check.h"
#include "render/escape.h"
#include "render/filters.h"
#include "render/remedy.h"
#include "render/report/data.h"
#include "render/verdict.h"
#include "view/hist.h"
#include "view/slow.h"

#define MOST_CULPRITS 200

/* Whoever is sent the page must learn that it is not about the whole machine. */
static char *filter_words(const struct selection *selection)
{
    struct out *out = out_to_memory();
    out_thread_filters(out, selection);
    out_cpu_filter(out, selection);
    out_text(out, selection->command_only ? " -- PROGRAM" : "");
    return out_take_text(out);
}

static void put_summary(struct out *out, const struct report *report,
                        const struct page_context *context)
{
    static const char *const columns[] = {
        "title",    "source",       "filters",   "format",        "kernel",  "version",
        "verdict",  "inconclusive", "trust",     "doubtful",      "start_s", "start_ns",
        "wall_ms",  "span_ns",      "column_ns", "slow_ns",       "cpus",    "victims",
        "culprits", "slow_waits",   "total_ns",  "slow_total_ns", NULL};
    const struct check_result *check = report->check;
    const struct trace_facts *facts = check->facts;
    int64_t start_ns = report->covered.start_ns;
    struct rows *rows = block_begin(out, "summary", columns);
    row_made_text(rows, escaped_name(context->title));
    row_text(rows, context->source);
    row_made_text(rows, filter_words(context->selection));
    row_text(rows, facts->format);
    row_made_text(rows, escaped_name(facts->kernel_release));
    row_text(rows, SCHEDWHY_VERSION);
    row_made_text(rows, check_sentence(check, context->caveats.totals));
    row_bool(rows, check_is_inconclusive(check, context->caveats.totals));
    row_made_text(rows, check_trust(check, &context->caveats));
    row_bool(rows, check_has_doubts(&context->caveats));
    /* In two parts, since a JavaScript number has only 53 bits. */
    row_int(rows, start_ns / NS_PER_S);
    row_int(rows, start_ns % NS_PER_S);
    row_known(rows, facts->has_wall_clock ? start_ns / NS_PER_MS + facts->wall_offset_ns / NS_PER_MS
                                          : TIME_UNKNOWN);
    row_int(rows, check->span_ns);
    row_int(rows, INT64_C(1) << report->overview.width_bits);
    row_int(rows, check->slow_ns == TIME_UNKNOWN ? DEFAULT_SLOW_NS : check->slow_ns);
    row_int(rows, check->cpu_count);
    row_int(rows, (int64_t)check->finding_count);
    row_int(rows, (int64_t)report->blame->row_count);
    row_int(rows, (int64_t)report->slow_waits);
    row_int(rows, report->blame->total_ns);
    row_int(rows, report->blame->slow_total_ns);
    row_end(rows);
    block_end(out, rows);
}

static void put_victim(struct rows *rows, const struct report *report,
                       const struct finding *finding)
{
    const struct judgement *judgement = &finding->judgement;
    row_int(rows, (int64_t)finding->serial);
    row_int(rows, judgement->victim.id.tid);
    row_text(rows, task_words(&judgement->victim.id).text);
    row_text(rows, judgement->victim.cgroup ? cgroup_words(judgement->victim.cgroup).text : NULL);
    row_int(rows, (int64_t)finding->count);
    row_int(rows, finding->p99_ns);
    row_int(rows, finding->max_ns);
    row_int(rows, finding->total_ns);
    row_bool(rows, finding->starved);
    row_text(rows, verdict_name(judgement->verdict));
    row_made_text(rows, verdict_brief(judgement));
    row_made_text(rows, check_evidence(judgement));
    struct out *causes = out_to_memory();
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        add_number(causes, judgement->cause_ns[cause]);
    row_made_text(rows, out_take_text(causes));
    struct remedy remedy = remedy_for_finding(report->check, finding);
    row_text(rows, remedy.advice);
    row_text(rows, remedy.command);
    remedy_free(&remedy);
    row_end(rows);
}

static void put_victims(struct out *out, const struct report *report)
{
    static const char *const columns[] = {
        "serial",  "tid",     "name",  "cgroup",   "count",    "p99_ns", "max_ns",  "total_ns",
        "starved", "verdict", "brief", "evidence", "cause_ns", "advice", "command", NULL};
    struct rows *rows = block_begin(out, "victims", columns);
    for (size_t i = 0; i < report->victims.count; i++)
        put_victim(rows, report, report->victims.items[i].finding);
    block_end(out, rows);
}

static void put_culprits(struct out *out, const struct blame_result *blame)
{
    static const char *const columns[] = {"name",    "cause",      "cgroup",     "policy", "ns",
                                          "slow_ns", "longest_ns", "runtime_ns", NULL};
    struct rows *rows = block_begin(out, "culprits", columns);
    for (size_t i = 0; i < MIN(blame->row_count, MOST_CULPRITS); i++) {
        const struct blame_row *row = blame->rows[i];
        bool is_task = row->cause == CAUSE_TASK;
        row_made_text(rows, blame_label(row, blame->unit));
        row_text(rows, cause_name(row->cause));
        row_text(rows, row->cgroup ? cgroup_words(row->cgroup).text : NULL);
        row_text(rows, is_task ? policy_words(row->policy, row->task.prio).text : NULL);
        row_int(rows, row->ns);
        row_int(rows, row->slow_ns);
        row_int(rows, row->longest_ns);
        row_known(rows, is_task ? row->runtime_ns : TIME_UNKNOWN);
        row_end(rows);
    }
    block_end(out, rows);
}

static void put_histogram(struct rows *rows, const char *name, const struct histogram *histogram)
{
    struct doublings doublings = doublings_of(histogram, NS_PER_US, 0);
    struct out *counts = out_to_memory();
    for (unsigned row = 0; row < doublings.end; row++)
        add_number(counts, (int64_t)doublings.counts[row]);
    row_text(rows, name);
    row_int(rows, (int64_t)histogram->count);
    row_known(rows, histogram_percentile_ns(histogram, 0.5));
    row_known(rows, histogram_percentile_ns(histogram, 0.99));
    row_int(rows, histogram->max_ns);
    row_made_text(rows, out_take_text(counts));
    row_end(rows);
}

static void put_histograms(struct out *out, const struct report *report)
{
    static const char *const columns[] = {"name",   "count",  "p50_ns", "p99_ns",
                                          "max_ns", "counts", NULL};
    static const char *const kinds[] = {[WAIT_PREEMPT] = "After a preemption",
                                        [WAIT_WAKEUP] = "After a wakeup",
                                        [WAIT_NEW] = "New threads"};
    struct rows *rows = block_begin(out, "histograms", columns);
    put_histogram(rows, "All waits", &report->all_waits);
    for (size_t kind = WAIT_PREEMPT; kind < COUNT_OF(kinds); kind++)
        if (report->by_kind[kind].count)
            put_histogram(rows, kinds[kind], &report->by_kind[kind]);
    for (size_t i = 0; i < report->victims.count; i++) {
        const struct report_victim *victim = &report->victims.items[i];
        if (victim->waits)
            put_histogram(rows, task_words(&victim->finding->judgement.victim.id).text,
                          victim->waits);
    }
    block_end(out, rows);
}

void report_findings_data(struct out *out, const struct report *report,
                          const struct page_context *context)
{
    put_summary(out, report, context);
    put_victims(out, report);
    put_culprits(out, report->blame);
    put_histograms(out, report);
}
