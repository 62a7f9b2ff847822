"""Count mode, stream mode and perf watch the same planted waits at the same time."""

import shutil
import subprocess
import unittest

from harness import BINARY, TOOLS, json_rows, needs_root, rows
from live.streaming import Recorder, StreamCase

ROUNDS = 3
EVENTS = "sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new,sched:sched_migrate_task"
WITH_TRACEFS = ("[ -e /sys/kernel/tracing/events ] || mount -t tracefs tracefs /sys/kernel/tracing;"
                ' exec "$@"')


@needs_root
@unittest.skipUnless(shutil.which("perf"), "needs perf")
class ModesAgree(StreamCase):
    def test_planted_waits(self):
        plant = self.start(TOOLS / "plant", "-w", "-n", ROUNDS, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
        ids = self.answer(plant)
        recording = self.scratch() / "perf.data"
        chosen = ["--format", "json", "--tid", ids["victim"]]
        count = Recorder(self, BINARY, "slower", "1", "-a", *chosen)
        stream = Recorder(self, BINARY, "waits", "-a", *chosen)
        perf = Recorder(self, "unshare", "--mount", "sh", "-c", WITH_TRACEFS, "sh", "perf", "record",
                        "-aNB", "--synth=no", "--no-bpf-event", "-kmono", "-m8M", "-e", EVENTS, "-o",
                        recording)
        truths = json_rows(plant.communicate("\n")[0])
        self.assertEqual(len(truths), ROUNDS)
        perf.finish()
        witnesses = {"count": count.finish(), "stream": stream.finish(),
                     "perf": rows("waits", *chosen, recording)}

        for truth in truths:
            seen = {}
            for name, waits in witnesses.items():
                planted = [wait for wait in waits if
                           truth["earliest_start_ns"] <= wait["start_ns"] <= truth["latest_start_ns"]
                           and truth["earliest_end_ns"] <= wait["end_ns"] <= truth["latest_end_ns"]]
                self.assertEqual(len(planted), 1, (name, truth, waits))
                seen[name] = [planted[0][field] for field in (
                    "comm", "cpu", "kind", "prev_tid", "waker_tid", "waker_context")]
            self.assertEqual(seen["stream"][:3], ["victim", ids["cpu"], "wakeup"])
            self.assertEqual(seen["stream"][4:], [ids["waker"], "task"])
            self.assertEqual(seen["count"], seen["stream"])
            self.assertEqual(seen["perf"], seen["stream"])
