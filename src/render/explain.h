#pragma once

#include "render/rows.h"
#include "view/explain.h"

struct explain_context {
    const struct trace_facts *facts;
    unsigned cpu_count;
};

void render_explanation(struct out *out, const struct explanation *explanation,
                        const struct explain_context *context);
void render_explanation_rows(struct out *out, enum output_format format,
                             struct explanation *const *explanations, size_t count);

/* The culprit or cause in a few words, safe for a terminal. The caller frees it. */
char *share_label(const struct cause_share *share);
