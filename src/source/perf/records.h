#pragma once

/* The records of a perf.data file, and where an event's settings put the fields in them. */

#include "base/bytes.h"
#include "base/idmap.h"
#include "source/tracepoint/tracepoints.h"

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,

    /* The rest are the recorder's own, and have no time. */
    RECORD_FIRST_SYNTHETIC = 64,
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE = 71,
    RECORD_THREAD_MAP = 73,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_SIMPLEPERF_SPLIT = 32772,
    RECORD_SIMPLEPERF_SPLIT_END = 32773,
    RECORD_SIMPLEPERF_EVENT_ID = 32774,
    RECORD_SIMPLEPERF_TRACING_DATA = 32777,
};

#define RECORD_HEADER_SIZE 8U

static inline uint32_t record_type(const uint8_t *record)
{
    return load_u32(record);
}

static inline unsigned record_misc(const uint8_t *record)
{
    return load_u16(record + 4);
}

static inline size_t record_size(const uint8_t *record)
{
    return load_u16(record + 6);
}

static inline bool record_is_about_task(const uint8_t *record)
{
    uint32_t type = record_type(record);
    return type == RECORD_COMM || type == RECORD_EXIT || type == RECORD_FORK;
}

enum sample_field {
    SAMPLE_IP = 0x1,
    SAMPLE_TID = 0x2,
    SAMPLE_TIME = 0x4,
    SAMPLE_ADDR = 0x8,
    SAMPLE_READ = 0x10,
    SAMPLE_CALLCHAIN = 0x20,
    SAMPLE_ID = 0x40,
    SAMPLE_CPU = 0x80,
    SAMPLE_PERIOD = 0x100,
    SAMPLE_STREAM_ID = 0x200,
    SAMPLE_RAW = 0x400,
    SAMPLE_IDENTIFIER = 0x10000,
};

/* One recorded event. An offset is 0 where its samples lack the field. */
struct attr {
    const struct tracepoint *tracepoint; /* NULL if its samples are of no use */
    uint16_t tid_at, time_at, cpu_at, id_at;
    uint16_t fixed_size; /* of a sample, up to the fields whose size varies */
    uint32_t
        placed_size; /* the same if they have an id, a time and a CPU; else more than any has */
    /* In other records these count back from the end. */
    uint16_t time_back, cpu_back, trailer_size;
    uint64_t sample_type, read_format;
    uint64_t tracepoint_id;
    bool is_tracepoint, skips_events, starts_at_exec, writes_backward;
    size_t id_count;
    ARRAY(uint16_t) cpus; /* where it was opened, if the file says */
};

/* Finds a record's event by the id in it. Start it zeroed. */
struct attrs {
    ARRAY(struct attr *) all;
    /* The kernel counts ids up, so nearly all fit in a table. */
    uint64_t first_id;
    ARRAY(struct attr *) by_near_id;
    struct idmap by_far_id;
    size_t id_at; /* in a sample; 0 when there is nothing to tell apart */
    bool has_clock_id;
    int32_t clock_id;
};

/* Takes a perf_event_attr. NULL if it is too short, or there are too many. */
struct attr *attrs_add(struct attrs *attrs, const uint8_t *bytes, size_t size);
void attrs_add_id(struct attrs *attrs, struct attr *attr, uint64_t id);
void attrs_free(struct attrs *attrs);

static inline struct attr *attrs_find(const struct attrs *attrs, uint64_t id)
{
    if (likely(id - attrs->first_id < attrs->by_near_id.count))
        return attrs->by_near_id.items[id - attrs->first_id];
    return idmap_get(&attrs->by_far_id, id);
}

/* NULL if the sample is of no known event, too short for it, or at an impossible time. */
static inline const struct attr *sample_attr(const struct attrs *attrs, const uint8_t *sample,
                                             size_t size)
{
    const struct attr *attr = NULL;
    if (!attrs->id_at)
        attr = attrs->all.count ? attrs->all.items[0] : NULL;
    else if (likely(attrs->id_at + 8 <= size))
        attr = attrs_find(attrs, load_u64(sample + attrs->id_at));
    if (unlikely(!attr || attr->fixed_size > size))
        return NULL;
    return likely(load_u64(sample + attr->time_at) <= TIME_MAX || !attr->time_at) ? attr : NULL;
}

/* What the kernel appends to the records that are not samples. */
struct trailer {
    int64_t time_ns;  /* 0 if there is none, as when the recorder made the record up */
    int cpu;          /* or CPU_UNKNOWN */
    size_t body_size; /* of the record without it */
};

struct trailer record_trailer(const struct attrs *attrs, const uint8_t *record);

/* The fields of a sample that vary in size. */
struct sample_parts {
    const uint8_t *chain, *raw; /* `raw` points at the payload's size; NULL if damaged */
    size_t chain_depth;
};

struct sample_parts sample_parts(const struct attr *attr, const uint8_t *sample);
