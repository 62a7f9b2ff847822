"""export, on the trace of two_cpus.py, whose waits are, in microseconds:

worker   900 to 1000  behind app          app    1000 to 1500  preempted by worker
app     4000 to 4400  on idle CPUs        worker 4800 to 6000  on an idle CPU
child   7000 to 7100  on an idle CPU      db     10000, open
"""

import lzma
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import unittest
from collections import Counter, defaultdict
from contextlib import closing
from itertools import accumulate

from harness import BINARY, FIXTURES, PROJECT, TOOLS, Case, rows, run
from two_cpus import APP, DB, IDLE, T0, TRACE, US, WORKER, switch, trace, wake

WAITS = [(11, 900, 100), (10, 1000, 500), (10, 4000, 400), (11, 4800, 1200), (10, 7000, 100),
         (20, 10000, 0)]
HOSTILE = {"a;b": r"a\x3bb", "#x": r"\x23x", "job 12": r"job\x2012", " y": r"\x20y",
           "\x1b[31mred": r"\x1b[31mred", "');DROP t--": r"')\x3bDROP t--"}
WITH_GAP = trace(switch(0, 0, IDLE, "R", APP), switch(10, 0, APP, "R", DB), switch(20, 0, DB, "R", APP),
                 "CPU:0 [LOST 7 EVENTS]\n", switch(90, 0, APP, "S", DB))
needs_protoc = unittest.skipUnless(shutil.which("protoc"), "needs protoc")


def turns(names, rounds=1):
    """Threads that preempt one another on CPU 0, for 10 us each."""
    tasks = [(name, 100 + i, 100 + i, 120) for i, name in enumerate(names)] * rounds
    tasks.append(tasks[0])
    return trace(*(switch(10 * i, 0, old, "R", new)
                   for i, (old, new) in enumerate(zip([IDLE, *tasks], tasks))))


def simulated(kind, *settings):
    return subprocess.run([TOOLS / "simulate", kind, *settings], capture_output=True, check=True).stdout


class Export(Case):
    def export(self, name, *arguments, stdin=TRACE):
        path = self.scratch() / name
        run("export", "-", "-o", path, *arguments, stdin=stdin)
        return path


def parse_text_format(lines):
    message = defaultdict(list)
    for line in lines:
        name, _, value = line.strip().partition(" ")
        if name == "}":
            break
        message[name.rstrip(":")].append(parse_text_format(lines) if value == "{" else
                                         value[1:-1] if value[0] == '"' else
                                         value if value.isupper() or value == "true" else int(value))
    return message


def argument(annotation):
    if annotation["array_values"]:
        return [arguments(element["dict_entries"]) for element in annotation["array_values"]]
    return (annotation["int_value"] + annotation["string_value"])[0]


def arguments(annotations):
    return {annotation["name"][0]: argument(annotation) for annotation in annotations}


class Perfetto(Export):
    def decode(self, path):
        done = subprocess.run(["protoc", "--decode=Trace", "subset.proto"], input=path.read_bytes(),
                              cwd=FIXTURES / "perfetto", capture_output=True, check=True)
        self.assertEqual(done.stderr, b"", "required fields are missing")
        self.assertNotRegex(done.stdout.decode(), r"(?m)^ *\d", "there are unknown fields")
        return parse_text_format(iter(done.stdout.decode().splitlines()))["packet"]

    @needs_protoc
    def test_protoc_finds_each_switch_and_a_version_for_its_state(self):
        packets = self.decode(self.export("a.pftrace"))
        switches, compact_count = [], 0
        for bundle in (bundle for packet in packets for bundle in packet["ftrace_events"]):
            cpu = bundle["cpu"][0]
            for event in bundle["event"]:
                switches += [(cpu, event["timestamp"][0], full["prev_state"][0], full["next_comm"][0])
                             for full in event["sched_switch"]]
            for compact in bundle["compact_sched"]:
                names = [compact["intern_table"][i] for i in compact["switch_next_comm_index"]]
                compact_count += len(names)
                switches += [(cpu, *row) for row in zip(accumulate(compact["switch_timestamp"]),
                                                        compact["switch_prev_state"], names, strict=True)]
        self.assertEqual([(cpu, (ns - T0) // US, *rest) for cpu, ns, *rest in sorted(switches)], [
            (0, 0, 0, "app"), (0, 1000, 0x100, "worker"), (0, 1500, 0x80, "app"),
            (0, 3000, 2, "swapper/0"), (0, 6000, 0, "worker"),
            (1, 0, 0, "db"), (1, 2000, 1, "swapper/1"), (1, 4400, 0, "app"),
            (1, 5000, 0x10, "swapper/1"), (1, 7100, 0, "child"), (1, 8000, 1, "swapper/1")])
        self.assertEqual(compact_count, 9, "Perfetto drops a CPU's first switch if it is compact")
        names = next(packet for packet in packets if packet["system_info"])["system_info"][0]["utsname"][0]
        self.assertEqual(names, {"sysname": ["Linux"], "release": ["5.0.0-schedwhy"]})

    @needs_protoc
    def test_slow_waits_of_the_victims_have_a_track_with_their_causes(self):
        packets = self.decode(self.export("a.pftrace", "--slow", "450us", "--comm", "app"))
        parent, track = [track for packet in packets for track in packet["track_descriptor"]]
        self.assertEqual((parent["name"], track["name"]), (["Slow waits"], ["app[10]"]))
        self.assertEqual(track["parent_uuid"], parent["uuid"])
        (start_ns, begin), (end_ns, end) = [(packet["timestamp"][0], event) for packet in packets
                                            for event in packet["track_event"]]
        self.assertEqual((start_ns, end_ns), (T0 + 1000 * US, T0 + 1500 * US))
        self.assertEqual(begin["type"] + end["type"], ["SLICE_BEGIN", "SLICE_END"])
        self.assertEqual(begin["track_uuid"] + end["track_uuid"], 2 * track["uuid"])
        self.assertEqual(begin["name"], ["behind worker[11]"])
        self.assertEqual(arguments(begin["debug_annotations"]), {
            "tid": 10, "cpu": 0, "kind": "preempt",
            "causes": [{"cause": "task", "ns": 500 * US, "tid": 11, "comm": "worker"}]})

    def bundles(self, text):
        return [bundle for packet in self.decode(self.export("a.pftrace", stdin=text))
                for bundle in packet["ftrace_events"]]

    @needs_protoc
    def test_perfetto_passes_over_the_markers_without_an_import_error(self):
        texts = [marker["buf"][0] for bundle in self.bundles(WITH_GAP) for event in bundle["event"]
                 for marker in event["print"]]
        self.assertEqual(len(texts), 4)
        for text in texts:
            self.assertRegex(text, "^trace_event_clock_sync: ")

    @needs_protoc
    def test_a_lone_wakeup_gets_the_waking_that_perfetto_draws_from(self):
        text = trace(switch(0, 0, DB, "S", APP), wake(3, 0, APP, APP, 0, "sched_wakeup"),
                     *2 * [wake(5, 0, APP, DB, 0, "sched_wakeup")], switch(9, 0, APP, "S", DB))
        self.assertEqual([(event["timestamp"][0], event["pid"][0], waking["pid"][0])
                          for bundle in self.bundles(text) for event in bundle["event"]
                          for waking in event["sched_waking"]], [(T0 + 5 * US, 10, 20)])
        for start in "waking", "wakeup":
            [wait] = rows("waits", "--from", start, self.export("a.pftrace", stdin=text))
            self.assertEqual((wait["tid"], wait["delay_ns"], wait["waker_tid"]), (20, 4 * US, 10))

    @needs_protoc
    def test_a_compact_switch_cannot_overtake_a_full_one(self):
        """Of one bundle's events with equal times, Perfetto takes the compact ones first."""
        bundles = self.bundles(trace(switch(0, 0, IDLE, "R", APP), switch(0, 0, APP, "S", DB)))
        self.assertEqual([(sum(len(event["sched_switch"]) for event in bundle["event"]),
                           len(bundle["compact_sched"])) for bundle in bundles[:2]], [(1, 0), (0, 1)])

    @needs_protoc
    def test_a_wakeup_in_the_microsecond_of_its_waking_needs_no_new_bundle(self):
        text = trace(switch(0, 0, DB, "S", APP), *(line for us in range(10, 500, 10) for line in (
            wake(us, 0, APP, DB, 0, flags="d.h2."), wake(us, 0, APP, DB, 0, "sched_wakeup"),
            switch(us + 2, 0, APP, "R", DB), switch(us + 5, 0, DB, "S", APP))))
        self.assertLessEqual(len(self.bundles(text)), 2)
        found = rows("waits", "--tid", "20", self.export("a.pftrace", stdin=text))
        self.assertEqual([(row["delay_ns"], row["waker_context"]) for row in found], 49 * [(2 * US, "hardirq")])

    def test_it_reads_back_with_processes(self):
        found = rows("waits", "--open", self.export("a.pftrace"))
        self.assertEqual([(row["tid"], (row["start_ns"] - T0) // US, row["delay_ns"] // US)
                          for row in found], WAITS)
        self.assertEqual([row["pid"] for row in found], [11, 11, 11, 11, 10, 20])

    def test_a_window_keeps_the_waits_that_end_in_it_whole(self):
        for window, wanted in ("+0.0012,+0.005", WAITS[1:3]), ("+0.0042,", WAITS[2:5]):
            found = rows("waits", self.export("a.pftrace", "--time", window))
            self.assertEqual([(row["tid"], (row["start_ns"] - T0) // US, row["delay_ns"] // US)
                              for row in found], wanted)

    def test_events_in_one_microsecond_keep_their_order(self):
        text = trace(switch(0, 0, IDLE, "R", APP), switch(0, 1, IDLE, "R", DB),
                     switch(5, 1, DB, "S", WORKER), wake(5, 1, WORKER, DB, 0),
                     switch(5, 0, APP, "S", DB))
        [wait] = rows("waits", self.export("a.pftrace", stdin=text))
        self.assertEqual((wait["tid"], wait["delay_ns"], wait["waker_tid"]), (20, 0, 11))

    def test_a_gap_is_passed_on(self):
        path = self.export("a.pftrace", stdin=WITH_GAP)
        self.assertEqual([row["tid"] for row in rows("waits", path)], [10])
        [info] = rows("info", path)
        self.assertEqual((info["lost_events"], info["dropped_waits"]), (7, 1))

    def test_random_machines_read_back_the_same(self):
        for seed in range(1, 7):
            with self.subTest(seed=seed):
                recording = simulated("swy", "--random", str(seed), "--switches", "1500")
                wanted, got = (
                    sorted((row["tid"], row["start_ns"], row["delay_ns"], row["cpu"]) for row in found)
                    for found in (rows("waits", "-", stdin=recording),
                                  rows("waits", self.export("a.pftrace", stdin=recording))))
                self.assertTrue(wanted)
                self.assertEqual(set(wanted) ^ set(got), set())


class Sqlite(Export):
    def database(self, *arguments, **options):
        connection = self.enterContext(closing(sqlite3.connect(self.export("a.db", *arguments, **options))))
        self.assertEqual(connection.execute("PRAGMA foreign_key_check").fetchall(), [])
        self.assertEqual(connection.execute(
            "SELECT id FROM waits WHERE delay_ns != (SELECT total(ns) FROM causes WHERE wait_id = id)"
        ).fetchall(), [])
        return lambda query: connection.execute(query).fetchall()

    def test_the_tables(self):
        ask = self.database()
        self.assertEqual(ask(f"SELECT tid, (start_ns - {T0}) / 1000, delay_ns / 1000 FROM waits "
                             "JOIN threads ON threads.id = thread_id ORDER BY waits.id"), WAITS)
        self.assertEqual(ask("SELECT comm, pid, exited, runtime_ns / 1000, wait_count, waited_ns / 1000 "
                             "FROM threads WHERE tid = 10 ORDER BY id"),
                         [("app", 11, 1, 3100, 2, 900), ("child", 10, 0, 900, 1, 100)])
        self.assertEqual(ask("SELECT comm, duration_ns / 1000, end_state, wait_id FROM slices JOIN threads "
                             "ON id = thread_id WHERE cpu = 0 ORDER BY start_ns"),
                         [("app", 1000, "R+", None), ("worker", 500, "I", 1), ("app", 1500, "D", 2),
                          ("swapper/0", 3000, "R", None), ("worker", 4000, None, 4)])
        self.assertEqual(ask("SELECT waker_tid, waker_context FROM waits WHERE id IN (1, 3)"),
                         [(20, "task"), (None, "hardirq")])
        self.assertEqual(ask("SELECT value FROM facts WHERE name = 'switches'"), [(11,)])

    def test_the_queries_in_the_manual(self):
        ask = self.database()
        most, worst, pairs, ran = map(ask, re.findall(r"```sql\n(.*?)```",
                                                      (PROJECT / "docs" / "export.md").read_text(), re.S))
        self.assertEqual(most[0], (11, "worker", 2, 1300 * US))
        self.assertEqual(worst[:2], [("worker", 1200 * US, "idle", None, 1200 * US),
                                     ("app", 500 * US, "task", "worker", 500 * US)])
        self.assertEqual(pairs, [("worker", "app", 500 * US), ("app", "worker", 100 * US)])
        self.assertEqual(ran, [("swapper/0", T0 + 3000 * US, 3000 * US, "R")])

    def test_filters_choose_victims_and_culprits_keep_their_names(self):
        ask = self.database("--tid", "11", "--time", ",+0.002")
        self.assertEqual(ask("SELECT comm, selected FROM causes JOIN threads ON id = culprit_id"), [("app", 0)])
        self.assertEqual(ask("SELECT duration_ns FROM slices"), [(500 * US,)])

    def test_a_long_queue_has_bounded_causes_that_still_sum(self):
        ask = self.database(stdin=turns([f"t{i}" for i in range(1000)], rounds=4))
        self.assertEqual(ask("SELECT culprit_id IS NULL, ns / 1000 FROM causes WHERE wait_id = 1"),
                         8 * [(0, 10)] + [(1, 9910)])
        self.assertEqual(ask("SELECT max(rank) FROM causes"), [(9,)])
        self.assertEqual(ask("SELECT DISTINCT exact FROM waits ORDER BY 1"), [(0,), (1,)])

    def test_names_stay_text(self):
        names = [name for (name,) in self.database(stdin=turns(HOSTILE))("SELECT comm FROM threads WHERE tid")]
        self.assertCountEqual(names, [name.replace("\x1b", r"\x1b") for name in HOSTILE])
        recorded = lzma.decompress((FIXTURES / "perfetto" / "names-plain.pftrace.xz").read_bytes())
        names = {name for (name,) in self.database(stdin=recorded)("SELECT comm FROM threads WHERE comm NOT NULL")}
        self.assertLessEqual({r"ééééééé\xc3", "say \"hi\" it's", "日本語", "123", "=1+1"}, names)
        self.assertTrue(all(name.isprintable() for name in names))


class Folded(Case):
    def lines(self, *arguments, stdin=TRACE):
        return run("export", "--to", "folded", *arguments, stdin=stdin).stdout.splitlines()

    def test_lines_are_weighted_by_waiting(self):
        self.assertEqual(self.lines("-"), ["worker;idle 1200000", "app;task;worker 500000", "app;idle 400000",
                                           "child;idle 100000", "worker;task;app 100000"])
        self.assertEqual(self.lines("-", "--by", "thread", "--cpu", "0", "--tid", "10"),
                         ["app[10];task;worker[11] 500000"])

    def test_names_cannot_add_frames_or_counts(self):
        frames = [line.rsplit(" ", 1)[0].split(";") for line in self.lines("-", stdin=turns(HOSTILE))]
        self.assertEqual({victim for victim, _, _ in frames} | {culprit for _, _, culprit in frames},
                         set(HOSTILE.values()))

    def test_stacks_split_a_victim_without_changing_its_total(self):
        path = FIXTURES / "perf" / "idle-stacks.data.xz"
        wanted = sum(row["delay_ns"] for row in rows("waits", "--open", path))
        depths = []
        for lines in self.lines(path), self.lines(path, "--no-stacks"):
            self.assertEqual(sum(int(line.rsplit(" ", 1)[1]) for line in lines), wanted)
            depths.append(max(line.count(";") for line in lines))
        self.assertGreater(depths[0], 5)
        self.assertEqual(depths[1], 2)

    def test_too_many_names_are_merged_and_no_time_is_lost(self):
        done = run("export", "--to", "folded", "-", stdin=trace(*(
            switch(i, 0, (f"t{i}", 7, 7, 120), "R", DB) if i % 2 else switch(i, 0, DB, "R", (f"t{i}", 7, 7, 120))
            for i in range(1, 110_000))))
        totals = Counter()
        for line in done.stdout.splitlines():
            totals["[others]" in line] += int(line.rsplit(" ", 1)[1])
        self.assertEqual(totals.total(), 109_998 * US)
        self.assertGreater(totals[True], 0)
        self.assertIn("[others]", done.stderr)

    def test_a_large_culprit_is_named_after_too_many_small_ones(self):
        last, late = ("t0", 100, 100, 120), ("late", 7, 7, 120)
        text = turns([f"t{i}" for i in range(540)], rounds=2) + (
            switch(10810, 0, last, "R", late) + switch(900_000, 0, late, "S", last)).encode()
        lines = self.lines("-", stdin=text)
        self.assertIn("t0;task;late 889190000", lines)
        self.assertTrue(any(";[others] " in line for line in lines))


class Failures(Case):
    def test_usage(self):
        self.assertIn("--to", run("export", "-", "-o", self.scratch() / "a.bin", status=2).stderr)
        self.assertIn("--by", run("export", "-", "--to", "sqlite", "--by", "thread", status=2).stderr)

    def interrupt_a_pipe(self, name, number):
        path = self.scratch() / name
        path.write_text("old")

        def prepare():
            signal.signal(number, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        with subprocess.Popen([BINARY, "export", "-", "-o", path], stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                              env={"TMPDIR": str(path.parent)}, preexec_fn=prepare) as child:
            # It is far more than a pipe holds, so the export has begun when this returns.
            child.stdin.write(turns([f"t{i}" for i in range(300)], rounds=40))
            child.stdin.flush()
            child.send_signal(number)
            status, notes = child.wait(60), child.stderr.read().decode()
        self.assertEqual(list(path.parent.iterdir()), [path])
        return status, notes, path

    def test_a_fatal_signal_half_way_leaves_the_old_file(self):
        for name in "a.pftrace", "a.db":
            status, _, path = self.interrupt_a_pipe(name, signal.SIGQUIT)
            self.assertEqual((status, path.read_text()), (-signal.SIGQUIT, "old"))

    def test_ctrl_c_on_a_pipe_exports_what_was_read(self):
        status, notes, path = self.interrupt_a_pipe("a.pftrace", signal.SIGINT)
        self.assertEqual(status, 0)
        self.assertIn("the reading was interrupted", notes)
        self.assertFalse(rows("info", path)[0]["truncated"])

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_under_sudo_the_file_belongs_to_the_user(self):
        folder = self.scratch()
        for command, name in [("report", "a.html"), ("export", "a.pftrace"), ("export", "a.db")]:
            with self.subTest(name=name):
                run(command, "-", "-o", folder / name, stdin=TRACE, umask=0,
                    env={"SUDO_UID": "1234", "SUDO_GID": "567", "TMPDIR": str(folder)})
                status = (folder / name).stat()
                self.assertEqual((status.st_uid, status.st_gid, status.st_mode & 0o777), (1234, 567, 0o600))

    def test_nothing_is_left_after_a_failure(self):
        def small_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        text = turns([f"t{i}" for i in range(300)], rounds=40)
        for name in "a.pftrace", "a.db", "a.folded":
            with self.subTest(name=name):
                folder = self.scratch()
                command = "export", "-", "-o", folder / name
                options = {"status": 1, "stdin": text, "env": {"TMPDIR": str(folder)}}
                self.assertIn("matched nothing", run(*command, "--tid", "1", **options).stderr)
                self.assertIn("cannot write", run(*command, preexec_fn=small_disk, **options).stderr)
                self.assertEqual(list(folder.iterdir()), [])
