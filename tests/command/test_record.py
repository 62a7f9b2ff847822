"""`record` and the flight recorder, fed from traces so that every time is known."""

import os
import re
import resource
import signal
import stat
import subprocess
import unittest

import swy_reader
from harness import BINARY, TOOLS, Case, rows, run

NOBODY = 65534
MS = 1_000_000
as_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


def line(ms, cpu, event, fields):
    return f"task-1 [{cpu:03}] d..2. {100 + ms / 1000:.6f}: {event}: {fields}\n"


def switch(ms, prev, following, cpu=0):
    return ms, line(ms, cpu, "sched_switch",
                    f"prev_comm=t{prev} prev_pid={prev} prev_prio=120 prev_state=S ==> "
                    f"next_comm=t{following} next_pid={following} next_prio=120")


def waking(ms, tid, cpu=0):
    return ms, line(ms, 1, "sched_waking", f"comm=t{tid} pid={tid} prio=120 target_cpu={cpu:03}")


def stall(ms, length_ms, tid=7):
    return [waking(ms, tid), switch(ms + length_ms, 0, tid), switch(ms + length_ms + 1, tid, 0)]


def trace(seconds, *events):
    """The events on CPU 0, while thread 1 runs on CPU 1 every 2 ms without waiting long."""
    lines = [switch(0, 7, 8), switch(0.1, 8, 0), *events]
    for ms in range(1, seconds * 1000, 2):
        lines += [waking(ms, 1, cpu=1), switch(ms + 0.1, 0, 1, cpu=1), switch(ms + 1, 1, 0, cpu=1)]
    return "".join(text for _, text in sorted(lines)).encode()


def simulated(switches):
    return run("text", "--switches", switches, "--threads", 200, program=TOOLS / "simulate").stdout.encode()


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Recording(Case):
    TRACE = trace(1, *stall(500, 30))

    def setUp(self):
        self.folder = self.scratch()
        self.path = self.folder / "out.swy"

    def record(self, *arguments, **options):
        return run("record", "-", *arguments, **{"stdin": self.TRACE, "cwd": self.folder, **options})

    def test_a_conversion_keeps_the_planted_wait_and_is_private(self):
        done = self.record("-o", self.path, umask=0)
        self.assertRegex(done.stderr, r"wrote .*out.swy .*1,004 switches.*no events lost")
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o600)
        self.assertEqual([(row["tid"], row["delay_ns"]) for row in rows("slower", self.path)],
                         [(7, 30 * MS)])

    def test_it_is_written_to_and_read_from_a_pipe(self):
        packed = subprocess.run([BINARY, "record", "-", "-o", "-"], input=self.TRACE,
                                capture_output=True, check=True).stdout
        for window in [], ["--time", "+0.4,+0.6"]:
            self.assertEqual(rows("waits", "-", *window, stdin=packed),
                             rows("waits", "-", *window, stdin=self.TRACE))

    def test_a_reader_written_from_the_manual_finds_the_same_events(self):
        text = run("text", "--switches", 3000, "--threads", 400, "--cpus", 300,
                   program=TOOLS / "simulate").stdout
        kinds = ["switch", "waking", "wakeup", "wakeup_new", "migrate_task"]
        wanted = []
        for cpu, seconds, ns, kind, rest in re.findall(
                rf"\[(\d+)\].* (\d+)\.(\d+): sched_({'|'.join(kinds)}): (.*)", text):
            fields = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)\b", rest)}
            wanted.append((int(seconds + ns), int(cpu), kinds.index(kind),
                           fields.get("prev_pid", fields.get("pid")), fields.get("next_pid"),
                           fields.get("target_cpu", fields.get("dest_cpu"))))
        self.record("-o", self.path, stdin=text.encode())
        got = [(*event[:4], None if event[2] else event[4], event[5])
               for event in swy_reader.read(self.path.read_bytes())]
        self.assertGreater(len(wanted), 3000)
        self.assertEqual(got, wanted)

    def test_without_a_name_it_picks_a_free_one(self):
        for name in "schedwhy.swy", "schedwhy-001.swy", "schedwhy-002.swy":
            self.assertIn(f"wrote {name}", self.record().stderr)
        self.assertEqual(len(list(self.folder.iterdir())), 3)

    def test_it_overwrites_nothing_and_follows_no_link(self):
        precious = self.folder / "precious"
        precious.write_text("keep me")
        (self.folder / "link").symlink_to(precious)
        (self.folder / "dangling").symlink_to(self.folder / "absent")
        for name in "precious", "link", "dangling":
            self.assertIn("nothing is overwritten", self.record("-o", name, status=1).stderr)
        self.assertEqual(precious.read_text(), "keep me")
        self.assertFalse((self.folder / "absent").exists())

    @as_root
    def test_it_follows_its_own_link_to_a_folder_but_not_another_users(self):
        (self.folder / "real").mkdir()
        (self.folder / "link").symlink_to("real")
        self.record("-o", "link/a.swy")
        os.lchown(self.folder / "link", NOBODY, NOBODY)
        self.assertIn("another user's link", self.record("-o", "link/b.swy", status=1).stderr)
        self.record("-o", "link", status=1)
        self.assertEqual(os.listdir(self.folder / "real"), ["a.swy"])

    @as_root
    def test_under_sudo_it_belongs_to_the_user(self):
        self.record("-o", self.path, env={"SUDO_UID": str(NOBODY), "SUDO_GID": "100"})
        self.assertEqual((self.path.stat().st_uid, self.path.stat().st_gid), (NOBODY, 100))

    def test_a_failed_conversion_leaves_no_file(self):
        self.record("-o", self.path, stdin=b"\1\2\3", status=1)
        self.assertFalse(self.path.exists())

    def test_a_full_disk_is_an_error_and_what_was_written_opens(self):
        self.assertIn("No space left", self.record("-o", "/dev/full", status=1).stderr)
        text = simulated(60_000)
        done = self.record("-o", self.path, stdin=text, status=1, preexec_fn=limit_files_to(200_000))
        self.assertIn("what it holds so far can be read", done.stderr)
        self.assertTrue(rows("info", self.path)[0]["truncated"])
        kept = run("waits", "--format", "csv", self.path).stdout
        self.assertGreater(kept.count("\n"), 5000)
        self.assertTrue(run("waits", "--format", "csv", "-", stdin=text).stdout.startswith(kept))

    def test_options_that_would_do_nothing_are_refused(self):
        for words in ["--pid", 1], ["--max-files", 2], ["--trigger", 20], ["--keep", 1, "-o", "-"]:
            self.record(*words, status=2)
        self.assertEqual(os.listdir(self.folder), [])


class FlightRecorder(Case):
    def fly(self, text, *arguments, **options):
        folder = self.scratch()
        self.done = run("record", "-", "--trigger", "20ms", "-o", folder, *arguments, stdin=text,
                        **options)
        return sorted(folder.iterdir())

    def long_waits(self, path):
        return [(row["tid"], row["start_ns"] // MS - 100_000, row["end_ns"] and row["delay_ns"] // MS)
                for row in rows("slower", "--open", 20_000, path)]

    def test_one_stall_gives_one_file_with_the_past_that_was_asked_for(self):
        text = trace(6, waking(4001, 8), *stall(4000, 30), switch(4032, 0, 8), switch(4033, 8, 0))
        (path,) = self.fly(text, "--keep", "1s")
        self.assertEqual(self.long_waits(path), [(7, 4000, 30), (8, 4001, 31)])
        waits = rows("waits", path)
        self.assertTrue(2500 <= waits[0]["start_ns"] // MS - 100_000 <= 3002)
        self.assertLess(waits[-1]["end_ns"] // MS - 100_000, 4600)
        self.assertFalse(rows("info", path)[0]["truncated"])
        self.assertIn("t8 (8) waited 31.0 ms from 104.001000", run("waits", path).stderr)

    def test_a_wait_of_just_the_threshold_gives_none(self):
        self.assertEqual(self.fly(trace(1, *stall(500, 20))), [])
        self.assertIn("saved 0 files", self.done.stderr)

    def test_a_starved_thread_triggers_once_and_hides_no_later_stall(self):
        first, second = self.fly(trace(14, waking(1000, 8), *stall(13_000, 25)), "--keep", "1s")
        self.assertEqual(self.long_waits(first), [(8, 1000, None)])
        self.assertEqual(self.long_waits(second), [(7, 13_000, 25), (8, 1000, None)])

    def test_a_stall_longer_than_the_past_kept_is_saved_whole(self):
        (path,) = self.fly(trace(5, *stall(1000, 3000)), "--keep", "100ms")
        self.assertEqual(self.long_waits(path), [(7, 1000, 3000)])

    def test_a_waking_that_overtook_the_sleep_is_no_trigger(self):
        text = trace(2, waking(100, 7), switch(101, 0, 7), waking(102, 7), switch(103, 7, 0))
        self.assertEqual(self.fly(text), [])

    def test_filters_choose_who_triggers_and_the_file_holds_everyone(self):
        text = trace(3, *stall(500, 30), *stall(2000, 40, tid=8))
        (path,) = self.fly(text, "--comm", "t8")
        self.assertEqual(self.long_waits(path), [(7, 500, 30), (8, 2000, 40)])
        self.assertEqual(self.fly(text, "--cpu", 1), [])

    def test_the_oldest_files_make_way(self):
        stalls = [event for ms in range(500, 5000, 1000) for event in stall(ms, 30)]
        paths = self.fly(trace(5, *stalls), "--keep", "100ms", "--max-files", 2)
        self.assertEqual([path.name for path in paths], ["schedwhy-004.swy", "schedwhy-005.swy"])
        self.assertEqual(self.long_waits(paths[-1])[-1], (7, 4500, 30))
        self.assertIn("saved 5 files and removed the oldest 3", self.done.stderr)

    def test_memory_and_total_size_are_capped(self):
        busy = subprocess.Popen([TOOLS / "simulate", "text", "--switches", "400000", "--threads", "200",
                                 "--run", "200us"], stdout=subprocess.PIPE)
        folder = self.scratch()
        with busy:
            done = subprocess.run([BINARY, "record", "-", "--trigger", "1us", "--keep", "1h",
                                   "--max-size", "1M", "-o", folder], stdin=busy.stdout,
                                  capture_output=True, text=True, check=True)
        self.assertIn("memory held only", done.stderr)
        self.assertIn("removed", done.stderr)
        self.assertTrue(1 << 18 < sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20)
        for path in folder.iterdir():
            self.assertFalse(rows("info", path)[0]["truncated"])

    def test_the_reason_for_a_file_is_no_reason_to_doubt_it(self):
        (path,) = self.fly(trace(1, *stall(500, 30)))
        self.assertIn("TRUST No events were lost. The file was saved because t7 (7) waited 30.0 ms",
                      " ".join(run("check", path).stdout.split()))

    def test_it_carries_on_after_a_full_disk(self):
        text = trace(3, *stall(500, 30), *stall(2000, 30))
        self.assertEqual(self.fly(text, status=1, preexec_fn=limit_files_to(10)), [])
        self.assertEqual(self.done.stderr.count("a file was due"), 2)

    def test_sigusr1_saves_a_file(self):
        folder, text = self.scratch(), trace(4)
        with subprocess.Popen([BINARY, "record", "-", "--keep", "1s", "-o", folder / "asked.swy"],
                              stdin=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
            # More than a pipe holds, so it is reading by the time that this returns.
            recorder.stdin.write(text[:len(text) // 2])
            recorder.send_signal(signal.SIGUSR1)
            said = recorder.communicate(text[len(text) // 2:])[1].decode()
        self.assertIn("asked-001.swy: saved because of SIGUSR1", said)
        self.assertEqual(os.listdir(folder), ["asked-001.swy"])
