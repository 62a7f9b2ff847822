#include "cli/judging.h"

#include "render/check.h"
#include "render/escape.h"
#include "render/filters.h"

char *quoted_source(const struct request *request)
{
    const char *path = request->paths[0];
    if (!path)
        return NULL;
    struct out *out = out_to_memory();
    if (strcmp(path, "-") == 0) {
        out_text(out, "TRACE");
    } else {
        out_text(out, *path == '-' ? "-i " : "");
        out_shell_word(out, path);
    }
    out_cpu_filter(out, &request->selection);
    out_time_filter(out, &request->selection);
    out_text(out, request->from_wakeup ? " --from wakeup" : "");
    return out_take_text(out);
}

void enforce_limits(struct request *request, const struct limits *limits)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!limit_exceeded(&limits->by_metric[metric]))
            continue;
        char *sentence = limit_sentence(limits, metric);
        note(request, "%s", sentence);
        free(sentence);
        request->exit_status = EXIT_OVER_LIMIT;
    }
}
