#include "cli/top/screen.h"

#include "cli/top/terminal.h"
#include "render/explain.h"
#include "render/verdict.h"
#include "view/slow.h"

#define ESCAPE 0x1b

static const char help_page[] =
    "Up, Down, PgUp, PgDn   choose a row (also k and j)\n"
    "Enter                  explain its worst wait\n"
    "t, p, c, Tab           rows of threads, processes or cgroups\n"
    "s                      sort by the next column\n"
    "/                      keep rows with some text in a name; Esc clears it\n"
    "Space                  pause, or go on\n"
    "Right, End             in a trace: one interval on, or to its end (also n and G)\n"
    "r                      reset the totals\n"
    "q                      back, or quit\n\n"
    "TOTAL, p99, MAX and MAIN CAUSE cover the time since the start or the last reset.\n"
    "ms/s is the waiting in the last interval, and HISTORY that of earlier ones.\n"
    "Each CPU shows how busy it is, and the waiting on its queue.\n";

static struct top_table table_of(const struct top_screen *screen)
{
    return top_view_table(screen->view, screen->unit, screen->order, screen->filter);
}

static size_t selected_in(const struct top_screen *screen, const struct top_table *table)
{
    for (size_t i = 0; screen->follows_row && i < table->row_count; i++)
        if (table->rows[i]->key == screen->selected_key)
            return i;
    return 0;
}

/* Takes the writer. Returns the line after the last. */
static int put_lines(struct out *out, int line, int skipped, int end_line, enum emphasis emphasis)
{
    char *text = out_take_text(out), *rest = text;
    for (char *one; line < end_line && (one = strsep(&rest, "\n")) && (rest || *one);)
        if (skipped-- <= 0)
            terminal_put_line(line++, one, emphasis);
    free(text);
    return line;
}

static const char *state_of(const struct top_screen *screen)
{
    if (screen->ended)
        return "end of trace";
    return screen->paused ? "paused" : screen->live ? "live" : "playing";
}

static void draw_footer(const struct top_screen *screen, int line)
{
    const struct engine_totals *totals = engine_totals(screen->engine);
    struct out *out = out_to_memory();
    if (screen->editing_filter || (*screen->filter && !screen->page))
        out_printf(out, "filter: %s%s  ", screen->filter, screen->editing_filter ? "_" : "");
    if (totals->gaps)
        out_text(out, "EVENTS LOST  ");
    if (screen->page)
        out_text(out, "Up, Down scroll  q back");
    else if (!screen->editing_filter)
        out_printf(out, "Enter explain  Tab group  s sort  / filter  Space pause  %s? help  q quit",
                   screen->live ? "" : "n step  ");
    put_lines(out, line, 0, line + 1, EMPHASIS_TITLE);
}

static void draw_table(struct top_screen *screen, struct terminal_size size)
{
    struct top_table table = table_of(screen);
    struct top_style style = {size.width, size.unicode};
    int end_line = size.height - 1;
    struct out *out = out_to_memory();
    render_top_title(out, &table, &screen->clock, state_of(screen));
    int line = put_lines(out, 0, 0, end_line, EMPHASIS_TITLE);
    render_top_cpus(out = out_to_memory(), &table, style, size.height / 4);
    line = put_lines(out, line, 0, end_line, EMPHASIS_NONE);
    render_top_heading(out = out_to_memory(), &table, style);
    line = put_lines(out, line, 0, end_line, EMPHASIS_HEADING);

    size_t selected = selected_in(screen, &table);
    size_t room = (size_t)(screen->rows_shown = MAX(end_line - line, 1));
    screen->first_shown = MIN(MAX(screen->first_shown + room, selected + 1) - room, selected);
    for (size_t at = screen->first_shown; at < table.row_count && line < end_line; at++) {
        const struct top_row *row = table.rows[at];
        bool slow = wait_is_slow(
            &(struct wait){.task = &row->sufferer->id, .delay_ns = top_row_max_ns(row)},
            TIME_UNKNOWN);
        render_top_row(out = out_to_memory(), screen->view, &table, at, style);
        line = put_lines(out, line, 0, end_line,
                         at == selected ? EMPHASIS_SELECTED
                         : slow         ? EMPHASIS_ALERT
                                        : EMPHASIS_NONE);
    }
}

void top_screen_draw(struct top_screen *screen)
{
    struct terminal_size size = terminal_clear();
    if (screen->page) {
        struct out *out = out_to_memory();
        out_text(out, screen->page);
        screen->rows_shown = MAX(size.height - 1, 1);
        put_lines(out, 0, screen->page_line, size.height - 1, EMPHASIS_NONE);
    } else {
        draw_table(screen, size);
    }
    draw_footer(screen, size.height - 1);
    terminal_show();
}

static void open_explanation(struct top_screen *screen)
{
    struct top_table table = table_of(screen);
    if (!table.row_count)
        return;
    const struct top_row *row = table.rows[selected_in(screen, &table)];
    const struct explanation *explanation = top_view_explanation(screen->view, row);
    const struct trace_facts *facts = engine_facts(screen->engine);
    struct out *out = out_to_memory();
    out->text_width = terminal_clear().width;
    if (!explanation || explanation->wait.delay_ns < top_row_max_ns(row))
        out_labelled(out, "NOTE",
                     xformat("Its longest wait, of %s, was one of too many to keep. `schedwhy "
                             "explain --tid %d` keeps it.",
                             duration_words(top_row_max_ns(row)).text, (int)row->sufferer->id.tid));
    if (explanation)
        render_explanation(
            out, explanation,
            &(struct explain_context){facts, MAX(facts->cpu_count, (unsigned)table.cpu_count)});
    screen->page = out_take_text(out);
}

/* How many rows or lines the key moves by; 0 for other keys. */
static long distance_of(const struct top_screen *screen, int key)
{
    if (key == KEY_GO_UP || key == 'k')
        return -1;
    if (key == KEY_GO_DOWN || key == 'j')
        return 1;
    if (key == KEY_GO_HOME)
        return -INT32_MAX;
    return key == KEY_GO_PAGE_UP     ? -screen->rows_shown
           : key == KEY_GO_PAGE_DOWN ? screen->rows_shown
                                     : 0;
}

static void press_on_page(struct top_screen *screen, int key)
{
    long lines = 0;
    for (const char *at = screen->page; (at = strchr(at, '\n')); at++)
        lines++;
    screen->page_line =
        (int)MAX(MIN(screen->page_line + distance_of(screen, key), lines - screen->rows_shown), 0);
    if (key == 'q' || key == ESCAPE || key == '\n' || key == KEY_ERASE) {
        free(screen->page);
        screen->page = NULL;
        screen->page_line = 0;
    }
}

static void press_in_filter(struct top_screen *screen, int key)
{
    size_t length = strlen(screen->filter);
    if (key == ESCAPE)
        length = 0;
    else if (key == KEY_ERASE)
        length -= length > 0;
    else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof screen->filter)
        screen->filter[length++] = (char)key;
    screen->filter[length] = '\0';
    screen->editing_filter = key != ESCAPE && key != '\n';
}

static void move_selection(struct top_screen *screen, long distance)
{
    struct top_table table = table_of(screen);
    long at = MIN((long)selected_in(screen, &table) + distance, (long)table.row_count - 1);
    screen->follows_row = at > 0;
    screen->selected_key = at > 0 ? table.rows[at]->key : 0;
}

static void show_unit(struct top_screen *screen, enum top_unit unit)
{
    screen->unit = unit;
    screen->follows_row = false;
}

static void press_on_table(struct top_screen *screen, int key)
{
    switch (key) {
    case 'q':
        screen->wants_quit = true;
        break;
    case '\n':
        open_explanation(screen);
        break;
    case '?':
    case 'h':
        screen->page = xstrdup(help_page);
        break;
    case 't':
    case 'p':
    case 'c':
        show_unit(screen, key == 't' ? TOP_THREADS : key == 'p' ? TOP_PROCESSES : TOP_CGROUPS);
        break;
    case '\t':
        show_unit(screen, (screen->unit + 1) % TOP_UNIT_COUNT);
        break;
    case 's':
        screen->order = (screen->order + 1) % TOP_ORDER_COUNT;
        break;
    case '/':
        screen->editing_filter = true;
        break;
    case ESCAPE:
        *screen->filter = '\0';
        break;
    case ' ':
        screen->paused = !screen->paused;
        break;
    case 'n':
    case KEY_GO_RIGHT:
        screen->paused |= screen->wants_step = !screen->live;
        break;
    case 'G':
    case KEY_GO_END:
        screen->wants_end = !screen->live;
        break;
    case 'r':
        top_view_reset(screen->view);
        break;
    default:
        if (distance_of(screen, key))
            move_selection(screen, distance_of(screen, key));
    }
}

void top_screen_press(struct top_screen *screen, int key)
{
    if (screen->page)
        press_on_page(screen, key);
    else if (screen->editing_filter)
        press_in_filter(screen, key);
    else
        press_on_table(screen, key);
}

void top_screen_free(struct top_screen *screen)
{
    free(screen->page);
}
