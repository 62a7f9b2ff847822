"""The waits of two_cpus.TRACE last 100, 500, 400, 1200 and 100 microseconds."""

import re

from harness import BINARY, Case, rows, run
from two_cpus import APP, DB, IDLE, T0, TRACE, US, WORKER, switch, trace, wake


def text(*arguments, **options):
    return run(*arguments, "-", stdin=TRACE, **options).stdout


def runqlat_row(low, high, count, most):
    return "%10d -> %-10d : %-8d |%-40s|" % (low, high, count, "*" * (count * 40 // most))


class Hist(Case):
    def test_a_link_named_runqlat_prints_only_what_bcc_does(self):
        link = self.scratch() / "runqlat"
        link.symlink_to(BINARY)
        counts = {64: 2, 256: 2, 1024: 1}
        self.assertEqual(text(program=link).split("\n"), [
            "", "     usecs               : count    distribution", runqlat_row(0, 1, 0, 2),
            *(runqlat_row(1 << bit, (2 << bit) - 1, counts.get(1 << bit, 0), 2) for bit in range(1, 11)), ""])

    def test_percentiles_and_buckets(self):
        (row,) = rows("hist", "-", stdin=TRACE)
        self.assertEqual((row["count"], row["max_ns"], row["p99_ns"]), (5, 1200 * US, 1200 * US))
        self.assertAlmostEqual(row["p50_ns"], 400 * US, delta=12 * US)
        self.assertEqual([tuple(bucket.values()) for bucket in row["buckets"] if bucket["count"]],
                         [(64 * US, 128 * US, 2), (256 * US, 512 * US, 2), (1024 * US, 2048 * US, 1)])

    def test_milliseconds(self):
        self.assertIn("msecs               : count    distribution\n" + runqlat_row(0, 1, 5, 5), text("hist", "-m"))

    def test_intervals_follow_the_traces_clock(self):
        self.assertEqual([(row["start_ns"] - T0, row["count"]) for row in rows("hist", "4ms", "-", stdin=TRACE)],
                         [(0, 2), (4000 * US, 3), (8000 * US, 0)])
        self.assertEqual(len(rows("hist", "4ms", "2", "-", stdin=TRACE)), 2)

    def test_stopping_early_does_not_call_a_later_wait_unfinished(self):
        turns = [switch(us, 1, *((APP, "S", IDLE) if us % 200 else (IDLE, "R", APP))) for us in range(0, 900000, 100)]
        long = trace(switch(0, 0, IDLE, "R", DB), wake(0, 0, DB, WORKER, 0), *turns, switch(900000, 0, DB, "S", WORKER))
        self.assertNotIn("still waiting", run("hist", "20ms", "1", "-", stdin=long).stderr)

    def test_groups(self):
        self.assertEqual({row["tid"]: row["count"] for row in rows("hist", "-L", "-", stdin=TRACE)}, {10: 3, 11: 2})
        self.assertEqual({row["pid"]: row["count"] for row in rows("hist", "-P", "-", stdin=TRACE)}, {10: 1, 11: 4})
        self.assertIn("\ntid = 11 worker\n", text("hist", "-L"))
        self.assertIn("no pid namespaces", run("hist", "--pidnss", "-", stdin=TRACE, status=1).stderr)

    def test_btrace_style(self):
        self.assertEqual(text("hist", "--style", "btrace").splitlines(), [
            "100.010000  Run queue latency (us):", "@usecs:",
            "[64, 128)          2 |" + "@" * 52 + "|", "[256, 512)         2 |" + "@" * 52 + "|",
            "[1K, 2K)           1 |" + "@" * 26 + " " * 26 + "|", "Max run queue latency: 1 ms"])


class Latency(Case):
    def test_a_row_for_each_life(self):
        found = {row["comm"]: (row["tid"], row["runtime_ns"] // US, row["count"], row["total_ns"] // US,
                               row["max_ns"] // US) for row in rows("latency", "-p", "-", stdin=TRACE)}
        self.assertEqual(found, {"app": (10, 3100, 2, 900, 500), "worker": (11, 4500, 2, 1300, 1200),
                                 "child": (10, 900, 1, 100, 100), "db": (20, 2000, 0, 0, 0)})

    def test_perfs_table(self):
        lines = text("latency").splitlines()
        self.assertEqual([cell.strip() for cell in lines[2].split("|")[:-1]], [
            "Task", "Runtime ms", "Switches", "Avg delay ms", "Max delay ms", "Max delay start", "Max delay end"])
        self.assertEqual(lines[4], "  %-22s|%11.3f ms |%9d | avg:%8.3f ms | max:%8.3f ms | max start: %12.6f s"
                         " | max end: %12.6f s" % ("worker:11", 4.5, 2, 0.65, 1.2, 100.0048, 100.006))
        self.assertIn("  TOTAL:                |     10.500 ms |        5 |", lines)

    def test_threads_of_one_name_merge(self):
        merged = run("latency", "-", stdin=TRACE.replace(b"comm=worker", b"comm=app")).stdout
        self.assertRegex(merged, re.escape("  app:(2) ") + r" *\| +7\.600 ms \| +4 \| avg: +0\.550 ms")

    def test_sort_keys(self):
        for keys, order in (("runtime", "worker app db child"), ("switch,max", "worker app child db")):
            self.assertEqual([row["comm"] for row in rows("latency", "-s", keys, "-", stdin=TRACE)], order.split())

    def test_cpu_filter_cuts_waits_and_runtime(self):
        (row,) = rows("latency", "-C", "1", "--comm", "app", "-", stdin=TRACE)
        self.assertEqual((row["count"], row["total_ns"], row["runtime_ns"]), (1, 400 * US, 600 * US))

    def test_it_finds_perf_data_and_says_so(self):
        folder = self.scratch()
        (folder / "perf.data").write_bytes(TRACE)
        done = run("latency", cwd=folder)
        self.assertIn("reading ./perf.data", done.stderr)
        self.assertEqual(done.stdout, text("latency"))
