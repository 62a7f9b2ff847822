#pragma once

/* Runs the source that the user named, file or live, through an engine. */

#include "cli/command.h"
#include "engine/engine.h"
#include "render/words.h"

struct session_options {
    unsigned wants;                     /* enum source_want */
    unsigned file_wants;                /* also these, unless it is live */
    bool needs_pids, causes;            /* as in struct engine_options */
    bool accepts_no_answer;             /* a trace with no scheduler events is not an error */
    bool quiet;                         /* no progress bar, and no note that tracing has begun */
    bool shows_trust, shows_open_waits; /* the command does, so they need no notes */
    const char *path;                   /* instead of the request's first */
    bool live;                          /* although the request names a trace */
};

struct session;

/* Add observers to its engine, then run it. */
struct session *session_open(struct request *request, const struct session_options *options,
                             struct error *error);
struct engine *session_engine(const struct session *session);
struct source *session_source(const struct session *session);
bool session_is_live(const struct session *session);
struct display_clock session_clock(const struct session *session);

/* Steps to the end, and finishes. */
bool session_run(struct session *session, struct error *error);

/* For a command with a loop of its own. Feeds one batch, and returns as source.read() does. */
ssize_t session_step(struct session *session, struct error *error);
/* The batch that the last step fed. */
const struct event *session_batch(const struct session *session);
/* Finishes the engine. Fails if the trace cannot answer the question, saying why. */
bool session_finish(struct session *session, struct error *error);

/* After a good finish, first prints the notes on how far the results can be trusted. */
void session_close(struct session *session);

/* Tells the user that the probe is attached, and how the run will end. */
void note_live_start(const struct request *request);
