#pragma once

/*
 * Lays chunks out as a recording, with its facts and index. It never seeks, so a pipe will do.
 *
 *     file = swy_file_new(fd, facts);
 *     writer = swy_writer_new(facts->stacks, swy_file_sink(file));
 *     swy_writer_add(writer, ...);
 *     swy_writer_flush(writer);
 *     swy_file_finish(file, error);
 */

#include "source/swy/chunk.h"
#include "trace/facts.h"

struct swy_file;

/* Borrows the descriptor and the facts, which it writes again whenever they change. */
struct swy_file *swy_file_new(int fd, const struct trace_facts *facts);
void swy_file_free(struct swy_file *file);

/* After a failed write, it discards what it is given. */
struct swy_sink swy_file_sink(struct swy_file *file);
/* False once a write has failed. */
bool swy_file_check(const struct swy_file *file, struct error *error);
bool swy_file_finish(struct swy_file *file, struct error *error);

uint64_t swy_file_size(const struct swy_file *file);
/* Whether enough has been written since the last keyframe that another adds little. */
bool swy_file_wants_keyframe(const struct swy_file *file);
