/*
 * Stream mode as a source. It works in rounds: sleep until the bell or a timeout, settle on a
 * horizon before which every event is known to have arrived, and hand those out in time order.
 */

#include "probe/live.h"

#include <errno.h>
#include <malloc.h>
#include <time.h>
#include <unistd.h>

#include "probe/cgroupfs.h"
#include "probe/loader.h"
#include "probe/span.h"
#include "probe/stream/cgroup_filter.h"
#include "probe/stream/hotplug.h"
#include "probe/stream/lanes.h"
#include "probe/stream/machine.h"
#include "probe/stream/notes.h"
#include "probe/stream/priority.h"
#include "probe/stream/probe.h"
#include "probe/targets.h"

#define ROUND_NS (100 * NS_PER_MS)
/* Rounds begin this short and double, so that the first results come at once. */
#define FIRST_ROUND_NS (2 * NS_PER_MS)
/* A process must still be alive when its first stack is resolved. */
#define STACK_ROUND_NS (20 * NS_PER_MS)
/* Far longer than a store takes to reach another CPU. */
#define VISIBLE_AFTER_NS (100 * NS_PER_US)
/* A hook that a hypervisor or a preemption has frozen holds the merge back no longer than this. */
#define MOST_HOLD_NS (500 * NS_PER_MS)
/* How often to look at the online CPUs, and the least time between two snapshots. */
#define CHORES_NS NS_PER_S
/* A program that runs at least this often has its symbols read only once. */
#define KEEP_SYMBOLS_NS (10 * NS_PER_S)
#define SNAPSHOT_STEP_THREADS 64

/* Events that the lanes did not lose themselves, so that no record marks the place. */
struct side_gap {
    int64_t start_ns, until_ns;
    uint64_t count;
};

/* Times are on BPF's clock. */
struct live {
    struct source source;
    struct stream_probe *probe;
    struct span *span;
    struct note_queue *notes;
    struct lane_readers lanes;
    struct decoder decoder;
    struct batch batch;
    struct raised_priority priority;
    struct cpu_watch cpus;
    struct cgroup_filter cgroup_filter;

    int64_t start_ns, horizon_ns;
    int64_t end_ns; /* INT64_MAX until the span is over */
    bool in_round, starting;
    int64_t next_chores_ns, next_symbol_sweep_ns;

    struct side_gap side_gap;
    uint64_t lost_notes, missed_wakeups; /* as far as they have been put in a gap */
    uint64_t other_misses;
    bool needs_snapshot;
    int64_t next_snapshot_ns;
    int64_t sweep_ns; /* what is still doubted by then has gone; INT64_MAX if nothing is */
};

static int64_t now_ns(const struct live *live)
{
    return monotonic_now_ns() - live->batch.shift_ns;
}

static void on_note(void *self, struct note *note)
{
    struct live *live = self;
    if (note->kind == NOTE_CGROUP)
        live_cgroups_learn(&live->decoder.cgroups, (const struct cgroup_note *)note);
    if (note->kind == NOTE_SNAPSHOT && live->starting)
        note->time_ns = (uint64_t)live->start_ns;
}

static bool take_snapshot(struct live *live)
{
    int fd = stream_probe_snapshot(live->probe);
    if (fd < 0)
        return false;
    char steps[SNAPSHOT_STEP_THREADS];
    ssize_t size;
    do {
        note_queue_collect(live->notes, on_note, live);
        size = read(fd, steps, sizeof steps);
    } while (size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN)));
    close(fd);
    note_queue_collect(live->notes, on_note, live);
    return size == 0;
}

static void set_epoch(struct live *live, uint64_t epoch)
{
    __atomic_store_n(&live->probe->control->epoch, epoch, __ATOMIC_SEQ_CST);
}

/* A gap can hide births, deaths and changes, so everything is described again. */
static void recover(struct live *live)
{
    live_threads_doubt(&live->decoder.threads);
    live_cgroups_doubt(&live->decoder.cgroups);
    set_epoch(live, live->probe->control->epoch + 1);
    live->sweep_ns = take_snapshot(live) ? now_ns(live) : INT64_MAX;
    live->needs_snapshot = live->lanes.met_gap = false;
    live->next_snapshot_ns = now_ns(live) + CHORES_NS;
}

/* These may have changed a wait, so they make a gap. Call it before the horizon moves. */
static void look_for_side_gap(struct live *live)
{
    struct stream_control *control = live->probe->control;
    uint64_t lost = __atomic_load_n(&control->lost_notes, __ATOMIC_ACQUIRE) - live->lost_notes;
    uint64_t missed = stream_probe_missed_wakeups(live->probe);
    missed = missed > live->missed_wakeups ? missed - live->missed_wakeups : 0;
    if (!lost && !missed)
        return;
    int64_t start_ns =
        (int64_t)__atomic_exchange_n(&control->first_lost_note_ns, 0, __ATOMIC_ACQ_REL);
    if (missed || !start_ns)
        start_ns = live->horizon_ns;
    struct side_gap *gap = &live->side_gap;
    gap->start_ns = gap->count ? MIN(gap->start_ns, start_ns) : start_ns;
    gap->until_ns = now_ns(live);
    gap->count += lost + missed;
    live->lost_notes += lost;
    live->missed_wakeups += missed;
    live->needs_snapshot = true;
    live->sweep_ns = INT64_MAX;
}

/* These can only have hidden a name or a stack. */
static void count_harmless_losses(struct live *live)
{
    uint64_t misses = stream_probe_other_misses(live->probe) +
                      __atomic_load_n(&live->probe->control->lost_names, __ATOMIC_RELAXED);
    if (misses > live->other_misses) {
        live->other_misses = misses;
        live->needs_snapshot = true;
    }
    uint64_t stacks = __atomic_load_n(&live->probe->control->lost_stacks, __ATOMIC_RELAXED);
    live->source.facts.unplaced_lost_events = live->other_misses + stacks;
    if (stacks)
        facts_note(&live->source.facts,
                   "some events have no stack: stacks came faster than they could be resolved");
}

static void wait_for_events(struct live *live)
{
    if (live->end_ns == INT64_MAX) {
        int64_t round_ns = live->decoder.stacks ? STACK_ROUND_NS : ROUND_NS;
        round_ns = MIN(round_ns, MAX(live->horizon_ns - live->start_ns, FIRST_ROUND_NS));
        if (!live->starting)
            span_sleep(live->span, note_queue_bell(live->notes), monotonic_now_ns() + round_ns);
        if (!span_is_over(live->span))
            return;
        /* It finds groups that were throttled as a thread woke, which no switch has shown yet. */
        take_snapshot(live);
        live->end_ns = now_ns(live);
    }
    nanosleep(&(struct timespec){.tv_nsec = VISIBLE_AFTER_NS}, NULL);
}

static void begin_round(struct live *live)
{
    wait_for_events(live);
    live->starting = false;
    if (now_ns(live) >= live->next_chores_ns || live->end_ns != INT64_MAX) {
        live->next_chores_ns = now_ns(live) + CHORES_NS;
        cpu_watch_look(&live->cpus, live->probe, now_ns(live), &live->source.facts);
        count_harmless_losses(live);
    }
    if (live->decoder.stacks && now_ns(live) >= live->next_symbol_sweep_ns) {
        live->next_symbol_sweep_ns = now_ns(live) + KEEP_SYMBOLS_NS;
        symbols_drop_unused(live->decoder.threads.symbols);
    }
    if ((live->needs_snapshot || live->lanes.met_gap) && now_ns(live) >= live->next_snapshot_ns)
        recover(live);

    int64_t present_ns = now_ns(live);
    int64_t settled_ns = lanes_settled_ns(&live->lanes, present_ns - VISIBLE_AFTER_NS);
    if (!note_queue_collect(live->notes, on_note, live))
        settled_ns = live->horizon_ns;
    note_queue_sort(live->notes);
    look_for_side_gap(live);
    lanes_refresh(&live->lanes, present_ns);
    settled_ns = MAX(settled_ns, present_ns - MOST_HOLD_NS);
    live->horizon_ns = MIN(MAX(live->horizon_ns, settled_ns), live->end_ns);
    live->in_round = true;
}

/* False if the batch filled up first. */
static bool sweep(struct live *live, const struct event *full)
{
    struct decoder *decoder = &live->decoder;
    live_threads_remove_doubted(&decoder->threads);
    for (uint64_t id; (id = live_cgroups_doubted(&decoder->cgroups)) != NO_CGROUP;) {
        if (live->batch.next >= full)
            return false;
        live_cgroups_remove(&decoder->cgroups, id, &live->batch);
    }
    live->sweep_ns = INT64_MAX;
    return true;
}

/* A CPU's last switch is never traced, so without a gap its last thread would seem to run on. */
static bool report_departures(struct live *live, const struct event *full)
{
    while (live->cpus.departed.count && live->batch.next < full) {
        unsigned cpu = live->cpus.departed.items[--live->cpus.departed.count];
        decode_gap(&live->decoder, cpu, 0, live->batch.time_ns, &live->batch);
        live->needs_snapshot = true;
    }
    return !live->cpus.departed.count;
}

/* Hands out what is before the horizon. False if the batch filled up first. */
static bool decode_round(struct live *live, const struct event *full)
{
    struct batch *batch = &live->batch;
    for (;;) {
        const struct note *note = note_queue_first(live->notes);
        int64_t note_ns = note ? (int64_t)note->time_ns : INT64_MAX;
        int64_t gap_ns = live->side_gap.count ? live->side_gap.start_ns : INT64_MAX;
        /* A note goes before the record of the hook that sent it, which has the same time. */
        int64_t next_ns = MIN(MIN(note_ns, gap_ns), live->horizon_ns);
        if (!lanes_decode(&live->lanes, next_ns, &live->decoder, batch, full) ||
            batch->next >= full)
            return false;
        batch_advance(batch, next_ns);
        if (next_ns == live->horizon_ns)
            return (live->sweep_ns >= live->horizon_ns || sweep(live, full)) &&
                   report_departures(live, full);
        if (next_ns == gap_ns) {
            decode_gap(&live->decoder, 0, live->side_gap.count,
                       live->side_gap.until_ns + batch->shift_ns, batch);
            live->side_gap.count = 0;
        } else {
            decode_note(&live->decoder, note, batch);
            note_queue_pop(live->notes);
        }
    }
}

static void finish(struct live *live)
{
    set_epoch(live, 0);
    live->source.facts.unplaced_lost_events +=
        lanes_unreported_losses(&live->lanes) + live->side_gap.count;
    priority_restore(&live->priority);
}

static ssize_t live_read(struct source *source, struct event *events, struct error *error)
{
    (void)error;
    struct live *live = (struct live *)source;
    live_cgroups_next_batch(&live->decoder.cgroups);
    live->batch.next = events;
    if (!live->in_round) {
        if (live->horizon_ns == live->end_ns)
            return 0;
        if (live->starting)
            batch_add(&live->batch, EVENT_CLOCK, 0, ID_UNKNOWN);
        begin_round(live);
    }
    if (decode_round(live, events + EVENT_BATCH - MOST_EVENTS_AT_ONCE)) {
        batch_add(&live->batch, EVENT_CLOCK, 0, ID_UNKNOWN);
        lanes_release(&live->lanes);
        live->in_round = false;
        if (live->horizon_ns == live->end_ns)
            finish(live);
    }
    return live->batch.next - events;
}

static void live_close(struct source *source)
{
    struct live *live = (struct live *)source;
    priority_restore(&live->priority);
    cgroup_filter_restore(&live->cgroup_filter);
    note_queue_free(live->notes);
    stream_probe_free(live->probe);
    span_free(live->span);
    lanes_free(&live->lanes);
    free(live->cpus.departed.items);
    symbols_free(live->decoder.threads.symbols);
    decoder_free(&live->decoder);
    facts_free(&source->facts);
    free(live);
}

static void describe_run(struct live *live)
{
    struct trace_facts *facts = &live->source.facts;
    machine_describe_kernel(facts);
    machine_describe_cpus(facts, &live->cpus.online, live->probe->setup.cpu_count);
    facts->observes_throttling = facts->observes_migrations = true;
    facts->observes_irqs = live->probe->traces_irqs;
    facts->cgroup_v1 = live->probe->setup.cgroup_v1;
    facts->recorder_pid = getpid();
}

/* A container may see only a part of the hierarchy, in which the host's paths mean nothing. */
static void describe_mount(struct trace_facts *facts, const struct cgroup_mount *mount)
{
    size_t size = strlen(mount->directory) + 1;
    if (strcmp(mount->root, "/") == 0 && size <= sizeof facts->cgroup_mount)
        memcpy(facts->cgroup_mount, mount->directory, size);
}

static void prepare_decoder(struct live *live)
{
    const struct stream_setup *setup = &live->probe->setup;
    struct decoder *decoder = &live->decoder;
    decoder->cgroups.v1 = setup->cgroup_v1;
    decoder->threads = (struct live_threads){
        .cgroups = &decoder->cgroups,
        .online_cpus = &live->cpus.online,
        .mask_words = setup->mask_words,
        .our_namespace = machine_pid_namespace(),
        .translates = loader_pid_namespace() != 0,
    };
    if (setup->stacks) {
        decoder->stacks = xcalloc(setup->cpu_count, sizeof *decoder->stacks);
        decoder->threads.symbols = symbols_new(&live->source.facts, NULL);
        symbols_set_live(decoder->threads.symbols);
        /* The kernel's names take a while to read, which is better done before events pile up. */
        uint64_t address = UINT64_MAX;
        symbols_stack(decoder->threads.symbols,
                      &(struct raw_stack){.kernel = &address, .kernel_depth = 1});
    }
}

static bool start(struct live *live, const struct live_options *options, struct error *error)
{
    if (!live_available(error) ||
        (options->selection && !targets_exist(options->selection, &options->span, error)))
        return false;
    struct cgroup_mount mount = {0};
    machine_online_cpus(&live->cpus.online);
    struct probe_plan plan = {options->wants, &live->cpus.online, cgroupfs_find(&mount) && mount.v1,
                              options->verbose};
    struct stream_probe *probe = live->probe = stream_probe_attach(&plan, error);
    if (!probe || !(live->notes = note_queue_new(probe->notes_fd, probe->setup.ring_bytes, error)))
        return false;
    lanes_init(&live->lanes, probe->lanes, probe->lane_count, probe->setup.cpu_count,
               probe->records);
    describe_run(live);
    describe_mount(&live->source.facts, &mount);
    prepare_decoder(live);
#ifdef __GLIBC__
    /* Reading the kernel's types and names has left megabytes free in the heap. */
    malloc_trim(0);
#endif

    priority_raise(&live->priority);
    live->batch.shift_ns = loader_clock_offset_ns();
    live->horizon_ns = live->start_ns = now_ns(live);
    batch_advance(&live->batch, live->start_ns);
    set_epoch(live, 1);
    /* A switch tells the probe how the run queues' clock relates to ours. */
    nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
    if (!take_snapshot(live))
        return fail_errno(error, "cannot list the threads through BPF");
    if (!cgroup_filter_translate(&live->cgroup_filter, options, &live->decoder.cgroups, error))
        return false;

    priority_restore(&live->priority);
    if (!(live->span = span_start(&options->span, error)))
        return false;
    priority_raise(&live->priority);
    live->source.facts.command_pid = span_command_pid(live->span);
    return true;
}

struct source *live_open(const struct live_options *options, struct error *error)
{
    struct live *live = xcalloc(1, sizeof *live);
    live->source.read = live_read;
    live->source.close = live_close;
    facts_init(&live->source.facts, "live");
    live->end_ns = live->sweep_ns = INT64_MAX;
    live->starting = true;
    if (start(live, options, error))
        return &live->source;
    live_close(&live->source);
    return NULL;
}

int live_command_status(const struct source *source)
{
    return span_finish(((const struct live *)source)->span);
}
