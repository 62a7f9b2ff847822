"""Text traces as users save them."""

import lzma
import urllib.parse
import zlib

from harness import FIXTURES, Case, rows, run


def switch(time, prev, state, following, cpu=0):
    return (f"  t-{prev} [{cpu:03}] d..2. {time}: sched_switch: prev_comm=t prev_pid={prev} "
            f"prev_prio=120 prev_state={state} ==> next_comm=t next_pid={following} "
            "next_prio=120\n").encode()


def waking(time, tid, cpu=0):
    return (f"  t-1 [{cpu:03}] d..2. {time}: sched_waking: comm=t pid={tid} prio=120 "
            "target_cpu=000\n").encode()


def waits(text):
    return [(row["tid"], row["delay_ns"]) for row in rows("waits", "-i", "-", stdin=text)]


def recording(dialect):
    return lzma.decompress((FIXTURES / "text" / f"names-{dialect}.txt.xz").read_bytes())


START = switch("1.000000", 2, "S", 1) + waking("1.000100", 2)
END = switch("1.000400", 1, "S", 2)


class Recordings(Case):
    def test_hostile_names_are_read_whole(self):
        names = {}
        for line in (FIXTURES / "text" / "names-truth.txt").read_text().splitlines():
            fields = dict(word.split("=", 1) for word in line.split(" ")[1:])
            names[int(fields["tid"])] = urllib.parse.unquote(fields["comm"], errors="replace")
        for dialect in ("tracefs", "report", "script"):
            with self.subTest(dialect):
                text = recording(dialect)
                found = {row["tid"]: row["comm"] for row in rows("waits", "-i", "-", stdin=text)}
                self.assertEqual({tid: found[tid] for tid in names}, names)
                [info] = rows("info", "-i", "-", stdin=text)
                self.assertEqual(info["switches"], text.count(b"sched_switch: "))

    def test_ways_of_saving_change_nothing(self):
        for dialect in ("tracefs", "report", "script"):
            text = recording(dialect)
            clean = run("waits", "--format", "json", "-i", "-", stdin=text)
            for name, saved in {
                "crlf": text.replace(b"\n", b"\r\n"),
                "bom": b"\xef\xbb\xbf" + text,
                "blank lines": b"\n\n" + text.replace(b"0\n ", b"0\n\n ") + b"\n \n",
                "prompt": b"$ perf record -e sched:sched_switch\n" + text + b"^C\n[root@a ~]# ",
                "no last newline": text.rstrip(b"\n"),
                "atrace": b"capturing trace... done\nTRACE:\n" + zlib.compress(text),
                "long line": b"#" + b"x" * 300_000 + b"\n" + text,
            }.items():
                with self.subTest(dialect=dialect, saved=name):
                    done = run("waits", "--format", "json", "-i", "-", stdin=saved)
                    self.assertEqual((done.stdout, done.stderr), (clean.stdout, clean.stderr))


class Damage(Case):
    def test_no_wait_spans_a_bad_line(self):
        self.assertEqual(waits(START + END), [(2, 300_000)])
        lost = switch("1.000200", 0, "R", 2, cpu=1)
        for bad in (lost[:70] + b"\n", lost[20:], lost.replace(b"next_pid=2", b"next_pid=?")):
            with self.subTest(bad):
                text = START + bad + bad + END
                self.assertEqual(waits(text), [])
                self.assertRegex(run("waits", "-i", "-", stdin=text).stderr, r"2 lines .* line 3: ")

    def test_no_wait_spans_two_lines_run_together(self):
        text = START[:-1] + switch("1.000200", 0, "R", 2, cpu=1) + END
        self.assertEqual(waits(text), [])

    def test_a_wait_that_ends_before_the_marker_is_dropped(self):
        text = (waking("0.900000", 7, cpu=1) + START + END + b"CPU:1 [LOST 9 EVENTS]\n"
                + waking("2.000000", 7, cpu=1))
        self.assertEqual(waits(text), [])

    def test_no_wait_spans_a_line_that_comes_late(self):
        # Thread 2 really waited for 100 us, and then ran on CPU 1.
        late = switch("1.000200", 0, "R", 2, cpu=1)
        after = waking("1.060000", 1) + switch("1.060007", 2, "S", 1)
        text = START + switch("1.050000", 1, "S", 2) + late + after
        self.assertEqual(waits(text), [(1, 7000)])
        self.assertRegex(run("waits", "-i", "-", stdin=text).stderr, r"time order.*: 1, .* line 4")
        skewed = START + waking("1.000900", 3, cpu=1) + END
        self.assertEqual(waits(skewed), [(2, 300_000)])

    def test_a_cpu_that_was_left_out_is_noticed(self):
        def on_cpu_1(wakings):
            """Thread 2 is woken on CPU 0, which has no line."""
            text = switch("1.000000", 0, "R", 1, cpu=1) + b"".join(
                waking(f"1.{i}00000", 2, cpu=1) for i in range(1, wakings + 1))
            return text + switch("2.000000", 1, "S", 2, cpu=1)
        # It ran there between wakings, so the last one need not start the wait that ends here.
        self.assertEqual(waits(on_cpu_1(3)), [])
        self.assertIn("only some CPUs were recorded (1)",
                      run("waits", "-i", "-", stdin=on_cpu_1(3)).stderr)
        # A spinner may have held that CPU.
        self.assertEqual(waits(on_cpu_1(1)), [(2, 900_000_000)])

    def test_a_long_trace_keeps_every_wait(self):
        text = b"".join(switch(f"1.{i:06}", 1 + i % 2, "R", 2 - i % 2) for i in range(70_000))
        [info] = rows("info", "-i", "-", stdin=text)
        self.assertEqual((info["switches"], info["waits"]), (70_000, 69_999))

    def test_cut_atrace_gives_what_it_holds(self):
        packed = b"TRACE:\n" + zlib.compress(recording("tracefs"))
        [info] = rows("info", "-i", "-", stdin=packed[:len(packed) // 2])
        self.assertTrue(info["truncated"])
        self.assertGreater(info["switches"], 0)

    def test_runtimes_tell_nanoseconds_from_cycles(self):
        def report(per_ns):
            return b"cpus=1\n" + switch(1, 2, "S", 1) + b"".join(
                b"t-1 [000] %d: sched_stat_runtime: comm=t pid=1 runtime=4000000 [ns]\n"
                % (tick * 4_000_000 * per_ns) for tick in range(1, 20))
        self.assertNotIn("x86-tsc", run("info", "-i", "-", stdin=report(1)).stderr)
        self.assertIn("x86-tsc", run("info", "-i", "-", stdin=report(3), status=1).stderr)

    def test_refusals_name_the_cause(self):
        counted = b"".join(waking(100 + i, 2) for i in range(9))
        for text, cause in (
            ((START + END).decode().encode("utf-16"), "UTF-16"),
            ((START + END).decode().encode("utf-16-be"), "UTF-16"),
            (b"   time    cpu  task name   wait time  sch delay   run time\n", "timehist"),
            (b"  Task   |   Runtime ms  | Switches |\n", "perf sched latency"),
            (b"# tracer: nop\n#\n", "buffer was empty"),
            (b"<!DOCTYPE html>\n<p>hello\n", "HTML"),
            ((START + END).replace(b"\n", b"\r"), "carriage return"),
            (b"Dear reader\n", "not a trace"),
            (b"perf 1.0: sched:sched_switch: a:1 [1] S ==> b:2 [1]\n", "line 1 is"),
            (waking(912345678, 2) + waking(912399999, 3), "x86-tsc"),
            (b"cpus=1\n" + counted, "counter"),
            (b"".join(waking(f"0.{i * 7 % 10:06}", 2) for i in range(99)), "--deltatime"),
            (waking("1.0", 2, cpu=8192), "limit of 8192"),
        ):
            with self.subTest(cause):
                self.assertIn(cause, run("latency", "-i", "-", stdin=text, status=1).stderr)
