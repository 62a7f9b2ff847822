#pragma once

/*
 * Finds the earliest of many runs, without a branch. Here the lead changes at nearly every event,
 * since each CPU has several runs that interleave, and that makes merge.h's heap mispredict.
 */

#include <stdint.h>

#include "base/memory.h"

#define TOURNAMENT_SEAT_BITS 16
#define TOURNAMENT_OUT ((uint64_t)INT64_MAX)

/* Start it zeroed. Node 1 is the winner, and seat n is node `seats` + n. */
struct tournament {
    uint64_t *times_ns;
    uint64_t *ranks; /* the lower wins at equal times; the low bits are the seat */
    size_t seats;
};

static inline size_t tournament_seat(uint64_t rank)
{
    return rank & ((1U << TOURNAMENT_SEAT_BITS) - 1);
}

/* Gives the seat that `rank` names a new time, or TOURNAMENT_OUT. */
static inline void tournament_play(struct tournament tournament, uint64_t time_ns, uint64_t rank)
{
    size_t node = tournament.seats + tournament_seat(rank);
    for (; node > 1; node /= 2) {
        tournament.times_ns[node] = time_ns;
        tournament.ranks[node] = rank;
        uint64_t rival_ns = tournament.times_ns[node ^ 1], rival_rank = tournament.ranks[node ^ 1];
        uint64_t loses = -(uint64_t)(rival_ns < time_ns + (rival_rank < rank));
        time_ns ^= (time_ns ^ rival_ns) & loses;
        rank ^= (rank ^ rival_rank) & loses;
    }
    tournament.times_ns[1] = time_ns;
    tournament.ranks[1] = rank;
}

static inline void tournament_free(struct tournament *tournament)
{
    free(tournament->times_ns);
    free(tournament->ranks);
}

/* Doubles the seats. The new ones are out. */
static inline void tournament_grow(struct tournament *tournament)
{
    struct tournament old = *tournament;
    tournament->seats = MAX(1, 2 * old.seats);
    tournament->times_ns = xcalloc(2 * tournament->seats, sizeof(uint64_t));
    tournament->ranks = xcalloc(2 * tournament->seats, sizeof(uint64_t));
    for (size_t node = 1; node < 2 * tournament->seats; node++)
        tournament->times_ns[node] = TOURNAMENT_OUT;
    for (size_t node = old.seats; node < 2 * old.seats; node++)
        if (old.times_ns[node] != TOURNAMENT_OUT)
            tournament_play(*tournament, old.times_ns[node], old.ranks[node]);
    tournament_free(&old);
}
