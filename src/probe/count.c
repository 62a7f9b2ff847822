#include "probe/count.h"

#include <errno.h>
#include <unistd.h>

#include "probe/count_filter.h"
#include "probe/count_histograms.h"
#include "probe/span.h"
#include "probe/targets.h"

/* Records rest this long, so that they are read in batches and other CPUs' can catch up. */
#define SETTLE_NS (5 * NS_PER_MS)
/* Below this threshold most waits may be reported, and the ring must be larger. */
#define CHATTY_BELOW_NS NS_PER_MS
#define RING_BYTES (1U << 20)
#define CHATTY_RING_BYTES (8U << 20)
#define GROUPED_RING_BYTES (4U << 20)

struct count_probe {
    struct count_bpf *bpf;
    struct ring_buffer *ring;
    struct span *span;
    int64_t clock_offset_ns;
    bool keeps_histograms;
    ARRAY(struct count_record) records; /* read from the ring, and not yet passed on */
    size_t record_limit;                /* ends a read that the kernel keeps feeding */
};

static uint32_t ring_bytes(const struct count_options *options)
{
    if (options->slower_than_ns != TIME_UNKNOWN)
        return options->slower_than_ns < CHATTY_BELOW_NS ? CHATTY_RING_BYTES : RING_BYTES;
    return options->grouping == GROUP_NONE ? (uint32_t)sysconf(_SC_PAGESIZE) : GROUPED_RING_BYTES;
}

static void configure(struct count_probe *probe, const struct count_options *options)
{
    struct count_bpf *bpf = probe->bpf;
    struct count_config *config = &bpf->rodata->config;
    config->slower_than_ns = options->slower_than_ns;
    config->from_wakeup = options->from_wakeup;
    config->wants_waker = options->wants_waker && !probe->keeps_histograms;
    bpf_program__set_autoload(bpf->progs.count_waking, !config->from_wakeup || config->wants_waker);
    bpf_program__set_autoload(bpf->progs.count_wakeup, config->from_wakeup);
    bpf_map__set_max_entries(bpf->maps.records, ring_bytes(options));
    if (config->wants_waker)
        bpf_map__set_max_entries(bpf->maps.wakers, WAKER_SLOTS);
    if (probe->keeps_histograms)
        count_histograms_configure(bpf, options->grouping);
}

static bool load(struct count_probe *probe, const struct loader *loader,
                 const struct count_options *options, struct error *error)
{
    if (!(probe->bpf = count_bpf__open_opts(&loader->open_options)))
        return loader_fail(error, "open");
    if (!loader_study_kernel(loader, probe->bpf->obj, &probe->bpf->rodata->kernel_view, error))
        return false;
    configure(probe, options);
    struct count_filter *filter = count_filter_new(options->selection, probe->bpf, error);
    bool ok = filter && (count_bpf__load(probe->bpf) == 0 || loader_fail(error, "load")) &&
              count_filter_install(filter, probe->bpf, error);
    count_filter_free(filter);
    return ok;
}

static int keep_record(void *self, void *record, size_t size)
{
    struct count_probe *probe = self;
    memcpy(ARRAY_PUSH(probe->records), record, MIN(size, sizeof(struct count_record)));
    return probe->records.count < probe->record_limit ? 0 : -EAGAIN;
}

static void set_counting(struct count_probe *probe, bool counting)
{
    __atomic_store_n(&probe->bpf->bss->control.counting, counting, __ATOMIC_SEQ_CST);
}

static bool attach(struct count_probe *probe, struct error *error)
{
    probe->ring = ring_buffer__new(bpf_map__fd(probe->bpf->maps.records), keep_record, probe, NULL);
    if (!probe->ring || count_bpf__attach(probe->bpf) != 0)
        return loader_fail(error, "attach");
    set_counting(probe, true);
    return true;
}

struct count_probe *count_open(const struct count_options *options, struct error *error)
{
    if (!live_available(error) || !targets_exist(options->selection, &options->span, error))
        return NULL;
    struct count_probe *probe = xcalloc(1, sizeof *probe);
    probe->keeps_histograms = options->slower_than_ns == TIME_UNKNOWN;
    probe->clock_offset_ns = loader_clock_offset_ns();
    struct loader loader;
    loader_begin(&loader, options->verbose);
    bool loaded = load(probe, &loader, options, error);
    loader_end(&loader);
    if (loaded && attach(probe, error) && (probe->span = span_start(&options->span, error)))
        return probe;
    count_close(probe);
    return NULL;
}

void count_close(struct count_probe *probe)
{
    if (!probe)
        return;
    if (probe->ring)
        set_counting(probe, false);
    ring_buffer__free(probe->ring);
    count_bpf__destroy(probe->bpf);
    span_free(probe->span);
    free(probe->records.items);
    free(probe);
}

/* Reads at least all that was in the ring when it began. */
static void read_ring(struct count_probe *probe)
{
    probe->record_limit = probe->records.count + bpf_map__max_entries(probe->bpf->maps.records) /
                                                     sizeof(struct count_record);
    ring_buffer__consume(probe->ring);
}

static struct task_id task_from(const struct probe_task *task)
{
    return (struct task_id){task->tid, task->pid, (int16_t)task->prio, true,
                            comm_from(task->name.text, sizeof task->name.text)};
}

static struct wakeup wakeup_from(const struct probe_waker *waker, int64_t clock_offset_ns)
{
    struct wakeup wakeup = {.time_ns = TIME_UNKNOWN,
                            .current = TASK_UNKNOWN,
                            .cpu = CPU_UNKNOWN,
                            .target_cpu = CPU_UNKNOWN};
    if (waker->woken_host_tid) {
        wakeup.time_ns = waker->time_ns + clock_offset_ns;
        wakeup.current = task_from(&waker->task);
        wakeup.current.prio = PRIO_UNKNOWN;
        wakeup.cpu = (int16_t)waker->cpu;
        wakeup.context = waker->context;
    }
    return wakeup;
}

static void pass_wait(const struct count_probe *probe, const struct count_record *record,
                      const struct count_sink *sink)
{
    struct task_id task = task_from(&record->task);
    int64_t end_ns = record->end_ns + probe->clock_offset_ns;
    sink->wait(sink->self, &(struct wait){
                               .task = &task,
                               .start_ns = end_ns - record->delay_ns,
                               .end_ns = end_ns,
                               .delay_ns = record->delay_ns,
                               .kind = record->kind,
                               .cpu = record->cpu,
                               .prev = task_from(&record->prev),
                               .wakeup = wakeup_from(&record->waker, probe->clock_offset_ns),
                           });
}

static int by_end(const void *left, const void *right)
{
    const struct count_record *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void pass_waits_until(struct count_probe *probe, int64_t until_ns,
                             const struct count_sink *sink)
{
    read_ring(probe);
    ARRAY_SORT(probe->records, by_end);
    size_t kept = 0;
    for (size_t i = 0; i < probe->records.count; i++) {
        const struct count_record *record = &probe->records.items[i];
        if (record->end_ns + probe->clock_offset_ns <= until_ns)
            pass_wait(probe, record, sink);
        else
            probe->records.items[kept++] = *record;
    }
    probe->records.count = kept;
}

static enum count_progress progress_of(struct count_probe *probe)
{
    if (!span_is_over(probe->span))
        return COUNT_RUNNING;
    set_counting(probe, false);
    return COUNT_ENDED;
}

static enum count_progress poll_slow_waits(struct count_probe *probe, int64_t until_ns,
                                           const struct count_sink *sink, struct error *error)
{
    if (!probe->records.count)
        span_sleep(probe->span, ring_buffer__epoll_fd(probe->ring), until_ns);
    int64_t settled_ns = monotonic_now_ns();
    span_sleep(probe->span, -1, settled_ns + SETTLE_NS);
    enum count_progress progress = progress_of(probe);
    if (progress == COUNT_ENDED && !loader_wait_for_hooks(error))
        return COUNT_FAILED;
    pass_waits_until(probe, progress == COUNT_ENDED ? INT64_MAX : settled_ns, sink);
    return progress;
}

/* Returns whether there were any. */
static bool pass_uncounted_waits(struct count_probe *probe, const struct count_sink *sink)
{
    read_ring(probe);
    size_t count = probe->records.count;
    for (size_t i = 0; i < count; i++)
        count_histograms_pass_record(&probe->records.items[i], sink);
    probe->records.count = 0;
    return count > 0;
}

enum count_progress count_poll(struct count_probe *probe, int64_t until_ns,
                               const struct count_sink *sink, struct error *error)
{
    if (!probe->keeps_histograms)
        return poll_slow_waits(probe, until_ns, sink, error);
    span_sleep(probe->span, ring_buffer__epoll_fd(probe->ring), until_ns);
    enum count_progress progress = progress_of(probe);
    /* A record means that the kernel is running out of rows. */
    if (pass_uncounted_waits(probe, sink) && !count_collect(probe, sink, error))
        return COUNT_FAILED;
    return progress;
}

bool count_collect(struct count_probe *probe, const struct count_sink *sink, struct error *error)
{
    if (!count_histograms_take(probe->bpf, sink, error))
        return false;
    pass_uncounted_waits(probe, sink);
    return true;
}

struct count_losses count_losses(struct count_probe *probe)
{
    const volatile struct count_control *control = &probe->bpf->bss->control;
    return (struct count_losses){
        .lost_events = control->lost_records + loader_recursion_misses(probe->bpf->obj),
        .dropped_waits = control->dropped_waits,
    };
}
