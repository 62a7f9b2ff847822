#include "view/report/best.h"

static void add(struct best *best, struct scored entry)
{
    size_t at = best->list.count;
    *ARRAY_PUSH(best->list) = entry;
    struct scored *heap = best->list.items;
    for (; at && heap[(at - 1) / 2].score > entry.score; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static void replace_lowest(struct best *best, struct scored entry)
{
    struct scored *heap = best->list.items;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < best->list.count; at = child) {
        child += child + 1 < best->list.count && heap[child + 1].score < heap[child].score;
        if (heap[child].score >= entry.score)
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

void *best_offer(struct best *best, int64_t score, void *item)
{
    if (!best_admits(best, score))
        return item;
    if (best->list.count < best->most) {
        add(best, (struct scored){score, item});
        return NULL;
    }
    void *displaced = best->list.items[0].item;
    replace_lowest(best, (struct scored){score, item});
    return displaced;
}

static int highest_first(const void *left, const void *right)
{
    return COMPARE(((const struct scored *)right)->score, ((const struct scored *)left)->score);
}

void best_sort(struct best *best)
{
    ARRAY_SORT(best->list, highest_first);
}

void best_free(struct best *best, void (*free_item)(void *))
{
    for (size_t i = 0; i < best->list.count; i++)
        free_item(best->list.items[i].item);
    free(best->list.items);
}
