#include "source/perf/features.h"

#include <stdio.h>

#include "trace/selection.h"

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_OS_RELEASE = 4,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND = 11,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK_DATA = 29,
};

#define NODE_LIMIT 1024

static char *take_string(struct cursor *cursor)
{
    return cursor_text(cursor, cursor_u32(cursor));
}

void perf_feature_take_build_id(struct perf_header *header, const uint8_t *record, size_t size)
{
    enum {
        AT_ID = 12,
        AT_PATH = 36,
        MISC_HAS_SIZE = 1 << 15
    };
    if (!header->symbols || size <= AT_PATH)
        return;
    struct build_id id = {.size = BUILD_ID_LIMIT};
    if (record_misc(record) & MISC_HAS_SIZE)
        id.size = MIN(record[AT_ID + BUILD_ID_LIMIT], BUILD_ID_LIMIT);
    memcpy(id.bytes, record + AT_ID, id.size);
    char *path = xstrndup((const char *)record + AT_PATH, size - AT_PATH);
    symbols_set_build_id(header->symbols, path, &id);
    free(path);
}

static void read_build_ids(struct perf_header *header, struct cursor *cursor)
{
    size_t left = header->symbols ? (size_t)cursor_left(cursor) : 0;
    const uint8_t *record = cursor_take(cursor, left);
    while (record && left >= RECORD_HEADER_SIZE) {
        size_t size = record_size(record);
        if (size < RECORD_HEADER_SIZE || size > left)
            return;
        perf_feature_take_build_id(header, record, size);
        record += size;
        left -= size;
    }
}

static void read_release(struct trace_facts *facts, struct cursor *cursor)
{
    char *release = take_string(cursor);
    snprintf(facts->kernel_release, sizeof facts->kernel_release, "%s", release);
    free(release);
}

static void read_cpu_count(struct perf_header *header, struct cursor *cursor)
{
    uint32_t present = cursor_u32(cursor), online = cursor_u32(cursor);
    if (present <= CPU_LIMIT && online <= present) {
        header->facts->cpu_count = present;
        header->online_cpus = online;
    } else if (present > CPU_LIMIT) {
        facts_note(header->facts,
                   "it claims %u CPUs, over the limit of %d: samples from the others are left out",
                   present, CPU_LIMIT);
    }
}

static bool is_one_of(const char *word, const char *const *choices)
{
    for (; *choices; choices++)
        if (strncmp(word, *choices, strlen(*choices)) == 0)
            return true;
    return false;
}

/* Older perf and simpleperf say nowhere else that they followed running tasks. */
static void read_command(struct perf_header *header, struct cursor *cursor)
{
    static const char *const task_options[] = {"-p", "-t", "--pid", "--tid", "--app", NULL};
    static const char *const machine_options[] = {"-a", "--all-cpus", NULL};
    bool names_tasks = false, whole_machine = false;
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        char *word = take_string(cursor);
        names_tasks |= is_one_of(word, task_options);
        whole_machine |= is_one_of(word, machine_options);
        if (strcmp(word, "--") == 0)
            left = 1;
        free(word);
    }
    header->command_names_tasks = names_tasks && !whole_machine;
}

static void read_cpu_topology(struct trace_facts *facts, struct cursor *cursor)
{
    for (int sibling_lists = 2; sibling_lists; sibling_lists--)
        for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--)
            cursor_skip(cursor, cursor_u32(cursor));
    if (facts->topology.count || cursor_left(cursor) < 8 * facts->cpu_count)
        return;
    for (unsigned cpu = 0; cpu < facts->cpu_count; cpu++) {
        int32_t core = (int32_t)cursor_u32(cursor), package = (int32_t)cursor_u32(cursor);
        *ARRAY_PUSH(facts->topology) =
            (struct cpu_place){MAX(core, ID_UNKNOWN), MAX(package, ID_UNKNOWN), ID_UNKNOWN};
    }
}

static void read_numa_topology(struct trace_facts *facts, struct cursor *cursor)
{
    for (uint32_t left = cursor_u32(cursor); left && left <= NODE_LIMIT && !cursor->failed;
         left--) {
        uint32_t node = cursor_u32(cursor);
        cursor_skip(cursor, 16); /* its memory */
        char *list = take_string(cursor);
        struct cpu_mask cpus = {0};
        if (node < NODE_LIMIT && cpu_mask_parse(&cpus, list))
            for (unsigned cpu = 0; cpu < facts->topology.count; cpu++)
                if (cpu_mask_has(&cpus, cpu))
                    facts->topology.items[cpu].node = (int32_t)node;
        free(list);
    }
}

static void read_clock_data(struct trace_facts *facts, struct cursor *cursor)
{
    uint32_t version = cursor_u32(cursor);
    cursor_skip(cursor, 4); /* the clock's id, which the events also give */
    uint64_t wall_ns = cursor_u64(cursor), trace_ns = cursor_u64(cursor);
    if (cursor->failed || version != 1 || wall_ns > TIME_MAX || trace_ns > TIME_MAX)
        return;
    facts->has_wall_clock = true;
    facts->wall_offset_ns = (int64_t)wall_ns - (int64_t)trace_ns;
}

bool perf_feature_read(struct perf_header *header, uint64_t feature, struct cursor *cursor,
                       struct error *error)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        return !cursor_left(cursor) || perf_header_take_formats(header, cursor, error);
    case FEATURE_BUILD_ID:
        read_build_ids(header, cursor);
        break;
    case FEATURE_OS_RELEASE:
        read_release(header->facts, cursor);
        break;
    case FEATURE_CPU_COUNT:
        read_cpu_count(header, cursor);
        break;
    case FEATURE_COMMAND:
        read_command(header, cursor);
        break;
    case FEATURE_CPU_TOPOLOGY:
        read_cpu_topology(header->facts, cursor);
        break;
    case FEATURE_NUMA_TOPOLOGY:
        read_numa_topology(header->facts, cursor);
        break;
    case FEATURE_DIRECTORY:
        header->is_directory = true;
        break;
    case FEATURE_CLOCK_DATA:
        read_clock_data(header->facts, cursor);
        break;
    default:
        break;
    }
    return true;
}
