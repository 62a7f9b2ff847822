#pragma once

/* Whether a trace can answer the question, and how far its answer can be trusted. */

#include "engine/engine.h"

/* After the engine has finished. `error` says why not. */
bool trust_can_answer(const struct engine *engine, bool live, struct error *error);

/* Calls `say` with each sentence, which may hold untrusted text. */
void trust_notes(const struct engine *engine, void (*say)(void *self, const char *sentence),
                 void *self);
