"""check, explain, blame and diff, on traces whose causes can be worked out by hand."""

import re
import shlex
import subprocess

from harness import FIXTURES, PROJECT, TOOLS, Case, rows, run
from two_cpus import IDLE, US, line, switch, trace, wake

MS = 1000 * US
VICTIM = ("victim", 1, 1, 120)
SIBLING = ("sibling", 2, 1, 120)
HOG = ("hog", 3, 3, 49)
DECOY = ("decoy", 4, 4, 59)
BATCH = ("batch", 5, 5, 120)
WAKER = ("waker", 6, 6, 120)


def rounds(holders, count=5, other_cpu=IDLE, wakes_first=False):
    """Every 100 ms the victim is woken on CPU 0, and waits for each (task, microseconds) in turn."""
    lines = [switch(0, 1, WAKER, "S", other_cpu)]
    for now in range(0, count * 100000, 100000):
        lines += [wake(now, 0, IDLE, holders[0][0], 0, flags="d.h2.")] * wakes_first
        lines += [switch(now, 0, IDLE, "R", holders[0][0]), wake(now, 0, holders[0][0], VICTIM, 0, flags="d.h2.")]
        for (task, length), (following, _) in zip(holders, [*holders[1:], (VICTIM, 0)]):
            now += length
            lines.append(switch(now, 0, task, "S", following))
        lines.append(switch(now + 100, 0, VICTIM, "S", IDLE))
    return trace(*lines, line(count * 100000, 0, IDLE, "cpu_idle: state=1 cpu_id=0"))


SPINNER = rounds([(HOG, 30000), (DECOY, 200)])
HEALTHY = rounds([(BATCH, 50)], wakes_first=True)


def verdict(text, *arguments):
    worst = rows("check", *arguments, "-", stdin=text)[0]
    return worst["comm"], worst["verdict"], worst["cause"], worst["culprit_tid"]


def causes(text, *arguments):
    (wait,) = rows("explain", *arguments, "-", stdin=text)
    return [(cause["cause"], cause["tid"], cause["ns"] // US, cause["inferred"]) for cause in wait["causes"]]


def simulated(options):
    return subprocess.run([TOOLS / "simulate", "swy", *options.split()], capture_output=True, check=True).stdout


def throttled(holder):
    """The victim runs for 20 ms of every 100, and `holder` has its CPU for the rest."""
    return trace(*(event for now in range(0, 1000000, 100000) for event in (
        switch(now, 0, holder, "R", VICTIM), switch(now + 20000, 0, VICTIM, "R", holder))))


class Check(Case):
    def test_the_spinner_is_named_and_not_the_last_task(self):
        self.assertEqual(verdict(SPINNER), ("victim", "realtime", "task", 3))
        (row,) = rows("check", "-", stdin=SPINNER)
        self.assertEqual((row["total_ns"], row["max_ns"]), (151 * MS, 30200 * US))

    def test_the_screen_gives_a_verdict_a_remedy_and_a_next_command(self):
        screen = run(PROJECT / "examples" / "spinner.perf.data.xz").stdout
        for part in ("VERDICT    victim[186] waited", "behind hog[187]", "\nTRY ", "schedwhy explain --tid 186", "\nTRUST"):
            self.assertIn(part, screen)
        self.assertLessEqual(len(screen.splitlines()), 24)
        self.assertNotIn("Take care", screen)

    def test_one_real_time_thread_is_not_given_the_share_of_two(self):
        screen = " ".join(run("-", stdin=rounds([(HOG, 18000), (DECOY, 12000)])).stdout.split())
        self.assertIn("100% of it behind hog[3] (real-time 50) and other real-time threads.", screen)
        self.assertNotIn("and other", run("-", stdin=SPINNER).stdout)

    def test_the_part_of_a_burst_that_delayed_is_not_called_its_length(self):
        text = trace(switch(0, 0, IDLE, "R", HOG), wake(50000, 0, HOG, VICTIM, 0), switch(70000, 0, HOG, "S", VICTIM))
        self.assertIn("(up to 20.0 ms of a wait)", rows("check", "-", stdin=text)[0]["remedy"])

    def test_a_filter_does_not_make_a_few_dropped_waits_many(self):
        sample = PROJECT / "examples" / "spinner.perf.data.xz"
        self.assertNotIn("Take care", run("check", "--comm", "decoy", sample).stdout)
        self.assertIn('"doubtful":false', run("report", "-o", "-", sample).stdout)

    def test_perf_script_cannot_vouch_that_nothing_was_lost(self):
        text = re.sub(rb"(?m)^ *(\S+)-(\d+) +\(.*?\) (\[\d+\]) \S+ (\S+) ", rb"\1 \2 \3 \4 sched:", SPINNER)
        screen = run("-", stdin=text.removeprefix(trace())).stdout
        self.assertIn("--show-lost-events", screen)
        self.assertNotIn("No events were lost", screen)

    def test_one_wait_is_singular(self):
        for command in ("check", "blame"):
            self.assertIn(" 1 wait.", run(command, "-", stdin=rounds([(HOG, 30000)], count=1)).stdout)

    def test_no_line_passes_100_columns(self):
        recording = simulated("--cgroups 5 --quota 20ms --period 100ms --threads 30 --switches 5000")
        for command in ("check", "explain"):
            self.assertLessEqual(max(map(len, run(command, "-", stdin=recording).stdout.splitlines())), 100)

    def test_a_healthy_trace_says_so_and_stops(self):
        self.assertEqual(rows("check", "-", stdin=HEALTHY), [])
        screen = run("-", stdin=HEALTHY).stdout
        self.assertIn("no significant CPU waiting", screen)
        self.assertNotIn("TRY", screen)

    def test_a_trace_that_hides_its_waits_is_not_called_healthy(self):
        no_wakeups = b"".join(text for text in SPINNER.splitlines(True) if b"sched_waking" not in text)
        preempted = trace(switch(0, 0, VICTIM, "R", BATCH), switch(50, 0, BATCH, "S", VICTIM), switch(9000, 0, VICTIM, "S", IDLE))
        gaps = re.sub(rb"(?m)^.*next_comm=decoy", rb"CPU:0 [LOST 9 EVENTS]\n\g<0>", SPINNER)
        for text in (no_wakeups, preempted, gaps):
            self.assertIn("VERDICT    Cannot tell", run("-", stdin=text).stdout)
            self.assertIn('"inconclusive":true', run("report", "-o", "-", "-", stdin=text).stdout)

    def test_neighbour_own_threads_and_saturation_are_told_apart(self):
        self.assertEqual(verdict(rounds([(BATCH, 12000)])), ("victim", "neighbour", "task", 5))
        self.assertEqual(verdict(rounds([(SIBLING, 12000)])), ("victim", "own_threads", "task", 2))
        crowd = [((name, tid, tid, 120), 3000) for tid, name in enumerate("ant bee cat dog eel".split(), 10)]
        self.assertEqual(verdict(rounds(crowd, other_cpu=BATCH))[1], "saturated")

    def test_many_processes_of_one_name_are_pointed_out(self):
        (row,) = rows("check", "-", stdin=rounds([(("cc", tid, tid, 120), 3000) for tid in range(10, 15)], other_cpu=BATCH))
        self.assertEqual(row["verdict"], "saturated")
        self.assertIn("processes named like cc[", row["remedy"])

    def test_a_kernel_thread_is_not_to_be_demoted(self):
        (row,) = rows("check", "-", stdin=rounds([(("kworker/0:1", 8, 8, 120), 12000)]))
        self.assertIn("the kernel's own", row["remedy"])

    def test_many_short_waits_affect_a_thread_too(self):
        busy = trace(*(event for now in range(0, 100000, 2000) for event in (
            switch(now, 0, BATCH, "R", VICTIM), switch(now + 1000, 0, VICTIM, "R", BATCH))))
        self.assertEqual({row["comm"] for row in rows("check", "-", stdin=busy)}, {"victim", "batch"})

    def test_a_real_time_thread_is_slow_after_one_millisecond(self):
        text = rounds([(HOG, 2000)])
        self.assertEqual(rows("check", "-", stdin=text), [])
        urgent = text.replace(b"pid=1 prio=120", b"pid=1 prio=90").replace(b"next_pid=1 next_prio=120", b"next_pid=1 next_prio=90")
        self.assertEqual(verdict(urgent)[1], "realtime")

    def test_a_sleeper_goes_before_the_throttled_thread_that_waits_more(self):
        sleeper = rounds([(BATCH, 12000)], count=10, other_cpu=IDLE).decode().splitlines(keepends=True)
        spinner = [event for now in range(0, 1000000, 100000) for event in (
            switch(now + 1, 1, IDLE, "R", SIBLING), switch(now + 20000, 1, SIBLING, "R", IDLE))]
        events = sorted([text for text in sleeper + spinner if text[0] != "#"],
                        key=lambda text: float(re.search(r" (\d+\.\d+): ", text)[1]))
        self.assertEqual([(row["comm"], row["verdict"]) for row in rows("check", "-", stdin=trace(*events))],
                         [("victim", "neighbour"), ("sibling", "quota")])

    def test_a_starved_thread_leads(self):
        text = SPINNER + "".join((switch(500000, 1, IDLE, "R", DECOY), wake(500001, 1, DECOY, WAKER, 1),
                                  line(600001, 0, IDLE, "cpu_idle: state=1 cpu_id=0"))).encode()
        first, second = rows("check", "-", stdin=text)
        self.assertEqual((first["comm"], first["starved"], first["open_ns"], first["culprit_tid"]), ("waker", True, 100 * MS, 4))
        self.assertEqual(second["comm"], "victim")

    def test_throttling_is_inferred_with_and_without_an_idle_cpu(self):
        for holder in (IDLE, BATCH, ("nice", 7, 7, 139)):
            with self.subTest(holder[0]):
                (row,) = rows("check", "--tid", "1", "-", stdin=throttled(holder))
                self.assertEqual((row["verdict"], row["cause"], row["inferred"]), ("quota", "throttled", True))

    def test_a_periodic_real_time_hog_is_no_quota(self):
        self.assertEqual(verdict(throttled(HOG), "--tid", "1"), ("victim", "realtime", "task", 3))

    def test_simulated_interrupts_steal_and_slow_idle_exit(self):
        calm = "--cpus 4 --threads 2 --run 50us --sleep 5ms --switches 4000 "
        for expected, options in (("interrupts", "--irq 20ms --undisturbed 10ms"),
                                  ("steal", "--steal 20ms --undisturbed 10ms"), ("idle_wakeup", "--idle-exit 12ms")):
            with self.subTest(expected):
                self.assertEqual({row["verdict"] for row in rows("check", "-", stdin=simulated(calm + options))}, {expected})

    def test_samples_of_a_long_trace_stay_near_the_exact_totals(self):
        recording = simulated("--cpus 2 --threads 60 --sleep 200us --irq 20us --undisturbed 100us --switches 150000")
        findings = rows("check", "-", stdin=recording)
        exact_ns = sum(row["ns"] for row in rows("blame", "-", stdin=recording) if row["cause"] == "task")
        self.assertTrue(any(row["sampled"] for row in findings))
        for row in findings:
            self.assertEqual(sum(row[f"{cause}_ns"] for cause in "throttled irq softirq task idle unknown".split()), row["total_ns"])
        self.assertAlmostEqual(sum(row["task_ns"] for row in findings) / exact_ns, 1, delta=0.02)

    def test_fail_over(self):
        self.assertIn("p99 of victim[1] is 30.2 ms", run("check", "--fail-over", "p99=2ms", "-", stdin=SPINNER, status=3).stderr)
        run("check", "--fail-over", "share=30%", "-", stdin=SPINNER, status=3)
        run("check", "--fail-over", "max=31ms,share=31%", "-", stdin=SPINNER)


class Explain(Case):
    def test_causes_sum_to_the_wait(self):
        self.assertEqual([cause[:3] for cause in causes(SPINNER)], [("task", 3, 30000), ("task", 4, 200)])
        screen = run("explain", "-", stdin=SPINNER).stdout
        for part in ("Woken by an interrupt", "ran last: only 0.7%", "CPU 1 idled for 30.2 ms", "5 similar waits, about 100 ms apart"):
            self.assertIn(part, screen)

    def test_a_migration_moves_the_blame(self):
        text = (FIXTURES / "cases" / "migration-keeps-the-start.txt").read_bytes()
        self.assertEqual(causes(text), [("task", 102, 890, False), ("task", 103, 110, False)])

    def test_an_unseen_move_is_marked_inferred(self):
        text = trace(switch(0, 0, IDLE, "R", BATCH), switch(0, 1, IDLE, "R", HOG), wake(10, 0, BATCH, VICTIM, 0),
                     switch(510, 1, HOG, "S", VICTIM))
        self.assertEqual(causes(text), [("task", 3, 500, True)])

    def test_time_in_a_handler_is_not_the_tasks(self):
        text = trace(switch(0, 0, IDLE, "R", BATCH), wake(0, 0, BATCH, VICTIM, 0),
                     line(100, 0, BATCH, "softirq_entry: vec=3 [action=NET_RX]"),
                     line(200, 0, BATCH, "irq_handler_entry: irq=9 name=eth0"),
                     line(250, 0, BATCH, "irq_handler_exit: irq=9 ret=handled"),
                     line(900, 0, BATCH, "softirq_exit: vec=3 [action=NET_RX]"), switch(1000, 0, BATCH, "S", VICTIM))
        self.assertEqual([cause[:3] for cause in causes(text)], [("softirq", None, 750), ("task", 5, 200), ("irq", None, 50)])

    def test_choosing_waits(self):
        self.assertEqual(len(rows("explain", "--count", "9", "-", stdin=SPINNER)), 5)
        self.assertEqual(rows("explain", "--at", "100.21", "-", stdin=SPINNER)[0]["start_ns"], 100200 * MS)
        self.assertEqual(rows("explain", "--culprit", "4", "-", stdin=SPINNER)[0]["tid"], 1)
        self.assertIn("matched nothing", run("explain", "--culprit", "6", "-", stdin=SPINNER, status=1).stderr)
        self.assertIn("matched nothing", run("explain", "--at", "100.05", "-", stdin=SPINNER, status=1).stderr)

    def test_the_chain_finds_a_queued_waker(self):
        text = trace(switch(0, 0, IDLE, "R", HOG), switch(0, 1, BATCH, "S", IDLE), wake(1000, 0, HOG, WAKER, 0, flags="d.h2."),
                     switch(21000, 0, HOG, "S", WAKER), wake(21500, 0, WAKER, VICTIM, 1), switch(21510, 1, IDLE, "R", VICTIM))
        (wait,) = rows("explain", "--chain", "--tid", "1", "-", stdin=text)
        self.assertEqual([(hop["tid"], hop["queued_ns"] // US, hop["culprit_tid"]) for hop in wait["chain"]],
                         [(6, 20000, 3), (1, 10, None)])
        self.assertIn("because waker[6]", run("explain", "--chain", "--tid", "1", "-", stdin=text).stdout)

    def test_priority_inversion_is_named(self):
        def setprio(us, current, old, new):
            return line(us, 0, current, f"sched_pi_setprio: comm=batch pid=5 oldprio={old} newprio={new}")
        boosted = ("batch", 5, 5, 49)
        text = trace(switch(0, 0, BATCH, "R", HOG), wake(50, 0, HOG, DECOY, 0), setprio(100, HOG, 120, 49),
                     switch(110, 0, HOG, "S", boosted), setprio(9000, boosted, 49, 120), wake(9001, 0, BATCH, HOG, 0),
                     switch(9010, 0, BATCH, "R", HOG), switch(9100, 0, HOG, "S", DECOY))
        self.assertEqual(rows("explain", "--tid", "3", "-", stdin=text)[0]["lock_owner_tid"], 5)
        for tid, part in (("3", "blocked for 8.90 ms"), ("3", "because of a lock held by batch[5]"),
                          ("4", "batch[5] ran on a priority that it inherited"), ("5", "it holds a lock")):
            self.assertIn(part, run("explain", "--tid", tid, "-", stdin=text).stdout)


class Blame(Case):
    def test_culprits_by_the_delay_that_they_caused(self):
        self.assertEqual([(row["tid"], row["ns"] // US, round(row["share"], 3)) for row in rows("blame", "-", stdin=SPINNER)],
                         [(3, 150000, 0.993), (4, 1000, 0.007)])

    def test_by_process(self):
        text = rounds([(("pool1", 7, 7, 120), 1000), (BATCH, 3000), (("pool2", 8, 7, 120), 2500)])
        self.assertEqual([(row["pid"], row["ns"] // US) for row in rows("blame", "--by", "process", "-", stdin=text)],
                         [(7, 17500), (5, 15000)])
        self.assertIn("no cgroups", run("blame", "--by", "cgroup", "-", stdin=text, status=1).stderr)

    def test_every_grouping_accounts_for_all_waiting(self):
        recording = simulated("--cgroups 5 --quota 20ms --period 100ms --threads 30 --switches 5000")
        total_ns = sum(row["delay_ns"] for row in rows("waits", "--open", "-", stdin=recording))
        for unit in ("thread", "process", "cgroup"):
            found = rows("blame", "--by", unit, "-", stdin=recording)
            self.assertEqual(sum(row["ns"] for row in found), total_ns)
            self.assertTrue(any(row["cause"] == "throttled" and row["cgroup"] and not row["inferred"] for row in found))


class NextCommand(Case):
    def follow(self, *arguments):
        """The longest wait is the victim's, at 0.1 s. The sibling and the waker wait later."""
        path = self.scratch() / "a trace"
        waits = ((100000, VICTIM, 40000), (200000, VICTIM, 20000), (300000, SIBLING, 15000), (400000, WAKER, 12000))
        path.write_bytes(trace(switch(0, 1, BATCH, "S", IDLE), *(event for now, task, length in waits for event in (
            switch(now, 0, IDLE, "R", HOG), wake(now, 0, HOG, task, 0), switch(now + length, 0, HOG, "S", task),
            switch(now + length + 100, 0, task, "S", IDLE)))))
        suggested = re.search(r"NEXT +schedwhy (.*)", run(*arguments, path).stdout)[1]
        (wait,) = rows(*shlex.split(suggested))
        return wait["comm"], wait["delay_ns"]

    def test_it_stays_within_the_window(self):
        for command, window in (("check", "+0.15,"), ("blame", "100.15,100.305")):
            self.assertEqual(self.follow(command, "--time", window), ("victim", 20 * MS))

    def test_it_stays_with_the_victims(self):
        self.assertEqual(self.follow("blame", "--comm", "sib*", "--comm", "waker"), ("sibling", 15 * MS))


class Diff(Case):
    def setUp(self):
        self.before, self.after = self.scratch() / "before", self.scratch() / "after"
        self.before.write_bytes(rounds([(HOG, 30000)], count=20))
        self.after.write_bytes(rounds([(BATCH, 3000)], count=40).replace(b"pid=1 ", b"pid=9 ").replace(b"victim-1 ", b"victim-9 "))

    def test_threads_match_by_name_and_rates_by_duration(self):
        (row,) = rows("diff", self.before, self.after)
        self.assertEqual((row["comm"], row["before_per_second_ns"], row["after_per_second_ns"], row["before_culprit"], row["after_culprit"]),
                         ("victim", 300 * MS, 30 * MS, "hog", "batch"))
        screen = run("diff", self.before, self.after).stdout
        for part in ("victim waits 90% less", "similar load", "no overlap"):
            self.assertIn(part, screen)

    def test_a_cause_that_stays_is_named_once(self):
        self.assertIn("The main cause is still hog.", run("diff", self.before, self.before).stdout)

    def test_a_culprit_of_many_threads_is_counted_in_full(self):
        self.after.write_bytes(rounds([(("pool", tid, 10, 120), 1000) for tid in range(10, 30)], count=20))
        self.assertRegex(run("diff", self.before, self.after).stdout, r"\n +pool +0\.0 +200\.0 ")

    def test_a_thread_that_no_longer_waits_has_not_gone(self):
        self.after.write_bytes(trace(switch(0, 0, IDLE, "R", VICTIM), switch(500000, 0, VICTIM, "S", IDLE)))
        self.assertIn("victim waits 100% less", run("diff", self.before, self.after).stdout)

    def test_limits_apply_to_the_second_trace(self):
        run("diff", "--fail-over", "p99=4ms,growth=10%", self.before, self.after)
        run("diff", "--fail-over", "p99=4ms", self.after, self.before, status=3)
        self.assertIn("900.0%", run("diff", "--fail-over", "growth=10%", self.after, self.before, status=3).stderr)
