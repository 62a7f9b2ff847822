#pragma once

/* The rarer events, each stored as a list of its fields. One table serves both directions. */

#include "source/swy/model.h"

#define MASK_WORDS (CPU_LIMIT / 64)

/* The format's number for an event type, and the reverse: negative for a later release's. */
uint8_t swy_kind_of(enum event_type type);
int swy_type_of(unsigned kind);

/* `last_tid` is that of the chunk's last listed event that had one. */
void swy_put_fields(struct wire *wire, const struct event *event, int32_t *last_tid);
/* The event's type and time are set. Its strings point into `fields`, and a mask into `words`. */
bool swy_get_fields(struct cursor fields, struct event *event, int32_t *last_tid,
                    uint64_t words[MASK_WORDS]);

/* Up to MASK_WORDS words. */
void swy_put_mask(struct wire *wire, const uint64_t *words, size_t word_count);
uint32_t swy_get_mask(struct cursor *cursor, uint64_t words[MASK_WORDS]);
