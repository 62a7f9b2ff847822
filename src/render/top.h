#pragma once

/* top's screen as lines of safe text, so that it needs no terminal library. */

#include "render/rows.h"
#include "render/words.h"
#include "view/top.h"

struct top_style {
    int width;
    bool unicode;
};

/* The first line. `state` is a word such as "paused". */
void render_top_title(struct out *out, const struct top_table *table, struct display_clock *clock,
                      const char *state);
/* At most `most_lines` lines, each with its end. */
void render_top_cpus(struct out *out, const struct top_table *table, struct top_style style,
                     int most_lines);
/* One line each, without its end. */
void render_top_heading(struct out *out, const struct top_table *table, struct top_style style);
void render_top_row(struct out *out, const struct top_view *view, const struct top_table *table,
                    size_t at, struct top_style style);

struct rows *top_rows_open(struct out *out, enum output_format format);
/* A row for each that waited in the last interval. */
void top_rows_add(struct rows *rows, const struct top_view *view, const struct top_table *table);
