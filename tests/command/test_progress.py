"""The progress bar of a long read."""

import os
import pty
import subprocess
import time

from harness import BINARY, TOOLS, Case, run

LONGER_THAN_THE_DELAY_S = 0.7


class Progress(Case):
    def setUp(self):
        self.trace = self.scratch() / "trace.txt"
        self.trace.write_text(run("text", "--switches", 20000, program=TOOLS / "simulate").stdout)

    def read_slowly(self, stderr, term="xterm"):
        """Its rows fill a pipe that is left alone for a while, which makes the read a long one."""
        with subprocess.Popen([BINARY, "waits", self.trace], stdout=subprocess.PIPE, stderr=stderr,
                              env={**os.environ, "TERM": term}) as reader:
            reader.stdout.peek()
            time.sleep(LONGER_THAN_THE_DELAY_S)
            results, notes = reader.communicate()
        self.assertEqual(reader.returncode, 0)
        self.assertNotIn(b"\r", results)
        return notes

    def on_a_terminal(self, term):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.read_slowly(terminal, term)
        os.write(terminal, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 65536)
        return shown

    def test_it_shows_on_a_terminal_and_is_wiped(self):
        shown = self.on_a_terminal("xterm")
        self.assertRegex(shown, rb"\rreading \[[# ]{30}\] +\d+%")
        self.assertTrue(shown.rsplit(b"%\x1b[K", 1)[1].startswith(b"\r\x1b[K"), shown)

    def test_it_shows_nowhere_else(self):
        self.assertNotIn(b"reading", self.on_a_terminal("dumb"))
        self.assertNotIn(b"reading", self.read_slowly(subprocess.PIPE))
