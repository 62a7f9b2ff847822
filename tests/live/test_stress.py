"""Both modes under many tasks, checked against the kernel's own count of their switches."""

import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness import TOOLS, json_rows, needs_root, run
from live.counting import IN_GUEST, CountCase, dropped_waits, lost_events

# Tids this far apart share a slot in the probe's table.
COLLIDING_STRIDE = 1 << 17


def switches_at_rest(pid):
    """For each thread but the first, how often it has left a CPU once it sleeps for good."""
    counts = {}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        while "\nState:\tS" not in (status := (thread / "status").read_text()):
            time.sleep(0.001)
        counts[int(thread.name)] = sum(map(int, re.findall(r"ctxt_switches:\t(\d+)", status)))
    del counts[pid]
    return counts


@needs_root
class Stress(CountCase):
    def set_pid_max_in_guest(self, value):
        if IN_GUEST:
            path = Path("/proc/sys/kernel/pid_max")
            self.addCleanup(path.write_text, path.read_text())
            path.write_text(str(value))
            # Where the kernel starts again once the ids run out.
            path.with_name("ns_last_pid").write_text("300")

    def assert_all_but_few(self, found, expected, notes):
        """Nothing is invented. Only in a guest is it certain that every event reaches BPF."""
        self.assertEqual(found - expected, Counter())
        self.assertEqual(lost_events(notes), 0)
        missing = sum((expected - found).values())
        unnoticed = 0 if IN_GUEST else expected.total() // 50
        self.assertLessEqual(missing, dropped_waits(notes) + unnoticed, notes)
        # One withheld switch makes the engine drop every wait that is queued on its CPU.
        self.assertLessEqual(dropped_waits(notes), expected.total() // (50 if IN_GUEST else 4))

    def test_every_run_of_thousands_of_threads_follows_one_wait(self):
        self.set_pid_max_in_guest(1 << 22)
        size = (200, COLLIDING_STRIDE) if IN_GUEST else (20_000,)
        swarm = self.spawn(TOOLS / "swarm", "threads", *size, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
        # Short intervals show that no wait is missed or counted twice where two meet.
        probes = [self.probe("hist", "-L", "-p", swarm.pid, "0.5"),
                  self.probe("latency", "-p", "--pid", swarm.pid)]
        print(file=swarm.stdin, flush=True)
        self.assertEqual(swarm.stdout.readline(), "resting\n")
        expected = Counter(switches_at_rest(swarm.pid))
        self.assertEqual(len(expected), size[0])
        snapshot = run("-r", "-d", "1ms", program=TOOLS / "live_events").stdout
        self.assertGreater(snapshot.count(f'"pid":{swarm.pid}}}'), size[0])
        self.assertNotIn('"type":"lost"', snapshot)
        for probe in probes:
            found = Counter()
            for row in probe.stop():
                if row["tid"] not in (swarm.pid, None):
                    found[row["tid"]] += row["count"]
            self.assert_all_but_few(found, expected, probe.notes)

    def test_a_fork_storm_gives_each_life_one_first_wait(self):
        self.set_pid_max_in_guest(400)
        children = 160 if IN_GUEST else 1000
        for command in ["slower", "0"], ["waits"]:
            # LeakSanitizer would add a process of its own.
            done = run(*command, "--format", "json", "--", "env", "ASAN_OPTIONS=detect_leaks=0",
                       TOOLS / "swarm", "forks", children)
            waits = json_rows(done.stdout)
            found = Counter(wait["kind"] for wait in waits if wait["kind"] == "new")
            self.assert_all_but_few(found, Counter(new=1 + children + children // 4), done.stderr)
            last_end_ns = {}
            for wait in waits:
                self.assertGreaterEqual(wait["start_ns"], last_end_ns.get(wait["tid"], 0), wait)
                last_end_ns[wait["tid"]] = wait["end_ns"]

    def test_a_stopped_reader_misses_no_count_and_admits_lost_records(self):
        passes = 32_000
        pair = self.spawn(TOOLS / "swarm", "passes", passes, stdin=subprocess.PIPE)
        probes = [self.launch("hist", "-p", pair.pid), self.launch("slower", "0", "-p", pair.pid)]
        for probe in probes:
            probe.ready().process.send_signal(signal.SIGSTOP)
        pair.communicate("\n")
        for probe in probes:
            probe.process.send_signal(signal.SIGCONT)
        [histogram], reported = probes[0].stop(), probes[1].stop_and_count()
        self.assertGreater(histogram["count"], passes * 2 * 0.98)
        self.assertEqual(lost_events(probes[0].notes), 0)
        self.assertGreater(lost_events(probes[1].notes), 0)
        self.assertAlmostEqual(reported + lost_events(probes[1].notes), histogram["count"], delta=50)
