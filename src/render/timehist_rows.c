#include "render/timehist.h"
#include "render/words.h"
#include "view/state_name.h"

struct rows *timehist_rows_open(struct out *out, enum output_format format)
{
    static const char *const columns[] = {
        "type",
        "time_ns",
        "cpu",
        "tid",
        "pid",
        "comm",
        "priority",
        "wait_ns",
        "delay_ns",
        "run_ns",
        "pre_migration_ns",
        "end_state",
        "other_tid",
        "other_comm",
        "from_cpu",
        "to_cpu",
        "context",
        "callchain",
        NULL,
    };
    return rows_open(out, format, columns);
}

static void begin_row(struct rows *rows, const char *type, int64_t time_ns, int cpu,
                      const struct task_id *task)
{
    row_text(rows, type);
    row_int(rows, time_ns);
    row_int(rows, cpu);
    row_known(rows, task->tid);
    row_known(rows, task->pid);
    row_text(rows, task_name(task));
    if (task->prio == PRIO_UNKNOWN)
        row_null(rows);
    else
        row_int(rows, task->prio);
}

static void write_run(void *rows, const struct timehist_run *run)
{
    static const char *const types[] = {
        [RUN_SWITCHED_OUT] = "switch", [RUN_UNFINISHED] = "unfinished", [RUN_END_MISSED] = "lost"};
    const struct slice *slice = run->slice;
    begin_row(rows, types[run->ending], run->time_ns, slice->cpu, &slice->thread->id);
    row_known(rows, run->off_cpu_ns);
    row_known(rows, run->delay_ns);
    row_known(rows, run->run_ns);
    row_known(rows, run->pre_migration_ns);
    struct state_name state = state_name_of(slice->end_state, slice->preempted);
    row_text(rows, *state.text ? state.text : NULL);
    row_known(rows, slice->next ? slice->next->id.tid : ID_UNKNOWN);
    row_text(rows, slice->next ? task_name(&slice->next->id) : NULL);
    for (int unused = 0; unused < 3; unused++)
        row_null(rows);
    row_text(rows, run->callchain);
    row_end(rows);
}

static void write_event(void *rows, const struct timehist_event *event)
{
    begin_row(rows, event->is_migration ? "migration" : "wakeup", event->time_ns, event->cpu,
              &event->subject);
    for (int unused = 0; unused < 5; unused++)
        row_null(rows);
    row_known(rows, event->current.tid);
    row_text(rows, task_name(&event->current));
    row_known(rows, event->from_cpu);
    row_known(rows, event->to_cpu);
    row_text(rows, context_name(event->context));
    row_text(rows, event->callchain);
    row_end(rows);
}

struct timehist_sink timehist_rows_sink(struct rows *rows)
{
    return (struct timehist_sink){rows, write_run, write_event};
}
