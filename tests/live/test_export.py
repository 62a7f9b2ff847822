import sqlite3
from contextlib import closing

from harness import Case, needs_root, rows, run

SLEEPS = ["--", "sh", "-c", "sleep 0.05; sleep 0.05"]


@needs_root
class Live(Case):
    def test_a_live_run_converts_to_each_format(self):
        folder = self.scratch()
        run("export", "-o", folder / "a.pftrace", *SLEEPS)
        self.assertIn("wakeup", [row["kind"] for row in rows("waits", "--comm", "sleep", folder / "a.pftrace")])

        run("export", "-o", folder / "a.db", *SLEEPS)
        with closing(sqlite3.connect(folder / "a.db")) as database:
            victims = database.execute("SELECT comm FROM threads WHERE wait_count").fetchall()
        self.assertCountEqual(victims, [("sh",), ("sleep",), ("sleep",)])

        self.assertRegex(run("export", "--to", "folded", "-g", *SLEEPS).stdout, r"(?m)^sleep;.*;do_nanosleep;")

    def test_what_the_program_prints_stays_out_of_the_result(self):
        done = run("export", "--to", "folded", "--", "sh", "-c", "echo chatter; sleep 0.01")
        self.assertNotIn("chatter", done.stdout)
        self.assertIn("chatter", done.stderr)
