"""Prints the tables of docs/accuracy.md, and fails if a verdict or a remedy falls short."""

import argparse
import os
import platform
import random
import re
import sys
from collections import Counter
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

from ..process import Failure, Skip, require_root
from . import plants, runqslower
from .plants import CAUSES, Cause, Plant
from .stage import CGROUP_V1, CPUS, Stage
from .trials import Cure, Outcome, judge_recorded, perform, try_remedy

LEAST_RIGHT_SHARE = 0.95
LEAST_CUT = 0.25
MOST_DRAWS = 6
REMEDIES: dict[str, Plant] = {
    "neighbour, same session": plants.neighbour_in_the_session,
    "neighbour, other session": plants.neighbour_in_another_session,
    "neighbour, other cgroup": plants.neighbour_in_another_cgroup,
    "neighbour, sibling cgroup": plants.neighbour_in_a_sibling_cgroup,
    "quota": plants.quota_spent_by_itself,
    "quota of an ancestor": plants.quota_of_an_ancestor,
    "realtime": plants.realtime_on_its_cpu,
    "pinned": plants.pinned_beside_a_stranger,
}


def stage_for(options: argparse.Namespace, *run: object) -> Stage:
    return Stage(options.build, random.Random(repr((options.seed, *run))), options.outrank)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def run_cause(options: argparse.Namespace, cause: Cause) -> tuple[list[Outcome], int]:
    """Also returns how many runs were drawn again, because the plant did not take."""
    outcomes: list[Outcome] = []
    misfires = 0
    with stage_for(options) as whole:
        if options.recorded:
            whole.enter_context(judge_recorded(whole, outcomes))
        for run in range(options.runs):
            plant = cause.plants[run % len(cause.plants)]
            for draw in range(MOST_DRAWS):
                with stage_for(options, cause.title, run, draw) as stage:
                    outcome = perform(stage, plant, options.seconds, live=not options.recorded)
                if not outcome.misfired:
                    break
                misfires += 1
            outcomes.append(outcome)
    for plant, outcome in zip(cycle(cause.plants), outcomes):
        if outcome.verdict != cause.verdict:
            print(f"{plant.__name__}: wrong for {outcome.truth.victim}, which queued for "
                  f"{outcome.queued_share:.0%}: {outcome.row}", file=sys.stderr)
    right = sum(outcome.verdict == cause.verdict for outcome in outcomes)
    print(f"{cause.title}: {right} of {len(outcomes)}", file=sys.stderr)
    return outcomes, misfires


def score_verdicts(options: argparse.Namespace, causes: list[Cause]) -> bool:
    with ExitStack() as stack:
        try:
            blames = stack.enter_context(runqslower.watching())
        except Skip as reason:
            print(reason, file=sys.stderr)
            blames = {}
        results = [(cause, *run_cause(options, cause)) for cause in causes]
    print_heading("Planted", "`check`: right verdict", "right culprit", "Drawn again",
                  "`runqslower -P` names")
    passed = True
    for cause, outcomes, misfires in results:
        right = sum(outcome.verdict == cause.verdict for outcome in outcomes)
        culprits = sum(outcome.names_the_culprit for outcome in outcomes)
        named = Counter(runqslower.named(blames, outcome.truth) for outcome in outcomes if blames)
        theirs = ", ".join(f"{who} {runs}" for who, runs in named.most_common()) or "not run"
        print_row(cause.title, f"{right} of {len(outcomes)}", culprits if cause.verdict else "",
                  misfires, theirs)
        passed &= right >= len(outcomes) * (LEAST_RIGHT_SHARE if cause.verdict else 1)
    return passed


def find_cure(options: argparse.Namespace, plant: Plant) -> Cure:
    for draw in range(MOST_DRAWS):
        with stage_for(options, plant.__name__, draw) as stage:
            if cure := try_remedy(stage, plant, options.seconds):
                return cure
    raise Failure(f"{plant.__name__}: the victim never suffered")


def score_remedies(options: argparse.Namespace) -> bool:
    print_heading("Planted", "Suggested command", "Waiting, ms a second", "p99, ms")
    passed = True
    for title, plant in REMEDIES.items():
        cure = find_cure(options, plant)
        before_ms, after_ms, before_p99_ms, after_p99_ms = (
            (cure.change[f"{side}_{field}_ns"] or 0) / 1e6
            for field in ("per_second", "p99") for side in ("before", "after"))
        command = re.sub(r"/sys/fs/cgroup/.*/", ".../", cure.command)
        print_row(title, f"`{command}`", f"{before_ms:.0f} to {after_ms:.0f}",
                  f"{before_p99_ms:.1f} to {after_p99_ms:.1f}")
        # A busy victim still shares its CPU with a demoted culprit, but in short turns.
        passed &= (after_ms <= before_ms * (1 - LEAST_CUT)
                   or (after_p99_ms <= before_p99_ms * (1 - LEAST_CUT) and after_ms <= before_ms))
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.accuracy", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--runs", type=int, default=20, help="for each cause")
    parser.add_argument("--seconds", type=float, default=1, help="of each run")
    parser.add_argument("--recorded", action="store_true",
                        help="judge windows of one recording, which is far quicker in an emulator")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--outrank", action="store_true", help="outweigh the machine's other load")
    parser.add_argument("only", nargs="*", help="causes by part of their name, or 'remedies'")
    options = parser.parse_args()
    parts = options.only or [""]
    causes = [cause for cause in CAUSES if any(part in cause.title for part in parts)]
    remedies = not options.only or "remedies" in options.only
    if not causes and not remedies:
        parser.error("no cause has such a name")
    try:
        require_root()
        if len(CPUS) < 2 or len(CPUS) != os.cpu_count():
            raise Skip("it needs the whole of a machine with two CPUs or more")
        print(f"Linux {platform.release()}, {len(CPUS)} CPUs, cgroup v{1 if CGROUP_V1 else 2}, "
              f"seed {options.seed}:", flush=True)
        passed = not causes or score_verdicts(options, causes)
        passed &= not remedies or score_remedies(options)
    except (Skip, Failure) as problem:
        print(f"accuracy: {problem}", file=sys.stderr)
        return 1
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
