"""What all commands share: usage, input wrappings, output formats and hostile names."""

import csv
import gzip
import io
import json
import lzma
import signal
import subprocess

from harness import BINARY, Case, rows, run
from two_cpus import DB, IDLE, TRACE, switch, trace, wake

ROW_COMMANDS = (("hist", "-L"), ("slower", "0"), ("latency", "-p"), ("waits",), ("info",), ("timehist",),
                ("slices",), ("check", "--slow", "1ms"), ("blame",), ("explain", "-n", "3"))


class Usage(Case):
    def test_mistakes_exit_2_and_say_what_is_wrong(self):
        for arguments, message in (
                (("latancy",), "did you mean 'latency'"), (("hist", "--formta", "json"), "did you mean --format"),
                (("hist", "-Z"), "unknown option -Z"), (("waits", "--format", "xml"), "text|json|csv"),
                (("waits", "--tid", "1x"), "not a thread id"), (("waits", "--cpu", "3-1"), "list of CPUs"),
                (("waits", "--time", "2,1"), "ends before it starts"), (("waits", "--tid"), "needs a value"),
                (("waits", "a", "b"), "unexpected operand"), (("hist", "0"), "interval"),
                (("waits", "a", "--", "true"), "not both"), (("latency", "-s", "size"), "--sort takes"),
                (("check", "--fail-over", "p99=2"), "--fail-over takes"), (("diff", "a"), "two traces"),
                (("check", "--slow", "5", "-"), "with a unit"),
                (("-i", "perf.data", "latency"), "the command comes first")):
            with self.subTest(arguments):
                done = run(*arguments, status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_spellings_of_the_replaced_tools(self):
        for command in ("hist", "slower"):
            for theirs, ours in (("-V", "--version"), ("-?", "--help"), ("--usage", "--help")):
                self.assertEqual(run(command, theirs).stdout, run(command, ours).stdout)
        self.assertEqual(rows("latency", "-f", "-", stdin=TRACE), rows("latency", "-", stdin=TRACE))

    def test_a_priority_that_nobody_had(self):
        self.assertIn("matched nothing", run("timehist", "--prio", "7", "-", stdin=TRACE, status=1).stderr)

    def test_bad_input_exits_1_and_says_why(self):
        self.assertIn("No such file", run("latency", "/nonexistent/trace", status=1).stderr)
        self.assertIn("empty", run("latency", "-", status=1).stderr)
        self.assertIn("not a trace", run("latency", "-", stdin=bytes(range(256)) * 9, status=1).stderr)

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "wb") as full:
            done = subprocess.run([BINARY, "waits", "-"], input=TRACE, stdout=full, stderr=subprocess.PIPE, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"No space left", done.stderr)

    def test_ctrl_c_on_a_pipe_still_gives_the_answer(self):
        with subprocess.Popen([BINARY, "info", "--format", "json", "-"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
            # More than a pipe holds, so the write returns only once it is reading.
            reader.stdin.write(TRACE + b"#\n" * 300000)
            reader.stdin.flush()
            reader.send_signal(signal.SIGINT)
            self.assertEqual(json.loads(reader.stdout.read())["waits"], 5)


class Wrappings(Case):
    def test_compression_changes_nothing(self):
        zstd = subprocess.run(["zstd", "-c"], input=TRACE, capture_output=True, check=True).stdout
        in_two_members = gzip.compress(TRACE[:700]) + gzip.compress(TRACE[700:])
        for wrapped in (gzip.compress(TRACE), lzma.compress(TRACE) + bytes(8), zstd, in_two_members,
                        gzip.compress(zstd)):
            self.assertEqual(rows("info", "-", stdin=wrapped), rows("info", "-", stdin=TRACE))

    def test_a_cut_stream_says_so(self):
        done = run("info", "--format", "json", "-", stdin=gzip.compress(TRACE)[:-30])
        self.assertTrue(json.loads(done.stdout)["truncated"])
        self.assertIn("gzip stream is cut short", done.stderr)


def as_cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value


class Formats(Case):
    def test_csv_has_the_rows_of_json(self):
        for command in ROW_COMMANDS:
            with self.subTest(command):
                expected = rows(*command, "-", stdin=TRACE)
                table = list(csv.DictReader(io.StringIO(run(*command, "--format", "csv", "-", stdin=TRACE).stdout)))
                self.assertTrue(expected)
                self.assertEqual(len(table), len(expected))
                for cells, row in zip(table, expected):
                    self.assertEqual(
                        {key: json.loads(cell) if type(row[key]) in (int, float, list) else cell
                         for key, cell in cells.items()}, {key: as_cell(value) for key, value in row.items()})


def trace_with_name(name):
    victim, hog = ("NAME", 5, 5, 120), ("NAME", 6, 6, 9)
    return trace(switch(0, 0, IDLE, "R", hog), switch(0, 1, IDLE, "R", DB), wake(1, 1, DB, victim, 0),
                 switch(30000, 0, hog, "S", victim), switch(30001, 0, victim, "S", IDLE)
                 ).replace(b"comm=NAME", b"comm=" + name)


class HostileNames(Case):
    def test_nothing_reaches_a_terminal_that_could_steer_it(self):
        hostile = trace_with_name(b"\x1b[2J\xc2\x9b\xff\xe2\x80\xae\x07")
        for command in ROW_COMMANDS:
            for output in ("text", "json", "csv"):
                with self.subTest(command=command, output=output):
                    done = run(*command, "--format", output, "-", stdin=hostile)
                    self.assertNotRegex(done.stdout + done.stderr, "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")

    def test_json_keeps_the_name(self):
        self.assertEqual(rows("waits", "-", stdin=trace_with_name('é"\\\x1b<'.encode()))[0]["comm"], 'é"\\\x1b<')

    def test_a_spreadsheet_gets_no_formula(self):
        for name in ("=1+1", "+x", "-x", "@x", '=a,"b"'):
            table = run("waits", "--format", "csv", "-", stdin=trace_with_name(name.encode())).stdout
            self.assertEqual(next(csv.DictReader(io.StringIO(table)))["comm"], "'" + name)
