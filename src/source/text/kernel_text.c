#include "source/text/kernel_text.h"

#include <inttypes.h>

#include "source/text/reader.h"
#include "source/text/state.h"

/* A cut `next_prio=1`, `=10` or `=13` looks whole. */
#define LAST_DOUBTFUL_PRIO 13
/* An event from a slow pipe is held for this long at least, and for twice as long at most. */
#define HOLD_NS (500 * NS_PER_MS)
/* Fewer steps back in time than this may be skew, however short the text. */
#define LEAST_DISORDER 32

SCAN_INLINE struct event *next_event(const struct reader *reader)
{
    return backlog_at(&reader->backlog, reader->backlog.end);
}

static void send_clock(struct reader *reader)
{
    *next_event(reader) = (struct event){
        .time_ns = MAX(reader->last_ns, reader->order.newest_ns),
        .type = EVENT_CLOCK,
        .cpu = (uint16_t)reader->last_cpu,
        .tid = ID_UNKNOWN,
    };
    reader->backlog.end++;
    reader->last_line_sent = true;
}

static void settle_dialect(struct reader *reader, const struct prefix *prefix)
{
    const char **format = &reader->source.facts.format;
    if (prefix->from_perf) {
        reader->dialect = DIALECT_PERF;
        *format = "perf-script";
    } else if (reader->has_cpus_header || prefix->fields[0] == ' ') {
        reader->dialect = DIALECT_TRACE_CMD;
        *format = "trace-cmd-report";
    } else {
        reader->dialect = DIALECT_FTRACE;
    }
    if (reader->is_html)
        *format = "systrace-html";
}

/* Drops what an event took from the ids at the start of its line. */
static void forget_leading_ids(struct event *event)
{
    if (event->type == EVENT_SWITCH) {
        event->switched.prev_pid = ID_UNKNOWN;
    } else if (event->type >= EVENT_WAKING && event->type <= EVENT_WAKEUP_NEW) {
        event->wake.current_tid = event->wake.current_pid = ID_UNKNOWN;
        event->flags &= (uint8_t)~EVENT_OTHER_NAMED;
    } else if (event->type == EVENT_FORK &&
               (event->fork.is_thread || event->fork.pid != ID_UNKNOWN)) {
        /* Only task_newtask says either, and it has no field for the parent. */
        event->fork.parent_tid = ID_UNKNOWN;
        event->fork.pid = event->fork.is_thread ? ID_UNKNOWN : event->tid;
    } else if (event->type == EVENT_BOOST) {
        event->boost.donor_tid = ID_UNKNOWN;
    }
}

static void mend_state(struct event *event)
{
    if (event->type == EVENT_SWITCH)
        event->switched.prev_state = state_from_old_plugin(event->switched.prev_state);
}

static void mend_backlog(struct reader *reader, void (*mend)(struct event *))
{
    for (uint64_t number = reader->backlog.first; number < reader->backlog.end; number++)
        mend(backlog_at(&reader->backlog, number));
}

/* A switch can show that this line and those before it meant something else. */
SCAN_INLINE void learn_from_switch(struct reader *reader, const struct line *line,
                                   struct event *event)
{
    int32_t leading_tid = line->prefix.tid;
    if (line->prefix.from_perf && leading_tid != event->tid && leading_tid != ID_UNKNOWN) {
        reader->foreign_tids = true;
        mend_backlog(reader, forget_leading_ids);
    }
    if (!line->plugin_layout)
        return;
    if (event->switched.prev_state == 'W' && !reader->old_plugin) {
        reader->old_plugin = true;
        mend_backlog(reader, mend_state);
    }
    if (reader->old_plugin)
        mend_state(event);
}

/* An event that was enabled in two of trace-cmd's buffers is printed twice. */
static bool repeats_other_buffer(struct reader *reader, enum line_kind kind,
                                 const struct prefix *prefix)
{
    uint64_t instance = prefix_instance(prefix);
    if (!reader->owners[kind].known) {
        reader->owners[kind].known = true;
        reader->owners[kind].instance = instance;
    }
    return reader->owners[kind].instance != instance;
}

/* With nothing after its last number, that may lack digits. */
static void doubt_last_field(struct reader *reader, const char *end, struct event *event)
{
    if (event->type == EVENT_SWITCH) {
        int16_t *prio = &event->switched.next_prio;
        if (is_digit(end[-1]) && (*prio == 1 || (*prio >= 10 && *prio <= LAST_DOUBTFUL_PRIO)))
            *prio = PRIO_UNKNOWN;
    } else if (event->type >= EVENT_WAKING && event->type <= EVENT_WAKEUP_NEW) {
        if (is_digit(end[-1]) && !(is_digit(end[-2]) && is_digit(end[-3]))) {
            event->wake.target_cpu = CPU_UNKNOWN;
            note_cut_line(&reader->source.facts, &reader->lines);
        }
    } else if (event->type == EVENT_FORK || event->type == EVENT_EXEC) {
        event->type = EVENT_CLOCK;
    }
}

static void reject_line(struct reader *reader, enum line_kind kind, const struct prefix *prefix)
{
    if (lines_unterminated(&reader->lines, prefix->fields)) {
        note_cut_line(&reader->source.facts, &reader->lines);
        return;
    }
    bad_lines_add(&reader->bad, &reader->lines);
    if (kind >= LINE_RENAME)
        return;
    backlog_add_gap(&reader->backlog, reader->backlog.end, reader->last_cpu, reader->last_ns, 0);
    send_clock(reader);
}

/* Where a newline was lost, another event follows on the same line. */
static void check_rest_of_line(struct reader *reader, const char *end, struct event *event)
{
    if (end == reader->lines.text.end) {
        doubt_last_field(reader, end, event);
    } else if (mentions_scheduler_event((struct span){end, end + strcspn(end, "\n")})) {
        bad_lines_add(&reader->bad, &reader->lines);
        reader->after_bad_line = true;
    }
}

/* Returns where its fields end. */
SCAN_INLINE const char *read_fields(struct reader *reader, enum line_kind kind, struct line *line)
{
    struct event *event = next_event(reader);
    const char *end = fields_parse(kind, line, event);
    if (unlikely(!end)) {
        reject_line(reader, kind, &line->prefix);
        return line->prefix.fields;
    }
    if (likely(reader->last_ns >= reader->order.newest_ns)) {
        reader->order.newest_ns = reader->last_ns;
    } else if (comes_too_late(reader)) {
        reader->lines.number += line->newlines_in_names;
        return end;
    }
    event->time_ns = reader->last_ns;
    event->cpu = (uint16_t)reader->last_cpu;
    if (unlikely(*end != '\n' && *end != '\r') && (kind <= LINE_MIGRATE || end == line->buffer_end))
        check_rest_of_line(reader, end, event);
    if (kind == LINE_SWITCH)
        learn_from_switch(reader, line, event);
    reader->lines.number += line->newlines_in_names;
    reader->backlog.end++;
    reader->last_line_sent = event->type < EVENT_FIRST_DESCRIPTION;
    return end;
}

/* What any event line tells, whether or not we know its event. */
SCAN_INLINE void pass_time(struct reader *reader, const struct prefix *prefix)
{
    bool may_end_gap =
        reader->losses.count || reader->after_bad_line || !reader->cpus[prefix->cpu].heard_until;
    reader->last_ns = prefix->time_ns;
    reader->last_cpu = (unsigned)prefix->cpu;
    reader->last_line_sent = false;
    if (unlikely(may_end_gap)) {
        if (!reader->event_lines)
            settle_dialect(reader, prefix);
        if (reader->source.facts.some_cpus_missing)
            cpu_mask_add(&reader->source.facts.recorded_cpus, reader->last_cpu);
        place_gaps(reader);
        send_clock(reader);
    }
    reader->event_lines++;
}

SCAN_INLINE bool is_wanted(struct reader *reader, enum line_kind kind, const struct prefix *prefix)
{
    if (kind == LINE_OTHER || (kind >= LINE_FIRST_IRQ && !(reader->wants & WANT_IRQS)))
        return false;
    if (unlikely(kind >= LINE_MIGRATE)) {
        reader->source.facts.observes_migrations |= kind == LINE_MIGRATE;
        reader->source.facts.observes_irqs |= kind >= LINE_FIRST_IRQ;
    }
    return reader->dialect != DIALECT_TRACE_CMD || !repeats_other_buffer(reader, kind, prefix);
}

/* `number` is that of the event which this line added, if it added one. */
static void expect_stack(struct reader *reader, const struct prefix *prefix, uint64_t number)
{
    bool takes_stack = reader->backlog.end > number &&
                       backlog_at(&reader->backlog, number)->type <= EVENT_WAKEUP_NEW;
    reader->cpus[prefix->cpu].stack_owner = takes_stack ? number + 1 : 0;
    if (prefix->from_perf)
        reader->frames_owner = reader->cpus[prefix->cpu].stack_owner;
}

/* Returns how far the line has been read. */
SCAN_INLINE const char *read_event(struct reader *reader, struct line *line)
{
    struct prefix *prefix = &line->prefix;
    const char *end = prefix->fields;
    enum line_kind kind = line_kind_of(prefix);
    reader->frames_owner = 0;
    /* systrace's closing line is on no clock. */
    if (kind == LINE_OTHER && !prefix->time_ns)
        return end;
    if (kind == LINE_OTHER)
        read_other_event(reader, prefix);
    if (unlikely(prefix->unitless_time))
        bare_clock_add(&reader->bare_clock, kind, prefix);
    if (unlikely(reader->foreign_tids))
        prefix->tid = prefix->pid = ID_UNKNOWN;
    pass_time(reader, prefix);

    uint64_t number = reader->backlog.end;
    if (is_wanted(reader, kind, prefix))
        end = read_fields(reader, kind, line);
    reader->cpus[prefix->cpu].heard_until = reader->backlog.end;
    if (reader->wants & WANT_STACKS)
        expect_stack(reader, prefix, number);
    return end;
}

static void finish(struct reader *reader)
{
    struct trace_facts *facts = &reader->source.facts;
    reader->ended = true;
    if (reader->frames.list.count)
        attach_frames(reader);
    if (reader->event_lines) {
        bool has_gap = reader->losses.count || reader->after_bad_line;
        place_gaps(reader);
        if (has_gap || !reader->last_line_sent)
            send_clock(reader);
    }
    if (reader->is_html && !reader->outside_data && !facts->truncated) {
        facts->truncated = true;
        facts_note(facts, "the page is cut short in its trace data");
    }
    if (reader->order.late)
        facts_note(facts,
                   "events that lie too far out of time order count as lost: %" PRIu64
                   ", the first in line %" PRIu64,
                   reader->order.late, reader->order.first_late_line);
    note_text_faults(facts, &reader->bad, &reader->lines);
}

/* Fetches more lines, unless the pipe is so slow that some events have become due. */
static bool has_events_due(struct reader *reader)
{
    /* These are not live, and are judged by the first full backlog. */
    if (reader->overwritten || reader->bare_clock.lines)
        return false;
    do {
        int64_t now_ns = monotonic_now_ns();
        if (now_ns >= reader->next_due_ns && lines_stalled(&reader->lines)) {
            reader->due = reader->next_due;
            reader->next_due = reader->backlog.end;
            reader->next_due_ns = now_ns + HOLD_NS;
        }
        if (reader->frames.list.count && reader->frames_owner &&
            reader->frames_owner <= reader->due)
            attach_frames(reader);
        if (reader->due > reader->backlog.first)
            return true;
        lines_refill_by(&reader->lines, reader->next_due_ns);
    } while (lines_stalled(&reader->lines) && lines_run_low(&reader->lines));
    return false;
}

static bool fill_backlog(struct reader *reader, struct error *error)
{
    struct lines *lines = &reader->lines;
    while (!reader->ended && !backlog_is_full(&reader->backlog)) {
        if (lines_run_low(lines) && has_events_due(reader))
            break;
        if (unlikely(!lines_ready(lines))) {
            finish(reader);
            break;
        }
        struct line line;
        line.buffer_end = lines->text.end;
        line.newlines_in_names = 0;
        if (reader->outside_data || !prefix_parse(lines->text, &line.prefix)) {
            read_between_events(reader);
            continue;
        }
        if (unlikely(line.prefix.cpu >= CPU_LIMIT))
            return fail(error, "line %" PRIu64 " names CPU %" PRIu64 ", over the limit of %d CPUs",
                        lines->number, line.prefix.cpu, CPU_LIMIT);
        if (unlikely(reader->frames.list.count))
            attach_frames(reader);
        lines_skip(lines, read_event(reader, &line));
    }
    return true;
}

static bool check_has_events(const struct reader *reader, struct error *error)
{
    const char *damage = input_damage(reader->lines.input);
    if (reader->event_lines)
        return true;
    if (damage)
        return fail(error, "%s", damage);
    if (reader->bad.count)
        return fail(error,
                    "its scheduler events are not in the default layout, with task, [CPU], time "
                    "and event (the latency format is not read); line %" PRIu64 " is: %s",
                    reader->bad.first_number, reader->bad.first);
    if (reader->is_html)
        return fail(error, "no scheduler events: it is an HTML page with no systrace data in it");
    if (reader->advice)
        return fail(error, "no scheduler events: %s", reader->advice);
    return fail(error, "not a trace: no line of this text is an event from ftrace, trace-cmd "
                       "report, perf script or btrace");
}

static bool check_order(const struct reader *reader, struct error *error)
{
    const struct order_watch *order = &reader->order;
    if (order->back_steps < LEAST_DISORDER ||
        order->back_steps < (reader->backlog.end + order->late) / 2)
        return true;
    return fail(error,
                "most of its events are out of time order, from line %" PRIu64
                " on; give all CPUs in one merged listing, and print it without perf's "
                "--deltatime or --show-round-events",
                order->first_line);
}

static ssize_t read_events(struct source *source, struct event *batch, struct error *error)
{
    struct reader *reader = (struct reader *)source;
    struct backlog *backlog = &reader->backlog;
    if (reader->due <= backlog->first && !fill_backlog(reader, error))
        return -1;
    return (ssize_t)backlog_take(backlog, reader->due > backlog->first ? reader->due : backlog->end,
                                 batch);
}

static void close_reader(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    backlog_free(&reader->backlog);
    frames_free(&reader->frames);
    free(reader->losses.items);
    facts_free(&source->facts);
    free(reader);
}

struct source *kernel_text_open(struct input *input, const struct read_options *options,
                                struct error *error)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->source.read = read_events;
    reader->source.close = close_reader;
    reader->wants = options->wants;
    facts_init(&reader->source.facts, "ftrace-text");
    lines_start(&reader->lines, input);
    backlog_init(&reader->backlog);
    if (fill_backlog(reader, error) && check_has_events(reader, error) &&
        bare_clock_check(&reader->bare_clock, reader->dialect == DIALECT_TRACE_CMD,
                         &reader->source.facts, error) &&
        check_order(reader, error)) {
        find_recorded_cpus(reader);
        return &reader->source;
    }
    close_reader(&reader->source);
    return NULL;
}
