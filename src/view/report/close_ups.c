#include "view/report/close_ups.h"

#define MOST_OWN 3000
#define MOST_CONTEXT 2000
#define WAITS_WITH_CONTEXT 16
/* How far back a wait can claim: so many on its CPU, or a share of so many on all. */
#define MOST_RECENT 128
#define MOST_RECENT_IN_ALL 2048
/* A claim halves over this many, so that one endless wait cannot take all the room. */
#define FADING_STEPS 8
#define OTHER_CPU_DIVISOR 2

/* A ring. The newest is being filled, and will get the slice that is running now. */
struct recent {
    struct close_up *ring[MOST_RECENT];
    unsigned newest, count;
};

struct close_ups {
    ARRAY(struct recent *) cpus;
    struct best own, context, worst_waits;
    struct close_up *spare;
    bool dropped;
};

struct close_ups *close_ups_new(void)
{
    struct close_ups *close_ups = xcalloc(1, sizeof *close_ups);
    close_ups->own.most = MOST_OWN;
    close_ups->context.most = MOST_CONTEXT;
    close_ups->worst_waits.most = WAITS_WITH_CONTEXT;
    return close_ups;
}

static struct close_up *steps_back(const struct recent *recent, unsigned steps)
{
    return recent->ring[(recent->newest - steps) % MOST_RECENT];
}

static void retire_oldest(struct close_ups *close_ups, struct recent *recent)
{
    struct close_up *loser = steps_back(recent, --recent->count);
    if (loser->count)
        loser = best_offer(&close_ups->context, loser->context_score, loser);
    if (loser && loser->count)
        loser = best_offer(&close_ups->own, loser->own_score, loser);
    if (loser) {
        close_ups->dropped |= loser->count > 0;
        free(close_ups->spare);
        close_ups->spare = loser;
    }
}

static void begin_close_up(struct close_ups *close_ups, unsigned cpu)
{
    struct recent *recent = close_ups->cpus.items[cpu];
    const struct close_up *last = recent->count ? steps_back(recent, 0) : NULL;
    /* What follows a wait is wanted too, but a claim must not echo for ever. */
    int64_t own_score = last ? last->own_score / 4 : 0;
    int64_t context_score = last ? last->context_score / 4 : 0;
    size_t most = MIN(MAX(MOST_RECENT_IN_ALL / close_ups->cpus.count, 2), MOST_RECENT);
    while (recent->count >= most)
        retire_oldest(close_ups, recent);
    struct close_up *fresh = close_ups->spare ? close_ups->spare : xmalloc(sizeof *fresh);
    close_ups->spare = NULL;
    fresh->cpu = cpu;
    fresh->count = 0;
    fresh->own_score = own_score;
    fresh->context_score = context_score;
    recent->ring[++recent->newest % MOST_RECENT] = fresh;
    recent->count++;
}

static inline struct recent *recent_of(struct close_ups *close_ups, unsigned cpu)
{
    while (unlikely(close_ups->cpus.count <= cpu))
        *ARRAY_PUSH(close_ups->cpus) = NULL;
    if (unlikely(!close_ups->cpus.items[cpu])) {
        close_ups->cpus.items[cpu] = xcalloc(1, sizeof(struct recent));
        begin_close_up(close_ups, cpu);
    }
    return close_ups->cpus.items[cpu];
}

void close_ups_add_slice(struct close_ups *close_ups, unsigned cpu, const struct kept_slice *slice)
{
    struct close_up *filling = steps_back(recent_of(close_ups, cpu), 0);
    filling->slices[filling->count++] = *slice;
    if (unlikely(filling->count == CLOSE_UP_SLICES))
        begin_close_up(close_ups, cpu);
}

static void claim(const struct recent *recent, int64_t from_ns, int64_t score, bool as_context)
{
    for (unsigned steps = 0; recent && steps < recent->count; steps++) {
        struct close_up *close_up = steps_back(recent, steps);
        if (steps && close_up->slices[CLOSE_UP_SLICES - 1].end_ns < from_ns)
            break;
        int64_t *held = as_context ? &close_up->context_score : &close_up->own_score;
        *held = MAX(*held, score / (FADING_STEPS + steps));
    }
}

void close_ups_claim(struct close_ups *close_ups, const struct wait *wait, int64_t score)
{
    if (wait->cpu == CPU_UNKNOWN)
        return;
    int64_t from_ns = wait->start_ns - wait->delay_ns / 2;
    claim(recent_of(close_ups, (unsigned)wait->cpu), from_ns, score, false);
    if (!best_admits(&close_ups->worst_waits, wait->delay_ns))
        return;
    best_offer(&close_ups->worst_waits, wait->delay_ns, NULL);
    for (size_t cpu = 0; cpu < close_ups->cpus.count; cpu++)
        claim(close_ups->cpus.items[cpu], from_ns,
              wait->delay_ns / (cpu == (size_t)wait->cpu ? 1 : OTHER_CPU_DIVISOR), true);
}

static void retire_all(struct close_ups *close_ups)
{
    for (size_t cpu = 0; cpu < close_ups->cpus.count; cpu++)
        while (close_ups->cpus.items[cpu] && close_ups->cpus.items[cpu]->count)
            retire_oldest(close_ups, close_ups->cpus.items[cpu]);
}

void close_ups_finish(struct close_ups *close_ups)
{
    retire_all(close_ups);
    best_sort(&close_ups->context);
    best_sort(&close_ups->own);
}

const struct close_up *close_ups_get(const struct close_ups *close_ups, size_t rank)
{
    size_t first_own = close_ups->context.list.count;
    if (rank < first_own)
        return close_ups->context.list.items[rank].item;
    return rank - first_own < close_ups->own.list.count
               ? close_ups->own.list.items[rank - first_own].item
               : NULL;
}

bool close_ups_are_complete(const struct close_ups *close_ups)
{
    return !close_ups->dropped;
}

void close_ups_free(struct close_ups *close_ups)
{
    if (!close_ups)
        return;
    retire_all(close_ups);
    for (size_t cpu = 0; cpu < close_ups->cpus.count; cpu++)
        free(close_ups->cpus.items[cpu]);
    free(close_ups->cpus.items);
    best_free(&close_ups->own, free);
    best_free(&close_ups->context, free);
    best_free(&close_ups->worst_waits, free);
    free(close_ups->spare);
    free(close_ups);
}
