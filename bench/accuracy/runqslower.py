"""What `runqslower -P` says of the same waits."""

import re
import signal
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ..peers import peer
from .plants import Truth

# Its default of 10 ms would hide most waits behind a fair neighbour.
THRESHOLD_US = 1000
LINE = re.compile(r"^\S+ +\S.*? +(\d+) +(\d+) +\S.*? +(\d+) *$", re.MULTILINE)

# By victim, the microseconds of waiting that ended with each previous task.
Blames = dict[int, Counter[int]]


@contextmanager
def watching() -> Iterator[Blames]:
    """The result is filled in on leaving."""
    blames: Blames = defaultdict(Counter)
    command = [*peer("runqslower"), "-P", str(THRESHOLD_US)]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(command, stdout=output) as process:
            try:
                yield blames
            finally:
                process.send_signal(signal.SIGINT)
        output.seek(0)
        for tid, delay_us, previous in LINE.findall(output.read()):
            blames[int(tid)][int(previous)] += int(delay_us)


def named(blames: Blames, truth: Truth) -> str:
    """Who it names for most of the victim's waiting."""
    planted = {culprit.tid for culprit in truth.culprits}
    kinds: Counter[str] = Counter()
    for tid, delay_us in blames[truth.victim.tid].items():
        kind = "a culprit" if tid in planted else "a bystander" if tid else "the idle task"
        kinds[kind] += delay_us
    return kinds.most_common(1)[0][0] if kinds else "nobody"
