#include "source/text/remarks.h"

#include <strings.h>

/* Far above any real loss, and far below what could overflow a sum. */
#define MOST_LOST (UINT64_C(1) << 44)

#define GIVE_PERF_DATA "; give the perf.data itself, or the output of `perf script`"

/* `CPU:0 [LOST 42 EVENTS]` or `CPU:0 [42 EVENTS DROPPED]`, with or without the count. */
static bool parse_lost(struct span line, struct remark *remark)
{
    const char *at = span_find(line, "CPU:");
    if (!at || !take(&at, "CPU:") || !take_count(&at, CPU_LIMIT - 1, &remark->cpu) ||
        !take(&at, " ["))
        return false;
    bool from_kernel = take(&at, "LOST ");
    if (!take_count(&at, MOST_LOST, &remark->count))
        remark->count = 0;
    at = skip_blanks(at);
    return from_kernel ? take(&at, "EVENTS]") : take(&at, "EVENTS DROPPED]");
}

static bool parse_entries(const char *at, struct remark *remark)
{
    uint64_t kept, written;
    if (!take(&at, "# entries-in-buffer/entries-written: ") || !take_count(&at, MOST_LOST, &kept) ||
        !take(&at, "/") || !take_count(&at, MOST_LOST, &written))
        return false;
    remark->count = written > kept ? written - kept : 0;
    at = skip_blanks(at);
    if (!take(&at, "#P:") || !take_count(&at, CPU_LIMIT, &remark->cpu))
        remark->cpu = 0;
    return true;
}

static enum remark_type type_of(struct span line, struct remark *remark)
{
    const char *at = skip_blanks(line.start);
    if (parse_lost(line, remark))
        return REMARK_LOST;
    if (take(&at, "##### CPU "))
        return REMARK_BUFFER_STARTED;
    if (parse_entries(at, remark))
        return REMARK_ENTRIES;
    if (take(&at, "cpus=") || take(&at, "# nrcpus avail : "))
        return take_count(&at, CPU_LIMIT, &remark->cpu) ? REMARK_CPU_COUNT : REMARK_NONE;
    if (take(&at, "Processed "))
        return span_find(line, " and lost ") ? REMARK_PERF_LOST : REMARK_NONE;
    if (span_ends_with(line, "TRACE:"))
        return REMARK_ATRACE;
    if (strncasecmp(at, "<!doctype html", strlen("<!doctype html")) == 0 || take(&at, "<html"))
        return REMARK_HTML;
    if (take(&at, "<script class=\"trace-data\"") || take(&at, "var linuxPerfData = \"\\"))
        return span_find(line, "</script>") ? REMARK_NONE : REMARK_DATA_BEGINS;
    /* Other blocks hold JSON. */
    if (take(&at, "</script>") || take(&at, "{\""))
        return REMARK_DATA_ENDS;
    return REMARK_NONE;
}

struct remark remark_parse(struct span line)
{
    struct remark remark = {0};
    remark.type = type_of(line, &remark);
    return remark;
}

bool is_shell_prompt(struct span line)
{
    line.end = skip_blanks_back(line.start, line.end);
    if (line.end <= line.start)
        return true;
    return !is_blank(*line.start) && (strchr("#$%>", line.end[-1]) || span_find(line, "$ ") ||
                                      span_find(line, "# ") || span_find(line, "^C"));
}

const char *other_text_advice(struct span line)
{
    static const struct {
        const char *sign, *advice;
    } kinds[] = {
        {"wait time  sch delay", "it is the output of `perf sched timehist`" GIVE_PERF_DATA},
        {"Runtime summary", "it is the output of `perf sched timehist`" GIVE_PERF_DATA},
        {"|   Runtime ms  |", "it is the output of `perf sched latency`" GIVE_PERF_DATA},
        {"count     distribution", "it is a finished histogram, not a trace"},
        {"\"traceEvents\"",
         "it is a JSON trace; give the Perfetto or systrace file that it was made from"},
        {"# tracer: function_graph",
         "it is from the function_graph tracer; record with the nop tracer"},
        {"# tracer: ", "the ftrace buffer was empty; enable events/sched/sched_switch and "
                       "sched_waking, and write 1 to tracing_on"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_find(line, kinds[i].sign))
            return kinds[i].advice;
    return NULL;
}
