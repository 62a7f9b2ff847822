#include "probe/targets.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Signal 0 only asks. What lies outside our namespace cannot be asked about. */
static bool thread_exists(int32_t tid)
{
    return tid >= OUTSIDE_ID_BASE || (tid > 0 && (kill(tid, 0) == 0 || errno != ESRCH));
}

static bool process_exists(int32_t pid)
{
    return pid >= OUTSIDE_ID_BASE ||
           (pid > 0 && (syscall(SYS_tgkill, pid, pid, 0) == 0 || errno != ESRCH));
}

/* One is enough: a list from pgrep may name some that have ended since. */
static bool empty_or_any(const int32_t *ids, size_t count, bool (*exists)(int32_t))
{
    for (size_t i = 0; i < count; i++)
        if (exists(ids[i]))
            return true;
    return count == 0;
}

static bool ids_exist(const struct selection *selection, struct error *error)
{
    if (!empty_or_any(selection->pids.items, selection->pids.count, process_exists))
        return fail(error, "there is no process %d%s", selection->pids.items[0],
                    thread_exists(selection->pids.items[0]) ? ", but a thread: try --tid" : "");
    return empty_or_any(selection->tids.items, selection->tids.count, thread_exists) ||
           fail(error, "there is no thread %d", selection->tids.items[0]);
}

static bool cpus_exist(const struct selection *selection, struct error *error)
{
    int count = libbpf_num_possible_cpus();
    for (int cpu = 0; cpu < MIN(count, CPU_LIMIT); cpu++)
        if (selection_has_cpu(selection, cpu))
            return true;
    return count <= 0 || fail(error, "there is no such CPU: the last one here is %d", count - 1);
}

bool targets_exist(const struct selection *selection, const struct live_span *span,
                   struct error *error)
{
    return (span_has_command(span) || ids_exist(selection, error)) && cpus_exist(selection, error);
}
