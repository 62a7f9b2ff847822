/*
 * Count mode's hooks. Each unpacks the thread's mark, adds what it has seen, and stores what
 * wait_start_of() makes of that, so the rule is the engine's.
 */

#include "probe/bpf/count_marks.h"
#include "probe/bpf/count_results.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define NO_MARKS                                                                                   \
    ((struct wait_marks){                                                                          \
        .out_ns = WAIT_NO_MARK, .waking_ns = WAIT_NO_MARK, .wakeup_ns = WAIT_NO_MARK})

static __always_inline bool is_counting(void)
{
    return *(volatile __u32 *)&control.counting;
}

static __always_inline __s64 read_clock_ns(void)
{
    /* The shifts tell the compiler that this is never WAIT_NO_MARK. */
    return bpf_ktime_get_ns() << 1 >> 1;
}

/* sched_waking, or sched_wakeup where waits start there. */
static __always_inline void mark_woken(const struct task_struct *task, __s64 now_ns)
{
    __u32 tid = task->pid;
    __u64 mark = mark_get(tid);
    struct wait_marks marks = NO_MARKS;
    if (unlikely(mark_kind(mark) == WAIT_PREEMPT) && mark_is_current(mark, task)) {
        marks.left_runnable = true;
        marks.out_ns = mark_start_ns(mark, now_ns);
    }
    *(config.from_wakeup ? &marks.wakeup_ns : &marks.waking_ns) = now_ns;
    struct wait_start start = wait_start_of(&marks, config.from_wakeup);
    /* Writing an older start back could undo a switch-in on another CPU. */
    if (start.kind == WAIT_WAKEUP)
        mark_set(task, tid, start, task_is_on_cpu(task));
}

static __always_inline void mark_switched_out(const struct task_struct *task, bool preempt,
                                              __s64 now_ns)
{
    __u32 tid = task->pid;
    __u64 mark = mark_get(tid);
    struct wait_marks marks = NO_MARKS;
    marks.out_ns = now_ns;
    marks.left_runnable = leaves_runnable(preempt, task);
    if (unlikely(mark & MARK_EARLY)) {
        if (!config.from_wakeup && task_state(task) != TASK_DEAD)
            marks.waking_ns = mark_start_ns(mark, now_ns);
    } else if (unlikely(mark_kind(mark) != WAIT_NONE) && is_selected(task)) {
        /* Its switch-in went unseen. */
        __sync_fetch_and_add(&control.dropped_waits, 1);
    }
    struct wait_start start = wait_start_of(&marks, config.from_wakeup);
    if (start.kind != WAIT_NONE)
        mark_set(task, tid, start, false);
    else if (unlikely(mark_kind(mark) != WAIT_NONE))
        mark_clear(tid);
}

static __always_inline void end_wait(const struct task_struct *task, const struct task_struct *prev,
                                     __s64 now_ns)
{
    __u32 tid = task->pid;
    __u64 mark = mark_get(tid);
    struct ended_wait wait = {
        .task = task,
        .prev = prev,
        .end_ns = now_ns,
        .delay_ns = wait_delay_ns(mark_start_ns(mark, now_ns), now_ns),
        .kind = mark_kind(mark),
    };
    if (likely(wait.kind != WAIT_NONE))
        mark_clear(tid);
    bool sound = wait.kind != WAIT_NONE && mark_is_current(mark, task);
    if (likely(sound) ? wait.delay_ns <= config.slower_than_ns : !mark_was_ever_set(tid))
        return;
    if (!is_selected(task))
        return;
    if (unlikely(!sound))
        __sync_fetch_and_add(&control.dropped_waits, 1);
    else if (config.slower_than_ns >= 0)
        report_slow_wait(&wait);
    else if (config.grouping == COUNT_BY_NOTHING)
        count_in_whole(&wait);
    else
        count_in_group(&wait);
}

SEC("tp_btf/sched_switch")
int count_switch(__u64 *arguments)
{
    bool preempt = arguments[0];
    const struct task_struct *prev = (void *)arguments[1], *next = (void *)arguments[2];
    if (!is_counting())
        return 0;
    bool follows_prev = is_followed(prev), follows_next = is_followed(next);
    if (!follows_prev && !follows_next)
        return 0;
    __s64 now_ns = read_clock_ns();
    if (follows_prev)
        mark_switched_out(prev, preempt, now_ns);
    if (follows_next)
        end_wait(next, prev, now_ns);
    return 0;
}

SEC("tp_btf/sched_waking")
int count_waking(__u64 *arguments)
{
    const struct task_struct *task = (void *)arguments[0];
    if (!is_counting() || !is_followed(task))
        return 0;
    __s64 now_ns = read_clock_ns();
    if (!config.from_wakeup)
        mark_woken(task, now_ns);
    if (config.wants_waker)
        note_waker(task->pid, now_ns);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int count_wakeup(__u64 *arguments)
{
    const struct task_struct *task = (void *)arguments[0];
    if (is_counting() && is_followed(task))
        mark_woken(task, read_clock_ns());
    return 0;
}

SEC("tp_btf/sched_wakeup_new")
int count_new(__u64 *arguments)
{
    const struct task_struct *task = (void *)arguments[0];
    if (!is_counting())
        return 0;
    if (config.command_parent)
        follow_command_tree(task);
    if (!is_followed(task))
        return 0;
    struct wait_marks marks = NO_MARKS;
    marks.wakeup_ns = read_clock_ns();
    marks.is_new = true;
    mark_set(task, task->pid, wait_start_of(&marks, config.from_wakeup), false);
    if (config.wants_waker)
        note_waker(task->pid, marks.wakeup_ns);
    return 0;
}
