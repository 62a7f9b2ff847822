#include "view/slice_names.h"

#define COMM_SLOTS 1024

struct last_names {
    int32_t comm, process_name, pid;
    uint32_t leader; /* its life; 0 if not known */
};

/* In each thread, since its leader may exit before it. */
struct known_process {
    int32_t name;
    uint32_t leader;
};

struct slice_names {
    struct engine *engine;
    struct name_table *table;
    size_t process_slot;
    ARRAY(struct last_names) by_life;
    struct known_comm {
        struct comm comm;
        int32_t id;
    } comms[COMM_SLOTS]; /* by tid */
};

static inline int32_t comm_id(struct slice_names *names, const struct task_id *task)
{
    if (!task->named)
        return NO_NAME;
    struct known_comm *known = &names->comms[(uint32_t)task->tid % COMM_SLOTS];
    if (unlikely(known->id == NO_NAME || memcmp(&known->comm, &task->comm, sizeof task->comm) != 0))
        *known = (struct known_comm){task->comm, name_id(names->table, task->comm.text)};
    return known->id;
}

static struct known_process find_process(struct slice_names *names, int32_t pid)
{
    const struct thread *leader = pid > IDLE_TID ? engine_thread(names->engine, pid) : NULL;
    if (!leader)
        return (struct known_process){0};
    const char *name = engine_process_name(names->engine, pid);
    return (struct known_process){name == leader->id.comm.text ? comm_id(names, &leader->id)
                                                               : name_id(names->table, name),
                                  leader->serial <= UINT32_MAX ? (uint32_t)leader->serial : 0};
}

struct named_life slice_names_of_thread(struct slice_names *names, const struct thread *thread)
{
    struct known_process *known = thread_slot(thread, names->process_slot);
    struct known_process current = find_process(names, thread->id.pid);
    if (current.name != NO_NAME)
        *known = current;
    return (struct named_life){(int64_t)thread->serial, comm_id(names, &thread->id), known->name};
}

struct named_life slice_names_of_task(struct slice_names *names, const struct task_id *task)
{
    const struct thread *thread = engine_thread(names->engine, task->tid);
    if (thread && thread->id.named && (task->pid == ID_UNKNOWN || task->pid == thread->id.pid))
        return slice_names_of_thread(names, thread);
    int32_t comm = comm_id(names, task);
    return (struct named_life){-1, comm,
                               task->pid == task->tid ? comm : find_process(names, task->pid).name};
}

static void on_thread_end(void *self, struct thread *thread)
{
    struct slice_names *names = self;
    while (names->by_life.count <= thread->serial)
        *ARRAY_PUSH(names->by_life) = (struct last_names){0};
    struct named_life last = slice_names_of_thread(names, thread);
    const struct known_process *process = thread_slot(thread, names->process_slot);
    names->by_life.items[thread->serial] =
        (struct last_names){last.comm, last.process_name, thread->id.pid, process->leader};
}

static void revise(const struct slice_names *names, int64_t life, int32_t *comm,
                   int32_t *process_name, int32_t *pid)
{
    if ((uint64_t)life >= names->by_life.count || names->by_life.items[life].comm == NO_NAME)
        return;
    const struct last_names *last = &names->by_life.items[life];
    int32_t leaders = last->leader < names->by_life.count
                          ? names->by_life.items[last->leader].process_name
                          : NO_NAME;
    *comm = last->comm;
    *process_name = leaders == NO_NAME ? last->process_name : leaders;
    *pid = last->pid;
}

void slice_names_revise(const struct slice_names *names, struct slice_row *row)
{
    revise(names, row->life, &row->comm, &row->process_name, &row->pid);
    revise(names, row->waker_life, &row->waker_comm, &row->waker_process_name, &row->waker_pid);
}

struct slice_names *slice_names_new(struct engine *engine, struct name_table *table, bool remembers)
{
    struct slice_names *names = xcalloc(1, sizeof *names);
    names->engine = engine;
    names->table = table;
    names->process_slot = engine_reserve_slot(engine, sizeof(struct known_process));
    if (remembers)
        engine_observe(engine, &(struct observer){.self = names, .thread_end = on_thread_end});
    return names;
}

void slice_names_free(struct slice_names *names)
{
    if (!names)
        return;
    free(names->by_life.items);
    free(names);
}
