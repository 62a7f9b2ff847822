"""What every line of the benchmark is given."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from .process import Command, Failure, Skip, output_of
from .table import ROW_HEADINGS, Row, print_heading, print_row

PROJECT = Path(__file__).resolve().parent.parent


def picks(pattern: str, name: str) -> bool:
    """Names are paths, such as `files/latency`; a pattern also picks all that is below it."""
    return fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*")


@dataclass
class Bench:
    build: Path
    cache: Path
    scratch: Path
    only: Sequence[str]
    effort: float
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def schedwhy(self, *arguments: str | Path) -> Command:
        return [self.build / "schedwhy", *arguments]

    def tool(self, name: str, *arguments: object) -> Command:
        return [self.build / "tests" / name, *map(str, arguments)]

    def info(self, trace: Path) -> Any:
        return json.loads(output_of(self.schedwhy("info", "--format", "json", "-i", trace)))

    def new_file(self, name: str) -> Path:
        """A path in the scratch folder, cleared of what the last run left there."""
        for old in self.scratch.glob(f"{Path(name).stem}*"):
            old.unlink()
        return self.scratch / name

    def repeats(self, usual: int) -> int:
        return max(1, round(usual * self.effort))

    def wants(self, name: str) -> bool:
        return any(picks(pattern, name) for pattern in self.only)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A line that cannot be measured is named, with the reason, and the rest carry on."""
        try:
            yield
        except Skip as reason:
            self.skipped.append(f"`{name}`: {reason}")
            print(f"skipped {name}: {reason}", file=sys.stderr)
        except Failure as reason:
            self.failed.append(f"`{name}`: {reason}")
            print(f"FAILED {name}: {reason}", file=sys.stderr)


Line = Callable[[Bench], Iterator[Row]]


@dataclass(frozen=True)
class Group:
    """One table of targets."""

    name: str
    title: str
    lines: dict[str, Line]

    def names(self) -> list[str]:
        return [f"{self.name}/{line}" for line in self.lines]

    def run(self, bench: Bench) -> None:
        print_heading(self.title, ROW_HEADINGS)
        for name, line in zip(self.names(), self.lines.values()):
            if bench.wants(name):
                with bench.attempt(name):
                    for row in line(bench):
                        print_row(row.cells())
