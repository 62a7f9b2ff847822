#pragma once

/* Runs the source that the user named, file or live, through an engine. */

#include "cli/command.h"
#include "engine/engine.h"

struct session_options {
    unsigned wants; /* enum source_want */
    bool needs_pids;
    bool accepts_no_answer; /* no scheduler events, or none selected, is not an error */
    const char *path;       /* instead of the request's first */
};

struct session;

/* Add observers to its engine, then run it. */
struct session *session_open(struct request *request, const struct session_options *options,
                             struct error *error);
struct engine *session_engine(const struct session *session);
bool session_is_live(const struct session *session);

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
