"""A build with no optional part says what it lacks. `make test-portable` runs this."""

import os
import pty
import subprocess

from harness import BINARY, PROJECT, Case, rows, run

SAMPLE = PROJECT / "examples" / "spinner.perf.data.xz"


class LeftOut(Case):
    def test_each_part_says_so_in_one_line(self):
        folder = self.scratch()
        for arguments, part in (
                ((), "the live probe"), (("hist",), "the live probe"), (("slower",), "the live probe"),
                (("record",), "the live probe"), (("serve", SAMPLE), "serve"),
                (("serve", "--user", "0", SAMPLE), "serve"), (("export", "-o", "a.db", SAMPLE), "SQLite"),
                (("timehist", "--vmlinux", BINARY, SAMPLE), "libelf")):
            with self.subTest(arguments):
                done = run(*arguments, status=1, cwd=folder)
                self.assertRegex(done.stderr, rf"\Aschedwhy: .*built without {part}.*\n\Z")
                self.assertEqual((done.stdout, os.listdir(folder)), ("", []))

    def test_the_other_exports_still_work(self):
        path = self.scratch() / "a.pftrace"
        run("export", "-o", path, SAMPLE)
        self.assertEqual(*([wait["delay_ns"] for wait in rows("slower", trace)] for trace in (path, SAMPLE)))
        self.assertIn("victim", run("export", "--to", "folded", SAMPLE).stdout)

    def test_top_works_only_in_batches(self):
        self.assertIn("victim", run("top", "--batch", SAMPLE).stdout)
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        done = subprocess.run([BINARY, "top", SAMPLE], stdout=ends[1], stderr=subprocess.PIPE, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"built without ncurses", done.stderr)
