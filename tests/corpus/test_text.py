"""Every text trace in the corpus, against its published counts and its sibling formats."""

import csv
import lzma
import re

from harness import CORPUS, Case, needs_corpus, rows

DIALECTS = {"tracefs": "ftrace-text", "report": "trace-cmd-report", "script": "perf-script"}


def texts(folder):
    return [(path, name) for start, name in DIALECTS.items()
            for path in sorted(folder.glob(start + "*")) if path.suffix != ".tsv"]


def counts(path):
    [info] = rows("info", "-i", path)
    return [info[field] for field in ("format", "switches", "wakings", "wakeups", "truncated")]


def scenario_waits(path, tids):
    waits = sorted((row for row in rows("waits", "-i", path) if row["tid"] in tids),
                   key=lambda row: row["tid"])
    return [(row["tid"], row["kind"], row["cpu"]) for row in waits], [row["delay_ns"] for row in waits]


@needs_corpus
class Texts(Case):
    def test_public_counts(self):
        with open(CORPUS / "public" / "counts.tsv") as table:
            expected = [row for row in csv.DictReader(table, delimiter="\t")
                        if row["format"] in (*DIALECTS.values(), "systrace-html")]
        self.assertEqual(len(expected), 13)
        for row in expected:
            with self.subTest(row["file"]):
                # One of that file's switch lines has lost its second half.
                switches = int(row["switches"]) - row["file"].startswith("8cpu-unsorted")
                self.assertEqual(counts(CORPUS / "public" / row["file"]),
                                 [row["format"], switches, int(row["wakings"]), int(row["wakeups"]), False])

    def test_recorded_counts(self):
        found = [text for folder in (CORPUS / "recorded").glob("*/") for text in texts(folder)]
        self.assertGreater(len(found), 40)
        for path, name in found:
            with self.subTest(str(path)):
                text = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
                matches = [len(re.findall(rb"sched_%s: " % event, text))
                           for event in (b"switch", b"waking", b"wakeup(?:_new)?")]
                self.assertEqual(counts(path), [name, *matches, False])

    def test_dialects_agree_on_one_run(self):
        for run in ("hog-6.12-4cpu-all", "throttle-7.2-8cpu-all", "names-6.1-2cpu-all", "names-7.2-8cpu-all-control"):
            folder = CORPUS / "recorded" / run
            tids = set(map(int, re.findall(r"^thread .*?tid=(\d+)", (folder / "truth.txt").read_text(errors="replace"), re.M)))
            waits, delays_ns = scenario_waits(folder / "tracefs.txt", tids)
            self.assertTrue(waits)
            for path, _ in texts(folder):
                with self.subTest(str(path)):
                    other_waits, other_delays_ns = scenario_waits(path, tids)
                    self.assertEqual(other_waits, waits)
                    # Each recorder stamps its own copy of an event, and a guest may stall between.
                    apart = sum(abs(a - b) > 100_000 for a, b in zip(delays_ns, other_delays_ns))
                    self.assertLessEqual(apart, len(waits) // 100)
