"""Runs a shell command in tmux, to type at it and read its screen."""

import shutil
import subprocess
import time
import unittest

needs_tmux = unittest.skipUnless(shutil.which("tmux"), "needs tmux")


class Terminal:
    def __init__(self, case, command, width=80, height=24):
        self.case, self.socket = case, case.scratch() / "tmux"
        # The shell stays, to show what state the terminal was left in.
        script = f"before=$(stty -g); HISTFILE= LC_ALL=C.UTF-8 {command}; echo status $?; " \
                 '[ "$before" = "$(stty -g)" ] && echo restored; sleep 60'
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height, "sh", "-c", script)
        case.addCleanup(self.tmux, "kill-server")

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-S", self.socket, *map(str, arguments)], capture_output=True,
                              check=True).stdout.decode()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def until(self, present="", absent=None):
        deadline, screen = time.monotonic() + 30, None
        while True:
            # One that is still being drawn shows only its first lines.
            before, screen = screen, self.tmux("capture-pane", "-p")
            if screen == before and present in screen and (absent is None or absent not in screen):
                return screen
            self.case.assertLess(time.monotonic(), deadline, f"waited for {present!r} without {absent!r}:\n{screen}")
            time.sleep(0.03)

    def program_pid(self):
        shell = self.tmux("display-message", "-p", "#{pane_pid}").strip()
        return int(subprocess.run(["pgrep", "-P", shell], capture_output=True, check=True).stdout)
