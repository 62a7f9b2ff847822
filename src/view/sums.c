#include "view/sums.h"

#define FIRST_SLOTS 64

static size_t home_of(const struct sums *sums, uint64_t key)
{
    return (size_t)(key * 0x9e3779b97f4a7c15U >> 40) & sums->mask;
}

static inline void settle(struct sums *sums, struct sum sum)
{
    if (!sum.ns)
        return;
    size_t at = home_of(sums, sum.key);
    while (sums->slots[at].key != sum.key && sums->slots[at].ns)
        at = (at + 1) & sums->mask;
    sums->count += !sums->slots[at].ns;
    sums->slots[at] = (struct sum){sum.key, add_ns(sums->slots[at].ns, sum.ns)};
}

static void grow(struct sums *sums)
{
    struct sum *old = sums->slots;
    size_t old_size = old ? sums->mask + 1 : 0, size = MAX(FIRST_SLOTS, 2 * old_size);
    sums->slots = xcalloc(size, sizeof *sums->slots);
    sums->mask = size - 1;
    sums->count = 0;
    for (size_t i = 0; i < old_size; i++)
        settle(sums, old[i]);
    free(old);
}

void sums_add(struct sums *sums, uint64_t key, int64_t ns)
{
    if (unlikely(2 * sums->count >= sums->mask))
        grow(sums);
    __builtin_prefetch(&sums->slots[home_of(sums, key)]);
    struct sum *oldest = &sums->in_flight[sums->additions++ % SUMS_IN_FLIGHT];
    settle(sums, *oldest);
    *oldest = (struct sum){key, ns};
}

struct sum *sums_take(struct sums *sums, size_t *count)
{
    for (size_t i = 0; i < SUMS_IN_FLIGHT; i++)
        sums_add(sums, 0, 0);
    struct sum *taken = xmalloc((sums->count + 1) * sizeof *taken);
    *count = 0;
    for (size_t i = 0; i <= sums->mask; i++) {
        taken[*count] = sums->slots[i];
        *count += sums->slots[i].ns != 0;
        sums->slots[i].ns = 0;
    }
    sums->count = 0;
    return taken;
}

void sums_free(struct sums *sums)
{
    free(sums->slots);
}
