"""What the tests of count mode share: a probe in the background, and workloads held at a gate."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import BINARY, TOOLS, Case, json_rows

IN_GUEST = "SCHEDWHY_GUEST" in os.environ
MS = 1_000_000
OUTSIDE_ID_BASE = 10_000_000


def hooks_of(pid):
    """The ids of the BPF programs that a process has attached."""
    found = set()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for path in Path(f"/proc/{pid}/fdinfo").iterdir():
            text = path.read_text()
            if "link_type" in text:
                found.update(re.findall(r"prog_id:\s*(\d+)", text))
    return found


class Probe:
    """A running schedwhy. It is counting once `ready` has returned."""

    def __init__(self, process, output):
        self.process, self.output = process, output
        self.notes = ""

    def ready(self):
        first = self.process.stderr.readline()
        if "Ctrl-C" not in first:
            raise AssertionError(f"the probe did not start: {first}{self.process.stderr.read()}")
        return self

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        self.notes = self.process.stderr.read()
        if self.process.wait() != 0:
            raise AssertionError(f"the probe exited {self.process.returncode}: {self.notes}")

    def stop(self):
        self.interrupt()
        return json_rows(self.output.read_text())

    def stop_and_count(self):
        self.interrupt()
        return self.output.read_bytes().count(b"\n")


def noted(pattern, notes):
    found = re.search(pattern, notes)
    return int(found[1].replace(",", "")) if found else 0


def dropped_waits(notes):
    return noted(r"dropped ([\d,]+) ", notes)


def lost_events(notes):
    return noted(r"([\d,]+) events? w\w+ lost", notes)


class CountCase(Case):
    def spawn(self, *command, **options):
        process = subprocess.Popen(list(map(str, command)), text=True, start_new_session=True,
                                   **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    def launch(self, *arguments, under=()):
        output = self.scratch() / "rows"
        with output.open("w") as file:
            return Probe(self.spawn(*under, BINARY, *arguments, "--format", "json", stdout=file,
                                    stderr=subprocess.PIPE), output)

    def probe(self, *arguments, under=()):
        return self.launch(*arguments, under=under).ready()

    def hold_plant(self, rounds=3, under=()):
        """A plant that waits at its gate, and its ids."""
        plant = self.spawn(*under, TOOLS / "plant", "-w", "-n", rounds, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
        return plant, json.loads(plant.stdout.readline())

    def release(self, plant):
        """Lets it play, and returns the truth about each round."""
        truth = json_rows(plant.communicate("")[0])
        self.assertEqual(plant.returncode, 0)
        return truth

    def assert_planted(self, waits, truth):
        """`waits` holds each planted wait exactly once. Returns those."""
        found = []
        for bounds in truth:
            matching = [wait for wait in waits if wait["comm"] == "victim"
                        and bounds["earliest_start_ns"] <= wait["start_ns"] <= bounds["latest_start_ns"]
                        and bounds["earliest_end_ns"] <= wait["end_ns"] <= bounds["latest_end_ns"]]
            self.assertEqual(len(matching), 1, f"{bounds} in {waits}")
            found += matching
        self.assertTrue(found)
        return found
