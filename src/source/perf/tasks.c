#include "source/perf/tasks.h"

#define KERNEL_MAPPING "[kernel.kallsyms]"

/* Markers in a call chain, which say whose frames follow. */
#define CHAIN_KERNEL ((uint64_t)-128)
#define CHAIN_USER ((uint64_t)-512)
#define CHAIN_FIRST_MARKER ((uint64_t)-4095)

enum misc {
    MISC_MODE = 7,
    MISC_MODE_KERNEL = 1,
    MISC_MODE_USER = 2,
    MISC_EXEC = 1 << 13,     /* on a COMM */
    MISC_MADE_UP = 1 << 13,  /* on a FORK */
    MISC_DATA = 1 << 13,     /* on an MMAP */
    MISC_BUILD_ID = 1 << 14, /* on an MMAP2 */
};

void perf_tasks_pair(struct perf_tasks *tasks, int32_t recorder_tid, int32_t host_tid)
{
    if (recorder_tid <= 0 || host_tid <= 0)
        return;
    int32_t *known = idmap_get(&tasks->host_tids, (uint32_t)recorder_tid);
    if (!known)
        idmap_put(&tasks->host_tids, (uint32_t)recorder_tid, known = xmalloc(sizeof *known));
    *known = host_tid;
}

static int32_t host_tid(const struct perf_tasks *tasks, int32_t tid)
{
    if (!tasks->in_namespace)
        return tid;
    const int32_t *known = idmap_get(&tasks->host_tids, (uint32_t)tid);
    return known ? *known : ID_UNKNOWN;
}

static int32_t id_at(const uint8_t *record, size_t offset)
{
    return (int32_t)load_u32(record + offset);
}

static size_t translate_comm(struct perf_tasks *tasks, const uint8_t *record, size_t size,
                             struct event *events)
{
    enum {
        AT_PID = 8,
        AT_TID = 12,
        AT_NAME = 16
    };
    if (size <= AT_NAME)
        return 0;
    int32_t pid = id_at(record, AT_PID), tid = host_tid(tasks, id_at(record, AT_TID));
    if (tasks->header->symbols && (record_misc(record) & MISC_EXEC))
        symbols_forget(tasks->header->symbols, pid);
    if (tid <= 0)
        return 0;
    events[0] = (struct event){.type = EVENT_NAME, .flags = EVENT_NAMED, .tid = tid};
    events[0].name.comm = comm_from((const char *)record + AT_NAME, size - AT_NAME);
    if (tasks->in_namespace || pid <= 0)
        return 1;
    events[1] = (struct event){.type = EVENT_PROCESS, .tid = tid, .process.pid = pid};
    events[1].process.name = pid == tid ? events[0].name.comm.text : NULL;
    return 2;
}

/* In FORK and EXIT. */
enum {
    AT_TASK_PID = 8,
    AT_PARENT_PID = 12,
    AT_TASK_TID = 16,
    AT_PARENT_TID = 20,
    TASK_SIZE = 32
};

static size_t translate_fork(struct perf_tasks *tasks, const uint8_t *record,
                             const struct trailer *trailer, struct event *event)
{
    int32_t pid = id_at(record, AT_TASK_PID), parent_pid = id_at(record, AT_PARENT_PID);
    int32_t tid = id_at(record, AT_TASK_TID), parent_tid = id_at(record, AT_PARENT_TID);
    /* perf describes the threads that it finds running as forks without a time. */
    bool made_up = !trailer->time_ns || (record_misc(record) & MISC_MADE_UP);
    if (tasks->header->symbols && pid != tid) {
        idmap_put(&tasks->threaded_pids, (uint32_t)pid, tasks);
    } else if (tasks->header->symbols && !made_up) {
        idmap_remove(&tasks->threaded_pids, (uint32_t)pid);
        symbols_fork(tasks->header->symbols, parent_pid, pid);
    }
    if (tasks->in_namespace) {
        free(idmap_remove(&tasks->host_tids, (uint32_t)tid));
        return 0;
    }
    if (tid <= 0 || pid <= 0)
        return 0;
    if (made_up || parent_tid < 0)
        *event = (struct event){.type = EVENT_PROCESS,
                                .tid = tid,
                                .process = {.pid = pid, .parent_tid = MAX(parent_tid, 0)}};
    else
        *event = (struct event){.type = EVENT_FORK,
                                .cpu = (uint16_t)MAX(trailer->cpu, 0),
                                .tid = tid,
                                .fork = {.parent_tid = parent_tid, pid, .is_thread = pid != tid}};
    return 1;
}

static size_t translate_exit(struct perf_tasks *tasks, const uint8_t *record,
                             const struct trailer *trailer, struct event *event)
{
    int32_t pid = id_at(record, AT_TASK_PID), tid = host_tid(tasks, id_at(record, AT_TASK_TID));
    /* A process with threads may outlive any one of them, so its mappings stay. */
    if (tasks->header->symbols && pid == id_at(record, AT_TASK_TID) &&
        !idmap_get(&tasks->threaded_pids, (uint32_t)pid))
        symbols_forget(tasks->header->symbols, pid);
    *event = (struct event){.type = EVENT_EXIT, .cpu = (uint16_t)MAX(trailer->cpu, 0), .tid = tid};
    return tid > 0 && trailer->time_ns && !tasks->header->has_exit_tracepoint;
}

static void take_mapping(struct symbols *symbols, const uint8_t *record, size_t size)
{
    enum {
        AT_START = 16,
        AT_SIZE = 24,
        AT_OFFSET = 32,
        AT_FILE = 40,
        AT_INODE = 48,
        AT_PATH = 72
    };
    bool extended = record_type(record) == RECORD_MMAP2;
    size_t path_at = extended ? AT_PATH : AT_FILE;
    if (size <= path_at || (record_misc(record) & MISC_DATA))
        return;
    char *path = xstrndup((const char *)record + path_at, size - path_at);
    struct mapping mapping = {.start = load_u64(record + AT_START),
                              .size = load_u64(record + AT_SIZE),
                              .file_offset = load_u64(record + AT_OFFSET),
                              .path = path};
    if (extended && (record_misc(record) & MISC_BUILD_ID)) {
        mapping.build_id.size = MIN(record[AT_FILE], BUILD_ID_LIMIT);
        memcpy(mapping.build_id.bytes, record + AT_FILE + 4, mapping.build_id.size);
    } else if (extended) {
        mapping.inode = load_u64(record + AT_INODE);
    }
    unsigned mode = record_misc(record) & MISC_MODE;
    if (mode == MISC_MODE_USER) {
        symbols_map(symbols, id_at(record, AT_TASK_PID), &mapping);
    } else if (mode == MISC_MODE_KERNEL &&
               strncmp(path, KERNEL_MAPPING, strlen(KERNEL_MAPPING)) == 0) {
        /* The path goes on with a symbol's name, and the offset is where that symbol was. */
        if (path[strlen(KERNEL_MAPPING)])
            symbols_set_kernel_reference(symbols, path + strlen(KERNEL_MAPPING),
                                         mapping.file_offset);
        if (mapping.build_id.size)
            symbols_set_build_id(symbols, KERNEL_MAPPING, &mapping.build_id);
    }
    free(path);
}

size_t perf_tasks_translate(struct perf_tasks *tasks, const uint8_t *record, struct event *events)
{
    struct trailer trailer = record_trailer(&tasks->header->attrs, record);
    switch (record_type(record)) {
    case RECORD_COMM:
        return translate_comm(tasks, record, trailer.body_size, events);
    case RECORD_FORK:
        return trailer.body_size < TASK_SIZE ? 0 : translate_fork(tasks, record, &trailer, events);
    case RECORD_EXIT:
        return trailer.body_size < TASK_SIZE ? 0 : translate_exit(tasks, record, &trailer, events);
    default:
        take_mapping(tasks->header->symbols, record, trailer.body_size);
        return 0;
    }
}

uint32_t perf_tasks_stack(struct perf_tasks *tasks, int32_t pid, const struct sample_parts *parts)
{
    struct raw_stack stack = {.pid = pid};
    const uint8_t *end = parts->chain + 8 * parts->chain_depth;
    for (const uint8_t *at = parts->chain; at < end;) {
        uint64_t marker = load_u64(at);
        const uint8_t *first = at += 8;
        while (at < end && load_u64(at) < CHAIN_FIRST_MARKER)
            at += 8;
        if (marker == CHAIN_KERNEL) {
            stack.kernel = first;
            stack.kernel_depth = (size_t)(at - first) / 8;
        } else if (marker == CHAIN_USER) {
            stack.user = first;
            stack.user_depth = (size_t)(at - first) / 8;
        }
    }
    return symbols_stack(tasks->header->symbols, &stack);
}

void perf_tasks_free(struct perf_tasks *tasks)
{
    idmap_free(&tasks->host_tids, free);
    idmap_free(&tasks->threaded_pids, NULL);
}
