/* Reads a wait's causes out of the history. */

#include "engine/history.h"

/* causes_estimate() may walk this many entries, and one more for every other switch. */
#define FREE_STEPS 300000
/* What a calm day saves up must not all be spent in the next storm. */
#define MOST_SAVED_STEPS 2000000
/* A stay with this few entries is cheaper to walk than to sample. */
#define FEW_ENTRIES 4

enum reading {
    READ_WALK,
    READ_ESTIMATE,
    READ_CHARGE,
};

struct reader {
    struct engine *engine;
    const struct wait *wait;
    enum reading reading;
    segment_visitor *visit;
    void *self;
    int64_t waited_ns;
    bool slow, exact;
};

static inline void emit(const struct reader *reader, const struct segment *segment)
{
    const struct history *history = reader->engine->history;
    if (segment->length_ns <= 0)
        return;
    if (reader->reading == READ_CHARGE)
        history->payee(history->payee_self, segment,
                       (struct charge){segment->length_ns, reader->slow ? segment->length_ns : 0,
                                       segment->inferred ? segment->length_ns : 0});
    else
        reader->visit(reader->self, segment);
}

static inline void emit_entry(const struct reader *reader, const struct entry *entry,
                              const struct stay *stay, int64_t start_ns, int64_t end_ns)
{
    static const struct entry unknown = {.cause = CAUSE_UNKNOWN, .prio = PRIO_UNKNOWN};
    /* Clocks that disagree can make a thread seem to wait for itself. */
    if (!entry || (entry->cause == CAUSE_TASK && entry->thread == reader->wait->thread))
        entry = &unknown;
    struct segment segment =
        segment_of(entry, stay->cpu, stay->inferred, start_ns, end_ns - start_ns);
    emit(reader, &segment);
}

static inline size_t walk(const struct reader *reader, const struct cpu_log *log, size_t first,
                          const struct stay *stay)
{
    size_t at = first;
    for (int64_t time_ns = stay->start_ns; time_ns < stay->end_ns; at++) {
        int64_t end_ns = MIN(entry_end_ns(log, at), stay->end_ns);
        emit_entry(reader, &log->entries.items[at], stay, time_ns, end_ns);
        time_ns = end_ns;
    }
    return at - first;
}

static void sample(struct reader *reader, const struct cpu_log *log, const struct stay *stay)
{
    struct history *history = reader->engine->history;
    int64_t left_ns = stay->end_ns - stay->start_ns;
    int64_t stride_ns = MAX(reader->waited_ns, reader->wait->delay_ns) / CAUSES_MOST_SAMPLES + 1;
    for (int64_t start_ns = stay->start_ns; left_ns;) {
        int64_t length_ns = left_ns < 2 * stride_ns ? left_ns : stride_ns;
        /* A fixed place in the stride would lock on to threads that take turns. */
        history->random = history->random * 6364136223846793005U + 1442695040888963407U;
        int64_t offset_ns =
            (int64_t)((double)(history->random >> 11) * 0x1p-53 * (double)(length_ns - 1));
        emit_entry(reader, &log->entries.items[entry_at(log, start_ns + offset_ns)], stay, start_ns,
                   start_ns + length_ns);
        start_ns += length_ns;
        left_ns -= length_ns;
    }
    reader->exact = false;
}

static inline bool can_afford_walk(const struct engine *engine, const struct cpu_log *log,
                                   const struct stay *stay)
{
    size_t count = log->entries.count;
    return count <= FEW_ENTRIES ||
           log->entries.items[count - FEW_ENTRIES].start_ns <= stay->start_ns ||
           engine->history->walked < FREE_STEPS + engine->totals.switches / 2;
}

/* A part of a stay in which the thread was not throttled. */
static ALWAYS_INLINE void read_queued(struct reader *reader, struct stay stay)
{
    if (stay.start_ns >= stay.end_ns)
        return;
    struct history *history = reader->engine->history;
    struct cpu_log *log = stay.cpu == CPU_UNKNOWN ? NULL : &history->logs.items[stay.cpu];
    int64_t known_ns = log && log->entries.count ? log->entries.items[0].start_ns : TIME_MAX;
    if (unlikely(stay.start_ns < known_ns)) {
        emit_entry(reader, NULL, &stay, stay.start_ns, MIN(known_ns, stay.end_ns));
        if (!log || known_ns >= stay.end_ns)
            return;
        stay.start_ns = known_ns;
    }
    if (reader->reading == READ_CHARGE) {
        charge_stay(log, &stay, reader->slow);
    } else if (reader->reading == READ_WALK) {
        walk(reader, log, first_entry_of(log, &stay), &stay);
    } else if (can_afford_walk(reader->engine, log, &stay)) {
        size_t steps = walk(reader, log, first_entry_of(log, &stay), &stay);
        uint64_t earned = reader->engine->totals.switches / 2;
        if (steps > FEW_ENTRIES)
            history->walked = MAX(history->walked, earned - MIN(earned, MOST_SAVED_STEPS)) + steps;
    } else {
        sample(reader, log, &stay);
    }
}

/* Reads up to the end of the stay's last throttling, and returns when that is. */
static int64_t read_throttled(struct reader *reader, struct stay stay)
{
    struct history *history = reader->engine->history;
    for (size_t i = 0; i < history->scratch.count; i++) {
        struct throttled_span span = history->scratch.items[i];
        struct stay before = stay;
        before.end_ns = span.start_ns;
        read_queued(reader, before);
        int64_t start_ns = MAX(stay.start_ns, span.start_ns);
        emit(reader, &(struct segment){.start_ns = start_ns,
                                       .length_ns = span.end_ns - start_ns,
                                       .cause = CAUSE_THROTTLED,
                                       .cpu = stay.cpu,
                                       .inferred = stay.inferred || !span.limiter,
                                       .prio = PRIO_UNKNOWN,
                                       .limiter = span.limiter});
        stay.start_ns = MAX(start_ns, span.end_ns);
    }
    return stay.start_ns;
}

static ALWAYS_INLINE void read_stay(struct reader *reader, struct stay stay)
{
    if (stay.start_ns >= stay.end_ns)
        return;
    if (unlikely(could_be_throttled(reader->engine, reader->wait, stay))) {
        throttle_find(reader->engine, reader->wait, (struct stay[]){stay});
        stay.start_ns = read_throttled(reader, stay);
    }
    read_queued(reader, stay);
}

/* Reads the stays that migrations ended, and returns when the last stay begins. */
static int64_t read_moves(struct reader *reader)
{
    const struct wait *wait = reader->wait;
    const struct queue_history *queues = queues_of(wait->thread);
    int64_t start_ns = wait->start_ns, end_ns = start_ns + wait->delay_ns;
    for (size_t i = 0; i < queues->moves.count && !reader->engine->facts->sched_ext; i++) {
        const struct move *move = &queues->moves.items[i];
        int64_t moved_ns = MIN(MAX(move->time_ns, start_ns), end_ns);
        read_stay(reader,
                  (struct stay){start_ns, moved_ns, move->from_cpu, false, move->first_entry});
        start_ns = moved_ns;
    }
    return start_ns;
}

static ALWAYS_INLINE void read_wait(struct reader *reader)
{
    const struct wait *wait = reader->wait;
    const struct queue_history *queues = queues_of(wait->thread);
    int64_t start_ns = queues->moves.count ? read_moves(reader) : wait->start_ns;
    read_stay(reader, (struct stay){start_ns, wait->start_ns + wait->delay_ns, wait->cpu,
                                    queues->cpu_inferred, queues->first_entry});
}

void causes_walk(struct engine *engine, const struct wait *wait, segment_visitor *visit, void *self)
{
    read_wait(&(struct reader){engine, wait, READ_WALK, visit, self, 0, false, true});
}

bool causes_estimate(struct engine *engine, const struct wait *wait, int64_t waited_ns,
                     segment_visitor *visit, void *self)
{
    struct reader reader = {engine, wait, READ_ESTIMATE, visit, self, waited_ns, false, true};
    read_wait(&reader);
    return reader.exact;
}

void causes_pay_to(struct engine *engine, charge_payee *payee, void *self)
{
    engine->history->payee = payee;
    engine->history->payee_self = self;
}

void causes_charge(struct engine *engine, const struct wait *wait, bool slow)
{
    read_wait(&(struct reader){engine, wait, READ_CHARGE, NULL, NULL, 0, slow, true});
}

static int64_t stolen_within_ns(const struct spans *steals, struct span span)
{
    int64_t stolen_ns = 0;
    for (size_t i = steals->count; i && steals->items[i - 1].end_ns > span.start_ns; i--)
        stolen_ns += overlap_ns(steals->items[i - 1], span);
    return stolen_ns;
}

struct surroundings causes_surroundings(struct engine *engine, const struct wait *wait)
{
    const struct history *history = engine->history;
    const struct queue_history *queues = queues_of(wait->thread);
    const struct affinity *affinity = wait->thread->affinity;
    struct surroundings around = {0, 0, CPU_UNKNOWN, CPU_UNKNOWN};
    struct span span = {wait->start_ns, wait->start_ns + wait->delay_ns};
    if (!wait->delay_ns)
        return around;
    int64_t at_end_ns =
        queues->ended ? queues->any_idle_at_end_ns : history_any_idle_ns(history, span.end_ns);
    around.any_idle_ns = MIN(at_end_ns - queues->any_idle_at_start_ns, wait->delay_ns);
    around.stolen_ns = stolen_within_ns(&history->logs.items[wait->cpu].steals, span);
    for (unsigned word = 0; history->idle_count && word * 64 < history->logs.count; word++) {
        uint64_t idle = history->idle_cpus.words[word];
        if (word == (unsigned)wait->cpu / 64)
            idle &= ~(UINT64_C(1) << wait->cpu % 64);
        uint64_t allowed = !affinity                     ? UINT64_MAX
                           : word < affinity->word_count ? affinity->words[word]
                                                         : 0;
        if ((idle & allowed) && around.idle_allowed_cpu == CPU_UNKNOWN)
            around.idle_allowed_cpu = (int)word * 64 + __builtin_ctzll(idle & allowed);
        if ((idle & ~allowed) && around.idle_excluded_cpu == CPU_UNKNOWN)
            around.idle_excluded_cpu = (int)word * 64 + __builtin_ctzll(idle & ~allowed);
    }
    return around;
}

int64_t causes_idle_ns(const struct engine *engine, unsigned cpu, int64_t start_ns, int64_t end_ns)
{
    const struct history *history = engine->history;
    if (cpu >= history->logs.count || !history->logs.items[cpu].entries.count)
        return 0;
    const struct cpu_log *log = &history->logs.items[cpu];
    int64_t idle_ns = 0;
    for (size_t at = entry_at(log, start_ns);
         at < log->entries.count && log->entries.items[at].start_ns < end_ns; at++)
        if (log->entries.items[at].cause == CAUSE_IDLE)
            idle_ns +=
                overlap_ns((struct span){log->entries.items[at].start_ns, entry_end_ns(log, at)},
                           (struct span){start_ns, end_ns});
    return idle_ns;
}
