/*
 * live_events [-giwrqv] [-d DURATION] [-- COMMAND]: prints the live source's events as JSON Lines,
 * then its facts. -g stacks, -i interrupts, -w sched_wakeup, -r only the rare events, -q none.
 */

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "probe/live.h"

static const char *const type_names[] = {
    [EVENT_SWITCH] = "switch",     [EVENT_WAKING] = "waking",
    [EVENT_WAKEUP] = "wakeup",     [EVENT_WAKEUP_NEW] = "wakeup_new",
    [EVENT_MIGRATE] = "migrate",   [EVENT_FORK] = "fork",
    [EVENT_EXEC] = "exec",         [EVENT_EXIT] = "exit",
    [EVENT_BOOST] = "boost",       [EVENT_IRQ_ENTER] = "irq_enter",
    [EVENT_IRQ_EXIT] = "irq_exit", [EVENT_THROTTLE] = "throttle",
    [EVENT_STEAL] = "steal",       [EVENT_PRESENT] = "present",
    [EVENT_LOST] = "lost",         [EVENT_CLOCK] = "clock",
    [EVENT_NAME] = "name",         [EVENT_PROCESS] = "process",
    [EVENT_SETTINGS] = "settings", [EVENT_AFFINITY] = "affinity",
    [EVENT_CGROUP] = "cgroup",     [EVENT_CGROUP_GONE] = "cgroup_gone",
};

#define NUMBER(part, field) printf(",\"" #field "\":%" PRId64, (int64_t)(part).field)

static void print_plain(const char *text)
{
    for (; *text; text++)
        putchar(*text < ' ' || *text > '~' || *text == '"' || *text == '\\' ? '?' : *text);
}

static void print_text(const char *key, const char *text)
{
    printf(",\"%s\":\"", key);
    print_plain(text);
    putchar('"');
}

static void print_stack(const struct trace_facts *facts, uint32_t id)
{
    const struct frame *frames;
    size_t depth = id == NO_STACK ? 0 : stacks_get(facts->stacks, id, &frames);
    printf(",\"stack\":\"");
    for (size_t i = 0; i < depth; i++) {
        print_plain(frames[i].symbol ? frames[i].symbol : "?");
        putchar(' ');
    }
    putchar('"');
}

static void print_scheduling(const struct trace_facts *facts, const struct event *event)
{
    switch (event->type) {
    case EVENT_SWITCH:
        NUMBER(event->switched, next_tid), NUMBER(event->switched, prev_prio);
        print_text("state", (char[]){event->switched.prev_state, '\0'});
        print_stack(facts, event->switched.stack);
        break;
    case EVENT_WAKING:
    case EVENT_WAKEUP:
    case EVENT_WAKEUP_NEW:
        NUMBER(event->wake, current_tid), NUMBER(event->wake, context);
        NUMBER(event->wake, target_cpu), NUMBER(event->wake, prio);
        print_stack(facts, event->wake.stack);
        break;
    case EVENT_MIGRATE:
        NUMBER(event->migrate, from_cpu), NUMBER(event->migrate, to_cpu);
        break;
    case EVENT_FORK:
        NUMBER(event->fork, parent_tid), NUMBER(event->fork, pid);
        break;
    case EVENT_EXEC:
        NUMBER(event->exec, old_tid);
        break;
    case EVENT_BOOST:
        NUMBER(event->boost, donor_tid), NUMBER(event->boost, old_prio);
        NUMBER(event->boost, new_prio);
        break;
    case EVENT_IRQ_ENTER:
    case EVENT_IRQ_EXIT:
        NUMBER(event->irq, context), NUMBER(event->irq, number);
        print_text("name", event->flags & EVENT_NAMED ? event->irq.name.text : "");
        break;
    case EVENT_THROTTLE:
        NUMBER(event->throttle, cgroup_id), NUMBER(event->throttle, start_ns);
        NUMBER(event->throttle, end_ns);
        break;
    case EVENT_STEAL:
        NUMBER(event->steal, stolen_ns);
        break;
    case EVENT_PRESENT:
        NUMBER(event->present, since_ns), NUMBER(event->present, running);
        NUMBER(event->present, wait_kind);
        break;
    case EVENT_LOST:
        NUMBER(event->lost, until_ns), NUMBER(event->lost, count);
        break;
    default:
        break;
    }
}

static void print_description(const struct event *event)
{
    switch (event->type) {
    case EVENT_NAME:
        print_text("name", event->name.comm.text);
        break;
    case EVENT_PROCESS:
        NUMBER(event->process, pid);
        break;
    case EVENT_SETTINGS:
        NUMBER(event->settings, cgroup_id), NUMBER(event->settings, pid_namespace);
        NUMBER(event->settings, inner_tid), NUMBER(event->settings, autogroup);
        NUMBER(event->settings, policy), NUMBER(event->settings, nice);
        NUMBER(event->settings, rt_priority);
        break;
    case EVENT_AFFINITY:
        printf(",\"mask\":%" PRIu64, event->affinity.words[0]);
        NUMBER(event->affinity, from_cpuset);
        break;
    case EVENT_CGROUP:
        print_text("path", event->cgroup.path);
        NUMBER(event->cgroup, parent_id), NUMBER(event->cgroup, quota_ns);
        NUMBER(event->cgroup, period_ns), NUMBER(event->cgroup, weight);
        /* fall through */
    default:
        NUMBER(event->cgroup, id);
    }
}

static void print_event(const struct trace_facts *facts, const struct event *event)
{
    printf("{\"type\":\"%s\"", type_names[event->type]);
    NUMBER(*event, time_ns), NUMBER(*event, cpu), NUMBER(*event, tid);
    if (event->type < EVENT_FIRST_DESCRIPTION)
        print_scheduling(facts, event);
    else
        print_description(event);
    puts("}");
}

static void print_facts(const struct trace_facts *facts)
{
    printf("{\"type\":\"facts\"");
    NUMBER(*facts, cpu_count), NUMBER(*facts, cgroup_v1), NUMBER(*facts, recorder_pid);
    NUMBER(*facts, command_pid), NUMBER(*facts, unplaced_lost_events);
    NUMBER(*facts, wall_offset_ns);
    print_text("kernel_release", facts->kernel_release);
    print_text("note", facts->notes.count ? facts->notes.items[0] : "");
    puts("}");
}

int main(int count, char **words)
{
    struct live_options options = {.span.duration_ns = TIME_UNKNOWN};
    unsigned shown = ~0U;
    for (int option; (option = getopt(count, words, "+giwrqvd:")) != -1;) {
        options.wants |= (option == 'g' ? WANT_STACKS : 0) | (option == 'i' ? WANT_IRQS : 0) |
                         (option == 'w' ? WANT_WAKEUPS : 0);
        options.verbose |= option == 'v';
        if (option == 'r')
            shown = ~(1U << EVENT_SWITCH | 1U << EVENT_WAKING | 1U << EVENT_MIGRATE);
        if (option == 'q')
            shown = 1U << EVENT_LOST;
        if (option == '?' ||
            (option == 'd' && !parse_duration(optarg, 0, &options.span.duration_ns)))
            return 2;
    }
    options.span.command = words + optind;

    struct error error = {0};
    struct source *source = live_open(&options, &error);
    if (!source) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    static struct event batch[EVENT_BATCH];
    for (ssize_t size; (size = source->read(source, batch, &error)) > 0; fflush(stdout))
        for (ssize_t i = 0; i < size; i++)
            if (shown >> batch[i].type & 1)
                print_event(&source->facts, &batch[i]);
    print_facts(&source->facts);
    int status = live_command_status(source);
    source->close(source);
    return status;
}
