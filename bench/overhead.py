"""What tracing adds to one wakeup and one switch."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from . import peers
from .context import PROJECT, Bench
from .peers import peer
from .process import Command, Running, fields_of, require_root, with_tracefs
from .table import (ROW_HEADINGS, Row, Target, figure, print_heading, print_row, ratio, times_less,
                    with_spread)

ROUNDS = 14
WINDOW_S = 0.06
# A reader works in bursts, so its CPU time needs a window that holds many of them.
READER_WINDOW_S = 1.5
READER_ROUNDS = 5
DRAIN_S = 0.15


@dataclass(frozen=True)
class Window:
    switches: float
    pass_ns: float
    control_ns: float


class PingPong:
    """One process for the whole run, so that its memory layout is the same in every window."""

    def __init__(self, bench: Bench, cpu: int) -> None:
        self.child = subprocess.Popen(bench.tool("pingpong", "-i", "-c", cpu), text=True, bufsize=1,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, seconds: float) -> Window:
        assert self.child.stdin and self.child.stdout
        print(seconds, file=self.child.stdin)
        fields = fields_of(self.child.stdout.readline())
        return Window(fields["switches"], fields["p10_ns"], fields["control_p10_ns"])


def added_ns(before: Window, traced: Window, after: Window) -> float:
    """Scales the traced window to the CPU speed of the two around it, by their controls."""
    speed = (before.control_ns + after.control_ns) / 2 / traced.control_ns
    return traced.pass_ns * speed - (before.pass_ns + after.pass_ns) / 2


@dataclass(frozen=True)
class Tracer:
    command: Callable[[Bench], Command]
    peer: str = ""
    has_reader: bool = True

    @contextmanager
    def tracing(self, bench: Bench, cpus: set[int]) -> Iterator[Running]:
        require_root()
        with Running(self.command(bench), cpus) as running:
            if self.has_reader:
                running.wait_until_tracing()
            while not self.has_reader and b"tracing" not in running.output.split():
                running.check_alive()
                time.sleep(0.01)
            yield running
            running.check_alive()


def tracefs(events: str) -> Tracer:
    command = [str(PROJECT / "bench" / "tracefs-instance"), events,
               "sh", "-c", "echo tracing; exec sleep 600"]
    return Tracer(lambda _: with_tracefs(command), has_reader=False)


TRACERS = {
    "hist": Tracer(lambda bench: bench.schedwhy("hist")),
    "runqlat": Tracer(lambda _: peer("runqlat"), "runqlat"),
    "slower -P": Tracer(lambda bench: bench.schedwhy("slower", "-P")),
    "runqslower -P": Tracer(lambda _: [*peer("runqslower"), "-P"], "runqslower"),
    "record": Tracer(lambda bench: bench.schedwhy("record", "-o", bench.new_file("live.swy"))),
    "perf sched record": Tracer(lambda bench: with_tracefs([
        *peer("perf"), "sched", "record", "--no-buildid", "--synth=no", "-o",
        bench.new_file("perf.data")]), "perf"),
    "tracefs": tracefs("switch,waking,wakeup,wakeup_new"),
    "top": Tracer(lambda bench: bench.schedwhy("top")),
    "serve": Tracer(lambda bench: bench.schedwhy("serve", "--listen", "0")),
}

COMPARISONS: dict[str, tuple[str, str, Target]] = {
    "cost/hist": ("hist", "runqlat", times_less(2, 3)),
    "cost/slower": ("slower -P", "runqslower -P", times_less(2, 3)),
    "cost/record/perf": ("record", "perf sched record", times_less(5, 8)),
    "cost/record/tracefs": ("record", "tracefs", times_less(2, 3)),
    "cost/top": ("top", "record", times_less(1)),
    "cost/serve": ("serve", "record", times_less(1)),
}


class Overhead:
    """Measures every tracer that the chosen lines name in one rotation, so all share the drift."""

    def __init__(self) -> None:
        self.probe_ns: dict[str, list[float]] = {}
        self.reader_ns: dict[str, float] = {}
        self.untraced_ns: list[float] = []

    def names(self) -> list[str]:
        return list(COMPARISONS)

    def run(self, bench: Bench) -> None:
        chosen = {name: line for name, line in COMPARISONS.items() if bench.wants(name)}
        self.measure(bench, list(dict.fromkeys(name for line in chosen.values()
                                               for name in line[:2])))
        print_heading("Live: ns added to one wakeup and switch", ROW_HEADINGS)
        for name, (own, other, target) in chosen.items():
            if missing := [tracer for tracer in (own, other) if tracer not in self.probe_ns]:
                bench.skipped.append(f"`{name}`: `{missing[0]}` could not be measured")
                continue
            version = f" {peers.version(TRACERS[other].peer)}" if TRACERS[other].peer else ""
            print_row(Row(f"`{own}`", ratio(self.total_ns(other), self.total_ns(own)), target,
                          self.described(own), f"`{other}`{version}: {self.described(other)}").cells())
        if self.untraced_ns:
            print(f"\nUntraced, they take {with_spread(figure(self.untraced_ns), ' ns')}.")

    def total_ns(self, name: str) -> list[float]:
        return [probe_ns + self.reader_ns[name] for probe_ns in self.probe_ns[name]]

    def described(self, name: str) -> str:
        reader = f" + reader {self.reader_ns[name]:.0f}" if self.reader_ns[name] >= 0.5 else ""
        return with_spread(figure(self.probe_ns[name]), "") + reader

    def measure(self, bench: Bench, names: list[str]) -> None:
        *others, cpu = sorted(os.sched_getaffinity(0))
        cpus = set(others or [cpu])
        pingpong = PingPong(bench, cpu)
        with pingpong.child:
            self.probe_ns = {name: [] for name in names}
            readings_ns: dict[str, list[float]] = {name: [] for name in names}
            for _ in range(bench.repeats(READER_ROUNDS)):
                for name in list(self.probe_ns):
                    del self.probe_ns[name]
                    with bench.attempt(f"cost: {name}"):
                        readings_ns[name].append(self.reader_cost_ns(bench, name, pingpong, cpus))
                        self.reader_ns[name] = median(readings_ns[name])
                        self.probe_ns[name] = []
            for _ in range(bench.repeats(ROUNDS)):
                before = pingpong.run(WINDOW_S)
                for name in list(self.probe_ns):
                    samples = self.probe_ns.pop(name)
                    with bench.attempt(f"cost: {name}"):
                        with TRACERS[name].tracing(bench, cpus):
                            traced = [pingpong.run(WINDOW_S) for _ in range(3)]
                        after = pingpong.run(WINDOW_S)
                        added = median(added_ns(before, window, after) for window in traced)
                        self.probe_ns[name] = [*samples, added]
                        self.untraced_ns.append(after.pass_ns)
                        before = after

    @staticmethod
    def reader_cost_ns(bench: Bench, name: str, pingpong: PingPong, cpus: set[int]) -> float:
        with TRACERS[name].tracing(bench, cpus) as running:
            if not TRACERS[name].has_reader:
                return 0
            # Buffers cost their page faults only once.
            pingpong.run(READER_WINDOW_S / 2)
            time.sleep(DRAIN_S)
            before_s = running.cpu_s()
            switches = pingpong.run(READER_WINDOW_S).switches
            time.sleep(DRAIN_S)
            return (running.cpu_s() - before_s) / switches * 1e9
