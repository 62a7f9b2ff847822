#pragma once

#include "source/input.h"
#include "trace/selection.h"
#include "trace/source.h"

struct read_options {
    unsigned wants;                                        /* enum source_want */
    const char *kallsyms_path, *vmlinux_path, *symfs_path; /* each may be NULL */
    /* An indexed format may skip what cannot matter to its window. May be NULL. */
    const struct selection *selection;
};

#define FORMAT_HEAD_SIZE 4096

struct format {
    /* `head` is the first FORMAT_HEAD_SIZE bytes, or all there are. */
    bool (*recognises)(const uint8_t *head, size_t size);
    /* Borrows the input and the options until the source is closed. */
    struct source *(*open)(struct input *input, const struct read_options *options,
                           struct error *error);
};

extern const struct format perf_format;
extern const struct format tracedat_format;
extern const struct format swy_format;
extern const struct format perfetto_format;
extern const struct format text_format;

/* Picks the reader by content. A directory is taken for perf's `--threads` form. */
struct source *source_open(struct input *input, const struct read_options *options,
                           struct error *error);
