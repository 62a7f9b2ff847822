#pragma once

#include "source/perfetto/score.h"
#include "trace/source.h"

/* Follows a score from its start, merging the bundles that overlap in time. */
struct player;

/* Borrows the score, to which nothing may be added meanwhile. */
struct player *player_new(struct score *score);
void player_free(struct player *player);
/* As a source's read(). */
ssize_t player_read(struct player *player, struct event *batch, struct error *error);
