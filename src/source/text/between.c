#include "base/idmap.h"
#include "source/text/reader.h"
#include "source/text/remarks.h"

/* The CPUs' clocks may differ by this much. */
#define CLOCK_SLIP_NS NS_PER_MS
/* One could be a thread that was woken before it had left its CPU. */
#define LEAST_UNSEEN_RUNS 2

static void add_loss(struct reader *reader, uint64_t cpu, uint64_t count)
{
    if (reader->losses.count < CPU_LIMIT)
        *ARRAY_PUSH(reader->losses) = (struct pending_loss){(unsigned)cpu, count};
    else
        reader->source.facts.unplaced_lost_events += count;
}

void place_gaps(struct reader *reader)
{
    struct backlog *backlog = &reader->backlog;
    unsigned cpu = reader->last_cpu;
    for (size_t i = 0; i < reader->losses.count; i++) {
        struct pending_loss loss = reader->losses.items[i];
        backlog_add_gap(backlog, reader->cpus[loss.cpu].heard_until, loss.cpu, reader->last_ns,
                        loss.count);
    }
    if (reader->overwritten && !reader->cpus[cpu].heard_until && reader->event_lines)
        backlog_add_gap(backlog, 0, cpu, reader->last_ns, 0);
    if (reader->after_bad_line && reader->event_lines)
        backlog_add_gap(backlog, backlog->end, cpu, reader->last_ns, 0);
    reader->losses.count = 0;
    reader->after_bad_line = false;
}

bool comes_too_late(struct reader *reader)
{
    struct order_watch *order = &reader->order;
    if (!order->back_steps++)
        order->first_line = reader->lines.number;
    if (order->newest_ns - reader->last_ns <= CLOCK_SLIP_NS)
        return false;
    if (!order->late++)
        order->first_late_line = reader->lines.number;
    reader->source.facts.unplaced_lost_events++;
    if (order->gap_end_ns != order->newest_ns)
        backlog_add_gap(&reader->backlog, backlog_first_after(&reader->backlog, reader->last_ns),
                        reader->last_cpu, order->newest_ns, 0);
    order->gap_end_ns = order->newest_ns;
    return true;
}

/*
 * A CPU with no line may be idle, or held by a spinner. But a thread that is woken twice on it, and
 * runs nowhere else meanwhile, must have run there.
 */
static unsigned count_unseen_runs(const struct reader *reader)
{
    struct idmap wakes = {0}; /* by tid, the event that woke it on a silent CPU */
    unsigned count = 0;
    const struct backlog *backlog = &reader->backlog;
    for (uint64_t number = backlog->first; number < backlog->end; number++) {
        struct event *event = backlog_at(backlog, number);
        if (event->type == EVENT_SWITCH && wakes.count)
            idmap_remove(&wakes, (uint32_t)event->switched.next_tid);
        if ((event->type != EVENT_WAKING && event->type != EVENT_WAKEUP) ||
            (event->flags & EVENT_WAKE_FAILED) || event->wake.target_cpu == CPU_UNKNOWN ||
            reader->cpus[event->wake.target_cpu].heard_until)
            continue;
        const struct event *before = idmap_get(&wakes, (uint32_t)event->tid);
        if (before)
            count += before->type == event->type;
        else
            idmap_put(&wakes, (uint32_t)event->tid, event);
    }
    idmap_free(&wakes, NULL);
    return count;
}

void find_recorded_cpus(struct reader *reader)
{
    struct trace_facts *facts = &reader->source.facts;
    /* A gap explains a silent CPU just as well. */
    if (reader->overwritten || reader->backlog.gaps.heads.count ||
        count_unseen_runs(reader) < LEAST_UNSEEN_RUNS)
        return;
    facts->some_cpus_missing = true;
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
        if (reader->cpus[cpu].heard_until)
            cpu_mask_add(&facts->recorded_cpus, cpu);
}

void attach_frames(struct reader *reader)
{
    uint32_t stack = frames_finish(&reader->frames, reader->source.facts.stacks);
    if (reader->frames_owner <= reader->backlog.first)
        return;
    struct event *event = backlog_at(&reader->backlog, reader->frames_owner - 1);
    if (event->type == EVENT_SWITCH)
        event->switched.stack = stack;
    else
        event->wake.stack = stack;
}

void read_other_event(struct reader *reader, const struct prefix *prefix)
{
    /* It is a third of what `perf sched record` writes, and the only other whose end is known. */
    if (unlikely(reader->lines.input_ended) && span_is(prefix->event, "sched_stat_runtime") &&
        lines_unterminated(&reader->lines, prefix->event.end) &&
        !span_ends_with(lines_current(&reader->lines), "[ns]"))
        note_cut_line(&reader->source.facts, &reader->lines);
    if (span_size(prefix->event) && !span_is(prefix->event, "kernel_stack"))
        return;
    const char *at = skip_blanks(prefix->fields);
    uint64_t count;
    if (take(&at, "<stack trace"))
        reader->frames_owner = reader->cpus[prefix->cpu].stack_owner;
    else if (take(&at, "PERF_RECORD_LOST lost ") && take_count(&at, UINT32_MAX, &count))
        add_loss(reader, prefix->cpu, count);
    else if (reader->lines.input_ended && word_end(at) == reader->lines.text.end)
        note_cut_line(&reader->source.facts, &reader->lines);
}

/* Its two-byte header is a multiple of 31. */
static bool is_zlib(const char *at)
{
    return at[0] == 0x78 && !(at[1] & 0x20) && (0x7800 + (uint8_t)at[1]) % 31 == 0;
}

static void read_header(struct reader *reader, struct remark remark, struct span line)
{
    struct trace_facts *facts = &reader->source.facts;
    if (remark.type == REMARK_CPU_COUNT) {
        facts->cpu_count = (unsigned)remark.cpu;
        reader->has_cpus_header = *line.start != '#';
    } else if (remark.type == REMARK_HTML) {
        reader->is_html = reader->outside_data = true;
    } else if (!reader->is_html) {
        const char *advice = other_text_advice(line);
        reader->advice = advice ? advice : reader->advice;
    }
}

static void read_remark(struct reader *reader, struct remark remark, struct span line)
{
    struct trace_facts *facts = &reader->source.facts;
    switch (remark.type) {
    case REMARK_LOST:
        add_loss(reader, remark.cpu, remark.count);
        break;
    case REMARK_BUFFER_STARTED:
        reader->overwritten = true;
        break;
    case REMARK_ENTRIES:
        facts->cpu_count = (unsigned)remark.cpu;
        facts->unplaced_lost_events += remark.count;
        reader->overwritten |= remark.count > 0;
        break;
    case REMARK_PERF_LOST:
        facts_note(facts, "perf lost events, and its text shows where only with `perf script "
                          "--show-lost-events`");
        break;
    case REMARK_DATA_ENDS:
        reader->outside_data = reader->is_html;
        /* fall through */
    default:
        if (!reader->event_lines)
            read_header(reader, remark, line);
    }
}

static void read_loose_line(struct reader *reader, struct remark remark, struct span line)
{
    bool comment = *line.start == '#';
    if (remark.type == REMARK_NONE && !comment) {
        if (reader->event_lines && lines_unterminated(&reader->lines, line.start)) {
            if (!is_shell_prompt(line))
                note_cut_line(&reader->source.facts, &reader->lines);
            return;
        }
        if (mentions_scheduler_event(line)) {
            bad_lines_add(&reader->bad, &reader->lines);
            reader->after_bad_line = true;
        }
    }
    read_remark(reader, remark, line);
}

/* perf's frames are most of a text with callchains, so unwanted ones are not looked into. */
static bool read_frame(struct reader *reader, struct span line)
{
    if (reader->frames_owner && frames_add_line(&reader->frames, line))
        return true;
    return reader->dialect == DIALECT_PERF && *line.start == '\t';
}

void read_between_events(struct reader *reader)
{
    struct lines *lines = &reader->lines;
    struct span line = lines_current(lines);
    struct remark remark = {REMARK_NONE};
    if (span_size(line) && !read_frame(reader, line)) {
        remark = remark_parse(line);
        if (reader->outside_data)
            reader->outside_data = remark.type != REMARK_DATA_BEGINS;
        else
            read_loose_line(reader, remark, line);
    }
    lines_skip(lines, line.end);
    if (remark.type == REMARK_ATRACE && !reader->event_lines && !reader->inflating &&
        lines_ready(lines) && is_zlib(lines->text.start)) {
        lines_inflate_rest(lines);
        reader->inflating = true;
    }
}
