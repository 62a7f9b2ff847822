#pragma once

#include "render/rows.h"
#include "render/words.h"
#include "view/blame.h"

struct blame_layout {
    enum output_format format;
    size_t most_rows;   /* in text; the rest are summed up */
    const char *source; /* as for out_next_command() */
    const struct selection *selection;
    bool ran_command;
};

void render_blame(struct out *out, const struct blame_result *result,
                  const struct blame_layout *layout);
/* The culprit or cause as the table names it, safe for a terminal. The caller frees it. */
char *blame_label(const struct blame_row *row, enum blame_unit unit);
