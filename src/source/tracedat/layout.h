#pragma once

/* All that a trace.dat says besides its events, and where those lie. */

#include "source/decompress.h"
#include "source/tracepoint/tracing_data.h"
#include "symbols/symbols.h"

#define BUFFER_LIMIT 64
#define CLOCK_NAME_SIZE 24

/* The top-level ring buffer, or an instance's. */
struct trace_buffer {
    char name[64], clock[CLOCK_NAME_SIZE];
    uint32_t page_size;
    bool compressed;
};

/* One CPU's pages of one buffer. */
struct extent {
    unsigned buffer, cpu;
    uint64_t offset, size;
};

/* What the kernel says that it could not keep. */
struct cpu_losses {
    char buffer_name[64];
    unsigned cpu;
    uint64_t overwritten, dropped;
};

/* How many records the kernel says that a CPU's buffer has handed over. */
struct cpu_records {
    char buffer_name[64];
    unsigned cpu;
    uint64_t count;
};

/* Start it zeroed, with the first three and `tracing.tracepoints.wants` set. */
struct tracedat_layout {
    struct input *input;
    struct trace_facts *facts;
    struct symbols *symbols; /* NULL unless stacks are wanted */
    struct tracing_data tracing;
    struct decompressor *decompressor; /* NULL if nothing is compressed */
    ARRAY(struct trace_buffer) buffers;
    ARRAY(struct extent) extents;
    ARRAY(struct cpu_losses) losses;
    ARRAY(struct cpu_records) record_counts; /* of the CPUs that have any */
    char clock[CLOCK_NAME_SIZE];             /* trace-cmd gives all buffers the same */
    /* Where the last buffer's pages begin, if its index is gone. It then has no extents yet. */
    uint64_t unindexed_offset;
    char losses_buffer_name[64];     /* that the next statistics are about */
    char *saved_names, *saved_tgids; /* lines of "TID NAME" and "TID TGID"; each may be NULL */
    const char *limit_passed;        /* such as "64 buffers" */
    uint64_t kallsyms_offset;        /* 0 once they are loaded */
    bool has_sections;               /* as version 7 does */
    /* Nanoseconds are (ticks * multiplier >> shift) + offset. A multiplier of 0 stands for 1. */
    uint32_t multiplier, shift;
    uint64_t offset_ns;
};

bool tracedat_layout_read(struct tracedat_layout *layout, struct error *error);
/* Before the first stack. Every file holds megabytes of them, and few have a stack. */
void tracedat_load_kallsyms(struct tracedat_layout *layout);
void tracedat_layout_free(struct tracedat_layout *layout);
/* Says what is wrong, such as "is corrupt", unless the bytes expand to exactly `out_size`. */
const char *tracedat_expand(struct tracedat_layout *layout, struct decompress_buffers buffers);
