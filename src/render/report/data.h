#pragma once

/*
 * The page's data: blocks of JSON Lines, whose types are in types.d.ts. Names are
 * escaped as for a terminal, and times count from the start of the window.
 */

#include "render/report/page.h"
#include "render/rows.h"

void report_findings_data(struct out *out, const struct report *report,
                          const struct page_context *context);
/* It stops short of making the page too large, so it comes last. */
void report_timeline_data(struct out *out, const struct report *report);

static inline struct rows *block_begin(struct out *out, const char *name,
                                       const char *const *columns)
{
    out_printf(out, "<script type=\"application/jsonl\" id=\"data-%s\">\n", name);
    return rows_open(out, FORMAT_JSON, columns);
}

static inline void block_end(struct out *out, struct rows *rows)
{
    rows_close(rows);
    out_text(out, "</script>\n");
}

/* Frees the text, which may be NULL. */
static inline void row_made_text(struct rows *rows, char *text)
{
    row_text(rows, text);
    free(text);
}

/* Many numbers as one value, parted by spaces: build it with add_number(). */
static inline void add_number(struct out *numbers, int64_t value)
{
    if (numbers->at != numbers->start)
        out_char(numbers, ' ');
    out_int(numbers, value, 0);
}
