"""Prints the benchmark's tables, in Markdown."""

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Protocol

from . import files, inputs, live, matrix, overhead, peers
from .context import PROJECT, Bench, picks


class Table(Protocol):
    def names(self) -> list[str]: ...

    def run(self, bench: Bench) -> None: ...


TABLES: list[Table] = [overhead.Overhead(), live.LIVE, files.FILES, files.MEMORY, matrix.SMALL,
                       matrix.LARGE, matrix.AWKWARD, matrix.WRAPPED, live.SOAK]
ALL_BUT_SOAK = ["cost", "live", "files", "memory", "small", "large", "awkward", "wrapped"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--build", type=Path, default=PROJECT / "build")
    parser.add_argument("--cache", type=Path, help="where inputs are kept (BUILD/bench)")
    parser.add_argument("--effort", type=float, default=1, help="scales repeats and long runs")
    parser.add_argument("--list", action="store_true", help="name the chosen lines, and stop")
    parser.add_argument("only", nargs="*", default=ALL_BUT_SOAK,
                        help="groups, lines or shell patterns; `inputs` only makes the inputs")
    return parser.parse_args()


def print_machine() -> None:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{found[1] if found else platform.machine()}, {os.cpu_count()} CPUs, "
          f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start. "
          f"Peers: {', '.join(map(peers.label, peers.PEERS))}.")


def print_omissions(title: str, omissions: list[str]) -> None:
    if omissions:
        print(f"\n### {title}\n", *(f"- {omission}" for omission in omissions), sep="\n")


def run(bench: Bench) -> None:
    print_machine()
    for name in inputs.MAKERS:
        if bench.wants(f"inputs/{name}"):
            with bench.attempt(f"inputs/{name}"):
                inputs.trace(bench, name)
    for table in TABLES:
        if any(map(bench.wants, table.names())):
            started_s = time.monotonic()
            table.run(bench)
            print(f"{table.names()[0].split('/')[0]} took {time.monotonic() - started_s:.0f} s",
                  file=sys.stderr)
    print_omissions("Skipped", bench.skipped)
    print_omissions("Failed", bench.failed)


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops the tracers and removes the cgroups.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cache = (arguments.cache or arguments.build / "bench").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    names = [f"inputs/{name}" for name in inputs.MAKERS]
    names += [name for table in TABLES for name in table.names()]
    for pattern in arguments.only:
        if not any(picks(pattern, name) for name in names):
            sys.exit(f"no line is named {pattern}: see `python3 -m bench --list '*'`")
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=cache) as scratch:
        bench = Bench(arguments.build.resolve(), cache, Path(scratch), arguments.only,
                      arguments.effort)
        if arguments.list:
            print(*filter(bench.wants, names), sep="\n")
        else:
            run(bench)
    return int(bool(bench.failed))


if __name__ == "__main__":
    sys.exit(main())
