"""timehist against perf 7.2's saved output, and slices against the facts that WPA's test asserts."""

import re
from collections import Counter

from harness import CORPUS, Case, needs_corpus, rows, run

RECORDED = CORPUS / "recorded"
RUN_ROW = re.compile(r"^ *(\d+\.\d+) \[(\d+)\]  (.*?) +(\d+\.\d+) +(\d+\.\d+) +(\d+\.\d+) +(\w)  "
                     r"next: .*?\[(\d+)\] *(.*)$", re.MULTILINE)


def idle_part(text):
    """perf's own lines of it, without what is added about the ends of the trace."""
    part = text[text.index("Idle stats:"):text.index("    Total number of unique")]
    return [re.sub(r"%\).*", "%)", line) for line in part.splitlines() if "for the last" not in line]


@needs_corpus
class Timehist(Case):
    def test_idle_callchains_match_perf(self):
        folders = sorted(RECORDED.glob("*-g"))
        self.assertEqual(len(folders), 3)
        for folder in folders:
            with self.subTest(folder.name):
                ours = run("timehist", "--idle-hist", "--summary", "--kallsyms",
                           folder / "kallsyms.xz", folder / "perf.data").stdout
                self.assertEqual(idle_part(ours), idle_part((folder / "idle-hist.txt").read_text()))

    def test_rows_match_perf(self):
        folder = RECORDED / "idle-6.12-4cpu-perf-g"
        ours = RUN_ROW.findall(run("timehist", "-wMn", "--state", "--kallsyms",
                                   folder / "kallsyms.xz", folder / "perf.data").stdout)
        theirs = RUN_ROW.findall((folder / "timehist.txt").read_text())
        self.assertEqual(len(ours), len(theirs))
        self.assertGreater(len(ours), 150)
        exiting = False
        for our, their in zip(ours, theirs):
            # The guest's programs are not on this machine.
            if "0x" in our[8]:
                our, their = (row[:8] + (row[8][:our[8].index("0x")],) for row in (our, their))
            # perf gives the idle task delays, and loses those of a thread that is exiting.
            exiting |= "do_exit" in their[8]
            if their[2] == "<idle>" or (exiting and their[4] == "0.000"):
                our, their = (row[:2] + row[5:] for row in (our, their))
            else:
                our, their = (row[:2] + row[3:] for row in (our, their))
            self.assertEqual(our, their)

    def test_delays_are_those_of_latency_in_pipe_mode_and_with_reused_tids(self):
        for name in "renice-7.2-8cpu-perf-pipe", "churn-6.1-2cpu-all", "chain-6.12-4cpu-perf-irq":
            with self.subTest(name):
                path = next((RECORDED / name).glob("perf*.data*"))
                summary = Counter((row["tid"], row["delay_ns"]) for row in rows("timehist", "-s", path)
                                  if row["type"] == "thread" and row["delay_ns"])
                self.assertTrue(summary)
                self.assertEqual(summary, Counter((row["tid"], row["total_ns"])
                                                  for row in rows("latency", "-p", path)
                                                  if row["total_ns"]))

    def test_a_foreign_kernel_gets_addresses(self):
        done = run("timehist", RECORDED / "chain-7.2-8cpu-perf-g" / "perf.data")
        self.assertRegex(done.stdout, r"0xffffffff\w+ <- 0xffffffff")
        self.assertNotIn("kthread <-", done.stdout)
        self.assertIn("--kallsyms", done.stderr)


@needs_corpus
class Slices(Case):
    def test_android_facts(self):
        found = rows("slices", CORPUS / "public" / "android11-arm64-phone.perfetto-trace.xz")
        self.assertEqual(len(found), 15267)
        facts = {
            0: dict(comm="kworker/u17:9", tid=834, wake_found=True),
            1: dict(tid=19701, end_state="I", waker_tid=834, waker_comm="kworker/u17:9"),
            5801: dict(end_state="R+", comm="TraceLogApiTest", tid=20855,
                       process_name="TraceLogApiTest", pid=20855),
            5802: dict(tid=20811, waker_process="TraceLogApiTest", waker_pid=20855, priority=120,
                       wake_success=True, wake_target_cpu=1),
            9581: dict(tid=523, wake_found=True, waker_tid=19701, waker_comm="kworker/u16:13",
                       prev_end_state="I"),
        }
        for number, expected in facts.items():
            self.assertEqual({field: found[number][field] for field in expected}, expected)
        self.assertGreater(sum(row["prev_end_state"] == "R+" for row in found), 800)
        self.assertFalse(any(row["wake_found"] for row in found if row["prev_end_state"] == "R+"))
