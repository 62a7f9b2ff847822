/* Perfetto's protobuf traces. score.h says how they are read. */

#include <inttypes.h>

#include "source/format.h"
#include "source/perfetto/player.h"
#include "source/perfetto/scan.h"

/* So many whole packets settle it, and damage after them is reported as such. */
#define CONVINCING_PACKETS 3

struct perfetto_source {
    struct source source;
    struct score score;
    struct player *player;
};

/* Whether these could be the first bytes of a packet that has `missing` more. */
static bool starts_packet(struct wire packet, uint64_t missing)
{
    for (struct field field; wire_next(&packet, &field);)
        continue;
    if (wire_finished(packet) || !missing)
        return wire_finished(packet);
    const uint8_t *at = packet.at;
    uint64_t tag = wire_varint(&at), value = wire_varint(&at);
    if (at > packet.end)
        return true;
    if ((tag & 7) == WIRE_FIXED32 || (tag & 7) == WIRE_FIXED64)
        return tag >= VARINT_TAG(1) && wire_size(packet) < 10;
    return tag >= VARINT_TAG(1) && (tag & 7) == WIRE_BYTES &&
           value <= (uint64_t)(packet.end - at) + missing;
}

static bool has_binary_byte(const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at++)
        if (*at < ' ' && *at != '\t' && *at != '\n' && *at != '\r' && *at != '\033')
            return true;
    return false;
}

/* There is no magic number, and a packet's tag is a newline, so text has to be ruled out. */
static bool perfetto_recognises(const uint8_t *bytes, size_t size)
{
    uint8_t head[FORMAT_HEAD_SIZE + WIRE_SLACK] = {0};
    memcpy(head, bytes, size);
    const uint8_t *at = head, *end = head + size;
    for (int count = 0; at < end && count < CONVINCING_PACKETS;) {
        if (*at++ != BYTES_TAG(TRACE_PACKET))
            return false;
        uint64_t length = wire_varint(&at);
        at = MIN(at, end);
        size_t present = (size_t)MIN(length, (uint64_t)(end - at));
        if (!starts_packet((struct wire){at, at + present}, length - present))
            return false;
        at += present;
        count += has_binary_byte(head, at);
    }
    /* A first packet can be one long string, but then its field's length nearly equals its own. */
    const uint8_t *field = head + 1;
    uint64_t length = wire_varint(&field);
    uint64_t tag = wire_varint(&field), field_length = wire_varint(&field);
    return has_binary_byte(head, at) || (length >= size && head[1] >= 0x80 &&
                                         (tag & 7) == WIRE_BYTES && length - field_length < 64);
}

static ssize_t perfetto_read(struct source *source, struct event *batch, struct error *error)
{
    struct perfetto_source *perfetto = (struct perfetto_source *)source;
    ssize_t count = player_read(perfetto->player, batch, error);
    if (count)
        return count;
    uint64_t unreadable = perfetto->score.decoding.unreadable_events;
    const char *damage = input_damage(perfetto->score.input);
    if (unreadable)
        facts_note(&source->facts, "malformed events, which count as lost: %" PRIu64, unreadable);
    if (damage && !source->facts.truncated)
        facts_note(&source->facts, "%s", damage);
    source->facts.truncated |= unreadable || damage;
    return 0;
}

static void perfetto_close(struct source *source)
{
    struct perfetto_source *perfetto = (struct perfetto_source *)source;
    player_free(perfetto->player);
    pile_free(perfetto->score.cues);
    stash_free(&perfetto->score.stash);
    facts_free(&source->facts);
    free(perfetto);
}

static struct source *perfetto_open(struct input *input, const struct read_options *options,
                                    struct error *error)
{
    struct perfetto_source *perfetto = xcalloc(1, sizeof *perfetto);
    struct source *source = &perfetto->source;
    source->read = perfetto_read;
    source->close = perfetto_close;
    facts_init(&source->facts, "perfetto");

    struct score *score = &perfetto->score;
    score->input = input;
    score->cues = pile_new(&score->stash, sizeof(struct cue));
    score->first_ns = score->last_ns = TIME_UNKNOWN;
    score->decoding.wants_irqs = options->wants & WANT_IRQS;
    if (!scan_trace(score, &source->facts, error)) {
        perfetto_close(source);
        return NULL;
    }
    score->decoding.unreadable_events = 0;
    perfetto->player = player_new(score);
    return source;
}

const struct format perfetto_format = {perfetto_recognises, perfetto_open};
