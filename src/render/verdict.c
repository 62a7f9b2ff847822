#include "render/verdict.h"

#include <stdio.h>

#include "render/escape.h"
#include "render/wrap.h"
#include "view/cgroup_name.h"

#define LABEL_WIDTH 11
#define WIDEST_SCREEN 100
#define KEPT_OF_LONG_NAME 40
#define LEAST_LISTED_DIVISOR 100

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"throttled", "irq",  "softirq",
                                                   "task",      "idle", "unknown"};
    return names[cause];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"neighbour",   "own_threads", "quota",      "realtime",
                                        "pinned",      "saturated",   "interrupts", "steal",
                                        "idle_wakeup", "unknown"};
    return names[verdict];
}

struct words policy_words(int policy, int prio)
{
    struct words words = {"?"};
    const char *realtime = policy == POLICY_FIFO ? "FIFO"
                           : policy == POLICY_RR ? "RR"
                                                 : "real-time";
    const char *fair = policy == POLICY_BATCH ? "batch " : policy == POLICY_EXT ? "ext " : "";
    if (prio == PRIO_UNKNOWN)
        return words;
    if (prio < 0)
        snprintf(words.text, sizeof words.text, "deadline");
    else if (prio < PRIO_FIRST_FAIR)
        snprintf(words.text, sizeof words.text, "%s %d", realtime, PRIO_FIRST_FAIR - 1 - prio);
    else if (policy == POLICY_IDLE)
        snprintf(words.text, sizeof words.text, "SCHED_IDLE");
    else
        snprintf(words.text, sizeof words.text, "%snice %d", fair, prio - PRIO_NICE_0);
    return words;
}

static size_t character_start(const char *text, size_t at)
{
    while (at && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

struct words cgroup_words(const char *path)
{
    char *readable = path ? cgroup_readable_name(path) : NULL;
    char *name = escaped_name(readable);
    struct words words;
    size_t length = strlen(name);
    if (length < sizeof words.text)
        memcpy(words.text, name, length + 1);
    else
        snprintf(words.text, sizeof words.text, "%.*s...%.48s",
                 (int)MIN(character_start(name, KEPT_OF_LONG_NAME), KEPT_OF_LONG_NAME), name,
                 name + character_start(name, length - KEPT_OF_LONG_NAME));
    free(name);
    free(readable);
    return words;
}

struct words quota_words(const struct cgroup_settings *group)
{
    struct words words = {"none"};
    if (group->quota_ns > 0)
        snprintf(words.text, sizeof words.text, "%g ms per %g ms",
                 (double)group->quota_ns / NS_PER_MS, (double)group->period_ns / NS_PER_MS);
    return words;
}

static bool has_accomplices(const struct judgement *judgement)
{
    return judgement->verdict_ns - judgement->culprit_ns > judgement->verdict_ns / 10;
}

static void put_neighbour(struct out *out, const struct judgement *judgement, bool brief)
{
    static const char *const others[] = {
        [NEIGHBOUR_PROCESS] = " and its sibling threads",
        [NEIGHBOUR_SESSION] = " and others in its session",
        [NEIGHBOUR_CGROUP] = " and others",
    };
    bool is_cgroup = judgement->neighbour == NEIGHBOUR_CGROUP;
    out_text(out, task_words(&judgement->culprit.id).text);
    if (has_accomplices(judgement))
        out_text(out, !brief ? others[judgement->neighbour] : is_cgroup ? "" : " and others");
    if (is_cgroup)
        out_printf(out, " in %s", cgroup_words(judgement->culprit.cgroup).text);
}

static void put_realtime(struct out *out, const struct judgement *judgement, bool brief)
{
    const struct party *culprit = &judgement->culprit;
    struct words policy = policy_words(culprit->policy, culprit->id.prio);
    out_printf(out, "%s%s (%s)", strncmp(policy.text, "real-time", 9) == 0 ? "" : "real-time ",
               task_words(&culprit->id).text, policy.text);
    if (has_accomplices(judgement))
        out_text(out, brief ? " and others" : " and other real-time threads");
}

static void put_pinning(struct out *out, const struct judgement *judgement)
{
    out_printf(out, "pinned to CPU%s %.40s while ", judgement->allowed_count == 1 ? "" : "s",
               judgement->allowed_cpus);
    if (judgement->idle_cpu == CPU_UNKNOWN)
        out_text(out, "another idled");
    else
        out_printf(out, "CPU %d idled", judgement->idle_cpu);
}

static void put_interrupts(struct out *out, const struct judgement *judgement)
{
    out_text(out, "interrupts");
    if (judgement->cause == CAUSE_TASK) {
        out_printf(out, " (%s)", task_words(&judgement->culprit.id).text);
    } else if (judgement->handler) {
        out_text(out, " (longest: ");
        out_name(out, judgement->handler, 0);
        out_char(out, ')');
    }
}

static void put_verdict(struct out *out, const struct judgement *judgement, bool brief)
{
    switch (judgement->verdict) {
    case VERDICT_QUOTA:
        if (!judgement->group.path) {
            out_text(out, brief ? "throttled (inferred)"
                                : "throttled, probably by a CPU quota (inferred)");
            break;
        }
        out_printf(out, brief ? "quota of %s" : "because %s had used up its CPU quota",
                   cgroup_words(judgement->group.path).text);
        if (brief && judgement->group.quota_ns > 0)
            out_printf(out, " (%s)", quota_words(&judgement->group).text);
        break;
    case VERDICT_NEIGHBOUR:
        out_text(out, brief ? "neighbour " : "behind a noisy neighbour, ");
        put_neighbour(out, judgement, brief);
        break;
    case VERDICT_OWN_THREADS:
        out_text(out, brief ? "own threads" : "behind its own process's threads");
        if (judgement->inferred)
            out_text(out, brief ? " (inferred)" : " (inferred from names)");
        break;
    case VERDICT_REALTIME:
        out_text(out, brief ? "" : "behind ");
        put_realtime(out, judgement, brief);
        break;
    case VERDICT_PINNED:
        out_text(out, brief ? "" : "because it was ");
        put_pinning(out, judgement);
        break;
    case VERDICT_SATURATED:
        out_text(out, brief ? "all CPUs busy" : "because every CPU was busy, with no one culprit");
        break;
    case VERDICT_INTERRUPTS:
        out_text(out, brief ? "" : "while its CPU handled ");
        put_interrupts(out, judgement);
        break;
    case VERDICT_STEAL:
        out_text(out, brief ? "stolen by the hypervisor"
                            : "because the hypervisor had taken its CPU away");
        break;
    case VERDICT_IDLE_WAKEUP:
        out_text(out, brief ? "waking an idle CPU" : "waiting for an idle CPU to wake up");
        break;
    case VERDICT_UNKNOWN:
        out_text(out, brief ? "unknown" : "for a reason that the trace does not show");
        break;
    }
}

static char *with_share(const struct judgement *judgement, bool brief)
{
    struct out *out = out_to_memory();
    out_printf(out, "%s%s %s",
               !judgement->sampled ? ""
               : brief             ? "~"
                                   : "about ",
               percent_words(judgement->verdict_ns, judgement->judged_ns).text,
               brief ? "" : "of it ");
    put_verdict(out, judgement, brief);
    return out_take_text(out);
}

char *verdict_reason(const struct judgement *judgement)
{
    return with_share(judgement, false);
}

char *verdict_brief(const struct judgement *judgement)
{
    return with_share(judgement, true);
}

char *verdict_breakdown(const struct judgement *judgement)
{
    static const char *const labels[CAUSE_COUNT] = {"throttled",   "interrupts", "softirqs",
                                                    "other tasks", "idle CPU",   "unknown"};
    struct out *out = out_to_memory();
    bool listed[CAUSE_COUNT] = {false};
    for (int rank = 0; rank < CAUSE_COUNT; rank++) {
        int best = -1;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            if (!listed[cause] &&
                (best < 0 || judgement->cause_ns[cause] > judgement->cause_ns[best]))
                best = cause;
        listed[best] = true;
        if (judgement->cause_ns[best] > judgement->judged_ns / LEAST_LISTED_DIVISOR)
            out_printf(out, "%s%s %s", rank ? ", " : "", labels[best],
                       duration_words(judgement->cause_ns[best]).text);
    }
    return out_take_text(out);
}

int screen_width(const struct out *out)
{
    return out->text_width ? MIN(out->text_width, WIDEST_SCREEN) : WIDEST_SCREEN;
}

void out_labelled(struct out *out, const char *label, char *text)
{
    out_printf(out, "%-*s", LABEL_WIDTH, label);
    out_wrapped(out, text, LABEL_WIDTH, screen_width(out));
    free(text);
}

void out_command_line(struct out *out, const char *label, const char *line)
{
    out_printf(out, "%-*s%s\n", LABEL_WIDTH, label, line);
}
