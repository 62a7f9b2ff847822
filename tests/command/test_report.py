"""The HTML report: its data, its file, and the page in a browser."""

import json
import lzma
import os
import re
import resource
import signal
import subprocess
import unittest

import two_cpus
from browser import CHROMIUM, Browser
from harness import BINARY, FIXTURES, TOOLS, Case, json_rows, rows, run
from two_cpus import IDLE, switch, trace, wake

MS = 1_000_000
VICTIM = ("victim", 10, 10, 120)
HOG = ("hog", 20, 20, 49)
DECOY = ("decoy", 30, 30, 59)
SHY = ("shy", 40, 40, 120)
CRUNCH = ("crunch", 50, 50, 120)


def incident(victim=VICTIM, hog=HOG):
    """100 ms. On CPU 0 the victim waits from 10 to 40 ms; on CPU 1, shy from 70 to 90 ms."""
    return trace(
        switch(0, 0, IDLE, "R", hog),
        switch(0, 1, IDLE, "R", CRUNCH),
        wake(10_000, 0, hog, victim, 0),
        switch(37_000, 0, hog, "S", DECOY),
        switch(40_000, 0, DECOY, "S", victim),
        switch(50_000, 0, victim, "S", IDLE),
        wake(70_000, 1, CRUNCH, SHY, 1),
        switch(90_000, 1, CRUNCH, "S", SHY),
        switch(100_000, 1, SHY, "S", IDLE),
    )


def blocks_of(page):
    found = re.findall(r'<script type="application/jsonl" id="data-(.*?)">(.*?)</script>', page,
                       re.DOTALL)
    return {name: json_rows(text) for name, text in found}


def report(stdin, *options):
    return blocks_of(run("report", "-o", "-", *options, "-", stdin=stdin).stdout)


def numbers(text):
    return [int(word) for word in text.split()]


def slices_of(blocks):
    """(cpu, start_ns, end_ns, thread), in order."""
    names, slices = ["idle"], []
    for close_up in blocks["close-ups"]:
        names += [new["name"] for new in close_up["new_names"]]
        end, packed = close_up["start_ns"], iter(numbers(close_up["slices"]))
        for gap, length, name in zip(packed, packed, packed):
            end += gap + length
            slices.append((close_up["cpu"], end - length, end, names[name]))
    return sorted(slices)


def causes_of(wait):
    return [(share["name"], share["ns"]) for share in wait["shares"]]


class Data(Case):
    def test_waits_culprits_and_slices(self):
        blocks = report(incident())
        self.assertEqual([(wait["name"], wait["start_ns"], causes_of(wait))
                          for wait in blocks["waits"]],
                         [("victim[10]", 10 * MS, [("hog[20]", 27 * MS), ("decoy[30]", 3 * MS)]),
                          ("shy[40]", 70 * MS, [("crunch[50]", 20 * MS)])])
        self.assertEqual([(row["name"], row["ns"]) for row in blocks["culprits"]],
                         [("hog[20]", 27 * MS), ("crunch[50]", 20 * MS), ("decoy[30]", 3 * MS)])
        self.assertEqual(slices_of(blocks), [
            (0, 0, 37 * MS, "hog[20]"), (0, 37 * MS, 40 * MS, "decoy[30]"),
            (0, 40 * MS, 50 * MS, "victim[10]"), (0, 50 * MS, 100 * MS, "idle"),
            (1, 0, 90 * MS, "crunch[50]"), (1, 90 * MS, 100 * MS, "shy[40]")])
        self.assertTrue(blocks["end"][0]["every_slice"])

    def test_heat_and_load(self):
        blocks = report(incident())
        column_ns = blocks["summary"][0]["column_ns"]
        # Row 15 runs from 16,384 to 32,768 us.
        self.assertEqual([(at, row, count) for at, column in enumerate(blocks["heat"])
                          for row, count in enumerate(numbers(column["counts"])) if count],
                         [(40 * MS // column_ns, 15, 1), (90 * MS // column_ns, 15, 1)])
        first, second = (numbers(cpu["busy_percent"]) for cpu in blocks["load"])
        self.assertEqual(set(first[:50 * MS // column_ns] + second), {100})
        self.assertEqual(set(first[50 * MS // column_ns + 1:]), {0})

    def test_filters_choose_victims_and_the_window(self):
        blocks = report(incident(), "--comm", "shy", "--time", "+0.06,")
        self.assertEqual(blocks["summary"][0]["filters"], " --comm shy")
        self.assertEqual([wait["start_ns"] for wait in blocks["waits"]], [10 * MS])
        self.assertEqual(slices_of(blocks), [(0, 0, 40 * MS, "idle"), (1, 0, 30 * MS, "crunch[50]"),
                                             (1, 30 * MS, 40 * MS, "shy[40]")])

    def test_a_long_trace_keeps_its_totals_and_the_detail_of_its_worst_wait(self):
        path = self.scratch() / "long.swy"
        with path.open("wb") as file:
            subprocess.run([TOOLS / "simulate", "swy", "--switches", "500000", "--cpus", "4",
                            "--threads", "100", "--sleep", "6ms"], stdout=file, check=True)
        page = run("report", "-o", "-", "--slow", "100us", path).stdout
        blocks = blocks_of(page)
        self.assertLess(len(page), 10_000_000)
        self.assertFalse(blocks["end"][0]["every_slice"])

        heat = [numbers(column["counts"]) for column in blocks["heat"]]
        counts = numbers(blocks["histograms"][0]["counts"])
        self.assertEqual([sum(column[row] for column in heat if row < len(column))
                          for row in range(len(counts))], counts)
        longest = sorted(blocks["waits"], key=lambda wait: -wait["delay_ns"])[:5]
        explained = rows("explain", "--count", "5", path)
        self.assertEqual([(wait["delay_ns"], wait["shares"][0]["ns"]) for wait in longest],
                         [(wait["delay_ns"], wait["causes"][0]["ns"]) for wait in explained])
        start, end = longest[0]["start_ns"], longest[0]["start_ns"] + longest[0]["delay_ns"]
        self.assertEqual(sum(max(min(end, to) - max(start, since), 0)
                             for _, since, to, _ in slices_of(blocks)), 4 * (end - start))


class File(Case):
    def test_it_is_private_and_whole_or_absent(self):
        folder = self.scratch()
        page = folder / "page.html"
        self.assertIn("victim[10]", run("report", "-o", page, "-", stdin=incident()).stderr)
        self.assertEqual(page.stat().st_mode & 0o777, 0o600)
        before = page.read_bytes()

        def fill_the_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.assertIn("cannot write", run("report", "-o", page, "-", stdin=two_cpus.TRACE, status=1,
                                          preexec_fn=fill_the_disk).stderr)
        run("report", "-o", page, "-", stdin=b"not a trace\n", status=1)
        self.assertEqual(page.read_bytes(), before)
        self.assertEqual(os.listdir(folder), ["page.html"])

    def test_refusals(self):
        path = self.scratch() / "trace.txt"
        path.write_bytes(incident())
        self.assertIn("-o", run("report", path, status=2).stderr)
        self.assertIn("being read", run("report", "-o", path, path, status=1).stderr)
        self.assertEqual(path.read_bytes(), incident())
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.assertEqual(subprocess.run([BINARY, "report", "-o", "-", path], stdout=theirs,
                                        stderr=subprocess.DEVNULL, check=False).returncode, 2)


@unittest.skipUnless(CHROMIUM, "needs chromium")
class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, stdin, *options, **window):
        self.path = self.scratch() / "page.html"
        run("report", "-o", self.path, *options, "-", stdin=stdin)
        self.browser.open(self.path, **window)

    def assert_quiet(self):
        self.assertEqual(self.browser.complaints(), [])
        requests = self.browser.reported("Network.requestWillBeSent")
        self.assertEqual([request["request"]["url"] for request in requests
                          if not request["request"]["url"].startswith("data:")],
                         [self.path.as_uri()])

    def assert_view(self, length, start):
        self.assertRegex(self.browser.texts("#range")[0], f"^{length} shown, from {start}")

    def test_clicking_zooming_and_keys(self):
        browser, lanes = self.browser, "#timeline .u-over"
        self.open(incident())
        self.assertIn("behind hog[20]", browser.texts("#verdict h2")[0])
        self.assertEqual(browser.texts("#verdict dt"), ["Evidence", "Try", "Trust"])
        self.assertEqual(browser.texts("#wait td.number"), ["27.0 ms", "90%", "3.00 ms", "10%"])

        browser.click("#zoom-all")
        self.assert_view("100 ms", "100.000000")
        browser.click(lanes, across=0.8, down=0.85)
        self.assertEqual(browser.texts("#wait h3"), ["shy[40] waited 20.0 ms on CPU 1"])
        self.assertEqual(browser.texts("#wait td")[:3], ["crunch[50]", "20.0 ms", "100%"])
        browser.drag(browser.point(lanes, across=0.605), browser.point(lanes, across=0.855))
        self.assert_view(r"2(4\.\d|5\.\d) ms", "100.060")

        for key, view in (("0", ("100 ms", "100.000000")), ("+", ("50.0 ms", "100.025000")),
                          ("ArrowRight", ("50.0 ms", "100.037500"))):
            browser.press(key)
            self.assert_view(*view)
        browser.press("p")
        self.assertEqual(browser.texts("#wait h3"), ["victim[10] waited 30.0 ms on CPU 0"])
        browser.click("#victims tr:nth-child(2) .number button")
        self.assert_view("40.0 ms", "100.060000")
        self.assert_quiet()

    def test_names_stay_text_in_a_narrow_dark_window(self):
        victim, hog = "</script><b>x", "<img src=x>&lt;"
        self.open(incident((victim, *VICTIM[1:]), (hog, *HOG[1:])), width=400, scheme="dark")
        self.assertEqual(self.browser.texts("#wait h3"), [f"{victim}[10] waited 30.0 ms on CPU 0"])
        self.assertEqual(self.browser.texts("#culprits td")[0], f"{hog}[20]")
        self.assertEqual(self.browser.texts("b, img"), [])
        self.assertNotIn("<", re.search("<noscript>.*?<pre>(.*?)</pre>", self.path.read_text(),
                                        re.DOTALL)[1])
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 400)
        self.assert_quiet()

    def test_recorded_names_stay_text(self):
        recording = lzma.decompress((FIXTURES / "perfetto" / "names-plain.pftrace.xz").read_bytes())
        self.open(recording, "--slow", "1ns")
        self.browser.click("#victims > div > button")
        # One name ends in half a character, which the page spells out.
        self.assertEqual(self.browser.texts("#victims td:first-child"),
                         [f"{row['comm']}[{row['tid']}]".replace("\ufffd", r"\xc3")
                          for row in rows("check", "--slow", "1ns", "-", stdin=recording)])
        self.assert_quiet()

    def test_the_policy_blocks_requests_and_added_scripts(self):
        self.open(incident())
        image = self.path.with_name("image.svg")
        image.write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
        self.path.write_text(self.path.read_text().replace(
            "</body>", '<script>window.ran = true</script><img src="image.svg"></body>'))
        self.browser.open(self.path)
        self.assertEqual(self.browser.evaluate("[!!window.ran, document.images[0].naturalWidth]"),
                         [False, 0])
        self.assertIn("image.svg", json.dumps(self.browser.complaints()))
