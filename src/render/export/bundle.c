#include "render/export/bundle.h"

#include "render/export/ftrace_message.h"
#include "render/export/protobuf.h"

#define LONGEST_ROW (6 * (size_t)LONGEST_VARINT + 2 + sizeof(struct comm))
#define FEWEST_NAME_SLOTS 8

/* Numbers a bundle's names, while writing each new one to the table. */
struct name_numbers {
    size_t mask, count;
    uint16_t slots[2 * MOST_COMPACT_ROWS]; /* a number plus one */
    const struct comm *names[MOST_COMPACT_ROWS];
};

static uint8_t *number_names(uint8_t *at, struct name_numbers *table,
                             const struct compact_rows *rows, uint16_t *numbers)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct comm *comm = &rows->items[i].comm;
        uint64_t mixed = load_u64(comm->text) * 31 + load_u64(comm->text + 8);
        size_t slot = (size_t)((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U >> 48) & table->mask;
        while (table->slots[slot] &&
               memcmp(table->names[table->slots[slot] - 1], comm, sizeof *comm) != 0)
            slot = (slot + 1) & table->mask;
        if (!table->slots[slot]) {
            table->names[table->count++] = comm;
            table->slots[slot] = (uint16_t)table->count;
            at = put_text(at, COMPACT_INTERN_TABLE, comm->text);
        }
        numbers[i] = (uint16_t)(table->slots[slot] - 1);
    }
    return at;
}

struct column_fields {
    unsigned time, tid, prio, state_or_target_cpu, name;
};

static uint8_t *put_columns(uint8_t *at, struct name_numbers *table,
                            const struct compact_rows *rows, struct column_fields fields)
{
    const struct compact_row *first = rows->items, *row;
    const size_t count = rows->count;
    if (!count)
        return at;
    uint16_t numbers[MOST_COMPACT_ROWS];
    uint8_t *start = begin_message(number_names(at, table, rows, numbers), fields.name);
    at = start;
    for (size_t i = 0; i < count; i++)
        at = put_uneven_varint(at, numbers[i]);

    start = begin_message(end_message(start, at), fields.time);
    at = put_varint(start, (uint64_t)first->time_ns);
    for (row = first + 1; row < first + count; row++)
        at = put_uneven_varint(at, (uint64_t)(row->time_ns - row[-1].time_ns));

    at = start = begin_message(end_message(start, at), fields.tid);
    for (row = first; row < first + count; row++)
        at = put_uneven_varint(at, (uint64_t)row->tid);

    at = start = begin_message(end_message(start, at), fields.prio);
    for (row = first; row < first + count; row++)
        at = put_varint(at, (uint64_t)row->prio);

    at = start = begin_message(end_message(start, at), fields.state_or_target_cpu);
    for (row = first; row < first + count; row++)
        at = put_uneven_varint(at, row->state_or_target_cpu);
    return end_message(start, at);
}

static uint8_t *put_compact(uint8_t *at, const struct bundle *bundle, size_t row_count)
{
    struct name_numbers table;
    size_t slots = FEWEST_NAME_SLOTS;
    while (slots < 2 * row_count)
        slots *= 2;
    memset(table.slots, 0, slots * sizeof *table.slots);
    table.mask = slots - 1;
    table.count = 0;

    uint8_t *start = begin_message(at, BUNDLE_COMPACT_SCHED);
    at = put_columns(start, &table, &bundle->switches,
                     (struct column_fields){COMPACT_SWITCH_TIMESTAMP, COMPACT_SWITCH_NEXT_PID,
                                            COMPACT_SWITCH_NEXT_PRIO, COMPACT_SWITCH_PREV_STATE,
                                            COMPACT_SWITCH_NEXT_COMM_INDEX});
    at = put_columns(at, &table, &bundle->wakings,
                     (struct column_fields){COMPACT_WAKING_TIMESTAMP, COMPACT_WAKING_PID,
                                            COMPACT_WAKING_PRIO, COMPACT_WAKING_TARGET_CPU,
                                            COMPACT_WAKING_COMM_INDEX});
    /* Every flag is below 128, and so is its own varint. */
    if (bundle->waking_flags.count)
        at = put_bytes(at, COMPACT_WAKING_COMMON_FLAGS, bundle->waking_flags.items,
                       bundle->waking_flags.count);
    return end_message(start, at);
}

void bundle_write(struct bundle *bundle, unsigned cpu, struct out *out)
{
    size_t row_count = bundle->switches.count + bundle->wakings.count;
    if (!row_count && !bundle->messages.count)
        return;
    size_t size = bundle->messages.count + row_count * LONGEST_ROW + 16 * (size_t)LONGEST_FIELD;
    uint8_t *start = begin_message(begin_packet(out, size), PACKET_FTRACE_EVENTS);
    uint8_t *at = put_number(start, BUNDLE_CPU, cpu);
    if (bundle->messages.count)
        memcpy(at, bundle->messages.items, bundle->messages.count);
    at += bundle->messages.count;
    if (row_count)
        at = put_compact(at, bundle, row_count);
    end_packet(out, SEQUENCE_FTRACE, end_message(start, at));
    bundle->messages.count = bundle->waking_flags.count = 0;
    bundle->switches.count = bundle->wakings.count = 0;
}

void bundle_free(struct bundle *bundle)
{
    free(bundle->messages.items);
    free(bundle->switches.items);
    free(bundle->wakings.items);
    free(bundle->waking_flags.items);
}

void bundle_write_gap_edge(struct out *out, unsigned cpu, int64_t time_ns, bool ends_gap)
{
    uint8_t *start = begin_message(begin_packet(out, LONGEST_FTRACE_MESSAGE), PACKET_FTRACE_EVENTS);
    uint8_t *at = put_number(start, BUNDLE_CPU, cpu);
    if (ends_gap)
        at = put_number(at, BUNDLE_LOST_EVENTS, 1);
    at = put_ftrace_marker(
        at, time_ns, ends_gap ? "events were lost up to here\n" : "events are lost from here\n");
    end_packet(out, SEQUENCE_GAPS, end_message(start, at));
}
