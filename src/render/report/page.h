#pragma once

/* The report as one HTML page that needs nothing else. */

#include "render/check.h"
#include "view/report/report.h"

struct page_context {
    const char *title;  /* untrusted */
    const char *source; /* how a command names the trace, already quoted; NULL if live */
    struct caveats caveats;
    const struct selection *selection;
};

void render_report(struct out *out, const struct report *report,
                   const struct page_context *context);
