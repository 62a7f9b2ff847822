#pragma once

#include "render/rows.h"
#include "render/words.h"
#include "view/hist.h"

enum hist_style {
    HIST_STYLE_RUNQLAT,
    HIST_STYLE_BTRACE,
};

struct hist_layout {
    enum output_format format;
    enum hist_style style;
    enum wait_grouping grouping;
    bool milliseconds, timestamps;
    bool bcc_exact; /* nothing but what runqlat prints */
    struct display_clock clock;
};

struct hist_writer;

struct hist_writer *hist_writer_new(struct out *out, const struct hist_layout *layout);
void hist_writer_add(struct hist_writer *writer, const struct hist_interval *interval);
void hist_writer_free(struct hist_writer *writer);
