/* Lists a trace's scheduler events as its reader gives them: time, CPU, type, tid and detail. */

#include <inttypes.h>
#include <stdio.h>

#include "support/read_trace.h"

static void print_event(const struct event *event)
{
    static const char *const names[EVENT_FIRST_DESCRIPTION] = {
        [EVENT_SWITCH] = "switch",  [EVENT_WAKING] = "waking", [EVENT_WAKEUP] = "wakeup",
        [EVENT_WAKEUP_NEW] = "new", [EVENT_LOST] = "lost",     [EVENT_MIGRATE] = "migrate",
        [EVENT_BOOST] = "boost",
    };
    if (event->type >= COUNT_OF(names) || !names[event->type])
        return;
    printf("%" PRId64 " %d %s %d", event->time_ns, event->cpu, names[event->type], event->tid);
    if (event->type == EVENT_SWITCH)
        printf(" %d %c", event->switched.next_tid, event->switched.prev_state);
    else if (event->type == EVENT_MIGRATE)
        printf(" %d", event->migrate.to_cpu);
    else if (event->type == EVENT_BOOST)
        printf(" %d %d %d", event->boost.old_prio, event->boost.new_prio, event->boost.donor_tid);
    else if (event->type == EVENT_LOST)
        printf(" %" PRId64, event->lost.until_ns);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: events FILE\n", stderr), 2;
    struct error error;
    struct input *input = input_open(argv[1], &error);
    if (!input)
        return fprintf(stderr, "events: %s\n", error.message), 1;
    struct read_trace *trace = read_trace(input, WANT_WAKEUPS);
    for (size_t i = 0; i < trace->events.count; i++)
        print_event(&trace->events.items[i]);
    bool failed = trace->failed;
    if (failed)
        fprintf(stderr, "events: %s\n", trace->error.message);
    read_trace_free(trace);
    return failed;
}
