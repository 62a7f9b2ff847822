/* The first pass over one FtraceEventBundle. */

#include <inttypes.h>

#include "source/perfetto/compact.h"
#include "source/perfetto/config.h"
#include "source/perfetto/scan.h"

/* The player holds one piece of each CPU, however large the bundles are. */
#define MOST_PIECE_BYTES 16000

struct bundle {
    struct bundle_span span;
    struct wire piece; /* wanted events in time order, not yet in the score; `at` may be NULL */
    uint64_t piece_first_ns, piece_last_ns;
    uint64_t first_ns, last_ns;
    unsigned cue_count;
};

/* Equal times go by the order of the file, but a wakeup goes before its bundle's compact switch. */
static void add_cue(struct scan *scan, struct bundle *bundle, enum cue_kind kind, int64_t time_ns,
                    struct wire bytes)
{
    uint64_t place = kind == CUE_COMPACT ? UINT16_MAX : MIN(bundle->cue_count, UINT16_MAX - 1);
    bundle->cue_count++;
    score_add(scan->score, (struct cue){time_ns, bundle->span.cpu, (uint8_t)kind,
                                        .bytes = scan_keep(scan, bytes),
                                        .rank = (uint64_t)scan->bundle_count << 16 | place});
}

static void close_piece(struct scan *scan, struct bundle *bundle)
{
    if (bundle->piece.at)
        add_cue(scan, bundle, CUE_EVENTS, (int64_t)bundle->piece_first_ns, bundle->piece);
}

/* `whole` is the field with its tag. */
WIRE_INLINE bool scan_event(struct scan *scan, struct bundle *bundle, struct wire whole,
                            struct wire message)
{
    struct ftrace_event event;
    if (unlikely(!ftrace_parse(message, &event) || event.time_ns > TIME_MAX))
        return false;
    bundle->first_ns = MIN(bundle->first_ns, event.time_ns);
    bundle->last_ns = MAX(bundle->last_ns, event.time_ns);
    enum ftrace_topic topic = ftrace_topic(event.kind);
    struct decoding *decoding = &scan->score->decoding;
    if (unlikely(topic >= TOPIC_IDENTITY)) {
        struct wire copy = whole;
        struct event decoded;
        scan->facts->observes_irqs |= topic == TOPIC_IRQ && decoding->wants_irqs;
        if (topic == TOPIC_IDENTITY && ftrace_decode(decoding, &copy, 0, &decoded, 1))
            processes_add_event(scan->processes, &decoded);
    }
    if (!ftrace_is_wanted(decoding, topic)) {
        if (unlikely(event.kind == FTRACE_GENERIC))
            scan->lacks_migrations |= config_is_generic_migration(event.payload);
        return true;
    }
    if (unlikely(!bundle->piece.at || event.time_ns < bundle->piece_last_ns ||
                 whole.end - bundle->piece.at > MOST_PIECE_BYTES)) {
        close_piece(scan, bundle);
        bundle->piece.at = whole.at;
        bundle->piece_first_ns = event.time_ns;
    }
    bundle->piece.end = whole.end;
    bundle->piece_last_ns = event.time_ns;
    return true;
}

static bool scan_compact(struct scan *scan, struct bundle *bundle, struct wire message)
{
    struct compact_extent extent;
    if (!compact_check(message, &extent))
        return false;
    if (extent.first_ns != TIME_UNKNOWN) {
        bundle->first_ns = MIN(bundle->first_ns, (uint64_t)extent.first_ns);
        bundle->last_ns = MAX(bundle->last_ns, (uint64_t)extent.last_ns);
        add_cue(scan, bundle, CUE_COMPACT, extent.first_ns, message);
    }
    return true;
}

static void scan_detail(struct scan *scan, struct bundle_span *span, const struct field *field)
{
    switch (field->tag) {
    case VARINT_TAG(BUNDLE_LOST_EVENTS):
        span->follows_overrun = field->value;
        break;
    case BYTES_TAG(BUNDLE_ERROR):
        span->has_holes = true;
        break;
    case VARINT_TAG(BUNDLE_PREVIOUS_END_TIMESTAMP):
        span->previous_end_ns = time_or_unknown(field->value);
        break;
    case VARINT_TAG(BUNDLE_LAST_READ_TIMESTAMP):
        span->last_read_ns = time_or_unknown(field->value);
        break;
    case VARINT_TAG(BUNDLE_FTRACE_CLOCK):
        scan->ftrace_clock = field->value;
        break;
    case VARINT_TAG(BUNDLE_FTRACE_TIMESTAMP):
        scan->ftrace.other_ns = time_or_unknown(field->value);
        break;
    case VARINT_TAG(BUNDLE_BOOT_TIMESTAMP):
        scan->ftrace.boot_ns = time_or_unknown(field->value);
        break;
    default:
        break;
    }
}

static bool scan_fields(struct scan *scan, struct bundle *bundle, struct wire message)
{
    const uint8_t *start = message.at;
    for (struct field field; wire_next(&message, &field); start = message.at) {
        if (likely(field.tag == BYTES_TAG(BUNDLE_EVENT))) {
            if (!scan_event(scan, bundle, (struct wire){start, message.at}, field.bytes))
                return false;
        } else if (field.tag != BYTES_TAG(BUNDLE_COMPACT_SCHED)) {
            scan_detail(scan, &bundle->span, &field);
        } else if (!scan_compact(scan, bundle, field.bytes)) {
            return false;
        }
    }
    return wire_finished(message);
}

enum scan_result scan_bundle(struct scan *scan, struct wire message, uint32_t sequence)
{
    uint64_t cpu = wire_number(message, BUNDLE_CPU, 0);
    if (cpu >= CPU_LIMIT) {
        fail(scan->error, "it has events of CPU %" PRIu64 ", over the limit of %d CPUs", cpu,
             CPU_LIMIT);
        return SCAN_REFUSED;
    }
    struct bundle bundle = {
        .span = {TIME_UNKNOWN, TIME_UNKNOWN, TIME_UNKNOWN, TIME_UNKNOWN, sequence, (uint16_t)cpu,
                 false, false},
        .first_ns = UINT64_MAX,
    };
    scan->bundle_count++;
    bool well_formed = scan_fields(scan, &bundle, message);
    close_piece(scan, &bundle);
    /* The events before the damage may lack others from between them. */
    bundle.span.has_holes |= !well_formed;
    struct score *score = scan->score;
    if (bundle.first_ns != UINT64_MAX) {
        bundle.span.first_ns = (int64_t)bundle.first_ns;
        bundle.span.last_ns = (int64_t)bundle.last_ns;
        if (score->first_ns == TIME_UNKNOWN || bundle.span.first_ns < score->first_ns)
            score->first_ns = bundle.span.first_ns;
        score->last_ns = MAX(score->last_ns, bundle.span.last_ns);
    }
    gaps_add_bundle(scan->gaps, &bundle.span);
    if (gaps_over_limit(scan->gaps, scan->error))
        return SCAN_REFUSED;
    return well_formed ? SCAN_GOOD : SCAN_MALFORMED;
}
