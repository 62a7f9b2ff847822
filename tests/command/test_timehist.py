import csv
import re

from harness import Case, rows, run
from two_cpus import APP, DB, IDLE, T0, TRACE, US, switch, trace


def timehist(*arguments, stdin=TRACE, **options):
    return run("timehist", "-i", "-", *arguments, stdin=stdin, **options).stdout


def table(*arguments, kind=None):
    found = rows("timehist", "-i", "-", *arguments, stdin=TRACE)
    return [row for row in found if kind in (None, row["type"])]


def runs(*arguments):
    """(time, comm, wait, delay, run) in microseconds."""
    def us(value):
        return None if value is None else value // US
    return [(us(row["time_ns"] - T0), row["comm"], us(row["wait_ns"]), us(row["delay_ns"]),
             us(row["run_ns"])) for row in table(*arguments)]


class Rows(Case):
    def test_each_run_has_its_wait_and_delay(self):
        self.assertEqual([row for row in runs() if not row[1].startswith("swapper")], [
            (1000, "app", None, None, 1000),
            (1500, "worker", None, 100, 500),
            (2000, "db", None, None, 2000),
            (3000, "app", 500, 500, 1500),
            (5000, "app", 1400, 400, 600),
            (8000, "child", None, 100, 900),
            (10000, "worker", 4500, 1200, 4000),
        ])

    def test_layout_is_perfs(self):
        lines = timehist("-wMn", "--state").splitlines()
        self.assertEqual(lines[0], "           time    cpu  task name                       "
                                   "wait time  sch delay   run time  state")
        for expected in [
            "     100.000900 [0001]  db[20]" + " " * 59 + "awakened: worker[11]",
            "     100.001500 [0000]  worker[11]                          0.000      0.100      0.500"
            "      I  next: app[10]",
            "     100.004300 [0000]  swapper" + " " * 58 + "migrated: app[10/11] cpu 0 => 1",
            "     100.004400 [0001]  <idle>                              0.000      0.000      2.400"
            "      I  next: app[10]",
        ]:
            self.assertIn(expected, lines)
        self.assertRegex(lines[-1], r"worker\[11\] +4.500 +1.200 +4.000 +\? +\(still running\)")

    def test_strip_priority_and_pre_migration(self):
        self.assertIn("     100.005000 [0001]   s   app[10/11]                      120           "
                      "1.400      0.400      0.600      0.300",
                      timehist("-V", "--show-prio", "-P").splitlines())

    def test_an_interrupt_is_not_the_current_task(self):
        self.assertIn("awakened: app[10/11]  (by an interrupt)", timehist("-w"))

    def test_filters(self):
        def names(*arguments):
            return [row[1] for row in runs(*arguments)]
        self.assertEqual(names("-t", 11), ["worker", "worker"])
        self.assertEqual(names("-p", 20), ["db"])
        self.assertEqual(names("--comm", "ch*"), ["child"])
        self.assertEqual(names("--prio", "0-99,110"), ["worker", "db", "worker"])
        self.assertEqual({row["cpu"] for row in table("-C", 1, "-w")}, {1})
        woken = table("-t", 20, "-w", kind="wakeup")
        self.assertEqual([row["comm"] for row in woken], ["worker", "db"])

    def test_a_window_clips_runs_and_owns_the_waits_that_end_in_it(self):
        self.assertEqual(runs("--time", "100.002,100.0046", "--comm", "app"),
                         [(3000, "app", None, None, 1000), (4600, "app", 1400, 400, 200)])

    def test_idle_history_keeps_switches_to_and_from_idle(self):
        self.assertEqual([row[0] for row in runs("-I")],
                         [0, 0, 2000, 3000, 4400, 5000, 6000, 7100, 8000])
        self.assertEqual([row[0] for row in runs("-I", "-p", 20)], [2000, 4400])

    def test_a_run_whose_end_is_missing_keeps_its_delay(self):
        broken = trace(switch(0, 0, APP, "R", DB), switch(700, 0, DB, "S", APP),
                       switch(900, 0, IDLE, "R", DB))
        self.assertRegex(timehist(stdin=broken), r"app\[10/11\] +0.700 +0.700 +0.000 +\(its end was lost")

    def test_names_cannot_reach_the_terminal(self):
        named = TRACE.replace(b"=db ", b"=d\x1b[2J ")
        for arguments in ["-wn"], ["-s"]:
            self.assertIn(r"d\x1b[2J[20]", timehist(*arguments, stdin=named))

    def test_wrong_usage(self):
        for arguments in ["--prio", "5-1"], ["--prio", "140"], ["--prio", "1,"], ["-sw"], [
                "-S", "--format", "csv"]:
            timehist(*arguments, status=2)


class Summary(Case):
    def test_each_life_has_a_row_largest_first(self):
        found = [(row["comm"], row["tid"], row["count"], row["total_ns"] // US, row["migrations"])
                 for row in table("-s", kind="thread")]
        self.assertEqual(found, [("worker", 11, 2, 4500, 0), ("app", 10, 3, 3100, 1),
                                 ("db", 20, 1, 2000, 0), ("child", 10, 1, 900, 0)])

    def test_text(self):
        text = timehist("-s")
        # The runs are 1000, 1500 and 600: their mean's standard error is 260.3.
        self.assertIn("                    app[10/11]      -1          3        3.100      0.600"
                      "       1.033       1.500   25.19       1\n", text)
        self.assertRegex(text, r"child\[10\] +11 +1 ")
        self.assertIn("    CPU  0 idle for      3.000  msec  ( 37.50%)\n", text)
        self.assertIn("    CPU  1 idle for      4.500  msec  ( 56.25%)  + 2.000 after its last", text)
        self.assertIn("Total number of context switches: 11\n", text)
        self.assertEqual(timehist("-S"), timehist() + text)

    def test_time_off_the_cpu_is_split_by_state(self):
        self.assertRegex(timehist("-s", "--state"),
                         r"app\[10/11\] +-1 +3 +3.100 +0.000 +1.400 +0.500 +0.900\n")

    def test_idle_time_goes_to_whoever_began_it_even_if_dead(self):
        found = table("--idle", "--summary", kind="thread_idle")
        self.assertEqual([(row["comm"], row["count"], row["total_ns"] // US) for row in found],
                         [("app", 2, 5100), ("db", 1, 2400)])

    def test_idle_time_stays_within_a_window(self):
        text = timehist("-s", "--time", "100.0032,100.0042")
        self.assertEqual(re.findall(r"idle for +(\S+)  msec  \((.*)%", text), [("1.000", "100.00")] * 2)

    def test_csv_is_one_table(self):
        found = list(csv.DictReader(timehist("-s", "--format", "csv").splitlines()))
        self.assertEqual([row["type"] for row in found], ["thread"] * 4 + ["cpu_idle"] * 2 + ["total"])
        self.assertEqual(found[-1]["total_ns"], "10500000")
