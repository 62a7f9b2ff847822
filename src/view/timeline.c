#include "view/timeline.h"

/* A stretch of this part of the wait gets a row, and a gap of the other does not end one. */
#define OWN_ROW_DIVISOR 25
#define MERE_GAP_DIVISOR 100

struct segments {
    ARRAY(struct segment) list;
};

static void collect(void *self, const struct segment *segment)
{
    *ARRAY_PUSH(((struct segments *)self)->list) = *segment;
}

/* The end of the stretch in which the holder of `first` gives way only for moments. */
static size_t stretch_end(const struct segment *segments, size_t first, size_t count,
                          int64_t most_gap_ns, int64_t *held_ns)
{
    size_t end = first + 1;
    int64_t gaps_ns = 0;
    *held_ns = segments[first].length_ns;
    /* A few steps ahead at most, so that a long queue of short runs costs no more than linear time.
     */
    for (size_t at = end; at < count && at < end + 8 && segments[at].cpu == segments[first].cpu;
         at++) {
        if (segment_key(&segments[at]) == segment_key(&segments[first])) {
            *held_ns += segments[at].length_ns;
            end = at + 1;
            gaps_ns = 0;
        } else if ((gaps_ns += segments[at].length_ns) > MIN(most_gap_ns, *held_ns / 4)) {
            break;
        }
    }
    return end;
}

static void add_row(struct timeline *timeline, const struct segment *segments, size_t first,
                    size_t end)
{
    if (first == end)
        return;
    struct timeline_row row = {.start_ns = segments[first].start_ns,
                               .cpu = segments[first].cpu,
                               .runs = end - first,
                               .policy = POLICY_UNKNOWN};
    struct cause_shares shares = {0};
    for (size_t i = first; i < end; i++) {
        cause_shares_add(&shares, &segments[i]);
        row.length_ns += segments[i].length_ns;
        row.unordered |= segments[i].folded;
    }
    cause_shares_sort(&shares);
    row.holders = shares.list.count;
    row.main = shares.list.items[0];
    shares.list.items[0].detail = NULL;
    cause_shares_free(&shares);
    for (size_t i = first; i < end; i++) {
        const struct thread *culprit = segments[i].culprit;
        if (culprit && culprit->serial == row.main.culprit_serial) {
            row.policy = culprit->settings.policy;
            row.inherited = culprit->boost_start_ns < row.start_ns + row.length_ns &&
                            culprit->boost_end_ns > row.start_ns;
        }
    }
    *ARRAY_PUSH(timeline->rows) = row;
}

struct timeline timeline_of(struct engine *engine, const struct wait *wait)
{
    struct segments collected = {{0}};
    causes_walk(engine, wait, collect, &collected);
    const struct segment *segments = collected.list.items;
    size_t count = collected.list.count;
    /* The last task is what other tools blame, so show how little it may have held. */
    size_t last_task = count;
    while (last_task && segments[last_task - 1].cause != CAUSE_TASK)
        last_task--;

    struct timeline timeline = {{0}};
    size_t small_from = 0;
    for (size_t at = 0, end; at < count; at = end) {
        int64_t held_ns;
        end = stretch_end(segments, at, count, wait->delay_ns / MERE_GAP_DIVISOR, &held_ns);
        if (held_ns >= wait->delay_ns / OWN_ROW_DIVISOR || (at < last_task && end >= last_task)) {
            add_row(&timeline, segments, small_from, at);
            add_row(&timeline, segments, at, end);
            small_from = end;
        } else if (segments[at].cpu != segments[small_from].cpu) {
            add_row(&timeline, segments, small_from, at);
            small_from = at;
        }
    }
    add_row(&timeline, segments, small_from, count);
    free(collected.list.items);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->rows.count; i++)
        free(timeline->rows.items[i].main.detail);
    free(timeline->rows.items);
    *timeline = (struct timeline){{0}};
}
