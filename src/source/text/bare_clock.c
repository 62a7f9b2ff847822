#include "source/text/bare_clock.h"

/* Shorter ones are mostly the cost of tracing. */
#define LEAST_RUNTIME_NS 100000
#define ENOUGH_RUNTIMES 8

/* sched_stat_runtime gives, in nanoseconds, about the time since its CPU's previous one. */
static void compare_runtime(struct bare_clock *clock, const struct prefix *prefix, int64_t elapsed)
{
    const char *at = span_find(
        (struct span){prefix->fields, prefix->fields + strcspn(prefix->fields, "\n")}, " runtime=");
    uint64_t runtime_ns;
    if (!at || !take(&at, " runtime=") || !take_count(&at, TIME_MAX, &runtime_ns) ||
        runtime_ns < LEAST_RUNTIME_NS)
        return;
    double ratio = (double)elapsed / (double)runtime_ns;
    clock->runtimes++;
    clock->matching_runtimes += ratio > 0.95 && ratio < 1.05;
}

void bare_clock_add(struct bare_clock *clock, enum line_kind kind, const struct prefix *prefix)
{
    clock->lines++;
    clock->unit_steps += prefix->time_ns - clock->last <= 1;
    clock->last = prefix->time_ns;
    bool is_runtime = span_is(prefix->event, "sched_stat_runtime");
    int64_t *accounted = &clock->accounted[prefix->cpu];
    if (is_runtime && *accounted)
        compare_runtime(clock, prefix, prefix->time_ns - *accounted);
    if (is_runtime || kind == LINE_SWITCH)
        *accounted = prefix->time_ns;
}

bool bare_clock_check(const struct bare_clock *clock, bool from_trace_cmd,
                      struct trace_facts *facts, struct error *error)
{
    if (!clock->lines)
        return true;
    bool has_runtimes = clock->runtimes >= ENOUGH_RUNTIMES;
    if (!from_trace_cmd || clock->unit_steps > clock->lines / 2 ||
        (has_runtimes && clock->matching_runtimes < clock->runtimes / 4))
        return fail(error, "its clock (counter, uptime or x86-tsc) does not count nanoseconds; "
                           "record with the local, mono or boot clock");
    if (!has_runtimes)
        facts_note(
            facts,
            "trace-cmd printed times without a unit; they are taken as nanoseconds, which is right "
            "for the boot clock but not for x86-tsc: give the trace.dat to be sure, or for x86-tsc "
            "the output of `trace-cmd report -t --ts2secs HZ`");
    return true;
}
