#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The bytes of a file or a pipe, with any gzip, xz or zstd wrapping taken off. */
struct input;

/* "-" is standard input. A directory opens too, and has no bytes. */
struct input *input_open(const char *path, struct error *error);
/* Borrows the bytes. */
struct input *input_from_memory(const void *bytes, size_t size);
void input_close(struct input *input);

const char *input_path(const struct input *input);
bool input_is_directory(const struct input *input);
/* Its bytes come as they are made, so there is no telling how many there will be. */
bool input_is_pipe(const struct input *input);

/* This many readable bytes follow what input_peek() returns, for loops that load whole words. */
#define INPUT_SLACK 64

/*
 * Points at the unread bytes, and returns how many are at hand: at least `wanted`, unless the
 * input ends first. They stay in place until the next peek.
 */
size_t input_peek(struct input *input, size_t wanted, const uint8_t **bytes);
/*
 * Waits for `wanted` bytes, and tells whether a plain pipe has still not sent them at the deadline,
 * which is on monotonic_now_ns()'s clock. Like a peek, it may move the bytes.
 */
bool input_stalls(struct input *input, size_t wanted, int64_t deadline_ns);
/* Steps over bytes that the last peek returned. */
void input_consume(struct input *input, size_t size);
uint64_t input_offset(const struct input *input);
/* The unread bytes are a zlib stream: from now on read what it holds. */
void input_inflate_rest(struct input *input);

/* Why the bytes ended early, such as "the xz stream is cut short"; NULL if they did not. */
const char *input_damage(const struct input *input);

/*
 * Allows the two calls below, by copying a pipe or compressed input to a temporary file.
 * Call it before consuming anything.
 */
bool input_make_seekable(struct input *input, struct error *error);
/* `report` hears how far that copying has come. */
void input_watch_copying(struct input *input, void (*report)(void *self, double fraction),
                         void *self);
bool input_is_seekable(const struct input *input);
uint64_t input_size(const struct input *input);
/* Short only at the end. It does not move the position of input_peek(). */
size_t input_read_at(struct input *input, uint64_t offset, void *buffer, size_t size);

/* Roughly how much has been read, from 0 to 1; negative for a pipe. */
double input_progress(const struct input *input);
