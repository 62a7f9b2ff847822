"""A closed pipe, a full disk and a signal, for every command that reads a file."""

import fcntl
import os
import resource
import select
import signal
import subprocess
import time

from harness import BINARY, FIXTURES, Case, json_rows, run
from two_cpus import TRACE

FILE = FIXTURES / "perf" / "idle-stacks.data.xz"
PRINTERS = [["check"], ["explain"], ["blame"], ["top", "-b"], ["hist"], ["slower", "0"], ["latency"],
            ["timehist"], ["slices"], ["waits"], ["info"], ["diff", FILE]]
WRITERS = [["report"], ["record"], ["export", "--to", "perfetto"], ["export", "--to", "sqlite"],
           ["export", "--to", "folded"]]
EVERY = PRINTERS + [[*writer, "-o", "-"] for writer in WRITERS]
TEXT = TRACE if isinstance(TRACE, bytes) else TRACE.encode()


class Endings(Case):
    def setUp(self):
        self.folder, self.temporary = self.scratch(), self.scratch()

    def start(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
        process = subprocess.Popen([BINARY, *words], stderr=subprocess.PIPE, cwd=self.folder,
                                   env={**os.environ, "TMPDIR": str(self.temporary)}, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def ending_of(self, process):
        """Its status and notes, and the file that it left, if any."""
        process.wait(60)
        self.assertEqual(os.listdir(self.temporary), [])
        self.assertIn(os.listdir(self.folder), ([], ["out"]))
        left = None
        for path in self.folder.iterdir():
            left = path.read_bytes()
            path.unlink()
        return process.returncode, process.stderr.read().decode(), left

    def assert_opens(self, recording):
        """It may have ended before its first event."""
        done = run("info", "--format", "json", "-", stdin=recording, status=None)
        self.assertTrue(done.returncode == 0 or not recording, done.stderr)

    def test_a_closed_pipe_ends_it(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for words in EVERY:
            with self.subTest(words):
                status, notes, _ = self.ending_of(self.start(*words, FILE, stdout=writing))
                self.assertTrue(status == -signal.SIGPIPE or (status == 1 and "Broken pipe" in notes), notes)

    def test_full_standard_output_is_an_error(self):
        for words in EVERY:
            with self.subTest(words), open("/dev/full", "wb") as full:
                status, notes, _ = self.ending_of(self.start(*words, FILE, stdout=full))
                self.assertEqual(status, 1)
                self.assertIn("No space left", notes)

    def with_room_for(self, size, *words, **options):
        def cap():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        return self.ending_of(self.start(*words, preexec_fn=cap, restore_signals=False, **options))

    def test_a_full_disk_leaves_no_half_written_file(self):
        trace = FIXTURES / "text" / "names-tracefs.txt.xz"
        for words in WRITERS:
            with self.subTest(words):
                status, notes, left = self.with_room_for(300, *words, "-o", "out", trace)
                self.assertEqual(status, 1)
                self.assertRegex(notes, "cannot write")
                if words == ["record"]:
                    self.assert_opens(left)
                else:
                    self.assertIsNone(left)

    def test_a_full_temporary_folder_is_an_error(self):
        status, notes, _ = self.with_room_for(300, "latency", FILE)
        self.assertEqual(status, 1)
        self.assertIn("TMPDIR", notes)

    def test_a_signal_at_any_moment_leaves_a_whole_file_or_none(self):
        for words in WRITERS:
            started = time.monotonic()
            _, _, whole = self.ending_of(self.start(*words, "-o", "out", FILE))
            taken = time.monotonic() - started
            for step, number in enumerate((signal.SIGINT, signal.SIGTERM) * 4):
                with self.subTest(words, step=step):
                    process = self.start(*words, "-o", "out", FILE)
                    time.sleep(min(taken, 0.1) * step / 8)
                    process.send_signal(number)
                    status, notes, left = self.ending_of(process)
                    self.assertIn(status, (0, -number), notes)
                    if left is not None and words == ["record"]:
                        self.assert_opens(left)
                    elif left is not None:
                        self.assertEqual(len(left), len(whole))

    def test_a_signal_ends_the_wait_for_a_pipe_with_an_answer(self):
        processes = [self.start(*words, "-", stdin=subprocess.PIPE) for words in EVERY]
        for index, process in enumerate(processes):
            # More than a pipe holds, so the write returns only once it is reading.
            process.stdin.write(TEXT + b"#\n" * 150000)
            process.stdin.flush()
            process.send_signal((signal.SIGINT, signal.SIGTERM)[index % 2])
        for process in processes:
            with self.subTest(process.args):
                self.assertEqual(process.wait(60), 0, process.stderr.read())

    def test_sigterm_ends_it_although_nobody_reads_the_output(self):
        process = self.start("slices", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
        process.stdin.write(b"".join(b"a-1 [000] %d.0: sched_switch: a:%d [120] R ==> b:%d [120]\n"
                                     % (at, 1 + at % 2, 2 - at % 2) for at in range(1, 5000)))
        process.stdin.close()
        select.select([process.stdout], [], [], 60)
        process.terminate()
        self.assertEqual(process.wait(60), 1)

    def test_a_quiet_pipe_shows_its_waits_before_it_ends(self):
        process = self.start("waits", "--format", "json", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdin.write(b"#\n" * 2048 + TEXT + b"  half-1 [00")
        process.stdin.flush()
        self.assertTrue(select.select([process.stdout], [], [], 60)[0])
        early = os.read(process.stdout.fileno(), 1 << 20)
        process.stdin.write(b"0] 9999.0: other: line\n")
        process.stdin.close()
        self.assertEqual(json_rows((early + process.stdout.read()).decode()),
                         json_rows(run("waits", "--format", "json", "-", stdin=TEXT).stdout))
        self.assertNotIn(b"line", process.stderr.read())
