#include "source/perf/order.h"

/* Shared among the runs that have to be read again. */
#define REREAD_MEMORY ((size_t)4 << 20)
#define REREAD_LEAST ((size_t)1 << 10)
#define REREAD_MOST ((size_t)128 << 10)

static void add(struct order *order, struct run run, int64_t time_ns)
{
    struct run *kept = xmalloc(sizeof *kept);
    *kept = run;
    merge_add(&order->waiting, (struct merge_head){time_ns, order->next_rank++, kept});
    order->gate_ns = MIN(order->gate_ns, time_ns);
}

void order_add_run(struct order *order, struct block *block, size_t begin, size_t end,
                   int64_t time_ns)
{
    if (begin == end)
        return;
    block->users++;
    struct run run = {.block = block, .unread_begin = (uint32_t)end, .unread_end = (uint32_t)end};
    if (block->bytes) {
        run.at = block->bytes + begin;
        run.end = block->bytes + end;
    } else {
        run.unread_begin = (uint32_t)begin;
    }
    add(order, run, time_ns);
}

void order_add_decoded(struct order *order, struct block *block, const union decoded *begin,
                       const union decoded *end)
{
    if (begin == end)
        return;
    block->users++;
    add(order, (struct run){.next = begin, .last = end - 1, .block = block}, begin->event.time_ns);
}

void order_add_event(struct order *order, struct event event)
{
    union decoded *kept = xmalloc(sizeof *kept);
    kept->event = event;
    add(order, (struct run){.next = kept, .last = kept, .buffer = kept}, event.time_ns);
}

static void run_free(struct order *order, struct run *run)
{
    for (; run->next && run->next <= run->last; run->next++)
        if (run->next->event.type == DECODED_COPY)
            free(run->next->copy.record);
    block_release(&order->blocks, run->block);
    free(run->buffer);
    free(run);
}

void order_drop_first(struct order *order)
{
    run_free(order, order->merging.heads.items->run);
    merge_drop_first(&order->merging);
}

void order_free(struct order *order)
{
    for (size_t i = 0; i < order->waiting.heads.count; i++)
        run_free(order, order->waiting.heads.items[i].run);
    for (size_t i = 0; i < order->merging.heads.count; i++)
        run_free(order, order->merging.heads.items[i].run);
    merge_free(&order->waiting);
    merge_free(&order->merging);
    blocks_free(&order->blocks);
}

static size_t at_hand(const struct run *run)
{
    return run->at ? (size_t)(run->end - run->at) : 0;
}

/* False at the end of the run. */
static bool have(struct order *order, struct run *run, size_t needed)
{
    if (at_hand(run) >= needed)
        return true;
    size_t begin = run->unread_begin - at_hand(run), left = run->unread_end - begin;
    if (left < needed) {
        order->read_failed |= left != 0;
        return false;
    }
    size_t share = MIN(REREAD_MEMORY / order->merging.heads.count, REREAD_MOST);
    size_t size = MIN(MAX(MAX(share, REREAD_LEAST), needed), left);
    free(run->buffer);
    run->at = run->buffer = xmalloc(size);
    run->end = run->at + size;
    run->unread_begin = (uint32_t)(begin + size);
    bool whole = home_read(run->block->home, run->block->offset + begin, run->buffer, size) == size;
    order->read_failed |= !whole;
    return whole;
}

/* When the current record happened; TIME_UNKNOWN if it does not matter. */
static int64_t look_at(const struct order *order, struct run *run)
{
    run->attr = NULL;
    uint32_t type = record_type(run->at);
    if (type == RECORD_SAMPLE) {
        run->attr = sample_attr(order->attrs, run->at, record_size(run->at));
        if (!run->attr || !run->attr->tracepoint)
            return TIME_UNKNOWN;
        return (int64_t)load_u64(run->at + run->attr->time_at);
    }
    bool is_mapping = type == RECORD_MMAP || type == RECORD_MMAP2;
    if (!record_is_about_task(run->at) && !(is_mapping && order->wants_mappings))
        return TIME_UNKNOWN;
    /* One without a time keeps its place in the run. */
    return MAX(record_trailer(order->attrs, run->at).time_ns, order->merging.heads.items->time_ns);
}

void order_seek(struct order *order, struct run *run)
{
    while (have(order, run, RECORD_HEADER_SIZE)) {
        size_t size = record_size(run->at);
        order->read_failed |= size < RECORD_HEADER_SIZE;
        if (size < RECORD_HEADER_SIZE || !have(order, run, size))
            break;
        int64_t time_ns = look_at(order, run);
        if (time_ns != TIME_UNKNOWN) {
            merge_advance(&order->merging, time_ns);
            return;
        }
        run->at += size;
    }
    order_drop_first(order);
}

const struct merge_head *order_admit(struct order *order)
{
    for (;;) {
        const struct merge_head *first = merge_first(&order->merging);
        const struct merge_head *next = merge_first(&order->waiting);
        if (!next || next->time_ns >= order->horizon_ns || (first && merge_before(first, next))) {
            order->gate_ns = next ? MIN(next->time_ns, order->horizon_ns) : order->horizon_ns;
            return first && first->time_ns < order->horizon_ns ? first : NULL;
        }
        struct run *run = next->run;
        merge_add(&order->merging, *next);
        merge_drop_first(&order->waiting);
        if (!run->next)
            order_seek(order, run);
    }
}
