import csv
import os

from harness import Case, rows, run
from two_cpus import APP, DB, IDLE, T0, TRACE, US, switch, trace

WPA_COLUMNS = """Cpu Process Thread Duration EndState Priority StartTimestamp EndTimestamp
    WakeEventFound WakerProcessName WakerThreadName WakerPid WakerTid WakerPriority WakerCpu
    WakerSuccess WakerTargetCpu WakeTimestamp SchedulingLatency WaitDuration PreviousEndState
    PreviousPriority PreviousCpu %CPUUsage""".split()


def slices(*arguments, stdin=TRACE):
    return rows("slices", "-i", "-", *arguments, stdin=stdin)


def text(*arguments, stdin=TRACE, **options):
    return run("slices", "-i", "-", *arguments, stdin=stdin, **options)


def starting_at(us):
    return next(row for row in slices() if row["start_ns"] == T0 + us * US)


def pick(row, fields):
    return [row[field] for field in fields.split()]


class Rows(Case):
    def test_one_row_for_each_switch_by_start_time(self):
        self.assertEqual([((row["start_ns"] - T0) // US, row["tid"]) for row in slices()],
                         [(0, 10), (0, 20), (1000, 11), (1500, 10), (2000, 0), (3000, 0), (4400, 10),
                          (5000, 0), (6000, 11), (7100, 10), (8000, 0)])

    def test_every_field_of_an_unfinished_slice(self):
        self.assertEqual(starting_at(6000), {
            "cpu": 0, "process_name": "worker", "pid": 11, "comm": "worker", "tid": 11,
            "start_ns": T0 + 6000 * US, "end_ns": None, "duration_ns": 4000 * US, "end_state": None,
            "priority": 110, "latency_ns": 1200 * US, "sleep_ns": 3300 * US, "wake_found": True,
            "wake_ns": T0 + 4800 * US, "waker_process": "worker",
            "waker_comm": "app", "waker_pid": 11,
            "waker_tid": 10, "waker_priority": 120, "waker_cpu": 1, "waker_context": "task",
            "wake_success": True, "wake_target_cpu": 0, "prev_end_state": "I", "prev_priority": 110,
            "prev_cpu": 0, "cpu_percent": 40})

    def test_the_waker_has_its_own_priority_and_process(self):
        self.assertEqual(pick(starting_at(1000), "waker_process waker_pid waker_priority priority"),
                         ["db", 20, 49, 110])

    def test_a_preempted_thread_waits_from_its_previous_end(self):
        self.assertEqual(pick(starting_at(1500), "prev_end_state wake_found latency_ns sleep_ns"),
                         ["R+", False, 500 * US, 0])

    def test_an_interrupt_has_no_waker(self):
        self.assertEqual(pick(starting_at(4400), "wake_found waker_tid waker_context"),
                         [True, None, "hardirq"])

    def test_a_reused_tid_has_no_past(self):
        self.assertEqual(pick(starting_at(7100), "prev_end_state sleep_ns latency_ns"),
                         [None, None, 100 * US])

    def test_a_thread_goes_by_its_last_name(self):
        renamed = TRACE + switch(11000, 0, ("server", 11, 11, 110), "S", IDLE).encode()
        self.assertEqual({row["comm"] for row in slices("--tid", 11, stdin=renamed)}, {"server"})
        self.assertEqual([pick(row, "process_name count") for row in slices("--group-by=process", stdin=renamed)],
                         [["child", 1], ["db", 1], ["server", 5]])
        self.assertEqual(slices("--comm", "child", stdin=renamed)[0]["waker_comm"], "server")

    def test_text_has_wpas_columns(self):
        heading, *lines = text().stdout.splitlines()
        self.assertLessEqual(set(WPA_COLUMNS), set(heading.split()))
        self.assertEqual(text("--columns", ",".join(WPA_COLUMNS)).stdout.split()[:24], WPA_COLUMNS)
        self.assertEqual(" ".join(lines[2].split()),
                         "0 worker (11) worker (11) 100.001000 100.001500 0.500 I 110 0.100 - true "
                         "100.000900 db db 20 20 49 1 task true 0 - - - 5.000000")

    def test_csv_has_the_same_rows(self):
        found = list(csv.DictReader(text("--format", "csv").stdout.splitlines()))
        self.assertEqual([row["end_state"] or None for row in found],
                         [row["end_state"] for row in slices()])

    def test_filters(self):
        self.assertEqual([row["comm"] for row in slices("--pid", 20)], ["db"])
        self.assertEqual(len(slices("--tid", 11)), 2)
        self.assertEqual(len(slices("--comm", "app")), 3)
        self.assertEqual(len(slices("--cpu", 0)), 5)
        self.assertEqual(len(slices("--no-idle")), 7)

    def test_a_window_clips_only_the_percentage(self):
        found = slices("--time", "100.0025,100.0045", "--comm", "app")
        self.assertEqual([pick(row, "duration_ns cpu_percent") for row in found],
                         [[1500 * US, 25], [600 * US, 5]])


class Arranging(Case):
    def test_sorting_puts_unknown_values_last(self):
        found = [row["latency_ns"] for row in slices("--sort", "-latency", "--no-idle")]
        self.assertEqual(found, [us * US for us in (1200, 500, 400, 100, 100)] + [None] * 2)
        found = [row["comm"] for row in slices("--sort", "thread", "--no-idle")]
        self.assertEqual(found, ["app"] * 3 + ["child", "db", "worker", "worker"])

    def test_groups_leave_idle_out(self):
        def totals(*arguments):
            return [pick(row, "cpu count cpu_percent max_latency_ns") for row in slices(*arguments)]
        self.assertEqual(totals("--group-by", "cpu"), [[0, 4, 70, 1200 * US], [1, 3, 35, 400 * US]])
        self.assertEqual(totals("--preset", "cpu"), totals("--group-by", "cpu"))
        self.assertEqual([row[2] for row in totals("--group-by", "cpu", "--idle")], [100, 100])

    def test_lives_are_apart_unless_grouped_by_tid(self):
        self.assertEqual([pick(row, "comm count") for row in slices("--group-by=thread", "--sort=-duration")],
                         [["worker", 2], ["app", 3], ["db", 1], ["child", 1]])
        self.assertEqual([row["count"] for row in slices("--group-by", "tid")], [4, 2, 1])

    def test_presets_cover_every_slice(self):
        for preset in "cpu", "scheduling", "process", "waker":
            self.assertEqual(sum(row["duration_ns"] for row in slices("--preset", preset)), 10500 * US)
            self.assertEqual(len(slices("--preset", preset, "--expand")), 7)
        self.assertEqual([row["cpu"] for row in slices("--preset=cpu", "--expand")], [0] * 4 + [1] * 3)

    def test_wrong_usage(self):
        self.assertIn("waker_tid", text("--columns", "bogus", status=2).stderr)
        for arguments in ["--expand"], ["--group-by", "duration"], ["--columns", ""], [
                "--group-by", "cpu", "--columns", "tid"]:
            text(*arguments, status=2)


class Long(Case):
    """More rows than fit in memory, behind a slice that never ends."""
    COUNT = 50_000
    TRACE = trace(switch(0, 1, IDLE, "R", DB),
                  *(switch(us, 0, (APP, IDLE)[us % 2], "R", (IDLE, APP)[us % 2])
                    for us in range(1, COUNT)))

    def starts(self, *arguments):
        output = text("--columns=start", "--format=csv", *arguments, stdin=self.TRACE).stdout
        return [(int(word) - T0) // US for word in output.split()[1:]]

    def test_order_survives_the_temporary_file(self):
        self.assertEqual(self.starts(), list(range(self.COUNT)))
        self.assertEqual(self.starts("--sort=-start"), list(range(self.COUNT))[::-1])

    def test_no_room_for_it_is_an_error(self):
        done = text(stdin=self.TRACE, status=1, env={**os.environ, "TMPDIR": "/nonexistent"})
        self.assertIn("/nonexistent", done.stderr)
