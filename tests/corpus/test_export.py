"""A Perfetto export of a real trace, read back, gives the same waits."""

from harness import CORPUS, Case, json_rows, needs_corpus, run

FIELDS = ("tid", "comm", "cpu", "kind", "start_ns", "end_ns", "delay_ns", "prev_tid", "waker_tid",
          "waker_context")
NOT_TRACES = (".md", ".tsv", ".json")


def waits(path):
    """None if the file is no trace with scheduler events."""
    done = run("waits", "--open", "--format", "json", path, status=None)
    return None if done.returncode else json_rows(done.stdout)


@needs_corpus
class ReadBack(Case):
    def test_the_waits_stay_the_same(self):
        copy = self.scratch() / "copy.pftrace"
        paths = [path for path in sorted(CORPUS.rglob("*"))
                 if path.is_file() and path.suffix not in NOT_TRACES]
        compared = 0
        for path in paths:
            wanted = waits(path)
            if wanted is None:
                continue
            compared += 1
            with self.subTest(path=path):
                run("export", path, "-o", copy)
                got = waits(copy)
                wanted, got = ({tuple(row[name] for name in FIELDS) for row in rows}
                               for rows in (wanted, got))
                self.assertTrue(wanted == got, (len(wanted), len(wanted - got), len(got - wanted),
                                                list(wanted - got)[:2], list(got - wanted)[:2]))
        self.assertGreater(compared, 80)
