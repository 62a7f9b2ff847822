#pragma once

/* The only user of ncurses. The terminal is put back on every way out. */

#include "base/error.h"

enum key {
    KEY_NOTHING = -1,
    KEY_GO_UP = 256,
    KEY_GO_DOWN,
    KEY_GO_RIGHT,
    KEY_GO_PAGE_UP,
    KEY_GO_PAGE_DOWN,
    KEY_GO_HOME,
    KEY_GO_END,
    KEY_ERASE,
    KEY_OTHER, /* a resize too */
};

enum emphasis {
    EMPHASIS_NONE,
    EMPHASIS_TITLE,
    EMPHASIS_HEADING,
    EMPHASIS_SELECTED,
    EMPHASIS_ALERT,
};

struct terminal_size {
    int width, height;
    bool unicode;
};

bool terminal_open(struct error *error);
void terminal_close(void);

/* Begins a new picture. */
struct terminal_size terminal_clear(void);
/* Cut to the width. */
void terminal_put_line(int line, const char *text, enum emphasis emphasis);
void terminal_show(void);

/* A byte, or an enum key. Enter is '\n'. */
int terminal_key(int timeout_ms);
