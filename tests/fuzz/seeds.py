"""seeds FOLDER: writes each fuzz target's first inputs, cut down from the fixtures."""

import lzma
import re
import struct
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import kernel_traces as made
from harness import FIXTURES

SWY_MAGIC = b"\x89SWY"


def fixture(name):
    data = (FIXTURES / name).read_bytes()
    return lzma.decompress(data) if name.endswith(".xz") else data


def few_of_each(items, kind_of, most):
    seen = Counter()
    for item in items:
        seen[kind_of(item)] += 1
        if seen[kind_of(item)] <= most:
            yield item


def perf_records(data, at, end):
    while at < end:
        kind, _, size, following = struct.unpack_from("<IHHI", data + bytes(4), at)
        size += following * (kind == 66)
        yield data[at:at + size]
        at += size


def slim_perf(data):
    """Keeps a few records of each type and size."""
    def slim(at, end):
        return b"".join(few_of_each(perf_records(data, at, end), lambda record: (
            record[:4], len(record) * (record[0] == 9), record * (record[0] in (64, 80))), 4))

    if data[8] == 16:
        return data[:16] + slim(16, len(data))
    at, size = struct.unpack_from("<QQ", data, 40)
    records, table_at = slim(at, at + size), at + size
    table_end = table_at + 16 * bin(int.from_bytes(data[72:104], "little")).count("1")
    table = b"".join(struct.pack("<QQ", offset - size + len(records), length)
                     for offset, length in struct.iter_unpack("<QQ", data[table_at:table_end]))
    return (data[:48] + struct.pack("<Q", len(records)) + data[56:at] + records + table +
            data[table_end:])


PAYLOADS = [made.switch(0, 5), made.waking(6, by=5), made.waking(6, kind=made.WAKEUP, target=1),
            made.switch(5, 6, state=0), made.unrelated(), made.waking(7, flags=8),
            made.switch(6, 7, state=2), made.switch(7, 5, state=256), made.switch(5, 0)]


def perf():
    records = [made.sample(1000 + 500_000 * at, cpu, payload)
               for cpu in (0, 1) for at, payload in enumerate(PAYLOADS[cpu * 3:])]
    records += [made.ROUND, made.lost(9_000_000, 1, 3), made.sample(10**7, 1, made.switch(0, 5))]
    yield made.perf_pipe(records)
    yield made.perf_file(records)
    yield made.perf_file(records, flags=made.BACKWARD)
    yield made.perf_pipe(made.zstd_records(records, 300))
    for name in ("chain-irq", "idle-stacks", "renice-pipe"):
        yield slim_perf(fixture(f"perf/{name}.data.xz"))


def tracedat():
    stack = struct.pack("<HBBiii3Q", made.KERNEL_STACK, 0, 0, 5, 3, 0, 0x1010, 0x1020, 0x2010)
    entries = [made.entry(500_000, payload) for payload in (*PAYLOADS, stack, made.unrelated(120))]
    first = made.page(1000, *entries, made.time_entry(1 << 30), *entries)
    second = made.page(1 << 31, made.time_entry(1 << 32, absolute=True), *entries, missed=4)
    yield made.dat_v6([first], kallsyms=b"1000 T schedule\n2000 t nap [module]\n")
    yield made.dat_v6([first, second], options=made.option(7, b"1000\0") + made.option(1, b"0x10\0"))
    yield made.dat_v6([first], instance=[second])
    yield made.dat_v7_zlib([first + second, second])
    yield fixture("tracedat/chain-instance.dat.xz")


def varint(data, at):
    end = next(index for index in range(at, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def perfetto_packets(data):
    """Whole packets, with those inside compressed ones in their place."""
    at = 0
    while at < len(data):
        size, body = varint(data, at + 1)
        if data[body:body + 2] == b"\x92\x03":
            length, start = varint(data, body + 2)
            yield from perfetto_packets(zlib.decompress(data[start:start + length]))
        else:
            yield data[at:body + size]
        at = body + size


def perfetto():
    for name in ("chain-deflate.pftrace", "names-plain.pftrace.xz"):
        packets = list(perfetto_packets(fixture("perfetto/" + name)))
        small = b"".join(packet for packet in packets if len(packet) < 200)
        yield from (small + packet for packet in packets if len(packet) >= 200)
    yield fixture("perfetto/chain-deflate.pftrace")


def text():
    yield from (path.read_bytes() for path in sorted(FIXTURES.glob("cases/*.txt")))
    for name in ("report", "script", "tracefs"):
        lines = fixture(f"text/names-{name}.txt.xz").splitlines(keepends=True)
        yield b"".join(lines[:40])
        yield b"".join(few_of_each(lines, lambda line: tuple(re.findall(rb"(\w+): ", line)[1:2]), 4))
    case = fixture("cases/lost-events.txt")
    yield b"TRACE:\n" + zlib.compress(case)
    yield b'<!DOCTYPE html>\n<script class="trace-data" type="application/text">\n' + case + b"</script>"
    yield (b"a 5 [000] 1.000001: sched:sched_switch: a:5 [120] S ==> b:6 [120]\n"
           b"\tffffffff81000010 schedule+0x10 ([kernel.kallsyms])\n\t  1234 nap (/bin/a)\n\n"
           b"a-6 [000] d..2 1.1: sched_switch: b:6 [120] R ==> a:5 [120]\n"
           b"a-6 [000] d..2 1.1: <stack trace>\n => schedule\n => nap\n")
    from command.test_btrace import HOG, IDLE0, VICTIM, WAKER, line, switch
    yield (switch(10, 0, IDLE0, HOG) + line(100, 1, WAKER, "enqueue", VICTIM) +
           switch(900, 0, HOG, VICTIM) + switch(1900, 0, VICTIM, HOG)).encode()


def swy():
    """Chunks with their payloads unpacked, after nine bytes that the target fills in."""
    data, at, chunks = fixture("swy/version-1.swy"), 0, []
    while at < len(data):
        end = at + 48 + struct.unpack_from("<I", data, at + 12)[0]
        packed = data[at + 48:end]
        chunks.append(data[at:at + 48] + (packed if len(packed) == 8 else bytes(9) + subprocess.run(
            ["zstd", "-d"], input=packed, capture_output=True, check=True).stdout))
        at = end
    yield b"".join(few_of_each(chunks, lambda chunk: chunk[6], 1))
    yield from (chunks[0] + chunk for chunk in chunks[1:])


def small():
    data = fixture("perf/chain-irq.data.xz")
    yield from re.findall(rb"name: \w+\nID: .*?print fmt: [^\n]*\n", data, re.DOTALL)
    yield b"ffffffff81000000 T _stext\nffffffff81000010 t nap\t[module]\n0000000000000000 A none\n"
    yield b"latency -p -s max,avg --cpu 0,2-5 --pid 1,2 --tid 3 --comm a* --time +1.5,20 --format csv"
    yield b"slices --columns cpu,tid --sort -duration --group-by cpu --cgroup /a/b --from wakeup"
    yield b"timehist --prio 100-120,5 --max-stack 3 --duration 1.5ms -- true"
    yield b"record --trigger 20ms --keep 5s --max-size 10M -o x"
    yield b"hist -mT 1 5"
    yield b"check --slow 2ms --fail-over p99=5ms"


if __name__ == "__main__":
    for target in (perf, tracedat, perfetto, text, swy, small):
        folder = Path(sys.argv[1], target.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target()):
            (folder / f"seed-{number}").write_bytes(seed)
