#include "view/explanation.h"

static void find_idle_cpus(struct explanation *explanation, const struct engine *engine,
                           const struct wait *wait)
{
    const struct affinity *affinity = wait->thread->affinity;
    for (unsigned cpu = 0; cpu < engine_totals(engine)->cpu_count; cpu++) {
        struct idle_cpu idle = {(int)cpu, 0, !affinity || affinity_allows(affinity, cpu)};
        /* Row by row, since the thread's own CPU changes when it migrates. */
        for (size_t i = 0; i < explanation->timeline.rows.count; i++) {
            const struct timeline_row *row = &explanation->timeline.rows.items[i];
            if (row->cpu != idle.cpu)
                idle.idle_ns +=
                    causes_idle_ns(engine, cpu, row->start_ns, row->start_ns + row->length_ns);
        }
        explanation->idle_cpu_count += idle.idle_ns > 0;
        for (size_t i = 0; i < MOST_IDLE_CPUS_NAMED; i++)
            if (idle.idle_ns > explanation->idle_cpus[i].idle_ns) {
                struct idle_cpu displaced = explanation->idle_cpus[i];
                explanation->idle_cpus[i] = idle;
                idle = displaced;
            }
    }
}

struct explanation *explanation_new(struct engine *engine, const struct wait *wait)
{
    struct explanation *explanation = xcalloc(1, sizeof *explanation);
    struct evidence evidence = {0};
    evidence_add_in_full(&evidence, engine, wait);
    explanation->judgement = judge(&evidence, wait->thread, &explanation->strings);
    explanation->stolen_ns = evidence.stolen_ns;
    evidence_free(&evidence);

    explanation->wait = *wait;
    explanation->wait.thread = NULL;
    explanation->wait.task = &explanation->judgement.victim.id;
    explanation->serial = wait->thread->serial;
    explanation->donor_tid = wait->thread->donor_tid;
    explanation->inversion.since_ns = TIME_UNKNOWN;
    causes_walk(engine, wait, cause_shares_add, &explanation->causes);
    cause_shares_sort(&explanation->causes);
    explanation->timeline = timeline_of(engine, wait);
    find_idle_cpus(explanation, engine, wait);
    return explanation;
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    cause_shares_free(&explanation->causes);
    timeline_free(&explanation->timeline);
    string_pool_free(&explanation->strings);
    free(explanation->chain);
    free(explanation);
}
