"""A second reader of .swy, written from docs/swy-format.md, to keep that page true."""

import struct
import subprocess
import zlib
from collections import defaultdict
from types import SimpleNamespace

CURRENT, WOKEN, WAKEE, IDLE, PREVIOUS = range(5)


def unzigzag(value):
    return value >> 1 ^ -(value & 1)


class Column:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def fixed(self, size):
        return int.from_bytes(self.take(size), "little")

    def varint(self):
        byte = self.fixed(1)
        return byte if byte < 128 else byte - 128 | self.varint() << 7

    def signed(self):
        return unzigzag(self.varint())

    def block(self):
        return self.take(self.varint())


def chunks(data):
    """Yields the kind, first time and payload of each but the last."""
    file = Column(data)
    while True:
        header = file.take(48)
        magic, major, kind, size, first_ns, checksum = struct.unpack("<4sBxBx4xIq20xI", header)
        assert (magic, major, checksum) == (b"\x89SWY", 1, zlib.crc32(header[:44]))
        if kind == 6:
            return
        yield kind, first_ns, subprocess.run(["zstd", "-dc"], input=file.take(size),
                                             capture_output=True, check=True).stdout


def events(first_ns, payload):
    """Yields (time, CPU, kind, subject's tid, other's tid, target) of each that is not listed."""
    payload = Column(payload)
    sizes = [payload.varint() for _ in range(payload.varint())]
    shapes, ids, _, _, _, _, ops, cpus, numbers, _, *codes, bits, leaps, _ = (
        Column(payload.take(size)) for size in sizes[:16])
    tasks = [SimpleNamespace(tid=-1, cpu=0, wakee=0)]
    while ids:
        tasks.append(SimpleNamespace(tid=tasks[-1].tid + ids.signed(), cpu=0, wakee=0))
        ids.varint(), ids.signed()
    memories = defaultdict(lambda: [0] * 5)
    time, bit, cpu, target = max(first_ns, 0), 0, 0, 0

    def take_cpu(mode, expected):
        return cpus.fixed(mode - 1) if mode in (2, 3) else {0: cpu, 1: expected, 4: -1}[mode]

    def take_task(mode):
        return memories[cpu][mode] if mode < 5 else numbers.fixed(mode - 4)

    while ops:
        op = ops.fixed(1)
        op = ops.fixed(2) if op == 255 else op
        kind, _, detail, cpu_mode, subject_mode, other_mode, target_mode, _ = shapes.data[8 * op:][:8]
        code = codes[min(kind, 2)].fixed(1)
        if code == 255:
            time += leaps.signed()
        else:
            n = max(code // 4 - 1, 0)
            low = int.from_bytes(bits.data[bit // 8:bit // 8 + 8], "little") >> bit % 8
            time, bit = time + ((code - 4 * n) << n) + low % (1 << n), bit + n
        cpu = take_cpu(cpu_mode, None)
        if kind > 4:
            continue
        memory = memories[cpu]
        subject = take_task(subject_mode)
        other = take_task(other_mode) if kind < 4 else 0
        if kind == 0:
            memory[PREVIOUS if tasks[subject].tid else IDLE] = subject
            memory[CURRENT], memory[WAKEE], tasks[other].cpu = other, tasks[other].wakee, cpu
        else:
            if kind == 4:
                take_cpu(detail, tasks[subject].cpu)
            target = tasks[subject].cpu = take_cpu(target_mode, tasks[subject].cpu)
            memories[target % 8192][WOKEN] = subject
            if kind < 4:
                memory[WAKEE] = tasks[memory[CURRENT]].wakee = subject
        yield time, cpu, kind, tasks[subject].tid, tasks[other].tid, target if kind else None


def read(data):
    return [event for kind, first_ns, payload in chunks(data) if kind == 2
            for event in events(first_ns, payload)]
