"""One run of `check` on a planted cause, and one trial of the remedy that it suggests."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..process import Failure, output_of
from .plants import Plant, Truth, background
from .stage import Row, Stage

# A little over the tenth of its time from which a thread counts as affected.
SUFFERING_SHARE = 0.13
# And a little under it.
CALM_SHARE = 0.08


@dataclass
class Outcome:
    truth: Truth
    start_s: float
    end_s: float
    queued_s: float  # by the kernel's own account
    row: Row | None = None

    def find_victim(self, rows: list[Row]) -> None:
        self.row = next((row for row in rows if row["tid"] == self.truth.victim.tid), None)

    @property
    def verdict(self) -> str | None:
        return self.row["verdict"] if self.row else None

    @property
    def queued_share(self) -> float:
        return self.queued_s / (self.end_s - self.start_s)

    @property
    def misfired(self) -> bool:
        """Whether the kernel's account shows that the plant did not take."""
        if not self.truth.culprits and not self.truth.limiter:
            return self.queued_share > CALM_SHARE
        return self.truth.may_escape and self.queued_share < SUFFERING_SHARE

    @property
    def names_the_culprit(self) -> bool:
        if not self.row:
            return False
        if self.truth.limiter:
            return bool(self.row["culprit_cgroup"] == self.truth.limiter.path)
        return self.row["culprit_tid"] in [culprit.tid for culprit in self.truth.culprits]


def perform(stage: Stage, plant: Plant, seconds: float, live: bool = True) -> Outcome:
    """Unless it is `live`, the row is left for judge_recorded() to find."""
    background(stage)
    truth = plant(stage)
    rows = []
    start_s, queued_s = time.monotonic(), truth.victim.queued_s()
    if live:
        rows = stage.rows("check", *truth.options, "--duration", f"{seconds}s")
    else:
        time.sleep(seconds)
    outcome = Outcome(truth, start_s, time.monotonic(), truth.victim.queued_s() - queued_s)
    outcome.find_victim(rows)
    return outcome


@contextmanager
def judge_recorded(stage: Stage, outcomes: list[Outcome]) -> Iterator[None]:
    """Loads the probe once for many runs, and then has `check` judge each one's window."""
    trace = stage.scratch() / "runs.swy"
    command = stage.ranked(stage.build / "schedwhy", "record", "--irqs", "-o", trace, "--all",
                           "--", "sh", "-c", "echo attached; read _; true")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        if not recorder.stdout or not recorder.stdout.readline():
            raise Failure("the recorder did not start")
        yield
    for outcome in outcomes:
        window = f"{outcome.start_s:.6f},{outcome.end_s:.6f}"
        outcome.find_victim(stage.rows("check", *outcome.truth.options, "--time", window, trace))


@dataclass(frozen=True)
class Cure:
    command: str
    change: Row  # the victim's row of `diff`


def try_remedy(stage: Stage, plant: Plant, seconds: float) -> Cure | None:
    """Records, runs the command as printed, and records again. None if the victim escaped."""
    truth = plant(stage)
    only_victim = "--tid", str(truth.victim.tid)
    before, after = stage.scratch() / "before.swy", stage.scratch() / "after.swy"
    stage.schedwhy("record", "--duration", f"{seconds}s", "-o", before)
    found = stage.rows("check", *only_victim, before)
    if not found and truth.may_escape:
        return None
    if not found or not (command := found[0]["remedy_command"]):
        raise Failure(f"{plant.__name__}: no command was suggested: {found}")
    output_of(["sh", "-ec", command])
    stage.schedwhy("record", "--duration", f"{seconds}s", "-o", after)
    (change,) = stage.rows("diff", *only_victim, before, after)
    return Cure(command, change)
