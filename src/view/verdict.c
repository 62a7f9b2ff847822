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

bool is_kernel_thread(const struct task_id *task)
{
    static const char *const prefixes[] = {
        "kworker/",  "ksoftirqd/", "migration/", "irq/",       "irq_work/", "ktimers/",
        "cpuhp/",    "rcu_",       "rcuc/",      "rcub/",      "rcuog/",    "rcuop/",
        "kcompactd", "kswapd",     "kthreadd",   "khugepaged", "watchdog/", "idle_inject/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(task->comm.text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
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

/* Their keys differ where the trace has no process ids, and only names make them kin. */
static bool are_one_neighbour(const struct thread *a, const struct thread *b,
                              const struct thread *victim)
{
    return neighbour_key(a, victim) == neighbour_key(b, victim) || threads_are_kin(a, b);
}

/* Its thread is NULL if there is none. */
static struct suspect heaviest_neighbour(const struct evidence *evidence,
                                         const struct thread *victim)
{
    const struct suspect *first = evidence->neighbours.items;
    const struct suspect *end = first + evidence->neighbours.count;
    struct suspect best = {0};
    for (const struct suspect *one = first; one < end; one++) {
        struct suspect whole = *one;
        for (const struct suspect *other = first; other < end; other++)
            if (other != one && are_one_neighbour(one->thread, other->thread, victim))
                whole.ns = add_ns(whole.ns, other->ns);
        best = whole.ns > best.ns ? whole : best;
    }
    return best;
}

static bool fits_verdict(const struct suspect *suspect, enum verdict verdict,
                         const struct thread *victim, const struct thread *neighbour)
{
    if (verdict == VERDICT_REALTIME)
        return prio_is_realtime(suspect->prio);
    if (verdict == VERDICT_OWN_THREADS)
        return threads_are_kin(suspect->thread, victim);
    return verdict != VERDICT_NEIGHBOUR || !neighbour ||
           (!prio_is_realtime(suspect->prio) &&
            are_one_neighbour(suspect->thread, neighbour, victim));
}

/* The heaviest thread among those that the verdict speaks of. */
static const struct suspect *culprit_for(const struct evidence *evidence, enum verdict verdict,
                                         const struct thread *victim)
{
    const struct thread *neighbour = heaviest_neighbour(evidence, victim).thread;
    const struct suspect *best = NULL;
    for (unsigned i = 0; i < evidence->threads.count; i++) {
        const struct suspect *suspect = &evidence->threads.items[i];
        if (fits_verdict(suspect, verdict, victim, neighbour) && (!best || suspect->ns > best->ns))
            best = suspect;
    }
    for (unsigned i = 0; !best && verdict == VERDICT_NEIGHBOUR && i < evidence->neighbours.count;
         i++)
        if (evidence->neighbours.items[i].thread == neighbour)
            best = &evidence->neighbours.items[i];
    return best ? best : heaviest(&evidence->threads);
}

static enum verdict judge_tasks(const struct evidence *evidence, const struct thread *victim,
                                int64_t *verdict_ns)
{
    int64_t task_ns = evidence->cause_ns[CAUSE_TASK];
    const struct suspect *top = heaviest(&evidence->threads);
    int64_t neighbour_ns = heaviest_neighbour(evidence, victim).ns;
    if (top && serves_interrupts(top->thread) && reaches(*verdict_ns = top->ns, MAJORITY, task_ns))
        return VERDICT_INTERRUPTS;
    if (reaches(*verdict_ns = evidence->realtime_ns, MAJORITY, task_ns))
        return VERDICT_REALTIME;
    /* The kernel binds its own threads to their CPUs, and nobody can free them. */
    if (!is_kernel_thread(&victim->id) &&
        reaches(*verdict_ns = evidence->excluded_ns, MAJORITY, task_ns))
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

static enum verdict choose_verdict(const struct evidence *evidence, const struct thread *victim,
                                   enum cause cause, int64_t *verdict_ns)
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
        return judge_tasks(evidence, victim, verdict_ns);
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

static struct cgroup_settings settings_of(const struct cgroup *cgroup, struct string_pool *strings)
{
    struct cgroup_settings settings = cgroup ? cgroup->settings : (struct cgroup_settings){0};
    settings.path = pooled(strings, settings.path);
    return settings;
}

/* The highest cgroup that holds `one` but not `other`, or NULL. */
static const struct cgroup *branch_of(const struct cgroup *one, const struct cgroup *other)
{
    const struct cgroup *branch = NULL;
    for (; one && !contains(one, other); one = one->parent)
        branch = one;
    return branch;
}

/* Shares are decided where the two hierarchies part. Below that, nice changes nothing for them. */
static void find_lever(struct judgement *judgement, const struct thread *culprit,
                       const struct thread *victim, struct string_pool *strings)
{
    if (!culprit->cgroup || !victim->cgroup)
        return;
    const struct cgroup *branch = branch_of(culprit->cgroup, victim->cgroup);
    const struct cgroup *rival = branch_of(victim->cgroup, culprit->cgroup);
    if (branch && branch->parent && branch->settings.weight) {
        judgement->lever = LEVER_WEIGHT;
        judgement->group = settings_of(branch, strings);
        judgement->rival_weight = rival ? rival->settings.weight : 0;
    } else {
        bool apart = culprit->settings.autogroup &&
                     culprit->settings.autogroup != victim->settings.autogroup;
        judgement->lever = apart ? LEVER_AUTOGROUP : LEVER_NICE;
    }
}

static bool namesakes_lead(const struct suspects *threads, const struct thread *culprit)
{
    int64_t listed_ns = 0, namesakes_ns = 0;
    bool several = false;
    for (const struct suspect *one = threads->items; one < threads->items + threads->count; one++) {
        bool alike =
            one->thread->id.named && !strcmp(one->thread->id.comm.text, culprit->id.comm.text);
        listed_ns = add_ns(listed_ns, one->ns);
        namesakes_ns = add_ns(namesakes_ns, alike ? one->ns : 0);
        several |= alike && one->thread != culprit;
    }
    return several && reaches(namesakes_ns, MAJORITY, listed_ns);
}

static void describe_quota(struct judgement *judgement, const struct evidence *evidence,
                           struct string_pool *strings)
{
    judgement->inferred = reaches(evidence->inferred_throttled_ns, MAJORITY, judgement->verdict_ns);
    const struct cgroup *above = evidence->limiter ? evidence->limiter->parent : NULL;
    while (above && above->settings.quota_ns <= 0)
        above = above->parent;
    judgement->group = settings_of(evidence->limiter, strings);
    judgement->ceiling = settings_of(above, strings);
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
    judgement->culprit_undercounted = culprit->rank_ns - culprit->ns > culprit->ns / 100;
    judgement->culprit_longest_ns = evidence->sampled ? TIME_UNKNOWN : culprit->longest_ns;
    if (judgement->verdict == VERDICT_OWN_THREADS)
        judgement->inferred = victim->id.pid == ID_UNKNOWN || culprit->thread->id.pid == ID_UNKNOWN;
    if (judgement->verdict == VERDICT_SATURATED)
        judgement->namesakes = namesakes_lead(&evidence->threads, culprit->thread);
    if (judgement->verdict == VERDICT_NEIGHBOUR) {
        judgement->neighbour = neighbour_kind(culprit->thread, victim);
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
    judgement.verdict = choose_verdict(evidence, victim, judgement.cause, &judgement.verdict_ns);
    if (judgement.cause == CAUSE_TASK)
        describe_culprit(&judgement, evidence, victim, strings);
    if (judgement.verdict == VERDICT_QUOTA)
        describe_quota(&judgement, evidence, strings);
    if (victim->affinity) {
        char *list = cpu_list_text(victim->affinity->words, victim->affinity->word_count);
        judgement.allowed_cpus = pooled(strings, list);
        judgement.allowed_count = victim->affinity->cpu_count;
        judgement.from_cpuset = victim->affinity->from_cpuset;
        free(list);
    }
    return judgement;
}
