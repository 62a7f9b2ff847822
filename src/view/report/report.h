#pragma once

/* Everything that the HTML report shows, from one pass. The engine must keep causes. */

#include "trace/histogram.h"
#include "view/blame.h"
#include "view/check.h"
#include "view/report/close_ups.h"
#include "view/report/marked_wait.h"
#include "view/report/overview.h"

struct report_victim {
    const struct finding *finding;
    /* Either may be NULL: if thousands of others waited more, or none of its waits stood out. */
    const struct histogram *waits;
    const struct marked_wait *worst;
};

/* Waits that are still open count, with their length so far. */
struct report {
    struct window covered;
    const struct check_result *check;
    const struct blame_result *blame;
    ARRAY(struct report_victim) victims; /* the first of the check's findings */
    /* The victims' worst; then the other slow ones, or a few that are not, longest first. */
    ARRAY(const struct marked_wait *) marked;
    const struct best *explanations; /* of the very longest */
    uint64_t slow_waits;
    struct histogram all_waits, by_kind[WAIT_NEW + 1];
    struct overview overview;
    size_t column_count; /* of the overview, in use */
    struct close_ups *close_ups;
};

struct report_view;

/* `slow_ns` may be TIME_UNKNOWN. */
struct report_view *report_view_new(struct engine *engine, int64_t slow_ns);
void report_view_free(struct report_view *view);
/* Once, when the engine has finished. It lasts as long as the view and the engine. */
const struct report *report_view_result(struct report_view *view);
