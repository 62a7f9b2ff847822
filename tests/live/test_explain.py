"""explain, live, on a real priority-inheritance mutex."""

from harness import TOOLS, Case, needs_root, rows, run

INVERSION = "--", TOOLS / "inversion"
HELD_NS = 60_000_000


@needs_root
class Explain(Case):
    def test_the_blocked_thread_is_told_who_held_the_lock(self):
        screen = run("explain", "--chain", "--comm", "urgent", *INVERSION).stdout
        self.assertRegex(" ".join(screen.split()), r"Priority inversion: .* on a lock held by holder\[")

    def test_a_bystander_sees_the_inherited_priority_and_both_stacks(self):
        screen = " ".join(run("explain", "-g", "--comm", "relay", *INVERSION).stdout.split())
        self.assertRegex(screen, r"holder\[\d+\] ran on a priority that it inherited")
        self.assertRegex(screen, r"STACK holder\[\d+\], as it left the CPU: __schedule <- ")
        self.assertRegex(screen, r"STACK urgent\[\d+\], as it woke this thread: try_to_wake_up <- [^:]*futex")
        self.assertNotIn("chrt", screen)

    def test_the_chain_leads_to_the_queued_waker(self):
        (wait,) = rows("explain", "--chain", "--comm", "last", *INVERSION)
        relay, last = wait["chain"][-2:]
        self.assertEqual((relay["comm"], relay["culprit_comm"], last["comm"]), ("relay", "holder", "last"))
        self.assertGreaterEqual(relay["queued_ns"], HELD_NS)

    def test_blame_suggests_no_id_that_ended_with_the_command(self):
        self.assertIn("NEXT       sudo schedwhy explain --comm relay -- COMMAND\n",
                      run("blame", "--comm", "relay", *INVERSION).stdout)

    def test_diff_against_a_command_does_not_say_that_the_rest_has_gone(self):
        before = self.scratch() / "before.swy"
        run("record", "-o", before, "--", "sh", "-c", f"{TOOLS}/plant -n 1; {TOOLS}/inversion")
        names = {row["comm"] for row in rows("diff", before, *INVERSION)}
        self.assertIn("relay", names)
        self.assertFalse(names & {"victim", "schedwhy"})

    def test_a_command_that_failed_is_noted(self):
        self.assertIn("sh exited with status 7", run("check", "--", "sh", "-c", "exit 7").stderr)
        self.assertNotIn("exited", run("check", "--", "true").stderr)
