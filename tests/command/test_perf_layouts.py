"""perf.data as machines and versions write it that no recording is at hand from."""

import struct

import kernel_traces as made
from harness import rows
from kernel_traces import TraceCase, boost, perf_pipe, record, sample, sized, switch, waking

OLD_STATES = ('REC->prev_state & (1024-1) ? __print_flags(REC->prev_state & (1024-1), "|", '
              '{ 1, "S"} , { 2, "D" }, { 4, "T" }, { 8, "t" }, { 16, "Z" }, { 32, "X" }, { 64, "x" }, '
              '{ 128, "K" }, { 256, "W" }, { 512, "P" }) : "R", REC->prev_state & 1024 ? "+" : ""')


def perf_3_file(samples, attr_size):
    """No identifier field and no rounds; a list of event names; formats of version 0.5."""
    sample_type = 0x1 | 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x400  # ip, tid, time, id, CPU, period, payload
    kinds = made.SWITCH, made.WAKEUP
    ids = struct.pack("<2Q", *kinds)
    attrs = b"".join(struct.pack("<IIQQQQQ", 2, attr_size, kind, 1, sample_type, 4, 1 << 18).ljust(attr_size, b"\0") +
                     struct.pack("<QQ", 104 + 8 * index, 8) for index, kind in enumerate(kinds))
    names = b"".join(struct.pack("<Q64s", kind, b"sched") for kind in kinds)
    data = b""
    for time_ns, payload in samples:
        kind, _, tid = struct.unpack_from("<HHi", payload)
        data += record(9, struct.pack("<QiiQQIIQ", 0xc0de, tid, tid, time_ns, kind, 0, 0, 1) +
                       sized("I", payload + bytes(4)))
    names_at = 104 + len(ids) + len(attrs)
    data_at = names_at + len(names)
    formats = made.tracing_data(b"0.5", states=OLD_STATES)
    head = struct.pack("<8s8Q4Q", b"PERFILE2", 104, attr_size + 16, 104 + len(ids), len(attrs), data_at,
                       len(data), names_at, len(names), 1 << 1, 0, 0, 0)
    return head + ids + attrs + names + data + struct.pack("<QQ", data_at + len(data) + 16, len(formats)) + formats


class Layouts(TraceCase):
    def test_32_bit(self):
        records = [sample(100, 1, waking(7, by=5)), sample(300, 0, switch(6, 7, state=2, long_size=4))]
        self.assertEqual(self.events(perf_pipe(records, long_size=4)), ["100 1 waking 7", "300 0 switch 6 7 D"])

    def test_perf_3(self):
        samples = [(100, waking(7, by=5, kind=made.WAKEUP)), (300, switch(5, 7, state=1024)),
                   (700, switch(7, 5, state=130))]
        for attr_size in (72, 80, 96):
            path = self.saved(perf_3_file(samples, attr_size))
            self.assertEqual([(row["tid"], row["kind"], row["delay_ns"]) for row in rows("waits", path)],
                             [(7, "wakeup", 200), (5, "preempt", 400)])
            self.assertEqual(made.list_events(path)[-1], "700 0 switch 7 5 D")

    def test_priority_inheritance(self):
        self.assertEqual(self.events(perf_pipe([sample(100, 1, boost(7, 120, 9, by=5))])), ["100 1 boost 7 120 9 5"])
