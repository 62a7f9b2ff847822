#include "source/text/prefix.h"

#include "base/idmap.h"
#include "source/common_flags.h"

/* Android puts whole package names, and trace-cmd a buffer's name, before the CPU column. */
#define LAST_CPU_COLUMN 320
#define US_DIGITS 6
#define NS_DIGITS 9

SCAN_INLINE const char *digits_back(const char *start, const char *at)
{
    if (likely(at - start >= 8)) {
        uint64_t others = non_digits(load_word(at - 8));
        if (likely(others))
            return at - __builtin_clzll(others) / 8;
    }
    while (at > start && is_digit(at[-1]))
        at--;
    return at;
}

/* Reads the id that ends at `*at`, and moves to its start. */
SCAN_INLINE bool take_id_back(const char *start, const char **at, int32_t *id)
{
    const char *digits = *at = digits_back(start, *at);
    return take_id(&digits, id);
}

/* `(  300)`, or `(-----)` when the kernel did not know. `*at` is at the closing bracket. */
SCAN_INLINE bool take_tgid_back(const char *start, const char **at, int32_t *pid)
{
    const char *open = *at;
    if (!take_id_back(start, &open, pid) || *pid == 0)
        *pid = ID_UNKNOWN;
    while (open > start && (open[-1] == ' ' || open[-1] == '-'))
        open--;
    if (open == start || open[-1] != '(')
        return false;
    *at = skip_blanks_back(start, open - 1);
    return true;
}

/* perf has `name tid` or `name pid/tid`, with -1 for a thread that has been reaped. */
static bool parse_perf_task(const char *start, const char *at, struct prefix *prefix)
{
    if (at[-1] == '-') {
        prefix->tid = ID_UNKNOWN;
        at--;
    }
    if (at > start && at[-1] == '/') {
        at--;
        if (!take_id_back(start, &at, &prefix->pid))
            return false;
        if (at > start && at[-1] == '-') {
            prefix->pid = ID_UNKNOWN;
            at--;
        }
    }
    prefix->from_perf = true;
    prefix->task = (struct span){start, skip_blanks_back(start, at)};
    return prefix->task.end < at;
}

/* Backwards from the CPU column, since the name may hold anything. */
SCAN_INLINE bool parse_task(const char *start, const char *bracket, struct prefix *prefix)
{
    const char *at = skip_blanks_back(start, bracket);
    if (at == bracket || at == start)
        return false;
    prefix->pid = ID_UNKNOWN;
    if (at[-1] == ')') {
        at--;
        if (!take_tgid_back(start, &at, &prefix->pid))
            return false;
    }
    if (!take_id_back(start, &at, &prefix->tid) || at == start)
        return false;
    if (at[-1] != '-' || prefix->from_perf)
        return parse_perf_task(start, at, prefix);
    prefix->task = (struct span){start, at - 1};
    return true;
}

/* The third flag, or the fourth where PREEMPT_RT has put one of its own before it. */
SCAN_INLINE uint8_t context_of(const char *flags)
{
    static const uint8_t contexts[256] = {
        ['s'] = CONTEXT_SOFTIRQ, ['h'] = CONTEXT_HARDIRQ, ['H'] = CONTEXT_HARDIRQ,
        ['z'] = CONTEXT_NMI,     ['Z'] = CONTEXT_NMI,
    };
    int context = contexts[(uint8_t)flags[2]] | contexts[(uint8_t)flags[3]];
    return (uint8_t)MIN(MAX(context, CONTEXT_TASK), CONTEXT_NMI);
}

SCAN_INLINE bool take_time(const char **at, struct prefix *prefix)
{
    static const uint32_t unit_ns[] = {0,     100000000, 10000000, 1000000, 100000,
                                       10000, 1000,      100,      10,      1};
    uint64_t whole, fraction;
    if (!take_count(at, TIME_MAX, &whole))
        return false;
    prefix->unitless_time = !take(at, ".");
    if (prefix->unitless_time) {
        prefix->time_ns = (int64_t)whole;
        return take(at, ":");
    }
    const char *point = *at;
    if (likely(leading_digits(point, &fraction) == US_DIGITS && point[US_DIGITS] == ':' &&
               whole < TIME_MAX / NS_PER_S)) {
        prefix->time_ns = (int64_t)(whole * NS_PER_S + fraction * NS_PER_US);
        *at = point + US_DIGITS + 1;
        return true;
    }
    if (whole >= TIME_MAX / NS_PER_S || !take_count(at, NS_PER_S, &fraction) ||
        *at - point > NS_DIGITS)
        return false;
    prefix->time_ns = (int64_t)(whole * NS_PER_S + fraction * unit_ns[*at - point]);
    return take(at, ":");
}

/* sched_switch, sched_waking and sched_wakeup are equally long, which saves looking for the end. */
SCAN_INLINE bool take_busiest_event(const char *at, struct prefix *prefix)
{
    const char *name = at + 1, *end = name + strlen("sched_switch");
    prefix->event = (struct span){name, end};
    prefix->fields = end + 2;
    unsigned breaks = window_of(name, ' ') | window_of(name, '\n') | window_of(name, ':');
    return take(&at, " sched_") && take(&end, ": ") &&
           first_bit(breaks) == span_size(prefix->event);
}

SCAN_INLINE void parse_event_name(const char *at, struct prefix *prefix)
{
    prefix->from_perf = false;
    if (likely(take_busiest_event(at, prefix)))
        return;
    at = skip_blanks(at);
    const char *end = word_end(at);
    /* perf's period column, or the `(+8406)` of `trace-cmd report --ts-diff`. */
    if (unlikely((is_digit(*at) && is_digit(end[-1])) || (at[0] == '(' && at[1] == '+'))) {
        at = skip_blanks(end);
        end = word_end(at);
    }
    if (unlikely(end == at || end[-1] != ':')) {
        prefix->event = (struct span){at, at};
        prefix->fields = at;
        return;
    }
    const char *colon = at + first_bit(window_of(at, ':') | 1U << WINDOW_SIZE);
    if (colon < end - 1 && *colon == ':') {
        prefix->from_perf = true;
        at = colon + 1;
    }
    prefix->event = (struct span){at, end - 1};
    prefix->fields = end + (*end == ' ');
}

/* `trace-cmd report -R` prints the flags as a number, with no blank before it. */
static const char *after_raw_flags(const char *at, struct prefix *prefix)
{
    uint64_t flags;
    if (!take(&at, "]-") || !take_hex(&at, &flags) || !is_blank(*at))
        return NULL;
    prefix->context = context_of_common_flags(flags);
    return at;
}

SCAN_INLINE bool parse_around(const char *start, const char *bracket, struct prefix *prefix)
{
    const char *at = bracket + 1;
    if (!take_three_digits(&at, &prefix->cpu) &&
        (!take_count(&at, INT32_MAX, &prefix->cpu) || at - bracket < 4))
        return false;
    prefix->context = CONTEXT_UNKNOWN;
    if (unlikely(!take(&at, "] ")) && !take(&at, "]\t") && !(at = after_raw_flags(at, prefix)))
        return false;
    if (is_blank(*at))
        at = skip_blanks(at);
    if (!is_digit(*at)) {
        /* There are four or more. trace-cmd has five, and lets a long time run into them. */
        if (word_end(at) - at < 4)
            return false;
        prefix->context = context_of(at);
        const char *flags = at;
        at = likely(at[5] == ' ' && at[4] > ' ') ? at + 5 : word_end(at);
        if (unlikely(at[-1] == ':'))
            at = flags + 5;
        at = skip_blanks(at);
    }
    if (!take_time(&at, prefix))
        return false;
    parse_event_name(at, prefix);
    /* What would fit in a thread's name, with the `-1 ` before it, may be just that. */
    const char *end = span_size(prefix->event) ? prefix->event.end + 1 : at;
    return end - bracket + 3 > LONGEST_COMM && parse_task(start, bracket, prefix);
}

bool prefix_parse(struct span text, struct prefix *prefix)
{
    const char *last = text.start + MIN(span_size(text), LAST_CPU_COLUMN);
    for (const char *at = text.start; at < last; at += WINDOW_SIZE) {
        unsigned line_ends = window_of(at, '\n');
        unsigned brackets = window_of(at, '[') & (line_ends ^ (line_ends - 1));
        for (; brackets; brackets &= brackets - 1)
            if (likely(parse_around(text.start, at + first_bit(brackets), prefix)))
                /* A line that was commented out has too long a name. */
                return *text.start != '#' || span_size(prefix->task) <= LONGEST_COMM;
        if (line_ends)
            break;
    }
    return false;
}

bool prefix_comm(const struct prefix *prefix, struct comm *comm)
{
    struct span name = prefix->task;
    name.start = skip_blanks(name.end - MIN(span_size(name), LONGEST_COMM));
    if (name.start >= name.end)
        return false;
    copy_comm(comm, name.start, span_size(name));
    /* `<...>`, `<idle>` and `<311>`, or perf's `:311`. */
    return *name.start == '<' ? name.end[-1] != '>' : *name.start != ':';
}

uint64_t prefix_instance(const struct prefix *prefix)
{
    if (span_size(prefix->task) <= LONGEST_COMM + 1)
        return 0;
    const char *start = skip_blanks(prefix->task.start), *end = word_end(start);
    bool named = end > start && end[-1] == ':' && end < prefix->task.end - LONGEST_COMM;
    return named ? hash_bytes(start, (size_t)(end - start)) : 0;
}
