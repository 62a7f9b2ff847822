"""Real perf.data and trace.dat files, against what perf and trace-cmd found in them."""

import csv
import lzma
import re

from harness import CORPUS, Case, needs_corpus, rows, run
from kernel_traces import list_events

RECORDED = CORPUS / "recorded"
KINDS = {"switch": "switch", "waking": "waking", "wakeup": "wakeup", "wakeup_new": "new",
         "migrate_task": "migrate"}
PRINTED = re.compile(r"\[(\d{3})\] +(?:\S+ +)?(\d+)\.(\d{9}): +(?:sched:)?sched_(%s): " %
                     "|".join(KINDS))
NO_PAYLOAD = "android-arm64-simpleperf-no-payload.perf.data.xz"


def only(folder, pattern):
    found, = (path for path in folder.glob(pattern) if path.suffix != ".tsv")
    return found


def printed_events(path):
    data = path.read_bytes()
    text = (lzma.decompress(data) if path.suffix == ".xz" else data).decode("latin-1")
    return [(int(seconds + fraction), int(cpu), KINDS[kind])
            for cpu, seconds, fraction, kind in PRINTED.findall(text)]


@needs_corpus
class KernelFormats(Case):
    def test_public_counts(self):
        with open(CORPUS / "public" / "counts.tsv", encoding="utf-8") as table:
            expected = [row for row in csv.DictReader(table, delimiter="\t")
                        if row["format"] in ("perf.data", "trace.dat") and row["file"] != NO_PAYLOAD]
        self.assertGreaterEqual(len(expected), 7)
        for row in expected:
            with self.subTest(row["file"]):
                info, = rows("info", CORPUS / "public" / row["file"], status=None)
                for field in ("format", "switches", "wakings", "wakeups"):
                    self.assertEqual(str(info[field]), row[field])
                self.assertFalse(info["truncated"])

    def test_samples_without_payloads_are_refused(self):
        self.assertIn("no payload", run("info", CORPUS / "public" / NO_PAYLOAD, status=1).stderr)

    def test_each_event_s_time_and_cpu(self):
        pairs = [(text, only(text.parent, trace))
                 for printed, trace in (("script-ns", "perf.data*"), ("report-t-N", "trace.dat*"))
                 for text in RECORDED.glob(f"*/{printed}.txt*") if text.suffix != ".tsv"]
        self.assertGreaterEqual(len(pairs), 13)
        for text, trace in pairs:
            with self.subTest(str(text)):
                ours = [(int(time_ns), int(cpu), kind)
                        for time_ns, cpu, kind, *_ in map(str.split, list_events(trace))
                        if kind != "lost"]
                self.assertEqual(ours, sorted(ours, key=lambda event: event[0]))
                self.assertEqual(sorted(ours), sorted(printed_events(text)))

    def test_losses(self):
        # The first is the sum of the file's LOST records; the second is in the corpus's README.
        for trace, count in (("pingpong-6.12-4cpu-perf-lost/perf.data.xz", 1772 + 1740 + 260),
                             ("pingpong-6.1-2cpu-tracecmd-overrun/trace.dat", 4500 + 12300)):
            self.assertEqual(rows("info", RECORDED / trace)[0]["lost_events"], count)

    def test_only_one_recording_lacks_cpus_and_none_is_damaged(self):
        for trace in (*RECORDED.glob("*/perf.data*"), *RECORDED.glob("*/trace.dat*")):
            with self.subTest(str(trace)):
                info, = rows("info", trace)
                self.assertEqual(info["all_cpus_recorded"], "onecpu" not in trace.parent.name)
                self.assertFalse(info["truncated"])
