#pragma once

/*
 * Turns a stream of events into Perfetto's ftrace bundles, from which a reader gets the same
 * stream back. It uses compact_sched for each switch and waking that loses nothing there.
 */

#include "engine/engine.h"
#include "render/out.h"

struct ftrace_writer;

/* Borrows both. */
struct ftrace_writer *ftrace_writer_new(const struct engine *engine, struct out *out);
void ftrace_writer_free(struct ftrace_writer *writer);

/* An event that the engine has applied. It may be earlier than the one before. */
void ftrace_writer_add(struct ftrace_writer *writer, const struct event *event);
/* The text is at most 60 bytes. */
void ftrace_writer_mark(struct ftrace_writer *writer, int64_t time_ns, const char *text);
/* The CPU's next switch must name the thread that leaves. */
void ftrace_writer_lose_track(struct ftrace_writer *writer, unsigned cpu);
/* The thread that the CPU's last written switch brought in, or ID_UNKNOWN. */
int32_t ftrace_writer_current(struct ftrace_writer *writer, unsigned cpu);
/* Writes what is held back, and the counts of lost events. Gaps end by `end_ns`. */
void ftrace_writer_finish(struct ftrace_writer *writer, int64_t end_ns);
