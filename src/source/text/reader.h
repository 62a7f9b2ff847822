#pragma once

/* The state that kernel_text.c, which reads event lines, shares with between.c, which reads the
 * rest. */

#include "source/text/backlog.h"
#include "source/text/bad_lines.h"
#include "source/text/bare_clock.h"
#include "source/text/frames.h"

enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_FTRACE,
    DIALECT_TRACE_CMD,
    DIALECT_PERF,
};

/* Both are one more than an event's number in the backlog, or 0. */
struct cpu_progress {
    uint64_t heard_until; /* the last event added when this CPU's latest line had been read */
    uint64_t stack_owner; /* that line's own event */
};

struct pending_loss {
    unsigned cpu;
    uint64_t count;
};

/* Text is taken in the order of its lines, which is right only if that is the order of time. */
struct order_watch {
    int64_t newest_ns, gap_end_ns;
    uint64_t back_steps, first_line; /* events older than the newest, by however little */
    uint64_t late, first_late_line;  /* those of them that were left out */
};

struct reader {
    struct source source;
    unsigned wants;
    struct lines lines;
    struct backlog backlog;
    bool ended;
    /* On a slow pipe, the events before `due` are not held any longer, and `next_due` follows. */
    uint64_t due, next_due;
    int64_t next_due_ns;

    enum dialect dialect;
    bool has_cpus_header, inflating, is_html, outside_data;
    const char *advice; /* in case no event turns up */

    uint64_t event_lines;
    int64_t last_ns;
    unsigned last_cpu;
    bool last_line_sent;
    struct bare_clock bare_clock;
    struct order_watch order;

    bool overwritten;                  /* so each CPU's record begins at another time */
    bool after_bad_line;               /* of no known time or CPU */
    ARRAY(struct pending_loss) losses; /* they end at the next event */
    struct bad_lines bad;

    bool foreign_tids; /* perf ran in a pid namespace */
    bool old_plugin;
    struct {
        bool known;
        uint64_t instance;
    } owners[LINE_KIND_COUNT]; /* the trace-cmd buffer that each kind is read from */

    struct frames frames;
    uint64_t frames_owner; /* like `stack_owner`, for the frames that follow */
    struct cpu_progress cpus[CPU_LIMIT];
};

/* Reads, and steps over, a line that is no event. */
void read_between_events(struct reader *reader);
/* For an event line whose fields mean nothing to us: it may announce a stack, or a loss. */
void read_other_event(struct reader *reader, const struct prefix *prefix);
/* Adds the gaps that end at the latest event line. */
void place_gaps(struct reader *reader);
/* For an event that is older than one before it. If it cannot be used, it leaves a gap. */
bool comes_too_late(struct reader *reader);
/* Judges by the first events whether some CPUs were left out. */
void find_recorded_cpus(struct reader *reader);
/* Gives the frames that were collected to their event. */
void attach_frames(struct reader *reader);
