#include "source/perfetto/player.h"

#include "source/perfetto/compact.h"
#include "source/perfetto/tournament.h"

#define RUN_EVENTS 32
#define MOST_RUNS (4 * CPU_LIMIT)
/* Past this, a run is decoded at once into the stash, so that it need not keep its bytes. */
#define MOST_HELD_BYTES ((size_t)8 << 20)
#define MOST_SPARE_RUNS 8
#define MOST_SPARE_BYTES 65536

/* The events of one cue, decoded a few at a time. */
struct run {
    struct cue cue;
    struct loaded bytes;
    size_t held_bytes;
    struct wire fields;
    struct compact compact;
    bool spilled;
    uint64_t spill_offset, spill_end;
    struct event events[RUN_EVENTS + 1]; /* up to one whose time is TIME_UNKNOWN */
};

/* What the merge needs of a run, one load away: its speed is that of this chain of loads. */
struct seat {
    int64_t following_ns; /* of the event after the next */
    const struct event *next;
    struct run *run; /* NULL where free */
};

struct player {
    struct score *score;
    struct cue cue; /* the next one; at INT64_MAX after the last */
    struct tournament tournament;
    ARRAY(struct seat) seats;
    ARRAY(size_t) free_seats;
    size_t held_bytes;
    struct run *spares[MOST_SPARE_RUNS]; /* ended ones, with their buffers */
    size_t spare_count;
    /* Names that events of the current batch point to. */
    char names[16][NAME_LIMIT];
    size_t name_count;
};

static void take_cue(struct player *player)
{
    if (!pile_next(player->score->cues, &player->cue))
        player->cue.time_ns = INT64_MAX;
}

struct player *player_new(struct score *score)
{
    struct player *player = xcalloc(1, sizeof *player);
    player->score = score;
    player->tournament.start_ns = MAX(score->first_ns, 0);
    tournament_grow(&player->tournament);
    pile_rewind(score->cues);
    take_cue(player);
    return player;
}

static void release_bytes(struct player *player, struct run *run)
{
    player->held_bytes -= run->held_bytes;
    run->held_bytes = 0;
    free(run->bytes.items);
    run->bytes = (struct loaded){0};
    compact_free(&run->compact);
}

static void run_free(struct player *player, struct run *run)
{
    release_bytes(player, run);
    free(run);
}

static void run_retire(struct player *player, struct run *run)
{
    if (player->spare_count == MOST_SPARE_RUNS || run->held_bytes > MOST_SPARE_BYTES) {
        run_free(player, run);
        return;
    }
    player->held_bytes -= run->held_bytes;
    run->held_bytes = 0;
    run->spilled = false;
    player->spares[player->spare_count++] = run;
}

static struct run *run_new(struct player *player)
{
    if (player->spare_count)
        return player->spares[--player->spare_count];
    return memset(xmalloc(sizeof(struct run)), 0, offsetof(struct run, events));
}

void player_free(struct player *player)
{
    if (!player)
        return;
    while (player->spare_count)
        run_free(player, player->spares[--player->spare_count]);
    for (size_t seat = 0; seat < player->seats.count; seat++)
        if (player->seats.items[seat].run)
            run_free(player, player->seats.items[seat].run);
    free(player->seats.items);
    free(player->free_seats.items);
    tournament_free(&player->tournament);
    free(player);
}

static size_t refill(struct score *score, struct run *run)
{
    size_t count;
    if (unlikely(run->spilled)) {
        size_t size =
            (size_t)MIN(run->spill_end - run->spill_offset, RUN_EVENTS * sizeof *run->events);
        stash_read(&score->stash, run->spill_offset, run->events, size);
        run->spill_offset += size;
        count = size / sizeof *run->events;
    } else if (run->cue.kind == CUE_COMPACT) {
        count =
            compact_decode(&score->decoding, &run->compact, run->cue.cpu, run->events, RUN_EVENTS);
    } else {
        count =
            ftrace_decode(&score->decoding, &run->fields, run->cue.cpu, run->events, RUN_EVENTS);
    }
    return count;
}

static void spill(struct player *player, struct run *run)
{
    struct stash *stash = &player->score->stash;
    memset(run->events, 0, sizeof run->events);
    run->spill_offset = stash_size(stash);
    for (size_t count; (count = refill(player->score, run));)
        stash_append(stash, run->events, count * sizeof *run->events);
    run->spill_end = stash_size(stash);
    run->spilled = true;
    release_bytes(player, run);
}

/* Returns the time of its next event, or TOURNAMENT_OUT if its run has ended. */
static __attribute__((noinline)) int64_t refill_seat(struct player *player, size_t number)
{
    struct seat *seat = &player->seats.items[number];
    struct run *run = seat->run;
    size_t count = refill(player->score, run);
    if (!count) {
        run_retire(player, run);
        seat->run = NULL;
        *ARRAY_PUSH(player->free_seats) = number;
        return TOURNAMENT_OUT;
    }
    run->events[count].time_ns = TIME_UNKNOWN;
    seat->next = run->events;
    seat->following_ns = run->events[1].time_ns;
    return run->events[0].time_ns;
}

static void seat_run(struct player *player, struct run *run)
{
    if (!player->free_seats.count) {
        if (player->seats.count == player->tournament.seats)
            tournament_grow(&player->tournament);
        *ARRAY_PUSH(player->free_seats) = player->seats.count;
        *ARRAY_PUSH(player->seats) = (struct seat){0};
    }
    size_t seat = player->free_seats.items[--player->free_seats.count];
    player->seats.items[seat].run = run;
    player->tournament.entrants[seat].rank = run->cue.rank;
    tournament_play(player->tournament, seat, refill_seat(player, seat));
}

static void start_run(struct player *player)
{
    struct run *run = run_new(player);
    run->cue = player->cue;
    run->fields = score_load(player->score, run->cue.bytes, &run->bytes);
    if (run->cue.kind == CUE_COMPACT)
        compact_open(&run->compact, run->fields);
    run->held_bytes = run->bytes.capacity + run->compact.names.capacity * sizeof(struct comm);
    player->held_bytes += run->held_bytes;
    if (player->held_bytes + player->seats.count * sizeof *run > MOST_HELD_BYTES)
        spill(player, run);
    seat_run(player, run);
}

static const char *read_name(struct player *player, struct extent name)
{
    char *text = player->names[player->name_count++];
    score_read(player->score, name, text);
    text[name.size] = '\0';
    return text;
}

/* For a cue that is one event. */
static struct event event_of_cue(struct player *player)
{
    const struct cue *cue = &player->cue;
    struct event event = {
        .time_ns = MAX(cue->time_ns - 1, player->score->first_ns),
        .type = EVENT_CLOCK,
        .cpu = cue->cpu,
        .tid = ID_UNKNOWN,
    };
    if (cue->kind == CUE_GAP) {
        event.type = EVENT_LOST;
        event.lost.until_ns = cue->gap.until_ns;
        event.lost.count = cue->gap.count;
    } else if (cue->kind == CUE_PROCESS) {
        event.type = EVENT_PROCESS;
        event.tid = cue->thread.tid;
        event.process.pid = cue->thread.pid;
        event.process.name = cue->thread.name.size ? read_name(player, cue->thread.name) : NULL;
    } else if (cue->kind == CUE_THREAD_NAME) {
        event.type = EVENT_NAME;
        event.flags = EVENT_NAMED;
        event.tid = cue->thread.tid;
        event.name.comm = comm_from(read_name(player, cue->thread.name), cue->thread.name.size);
    }
    return event;
}

/* Copies out events from before the next cue, and returns the end of them. */
static __attribute__((noinline)) struct event *merge_runs(struct player *player, struct event *out,
                                                          const struct event *end)
{
    const struct tournament tournament = player->tournament;
    struct seat *seats = player->seats.items;
    int64_t cue_ns = player->cue.time_ns;
    size_t winner = tournament_seat(tournament.nodes[1]);
    while (out < end && tournament.entrants[winner].time_ns < cue_ns) {
        struct seat *seat = &seats[winner];
        int64_t next_ns = seat->following_ns;
        *out++ = *seat->next++;
        if (likely(next_ns != TIME_UNKNOWN))
            seat->following_ns = seat->next[1].time_ns;
        else
            next_ns = refill_seat(player, winner);
        winner = tournament_play(tournament, winner, next_ns);
    }
    return out;
}

ssize_t player_read(struct player *player, struct event *batch, struct error *error)
{
    struct event *out = batch;
    player->name_count = 0;
    while (player->name_count < COUNT_OF(player->names)) {
        out = merge_runs(player, out, batch + EVENT_BATCH);
        if (out == batch + EVENT_BATCH || player->cue.time_ns == INT64_MAX)
            break;
        if (player->seats.count - player->free_seats.count == MOST_RUNS) {
            fail(error, "more bundles overlap in time than the limit of %d", MOST_RUNS);
            return -1;
        }
        if (player->cue.kind == CUE_EVENTS || player->cue.kind == CUE_COMPACT)
            start_run(player);
        else
            *out++ = event_of_cue(player);
        take_cue(player);
    }
    if (player->score->stash.file.failed) {
        *error = player->score->stash.file.error;
        return -1;
    }
    return out - batch;
}
