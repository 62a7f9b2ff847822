#pragma once

/* What /sys and /proc say about this machine. */

#include "trace/facts.h"

/* All of them, if /sys does not say. */
void machine_online_cpus(struct cpu_mask *online);
/* It may be called again. What was known of a CPU that has gone offline is kept. */
void machine_describe_cpus(struct trace_facts *facts, const struct cpu_mask *online,
                           unsigned possible_count);
void machine_describe_kernel(struct trace_facts *facts);
/* The inode number of our pid namespace, or 0. */
uint32_t machine_pid_namespace(void);
