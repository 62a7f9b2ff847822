#pragma once

/* The payload of a SWY_FACTS chunk: tagged blocks, so that a reader can pass over new ones. */

#include "source/swy/wire.h"
#include "trace/facts.h"

void swy_put_facts(struct wire *wire, const struct trace_facts *facts);
/* Replaces what was known, except that notes and `truncated` add up. False if it is damaged. */
bool swy_get_facts(struct cursor payload, struct trace_facts *facts);
