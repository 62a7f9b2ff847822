#pragma once

/* The report as one HTML page that needs nothing else. */

#include "render/out.h"
#include "view/report/report.h"

struct page_context {
    const char *title;        /* untrusted */
    const char *source;       /* how a command names the trace, already quoted; NULL if live */
    const char *const *notes; /* on how far to trust it; ends with NULL */
    const struct selection *selection;
};

void render_report(struct out *out, const struct report *report,
                   const struct page_context *context);
