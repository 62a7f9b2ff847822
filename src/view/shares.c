#include "view/shares.h"

#define MOST_SEARCHED_IN_LINE 16

uint64_t segment_key(const struct segment *segment)
{
    uint64_t who = segment->culprit   ? segment->culprit->serial
                   : segment->limiter ? segment->limiter->settings.id
                                      : (uint64_t)(uintptr_t)segment->handler;
    return who << 3 | segment->cause;
}

const char *segment_detail(const struct segment *segment)
{
    return segment->limiter ? segment->limiter->settings.path : segment->handler;
}

static void index_share(struct cause_shares *shares, size_t at)
{
    size_t *place = xmalloc(sizeof *place);
    *place = at;
    idmap_put(&shares->places, shares->list.items[at].key, place);
}

static struct cause_share *find(struct cause_shares *shares, uint64_t key)
{
    if (shares->list.count > MOST_SEARCHED_IN_LINE) {
        while (shares->places.count < shares->list.count)
            index_share(shares, shares->places.count);
        const size_t *place = idmap_get(&shares->places, key);
        return place ? &shares->list.items[*place] : NULL;
    }
    for (size_t i = 0; i < shares->list.count; i++)
        if (shares->list.items[i].key == key)
            return &shares->list.items[i];
    return NULL;
}

void cause_shares_add(void *self, const struct segment *segment)
{
    struct cause_shares *shares = self;
    uint64_t key = segment_key(segment);
    struct cause_share *share = find(shares, key);
    if (!share) {
        const char *detail = segment_detail(segment);
        share = ARRAY_PUSH(shares->list);
        *share = (struct cause_share){
            .cause = segment->cause,
            .culprit = segment->culprit ? segment->culprit->id : TASK_UNKNOWN,
            .culprit_serial = segment->culprit ? segment->culprit->serial : 0,
            .detail = detail ? xstrdup(detail) : NULL,
            .key = key,
        };
        share->culprit.prio = segment->prio;
    }
    share->inferred |= segment->inferred;
    share->ns += segment->length_ns;
    share->runs++;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause_share *a = left, *b = right;
    if (a->ns != b->ns)
        return COMPARE(b->ns, a->ns);
    return a->cause != b->cause ? COMPARE(a->cause, b->cause)
                                : COMPARE(a->culprit_serial, b->culprit_serial);
}

void cause_shares_sort(struct cause_shares *shares)
{
    ARRAY_SORT(shares->list, largest_first);
}

void cause_shares_clear(struct cause_shares *shares)
{
    for (size_t i = 0; i < shares->list.count; i++)
        free(shares->list.items[i].detail);
    shares->list.count = 0;
    if (shares->places.slots)
        idmap_free(&shares->places, free);
}

void cause_shares_free(struct cause_shares *shares)
{
    cause_shares_clear(shares);
    free(shares->list.items);
    *shares = (struct cause_shares){0};
}
