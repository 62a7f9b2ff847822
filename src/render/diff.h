#pragma once

#include "render/rows.h"
#include "view/diff.h"

/* `most_rows` bounds the text's table of other threads. */
void render_diff(struct out *out, enum output_format format, const struct diff *diff,
                 size_t most_rows);
