#pragma once

/* A filter that can match nothing is refused at the start, and not after a run spent waiting. */

#include "probe/live.h"

/* Tests the ids and the CPUs. A command may yet create the ids. */
bool targets_exist(const struct selection *selection, const struct live_span *span,
                   struct error *error);
