#include "source/swy/fields.h"

#include <stddef.h>

#include "trace/wait_rule.h"

enum coding {
    AS_END,
    AS_NUMBER,
    AS_TID,  /* the difference from the last one */
    AS_ID,   /* 0 if unknown, or 1 + the difference from the event's tid */
    AS_TIME, /* likewise, from the event's time */
    AS_COMM,
    AS_TEXT,
    AS_MASK,
};

struct field {
    uint8_t coding, offset, size;
    int64_t least, most;
};

#define FIELD(coding, member, least, most)                                                         \
    {                                                                                              \
        coding, offsetof(struct event, member), sizeof(((struct event *)0)->member), least, most   \
    }
#define NUMBER(member, least, most) FIELD(AS_NUMBER, member, least, most)
#define TID FIELD(AS_TID, tid, 0, INT32_MAX)
#define ID(member) FIELD(AS_ID, member, ID_UNKNOWN, INT32_MAX)
#define TIME(member) FIELD(AS_TIME, member, TIME_UNKNOWN, TIME_MAX)
#define LENGTH(member) NUMBER(member, TIME_UNKNOWN, TIME_MAX)
#define PRIO(member) NUMBER(member, INT16_MIN, INT16_MAX)
#define WORD(member) NUMBER(member, INT64_MIN, INT64_MAX)
#define FLAG(member) NUMBER(member, 0, 1)
#define COMM(member) FIELD(AS_COMM, member, 0, 0)
#define TEXT(member) FIELD(AS_TEXT, member, 0, 0)
#define IRQ NUMBER(irq.context, 0, CONTEXT_NMI), NUMBER(irq.number, INT32_MIN, INT32_MAX)

/* Kinds and the order of fields are part of the format. A new field goes at the end. */
static const struct layout {
    uint8_t kind;
    struct field fields[10];
} layouts[] = {
    [EVENT_SWITCH] = {.kind = KIND_SWITCH},
    [EVENT_WAKING] = {.kind = KIND_WAKING},
    [EVENT_WAKEUP] = {.kind = KIND_WAKEUP},
    [EVENT_WAKEUP_NEW] = {.kind = KIND_WAKEUP_NEW},
    [EVENT_MIGRATE] = {.kind = KIND_MIGRATE},
    [EVENT_FORK] = {5,
                    {TID, ID(fork.parent_tid), ID(fork.pid), FLAG(fork.is_thread),
                     COMM(fork.comm)}},
    [EVENT_EXEC] = {6, {TID, ID(exec.old_tid)}},
    [EVENT_EXIT] = {7, {TID}},
    [EVENT_BOOST] = {8, {TID, ID(boost.donor_tid), PRIO(boost.old_prio), PRIO(boost.new_prio)}},
    [EVENT_IRQ_ENTER] = {9, {IRQ, COMM(irq.name)}},
    [EVENT_IRQ_EXIT] = {10, {IRQ}},
    [EVENT_THROTTLE] = {11,
                        {WORD(throttle.cgroup_id), TIME(throttle.start_ns), TIME(throttle.end_ns)}},
    [EVENT_STEAL] = {12, {LENGTH(steal.stolen_ns)}},
    [EVENT_PRESENT] = {13,
                       {TID, TIME(present.since_ns), PRIO(present.prio), FLAG(present.running),
                        NUMBER(present.wait_kind, 0, WAIT_NEW),
                        NUMBER(present.left_state, 0, UINT8_MAX), FLAG(present.in_command)}},
    [EVENT_LOST] = {14, {TIME(lost.until_ns), WORD(lost.count)}},
    [EVENT_CLOCK] = {.kind = 15},
    [EVENT_NAME] = {16, {TID, COMM(name.comm)}},
    [EVENT_PROCESS] = {17,
                       {TID, ID(process.pid), TEXT(process.name),
                        NUMBER(process.parent_tid, 0, INT32_MAX)}},
    [EVENT_SETTINGS] = {18,
                        {TID, WORD(settings.cgroup_id),
                         NUMBER(settings.pid_namespace, 0, UINT32_MAX), ID(settings.inner_tid),
                         ID(settings.inner_pid), NUMBER(settings.autogroup, INT32_MIN, INT32_MAX),
                         NUMBER(settings.policy, INT8_MIN, INT8_MAX),
                         NUMBER(settings.nice, INT8_MIN, INT8_MAX),
                         NUMBER(settings.rt_priority, 0, UINT8_MAX)}},
    [EVENT_AFFINITY] = {19,
                        {TID, FIELD(AS_MASK, affinity.words, 0, 0), FLAG(affinity.from_cpuset)}},
    [EVENT_CGROUP] = {20,
                      {WORD(cgroup.id), WORD(cgroup.parent_id), TEXT(cgroup.path),
                       LENGTH(cgroup.quota_ns), LENGTH(cgroup.period_ns),
                       NUMBER(cgroup.weight, 0, UINT32_MAX)}},
    [EVENT_CGROUP_GONE] = {21, {WORD(cgroup.id)}},
};

_Static_assert(WAIT_PREEMPT == 1 && WAIT_WAKEUP == 2 && WAIT_NEW == 3,
               "recordings hold these numbers");

uint8_t swy_kind_of(enum event_type type)
{
    return layouts[type].kind;
}

int swy_type_of(unsigned kind)
{
    for (size_t type = 0; type < COUNT_OF(layouts); type++)
        if (layouts[type].kind == kind)
            return (int)type;
    return -1;
}

static int64_t load_raw(const struct field *field, const void *member)
{
    bool is_signed = field->least < 0;
    switch (field->size) {
    case 1:
        return is_signed ? (int64_t) * (const int8_t *)member : *(const uint8_t *)member;
    case 2:
        return *(const int16_t *)member;
    case 4:
        return is_signed ? (int64_t) * (const int32_t *)member : *(const uint32_t *)member;
    default:
        return *(const int64_t *)member;
    }
}

/* One stray value must not make a reader refuse the whole chunk. */
static int64_t load_member(const struct field *field, const void *member)
{
    int64_t value = load_raw(field, member);
    return value >= field->least && value <= field->most ? value : field->least;
}

static void store_member(const struct field *field, void *member, int64_t value)
{
    switch (field->size) {
    case 1:
        *(uint8_t *)member = (uint8_t)value;
        break;
    case 2:
        *(int16_t *)member = (int16_t)value;
        break;
    case 4:
        *(int32_t *)member = (int32_t)value;
        break;
    default:
        *(int64_t *)member = value;
    }
}

void swy_put_mask(struct wire *wire, const uint64_t *words, size_t word_count)
{
    word_count = MIN(word_count, MASK_WORDS);
    put_varint(wire, word_count);
    for (size_t i = 0; i < word_count; i++)
        put_signed(wire, (int64_t)words[i]);
}

uint32_t swy_get_mask(struct cursor *cursor, uint64_t words[MASK_WORDS])
{
    size_t word_count = get_count(cursor, MASK_WORDS);
    for (size_t i = 0; i < word_count; i++)
        words[i] = (uint64_t)get_signed(cursor);
    return (uint32_t)word_count;
}

static int64_t base_of(const struct field *field, const struct event *event)
{
    return field->coding == AS_ID ? MAX(event->tid, 0) : event->time_ns;
}

static void put_field(struct wire *wire, const struct field *field, const struct event *event,
                      int32_t *last_tid)
{
    const void *member = (const char *)event + field->offset;
    int64_t value;
    switch (field->coding) {
    case AS_NUMBER:
        put_signed(wire, load_member(field, member));
        break;
    case AS_TID:
        value = load_member(field, member);
        put_signed(wire, value - *last_tid);
        *last_tid = (int32_t)value;
        break;
    case AS_ID:
    case AS_TIME:
        value = load_member(field, member);
        put_varint(wire, value < 0 ? 0 : 1 + zigzag(value - base_of(field, event)));
        break;
    case AS_COMM:
        value = (event->flags & EVENT_NAMED) || event->type == EVENT_NAME;
        put_text(wire, value ? member : NULL, sizeof(struct comm) - 1);
        break;
    case AS_TEXT:
        put_text(wire, *(const char *const *)member, SWY_TEXT_LIMIT);
        break;
    default:
        swy_put_mask(wire, event->affinity.words, event->affinity.word_count);
    }
}

void swy_put_fields(struct wire *wire, const struct event *event, int32_t *last_tid)
{
    for (const struct field *field = layouts[event->type].fields; field->coding; field++)
        put_field(wire, field, event, last_tid);
}

static int64_t get_number(struct cursor *fields, const struct field *field,
                          const struct event *event, int32_t last_tid)
{
    uint64_t coded = get_varint(fields);
    if (field->coding == AS_NUMBER)
        return unzigzag(coded);
    if (field->coding == AS_TID)
        return wrapping_add(last_tid, unzigzag(coded));
    return coded ? wrapping_add(base_of(field, event), unzigzag(coded - 1)) : -1;
}

static void get_field(struct cursor *fields, const struct field *field, struct event *event,
                      int32_t *last_tid, uint64_t words[MASK_WORDS])
{
    void *member = (char *)event + field->offset;
    if (field->coding == AS_COMM) {
        const char *text = get_text(fields, sizeof(struct comm) - 1);
        *(struct comm *)member = comm_from(text ? text : "", sizeof(struct comm));
    } else if (field->coding == AS_TEXT) {
        *(const char **)member = get_text(fields, SWY_TEXT_LIMIT);
    } else if (field->coding == AS_MASK) {
        event->affinity.word_count = swy_get_mask(fields, words);
        event->affinity.words = words;
    } else {
        int64_t value = get_number(fields, field, event, *last_tid);
        store_member(field, member, checked(fields, value, field->least, field->most));
        if (field->coding == AS_TID)
            *last_tid = event->tid;
    }
}

bool swy_get_fields(struct cursor fields, struct event *event, int32_t *last_tid,
                    uint64_t words[MASK_WORDS])
{
    static const uint8_t absent = 0;
    for (const struct field *field = layouts[event->type].fields; field->coding; field++) {
        /* The field is younger than the recording. */
        if (fields.at == fields.end)
            fields = (struct cursor){&absent, &absent + 1, fields.bad};
        get_field(&fields, field, event, last_tid, words);
    }
    return !fields.bad;
}
