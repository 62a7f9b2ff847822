#pragma once

/* The worst waits, each with all that the trace knows about it. The engine must keep causes. */

#include "view/explanation.h"

#define MOST_EXPLANATIONS 10000

struct explain_options {
    size_t count;
    int64_t at_ns;   /* only waits under way at this time; or TIME_UNKNOWN */
    int32_t culprit; /* rank by what this thread or process caused; or ID_UNKNOWN */
    bool chain;      /* rank by the queueing of the wakers too */
};

struct explain_view;

struct explain_view *explain_view_new(struct engine *engine, const struct explain_options *options);
void explain_view_free(struct explain_view *view);
/* Once the engine has finished. Worst first; the view keeps them. */
size_t explain_view_result(struct explain_view *view, struct explanation *const **explanations);
