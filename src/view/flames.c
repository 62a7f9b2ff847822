#include "view/flames.h"

#include <stdio.h>

#include "view/cgroup_name.h"
#include "view/slice_row.h"
#include "view/sums.h"

#define MOST_LABELS (MOST_FLAMES / 2)
#define MOST_VICTIMS (MOST_FLAMES / 2)

/* A label and a stack. */
struct victim {
    uint32_t number, stack;
    int32_t label;
};

struct flame_slot {
    /* Its label, and what that was made from. */
    int32_t label, tid;
    struct comm comm;
    uint64_t cgroup_id;
    struct victim victim; /* of its last wait */
    uint32_t stack;       /* where it last left the CPU */
    int64_t waited_ns;
};

/* What a sum is for. */
struct tally {
    uint32_t victim;
    int32_t culprit;
    enum cause cause;
};

struct flames {
    struct engine *engine;
    enum flame_unit unit;
    size_t slot;
    struct name_table labels;
    int32_t others;
    struct idmap victims;
    ARRAY(const struct victim *) by_number;
    uint32_t victim; /* of the wait at hand */
    struct sums sums;
    size_t most_sums;
    struct flames_result result;
    ARRAY(struct flame) sorted;
};

static int32_t label_of_text(struct flames *flames, const char *text)
{
    if (flames->labels.texts.count < MOST_LABELS ||
        idmap_get(&flames->labels.pool.by_hash, hash_bytes(text, strlen(text))))
        return name_id(&flames->labels, text);
    flames->result.overflowed = true;
    return flames->others;
}

static int32_t label_of_cgroup(struct flames *flames, const struct cgroup *cgroup)
{
    if (!cgroup)
        return label_of_text(flames, "[unknown]");
    char *name = cgroup_readable_name(cgroup->settings.path);
    int32_t label = label_of_text(flames, name);
    free(name);
    return label;
}

static int32_t make_label(struct flames *flames, const struct thread *thread)
{
    if (flames->unit == FLAME_CGROUPS)
        return label_of_cgroup(flames, thread->cgroup);
    const char *name = thread->id.named ? thread->id.comm.text : "";
    if (flames->unit == FLAME_NAMES && *name)
        return label_of_text(flames, name);
    char text[sizeof(struct comm) + 16];
    snprintf(text, sizeof text, "%s[%d]", name, (int)thread->id.tid);
    return label_of_text(flames, text);
}

static inline int32_t label_of_thread(struct flames *flames, const struct thread *thread)
{
    struct flame_slot *slot = thread_slot(thread, flames->slot);
    uint64_t cgroup_id = thread->cgroup ? thread->cgroup->settings.id : NO_CGROUP;
    if (unlikely(slot->tid != thread->id.tid || slot->cgroup_id != cgroup_id ||
                 memcmp(&slot->comm, &thread->id.comm, sizeof slot->comm) != 0)) {
        slot->label = make_label(flames, thread);
        slot->tid = thread->id.tid;
        slot->comm = thread->id.comm;
        slot->cgroup_id = cgroup_id;
    }
    return slot->label;
}

static uint64_t victim_key(int32_t label, uint32_t stack)
{
    return (uint64_t)stack << 32 | (uint32_t)label;
}

static const struct victim *victim_for(struct flames *flames, int32_t label, uint32_t stack)
{
    struct victim *victim = idmap_get(&flames->victims, victim_key(label, stack));
    if (!victim && flames->victims.count >= MOST_VICTIMS) {
        flames->result.overflowed = true;
        victim = idmap_get(&flames->victims, victim_key(flames->others, NO_STACK));
    }
    if (!victim) {
        victim = xmalloc(sizeof *victim);
        *victim = (struct victim){(uint32_t)flames->victims.count, stack, label};
        idmap_put(&flames->victims, victim_key(label, stack), victim);
        *ARRAY_PUSH(flames->by_number) = victim;
    }
    return victim;
}

static uint64_t key_of(struct tally tally)
{
    return (uint64_t)tally.victim << 32 | (uint64_t)tally.culprit << 3 | tally.cause;
}

static struct tally tally_of(uint64_t key)
{
    return (struct tally){(uint32_t)(key >> 32), (int32_t)((uint32_t)key >> 3), key & 7};
}

static bool names_culprit(const struct flames *flames, struct tally tally)
{
    return tally.culprit != NO_NAME && tally.culprit != flames->others;
}

/* The least power of two that at most `most_kept` of the named culprits' sums reach. */
static uint64_t least_kept_ns(const struct flames *flames, const struct sum *sums, size_t count,
                              size_t most_kept)
{
    size_t by_top_bit[64] = {0}, kept = 0;
    for (size_t i = 0; i < count; i++)
        by_top_bit[63 - __builtin_clzll((uint64_t)sums[i].ns)] +=
            names_culprit(flames, tally_of(sums[i].key));
    unsigned bit = 63;
    while (bit && (kept += by_top_bit[bit - 1]) <= most_kept)
        bit--;
    return UINT64_C(1) << bit;
}

/* The small ones make room, so that a large culprit is named however late it comes. */
static void merge_small_culprits(struct flames *flames)
{
    size_t count;
    struct sum *sums = sums_take(&flames->sums, &count);
    uint64_t least_ns = least_kept_ns(flames, sums, count, MOST_FLAMES / 4);
    for (size_t i = 0; i < count; i++) {
        struct tally tally = tally_of(sums[i].key);
        if ((uint64_t)sums[i].ns < least_ns && names_culprit(flames, tally)) {
            tally.culprit = flames->others;
            flames->result.overflowed = true;
        }
        sums_add(&flames->sums, key_of(tally), sums[i].ns);
    }
    free(sums);
    flames->most_sums = MAX(MOST_FLAMES, flames->sums.count + MOST_FLAMES / 2);
}

static void on_segment(void *self, const struct segment *segment)
{
    struct flames *flames = self;
    int32_t culprit = segment->culprit   ? label_of_thread(flames, segment->culprit)
                      : segment->limiter ? label_of_cgroup(flames, segment->limiter)
                      : segment->handler ? label_of_text(flames, segment->handler)
                                         : NO_NAME;
    sums_add(&flames->sums, key_of((struct tally){flames->victim, culprit, segment->cause}),
             segment->length_ns);
    if (unlikely(flames->sums.count >= flames->most_sums))
        merge_small_culprits(flames);
}

static void on_wait(void *self, const struct wait *wait)
{
    struct flames *flames = self;
    struct flame_slot *slot = thread_slot(wait->thread, flames->slot);
    int32_t label = label_of_thread(flames, wait->thread);
    if (slot->victim.label != label || slot->victim.stack != slot->stack)
        slot->victim = *victim_for(flames, label, slot->stack);
    flames->victim = slot->victim.number;
    slot->waited_ns = add_ns(slot->waited_ns, wait->delay_ns);
    flames->result.sampled_waits +=
        !causes_estimate(flames->engine, wait, slot->waited_ns, on_segment, flames);
}

static void on_slice_end(void *self, const struct slice *slice)
{
    struct flame_slot *slot = thread_slot(slice->thread, ((struct flames *)self)->slot);
    slot->stack = slice->end_stack;
}

struct flames *flames_new(struct engine *engine, enum flame_unit unit)
{
    struct flames *flames = xcalloc(1, sizeof *flames);
    flames->engine = engine;
    flames->unit = unit;
    flames->most_sums = MOST_FLAMES;
    flames->slot = engine_reserve_slot(engine, sizeof(struct flame_slot));
    flames->others = name_id(&flames->labels, "[others]");
    victim_for(flames, flames->others, NO_STACK);
    engine_observe(engine, &(struct observer){.self = flames,
                                              .wait = on_wait,
                                              .open_wait = on_wait,
                                              .slice_end = on_slice_end});
    return flames;
}

static int largest_first(const void *left, const void *right)
{
    const struct flame *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->victim, b->victim);
}

struct flames_result flames_result(struct flames *flames)
{
    size_t count;
    struct sum *sums = sums_take(&flames->sums, &count);
    for (size_t i = 0; i < count; i++) {
        struct tally tally = tally_of(sums[i].key);
        const struct victim *victim = flames->by_number.items[tally.victim];
        *ARRAY_PUSH(flames->sorted) = (struct flame){
            name_text(&flames->labels, victim->label),
            name_text(&flames->labels, tally.culprit),
            victim->stack,
            tally.cause,
            sums[i].ns,
        };
    }
    free(sums);
    ARRAY_SORT(flames->sorted, largest_first);
    flames->result.flames = flames->sorted.items;
    flames->result.count = flames->sorted.count;
    return flames->result;
}

void flames_free(struct flames *flames)
{
    if (!flames)
        return;
    name_table_free(&flames->labels);
    idmap_free(&flames->victims, free);
    free(flames->by_number.items);
    sums_free(&flames->sums);
    free(flames->sorted.items);
    free(flames);
}
