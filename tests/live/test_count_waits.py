"""Count mode measures planted waits, whose bounds the workload reads from the clock itself."""

import re
import subprocess

from harness import BINARY, TOOLS, json_rows, needs_root, run
from live.counting import MS, CountCase


@needs_root
class PlantedWaits(CountCase):
    def test_instances_at_once_each_see_every_planted_wait(self):
        plant, ids = self.hold_plant()
        probes = [self.launch("slower", "-p", ids["pid"]),
                  self.launch("slower", "-p", ids["pid"], "--from", "wakeup"),
                  self.launch("hist", "--tid", ids["victim"])]
        for probe in probes:
            probe.ready()
        truth = self.release(plant)
        waits, from_wakeup, [histogram] = (probe.stop() for probe in probes)

        planted = self.assert_planted(waits, truth)
        for wait in planted:
            self.assertGreater(wait["delay_ns"], 30 * MS)
            self.assertEqual(
                [wait[field] for field in ("tid", "pid", "cpu", "kind", "prev_tid", "prev_comm",
                                           "waker_tid", "waker_context")],
                [ids["victim"], ids["pid"], ids["cpu"], "wakeup", ids["decoy"], "decoy",
                 ids["waker"], "task"])
        ends = [wait["end_ns"] for wait in waits]
        self.assertEqual(ends, sorted(ends))

        later = [wait for wait in from_wakeup if wait["tid"] == ids["victim"]]
        for wait, bounds in zip(later, truth):
            self.assertGreater(wait["start_ns"], bounds["earliest_start_ns"])
            self.assertTrue(bounds["earliest_end_ns"] <= wait["end_ns"] <= bounds["latest_end_ns"])
            self.assertEqual(wait["waker_tid"], ids["waker"])
        self.assertGreaterEqual(len(later), len(truth))

        # The victim may also wait as the process exits, for however long.
        shortest = [bounds["earliest_end_ns"] - bounds["latest_start_ns"] for bounds in truth]
        self.assertGreaterEqual(histogram["max_ns"], max(shortest))
        self.assertGreaterEqual(histogram["total_ns"], sum(shortest))
        self.assertGreaterEqual(histogram["count"], len(truth))
        others = [wait["delay_ns"] * 2 for wait in waits
                  if wait["tid"] == ids["victim"] and wait not in planted]
        self.assertLessEqual(histogram["max_ns"],
                             max(others + [bounds["delay_ns"] for bounds in truth]))

    def test_slower_prints_the_wait_and_the_previous_task(self):
        text = run("slower", "-P", "--", TOOLS / "plant", "-n", "1").stdout
        ids, bounds = json_rows("\n".join(re.findall(r"(?m)^\{.*", text)))
        line = re.search(rf"(?m)^\d\d:\d\d:\d\d victim +{ids['victim']} +(\d+) decoy +{ids['decoy']}\b",
                         text)
        self.assertTrue(line, text)
        self.assertGreaterEqual(int(line[1]) * 1000 + 999,
                                bounds["earliest_end_ns"] - bounds["latest_start_ns"])
        self.assertLessEqual(int(line[1]) * 1000, bounds["delay_ns"])

    def test_a_preempted_thread_waits_and_a_timer_is_no_waker(self):
        plant, ids = self.hold_plant()
        spinner = self.spawn("taskset", "-c", ids["cpu"], "sh", "-c", "read -r line; while :; do :; done",
                             stdin=subprocess.PIPE)
        probe = self.probe("slower", "0", "--tid", f"{spinner.pid},{ids['waker']}")
        spinner.stdin.close()
        self.release(plant)
        spinner.kill()
        waits = probe.stop()
        self.assertIn("preempt", [wait["kind"] for wait in waits if wait["tid"] == spinner.pid])
        # A real-time thread's timer fires in a hard interrupt, even on PREEMPT_RT.
        self.assertIn(("hardirq", None), [(wait["waker_context"], wait["waker_tid"])
                                          for wait in waits if wait["tid"] == ids["waker"]])

    def test_links_stand_in_for_the_bcc_tools(self):
        folder = self.scratch()
        for name in "runqlat", "runqslower":
            (folder / name).symlink_to(BINARY)
        histograms = run("0.1", "2", program=folder / "runqlat").stdout
        self.assertTrue(histograms.startswith("Tracing run queue latency... Hit Ctrl-C to end.\n"))
        self.assertEqual(len(re.findall(r"usecs +: count +distribution\n +0 -> 1 ", histograms)), 2)
        slow = run("-P", "20000", "--", TOOLS / "plant", "-n", "1", program=folder / "runqslower")
        self.assertIn("Tracing run queue latency higher than 20000 us\n", slow.stdout)
        self.assertRegex(slow.stdout, r"\d\d:\d\d:\d\d victim +\d+ +\d{5,} decoy +\d+")
