#pragma once

/* The live probe's stream mode, as a source like any other. */

#include "trace/selection.h"
#include "trace/source.h"

/* When a live run ends, besides on stop_requested(). */
struct live_span {
    int64_t duration_ns; /* TIME_UNKNOWN for no limit */
    char **command;      /* started once the probe is attached; may be NULL */
};

static inline bool span_has_command(const struct live_span *span)
{
    return span->command && span->command[0];
}

struct live_options {
    /* May be NULL. It is checked, and its cgroups are respelt while the source is open. */
    struct selection *selection;
    unsigned wants; /* enum source_want */
    struct live_span span;
    bool verbose; /* show libbpf's messages */
};

/* Whether this build and process could load the probe. If not, `error` names the cure. */
bool live_available(struct error *error);

/* Its first events describe every thread and its cgroups, and who is running or queued. */
struct source *live_open(const struct live_options *options, struct error *error);
/* Once the source has ended: the command's status as a shell gives it, or 0 if there was none. */
int live_command_status(const struct source *source);
