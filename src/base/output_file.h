#pragma once

/*
 * A file that appears whole or not at all: it is written beside its target and renamed over it.
 * It is private (see base/folder.h). "-", a pipe or a device is written to directly. "-" takes
 * standard output for itself: whatever else is printed there goes to standard error.
 *
 * A signal that ends the program removes the unfinished file. One that stop_on_signals() has
 * claimed, before or after opening, is left to the caller. Only one may be open at a time.
 */

#include "base/error.h"

struct output_file;

/* Refuses to replace the trace at `input_path`, which may be "-" or NULL. */
struct output_file *output_file_open(const char *path, const char *input_path, struct error *error);
int output_file_fd(const struct output_file *file);
/*
 * For a library that wants a path, instead of the descriptor: a name for it to create, in a
 * private folder under $TMPDIR. It must close it, and leave no other file, before the commit.
 */
const char *output_file_library_path(struct output_file *file, struct error *error);
/* `write_errno` is that of the caller's first failed write, or 0. */
bool output_file_commit(struct output_file *file, int write_errno, struct error *error);
/* Removes whatever was not committed. */
void output_file_close(struct output_file *file);
