"""Writes perf.data and trace.dat files, for the cases that no recording shows."""

import struct
import subprocess
import zlib

from harness import TOOLS, Case

SWITCH, WAKING, WAKEUP, OTHER, BOOST, KERNEL_STACK, USER_STACK = 301, 302, 303, 304, 305, 4, 12
MODERN_STATES = ('(REC->prev_state & ((((0x0 | 0x1 | 0x7e) + 1) << 1) - 1)) ? __print_flags('
                 'REC->prev_state, "|", { 0x1, "S" }, { 0x2, "D" }, { 0x80, "I" }) : "R", '
                 'REC->prev_state & (((0x0 | 0x1 | 0x7e) + 1) << 1) ? "+" : ""')


def event_format(name, number, fields, printed='""'):
    lines, offset = [f"name: {name}", f"ID: {number}", "format:"], 0
    for declaration, size in (("unsigned short common_type", 2), ("unsigned char common_flags", 1),
                              ("unsigned char common_preempt_count", 1), ("int common_pid", 4),
                              *fields):
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;")
        offset += size
    return sized("Q", "\n".join([*lines, "", f"print fmt: {printed}\n"]).encode())


def sized(code, body):
    return struct.pack("<" + code, len(body)) + body


def page_layout(long_size):
    text = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long_size};\tsize:{4088 - long_size};\tsigned:0;\n")
    return b"header_page\0" + sized("Q", text.encode()) + b"header_event\0" + sized("Q", b"")


def ftrace_formats():
    frames = [("int pad", 4), ("long caller[8]", 64)]
    return (struct.pack("<I", 2) + event_format("kernel_stack", KERNEL_STACK, [("int size", 4), *frames]) +
            event_format("user_stack", USER_STACK, [("unsigned int tgid", 4), *frames]))


def event_formats(states=MODERN_STATES, long_size=8):
    wake = [("char comm[16]", 16), ("pid_t pid", 4), ("int prio", 4), ("int target_cpu", 4)]
    switched = [("char prev_comm[16]", 16), ("pid_t prev_pid", 4), ("int prev_prio", 4),
                ("long prev_state", long_size), ("char next_comm[16]", 16), ("pid_t next_pid", 4),
                ("int next_prio", 4)]
    return (struct.pack("<I", 1) + b"sched\0" + struct.pack("<I", 4) +
            event_format("sched_pi_setprio", BOOST, [*wake[:2], ("int oldprio", 4), ("int newprio", 4)]) +
            event_format("sched_switch", SWITCH, switched, states) +
            event_format("sched_waking", WAKING, wake) + event_format("sched_wakeup", WAKEUP, wake))


def tracing_start(version, big_endian=False):
    return b"\x17\x08\x44tracing" + version + struct.pack("<BBBI", 0, big_endian, 8, 4096)


def tracing_data(version=b"0.6", long_size=8, states=MODERN_STATES, big_endian=False):
    return (tracing_start(version, big_endian) + page_layout(long_size) + ftrace_formats() +
            event_formats(states, long_size))


def switch(prev, following, state=1, long_size=8):
    return struct.pack(f"<HBBi16sii{long_size}s16sii", SWITCH, 0, 0, prev, b"t%d" % prev, prev, 120,
                       struct.pack("<q", state), b"t%d" % following, following, 120)


def boost(tid, old, new, by):
    return struct.pack("<HBBi16siii", BOOST, 0, 0, by, b"t%d" % tid, tid, old, new)


def waking(tid, by=0, flags=0, kind=WAKING, target=0):
    return struct.pack("<HBBi16siii", kind, flags, 0, by, b"t%d" % tid, tid, 120, target)


def unrelated(size=8):
    return struct.pack("<H", OTHER).ljust(size, b"\0")


# perf.data

KINDS = (SWITCH, WAKING, OTHER, BOOST)
ROUND = struct.pack("<IHH", 68, 0, 8)
SAMPLE_TYPE = 0x10000 | 0x2 | 0x4 | 0x80 | 0x400  # identifier, tid, time, CPU, payload
FREQUENCY, BACKWARD = 1 << 10, 1 << 27


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def sample(time_ns, cpu, payload, pid=None, tid=None):
    kind, _, current = struct.unpack_from("<HHi", payload)
    tid = current if tid is None else tid
    return record(9, struct.pack("<QiiQII", kind * 1000 + cpu, tid if pid is None else pid, tid,
                                 time_ns, cpu, 0) + sized("I", payload + bytes(4)))


def side_band(kind, body, time_ns=0, cpu=0):
    return record(kind, body + struct.pack("<iiQIIQ", 0, 0, time_ns, cpu, 0, SWITCH * 1000 + cpu))


def lost(time_ns, cpu, count):
    return side_band(2, struct.pack("<QQ", SWITCH * 1000 + cpu, count), time_ns, cpu)


def attr(kind, flags):
    return struct.pack("<IIQQQQQ", 2, 64, kind, 1, SAMPLE_TYPE, 0, 1 << 18 | flags).ljust(64, b"\0")


def ids(kind, cpus):
    return struct.pack(f"<{cpus}Q", *range(kind * 1000, kind * 1000 + cpus))


def perf_pipe(records, cpus=2, flags=0, machine_cpus=None, **tracing):
    formats = tracing_data(**tracing)
    return b"".join([b"PERFILE2", struct.pack("<Q", 16),
                     *(record(64, attr(kind, flags) + ids(kind, cpus)) for kind in KINDS),
                     record(80, struct.pack("<QII", 7, machine_cpus or cpus, cpus)),
                     record(66, struct.pack("<II", len(formats), 0)), formats, *records])


def perf_file(records, cpus=2, online=None, flags=0, finished=True):
    data = b"".join(records)
    attrs_at = 104 + 8 * cpus * len(KINDS)
    attrs = b"".join(attr(kind, flags) + struct.pack("<QQ", 104 + 8 * cpus * index, 8 * cpus)
                     for index, kind in enumerate(KINDS))
    data_at = attrs_at + len(attrs)
    head = struct.pack("<8s8Q4Q", b"PERFILE2", 104, 80, attrs_at, len(attrs), data_at,
                       len(data) * finished, 0, 0, 1 << 1 | 1 << 7, 0, 0, 0)
    formats, features_at = tracing_data(), data_at + len(data) + 32
    features = (struct.pack("<4Q", features_at, len(formats), features_at + len(formats), 8) +
                formats + struct.pack("<II", online or cpus, online or cpus))
    return b"".join([head, *(ids(kind, cpus) for kind in KINDS), attrs, data, features * finished])


def zstd_records(records, piece):
    """One unfinished zstd frame of stored blocks, as records that cut the contents anywhere."""
    data, start = b"".join(records), b"\x28\xb5\x2f\xfd\x00\x38"
    for at in range(0, len(data), piece):
        block = data[at:at + piece]
        yield record(81, start * (at == 0) + (len(block) << 3).to_bytes(3, "little") + block)


# trace.dat

def entry(delta, payload):
    if len(payload) > 112:
        return struct.pack("<II", delta << 5, len(payload) + 4) + payload
    return struct.pack("<I", delta << 5 | len(payload) // 4) + payload


def time_entry(value, absolute=False):
    return struct.pack("<II", (value % (1 << 27)) << 5 | 30 + absolute, value >> 27)


def page(time_ns, *entries, missed=None, long_size=8):
    """`missed` is how many events were overwritten before it, or 0 if it does not say."""
    body = b"".join(entries)
    commit = len(body) | (missed is not None) << 31 | bool(missed) << 30
    return (struct.pack("<Q", time_ns) + commit.to_bytes(long_size, "little") + body +
            (missed or 0).to_bytes(long_size, "little")).ljust(4096, b"\0")


def option(number, body):
    return struct.pack("<H", number) + sized("I", body)


def dat_v6(cpus, options=b"", clock="local", instance=None, kallsyms=b"", **tracing):
    """`cpus` and `instance` hold each CPU's pages."""
    def buffer(at, pages):
        clocks = sized("Q", f"[{clock}] other".encode())
        start = -(-(at + 10 + 16 * len(pages) + len(clocks)) // 4096) * 4096
        table = b"".join(struct.pack("<QQ", start + sum(map(len, pages[:cpu])), len(data))
                         for cpu, data in enumerate(pages))
        return (b"flyrecord\0" + table + clocks).ljust(start - at, b"\0") + b"".join(pages)

    def top(instance_at):
        head = (tracing_data(b"6", **tracing) + sized("I", kallsyms) + sized("I", b"") +
                sized("Q", b"") + struct.pack("<I", len(cpus)) + b"options  \0" + option(4, b"") +
                options + option(3, struct.pack("<Q", instance_at) + b"i\0") * bool(instance) +
                bytes(2))
        return head + buffer(len(head), cpus)

    whole = top(len(top(0)))
    return whole + (buffer(len(whole), instance) if instance else b"")


def dat_v7_zlib(cpus):
    def packed(body):
        data = zlib.compress(body)
        return struct.pack("<II", len(data), len(body)) + data

    def section(number, body, flags=1):
        return struct.pack("<HHI", number, flags, 0) + sized("Q", body)

    head, body, options = tracing_start(b"7") + b"zlib\0" b"1\0", b"", b""
    start = len(head) + 8
    for number, part in ((16, page_layout(8)), (17, ftrace_formats()), (18, event_formats())):
        options += option(number, struct.pack("<Q", start + len(body)))
        body += section(number, packed(part))
    table = struct.pack("<Q", start + len(body)) + b"\0mono\0" + struct.pack("<II", 4096, len(cpus))
    body += section(3, b"")
    for cpu, pages in enumerate(cpus):
        chunks = [packed(pages[at:at + 4096]) for at in range(0, len(pages), 4096)]
        table += struct.pack("<IQQ", cpu, start + len(body), sum(map(len, chunks)))
        body += struct.pack("<I", len(chunks)) + b"".join(chunks)
    options += option(3, table) + option(0, bytes(8))
    return head + struct.pack("<Q", start + len(body)) + body + section(0, options, flags=0)


def list_events(path, stdin=b""):
    return subprocess.run([TOOLS / "events", path], input=stdin, capture_output=True, check=True,
                          timeout=60).stdout.decode().splitlines()


class TraceCase(Case):
    def saved(self, data):
        path = self.scratch() / "trace"
        path.write_bytes(data)
        return path

    def events(self, data):
        return list_events(self.saved(data))
