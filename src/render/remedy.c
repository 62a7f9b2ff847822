#include "render/remedy.h"

#include <inttypes.h>

#include "render/escape.h"
#include "render/verdict.h"

#define LOWEST_WEIGHT 1
#define LOWEST_SHARES 2

struct draft {
    const struct judgement *judgement;
    const struct remedy_context *context;
    struct out *advice, *command;
    struct words victim, culprit;
};

/* A thread outside our pid namespace has no id that a command here could use. */
static bool is_reachable(int32_t id)
{
    return id > 0 && id < OUTSIDE_ID_BASE;
}

static void put_cgroup_file(const struct draft *draft, const char *file)
{
    const char *path = draft->judgement->group.path;
    char *full = xformat("/sys/fs/cgroup%s%s/%s", draft->context->facts->cgroup_v1 ? "/cpu" : "",
                         path, file);
    out_shell_word(draft->command, full);
    free(full);
}

static void advise_neighbour(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    int32_t pid = judgement->culprit.id.pid;
    bool v1 = draft->context->facts->cgroup_v1;
    const char *cost = "It will then get less done whenever the CPUs are contended";
    switch (judgement->lever) {
    case LEVER_WEIGHT:
        out_printf(draft->advice,
                   "Lower the %s of %s (now %" PRIu32
                   "), or give the two separate CPUs. %s. Nice has no effect across cgroups.",
                   v1 ? "cpu.shares" : "cpu.weight", cgroup_words(judgement->group.path).text,
                   judgement->group.weight, cost);
        out_printf(draft->command, "echo %d > ", v1 ? LOWEST_SHARES : LOWEST_WEIGHT);
        put_cgroup_file(draft, v1 ? "cpu.shares" : "cpu.weight");
        break;
    case LEVER_AUTOGROUP:
        out_printf(draft->advice,
                   "Lower the priority of %s's autogroup, or give the two separate CPUs. %s, and "
                   "so will the rest of its session. Plain nice has no effect across autogroups.",
                   draft->culprit.text, cost);
        if (is_reachable(pid))
            out_printf(draft->command, "echo 19 > /proc/%" PRId32 "/autogroup", pid);
        break;
    case LEVER_NICE:
        out_printf(
            draft->advice,
            "Make %s's process SCHED_IDLE (nice 19 is milder), or give the two separate CPUs. %s.",
            draft->culprit.text, cost);
        if (is_reachable(pid))
            out_printf(draft->command, "chrt --all-tasks --idle --pid 0 %" PRId32, pid);
        break;
    case LEVER_UNKNOWN:
        out_printf(draft->advice,
                   "Lower the weight of %s, or give the two separate CPUs. Nice works only within "
                   "one cgroup and autogroup, which this trace does not show: a live `schedwhy "
                   "check` names the right setting.",
                   draft->culprit.text);
        break;
    }
}

static void advise_inferred_quota(const struct draft *draft)
{
    const struct task_id *victim = &draft->judgement->victim.id;
    if (prio_is_realtime(victim->prio)) {
        out_printf(draft->advice,
                   "%s is real-time, so it ran into the kernel's limit on real-time or deadline "
                   "threads. Make it sleep more often: the limit is what keeps the machine alive.",
                   draft->victim.text);
        return;
    }
    out_printf(draft->advice,
               "Confirm it: nr_throttled in cpu.stat should be rising for the cgroup of %s or one "
               "above it. If so, pace the work or raise that quota; renicing neighbours will not "
               "lift it. A live `schedwhy check` sees throttling directly.",
               draft->victim.text);
}

static void advise_quota(const struct draft *draft)
{
    const struct cgroup_settings *group = &draft->judgement->group;
    const struct spending *spending = draft->context->spending;
    bool v1 = draft->context->facts->cgroup_v1;
    if (spending) {
        out_printf(draft->advice, "The quota was spent by %s %s",
                   task_words(&spending->top[0].id).text,
                   percent_words(spending->top[0].ns, spending->total_ns).text);
        if (spending->top[1].ns)
            out_printf(draft->advice, ", %s %s", task_words(&spending->top[1].id).text,
                       percent_words(spending->top[1].ns, spending->total_ns).text);
        out_printf(draft->advice, ". Pace %s, or raise", task_words(&spending->top[0].id).text);
    } else {
        out_text(draft->advice, "Pace the work, or raise");
    }
    out_printf(
        draft->advice,
        " the quota of %s, which leaves less for others. Renicing neighbours will not lift it.",
        cgroup_words(group->path).text);
    if (group->quota_ns <= 0 || group->period_ns <= 0)
        return;
    double allowed = (double)group->quota_ns / (double)group->period_ns;
    if (spending && (double)spending->total_ns < 0.8 * allowed * (double)draft->context->span_ns)
        out_printf(draft->advice, " It uses less than its quota on average, so %s may be enough.",
                   v1 ? "cpu.cfs_burst_us" : "cpu.max.burst");
    /* Twice as much, and at least enough for one thread never to be throttled. */
    int64_t period_us = group->period_ns / NS_PER_US;
    int64_t quota_us = MAX(MIN(group->quota_ns / NS_PER_US, INT32_MAX) * 2, period_us);
    if (v1)
        out_printf(draft->command, "echo %" PRId64 " > ", quota_us);
    else
        out_printf(draft->command, "echo %" PRId64 " %" PRId64 " > ", quota_us, period_us);
    put_cgroup_file(draft, v1 ? "cpu.cfs_quota_us" : "cpu.max");
}

static void advise_realtime(const struct draft *draft)
{
    const struct party *culprit = &draft->judgement->culprit;
    bool is_realtime_policy = culprit->policy == POLICY_FIFO || culprit->policy == POLICY_RR ||
                              culprit->policy == POLICY_DEADLINE;
    out_printf(draft->advice, "Shorten the bursts of %s", draft->culprit.text);
    if (draft->judgement->culprit_longest_ns > 0)
        out_printf(draft->advice, " (up to %s in these waits)",
                   duration_words(draft->judgement->culprit_longest_ns).text);
    out_text(draft->advice, ", move either thread to another CPU, or demote it, at the risk of its "
                            "own deadlines. Nice cannot beat a real-time policy.");
    if (culprit->boosted || (culprit->policy != POLICY_UNKNOWN && !is_realtime_policy))
        out_text(
            draft->advice,
            " Its priority was inherited through a lock, so shorten the time it holds that lock.");
    else if (culprit->policy == POLICY_UNKNOWN)
        out_text(draft->advice,
                 " Its priority may be inherited through a lock: `chrt -p` shows its own.");
    else if (is_reachable(culprit->id.tid) && !strchr(culprit->id.comm.text, '/'))
        out_printf(draft->command, "chrt --other --pid 0 %" PRId32, culprit->id.tid);
}

static void advise_pinned(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    const struct task_id *victim = &judgement->victim.id;
    out_printf(draft->advice,
               "Widen the %s of %s beyond CPU%s %.40s, unless those were set apart on purpose. It "
               "loses some cache warmth when it moves.",
               judgement->from_cpuset ? "cpuset (cpuset.cpus)" : "affinity", draft->victim.text,
               judgement->allowed_count == 1 ? "" : "s", judgement->allowed_cpus);
    if (!judgement->from_cpuset && is_reachable(victim->tid))
        out_printf(draft->command, "taskset --pid --cpu-list 0-%u %" PRId32,
                   MAX(draft->context->cpu_count, 1) - 1, victim->tid);
}

static void advise_own_threads(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    out_text(draft->advice, "Shrink the process's thread pool: it has more runnable threads than ");
    if (judgement->allowed_cpus)
        out_printf(draft->advice, "the %u CPU%s that it may use.", judgement->allowed_count,
                   judgement->allowed_count == 1 ? "" : "s");
    else
        out_text(draft->advice, "the CPUs that it ran on.");
    if (!judgement->allowed_cpus && judgement->elsewhere_ns > judgement->judged_ns / 2)
        out_printf(draft->advice,
                   " Since other CPUs idled, first see whether it is pinned: `taskset -cp %" PRId32
                   "`.",
                   judgement->victim.id.tid);
}

static void advise_idle(const struct draft *draft)
{
    out_text(draft->advice,
             "Look at the CPUs' idle states (`cpupower idle-info`); shallower ones cost power. In "
             "a virtual machine, the host may be slow to run an idle CPU.");
    if (!draft->context->facts->observes_throttling)
        out_text(draft->advice,
                 " This trace cannot rule out a quota or steal time: a live `schedwhy check` can.");
}

static void advise(const struct draft *draft)
{
    switch (draft->judgement->verdict) {
    case VERDICT_NEIGHBOUR:
        advise_neighbour(draft);
        break;
    case VERDICT_OWN_THREADS:
        advise_own_threads(draft);
        break;
    case VERDICT_QUOTA:
        (draft->judgement->group.path ? advise_quota : advise_inferred_quota)(draft);
        break;
    case VERDICT_REALTIME:
        advise_realtime(draft);
        break;
    case VERDICT_PINNED:
        advise_pinned(draft);
        break;
    case VERDICT_SATURATED:
        out_text(draft->advice, "Shed load or add CPUs. Changing priorities or affinity would only "
                                "move the waiting to other threads.");
        break;
    case VERDICT_INTERRUPTS:
        out_printf(draft->advice,
                   "Move the interrupt (/proc/irq/*/smp_affinity_list) or %s to another CPU. "
                   "/proc/interrupts and /proc/softirqs show where the load lands.",
                   draft->victim.text);
        break;
    case VERDICT_STEAL:
        out_text(draft->advice, "Nothing in this machine can fix that: give it dedicated CPUs on "
                                "the host, or move it to a quieter one.");
        break;
    case VERDICT_IDLE_WAKEUP:
        advise_idle(draft);
        break;
    case VERDICT_UNKNOWN:
        out_text(draft->advice,
                 "Record again with every CPU and no lost events: `schedwhy record --irqs`.");
        break;
    }
}

struct remedy remedy_for(const struct judgement *judgement, const struct remedy_context *context)
{
    struct draft draft = {judgement,
                          context,
                          out_to_memory(),
                          out_to_memory(),
                          task_words(&judgement->victim.id),
                          task_words(&judgement->culprit.id)};
    advise(&draft);
    struct remedy remedy = {out_take_text(draft.advice), out_take_text(draft.command)};
    if (!*remedy.command) {
        free(remedy.command);
        remedy.command = NULL;
    }
    return remedy;
}

struct remedy remedy_for_finding(const struct check_result *result, const struct finding *finding)
{
    const struct judgement *judgement = &finding->judgement;
    return remedy_for(judgement,
                      &(struct remedy_context){result->facts, result->cpu_count, result->span_ns,
                                               idmap_get(result->spending, judgement->group.id)});
}

void remedy_free(struct remedy *remedy)
{
    free(remedy->advice);
    free(remedy->command);
}

void out_remedy(struct out *out, const struct remedy *remedy)
{
    out_labelled(out, "TRY", xstrdup(remedy->advice));
    if (remedy->command)
        out_command_line(out, "", remedy->command);
}
