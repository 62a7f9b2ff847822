#include "render/export/ftrace_writer.h"

#include "render/export/bundle.h"
#include "render/export/ftrace_message.h"
#include "render/export/protobuf.h"
#include "source/perfetto/states.h"

/* In all CPUs' bundles together. */
#define MOST_HELD_EVENTS 65536
#define FEWEST_BUNDLE_EVENTS 16
#define MENTION_SLOTS 256

/* The order in which a reader takes one bundle's events when their times are equal. */
enum form {
    FORM_MESSAGE,
    FORM_COMPACT_WAKING,
    FORM_COMPACT_SWITCH,
    /* Perfetto itself takes the compact ones first, so none may tie with a switch or a birth. */
    FORM_NONE_MAY_FOLLOW,
};

struct cpu_writer {
    struct bundle bundle;
    size_t event_count;
    int64_t last_ns;
    enum form last_form;
    int32_t current_tid;
    struct comm current_comm;
    unsigned open_irq;
    int64_t gap_end_ns; /* of a gap whose end is not written yet, or TIME_UNKNOWN */
    uint64_t lost_events;
};

struct ftrace_writer {
    const struct engine *engine;
    struct out *out;
    ARRAY(struct cpu_writer) cpus;
    size_t bundle_events;
    int64_t last_ns;
    /* The last event to name a thread, by tid. Sharing a slot costs only a shorter bundle. */
    struct mention {
        int64_t time_ns;
        unsigned cpu;
    } mentions[MENTION_SLOTS];
};

struct ftrace_writer *ftrace_writer_new(const struct engine *engine, struct out *out)
{
    struct ftrace_writer *writer = xcalloc(1, sizeof *writer);
    writer->engine = engine;
    writer->out = out;
    writer->last_ns = TIME_UNKNOWN;
    return writer;
}

void ftrace_writer_free(struct ftrace_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->cpus.count; i++)
        bundle_free(&writer->cpus.items[i].bundle);
    free(writer->cpus.items);
    free(writer);
}

static void add_cpu_writers(struct ftrace_writer *writer, unsigned highest)
{
    while (writer->cpus.count <= highest)
        *ARRAY_PUSH(writer->cpus) =
            (struct cpu_writer){.current_tid = ID_UNKNOWN, .gap_end_ns = TIME_UNKNOWN};
    writer->bundle_events =
        MIN(MOST_COMPACT_ROWS, MAX(FEWEST_BUNDLE_EVENTS, MOST_HELD_EVENTS / writer->cpus.count));
}

static inline struct cpu_writer *cpu_writer_at(struct ftrace_writer *writer, unsigned cpu)
{
    if (unlikely(cpu >= writer->cpus.count))
        add_cpu_writers(writer, cpu);
    return &writer->cpus.items[cpu];
}

static void end_bundle(struct ftrace_writer *writer, unsigned cpu)
{
    bundle_write(&writer->cpus.items[cpu].bundle, cpu, writer->out);
    writer->cpus.items[cpu].event_count = 0;
}

/*
 * Text traces count in microseconds, so events often share a time. Readers then go by the order of
 * the file: when two CPUs name a thread at once, the first one's bundle has to end.
 */
static inline void mention(struct ftrace_writer *writer, int32_t tid, const struct event *event)
{
    struct mention *last = &writer->mentions[(uint32_t)tid % MENTION_SLOTS];
    if (unlikely(last->time_ns == event->time_ns) && last->cpu != event->cpu && tid > IDLE_TID)
        end_bundle(writer, last->cpu);
    if (tid > IDLE_TID)
        *last = (struct mention){event->time_ns, event->cpu};
}

static inline void make_place(struct ftrace_writer *writer, unsigned number, int64_t time_ns,
                              enum form form)
{
    struct cpu_writer *cpu = &writer->cpus.items[number];
    if (unlikely(time_ns < cpu->last_ns + (form < cpu->last_form) ||
                 cpu->event_count >= writer->bundle_events))
        end_bundle(writer, number);
    cpu->event_count++;
    cpu->last_form = form;
    cpu->last_ns = writer->last_ns = time_ns;
}

static uint8_t *message_room(struct bundle *bundle)
{
    ARRAY_RESERVE(bundle->messages, bundle->messages.count + LONGEST_FTRACE_MESSAGE);
    return bundle->messages.items + bundle->messages.count;
}

static uint8_t *place_for_message(struct ftrace_writer *writer, unsigned cpu, int64_t time_ns)
{
    struct bundle *bundle = &cpu_writer_at(writer, cpu)->bundle;
    make_place(writer, cpu, time_ns, FORM_MESSAGE);
    return message_room(bundle);
}

/*
 * A migration or a wakeup often has its waking's time. As a message, that waking can stay ahead of
 * it in the same bundle.
 */
static void expand_last_wakings(struct cpu_writer *cpu, struct ftrace_context *context)
{
    struct bundle *bundle = &cpu->bundle;
    size_t kept = bundle->wakings.count;
    while (kept && bundle->wakings.items[kept - 1].time_ns == cpu->last_ns)
        kept--;
    for (size_t i = kept; i < bundle->wakings.count; i++) {
        const struct compact_row *row = &bundle->wakings.items[i];
        uint64_t flags = bundle->waking_flags.count ? bundle->waking_flags.items[i] : VALUE_ABSENT;
        struct event event = {
            .time_ns = row->time_ns,
            .type = EVENT_WAKING,
            .flags = EVENT_NAMED,
            .tid = row->tid,
            .wake = {.current_tid = ID_UNKNOWN,
                     .prio = row->prio,
                     .target_cpu = (int16_t)row->state_or_target_cpu,
                     .context = context_from(flags),
                     .comm = row->comm},
        };
        uint8_t *at = message_room(bundle);
        bundle->messages.count += (size_t)(put_ftrace_message(at, &event, context) - at);
    }
    bundle->wakings.count = kept;
    bundle->waking_flags.count = MIN(bundle->waking_flags.count, kept);
    cpu->last_form = FORM_MESSAGE;
}

static void add_message(struct ftrace_writer *writer, struct cpu_writer *cpu,
                        const struct event *event)
{
    struct ftrace_context context = {writer->engine, MAX(cpu->current_tid, IDLE_TID),
                                     cpu->open_irq};
    if (cpu->last_form == FORM_COMPACT_WAKING && cpu->last_ns == event->time_ns)
        expand_last_wakings(cpu, &context);
    uint8_t *at = place_for_message(writer, event->cpu, event->time_ns);
    cpu->bundle.messages.count += (size_t)(put_ftrace_message(at, event, &context) - at);
    cpu->open_irq = context.open_irq;
    if (event->type == EVENT_SWITCH || event->type == EVENT_FORK)
        cpu->last_form = FORM_NONE_MAY_FOLLOW;
}

void ftrace_writer_mark(struct ftrace_writer *writer, int64_t time_ns, const char *text)
{
    uint8_t *at = place_for_message(writer, 0, time_ns);
    writer->cpus.items->bundle.messages.count +=
        (size_t)(put_ftrace_marker(at, time_ns, text) - at);
}

static inline bool same_name(const struct comm *a, const struct comm *b)
{
    return likely(memcmp(a, b, sizeof *a) == 0) || strcmp(a->text, b->text) == 0;
}

/* A compact switch says nothing of the thread that leaves, and all of the one that comes. */
static inline bool switch_is_compact(const struct cpu_writer *cpu, const struct event *event)
{
    if (event->tid == ID_UNKNOWN && cpu->current_tid == ID_UNKNOWN)
        return true;
    return (event->tid == cpu->current_tid || event->tid == ID_UNKNOWN) &&
           (!(event->flags & EVENT_NAMED) ||
            same_name(&event->switched.prev_comm, &cpu->current_comm)) &&
           event->flags & EVENT_OTHER_NAMED && event->switched.next_prio != PRIO_UNKNOWN;
}

static inline void add_switch(struct ftrace_writer *writer, struct cpu_writer *cpu,
                              const struct event *given)
{
    struct event named;
    const struct event *event = given;
    const struct thread *next = given->flags & EVENT_OTHER_NAMED
                                    ? NULL
                                    : engine_running(writer->engine, given->cpu)->thread;
    if (next && next->id.tid == given->switched.next_tid) {
        named = *given;
        named.flags |= next->id.named ? EVENT_OTHER_NAMED : 0;
        named.switched.next_comm = next->id.comm;
        event = &named;
    }
    mention(writer, event->tid == ID_UNKNOWN ? cpu->current_tid : event->tid, event);
    mention(writer, event->switched.next_tid, event);
    if (likely(switch_is_compact(cpu, event))) {
        make_place(writer, event->cpu, event->time_ns, FORM_COMPACT_SWITCH);
        *ARRAY_PUSH(cpu->bundle.switches) = (struct compact_row){
            event->time_ns, event->switched.next_tid, event->switched.next_prio,
            states_encode(event), event->switched.next_comm};
    } else {
        add_message(writer, cpu, event);
    }
    cpu->current_tid = event->switched.next_tid;
    cpu->current_comm = event->switched.next_comm;
}

static inline bool waking_is_compact(const struct cpu_writer *cpu, const struct event *event)
{
    return (event->wake.current_tid == cpu->current_tid || event->wake.current_tid == ID_UNKNOWN) &&
           cpu->current_tid != ID_UNKNOWN && event->tid >= IDLE_TID &&
           (event->flags & (EVENT_NAMED | EVENT_WAKE_FAILED)) == EVENT_NAMED &&
           event->wake.prio != PRIO_UNKNOWN && event->wake.target_cpu != CPU_UNKNOWN;
}

static inline void add_waking(struct ftrace_writer *writer, struct cpu_writer *cpu,
                              const struct event *given)
{
    struct event named;
    const struct event *event = given;
    const struct thread *thread =
        given->flags & EVENT_NAMED ? NULL : engine_thread(writer->engine, given->tid);
    if (thread && thread->id.named) {
        named = *given;
        named.flags |= EVENT_NAMED;
        named.wake.comm = thread->id.comm;
        event = &named;
    }
    mention(writer, event->tid, event);
    if (unlikely(!waking_is_compact(cpu, event))) {
        add_message(writer, cpu, event);
        return;
    }
    struct bundle *bundle = &cpu->bundle;
    bool has_flags = event->wake.context != CONTEXT_UNKNOWN;
    if (unlikely(bundle->waking_flags.count != (has_flags ? bundle->wakings.count : 0)))
        end_bundle(writer, event->cpu);
    make_place(writer, event->cpu, event->time_ns, FORM_COMPACT_WAKING);
    *ARRAY_PUSH(bundle->wakings) =
        (struct compact_row){event->time_ns, event->tid, event->wake.prio,
                             (uint16_t)event->wake.target_cpu, event->wake.comm};
    if (has_flags)
        *ARRAY_PUSH(bundle->waking_flags) = common_flags_of(event->wake.context);
}

/* A switch or a wakeup names its thread, so only a running or queued one needs to be told of. */
static void add_name(struct ftrace_writer *writer, const struct event *event)
{
    const struct thread *thread = engine_thread(writer->engine, event->tid);
    if (!thread || thread->cpu == CPU_UNKNOWN || writer->last_ns == TIME_UNKNOWN)
        return;
    struct cpu_writer *cpu = cpu_writer_at(writer, (unsigned)thread->cpu);
    if (cpu->current_tid == event->tid ? same_name(&cpu->current_comm, &event->name.comm)
                                       : thread->state != THREAD_WAITING)
        return;
    struct event timed = *event;
    timed.time_ns = engine_totals(writer->engine)->last_ns;
    timed.cpu = (uint16_t)thread->cpu;
    mention(writer, event->tid, &timed);
    add_message(writer, cpu, &timed);
    if (cpu->current_tid == event->tid)
        cpu->current_comm = event->name.comm;
}

static void end_gap(struct ftrace_writer *writer, unsigned number, int64_t by_ns)
{
    struct cpu_writer *cpu = &writer->cpus.items[number];
    if (cpu->gap_end_ns != TIME_UNKNOWN)
        bundle_write_gap_edge(writer->out, number, MIN(cpu->gap_end_ns, by_ns), true);
    cpu->gap_end_ns = TIME_UNKNOWN;
}

/* Perfetto only flags the bundle after a loss, so a marker on each side gives the gap its place. */
static void add_gap(struct ftrace_writer *writer, struct cpu_writer *cpu, const struct event *event)
{
    int64_t until_ns = MAX(event->lost.until_ns, event->time_ns);
    bool follows_tie = writer->last_ns == event->time_ns && until_ns > event->time_ns;
    int64_t after_ns = event->time_ns - !follows_tie;
    if (cpu->gap_end_ns < after_ns || cpu->gap_end_ns == TIME_UNKNOWN) {
        end_gap(writer, event->cpu, TIME_MAX);
        bundle_write_gap_edge(writer->out, event->cpu,
                              MAX(after_ns, engine_covered(writer->engine).start_ns), false);
    }
    cpu->gap_end_ns = MAX(cpu->gap_end_ns, until_ns);
    cpu->lost_events += event->lost.count;
    cpu->current_tid = ID_UNKNOWN;
}

void ftrace_writer_add(struct ftrace_writer *writer, const struct event *event)
{
    if (event->type == EVENT_SWITCH) {
        add_switch(writer, cpu_writer_at(writer, event->cpu), event);
    } else if (event->type == EVENT_WAKING) {
        add_waking(writer, cpu_writer_at(writer, event->cpu), event);
    } else if (event->type <= EVENT_IRQ_EXIT) {
        struct cpu_writer *cpu = cpu_writer_at(writer, event->cpu);
        if (event->type < EVENT_IRQ_ENTER)
            mention(writer, event->tid, event);
        add_message(writer, cpu, event);
    } else if (event->type == EVENT_LOST) {
        add_gap(writer, cpu_writer_at(writer, event->cpu), event);
    } else if (event->type == EVENT_NAME) {
        add_name(writer, event);
    }
}

void ftrace_writer_lose_track(struct ftrace_writer *writer, unsigned cpu)
{
    cpu_writer_at(writer, cpu)->current_tid = ID_UNKNOWN;
}

int32_t ftrace_writer_current(struct ftrace_writer *writer, unsigned cpu)
{
    return cpu_writer_at(writer, cpu)->current_tid;
}

static void write_loss_counts(const struct ftrace_writer *writer, bool at_end)
{
    size_t size = (writer->cpus.count + 1) * 3 * LONGEST_FIELD;
    uint8_t *stats = begin_message(begin_packet(writer->out, size), PACKET_FTRACE_STATS);
    uint8_t *at =
        put_number(stats, FTRACE_STATS_PHASE, at_end ? PHASE_END_OF_TRACE : PHASE_START_OF_TRACE);
    for (size_t i = 0; i < writer->cpus.count; i++) {
        uint64_t lost_events = at_end ? writer->cpus.items[i].lost_events : 0;
        uint8_t *cpu = begin_short(at, FTRACE_STATS_CPU);
        at = put_number(cpu, CPU_STATS_CPU, (int64_t)i);
        at = end_short(cpu, put_number(at, CPU_STATS_OVERRUN, (int64_t)lost_events));
    }
    end_packet(writer->out, SEQUENCE_FACTS, end_message(stats, at));
}

void ftrace_writer_finish(struct ftrace_writer *writer, int64_t end_ns)
{
    cpu_writer_at(writer, 0)->lost_events += engine_facts(writer->engine)->unplaced_lost_events;
    for (unsigned cpu = 0; cpu < writer->cpus.count; cpu++) {
        end_bundle(writer, cpu);
        end_gap(writer, cpu, end_ns);
    }
    write_loss_counts(writer, false);
    write_loss_counts(writer, true);
}
