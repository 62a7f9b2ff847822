"""Helpers for tests of stream mode, which they see through the live_events tool."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import TOOLS, Case, json_rows

LIVE_EVENTS = TOOLS / "live_events"
CGROUP_V1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
CGROUP_ROOT = Path("/sys/fs/cgroup/cpu" if CGROUP_V1 else "/sys/fs/cgroup")
CPUS = sorted(os.sched_getaffinity(0))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("waited a minute in vain")
        time.sleep(0.005)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def stop(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(process.pid) == "T")


class Events(list):
    def of(self, kind, **fields):
        return [event for event in self if event["type"] == kind
                and all(event[name] == value for name, value in fields.items())]

    @property
    def facts(self):
        return self[-1]


class Recorder:
    """Runs a program that takes `-- COMMAND`, from when it is attached until finish()."""

    def __init__(self, case, *command):
        self.output = case.scratch() / "output"
        with self.output.open("w") as output:
            # The command tells when the probe is attached, and ends with its input.
            self.process = case.start(*command, "--", "sh", "-c", "echo attached >&2; read _; true",
                                      stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE)
        said = ""
        while not said.endswith("attached\n"):
            line = self.process.stderr.readline()
            case.assertTrue(line, said)
            said += line

    def finish(self):
        _, complaints = self.process.communicate(timeout=120)
        if self.process.returncode:
            raise AssertionError(complaints)
        return Events(json_rows(self.output.read_text()))


class Cgroup:
    def __init__(self, case, name, parent=None):
        above = parent.folder if parent else CGROUP_ROOT
        if not CGROUP_V1:
            (above / "cgroup.subtree_control").write_text("+cpu")
        self.folder = above / f"schedwhy-test-{os.getpid()}-{name}"
        self.folder.mkdir()
        case.addCleanup(self.remove)
        self.id = self.folder.stat().st_ino
        self.path = "/" + str(self.folder.relative_to(CGROUP_ROOT))

    def remove(self):
        if self.folder.exists():
            wait_until(lambda: not (self.folder / "cgroup.procs").read_text())
            self.folder.rmdir()

    def add(self, process):
        (self.folder / "cgroup.procs").write_text(str(process.pid))

    def limit(self, quota_us, period_us):
        """A quota of None lifts the limit."""
        if CGROUP_V1:
            (self.folder / "cpu.cfs_period_us").write_text(str(period_us))
            (self.folder / "cpu.cfs_quota_us").write_text(str(quota_us or -1))
        else:
            (self.folder / "cpu.max").write_text(f"{quota_us or 'max'} {period_us}")

    def weigh(self, weight):
        (self.folder / ("cpu.shares" if CGROUP_V1 else "cpu.weight")).write_text(str(weight))

    def stat(self):
        lines = (self.folder / "cpu.stat").read_text().splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}

    def throttled_ns(self):
        stat = self.stat()
        return stat["throttled_time"] if CGROUP_V1 else stat["throttled_usec"] * 1000


class StreamCase(Case):
    def start(self, *command, **options):
        process = subprocess.Popen(list(map(str, command)), text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def listen(self, *options):
        return Recorder(self, LIVE_EVENTS, *options)

    def act(self, *words, **options):
        """Starts the actor tool, which waits for cue()."""
        actor = self.start(TOOLS / "actor", *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           **options)
        actor.stdout.readline()
        return actor

    def cue(self, actor):
        actor.stdin.write("\n")
        actor.stdin.flush()

    def answer(self, actor):
        return json.loads(actor.stdout.readline())

    def turn(self, actor):
        wait_until(lambda: state_of(actor.pid) == "S")
        self.cue(actor)
        return self.answer(actor)

    def starve(self, victim, hog):
        """Wakes an `echo` actor behind a `spin` one. Returns a time just before that."""
        # The victim cannot even die before the hog has.
        self.addCleanup(hog.kill)
        self.addCleanup(os.sched_setaffinity, 0, CPUS)
        os.sched_setaffinity(0, CPUS[:-1])
        for actor, priority in (hog, 2), (victim, 1):
            os.sched_setaffinity(actor.pid, {CPUS[-1]})
            wait_until(lambda: state_of(actor.pid) == "S")
            os.sched_setscheduler(actor.pid, os.SCHED_FIFO, os.sched_param(priority))
        self.cue(hog)
        woken_ns = time.monotonic_ns()
        self.cue(victim)
        return woken_ns

    def assert_in_order(self, events):
        times = [event["time_ns"] for event in events[:-1]]
        self.assertEqual(times, sorted(times))
