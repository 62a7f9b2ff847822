#include "source/perf/header.h"

#include <inttypes.h>
#include <stdio.h>

#include "source/perf/features.h"

#define FEATURE_BITS 256
#define SECTION_SIZE 16
#define ID_LIMIT (1U << 20)
#define SPLIT_RECORD_LIMIT ((size_t)16 << 20)

static bool fail_header(struct error *error)
{
    return fail(error, "its perf.data header is cut short or damaged");
}

static bool fail_events(struct error *error)
{
    return fail(error, "its list of recorded events is cut short or damaged, or over the limit of "
                       "65536 events or 1048576 ids");
}

static void add_ids(struct attrs *attrs, struct attr *attr, struct cursor *ids)
{
    while (cursor_left(ids) >= 8)
        attrs_add_id(attrs, attr, cursor_u64(ids));
}

static bool read_attrs(struct attrs *attrs, struct input *input, struct cursor *table,
                       uint64_t entry_size)
{
    uint64_t id_count = 0;
    while (cursor_left(table)) {
        const uint8_t *entry = entry_size > SECTION_SIZE ? cursor_take(table, entry_size) : NULL;
        size_t size = (size_t)entry_size - SECTION_SIZE;
        struct attr *attr = entry ? attrs_add(attrs, entry, size) : NULL;
        if (!attr)
            return false;
        struct cursor ids =
            cursor_on_input(input, load_u64(entry + size), load_u64(entry + size + 8));
        id_count += cursor_left(&ids) / 8;
        if (id_count > ID_LIMIT)
            return false;
        add_ids(attrs, attr, &ids);
        cursor_free(&ids);
    }
    return attrs->all.count > 0;
}

static bool read_features(struct perf_header *header, struct input *input, const uint8_t *bits,
                          struct error *error)
{
    struct cursor table = cursor_on_input(input, header->data_offset + header->data_size,
                                          FEATURE_BITS * SECTION_SIZE);
    bool ok = true, whole = true;
    for (unsigned feature = 0; ok && feature < FEATURE_BITS; feature++) {
        if (!(bits[feature / 8] >> feature % 8 & 1))
            continue;
        uint64_t offset = cursor_u64(&table), size = cursor_u64(&table);
        struct cursor section = cursor_on_input(input, offset, size);
        whole &= !table.failed && cursor_left(&section) == size;
        ok = table.failed || perf_feature_read(header, feature, &section, error);
        cursor_free(&section);
    }
    cursor_free(&table);
    if (!whole) {
        header->facts->truncated = true;
        facts_note(header->facts,
                   "the file ends at byte %" PRIu64 ", before its description of the machine does",
                   input_size(input));
    }
    return ok;
}

bool perf_header_read_file(struct perf_header *header, struct input *input, struct error *error)
{
    enum {
        AT_ATTR_SIZE = 16,
        AT_ATTRS = 24,
        AT_DATA = 40,
        AT_FEATURES = 72
    };
    uint8_t head[AT_FEATURES + FEATURE_BITS / 8];
    if (input_read_at(input, 0, head, sizeof head) < sizeof head)
        return fail_header(error);
    struct cursor table =
        cursor_on_input(input, load_u64(head + AT_ATTRS), load_u64(head + AT_ATTRS + 8));
    bool ok = read_attrs(&header->attrs, input, &table, load_u64(head + AT_ATTR_SIZE));
    cursor_free(&table);
    header->data_offset = load_u64(head + AT_DATA);
    header->data_size = load_u64(head + AT_DATA + 8);
    if (!ok && header->attrs.all.count)
        return fail_events(error);
    if (!ok || header->data_offset > input_size(input) || header->data_size > INT64_MAX)
        return fail_header(error);
    header->unfinished = header->data_size == 0;
    if (header->unfinished)
        header->data_size = input_size(input) - header->data_offset;
    return header->unfinished || read_features(header, input, head + AT_FEATURES, error);
}

bool perf_header_take_formats(struct perf_header *header, struct cursor *cursor,
                              struct error *error)
{
    if (header->has_formats)
        return true;
    header->has_formats = true;
    return tracing_data_read_start(&header->tracing, cursor, error) &&
           tracing_data_read_formats(&header->tracing, cursor, error);
}

static bool take_attr(struct attrs *attrs, struct cursor *body)
{
    size_t size = (size_t)cursor_left(body);
    struct cursor ids = *body;
    const uint8_t *bytes = cursor_take(body, size);
    size_t attr_size = size >= 8 ? load_u32(bytes + 4) : 0;
    struct attr *attr = attr_size <= size ? attrs_add(attrs, bytes, attr_size) : NULL;
    cursor_skip(&ids, attr_size);
    if (attr)
        add_ids(attrs, attr, &ids);
    return attr != NULL;
}

static void take_id_index(struct attrs *attrs, struct cursor *body)
{
    enum {
        ENTRY_SIZE = 32,
        AT_CPU = 16
    };
    const uint8_t *entry;
    for (uint64_t left = cursor_u64(body); left && (entry = cursor_take(body, ENTRY_SIZE));
         left--) {
        struct attr *attr = attrs_find(attrs, load_u64(entry));
        uint64_t cpu = load_u64(entry + AT_CPU);
        if (attr && cpu < CPU_LIMIT && attr->cpus.count < attr->id_count)
            *ARRAY_PUSH(attr->cpus) = (uint16_t)cpu;
    }
}

static void take_simpleperf_ids(struct attrs *attrs, struct cursor *body)
{
    for (uint64_t left = cursor_u64(body); left && cursor_left(body) >= 16; left--) {
        uint64_t index = cursor_u64(body), id = cursor_u64(body);
        if (index < attrs->all.count)
            attrs_add_id(attrs, attrs->all.items[index], id);
    }
}

static void take_piece(struct perf_header *header, const uint8_t *bytes, size_t size)
{
    size_t had = header->split_record.count;
    if (!size || had + size > SPLIT_RECORD_LIMIT)
        return;
    ARRAY_RESERVE(header->split_record, had + size);
    memcpy(header->split_record.items + had, bytes, size);
    header->split_record.count += size;
}

bool perf_header_take_record(struct perf_header *header, const uint8_t *record, struct error *error)
{
    size_t size = record_size(record);
    if (record_type(record) == RECORD_SIMPLEPERF_SPLIT_END &&
        header->split_record.count >= RECORD_HEADER_SIZE) {
        record = header->split_record.items;
        size = header->split_record.count;
        header->split_record.count = 0;
        if (record_type(record) == RECORD_SIMPLEPERF_SPLIT)
            return true;
    }
    struct cursor body = cursor_on_memory(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
    switch (record_type(record)) {
    case RECORD_ATTR:
        return take_attr(&header->attrs, &body) || fail_events(error);
    case RECORD_FEATURE:
        return perf_feature_read(header, cursor_u64(&body), &body, error);
    case RECORD_TRACING_DATA:
    case RECORD_SIMPLEPERF_TRACING_DATA:
        cursor_skip(&body, 4);
        return perf_header_take_formats(header, &body, error);
    case RECORD_BUILD_ID:
        perf_feature_take_build_id(header, record, size);
        break;
    case RECORD_ID_INDEX:
        take_id_index(&header->attrs, &body);
        break;
    case RECORD_THREAD_MAP:
        header->has_thread_map = true;
        header->thread_map_names_tasks = cursor_u64(&body) && (int32_t)cursor_u64(&body) > 0;
        break;
    case RECORD_SIMPLEPERF_EVENT_ID:
        take_simpleperf_ids(&header->attrs, &body);
        break;
    case RECORD_SIMPLEPERF_SPLIT:
        take_piece(header, record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
        break;
    default:
        break;
    }
    return true;
}

static bool check_formats_exist(const struct perf_header *header, struct error *error)
{
    bool has_tracepoints = false, has_payloads = false;
    for (size_t i = 0; i < header->attrs.all.count; i++) {
        const struct attr *attr = header->attrs.all.items[i];
        has_tracepoints |= attr->is_tracepoint;
        has_payloads |= attr->is_tracepoint && (attr->sample_type & SAMPLE_RAW);
    }
    if (!header->attrs.all.count)
        return fail_header(error);
    if (has_tracepoints && !has_payloads)
        return fail(error, "its tracepoint samples carry no payload, so they do not say which "
                           "thread ran next; record with `perf sched record`, or with "
                           "`simpleperf record -a -e sched:sched_switch,sched:sched_waking`");
    if (!has_tracepoints || header->has_formats)
        return true;
    if (header->unfinished)
        return fail(error, "the recorder was killed, or is still running: it writes the event "
                           "formats last, and without them no sample can be read; stop perf with "
                           "Ctrl-C, or record with `-o - >FILE`, which writes them first");
    return fail(error, "%sthe event formats are gone, and without them no sample can be read",
                header->facts->truncated ? "the file is cut short: " : "");
}

static bool check_usable(const struct attrs *attrs, const struct attr *attr, const char *name,
                         struct error *error)
{
    if (!(attr->sample_type & SAMPLE_RAW))
        return fail(error, "its %s samples carry no payload; record with -R", name);
    if (!attr->time_at || !attr->cpu_at)
        return fail(error, "its %s samples lack a time or a CPU; record with -T --sample-cpu",
                    name);
    if (attrs->all.count > 1 && !attrs->id_at)
        return fail(error, "its samples do not say which event they are of");
    if (attr->skips_events)
        return fail(error, "only some %s events were sampled; record with -c 1, and no -F", name);
    return true;
}

static void find_recorded_cpus(struct perf_header *header, const struct attr *attr)
{
    struct trace_facts *facts = header->facts;
    /* An event has one id for each CPU that it was opened on. One that follows a task has none. */
    if (!attr->id_count || attr->id_count >= header->online_cpus ||
        (facts->some_tasks_missing && !attr->cpus.count))
        return;
    facts->some_cpus_missing = true;
    for (size_t i = 0; i < attr->cpus.count; i++)
        cpu_mask_add(&facts->recorded_cpus, attr->cpus.items[i]);
}

static const char *clock_name(const struct attrs *attrs)
{
    static const char *const names[] = {
        [0] = "realtime", [1] = "mono", [4] = "mono_raw", [7] = "boot", [11] = "tai"};
    if (!attrs->has_clock_id)
        return "local";
    const char *name = (uint32_t)attrs->clock_id < COUNT_OF(names) ? names[attrs->clock_id] : NULL;
    return name ? name : "";
}

bool perf_header_finish(struct perf_header *header, struct error *error)
{
    if (!check_formats_exist(header, error))
        return false;
    struct trace_facts *facts = header->facts;
    struct idmap taken = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < header->attrs.all.count; i++) {
        struct attr *attr = header->attrs.all.items[i];
        const struct tracepoint *tracepoint =
            tracepoints_find(&header->tracing.tracepoints, attr->tracepoint_id);
        /* An event that was named twice is recorded twice. */
        if (!attr->is_tracepoint || !tracepoint || tracepoint_is_stack(tracepoint) ||
            idmap_get(&taken, attr->tracepoint_id))
            continue;
        idmap_put(&taken, attr->tracepoint_id, attr);
        ok = check_usable(&header->attrs, attr, tracepoint->name, error);
        attr->tracepoint = tracepoint;
        header->has_exit_tracepoint |= tracepoint->kind == TRACEPOINT_EXIT;
        facts->observes_migrations |= tracepoint->kind == TRACEPOINT_MIGRATE;
        facts->observes_irqs |= tracepoint_is_irq(tracepoint);
        if (tracepoint->kind != TRACEPOINT_SWITCH)
            continue;
        facts->some_tasks_missing = header->has_thread_map
                                        ? header->thread_map_names_tasks
                                        : attr->starts_at_exec || header->command_names_tasks;
        find_recorded_cpus(header, attr);
    }
    idmap_free(&taken, NULL);
    snprintf(facts->clock, sizeof facts->clock, "%s", clock_name(&header->attrs));
    facts->has_wall_clock |= strcmp(facts->clock, "realtime") == 0;
    return ok;
}

void perf_header_free(struct perf_header *header)
{
    attrs_free(&header->attrs);
    tracepoints_free(&header->tracing.tracepoints);
    free(header->split_record.items);
}
