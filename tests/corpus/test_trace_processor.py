"""Per-thread totals against Perfetto's trace_processor.

Our slices and waits are turned into what trace_processor should make of them, by one rule for each
known difference. The sums must then be equal to the nanosecond.
"""

import gzip
import lzma
import re
import zlib
from collections import Counter, defaultdict, namedtuple

from harness import CORPUS, Case, needs_corpus, rows

SUFFIX = ".trace_processor.tsv"
Totals = namedtuple("Totals", "slices run_ns runnable_count runnable_ns runnable_max_ns")
NOTHING = Totals(0, 0, 0, 0, 0)


def added(a, b):
    return Totals(*(x + y for x, y in zip(a[:4], b[:4])), max(a[4], b[4]))


def their_totals(table):
    """By tid: the two tools need not agree on where one life ends and the next begins."""
    totals = defaultdict(lambda: NOTHING)
    for line in table.read_bytes().split(b"\n")[1:-1]:
        tid, _, *numbers = line.split(b"\t")
        totals[int(tid)] = added(totals[int(tid)], Totals(*map(int, numbers)))
    return totals


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at) if tag & 7 in (0, 2) else (8 if tag & 7 == 1 else 4, at)
        if tag & 7:
            value, at = data[at:at + value], at + value
        yield tag >> 3, value


def bundles(data):
    for _, packet in fields(data):
        for number, value in fields(packet):
            if number == 1:
                yield list(fields(value))
            elif number == 50:
                yield from bundles(zlib.decompress(value))


class Protobuf:
    """What trace_processor does with a Perfetto trace."""

    # Compact events do not name the thread that leaves, so it takes the one that came in.
    trusts_switch_in = True

    def __init__(self, data):
        self.data = data
        self.births = defaultdict(list)
        self.first_compact_switch = {}
        self.has_wakings = False
        for bundle in bundles(data):
            for number, value in bundle:
                inner = dict(fields(value)) if number in (2, 4) else {}
                self.has_wakings |= bool(inner.get(20 if number == 2 else 7))
                if number == 2 and 235 in inner:
                    self.births[dict(fields(inner[235]))[1]].append(inner[1])
                elif number == 4 and inner.get(1):
                    self.first_compact_switch.setdefault(dict(bundle)[1], varint(inner[1], 0)[0])

    def time(self, ns):
        return ns

    def is_waking(self, ns):
        return self.has_wakings

    def drops(self, cpu, ns):
        """It cannot tell who was on a CPU up to its first compact switch, and skips all that."""
        return ns <= self.first_compact_switch.get(cpu, -1)

    def garbles(self, comm):
        return False

    def misreads(self, comm):
        return False

    def birth_before(self, tid, ns):
        """A new thread is runnable from task_newtask."""
        return max((birth for birth in self.births[tid] if birth <= ns), default=None)


class Text:
    """What trace_processor does with text."""

    trusts_switch_in = False

    def __init__(self, data):
        # It skips a last line that has no end.
        data = data[:data.rfind(b"\n") + 1]
        # It keeps the waits that our rule 6 drops after an overrun, so hide the overrun from us.
        self.data = re.sub(rb"(?m)^#+ (CPU \d+ buffer started|entries-in-buffer).*\n", b"", data)
        self.wakings = {int(seconds + fraction.ljust(9, b"0"))
                        for seconds, fraction in re.findall(rb"(\d+)\.(\d+): +sched_waking:", data)}

    def is_waking(self, ns):
        return ns in self.wakings

    def time(self, ns):
        """It reads seconds as a double."""
        return int(float(f"{ns // 10**9}.{ns % 10**9:09}") * 1e9)

    def drops(self, cpu, ns):
        return False

    def garbles(self, comm):
        """It cannot parse an event that a line end in this name cuts in two."""
        return "\n" in (comm or "")

    def misreads(self, comm):
        """It takes part of this name for one of the event's fields, and credits another tid."""
        return re.search(r" (prev_|next_)?pid=", comm or "") is not None

    def birth_before(self, tid, ns):
        return None


def wait_start(model, wait, piece, before):
    """Where trace_processor starts the wait that `piece`, a slice, ends; None if it has none."""
    if wait is None or wait["kind"] == "new":
        first_run = piece["prev_end_state"] is None
        return model.birth_before(piece["tid"], piece["start_ns"]) if first_run else None
    if before and not before["closed"]:
        return None
    left_as_another = before and before["traded"] and model.trusts_switch_in
    if wait["kind"] == "preempt":
        return None if left_as_another else wait["start_ns"]
    wake_ns = piece["wake_ns"]
    # It ignores sched_wakeup, and a waking of a thread that it has as running (our rule 4).
    if not model.is_waking(wake_ns) or (wake_ns < wait["start_ns"] and not left_as_another):
        return None
    return None if model.drops(piece["waker_cpu"], wake_ns) else wake_ns


def linked_slices(model):
    """Our slices, each with the wait that it ends and the next on its CPU."""
    waits = defaultdict(list)
    for wait in rows("waits", "-", stdin=model.data):
        waits[wait["cpu"], wait["end_ns"]].append(wait)
    slices = rows("slices", "-", stdin=model.data)
    last_on_cpu = {}
    for piece in slices:
        ended = waits[piece["cpu"], piece["start_ns"]]
        piece["wait"] = ended.pop(0) if ended and piece["latency_ns"] is not None else None
        # A thread that execs trades tids with its leader, in the middle of a slice.
        piece["traded"] = piece["wait"] and piece["wait"]["tid"] != piece["tid"]
        previous = last_on_cpu.get(piece["cpu"], {})
        previous["next"] = piece
        name_at_start = (piece["wait"] or piece)["comm"]
        piece["unseen"] = model.garbles(previous.get("comm")) or model.garbles(name_at_start)
        last_on_cpu[piece["cpu"]] = piece
    return slices


def seen_end(piece):
    """It closes a slice at the next switch that it can parse, if the same thread leaves there."""
    last = piece
    while "next" in last and last["next"]["unseen"]:
        last = last["next"]
    return last["end_ns"] if last["end_state"] and last["tid"] == piece["tid"] else None


def expected_totals(model, slices):
    totals = defaultdict(lambda: NOTHING)
    last_of_tid = {}
    for piece in slices:
        wait, before = piece["wait"], last_of_tid.get(piece["tid"])
        last_of_tid[piece["tid"]] = piece
        end_ns = seen_end(piece)
        piece["closed"] = end_ns is not None
        if model.drops(piece["cpu"], piece["start_ns"]) or piece["unseen"]:
            continue
        # We follow a thread through a trade, where it stays with the tid.
        tid = wait["tid"] if wait else piece["tid"]
        timed = piece["closed"] and (not piece["traded"] or model.trusts_switch_in)
        start_ns = model.time(piece["start_ns"])
        run_ns = model.time(end_ns) - start_ns if timed else 0
        since_ns = wait_start(model, wait, {**piece, "tid": tid}, before)
        delay_ns = 0 if since_ns is None else start_ns - model.time(since_ns)
        share = Totals(1, run_ns, since_ns is not None, delay_ns, delay_ns)
        totals[tid] = added(totals[tid], share)
    return totals


def read_beside(table):
    name = table.name[:-len(SUFFIX)]
    for ending, unpack in ((".xz", lzma.decompress), (".gz", gzip.decompress)):
        if table.with_name(name + ending).exists():
            return unpack(table.with_name(name + ending).read_bytes())
    return table.with_name(name).read_bytes()


@needs_corpus
class TraceProcessor(Case):
    maxDiff = None

    def check_latency(self, model, slices):
        """`latency` adds up the same waits, under the last tid of each life."""
        waits = [piece["wait"] for piece in slices if piece["wait"]]
        has_trades = any(piece["traded"] for piece in slices)
        from_waits, from_latency = Counter(), Counter()
        for wait in waits:
            from_waits[has_trades or wait["tid"]] += wait["delay_ns"]
        for life in rows("latency", "-p", "-", stdin=model.data):
            from_latency[has_trades or life["tid"]] += life["total_ns"]
        self.assertEqual(from_latency, from_waits)

    def check(self, table):
        theirs, data = their_totals(table), read_beside(table)
        if not theirs:
            self.assertEqual(rows("info", "-", stdin=data)[0]["switches"], 0)
            return
        model = (Protobuf if re.search(r"\.(pftrace|perfetto-trace)", table.name) else Text)(data)
        slices = linked_slices(model)
        self.check_latency(model, slices)
        ours = expected_totals(model, slices)
        beyond_it = {piece["tid"] for piece in slices
                     if model.garbles(piece["comm"]) or model.misreads(piece["comm"])}
        # The idle task is always runnable, and never waits (rule 5).
        theirs[0] = Totals(*theirs[0][:2], 0, 0, 0)
        differing = {tid: (ours[tid], theirs[tid]) for tid in (set(ours) | set(theirs)) - beyond_it
                     if ours[tid] != theirs[tid]}
        self.assertEqual(differing, {})

    def test_totals_of_every_thread(self):
        tables = sorted(CORPUS.rglob("*" + SUFFIX))
        self.assertGreaterEqual(len(tables), 30)
        for table in tables:
            with self.subTest(str(table.relative_to(CORPUS))):
                self.check(table)
