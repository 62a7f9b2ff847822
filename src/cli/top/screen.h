#pragma once

/* What top shows, and what each key does. */

#include "render/top.h"

struct top_screen {
    struct top_view *view;
    const struct engine *engine;
    struct display_clock clock;
    enum top_unit unit;
    enum top_order order;
    bool live, ended;
    /* What the keys asked for. Whoever runs the trace acts on them. */
    bool paused, wants_step, wants_end, wants_quit;

    char filter[40];
    bool editing_filter;
    bool follows_row; /* else the first row is the selected one, whichever that is */
    uint64_t selected_key;
    size_t first_shown;
    char *page; /* text shown in place of the table, or NULL */
    int page_line;
    int rows_shown;
};

void top_screen_draw(struct top_screen *screen);
void top_screen_press(struct top_screen *screen, int key);
void top_screen_free(struct top_screen *screen);
