#include "source/swy/writer.h"

#include "source/swy/fields.h"
#include "source/swy/stack_table.h"
#include "source/swy/task_table.h"
#include "trace/source.h"

/* Packing a chunk is one burst of work, so they are small: larger only to spread a long table. */
#define USUAL_EVENTS 32768
#define MOST_EVENTS (4 * USUAL_EVENTS)
#define EVENTS_PER_TASK 32
#define MOST_LISTED_BYTES ((size_t)512 << 10)
#define SHAPE_CACHE_BITS 11
/* What one event can add to a column that is written through a pen, and a word to spare. */
#define MOST_PEN_BYTES 8

_Static_assert(3 * (MOST_EVENTS + EVENT_BATCH) <= SWY_OPS_LIMIT, "an op takes up to three bytes");

struct swy_writer {
    const struct stacks *stacks;
    struct swy_sink sink;
    struct swy_packer packer;
    enum swy_chunk_kind kind;
    struct swy_span span;
    struct wire parts[1 + COLUMN_COUNT], fields;
    struct wire *columns; /* the parts after the first, which lists their sizes */
    size_t event_count;
    bool full;

    int64_t time_ns;
    int cpu;
    int32_t last_tid;
    uint64_t step_bits; /* those that do not yet fill a byte */
    unsigned step_bit_count;

    struct idmap shapes;
    uint16_t shape_cache[1 << SHAPE_CACHE_BITS];
    uint64_t shape_keys[SWY_SHAPE_LIMIT];
    struct stack_table stack_table;
    struct swy_cpu cpus[CPU_LIMIT];
    struct task_table task_table;
};

static void start_chunk(struct swy_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(writer->parts); i++)
        writer->parts[i].count = 0;
    idmap_free(&writer->shapes, NULL);
    memset(writer->shape_cache, 0, sizeof writer->shape_cache);
    writer->shape_keys[0] = UINT64_MAX;
    task_table_clear(&writer->task_table);
    stack_table_free(&writer->stack_table);
    memset(writer->cpus, 0, sizeof writer->cpus);
    writer->span = SWY_NO_SPAN;
    writer->event_count = 0;
    writer->full = false;
    writer->cpu = writer->last_tid = 0;
    writer->step_bits = writer->step_bit_count = 0;
}

struct swy_writer *swy_writer_new(const struct stacks *stacks, struct swy_sink sink)
{
    struct swy_writer *writer = xcalloc(1, sizeof *writer);
    writer->stacks = stacks;
    writer->sink = sink;
    writer->kind = SWY_EVENTS;
    writer->columns = writer->parts + 1;
    start_chunk(writer);
    return writer;
}

void swy_writer_free(struct swy_writer *writer)
{
    if (!writer)
        return;
    start_chunk(writer);
    for (size_t i = 0; i < COUNT_OF(writer->parts); i++)
        free(writer->parts[i].items);
    free(writer->fields.items);
    swy_packer_free(&writer->packer);
    free(writer);
}

static void seal_chunk(struct swy_writer *writer)
{
    task_table_put(&writer->task_table, writer->columns);
    if (writer->step_bit_count)
        put_byte(&writer->columns[COLUMN_STEP_BITS], (unsigned)writer->step_bits);
    put_varint(writer->parts, COLUMN_COUNT);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        put_varint(writer->parts, writer->columns[i].count);
    struct swy_chunk chunk = {.kind = (uint8_t)writer->kind, .span = writer->span};
    swy_pack(&writer->packer, writer->parts, COUNT_OF(writer->parts), &chunk);
    writer->sink.put(writer->sink.self, &chunk);
    start_chunk(writer);
    if (writer->kind == SWY_KEYFRAME)
        writer->kind = SWY_KEYFRAME_MORE;
}

void swy_writer_flush(struct swy_writer *writer)
{
    if (writer->event_count || writer->span.reach_ns != TIME_UNKNOWN)
        seal_chunk(writer);
    writer->kind = SWY_EVENTS;
}

void swy_writer_begin_keyframe(struct swy_writer *writer)
{
    swy_writer_flush(writer);
    writer->kind = SWY_KEYFRAME;
}

/* The ends of the busiest columns during a batch: a copy that can live in registers. */
struct pen {
    uint8_t *ops, *cpus, *task_refs;
    int cpu;
};

static uint8_t *room_in(struct swy_writer *writer, enum swy_column which)
{
    struct wire *column = &writer->columns[which];
    ARRAY_RESERVE(*column, column->count + EVENT_BATCH * MOST_PEN_BYTES);
    return column->items + column->count;
}

static void written_up_to(struct swy_writer *writer, enum swy_column which, const uint8_t *end)
{
    writer->columns[which].count = (size_t)(end - writer->columns[which].items);
}

/* Writes `width` bytes, 0 to 2, without a branch on it. */
static inline void put_narrow(uint8_t **at, unsigned value, unsigned width)
{
    store_le(*at, value, 2);
    *at += width;
}

/* A shape is built in a register, with each member at its byte. */
#define SHAPE(member, value) ((uint64_t)(value) << 8 * offsetof(struct swy_shape, member))

static inline unsigned put_task(struct pen *pen, const struct swy_cpu *memory, unsigned number)
{
    unsigned mode = TASK_BYTE + (number > UINT8_MAX);
#pragma GCC unroll 5
    for (unsigned recent = TASK_BYTE; recent-- > 0;)
        mode = __builtin_expect_with_probability(memory->recent[recent] == number, 1, 0.5) ? recent
                                                                                           : mode;
    put_narrow(&pen->task_refs, number, task_width(mode));
    return mode;
}

static inline unsigned put_cpu(struct pen *pen, int cpu, int expected)
{
    unsigned mode = (unsigned)(cpu != pen->cpu) *
                    (CPU_EXPECTED +
                     (unsigned)(cpu != expected) * (1U + ((unsigned)cpu > UINT8_MAX) + (cpu < 0)));
    put_narrow(&pen->cpus, (unsigned)cpu, cpu_width(mode));
    return mode;
}

static void check_listed_size(struct swy_writer *writer)
{
    const struct wire *columns = writer->columns;
    writer->full |= columns[COLUMN_FIELDS].count + columns[COLUMN_STRINGS].count +
                        columns[COLUMN_STACKS].count >
                    MOST_LISTED_BYTES;
}

static unsigned put_stack(struct swy_writer *writer, uint32_t id)
{
    uint8_t number[2];
    store_le(number, stack_table_add(&writer->stack_table, writer->columns, writer->stacks, id),
             sizeof number);
    put_bytes(&writer->columns[COLUMN_STACK_REFS], number, sizeof number);
    writer->full |= stack_table_is_full(&writer->stack_table);
    check_listed_size(writer);
    return TRAIT_STACK;
}

static inline unsigned traits_of(struct swy_writer *writer, int32_t pid, int16_t prio,
                                 uint32_t stack)
{
    return (pid == ID_UNKNOWN ? TRAIT_NO_PID : 0U) |
           (prio == PRIO_UNKNOWN ? TRAIT_NO_SUBJECT_PRIO : 0U) |
           (stack == NO_STACK ? 0 : put_stack(writer, stack));
}

static inline uint64_t put_switch(struct swy_writer *writer, struct pen *pen,
                                  const struct event *event)
{
    struct swy_cpu *memory = &writer->cpus[pen->cpu];
    unsigned prev = task_table_number(
        &writer->task_table,
        (struct mention){event->tid, event->switched.prev_pid, event->switched.prev_prio,
                         event->flags & EVENT_NAMED, &event->switched.prev_comm},
        pen->cpu);
    unsigned next = task_table_number(
        &writer->task_table,
        (struct mention){event->switched.next_tid, ID_UNKNOWN, event->switched.next_prio,
                         event->flags & EVENT_OTHER_NAMED, &event->switched.next_comm},
        pen->cpu);
    uint64_t shape = SHAPE(detail, (uint8_t)event->switched.prev_state);
    /* The predictable case is worth a branch. */
    if (unlikely(prev != memory->recent[TASK_CURRENT]))
        shape |= SHAPE(subject_mode, put_task(pen, memory, prev));
    shape |= SHAPE(other_mode, put_task(pen, memory, next));
    shape |=
        SHAPE(traits, traits_of(writer, event->switched.prev_pid, event->switched.prev_prio,
                                event->switched.stack) |
                          (event->switched.next_prio == PRIO_UNKNOWN ? TRAIT_NO_OTHER_PRIO : 0));
    remember_switch(writer->task_table.tasks, memory, pen->cpu, prev, next);
    return shape;
}

static inline uint64_t put_target(struct swy_writer *writer, struct pen *pen, unsigned task,
                                  int target)
{
    unsigned mode = put_cpu(pen, target, writer->task_table.tasks[task].cpu);
    remember_target(writer->task_table.tasks, writer->cpus, task, target);
    return SHAPE(target_mode, mode);
}

static inline uint64_t put_wake(struct swy_writer *writer, struct pen *pen,
                                const struct event *event)
{
    struct swy_cpu *memory = &writer->cpus[pen->cpu];
    unsigned woken =
        task_table_number(&writer->task_table,
                          (struct mention){event->tid, ID_UNKNOWN, event->wake.prio,
                                           event->flags & EVENT_NAMED, &event->wake.comm},
                          pen->cpu);
    unsigned current = task_table_number(
        &writer->task_table,
        (struct mention){event->wake.current_tid, event->wake.current_pid, PRIO_UNKNOWN,
                         event->flags & EVENT_OTHER_NAMED, &event->wake.current_comm},
        pen->cpu);
    uint64_t shape = SHAPE(detail, event->wake.context);
    shape |= SHAPE(subject_mode, put_task(pen, memory, woken));
    if (current != memory->recent[TASK_CURRENT])
        shape |= SHAPE(other_mode, put_task(pen, memory, current));
    shape |= put_target(writer, pen, woken, event->wake.target_cpu);
    shape |= SHAPE(traits,
                   traits_of(writer, event->wake.current_pid, event->wake.prio, event->wake.stack));
    remember_wake(writer->task_table.tasks, memory, woken);
    return shape;
}

static inline uint64_t put_migrate(struct swy_writer *writer, struct pen *pen,
                                   const struct event *event)
{
    unsigned moved =
        task_table_number(&writer->task_table,
                          (struct mention){event->tid, ID_UNKNOWN, PRIO_UNKNOWN,
                                           event->flags & EVENT_NAMED, &event->migrate.comm},
                          pen->cpu);
    uint64_t shape = SHAPE(subject_mode, put_task(pen, &writer->cpus[pen->cpu], moved));
    shape |=
        SHAPE(detail, put_cpu(pen, event->migrate.from_cpu, writer->task_table.tasks[moved].cpu));
    return shape | put_target(writer, pen, moved, event->migrate.to_cpu);
}

static __attribute__((noinline)) uint8_t put_listed(struct swy_writer *writer,
                                                    const struct event *event)
{
    writer->fields.count = 0;
    swy_put_fields(&writer->fields, event, &writer->last_tid);
    put_block(&writer->columns[COLUMN_FIELDS], writer->fields.items, writer->fields.count);
    check_listed_size(writer);
    return swy_kind_of(event->type);
}

static __attribute__((noinline)) uint16_t number_shape(struct swy_writer *writer, uint64_t shape)
{
    uintptr_t count = (uintptr_t)idmap_get(&writer->shapes, shape);
    if (!count) {
        count = writer->shapes.count + 1;
        idmap_put(&writer->shapes, shape, (void *)count);
        writer->shape_keys[count - 1] = shape;
        uint64_t stored = little_endian(shape);
        put_bytes(&writer->columns[COLUMN_SHAPES], &stored, sizeof stored);
        writer->full |= count == SWY_SHAPE_LIMIT;
    }
    return (uint16_t)(count - 1);
}

static inline void put_op(struct swy_writer *writer, struct pen *pen, uint64_t shape)
{
    uint16_t *cached = &writer->shape_cache[shape * 0x9e3779b97f4a7c15U >> (64 - SHAPE_CACHE_BITS)];
    if (unlikely(writer->shape_keys[*cached] != shape))
        *cached = number_shape(writer, shape);
    unsigned number = *cached;
    if (likely(number < OP_WIDE)) {
        *pen->ops++ = (uint8_t)number;
    } else {
        *pen->ops++ = OP_WIDE;
        put_narrow(&pen->ops, number, 2);
    }
}

/* All but the times. It stops early if the chunk fills, and returns how many it took. */
static size_t put_events(struct swy_writer *writer, const struct event *events, size_t count)
{
    struct pen pen = {room_in(writer, COLUMN_OPS), room_in(writer, COLUMN_CPUS),
                      room_in(writer, COLUMN_TASK_REFS), writer->cpu};
    const struct event *event = events;
    for (; event < events + count && !writer->full; event++) {
        uint64_t shape = SHAPE(flags, event->flags);
        if (likely(event->type < EVENT_FIRST_DESCRIPTION)) {
            shape |= SHAPE(cpu_mode, put_cpu(&pen, event->cpu, pen.cpu));
            pen.cpu = event->cpu;
        }
        if (event->type == EVENT_SWITCH)
            shape |= SHAPE(kind, KIND_SWITCH) | put_switch(writer, &pen, event);
        else if (likely(event->type <= EVENT_WAKEUP_NEW))
            shape |= SHAPE(kind, event->type) | put_wake(writer, &pen, event);
        else if (event->type == EVENT_MIGRATE)
            shape |= SHAPE(kind, KIND_MIGRATE) | put_migrate(writer, &pen, event);
        else
            shape |= SHAPE(kind, put_listed(writer, event));
        put_op(writer, &pen, shape);
    }
    written_up_to(writer, COLUMN_OPS, pen.ops);
    written_up_to(writer, COLUMN_CPUS, pen.cpus);
    written_up_to(writer, COLUMN_TASK_REFS, pen.task_refs);
    writer->cpu = pen.cpu;
    return (size_t)(event - events);
}

static void start_clock(struct swy_writer *writer, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count && writer->span.first_ns == TIME_UNKNOWN; i++) {
        if (events[i].type < EVENT_FIRST_DESCRIPTION) {
            writer->span.first_ns = writer->time_ns = events[i].time_ns;
            writer->span.reach_ns = earlier_known(writer->span.reach_ns, writer->time_ns);
        }
    }
}

static __attribute__((noinline)) void put_leap(struct swy_writer *writer, int64_t from_ns,
                                               int64_t to_ns)
{
    put_signed(&writer->columns[COLUMN_LEAPS], to_ns - from_ns);
    writer->span.last_ns = MAX(writer->span.last_ns, from_ns);
    writer->span.reach_ns = MIN(writer->span.reach_ns, to_ns);
}

static void put_times(struct swy_writer *writer, const struct event *events, size_t count)
{
    start_clock(writer, events, count);
    uint8_t *codes[COLUMN_COUNT], *at = room_in(writer, COLUMN_STEP_BITS);
    for (enum swy_column lane = COLUMN_SWITCH_STEPS; lane <= COLUMN_OTHER_STEPS; lane++)
        codes[lane] = room_in(writer, lane);
    uint64_t bits = writer->step_bits;
    unsigned bit_count = writer->step_bit_count;
    int64_t before_ns = writer->time_ns;
    for (const struct event *event = events; event < events + count; event++) {
        int64_t time_ns = event->type < EVENT_FIRST_DESCRIPTION ? event->time_ns : before_ns;
        uint64_t step_ns = (uint64_t)(time_ns - before_ns);
        unsigned low_count = 61 - (unsigned)__builtin_clzll(step_ns | 4);
        unsigned code = 4 * low_count + (unsigned)(step_ns >> low_count);
        if (unlikely(step_ns >= STEP_LIMIT_NS)) {
            put_leap(writer, before_ns, time_ns);
            code = STEP_ESCAPE;
            low_count = 0;
        }
        before_ns = time_ns;
        *codes[step_column(event->type)]++ = (uint8_t)code;
        bits |= (step_ns & ((UINT64_C(1) << low_count) - 1)) << bit_count;
        bit_count += low_count;
        store_le(at, bits, 8);
        at += bit_count / 8;
        bits >>= bit_count & ~7U;
        bit_count %= 8;
    }
    for (enum swy_column lane = COLUMN_SWITCH_STEPS; lane <= COLUMN_OTHER_STEPS; lane++)
        written_up_to(writer, lane, codes[lane]);
    written_up_to(writer, COLUMN_STEP_BITS, at);
    writer->step_bits = bits;
    writer->step_bit_count = bit_count;
    writer->time_ns = before_ns;
    if (writer->span.first_ns != TIME_UNKNOWN)
        writer->span.last_ns = MAX(writer->span.last_ns, before_ns);
}

static bool is_full(const struct swy_writer *writer)
{
    size_t task_count = writer->task_table.count;
    return writer->full || task_count + 2 * EVENT_BATCH > SWY_TASK_LIMIT ||
           (writer->event_count >= USUAL_EVENTS &&
            writer->event_count >= MIN(task_count * EVENTS_PER_TASK, MOST_EVENTS));
}

void swy_writer_add_reaching(struct swy_writer *writer, const struct event *events, size_t count,
                             int64_t reach_ns)
{
    writer->span.reach_ns = earlier_known(writer->span.reach_ns, reach_ns);
    for (size_t done = 0, taken; done < count; done += taken) {
        if (is_full(writer)) {
            seal_chunk(writer);
            writer->span.reach_ns = reach_ns;
        }
        taken = put_events(writer, events + done, MIN(count - done, EVENT_BATCH));
        put_times(writer, events + done, taken);
        writer->event_count += taken;
    }
}

void swy_writer_add(struct swy_writer *writer, const struct event *events, size_t count)
{
    swy_writer_add_reaching(writer, events, count, TIME_UNKNOWN);
}
