"""Throttled time, against the kernel's own count in cpu.stat."""

import os
import time
from pathlib import Path

from harness import needs_root
from live.streaming import CPUS, Cgroup, StreamCase, wait_until

PERIOD_US = 100_000


def spans(events, cgroup):
    """(cpu, start, end) of each finished span."""
    return [(event["cpu"], event["start_ns"], event["end_ns"])
            for event in events.of("throttle", cgroup_id=cgroup.id) if event["end_ns"] >= 0]


def cpu_time_ns(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) * 10**9 // os.sysconf("SC_CLK_TCK")


@needs_root
class Throttling(StreamCase):
    def run_in(self, cgroup, role, cpu):
        actor = self.act(role)
        os.sched_setaffinity(actor.pid, {cpu})
        if cgroup:
            cgroup.add(actor)
        return actor

    def record(self, actors, limited, periods=6):
        recorder = self.listen("-r")
        for actor in actors:
            self.cue(actor)
        for cgroup in limited:
            wait_until(lambda: cgroup.stat()["nr_throttled"] >= periods)
        for actor in actors:
            actor.kill()
        for actor in actors:
            actor.wait()
        # A group stays throttled after its last thread has gone, until it has paid its debt.
        before = None
        while before != (before := [cgroup.stat()["nr_throttled"] for cgroup in limited]):
            time.sleep(1.1 * PERIOD_US / 1e6)
        return recorder.finish()

    def assert_matches_kernel(self, events, cgroup):
        total_ns = sum(end - start for _, start, end in spans(events, cgroup))
        self.assertGreater(total_ns, 0)
        self.assertAlmostEqual(total_ns / cgroup.throttled_ns(), 1, delta=0.02)

    def test_spinners_and_a_sleeper_on_two_cpus(self):
        cgroup = Cgroup(self, "both")
        cgroup.limit(5000, PERIOD_US)
        events = self.record([self.run_in(cgroup, "spin", CPUS[0]),
                              self.run_in(cgroup, "flicker", CPUS[-1])], [cgroup])
        self.assert_matches_kernel(events, cgroup)
        self.assertEqual({cpu for cpu, _, _ in spans(events, cgroup)}, {CPUS[0], CPUS[-1]})
        described = events.of("cgroup", id=cgroup.id)[0]
        self.assertEqual((described["quota_ns"], described["period_ns"]), (5_000_000, 100_000_000))

    def test_nested_limits_with_no_idle_cpu(self):
        outer = Cgroup(self, "outer")
        inner, free = Cgroup(self, "inner", outer), Cgroup(self, "free", outer)
        outer.limit(15_000, PERIOD_US)
        inner.limit(1000, PERIOD_US // 2)
        actors = [self.run_in(inner, "spin", CPUS[0]), self.run_in(free, "spin", CPUS[-1]),
                  *(self.run_in(None, "spin", cpu) for cpu in {CPUS[0], CPUS[-1]})]
        events = self.record(actors, [outer, inner])
        self.assert_matches_kernel(events, outer)
        self.assert_matches_kernel(events, inner)
        self.assertEqual(spans(events, free), [])

    def test_throttled_before_attaching_and_freed_by_lifting_the_quota(self):
        cgroup = Cgroup(self, "lifted")
        actor = self.run_in(cgroup, "spin", CPUS[-1])
        cgroup.limit(1000, 1_000_000)
        self.cue(actor)
        wait_until(lambda: cgroup.stat()["nr_throttled"])
        recorder = self.listen()
        throttled_throughout = cgroup.throttled_ns() == 0
        cgroup.limit(None, 1_000_000)
        ran_ns = cpu_time_ns(actor)
        wait_until(lambda: cpu_time_ns(actor) > ran_ns + 20_000_000)
        actor.kill()
        actor.wait()
        events = recorder.finish()
        told = events.of("throttle", cgroup_id=cgroup.id)
        if throttled_throughout:
            self.assertLess(told[0]["start_ns"], events[0]["time_ns"])
        self.assertGreater(told[-1]["end_ns"], 0)
        self.assertEqual(events.of("cgroup", id=cgroup.id)[-1]["quota_ns"], -1)
