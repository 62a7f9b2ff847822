#pragma once

/* Turns one chunk's payload back into events. */

#include <sys/types.h>

#include "source/swy/chunk.h"
#include "trace/source.h"

struct swy_decoder;

/* Borrows the facts, for their stacks and notes. */
struct swy_decoder *swy_decoder_new(struct trace_facts *facts, bool wants_stacks);
void swy_decoder_free(struct swy_decoder *decoder);

/* Borrows the payload, which has SWY_PAYLOAD_SLACK. False if it breaks the format. */
bool swy_decoder_start(struct swy_decoder *decoder, const struct swy_chunk *chunk,
                       struct cursor payload);
/* Up to EVENT_BATCH events: 0 at the chunk's end, and -1 if it breaks the format. */
ssize_t swy_decode(struct swy_decoder *decoder, struct event *batch);
