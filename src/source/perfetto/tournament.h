#pragma once

/*
 * Finds the earliest of many runs, with no branch but for a tie. Here the lead changes at nearly
 * every event, since each CPU has several runs that interleave, and that makes merge.h's heap
 * mispredict. A node is one word, the time above the seat, so a match is a single comparison.
 */

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define TOURNAMENT_SEAT_BITS 16
#define TOURNAMENT_OUT INT64_MAX
/* Times further than this from the start, 39 hours, are all ties. Seats that are out lie above. */
#define TOURNAMENT_REACH_NS (UINT64_C(1) << 47)

struct entrant {
    int64_t time_ns;
    uint64_t rank; /* the lower wins at equal times */
};

/* Start it zeroed, but for the start. Node 1 is the winner, and seat n is node `seats` + n. */
struct tournament {
    int64_t start_ns; /* no time is earlier */
    uint64_t *nodes;
    struct entrant *entrants;
    size_t seats;
};

static inline size_t tournament_seat(uint64_t node)
{
    return node & ((1U << TOURNAMENT_SEAT_BITS) - 1);
}

static inline uint64_t tournament_break_tie(const struct entrant *entrants, uint64_t a, uint64_t b)
{
    struct entrant first = entrants[tournament_seat(a)], second = entrants[tournament_seat(b)];
    return (first.time_ns != second.time_ns ? first.time_ns < second.time_ns
                                            : first.rank < second.rank)
               ? a
               : b;
}

/* Gives the seat a new time, or TOURNAMENT_OUT, and returns the winning seat. */
static inline size_t tournament_play(struct tournament tournament, size_t seat, int64_t time_ns)
{
    tournament.entrants[seat].time_ns = time_ns;
    uint64_t node = (uint64_t)(time_ns - tournament.start_ns);
    if (unlikely(node > TOURNAMENT_REACH_NS))
        node = TOURNAMENT_REACH_NS + (time_ns == TOURNAMENT_OUT ? 1 + seat : 0);
    node = node << TOURNAMENT_SEAT_BITS | seat;
    for (size_t at = tournament.seats + seat; at > 1; at /= 2) {
        tournament.nodes[at] = node;
        uint64_t rival = tournament.nodes[at ^ 1];
        if (unlikely(!((node ^ rival) >> TOURNAMENT_SEAT_BITS)))
            node = rival = tournament_break_tie(tournament.entrants, node, rival);
        node = MIN(node, rival);
    }
    tournament.nodes[1] = node;
    return tournament_seat(node);
}

static inline void tournament_free(struct tournament *tournament)
{
    free(tournament->nodes);
    free(tournament->entrants);
}

/* Doubles the seats. The new ones are out. */
static inline void tournament_grow(struct tournament *tournament)
{
    size_t old_seats = tournament->seats, seats = MAX(1, 2 * old_seats);
    tournament->seats = seats;
    tournament->nodes = xrealloc(tournament->nodes, 2 * seats, sizeof *tournament->nodes);
    tournament->entrants = xrealloc(tournament->entrants, seats, sizeof *tournament->entrants);
    memset(tournament->nodes, 0xff, 2 * seats * sizeof *tournament->nodes);
    for (size_t seat = old_seats; seat < seats; seat++)
        tournament->entrants[seat] = (struct entrant){TOURNAMENT_OUT, 0};
    for (size_t seat = 0; seat < seats; seat++)
        tournament_play(*tournament, seat, tournament->entrants[seat].time_ns);
}
