#include "render/check.h"

#include <inttypes.h>
#include <stdio.h>

#include "record/captures.h"
#include "render/escape.h"
#include "render/remedy.h"
#include "render/verdict.h"

#define MOST_ROWS 8
#define MOST_ROWS_WITH_BACKGROUND 4
#define MOST_CPUS_LISTED 8
#define FIGURES_WIDTH 40
#define NARROWEST_CAUSE 24
#define HANDFUL 10

static struct words victim_words(const struct party *victim)
{
    struct words words = task_words(&victim->id);
    size_t bracket = strlen(words.text) - 1;
    if (victim->inner_tid != ID_UNKNOWN && victim->inner_tid != victim->id.tid)
        snprintf(words.text + bracket, sizeof words.text - bracket, ", ns %" PRId32 "]",
                 victim->inner_tid);
    return words;
}

bool check_is_inconclusive(const struct check_result *result, const struct engine_totals *totals)
{
    /* perf drops one wait for each CPU as it starts. */
    bool lacks_many = totals->dropped_waits + totals->unstarted_waits >
                      MAX(result->cpu_count, totals->waits / 10);
    return !result->finding_count &&
           (result->facts->some_cpus_missing || result->facts->some_tasks_missing ||
            !totals_show_sleepers_waking(totals) || lacks_many);
}

static char *healthy_sentence(const struct check_result *result, bool inconclusive)
{
    const char *finding = inconclusive ? "Cannot tell: too many waits are missing from this trace."
                                       : "Healthy: no significant CPU waiting.";
    if (!result->waits)
        return xstrdup(inconclusive ? finding : "No wait for a CPU was seen.");
    return xformat("%s The longest wait %swas %s, by %s.", finding, inconclusive ? "in it " : "",
                   duration_words(result->max_ns).text, task_words(&result->max_task).text);
}

char *check_sentence(const struct check_result *result, const struct engine_totals *totals)
{
    if (!result->finding_count)
        return healthy_sentence(result, check_is_inconclusive(result, totals));
    const struct finding *worst = result->findings;
    const struct judgement *judgement = &worst->judgement;
    struct out *out = out_to_memory();
    out_printf(out, "%s %s %s for a CPU", victim_words(&judgement->victim).text,
               worst->starved ? "is starved: it has waited" : "waited",
               duration_words(judgement->judged_ns).text);
    if (worst->starved)
        out_text(out, worst->runtime_ns ? " and is still waiting" : " and never ran");
    else if (judgement->judged_ns < worst->total_ns)
        out_printf(out, " in %s slow wait%s", count_words(worst->slow_count).text,
                   worst->slow_count == 1 ? "" : "s");
    char *reason = verdict_reason(judgement);
    out_printf(out, ", %s.", reason);
    free(reason);
    return out_take_text(out);
}

char *limit_sentence(const struct limits *limits, enum metric metric)
{
    const struct limit *limit = &limits->by_metric[metric];
    char *name = escaped_name(task_name(&limit->task));
    struct words who = task_words(&limit->task);
    const char *subject = limit->task.tid == ID_UNKNOWN ? name : who.text;
    char *sentence =
        metric < METRIC_FIRST_PERCENTAGE
            ? xformat("%s of %s is %s, over the limit of %s", metric_name(metric), subject,
                      duration_words(limit->worst).text, duration_words(limit->most).text)
            : xformat("%s of %s is %.1f%%, over the limit of %g%%", metric_name(metric), subject,
                      (double)limit->worst / PERCENT_UNIT, (double)limit->most / PERCENT_UNIT);
    free(name);
    return sentence;
}

void out_next_command(struct out *out, const char *source, const char *arguments)
{
    char *line = source ? xformat("schedwhy %s %s", arguments, source)
                        : xformat("sudo schedwhy %s --duration 5s", arguments);
    out_command_line(out, "NEXT", line);
    free(line);
}

static void put_load(struct out *out, const struct check_result *result)
{
    double sum = 0, most = 0;
    unsigned known = 0;
    out_printf(out, "%u CPU%s, busy", result->cpu_count, result->cpu_count == 1 ? "" : "s");
    for (unsigned cpu = 0; cpu < result->cpu_count; cpu++) {
        double busy = result->busy[cpu];
        if (result->cpu_count <= MOST_CPUS_LISTED && busy < 0)
            out_text(out, " ?");
        else if (result->cpu_count <= MOST_CPUS_LISTED)
            out_printf(out, " %.0f%%", busy * 100);
        known += busy >= 0;
        sum += MAX(busy, 0);
        most = MAX(most, busy);
    }
    if (result->cpu_count > MOST_CPUS_LISTED)
        out_printf(out, " %.0f%% on average and %.0f%% at most", sum * 100 / MAX(known, 1),
                   most * 100);
}

static void put_heading(struct out *out, const struct check_result *result)
{
    bool live = strcmp(result->facts->format, "live") == 0;
    out_printf(out, "%s %s%s, ", duration_words(result->span_ns).text, live ? "" : "of ",
               result->facts->format);
    put_load(out, result);
    out_printf(out, ". %s wait%s", count_words(result->waits).text, result->waits == 1 ? "" : "s");
    if (result->dropped_waits)
        out_printf(out, "; %s dropped", count_words(result->dropped_waits).text);
    out_text(out, ".\n\n");
}

static void put_finding(struct out *out, const struct finding *finding, int name_columns)
{
    out_name(out, victim_words(&finding->judgement.victim).text, -name_columns);
    out_printf(out, " %6" PRIu64 " %6.1f %6.1f %6.1f %9.1f  ", finding->count,
               (double)finding->p50_ns / NS_PER_MS, (double)finding->p99_ns / NS_PER_MS,
               (double)finding->max_ns / NS_PER_MS, (double)finding->total_ns / NS_PER_MS);
    char *brief = verdict_brief(&finding->judgement);
    char *cause = xformat("%s%s", finding->starved ? "starved: " : "", brief);
    int room = MAX(MAX(screen_width(out), out->text_width) - name_columns - FIGURES_WIDTH,
                   NARROWEST_CAUSE);
    if (name_width(cause) <= room) {
        out_text(out, cause);
    } else {
        out_fitted(out, cause, room - 3);
        out_text(out, "...");
    }
    out_char(out, '\n');
    free(cause);
    free(brief);
}

/* A full screen gives way to one more row for a verdict that must never be hidden. */
static bool is_shown(const struct check_result *result, size_t at, bool every_thread,
                     unsigned *verdicts_shown)
{
    const struct finding *finding = &result->findings[at];
    enum verdict verdict = finding->judgement.verdict;
    bool must_show = (verdict == VERDICT_QUOTA || verdict == VERDICT_PINNED) &&
                     !(*verdicts_shown >> verdict & 1);
    bool shown = every_thread || must_show ||
                 at < (finding->background ? MOST_ROWS_WITH_BACKGROUND : MOST_ROWS);
    *verdicts_shown |= (unsigned)shown << verdict;
    return shown;
}

static void put_table(struct out *out, const struct check_result *result, bool every_thread)
{
    int width = (int)strlen("THREAD[TID]");
    unsigned verdicts = 0;
    for (size_t i = 0; i < result->finding_count; i++)
        if (is_shown(result, i, every_thread, &verdicts))
            width =
                MAX(width, name_width(victim_words(&result->findings[i].judgement.victim).text));
    out_printf(out, "\n%-*s %6s %6s %6s %6s %9s  MAIN CAUSE\n", width, "THREAD[TID]", "WAITS",
               "p50", "p99", "MAX", "TOTAL ms");
    uint64_t hidden = 0;
    verdicts = 0;
    for (size_t i = 0; i < result->finding_count; i++) {
        bool shown = is_shown(result, i, every_thread, &verdicts);
        if (shown)
            put_finding(out, &result->findings[i], width);
        hidden += !shown;
    }
    uint64_t untroubled = result->untroubled_threads;
    if (hidden)
        out_printf(out, "Hidden: %s more affected (--all-threads)", count_words(hidden).text);
    if (untroubled)
        out_printf(out, "%s %s that waited little",
                   hidden ? "," : "Hidden:", count_words(untroubled).text);
    out_text(out, hidden || untroubled ? ".\n\n" : "\n");
}

static void put_elsewhere(struct out *out, const struct judgement *judgement)
{
    out_printf(out, " For %s of it another CPU idled",
               percent_words(judgement->elsewhere_ns, judgement->judged_ns).text);
    if (judgement->allowed_cpus)
        out_printf(out, "; it may run on %.40s.", judgement->allowed_cpus);
    else
        out_text(out, "; whether it may run there is unknown.");
}

char *check_evidence(const struct judgement *judgement)
{
    struct out *out = out_to_memory();
    const struct party *culprit = &judgement->culprit;
    char *breakdown = verdict_breakdown(judgement);
    out_printf(out, "%s: %s.", task_words(&judgement->victim.id).text, breakdown);
    free(breakdown);
    if (culprit->id.tid != ID_UNKNOWN)
        out_printf(out, " %s (%s) alone took %s%s.", task_words(&culprit->id).text,
                   policy_words(culprit->policy, culprit->id.prio).text,
                   judgement->sampled                ? "about "
                   : judgement->culprit_undercounted ? "at least "
                                                     : "",
                   duration_words(judgement->culprit_ns).text);
    if (judgement->cause == CAUSE_TASK && judgement->verdict != VERDICT_PINNED &&
        judgement->elsewhere_ns > judgement->judged_ns / 10)
        put_elsewhere(out, judgement);
    return out_take_text(out);
}

/* Why the flight recorder saved a file is no reason to doubt it. */
static bool is_occasion(const char *note)
{
    return strncmp(note, SAVED_BECAUSE, strlen(SAVED_BECAUSE)) == 0;
}

static size_t count_doubts(const char *const *notes)
{
    size_t count = 0;
    for (; *notes; notes++)
        count += !is_occasion(*notes);
    return count;
}

static void put_occasions(struct out *out, const char *const *notes)
{
    for (; *notes; notes++)
        if (is_occasion(*notes)) {
            out_text(out, " The file was ");
            out_name(out, *notes, 0);
            out_char(out, '.');
        }
}

/* Real traces drop a wait now and then. The heading counts them, and they have a note too. */
bool check_has_doubts(const struct caveats *caveats)
{
    uint64_t dropped = caveats->totals->dropped_waits, waits = caveats->totals->waits;
    bool few = dropped && dropped <= MAX(MIN(HANDFUL, waits / HANDFUL), waits / 1000);
    return count_doubts(caveats->notes) > few;
}

char *check_trust(const struct check_result *result, const struct caveats *caveats)
{
    size_t doubts = count_doubts(caveats->notes);
    const struct trace_facts *facts = result->facts;
    struct out *out = out_to_memory();
    bool doubtful = check_has_doubts(caveats);
    bool hides_losses = strcmp(facts->format, "perf-script") == 0;
    out_text(out, doubtful       ? "Take care: "
                  : hides_losses ? "No loss is marked."
                  : doubts       ? "Next to nothing was lost."
                                 : "No events were lost.");
    for (const char *const *note = caveats->notes; doubtful && *note; note++) {
        if (is_occasion(*note))
            continue;
        out_name(out, *note, 0);
        out_text(out, --doubts ? "; " : ".");
    }
    if (hides_losses && !caveats->totals->gaps)
        out_text(out, " perf script marks losses only under --show-lost-events.");
    put_occasions(out, caveats->notes);
    if (!result->finding_count)
        return out_take_text(out);
    if (!facts->observes_throttling)
        out_printf(out, " This trace shows no quotas%s.",
                   facts->observes_irqs ? " or affinity" : ", affinity or interrupts");
    else if (!facts->observes_irqs)
        out_text(out, " Interrupts were not recorded.");
    if (facts->recorder_pid != ID_UNKNOWN)
        out_printf(out, " schedwhy caused %s of the waiting.",
                   percent_words(result->recorder_ns, result->total_ns).text);
    return out_take_text(out);
}

static void put_next(struct out *out, const struct check_result *result, const char *source)
{
    const struct task_id *victim = &result->findings->judgement.victim.id;
    struct out *line = out_to_memory();
    /* A command's threads have ended, and will have other ids next time. */
    bool ended = !source && result->facts->command_pid != ID_UNKNOWN;
    if (ended) {
        out_text(line, "sudo schedwhy explain --all --comm ");
        out_shell_word(line, victim->comm.text);
        out_text(line, " -- COMMAND");
    } else {
        out_printf(line, "explain --tid %" PRId32, victim->tid);
    }
    char *text = out_take_text(line);
    if (ended)
        out_command_line(out, "NEXT", text);
    else
        out_next_command(out, source, text);
    free(text);
}

static void render_screen(struct out *out, const struct check_result *result,
                          const struct check_layout *layout)
{
    put_heading(out, result);
    out_labelled(out, "VERDICT", check_sentence(result, layout->caveats.totals));
    if (result->finding_count) {
        const struct finding *worst = result->findings;
        put_table(out, result, layout->every_thread);
        out_labelled(out, "EVIDENCE", check_evidence(&worst->judgement));
        struct remedy remedy = remedy_for_finding(result, worst);
        out_remedy(out, &remedy);
        remedy_free(&remedy);
        put_next(out, result, layout->source);
    }
    const char *first_note = *layout->caveats.notes;
    if (result->finding_count || check_has_doubts(&layout->caveats) ||
        (first_note && is_occasion(first_note)))
        out_labelled(out, "TRUST", check_trust(result, &layout->caveats));
}

static void put_row(struct rows *rows, const struct check_result *result,
                    const struct finding *finding)
{
    const struct judgement *judgement = &finding->judgement;
    row_int(rows, judgement->victim.id.tid);
    row_known(rows, judgement->victim.id.pid);
    row_text(rows, task_name(&judgement->victim.id));
    row_text(rows, judgement->victim.cgroup);
    row_int(rows, (int64_t)finding->count);
    row_int(rows, (int64_t)finding->slow_count);
    const int64_t times_ns[] = {finding->total_ns, finding->max_ns,  finding->p50_ns,
                                finding->p99_ns,   finding->open_ns, finding->runtime_ns};
    for (size_t i = 0; i < COUNT_OF(times_ns); i++)
        row_known(rows, times_ns[i]);
    row_bool(rows, finding->starved);
    row_text(rows, verdict_name(judgement->verdict));
    row_real(rows, (double)judgement->verdict_ns / (double)MAX(judgement->judged_ns, 1));
    row_text(rows, cause_name(judgement->cause));
    row_bool(rows, judgement->inferred);
    row_bool(rows, judgement->sampled);
    row_known(rows, judgement->culprit.id.tid);
    row_text(rows, task_name(&judgement->culprit.id));
    row_text(rows, judgement->verdict == VERDICT_QUOTA ? judgement->group.path
                                                       : judgement->culprit.cgroup);
    row_int(rows, judgement->judged_ns);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        row_int(rows, judgement->cause_ns[cause]);
    row_int(rows, judgement->elsewhere_ns);
    row_text(rows, judgement->allowed_cpus);
    struct remedy remedy = remedy_for_finding(result, finding);
    row_text(rows, remedy.advice);
    row_text(rows, remedy.command);
    remedy_free(&remedy);
    row_end(rows);
}

void render_check(struct out *out, const struct check_result *result,
                  const struct check_layout *layout)
{
    static const char *const columns[] = {"tid",
                                          "pid",
                                          "comm",
                                          "cgroup",
                                          "count",
                                          "slow_count",
                                          "total_ns",
                                          "max_ns",
                                          "p50_ns",
                                          "p99_ns",
                                          "open_ns",
                                          "runtime_ns",
                                          "starved",
                                          "verdict",
                                          "verdict_share",
                                          "cause",
                                          "inferred",
                                          "sampled",
                                          "culprit_tid",
                                          "culprit_comm",
                                          "culprit_cgroup",
                                          "judged_ns",
                                          "throttled_ns",
                                          "irq_ns",
                                          "softirq_ns",
                                          "task_ns",
                                          "idle_ns",
                                          "unknown_ns",
                                          "idle_elsewhere_ns",
                                          "allowed_cpus",
                                          "remedy",
                                          "remedy_command",
                                          NULL};
    if (layout->format == FORMAT_TEXT) {
        render_screen(out, result, layout);
        return;
    }
    struct rows *rows = rows_open(out, layout->format, columns);
    for (size_t i = 0; i < result->finding_count; i++)
        put_row(rows, result, &result->findings[i]);
    rows_close(rows);
}
