#pragma once

/* What both modes of the probe need to get their BPF programs into the kernel. */

#include <bpf/libbpf.h>

#include "base/error.h"
#include "probe/bpf/kernel_view.h"

/* Call it before opening a skeleton. It includes live_available(). */
bool loader_prepare(bool verbose, struct error *error);

/* For a skeleton's `rodata->kernel_view`. current_context() needs `with_context`: a few ms. */
struct kernel_view loader_kernel_view(bool with_context);

/* Explains errno after a libbpf call, and returns false. `step` is a verb: "load", "attach". */
bool loader_fail(struct error *error, const char *step);

/* Events that the kernel withheld because their program was already running on that CPU. */
uint64_t loader_program_misses(const struct bpf_program *program);
uint64_t loader_recursion_misses(const struct bpf_object *object);

/* Returns once every hook that was running at the call has finished. It takes some ms. */
bool loader_wait_for_hooks(struct error *error);

/* Add it to a BPF time to get our CLOCK_MONOTONIC. It is 0 outside a time namespace. */
int64_t loader_clock_offset_ns(void);
