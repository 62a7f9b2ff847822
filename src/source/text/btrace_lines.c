#include "source/text/btrace_lines.h"

#include <inttypes.h>

#include "base/units.h"
#include "source/text/remarks.h"

static bool take_probe(const char **at, uint8_t *probe)
{
    static const char *const names[BTRACE_PROBE_COUNT] = {
        "enqueue", "dequeue", "off__cpu", "fork", "on__cpu", "remain__cpu",
    };
    if (!take(at, "sched:"))
        return false;
    for (*probe = 0; *probe < BTRACE_PROBE_COUNT; ++*probe)
        if (**at == *names[*probe] && take(at, names[*probe]))
            return take(at, " nsecs=");
    return false;
}

static bool parse_record(struct span line, struct btrace_record *record)
{
    const char *at = skip_blanks(line.start);
    uint64_t time_ns;
    /* The terminal's echo of Ctrl-C. */
    take(&at, "^C");
    if (!take_probe(&at, &record->probe) || !take_count(&at, TIME_MAX, &time_ns) ||
        !take(&at, " cpu=") || !take_cpu(&at, &record->cpu) || !take(&at, " tid=") ||
        !take_id(&at, &record->tid) || !take(&at, " pid=") || !take_id(&at, &record->pid))
        return false;
    record->other_tid = record->other_pid = ID_UNKNOWN;
    if (record->probe < BTRACE_FIRST_WITHOUT_ARGUMENTS &&
        !(take(&at, " arg0=") && take_id(&at, &record->other_tid) && take(&at, " arg1=") &&
          take_id(&at, &record->other_pid)))
        return false;
    if (!take(&at, " comm=") || at > line.end)
        return false;
    record->time_ns = (int64_t)time_ns;
    record->comm = comm_from(at, (size_t)(skip_blanks_back(at, line.end) - at));
    return true;
}

bool btrace_recognises(struct span head)
{
    take(&head.start, "\xef\xbb\xbf");
    for (const char *at = head.start; at; at = memchr(at, '\n', (size_t)(head.end - at))) {
        uint8_t probe;
        at = skip_blanks(at + (*at == '\n'));
        if (take_probe(&at, &probe))
            return true;
        if (at >= head.end)
            break;
    }
    return false;
}

void btrace_lines_start(struct btrace_lines *sorter, struct input *input, struct trace_facts *facts)
{
    lines_start(&sorter->lines, input);
    sorter->facts = facts;
    sorter->slots = xmalloc(BTRACE_SORT_LINES * sizeof *sorter->slots);
}

void btrace_lines_free(struct btrace_lines *sorter)
{
    merge_free(&sorter->waiting);
    free(sorter->slots);
}

static void hold(struct btrace_lines *sorter, const struct btrace_record *record)
{
    /* Nothing is given out until the slots are full, and then one for one. */
    struct btrace_record *slot =
        sorter->free_slot ? sorter->free_slot : &sorter->slots[sorter->waiting.heads.count];
    *slot = *record;
    merge_add(&sorter->waiting,
              (struct merge_head){slot->time_ns, (uint32_t)sorter->lines.number, slot});
}

static void hold_gap(struct btrace_lines *sorter, int16_t cpu, int64_t time_ns)
{
    hold(sorter, &(struct btrace_record){.probe = BTRACE_GAP, .cpu = cpu, .time_ns = time_ns});
}

static void read_record(struct btrace_lines *sorter, const struct btrace_record *record)
{
    int64_t *probe_ns = &sorter->probe_ns[record->cpu][record->probe];
    if (record->time_ns < *probe_ns) {
        facts_note(sorter->facts,
                   "the clock was set back at line %" PRIu64 ", and the rest was not read",
                   sorter->lines.number);
        sorter->ended = sorter->facts->truncated = true;
        return;
    }
    *probe_ns = record->time_ns;
    if (record->time_ns >= sorter->given_ns) {
        hold(sorter, record);
        sorter->latest = *record;
        return;
    }
    facts_note(sorter->facts,
               "some events were over the limit of %d lines out of order, and count as lost",
               BTRACE_SORT_LINES);
    sorter->facts->unplaced_lost_events++;
    hold_gap(sorter, record->cpu, sorter->given_ns);
}

static void read_other_line(struct btrace_lines *sorter, struct span line)
{
    const char *at = line.start;
    uint64_t count;
    if (take_count(&at, UINT32_MAX, &count) && take(&at, " events dropped")) {
        sorter->facts->unplaced_lost_events += count;
    } else if (lines_unterminated(&sorter->lines, line.start)) {
        if (!is_shell_prompt(line))
            note_cut_line(sorter->facts, &sorter->lines);
    } else if (span_find(line, " nsecs=")) {
        bad_lines_add(&sorter->bad, &sorter->lines);
        if (sorter->waiting.heads.count)
            hold_gap(sorter, sorter->latest.cpu, MAX(sorter->latest.time_ns, sorter->given_ns));
    }
}

static void fill(struct btrace_lines *sorter)
{
    while (!sorter->ended && sorter->waiting.heads.count < BTRACE_SORT_LINES) {
        if (lines_ready(&sorter->lines)) {
            struct span line = lines_current(&sorter->lines);
            struct btrace_record record;
            if (parse_record(line, &record))
                read_record(sorter, &record);
            else
                read_other_line(sorter, line);
            lines_skip(&sorter->lines, line.end);
        } else {
            sorter->ended = true;
        }
        if (sorter->ended)
            note_text_faults(sorter->facts, &sorter->bad, &sorter->lines);
    }
}

bool btrace_lines_next(struct btrace_lines *sorter, struct btrace_record *record)
{
    fill(sorter);
    const struct merge_head *first = merge_first(&sorter->waiting);
    if (!first)
        return false;
    sorter->free_slot = first->run;
    *record = *sorter->free_slot;
    sorter->given_ns = record->time_ns;
    merge_drop_first(&sorter->waiting);
    return true;
}
