"""Figures with their spread, and the Markdown that shows them."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

RESAMPLES = 1000


@dataclass(frozen=True)
class Figure:
    """A median, or a ratio of two, with its 90% bootstrap interval."""

    value: float
    low: float
    high: float


def ratio(above: Sequence[float], below: Sequence[float]) -> Figure:
    chance = random.Random(0)

    def divide(top: Sequence[float], bottom: Sequence[float]) -> float:
        return median(top) / median(bottom) if median(bottom) > 0 else float("inf")

    draws = sorted(divide(chance.choices(above, k=len(above)), chance.choices(below, k=len(below)))
                   for _ in range(RESAMPLES))
    return Figure(divide(above, below), draws[RESAMPLES // 20], draws[-RESAMPLES // 20])


def figure(samples: Sequence[float]) -> Figure:
    return ratio(samples, [1])


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def with_spread(result: Figure, unit: str) -> str:
    low, high = number(result.low), number(result.high)
    return number(result.value) + unit + (f" ({low} to {high})" if low != high else "")


@dataclass(frozen=True)
class Target:
    unit: str
    must: float
    aim: float | None = None
    more_is_better: bool = False

    def verdict(self, result: Figure) -> str:
        def meets(value: float, limit: float | None) -> bool:
            return limit is not None and (value >= limit if self.more_is_better else value <= limit)

        grade = ("aim met" if meets(result.value, self.aim) else
                 "must met" if meets(result.value, self.must) else "**missed**")
        unsure = [name for name, limit in (("must", self.must), ("aim", self.aim))
                  if meets(result.low, limit) != meets(result.high, limit)]
        return grade + (f" ({' and '.join(unsure)} within noise)" if unsure else "")


def times_less(must: float, aim: float | None = None) -> Target:
    return Target("x less", must, aim, more_is_better=True)


@dataclass(frozen=True)
class Row:
    what: str
    result: Figure
    target: Target
    ours: str = ""
    theirs: str = ""

    def cells(self) -> list[str]:
        target = self.target
        limits = ["" if limit is None else number(limit) + target.unit
                  for limit in (target.must, target.aim)]
        return [self.what, self.ours, self.theirs, with_spread(self.result, target.unit), *limits,
                target.verdict(self.result)]


ROW_HEADINGS = ["", "schedwhy", "against", "result", "must", "aim", "verdict"]


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)


def print_heading(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print("|" + "---|" * len(columns))
