"""A Perfetto export of a real trace, read back, gives the same waits."""

import csv
import io
from operator import itemgetter

from harness import CORPUS, Case, needs_corpus, run

FIELDS = ("tid", "comm", "cpu", "kind", "start_ns", "end_ns", "delay_ns", "prev_tid", "waker_tid",
          "waker_context")
NOT_TRACES = (".md", ".tsv", ".json")
# Every format, and each way in which a trace can be awkward: odd names, reused tids, gaps, no
# wakings, no wake events, missing CPUs and interrupts.
RECORDINGS = ("names-7.2-8cpu-all-control", "churn-6.1-2cpu-all", "pingpong-6.1-2cpu-tracecmd-overrun",
              "pingpong-6.1-8cpu-tracefs-overrun", "pingpong-6.12-4cpu-perf-lost",
              "hog-5.10-2cpu-tracecmd-wakeup", "hog-6.1-8cpu-perf6.1-wakeup",
              "crowd-5.10-2cpu-tracecmd-switchonly", "chain-6.1-8cpu-perf-onecpu",
              "chain-6.12-4cpu-perf-irq")


def waits(path):
    """None if the file is no trace with scheduler events."""
    done = run("waits", "--open", "--format", "csv", path, status=None)
    if done.returncode:
        return None
    table = csv.reader(io.StringIO(done.stdout, newline=""))
    return set(map(itemgetter(*map(next(table, FIELDS).index, FIELDS)), table))


@needs_corpus
class ReadBack(Case):
    def test_the_waits_stay_the_same(self):
        copy = self.scratch() / "copy.pftrace"
        paths = [path for name in RECORDINGS for path in sorted((CORPUS / "recorded" / name).iterdir())]
        paths += CORPUS.glob("public/**/android11-arm64-phone.perfetto-trace.xz")
        compared = 0
        for path in paths:
            wanted = None if path.suffix in NOT_TRACES else waits(path)
            if wanted is None:
                continue
            compared += 1
            with self.subTest(path=path):
                run("export", path, "-o", copy)
                got = waits(copy)
                self.assertTrue(wanted == got, (len(wanted), len(wanted - got), len(got - wanted),
                                                list(wanted - got)[:2], list(got - wanted)[:2]))
        self.assertGreater(compared, len(RECORDINGS) + 4)
