import os
import resource
import signal
import subprocess
import time

from harness import BINARY, TOOLS, json_rows, needs_root, rows, run
from live.streaming import StreamCase


@needs_root
class Live(StreamCase):
    def setUp(self):
        self.folder = self.scratch()
        self.path = self.folder / "live.swy"

    def record(self, *arguments, ready):
        recorder = subprocess.Popen([BINARY, "record", *arguments], stderr=subprocess.PIPE, text=True)
        self.addCleanup(recorder.communicate)
        self.addCleanup(recorder.kill)
        self.await_note(recorder, ready)
        return recorder

    def await_note(self, recorder, words):
        self.assertTrue(any(words in line for line in recorder.stderr), words)

    def assert_holds(self, path, planted):
        ids, *rounds = json_rows(planted)
        waits = rows("waits", "--tid", ids["victim"], path)
        for truth in rounds:
            self.assertTrue(any(
                truth["earliest_start_ns"] <= wait["start_ns"] <= truth["latest_start_ns"] and
                truth["earliest_end_ns"] <= wait["end_ns"] <= truth["latest_end_ns"] and
                (wait["comm"], wait["pid"], wait["waker_tid"]) == ("victim", ids["pid"], ids["waker"])
                for wait in waits), truth)

    def test_a_command_is_recorded_and_its_status_returned(self):
        done = run("record", "-o", self.path, "--", "sh", "-c", f"{TOOLS / 'plant'} -n 2; exit 7",
                   status=7)
        self.assert_holds(self.path, done.stdout)
        self.assertRegex(done.stderr, r"no events lost; the recorder used .*% of one CPU\n$")

    def test_a_command_cannot_spoil_a_recording_on_standard_output(self):
        done = subprocess.run([BINARY, "record", "-o", "-", "--", "echo", "hello"],
                              capture_output=True, check=True)
        self.assertIn(b"hello", done.stderr)
        self.assertFalse(rows("info", "-", stdin=done.stdout)[0]["truncated"])

    def test_what_is_a_second_old_survives_kill_9(self):
        recorder = self.record("-o", self.path, ready="tracing")
        planted = run("-n", 1, program=TOOLS / "plant").stdout
        time.sleep(1)
        recorder.kill()
        recorder.wait()
        self.assert_holds(self.path, planted)
        self.assertIn("stops early", run("waits", self.path).stderr)

    def test_a_full_disk_ends_it_and_leaves_a_file_that_opens(self):
        limit = 1 << 18
        done = run("record", "-o", self.path, "--", TOOLS / "pingpong", "-s", 60, status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.assertIn("what it holds so far can be read", done.stderr)
        (info,) = rows("info", self.path)
        self.assertTrue(info["truncated"])
        self.assertGreater(info["switches"], 10_000)

    def test_stacks_name_the_sleeps(self):
        run("record", "-g", "-o", self.path, "--", "sh", "-c", "sleep 0.1 | cat")
        switches = rows("timehist", self.path)
        summary = run("timehist", "--idle-hist", "--summary", self.path).stdout
        for comm, function in ("sleep", "do_nanosleep"), ("cat", "pipe_read"):
            asleep = [row for row in switches if row["comm"] == comm and function in (row["callchain"] or "")]
            self.assertTrue(asleep, comm)
            # On a busy machine the CPU does not go idle.
            if any(row["other_tid"] == 0 for row in asleep):
                self.assertIn(function, summary)

    def test_a_thread_that_is_still_waiting_sets_it_off(self):
        hog, victim = self.act("spin"), self.act("echo")
        self.starve(victim, hog)
        done = run("record", "--trigger", "20ms", "--tid", victim.pid, "--duration", "50ms", "-o",
                   self.folder)
        hog.kill()
        self.assertIn(f"saved because actor ({victim.pid}) waited at least", done.stderr)
        self.assertEqual(os.listdir(self.folder), ["schedwhy-001.swy"])
        # A kernel that withholds an event from BPF makes the wait a dropped one.
        if "dropped" not in done.stderr:
            [wait] = rows("waits", "--open", "--tid", victim.pid, self.folder / "schedwhy-001.swy")
            self.assertIsNone(wait["end_ns"])
            self.assertGreater(wait["delay_ns"], 20_000_000)

    def test_a_single_stall_and_a_signal_give_a_file_each(self):
        recorder = self.record("--trigger", "100ms", "--keep", "1s", "--comm", "victim", "-o",
                              self.folder, ready="flight recorder is on")
        planted = run("-n", 1, "-d", 150, program=TOOLS / "plant").stdout
        self.await_note(recorder, "schedwhy-001.swy: saved because victim")
        recorder.send_signal(signal.SIGUSR1)
        self.await_note(recorder, "schedwhy-002.swy: saved because of SIGUSR1")
        recorder.terminate()
        self.await_note(recorder, "saved 2 files")
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual(len(os.listdir(self.folder)), 2)
        self.assert_holds(self.folder / "schedwhy-001.swy", planted)
