#include "view/verdict.h"

/* A quota is named even when tasks took more of the time: they may only be its backlog. */
#define QUOTA_SHARE (1.0 / 3)
#define MAJORITY 0.5
/* Two equal hogs on two CPUs each hold about half. */
#define DOMINANT_SHARE 0.4

static bool reaches(int64_t part_ns, double share, int64_t whole_ns)
{
    return part_ns > 0 && (double)part_ns >= share * (double)whole_ns;
}

static const char *pooled(struct string_pool *strings, const char *text)
{
    return text ? string_pool_intern(strings, text, strlen(text)) : NULL;
}

struct party party_of(const struct thread *thread, struct string_pool *strings)
{
    return (struct party){
        .id = thread->id,
        .inner_tid = thread->settings.inner_tid,
        .policy = thread->settings.policy,
        .boosted = thread->unboosted_prio != PRIO_UNKNOWN,
        .cgroup = thread->cgroup ? pooled(strings, thread->cgroup->settings.path) : NULL,
    };
}

static enum cause main_cause(const struct evidence *evidence)
{
    if (reaches(evidence->cause_ns[CAUSE_THROTTLED], QUOTA_SHARE, evidence->total_ns))
        return CAUSE_THROTTLED;
    const int64_t *cause_ns = evidence->cause_ns;
    enum cause best = cause_ns[CAUSE_IRQ] > cause_ns[CAUSE_SOFTIRQ] ? CAUSE_IRQ : CAUSE_SOFTIRQ;
    int64_t best_ns = cause_ns[CAUSE_IRQ] + cause_ns[CAUSE_SOFTIRQ];
    for (enum cause cause = CAUSE_TASK; cause < CAUSE_COUNT; cause++)
        if (cause_ns[cause] >= best_ns) {
            best = cause;
            best_ns = cause_ns[cause];
        }
    return best;
}

static const struct suspect *heaviest(const struct suspects *suspects)
{
    const struct suspect *best = NULL;
    for (unsigned i = 0; i < suspects->count; i++)
        if (!best || suspects->items[i].ns > best->ns)
            best = &suspects->items[i];
    return best;
}

static bool serves_interrupts(const struct thread *thread)
{
    const char *name = thread->id.comm.text;
    return strncmp(name, "ksoftirqd/", 10) == 0 || strncmp(name, "irq/", 4) == 0;
}

static bool fits_verdict(const struct suspect *suspect, enum verdict verdict,
                         const struct thread *victim, const struct suspect *neighbour)
{
    if (verdict == VERDICT_REALTIME)
        return prio_is_realtime(suspect->prio);
    if (verdict == VERDICT_OWN_THREADS)
        return threads_are_kin(suspect->thread, victim);
    if (verdict != VERDICT_NEIGHBOUR || !neighbour)
        return true;
    if (is_foreign_cgroup(neighbour->thread, victim))
        return suspect->thread->cgroup == neighbour->thread->cgroup;
    return suspect->thread == neighbour->thread ||
           threads_are_kin(suspect->thread, neighbour->thread);
}

/* The heaviest thread among those that the verdict speaks of. */
static const struct suspect *culprit_for(const struct evidence *evidence, enum verdict verdict,
                                         const struct thread *victim)
{
    const struct suspect *neighbour = heaviest(&evidence->neighbours), *best = NULL;
    for (unsigned i = 0; i < evidence->threads.count; i++) {
        const struct suspect *suspect = &evidence->threads.items[i];
        if (fits_verdict(suspect, verdict, victim, neighbour) && (!best || suspect->ns > best->ns))
            best = suspect;
    }
    if (!best && verdict == VERDICT_NEIGHBOUR)
        best = neighbour;
    return best ? best : heaviest(&evidence->threads);
}

static enum verdict judge_tasks(const struct evidence *evidence, int64_t *verdict_ns)
{
    int64_t task_ns = evidence->cause_ns[CAUSE_TASK];
    const struct suspect *top = heaviest(&evidence->threads);
    const struct suspect *neighbour = heaviest(&evidence->neighbours);
    int64_t neighbour_ns = neighbour ? neighbour->ns : 0;
    if (top && serves_interrupts(top->thread) && reaches(*verdict_ns = top->ns, MAJORITY, task_ns))
        return VERDICT_INTERRUPTS;
    if (reaches(*verdict_ns = evidence->realtime_ns, MAJORITY, task_ns))
        return VERDICT_REALTIME;
    if (reaches(*verdict_ns = evidence->excluded_ns, MAJORITY, task_ns))
        return VERDICT_PINNED;
    if (reaches(*verdict_ns = evidence->own_ns, MAJORITY, task_ns))
        return VERDICT_OWN_THREADS;
    if (reaches(*verdict_ns = neighbour_ns, DOMINANT_SHARE, task_ns))
        return VERDICT_NEIGHBOUR;
    if (reaches(*verdict_ns = task_ns - evidence->elsewhere_ns, MAJORITY, task_ns))
        return VERDICT_SATURATED;
    /* Many culprits, but CPUs to spare: name the largest group of them. */
    *verdict_ns = MAX(neighbour_ns, MAX(evidence->own_ns, evidence->realtime_ns));
    if (*verdict_ns == neighbour_ns)
        return VERDICT_NEIGHBOUR;
    return *verdict_ns == evidence->own_ns ? VERDICT_OWN_THREADS : VERDICT_REALTIME;
}

static enum verdict choose_verdict(const struct evidence *evidence, enum cause cause,
                                   int64_t *verdict_ns)
{
    *verdict_ns = evidence->cause_ns[cause];
    if (cause == CAUSE_THROTTLED)
        return VERDICT_QUOTA;
    if (reaches(evidence->stolen_ns, MAJORITY,
                cause == CAUSE_IDLE ? *verdict_ns : evidence->total_ns)) {
        *verdict_ns = evidence->stolen_ns;
        return VERDICT_STEAL;
    }
    if (cause == CAUSE_TASK)
        return judge_tasks(evidence, verdict_ns);
    if (cause == CAUSE_IDLE)
        return VERDICT_IDLE_WAKEUP;
    if (cause == CAUSE_UNKNOWN)
        return VERDICT_UNKNOWN;
    *verdict_ns = evidence->cause_ns[CAUSE_IRQ] + evidence->cause_ns[CAUSE_SOFTIRQ];
    return VERDICT_INTERRUPTS;
}

static bool contains(const struct cgroup *ancestor, const struct cgroup *cgroup)
{
    while (cgroup && cgroup != ancestor)
        cgroup = cgroup->parent;
    return cgroup != NULL;
}

static void set_group(struct judgement *judgement, const struct cgroup *cgroup,
                      struct string_pool *strings)
{
    judgement->group = cgroup->settings;
    judgement->group.path = pooled(strings, cgroup->settings.path);
}

/* Shares are decided where the two hierarchies part. Below that, nice changes nothing for them. */
static void find_lever(struct judgement *judgement, const struct thread *culprit,
                       const struct thread *victim, struct string_pool *strings)
{
    if (!culprit->cgroup || !victim->cgroup)
        return;
    const struct cgroup *branch = NULL;
    for (const struct cgroup *at = culprit->cgroup; at && !contains(at, victim->cgroup);
         at = at->parent)
        branch = at;
    if (branch && branch->parent && branch->settings.weight) {
        judgement->lever = LEVER_WEIGHT;
        set_group(judgement, branch, strings);
    } else {
        bool apart = culprit->settings.autogroup &&
                     culprit->settings.autogroup != victim->settings.autogroup;
        judgement->lever = apart ? LEVER_AUTOGROUP : LEVER_NICE;
    }
}

static void describe_culprit(struct judgement *judgement, const struct evidence *evidence,
                             const struct thread *victim, struct string_pool *strings)
{
    const struct suspect *culprit = culprit_for(evidence, judgement->verdict, victim);
    if (!culprit)
        return;
    judgement->culprit = party_of(culprit->thread, strings);
    judgement->culprit.id.prio = culprit->prio;
    judgement->culprit.boosted = culprit->thread->boost_end_ns > 0;
    judgement->culprit_ns = culprit->ns;
    judgement->culprit_longest_ns = evidence->sampled ? TIME_UNKNOWN : culprit->longest_ns;
    if (judgement->verdict == VERDICT_OWN_THREADS)
        judgement->inferred = victim->id.pid == ID_UNKNOWN || culprit->thread->id.pid == ID_UNKNOWN;
    if (judgement->verdict == VERDICT_NEIGHBOUR) {
        judgement->neighbour_is_cgroup = is_foreign_cgroup(culprit->thread, victim);
        find_lever(judgement, culprit->thread, victim, strings);
    }
}

struct judgement judge(const struct evidence *evidence, const struct thread *victim,
                       struct string_pool *strings)
{
    struct judgement judgement = {
        .cause = main_cause(evidence),
        .sampled = evidence->sampled,
        .victim = party_of(victim, strings),
        .culprit = {.id = TASK_UNKNOWN, .inner_tid = ID_UNKNOWN, .policy = POLICY_UNKNOWN},
        .judged_ns = evidence->total_ns,
        .elsewhere_ns = evidence->elsewhere_ns,
        .idle_cpu = evidence->elsewhere_ns ? evidence->idle_cpu : CPU_UNKNOWN,
        .handler = pooled(strings, evidence->handler),
    };
    memcpy(judgement.cause_ns, evidence->cause_ns, sizeof judgement.cause_ns);
    judgement.verdict = choose_verdict(evidence, judgement.cause, &judgement.verdict_ns);
    if (judgement.cause == CAUSE_TASK)
        describe_culprit(&judgement, evidence, victim, strings);
    if (judgement.verdict == VERDICT_QUOTA) {
        judgement.inferred =
            reaches(evidence->inferred_throttled_ns, MAJORITY, judgement.verdict_ns);
        if (evidence->limiter)
            set_group(&judgement, evidence->limiter, strings);
    }
    if (victim->affinity) {
        char *list = cpu_list_text(victim->affinity->words, victim->affinity->word_count);
        judgement.allowed_cpus = pooled(strings, list);
        judgement.allowed_count = victim->affinity->cpu_count;
        judgement.from_cpuset = victim->affinity->from_cpuset;
        free(list);
    }
    return judgement;
}
