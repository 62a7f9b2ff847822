#include "source/perfetto/processes.h"

#include "source/perfetto/player.h"

struct tree {
    struct extent bytes;
    int64_t boot_ns;
};

enum mark_kind {
    MARK_FORK,
    MARK_WAKEUP_NEW,
    MARK_DEATH,
    MARK_RENAME,
    MARK_PROCESS, /* a tree's entry for a leader */
    MARK_THREAD,  /* and for another thread */
};

/* Something that happened to a tid, or was said of it. */
struct mark {
    int64_t time_ns;
    int64_t scan_start_ns; /* a tree's entry was read between this and `time_ns` */
    struct extent name;
    int32_t tid, pid;
    uint8_t kind; /* enum mark_kind */
};

struct processes {
    struct score *score;
    struct pile *trees, *marks; /* both by time */
    bool has_trees, has_births;
    int64_t last_scan_start_ns;
};

struct processes *processes_new(struct score *score)
{
    struct processes *processes = xcalloc(1, sizeof *processes);
    processes->score = score;
    processes->trees = pile_new(&score->stash, sizeof(struct tree));
    processes->marks = pile_new(&score->stash, sizeof(struct mark));
    return processes;
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    pile_free(processes->trees);
    pile_free(processes->marks);
    free(processes);
}

void processes_add_tree(struct processes *processes, struct extent bytes, int64_t boot_ns)
{
    processes->has_trees = true;
    pile_add(processes->trees, boot_ns, &(struct tree){bytes, boot_ns});
}

static void add_mark(struct processes *processes, enum mark_kind kind, int32_t tid, int64_t time_ns)
{
    struct mark mark = {.time_ns = time_ns, .tid = tid, .kind = (uint8_t)kind};
    pile_add(processes->marks, time_ns, &mark);
}

void processes_add_event(struct processes *processes, const struct event *event)
{
    if (event->type == EVENT_FORK || event->type == EVENT_WAKEUP_NEW) {
        processes->has_births = true;
        add_mark(processes, event->type == EVENT_FORK ? MARK_FORK : MARK_WAKEUP_NEW, event->tid,
                 event->time_ns);
    } else if (event->type == EVENT_EXEC || event->type == EVENT_NAME) {
        add_mark(processes, MARK_RENAME, event->tid, event->time_ns);
    }
}

/* The program's name without its folder. Kernel threads have slashes in theirs. */
static struct wire process_name(struct wire entry)
{
    struct wire name = wire_bytes(entry, PROCESS_CMDLINE);
    if (wire_finished(name) || (*name.at != '/' && *name.at != '.'))
        return name;
    for (const uint8_t *at = name.at; at < name.end && *at != ' '; at++)
        if (*at == '/')
            name.at = at + 1;
    return name;
}

static int64_t trace_time_ns(uint64_t boot_ns, int64_t boot_to_trace_ns)
{
    return boot_ns <= TIME_MAX ? MAX((int64_t)boot_ns + boot_to_trace_ns, 0) : 0;
}

static void mark_entries(struct processes *processes, const struct tree *tree, struct wire message,
                         int64_t boot_to_trace_ns)
{
    uint64_t end_boot_ns = wire_number(message, TREE_COLLECTION_END_TIMESTAMP, UINT64_MAX);
    struct mark mark = {.scan_start_ns = trace_time_ns((uint64_t)tree->boot_ns, boot_to_trace_ns)};
    mark.time_ns = MAX(mark.scan_start_ns, trace_time_ns(end_boot_ns, boot_to_trace_ns));
    processes->last_scan_start_ns = mark.scan_start_ns;
    const uint8_t *start = message.at;
    for (struct field field; wire_next(&message, &field);) {
        bool is_process = field.tag == BYTES_TAG(TREE_PROCESS);
        if (!is_process && field.tag != BYTES_TAG(TREE_THREAD))
            continue;
        uint64_t tid = wire_number(field.bytes, is_process ? PROCESS_PID : TREE_THREAD_TID, 0);
        uint64_t pid = is_process ? tid : wire_number(field.bytes, TREE_THREAD_TGID, 0);
        if (!tid || !is_id(tid) || !is_id(pid))
            continue;
        struct wire name =
            is_process ? process_name(field.bytes) : wire_bytes(field.bytes, TREE_THREAD_NAME);
        mark.kind = is_process ? MARK_PROCESS : MARK_THREAD;
        mark.tid = (int32_t)tid;
        mark.pid = pid ? (int32_t)pid : ID_UNKNOWN;
        mark.name = (struct extent){0};
        if (name.at)
            mark.name = (struct extent){tree->bytes.offset + (uint64_t)(name.at - start),
                                        (uint32_t)MIN(wire_size(name), NAME_LIMIT - 1),
                                        tree->bytes.in_stash};
        pile_add(processes->marks, mark.time_ns, &mark);
    }
}

/* Without fork events, only a thread's last switch shows that its tid is free again. */
static bool mark_deaths(struct processes *processes, struct error *error)
{
    int32_t *running = xcalloc(CPU_LIMIT, sizeof *running);
    struct event *batch = xcalloc(EVENT_BATCH, sizeof *batch);
    struct player *player = player_new(processes->score);
    ssize_t count;
    while ((count = player_read(player, batch, error)) > 0 &&
           batch->time_ns <= processes->last_scan_start_ns) {
        for (const struct event *event = batch; event < batch + count; event++) {
            if (event->type != EVENT_SWITCH)
                continue;
            char state = event->switched.prev_state;
            if (state == 'X' || state == 'Z' || state == 'x')
                add_mark(processes, MARK_DEATH,
                         event->tid == ID_UNKNOWN ? running[event->cpu] : event->tid,
                         event->time_ns);
            running[event->cpu] = event->switched.next_tid;
        }
    }
    player_free(player);
    free(batch);
    free(running);
    return count >= 0;
}

/* What the marks of one tid have shown so far. */
struct life {
    int32_t tid, described_pid;
    int64_t born_ns, named_ns; /* TIME_UNKNOWN: before the trace */
    bool is_reused, just_forked;
};

static void describe(struct score *score, struct life *life, const struct mark *mark,
                     int64_t last_gap_end_ns)
{
    /* Either of two lives could have been there when the entry was read. */
    if (life->is_reused && life->born_ns > mark->scan_start_ns)
        return;
    /* A new process for the same tid means a birth that was not recorded. */
    bool is_stranger = life->described_pid != ID_UNKNOWN && mark->pid != life->described_pid;
    int64_t earliest_ns =
        is_stranger ? mark->scan_start_ns : MIN(last_gap_end_ns, mark->scan_start_ns);
    struct cue cue = {
        .time_ns = MAX(life->born_ns, earliest_ns) + 1,
        .kind = CUE_PROCESS,
        .thread = {mark->tid, mark->pid, {0}},
    };
    bool named_at_birth = mark->kind == MARK_PROCESS && life->named_ns < cue.time_ns;
    if (mark->pid != ID_UNKNOWN && mark->pid != life->described_pid &&
        !(named_at_birth && mark->name.size))
        score_add(score, cue);
    if (mark->pid != ID_UNKNOWN)
        life->described_pid = mark->pid;
    cue.time_ns = MAX(cue.time_ns, life->named_ns + 1);
    cue.kind = mark->kind == MARK_PROCESS ? CUE_PROCESS : CUE_THREAD_NAME;
    cue.thread.name = mark->name;
    if (mark->name.size)
        score_add(score, cue);
}

static void follow_lives(struct score *score, struct pile *by_tid, int64_t last_gap_end_ns)
{
    struct life life = {.tid = ID_UNKNOWN};
    pile_rewind(by_tid);
    for (struct mark mark; pile_next(by_tid, &mark);) {
        bool seen_before = mark.tid == life.tid;
        if (!seen_before)
            life = (struct life){mark.tid, ID_UNKNOWN, TIME_UNKNOWN, TIME_UNKNOWN, false, false};
        if (mark.kind == MARK_PROCESS || mark.kind == MARK_THREAD)
            describe(score, &life, &mark, last_gap_end_ns);
        else if (mark.kind == MARK_RENAME)
            life.named_ns = mark.time_ns;
        else if (mark.kind == MARK_FORK && life.just_forked)
            life.born_ns = mark.time_ns;
        else if (!(mark.kind == MARK_WAKEUP_NEW && life.just_forked))
            life = (struct life){mark.tid,
                                 ID_UNKNOWN,
                                 mark.time_ns,
                                 TIME_UNKNOWN,
                                 seen_before || mark.kind == MARK_DEATH,
                                 false};
        life.just_forked = mark.kind == MARK_FORK;
    }
}

bool processes_place(struct processes *processes, int64_t boot_to_trace_ns, int64_t last_gap_end_ns,
                     struct error *error)
{
    if (!processes->has_trees)
        return true;
    struct score *score = processes->score;
    struct loaded buffer = {0};
    pile_rewind(processes->trees);
    for (struct tree tree; pile_next(processes->trees, &tree);)
        mark_entries(processes, &tree, score_load(score, tree.bytes, &buffer), boot_to_trace_ns);
    free(buffer.items);
    if (!processes->has_births && !mark_deaths(processes, error))
        return false;

    struct pile *by_tid = pile_new(&score->stash, sizeof(struct mark));
    pile_rewind(processes->marks);
    for (struct mark mark; pile_next(processes->marks, &mark);)
        pile_add(by_tid, mark.tid, &mark);
    follow_lives(score, by_tid, last_gap_end_ns);
    pile_free(by_tid);
    return true;
}
