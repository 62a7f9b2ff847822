"""`make install` and `make uninstall`, below a DESTDIR."""

import os
import subprocess

from harness import BUILD, PROJECT, Case, rows, run


def make(target, root):
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "PREFIX")}
    subprocess.run(["make", "-C", PROJECT, target, f"BUILD={BUILD}", f"DESTDIR={root}"], check=True,
                   capture_output=True, env=environment)


class Install(Case):
    def test_it_works_where_it_is_put_and_leaves_nothing_behind(self):
        root = self.scratch() / "a root"
        prefix = root / "usr" / "local"
        make("install", root)

        sample = prefix / "share/doc/schedwhy/examples/spinner.perf.data.xz"
        self.assertEqual(rows("check", sample, program=prefix / "bin/schedwhy", cwd=root)[0]["comm"], "victim")
        self.assertEqual(os.listdir(prefix / "bin"), ["schedwhy"])
        for name in ("runqlat", "runqslower"):
            self.assertIn(f"usage: {name}", run("--help", program=prefix / "libexec/schedwhy" / name).stdout)
        self.assertIn("ExecStart=/usr/local/bin/schedwhy serve",
                      (prefix / "lib/systemd/system/schedwhy.service").read_text())
        for path in ("man/man1/schedwhy.1", "man/man1/schedwhy-hist.1", "bash-completion/completions/schedwhy",
                     "zsh/site-functions/_schedwhy", "doc/schedwhy/docs/usage.md",
                     "schedwhy/contrib/openbsd/sched.bt", "schedwhy/contrib/grafana/schedwhy.json"):
            self.assertTrue((prefix / "share" / path).is_file(), path)

        foreign = prefix / "share/man/man1/other.1"
        foreign.touch()
        make("uninstall", root)
        self.assertEqual([path for path in root.rglob("*") if not path.is_dir() or "schedwhy" in path.name],
                         [foreign])
