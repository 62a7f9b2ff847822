#pragma once

/* What a trace's own TraceConfig says of what was recorded. */

#include "source/perfetto/wire.h"
#include "trace/facts.h"

void config_read(struct trace_facts *facts, struct wire config);
/* Whether an FtraceStats says that migrations were asked for in vain. */
bool config_migrations_failed(struct wire stats);
/* A recorder from before migrations had a message of their own writes GenericFtraceEvents. */
bool config_is_generic_migration(struct wire generic);
/* Once the number of CPUs is known: a mask that has them all leaves none out. */
void config_settle(struct trace_facts *facts);
