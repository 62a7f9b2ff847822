#include "render/explain.h"

#include "render/verdict.h"
#include "render/waits.h"

#define SHARE_COLUMNS "cause", "tid", "pid", "comm", "detail", "inferred"

static void put_share(struct rows *rows, const struct cause_share *share)
{
    row_text(rows, cause_name(share->cause));
    row_known(rows, share->culprit.tid);
    row_known(rows, share->culprit.pid);
    row_text(rows, task_name(&share->culprit));
    row_text(rows, share->detail);
    row_bool(rows, share->inferred);
}

static void put_causes(struct rows *rows, const struct cause_shares *causes)
{
    static const char *const columns[] = {SHARE_COLUMNS, "ns", NULL};
    struct rows *list = row_list_begin(rows, columns);
    for (size_t i = 0; i < causes->list.count; i++) {
        put_share(list, &causes->list.items[i]);
        row_int(list, causes->list.items[i].ns);
        row_end(list);
    }
    row_list_end(rows);
}

static void put_timeline(struct rows *rows, const struct timeline *timeline)
{
    static const char *const columns[] = {
        "start_ns", "length_ns", "cpu", SHARE_COLUMNS, "ns", "runs", "inherited_priority", NULL};
    struct rows *list = row_list_begin(rows, columns);
    for (size_t i = 0; i < timeline->rows.count; i++) {
        const struct timeline_row *row = &timeline->rows.items[i];
        row_int(list, row->start_ns);
        row_int(list, row->length_ns);
        row_known(list, row->cpu);
        put_share(list, &row->main);
        row_int(list, row->main.ns);
        row_int(list, (int64_t)row->runs);
        row_bool(list, row->inherited);
        row_end(list);
    }
    row_list_end(rows);
}

static void put_idle_cpus(struct rows *rows, const struct explanation *explanation)
{
    static const char *const columns[] = {"cpu", "idle_ns", "allowed", NULL};
    struct rows *list = row_list_begin(rows, columns);
    for (unsigned i = 0; i < MIN(explanation->idle_cpu_count, MOST_IDLE_CPUS_NAMED); i++) {
        row_int(list, explanation->idle_cpus[i].cpu);
        row_int(list, explanation->idle_cpus[i].idle_ns);
        if (explanation->judgement.allowed_cpus)
            row_bool(list, explanation->idle_cpus[i].allowed);
        else
            row_null(list);
        row_end(list);
    }
    row_list_end(rows);
}

static void put_chain(struct rows *rows, const struct chain *chain)
{
    static const char *const columns[] = {"tid",       "comm",  "woken_ns",    "end_ns",
                                          "queued_ns", "cause", "culprit_tid", "culprit_comm",
                                          "cause_ns",  NULL};
    if (!chain) {
        row_null(rows);
        return;
    }
    struct rows *list = row_list_begin(rows, columns);
    for (const struct hop *hop = chain->hops; hop < chain->hops + chain->count; hop++) {
        row_int(list, hop->task.tid);
        row_text(list, task_name(&hop->task));
        row_int(list, hop->woken_ns);
        row_int(list, hop->end_ns);
        row_int(list, hop->queued_ns);
        row_text(list, hop->cause_ns ? cause_name(hop->cause) : NULL);
        row_known(list, hop->culprit.tid);
        row_text(list, task_name(&hop->culprit));
        row_known(list, hop->cause_ns ? hop->cause_ns : TIME_UNKNOWN);
        row_end(list);
    }
    row_list_end(rows);
}

void render_explanation_rows(struct out *out, enum output_format format,
                             struct explanation *const *explanations, size_t count)
{
    static const char *const columns[] = {WAIT_COLUMNS,
                                          "verdict",
                                          "causes",
                                          "timeline",
                                          "idle_cpus",
                                          "allowed_cpus",
                                          "stolen_ns",
                                          "similar_waits",
                                          "similar_gap_ns",
                                          "lock_owner_tid",
                                          "blocked_since_ns",
                                          "chain",
                                          NULL};
    struct rows *rows = rows_open(out, format, columns);
    for (size_t i = 0; i < count; i++) {
        const struct explanation *explanation = explanations[i];
        bool inverted = explanation->inversion.since_ns != TIME_UNKNOWN;
        row_wait_fields(rows, &explanation->wait);
        row_text(rows, verdict_name(explanation->judgement.verdict));
        put_causes(rows, &explanation->causes);
        put_timeline(rows, &explanation->timeline);
        put_idle_cpus(rows, explanation);
        row_text(rows, explanation->judgement.allowed_cpus);
        row_int(rows, explanation->stolen_ns);
        row_int(rows, (int64_t)explanation->pattern.count);
        row_known(rows, explanation->pattern.usual_gap_ns);
        row_known(rows, inverted ? explanation->inversion.owner.tid : ID_UNKNOWN);
        row_known(rows, explanation->inversion.since_ns);
        put_chain(rows, explanation->chain);
        row_end(rows);
    }
    rows_close(rows);
}
