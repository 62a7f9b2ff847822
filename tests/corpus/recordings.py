"""The recorded scenarios: their traces in every format, and their ground truth."""

from collections import defaultdict
from functools import cache

from harness import CORPUS, rows

RECORDED = CORPUS / "recorded"
TRACE_NAMES = ("perf.data", "trace.", "tracefs", "script", "report")


def runs(pattern="*"):
    found = sorted(path for path in RECORDED.glob(pattern) if path.is_dir())
    assert found, f"no recording is named {pattern}"
    return found


def traces(run):
    return sorted(path for path in run.iterdir()
                  if path.name.startswith(TRACE_NAMES) and path.suffix != ".tsv")


@cache
def truth(run):
    """The lines of the scenario's log, by their first word."""
    lines = defaultdict(list)
    for line in (run / "truth.txt").read_text().splitlines():
        kind, *words = line.split(" ")
        pairs = (word.split("=", 1) for word in words)
        lines[kind].append({key: int(text) if text.isdigit() else text for key, text in pairs})
    return lines


def rows_by_tid(command, trace):
    found = defaultdict(list)
    for row in rows(command, "-i", trace):
        found[row["tid"]].append(row)
    return found
