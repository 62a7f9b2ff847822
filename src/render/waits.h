#pragma once

#include "render/rows.h"
#include "render/words.h"

/* The fields of a wait, for views that add their own after them. */
#define WAIT_COLUMNS                                                                               \
    "tid", "pid", "comm", "cpu", "kind", "start_ns", "end_ns", "delay_ns", "prev_tid",             \
        "prev_comm", "waker_tid", "waker_comm", "waker_context"

void row_wait_fields(struct rows *rows, const struct wait *wait);

enum wait_layout {
    WAIT_LAYOUT_FULL,
    WAIT_LAYOUT_RUNQSLOWER,
    WAIT_LAYOUT_RUNQSLOWER_PREVIOUS,
};

/* One line or row for each wait. */
struct wait_writer;

struct wait_writer *wait_writer_new(struct out *out, enum output_format format,
                                    enum wait_layout layout, struct display_clock clock);
/* Writes a text table's heading, unless that has been done. The first wait does it too. */
void wait_writer_begin(struct wait_writer *writer);
void wait_writer_add(struct wait_writer *writer, const struct wait *wait);
void wait_writer_free(struct wait_writer *writer);
