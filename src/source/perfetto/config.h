#pragma once

/* What a trace's own TraceConfig says of what was recorded. */

#include "source/perfetto/wire.h"
#include "trace/facts.h"

void config_read(struct trace_facts *facts, struct wire config);
/* Once the number of CPUs is known: a mask that has them all leaves none out. */
void config_settle(struct trace_facts *facts);
