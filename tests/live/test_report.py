"""A report of this machine."""

from harness import Case, needs_root, run


@needs_root
class LiveReport(Case):
    def test_it_shows_the_program_that_it_ran(self):
        page = self.scratch() / "live.html"
        run("report", "-o", page, "--", "sleep", "0.05")
        self.assertRegex(page.read_text(), r'id="data-waits">[^<]*"name":"sleep\[\d+\]"')
        self.assertIn('"format":"live"', page.read_text())
