#pragma once

/* Which threads' waits count. Every test is of the waiting thread, never of the current one. */

#include "probe/bpf/count_shared.h"
#include "probe/bpf/kernel.h"

#define CGROUP_DEPTH 128

const volatile struct count_config config = {};

/* The reader sizes these three. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct wanted_key);
    __type(value, bool);
} wanted_ids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct name_pattern);
} name_patterns SEC(".maps");

/* A bit for each host pid. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} command_tree SEC(".maps");

static __always_inline union probe_name task_name(const struct task_struct *task)
{
    const __u64 *words = (const __u64 *)task->comm;
    /* Keeps libbpf from holding the width of these loads against that of the field. */
    barrier_var(words);
    return (union probe_name){.words = {words[0], words[1]}};
}

static __always_inline bool is_listed(enum wanted_kind kind, __u64 id)
{
    if (config.wanted[kind].count == 1)
        return id == config.wanted[kind].only_id;
    struct wanted_key key = {kind, id};
    return bpf_map_lookup_elem(&wanted_ids, &key);
}

/* The id is only worked out if there is a list. */
#define PASSES(kind, id) (!config.wanted[kind].count || is_listed(kind, id))

static __always_inline __u64 *command_tree_word(__u32 host_pid)
{
    __u32 index = host_pid / 64;
    return bpf_map_lookup_elem(&command_tree, &index);
}

static __always_inline bool in_command_tree(__u32 host_pid)
{
    __u64 *word = command_tree_word(host_pid);
    return word && *word >> host_pid % 64 & 1;
}

/* Call it in the parent. Each new process sets or clears its bit, so a pid can be reused. */
static __always_inline void follow_command_tree(const struct task_struct *child)
{
    __u32 pid = child->tgid;
    __u64 *word = command_tree_word(pid);
    if (!word || child->pid != pid)
        return;
    __u32 parent_pid = bpf_get_current_pid_tgid() >> 32;
    __u64 belongs = in_command_tree(parent_pid) ||
                    local_pid((void *)bpf_get_current_task(), parent_pid) == config.command_parent;
    /* Addition is the only atomic operation in Linux 5.10. */
    __sync_fetch_and_add(word, (belongs - (*word >> pid % 64 & 1)) << pid % 64);
}

/* This and the next are not static, so that the verifier walks each loop once. */
__noinline int name_matches(__u32 index, __u64 first_half, __u64 second_half)
{
    const struct name_pattern *pattern = bpf_map_lookup_elem(&name_patterns, &index);
    if (!pattern)
        return false;
    union probe_name name = {.words = {first_half, second_half}};
    __u32 states = 1;
#pragma unroll
    for (unsigned i = 0; i < sizeof name.text - 1; i++) {
        __u8 byte = name.text[i];
        if (!byte || !states)
            break;
        states = (states << 1 & pattern->advances[byte]) | (states & pattern->stars);
    }
    return (states & pattern->accepting) != 0;
}

__noinline int below_listed_cgroup(__u64 address, int v1)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    for (unsigned depth = 0; depth < CGROUP_DEPTH && cgroup; depth++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);
        if (v1 ? is_listed(WANTED_CGROUP_V1, id) : is_listed(WANTED_CGROUP_V2, id))
            return true;
        /* A cgroup begins with its own state, so the parent's state is the parent. */
        cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    }
    return false;
}

static __always_inline bool passes_names(const struct task_struct *task)
{
    if (!config.name_patterns)
        return true;
    union probe_name name = task_name(task);
    for (__u32 i = 0; i < config.name_patterns; i++)
        if (name_matches(i, name.words[0], name.words[1]))
            return true;
    return false;
}

static __always_inline bool passes_cgroups(const struct task_struct *task)
{
    bool by_v1 = config.wanted[WANTED_CGROUP_V1].count;
    bool by_v2 = config.wanted[WANTED_CGROUP_V2].count;
    return (!by_v1 && !by_v2) ||
           (by_v1 && below_listed_cgroup((__u64)task_cgroup(task, true), true)) ||
           (by_v2 && below_listed_cgroup((__u64)task_cgroup(task, false), false));
}

/* The tests that are cheap and cannot change during a wait. Other threads cost no clock read. */
static __always_inline bool is_followed(const struct task_struct *task)
{
    return task->pid && (!config.command_parent || in_command_tree(task->tgid)) &&
           (kernel_view.pid_namespace ||
            (PASSES(WANTED_PID, task->tgid) && PASSES(WANTED_TID, task->pid)));
}

static __noinline bool passes_the_rest(const struct task_struct *task)
{
    return PASSES(WANTED_CPU, bpf_get_smp_processor_id()) &&
           (!kernel_view.pid_namespace || (PASSES(WANTED_PID, local_pid(task, task->tgid)) &&
                                           PASSES(WANTED_TID, local_tid(task, task->pid)))) &&
           passes_names(task) && passes_cgroups(task);
}

/* The remaining tests, for a followed thread on its CPU. */
static __always_inline bool is_selected(const struct task_struct *task)
{
    return !config.filters || passes_the_rest(task);
}
