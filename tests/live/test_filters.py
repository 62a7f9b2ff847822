"""A live run must not keep its user waiting for an answer that cannot come."""

from harness import Case, needs_root, rows, run

ABOVE_PID_MAX = 5000000


@needs_root
class LiveFilters(Case):
    def test_a_run_ends_with_its_window(self):
        (row,) = rows("hist", "--time", ",+0.1", timeout=30)
        self.assertEqual(row["end_ns"] - row["start_ns"], 100000000)

    def test_a_cpu_that_is_not_there_is_refused_at_once(self):
        for command in ("hist", "slower", "waits"):
            self.assertIn("this machine's CPUs", run(command, "--cpu", "8191", status=1, timeout=30).stderr)

    def test_an_id_that_is_not_there_is_named(self):
        said = run("slower", "-p", ABOVE_PID_MAX, "--duration", "50ms").stderr
        self.assertIn(f"there is no process {ABOVE_PID_MAX} now", said)
        self.assertIn("matched no wait over 10.0 ms", said)
        self.assertIn(f"there is no thread {ABOVE_PID_MAX} now",
                      run("waits", "--tid", ABOVE_PID_MAX, "--duration", "50ms", status=1).stderr)
