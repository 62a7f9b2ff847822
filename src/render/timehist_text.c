#include <stdio.h>

#include "base/idmap.h"
#include "render/escape.h"
#include "render/timehist.h"

#define TASK_WIDTH 30
#define NEXT_WIDTH 30
#define LENGTH_WIDTH 10
#define LABEL_SLOTS 4096
/* Fifteen bytes escaped as \xNN, two ids and punctuation. */
#define LABEL_SIZE 96
#define USUAL_LABEL_SIZE 32

/* Escaping a name and printing its ids for each row would cost more than the rest of the row. */
struct label {
    struct task_id task;
    uint8_t size, columns;
    char text[LABEL_SIZE];
};

struct timehist_text {
    struct out *out, *scratch;
    const struct engine *engine;
    struct timehist_layout layout;
    bool has_header;
    int task_width;
    struct idmap escaped_chains; /* by the address of the callchain */
    struct label labels[LABEL_SLOTS];
};

static int digits_of(int32_t id)
{
    return snprintf(NULL, 0, "%d", id);
}

static bool shows_pid(const struct task_id *task)
{
    return task->pid != ID_UNKNOWN && task->pid != task->tid;
}

static int label_width(const struct task_id *task)
{
    return name_width(task_name(task)) + 2 + digits_of(task->tid) +
           (shows_pid(task) ? 1 + digits_of(task->pid) : 0);
}

void out_task_label(struct out *out, const struct task_id *task, int width)
{
    int columns = width ? label_width(task) : 0;
    out_repeat(out, ' ', width - columns);
    out_name(out, task_name(task), 0);
    out_char(out, '[');
    out_int(out, task->tid, 0);
    if (shows_pid(task)) {
        out_char(out, '/');
        out_int(out, task->pid, 0);
    }
    out_char(out, ']');
    out_repeat(out, ' ', -width - columns);
}

static void make_label(struct timehist_text *text, struct label *label, const struct task_id *task)
{
    struct out *scratch = text->scratch;
    scratch->at = scratch->start;
    out_task_label(scratch, task, 0);
    label->task = *task;
    label->size = (uint8_t)MIN(scratch->at - scratch->start, LABEL_SIZE);
    label->columns = (uint8_t)label_width(task);
    memcpy(label->text, scratch->start, label->size);
}

/* Returns the columns used. */
static inline int write_label(struct timehist_text *text, const struct task_id *task)
{
    struct label *label =
        &text->labels[((uint32_t)task->tid + (task->pid == ID_UNKNOWN ? LABEL_SLOTS / 2 : 0)) %
                      LABEL_SLOTS];
    if (unlikely(!label->size || label->task.tid != task->tid || label->task.pid != task->pid ||
                 label->task.named != task->named ||
                 memcmp(&label->task.comm, &task->comm, sizeof task->comm) != 0))
        make_label(text, label, task);
    char *at = out_room(text->out, LABEL_SIZE);
    memcpy(at, label->text, USUAL_LABEL_SIZE);
    if (unlikely(label->size > USUAL_LABEL_SIZE))
        memcpy(at, label->text, LABEL_SIZE);
    text->out->at = at + label->size;
    return label->columns;
}

static int cpu_strip_width(const struct timehist_text *text)
{
    unsigned known = engine_facts(text->engine)->cpu_count;
    return (int)MIN(MAX(known, engine_totals(text->engine)->cpu_count), CPU_LIMIT) + 1;
}

static void write_header(struct timehist_text *text)
{
    static const struct {
        const char *start, *task, *priority, *lengths, *pre_migration, *state;
    } lines[] = {
        {"           time    cpu ", "task name", "  prio    ", "  wait time  sch delay   run time",
         "  pre-mig time", "  state"},
        {"                       ", "[tid/pid]", "          ", "     (msec)     (msec)     (msec)",
         "     (msec)", ""},
        {"--------------- ------ ", "------------------------------", "  --------",
         "  ---------  ---------  ---------", "  ---------", "  -----"},
    };
    const struct timehist_layout *layout = &text->layout;
    struct out *out = text->out;
    for (size_t line = 0; line < COUNT_OF(lines); line++) {
        out_text(out, lines[line].start);
        if (layout->cpu_visual) {
            out_char(out, ' ');
            for (int cpu = 0; cpu < cpu_strip_width(text); cpu++)
                out_char(out, (char)(line ? " -"[line - 1] : "0123456789abcdef"[cpu % 16]));
            out_char(out, ' ');
        }
        out_printf(out, " %-*s%s%s%s%s\n", TASK_WIDTH, lines[line].task,
                   layout->priority ? lines[line].priority : "", lines[line].lengths,
                   layout->pre_migration ? lines[line].pre_migration : "",
                   layout->state ? lines[line].state : "");
    }
    text->has_header = true;
}

static inline void write_cpu(struct out *out, unsigned cpu)
{
    out_text(out, " [0000]  ");
    char *digits = out->at - strlen("0000]  ");
    digits[0] = (char)('0' + cpu / 1000);
    memcpy(digits + 1, zero_padded_triples + cpu % 1000 * 3, 3);
}

static inline __attribute__((always_inline)) void begin_row(struct timehist_text *text,
                                                            int64_t time_ns, int cpu, char mark)
{
    struct out *out = text->out;
    if (unlikely(!text->has_header))
        write_header(text);
    out_aligned(out, time_ns / NS_PER_US, 6, 15);
    write_cpu(out, (unsigned)cpu);
    if (text->layout.cpu_visual) {
        out_repeat(out, ' ', cpu);
        out_char(out, mark);
        out_repeat(out, ' ', cpu_strip_width(text) - cpu + 1);
    }
}

/* As in perf, a long name widens the column from there on. */
static inline void write_task(struct timehist_text *text, const struct task_id *task,
                              const char *idle_name)
{
    int columns;
    if (task->tid > IDLE_TID) {
        columns = write_label(text, task);
    } else {
        const char *name = task->tid == IDLE_TID ? idle_name : "?";
        out_text(text->out, name);
        columns = (int)strlen(name);
    }
    text->task_width = MAX(text->task_width, columns);
    out_spaces(text->out, text->task_width - columns + 1);
}

static void write_callchain(struct timehist_text *text, const char *callchain)
{
    char *escaped = idmap_get(&text->escaped_chains, (uintptr_t)callchain);
    if (!escaped) {
        escaped = escaped_name(callchain);
        idmap_put(&text->escaped_chains, (uintptr_t)callchain, escaped);
    }
    out_text(text->out, escaped);
}

/* Returns the padding that is due if anything follows. */
static int write_next(struct timehist_text *text, const struct thread *next)
{
    struct task_id task = next->id;
    task.pid = ID_UNKNOWN;
    out_text(text->out, "  next: ");
    return NEXT_WIDTH - (int)strlen("next: ") - write_label(text, &task);
}

static void write_run(void *self, const struct timehist_run *run)
{
    struct timehist_text *text = self;
    struct out *out = text->out;
    const struct slice *slice = run->slice;
    const struct task_id *task = &slice->thread->id;
    bool is_idle = task->tid == IDLE_TID;
    begin_row(text, run->time_ns, slice->cpu, is_idle ? 'i' : 's');
    write_task(text, task, "<idle>");
    if (text->layout.priority && task->prio == PRIO_UNKNOWN) {
        out_text(out, " ?        ");
    } else if (text->layout.priority) {
        out_char(out, ' ');
        out_int(out, task->prio, -9);
    }
    out_perf_ms(out, run->off_cpu_ns, LENGTH_WIDTH);
    out_char(out, ' ');
    out_perf_ms(out, run->delay_ns, LENGTH_WIDTH);
    out_char(out, ' ');
    out_perf_ms(out, run->run_ns, LENGTH_WIDTH);
    if (text->layout.pre_migration) {
        out_char(out, ' ');
        out_perf_ms(out, run->pre_migration_ns, LENGTH_WIDTH);
    }
    if (text->layout.state) {
        bool is_letter = slice->end_state > ' ' && slice->end_state <= '~';
        out_text(out, "      ");
        out_char(out, (char)(is_idle ? 'I' : is_letter ? slice->end_state : '?'));
    }
    int padding = text->layout.next && slice->next ? write_next(text, slice->next) : 0;
    if (run->callchain) {
        out_repeat(out, ' ', MAX(padding, 0) + 2 + !text->layout.next);
        write_callchain(text, run->callchain);
    }
    if (unlikely(run->ending != RUN_SWITCHED_OUT))
        out_text(out, run->ending == RUN_UNFINISHED ? "  (still running)" : "  (its end was lost)");
    out_char(out, '\n');
}

static void write_event(void *self, const struct timehist_event *event)
{
    struct timehist_text *text = self;
    struct out *out = text->out;
    begin_row(text, event->time_ns, event->cpu, event->is_migration ? 'm' : ' ');
    write_task(text, &event->current, "swapper");
    out_repeat(out, ' ', 3 * (LENGTH_WIDTH + 1) + 1);
    out_text(out, event->is_migration ? "migrated: " : "awakened: ");
    write_label(text, &event->subject);
    if (event->is_migration) {
        out_text(out, " cpu ");
        out_int(out, event->from_cpu, 0);
        out_text(out, " => ");
        out_int(out, event->to_cpu, 0);
    }
    if (event->context > CONTEXT_TASK)
        out_text(out, "  (by an interrupt)");
    out_char(out, '\n');
}

struct timehist_text *timehist_text_new(struct out *out, const struct engine *engine,
                                        const struct timehist_layout *layout)
{
    struct timehist_text *text = xcalloc(1, sizeof *text);
    text->out = out;
    text->scratch = out_to_memory();
    text->engine = engine;
    text->layout = *layout;
    text->task_width = TASK_WIDTH;
    return text;
}

void timehist_text_free(struct timehist_text *text)
{
    if (!text)
        return;
    idmap_free(&text->escaped_chains, free);
    out_free(text->scratch);
    free(text);
}

struct timehist_sink timehist_text_sink(struct timehist_text *text)
{
    return (struct timehist_sink){text, write_run, write_event};
}
