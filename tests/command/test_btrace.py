"""OpenBSD's events, in the lines that the shipped script's own printf formats give."""

import re

from harness import PROJECT, Case, rows, run

SCRIPT = (PROJECT / "contrib" / "openbsd" / "sched.bt").read_text()
PRINTS = {probe: (layout, arguments.split(", ")) for probe, layout, arguments in re.findall(
    r'tracepoint:sched:(\w+)\s*{\s*printf\("(.*)\\n",\s*(.*)\);', SCRIPT)}
EPOCH_NS = 1_800_000_000 * 10**9
IDLE0, IDLE1, HOG, VICTIM, WAKER = (
    (100001, 1, "idle0"), (100002, 2, "idle1"), (200010, 10, "hog"), (300020, 20, "the victim"),
    (400030, 30, "waker"))


def line(time_ns, cpu, running, probe, other=(0, 0)):
    values = {"nsecs": EPOCH_NS + time_ns, "cpu": cpu, "tid": running[0], "pid": running[1],
              "comm": running[2], "arg0": other[0], "arg1": other[1]}
    layout, arguments = PRINTS[probe]
    return layout % tuple(values[name] for name in arguments) + "\n"


def switch(time_ns, cpu, old, new):
    picked = "" if new in (IDLE0, IDLE1) else line(time_ns - 2, cpu, old, "dequeue", new)
    return picked + line(time_ns - 1, cpu, old, "off__cpu", new) + line(time_ns, cpu, new, "on__cpu")


def waits(text, *fields):
    found = rows("waits", "-i", "-", stdin=text.encode())
    return [tuple(row[field] for field in fields or ("tid", "kind", "delay_ns")) for row in found]


class Btrace(Case):
    def test_first_enqueue_starts_the_wait_whatever_the_order_of_cpus(self):
        first = switch(10, 0, IDLE0, HOG) + switch(900, 0, HOG, VICTIM)
        second = (line(100, 1, WAKER, "enqueue", VICTIM) + line(300, 1, WAKER, "dequeue", VICTIM)
                  + line(301, 1, WAKER, "enqueue", VICTIM))
        for text in (first + second, second + first, "# btrace sched.bt\r\n" + (first + second).replace("\n", "\r\n")):
            self.assertEqual(
                waits(text, "tid", "pid", "comm", "start_ns", "delay_ns", "prev_tid", "waker_tid"),
                [(*VICTIM, EPOCH_NS + 100, 800, HOG[0], WAKER[0])])

    def test_only_a_switch_after_its_own_enqueue_preempts_a_thread(self):
        picked_again = (switch(10, 0, IDLE0, HOG) + line(100, 0, HOG, "enqueue", HOG)
                        + line(101, 0, HOG, "dequeue", HOG) + line(102, 0, HOG, "remain__cpu"))
        preempted = line(490, 0, HOG, "enqueue", HOG) + switch(500, 0, HOG, VICTIM)
        self.assertEqual(waits(picked_again + preempted + switch(700, 0, VICTIM, HOG)),
                         [(HOG[0], "preempt", 200)])
        slept = switch(500, 0, HOG, IDLE0) + line(650, 0, IDLE0, "enqueue", HOG)
        self.assertEqual(waits(picked_again + slept + switch(700, 0, IDLE0, HOG),
                               "kind", "delay_ns", "prev_tid", "waker_tid"), [("wakeup", 50, 0, None)])

    def test_a_program_named_idle_is_not_idle(self):
        impostor = (500050, 50, "idle0")
        text = (line(5, 0, HOG, "fork", impostor) + line(10, 0, HOG, "enqueue", impostor)
                + switch(90, 0, HOG, impostor))
        self.assertEqual(waits(text), [(500050, "new", 80)])

    def test_no_wait_spans_a_missing_switch(self):
        text = (switch(10, 0, IDLE0, HOG) + line(100, 0, HOG, "enqueue", VICTIM)
                + switch(900, 0, WAKER, VICTIM) + "9 events read\n6 events dropped\n")
        self.assertEqual(waits(text), [])
        [info] = rows("info", "-i", "-", stdin=text.encode())
        self.assertEqual((info["format"], info["lost_events"]), ("btrace", 6))

    def test_btraces_own_hidden_thread_is_no_loss(self):
        tracer = (600060, 60, "btrace")
        text = (line(5, 0, HOG, "enqueue", VICTIM) + line(8, 0, HOG, "dequeue", tracer)
                + line(9, 0, HOG, "off__cpu", tracer) + line(75, 0, VICTIM, "on__cpu"))
        self.assertEqual(waits(text, "delay_ns", "prev_tid"), [(70, tracer[0])])

    def test_reading_stops_where_the_clock_is_set_back(self):
        text = switch(1000, 0, IDLE0, HOG) + switch(10, 0, HOG, IDLE0)
        self.assertIn("set back at line 4", run("info", "-i", "-", stdin=text.encode()).stderr)

    def test_more_lines_than_are_sorted_at_once(self):
        batches = []
        for start in range(0, 12_000, 500):
            for cpu, pair in enumerate(((HOG, VICTIM), (WAKER, (700070, 70, "other")))):
                for turn in range(start, start + 500):
                    old, new = pair[turn % 2], pair[1 - turn % 2]
                    time_ns = 100 * (turn + 1) + 50 * cpu
                    batches += [line(time_ns - 5, cpu, old, "enqueue", old), switch(time_ns, cpu, old, new)]
        found = waits("".join(batches), "delay_ns")
        self.assertEqual((len(found), set(found)), (2 * 11_999, {(100,)}))
