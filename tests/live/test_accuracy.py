"""One run of each planted cause and remedy. `make accuracy` is the whole suite."""

import os
import random
import sys
from itertools import cycle
from pathlib import Path
from unittest import mock

from harness import BUILD, PROJECT, Case, needs_root

sys.path.insert(0, str(PROJECT))
from bench.accuracy import plants  # noqa: E402
from bench.accuracy.stage import CPUS, Stage, autogroups_apply  # noqa: E402
from bench.accuracy.trials import perform, try_remedy  # noqa: E402
from bench.process import Failure  # noqa: E402

SECONDS = 0.3
# The plants outweigh other load, but a hypervisor can still spoil a run.
ATTEMPTS = 3


def idle_shares(action):
    """The action's result, and how much of its time each CPU idled, by /proc/stat."""
    def ticks():
        lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        return [list(map(int, line[1:9])) for line in lines if line[0][:3] == "cpu" and line[0][3:]]
    before, result, after = ticks(), action(), ticks()
    return result, [(now[3] - then[3]) / max(sum(now) - sum(then), 1) for then, now in zip(before, after)]


def spread(plant):
    """Leaves the victim no CPU to flee to."""
    def planted(stage):
        truth = plant(stage)
        for thread, cpu in zip([truth.victim, *truth.culprits], cycle(CPUS)):
            os.sched_setaffinity(thread.tid, {cpu})
        return truth
    planted.__name__ = plant.__name__
    return planted


@needs_root
class Planted(Case):
    def setUp(self):
        if len(CPUS) < 2:
            self.skipTest("needs two CPUs")
        # A sleeper waits so little behind a fair neighbour that other load could outdo it.
        self.enterContext(mock.patch.object(plants, "either", plants.computer))

    def attempt(self, trial):
        for seed in range(ATTEMPTS):
            with Stage(BUILD, random.Random(seed), outrank=True) as stage:
                try:
                    return trial(stage)
                except (AssertionError, Failure):
                    if seed == ATTEMPTS - 1:
                        raise

    def test_verdicts(self):
        for plant, verdict in ((spread(plants.neighbour_in_another_session), "neighbour"),
                               (plants.member_of_a_large_pool, "own_threads"),
                               (plants.with_no_idle_cpu(plants.quota_of_an_ancestor), "quota"),
                               (plants.realtime_above_a_realtime_victim, "realtime"),
                               (plants.saturated_by_containers, "saturated"),
                               (plants.healthy_above_a_crowd, None)):
            def trial(stage):
                outcome = perform(stage, plant, SECONDS)
                self.assertEqual(outcome.verdict, verdict, outcome)
                self.assertTrue(verdict in (None, "saturated") or outcome.names_the_culprit, outcome)
            with self.subTest(plant.__name__):
                self.attempt(trial)

    def assert_cured(self, stage, plant, command):
        cure = try_remedy(stage, plant, SECONDS)
        self.assertRegex(cure.command if cure else "", command)
        self.assertLess(cure.change["after_per_second_ns"], 0.75 * cure.change["before_per_second_ns"], cure)

    def test_remedies_cut_the_wait(self):
        for plant, command in ((plants.neighbour_in_the_session, "^chrt .*--idle"),
                               (spread(plants.neighbour_in_another_session), "/autogroup$" if autogroups_apply() else "chrt"),
                               (spread(plants.neighbour_in_another_cgroup), r"/cpu\.(weight|shares)$"),
                               (plants.quota_spent_by_itself, r"/cpu\.(max|cfs_quota_us)$"),
                               (plants.realtime_on_its_cpu, "^chrt --other")):
            with self.subTest(plant.__name__):
                self.attempt(lambda stage: self.assert_cured(stage, plant, command))

    def test_pinning_is_blamed_only_while_another_cpu_idles(self):
        def trial(stage):
            outcome, idle = idle_shares(lambda: perform(stage, plants.pinned_with_its_whole_pool, SECONDS))
            del idle[outcome.truth.victim.cpu]
            self.assertIn(outcome.verdict, ["pinned"] * (sum(idle) > 0.2) + ["own_threads"] * (max(idle) < 0.7))
            return outcome.verdict
        if self.attempt(trial) == "pinned":
            self.attempt(lambda stage: self.assert_cured(stage, plants.pinned_beside_a_stranger, "^taskset |/autogroup$"))
