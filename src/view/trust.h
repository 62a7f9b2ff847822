#pragma once

/* Whether a trace can answer the question, and how far its answer can be trusted. */

#include "engine/engine.h"

/* After the engine has finished. `error` says why not. */
bool trust_can_answer(const struct engine *engine, bool live, struct error *error);

/* Sentences, which may hold untrusted text. The list ends with NULL. */
char **trust_notes(const struct engine *engine);
void trust_notes_free(char **notes);
