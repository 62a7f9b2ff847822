/* The trace.dat source: merges the CPUs' rings, and turns each record into an event. */

#include <inttypes.h>

#include "source/format.h"
#include "source/merge.h"
#include "source/open_symbols.h"
#include "source/tracedat/choose.h"
#include "source/tracedat/salvage.h"
#include "source/tracepoint/decode.h"

/* A CPU's clock may step back a little. A longer step is damage. */
#define CLOCK_SLIP_NS NS_PER_MS

/* One ring, standing at the next thing that it has to say. */
struct stream {
    struct ring ring;
    const struct tracepoint *tracepoint; /* of the current record; NULL if it is of no use */
    int64_t time_ns;                     /* of the current record */
    bool ended, has_uncounted_gap;
    const struct share *share;
    struct cpu_losses losses; /* less what its gaps have reported */
};

struct stack_frames {
    uint64_t addresses[STACK_DEPTH_LIMIT];
    size_t depth;
};

struct tracedat_source {
    struct source source;
    struct tracedat_layout layout;
    struct ring_pool pool;
    struct share *shares;
    struct stream *streams; /* one for each extent */
    struct merge merge;
    const char *unread_names, *unread_tgids;
    int64_t now_ns;
    bool clock_due;
    uint64_t damaged_records;
    struct stack_frames kernel_frames, user_frames;
};

static bool tracedat_recognises(const uint8_t *head, size_t size)
{
    return size >= TRACING_MAGIC_SIZE && memcmp(head, TRACING_MAGIC, TRACING_MAGIC_SIZE) == 0;
}

static inline uint64_t ticks_to_ns(const struct tracedat_layout *layout, uint64_t ticks)
{
    if (unlikely(layout->multiplier)) {
        uint64_t high = (ticks >> 32) * layout->multiplier;
        uint64_t low = (ticks & UINT32_MAX) * layout->multiplier;
        ticks = (high << (32 - layout->shift)) + (low >> layout->shift);
    }
    return ticks + layout->offset_ns;
}

/* Moves to the next record of any kind. */
static inline bool step(struct tracedat_source *dat, struct stream *stream)
{
    while (likely(ring_step(&stream->ring))) {
        uint64_t time_ns = ticks_to_ns(&dat->layout, stream->ring.ticks);
        if (likely(time_ns <= TIME_MAX)) {
            stream->time_ns = (int64_t)time_ns;
            stream->tracepoint = ring_tracepoint(&stream->ring, &dat->layout.tracing.tracepoints);
            return true;
        }
        dat->damaged_records++;
        stream->ring.after_gap = true;
    }
    stream->ended = true;
    stream->tracepoint = NULL;
    return false;
}

static inline bool is_wanted(const struct stream *stream)
{
    if (!stream->tracepoint || tracepoint_is_stack(stream->tracepoint))
        return false;
    for (size_t i = 0; i < stream->share->ignored.count; i++)
        if (stream->share->ignored.items[i] == stream->tracepoint)
            return false;
    return true;
}

static void read_frames(struct payload payload, size_t long_size, struct stack_frames *frames)
{
    size_t offset = payload.tracepoint->fields[FIELD_VALUE].offset;
    size_t most = MIN((payload.size - offset) / long_size, STACK_DEPTH_LIMIT);
    if (payload_has(payload, FIELD_DEPTH))
        most = MIN(most, (uint32_t)payload_int(payload, FIELD_DEPTH));
    for (frames->depth = 0; frames->depth < most; frames->depth++) {
        const uint8_t *at = payload.bytes + offset + frames->depth * long_size;
        uint64_t address = long_size == 8 ? load_u64(at) : load_u32(at);
        if (!address || address == (long_size == 8 ? UINT64_MAX : UINT32_MAX))
            break;
        frames->addresses[frames->depth] = address;
    }
}

/* An event's stacks are records of their own, straight after it. Returns when the last was. */
static int64_t take_stacks(struct tracedat_source *dat, struct stream *stream, struct event *event,
                           int64_t previous_ns)
{
    struct raw_stack stack = {dat->kernel_frames.addresses, dat->user_frames.addresses,
                              .pid = ID_UNKNOWN};
    while (stream->tracepoint && tracepoint_is_stack(stream->tracepoint) &&
           !stream->ring.after_gap && stream->ring.record_size >= stream->tracepoint->least_size) {
        struct payload payload = {stream->tracepoint, stream->ring.record,
                                  stream->ring.record_size};
        bool of_user = stream->tracepoint->kind == TRACEPOINT_USER_STACK;
        struct stack_frames *frames = of_user ? &dat->user_frames : &dat->kernel_frames;
        read_frames(payload, dat->layout.tracing.page_commit.size, frames);
        *(of_user ? &stack.user_depth : &stack.kernel_depth) = frames->depth;
        if (payload_has(payload, FIELD_OTHER_TID))
            stack.pid = payload_int(payload, FIELD_OTHER_TID);
        previous_ns = stream->time_ns;
        step(dat, stream);
    }
    if (event_stack(event) && stack.kernel_depth + stack.user_depth) {
        tracedat_load_kallsyms(&dat->layout);
        *event_stack(event) = symbols_stack(dat->layout.symbols, &stack);
    }
    return previous_ns;
}

/* When the stream next has something to say. A gap or its end comes just after `previous_ns`. */
static inline int64_t find_next(struct tracedat_source *dat, struct stream *stream,
                                int64_t previous_ns)
{
    while (likely(!stream->ended && !stream->ring.after_gap)) {
        if (is_wanted(stream))
            return stream->time_ns;
        previous_ns = stream->time_ns;
        step(dat, stream);
    }
    return previous_ns;
}

static size_t take_gap(struct tracedat_source *dat, struct stream *stream, struct event *event)
{
    struct ring *ring = &stream->ring;
    *event = gap_event(ring->extent->cpu, dat->now_ns, stream->time_ns, ring->lost_count);
    stream->losses.overwritten -= MIN(stream->losses.overwritten, ring->lost_count);
    /* A full page has no room for the count, but the kernel's total has it. */
    stream->has_uncounted_gap |= !ring->lost_count;
    ring->after_gap = false;
    ring->lost_count = 0;
    merge_advance(&dat->merge, find_next(dat, stream, dat->now_ns));
    return !stream->share->irrelevant;
}

static size_t take_end(struct tracedat_source *dat, struct stream *stream, struct event *event)
{
    struct trace_facts *facts = &dat->source.facts;
    const struct ring *ring = &stream->ring;
    merge_drop_first(&dat->merge);
    dat->clock_due = !dat->merge.heads.count && dat->now_ns;
    if (ring->damage) {
        facts->truncated = true;
        facts_note(facts, "the events of CPU %u %s at byte %" PRIu64 "; what comes before was read",
                   ring->extent->cpu, ring->damage, ring->damage_offset);
    }
    if (stream->share->irrelevant)
        return 0;
    if (stream->has_uncounted_gap)
        facts->unplaced_lost_events += stream->losses.overwritten;
    /* A buffer that may not overwrite drops everything once it is full. */
    *event = gap_event(ring->extent->cpu, dat->now_ns, TIME_MAX,
                       stream->losses.dropped + ring->lost_count);
    return ring->damage || ring->after_gap || stream->losses.dropped;
}

static inline void take_record(struct tracedat_source *dat, struct stream *stream,
                               struct event *event)
{
    struct payload payload = {stream->tracepoint, stream->ring.record, stream->ring.record_size};
    int64_t time_ns = stream->time_ns;
    if (likely(payload_decode(payload, event) && time_ns >= dat->now_ns - CLOCK_SLIP_NS)) {
        event->time_ns = dat->now_ns;
        event->cpu = (uint16_t)stream->ring.extent->cpu;
    } else {
        dat->damaged_records++;
        *event = gap_event(stream->ring.extent->cpu, dat->now_ns, dat->now_ns, 1);
    }
    /* A file may hold the formats of events that were not enabled, so only a record proves it. */
    if (unlikely(event->type >= EVENT_MIGRATE)) {
        dat->source.facts.observes_migrations |= event->type == EVENT_MIGRATE;
        dat->source.facts.observes_irqs |= event->type == EVENT_IRQ_ENTER;
    }
    step(dat, stream);
    if (unlikely(dat->layout.symbols))
        time_ns = take_stacks(dat, stream, event, time_ns);
    merge_advance(&dat->merge, find_next(dat, stream, time_ns));
}

/* The id that starts the next line with one, and what follows it there. */
static bool next_saved_line(const char **unread, int32_t *tid, const char **rest, size_t *length)
{
    while (*unread && **unread) {
        const char *line = *unread, *end = line + strcspn(line, "\n");
        *unread = end + (*end != '\0');
        size_t digits = strspn(line, "0123456789");
        if (!digits || digits > 9 || line[digits] != ' ')
            continue;
        *tid = (int32_t)strtol(line, NULL, 10);
        *rest = line + digits + 1;
        *length = (size_t)(end - *rest);
        if (*tid != IDLE_TID)
            return true;
    }
    return false;
}

static size_t describe_threads(struct tracedat_source *dat, struct event *batch)
{
    size_t count = 0, length;
    int32_t tid;
    const char *rest;
    while (count < EVENT_BATCH && next_saved_line(&dat->unread_names, &tid, &rest, &length))
        if (strncmp(rest, "<...>", length) != 0)
            batch[count++] = (struct event){.type = EVENT_NAME,
                                            .flags = EVENT_NAMED,
                                            .tid = tid,
                                            .name.comm = comm_from(rest, length)};
    while (count < EVENT_BATCH && next_saved_line(&dat->unread_tgids, &tid, &rest, &length)) {
        long pid = strtol(rest, NULL, 10);
        if (pid > 0 && pid <= INT32_MAX)
            batch[count++] =
                (struct event){.type = EVENT_PROCESS, .tid = tid, .process.pid = (int32_t)pid};
    }
    return count;
}

static ssize_t tracedat_read(struct source *source, struct event *batch, struct error *error)
{
    (void)error;
    struct tracedat_source *dat = (struct tracedat_source *)source;
    struct event *event = batch + describe_threads(dat, batch);
    while (event < batch + EVENT_BATCH) {
        const struct merge_head *first = merge_first(&dat->merge);
        if (unlikely(dat->clock_due)) {
            *event++ = clock_event(dat->now_ns);
            dat->clock_due = false;
            continue;
        }
        if (unlikely(!first))
            break;
        struct stream *stream = first->run;
        dat->now_ns = MAX(dat->now_ns, first->time_ns);
        if (unlikely(stream->ended))
            event += take_end(dat, stream, event);
        else if (unlikely(stream->ring.after_gap))
            event += take_gap(dat, stream, event);
        else
            take_record(dat, stream, event++);
    }
    if (event == batch && dat->damaged_records) {
        source->facts.truncated = true;
        facts_note(&source->facts, "%" PRIu64 " events are damaged, and were left out",
                   dat->damaged_records);
    }
    return event - batch;
}

static void tracedat_close(struct source *source)
{
    struct tracedat_source *dat = (struct tracedat_source *)source;
    for (size_t i = 0; dat->streams && i < dat->layout.extents.count; i++)
        ring_close(&dat->streams[i].ring);
    free(dat->streams);
    shares_free(dat->shares, dat->layout.extents.count);
    merge_free(&dat->merge);
    free(dat->pool.compressed.items);
    symbols_free(dat->layout.symbols);
    tracedat_layout_free(&dat->layout);
    facts_free(&source->facts);
    free(dat);
}

static bool check_clock(struct tracedat_layout *layout, struct error *error)
{
    static const char *const in_ns[] = {"",         "local", "global", "perf",
                                        "mono_raw", "mono",  "boot",   "tai"};
    const char *clock = layout->facts->clock;
    if (layout->multiplier)
        return layout->shift <= 32 || fail(error, "its rate of TSC ticks is damaged");
    for (size_t i = 0; i < COUNT_OF(in_ns); i++)
        if (strcmp(clock, in_ns[i]) == 0)
            return true;
    return fail(error,
                "its clock, %.*s, does not count nanoseconds; record with `-C mono`, or with "
                "--tsc2nsec",
                (int)strspn(clock, "abcdefghijklmnopqrstuvwxyz0123456789_-"), clock);
}

static struct cpu_losses losses_of(const struct tracedat_layout *layout,
                                   const struct extent *extent)
{
    for (size_t i = 0; i < layout->losses.count; i++) {
        const struct cpu_losses *losses = &layout->losses.items[i];
        if (losses->cpu == extent->cpu &&
            strcmp(losses->buffer_name, layout->buffers.items[extent->buffer].name) == 0)
            return *losses;
    }
    return (struct cpu_losses){0};
}

static void start_streams(struct tracedat_source *dat)
{
    size_t count = dat->layout.extents.count;
    dat->streams = xcalloc(count + 1, sizeof *dat->streams);
    int64_t first_ns = TIME_MAX;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = &dat->streams[i];
        stream->ring = ring_open(&dat->pool, &dat->layout.extents.items[i]);
        stream->share = &dat->shares[i];
        stream->losses = losses_of(&dat->layout, stream->ring.extent);
        if (!stream->share->skipped && step(dat, stream)) {
            first_ns = MIN(first_ns, stream->time_ns);
            dat->clock_due = true;
        }
    }
    /* A ring that wrapped has a gap from the start of the trace. */
    dat->now_ns = dat->clock_due ? first_ns : 0;
    for (size_t i = 0; i < count; i++)
        if (!dat->shares[i].skipped)
            merge_add(&dat->merge,
                      (struct merge_head){find_next(dat, &dat->streams[i], dat->now_ns),
                                          (uint32_t)i, &dat->streams[i]});
}

static bool start(struct tracedat_source *dat, const struct read_options *options,
                  struct error *error)
{
    struct tracedat_layout *layout = &dat->layout;
    if ((options->wants & WANT_STACKS) &&
        !(layout->symbols = open_symbols(layout->facts, options, error)))
        return false;
    if (!input_make_seekable(layout->input, error) || !tracedat_layout_read(layout, error))
        return false;
    if (input_damage(layout->input)) {
        layout->facts->truncated = true;
        facts_note(layout->facts, "%s", input_damage(layout->input));
    }
    if (layout->unindexed_offset)
        salvage_extents(&dat->pool);
    dat->shares = choose_shares(&dat->pool);
    if (!check_clock(layout, error))
        return false;
    dat->unread_names = layout->saved_names;
    dat->unread_tgids = layout->saved_tgids;
    start_streams(dat);
    return true;
}

static struct source *tracedat_open(struct input *input, const struct read_options *options,
                                    struct error *error)
{
    struct tracedat_source *dat = xcalloc(1, sizeof *dat);
    struct source *source = &dat->source;
    source->read = tracedat_read;
    source->close = tracedat_close;
    facts_init(&source->facts, "trace.dat");
    dat->layout.input = input;
    dat->layout.facts = &source->facts;
    dat->layout.tracing.tracepoints.wants = options->wants;
    dat->pool.layout = &dat->layout;
    if (start(dat, options, error))
        return source;
    tracedat_close(source);
    return NULL;
}

const struct format tracedat_format = {tracedat_recognises, tracedat_open};
