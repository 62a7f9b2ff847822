"""perf.data files written for one case each."""

import random
import struct

from harness import json_rows, rows, run
from kernel_traces import (BACKWARD, FREQUENCY, ROUND, TraceCase, list_events, lost, perf_file,
                           perf_pipe, record, sample, side_band, switch, tracing_data, unrelated,
                           waking, zstd_records)

MS = 1_000_000
ONE_WAIT = [sample(300, 0, switch(0, 7)), sample(100, 1, waking(7, by=5), pid=4)]
ONE_WAIT_EVENTS = ["100 1 waking 7", "300 0 switch 0 7 S"]


def busy_rounds(count, per_run, cpus=2, filler=0):
    """Lists of records, in which CPU c switches at c + 1 ns past every 100 us; and the events."""
    rounds, events = [], []
    for number in range(count):
        times = [(1 + number * per_run + step) * 100_000 for step in range(per_run)]
        rounds.append([sample(time_ns + cpu, cpu, switch(1, 2) + bytes(filler))
                       for cpu in reversed(range(cpus)) for time_ns in times] + [ROUND])
        events += [f"{time_ns + cpu} {cpu} switch 1 2 S" for time_ns in times for cpu in range(cpus)]
    return rounds, events


def joined(rounds):
    return [each for records in rounds for each in records]


class Order(TraceCase):
    def test_every_form_gives_the_same_events(self):
        rounds, events = busy_rounds(40, 400)
        for data in (perf_file(joined(rounds)), perf_pipe(joined(rounds)),
                     perf_file(joined([*zstd_records(each[:-1], 999), ROUND] for each in rounds[:1])
                               + joined(rounds[1:]))):
            self.assertEqual(self.events(data), events)
            self.assertEqual(list_events("-", data), events)

    def test_a_round_larger_than_memory_is_read_again(self):
        rounds, events = busy_rounds(1, 300, cpus=256, filler=200)
        more = [sample(1, cpu, unrelated(60000)) for cpu in range(4)]
        records = rounds[0][:1000] + more + rounds[0][1000:]
        # Ids from a pid namespace keep the samples from being decoded early, and so from shrinking.
        records = [sample(2, 0, switch(1, 2), tid=9)] * 64 + records
        events = ["2 0 switch 1 2 S"] * 64 + events
        self.assertEqual(self.events(perf_file(records, cpus=256)), events)
        self.assertEqual(list_events("-", perf_pipe(records, cpus=256)), events)
        self.assertEqual(self.events(perf_file(zstd_records(records, 60001), cpus=256)), events)

    def test_disorder_within_a_run_and_across_rounds(self):
        rounds, events = busy_rounds(60, 300)
        choose = random.Random(1)
        for number, records in enumerate(rounds[:-5]):
            at = choose.randrange(200)
            records[at], records[at + 3] = records[at + 3], records[at]
            rounds[number + 5].insert(0, records.pop(250))
        self.assertEqual(self.events(perf_file(joined(rounds))), events)

    def test_a_hopelessly_late_sample_counts_as_lost(self):
        rounds, _ = busy_rounds(60, 300)
        done = run("info", "--format", "json",
                   self.saved(perf_file(joined(rounds) + [sample(MS, 1, switch(3, 4))])))
        self.assertIn("out of time order", done.stderr)
        info = json_rows(done.stdout)[0]
        self.assertEqual((info["switches"], info["lost_events"]), (36000, 1))

    def test_a_folder_of_files(self):
        folder = self.scratch()
        (folder / "data").write_bytes(perf_file([ROUND]))
        (folder / "data.0").write_bytes(ONE_WAIT[0])
        (folder / "data.1").write_bytes(b"")
        (folder / "data.2").write_bytes(b"".join(zstd_records(ONE_WAIT[1:], 50)))
        self.assertEqual(list_events(folder), ONE_WAIT_EVENTS)
        (folder / "data.1").unlink()
        self.assertIn("data.1 is missing", run("info", folder).stderr)
        self.assertIn("--threads", run("info", self.scratch(), status=1).stderr)

    def test_overwritten_buffers_run_backward(self):
        records = [sample(time_ns, cpu, switch(1, 2))
                   for cpu, time_ns in ((0, 50), (0, 30), (0, 10), (1, 60), (1, 40))]
        self.assertEqual(self.events(perf_file(records, flags=BACKWARD)),
                         ["10 0 switch 1 2 S", "10 1 lost -1 40", "30 0 switch 1 2 S",
                          "40 1 switch 1 2 S", "50 0 switch 1 2 S", "60 1 switch 1 2 S"])

    def test_an_overwritten_buffer_without_samples_is_a_gap(self):
        records = [side_band(4, bytes(24), 5, cpu=1), sample(50, 0, switch(1, 2)),
                   sample(10, 0, switch(1, 2))]
        self.assertIn("10 1 lost -1 50", self.events(perf_file(records, flags=BACKWARD)))


class Meaning(TraceCase):
    def test_a_gap_is_placed_where_it_begins(self):
        records = [sample(100, 0, switch(1, 2)), sample(150, 0, unrelated()),
                   sample(200, 1, switch(3, 4)), ROUND, lost(900, 0, 5),
                   sample(900, 0, switch(2, 1)), ROUND, side_band(13, struct.pack("<Q", 7))]
        self.assertEqual(self.events(perf_file(records)),
                         ["100 0 switch 1 2 S", "150 0 lost -1 900", "200 1 switch 3 4 S",
                          "900 0 switch 2 1 S"])
        self.assertEqual(rows("info", self.saved(perf_file(records)))[0]["lost_events"], 7)

    def test_samples_of_any_event_make_the_span(self):
        fork = struct.pack("<iiiiQ", 9, 1, 9, 1, 0)
        records = [side_band(7, fork, 10), sample(50, 0, unrelated()), *ONE_WAIT,
                   sample(800, 1, unrelated()), side_band(4, fork, 999)]
        info = rows("info", self.saved(perf_file(records)))[0]
        self.assertEqual((info["start_ns"], info["end_ns"]), (50, 800))

    def test_the_waker_and_its_context(self):
        for flags, expected in ((0, (5, "task")), (0x10, (None, "softirq")),
                                (0x18, (None, "hardirq")), (0x48, (None, "nmi"))):
            path = self.saved(perf_file([ONE_WAIT[0], sample(100, 1, waking(7, 5, flags))]))
            wait, = rows("waits", path)
            self.assertEqual((wait["waker_tid"], wait["waker_context"]), expected)

    def test_ids_of_a_pid_namespace_are_not_mixed_in(self):
        named = side_band(3, struct.pack("<ii8s", 6, 7, b"other"))
        for header_tid, pid in ((5, 6), (77, None)):
            records = [named, sample(100, 1, waking(7, by=5), tid=header_tid), ONE_WAIT[0]]
            wait, = rows("waits", self.saved(perf_file(records)))
            self.assertEqual((wait["tid"], wait["pid"]), (7, pid))

    def test_state_letters_come_from_the_file(self):
        old = ('REC->prev_state & (2048-1) ? __print_flags(REC->prev_state & (2048-1), "|", '
               '{ 1, "S"} , { 2, "D" }, { 16, "Z" }, { 128, "K" }, { 256, "W" }, { 1024, "N" }) : '
               '"R", REC->prev_state & 2048 ? "+" : ""')
        for options, letters in (({}, {0: "R", 1: "S", 128: "I", 256: "R"}),
                                 ({"states": old}, {16: "Z", 130: "D", 256: "W", 1026: "I",
                                                    2048: "R"})):
            records = [sample(1 + state, 0, switch(1, 2, state)) for state in letters]
            events = self.events(perf_pipe(records, **options))
            self.assertEqual([line[-1] for line in events], list(letters.values()))

    def test_simpleperf_splits_long_formats(self):
        formats = tracing_data()
        whole = struct.pack("<IHHI", 32777, 0, 0, len(formats)) + formats
        data = perf_pipe([record(32772, whole[:500]), record(32772, whole[500:]),
                          record(32773, b""), *ONE_WAIT])
        data = data.replace(record(66, struct.pack("<II", len(formats), 0)) + formats, b"", 1)
        self.assertEqual(self.events(data), ONE_WAIT_EVENTS)

    def test_unrecorded_cpus_and_tasks(self):
        self.assertIn("only some CPUs were recorded (0-1)",
                      run("info", self.saved(perf_file(ONE_WAIT, online=4))).stderr)
        followed = record(73, struct.pack("<QQ16s", 1, 7, b""))
        self.assertIn("only chosen tasks",
                      run("info", self.saved(perf_file([followed, *ONE_WAIT]))).stderr)


class Damage(TraceCase):
    def test_a_cut_pipe_says_where_and_trusts_no_cpu_past_its_end(self):
        data = perf_pipe([sample(100, 1, waking(7)), sample(500, 0, switch(0, 7)),
                          sample(200, 1, switch(0, 7))])
        done = run("waits", "--format", "json", "-", stdin=data[:-9])
        self.assertIn(f"cut short at byte {len(data) - len(ONE_WAIT[0])}", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_refusals_name_the_cause(self):
        for data, cause in ((perf_file(ONE_WAIT, finished=False), "killed"),
                            (perf_file(ONE_WAIT)[:500], "event formats are gone"),
                            (perf_file(ONE_WAIT, flags=FREQUENCY), "only some sched_switch"),
                            (b"2ELIFREP" + bytes(200), "big-endian"),
                            (b"PERFILE2", "header is cut short")):
            self.assertIn(cause, run("info", self.saved(data), status=1).stderr)
