import os
import re
import signal

from command.test_causes import SPINNER
from command.test_command_line import trace_with_name
from harness import BINARY, Case, json_rows, rows, run
from terminal import Terminal, needs_tmux
from two_cpus import DB, IDLE, TRACE, WORKER, line, switch, trace, wake

MS = 1000000
COLOUR = "\x1b\\[(\\d+;)*3[1-6][;m]"


class Batch(Case):
    def test_intervals_and_totals(self):
        found = rows("top", "-d", "100ms", "-", stdin=SPINNER)
        self.assertEqual([(row["comm"], row["count"], row["total_ns"], row["verdict"], row["culprit_tid"]) for row in found],
                         [("victim", count, count * 30200000, "realtime", 3) for count in range(1, 6)])
        for row in found:
            self.assertAlmostEqual(row["per_second_ns"], 302 * MS, delta=1000)

    def test_by_process(self):
        self.assertEqual({row["pid"]: row["total_ns"] for row in rows("top", "--by", "process", "-", stdin=TRACE)},
                         {11: 2200000, 10: 100000})

    def test_a_window_bounds_the_cpu_strips_and_the_rate(self):
        # From 2 to 3.5 ms, CPU 0 is busy for 1 ms and CPU 1 not at all.
        self.assertRegex(run("top", "--time", "+2ms,+3.5ms", "-", stdin=TRACE).stdout, r"cpu0 +67% .*cpu1 +0% ")
        # The worker waits from 4.8 to 6 ms, which is half of this window.
        (row,) = rows("top", "--time", "+5.5ms,+6.5ms", "-", stdin=TRACE)
        self.assertEqual((row["total_ns"], row["per_second_ns"]), (1200000, 500 * MS))

    def test_a_wait_that_starts_after_the_window_is_not_in_it(self):
        text = trace(switch(0, 0, IDLE, "R", DB), wake(500000, 0, DB, WORKER, 0), line(900000, 0, DB, "cpu_idle: state=1"))
        self.assertEqual(rows("top", "--time", ",+0.1", "-", stdin=text), [])

    def test_groups_that_the_trace_lacks(self):
        text = re.sub(rb"\([ \d-]{7}\) ", b"", TRACE)
        done = run("top", "--by", "process", "--format", "json", "-", stdin=text)
        self.assertEqual({row["tid"] for row in json_rows(done.stdout)}, {10, 11})
        self.assertIn("no process ids", done.stderr)
        self.assertIn("no cgroups", run("top", "--by", "cgroup", "-", stdin=text).stderr)

    def test_a_starving_thread_shows_while_it_waits(self):
        text = trace(switch(0, 0, IDLE, "R", DB), wake(0, 0, DB, WORKER, 0), line(2500000, 0, DB, "cpu_idle: state=1"))
        self.assertEqual([(row["open_ns"], row["per_second_ns"], row["culprit_tid"]) for row in rows("top", "-", stdin=text)],
                         [(1000 * MS, 1000 * MS, 20), (2000 * MS, 1000 * MS, 20), (2500 * MS, 1000 * MS, 20)])
        self.assertIn("starved: 100%", run("top", "-", stdin=text).stdout)


@needs_tmux
class Screen(Case):
    def top(self, text, options="", environment=""):
        path = self.scratch() / "trace"
        path.write_bytes(text)
        return Terminal(self, f"{environment} {BINARY} top {options} {path}")

    def test_enter_explains_and_q_restores_the_terminal(self):
        terminal = self.top(SPINNER)
        self.assertRegex(terminal.until("end of trace"), r"victim\[1\] +151 ms +302\.0 +30\.2 ms +30\.2 ms +█ 100% ")
        self.assertRegex(terminal.tmux("capture-pane", "-pe"), COLOUR)
        terminal.press("Enter")
        self.assertIn("decoy[4]", terminal.until("VERDICT"))
        terminal.press("q", "q")
        self.assertIn("status 0", terminal.until("restored", absent="THREAD"))

    def test_sort_filter_group_and_selection(self):
        terminal = self.top(TRACE)
        terminal.until("end of trace")
        terminal.press("Down", "Enter")
        terminal.until("app[10] waited 500 us")
        terminal.press("q", "s", "s", "s")
        terminal.until("*MAX")
        terminal.press("/", "chi", "Enter")
        terminal.until("child[10]", absent="worker[11]")
        terminal.press("/", "BSpace", "BSpace", "BSpace", "Enter", "p")
        self.assertRegex(terminal.until("PROCESS", absent="filter:"), r"worker\[11\] +2\.20 ms")

    def test_pause_step_and_end(self):
        terminal = self.top(trace(switch(0, 0, IDLE, "R", DB), switch(900500000, 0, DB, "S", IDLE)))
        terminal.until("playing")
        terminal.press("Space")
        second = int(terminal.until("paused").split()[2].split(".")[0])
        terminal.press("n")
        terminal.until(f"{second + 1}.000000")
        terminal.press("G")
        terminal.until("1000.500000")

    def test_it_survives_resizing(self):
        terminal = self.top(SPINNER)
        terminal.until("end of trace")
        for width, height, part in ((12, 3, "schedwhy top"), (2, 1, ""), (150, 40, "real-time 50)")):
            terminal.tmux("resize-window", "-x", width, "-y", height)
            terminal.until(part)
        terminal.press("q")
        terminal.until("status 0")

    def test_no_color_and_a_hostile_name(self):
        terminal = self.top(trace_with_name(b"\x1b[31mred"), environment="NO_COLOR=1")
        self.assertIn("\\x1b[31mred[5]", terminal.until("end of trace"))
        self.assertNotRegex(terminal.tmux("capture-pane", "-pe"), COLOUR)

    def test_signals_restore_the_terminal(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
            terminal = self.top(SPINNER, environment="prlimit --core=0")
            terminal.until("end of trace")
            os.kill(terminal.program_pid(), number)
            terminal.until("restored", absent="THREAD")
