#include "source/perfetto/config.h"

#include "source/perfetto/fields.h"

static bool text_is(struct wire text, const char *expected)
{
    return wire_size(text) == strlen(expected) && memcmp(text.at, expected, wire_size(text)) == 0;
}

static bool enables_migrations(struct wire event)
{
    return text_is(event, "sched/sched_migrate_task") || text_is(event, "sched_migrate_task") ||
           text_is(event, "sched/*");
}

/* As tracefs has it: groups of 32 CPUs in hex, the highest first, parted by commas. */
static void read_cpu_mask(struct trace_facts *facts, struct wire text)
{
    static const char digits[] = "0123456789abcdef";
    unsigned group = 0, first_cpu = 0;
    for (const uint8_t *at = text.end; at > text.at && first_cpu < CPU_LIMIT;) {
        const char *digit = memchr(digits, *--at | 0x20, sizeof digits - 1);
        if (*at == ',')
            first_cpu = 32 * ++group;
        if (!digit || *at < '0')
            continue;
        facts->recorded_cpus.words[first_cpu / 64] |= (uint64_t)(digit - digits) << first_cpu % 64;
        facts->some_cpus_missing = true;
        first_cpu += 4;
    }
}

static void read_ftrace_config(struct trace_facts *facts, struct wire config)
{
    for (struct field field; wire_next(&config, &field);) {
        if (field.tag == BYTES_TAG(FTRACE_CONFIG_EVENT))
            facts->observes_migrations |= enables_migrations(field.bytes);
        else if (field.tag == BYTES_TAG(FTRACE_CONFIG_CPU_MASK))
            read_cpu_mask(facts, field.bytes);
        else if (field.tag >> 3 == FTRACE_CONFIG_TID)
            facts->some_tasks_missing = true;
    }
}

void config_read(struct trace_facts *facts, struct wire config)
{
    for (struct field field; wire_next(&config, &field);)
        if (field.tag == BYTES_TAG(CONFIG_DATA_SOURCE))
            read_ftrace_config(facts, wire_bytes(wire_bytes(field.bytes, DATA_SOURCE_CONFIG),
                                                 SOURCE_CONFIG_FTRACE));
}

bool config_migrations_failed(struct wire stats)
{
    for (struct field field; wire_next(&stats, &field);)
        if ((field.tag == BYTES_TAG(FTRACE_STATS_UNKNOWN_EVENT) ||
             field.tag == BYTES_TAG(FTRACE_STATS_FAILED_EVENT)) &&
            enables_migrations(field.bytes))
            return true;
    return false;
}

bool config_is_generic_migration(struct wire generic)
{
    return enables_migrations(wire_bytes(generic, GENERIC_EVENT_NAME));
}

void config_settle(struct trace_facts *facts)
{
    bool has_all = facts->cpu_count > 0;
    for (unsigned cpu = 0; cpu < facts->cpu_count; cpu++)
        has_all &= cpu_mask_has(&facts->recorded_cpus, cpu);
    facts->some_cpus_missing &= !has_all;
}
