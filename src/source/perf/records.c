#include "source/perf/records.h"

#define ATTR_LIMIT 65536
#define NEAR_ID_SPAN 65536
#define TYPE_TRACEPOINT 2

/* In a perf_event_attr. */
enum {
    AT_CONFIG = 8,
    AT_PERIOD = 16,
    AT_SAMPLE_TYPE = 24,
    AT_READ_FORMAT = 32,
    AT_FLAGS = 40
};
enum {
    AT_CLOCK_ID = 92
};

enum attr_flag {
    ATTR_FREQUENCY = 1 << 10,
    ATTR_ENABLE_ON_EXEC = 1 << 12,
    ATTR_SAMPLE_ID_ALL = 1 << 18,
    ATTR_USE_CLOCK_ID = 1 << 25,
    ATTR_WRITE_BACKWARD = 1 << 27,
};

enum read_field {
    READ_TIMES = 0x3,
    READ_ID = 0x4,
    READ_GROUP = 0x8,
    READ_LOST = 0x10
};

static uint16_t size_of_fields(uint64_t fields)
{
    return (uint16_t)(8 * __builtin_popcountll(fields));
}

static void lay_out(struct attr *attr, bool has_trailer)
{
    static const enum sample_field order[] = {SAMPLE_IDENTIFIER, SAMPLE_IP,   SAMPLE_TID,
                                              SAMPLE_TIME,       SAMPLE_ADDR, SAMPLE_ID,
                                              SAMPLE_STREAM_ID,  SAMPLE_CPU,  SAMPLE_PERIOD};
    uint64_t type = attr->sample_type;
    uint16_t at = RECORD_HEADER_SIZE;
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (!(type & order[i]))
            continue;
        if (order[i] == SAMPLE_TID)
            attr->tid_at = at;
        else if (order[i] == SAMPLE_TIME)
            attr->time_at = at;
        else if (order[i] == SAMPLE_CPU)
            attr->cpu_at = at;
        else if (!attr->id_at && (order[i] & (SAMPLE_IDENTIFIER | SAMPLE_ID)))
            attr->id_at = at;
        at += 8;
    }
    attr->fixed_size = at;
    attr->placed_size = attr->id_at && attr->time_at && attr->cpu_at ? at : UINT32_MAX;
    if (!has_trailer)
        return;
    uint64_t from_cpu = SAMPLE_CPU | SAMPLE_IDENTIFIER;
    uint64_t from_time = SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID | from_cpu;
    attr->cpu_back = attr->cpu_at ? size_of_fields(type & from_cpu) : 0;
    attr->time_back = attr->time_at ? size_of_fields(type & from_time) : 0;
    attr->trailer_size = size_of_fields(type & (SAMPLE_TID | from_time));
}

struct attr *attrs_add(struct attrs *attrs, const uint8_t *bytes, size_t size)
{
    if (size < AT_FLAGS + 8 || attrs->all.count == ATTR_LIMIT)
        return NULL;
    uint64_t flags = load_u64(bytes + AT_FLAGS);
    struct attr *attr = xmalloc(sizeof *attr);
    *attr = (struct attr){
        .sample_type = load_u64(bytes + AT_SAMPLE_TYPE),
        .read_format = load_u64(bytes + AT_READ_FORMAT),
        .tracepoint_id = load_u64(bytes + AT_CONFIG),
        .is_tracepoint = load_u32(bytes) == TYPE_TRACEPOINT,
        .starts_at_exec = flags & ATTR_ENABLE_ON_EXEC,
        .writes_backward = flags & ATTR_WRITE_BACKWARD,
    };
    /* When samples carry a fixed period, the kernel records every hit whatever that period is. */
    attr->skips_events = (flags & ATTR_FREQUENCY) ||
                         (load_u64(bytes + AT_PERIOD) > 1 && !(attr->sample_type & SAMPLE_PERIOD));
    lay_out(attr, flags & ATTR_SAMPLE_ID_ALL);
    if ((flags & ATTR_USE_CLOCK_ID) && size >= AT_CLOCK_ID + 4) {
        attrs->has_clock_id = true;
        attrs->clock_id = (int32_t)load_u32(bytes + AT_CLOCK_ID);
    }
    *ARRAY_PUSH(attrs->all) = attr;
    attrs->id_at = attrs->all.count > 1 ? attrs->all.items[0]->id_at : 0;
    return attr;
}

void attrs_add_id(struct attrs *attrs, struct attr *attr, uint64_t id)
{
    attr->id_count++;
    if (!attrs->by_near_id.count)
        attrs->first_id = id;
    if (id - attrs->first_id >= NEAR_ID_SPAN) {
        idmap_put(&attrs->by_far_id, id, attr);
        return;
    }
    while (attrs->by_near_id.count <= id - attrs->first_id)
        *ARRAY_PUSH(attrs->by_near_id) = NULL;
    attrs->by_near_id.items[id - attrs->first_id] = attr;
}

void attrs_free(struct attrs *attrs)
{
    for (size_t i = 0; i < attrs->all.count; i++) {
        free(attrs->all.items[i]->cpus.items);
        free(attrs->all.items[i]);
    }
    free(attrs->all.items);
    free(attrs->by_near_id.items);
    idmap_free(&attrs->by_far_id, NULL);
}

struct trailer record_trailer(const struct attrs *attrs, const uint8_t *record)
{
    size_t size = record_size(record);
    struct trailer trailer = {.cpu = CPU_UNKNOWN, .body_size = size};
    if (!attrs->all.count)
        return trailer;
    /* Trailers differ between events only when they end in an identifier. */
    const struct attr *attr = attrs->all.items[0];
    if ((attr->sample_type & SAMPLE_IDENTIFIER) && attr->trailer_size) {
        const struct attr *own = attrs_find(attrs, load_u64(record + size - 8));
        attr = own ? own : attr;
    }
    if (size < RECORD_HEADER_SIZE + attr->trailer_size)
        return trailer;
    const uint8_t *end = record + size;
    trailer.body_size = size - attr->trailer_size;
    if (attr->time_back && load_u64(end - attr->time_back) <= TIME_MAX)
        trailer.time_ns = (int64_t)load_u64(end - attr->time_back);
    if (attr->cpu_back && load_u32(end - attr->cpu_back) < CPU_LIMIT)
        trailer.cpu = (int)load_u32(end - attr->cpu_back);
    return trailer;
}

/* A count of items that follow. One that cannot fit gives a number that will not either. */
static size_t take_count(const uint8_t *sample, size_t *at)
{
    size_t from = *at;
    *at += 8;
    return *at <= record_size(sample) ? (size_t)MIN(load_u64(sample + from), UINT16_MAX) : 0;
}

struct sample_parts sample_parts(const struct attr *attr, const uint8_t *sample)
{
    size_t at = attr->fixed_size, depth = 0;
    if (attr->sample_type & SAMPLE_READ) {
        size_t counters = attr->read_format & READ_GROUP ? take_count(sample, &at) : 1;
        at += size_of_fields(attr->read_format & READ_TIMES) +
              counters * (8U + size_of_fields(attr->read_format & (READ_ID | READ_LOST)));
    }
    if (attr->sample_type & SAMPLE_CALLCHAIN)
        depth = take_count(sample, &at);
    if (at + 8 * depth + 4 > record_size(sample))
        return (struct sample_parts){0};
    return (struct sample_parts){sample + at, sample + at + 8 * depth, depth};
}
