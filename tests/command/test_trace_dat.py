"""trace.dat files written for one case each."""

import lzma
import struct

from harness import FIXTURES, rows, run
from kernel_traces import (KERNEL_STACK, USER_STACK, WAKEUP, TraceCase, boost, dat_v6, dat_v7_zlib,
                           entry, list_events, option, page, switch, time_entry, unrelated, waking)


def one_wait(**options):
    return [page(1000, entry(300, switch(0, 7, **options)), **options),
            page(1000, entry(100, waking(7, by=5)), **options)]


ONE_WAIT_EVENTS = ["1100 1 waking 7", "1300 0 switch 0 7 S"]


class Times(TraceCase):
    def test_every_form_gives_the_same_events(self):
        for data in (dat_v6(one_wait()), dat_v6(one_wait(long_size=4), long_size=4),
                     dat_v7_zlib(one_wait())):
            self.assertEqual(self.events(data), ONE_WAIT_EVENTS)
            self.assertEqual(list_events("-", data), ONE_WAIT_EVENTS)

    def test_extends_stamps_padding_and_long_records(self):
        discarded = struct.pack("<II", 3 << 5 | 29, 12) + bytes(8)
        pages = page(10, entry(1, waking(1)), time_entry(1 << 30), entry(2, waking(2)), discarded,
                     entry(4, unrelated(200)), entry(5, waking(3)), time_entry(1 << 40, True),
                     entry(6, waking(4)), struct.pack("<I", 29), entry(7, waking(5)))
        times = [int(line.split()[0]) for line in self.events(dat_v6([pages]))]
        self.assertEqual(times, [11, 13 + (1 << 30), 25 + (1 << 30), 6 + (1 << 40)])

    def test_options_move_and_scale_times(self):
        for options, clock, first_ns in ((option(1, b"0x10\0"), "local", 17100),
                                         (option(7, b"-100\0"), "local", 1000),
                                         (option(14, struct.pack("<IIQ", 3, 1, 0)), "x86-tsc", 1650)):
            events = self.events(dat_v6(one_wait(), options, clock))
            self.assertEqual(events[0], f"{first_ns} 1 waking 7")

    def test_records_of_any_event_make_the_span(self):
        pages = page(10, entry(0, unrelated()), entry(5, switch(1, 2)), entry(5, unrelated()))
        info = rows("info", self.saved(dat_v6([pages])))[0]
        self.assertEqual((info["start_ns"], info["end_ns"]), (10, 20))


class Buffers(TraceCase):
    def test_an_event_in_two_buffers_counts_once(self):
        top = [page(1000, entry(299, switch(0, 7))), page(1000, entry(100, waking(7)))]
        instance = [page(1000, entry(300, switch(0, 7)), entry(100, switch(7, 0))), b""]
        self.assertEqual(self.events(dat_v6(top, instance=instance)),
                         [*ONE_WAIT_EVENTS, "1400 0 switch 7 0 S"])

    def test_an_unrelated_buffer_s_overrun_does_no_harm(self):
        top = [page(900, entry(0, unrelated())) + page(2000, entry(0, unrelated()), missed=9), b""]
        self.assertEqual(self.events(dat_v6(top, instance=one_wait())), ONE_WAIT_EVENTS)

    def test_overruns_are_placed_where_they_begin(self):
        cpus = [page(100, entry(0, switch(1, 2))) + page(900, entry(0, switch(2, 1)), missed=5),
                page(500, entry(0, switch(3, 4)), missed=0)]
        data = dat_v6(cpus, option(2, b"CPU: 1\nentries: 0\noverrun: 40\ncommit overrun: 0\n\0"))
        self.assertEqual(self.events(data),
                         ["100 0 switch 1 2 S", "100 0 lost -1 900", "100 1 lost -1 500",
                          "500 1 switch 3 4 S", "900 0 switch 2 1 S"])
        self.assertEqual(rows("info", self.saved(data))[0]["lost_events"], 45)

    def test_a_masked_cpu_is_told_from_an_idle_one(self):
        for target, whole in ((0, True), (1, False)):
            pages = page(10, entry(1, switch(1, 2)),
                         *[entry(1, waking(7, kind=WAKEUP, target=target))] * 2)
            info = rows("info", self.saved(dat_v6([pages, b""])))[0]
            self.assertEqual(info["all_cpus_recorded"], whole)

    def test_repeated_wakings_show_a_masked_cpu(self):
        # A waking names the CPU where its thread last ran, which once may be before the trace.
        for tids, whole in (((7, 8, 9), True), ((7, 7, 7), False)):
            pages = page(10, entry(1, switch(1, 2)),
                         *[entry(1, waking(tid, target=1)) for tid in tids])
            info = rows("info", self.saved(dat_v6([pages, b""])))[0]
            self.assertEqual(info["all_cpus_recorded"], whole)

    def test_saved_tgids_in_option_8(self):
        wait, = rows("waits", self.saved(dat_v6(one_wait(), option(8, b"5 5\n7 6\n"))))
        self.assertEqual((wait["tid"], wait["pid"]), (7, 6))

    def test_a_kernel_stack_is_named_from_the_file(self):
        base = 0xffffffff81000000
        symbols = "".join(f"{base + 256 * index:x} T {name}\n"
                          for index, name in enumerate(("inner", "outer", "beyond")))
        stack = struct.pack("<HBBiii8Q", KERNEL_STACK, 0, 0, 7, 2, 0, base + 4, base + 260,
                            *[base + 516] * 6)
        pages = page(10, entry(0, switch(0, 7)), entry(5, switch(7, 0)), entry(1, stack))
        shown = run("timehist", self.saved(dat_v6([pages], kallsyms=symbols.encode()))).stdout
        self.assertIn("inner <- outer", shown)
        self.assertNotIn("beyond", shown)

    def test_a_user_stack_ends_at_its_first_empty_frame(self):
        stack = struct.pack("<HBBiii8Q", USER_STACK, 0, 0, 7, 6, 0, 0x401234, 0x405678, 0, *[0x409999] * 5)
        pages = page(10, entry(0, switch(0, 7)), entry(5, switch(7, 0)), entry(1, stack))
        shown = run("timehist", self.saved(dat_v6([pages]))).stdout
        self.assertRegex(shown, "401234 <- (0x)?405678")
        self.assertNotIn("409999", shown)

    def test_a_boost_names_its_donor_only_when_it_raises(self):
        pages = page(10, entry(0, boost(7, 120, 9, by=5)), entry(5, boost(7, 9, 120, by=7)))
        self.assertEqual(self.events(dat_v6([pages])), ["10 0 boost 7 120 9 5", "15 0 boost 7 9 120 -1"])


class Damage(TraceCase):
    def test_version_7_gives_every_event_without_its_index(self):
        for name in ("names-v7", "throttle-v7-plain", "chain-instance"):
            whole = lzma.decompress((FIXTURES / "tracedat" / f"{name}.dat.xz").read_bytes())
            # The last part of the index names the buffer's clock, and follows the last page.
            cut = whole[:max(whole.rfind(b"\0local\0"), whole.rfind(b"\0mono\0"))]
            self.assertEqual(self.events(cut), self.events(whole))
            self.assertIn("index is cut short", run("info", self.saved(cut)).stderr)

    def test_a_cut_file_says_where(self):
        cpus = one_wait()
        data = dat_v6([cpus[0], cpus[1] + page(2000, entry(0, switch(1, 2)))])[:-100]
        done = run("info", self.saved(data))
        self.assertIn(f"CPU 1 are cut short at byte {len(data)}", done.stderr)

    def test_a_damaged_page_is_a_gap(self):
        bad = struct.pack("<QQ", 200, 9000).ljust(4096, b"\0")
        pages = page(100, entry(0, switch(1, 2))) + bad + page(300, entry(0, switch(2, 1)))
        self.assertEqual(self.events(dat_v6([pages])),
                         ["100 0 switch 1 2 S", "100 0 lost -1 300", "300 0 switch 2 1 S"])
        self.assertTrue(rows("info", self.saved(dat_v6([pages])))[0]["truncated"])

    def test_refusals_name_the_cause(self):
        for data, cause in ((dat_v6(one_wait(), clock="counter"), "its clock, counter,"),
                            (dat_v6(one_wait(), clock="x86-tsc"), "its clock, x86-tsc,"),
                            (dat_v6(one_wait(), big_endian=True), "big-endian"),
                            (dat_v7_zlib(one_wait())[:-60], "index"),
                            (dat_v6(one_wait())[:300], "event formats")):
            self.assertIn(cause, run("info", self.saved(data), status=1).stderr)
