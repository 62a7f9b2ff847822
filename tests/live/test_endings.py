"""A closed pipe, a full disk and a signal, for every command that watches the machine."""

import os
import select
import signal
import subprocess
import time

from harness import BINARY, needs_root, run
from live.counting import CountCase, hooks_of
from live.test_count_life import eventually, is_loaded, is_running

PRINTERS = [["check"], ["explain"], ["blame"], ["top", "-b"], ["hist"], ["slower", "0"], ["latency"],
            ["timehist"], ["slices"], ["waits"], ["info"]]
WRITERS = [["record"], ["report"], ["export", "--to", "perfetto"], ["export", "--to", "sqlite"]]
SIGNALS = signal.SIGINT, signal.SIGTERM
# It keeps waiting for a CPU, so that every command has something to say.
RESTLESS = "echo pid $$ >&2; while sleep 0.01; do :; done"


@needs_root
class Endings(CountCase):
    def start(self, words, **options):
        self.folder = self.scratch()
        return self.spawn(BINARY, *words, "--", "sh", "-c", RESTLESS, stderr=subprocess.PIPE, cwd=self.folder,
                          env={**os.environ, "TMPDIR": str(self.folder)}, **{"stdout": subprocess.DEVNULL, **options})

    def end(self, process, number=None):
        """Signals it, checks that nothing of it is left running, and returns its notes."""
        pids = (int(line.split()[1]) for line in process.stderr if line.startswith("pid "))
        command_pid = next(pids, None)
        hooks = hooks_of(process.pid)
        if number:
            process.send_signal(number)
        process.wait(60)
        self.assertTrue(eventually(lambda: not any(map(is_loaded, hooks))))
        self.assertTrue(eventually(lambda: not is_running(command_pid)))
        return process.stderr.read()

    def test_a_signal_gives_the_answer(self):
        for index, words in enumerate(PRINTERS + [[*writer, "-o", "out"] for writer in WRITERS]):
            with self.subTest(words):
                process = self.start(words)
                notes = self.end(process, SIGNALS[index % 2])
                # It may have come before the first switch.
                self.assertIn(process.returncode, (0, 1), notes)
                self.assertEqual(os.listdir(self.folder), ["out"] * ("out" in words and not process.returncode))
                if words[0] == "record" and not process.returncode:
                    self.assertNotIn("stops early", run("info", self.folder / "out").stderr)

    def test_a_signal_during_the_start(self):
        for step, words in enumerate([["hist"], ["latency"], ["record", "-o", "out"], ["report", "-o", "out"]] * 2):
            with self.subTest(words, step=step):
                process = self.start(words)
                time.sleep(0.01 * step)
                process.send_signal(SIGNALS[step % 2])
                self.end(process)
                self.assertIn(process.returncode, (0, 1, -SIGNALS[step % 2]))
                self.assertIn(os.listdir(self.folder), ([], ["out"]))

    def test_a_closed_pipe_or_a_full_disk_ends_those_that_stream(self):
        reading, closed = os.pipe()
        os.close(reading)
        full = os.open("/dev/full", os.O_WRONLY)
        for fd in closed, full:
            self.addCleanup(os.close, fd)
            for words in (["hist", "0.1"], ["slower", "0"], ["timehist"], ["waits"], ["top", "-b", "-d", "0.1"],
                          ["record", "-o", "-"]):
                with self.subTest(words, full=fd == full):
                    process = self.start(words, stdout=fd)
                    self.end(process)
                    self.assertIn(process.returncode, (1, -signal.SIGPIPE))
                    self.assertEqual(os.listdir(self.folder), [])

    def test_sigterm_ends_it_although_nobody_reads_the_output(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        process = self.start(["waits", "-a", "--format", "json"], stdout=writing)
        self.assertTrue(eventually(lambda: not select.select([], [writing], [], 0)[1]))
        self.assertIn("cannot write the output", self.end(process, signal.SIGTERM))
