#include "source/swy/task_table.h"

/* How many of a thread's earlier forms are tried before another is made. */
#define MOST_FORMS 4
#define LAST_LETTER (sizeof(struct comm) - 1)

/* Its name equals no real one, since it does not end in a NUL. */
static struct swy_task blank_task(int32_t tid)
{
    return (struct swy_task){
        .comm.text[LAST_LETTER] = 1, .tid = tid, .pid = ID_UNKNOWN, .prio = PRIO_UNKNOWN};
}

void task_table_clear(struct task_table *table)
{
    idmap_free(&table->newest, NULL);
    memset(table->cache, 0, sizeof table->cache);
    table->tasks[0] = blank_task(ID_UNKNOWN);
    table->count = 1;
}

void task_table_put(const struct task_table *table, struct wire *columns)
{
    struct wire *ids = &columns[COLUMN_TASK_IDS];
    for (const struct swy_task *task = table->tasks + 1; task < table->tasks + table->count;
         task++) {
        put_signed(ids, (int64_t)task->tid - task[-1].tid);
        put_varint(ids, task->pid < 0 ? 0 : 1 + zigzag((int64_t)task->pid - task->tid));
        put_signed(ids, task->prio == PRIO_UNKNOWN ? 0 : task->prio - PRIO_NICE_0);
        put_text(&columns[COLUMN_TASK_NAMES], task->comm.text, LAST_LETTER);
    }
}

/* A form's members are fixed when first mentioned: until then no event depends on them. */
static bool adopt(struct swy_task *task, const struct mention *mention)
{
    bool new_pid = mention->pid != ID_UNKNOWN && mention->pid != task->pid;
    bool new_prio = mention->prio != PRIO_UNKNOWN && mention->prio != task->prio;
    bool new_comm =
        mention->named && strncmp(mention->comm->text, task->comm.text, LAST_LETTER) != 0;
    if ((new_pid && task->pid != ID_UNKNOWN) || (new_prio && task->prio != PRIO_UNKNOWN) ||
        (new_comm && !task->comm.text[LAST_LETTER]))
        return false;
    if (new_pid)
        task->pid = mention->pid;
    if (new_prio)
        task->prio = mention->prio;
    if (mention->named)
        task->comm = *mention->comm;
    return true;
}

unsigned task_table_find(struct task_table *table, const struct mention *mention, int cpu)
{
    uint64_t key = mention->tid == IDLE_TID ? (uint64_t)cpu << 32 : (uint32_t)mention->tid;
    unsigned newest = (unsigned)(uintptr_t)idmap_get(&table->newest, key), number = newest;
    for (int tried = 1; number && !adopt(&table->tasks[number], mention); tried++)
        number = tried < MOST_FORMS ? table->older[number] : 0;
    if (!number) {
        number = (unsigned)table->count++;
        table->tasks[number] = blank_task(mention->tid);
        table->older[number] = (uint16_t)newest;
        adopt(&table->tasks[number], mention);
        idmap_put(&table->newest, key, (void *)(uintptr_t)number);
    }
    return table->cache[task_cache_place(mention->tid, cpu)] = (uint16_t)number;
}
