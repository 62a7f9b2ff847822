#include "render/slices.h"
#include "cli/commands.h"
#include "cli/session.h"

#define NO_PRESET (-1)
#define GROUP_TOTALS "count,duration,cpu_percent,latency,max_latency,sleep"
#define WAKE "wake_found,waker_process,waker_comm,waker_tid,waker_cpu,wake,sleep,latency"

/* In the order of --preset's choices. The columns are those of --expand. */
static const struct preset {
    const char *group_by, *totals, *columns;
} presets[] = {
    {"cpu", "count,duration,cpu_percent,latency,max_latency",
     "process,thread,duration,start,end,end_state,priority," WAKE ",cpu_percent"},
    {"cpu,process,thread", "count,duration,sleep,latency,max_latency,start,end",
     "duration,end_state,priority," WAKE ",start,end"},
    {"process,thread", "count,duration,start,end,cpu_percent",
     "cpu,duration,start,end,end_state,priority,cpu_percent"},
    {"wake_found,waker_process,waker_comm,waker_tid", "count,duration,sleep,latency,max_latency",
     "process,thread,cpu,wake,duration,start,end,end_state,priority,prev_end_state,prev_priority,"
     "prev_cpu,waker_cpu,sleep,latency"},
};

struct settings {
    struct slices_options view;
    struct column_list columns;
    int preset;
    bool with_idle;
};

static bool parse_columns(void *list, const char *names, struct error *error)
{
    return column_list_parse(list, strcmp(names, "all") == 0 ? USUAL_SLICE_COLUMNS : names, false,
                             error);
}

static bool parse_order(void *list, const char *names, struct error *error)
{
    return column_list_parse(list, names, true, error);
}

#define AT(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
    {"columns", 0, OPTION_PARSED, AT(columns), "LIST",
     "columns to show, by JSON field or WPA heading, or 'all'", parse_columns},
    {"sort", 0, OPTION_PARSED, AT(view.order), "LIST",
     "columns to sort by; -NAME puts the largest first", parse_order},
    {"group-by", 0, OPTION_PARSED, AT(view.group_by), "LIST",
     "one row of totals for each value of these columns", parse_columns},
    {"preset", 0, OPTION_CHOICE, AT(preset), "cpu|scheduling|process|waker",
     "WPA's groupings: by CPU; CPU, process and thread; process and thread; waker", NULL},
    {"expand", 0, OPTION_FLAG, AT(view.expand), NULL,
     "list each group's slices in place of its totals", NULL},
    {"idle", 0, OPTION_FLAG, AT(with_idle), NULL, "keep idle slices when grouping", NULL},
    {"no-idle", 0, OPTION_FLAG, AT(view.hide_idle), NULL, "leave idle slices out", NULL},
    {0},
};

static bool check_totals(const struct column_list *list, const struct column_list *group_by,
                         struct error *error)
{
    struct column_list keys = column_list_split(group_by);
    struct column_list parts = column_list_split(list);
    for (size_t i = 0; i < parts.count; i++) {
        const struct slice_column *column = parts.items[i].column;
        if (!column->has_total && !column_list_has(&keys, column))
            return fail_usage(error, "a group has no single %s: group by it too, or add --expand",
                              column->field);
    }
    return true;
}

static bool check_grouping(const struct settings *settings, struct error *error)
{
    const struct column_list *group_by = &settings->view.group_by;
    if (settings->view.expand)
        return group_by->count || fail_usage(error, "--expand needs --group-by or --preset");
    for (size_t i = 0; i < group_by->count; i++)
        if (group_by->items[i].column->has_total)
            return fail_usage(error, "%s is totalled in a group, so it cannot be grouped by",
                              group_by->items[i].column->field);
    return !group_by->count || (check_totals(&settings->columns, group_by, error) &&
                                check_totals(&settings->view.order, group_by, error));
}

static const char *default_columns(const struct settings *settings)
{
    bool has_totals = settings->view.group_by.count && !settings->view.expand;
    if (settings->preset == NO_PRESET)
        return has_totals ? GROUP_TOTALS : USUAL_SLICE_COLUMNS;
    return has_totals ? presets[settings->preset].totals : presets[settings->preset].columns;
}

static bool settle(struct settings *settings, bool is_live, struct error *error)
{
    struct slices_options *view = &settings->view;
    if (settings->preset != NO_PRESET && !view->group_by.count &&
        !parse_columns(&view->group_by, presets[settings->preset].group_by, error))
        return false;
    if (!check_grouping(settings, error))
        return false;
    view->hide_idle |= view->group_by.count && !settings->with_idle;

    struct column_list asked = settings->columns;
    if (!asked.count && !parse_columns(&asked, default_columns(settings), error))
        return false;
    /* The percentage would hold every row back until the run has ended. */
    const struct slice_column *percent = slice_column_named("cpu_percent");
    view->streams = is_live && !view->group_by.count && !view->order.count &&
                    !column_list_has(&settings->columns, percent);
    settings->columns = view->group_by;
    for (size_t i = 0; i < asked.count; i++)
        if (!view->streams || asked.items[i].column != percent)
            column_list_add(&settings->columns, asked.items[i]);
    return true;
}

static bool run(struct request *request, void *data, struct error *error)
{
    struct settings *settings = data;
    if (!settle(settings, !request->paths[0], error))
        return false;
    struct session *session =
        session_open(request, &(struct session_options){.wants = WANT_WAKEUPS}, error);
    if (!session)
        return false;
    struct engine *engine = session_engine(session);
    struct name_table names = {0};
    struct slices_writer *writer = slices_writer_new(
        request->out, (enum output_format)request->format, &settings->columns, &names, engine);
    struct slices *slices = slices_new(engine, &settings->view, &names, slices_writer_sink(writer));

    bool done = session_run(session, error) && slices_finish(slices, error);
    slices_writer_close(writer);
    session_close(session);
    slices_free(slices);
    name_table_free(&names);
    return done;
}

const struct command slices_command = {
    .name = "slices",
    .summary = "each stay on a CPU, with its waker and the thread's previous one",
    .description =
        "Prints WPA's CPU Scheduler Events table: one row for each slice, idle included, by start "
        "time. Timestamps are in seconds on the trace's clock, and lengths in milliseconds. "
        "SchedulingLatency is the wait on a run queue, and WaitDuration is the sleep before it.\n\n"
        "Grouping leaves idle slices out, as WPA's presets do.",
    .examples =
        (const struct example[]){
            {"schedwhy slices --columns thread,start,latency,waker_comm --sort=-latency trace.dat",
             "the longest waits first, and who woke each"},
            {"schedwhy slices --preset process --sort=-duration trace.pftrace",
             "CPU use by process and thread"},
            {"schedwhy slices --format csv trace.pftrace", "every column, for a spreadsheet"},
            {0},
        },
    .options = options,
    .groups = TAKES_USUAL,
    .defaults = &(const struct settings){.preset = NO_PRESET},
    .settings_size = sizeof(struct settings),
    .run = run,
};
