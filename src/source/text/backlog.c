#include "source/text/backlog.h"

void backlog_init(struct backlog *backlog)
{
    *backlog = (struct backlog){
        .ring = xmalloc(BACKLOG_SIZE * sizeof *backlog->ring),
        .given_ns = TIME_UNKNOWN,
    };
}

void backlog_free(struct backlog *backlog)
{
    for (size_t i = 0; i < backlog->gaps.heads.count; i++)
        free(backlog->gaps.heads.items[i].run);
    merge_free(&backlog->gaps);
    free(backlog->ring);
}

uint64_t backlog_first_after(const struct backlog *backlog, int64_t time_ns)
{
    uint64_t low = backlog->first, high = backlog->end;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (backlog_at(backlog, middle)->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void backlog_add_gap(struct backlog *backlog, uint64_t number, unsigned cpu, int64_t until_ns,
                     uint64_t lost_count)
{
    struct event *gap = xmalloc(sizeof *gap);
    *gap = (struct event){
        .type = EVENT_LOST,
        .cpu = (uint16_t)cpu,
        .tid = ID_UNKNOWN,
        .lost = {.until_ns = until_ns, .count = lost_count},
    };
    merge_add(&backlog->gaps, (struct merge_head){(int64_t)number, cpu, gap});
}

static void take_gap(struct backlog *backlog, struct event *into)
{
    struct event *gap = merge_first(&backlog->gaps)->run;
    merge_drop_first(&backlog->gaps);
    *into = *gap;
    free(gap);
    bool at_start = backlog->given_ns == TIME_UNKNOWN;
    into->time_ns = at_start ? backlog_at(backlog, backlog->first)->time_ns : backlog->given_ns;
    into->time_ns = MIN(into->time_ns, into->lost.until_ns);
}

size_t backlog_take(struct backlog *backlog, uint64_t until, struct event *batch)
{
    size_t count = 0;
    while (count < EVENT_BATCH && backlog->first < until) {
        const struct merge_head *gap = merge_first(&backlog->gaps);
        uint64_t stop = gap ? MIN((uint64_t)gap->time_ns, until) : until;
        if (stop <= backlog->first) {
            take_gap(backlog, &batch[count++]);
            continue;
        }
        size_t until_wrap = BACKLOG_SIZE - backlog->first % BACKLOG_SIZE;
        size_t run = MIN((size_t)(stop - backlog->first), MIN(EVENT_BATCH - count, until_wrap));
        memcpy(&batch[count], backlog_at(backlog, backlog->first), run * sizeof *batch);
        backlog->first += run;
        count += run;
        backlog->given_ns = batch[count - 1].time_ns;
    }
    return count;
}
