#include "source/perfetto/gaps.h"

#include "base/idmap.h"

#define MOST_LANES (4 * CPU_LIMIT)

/*
 * One writer's packets. It reads the CPUs in rounds, in rising order, and passes over those with
 * nothing new: so a CPU that is absent from a whole round was up to date then.
 */
struct sequence {
    uint64_t drops;
    int64_t resumed_ns; /* end of the first bundle after the last drop; TIME_UNKNOWN until then */
    uint64_t round;
    uint16_t last_cpu;
    int64_t round_first_ns;      /* of the latest round */
    int64_t second_round_end_ns; /* the first whole one, if the start was overwritten */
};

/* One writer's bundles of one CPU. */
struct lane {
    struct sequence *sequence;
    uint16_t cpu;
    uint64_t drops; /* its sequence's, at its latest bundle */
    bool overrun_pending;
    uint64_t first_round, last_round;
    int64_t end_ns; /* while placing */
};

struct span_record {
    struct bundle_span span;
    bool follows_drop;
};

struct overruns {
    uint64_t at_start, at_end;
};

struct gaps {
    struct score *score;
    struct idmap sequences, lanes;
    struct pile *spans;
    ARRAY(struct overruns) overruns; /* by CPU */
    bool start_overwritten, end_discarded, start_lost;
    int64_t last_end_ns;
};

struct gaps *gaps_new(struct score *score)
{
    struct gaps *gaps = xcalloc(1, sizeof *gaps);
    gaps->score = score;
    gaps->spans = pile_new(&score->stash, sizeof(struct span_record));
    gaps->last_end_ns = TIME_UNKNOWN;
    return gaps;
}

void gaps_free(struct gaps *gaps)
{
    if (!gaps)
        return;
    idmap_free(&gaps->sequences, free);
    idmap_free(&gaps->lanes, free);
    pile_free(gaps->spans);
    free(gaps->overruns.items);
    free(gaps);
}

void gaps_add_packet(struct gaps *gaps, uint32_t sequence_id, bool previous_dropped)
{
    /* Only sequences with a bundle are known, so the flag on each first packet is passed over. */
    struct sequence *sequence = previous_dropped ? idmap_get(&gaps->sequences, sequence_id) : NULL;
    if (sequence) {
        sequence->drops++;
        sequence->resumed_ns = TIME_UNKNOWN;
    }
}

static uint64_t lane_key(const struct bundle_span *span)
{
    return (uint64_t)span->sequence * CPU_LIMIT + span->cpu;
}

static struct lane *lane_for(struct gaps *gaps, const struct bundle_span *span)
{
    struct lane *lane = idmap_get(&gaps->lanes, lane_key(span));
    if (lane)
        return lane;
    struct sequence *sequence = idmap_get(&gaps->sequences, span->sequence);
    if (!sequence) {
        sequence = xcalloc(1, sizeof *sequence);
        idmap_put(&gaps->sequences, span->sequence, sequence);
    }
    lane = xmalloc(sizeof *lane);
    *lane = (struct lane){sequence, span->cpu, .first_round = UINT64_MAX, .end_ns = TIME_UNKNOWN};
    idmap_put(&gaps->lanes, lane_key(span), lane);
    return lane;
}

static void count_round(struct lane *lane, const struct bundle_span *span)
{
    struct sequence *sequence = lane->sequence;
    if (span->cpu < sequence->last_cpu) {
        sequence->round++;
        sequence->round_first_ns = span->first_ns;
    }
    sequence->last_cpu = span->cpu;
    sequence->round_first_ns = MIN(sequence->round_first_ns, span->first_ns);
    if (sequence->round <= 1)
        sequence->second_round_end_ns = MAX(sequence->second_round_end_ns, span->last_ns);
    lane->first_round = MIN(lane->first_round, sequence->round);
    lane->last_round = sequence->round;
}

void gaps_add_bundle(struct gaps *gaps, const struct bundle_span *span)
{
    struct lane *lane = lane_for(gaps, span);
    lane->overrun_pending |= span->follows_overrun;
    if (span->first_ns == TIME_UNKNOWN)
        return;
    count_round(lane, span);
    struct span_record record = {*span, lane->drops != lane->sequence->drops};
    record.span.follows_overrun = lane->overrun_pending;
    pile_add(gaps->spans, span->first_ns, &record);
    lane->overrun_pending = false;
    lane->drops = lane->sequence->drops;
    if (lane->sequence->resumed_ns == TIME_UNKNOWN)
        lane->sequence->resumed_ns = span->last_ns;
}

void gaps_add_ftrace_stats(struct gaps *gaps, struct wire message)
{
    uint64_t phase = wire_number(message, FTRACE_STATS_PHASE, 0);
    for (struct field field; wire_next(&message, &field);) {
        uint64_t cpu = wire_number(field.bytes, CPU_STATS_CPU, 0);
        if (field.tag != BYTES_TAG(FTRACE_STATS_CPU) || cpu >= CPU_LIMIT)
            continue;
        while (gaps->overruns.count <= cpu)
            *ARRAY_PUSH(gaps->overruns) = (struct overruns){0};
        uint64_t lost = wire_number(field.bytes, CPU_STATS_OVERRUN, 0) +
                        wire_number(field.bytes, CPU_STATS_COMMIT_OVERRUN, 0) +
                        wire_number(field.bytes, CPU_STATS_DROPPED_EVENTS, 0);
        if (phase == PHASE_START_OF_TRACE)
            gaps->overruns.items[cpu].at_start = lost;
        else if (phase == PHASE_END_OF_TRACE)
            gaps->overruns.items[cpu].at_end = lost;
    }
}

void gaps_add_trace_stats(struct gaps *gaps, struct wire message)
{
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag != BYTES_TAG(TRACE_STATS_BUFFER))
            continue;
        gaps->start_overwritten |= wire_number(field.bytes, BUFFER_CHUNKS_OVERWRITTEN, 0) != 0;
        gaps->end_discarded |= wire_number(field.bytes, BUFFER_CHUNKS_DISCARDED, 0) != 0;
    }
}

bool gaps_over_limit(const struct gaps *gaps, struct error *error)
{
    return gaps->lanes.count > MOST_LANES &&
           !fail(error, "its CPUs times its ftrace writers are over the limit of %d", MOST_LANES);
}

/* The kernel counts lost events per CPU, not per gap, so the first to ask gets them all. */
static uint64_t take_overruns(struct gaps *gaps, size_t cpu)
{
    if (cpu >= gaps->overruns.count)
        return 0;
    struct overruns counted = gaps->overruns.items[cpu];
    gaps->overruns.items[cpu] = (struct overruns){0};
    return counted.at_end > counted.at_start ? counted.at_end - counted.at_start : 0;
}

static void add_gap(struct gaps *gaps, uint16_t cpu, int64_t after_ns, int64_t until_ns,
                    uint64_t count)
{
    until_ns = MIN(until_ns, gaps->score->last_ns);
    int64_t time_ns = MAX(after_ns + 1, gaps->score->first_ns);
    if (until_ns <= MAX(after_ns, gaps->score->first_ns) && !count && after_ns == TIME_UNKNOWN)
        return;
    gaps->start_lost |= after_ns == TIME_UNKNOWN;
    gaps->last_end_ns = MAX(gaps->last_end_ns, until_ns);
    score_add(gaps->score,
              (struct cue){time_ns, cpu, CUE_GAP, .gap = {MAX(until_ns, after_ns), count}});
}

/* When the gap before the bundle ends, or TIME_UNKNOWN if there is none. */
static int64_t gap_end_ns(const struct gaps *gaps, const struct lane *lane,
                          const struct span_record *record)
{
    const struct bundle_span *span = &record->span;
    bool is_first = lane->end_ns == TIME_UNKNOWN;
    if (span->follows_overrun)
        return span->first_ns;
    if (span->previous_end_ns > MAX(lane->end_ns, 0))
        return MIN(span->previous_end_ns, span->first_ns);
    if (span->previous_end_ns != TIME_UNKNOWN && (is_first || span->previous_end_ns > 0))
        return TIME_UNKNOWN;
    if (record->follows_drop)
        return span->first_ns;
    if (is_first && span->last_read_ns != TIME_UNKNOWN)
        return MIN(span->last_read_ns, span->first_ns);
    if (is_first && gaps->start_overwritten)
        return lane->first_round <= 1 ? span->first_ns
                                      : MIN(span->first_ns, lane->sequence->second_round_end_ns);
    return TIME_UNKNOWN;
}

static void place_between_bundles(struct gaps *gaps)
{
    pile_rewind(gaps->spans);
    for (struct span_record record; pile_next(gaps->spans, &record);) {
        const struct bundle_span *span = &record.span;
        struct lane *lane = idmap_get(&gaps->lanes, lane_key(span));
        int64_t until_ns = span->has_holes ? span->last_ns : gap_end_ns(gaps, lane, &record);
        if (until_ns != TIME_UNKNOWN)
            add_gap(gaps, span->cpu, MIN(lane->end_ns, span->first_ns), until_ns,
                    span->follows_overrun ? take_overruns(gaps, span->cpu) : 0);
        lane->end_ns = MAX(lane->end_ns, span->last_ns);
    }
}

/* After a lane's last bundle, nothing is left to flag a loss. */
static void place_after_lane(struct gaps *gaps, const struct lane *lane, bool tail_missing)
{
    const struct sequence *sequence = lane->sequence;
    int64_t last_ns = gaps->score->last_ns;
    if (lane->overrun_pending) {
        add_gap(gaps, lane->cpu, lane->end_ns, last_ns, take_overruns(gaps, lane->cpu));
        return;
    }
    if (lane->end_ns == TIME_UNKNOWN)
        return;
    bool dropped = lane->drops != sequence->drops;
    if (dropped && sequence->resumed_ns > lane->end_ns)
        add_gap(gaps, lane->cpu, lane->end_ns, sequence->resumed_ns, 0);
    if (tail_missing || (dropped && sequence->resumed_ns == TIME_UNKNOWN)) {
        bool was_up_to_date = lane->last_round + 2 <= sequence->round;
        int64_t after_ns = MAX(lane->end_ns, was_up_to_date ? sequence->round_first_ns : 0);
        if (after_ns < last_ns)
            score_add(gaps->score,
                      (struct cue){after_ns + 1, lane->cpu, CUE_GAP, .gap = {last_ns}});
    }
}

int64_t gaps_place(struct gaps *gaps, struct trace_facts *facts)
{
    place_between_bundles(gaps);
    size_t cursor = 0;
    for (const struct lane *lane; (lane = idmap_next(&gaps->lanes, &cursor));)
        place_after_lane(gaps, lane, facts->truncated || gaps->end_discarded);
    for (size_t cpu = 0; cpu < gaps->overruns.count; cpu++)
        facts->unplaced_lost_events += take_overruns(gaps, cpu);
    facts->cpu_count = MAX(facts->cpu_count, (unsigned)gaps->overruns.count);
    if (gaps->start_lost)
        facts_note(facts, "the oldest events were overwritten, so the CPUs start at different "
                          "times; waits count from when all of them are covered");
    if (gaps->end_discarded)
        facts_note(facts, "a Perfetto buffer filled up and discarded what came later; raise its "
                          "size_kb or set write_into_file");
    return gaps->last_end_ns;
}
