#pragma once

/* Turns any source's events into chunks. To keep them in a file, use swy_file_sink(). */

#include "source/swy/chunk.h"
#include "trace/event.h"
#include "trace/stacks.h"

struct swy_writer;

/* Borrows the stacks that the events refer to. */
struct swy_writer *swy_writer_new(const struct stacks *stacks, struct swy_sink sink);
/* Does not flush. */
void swy_writer_free(struct swy_writer *writer);

void swy_writer_add(struct swy_writer *writer, const struct event *events, size_t count);
/* The same, for events that complete something begun as early as `reach_ns`. */
void swy_writer_add_reaching(struct swy_writer *writer, const struct event *events, size_t count,
                             int64_t reach_ns);
/* Ends the chunk, and with it any keyframe. */
void swy_writer_flush(struct swy_writer *writer);
/* What is added from here to the next flush restates what is known, and is not news. */
void swy_writer_begin_keyframe(struct swy_writer *writer);
