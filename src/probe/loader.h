#pragma once

/* What both modes of the probe need to get their BPF programs into the kernel. */

#include <bpf/libbpf.h>

#include "base/error.h"
#include "probe/bpf/kernel_view.h"

/* Lasts from before a skeleton is opened until it is loaded. */
struct loader {
    struct bpf_object_open_opts open_options;
    int types_fd;
    char types_path[32];
};

void loader_begin(struct loader *loader, bool verbose);
/* Between opening and loading. It fills in the skeleton's `rodata->kernel_view`. */
bool loader_study_kernel(const struct loader *loader, const struct bpf_object *object,
                         struct kernel_view *view, struct error *error);
void loader_end(struct loader *loader);

/* The inode number of our pid namespace, or 0 if it is the initial one. */
uint32_t loader_pid_namespace(void);

/* Explains errno after a libbpf call, and returns false. `step` is a verb: "load", "attach". */
bool loader_fail(struct error *error, const char *step);

/* Events that the kernel withheld because their program was already running on that CPU. */
uint64_t loader_program_misses(const struct bpf_program *program);
uint64_t loader_recursion_misses(const struct bpf_object *object);

/* Returns once every hook that was running at the call has finished. It takes some ms. */
bool loader_wait_for_hooks(struct error *error);

/* Add it to a BPF time to get our CLOCK_MONOTONIC. It is 0 outside a time namespace. */
int64_t loader_clock_offset_ns(void);
