#include "source/swy/decoder.h"

#include "source/swy/fields.h"
#include "source/swy/stack_table.h"

/* Stacks compress so well that a small file could ask for any amount of memory. */
#define FREE_FRAMES (INT64_C(1) << 21)
#define FRAMES_PER_PACKED_BYTE 64

/* A mode as masks, so that following it takes no branch. Whole words make one instruction each. */
struct task_source {
    size_t mask, mode, width;
};

struct cpu_source {
    int32_t same, expected, none;
    uint32_t mask;
    size_t width;
};

struct shape {
    const uint8_t **steps;
    uint8_t type, flags, kind, detail;
    bool is_known, has_stack;
    int32_t no_pid;
    int16_t prio_masks[2], prio_fills[2]; /* of the subject, then of the other */
    struct task_source subject, other;
    struct cpu_source cpu, target;
};

/* What changes with each event. A batch works on a copy, which can live in registers. */
struct position {
    const uint8_t *cpus, *task_refs;
    size_t cpu;
    int32_t signs; /* negative once an id that must be known was not */
};

/* The tables are as long as their indexes can count, so a wild one finds stale but sound data. */
struct swy_decoder {
    struct trace_facts *facts;
    bool wants_stacks;
    bool has_unknown_kinds; /* from a later release: they are passed over */
    int64_t frame_allowance;
    struct cursor columns[COLUMN_COUNT];
    struct position position;
    uint64_t step_bit;
    int64_t time_ns;
    int32_t last_tid;
    size_t shape_count, mask_count;
    uint64_t step_bases_ns[256], step_masks[256], step_bit_counts[256];
    struct shape shapes[SWY_SHAPE_LIMIT];
    struct swy_cpu cpus[CPU_LIMIT];
    struct swy_task tasks[SWY_TASK_LIMIT];
    uint32_t stack_ids[SWY_STACK_LIMIT];
    uint64_t masks[EVENT_BATCH][MASK_WORDS];
};

struct swy_decoder *swy_decoder_new(struct trace_facts *facts, bool wants_stacks)
{
    struct swy_decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->facts = facts;
    decoder->wants_stacks = wants_stacks;
    decoder->frame_allowance = FREE_FRAMES;
    for (unsigned code = 0; code < STEP_CODE_COUNT; code++) {
        unsigned count = step_bit_count(code);
        decoder->step_bit_counts[code] = count;
        decoder->step_masks[code] = (UINT64_C(1) << count) - 1;
        decoder->step_bases_ns[code] = (uint64_t)(code - 4 * count) << count;
    }
    return decoder;
}

void swy_decoder_free(struct swy_decoder *decoder)
{
    free(decoder);
}

static uint16_t mask_of(unsigned width)
{
    return (uint16_t)((1U << 8 * MIN(width, 2U)) - 1);
}

static struct task_source task_source(uint8_t mode)
{
    return (struct task_source){mask_of(task_width(mode)), mode, task_width(mode)};
}

static inline struct cpu_source cpu_source(unsigned mode)
{
    return (struct cpu_source){
        .same = mode == CPU_SAME ? -1 : 0,
        .expected = mode == CPU_EXPECTED ? -1 : 0,
        .none = mode == CPU_NONE ? CPU_UNKNOWN : 0,
        .mask = mask_of(cpu_width(mode)) % CPU_LIMIT,
        .width = cpu_width(mode),
    };
}

static bool load_shape(struct shape *shape, struct cursor *columns, const uint8_t *bytes)
{
    struct swy_shape stored;
    memcpy(&stored, bytes, sizeof stored);
    bool is_wake = stored.kind >= KIND_WAKING && stored.kind <= KIND_WAKEUP_NEW;
    bool no_subject_prio = stored.traits & TRAIT_NO_SUBJECT_PRIO;
    bool no_other_prio = stored.traits & TRAIT_NO_OTHER_PRIO;
    int type = swy_type_of(stored.kind);
    *shape = (struct shape){
        .kind = stored.kind,
        .is_known = type >= 0,
        .type = (uint8_t)type,
        .flags = stored.flags,
        .detail = is_wake && stored.detail > CONTEXT_NMI ? CONTEXT_UNKNOWN : stored.detail,
        .steps = &columns[step_column(stored.kind)].at,
        .has_stack = stored.traits & TRAIT_STACK,
        .no_pid = stored.traits & TRAIT_NO_PID ? ID_UNKNOWN : 0,
        .prio_masks = {no_subject_prio ? 0 : -1, no_other_prio ? 0 : -1},
        .prio_fills = {no_subject_prio ? PRIO_UNKNOWN : 0, no_other_prio ? PRIO_UNKNOWN : 0},
        .subject = task_source(stored.subject_mode),
        .other = task_source(stored.other_mode),
        .cpu = cpu_source(stored.cpu_mode),
        .target = cpu_source(stored.target_mode),
    };
    return stored.subject_mode < TASK_MODE_COUNT && stored.other_mode < TASK_MODE_COUNT &&
           stored.cpu_mode < CPU_NONE && stored.cpu_mode != CPU_EXPECTED &&
           stored.target_mode < CPU_MODE_COUNT;
}

static bool load_shapes(struct swy_decoder *decoder)
{
    const struct cursor *column = &decoder->columns[COLUMN_SHAPES];
    decoder->shape_count = (size_t)(column->end - column->at) / sizeof(struct swy_shape);
    if (decoder->shape_count > SWY_SHAPE_LIMIT)
        return false;
    for (size_t i = 0; i < decoder->shape_count; i++)
        if (!load_shape(&decoder->shapes[i], decoder->columns,
                        column->at + i * sizeof(struct swy_shape)))
            return false;
    return true;
}

static bool load_tasks(struct swy_decoder *decoder)
{
    struct cursor *ids = &decoder->columns[COLUMN_TASK_IDS];
    struct cursor *names = &decoder->columns[COLUMN_TASK_NAMES];
    decoder->tasks[0] = (struct swy_task){.tid = ID_UNKNOWN};
    for (size_t i = 1; has_more(ids) && i < SWY_TASK_LIMIT; i++) {
        struct swy_task *task = &decoder->tasks[i];
        int64_t tid =
            checked(ids, wrapping_add(task[-1].tid, get_signed(ids)), ID_UNKNOWN, INT32_MAX);
        uint64_t coded_pid = get_varint(ids);
        int64_t pid = coded_pid ? wrapping_add(tid, unzigzag(coded_pid - 1)) : ID_UNKNOWN;
        int64_t prio = wrapping_add(PRIO_NICE_0, get_signed(ids));
        const char *name = get_text(names, sizeof task->comm - 1);
        *task = (struct swy_task){
            .tid = (int32_t)tid,
            .pid = (int32_t)checked(ids, pid, ID_UNKNOWN, INT32_MAX),
            .prio = (int16_t)checked(ids, prio, INT16_MIN, INT16_MAX),
            .comm = comm_from(name ? name : "", sizeof task->comm),
        };
    }
    return !ids->bad && !names->bad && !has_more(ids);
}

static bool load_stacks(struct swy_decoder *decoder, const struct swy_chunk *chunk)
{
    if (!decoder->wants_stacks || !has_more(&decoder->columns[COLUMN_STACKS]))
        return true;
    decoder->frame_allowance += (int64_t)chunk->packed_size * FRAMES_PER_PACKED_BYTE;
    bool sound = stack_table_load(decoder->columns, decoder->facts->stacks, decoder->stack_ids,
                                  &decoder->frame_allowance);
    if (decoder->frame_allowance < 0)
        facts_note(decoder->facts,
                   "some call stacks were left out: they pass the limit of %d frames for each byte "
                   "of the recording",
                   FRAMES_PER_PACKED_BYTE);
    return sound;
}

static bool split_columns(struct swy_decoder *decoder, struct cursor payload)
{
    size_t count = get_count(&payload, UINT8_MAX);
    struct cursor sizes = payload;
    for (size_t i = 0; i < count; i++)
        get_varint(&payload);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        decoder->columns[i] = get_bytes(&payload, i < count ? get_varint(&sizes) : 0);
    const struct cursor *ops = &decoder->columns[COLUMN_OPS];
    return !payload.bad && ops->end - ops->at <= SWY_OPS_LIMIT;
}

bool swy_decoder_start(struct swy_decoder *decoder, const struct swy_chunk *chunk,
                       struct cursor payload)
{
    bool sound = split_columns(decoder, payload) && load_shapes(decoder) && load_tasks(decoder) &&
                 load_stacks(decoder, chunk);
    decoder->columns[COLUMN_OPS].bad = !sound;
    memset(decoder->cpus, 0, sizeof decoder->cpus);
    decoder->last_tid = 0;
    decoder->position = (struct position){
        .cpus = decoder->columns[COLUMN_CPUS].at,
        .task_refs = decoder->columns[COLUMN_TASK_REFS].at,
    };
    decoder->step_bit = 0;
    decoder->time_ns = MAX(chunk->span.first_ns, 0);
    return sound;
}

static inline size_t take(const uint8_t **at, size_t mask, size_t width)
{
    size_t value = load_le16(*at) & mask;
    *at += width;
    return value;
}

static inline int take_cpu(struct position *at, const struct cpu_source *source, int same,
                           int expected)
{
    return (same & source->same) | (expected & source->expected) | source->none |
           (int)take(&at->cpus, source->mask, source->width);
}

static inline size_t take_task(struct position *at, const struct task_source *source,
                               const struct swy_cpu *memory)
{
    return memory->recent[source->mode] | take(&at->task_refs, source->mask, source->width);
}

static inline uint32_t take_stack(struct swy_decoder *decoder, const struct shape *shape)
{
    if (likely(!shape->has_stack))
        return NO_STACK;
    return decoder->stack_ids[take(&decoder->columns[COLUMN_STACK_REFS].at, UINT16_MAX, 2)];
}

static inline int16_t prio_of(const struct swy_task *task, const struct shape *shape, int role)
{
    return (int16_t)((task->prio & shape->prio_masks[role]) | shape->prio_fills[role]);
}

/* Whoever holds the CPU is nearly always known, which is worth a branch. */
static inline size_t take_holder(struct position *at, const struct task_source *source,
                                 const struct swy_cpu *memory)
{
    return likely(source->mode == TASK_CURRENT) ? memory->recent[TASK_CURRENT]
                                                : take_task(at, source, memory);
}

static inline void take_switch(struct swy_decoder *decoder, struct position *at,
                               const struct shape *shape, struct event *event)
{
    struct swy_cpu *memory = &decoder->cpus[at->cpu];
    size_t prev_number = take_holder(at, &shape->subject, memory);
    size_t next_number = take_task(at, &shape->other, memory);
    const struct swy_task *prev = &decoder->tasks[prev_number];
    const struct swy_task *next = &decoder->tasks[next_number];
    remember_switch(decoder->tasks, memory, (int)at->cpu, prev_number, next_number);
    event->tid = prev->tid;
    event->switched.prev_pid = prev->pid | shape->no_pid;
    event->switched.prev_prio = prio_of(prev, shape, 0);
    event->switched.prev_comm = prev->comm;
    event->switched.prev_state = (char)shape->detail;
    at->signs |= event->switched.next_tid = next->tid;
    event->switched.next_prio = prio_of(next, shape, 1);
    event->switched.next_comm = next->comm;
    event->switched.stack = take_stack(decoder, shape);
}

static inline int16_t take_target(struct swy_decoder *decoder, struct position *at,
                                  const struct shape *shape, size_t task)
{
    int target = take_cpu(at, &shape->target, (int)at->cpu, decoder->tasks[task].cpu);
    remember_target(decoder->tasks, decoder->cpus, task, target);
    return (int16_t)target;
}

static inline void take_wake(struct swy_decoder *decoder, struct position *at,
                             const struct shape *shape, struct event *event)
{
    struct swy_cpu *memory = &decoder->cpus[at->cpu];
    size_t woken_number = take_task(at, &shape->subject, memory);
    const struct swy_task *woken = &decoder->tasks[woken_number];
    const struct swy_task *current = &decoder->tasks[take_holder(at, &shape->other, memory)];
    event->wake.current_tid = current->tid;
    event->wake.current_comm = current->comm;
    event->wake.current_pid = current->pid | shape->no_pid;
    event->wake.context = shape->detail;
    event->wake.target_cpu = take_target(decoder, at, shape, woken_number);
    remember_wake(decoder->tasks, memory, woken_number);
    at->signs |= event->tid = woken->tid;
    event->wake.prio = prio_of(woken, shape, 0);
    event->wake.comm = woken->comm;
    event->wake.stack = take_stack(decoder, shape);
}

static inline void take_migrate(struct swy_decoder *decoder, struct position *at,
                                const struct shape *shape, struct event *event)
{
    size_t number = take_task(at, &shape->subject, &decoder->cpus[at->cpu]);
    const struct swy_task *moved = &decoder->tasks[number];
    struct cpu_source from = cpu_source(shape->detail);
    at->signs |= event->tid = moved->tid;
    event->migrate.comm = moved->comm;
    event->migrate.from_cpu = (int16_t)take_cpu(at, &from, (int)at->cpu, moved->cpu);
    event->migrate.to_cpu = take_target(decoder, at, shape, number);
}

static __attribute__((noinline)) void take_listed(struct swy_decoder *decoder,
                                                  const struct shape *shape, struct event *event)
{
    struct cursor *column = &decoder->columns[COLUMN_FIELDS];
    struct cursor fields = get_block(column);
    if (!shape->is_known) {
        decoder->has_unknown_kinds = true;
        return;
    }
    *event = (struct event){.time_ns = event->time_ns,
                            .type = event->type,
                            .flags = event->flags,
                            .cpu = event->cpu,
                            .tid = ID_UNKNOWN};
    column->bad |=
        !swy_get_fields(fields, event, &decoder->last_tid, decoder->masks[decoder->mask_count++]);
}

static bool stayed_in_bounds(const struct swy_decoder *decoder)
{
    const struct position *at = &decoder->position;
    const struct cursor *columns = decoder->columns, *bits = &columns[COLUMN_STEP_BITS];
    for (size_t i = COLUMN_OPS; i < COLUMN_COUNT; i++)
        if (columns[i].bad || columns[i].at > columns[i].end)
            return false;
    return at->cpus <= columns[COLUMN_CPUS].end && at->task_refs <= columns[COLUMN_TASK_REFS].end &&

           decoder->step_bit <= 8 * (uint64_t)(bits->end - bits->at) &&
           decoder->time_ns <= TIME_MAX && at->signs >= 0;
}

/* A batch takes two passes, since one loop would not fit the registers. This finds the times. */
static __attribute__((noinline)) size_t take_times(struct swy_decoder *decoder,
                                                   struct event *restrict batch,
                                                   const struct shape **restrict shapes)
{
    struct cursor *ops = &decoder->columns[COLUMN_OPS], *leaps = &decoder->columns[COLUMN_LEAPS];
    const uint8_t *op = ops->at, *end = op + MIN(ops->end - op, EVENT_BATCH);
    const uint8_t *bits = decoder->columns[COLUMN_STEP_BITS].at;
    uint64_t bit = decoder->step_bit;
    int64_t time_ns = decoder->time_ns;
    size_t count = 0;
    for (; op < end; count++) {
        unsigned number = *op++;
        if (unlikely(number == OP_WIDE))
            number = (unsigned)take(&op, UINT16_MAX, 2);
        if (unlikely(number >= decoder->shape_count)) {
            ops->bad = true;
            break;
        }
        const struct shape *shape = shapes[count] = &decoder->shapes[number];
        unsigned code = *(*shape->steps)++;
        time_ns += (int64_t)(decoder->step_bases_ns[code] +
                             (load_le(bits + bit / 8, 8) >> bit % 8 & decoder->step_masks[code]));
        bit += decoder->step_bit_counts[code];
        if (unlikely(code == STEP_ESCAPE)) {
            leaps->bad |= time_ns > TIME_MAX;
            time_ns = checked(leaps, wrapping_add(time_ns, get_signed(leaps)), 0, TIME_MAX);
        }
        batch[count].time_ns = time_ns;
    }
    ops->at = op;
    decoder->step_bit = bit;
    decoder->time_ns = time_ns;
    return count;
}

static size_t decode_some(struct swy_decoder *decoder, struct event *restrict batch)
{
    const struct shape *shapes[EVENT_BATCH + 1];
    size_t count = take_times(decoder, batch, shapes);
    struct position at = decoder->position;
    struct event *event = batch;
    decoder->mask_count = 0;
    shapes[count] = NULL;
    for (const struct shape **next = shapes, *shape; (shape = *next++); event++) {
        at.cpu = ((uint32_t)at.cpu & (uint32_t)shape->cpu.same) |
                 take(&at.cpus, shape->cpu.mask, shape->cpu.width);
        event->type = shape->type;
        event->flags = shape->flags;
        event->cpu = (uint16_t)at.cpu;
        if (shape->kind == KIND_SWITCH)
            take_switch(decoder, &at, shape, event);
        else if (likely(shape->kind <= KIND_WAKEUP_NEW))
            take_wake(decoder, &at, shape, event);
        else if (shape->kind == KIND_MIGRATE)
            take_migrate(decoder, &at, shape, event);
        else
            take_listed(decoder, shape, event);
    }
    decoder->position = at;
    if (likely(!decoder->has_unknown_kinds))
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shapes[i]->is_known)
            batch[kept++] = batch[i];
    return kept;
}

ssize_t swy_decode(struct swy_decoder *decoder, struct event *batch)
{
    size_t count = 0;
    while (!count && has_more(&decoder->columns[COLUMN_OPS])) {
        count = decode_some(decoder, batch);
        if (!stayed_in_bounds(decoder)) {
            decoder->columns[COLUMN_OPS].bad = true;
            return -1;
        }
    }
    return (ssize_t)count;
}
