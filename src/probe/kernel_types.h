#pragma once

/*
 * libbpf searches all of the kernel's types once for each one that a probe names, and then those
 * of every module, which takes more privilege than loading does. An excerpt spares it both.
 */

#include <bpf/btf.h>

/* The kernel's types with a name that `probe` uses, and their parts. NULL, with errno, on failure.
 */
struct btf *kernel_types_excerpt(const struct btf *kernel, const struct btf *probe);
