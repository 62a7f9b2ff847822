"""The wait rules, through `waits`, `slower` and `info`."""

import csv

from harness import FIXTURES, Case, rows, run
from two_cpus import APP, DB, IDLE, T0, TRACE, US, WORKER, line, switch, trace, wake

CASES = FIXTURES / "cases"


def spans(text, *arguments):
    """(tid, kind, start, end) of each wait, in microseconds."""
    return [(row["tid"], row["kind"], (row["start_ns"] - T0) // US,
             row["end_ns"] and (row["end_ns"] - T0) // US)
            for row in rows("waits", *arguments, "-", stdin=text)]


def info(text, *arguments):
    return rows("info", *arguments, "-", stdin=text)[0]


def wakeup(us, cpu, current, task, target):
    return wake(us, cpu, current, task, target, "sched_wakeup")


START = (switch(0, 0, IDLE, "R", APP), switch(0, 1, IDLE, "R", DB))


class Rules(Case):
    def test_faults_of_other_tools(self):
        with open(CASES / "waits.tsv", encoding="ascii") as table:
            expected = list(csv.DictReader(table, delimiter="\t"))
        for name in {row["file"] for row in expected}:
            with self.subTest(name):
                self.assertEqual(
                    [(row["tid"], row["start_ns"], row["end_ns"]) for row in rows("waits", CASES / name)],
                    [(int(row["tid"]), int(row["start_ns"]), int(row["end_ns"]))
                     for row in expected if row["file"] == name])

    def test_each_kind_and_the_open_wait(self):
        self.assertEqual(spans(TRACE, "--open"), [
            (11, "wakeup", 900, 1000), (10, "preempt", 1000, 1500), (10, "wakeup", 4000, 4400),
            (11, "wakeup", 4800, 6000), (10, "new", 7000, 7100), (20, "wakeup", 10000, None)])

    def test_an_interrupt_is_no_waker(self):
        self.assertEqual([(row["waker_tid"], row["waker_context"]) for row in rows("waits", "-", stdin=TRACE)],
                         [(20, "task"), (None, None), (None, "hardirq"), (10, "task"), (11, "task")])

    def test_from_wakeup_moves_the_start(self):
        text = trace(*START, wake(10, 1, DB, WORKER, 0), wakeup(14, 1, DB, WORKER, 0),
                     wakeup(16, 1, DB, WORKER, 0), switch(20, 0, APP, "S", WORKER))
        self.assertEqual(spans(text), [(11, "wakeup", 10, 20)])
        self.assertEqual(spans(text, "--from", "wakeup"), [(11, "wakeup", 14, 20)])

    def test_an_early_waking_is_not_open_until_confirmed(self):
        early = (*START, wake(10, 1, DB, APP, 0), switch(11, 0, APP, "S", IDLE))
        later = switch(50000, 1, DB, "S", IDLE)
        self.assertEqual(spans(trace(*early, later), "--open"), [])
        self.assertEqual(spans(trace(*early, wakeup(12, 1, DB, APP, 0), later), "--open"),
                         [(10, "wakeup", 11, None)])

    def test_a_spinner_that_never_switches_still_starves_a_thread(self):
        text = trace(switch(0, 0, IDLE, "R", APP), wake(10, 1, DB, WORKER, 1, flags="d.h2."),
                     switch(50010, 0, APP, "S", IDLE))
        self.assertEqual(spans(text, "--open"), [(11, "wakeup", 10, None)])
        self.assertEqual([(row["tid"], row["ns"]) for row in rows("blame", "-", stdin=text)], [(20, 50000 * US)])

    def test_a_newer_waking_replaces_an_early_one_without_a_drop(self):
        text = trace(*START, wake(10, 1, DB, APP, 0), switch(11, 0, APP, "S", IDLE),
                     wake(900, 1, DB, APP, 0), switch(905, 0, IDLE, "R", APP))
        self.assertEqual(spans(text), [(10, "wakeup", 900, 905)])
        self.assertEqual(info(text)["dropped_waits"], 0)

    def test_skew_gives_a_wait_of_zero(self):
        asleep = (*START, switch(5, 0, APP, "S", IDLE))
        woken, running = wake(22, 1, DB, APP, 0), switch(20, 0, IDLE, "R", APP)
        for order in ((woken, running), (running, woken)):
            self.assertEqual([row["delay_ns"] for row in rows("waits", "-", stdin=trace(*asleep, *order))], [0])

    def test_a_missed_switch_drops_the_waits_on_that_cpu(self):
        text = trace(*START, wake(10, 1, DB, WORKER, 0), switch(9000, 0, IDLE, "R", WORKER))
        self.assertEqual(spans(text), [])
        self.assertEqual(info(text)["dropped_waits"], 1)

    def test_a_wait_belongs_to_the_window_in_which_it_ends(self):
        for window in ("100.005,100.006", "+0.005,+0.006"):
            self.assertEqual(spans(TRACE, "--time", window), [(11, "wakeup", 4800, 6000)])

    def test_filters_choose_victims(self):
        self.assertEqual([wait[2] for wait in spans(TRACE, "--comm", "w*")], [900, 4800])
        self.assertEqual([wait[2] for wait in spans(TRACE, "--cpu", "1")], [4000, 7000])
        self.assertEqual([wait[2] for wait in spans(TRACE, "--tid", "10", "--cpu", "0")], [1000])

    def test_pid_finds_a_wait_that_ended_before_the_process_was_known(self):
        self.assertIn((11, "wakeup", 900, 1000), spans(TRACE, "--pid", "11"))


class Slower(Case):
    def test_only_strictly_longer_waits_are_shown(self):
        self.assertEqual([row["delay_ns"] for row in rows("slower", "500", "-", stdin=TRACE)], [1200 * US])
        self.assertEqual(len(rows("slower", "0", "-", stdin=TRACE)), 5)
        self.assertEqual(rows("slower", "-", stdin=TRACE), [])

    def test_runqslowers_columns(self):
        self.assertEqual(run("slower", "-P", "-t", "10", "450", "-", stdin=TRACE).stdout.splitlines(), [
            "%-15s %-16s %-6s %14s %-16s %-6s" % fields for fields in (
                ("TIME", "COMM", "TID", "LAT(us)", "PREV COMM", "PREV TID"),
                ("100.001500", "app", 10, 500, "worker", 11))])


class WhatATraceCannotAnswer(Case):
    def test_counts(self):
        expected = {"cpus": 2, "switches": 11, "wakings": 4, "wakeups": 1, "waits": 5,
                    "dropped_waits": 0, "lost_events": 0, "truncated": False}
        self.assertEqual({key: info(TRACE)[key] for key in expected}, expected)

    def test_each_refusal_names_its_reason(self):
        no_pids = CASES / "idle-never-waits.txt"
        for arguments, reason in ((("--tid", "99"), "matched nothing"), (("--comm", "x"), "matched nothing"),
                                  (("--cpu", "7"), "matched nothing"), (("--time", "5,6"), "matched nothing"),
                                  (("--pid", "101"), "no process ids"), (("--cgroup", "/a"), "no cgroups")):
            with self.subTest(arguments):
                self.assertIn(reason, run("latency", *arguments, no_pids, status=1).stderr)

    def test_no_scheduler_events(self):
        text = trace(line(0, 0, APP, "cpu_idle: state=1 cpu_id=0"))
        self.assertIn("no usable scheduler events", run("hist", "-", stdin=text, status=1).stderr)

    def test_notes(self):
        self.assertIn("no wakeups", run("latency", "-", stdin=trace(*START)).stderr)
        self.assertIn("4200 events were lost", run("latency", CASES / "lost-events.txt").stderr)
        starved = trace(*START, wake(10, 1, DB, WORKER, 0), switch(900010, 1, DB, "S", IDLE))
        self.assertIn("worker[11] was still waiting when the trace ended, after 900 ms",
                      run("latency", "-", stdin=starved).stderr)

    def test_many_missing_wakeups_are_noted(self):
        naps = [event for at in range(100, 600, 100)
                for event in (switch(at, 1, DB, "S", IDLE), switch(at + 50, 1, IDLE, "R", DB))]
        unwoken = trace(*START, wake(10, 1, DB, WORKER, 0), *naps)
        self.assertIn("5 times a sleeper ran with no wakeup", run("latency", "-", stdin=unwoken).stderr)
        self.assertIn("Cannot tell", run("check", "--comm", "db", "--comm", "app", "-", stdin=unwoken).stdout)
