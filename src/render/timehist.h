#pragma once

/* timehist's rows and summary, in perf's layout or as JSON or CSV. */

#include "render/aligned.h"
#include "render/rows.h"
#include "view/run_summary.h"

struct timehist_layout {
    bool cpu_visual, priority, pre_migration, state, next;
};

struct timehist_text;

struct timehist_text *timehist_text_new(struct out *out, const struct engine *engine,
                                        const struct timehist_layout *layout);
void timehist_text_free(struct timehist_text *text);
struct timehist_sink timehist_text_sink(struct timehist_text *text);

/* Close it with rows_close(). */
struct rows *timehist_rows_open(struct out *out, enum output_format format);
struct timehist_sink timehist_rows_sink(struct rows *rows);

/* `by_state` shows where the time off the CPU went, in place of the runs' lengths. */
void write_summary_text(struct out *out, struct run_summary *summary, bool by_state);
void write_summary_rows(struct out *out, enum output_format format, struct run_summary *summary);

/* perf's "name[tid/pid]", or "name[tid]" for a leader. Pads as printf does. */
void out_task_label(struct out *out, const struct task_id *task, int width);
/* Cut to the microsecond as perf does, where out_ms() rounds. An unknown length is 0.000. */
static inline __attribute__((always_inline)) void out_perf_ms(struct out *out, int64_t length_ns,
                                                              int width)
{
    out_aligned(out, MAX(length_ns, 0) / NS_PER_US, 3, width);
}
