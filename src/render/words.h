#pragma once

/* Values as people read them, the same in every view. */

#include "render/out.h"
#include "trace/wait.h"

/* These return NULL for what is unknown. */
const char *wait_kind_name(enum wait_kind kind);
const char *context_name(enum context context);

/* Short enough to pass by value, so that it can be used inside a printf's arguments. */
struct words {
    char text[96];
};

/* Three digits or so, with a unit: "870 ns", "12.4 us", "28.5 ms", "1.63 s". */
struct words duration_words(int64_t duration_ns);
/* "68%", "0.2%" or "<0.1%". */
struct words percent_words(int64_t part, int64_t whole);
/* "18,204". */
struct words count_words(uint64_t count);
/* "api[4121]", escaped for a terminal. */
struct words task_words(const struct task_id *task);

/* A live run shows the time of day. A trace shows its own clock, which is what --time takes. */
struct display_clock {
    bool time_of_day;
    int64_t wall_offset_ns;
    int64_t shown_second; /* the last one converted, and its text */
    char shown[9];
};

void out_moment(struct out *out, struct display_clock *clock, int64_t time_ns, int width);
