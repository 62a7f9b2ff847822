/* The perf.data source: scans ahead, merges behind, and turns each record into events. */

#include <inttypes.h>
#include <unistd.h>

#include "source/format.h"
#include "source/open_symbols.h"
#include "source/perf/samples.h"
#include "source/perf/scan.h"
#include "source/perf/tasks.h"
#include "symbols/regular_file.h"

#define MAGIC_SIZE 8

struct perf_source {
    struct source source;
    struct input *folder_input; /* the `data` file of a folder */
    struct perf_header header;
    struct order order;
    struct scan *scan;
    struct perf_tasks tasks;
    int64_t now_ns;
    uint64_t late;
    struct survey survey;
};

static bool has_magic(const uint8_t *head, size_t size, const char *magic)
{
    return size >= MAGIC_SIZE && memcmp(head, magic, MAGIC_SIZE) == 0;
}

static bool perf_recognises(const uint8_t *head, size_t size)
{
    return has_magic(head, size, "PERFILE2") || has_magic(head, size, "2ELIFREP") ||
           has_magic(head, size, "PERFFILE");
}

/* Holds an event to the order of time. A sample that comes too late for that leaves a gap. */
static inline void place(struct perf_source *perf, struct event *event)
{
    if (likely(event->time_ns >= perf->now_ns)) {
        perf->now_ns = event->time_ns;
    } else if (event->type == EVENT_LOST) {
        *event = gap_event(event->cpu, perf->now_ns, event->lost.until_ns, event->lost.count);
    } else if (event->type == EVENT_CLOCK) {
        event->time_ns = perf->now_ns;
    } else {
        perf->late++;
        *event = gap_event(event->cpu, perf->now_ns, perf->now_ns, 1);
    }
}

static inline void take_sample(struct perf_source *perf, const struct run *run, struct event *event)
{
    struct sample_task task;
    if (unlikely(!sample_decode(run->attr, run->at, event, &task))) {
        perf->survey.unreadable++;
    } else {
        if (perf->tasks.in_namespace) {
            perf_tasks_pair(&perf->tasks, task.tid, task.host_tid);
            event_set_current_pid(event, ID_UNKNOWN);
        }
        if (perf->header.symbols && (run->attr->sample_type & SAMPLE_CALLCHAIN) &&
            event_stack(event)) {
            struct sample_parts parts = sample_parts(run->attr, run->at);
            *event_stack(event) = perf_tasks_stack(&perf->tasks, task.pid, &parts);
        }
    }
    place(perf, event);
}

static size_t take_task_record(struct perf_source *perf, const uint8_t *record, int64_t time_ns,
                               struct event *events)
{
    size_t count = perf_tasks_translate(&perf->tasks, record, events);
    /* perf follows forks for longer than it samples, and only the samples make the trace's span. */
    if (count && events[0].type < EVENT_FIRST_DESCRIPTION)
        perf->now_ns = MAX(perf->now_ns, MIN(time_ns, perf->survey.newest_ns));
    for (size_t i = 0; i < count; i++)
        events[i].time_ns = perf->now_ns;
    return count;
}

/* Takes the first run's decoded records for as long as it stays first. */
static inline struct event *take_decoded(struct perf_source *perf, struct run *run,
                                         struct event *event, const struct event *last_event)
{
    int64_t lead_ends_ns = order_lead_ends_ns(&perf->order);
    const union decoded *next = run->next, *last = run->last;
    do {
        if (unlikely(next->event.type == DECODED_COPY)) {
            event += take_task_record(perf, next->copy.record, next->copy.time_ns, event);
            free(next->copy.record);
        } else {
            *event = next->event;
            place(perf, event++);
        }
        next++;
    } while (next <= last && event <= last_event && next->event.time_ns < lead_ends_ns);
    order_skip_to(&perf->order, run, next);
    return event;
}

static size_t merge_records(struct perf_source *perf, struct event *batch)
{
    struct event *event = batch, *last_event = batch + EVENT_BATCH - MOST_EVENTS_PER_RECORD;
    for (const struct merge_head *first;
         event <= last_event && (first = order_first(&perf->order));) {
        struct run *run = first->run;
        if (run->next) {
            event = take_decoded(perf, run, event, last_event);
            continue;
        }
        if (likely(run->attr))
            take_sample(perf, run, event++);
        else
            event += take_task_record(perf, run->at, first->time_ns, event);
        order_step(&perf->order, run);
    }
    return (size_t)(event - batch);
}

static bool scan_ahead(struct perf_source *perf, struct error *error)
{
    struct order *order = &perf->order;
    if (order_run_count(order) <= RUN_LIMIT)
        return scan_more(perf->scan, error);
    /* Give up waiting for the earliest records. Any that then come too late become gaps. */
    const struct merge_head *merging = merge_first(&order->merging);
    const struct merge_head *waiting = merge_first(&order->waiting);
    order->horizon_ns =
        1 + MIN(merging ? merging->time_ns : TIME_MAX, waiting ? waiting->time_ns : TIME_MAX);
    return true;
}

static void report_faults(struct perf_source *perf)
{
    struct trace_facts *facts = &perf->source.facts;
    if (perf->late)
        facts_note(facts,
                   "%" PRIu64 " samples lie too far out of time order to be used, and count as "
                   "lost",
                   perf->late);
    if (perf->survey.unreadable)
        facts_note(facts, "%" PRIu64 " samples are damaged, and were left out",
                   perf->survey.unreadable);
    if (perf->order.read_failed)
        facts_note(facts, "the file changed while it was being read, so some records are missing");
    facts->truncated |= perf->survey.unreadable || perf->order.read_failed;
}

static ssize_t perf_read(struct source *source, struct event *batch, struct error *error)
{
    struct perf_source *perf = (struct perf_source *)source;
    for (;;) {
        size_t count = merge_records(perf, batch);
        if (count)
            return (ssize_t)count;
        if (scan_ended(perf->scan)) {
            report_faults(perf);
            return 0;
        }
        if (!scan_ahead(perf, error))
            return -1;
    }
}

static void perf_close(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    scan_free(perf->scan);
    survey_free(&perf->survey);
    order_free(&perf->order);
    perf_tasks_free(&perf->tasks);
    symbols_free(perf->header.symbols);
    perf_header_free(&perf->header);
    input_close(perf->folder_input);
    facts_free(&source->facts);
    free(perf);
}

static bool start_scan(struct perf_source *perf, struct input *input, const char *folder,
                       struct error *error)
{
    const uint8_t *head;
    size_t size = input_peek(input, PERF_PIPE_HEADER_SIZE, &head);
    if (has_magic(head, size, "2ELIFREP"))
        return fail(error, "its byte order is big-endian, which cannot be read; convert it with "
                           "`perf script` and read that");
    if (has_magic(head, size, "PERFFILE"))
        return fail(error, "it is in perf's first file format, from before Linux 3.4; convert it "
                           "with `perf script` and read that");
    if (size < PERF_PIPE_HEADER_SIZE || !has_magic(head, size, "PERFILE2"))
        return fail(error, "its perf.data header is cut short or damaged");
    if (load_u64(head + MAGIC_SIZE) == PERF_PIPE_HEADER_SIZE && !folder) {
        input_consume(input, PERF_PIPE_HEADER_SIZE);
        perf->scan = scan_new(&perf->survey, input, PERF_PIPE_HEADER_SIZE, SCAN_TO_END, NULL);
        return true;
    }
    struct perf_header *header = &perf->header;
    if (!input_make_seekable(input, error) || !perf_header_read_file(header, input, error))
        return false;
    if (header->is_directory && !folder)
        return fail(error, "it is one file of a `perf record --threads` folder: name the folder");
    header->is_directory = folder != NULL;
    if (input_damage(input)) {
        header->facts->truncated = true;
        facts_note(header->facts, "%s", input_damage(input));
    }
    perf->scan = scan_new(&perf->survey, input, header->data_offset, header->data_size, folder);
    return true;
}

static bool start_folder(struct perf_source *perf, const char *folder, struct error *error)
{
    char *path = xformat("%s/data", folder);
    int fd = open_regular_file(path, NULL);
    if (fd >= 0) {
        close(fd);
        perf->folder_input = input_open(path, error);
    } else {
        fail(error, "it is a folder, and not one that `perf record --threads` wrote: it has no "
                    "readable file named data");
    }
    free(path);
    return perf->folder_input && start_scan(perf, perf->folder_input, folder, error);
}

/* By its first samples, a recording has described itself. */
static bool read_description(struct perf_source *perf, struct error *error)
{
    struct survey *survey = &perf->survey;
    while (!perf->order.horizon_ns && !(perf->header.has_formats && survey_knows_ids(survey)))
        if (!scan_ahead(perf, error))
            return false;
    perf->tasks.in_namespace = survey->other_ids > survey->same_ids;
    if (perf->tasks.in_namespace)
        facts_note(&perf->source.facts,
                   "it was recorded inside a pid namespace: thread ids are the host's, and "
                   "process ids are not known");
    survey->may_decode = !perf->tasks.in_namespace && !perf->header.symbols && !survey->backward;
    return perf_header_finish(&perf->header, error);
}

/* The trace's start is known only once every CPU has had its turn. */
static bool find_start(struct perf_source *perf, struct error *error)
{
    while (!perf->order.horizon_ns)
        if (!scan_ahead(perf, error))
            return false;
    if (perf->source.facts.some_cpus_missing)
        survey_add_seen_cpus(&perf->survey, &perf->source.facts.recorded_cpus);
    perf->now_ns = perf->survey.oldest_ns;
    if (perf->now_ns)
        order_add_event(&perf->order, clock_event(perf->now_ns));
    return true;
}

static struct source *perf_open(struct input *input, const struct read_options *options,
                                struct error *error)
{
    struct perf_source *perf = xcalloc(1, sizeof *perf);
    struct source *source = &perf->source;
    source->read = perf_read;
    source->close = perf_close;
    facts_init(&source->facts, "perf.data");
    perf->header.facts = &source->facts;
    perf->header.tracing.tracepoints.wants = options->wants;
    perf->order.attrs = &perf->header.attrs;
    perf->order.wants_mappings = options->wants & WANT_STACKS;
    perf->survey.header = &perf->header;
    perf->survey.order = &perf->order;
    perf->tasks.header = &perf->header;

    bool ok = !(options->wants & WANT_STACKS) ||
              (perf->header.symbols = open_symbols(&source->facts, options, error));
    ok = ok && (input_is_directory(input) ? start_folder(perf, input_path(input), error)
                                          : start_scan(perf, input, NULL, error));
    if (ok && read_description(perf, error) && find_start(perf, error))
        return source;
    perf_close(source);
    return NULL;
}

const struct format perf_format = {perf_recognises, perf_open};
