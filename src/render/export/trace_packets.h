#pragma once

/* The packets of a Perfetto trace that describe it: the machine, and who each thread is. */

#include "engine/engine.h"
#include "render/out.h"

/* The kernel, the CPUs, the wall clock and what was recorded. */
void write_trace_facts(struct out *out, const struct engine *engine);
/* These two write a process tree with one entry, as if it was read from /proc at `time_ns`. */
void write_thread_entry(struct out *out, int64_t time_ns, const struct task_id *task);
void write_process_entry(struct out *out, int64_t time_ns, int32_t pid, int32_t parent_pid,
                         const char *name);
