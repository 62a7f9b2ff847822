/* Walks a recording's chunks: picks where to start, and finds its way past damage. */

#include <inttypes.h>

#include "source/format.h"
#include "source/swy/decoder.h"
#include "source/swy/index.h"
#include "source/swy/stored_facts.h"

#define SEARCH_SIZE 4096

struct reader {
    struct source source;
    struct input *input;
    struct wire fetched;
    struct swy_unpacker unpacker;
    struct swy_decoder *decoder;
    uint64_t offset, end_offset, chunk_offset;
    uint32_t sequence; /* expected of the next chunk */
    bool jumped;       /* to a keyframe, so that the sequence is not known */
    bool ended, has_final_facts;
    bool wants_keyframe, replaying;

    int64_t origin_ns; /* the recording's first time, if it is still to be announced */
    int64_t last_ns;
    unsigned cpu_count;
    bool in_gap; /* events are missing since `last_ns` */
    int64_t gap_end_ns;
    unsigned gap_cpus_left; /* still to be told of it */
};

/* Points at up to `size` bytes. On a pipe, `offset` must not go back or past what was fetched. */
static size_t fetch(struct reader *reader, uint64_t offset, size_t size, const uint8_t **bytes)
{
    struct input *input = reader->input;
    if (!input_is_seekable(input)) {
        input_consume(input, (size_t)(offset - input_offset(input)));
        size_t available = input_peek(input, size, bytes);
        return MIN(available, size);
    }
    size = (size_t)MIN(size, input_size(input) - MIN(offset, input_size(input)));
    ARRAY_RESERVE(reader->fetched, size + 1);
    *bytes = reader->fetched.items;
    return input_read_at(input, offset, reader->fetched.items, size);
}

static bool fetch_header(struct reader *reader, uint64_t offset, struct swy_chunk *chunk)
{
    const uint8_t *header;
    return fetch(reader, offset, SWY_HEADER_SIZE, &header) == SWY_HEADER_SIZE &&
           swy_header_load(header, chunk);
}

static bool fetch_packed(struct reader *reader, uint64_t offset, struct swy_chunk *chunk)
{
    return fetch(reader, offset + SWY_HEADER_SIZE, chunk->packed_size, &chunk->packed) ==
           chunk->packed_size;
}

static struct cursor payload_at(struct reader *reader, uint64_t offset, enum swy_chunk_kind kind)
{
    struct swy_chunk chunk;
    if (fetch_header(reader, offset, &chunk) && chunk.kind == kind &&
        fetch_packed(reader, offset, &chunk))
        return swy_unpack(&reader->unpacker, &chunk);
    return (struct cursor){.bad = true};
}

/* The place of the first sound header, or `size`. */
static size_t find_header(const uint8_t *bytes, size_t size)
{
    struct swy_chunk chunk;
    for (size_t at = 0; at + SWY_HEADER_SIZE <= size; at++)
        if (bytes[at] == (uint8_t)SWY_MAGIC[0] && swy_header_load(bytes + at, &chunk))
            return at;
    return size;
}

static void note_damage(struct reader *reader, uint64_t offset)
{
    reader->source.facts.truncated = true;
    facts_note(&reader->source.facts,
               "the recording is damaged at byte %" PRIu64 "; the chunk there was skipped", offset);
}

static void note_unfinished(struct reader *reader)
{
    const char *damage = input_damage(reader->input);
    reader->ended = reader->source.facts.truncated = true;
    facts_note(&reader->source.facts, "the recording stops early, after byte %" PRIu64 ": %s",
               reader->chunk_offset,
               damage ? damage
                      : "the recorder was killed, is still running or ran out of space, or the "
                        "file was cut");
}

/* Moves on to the next sound header. */
static bool search(struct reader *reader)
{
    for (;;) {
        const uint8_t *bytes;
        size_t size = fetch(reader, reader->offset, SEARCH_SIZE, &bytes);
        size_t found = find_header(bytes, size);
        if (found < size || size < SEARCH_SIZE) {
            reader->offset += found;
            return found < size;
        }
        reader->offset += size - (SWY_HEADER_SIZE - 1);
    }
}

static bool fetch_next(struct reader *reader, struct swy_chunk *chunk)
{
    reader->chunk_offset = reader->offset;
    while (!fetch_header(reader, reader->offset, chunk)) {
        if (!search(reader))
            return false;
        note_damage(reader, reader->chunk_offset);
        reader->chunk_offset = reader->offset;
    }
    reader->offset += SWY_HEADER_SIZE + chunk->packed_size;
    return fetch_packed(reader, reader->chunk_offset, chunk);
}

static void lose_events(struct reader *reader)
{
    reader->in_gap = reader->wants_keyframe = true;
}

static void check_sequence(struct reader *reader, const struct swy_chunk *chunk)
{
    if (chunk->sequence != reader->sequence && !reader->jumped) {
        if (!reader->source.facts.truncated)
            facts_note(&reader->source.facts,
                       "part of the recording is missing before byte %" PRIu64,
                       reader->chunk_offset);
        reader->source.facts.truncated = true;
        lose_events(reader);
    }
    reader->jumped = false;
    reader->sequence = chunk->sequence + (chunk->kind == SWY_EVENTS);
}

static void end_gap(struct reader *reader, int64_t time_ns)
{
    /* A gap before the first event only makes the trace start later. */
    if (reader->in_gap && reader->last_ns != TIME_UNKNOWN) {
        reader->gap_end_ns = MAX(time_ns, reader->last_ns);
        reader->gap_cpus_left = MAX(reader->cpu_count, reader->source.facts.cpu_count);
    }
    reader->in_gap = false;
}

static void start_events(struct reader *reader, const struct swy_chunk *chunk)
{
    if (chunk->kind != SWY_KEYFRAME_MORE) {
        bool is_first = reader->last_ns == TIME_UNKNOWN;
        reader->replaying = chunk->kind == SWY_KEYFRAME && (reader->wants_keyframe || is_first);
        reader->wants_keyframe &= !reader->replaying;
    }
    if (chunk->kind != SWY_EVENTS && !reader->replaying)
        return;
    if (!swy_decoder_start(reader->decoder, chunk, swy_unpack(&reader->unpacker, chunk))) {
        note_damage(reader, reader->chunk_offset);
        reader->wants_keyframe = true;
        reader->in_gap |= chunk->kind == SWY_EVENTS;
    } else if (chunk->span.first_ns != TIME_UNKNOWN) {
        end_gap(reader, chunk->span.first_ns);
    }
}

static void take_end(struct reader *reader)
{
    const uint8_t *bytes;
    reader->ended = true;
    if (fetch(reader, reader->offset, 1, &bytes) && *bytes) {
        reader->source.facts.truncated = true;
        facts_note(&reader->source.facts,
                   "the recording ends at byte %" PRIu64 "; what follows it was not read",
                   reader->offset);
    } else if (input_damage(reader->input)) {
        note_unfinished(reader);
    }
}

static void take_chunk(struct reader *reader)
{
    struct swy_chunk chunk;
    if (reader->offset >= reader->end_offset) {
        reader->ended = true;
        return;
    }
    if (!fetch_next(reader, &chunk)) {
        note_unfinished(reader);
        return;
    }
    check_sequence(reader, &chunk);
    if (chunk.kind == SWY_EVENTS || chunk.kind == SWY_KEYFRAME || chunk.kind == SWY_KEYFRAME_MORE)
        start_events(reader, &chunk);
    else if (chunk.kind == SWY_END)
        take_end(reader);
    else if (chunk.kind == SWY_FACTS && !reader->has_final_facts &&
             !swy_get_facts(swy_unpack(&reader->unpacker, &chunk), &reader->source.facts))
        note_damage(reader, reader->chunk_offset);
}

static ssize_t tell_of_gap(struct reader *reader, struct event *batch)
{
    ssize_t count = 0;
    while (reader->gap_cpus_left && count < EVENT_BATCH)
        batch[count++] = (struct event){.time_ns = reader->last_ns,
                                        .type = EVENT_LOST,
                                        .cpu = (uint16_t)--reader->gap_cpus_left,
                                        .tid = ID_UNKNOWN,
                                        .lost.until_ns = reader->gap_end_ns};
    return count;
}

static ssize_t read_batch(struct source *source, struct event *batch, struct error *error)
{
    (void)error;
    struct reader *reader = (struct reader *)source;
    if (reader->origin_ns != TIME_UNKNOWN) {
        *batch =
            (struct event){.time_ns = reader->origin_ns, .type = EVENT_CLOCK, .tid = ID_UNKNOWN};
        reader->origin_ns = TIME_UNKNOWN;
        return 1;
    }
    while (!reader->ended) {
        if (reader->gap_cpus_left)
            return tell_of_gap(reader, batch);
        ssize_t count = swy_decode(reader->decoder, batch);
        if (count > 0) {
            reader->last_ns = batch[count - 1].time_ns;
            for (ssize_t i = 0; !source->facts.cpu_count && i < count; i++)
                reader->cpu_count = MAX(reader->cpu_count, batch[i].cpu + 1U);
            return count;
        }
        if (count < 0) {
            note_damage(reader, reader->chunk_offset);
            lose_events(reader);
        }
        take_chunk(reader);
    }
    return 0;
}

static bool load_stored_index(struct reader *reader, struct swy_index *index)
{
    uint64_t end_offset = input_size(reader->input) - SWY_HEADER_SIZE - SWY_END_SIZE;
    struct swy_chunk end;
    return fetch_header(reader, end_offset, &end) && end.kind == SWY_END &&
           end.packed_size == SWY_END_SIZE && fetch_packed(reader, end_offset, &end) &&
           load_le(end.packed, SWY_END_SIZE) < end_offset &&
           swy_index_get(index, payload_at(reader, load_le(end.packed, SWY_END_SIZE), SWY_INDEX));
}

/* An unfinished recording has no index, but its headers hold the same. False if one is damaged. */
static bool rebuild_index(struct reader *reader, struct swy_index *index)
{
    index->segments.count = index->facts_offset = 0;
    struct swy_chunk chunk;
    uint64_t offset = 0;
    for (; fetch_header(reader, offset, &chunk) && chunk.kind != SWY_END;
         offset += SWY_HEADER_SIZE + chunk.packed_size)
        swy_index_add(index, &chunk, offset);
    return offset + SWY_HEADER_SIZE > input_size(reader->input);
}

static int64_t bound_ns(struct time_bound bound, int64_t origin_ns, int64_t when_open_ns)
{
    if (bound.time_ns == TIME_UNKNOWN)
        return when_open_ns;
    return bound.time_ns + (bound.from_trace_start ? origin_ns : 0);
}

static void narrow(struct reader *reader, const struct swy_index *index,
                   const struct selection *selection)
{
    int64_t origin_ns = index->segments.items[0].start_ns;
    int64_t start_ns = bound_ns(selection->start, origin_ns, 0);
    int64_t end_ns = bound_ns(selection->end, origin_ns, INT64_MAX);
    /* The user is about to be told what times the trace does have, which takes all of it. */
    if (end_ns < MAX(start_ns, origin_ns))
        return;
    struct swy_range range = swy_index_range(index, start_ns, end_ns);
    /* The index of a file that was cut and joined again points at the wrong bytes. */
    if (range.start && payload_at(reader, range.start, SWY_KEYFRAME).bad)
        return;
    reader->end_offset = range.end;
    if (range.start) {
        reader->offset = range.start;
        reader->origin_ns = origin_ns;
        reader->jumped = true;
    }
    /* What was learnt late, or in the part that is skipped. */
    reader->has_final_facts =
        swy_get_facts(payload_at(reader, index->facts_offset, SWY_FACTS), &reader->source.facts);
}

static void seek_window(struct reader *reader, const struct selection *selection)
{
    if (!selection || !input_is_seekable(reader->input) ||
        (selection->start.time_ns == TIME_UNKNOWN && selection->end.time_ns == TIME_UNKNOWN))
        return;
    struct swy_index index = {0};
    if ((load_stored_index(reader, &index) || rebuild_index(reader, &index)) &&
        index.segments.count)
        narrow(reader, &index, selection);
    free(index.segments.items);
}

static void close_reader(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    swy_decoder_free(reader->decoder);
    swy_unpacker_free(&reader->unpacker);
    free(reader->fetched.items);
    facts_free(&source->facts);
    free(reader);
}

static struct source *open_reader(struct input *input, const struct read_options *options,
                                  struct error *error)
{
    const uint8_t *head;
    size_t size = input_peek(input, SWY_HEADER_SIZE, &head);
    if (size >= SWY_MAGIC_SIZE + 2 && memcmp(head, SWY_MAGIC, SWY_MAGIC_SIZE) == 0 &&
        head[SWY_MAGIC_SIZE] > SWY_MAJOR) {
        fail(error,
             "it is a .swy recording of format version %d.%d, and schedwhy " SCHEDWHY_VERSION
             " reads only version %d: use a newer schedwhy",
             head[SWY_MAGIC_SIZE], head[SWY_MAGIC_SIZE + 1], SWY_MAJOR);
        return NULL;
    }
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->source = (struct source){.read = read_batch, .close = close_reader};
    facts_init(&reader->source.facts, "swy");
    reader->input = input;
    reader->decoder = swy_decoder_new(&reader->source.facts, options->wants & WANT_STACKS);
    reader->end_offset = UINT64_MAX;
    reader->origin_ns = reader->last_ns = TIME_UNKNOWN;
    struct swy_chunk first;
    if (fetch_header(reader, 0, &first) && first.kind == SWY_FACTS) {
        take_chunk(reader);
        seek_window(reader, options->selection);
    }
    return &reader->source;
}

/* A recording whose first bytes are damaged still shows a later header. */
static bool recognises(const uint8_t *head, size_t size)
{
    return (size >= SWY_MAGIC_SIZE && memcmp(head, SWY_MAGIC, SWY_MAGIC_SIZE) == 0) ||
           find_header(head, size) < size;
}

const struct format swy_format = {recognises, open_reader};
