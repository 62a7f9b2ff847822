"""Every difference from perf 7.2's `sched latency -p`, traced to its rule wait by wait.

perf prints only totals. So its way of pairing events is modelled here; the model must give each of
perf's rows, and then each wait on which it differs from schedwhy must fit a named reason.
"""

import re
from collections import Counter, defaultdict, namedtuple

from corpus.recordings import runs
from harness import TOOLS, Case, needs_corpus, rows, run

Event = namedtuple("Event", "time_ns cpu type tid other state", defaults=(None, None))
PERF_ROW = re.compile(rb":(\d+) *\| +[\d.]+ ms \| +(\d+) \| avg: *([\d.]+) ms \| max: *([\d.]+) ms"
                      rb" \| max start: *([\d.]+) s \| max end: *([\d.]+) s")
PerfRow = namedtuple("PerfRow", "tid count mean_ns max_ns max_start_ns max_end_ns")
ROUNDING_NS = 1000


def read_events(trace):
    lines = run(trace, program=TOOLS / "events").stdout.splitlines()
    return [Event(*(word if word.isalpha() else int(word) for word in line.split()))
            for line in lines]


def read_table(path):
    scales = (1, 1, 10**6, 10**6, 10**9, 10**9)
    return [PerfRow(*(round(float(text) * scale) for text, scale in zip(fields, scales)))
            for fields in PERF_ROW.findall(path.read_bytes())]


def perf_waits(events, table):
    """The start of each wait that perf counts, by (tid, end)."""
    wake = "waking" if any(event.type == "waking" for event in events) else "wakeup"
    # perf takes a thread as runnable from its first mention, be that a sched_stat_runtime.
    # Readers skip those events, so such a start is taken from perf's own table.
    first_ns = {(row.tid, row.max_end_ns): row.max_start_ns for row in table if row.max_ns}
    asleep, running = "asleep", "running"
    state, waits = {}, {}
    for time_ns, _, kind, tid, next_tid, left_in in events:
        if kind == "switch":
            state[tid] = time_ns if left_in == "R" else asleep
            start = state.get(next_tid, first_ns.get((next_tid, time_ns // 1000 * 1000), time_ns))
            if next_tid != 0 and start not in (asleep, running):
                waits[next_tid, time_ns] = start
            state[next_tid] = running
        elif kind == "new" or (kind == wake and state.get(tid, asleep) == asleep):
            state[tid] = time_ns
    return waits


class History:
    """What the trace shows of each tid."""

    def __init__(self, events):
        self.cpus = {event.cpu for event in events}
        self.gaps = [(event.time_ns, event.other) for event in events if event.type == "lost"]
        self.steps = defaultdict(list)
        for event in events:
            if event.type == "switch":
                self.steps[event.tid].append((event.time_ns, f"out-{event.state}"))
                self.steps[event.other].append((event.time_ns, "in"))
            elif event.type != "migrate":
                self.steps[event.tid].append((event.time_ns, event.type))
            elif event.other not in self.cpus:
                self.steps[event.tid].append((event.time_ns, "out-of-sight"))

    def reason(self, tid, end_ns, ours, perfs):
        """Why our start for the wait differs from perf's. Either is None if it has no such wait."""
        steps = [step for step in self.steps[tid] if step[0] < end_ns]
        last_in = max((at for at, (_, what) in enumerate(steps) if what == "in"), default=0)
        steps = steps[last_in:]
        story = " ".join(what for _, what in steps)
        if ours is None and not steps:
            return "rule 6: perf invents a start for a thread's first switch-in"
        if ours is None and "out-of-sight" in story:
            return "rule 6: the thread may have run on a CPU that was not recorded"
        if ours is None and any(start <= end_ns and steps[0][0] <= end for start, end in self.gaps):
            return "rule 6: perf keeps a wait that lost events could have corrupted"
        if perfs is None and re.search(r"waking out-[SDI]( wakeup)?$", story):
            if ours == max(time_ns for time_ns, what in steps if what.startswith("out")):
                return "rule 4: perf loses a waking that overtook the switch-out"
        return f"unexplained: {tid} at {end_ns}, from {ours} against {perfs}, after: {story}"


@needs_corpus
class AgainstPerfLatency(Case):
    def check_model(self, waits, table):
        """perf has a row for each life of a reused tid, so they are added up."""
        delays, printed = defaultdict(list), defaultdict(list)
        for (tid, end_ns), start_ns in waits.items():
            delays[tid].append(end_ns - start_ns)
        for row in table:
            printed[row.tid].append(row)
        self.assertEqual(delays.keys(), printed.keys())
        for tid, lives in printed.items():
            self.assertEqual(len(delays[tid]), sum(row.count for row in lives), msg=tid)
            self.assertAlmostEqual(sum(delays[tid]), sum(row.count * row.mean_ns for row in lives),
                                   delta=len(delays[tid]) * ROUNDING_NS, msg=tid)
            self.assertAlmostEqual(max(delays[tid]), max(row.max_ns for row in lives),
                                   delta=2 * ROUNDING_NS, msg=tid)

    def check_latency_sums_the_waits(self, trace, waits):
        table, listed = Counter(), Counter()
        for row in rows("latency", "-p", "-i", trace):
            table.update(count=row["count"], total_ns=row["total_ns"])
        for wait in waits:
            listed.update(count=1, total_ns=wait["delay_ns"])
        self.assertEqual(table, listed)

    def reasons(self, folder):
        trace = next(folder.glob("perf.data*"))
        events, table = read_events(trace), read_table(folder / "latency-p.txt")
        perfs = perf_waits(events, table)
        self.check_model(perfs, table)
        waits = rows("waits", "-i", trace)
        self.check_latency_sums_the_waits(trace, waits)
        ours = {(wait["tid"], wait["end_ns"]): wait["start_ns"] for wait in waits}
        history = History(events)
        return [history.reason(*key, ours.get(key), perfs.get(key))
                for key in sorted({*ours, *perfs}) if ours.get(key) != perfs.get(key)]

    def test_each_difference_has_a_reason(self):
        folders = [folder for folder in runs() if (folder / "latency-p.txt").exists()]
        self.assertTrue(folders)
        for folder in folders:
            with self.subTest(folder.name):
                self.assertEqual([reason for reason in self.reasons(folder)
                                  if reason.startswith("unexplained")], [])
