#include "record/flight.h"

#include <signal.h>
#include <stdio.h>

#include "record/recorder.h"

/* A file goes on this long after its last long wait, so that one stall's victims share it. */
#define TAIL_NS (200 * NS_PER_MS)
/* A stall that never ends must not keep its file open, or hide the next stall, for ever. */
#define LONGEST_STALL_NS (10 * NS_PER_S)
/* How often every thread is looked at for a wait that has not ended. */
#define SCAN_NS (250 * NS_PER_MS)
/* The past is forgotten a segment at a time. */
#define SEGMENTS_IN_TIME 4
#define SEGMENTS_IN_MEMORY 8
#define SHORTEST_SEGMENT_NS (250 * NS_PER_MS)
/* Written between two batches, so that saving is no long burst. */
#define BURST_BYTES (256 << 10)

enum flight_state {
    WATCHING,
    TRIGGERED,
    SAVING,
};

struct flight {
    struct flight_options options;
    const struct engine *engine;
    struct recorder *recorder;
    struct captures *captures;
    struct ring ring;
    size_t memory_bytes;
    bool short_of_memory;
    int64_t keyframe_due_ns, scan_due_ns;
    int64_t covered_ns; /* a wait that was too long by then has had its file */

    /* The stall at hand. */
    enum flight_state state;
    char reason[160];
    int64_t worst_ns, began_ns, quiet_ns, deadline_ns;
    int64_t held_ns; /* of the past, if memory held less than was asked for */
    struct kept_chunk *unsaved;
    bool file_has_room;
};

static volatile sig_atomic_t save_requested;

static void on_signal(int number)
{
    (void)number;
    save_requested = 1;
}

void flight_save_on_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

static int64_t now_ns(const struct flight *flight)
{
    return engine_totals(flight->engine)->last_ns;
}

static void trigger(struct flight *flight, int64_t began_ns, int64_t last_ns)
{
    if (flight->state == WATCHING) {
        flight->state = TRIGGERED;
        flight->worst_ns = TIME_UNKNOWN;
        flight->began_ns = began_ns;
        flight->deadline_ns = last_ns + LONGEST_STALL_NS;
    }
    flight->began_ns = MIN(flight->began_ns, began_ns);
    flight->quiet_ns = MAX(flight->quiet_ns, last_ns + TAIL_NS);
}

static void on_wait(void *self, const struct wait *wait)
{
    struct flight *flight = self;
    if (likely(wait->delay_ns <= flight->options.trigger_ns) ||
        wait->start_ns + flight->options.trigger_ns < flight->covered_ns)
        return;
    /* Or else writing one file could be the reason for the next. */
    int32_t recorder_pid = engine_facts(flight->engine)->recorder_pid;
    if (recorder_pid != ID_UNKNOWN && wait->task->pid == recorder_pid)
        return;
    trigger(flight, wait->start_ns, wait->start_ns + wait->delay_ns);
    if (wait->delay_ns <= flight->worst_ns)
        return;
    flight->worst_ns = wait->delay_ns;
    snprintf(flight->reason, sizeof flight->reason, "%s (%d) waited %s%.1f ms from %.6f",
             wait->task->named ? wait->task->comm.text : "?", wait->task->tid,
             wait->end_ns == TIME_UNKNOWN ? "at least " : "", (double)wait->delay_ns / NS_PER_MS,
             (double)wait->start_ns / NS_PER_S);
}

static void scan_open_waits(struct flight *flight)
{
    flight->scan_due_ns = now_ns(flight) + SCAN_NS;
    if (flight->options.trigger_ns == TIME_UNKNOWN)
        return;
    size_t cursor = 0;
    struct wait wait;
    for (struct thread *thread; (thread = engine_next_thread(flight->engine, &cursor));)
        if (thread->selected && engine_open_wait(flight->engine, thread, &wait) &&
            selection_has_cpu(engine_selection(flight->engine), wait.cpu))
            on_wait(flight, &wait);
}

static void take_request(struct flight *flight)
{
    if (!save_requested || now_ns(flight) == TIME_UNKNOWN)
        return;
    save_requested = 0;
    /* Events reach us a little late, so the file goes on until it surely covers the signal. */
    trigger(flight, now_ns(flight), now_ns(flight) + SCAN_NS);
    if (flight->worst_ns == TIME_UNKNOWN)
        snprintf(flight->reason, sizeof flight->reason, "of SIGUSR1");
}

static void keep_chunk(void *self, const struct swy_chunk *chunk)
{
    struct flight *flight = self;
    struct kept_chunk *kept = ring_add(&flight->ring, chunk);
    kept->unplaced_lost_events = engine_facts(flight->engine)->unplaced_lost_events;
    if (flight->state == SAVING && !flight->unsaved)
        flight->unsaved = kept;
}

static void begin_saving(struct flight *flight)
{
    recorder_flush(flight->recorder);
    int64_t wanted_ns = flight->began_ns - flight->options.keep_ns;
    flight->unsaved = ring_start_before(&flight->ring, wanted_ns);
    flight->state = SAVING;
    flight->file_has_room =
        capture_begin(flight->captures, engine_facts(flight->engine), flight->unsaved);
    int64_t first_ns = flight->unsaved->chunk.span.first_ns;
    flight->held_ns = flight->short_of_memory && first_ns > wanted_ns
                          ? MAX(flight->began_ns - first_ns, 0)
                          : TIME_UNKNOWN;
}

static void save_some(struct flight *flight, size_t most_bytes)
{
    for (size_t bytes = 0; flight->unsaved && bytes < most_bytes;) {
        const struct swy_chunk *chunk = &flight->unsaved->chunk;
        flight->file_has_room = flight->file_has_room && capture_add(flight->captures, chunk);
        bytes += chunk->packed_size;
        flight->unsaved = flight->unsaved->next;
    }
}

static void end_saving(struct flight *flight)
{
    recorder_flush(flight->recorder);
    save_some(flight, SIZE_MAX);
    char *reason =
        flight->held_ns == TIME_UNKNOWN
            ? xstrdup(flight->reason)
            : xformat("%s; memory held only %.1f s before that (see --memory and --max-size)",
                      flight->reason, (double)flight->held_ns / NS_PER_S);
    capture_end(flight->captures, reason);
    free(reason);
    flight->covered_ns = now_ns(flight);
    flight->state = WATCHING;
}

static bool stall_is_over(const struct flight *flight)
{
    return now_ns(flight) >= MIN(flight->quiet_ns, flight->deadline_ns);
}

static void forget_the_old(struct flight *flight)
{
    struct ring *ring = &flight->ring;
    /* A wait is noticed only once it is too long and a scan has come by. */
    int64_t wanted_ns =
        now_ns(flight) - flight->options.keep_ns - MAX(flight->options.trigger_ns, 0) - 2 * SCAN_NS;
    while (ring->second_start &&
           (ring->bytes > flight->memory_bytes ||
            (!flight->unsaved && ring->second_start->chunk.span.first_ns < wanted_ns))) {
        save_some(flight, SIZE_MAX);
        flight->short_of_memory = ring->second_start->chunk.span.first_ns >= wanted_ns;
        ring_drop_segment(ring);
    }
}

void flight_add(struct flight *flight, const struct event *batch, size_t count)
{
    recorder_add(flight->recorder, batch, count);
    if (now_ns(flight) >= flight->keyframe_due_ns ||
        flight->ring.bytes_since_keyframe >= flight->memory_bytes / SEGMENTS_IN_MEMORY) {
        recorder_keyframe(flight->recorder);
        flight->keyframe_due_ns =
            now_ns(flight) + MAX(flight->options.keep_ns / SEGMENTS_IN_TIME, SHORTEST_SEGMENT_NS);
    }
    take_request(flight);
    if (now_ns(flight) >= flight->scan_due_ns ||
        (flight->state == SAVING && !flight->unsaved && stall_is_over(flight)))
        scan_open_waits(flight);
    if (flight->state == SAVING && !flight->unsaved && stall_is_over(flight))
        end_saving(flight);
    if (flight->state == TRIGGERED)
        begin_saving(flight);
    save_some(flight, BURST_BYTES);
    forget_the_old(flight);
}

struct capture_totals flight_finish(struct flight *flight)
{
    take_request(flight);
    scan_open_waits(flight);
    if (flight->state == TRIGGERED)
        begin_saving(flight);
    if (flight->state == SAVING)
        end_saving(flight);
    return flight_totals(flight);
}

struct capture_totals flight_totals(const struct flight *flight)
{
    return captures_totals(flight->captures);
}

struct flight *flight_new(const struct flight_options *options, struct error *error)
{
    struct captures *captures = captures_new(&options->files, error);
    if (!captures)
        return NULL;
    struct flight *flight = xcalloc(1, sizeof *flight);
    flight->options = *options;
    flight->captures = captures;
    /* The past must leave room in a file for the stall itself. */
    flight->memory_bytes = (size_t)MIN(options->memory_bytes, options->files.most_bytes / 2);
    return flight;
}

void flight_attach(struct flight *flight, struct engine *engine, bool live)
{
    flight->engine = engine;
    flight->recorder = recorder_new(engine, (struct swy_sink){flight, keep_chunk}, live);
    if (flight->options.trigger_ns != TIME_UNKNOWN)
        engine_observe(engine,
                       &(struct observer){.self = flight, .wait = on_wait, .ignores_wakers = true});
}

void flight_free(struct flight *flight)
{
    if (!flight)
        return;
    recorder_free(flight->recorder);
    captures_free(flight->captures);
    ring_free(&flight->ring);
    free(flight);
}
