#include "render/diff.h"

#include <stdio.h>

#include "render/escape.h"
#include "render/verdict.h"

#define LABEL_WIDTH 24
#define MOST_CULPRIT_LINES 3
#define LEAST_SHOWN_MS 0.05
/* A change of less than this part is called none. */
#define SIMILAR_DIVISOR 10
#define NOTABLE_RATE_NS NS_PER_MS

static struct words pair_words(const struct diff_pair *pair)
{
    struct words words;
    char *name = escaped_name(pair->name);
    bool in_cgroup = pair->cgroup && strcmp(pair->cgroup, "/") != 0;
    snprintf(words.text, sizeof words.text, "%.60s", name);
    if (in_cgroup && strlen(name) + strlen(cgroup_words(pair->cgroup).text) + 4 < sizeof words.text)
        stpcpy(stpcpy(words.text + strlen(words.text), " in "), cgroup_words(pair->cgroup).text);
    free(name);
    return words;
}

static bool is_similar(int64_t before, int64_t after)
{
    return llabs(after - before) <= MAX(before, after) / SIMILAR_DIVISOR;
}

static struct words change_words(int64_t before, int64_t after)
{
    struct words words = {"new"};
    if (before || !after)
        snprintf(words.text, sizeof words.text, "%+.0f%%",
                 100.0 * (double)(after - before) / (double)MAX(before, 1));
    return words;
}

static enum cause largest_cause(const struct profile_group *group)
{
    enum cause best = CAUSE_UNKNOWN;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        best = group->cause_ns[cause] > group->cause_ns[best] ? cause : best;
    return best;
}

static const char *main_culprit(const struct profile_group *group)
{
    return largest_cause(group) == CAUSE_TASK && group->culprits.count
               ? group->culprits.items[0].name
               : NULL;
}

static char *main_cause(const struct profile_group *group)
{
    static const char *const labels[CAUSE_COUNT] = {"throttling",  "interrupts",  "softirqs",
                                                    "other tasks", "an idle CPU", "unknown"};
    if (!group->waits.total_ns)
        return xstrdup("none");
    return escaped_name(main_culprit(group) ? main_culprit(group) : labels[largest_cause(group)]);
}

/* As in check: the complaint is rarely about a CPU-bound thread, unless it was throttled. */
static const struct diff_pair *headline_pair(const struct diff *diff)
{
    const struct diff_pair *pairs = diff->pairs.items;
    for (const struct diff_pair *pair = pairs;
         pair < pairs + diff->pairs.count && diff_pair_matched(pair); pair++) {
        bool throttled = largest_cause(&pair->sides[BEFORE]) == CAUSE_THROTTLED ||
                         largest_cause(&pair->sides[AFTER]) == CAUSE_THROTTLED;
        bool changed = !is_similar(pair->rate_ns[BEFORE], pair->rate_ns[AFTER]) &&
                       llabs(pair->rate_ns[AFTER] - pair->rate_ns[BEFORE]) >= 10 * NOTABLE_RATE_NS;
        if (changed && (pair->sides[BEFORE].sleeps || throttled))
            return pair;
    }
    return diff->pairs.count && diff_pair_matched(pairs) ? pairs : NULL;
}

static char *verdict_paragraph(const struct diff_pair *pair)
{
    if (!pair)
        return xstrdup("No thread name is in both traces, so there is nothing to compare.");
    int64_t before_ns = pair->rate_ns[BEFORE], after_ns = pair->rate_ns[AFTER];
    struct out *out = out_to_memory();
    out_printf(out, "%s waits ", pair_words(pair).text);
    if (is_similar(before_ns, after_ns))
        out_text(out, "about as much as before.");
    else if (after_ns < before_ns)
        out_printf(out, "%s less.", percent_words(before_ns - after_ns, before_ns).text);
    else if (after_ns / 3 < before_ns)
        out_printf(out, "%s more.", percent_words(after_ns - before_ns, before_ns).text);
    else
        out_printf(out, "%s a second, up from %s.", duration_words(after_ns).text,
                   duration_words(before_ns).text);
    char *before = main_cause(&pair->sides[BEFORE]), *after = main_cause(&pair->sides[AFTER]);
    if (strcmp(before, after) == 0)
        out_printf(out, " The main cause is still %s.", after);
    else
        out_printf(out, " The main cause was %s, and is now %s.", before, after);
    free(before);
    free(after);
    return out_take_text(out);
}

static void put_rate_line(struct out *out, const struct diff *diff, const char *prefix,
                          const char *label, int64_t before_ns, int64_t after_ns)
{
    double before = (double)per_second(before_ns, diff->span_ns[BEFORE]) / NS_PER_MS,
           after = (double)per_second(after_ns, diff->span_ns[AFTER]) / NS_PER_MS;
    if (*prefix && MAX(before, after) < LEAST_SHOWN_MS)
        return;
    out_text(out, prefix);
    out_name(out, label, (int)strlen(prefix) - LABEL_WIDTH);
    out_printf(out, " %17.1f %17.1f %+9.1f\n", before, after, after - before);
}

static int64_t culprit_ns(const struct profile_group *group, const char *name)
{
    for (size_t i = 0; i < group->culprits.count; i++)
        if (strcmp(group->culprits.items[i].name, name) == 0)
            return group->culprits.items[i].ns;
    return 0;
}

static void put_culprit_lines(struct out *out, const struct diff *diff,
                              const struct diff_pair *pair)
{
    const char *shown[2 * MOST_CULPRIT_LINES];
    size_t count = 0;
    for (enum side side = BEFORE; side <= AFTER; side++) {
        const struct profile_group *group = &pair->sides[side];
        for (size_t i = 0; i < MIN(group->culprits.count, MOST_CULPRIT_LINES); i++) {
            const char *name = group->culprits.items[i].name;
            bool wanted = group->culprits.items[i].ns > group->waits.total_ns / 20;
            for (size_t k = 0; k < count; k++)
                wanted &= strcmp(shown[k], name) != 0;
            if (wanted)
                put_rate_line(out, diff, "    ", shown[count++] = name,
                              culprit_ns(&pair->sides[BEFORE], name),
                              culprit_ns(&pair->sides[AFTER], name));
        }
    }
}

static void put_pair_of_ms(struct out *out, int64_t first_ns, const char *between,
                           int64_t second_ns)
{
    char *text =
        xformat("%.1f%s%.1f", (double)first_ns / NS_PER_MS, between, (double)second_ns / NS_PER_MS);
    out_printf(out, " %17s", text);
    free(text);
}

static void put_details(struct out *out, const struct diff *diff, const struct diff_pair *pair)
{
    static const char *const labels[CAUSE_COUNT] = {"throttled",   "interrupts", "softirqs",
                                                    "other tasks", "idle CPU",   "unknown"};
    const struct profile_group *before = &pair->sides[BEFORE], *after = &pair->sides[AFTER];
    out_printf(out, "\n%*s", LABEL_WIDTH, "");
    for (enum side side = BEFORE; side <= AFTER; side++) {
        char *title = xformat("%s (%s)", side == BEFORE ? "BEFORE" : "AFTER",
                              duration_words(diff->span_ns[side]).text);
        out_printf(out, " %17s", title);
        free(title);
    }
    int64_t load[] = {per_second((int64_t)before->wakeups * 10, diff->span_ns[BEFORE]),
                      per_second((int64_t)after->wakeups * 10, diff->span_ns[AFTER])};
    out_printf(out, " %9s\n%-*s %17.1f %17.1f %9s  %s\n%-*s", "CHANGE", LABEL_WIDTH,
               "wakeups per second", (double)load[BEFORE] / 10, (double)load[AFTER] / 10,
               change_words(load[BEFORE], load[AFTER]).text,
               is_similar(load[BEFORE], load[AFTER]) ? "similar load" : "the load differs",
               LABEL_WIDTH, "p99 / max ms");
    for (enum side side = BEFORE; side <= AFTER; side++)
        put_pair_of_ms(out, histogram_percentile_ns(&pair->sides[side].waits, 0.99), " / ",
                       pair->sides[side].waits.max_ns);
    out_printf(out, " %9s  %s and %s waits\n", "", count_words(before->waits.count).text,
               count_words(after->waits.count).text);
    put_rate_line(out, diff, "", "waiting, ms per second", before->waits.total_ns,
                  after->waits.total_ns);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        bool inferred = cause == CAUSE_THROTTLED && (before->inferred || after->inferred);
        put_rate_line(out, diff, "  ", inferred ? "throttled (inferred)" : labels[cause],
                      before->cause_ns[cause], after->cause_ns[cause]);
        if (cause == CAUSE_TASK)
            put_culprit_lines(out, diff, pair);
    }
    if (before->most_ns != TIME_UNKNOWN && after->most_ns != TIME_UNKNOWN) {
        out_printf(out, "%-*s", LABEL_WIDTH, "range across 1 s windows");
        put_pair_of_ms(out, before->least_ns, "-", before->most_ns);
        put_pair_of_ms(out, after->least_ns, "-", after->most_ns);
        out_printf(out, " %9s  %s\n", "",
                   before->least_ns > after->most_ns || after->least_ns > before->most_ns
                       ? "no overlap"
                       : "they overlap");
    }
    out_text(out,
             before->sampled || after->sampled ? "The split by cause is from samples.\n\n" : "\n");
}

static void put_setting(struct out *out, const struct diff_pair *pair, const char *what,
                        const char *before, const char *after)
{
    if (before && after && strcmp(before, after) != 0)
        out_labelled(out, "SETTINGS",
                     xformat("%s: %s %.90s -> %.90s", pair_words(pair).text, what, before, after));
}

static void put_settings(struct out *out, const struct diff_pair *pair)
{
    const struct profile_group *before = &pair->sides[BEFORE], *after = &pair->sides[AFTER];
    bool policies = before->policy != POLICY_UNKNOWN && after->policy != POLICY_UNKNOWN;
    put_setting(out, pair, "policy",
                policy_words(policies ? before->policy : POLICY_UNKNOWN, before->prio).text,
                policy_words(policies ? after->policy : POLICY_UNKNOWN, after->prio).text);
    put_setting(out, pair, "allowed CPUs", before->allowed_cpus, after->allowed_cpus);
    if (before->cgroup && after->cgroup) {
        put_setting(out, pair, "cgroup", cgroup_words(before->cgroup).text,
                    cgroup_words(after->cgroup).text);
        put_setting(out, pair, "quota", quota_words(&before->quota).text,
                    quota_words(&after->quota).text);
    }
}

static void put_other(struct out *out, const struct diff_pair *pair)
{
    int64_t before_ns = pair->rate_ns[BEFORE], after_ns = pair->rate_ns[AFTER];
    const char *label = !pair->sides[BEFORE].threads  ? "NEW"
                        : !pair->sides[AFTER].threads ? "GONE"
                        : after_ns > before_ns        ? "WORSE"
                                                      : "BETTER";
    struct out *text = out_to_memory();
    out_printf(text, "%s waits %.1f -> %.1f ms per second (main cause: ", pair_words(pair).text,
               (double)before_ns / NS_PER_MS, (double)after_ns / NS_PER_MS);
    char *cause = main_cause(&pair->sides[after_ns > before_ns]);
    out_printf(text, "%s)", cause);
    free(cause);
    out_labelled(out, label, out_take_text(text));
}

static void render_screen(struct out *out, const struct diff *diff, size_t most_rows)
{
    const struct diff_pair *headline = headline_pair(diff);
    const struct diff_pair *pairs = diff->pairs.items;
    out_labelled(out, "VERDICT", verdict_paragraph(headline));
    if (headline) {
        put_details(out, diff, headline);
        put_settings(out, headline);
    }
    size_t shown = 0;
    for (size_t i = 0; i < diff->pairs.count; i++) {
        const struct diff_pair *pair = &pairs[i];
        if (pair == headline || is_similar(pair->rate_ns[BEFORE], pair->rate_ns[AFTER]) ||
            llabs(pair->rate_ns[AFTER] - pair->rate_ns[BEFORE]) < NOTABLE_RATE_NS ||
            shown++ >= most_rows)
            continue;
        put_other(out, pair);
        if (diff_pair_matched(pair))
            put_settings(out, pair);
    }
    if (shown > most_rows)
        out_labelled(out, "", xformat("%zu more changed (--count).", shown - most_rows));
    out_labelled(out, "TRUST",
                 xstrdup("One pair of recordings cannot show that a change is significant."));
}

static void put_side(struct rows *rows, const struct diff *diff, const struct diff_pair *pair,
                     enum side side)
{
    const struct profile_group *group = &pair->sides[side];
    row_int(rows, diff->span_ns[side]);
    row_int(rows, (int64_t)group->threads);
    row_int(rows, (int64_t)group->waits.count);
    row_int(rows, group->waits.total_ns);
    row_int(rows, pair->rate_ns[side]);
    row_known(rows, histogram_percentile_ns(&group->waits, 0.99));
    row_known(rows, histogram_percentile_ns(&group->waits, 1));
    row_text(rows, group->waits.total_ns ? cause_name(largest_cause(group)) : NULL);
    row_text(rows, main_culprit(group));
}

#define SIDE_COLUMNS(side)                                                                         \
    side "_span_ns", side "_threads", side "_count", side "_total_ns", side "_per_second_ns",      \
        side "_p99_ns", side "_max_ns", side "_cause", side "_culprit"

static void render_rows(struct out *out, enum output_format format, const struct diff *diff)
{
    static const char *const columns[] = {"comm",
                                          "cgroup",
                                          SIDE_COLUMNS("before"),
                                          SIDE_COLUMNS("after"),
                                          "change_per_second_ns",
                                          "sampled",
                                          "causes",
                                          NULL};
    static const char *const cause_columns[] = {"cause", "before_per_second_ns",
                                                "after_per_second_ns", NULL};
    struct rows *rows = rows_open(out, format, columns);
    for (size_t i = 0; i < diff->pairs.count; i++) {
        const struct diff_pair *pair = &diff->pairs.items[i];
        row_text(rows, pair->name);
        row_text(rows, pair->cgroup);
        put_side(rows, diff, pair, BEFORE);
        put_side(rows, diff, pair, AFTER);
        row_int(rows, pair->rate_ns[AFTER] - pair->rate_ns[BEFORE]);
        row_bool(rows, pair->sides[BEFORE].sampled || pair->sides[AFTER].sampled);
        struct rows *list = row_list_begin(rows, cause_columns);
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
            if (!pair->sides[BEFORE].cause_ns[cause] && !pair->sides[AFTER].cause_ns[cause])
                continue;
            row_text(list, cause_name(cause));
            for (enum side side = BEFORE; side <= AFTER; side++)
                row_int(list, per_second(pair->sides[side].cause_ns[cause], diff->span_ns[side]));
            row_end(list);
        }
        row_list_end(rows);
        row_end(rows);
    }
    rows_close(rows);
}

void render_diff(struct out *out, enum output_format format, const struct diff *diff,
                 size_t most_rows)
{
    if (format == FORMAT_TEXT)
        render_screen(out, diff, most_rows);
    else
        render_rows(out, format, diff);
}
