/* Stream mode's hooks. Each costs time just by being attached, so there are as few as can be. */

#include "probe/bpf/stream_threads.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define EXIT_ZOMBIE 0x20
#define TASK_PARKED 0x40
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

#define LEAST_STEAL_NS 100000

/* The kernel keeps the helpers that read its memory for programs under a compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct stack_note);
} stack_scratch SEC(".maps");

static __always_inline __u32 read_stack(void *context, __u64 *addresses, __u64 flags)
{
    long size = bpf_get_stack(context, addresses, STACK_PART_DEPTH * sizeof *addresses, flags);
    __u64 depth = size > 0 ? size / sizeof *addresses : 0;
    /* The mask changes nothing, but shows the bound to the verifier. */
    barrier_var(depth);
    return depth & STACK_PART_DEPTH;
}

static __always_inline void send_stack(void *context, __u32 tid, __u64 now_ns)
{
    __u32 zero = 0;
    struct stack_note *note = setup.stacks ? bpf_map_lookup_elem(&stack_scratch, &zero) : NULL;
    if (!note)
        return;
    /* Stacks leave room for the notes that cannot be done without. */
    __u64 unread_bytes = bpf_ringbuf_query(&notes, BPF_RB_AVAIL_DATA);
    if (unread_bytes > setup.ring_bytes / 8 * 7) {
        __sync_fetch_and_add(&control.lost_stacks, 1);
        return;
    }
    __u32 kernel_depth = read_stack(context, note->addresses, 0);
    __u32 user_depth = read_stack(context, note->addresses + kernel_depth, BPF_F_USER_STACK);
    __u32 size = __builtin_offsetof(struct stack_note, addresses) +
                 (kernel_depth + user_depth) * sizeof *note->addresses;
    note->note = (struct note){now_ns, NOTE_STACK, bpf_get_smp_processor_id(), size};
    note->tid = tid;
    note->kernel_depth = kernel_depth;
    note->user_depth = user_depth;
    if (bpf_ringbuf_output(&notes, note, size, bell_flag(unread_bytes, size + BPF_RINGBUF_HDR_SZ)))
        __sync_fetch_and_add(&control.lost_stacks, 1);
}

static __noinline __u32 rare_state_letter(__u32 state, int exit_state)
{
    if (state & TASK_DEAD)
        return exit_state & EXIT_ZOMBIE ? 'Z' : 'X';
    if (state & TASK_PARKED)
        return 'P';
    if (state & (TASK_STOPPED | TASK_TRACED))
        return state & TASK_TRACED ? 't' : 'T';
    if (state & TASK_UNINTERRUPTIBLE)
        return state & TASK_NOLOAD ? 'I' : 'D';
    return state & (TASK_RTLOCK_WAIT | TASK_FROZEN) ? 'D' : 'S';
}

static __always_inline __u32 state_letter(bool preempt, const struct task_struct___stream *prev)
{
    if (leaves_runnable(preempt, plain(prev)))
        return preempt ? RECORD_PREEMPTED : 'R';
    __u32 state = task_state(plain(prev));
    return state & TASK_INTERRUPTIBLE ? 'S' : rare_state_letter(state, prev->exit_state);
}

static __always_inline void watch_clocks(const struct visit *visit,
                                         const struct task_struct___stream *task)
{
    if (!HAS_GROUPS)
        return;
    struct lane *lane = visit->lane;
    const struct rq___stream *rq = task->se.cfs_rq->rq;
    __u64 steal_ns = 0;
    if (bpf_core_field_exists(rq->prev_steal_time_rq))
        steal_ns = rq->prev_steal_time_rq;
    else if (bpf_core_field_exists(rq->prev_steal_time))
        steal_ns = rq->prev_steal_time;
    __s64 stolen_ns = steal_ns - lane->steal_ns;
    if (unlikely(stolen_ns >= LEAST_STEAL_NS)) {
        if (lane->rq_clock_lag_ns)
            send_record(visit, RECORD_STEAL, 0, stolen_ns);
        lane->steal_ns = steal_ns;
    }
    lane->rq_clock_lag_ns = (visit->now_ns - rq->clock) | 1;
}

SEC("tp_btf/sched_switch")
int stream_switch(__u64 *arguments)
{
    const struct task_struct___stream *prev = (void *)arguments[1], *next = (void *)arguments[2];
    struct visit visit;
    if (!visit_begin(&visit, 0))
        return 0;
    watch_clocks(&visit, prev);
    if (prev->pid) {
        watch_thread(prev, visit.now_ns);
        watch_groups(prev, visit.now_ns);
        send_stack(arguments, prev->pid, visit.now_ns);
    }
    if (next->pid) {
        watch_thread(next, visit.now_ns);
        if (HAS_GROUPS && (!prev->pid || next->se.cfs_rq != prev->se.cfs_rq))
            watch_groups(next, visit.now_ns);
    }
    __u32 extra = state_letter(arguments[0], prev) << 8 | record_prio(next->prio);
    send_record(&visit, RECORD_SWITCH, prev->prio, record_what(prev->pid, next->pid, extra));
    visit_end(&visit);
    return 0;
}

static __always_inline int on_wake(__u64 *arguments, enum record_kind kind)
{
    const struct task_struct___stream *task = (void *)arguments[0];
    __u32 current_tid = bpf_get_current_pid_tgid();
    struct visit visit;
    /* To wake the current task starts no wait. It is also the only case with interrupts on. */
    if (task->pid == current_tid || !visit_begin(&visit, 0))
        return 0;
    /* A new thread's first wakeup comes from its parent, so a fork needs no hook of its own. */
    describe_for(task, visit.now_ns, kind == RECORD_WAKEUP_NEW ? NOTE_FORK : NOTE_THREAD,
                 current_tid);
    if (kind != RECORD_WAKEUP)
        send_stack(arguments, current_tid, visit.now_ns);
    __u32 extra = task_cpu(task) << 3 | current_context(&visit.lane->preempt_count_cache);
    send_record(&visit, kind, task->prio, record_what(task->pid, current_tid, extra));
    visit_end(&visit);
    return 0;
}

SEC("tp_btf/sched_waking")
int stream_waking(__u64 *arguments)
{
    return on_wake(arguments, RECORD_WAKING);
}

SEC("tp_btf/sched_wakeup")
int stream_wakeup(__u64 *arguments)
{
    return on_wake(arguments, RECORD_WAKEUP);
}

SEC("tp_btf/sched_wakeup_new")
int stream_new(__u64 *arguments)
{
    return on_wake(arguments, RECORD_WAKEUP_NEW);
}

SEC("tp_btf/sched_migrate_task")
int stream_migrate(__u64 *arguments)
{
    const struct task_struct___stream *task = (void *)arguments[0];
    __u32 from_cpu = task_cpu(task), to_cpu = arguments[1];
    struct visit visit;
    if (from_cpu == to_cpu || !visit_begin(&visit, 0))
        return 0;
    send_record(&visit, RECORD_MIGRATE, 0, record_what(task->pid, from_cpu, to_cpu));
    visit_end(&visit);
    return 0;
}

SEC("tp_btf/sched_pi_setprio")
int stream_boost(__u64 *arguments)
{
    const struct task_struct___stream *task = (void *)arguments[0];
    /* It may be NULL, though some verifiers believe otherwise and drop the test. */
    const struct task_struct___stream *donor = (void *)address_of((void *)arguments[1]);
    struct visit visit;
    if (!visit_begin(&visit, 0))
        return 0;
    int prio = task->normal_prio, donor_prio = donor ? BPF_CORE_READ(donor, prio) : prio;
    __u32 extra = record_prio(donor_prio < prio ? donor_prio : prio);
    send_record(&visit, RECORD_BOOST, task->prio,
                record_what(task->pid, BPF_CORE_READ(donor, pid), extra));
    visit_end(&visit);
    return 0;
}

/* From here to the interrupts, hooks can be interrupted themselves, and so they send only notes. */

SEC("tp_btf/sched_process_exec")
int stream_exec(__u64 *arguments)
{
    if (control.epoch)
        describe_for((void *)arguments[0], bpf_ktime_get_ns(), NOTE_EXEC, arguments[1]);
    return 0;
}

/* `name` may be NULL. */
static __always_inline bool send_name(enum note_kind kind, int id, const char *name, __u64 now_ns)
{
    struct name_note *note = control.epoch ? note_begin(kind, sizeof *note, now_ns) : NULL;
    if (!note)
        return false;
    note->id = id;
    __builtin_memset(note->name, 0, sizeof note->name);
    if (kind != NOTE_EXIT)
        bpf_probe_read_kernel_str(note->name, sizeof note->name, name);
    note_send(&note->note);
    return true;
}

SEC("tp_btf/sched_process_exit")
int stream_exit(__u64 *arguments)
{
    send_name(NOTE_EXIT, ((struct task_struct___stream *)arguments[0])->pid, NULL,
              bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/task_rename")
int stream_rename(__u64 *arguments)
{
    /* Anyone can rename in a loop, which must not crowd out the notes whose loss makes a gap. */
    if (bpf_ringbuf_query(&notes, BPF_RB_AVAIL_DATA) > setup.ring_bytes / 2) {
        __sync_fetch_and_add(&control.lost_names, 1);
        return 0;
    }
    send_name(NOTE_RENAME, ((struct task_struct___stream *)arguments[0])->pid,
              (const char *)arguments[1], bpf_ktime_get_ns());
    return 0;
}

static __always_inline bool in_our_hierarchy(const struct cgroup___stream *cgroup)
{
    if (!setup.cgroup_v1 || !bpf_core_enum_value_exists(enum cgroup_subsys_id, cpu_cgrp_id))
        return cgroup->root->hierarchy_id == 0;
    return cgroup->root->subsys_mask >> bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id) & 1;
}

SEC("tp_btf/cgroup_rmdir")
int stream_rmdir(__u64 *arguments)
{
    if (!control.epoch || !in_our_hierarchy((void *)arguments[0]))
        return 0;
    struct cgroup_note *note = note_begin(
        NOTE_CGROUP_GONE, __builtin_offsetof(struct cgroup_note, parent_id), bpf_ktime_get_ns());
    if (note) {
        note->id = ((struct cgroup *)arguments[0])->kn->id;
        note_send(&note->note);
    }
    return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int stream_timer(__u64 *arguments)
{
    if (!control.epoch)
        return 0;
    watch_timer((void *)arguments[0]);
    /* A thread can change its own settings and then never leave the CPU. */
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf)) {
        const struct task_struct___stream *current = (void *)bpf_get_current_task_btf();
        if (current->pid && unlikely(is_news(thread_fingerprint(current))))
            describe_for(current, bpf_ktime_get_ns(), NOTE_THREAD, 0);
    }
    return 0;
}

SEC("iter/task")
int stream_snapshot(struct bpf_iter__task *walk)
{
    const struct task_struct___stream *task = walk->task;
    if (!task)
        return 0;
    learn_timer_functions(task);
    take_snapshot(task);
    /* A byte for each thread lets the reader take the walk in steps that fit the ring. */
    char step = 0;
    bpf_seq_write(walk->meta->seq, &step, sizeof step);
    return 0;
}

static __always_inline int on_irq(enum record_kind kind, enum irq_family family, __u32 number,
                                  const struct irqaction *named)
{
    /* PREEMPT_RT runs soft interrupts in threads, which can be preempted and are blamed as such. */
    if (family == IRQ_SOFT && bpf_core_field_exists(struct task_struct, softirq_disable_cnt))
        return 0;
    struct visit visit;
    if (!visit_begin(&visit, family == IRQ_SOFT ? setup.cpu_count : 0))
        return 0;
    if (kind == RECORD_IRQ_ENTER && family == IRQ_LINE) {
        const char *name = BPF_CORE_READ(named, name);
        struct fingerprint print = fact_of(FACT_IRQ_NAME, number, (__u64)name);
        if (is_news(print) && send_name(NOTE_IRQ_NAME, number, name, visit.now_ns))
            remember(print, visit.now_ns);
    }
    send_record(&visit, kind, 0, record_what(number & RECORD_ID_MASK, 0, family));
    visit_end(&visit);
    return 0;
}

#define IRQ_HOOKS(group, tracepoint, family)                                                       \
    SEC("tp_btf/" #tracepoint "_entry")                                                            \
    int group##_in_##tracepoint(__u64 *arguments)                                                  \
    {                                                                                              \
        return on_irq(RECORD_IRQ_ENTER, family, arguments[0],                                      \
                      family == IRQ_LINE ? (void *)arguments[1] : NULL);                           \
    }                                                                                              \
    SEC("tp_btf/" #tracepoint "_exit")                                                             \
    int group##_out_##tracepoint(__u64 *arguments)                                                 \
    {                                                                                              \
        return on_irq(RECORD_IRQ_EXIT, family, arguments[0], NULL);                                \
    }

IRQ_HOOKS(irq, irq_handler, IRQ_LINE)
IRQ_HOOKS(irq, softirq, IRQ_SOFT)
/* Only x86 has these. Elsewhere the timer and the IPIs are lines like any other. */
IRQ_HOOKS(x86, local_timer, IRQ_TIMER)
IRQ_HOOKS(x86, reschedule, IRQ_RESCHEDULE)
IRQ_HOOKS(x86, call_function, IRQ_CALL)
IRQ_HOOKS(x86, call_function_single, IRQ_CALL)
IRQ_HOOKS(x86, irq_work, IRQ_WORK)
