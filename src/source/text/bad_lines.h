#pragma once

/* Counts the lines that looked like scheduler events and did not parse. Start it zeroed. */

#include "source/text/lines.h"
#include "trace/facts.h"

struct bad_lines {
    uint64_t count, first_number;
    char first[161]; /* printable ASCII */
};

/* Counts the current line. */
void bad_lines_add(struct bad_lines *bad, const struct lines *lines);
/* The input stops in the middle of the current line. */
void note_cut_line(struct trace_facts *facts, const struct lines *lines);
/* Notes the bad lines and any damage to the input, once it has all been read. */
void note_text_faults(struct trace_facts *facts, const struct bad_lines *bad,
                      const struct lines *lines);
