#include "source/text/btrace.h"

#include "source/text/btrace_lines.h"

#define MOST_EVENTS_PER_RECORD 8

/* Tids are OpenBSD's, with THREAD_PID_OFFSET as ps and top show them; 0 is none. */
struct cpu {
    int32_t holder_tid, idle_tid;
    int32_t dequeued_tid, forked_tid; /* the latest of each that this CPU did */
    bool holder_heard;                /* some kernels hide the events of btrace's own thread */
    bool holder_requeued;
};

struct btrace {
    struct source source;
    struct btrace_lines sorter;
    struct btrace_record off; /* waits for the incoming thread's on__cpu */
    bool has_off, started, ended;
    int64_t last_ns;
    struct event *out;
    struct cpu cpus[CPU_LIMIT];
};

static struct event *add_event(struct btrace *btrace, enum event_type type,
                               const struct btrace_record *record, int32_t tid)
{
    *btrace->out = (struct event){
        .time_ns = record->time_ns,
        .type = (uint8_t)type,
        .cpu = (uint16_t)record->cpu,
        .tid = tid,
    };
    return btrace->out++;
}

static bool has_idle_name(const struct btrace_record *record)
{
    const char *at = record->comm.text;
    return take(&at, "idle") && is_digit(*at) && !at[strspn(at, "0123456789")];
}

static int32_t our_tid(const struct cpu *cpu, int32_t tid)
{
    return tid == cpu->idle_tid ? IDLE_TID : tid;
}

/* `off` is NULL if the outgoing thread is not known, and `on` if the incoming one has not spoken.
 */
static void add_switch(struct btrace *btrace, const struct btrace_record *off,
                       const struct btrace_record *on)
{
    const struct btrace_record *when = on ? on : off;
    struct cpu *cpu = &btrace->cpus[when->cpu];
    int32_t next_tid = on ? on->tid : off->other_tid;
    /* Any program can take an idle thread's name, but only the idle thread is never queued. */
    if (!cpu->idle_tid && next_tid != cpu->dequeued_tid &&
        (on ? has_idle_name(on) : cpu->dequeued_tid != 0))
        cpu->idle_tid = next_tid;

    struct event *event =
        add_event(btrace, EVENT_SWITCH, when, off ? our_tid(cpu, off->tid) : ID_UNKNOWN);
    event->switched.next_tid = our_tid(cpu, next_tid);
    event->switched.prev_prio = event->switched.next_prio = PRIO_UNKNOWN;
    event->switched.prev_pid = off && event->tid > IDLE_TID ? off->pid : ID_UNKNOWN;
    if (off) {
        event->flags |= EVENT_NAMED;
        event->switched.prev_comm = off->comm;
        event->switched.prev_state = cpu->holder_requeued || event->tid == IDLE_TID ? 'R' : 'S';
    }
    if (on) {
        event->flags |= EVENT_OTHER_NAMED;
        event->switched.next_comm = on->comm;
    }
    cpu->holder_tid = next_tid;
    cpu->holder_heard = on;
    cpu->holder_requeued = false;
}

static void add_gap(struct btrace *btrace, const struct btrace_record *record)
{
    add_event(btrace, EVENT_LOST, record, ID_UNKNOWN)->lost.until_ns = record->time_ns;
}

/* Every line names the running thread, which shows where a switch is missing. */
static void follow_holder(struct btrace *btrace, const struct btrace_record *record)
{
    struct cpu *cpu = &btrace->cpus[record->cpu];
    if (cpu->holder_tid != record->tid) {
        bool hidden_left = record->probe == BTRACE_ON_CPU && !cpu->holder_heard;
        if (cpu->holder_tid && !hidden_left)
            add_gap(btrace, record);
        if (hidden_left)
            add_switch(btrace, NULL, record);
        cpu->holder_tid = record->tid;
        cpu->holder_requeued = false;
        if (!cpu->idle_tid && record->tid != cpu->dequeued_tid && has_idle_name(record))
            cpu->idle_tid = record->tid;
    }
    cpu->holder_heard = true;
}

static void add_enqueue(struct btrace *btrace, const struct btrace_record *record)
{
    struct cpu *cpu = &btrace->cpus[record->cpu];
    if (record->other_tid == record->tid) {
        cpu->holder_requeued = true;
        if (cpu->idle_tid == record->tid)
            cpu->idle_tid = 0;
        return;
    }
    bool is_new = record->other_tid == cpu->forked_tid;
    cpu->forked_tid = 0;
    struct event *event =
        add_event(btrace, is_new ? EVENT_WAKEUP_NEW : EVENT_WAKEUP, record, record->other_tid);
    event->flags = EVENT_OTHER_NAMED;
    event->wake.current_tid = our_tid(cpu, record->tid);
    event->wake.current_pid = event->wake.current_tid == IDLE_TID ? ID_UNKNOWN : record->pid;
    event->wake.current_comm = record->comm;
    event->wake.prio = PRIO_UNKNOWN;
    event->wake.target_cpu = CPU_UNKNOWN;
    add_event(btrace, EVENT_PROCESS, record, record->other_tid)->process.pid = record->other_pid;
}

static void add_fork(struct btrace *btrace, const struct btrace_record *record)
{
    btrace->cpus[record->cpu].forked_tid = record->other_tid;
    struct event *event = add_event(btrace, EVENT_FORK, record, record->other_tid);
    event->flags = EVENT_NAMED;
    event->fork.parent_tid = record->tid;
    event->fork.pid = record->other_pid;
    event->fork.is_thread = record->other_pid == record->pid;
    event->fork.comm = record->comm;
}

/* The scheduler's one lock is held across a switch, so its on__cpu is the very next record. */
static void finish_switch(struct btrace *btrace, const struct btrace_record *next)
{
    const struct btrace_record *off = &btrace->off;
    bool completes = next && next->probe == BTRACE_ON_CPU && next->cpu == off->cpu &&
                     next->tid == off->other_tid;
    if (btrace->has_off)
        add_switch(btrace, off, completes ? next : NULL);
    btrace->has_off = false;
}

static void translate(struct btrace *btrace, const struct btrace_record *record)
{
    struct cpu *cpu = &btrace->cpus[record->cpu];
    if (!btrace->started)
        add_event(btrace, EVENT_CLOCK, record, ID_UNKNOWN);
    btrace->started = true;
    btrace->last_ns = record->time_ns;
    finish_switch(btrace, record);
    if (record->probe == BTRACE_GAP) {
        add_gap(btrace, record);
        return;
    }
    follow_holder(btrace, record);
    switch (record->probe) {
    case BTRACE_ENQUEUE:
        add_enqueue(btrace, record);
        break;
    case BTRACE_DEQUEUE:
        cpu->dequeued_tid = record->other_tid;
        break;
    case BTRACE_OFF_CPU:
        btrace->off = *record;
        btrace->has_off = true;
        break;
    case BTRACE_FORK:
        add_fork(btrace, record);
        break;
    case BTRACE_REMAIN_CPU:
        cpu->holder_requeued = false;
        break;
    default:
        break;
    }
}

static ssize_t read_events(struct source *source, struct event *batch, struct error *error)
{
    struct btrace *btrace = (struct btrace *)source;
    btrace->out = batch;
    while (!btrace->ended && btrace->out - batch <= EVENT_BATCH - MOST_EVENTS_PER_RECORD) {
        struct btrace_record record;
        btrace->ended = !btrace_lines_next(&btrace->sorter, &record);
        if (!btrace->ended) {
            translate(btrace, &record);
        } else if (btrace->started) {
            finish_switch(btrace, NULL);
            add_event(btrace, EVENT_CLOCK, &(struct btrace_record){.time_ns = btrace->last_ns},
                      ID_UNKNOWN);
        } else {
            fail(error, "no scheduler events: no line is complete as sched.bt prints it");
            return -1;
        }
    }
    return btrace->out - batch;
}

static void close_reader(struct source *source)
{
    btrace_lines_free(&((struct btrace *)source)->sorter);
    facts_free(&source->facts);
    free(source);
}

struct source *btrace_open(struct input *input)
{
    struct btrace *btrace = xcalloc(1, sizeof *btrace);
    btrace->source.read = read_events;
    btrace->source.close = close_reader;
    struct trace_facts *facts = &btrace->source.facts;
    facts_init(facts, "btrace");
    strcpy(facts->clock, "realtime");
    facts->has_wall_clock = true;
    btrace_lines_start(&btrace->sorter, input, facts);
    return &btrace->source;
}
