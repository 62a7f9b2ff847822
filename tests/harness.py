"""What every Python test needs: paths, a way to run the binary, and reasons to skip."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SCHEDWHY_BUILD", PROJECT / "build"))
BINARY = BUILD / "schedwhy"
TOOLS = BUILD / "tests"
FIXTURES = PROJECT / "tests" / "fixtures"
CORPUS = PROJECT.parent / "shared" / "traces"

needs_corpus = unittest.skipUnless(CORPUS.is_dir(), "needs the traces in ../shared")
needs_root = unittest.skipUnless(
    os.geteuid() == 0 and Path("/sys/kernel/btf/vmlinux").exists(), "needs root and BTF")


def run(*arguments, status=0, stdin=b"", program=BINARY, timeout=120, **options):
    """Runs schedwhy with `stdin` on a pipe, checks its status unless that is None, decodes."""
    command = [str(program), *(word if isinstance(word, bytes) else str(word) for word in arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=timeout, check=False,
                          **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    if status is not None and done.returncode != status:
        raise AssertionError(f"{command} exited {done.returncode}, not {status}:\n{done.stderr}")
    return done


def json_rows(text):
    return [json.loads(line) for line in text.split("\n") if line]


def rows(command, *arguments, **options):
    """The JSON rows that a command prints."""
    return json_rows(run(command, "--format", "json", *arguments, **options).stdout)


class Case(unittest.TestCase):
    def scratch(self):
        """A new folder that lasts for this test."""
        folder = tempfile.TemporaryDirectory(prefix="schedwhy-test-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name)
