#include "probe/stream/decode.h"

#include "trace/wait_rule.h"

void decoder_free(struct decoder *decoder)
{
    live_threads_free(&decoder->threads);
    live_cgroups_free(&decoder->cgroups);
    idmap_free(&decoder->irq_names, free);
    free(decoder->stacks);
}

static const struct comm *irq_name(const struct decoder *decoder, enum irq_family family,
                                   uint32_t number)
{
    static const struct comm soft[] = {{"HI"},      {"TIMER"},    {"NET_TX"},  {"NET_RX"},
                                       {"BLOCK"},   {"IRQ_POLL"}, {"TASKLET"}, {"SCHED"},
                                       {"HRTIMER"}, {"RCU"}};
    static const struct comm vectors[] = {
        [IRQ_TIMER] = {"local_timer"},
        [IRQ_RESCHEDULE] = {"reschedule"},
        [IRQ_CALL] = {"call_function"},
        [IRQ_WORK] = {"irq_work"},
    };
    if (family == IRQ_LINE)
        return idmap_get(&decoder->irq_names, number);
    if (family == IRQ_SOFT)
        return number < COUNT_OF(soft) ? &soft[number] : NULL;
    return &vectors[family];
}

static void decode_irq(const struct decoder *decoder, enum event_type type, struct record record,
                       unsigned cpu, struct batch *batch)
{
    enum irq_family family = (enum irq_family)record_extra(record);
    struct event *event = batch_add(batch, type, cpu, ID_UNKNOWN);
    event->irq.context = family == IRQ_SOFT ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ;
    event->irq.number = family <= IRQ_SOFT ? (int32_t)record_tid(record) : ID_UNKNOWN;
    const struct comm *name =
        type == EVENT_IRQ_ENTER ? irq_name(decoder, family, record_tid(record)) : NULL;
    if (name) {
        event->flags = EVENT_NAMED;
        event->irq.name = *name;
    }
}

static void decode_migration(const struct decoder *decoder, struct record record, unsigned cpu,
                             struct batch *batch)
{
    struct event *event =
        batch_add(batch, EVENT_MIGRATE, cpu, local_tid(&decoder->threads, record_tid(record)));
    event->migrate.from_cpu = (int16_t)record_other(record);
    event->migrate.to_cpu = (int16_t)record_extra(record);
}

static void decode_boost(const struct decoder *decoder, struct record record, unsigned cpu,
                         struct batch *batch)
{
    struct event *event =
        batch_add(batch, EVENT_BOOST, cpu, local_tid(&decoder->threads, record_tid(record)));
    uint32_t donor = record_other(record);
    event->boost.donor_tid = donor ? local_tid(&decoder->threads, donor) : ID_UNKNOWN;
    event->boost.old_prio = prio_in(record.when >> RECORD_PRIO_SHIFT);
    event->boost.new_prio = prio_in(record_extra(record));
}

void decode_rare_record(struct decoder *decoder, struct record record, unsigned cpu,
                        struct batch *batch)
{
    switch (record_kind(record)) {
    case RECORD_WAKEUP:
        decode_wake(decoder, EVENT_WAKEUP, record, cpu, batch);
        break;
    case RECORD_WAKEUP_NEW:
        decode_wake(decoder, EVENT_WAKEUP_NEW, record, cpu, batch);
        break;
    case RECORD_MIGRATE:
        decode_migration(decoder, record, cpu, batch);
        break;
    case RECORD_BOOST:
        decode_boost(decoder, record, cpu, batch);
        break;
    case RECORD_IRQ_ENTER:
        decode_irq(decoder, EVENT_IRQ_ENTER, record, cpu, batch);
        break;
    case RECORD_IRQ_EXIT:
        decode_irq(decoder, EVENT_IRQ_EXIT, record, cpu, batch);
        break;
    case RECORD_STEAL:
        batch_add(batch, EVENT_STEAL, cpu, ID_UNKNOWN)->steal.stolen_ns =
            (int64_t)(record.what & ~RECORD_LAP);
        break;
    default:
        break;
    }
}

void decode_gap(struct decoder *decoder, unsigned cpu, uint64_t count, int64_t until_ns,
                struct batch *batch)
{
    struct event *event = batch_add(batch, EVENT_LOST, cpu, ID_UNKNOWN);
    event->lost.until_ns = until_ns;
    event->lost.count = count;
    decoder->gap_end_ns = MAX(decoder->gap_end_ns, until_ns);
}

static void decode_presence(const struct decoder *decoder, const struct present_note *note,
                            struct batch *batch)
{
    /* A CPU that is off line has its idle task, but is of no use to anyone. */
    if (note->tid == IDLE_TID && !cpu_mask_has(decoder->threads.online_cpus, note->note.cpu))
        return;
    struct event *event = batch_add(batch, EVENT_PRESENT, note->note.cpu,
                                    local_tid(&decoder->threads, (uint32_t)note->tid));
    /* No wait may span a gap, and yet a starved thread must not vanish behind one. */
    int64_t since_ns = MAX(note->since_ns + batch->shift_ns, decoder->gap_end_ns);
    event->present.since_ns = MIN(since_ns, batch->time_ns);
    event->present.prio = note->prio;
    event->present.running = note->wait_kind == WAIT_NONE;
    event->present.wait_kind = (uint8_t)note->wait_kind;
    event->present.left_state = STATE_UNKNOWN;
    event->present.in_command = false;
}

static void learn_irq_name(struct decoder *decoder, const struct name_note *note)
{
    struct comm *name = xmalloc(sizeof *name);
    *name = comm_from(note->name, sizeof note->name);
    free(idmap_remove(&decoder->irq_names, (uint64_t)note->id));
    idmap_put(&decoder->irq_names, (uint64_t)note->id, name);
}

static void resolve_stack(struct decoder *decoder, const struct stack_note *note, int64_t time_ns)
{
    struct raw_stack stack = {
        .kernel = note->addresses,
        .kernel_depth = note->kernel_depth,
        .user = note->addresses + note->kernel_depth,
        .user_depth = note->user_depth,
        .pid = live_threads_process(&decoder->threads, note->tid),
    };
    decoder->stacks[note->note.cpu] =
        (struct pending_stack){time_ns, symbols_stack(decoder->threads.symbols, &stack)};
}

void decode_note(struct decoder *decoder, const struct note *note, struct batch *batch)
{
    const struct name_note *named = (const struct name_note *)note;
    const struct cgroup_note *cgroup = (const struct cgroup_note *)note;
    switch ((enum note_kind)note->kind) {
    case NOTE_THREAD:
    case NOTE_SNAPSHOT:
    case NOTE_FORK:
    case NOTE_EXEC:
        live_threads_describe(&decoder->threads, (const struct thread_note *)note, batch);
        break;
    case NOTE_EXIT:
        batch_add(batch, EVENT_EXIT, note->cpu, local_tid(&decoder->threads, (uint32_t)named->id));
        break;
    case NOTE_RENAME:
        live_threads_rename(&decoder->threads, named, batch);
        break;
    case NOTE_IRQ_NAME:
        learn_irq_name(decoder, named);
        break;
    case NOTE_PRESENT:
        decode_presence(decoder, (const struct present_note *)note, batch);
        break;
    case NOTE_CGROUP:
        live_cgroups_announce(&decoder->cgroups, cgroup->id, batch);
        break;
    case NOTE_CGROUP_GONE:
        live_cgroups_remove(&decoder->cgroups, cgroup->id, batch);
        break;
    case NOTE_THROTTLE:
        live_cgroups_throttle(&decoder->cgroups, (const struct throttle_note *)note, batch);
        break;
    case NOTE_STACK:
        resolve_stack(decoder, (const struct stack_note *)note, batch->time_ns);
        break;
    case NOTE_BELL:
        break;
    }
}
