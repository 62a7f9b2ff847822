"""Input past a limit of docs/limits.md is turned away by name, cheaply."""

import gzip
import resource
import struct
import subprocess
import zlib

import kernel_traces as made
from harness import BINARY, FIXTURES, run
from kernel_traces import TraceCase, entry, page, sample, switch

MIB = 1 << 20
SANITIZED = b"__asan_init" in BINARY.read_bytes()
EMULATED = BINARY.read_bytes().startswith(b"#!")
SWITCH = "a-%d [%03d] 1.000000: sched_switch: a:%d [120] S ==> b:%d [120]\n"
PERFETTO = (FIXTURES / "perfetto" / "chain-deflate.pftrace").read_bytes()
PAGES = page(1, entry(0, switch(1, 2)))


def zstd_of_repeats(byte, size, first=b""):
    """One frame, four bytes for each 128 KiB."""
    block = 128 << 10
    return (b"\x28\xb5\x2f\xfd\x00\x38" + (len(first) << 3).to_bytes(3, "little") + first +
            ((block << 3 | 2).to_bytes(3, "little") + byte) * (size // block) + b"\x01\0\0")


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


class Limits(TraceCase):
    def capped(self, data, *command, memory_mib=256):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (60 if SANITIZED else 20,) * 2)
            resource.setrlimit(resource.RLIMIT_FSIZE, (128 * MIB,) * 2)
            # AddressSanitizer reserves terabytes, and QEMU a buffer for its translations.
            if not SANITIZED and not EMULATED:
                resource.setrlimit(resource.RLIMIT_DATA, (memory_mib * MIB,) * 2)
        done = run(*command or ["info"], self.saved(data), status=None, preexec_fn=cap)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return done.stdout + done.stderr

    def assert_named(self, limit, data, **options):
        self.assertRegex(" ".join(self.capped(data, **options).split()), f"limit.*{limit}")

    def test_cpus(self):
        self.assert_named("8192", (SWITCH % (1, 8192, 1, 2)).encode())
        self.assert_named("8192", made.dat_v6([PAGES] + [b""] * 8192))
        self.assert_named("8192", made.dat_v7_zlib([PAGES] + [b""] * 8192))
        self.assert_named("8192", made.perf_pipe([sample(1, 0, switch(1, 2))], machine_cpus=8193))
        self.assertNotIn("limit", self.capped((SWITCH % (1, 8191, 1, 2)).encode()))

    def test_threads(self):
        wake = "a-1 [000] 1.0: sched_waking: b:%d [120] CPU:000\n"
        text = SWITCH % (1, 0, 1, 2) + "".join(wake % tid for tid in range(3, MIB + 1000))
        self.assert_named("1048576", text.encode(), memory_mib=768)

    def test_expansion_of_a_wrapping(self):
        for start in (made.perf_file([]), made.dat_v6([PAGES]), (SWITCH % (1, 0, 1, 2)).encode() * 99):
            bomb = zstd_of_repeats(b"x", 1 << 36, first=start)
            self.assert_named("1000 times", bomb)
            self.assert_named("1000 times", gzip.compress(bomb))

    def test_expansion_inside_a_format(self):
        records = zstd(made.record(70, bytes(65520)) * 256)
        self.assert_named("1000 times", made.perf_pipe([made.record(81, records)] * 1000))
        packet = zstd(field(1, field(999, bytes(16 * MIB))))
        self.assert_named("1000 times", PERFETTO + field(1, field(133, packet)) * 1000)

    def test_wrappings_and_windows(self):
        self.assert_named("3", gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x" * 99)))))
        self.assert_named("128 MiB", b"\x28\xb5\x2f\xfd\x00\xa0\x09\0\0x")

    def test_perfetto_packets(self):
        self.assert_named("64 MiB", gzip.compress(PERFETTO + b"\x0a" + varint(65 * MIB) + bytes(99)))
        self.assert_named("2 deep", field(1, field(50, zlib.compress(field(1, field(50, zlib.compress(PERFETTO)))))))

    def test_perf_events_and_formats(self):
        start = b"PERFILE2" + struct.pack("<Q", 16)
        self.assert_named("65536", start + made.record(64, made.attr(made.OTHER, 0)) * 65537)
        self.assert_named("64 MiB", start + made.record(66, struct.pack("<II", 65 * MIB, 0)))

    def test_trace_dat_buffers_pages_and_sections(self):
        self.assert_named("64 buffers", made.dat_v6([PAGES], made.option(3, bytes(10)) * 64))
        plain, packed = made.dat_v6([PAGES]), made.dat_v7_zlib([PAGES])
        self.assert_named("16 MiB", plain[:14] + struct.pack("<I", 17 * MIB) + plain[18:])
        chunk = struct.pack("<II", len(zlib.compress(PAGES)), 4096)
        self.assert_named("16 MiB", packed.replace(chunk, chunk[:4] + struct.pack("<I", 1 << 31)))
        self.assert_named("256 MiB", packed[:53] + struct.pack("<I", 200 * MIB) + packed[57:])

    def test_trace_dat_may_not_list_its_pages_over_and_over(self):
        data = made.dat_v6([PAGES * 1000] + [b""] * 8191)
        table_at = data.index(b"flyrecord\0") + 10
        data = data[:table_at] + data[table_at:table_at + 16] * 8192 + data[table_at + 16 * 8192:]
        self.assertIn("list of the CPUs' data is damaged", self.capped(data))

    def test_a_line_may_be_of_any_length(self):
        line = (SWITCH % (1, 0, 1, 2)).encode()
        data = zstd_of_repeats(b"x", 60 * MIB, first=line * 9) + zstd_of_repeats(b"", 0, b"\n" + line)
        self.assertIn('"switches":10,', self.capped(data, "info", "--format", "json", memory_mib=32).replace(" ", ""))

    def test_a_deep_stack_is_cut(self):
        text = (b"a 1 [000] 0.5: sched:sched_switch: b:2 [120] S ==> a:1 [120]\n"
                b"a 1 [000] 1.0: sched:sched_switch: a:1 [120] S ==> b:2 [120]\n" +
                b"\tffffffff81000010 deep ([kernel.kallsyms])\n" * 100_000)
        self.assertEqual(self.capped(text, "timehist", "--max-stack", "5000").count("deep"), 1024)
