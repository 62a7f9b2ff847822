"""Every release must read this recording as the first did. Never record it again.

It was made with `record -g --irqs` in a 2-CPU guest under Linux 6.12. The expected values are from
the workloads' own logs, the kernel's run_delay and cpu.stat. Three workloads ran in turn:

- twice, `hog` (SCHED_FIFO) held the CPU of `victim`, and `decoy` ran just before it;
- `throttled` spun in /scenario, with a quota of 20 ms in 100;
- threads slept twice for 30 ms, each in its own way.
"""

from harness import FIXTURES, Case, rows, run

PATH = FIXTURES / "swy" / "version-1.swy"
VICTIM, HOG, DECOY, THROTTLED = 170, 171, 172, 174
THROTTLED_NS = 236_774_000
SLEEPS = {"in-futex": "futex_wait", "in-poll": "do_sys_poll", "in-sleep": "do_nanosleep",
          "in-pipe": "pipe_read"}


class Version1(Case):
    def test_it_is_whole(self):
        (info,) = rows("info", PATH)
        self.assertEqual((info["format"], info["cpus"], info["lost_events"], info["truncated"]),
                         ("swy", 2, 0, False))
        self.assertIn("6.12.117", run("info", PATH).stdout)

    def test_the_victim_waits_twice_behind_the_hog(self):
        waits = rows("slower", "--comm", "victim", PATH)
        self.assertEqual([(wait["tid"], wait["pid"], wait["prev_tid"], wait["waker_context"])
                          for wait in waits], [(VICTIM, 169, DECOY, "hardirq")] * 2)
        for wait, run_delay_ns in zip(waits, (28_197_146, 28_423_282)):
            self.assertAlmostEqual(wait["delay_ns"], run_delay_ns, delta=50_000)
        culprit = rows("blame", "--tid", VICTIM, PATH)[0]
        self.assertEqual((culprit["tid"], culprit["comm"]), (HOG, "hog"))

    def test_the_quota_is_observed(self):
        self.assertEqual([wait["tid"] for wait in rows("slower", "--cgroup", "/scenario", PATH)],
                         [THROTTLED] * 3)
        first, *others = rows("blame", "--tid", THROTTLED, PATH)
        self.assertEqual((first["cause"], first["inferred"]), ("throttled", False))
        self.assertAlmostEqual(first["ns"], THROTTLED_NS, delta=THROTTLED_NS / 100)
        self.assertIn("irq", [other["cause"] for other in others])

    def test_its_own_symbols_name_the_sleeps(self):
        switches = rows("timehist", PATH)
        summary = run("timehist", "--idle-hist", "--summary", PATH).stdout
        for comm, function in SLEEPS.items():
            self.assertTrue(any(row["comm"] == comm and function in (row["callchain"] or "")
                                for row in switches), comm)
            self.assertIn(function, summary)
        self.assertIn("spin_until", summary)
        self.assertNotRegex(summary, r"(?m)^ +\d{3}\.\d+ +\d+ .*ppoll", "the recorder's polling took the idle time")
