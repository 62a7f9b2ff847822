"""Takes a CPU off line and back under stream mode. Only for a guest: it would upset a real machine."""

import os
import unittest
from pathlib import Path

from live.streaming import CPUS, StreamCase, wait_until


@unittest.skipUnless(os.environ.get("SCHEDWHY_GUEST"), "runs only in a guest")
class Hotplug(StreamCase):
    def test_a_cpu_that_comes_goes_and_returns(self):
        cpu = CPUS[-1]
        online = Path(f"/sys/devices/system/cpu/cpu{cpu}/online")
        self.addCleanup(online.write_text, "1")
        actor = self.act("echo")
        online.write_text("0")
        recorder = self.listen()
        for _ in range(2):
            online.write_text("1")
            # Cpusets learn of the CPU a little later.
            wait_until(lambda: self.try_to_pin(actor, cpu))
            self.turn(actor)
            online.write_text("0")
            self.turn(actor)
        events = recorder.finish()

        self.assert_in_order(events)
        self.assertEqual({(gap["cpu"], gap["count"]) for gap in events.of("lost")}, {(cpu, 0)})
        visits = [event["cpu"] == cpu for event in events.of("switch", next_tid=actor.pid)]
        self.assertEqual(sum(here and not later for here, later in zip(visits, visits[1:])), 2)
        self.assertGreater(events.of("lost")[-1]["time_ns"],
                           events.of("switch", cpu=cpu)[-1]["time_ns"])
        self.assertGreater(events.facts["cpu_count"], cpu)

    @staticmethod
    def try_to_pin(actor, cpu):
        try:
            os.sched_setaffinity(actor.pid, {cpu})
        except OSError:
            return False
        return True
