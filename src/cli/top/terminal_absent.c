/* In place of terminal.c, in a build without ncurses. It never opens, so nothing is drawn. */

#include <stdlib.h>

#include "cli/top/terminal.h"

bool terminal_open(struct error *error)
{
    return fail(error, "this schedwhy was built without ncurses, so top needs --batch");
}

void terminal_close(void)
{
}

struct terminal_size terminal_clear(void)
{
    abort();
}

void terminal_put_line(int line, const char *text, enum emphasis emphasis)
{
    (void)line, (void)text, (void)emphasis;
    abort();
}

void terminal_show(void)
{
    abort();
}

int terminal_key(int timeout_ms)
{
    (void)timeout_ms;
    abort();
}
