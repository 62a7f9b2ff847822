from harness import Case, needs_root, rows

SLEEPS = ["--", "sh", "-c", "sleep 0.05; sleep 0.05"]


@needs_root
class Live(Case):
    def test_timehist_takes_stacks_only_when_asked(self):
        def chains(*arguments):
            found = [row for row in rows("timehist", *arguments, *SLEEPS) if row["comm"] == "sleep"]
            self.assertTrue(found)
            return [row["callchain"] or "" for row in found]
        self.assertFalse(any(chains()))
        self.assertTrue(any(chain.startswith("do_nanosleep <- ") for chain in chains("-g")))

    def test_slices_come_by_start_time_with_their_sleeps(self):
        starts = [row["start_ns"] for row in rows("slices", "--duration", "200ms")]
        self.assertTrue(starts)
        self.assertEqual(starts, sorted(starts))
        slept = [row["sleep_ns"] or 0 for row in rows("slices", *SLEEPS)]
        self.assertGreater(max(slept), 45_000_000)
