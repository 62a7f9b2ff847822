"""A trace small enough to work out by hand. Times are in microseconds after 100 s.

CPU 0:  0 app 1000 worker 1500 app 3000 idle 6000 worker ...
CPU 1:  0 db  2000 idle   4400 app 5000 (exits) idle 7100 child (the same tid) 8000 idle ... 10000
"""

US = 1000
T0 = 100_000_000_000

IDLE = ("swapper", 0, 0, 120)
APP = ("app", 10, 11, 120)
WORKER = ("worker", 11, 11, 110)
DB = ("db", 20, 20, 49)
CHILD = ("child", 10, 10, 120)


def line(us, cpu, current, event, flags="d..2."):
    name, tid, pid, _ = current
    return (f"{name if tid else '<idle>':>16}-{tid:<7} ({pid or '-------':>7}) [{cpu:03}] {flags} "
            f"{100 + us // 1000000}.{us % 1000000:06}: {event}\n")


def switch(us, cpu, old, state, new):
    def name(task):
        return task[0] if task[1] else f"swapper/{cpu}"
    return line(us, cpu, old,
                f"sched_switch: prev_comm={name(old)} prev_pid={old[1]} prev_prio={old[3]} "
                f"prev_state={state} ==> next_comm={name(new)} next_pid={new[1]} next_prio={new[3]}")


def wake(us, cpu, current, task, target, event="sched_waking", flags="d..2."):
    return line(us, cpu, current,
                f"{event}: comm={task[0]} pid={task[1]} prio={task[3]} target_cpu={target:03}", flags)


def trace(*lines):
    return ("# tracer: nop\n#\n" + "".join(lines)).encode()


TRACE = trace(
    switch(0, 0, IDLE, "R", APP),
    switch(0, 1, IDLE, "R", DB),
    wake(900, 1, DB, WORKER, 0),
    switch(1000, 0, APP, "R+", WORKER),
    switch(1500, 0, WORKER, "I", APP),
    switch(2000, 1, DB, "S", IDLE),
    switch(3000, 0, APP, "D", IDLE),
    wake(4000, 0, IDLE, APP, 0, flags="d.h2."),
    line(4300, 0, IDLE, "sched_migrate_task: comm=app pid=10 prio=120 orig_cpu=0 dest_cpu=1"),
    switch(4400, 1, IDLE, "R", APP),
    wake(4800, 1, APP, WORKER, 0),
    switch(5000, 1, APP, "X", IDLE),
    switch(6000, 0, IDLE, "R", WORKER),
    line(6900, 0, WORKER, "sched_process_fork: comm=worker pid=11 child_comm=child child_pid=10"),
    wake(7000, 0, WORKER, CHILD, 1, "sched_wakeup_new"),
    switch(7100, 1, IDLE, "R", CHILD),
    switch(8000, 1, CHILD, "S", IDLE),
    wake(10000, 0, WORKER, DB, 1),
)
