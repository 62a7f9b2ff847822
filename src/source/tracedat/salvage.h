#pragma once

/*
 * Finds each CPU's pages in a version 7 file that has lost its index. They follow one another in
 * the order of the CPUs, and the kernel's statistics, which come first, say how many records each
 * CPU has. A CPU whose records cannot be vouched for is reported as cut off, with all after it.
 */

#include "source/tracedat/ring.h"

/* Adds the extents of the layout's last buffer, from its `unindexed_offset`. */
void salvage_extents(struct ring_pool *pool);
