#pragma once

/* All that a perf.data says about its recording: in a file's header, or in records of a pipe. */

#include "source/perf/records.h"
#include "source/tracepoint/tracing_data.h"
#include "symbols/symbols.h"

#define PERF_PIPE_HEADER_SIZE 16

/* Start it zeroed, with the first two and `tracing.tracepoints.wants` set. */
struct perf_header {
    struct trace_facts *facts;
    struct symbols *symbols; /* NULL unless stacks are wanted */
    struct attrs attrs;
    struct tracing_data tracing;
    uint64_t data_offset, data_size;
    bool unfinished; /* the recorder never wrote the data's size */
    bool is_directory;
    bool has_formats;
    bool has_exit_tracepoint;
    unsigned online_cpus;
    bool command_names_tasks, has_thread_map, thread_map_names_tasks;
    ARRAY(uint8_t) split_record; /* simpleperf cuts long records in pieces */
};

/* Reads the header and the feature sections of the seekable form. */
bool perf_header_read_file(struct perf_header *header, struct input *input, struct error *error);
/* Takes a record of the recorder's own, and ignores those that say nothing of use. */
bool perf_header_take_record(struct perf_header *header, const uint8_t *record,
                             struct error *error);
bool perf_header_take_formats(struct perf_header *header, struct cursor *cursor,
                              struct error *error);
/* Once samples have begun: ties events to their formats, and says what was not recorded. */
bool perf_header_finish(struct perf_header *header, struct error *error);
void perf_header_free(struct perf_header *header);
