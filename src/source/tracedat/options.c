#include "source/tracedat/options.h"

#include <stdio.h>

static uint64_t statistic(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? MIN(strtoull(at + strlen(label), NULL, 10), UINT32_MAX) : 0;
}

/* Either a CPU's `stats` file, or a heading for those of an instance. */
static void take_statistics(struct tracedat_layout *layout, const char *text)
{
    if (sscanf(text, " Buffer: %63[^\n]", layout->losses_buffer_name) == 1)
        return;
    struct cpu_losses losses = {
        .cpu = (unsigned)statistic(text, "CPU:"),
        .overwritten = statistic(text, "\noverrun:"),
        .dropped = statistic(text, "\ndropped events:"),
    };
    memcpy(losses.buffer_name, layout->losses_buffer_name, sizeof losses.buffer_name);
    uint64_t records = statistic(text, "\nentries:") + statistic(text, "\nread events:");
    if (records && losses.cpu < CPU_LIMIT && layout->record_counts.count < CPU_LIMIT) {
        struct cpu_records *counted = ARRAY_PUSH(layout->record_counts);
        *counted = (struct cpu_records){.cpu = losses.cpu, .count = records};
        memcpy(counted->buffer_name, losses.buffer_name, sizeof counted->buffer_name);
    }
    if ((losses.overwritten || losses.dropped) && layout->losses.count < CPU_LIMIT)
        *ARRAY_PUSH(layout->losses) = losses;
}

/* Lines of "PID COUNT NAME", each followed by COUNT of "START END PATH", all in hexadecimal. */
static void take_process_maps(struct symbols *symbols, char *text)
{
    int32_t pid = ID_UNKNOWN;
    uint64_t left = 0, file_start = 0;
    const char *previous_path = "";
    for (char *rest, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        uint64_t first = strtoull(line, &line, 16), second = strtoull(line, &line, 16);
        const char *path = line + strspn(line, " ");
        if (!left) {
            pid = (int32_t)(first & INT32_MAX);
            left = second;
            previous_path = "";
            continue;
        }
        left--;
        /* No offsets are saved, but a file is mapped from its start onwards. */
        if (strcmp(path, previous_path) != 0)
            file_start = first;
        previous_path = path;
        symbols_map(symbols, pid,
                    &(struct mapping){first, second - first, first - file_start, .path = path});
    }
}

void tracedat_current_clock(const char *clocks, char clock[CLOCK_NAME_SIZE])
{
    if (strchr(clocks, '['))
        sscanf(strchr(clocks, '['), "[%23[^]]", clock);
}

static void take_text(struct tracedat_layout *layout, enum option option, char *text)
{
    switch (option) {
    case OPTION_DATE:
        /* As in `trace-cmd report`, the times themselves move to the wall clock. */
        layout->offset_ns += strtoull(text, NULL, 0) * NS_PER_US;
        layout->facts->has_wall_clock = true;
        break;
    case OPTION_OFFSET:
        layout->offset_ns += strtoull(text, NULL, 0);
        break;
    case OPTION_CPU_STATISTICS:
        take_statistics(layout, text);
        break;
    case OPTION_CLOCK:
        tracedat_current_clock(text, layout->clock);
        break;
    case OPTION_UNAME:
        sscanf(text, "%*s %*s %79s", layout->facts->kernel_release);
        break;
    case OPTION_CPU_COUNT:
        /* gpuvis's trace-cmd had already given this number to the kernel's saved_tgids. */
        if (!layout->saved_tgids)
            layout->saved_tgids = xstrdup(text);
        break;
    case OPTION_PROCESS_MAPS:
        if (layout->symbols)
            take_process_maps(layout->symbols, text);
        break;
    default:
        break;
    }
}

void tracedat_option_take(struct tracedat_layout *layout, enum option option, struct cursor *body)
{
    if (option == OPTION_CPU_COUNT && cursor_left(body) == 4) {
        uint32_t count = cursor_u32(body);
        layout->facts->cpu_count = count <= CPU_LIMIT ? count : 0;
    } else if (option == OPTION_TSC_TO_NS) {
        layout->multiplier = cursor_u32(body);
        layout->shift = cursor_u32(body);
    } else {
        char *text = cursor_text(body, cursor_left(body));
        take_text(layout, option, text);
        free(text);
    }
}
