"""Makes a recording ten times as long, by repeating it with shifted times."""

import struct
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

COPIES = 10
PAUSE_NS = 10**9

# From perf_event.h, and perf's own numbering of records.
IP, TID, ID, CPU, STREAM_ID, IDENTIFIER = (1 << bit for bit in (0, 1, 6, 7, 9, 16))
SAMPLE_RECORD = 9
FIRST_UNTIMED_RECORD = 64

# From the kernel's ring_buffer.h.
LONG_EVENT, PADDING, TIME_EXTEND, TIME_STAMP = 0, 29, 30, 31


class Stamps:
    """The 64-bit times in a buffer, by their index in words."""

    def __init__(self, data: bytearray, places: Sequence[int]) -> None:
        self.words = memoryview(data)[:len(data) // 8 * 8].cast("Q")
        times = [self.words[at] for at in places]
        self.length_ns = max(times) - min(times) + PAUSE_NS

    def shift(self, places: Sequence[int]) -> None:
        words, length_ns = self.words, self.length_ns
        for at in places:
            words[at] += length_ns


def perf_stamps(records: bytearray, sample_type: int) -> tuple[int, Sequence[int]]:
    """Where the first sample is, and the time of each record from there on."""
    from_start = 1 + (sample_type & (IDENTIFIER | IP | TID)).bit_count()
    from_end = 1 + (sample_type & (ID | STREAM_ID | CPU | IDENTIFIER)).bit_count()
    places = array("Q")
    at = 0
    while at < len(records):
        kind, _, size = struct.unpack_from("<IHH", records, at)
        if kind == SAMPLE_RECORD:
            places.append(at // 8 + from_start)
        elif places and kind < FIRST_UNTIMED_RECORD:
            places.append((at + size) // 8 - from_end)
        at += size
    return (places[0] - from_start) * 8, places


def perf_data(source: Path, result: Path) -> None:
    """For an uncompressed file-mode recording."""
    with source.open("rb") as old, result.open("wb") as new:
        attributes_at, _, data_at, data_size = struct.unpack("<24x4Q", old.read(56))
        old.seek(0)
        header, records, features = map(bytearray, (old.read(data_at), old.read(data_size),
                                                    old.read()))
        first_at, places = perf_stamps(records, *struct.unpack_from("<Q", header, attributes_at + 24))
        growth = (COPIES - 1) * (data_size - first_at)
        struct.pack_into("<Q", header, 48, data_size + growth)
        for feature in range(int.from_bytes(header[72:104], "little").bit_count()):
            offset, = struct.unpack_from("<Q", features, 16 * feature)
            struct.pack_into("<Q", features, 16 * feature, offset + growth)
        new.writelines([header, records])
        stamps = Stamps(records, places)
        for _ in range(COPIES - 1):
            stamps.shift(places)
            new.write(memoryview(records)[first_at:])
        new.write(features)


def absolute_stamps(data: bytearray, page_at: int) -> Iterator[int]:
    """Most events in a page of the kernel's ring buffer hold a delta. These hold a whole time."""
    at = page_at + 16
    end = at + struct.unpack_from("<I", data, page_at + 8)[0] % (1 << 27)
    while at < end:
        kind = data[at] & 31
        if kind == TIME_STAMP:
            yield at
        if kind in (LONG_EVENT, PADDING):
            at += 4 + struct.unpack_from("<I", data, at + 4)[0]
        else:
            at += 8 if kind in (TIME_EXTEND, TIME_STAMP) else 4 + 4 * kind


def trace_dat_in_place(path: Path) -> None:
    """For version 6, from a 64-bit little-endian machine."""
    data = bytearray(path.read_bytes())
    page_size, = struct.unpack_from("<I", data, 14)
    cpu_count, = struct.unpack_from("<I", data, data.index(b"options  \0") - 4)
    table_at = data.index(b"flyrecord\0") + 10
    extents = list(struct.iter_unpack("<QQ", data[table_at:table_at + 16 * cpu_count]))
    pages = [range(start // 8, (start + size) // 8, page_size // 8) for start, size in extents]
    stamps = Stamps(data, [at for cpu in pages for at in cpu])
    with path.open("wb") as new:
        header = data[:extents[0][0]]
        new.seek(len(header))
        for cpu, (start, size) in enumerate(extents):
            struct.pack_into("<QQ", header, table_at + 16 * cpu, new.tell(), COPIES * size)
            inner = [at for page in pages[cpu] for at in absolute_stamps(data, page * 8)]
            for _ in range(COPIES):
                new.write(data[start:start + size])
                stamps.shift(pages[cpu])
                for at in inner:
                    stamp, = struct.unpack_from("<Q", data, at)
                    struct.pack_into("<Q", data, at, stamp + (stamps.length_ns << 5))
        new.seek(0)
        new.write(header)
