#include "source/perfetto/scan.h"

#include <inttypes.h>
#include <stdio.h>

#include "source/decompress.h"
#include "source/perfetto/config.h"
#include "source/perfetto/player.h"

#define PACKET_LIMIT_MIB 64
#define MOST_HEADER_BYTES 20
#define MOST_NESTING 2
#define SHIFT_SAMPLE_BATCHES 64

_Static_assert(INPUT_SLACK >= WIRE_SLACK, "the wire is read in place");

struct extent scan_keep(struct scan *scan, struct wire bytes)
{
    uint32_t size = (uint32_t)wire_size(bytes);
    if (scan->packet)
        return (struct extent){scan->packet_offset + (uint64_t)(bytes.at - scan->packet), size,
                               false};
    return (struct extent){stash_append(&scan->score->stash, bytes.at, size), size, true};
}

static void keep_first(struct clock_readings *kept, int64_t boot_ns, int64_t other_ns)
{
    if (kept->boot_ns == TIME_UNKNOWN && other_ns != TIME_UNKNOWN)
        *kept = (struct clock_readings){boot_ns, other_ns};
}

static void scan_clock_snapshot(struct scan *scan, struct wire message)
{
    int64_t times_ns[BUILTIN_CLOCK_BOOTTIME + 1];
    for (size_t i = 0; i < COUNT_OF(times_ns); i++)
        times_ns[i] = TIME_UNKNOWN;
    for (struct field field; wire_next(&message, &field);) {
        uint64_t id = wire_number(field.bytes, SNAPSHOT_CLOCK_ID, 0);
        if (field.tag == BYTES_TAG(SNAPSHOT_CLOCK) && id < COUNT_OF(times_ns))
            times_ns[id] =
                time_or_unknown(wire_number(field.bytes, SNAPSHOT_CLOCK_TIMESTAMP, UINT64_MAX));
    }
    keep_first(&scan->wall, times_ns[BUILTIN_CLOCK_BOOTTIME], times_ns[BUILTIN_CLOCK_REALTIME]);
    keep_first(&scan->raw, times_ns[BUILTIN_CLOCK_BOOTTIME], times_ns[BUILTIN_CLOCK_MONOTONIC_RAW]);
}

static void scan_system_info(struct trace_facts *facts, struct wire message)
{
    struct wire release = wire_bytes(wire_bytes(message, SYSTEM_UTSNAME), UTSNAME_RELEASE);
    if (release.at)
        snprintf(facts->kernel_release, sizeof facts->kernel_release, "%.*s",
                 (int)wire_size(release), (const char *)release.at);
    uint64_t cpu_count = wire_number(message, SYSTEM_NUM_CPUS, 0);
    if (cpu_count && cpu_count <= CPU_LIMIT)
        facts->cpu_count = (unsigned)cpu_count;
}

static void scan_ftrace_stats(struct scan *scan, struct wire message)
{
    gaps_add_ftrace_stats(scan->gaps, message);
    scan->lacks_migrations |= config_migrations_failed(message);
}

static enum scan_result scan_packets(struct scan *scan, struct input *input, unsigned nesting);

static enum scan_result scan_compressed(struct scan *scan, const struct field *field,
                                        unsigned nesting)
{
    if (nesting == MOST_NESTING) {
        fail(scan->error, "its compressed packets are nested over the limit of %d deep",
             MOST_NESTING);
        return SCAN_REFUSED;
    }
    /* It knows zstd and gzip by their magic numbers, and then is no longer seekable. */
    struct input *input = input_from_memory(field->bytes.at, wire_size(field->bytes));
    if (input_is_seekable(input) && field->value)
        input_inflate_rest(input);
    enum scan_result result = scan_packets(scan, input, nesting + 1);
    /* Each packet has a decompressor of its own, so only a total shows this. */
    scan->expanded_size += input_offset(input);
    input_close(input);
    if (expands_too_far(input_offset(scan->score->input) + wire_size(field->bytes),
                        scan->expanded_size)) {
        fail(scan->error, "its stream of packets %s", decompress_fault(DECOMPRESS_TOO_DENSE));
        return SCAN_REFUSED;
    }
    return result == SCAN_CUT_SHORT ? SCAN_MALFORMED : result;
}

static enum scan_result scan_packet(struct scan *scan, struct wire message, unsigned nesting)
{
    uint64_t sequence = 0, machine = 0, time_ns = UINT64_MAX;
    bool previous_dropped = false;
    struct wire rest = message;
    for (struct field field; wire_next(&rest, &field);) {
        if (field.tag == VARINT_TAG(PACKET_SEQUENCE_ID))
            sequence = field.value;
        else if (field.tag == VARINT_TAG(PACKET_MACHINE_ID))
            machine = field.value;
        else if (field.tag == VARINT_TAG(PACKET_TIMESTAMP))
            time_ns = field.value;
        else if (field.tag == VARINT_TAG(PACKET_PREVIOUS_DROPPED))
            previous_dropped = field.value;
    }
    if (!wire_finished(rest))
        return SCAN_MALFORMED;
    if (machine) {
        scan->skipped_other_machines = true;
        return SCAN_GOOD;
    }
    gaps_add_packet(scan->gaps, (uint32_t)sequence, previous_dropped);
    enum scan_result result = SCAN_GOOD;
    for (struct field field; result == SCAN_GOOD && wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(PACKET_FTRACE_EVENTS))
            result = scan_bundle(scan, field.bytes, (uint32_t)sequence);
        else if (field.tag == BYTES_TAG(PACKET_DEFLATED) || field.tag == BYTES_TAG(PACKET_ZSTD))
            result = scan_compressed(scan, &field, nesting);
        else if (field.tag == BYTES_TAG(PACKET_PROCESS_TREE))
            processes_add_tree(scan->processes, scan_keep(scan, field.bytes),
                               time_or_unknown(time_ns));
        else if (field.tag == BYTES_TAG(PACKET_CLOCK_SNAPSHOT))
            scan_clock_snapshot(scan, field.bytes);
        else if (field.tag == BYTES_TAG(PACKET_SYSTEM_INFO))
            scan_system_info(scan->facts, field.bytes);
        else if (field.tag == BYTES_TAG(PACKET_TRACE_CONFIG))
            config_read(scan->facts, field.bytes);
        else if (field.tag == BYTES_TAG(PACKET_FTRACE_STATS))
            scan_ftrace_stats(scan, field.bytes);
        else if (field.tag == BYTES_TAG(PACKET_TRACE_STATS))
            gaps_add_trace_stats(scan->gaps, field.bytes);
    }
    return result;
}

/* After damage, the input is left at the start of the packet that has it. */
static enum scan_result scan_packets(struct scan *scan, struct input *input, unsigned nesting)
{
    const uint8_t *start;
    for (size_t at_hand; (at_hand = input_peek(input, MOST_HEADER_BYTES, &start));) {
        const uint8_t *at = start;
        if (*at++ != BYTES_TAG(TRACE_PACKET))
            return SCAN_MALFORMED;
        uint64_t size = wire_varint(&at);
        size_t header_size = (size_t)(at - start);
        if (header_size > at_hand ||
            (input_is_seekable(input) && size > input_size(input) - input_offset(input)))
            return SCAN_CUT_SHORT;
        if (size > (uint64_t)PACKET_LIMIT_MIB << 20) {
            fail(scan->error, "it has a packet of %" PRIu64 " bytes, over the limit of %d MiB",
                 size, PACKET_LIMIT_MIB);
            return SCAN_REFUSED;
        }
        size_t whole_size = header_size + (size_t)size;
        if (input_peek(input, whole_size, &start) < whole_size)
            return SCAN_CUT_SHORT;
        scan->packet = !nesting && input_is_seekable(input) ? start : NULL;
        scan->packet_offset = input_offset(input);
        enum scan_result result =
            scan_packet(scan, (struct wire){start + header_size, start + whole_size}, nesting);
        if (scan->score->stash.file.failed)
            return SCAN_REFUSED;
        if (result != SCAN_GOOD)
            return result;
        input_consume(input, whole_size);
    }
    return input_damage(input) ? SCAN_CUT_SHORT : SCAN_GOOD;
}

/* False if there is nothing to report on. */
static bool report_damage(struct scan *scan, enum scan_result result)
{
    struct input *input = scan->score->input;
    const char *cause = input_damage(input)        ? input_damage(input)
                        : result == SCAN_CUT_SHORT ? "the trace is cut short"
                                                   : "the trace is damaged";
    if (scan->score->first_ns == TIME_UNKNOWN)
        return fail(scan->error, "%s in the packet at byte %" PRIu64 ", before any ftrace event",
                    cause, input_offset(input));
    scan->facts->truncated = true;
    facts_note(scan->facts, "%s in the packet at byte %" PRIu64 "; what comes before it was read",
               cause, input_offset(input));
    return true;
}

/* Events keep ftrace's clock. Returns what to add to a boot time, which all else is given in. */
static int64_t settle_clocks(struct scan *scan)
{
    static const char *const names[] = {"boot", "", "global", "local", "mono_raw"};
    struct trace_facts *facts = scan->facts;
    if (scan->ftrace_clock < COUNT_OF(names))
        snprintf(facts->clock, sizeof facts->clock, "%s", names[scan->ftrace_clock]);
    struct clock_readings pair = scan->ftrace_clock == FTRACE_CLOCK_BOOT
                                     ? (struct clock_readings){0}
                                 : scan->ftrace_clock == FTRACE_CLOCK_MONO_RAW ? scan->raw
                                                                               : scan->ftrace;
    if (pair.boot_ns == TIME_UNKNOWN || pair.other_ns == TIME_UNKNOWN)
        return 0;
    int64_t boot_to_trace_ns = pair.other_ns - pair.boot_ns;
    facts->has_wall_clock = scan->wall.boot_ns != TIME_UNKNOWN;
    if (facts->has_wall_clock)
        facts->wall_offset_ns = scan->wall.other_ns - scan->wall.boot_ns - boot_to_trace_ns;
    return boot_to_trace_ns;
}

/* The idle task is always runnable, so if it seems to sleep, the states are shifted. */
static bool idle_task_sleeps(struct score *score)
{
    struct cpu_mask idle = {0};
    struct event *batch = xcalloc(EVENT_BATCH, sizeof *batch);
    struct player *player = player_new(score);
    struct error error;
    long sleeps_over_runs = 0;
    for (int i = 0; i < SHIFT_SAMPLE_BATCHES; i++) {
        ssize_t count = player_read(player, batch, &error);
        for (const struct event *event = batch; count-- > 0; event++) {
            if (event->type != EVENT_SWITCH)
                continue;
            if (event->tid == IDLE_TID || cpu_mask_has(&idle, event->cpu))
                sleeps_over_runs += event->switched.prev_state == 'S' ? 1 : -1;
            idle.words[event->cpu / 64] &= ~(UINT64_C(1) << event->cpu % 64);
            if (event->switched.next_tid == IDLE_TID)
                cpu_mask_add(&idle, event->cpu);
        }
    }
    player_free(player);
    free(batch);
    return sleeps_over_runs > 0;
}

static void settle_states(struct score *score, struct trace_facts *facts)
{
    states_init(&score->decoding.states, facts->kernel_release);
    if (states_may_be_shifted(facts->kernel_release) && idle_task_sleeps(score)) {
        states_shift(&score->decoding.states);
        facts_note(facts,
                   "this kernel reports task states one bit too high; that is corrected, "
                   "but R+ then looks like I, so waits after a kernel preemption are missed");
    }
}

static bool finish_score(struct scan *scan, enum scan_result result)
{
    struct score *score = scan->score;
    if (result == SCAN_REFUSED || (result != SCAN_GOOD && !report_damage(scan, result)))
        return false;
    if (scan->skipped_other_machines)
        facts_note(scan->facts, "the trace covers several machines; only its host was read");
    if (score->first_ns == TIME_UNKNOWN) {
        facts_note(scan->facts, "this Perfetto trace has no ftrace events: record with the "
                                "linux.ftrace data source and sched/sched_switch");
        return true;
    }
    settle_states(score, scan->facts);
    /* A cue at a time comes before the events of that time, so this one has to be a step early. */
    score_add(score, (struct cue){.time_ns = score->first_ns - 1, .kind = CUE_CLOCK});
    score_add(score, (struct cue){.time_ns = score->last_ns + 1, .kind = CUE_CLOCK});
    int64_t last_gap_end_ns = gaps_place(scan->gaps, scan->facts);
    config_settle(scan->facts);
    scan->facts->observes_migrations &= !scan->lacks_migrations;
    return processes_place(scan->processes, settle_clocks(scan), last_gap_end_ns, scan->error);
}

bool scan_trace(struct score *score, struct trace_facts *facts, struct error *error)
{
    const struct clock_readings none = {TIME_UNKNOWN, TIME_UNKNOWN};
    struct scan scan = {
        .score = score,
        .facts = facts,
        .gaps = gaps_new(score),
        .processes = processes_new(score),
        .error = error,
        .wall = none,
        .raw = none,
        .ftrace = none,
    };
    bool done = finish_score(&scan, scan_packets(&scan, score->input, 0));
    gaps_free(scan.gaps);
    processes_free(scan.processes);
    if (score->stash.file.failed)
        *error = score->stash.file.error;
    return done && !score->stash.file.failed;
}
