#include "source/swy/stored_facts.h"

#include <stddef.h>
#include <stdio.h>

#include "source/swy/fields.h"

enum tag {
    TAG_NUMBERS = 1,
    TAG_KERNEL_RELEASE,
    TAG_CLOCK,
    TAG_TOPOLOGY,
    TAG_RECORDED_CPUS,
    TAG_NOTE,
    TAG_CGROUP_MOUNT,
};

/* In the order of their bits. */
static const size_t flags[] = {
    offsetof(struct trace_facts, truncated),
    offsetof(struct trace_facts, has_wall_clock),
    offsetof(struct trace_facts, some_cpus_missing),
    offsetof(struct trace_facts, some_tasks_missing),
    offsetof(struct trace_facts, observes_throttling),
    offsetof(struct trace_facts, observes_irqs),
    offsetof(struct trace_facts, cgroup_v1),
    offsetof(struct trace_facts, sched_ext),
    offsetof(struct trace_facts, observes_migrations),
};

static void put_numbers(struct wire *value, const struct trace_facts *facts)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        bits |= (uint64_t)(*(const bool *)((const char *)facts + flags[i])) << i;
    put_varint(value, bits);
    put_varint(value, facts->cpu_count);
    put_signed(value, facts->wall_offset_ns);
    put_signed(value, facts->recorder_pid);
    put_signed(value, facts->command_pid);
    put_varint(value, facts->unplaced_lost_events);
}

static void get_numbers(struct cursor *value, struct trace_facts *facts)
{
    uint64_t bits = get_varint(value) | facts->truncated;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        *(bool *)((char *)facts + flags[i]) = bits >> i & 1;
    facts->cpu_count = (unsigned)get_count(value, CPU_LIMIT);
    facts->wall_offset_ns = get_between(value, -TIME_MAX, TIME_MAX);
    facts->recorder_pid = (int32_t)get_between(value, ID_UNKNOWN, INT32_MAX);
    facts->command_pid = (int32_t)get_between(value, ID_UNKNOWN, INT32_MAX);
    facts->unplaced_lost_events = get_varint(value);
}

/* Moves `value` to the end of `wire`. */
static void put_tagged(struct wire *wire, enum tag tag, struct wire *value)
{
    put_varint(wire, tag);
    put_block(wire, value->items, value->count);
    value->count = 0;
}

static void put_tagged_text(struct wire *wire, enum tag tag, const char *text)
{
    put_varint(wire, tag);
    put_block(wire, text, strlen(text));
}

void swy_put_facts(struct wire *wire, const struct trace_facts *facts)
{
    struct wire value = {0};
    put_numbers(&value, facts);
    put_tagged(wire, TAG_NUMBERS, &value);
    put_tagged_text(wire, TAG_KERNEL_RELEASE, facts->kernel_release);
    put_tagged_text(wire, TAG_CLOCK, facts->clock);
    if (*facts->cgroup_mount)
        put_tagged_text(wire, TAG_CGROUP_MOUNT, facts->cgroup_mount);
    for (size_t i = 0; i < MIN(facts->topology.count, CPU_LIMIT); i++) {
        put_signed(&value, facts->topology.items[i].core);
        put_signed(&value, facts->topology.items[i].package);
        put_signed(&value, facts->topology.items[i].node);
    }
    put_tagged(wire, TAG_TOPOLOGY, &value);
    if (facts->some_cpus_missing) {
        swy_put_mask(&value, facts->recorded_cpus.words, MASK_WORDS);
        put_tagged(wire, TAG_RECORDED_CPUS, &value);
    }
    for (size_t i = 0; i < facts->notes.count; i++)
        put_tagged_text(wire, TAG_NOTE, facts->notes.items[i]);
    free(value.items);
}

static void get_topology(struct cursor *value, struct trace_facts *facts)
{
    facts->topology.count = 0;
    while (has_more(value) && facts->topology.count < CPU_LIMIT) {
        struct cpu_place *place = ARRAY_PUSH(facts->topology);
        place->core = (int32_t)get_between(value, INT32_MIN, INT32_MAX);
        place->package = (int32_t)get_between(value, INT32_MIN, INT32_MAX);
        place->node = (int32_t)get_between(value, INT32_MIN, INT32_MAX);
    }
}

bool swy_get_facts(struct cursor payload, struct trace_facts *facts)
{
    while (has_more(&payload)) {
        uint64_t tag = get_varint(&payload);
        struct cursor value = get_block(&payload);
        int length = (int)MIN(value.end - value.at, SWY_TEXT_LIMIT);
        const char *text = (const char *)value.at;
        if (tag == TAG_NUMBERS)
            get_numbers(&value, facts);
        else if (tag == TAG_KERNEL_RELEASE)
            snprintf(facts->kernel_release, sizeof facts->kernel_release, "%.*s", length, text);
        else if (tag == TAG_CLOCK)
            snprintf(facts->clock, sizeof facts->clock, "%.*s", length, text);
        else if (tag == TAG_CGROUP_MOUNT)
            snprintf(facts->cgroup_mount, sizeof facts->cgroup_mount, "%.*s", length, text);
        else if (tag == TAG_TOPOLOGY)
            get_topology(&value, facts);
        else if (tag == TAG_RECORDED_CPUS)
            swy_get_mask(&value, facts->recorded_cpus.words);
        else if (tag == TAG_NOTE)
            facts_note(facts, "%.*s", length, text);
        payload.bad |= value.bad;
    }
    return !payload.bad;
}
