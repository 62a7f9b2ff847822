#include "cli/top/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>

#include "render/escape.h"

enum colour_pair {
    PAIR_HEADING = 1,
    PAIR_ALERT,
};

static struct {
    SCREEN *screen;
    FILE *keyboard;
    bool unicode, coloured;
} terminal;

void terminal_close(void)
{
    if (!terminal.screen)
        return;
    endwin();
    delscreen(terminal.screen);
    fclose(terminal.keyboard);
    terminal.screen = NULL;
}

static void restore_and_die(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): a garbled terminal is the greater harm */
    endwin();
    raise(number);
}

static void use_colours(void)
{
    const char *no_colour = getenv("NO_COLOR");
    terminal.coloured = (!no_colour || !*no_colour) && has_colors() && start_color() == OK &&
                        use_default_colors() == OK;
    if (terminal.coloured) {
        init_pair(PAIR_HEADING, COLOR_CYAN, -1);
        init_pair(PAIR_ALERT, COLOR_RED, -1);
    }
}

bool terminal_open(struct error *error)
{
    static const int fatal_signals[] = {SIGQUIT, SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
    setlocale(LC_CTYPE, "");
    terminal.unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    /* Standard input may be the trace. */
    terminal.keyboard = fopen("/dev/tty", "re");
    if (!terminal.keyboard)
        return fail_errno(error, "top needs a terminal, or --batch");
    terminal.screen = newterm(NULL, stdout, terminal.keyboard);
    if (!terminal.screen) {
        fclose(terminal.keyboard);
        return fail(error, "this terminal's type is not known: set TERM, or use --batch");
    }
    atexit(terminal_close);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i],
                  &(struct sigaction){.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    set_escdelay(25);
    curs_set(0);
    use_colours();
    return true;
}

struct terminal_size terminal_clear(void)
{
    erase();
    return (struct terminal_size){COLS, LINES, terminal.unicode};
}

static attr_t attributes_of(enum emphasis emphasis)
{
    if (emphasis == EMPHASIS_TITLE)
        return A_BOLD;
    if (emphasis == EMPHASIS_SELECTED)
        return A_REVERSE;
    if (emphasis == EMPHASIS_HEADING)
        return A_BOLD | (terminal.coloured ? COLOR_PAIR(PAIR_HEADING) : A_UNDERLINE);
    if (emphasis == EMPHASIS_ALERT)
        return terminal.coloured ? COLOR_PAIR(PAIR_ALERT) : A_BOLD;
    return A_NORMAL;
}

void terminal_put_line(int line, const char *text, enum emphasis emphasis)
{
    struct out *out = out_to_memory();
    out_fitted(out, text, COLS);
    char *fitted = out_take_text(out), *to = fitted;
    for (const char *at = fitted; *at; at++)
        if (terminal.unicode || !(*at & 0x80))
            *to++ = *at;
        else if (*at & 0x40)
            *to++ = '?';
    *to = '\0';
    attr_on(attributes_of(emphasis), NULL);
    mvaddstr(line, 0, fitted);
    attr_off(attributes_of(emphasis), NULL);
    free(fitted);
}

void terminal_show(void)
{
    refresh();
}

int terminal_key(int timeout_ms)
{
    static const int translations[][2] = {
        {ERR, KEY_NOTHING},
        {KEY_UP, KEY_GO_UP},
        {KEY_DOWN, KEY_GO_DOWN},
        {KEY_RIGHT, KEY_GO_RIGHT},
        {KEY_PPAGE, KEY_GO_PAGE_UP},
        {KEY_NPAGE, KEY_GO_PAGE_DOWN},
        {KEY_HOME, KEY_GO_HOME},
        {KEY_END, KEY_GO_END},
        {KEY_BACKSPACE, KEY_ERASE},
        {0x7f, KEY_ERASE},
        {'\b', KEY_ERASE},
        {KEY_ENTER, '\n'},
        {'\r', '\n'},
    };
    timeout(timeout_ms);
    int key = getch();
    for (size_t i = 0; i < COUNT_OF(translations); i++)
        if (key == translations[i][0])
            return translations[i][1];
    return key > UINT8_MAX ? KEY_OTHER : key;
}
