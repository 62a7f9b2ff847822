#include "source/perf/survey.h"

#include "source/perf/samples.h"

/*
 * perf promises that no record is more than one round late, but a CPU that stalls between stamping
 * a record and committing it breaks that. So a round is merged only once all these have followed.
 */
#define LATER_ROUNDS 2
#define LATER_BYTES (UINT64_C(2) << 20)
#define LATER_NS (50 * NS_PER_MS)

#define ROUND_SPACING (UINT64_C(64) << 10)
#define ROUND_LIMIT 1024
#define ID_VOTES 64
/* Few enough that their bytes stay in the nearest cache. */
#define LISTED_SAMPLES 64U
#define DECODED_PER_BLOCK (BLOCK_SIZE / sizeof(union decoded))

bool survey_knows_ids(const struct survey *survey)
{
    return survey->same_ids + survey->other_ids >= ID_VOTES;
}

static void count_id_vote(struct survey *survey, const struct attr *attr, const uint8_t *sample)
{
    enum {
        AT_COMMON_PID = 4 + 4
    };
    const uint8_t *raw = sample_parts(attr, sample).raw;
    if (!attr->tid_at || !(attr->sample_type & SAMPLE_RAW) || !raw ||
        raw + AT_COMMON_PID + 4 > sample + record_size(sample))
        return;
    int32_t in_header = (int32_t)load_u32(sample + attr->tid_at + 4);
    int32_t in_payload = (int32_t)load_u32(raw + AT_COMMON_PID);
    if (in_payload > 0 && in_header >= 0)
        *(in_header == in_payload ? &survey->same_ids : &survey->other_ids) += 1;
}

/* Its time; 0 if it has none. */
static inline int64_t look_at_sample(struct survey *survey, const struct attr *attr,
                                     const uint8_t *sample)
{
    if (unlikely(!attr || !attr->time_at)) {
        survey->unreadable += !attr;
        return 0;
    }
    int64_t time_ns = (int64_t)load_u64(sample + attr->time_at);
    uint32_t cpu = attr->cpu_at ? load_u32(sample + attr->cpu_at) : CPU_LIMIT;
    if (likely(cpu < CPU_LIMIT))
        survey->cpu_newest_ns[cpu] = time_ns;
    survey->newest_ns = MAX(survey->newest_ns, time_ns);
    /* Less one, so that 0, which stands for none, is the latest of all. */
    if (unlikely((uint64_t)time_ns - 1 < (uint64_t)survey->oldest_ns - 1))
        survey->oldest_ns = time_ns;
    return time_ns;
}

static void add_gap(struct survey *survey, unsigned cpu, int64_t from_ns, int64_t until_ns,
                    uint64_t count)
{
    order_add_event(survey->order,
                    gap_event(cpu, MAX(from_ns, survey->oldest_ns), until_ns, count));
}

static uint64_t count_at(const uint8_t *record, size_t offset)
{
    /* A real count is far smaller, and sums of these cannot overflow. */
    return record_size(record) >= offset + 8 ? MIN(load_u64(record + offset), UINT32_MAX) : 0;
}

static int64_t look_at_other(struct survey *survey, const uint8_t *record)
{
    enum {
        MISC_FILTERED_OUT = 1 << 15
    };
    struct trailer trailer = record_trailer(&survey->header->attrs, record);
    if (record_type(record) == RECORD_LOST) {
        unsigned cpu = (unsigned)MAX(trailer.cpu, 0);
        int64_t until_ns = trailer.time_ns ? trailer.time_ns : survey->newest_ns;
        survey->lost_in_gaps += count_at(record, 16);
        add_gap(survey, cpu, MIN(survey->cpu_newest_ns[cpu], until_ns), until_ns,
                count_at(record, 16));
    } else if (record_type(record) == RECORD_LOST_SAMPLES &&
               !(record_misc(record) & MISC_FILTERED_OUT)) {
        survey->lost_in_all += count_at(record, 8);
    }
    return trailer.time_ns;
}

static inline size_t whole_size(const uint8_t *record, size_t available)
{
    if (unlikely(available < RECORD_HEADER_SIZE || record_type(record) >= RECORD_FIRST_SYNTHETIC))
        return 0;
    size_t size = record_size(record);
    return likely(size >= RECORD_HEADER_SIZE && size <= available) ? size : 0;
}

static struct trailer time_and_cpu(const struct attrs *attrs, const uint8_t *record)
{
    if (record_type(record) != RECORD_SAMPLE)
        return record_trailer(attrs, record);
    const struct attr *attr = sample_attr(attrs, record, record_size(record));
    if (!attr || !attr->time_at || !attr->cpu_at || load_u32(record + attr->cpu_at) >= CPU_LIMIT)
        return (struct trailer){.cpu = CPU_UNKNOWN};
    return (struct trailer){.time_ns = (int64_t)load_u64(record + attr->time_at),
                            .cpu = (int)load_u32(record + attr->cpu_at)};
}

/* Turns newest-first records around, and notes how far back each CPU's reach. */
static size_t reverse_records(struct survey *survey, uint8_t *buffer, size_t begin, size_t end)
{
    uint8_t *reversed = xmalloc(end - begin + 1), *first = reversed + (end - begin);
    size_t at = begin;
    bool from_kernel = false;
    for (size_t size; (size = whole_size(buffer + at, end - at)); at += size) {
        struct trailer place = time_and_cpu(&survey->header->attrs, buffer + at);
        if (place.time_ns && place.cpu != CPU_UNKNOWN) {
            int64_t *oldest_ns = &survey->cpu_oldest_ns[place.cpu];
            *oldest_ns = *oldest_ns ? MIN(*oldest_ns, place.time_ns) : place.time_ns;
            from_kernel = true;
        }
        first = memcpy(first - size, buffer + at, size);
    }
    /* What the recorder made up is in order already. */
    if (from_kernel)
        memcpy(buffer + begin, first, at - begin);
    free(reversed);
    return at;
}

size_t survey_records(struct survey *survey, struct block *block, uint8_t *buffer, size_t begin,
                      size_t end)
{
    if (survey->backward)
        end = reverse_records(survey, buffer, begin, end);
    const struct attrs attrs = survey->header->attrs;
    int64_t previous_ns = survey->previous_ns, run_ns = previous_ns;
    size_t at = begin, run_begin = begin;
    for (size_t size; (size = whole_size(buffer + at, end - at)); at += size) {
        int64_t time_ns;
        if (likely(record_type(buffer + at) == RECORD_SAMPLE)) {
            const struct attr *attr = sample_attr(&attrs, buffer + at, size);
            time_ns = look_at_sample(survey, attr, buffer + at);
            if (unlikely(!survey_knows_ids(survey)) && attr && attr->is_tracepoint)
                count_id_vote(survey, attr, buffer + at);
        } else {
            time_ns = look_at_other(survey, buffer + at);
        }
        if (unlikely(time_ns < previous_ns || at == begin)) {
            if (!time_ns)
                continue;
            order_add_run(survey->order, block, run_begin, at, run_ns);
            run_begin = at;
            run_ns = time_ns;
        }
        previous_ns = time_ns;
    }
    order_add_run(survey->order, block, run_begin, at, run_ns);
    survey->previous_ns = previous_ns;
    survey->bytes += at - begin;
    return at;
}

struct listed_sample {
    const struct attr *attr;
    const uint8_t *bytes;
};

/*
 * Walks the sound samples of the usual form from `*at`, and lists those of use. Apart from their
 * decoding, this fits the registers and needs no branch on the kind of event.
 */
static __attribute__((noinline)) size_t list_samples(struct survey *survey, const uint8_t **at,
                                                     const uint8_t *end, struct listed_sample *list,
                                                     size_t room)
{
    const struct attrs attrs = survey->header->attrs;
    const uint8_t *sample = *at;
    struct listed_sample *next = list, *full = list + room;
    int64_t oldest_ns = survey->oldest_ns, newest_ns = survey->newest_ns;
    if (!attrs.id_at || !oldest_ns || (size_t)(end - sample) < attrs.id_at + 8)
        return 0;
    for (const uint8_t *last = end - attrs.id_at - 8; next < full && sample <= last;) {
        uint64_t place = load_u64(sample + attrs.id_at) - attrs.first_id;
        if (unlikely(record_type(sample) != RECORD_SAMPLE || place >= attrs.by_near_id.count))
            break;
        const struct attr *attr = attrs.by_near_id.items[place];
        size_t size = record_size(sample);
        if (unlikely(!attr || size < attr->placed_size || size > (size_t)(end - sample)))
            break;
        int64_t time_ns = (int64_t)load_u64(sample + attr->time_at);
        uint32_t cpu = load_u32(sample + attr->cpu_at);
        if (unlikely(time_ns < oldest_ns || time_ns > TIME_MAX || cpu >= CPU_LIMIT))
            break;
        survey->cpu_newest_ns[cpu] = time_ns;
        newest_ns = MAX(newest_ns, time_ns);
        *next = (struct listed_sample){attr, sample};
        next += attr->tracepoint != NULL;
        sample += size;
    }
    survey->newest_ns = newest_ns;
    *at = sample;
    return (size_t)(next - list);
}

static ALWAYS_INLINE void decode_sample(struct survey *survey, struct listed_sample sample,
                                        union decoded *decoded)
{
    struct sample_task task;
    if (unlikely(!sample_decode(sample.attr, sample.bytes, &decoded->event, &task)))
        survey->unreadable++;
}

/* Takes a record of any kind. False if it is of no use. */
static bool decode_record(struct survey *survey, const uint8_t *record, union decoded *decoded)
{
    size_t size = record_size(record);
    if (record_type(record) == RECORD_SAMPLE) {
        const struct attr *attr = sample_attr(&survey->header->attrs, record, size);
        look_at_sample(survey, attr, record);
        if (!attr || !attr->tracepoint)
            return false;
        decode_sample(survey, (struct listed_sample){attr, record}, decoded);
        return true;
    }
    int64_t time_ns = look_at_other(survey, record);
    if (!record_is_about_task(record))
        return false;
    decoded->copy.time_ns = time_ns ? time_ns : survey->previous_ns;
    decoded->copy.type = DECODED_COPY;
    decoded->copy.record = memcpy(xmalloc(size), record, size);
    return true;
}

/* `next` has been filled. Returns the start of the run that it belongs to. */
static inline union decoded *extend_run(struct survey *survey, union decoded *run,
                                        union decoded *next)
{
    if (unlikely(next->event.time_ns < survey->previous_ns)) {
        order_add_decoded(survey->order, survey->decoded_block, run, next);
        run = next;
    }
    survey->previous_ns = next->event.time_ns;
    return run;
}

/* Stops early if the block of decoded records fills. */
static size_t decode_into_block(struct survey *survey, const uint8_t *buffer, size_t begin,
                                size_t size)
{
    const uint8_t *at = buffer + begin, *end = buffer + size;
    union decoded *all = (void *)survey->decoded_block->bytes, *full = all + DECODED_PER_BLOCK;
    union decoded *run = all + survey->decoded_count, *next = run;
    while (next < full && whole_size(at, (size_t)(end - at))) {
        struct listed_sample list[LISTED_SAMPLES];
        const uint8_t *first = at;
        size_t room = MIN((size_t)(full - next), LISTED_SAMPLES);
        const struct listed_sample *list_end = list + list_samples(survey, &at, end, list, room);
        for (const struct listed_sample *sample = list; sample < list_end; sample++) {
            decode_sample(survey, *sample, next);
            run = extend_run(survey, run, next++);
        }
        if (at != first)
            continue;
        if (decode_record(survey, at, next))
            run = extend_run(survey, run, next++);
        at += record_size(at);
    }
    order_add_decoded(survey->order, survey->decoded_block, run, next);
    survey->decoded_count = (size_t)(next - all);
    return (size_t)(at - buffer);
}

size_t survey_decode_records(struct survey *survey, const uint8_t *buffer, size_t begin, size_t end)
{
    size_t at = begin;
    while (whole_size(buffer + at, end - at)) {
        if (!survey->decoded_block || survey->decoded_count == DECODED_PER_BLOCK) {
            block_release(&survey->order->blocks, survey->decoded_block);
            survey->decoded_block = block_in_memory(&survey->order->blocks);
            survey->decoded_count = 0;
        }
        at = decode_into_block(survey, buffer, at, end);
    }
    survey->bytes += at - begin;
    return at;
}

static bool is_settled(const struct survey *survey, const struct round *round)
{
    return survey->rounds.count == ROUND_LIMIT ||
           (survey->round_count - round->number >= LATER_ROUNDS &&
            survey->bytes - round->bytes >= LATER_BYTES &&
            survey->newest_ns - round->newest_ns >= LATER_NS);
}

void survey_round_ended(struct survey *survey)
{
    if (survey->backward || survey->header->is_directory)
        return;
    survey->round_count++;
    survey->settled_ns = survey->last_round_ns;
    survey->last_round_ns = survey->newest_ns;
    size_t count = survey->rounds.count;
    if (!count || survey->bytes - survey->rounds.items[count - 1].bytes >= ROUND_SPACING)
        *ARRAY_PUSH(survey->rounds) =
            (struct round){survey->newest_ns, survey->bytes, survey->round_count};
    struct round *rounds = survey->rounds.items;
    while (survey->rounds.count && is_settled(survey, rounds)) {
        survey->order->horizon_ns = MAX(survey->order->horizon_ns, rounds->newest_ns);
        memmove(rounds, rounds + 1, --survey->rounds.count * sizeof *rounds);
    }
}

void survey_finish(struct survey *survey, bool cut)
{
    struct trace_facts *facts = survey->header->facts;
    int64_t end_ns = survey->newest_ns;
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++) {
        bool recorded = survey->cpu_newest_ns[cpu] || cpu < facts->cpu_count;
        if (cut && recorded && survey->cpu_newest_ns[cpu] < end_ns)
            add_gap(survey, cpu, MAX(survey->cpu_newest_ns[cpu], survey->settled_ns), end_ns, 0);
        /* An overwritten buffer that holds only other records may have lost its samples to them. */
        int64_t covered_from_ns = survey->cpu_oldest_ns[cpu];
        if (covered_from_ns && !survey->cpu_newest_ns[cpu])
            covered_from_ns = end_ns;
        if (covered_from_ns > survey->oldest_ns)
            add_gap(survey, cpu, 0, covered_from_ns, 0);
    }
    if (end_ns)
        order_add_event(survey->order, clock_event(end_ns));
    /* Newer perf ends with each event's total, which includes what the gaps have reported. */
    if (survey->lost_in_all > survey->lost_in_gaps)
        facts->unplaced_lost_events += survey->lost_in_all - survey->lost_in_gaps;
    survey->order->horizon_ns = INT64_MAX;
}

void survey_add_seen_cpus(const struct survey *survey, struct cpu_mask *cpus)
{
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
        if (survey->cpu_newest_ns[cpu])
            cpu_mask_add(cpus, cpu);
}

void survey_free(struct survey *survey)
{
    block_release(&survey->order->blocks, survey->decoded_block);
    free(survey->rounds.items);
}
