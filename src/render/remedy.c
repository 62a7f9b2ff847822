#include "render/remedy.h"

#include <inttypes.h>

#include "render/escape.h"
#include "render/verdict.h"

#define LOWEST_WEIGHT 1
#define LOWEST_SHARES 2
#define DEFAULT_WEIGHT 100
#define DEFAULT_SHARES 1024
#define WEIGHT_DIVISOR 10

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

static void put_cgroup_file(const struct draft *draft, const char *path, const char *file)
{
    const struct trace_facts *facts = draft->context->facts;
    const char *usual = facts->cgroup_v1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
    char *full = xformat("%s%s/%s", *facts->cgroup_mount ? facts->cgroup_mount : usual, path, file);
    out_shell_word(draft->command, full);
    free(full);
}

static void advise_separation(const struct draft *draft)
{
    out_printf(draft->advice, "Give %s and %s separate CPUs: its weight cannot go lower.",
               draft->victim.text, draft->culprit.text);
}

/* Not the least weight: the branch may be a whole slice, with sshd in it. */
static void advise_weight(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    const struct cgroup_settings *group = &judgement->group;
    bool v1 = draft->context->facts->cgroup_v1;
    const char *file = v1 ? "cpu.shares" : "cpu.weight";
    uint32_t usual = v1 ? DEFAULT_SHARES : DEFAULT_WEIGHT,
             least = v1 ? LOWEST_SHARES : LOWEST_WEIGHT;
    uint32_t rival = judgement->rival_weight ? judgement->rival_weight : usual;
    uint32_t weight = MAX(MIN(group->weight, rival) / WEIGHT_DIVISOR, least);
    if (weight >= group->weight) {
        advise_separation(draft);
        return;
    }
    out_printf(draft->advice,
               "Lower the %s of %s (now %" PRIu32 "), which slows everything in it when CPUs are "
               "short, or separate their CPUs. Nice does not work across cgroups.",
               file, cgroup_words(group->path).text, group->weight);
    out_printf(draft->command, "echo %" PRIu32 " > ", weight);
    put_cgroup_file(draft, group->path, file);
}

static void advise_autogroup(const struct draft *draft)
{
    int32_t pid = draft->judgement->culprit.id.pid;
    out_printf(draft->advice,
               "Renice the autogroup of %s, which slows its whole session when CPUs are short, or "
               "separate their CPUs. Plain nice does not work across sessions.",
               draft->culprit.text);
    if (is_reachable(pid))
        out_printf(draft->command, "echo 19 > /proc/%" PRId32 "/autogroup", pid);
}

static void advise_policy(const struct draft *draft)
{
    static const char demote[] = "chrt --all-tasks --idle --pid 0";
    const struct party *culprit = &draft->judgement->culprit;
    enum neighbour_kind kind = draft->judgement->neighbour;
    if (culprit->policy == POLICY_IDLE) {
        advise_separation(draft);
        return;
    }
    out_printf(draft->advice,
               "Make %s %s SCHED_IDLE (nice 19 is milder), which slows that work when CPUs are "
               "short, or separate their CPUs.",
               kind == NEIGHBOUR_CGROUP ? "the processes in the cgroup of" : "the process of",
               draft->culprit.text);
    if (!is_reachable(culprit->id.pid))
        return;
    if (kind == NEIGHBOUR_CGROUP && culprit->cgroup) {
        out_printf(draft->command, "xargs -n1 %s < ", demote);
        put_cgroup_file(draft, culprit->cgroup, "cgroup.procs");
    } else {
        out_printf(draft->command, "%s %" PRId32, demote, culprit->id.pid);
    }
}

static void advise_neighbour(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    const struct task_id *culprit = &judgement->culprit.id;
    if (culprit->pid != ID_UNKNOWN && culprit->pid == draft->context->facts->recorder_pid)
        out_text(draft->advice, "Nothing: that neighbour is schedwhy itself.");
    else if (is_kernel_thread(culprit))
        out_printf(draft->advice,
                   "%s is the kernel's own, so find out whose work it does (`explain -g` shows its "
                   "stack), or move %s to another CPU.",
                   draft->culprit.text, draft->victim.text);
    else if (prio_is_realtime(judgement->victim.id.prio))
        out_printf(draft->advice,
                   "No weight will help, since %s outranks %s already. That one was in kernel code "
                   "that cannot be preempted, or had the share that the kernel keeps for ordinary "
                   "threads. Separate their CPUs.",
                   draft->victim.text, draft->culprit.text);
    else if (judgement->lever == LEVER_WEIGHT)
        advise_weight(draft);
    else if (judgement->lever == LEVER_AUTOGROUP)
        advise_autogroup(draft);
    else if (judgement->lever == LEVER_NICE)
        advise_policy(draft);
    else
        out_printf(draft->advice,
                   "Lower the weight of %s, or separate their CPUs. Nice works only within one "
                   "cgroup and session: a live `schedwhy check` names the right setting.",
                   draft->culprit.text);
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

static double quota_in_cpus(const struct cgroup_settings *group)
{
    return group->quota_ns > 0 && group->period_ns > 0
               ? (double)group->quota_ns / (double)group->period_ns
               : 0;
}

/* Twice as much, and enough for one thread. An ancestor's quota caps it, and v1 refuses more. */
static void suggest_quota(const struct draft *draft)
{
    const struct cgroup_settings *group = &draft->judgement->group;
    const struct cgroup_settings *ceiling = &draft->judgement->ceiling;
    double cpus = MIN(MAX(2 * quota_in_cpus(group), 1), CPU_LIMIT);
    if (quota_in_cpus(ceiling) > 0 && quota_in_cpus(ceiling) < cpus) {
        cpus = quota_in_cpus(ceiling);
        out_printf(draft->advice, " %s above it allows only %.3g CPUs.",
                   cgroup_words(ceiling->path).text, cpus);
    }
    if (cpus <= quota_in_cpus(group))
        return;
    int64_t period_us = MIN(group->period_ns, NS_PER_S) / NS_PER_US;
    bool v1 = draft->context->facts->cgroup_v1;
    out_printf(draft->command, "echo %" PRId64, (int64_t)(cpus * (double)period_us));
    if (!v1)
        out_printf(draft->command, " %" PRId64, period_us);
    out_text(draft->command, " > ");
    put_cgroup_file(draft, group->path, v1 ? "cpu.cfs_quota_us" : "cpu.max");
}

static void advise_quota(const struct draft *draft)
{
    const struct cgroup_settings *group = &draft->judgement->group;
    const struct spending *spending = draft->context->spending;
    if (spending)
        out_printf(draft->advice, "Pace %s, which spent %s of the quota,",
                   task_words(&spending->top[0].id).text,
                   percent_words(spending->top[0].ns, spending->total_ns).text);
    else
        out_text(draft->advice, "Pace the work,");
    out_printf(
        draft->advice,
        " or raise the quota (now %s) at others' expense. Renicing neighbours will not lift it.",
        quota_words(group).text);
    double allowed_ns = quota_in_cpus(group) * (double)draft->context->span_ns;
    if (spending && (double)spending->total_ns < 0.8 * allowed_ns)
        out_printf(draft->advice, " It uses less than its quota on average, so %s may be enough.",
                   draft->context->facts->cgroup_v1 ? "cpu.cfs_burst_us" : "cpu.max.burst");
    if (quota_in_cpus(group) > 0)
        suggest_quota(draft);
}

static void advise_realtime(const struct draft *draft)
{
    const struct party *culprit = &draft->judgement->culprit;
    bool is_realtime_policy = culprit->policy == POLICY_FIFO || culprit->policy == POLICY_RR ||
                              culprit->policy == POLICY_DEADLINE;
    if (culprit->boosted || (culprit->policy != POLICY_UNKNOWN && !is_realtime_policy)) {
        out_printf(draft->advice,
                   "%s inherited its priority through a lock: shorten the time that it holds it, "
                   "or separate their CPUs.",
                   draft->culprit.text);
        return;
    }
    out_printf(draft->advice, "Shorten the bursts of %s", draft->culprit.text);
    if (draft->judgement->culprit_longest_ns > 0)
        out_printf(draft->advice, " (up to %s of a wait)",
                   duration_words(draft->judgement->culprit_longest_ns).text);
    out_text(draft->advice, ", separate their CPUs, or demote it at the risk of its deadlines. "
                            "Nice cannot beat real-time.");
    if (culprit->policy == POLICY_UNKNOWN)
        out_text(draft->advice, " A lock may have lent it that priority.");
    else if (is_reachable(culprit->id.tid) && !is_kernel_thread(&culprit->id))
        out_printf(draft->command, "chrt --other --pid 0 %" PRId32, culprit->id.tid);
}

static void advise_pinned(const struct draft *draft)
{
    const struct judgement *judgement = draft->judgement;
    const struct task_id *victim = &judgement->victim.id;
    out_printf(draft->advice,
               "Widen the %s of %s beyond CPU%s %.40s, unless the others are kept free on purpose.",
               judgement->from_cpuset ? "cpuset (cpuset.cpus)" : "affinity", draft->victim.text,
               judgement->allowed_count == 1 ? "" : "s", judgement->allowed_cpus);
    if (!is_reachable(victim->tid))
        return;
    if (judgement->from_cpuset)
        out_printf(draft->advice, " /proc/%" PRId32 "/cpuset names it.", victim->tid);
    else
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

static void advise_saturated(const struct draft *draft)
{
    if (draft->judgement->namesakes)
        out_printf(draft->advice,
                   "Most of the load is many processes named like %s: run fewer, or "
                   "lower the priority of them all. Otherwise add CPUs.",
                   draft->culprit.text);
    else
        out_text(draft->advice, "Shed load or add CPUs. Changing priorities or affinity would only "
                                "move the waiting to other threads.");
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
        advise_saturated(draft);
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
