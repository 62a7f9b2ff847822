#include "view/flames.h"

#include <stdio.h>

#include "view/cgroup_name.h"
#include "view/shares.h"
#include "view/slice_row.h"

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
    const struct victim *victim; /* of its last wait */
    uint32_t stack;              /* where it last left the CPU */
    int64_t waited_ns;
};

struct tally {
    const struct victim *victim;
    int32_t culprit;
    enum cause cause;
    int64_t ns;
};

struct flames {
    struct engine *engine;
    enum flame_unit unit;
    size_t slot;
    struct name_table labels;
    int32_t others;
    struct idmap victims, tallies;
    const struct victim *victim; /* of the wait at hand */
    struct flames_result result;
    ARRAY(struct flame) sorted;
};

static int32_t label_of_text(struct flames *flames, const char *text)
{
    if (flames->labels.texts.count < MOST_LABELS)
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
    }
    return victim;
}

static uint64_t tally_key(const struct victim *victim, enum cause cause, int32_t culprit)
{
    return ((uint64_t)victim->number * 2 * MOST_LABELS + (uint32_t)culprit) * CAUSE_COUNT + cause;
}

static struct tally *add_tally(struct flames *flames, enum cause cause, int32_t culprit)
{
    if (flames->tallies.count >= MOST_FLAMES && culprit != NO_NAME) {
        flames->result.overflowed = true;
        culprit = flames->others;
    }
    uint64_t key = tally_key(flames->victim, cause, culprit);
    struct tally *tally = idmap_get(&flames->tallies, key);
    if (!tally) {
        tally = xmalloc(sizeof *tally);
        *tally = (struct tally){flames->victim, culprit, cause, 0};
        idmap_put(&flames->tallies, key, tally);
    }
    return tally;
}

static void on_segment(void *self, const struct segment *segment)
{
    struct flames *flames = self;
    int32_t culprit = segment->culprit   ? label_of_thread(flames, segment->culprit)
                      : segment->limiter ? label_of_cgroup(flames, segment->limiter)
                      : segment->handler ? label_of_text(flames, segment->handler)
                                         : NO_NAME;
    struct tally *tally =
        idmap_get(&flames->tallies, tally_key(flames->victim, segment->cause, culprit));
    if (unlikely(!tally))
        tally = add_tally(flames, segment->cause, culprit);
    tally->ns = add_ns(tally->ns, segment->length_ns);
}

static void on_wait(void *self, const struct wait *wait)
{
    struct flames *flames = self;
    struct flame_slot *slot = thread_slot(wait->thread, flames->slot);
    int32_t label = label_of_thread(flames, wait->thread);
    if (!slot->victim || slot->victim->label != label || slot->victim->stack != slot->stack)
        slot->victim = victim_for(flames, label, slot->stack);
    flames->victim = slot->victim;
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
    size_t cursor = 0;
    for (const struct tally *tally; (tally = idmap_next(&flames->tallies, &cursor));)
        *ARRAY_PUSH(flames->sorted) = (struct flame){
            name_text(&flames->labels, tally->victim->label),
            name_text(&flames->labels, tally->culprit),
            tally->victim->stack,
            tally->cause,
            tally->ns,
        };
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
    idmap_free(&flames->tallies, free);
    free(flames->sorted.items);
    free(flames);
}
