"""Converting a real trace to .swy changes no answer."""

from harness import CORPUS, Case, needs_corpus, run

PATTERNS = "*/perf*.data", "*/trace*.dat", "*/*.pftrace", "*/tracefs*.txt"
QUESTIONS = [
    ["waits", "--open", "--format", "json"],
    ["waits", "--from", "wakeup", "--time", "+0.3,+0.5", "--format", "json"],
    ["slices", "--time", "+0.4,+0.5", "--format", "json"],
    ["timehist", "-wM", "--time", "+0.4,+0.5"],
    ["timehist", "--idle-hist", "--summary"],
]


@needs_corpus
class Conversion(Case):
    def test_every_answer_stays_the_same(self):
        folder = self.scratch()
        paths = [path for pattern in PATTERNS for path in sorted((CORPUS / "recorded").glob(pattern))]
        self.assertGreater(len(paths), 30)
        for number, path in enumerate(paths):
            with self.subTest(path=path):
                copy = folder / f"{number}.swy"
                run("record", "-i", path, "-o", copy)
                for question in QUESTIONS:
                    wanted = run(*question, path, status=None)
                    got = run(*question, copy, status=wanted.returncode)
                    self.assertTrue(got.stdout == wanted.stdout, question)
                    if "--time" not in question and not wanted.returncode:
                        self.assertLessEqual(set(wanted.stderr.split("\n")),
                                             set(got.stderr.split("\n")))
