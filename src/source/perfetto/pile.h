#pragma once

#include "source/perfetto/stash.h"

/* A stable sort of any number of equal-sized records, in bounded memory. */
struct pile;

/* Borrows the stash. */
struct pile *pile_new(struct stash *stash, size_t record_size);
void pile_free(struct pile *pile);

void pile_add(struct pile *pile, int64_t key, const void *record);
/* Starts a walk from the lowest key. More may be added before the next one. */
void pile_rewind(struct pile *pile);
/* Copies out the next record; false after the last. */
bool pile_next(struct pile *pile, void *record);
