"""In every complete recording, in every format, the planted cause comes first."""

from corpus.recordings import runs, traces, truth
from harness import Case, needs_corpus, rows

NOT_IN_THE_VICTIMS_OWN_WAITS = ("chain-6.1-8cpu-perf-onecpu", "hog-6.12-rt-4cpu-perf-timer")


def recordings(*scenarios):
    for run in (run for scenario in scenarios for run in runs(f"{scenario}-*")):
        if run.name not in NOT_IN_THE_VICTIMS_OWN_WAITS:
            yield from ((f"{run.name}/{trace.name}", trace, truth(run)["cause"][0]) for trace in traces(run))


@needs_corpus
class PlantedCauses(Case):
    def test_real_time_culprits(self):
        for name, trace, planted in recordings("hog", "chain", "renice"):
            with self.subTest(name):
                culprits = {tid for role, tid in planted.items() if role.startswith("culprit")}
                worst = rows("check", trace)[0]
                self.assertEqual((worst["tid"], worst["verdict"]), (planted["victim"], "realtime"))
                self.assertIn(worst["culprit_tid"], culprits)
                blamed = rows("blame", "--tid", planted["victim"], trace)
                self.assertEqual({row["tid"] for row in blamed[:len(culprits)]}, culprits)
                self.assertLess(sum(row["share"] for row in blamed if row["comm"] == "decoy"), 0.02)

    def test_a_crowd_is_its_own_threads_beside_idle_cpus(self):
        for name, trace, _ in recordings("crowd"):
            with self.subTest(name):
                worst = rows("check", trace)[0]
                self.assertEqual((worst["comm"][:5], worst["verdict"]), ("crowd", "own_threads"))
                self.assertGreater(worst["idle_elsewhere_ns"], worst["total_ns"] * 0.9)

    def test_a_quota_is_inferred(self):
        for name, trace, planted in recordings("throttle"):
            with self.subTest(name):
                worst = rows("check", trace)[0]
                self.assertEqual((worst["tid"], worst["verdict"], worst["inferred"]), (planted["victim"], "quota", True))
                self.assertGreater(worst["throttled_ns"], worst["total_ns"] * 0.98)

    def test_the_chain_reaches_the_timer_thread_on_preempt_rt(self):
        (run,) = runs("hog-6.12-rt-4cpu-perf-timer")
        planted = truth(run)["cause"][0]
        for trace in traces(run):
            (wait,) = rows("explain", "--chain", "--tid", planted["victim"], trace)
            slowest = max(wait["chain"], key=lambda hop: hop["queued_ns"])
            self.assertEqual((slowest["comm"], slowest["culprit_tid"]), ("ktimers/2", planted["culprit"]))
