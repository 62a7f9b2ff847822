#include "source/tracedat/choose.h"

#include <stdio.h>

#include "base/idmap.h"
#include "source/tracepoint/decode.h"

#define KIND_LIMIT 64
/* How many records of a CPU to look through for signs of CPUs that were masked out. */
#define MASK_PROBE_RECORDS 20000
#define MASK_EVIDENCE 2

struct tally {
    const struct tracepoint *tracepoint;
    uint64_t count;
};

struct census {
    ARRAY(struct tally) tallies;
};

static struct tally *tally_of(const struct census *census, const struct tracepoint *tracepoint)
{
    for (size_t i = 0; i < census->tallies.count; i++)
        if (census->tallies.items[i].tracepoint == tracepoint)
            return &census->tallies.items[i];
    return NULL;
}

/* Returns how many switches it has. */
static uint64_t take_census(struct ring_pool *pool, const struct extent *extent,
                            struct census *census)
{
    uint64_t switches = 0;
    struct ring ring = ring_open(pool, extent);
    while (ring_step(&ring)) {
        const struct tracepoint *tracepoint =
            ring_tracepoint(&ring, &pool->layout->tracing.tracepoints);
        if (!tracepoint || tracepoint_is_stack(tracepoint))
            continue;
        switches += tracepoint->kind == TRACEPOINT_SWITCH;
        struct tally *tally = tally_of(census, tracepoint);
        if (tally)
            tally->count++;
        else if (census->tallies.count < KIND_LIMIT)
            *ARRAY_PUSH(census->tallies) = (struct tally){tracepoint, 1};
    }
    ring_close(&ring);
    return switches;
}

/* By CPU, and in the file's order within one. */
static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->buffer, b->buffer);
}

static bool is_outdone(const struct tracedat_layout *layout, const struct census *censuses,
                       size_t index, struct tally tally)
{
    const struct extent *extents = layout->extents.items;
    size_t last = MIN(index + BUFFER_LIMIT, layout->extents.count);
    for (size_t other = index - MIN(index, BUFFER_LIMIT); other < last; other++) {
        const struct tally *rival = extents[other].cpu == extents[index].cpu
                                        ? tally_of(&censuses[other], tally.tracepoint)
                                        : NULL;
        if (rival && (rival->count > tally.count || (rival->count == tally.count && other < index)))
            return true;
    }
    return false;
}

/* Returns the buffer with the most switches. */
static unsigned share_out(struct ring_pool *pool, struct share *shares)
{
    const struct tracedat_layout *layout = pool->layout;
    const struct extent *extents = layout->extents.items;
    const struct trace_buffer *buffers = layout->buffers.items;
    size_t count = layout->extents.count;
    struct census *censuses = xcalloc(count, sizeof *censuses);
    uint64_t switches[BUFFER_LIMIT] = {0};
    unsigned chief = extents[0].buffer;
    for (size_t i = 0; i < count; i++) {
        switches[extents[i].buffer] += take_census(pool, &extents[i], &censuses[i]);
        if (switches[extents[i].buffer] > switches[chief])
            chief = extents[i].buffer;
    }
    for (size_t i = 0; i < count; i++) {
        shares[i].skipped = strcmp(buffers[extents[i].buffer].clock, buffers[chief].clock) != 0;
        if (shares[i].skipped && censuses[i].tallies.count)
            facts_note(layout->facts, "a buffer was left out, because it is on another clock than "
                                      "the one with the most switches");
        if (shares[i].skipped)
            censuses[i].tallies.count = 0;
    }
    bool used[BUFFER_LIMIT] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < censuses[i].tallies.count; k++) {
            struct tally tally = censuses[i].tallies.items[k];
            if (is_outdone(layout, censuses, i, tally))
                *ARRAY_PUSH(shares[i].ignored) = tally.tracepoint;
            else
                used[extents[i].buffer] = true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        shares[i].irrelevant = !used[extents[i].buffer];
        free(censuses[i].tallies.items);
    }
    free(censuses);
    return chief;
}

/* A thread that is queued on a CPU soon runs there, so that CPU would have events. */
static unsigned count_queued_elsewhere(struct ring_pool *pool, const struct extent *extent,
                                       const struct cpu_mask *recorded)
{
    unsigned count = 0;
    struct idmap woken = {0};
    struct ring ring = ring_open(pool, extent);
    for (int left = MASK_PROBE_RECORDS; left && ring_step(&ring); left--) {
        struct payload payload = {ring_tracepoint(&ring, &pool->layout->tracing.tracepoints),
                                  ring.record, ring.record_size};
        if (!payload.tracepoint || payload.size < payload.tracepoint->least_size)
            continue;
        int cpu = payload_cpu(payload, FIELD_CPU);
        if (cpu == CPU_UNKNOWN || cpu_mask_has(recorded, (unsigned)cpu))
            continue;
        /* A waking names where its thread last ran, which the first time may be long ago. */
        uint32_t tid = (uint32_t)payload_int(payload, FIELD_TID);
        if (payload.tracepoint->event_type == EVENT_WAKING && !idmap_get(&woken, tid))
            idmap_put(&woken, tid, &woken);
        else
            count++;
    }
    idmap_free(&woken, NULL);
    ring_close(&ring);
    return count;
}

/* The file does not keep the CPU mask, and a CPU with no events may simply have been idle. */
static void find_recorded_cpus(struct ring_pool *pool, const struct share *shares)
{
    const struct tracedat_layout *layout = pool->layout;
    struct cpu_mask recorded = {0};
    unsigned cpu_count = 0, evidence = 0;
    for (size_t i = 0; i < layout->extents.count; i++) {
        const struct extent *extent = &layout->extents.items[i];
        if (shares[i].irrelevant || cpu_mask_has(&recorded, extent->cpu))
            continue;
        if (extent->offset >= input_size(layout->input)) {
            evidence = MASK_EVIDENCE;
        } else {
            cpu_mask_add(&recorded, extent->cpu);
            cpu_count++;
        }
    }
    for (size_t i = 0; cpu_count != layout->facts->cpu_count && i < layout->extents.count; i++)
        if (evidence < MASK_EVIDENCE && !shares[i].irrelevant)
            evidence += count_queued_elsewhere(pool, &layout->extents.items[i], &recorded);
    layout->facts->some_cpus_missing = evidence >= MASK_EVIDENCE;
    if (layout->facts->some_cpus_missing)
        layout->facts->recorded_cpus = recorded;
}

struct share *choose_shares(struct ring_pool *pool)
{
    struct tracedat_layout *layout = pool->layout;
    ARRAY_SORT(layout->extents, compare_extents);
    const struct extent *extents = layout->extents.items;
    struct share *shares = xcalloc(layout->extents.count + 1, sizeof *shares);
    unsigned chief = layout->extents.count ? extents[0].buffer : 0;
    bool several = false;
    for (size_t i = 0; i < layout->extents.count; i++)
        several |= extents[i].buffer != chief;
    if (several)
        chief = share_out(pool, shares);
    snprintf(layout->facts->clock, sizeof layout->facts->clock, "%s",
             layout->buffers.items[chief].clock);
    find_recorded_cpus(pool, shares);
    return shares;
}

void shares_free(struct share *shares, size_t count)
{
    for (size_t i = 0; shares && i < count; i++)
        free(shares[i].ignored.items);
    free(shares);
}
