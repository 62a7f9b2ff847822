#pragma once

#include "source/format.h"

/* Linux's events as tracefs, atrace, systrace, trace-cmd and perf print them. */
struct source *kernel_text_open(struct input *input, const struct read_options *options,
                                struct error *error);
