"""The processes and cgroups of one run, which are gone when it ends."""

import json
import os
import random
import string
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..process import Failure, output_of

CPUS = sorted(os.sched_getaffinity(0))
CGROUP_V1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
CGROUP_ROOT = Path("/sys/fs/cgroup/cpu" if CGROUP_V1 else "/sys/fs/cgroup")
# The strongest nice value weighs 87 times the usual.
HIGH_NICE, HIGH_TIMES = -20, 87

Row = dict[str, Any]


@dataclass(eq=False)
class Thread:
    name: str
    run_us: int
    sleep_us: int = 0
    priority: int = 0
    cpu: int = -1
    tid: int = 0
    pid: int = 0

    def queued_s(self) -> float:
        """The kernel's own total."""
        return int(Path(f"/proc/{self.pid}/task/{self.tid}/schedstat").read_text().split()[1]) / 1e9


@dataclass(frozen=True)
class Cgroup:
    folder: Path

    @property
    def path(self) -> str:
        return f"/{self.folder.relative_to(CGROUP_ROOT)}"

    def limit(self, cpus: float, period_us: int) -> None:
        quota_us = int(cpus * period_us)
        if CGROUP_V1:
            (self.folder / "cpu.cfs_period_us").write_text(str(period_us))
            (self.folder / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (self.folder / "cpu.max").write_text(f"{quota_us} {period_us}")

    def weigh_up(self, times: int) -> None:
        file, most = ("cpu.shares", 262144) if CGROUP_V1 else ("cpu.weight", 10000)
        weight = int((self.folder / file).read_text())
        (self.folder / file).write_text(str(min(weight * times, most)))

    def remove(self) -> None:
        for _ in range(3000):
            try:
                self.folder.rmdir()
                return
            except OSError:
                time.sleep(0.01)
        raise Failure(f"cannot remove {self.folder}")


def autogroups_apply() -> bool:
    """They do only at the root of the cpu controller's hierarchy."""
    switch = Path("/proc/sys/kernel/sched_autogroup_enabled")
    return (switch.exists() and switch.read_text() == "1\n"
            and str(os.getpid()) in (CGROUP_ROOT / "cgroup.procs").read_text().split())


class Stage(ExitStack):
    """With `outrank`, what it starts outweighs the rest of the machine, whose load then fades."""

    def __init__(self, build: Path, chance: random.Random, outrank: bool = False) -> None:
        super().__init__()
        self.build, self.chance, self.outrank = build, chance, outrank
        self.cgroups = self.enter_context(ExitStack())

    def name(self) -> str:
        return "".join(self.chance.choices(string.ascii_lowercase, k=self.chance.randint(6, 12)))

    def scratch(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="schedwhy-")))

    def cgroup(self, parent: Cgroup | None = None, controlled: bool = True) -> Cgroup:
        """On v2, a child that is not `controlled` has no cpu controller."""
        above = parent.folder if parent else CGROUP_ROOT
        if controlled and not CGROUP_V1:
            (above / "cgroup.subtree_control").write_text("+cpu")
        group = Cgroup(above / (self.name() if parent else f"schedwhy-{self.name()}"))
        group.folder.mkdir()
        self.cgroups.callback(group.remove)
        if self.outrank and not parent:
            group.weigh_up(HIGH_TIMES)
        return group

    def ranked(self, *command: str | Path) -> list[str | Path]:
        """Gives the command a session of its own, and so an autogroup."""
        if not (self.outrank and autogroups_apply()):
            return ["setsid", *command]
        script = f'echo {HIGH_NICE} >/proc/self/autogroup && exec "$@"'
        return ["setsid", "sh", "-c", script, "sh", *command]

    def session(self, *processes: list[Thread], cgroup: Cgroup | None = None) -> None:
        """Starts processes that share a session, and fills in their threads' ids."""
        words = [str(cgroup.folder / "cgroup.procs")] if cgroup else []
        start = list(words)
        threads: dict[int, Thread] = {}
        for process in processes:
            if threads:
                words += ["+", *start]
            for thread in process:
                words.append(f"{thread.name},{thread.run_us},{thread.sleep_us},"
                             f"{thread.priority},{thread.cpu}")
                threads[len(words)] = thread
        load = self.enter_context(subprocess.Popen(
            self.ranked(self.build / "tests" / "load", *words), stdout=subprocess.PIPE, text=True))
        assert load.stdout
        # The pipe stays open until the last of its children has gone too.
        self.callback(load.stdout.read)
        self.callback(load.kill)
        for _ in threads:
            if not (line := load.stdout.readline()):
                raise Failure("the workload did not start")
            index, threads[index].tid, threads[index].pid = map(int, line.split())

    def schedwhy(self, *arguments: str | Path) -> str:
        return output_of(self.ranked(self.build / "schedwhy", *arguments))

    def rows(self, command: str, *arguments: str | Path) -> list[Row]:
        output = self.schedwhy(command, "--format", "json", *arguments)
        return [json.loads(line) for line in output.splitlines()]
