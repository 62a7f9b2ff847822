#pragma once

/* The reading end of the ring of notes. They are copied out, and wait here in time order. */

#include "base/memory.h"
#include "probe/bpf/stream_format.h"

struct note_queue;

struct note_queue *note_queue_new(int ring_fd, size_t ring_bytes, struct error *error);
void note_queue_free(struct note_queue *queue);

/* Readable from when a hook rings the bell until the next note_queue_collect(). */
int note_queue_bell(const struct note_queue *queue);

/*
 * Takes in what the ring holds, and shows each note to `arrived`, which may change its time.
 * False if it had to stop at one that is still being written. Earlier pointers to notes go stale.
 */
bool note_queue_collect(struct note_queue *queue, void (*arrived)(void *self, struct note *note),
                        void *self);
/* Call it between collecting and taking. */
void note_queue_sort(struct note_queue *queue);

/* NULL if there is none. */
const struct note *note_queue_first(const struct note_queue *queue);
void note_queue_pop(struct note_queue *queue);
