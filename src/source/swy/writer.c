#include "source/swy/writer.h"

#include "source/swy/fields.h"
#include "source/swy/stack_table.h"

/* Packing a chunk is one burst of work, so they are small: larger only to spread a long table. */
#define USUAL_EVENTS 32768
#define MOST_EVENTS (4 * USUAL_EVENTS)
#define EVENTS_PER_TASK 32
#define MOST_LISTED_BYTES ((size_t)512 << 10)
/* How many of a thread's earlier forms are tried before another is made. */
#define MOST_FORMS 4

/* What the writer alone keeps about a task. */
struct task_form {
    uint16_t older; /* the same thread's form before this one */
    bool named;
};

struct swy_writer {
    const struct stacks *stacks;
    struct swy_sink sink;
    struct swy_packer packer;
    enum swy_chunk_kind kind;
    struct swy_span span;
    struct wire parts[1 + COLUMN_COUNT], fields;
    struct wire *columns; /* the parts after the first, which lists their sizes */
    size_t event_count, task_count;
    bool full;

    int64_t time_ns;
    int cpu, target;
    int32_t last_tid;
    uint64_t step_bits; /* those that do not yet fill a byte */
    unsigned step_bit_count;

    struct idmap shapes, newest_forms;
    struct stack_table stack_table;
    struct swy_cpu cpus[CPU_LIMIT];
    struct swy_task tasks[SWY_TASK_LIMIT];
    struct task_form forms[SWY_TASK_LIMIT];
};

static void start_chunk(struct swy_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(writer->parts); i++)
        writer->parts[i].count = 0;
    idmap_free(&writer->shapes, NULL);
    idmap_free(&writer->newest_forms, NULL);
    stack_table_free(&writer->stack_table);
    memset(writer->cpus, 0, sizeof writer->cpus);
    writer->tasks[0] = (struct swy_task){.tid = ID_UNKNOWN};
    writer->task_count = 1;
    writer->span = SWY_NO_SPAN;
    writer->event_count = 0;
    writer->full = false;
    writer->cpu = writer->target = writer->last_tid = 0;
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

static void put_tasks(struct swy_writer *writer)
{
    struct wire *ids = &writer->columns[COLUMN_TASK_IDS];
    for (size_t i = 1; i < writer->task_count; i++) {
        const struct swy_task *task = &writer->tasks[i];
        put_signed(ids, (int64_t)task->tid - task[-1].tid);
        put_varint(ids, task->pid < 0 ? 0 : 1 + zigzag((int64_t)task->pid - task->tid));
        put_signed(ids, task->prio == PRIO_UNKNOWN ? 0 : task->prio - PRIO_NICE_0);
        put_text(&writer->columns[COLUMN_TASK_NAMES], task->comm.text, sizeof task->comm - 1);
    }
}

static void seal_chunk(struct swy_writer *writer)
{
    put_tasks(writer);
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

/* What an event says about a thread. The rest is unknown, or NULL. */
struct mention {
    int32_t tid, pid;
    int16_t prio;
    const struct comm *comm;
};

/* A form's members are fixed when first mentioned: until then no event depends on them. */
static inline bool adopt(struct swy_writer *writer, unsigned number, struct mention mention)
{
    struct swy_task *task = &writer->tasks[number];
    struct task_form *form = &writer->forms[number];
    bool new_pid = (mention.pid != ID_UNKNOWN) & (mention.pid != task->pid);
    bool new_prio = (mention.prio != PRIO_UNKNOWN) & (mention.prio != task->prio);
    bool new_comm =
        mention.comm && (!form->named || memcmp(mention.comm, &task->comm, sizeof task->comm) != 0);
    if (likely(!(new_pid | new_prio | new_comm)))
        return true;
    if ((new_pid && task->pid != ID_UNKNOWN) || (new_prio && task->prio != PRIO_UNKNOWN) ||
        (new_comm && form->named))
        return false;
    if (new_pid)
        task->pid = mention.pid;
    if (new_prio)
        task->prio = mention.prio;
    if (new_comm) {
        task->comm = *mention.comm;
        form->named = true;
    }
    return true;
}

static unsigned other_form(struct swy_writer *writer, uint64_t key, unsigned newest,
                           struct mention mention)
{
    unsigned number = newest;
    for (int tried = 0; number && tried < MOST_FORMS; tried++) {
        if (adopt(writer, number, mention))
            return number;
        number = writer->forms[number].older;
    }
    number = (unsigned)writer->task_count++;
    writer->tasks[number] =
        (struct swy_task){.tid = mention.tid, .pid = ID_UNKNOWN, .prio = PRIO_UNKNOWN};
    writer->forms[number] = (struct task_form){.older = (uint16_t)newest};
    adopt(writer, number, mention);
    idmap_put(&writer->newest_forms, key, (void *)(uintptr_t)number);
    writer->full |= writer->task_count + 2 > SWY_TASK_LIMIT;
    return number;
}

static inline __attribute__((always_inline)) unsigned task_number(struct swy_writer *writer,
                                                                  struct mention mention)
{
    /* Each CPU's idle task has a name of its own. */
    uint64_t key = mention.tid == IDLE_TID ? (uint64_t)writer->cpu << 32 : (uint32_t)mention.tid;
    unsigned number = (unsigned)(uintptr_t)idmap_get(&writer->newest_forms, key);
    if (likely(number && adopt(writer, number, mention)))
        return number;
    return other_form(writer, key, number, mention);
}

/* Writes `width` bytes, 0 to 2, without a branch on it. */
static inline void put_narrow(struct wire *column, unsigned value, unsigned width)
{
    ARRAY_RESERVE(*column, column->count + 2);
    size_t count = column->count;
    store_le(column->items + count, value, 2);
    column->count = count + width;
}

static inline uint8_t put_task(struct swy_writer *writer, unsigned number)
{
    const uint16_t *recent = writer->cpus[writer->cpu].recent;
    unsigned fitting = 1U << TASK_WORD | (unsigned)(number <= UINT8_MAX) << TASK_BYTE;
#pragma GCC unroll 5
    for (unsigned mode = 0; mode < TASK_BYTE; mode++)
        fitting |= (unsigned)(recent[mode] == number) << mode;
    unsigned mode = (unsigned)__builtin_ctz(fitting);
    put_narrow(&writer->columns[COLUMN_TASK_REFS], number, task_width(mode));
    return (uint8_t)mode;
}

static inline uint8_t put_cpu(struct swy_writer *writer, int cpu, int same, int expected)
{
    unsigned fitting = (unsigned)(cpu == same) << CPU_SAME |
                       (unsigned)(cpu == expected) << CPU_EXPECTED |
                       (unsigned)((unsigned)cpu <= UINT8_MAX) << CPU_BYTE |
                       (unsigned)(cpu >= 0) << CPU_WORD | 1U << CPU_NONE;
    unsigned mode = (unsigned)__builtin_ctz(fitting);
    put_narrow(&writer->columns[COLUMN_CPUS], (unsigned)cpu, cpu_width(mode));
    return (uint8_t)mode;
}

static inline void put_time(struct swy_writer *writer, unsigned kind, int64_t time_ns)
{
    if (unlikely(writer->span.first_ns == TIME_UNKNOWN)) {
        writer->span.first_ns = writer->time_ns = time_ns;
        writer->span.reach_ns = earlier_known(writer->span.reach_ns, time_ns);
    }
    uint64_t step_ns = (uint64_t)(time_ns - writer->time_ns);
    writer->time_ns = time_ns;
    writer->span.last_ns = MAX(writer->span.last_ns, time_ns);
    struct wire *codes = &writer->columns[step_column(kind)];
    if (unlikely(step_ns >= STEP_LIMIT_NS)) {
        writer->span.reach_ns = MIN(writer->span.reach_ns, time_ns);
        put_byte(codes, STEP_ESCAPE);
        put_signed(&writer->columns[COLUMN_FIELDS], (int64_t)step_ns);
        return;
    }
    unsigned count = 61 - (unsigned)__builtin_clzll(step_ns | 4);
    put_byte(codes, 4 * count + (unsigned)(step_ns >> count));

    struct wire *column = &writer->columns[COLUMN_STEP_BITS];
    ARRAY_RESERVE(*column, column->count + 8);
    uint64_t bits = writer->step_bits | (step_ns & ((UINT64_C(1) << count) - 1))
                                            << writer->step_bit_count;
    count += writer->step_bit_count;
    size_t size = column->count;
    store_le(column->items + size, bits, 8);
    column->count = size + count / 8;
    writer->step_bits = bits >> (count & ~7U);
    writer->step_bit_count = count % 8;
}

static void check_listed_size(struct swy_writer *writer)
{
    const struct wire *columns = writer->columns;
    writer->full |= columns[COLUMN_FIELDS].count + columns[COLUMN_STRINGS].count +
                        columns[COLUMN_STACKS].count >
                    MOST_LISTED_BYTES;
}

static uint8_t put_stack(struct swy_writer *writer, uint32_t id)
{
    put_narrow(&writer->columns[COLUMN_STACK_REFS],
               stack_table_add(&writer->stack_table, writer->columns, writer->stacks, id), 2);
    writer->full |= stack_table_is_full(&writer->stack_table);
    check_listed_size(writer);
    return TRAIT_STACK;
}

static inline const struct comm *comm_if(const struct event *event, enum event_flag flag,
                                         const struct comm *comm)
{
    return event->flags & flag ? comm : NULL;
}

static inline uint8_t traits_of(struct swy_writer *writer, int32_t pid, int16_t prio,
                                uint32_t stack)
{
    return (uint8_t)((pid == ID_UNKNOWN ? TRAIT_NO_PID : 0) |
                     (prio == PRIO_UNKNOWN ? TRAIT_NO_SUBJECT_PRIO : 0) |
                     (stack == NO_STACK ? 0 : put_stack(writer, stack)));
}

static inline void put_switch(struct swy_writer *writer, const struct event *event,
                              struct swy_shape *shape)
{
    unsigned prev = task_number(
        writer, (struct mention){event->tid, event->switched.prev_pid, event->switched.prev_prio,
                                 comm_if(event, EVENT_NAMED, &event->switched.prev_comm)});
    unsigned next = task_number(
        writer, (struct mention){event->switched.next_tid, ID_UNKNOWN, event->switched.next_prio,
                                 comm_if(event, EVENT_OTHER_NAMED, &event->switched.next_comm)});
    shape->detail = (uint8_t)event->switched.prev_state;
    shape->subject_mode = put_task(writer, prev);
    shape->other_mode = put_task(writer, next);
    shape->traits = traits_of(writer, event->switched.prev_pid, event->switched.prev_prio,
                              event->switched.stack) |
                    (event->switched.next_prio == PRIO_UNKNOWN ? TRAIT_NO_OTHER_PRIO : 0);
    remember_switch(writer->tasks, &writer->cpus[writer->cpu], writer->cpu, prev, next);
}

static inline uint8_t put_target(struct swy_writer *writer, unsigned task, int target)
{
    uint8_t mode = put_cpu(writer, target, writer->cpu, writer->tasks[task].cpu);
    remember_target(writer->tasks, writer->cpus, task, target);
    writer->target = target;
    return mode;
}

static inline void put_wake(struct swy_writer *writer, const struct event *event,
                            struct swy_shape *shape)
{
    unsigned woken =
        task_number(writer, (struct mention){event->tid, ID_UNKNOWN, event->wake.prio,
                                             comm_if(event, EVENT_NAMED, &event->wake.comm)});
    unsigned current = task_number(
        writer, (struct mention){event->wake.current_tid, event->wake.current_pid, PRIO_UNKNOWN,
                                 comm_if(event, EVENT_OTHER_NAMED, &event->wake.current_comm)});
    shape->detail = event->wake.context;
    shape->subject_mode = put_task(writer, woken);
    shape->other_mode = put_task(writer, current);
    shape->target_mode = put_target(writer, woken, event->wake.target_cpu);
    shape->traits = traits_of(writer, event->wake.current_pid, event->wake.prio, event->wake.stack);
    remember_wake(writer->tasks, &writer->cpus[writer->cpu], woken);
}

static void put_migrate(struct swy_writer *writer, const struct event *event,
                        struct swy_shape *shape)
{
    unsigned moved =
        task_number(writer, (struct mention){event->tid, ID_UNKNOWN, PRIO_UNKNOWN,
                                             comm_if(event, EVENT_NAMED, &event->migrate.comm)});
    shape->subject_mode = put_task(writer, moved);
    shape->detail = put_cpu(writer, event->migrate.from_cpu, writer->cpu, writer->tasks[moved].cpu);
    shape->target_mode = put_target(writer, moved, event->migrate.to_cpu);
}

static void put_listed(struct swy_writer *writer, const struct event *event)
{
    writer->fields.count = 0;
    swy_put_fields(&writer->fields, event, &writer->last_tid);
    put_block(&writer->columns[COLUMN_FIELDS], writer->fields.items, writer->fields.count);
    check_listed_size(writer);
}

static inline void put_op(struct swy_writer *writer, struct swy_shape shape)
{
    uint64_t key;
    memcpy(&key, &shape, sizeof key);
    uintptr_t count = (uintptr_t)idmap_get(&writer->shapes, key);
    if (unlikely(!count)) {
        count = writer->shapes.count + 1;
        idmap_put(&writer->shapes, key, (void *)count);
        uint64_t stored = key;
        put_bytes(&writer->columns[COLUMN_SHAPES], &stored, sizeof stored);
        writer->full |= count == SWY_SHAPE_LIMIT;
    }
    unsigned number = (unsigned)count - 1;
    put_byte(&writer->columns[COLUMN_OPS], MIN(number, OP_WIDE));
    if (unlikely(number >= OP_WIDE))
        put_narrow(&writer->columns[COLUMN_OPS], number, 2);
}

static inline void put_event(struct swy_writer *writer, const struct event *event)
{
    struct swy_shape shape = {.kind = swy_kind_of(event->type), .flags = event->flags};
    if (likely(shape.kind < KIND_FIRST_DESCRIPTION)) {
        put_time(writer, shape.kind, event->time_ns);
        shape.cpu_mode = put_cpu(writer, event->cpu, writer->cpu, writer->target);
        writer->cpu = event->cpu;
    }
    if (shape.kind == KIND_SWITCH)
        put_switch(writer, event, &shape);
    else if (shape.kind <= KIND_WAKEUP_NEW)
        put_wake(writer, event, &shape);
    else if (shape.kind == KIND_MIGRATE)
        put_migrate(writer, event, &shape);
    else
        put_listed(writer, event);
    put_op(writer, shape);
}

static inline bool is_full(const struct swy_writer *writer)
{
    return writer->full ||
           (writer->event_count >= USUAL_EVENTS &&
            writer->event_count >= MIN(writer->task_count * EVENTS_PER_TASK, MOST_EVENTS));
}

void swy_writer_add_reaching(struct swy_writer *writer, const struct event *events, size_t count,
                             int64_t reach_ns)
{
    writer->span.reach_ns = earlier_known(writer->span.reach_ns, reach_ns);
    for (size_t i = 0; i < count; i++) {
        if (unlikely(is_full(writer))) {
            seal_chunk(writer);
            writer->span.reach_ns = reach_ns;
        }
        put_event(writer, &events[i]);
        writer->event_count++;
    }
}

void swy_writer_add(struct swy_writer *writer, const struct event *events, size_t count)
{
    swy_writer_add_reaching(writer, events, count, TIME_UNKNOWN);
}
