#include "render/explain.h"

#include <inttypes.h>

#include "render/escape.h"
#include "render/remedy.h"
#include "render/verdict.h"
#include "render/wrap.h"
#include "view/callchain.h"

#define BAR_WIDTH 16
#define MOST_FRAMES 12

static double in_ms(int64_t duration_ns)
{
    return (double)duration_ns / NS_PER_MS;
}

char *share_label(const struct cause_share *share)
{
    struct out *out = out_to_memory();
    if (share->cause == CAUSE_TASK)
        out_text(out, task_words(&share->culprit).text);
    else
        out_text(out, cause_name(share->cause));
    if (share->detail && share->cause == CAUSE_THROTTLED) {
        out_printf(out, ": %s", cgroup_words(share->detail).text);
    } else if (share->detail) {
        out_char(out, ' ');
        out_name(out, share->detail, 0);
    }
    if (share->inferred && share->cause == CAUSE_THROTTLED)
        out_text(out, " (inferred)");
    return out_take_text(out);
}

static void put_start(struct out *out, const struct wait *wait)
{
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    if (wait->kind == WAIT_PREEMPT)
        out_text(out, "It left the CPU still runnable.");
    else if (waker)
        out_printf(out, "%s by %s.", wait->kind == WAIT_NEW ? "Created" : "Woken",
                   task_words(waker).text);
    else if (wait->wakeup.context > CONTEXT_TASK)
        out_printf(out, "Woken by an interrupt (%s on CPU %d).", context_name(wait->wakeup.context),
                   wait->wakeup.cpu);
    else
        out_text(out, "The trace does not show its waker.");
}

static void put_heading(struct out *screen, const struct explanation *explanation)
{
    const struct wait *wait = &explanation->wait;
    const struct judgement *judgement = &explanation->judgement;
    bool open = wait->end_ns == TIME_UNKNOWN;
    struct out *out = out_to_memory();
    out_printf(out, "%s %s %s on CPU %d, from ", task_words(wait->task).text,
               open ? "has waited" : "waited", duration_words(wait->delay_ns).text, wait->cpu);
    out_seconds(out, wait->start_ns, 0);
    out_text(out, open ? " to the trace's end" : " to ");
    if (!open)
        out_seconds(out, wait->end_ns, 0);
    out_text(out, " (trace clock).\n");
    put_start(out, wait);
    out_printf(out, " Policy: %s. Allowed CPUs: %.40s.\n",
               policy_words(judgement->victim.policy, wait->task->prio).text,
               judgement->allowed_cpus ? judgement->allowed_cpus : "not in this trace");
    if (judgement->victim.cgroup && strcmp(judgement->victim.cgroup, "/") != 0)
        out_printf(out, "Cgroup: %s.\n", cgroup_words(judgement->victim.cgroup).text);
    char *text = out_take_text(out);
    out_wrapped(screen, text, 0, screen_width(screen));
    free(text);
}

static int64_t blocked_ns(const struct explanation *explanation)
{
    int64_t since_ns = explanation->inversion.since_ns;
    return since_ns == TIME_UNKNOWN ? 0 : wait_delay_ns(since_ns, explanation->wait.start_ns);
}

static const struct hop *worst_waker(const struct explanation *explanation)
{
    const struct chain *chain = explanation->chain;
    const struct hop *worst = NULL;
    int64_t own_ns = MAX(explanation->wait.delay_ns, blocked_ns(explanation));
    for (size_t i = 0; chain && i + 1 < chain->count; i++)
        if (chain->hops[i].queued_ns > (worst ? worst->queued_ns : own_ns))
            worst = &chain->hops[i];
    return worst;
}

static bool lock_is_to_blame(const struct explanation *explanation)
{
    return blocked_ns(explanation) > explanation->wait.delay_ns && !worst_waker(explanation);
}

static char *hop_cause(const struct hop *hop)
{
    return share_label(&(struct cause_share){
        .cause = hop->cause, .culprit = hop->culprit, .inferred = hop->inferred});
}

static char *verdict_paragraph(const struct explanation *explanation)
{
    const struct hop *waker = worst_waker(explanation);
    struct out *out = out_to_memory();
    if (waker) {
        out_printf(out, "It ran late because %s, on the way to waking it, was queued for %s",
                   task_words(&waker->task).text, duration_words(waker->queued_ns).text);
        char *cause = hop_cause(waker);
        if (waker->cause_ns)
            out_printf(out, ", %s of that %s%s", duration_words(waker->cause_ns).text,
                       waker->cause == CAUSE_TASK ? "behind " : "", cause);
        free(cause);
        out_char(out, '.');
    } else if (lock_is_to_blame(explanation)) {
        out_printf(out, "It ran late because of a lock held by %s, not for want of a CPU.",
                   task_words(&explanation->inversion.owner).text);
    } else if (!explanation->wait.delay_ns) {
        out_text(out, "It ran at once.");
    } else {
        char *reason = verdict_reason(&explanation->judgement);
        out_printf(out, "It waited %s, %s.", duration_words(explanation->wait.delay_ns).text,
                   reason);
        free(reason);
    }
    return out_take_text(out);
}

static char *why_first(const struct timeline_row *row)
{
    static const char *const reasons[CAUSE_COUNT] = {"quota used up",       "interrupts go first",
                                                     "interrupts go first", NULL,
                                                     "nothing ran",         "not in the trace"};
    const struct cause_share *main = &row->main;
    if (main->cause != CAUSE_TASK)
        return xstrdup(main->cause == CAUSE_THROTTLED && main->inferred
                           ? "runnable, yet passed over"
                           : reasons[main->cause]);
    struct words policy = policy_words(row->policy, main->culprit.prio);
    if (row->inherited)
        return xformat("%s, inherited", policy.text);
    if (prio_is_realtime(main->culprit.prio))
        return xstrdup(policy.text);
    return main->culprit.prio == PRIO_NICE_0 || main->culprit.prio == PRIO_UNKNOWN
               ? xstrdup("fair share")
               : xformat("fair share, %s", policy.text);
}

static char *row_label(const struct timeline_row *row)
{
    char *label = share_label(&row->main);
    if (row->length_ns - row->main.ns <= row->length_ns / 10)
        return label;
    char *mixed = xformat("%s +%" PRIu64 " (%" PRIu64 " runs)", label, row->holders - 1, row->runs);
    free(label);
    return mixed;
}

static void put_timeline(struct out *out, const struct explanation *explanation)
{
    const struct wait *wait = &explanation->wait;
    const struct timeline_row *rows = explanation->timeline.rows.items;
    size_t count = explanation->timeline.rows.count;
    int width = 16, why_width = (int)strlen("WHY IT WENT FIRST");
    bool inferred_cpu = false;
    for (size_t i = 0; i < count; i++) {
        char *label = row_label(&rows[i]);
        char *why = why_first(&rows[i]);
        width = MAX(width, name_width(label));
        why_width = MAX(why_width, (int)strlen(why));
        free(why);
        inferred_cpu |= rows[i].main.inferred && rows[i].main.cause != CAUSE_THROTTLED;
        free(label);
    }
    out_printf(out, "\n%9s %9s %4s  %-*s  %s\n", "FROM ms", "LENGTH", "CPU", width, "HELD BY",
               "WHY IT WENT FIRST");
    for (const struct timeline_row *row = rows; row < rows + count; row++) {
        char *label = row_label(row), *why = why_first(row);
        int bar = (int)((double)row->length_ns * BAR_WIDTH / (double)wait->delay_ns + 0.5);
        if (row->unordered)
            out_printf(out, "%9s", "in all");
        else
            out_printf(out, "%9.3f", in_ms(row->start_ns - wait->start_ns));
        out_printf(out, " %9.3f %4d  ", in_ms(row->length_ns), row->cpu);
        out_name(out, label, -width);
        out_printf(out, "  %-*s  ", why_width, why);
        out_repeat(out, bar ? '#' : '.', MAX(bar, 1));
        if (!bar && row->holders == 1 && row->main.cause == CAUSE_TASK &&
            row->main.culprit.tid == wait->prev.tid && row + 2 >= rows + count)
            out_printf(out, " ran last: only %s",
                       percent_words(row->length_ns, wait->delay_ns).text);
        out_char(out, '\n');
        free(label);
        free(why);
    }
    if (inferred_cpu)
        out_text(out, "The trace does not show which CPU it was queued on: that is inferred from "
                      "where it ran.\n");
    out_char(out, '\n');
}

static void put_chain(struct out *out, const struct chain *chain)
{
    const struct hop *first = chain->hops, *last = first + chain->count - 1;
    int64_t queued_ns = 0;
    for (const struct hop *hop = first; hop <= last; hop++)
        queued_ns = add_ns(queued_ns, hop->queued_ns);
    const char *origin = chain->cut                       ? "Of the last hops"
                         : first->woken_in > CONTEXT_TASK ? "From an interrupt"
                                                          : "From the first wakeup seen";
    out_labelled(out, "CHAIN",
                 xformat("%s to this switch-in: %s, of which %s on run queues.", origin,
                         duration_words(last->end_ns - first->woken_ns).text,
                         duration_words(queued_ns).text));
    out_printf(out, "\n%9s %9s %9s  %-24s  %s\n", "WOKEN ms", "QUEUED", "RAN", "THREAD",
               "MAIN CAUSE OF QUEUEING");
    for (const struct hop *hop = first; hop <= last; hop++) {
        out_printf(out, "%9.3f %9.3f %9.3f  ", in_ms(hop->woken_ns - first->woken_ns),
                   in_ms(hop->queued_ns),
                   in_ms(MAX(hop->end_ns - hop->woken_ns - hop->queued_ns, 0)));
        out_name(out, task_words(&hop->task).text, hop->cause_ns ? -24 : 0);
        char *cause = hop_cause(hop);
        if (hop->cause_ns)
            out_printf(out, "  %s, %s", cause, duration_words(hop->cause_ns).text);
        free(cause);
        out_char(out, '\n');
    }
    out_char(out, '\n');
}

static void put_inversion(struct out *out, const struct explanation *explanation)
{
    const struct inversion *inversion = &explanation->inversion;
    if (inversion->since_ns != TIME_UNKNOWN)
        out_labelled(
            out, "INVERSION",
            xformat("Priority inversion: before this wait it was blocked for %s on a lock held by "
                    "%s (%s), which inherited its priority.",
                    duration_words(blocked_ns(explanation)).text,
                    task_words(&inversion->owner).text,
                    policy_words(POLICY_UNKNOWN, inversion->owner.prio).text));
    if (explanation->judgement.victim.boosted) {
        char *donor = explanation->donor_tid > 0
                          ? xformat("thread %" PRId32, explanation->donor_tid)
                          : xstrdup("a more urgent thread");
        out_labelled(out, "INVERSION",
                     xformat("Priority inversion: it holds a lock that %s is blocked on, so that "
                             "one is delayed too.",
                             donor));
        free(donor);
    }
    for (size_t i = 0; i < explanation->timeline.rows.count; i++) {
        const struct timeline_row *row = &explanation->timeline.rows.items[i];
        if (row->inherited) {
            out_labelled(out, "INVERSION",
                         xformat("Priority inversion: %s ran on a priority that it inherited, "
                                 "because it held a lock that a more urgent thread wanted.",
                                 task_words(&row->main.culprit).text));
            break;
        }
    }
}

static void put_stack(struct out *out, const struct stacks *stacks, uint32_t id,
                      const struct task_id *task, const char *when)
{
    const struct frame *frames;
    size_t depth = stacks_get(stacks, id, &frames);
    if (!depth)
        return;
    size_t skipped = count_tracer_frames(frames, depth);
    frames += skipped;
    depth -= skipped;
    struct out *text = out_to_memory();
    out_printf(text, "%s, %s: ", task_words(task).text, when);
    for (size_t i = 0; i < MIN(depth, MOST_FRAMES); i++) {
        out_text(text, i ? " <- " : "");
        if (frames[i].symbol)
            out_name(text, frames[i].symbol, 0);
        else
            out_printf(text, "%#" PRIx64, frames[i].address);
    }
    out_text(text, depth > MOST_FRAMES ? " <- ..." : "");
    out_labelled(out, "STACK", out_take_text(text));
}

static char *elsewhere_paragraph(const struct explanation *explanation)
{
    struct out *out = out_to_memory();
    unsigned named = MIN(explanation->idle_cpu_count, MOST_IDLE_CPUS_NAMED);
    bool knows_affinity = explanation->judgement.allowed_cpus != NULL;
    if (!named)
        out_text(out, "No other CPU was seen idle during this wait");
    for (unsigned i = 0; i < named; i++) {
        const struct idle_cpu *idle = &explanation->idle_cpus[i];
        out_printf(out, i ? ", CPU %d for %s" : "CPU %d idled for %s of this wait", idle->cpu,
                   duration_words(idle->idle_ns).text);
        if (knows_affinity)
            out_text(out, idle->allowed ? " (allowed)" : " (ruled out by affinity)");
    }
    if (explanation->idle_cpu_count > named)
        out_printf(out, ", and %u more", explanation->idle_cpu_count - named);
    out_text(out, named && !knows_affinity ? "; the trace does not show whether it may run there."
                                           : ".");
    if (explanation->stolen_ns)
        out_printf(out, " The hypervisor took %s from its own CPU.",
                   duration_words(explanation->stolen_ns).text);
    return out_take_text(out);
}

static char *pattern_paragraph(const struct pattern *pattern)
{
    if (pattern->count <= 1 && !pattern->more)
        return xstrdup("It had no other wait like this one.");
    struct out *out = out_to_memory();
    out_printf(out, "%s%s similar waits", pattern->more ? "Over " : "",
               count_words(pattern->count).text);
    if (pattern->usual_gap_ns != TIME_UNKNOWN)
        out_printf(out, ", about %s apart", duration_words(pattern->usual_gap_ns).text);
    out_printf(out, ": %s%s of its waiting.", pattern->more ? "over " : "",
               percent_words(pattern->similar_ns, pattern->waited_ns).text);
    return out_take_text(out);
}

static void put_next_hop(struct out *out, const struct hop *waker, const struct trace_facts *facts)
{
    struct out *text = out_to_memory();
    out_printf(text, "Explain the waker's wait: --tid %" PRId32, waker->task.tid);
    /* A live run cannot go back to that moment. */
    if (strcmp(facts->format, "live") != 0) {
        out_text(text, " --at ");
        out_seconds(text, add_ns(waker->woken_ns, NS_PER_US), 0);
    }
    out_labelled(out, "NEXT", out_take_text(text));
}

void render_explanation(struct out *out, const struct explanation *explanation,
                        const struct explain_context *context)
{
    const struct wait *wait = &explanation->wait;
    const struct hop *waker = worst_waker(explanation);
    put_heading(out, explanation);
    out_labelled(out, "VERDICT", verdict_paragraph(explanation));
    if (explanation->chain)
        put_chain(out, explanation->chain);
    if (wait->delay_ns && !waker)
        put_timeline(out, explanation);
    put_inversion(out, explanation);
    if (waker) {
        put_next_hop(out, waker, context->facts);
        return;
    }
    put_stack(out, context->facts->stacks, explanation->culprit_stack,
              &explanation->judgement.culprit.id, "as it left the CPU");
    if (wakeup_waker(&wait->wakeup))
        put_stack(out, context->facts->stacks, wait->wakeup.stack, &wait->wakeup.current,
                  "as it woke this thread");
    if (lock_is_to_blame(explanation)) {
        out_labelled(out, "TRY",
                     xformat("Shorten the time that %s holds that lock.",
                             task_words(&explanation->inversion.owner).text));
        return;
    }
    if (!wait->delay_ns)
        return;
    out_labelled(out, "ELSEWHERE", elsewhere_paragraph(explanation));
    if (explanation->pattern.count || explanation->pattern.more)
        out_labelled(out, "PATTERN", pattern_paragraph(&explanation->pattern));
    struct remedy remedy =
        remedy_for(&explanation->judgement,
                   &(struct remedy_context){context->facts, context->cpu_count, 0, NULL});
    out_remedy(out, &remedy);
    remedy_free(&remedy);
}
