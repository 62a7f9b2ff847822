"""Planted waits against the kernel's own figures, and the formats of one run against each other."""

from corpus.recordings import RECORDED, rows_by_tid, runs, traces, truth
from harness import Case, needs_corpus, rows, run

TOLERANCE = 0.015
LONG_NS = 5_000_000
ONE_CPU = "chain-6.1-8cpu-perf-onecpu"
LATE_TIMER = "hog-6.12-rt-4cpu-perf-timer"
NO_WAKEUPS = "crowd-5.10-2cpu-tracecmd-switchonly"


def victims(folder):
    log = truth(folder)
    return [line["victim"] for line in log["cause"] if "victim" in line] or [
        line["tid"] for line in log["thread"]]


def kernel_totals(folder, tid):
    return next(line for line in truth(folder)["schedstat"]
                if line["tid"] == tid and line["when"] == "after")


@needs_corpus
class PlantedWaits(Case):
    def assert_near(self, got_ns, true_ns):
        self.assertAlmostEqual(got_ns, true_ns, delta=true_ns * TOLERANCE)

    def check_trace(self, folder, trace):
        waits = rows_by_tid("waits", trace)
        slices = rows_by_tid("slices", trace)
        for tid in victims(folder):
            totals = kernel_totals(folder, tid)
            # The thread may wait again after it has read its totals.
            read_ns = slices[tid][totals["slices"] - 1]["start_ns"]
            delays = [wait["delay_ns"] for wait in waits[tid] if wait["end_ns"] <= read_ns]
            self.assert_near(sum(delays), totals["delay_ns"])

            logged = [line for line in truth(folder)["wait"] if line["tid"] == tid]
            planted = [line["delay_ns"] for line in logged if line["delay_ns"] > LONG_NS]
            if logged:
                found = [delay for delay in delays if delay > LONG_NS]
                self.assertEqual(len(found), len(planted))
                for got_ns, true_ns in zip(found, planted):
                    self.assert_near(got_ns, true_ns)

    def check_scenario(self, name):
        for folder in runs(f"{name}-*"):
            if folder.name not in (ONE_CPU, LATE_TIMER, NO_WAKEUPS):
                for trace in traces(folder):
                    with self.subTest(f"{folder.name}/{trace.name}"):
                        self.check_trace(folder, trace)

    def test_behind_a_hog(self):
        self.check_scenario("hog")

    def test_in_a_chain(self):
        self.check_scenario("chain")

    def test_reniced_and_migrated(self):
        self.check_scenario("renice")

    def test_throttled(self):
        self.check_scenario("throttle")

    def test_in_a_crowd(self):
        self.check_scenario("crowd")

    def test_one_recorded_cpu_says_that_wakeups_are_missing(self):
        folder = RECORDED / ONE_CPU
        self.assertRegex(run("waits", "-i", folder / "perf.data").stderr,
                         r"(?i)wake-?ups.*missing|missing.*wake-?ups")
        waits = rows_by_tid("waits", folder / "perf.data")[victims(folder)[0]]
        self.assertEqual([wait for wait in waits if wait["delay_ns"] > LONG_NS], [])

    def test_without_wakeups_only_the_waits_after_a_sleep_are_missing(self):
        folder = RECORDED / NO_WAKEUPS
        for trace in traces(folder):
            self.assertIn("no wakeups", run("waits", "-i", trace).stderr)
            slices = rows_by_tid("slices", trace)
            for tid in victims(folder):
                totals = kernel_totals(folder, tid)
                own = slices[tid][:totals["slices"]]
                known_ns = sum(row["latency_ns"] or 0 for row in own)
                unknown_ns = sum(row["start_ns"] - last["end_ns"] for last, row in zip(own, own[1:])
                                 if last["end_state"] != "R")
                slack_ns = totals["delay_ns"] * TOLERANCE
                self.assertLessEqual(known_ns, totals["delay_ns"] + slack_ns)
                self.assertGreaterEqual(known_ns + unknown_ns, totals["delay_ns"] - slack_ns)

    def test_on_preempt_rt_the_timer_thread_waits_instead(self):
        folder = RECORDED / LATE_TIMER
        for trace in traces(folder):
            with self.subTest(trace.name):
                slow = [wait for wait in rows("waits", "-i", trace) if wait["delay_ns"] > 20_000_000]
                self.assertNotIn(victims(folder)[0], [wait["tid"] for wait in slow])
                self.assertEqual(sum(wait["comm"] == "ktimers/2" for wait in slow),
                                 truth(folder)["scenario"][0]["rounds"])


# Each recorder stamps its own copy of an event, in turn. Now and then the emulator runs another
# CPU between two of them.
USUAL_SKEW_NS = 20_000
MOST_SKEW_NS = 1_000_000


@needs_corpus
class FormatsAgree(Case):
    def scenario_waits(self, folder, trace):
        log = truth(folder)
        tids = {line["tid"] for line in log["thread"]} | {line["pid"] for line in log["child"]}
        start_ns, end_ns = log["scenario"][0]["t_ns"], log["end"][0]["t_ns"]
        waits = rows_by_tid("waits", trace)
        return [wait for tid in sorted(tids) for wait in waits[tid]
                if start_ns <= wait["end_ns"] <= end_ns]

    def assert_same_waits(self, got, expected):
        keys = ("tid", "kind", "cpu", "prev_tid")
        for one, other in zip(got, expected):
            self.assertEqual([one[key] for key in keys], [other[key] for key in keys], msg=one)
        self.assertEqual(len(got), len(expected))
        skews_ns = sorted(abs(one[key] - other[key])
                          for one, other in zip(got, expected) for key in ("start_ns", "end_ns"))
        self.assertLess(skews_ns[len(skews_ns) * 9 // 10], USUAL_SKEW_NS)
        self.assertLess(skews_ns[-1], MOST_SKEW_NS)

    def test_on_every_wait_of_the_scenarios_threads(self):
        for folder in runs("*-all*"):
            first, *others = traces(folder)
            expected = self.scenario_waits(folder, first)
            for trace in others:
                with self.subTest(f"{folder.name}/{trace.name}"):
                    self.assert_same_waits(self.scenario_waits(folder, trace), expected)
