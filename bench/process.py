"""Starting, timing and stopping the programs under test."""

import fcntl
import os
import pty
import shlex
import signal
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

LONGEST_RUN_S = 120


class Skip(Exception):
    """This machine lacks something that a line needs."""


class Failure(Exception):
    """A program did not do its job."""


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    wall_s: float


def shown(command: Command) -> str:
    return shlex.join(Path(word).name if isinstance(word, Path) else word for word in command)


def failure(command: Command, status: int | None, errors: bytes) -> Failure:
    lines = errors.decode(errors="replace").strip().splitlines()
    return Failure(f"`{shown(command)}` ended with status {status}: {' '.join(lines[-2:])}")


def require_root() -> None:
    if os.geteuid() != 0:
        raise Skip("it needs root")


def with_tracefs(command: Command) -> Command:
    """Gives the command tracefs in a mount namespace of its own. It keeps the process id."""
    require_root()
    mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"
    return ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "sh", *command]


def output_of(command: Command) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        raise failure(command, done.returncode, done.stderr or done.stdout)
    return done.stdout.decode(errors="replace")


def fields_of(line: str) -> dict[str, float]:
    """Reads a workload's line of `name=value` words."""
    return {name: float(value) for name, value in (word.split("=") for word in line.split())}


@contextmanager
def piped(path: Path | None) -> Iterator[int]:
    if path is None:
        yield subprocess.DEVNULL
        return
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert cat.stdout
        yield cat.stdout.fileno()


def measure(command: Command, pipe_from: Path | None = None) -> Usage:
    """Runs the command with its output discarded. CPU time is user plus system, of all threads."""
    with tempfile.TemporaryFile() as errors, piped(pipe_from) as stdin:
        started_s = time.perf_counter()
        child = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=errors)
        watchdog = threading.Timer(LONGEST_RUN_S, child.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            child.kill()
            raise
        wall_s = time.perf_counter() - started_s
        watchdog.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            errors.seek(0)
            raise failure(command, child.returncode, errors.read())
    return Usage(usage.ru_utime + usage.ru_stime, wall_s)


def peak_rss_mb(command: Command, pipe_from: Path | None = None) -> float:
    """Through GNU time, because a child of Python starts with Python's peak as its own."""
    if not Path("/usr/bin/time").exists():
        raise Skip("it needs GNU time")
    with tempfile.NamedTemporaryFile("r") as report:
        measure([Path("/usr/bin/time"), "-f", "%M", "-o", Path(report.name), *command], pipe_from)
        return int(report.read()) * 1024 / 1e6


class Running:
    """A program in the background, on a terminal of its own so that it does not hold back lines."""

    def __init__(self, command: Command, cpus: set[int] | None = None) -> None:
        self.command = command
        self.output = b""
        terminal, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 120))
        pin = ["taskset", "-c", ",".join(map(str, cpus))] if cpus else []
        self.child = subprocess.Popen([*pin, *command], stdin=device, stdout=device, stderr=device,
                                      env={**os.environ, "TERM": "xterm"}, start_new_session=True,
                                      preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(device)
        self.proc = Path(f"/proc/{self.child.pid}")
        self.drain = threading.Thread(target=self._drain, args=(terminal,), daemon=True)
        self.drain.start()

    def _drain(self, terminal: int) -> None:
        with open(terminal, "rb", buffering=0) as stream, suppress(OSError):
            while piece := stream.read(1 << 16):
                self.output = (self.output + piece)[-(1 << 16):]

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGINT)
            try:
                self.child.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(self.child.pid, signal.SIGKILL)
                self.child.wait()

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            self.drain.join(1)
            raise failure(self.command, self.child.returncode, self.output)

    def cpu_s(self) -> float:
        """Of all its threads so far, from the clock that clock_getcpuclockid(3) would name."""
        self.check_alive()
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def rss_mb(self, field: str = "VmRSS") -> float:
        self.check_alive()
        return int((self.proc / "status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def descriptors(self) -> dict[str, str]:
        """What each of its file descriptors refers to."""
        self.check_alive()
        found = {}
        for link in (self.proc / "fd").iterdir():
            with suppress(FileNotFoundError):
                found[link.name] = os.readlink(link)
        return found

    def wait_until_tracing(self) -> None:
        """Until it holds a BPF link or a perf event, and has stopped setting itself up."""
        deadline_s = time.monotonic() + 20
        while time.monotonic() < deadline_s:
            attached = any(kind in target for target in self.descriptors().values()
                           for kind in ("bpf_link", "bpf-link", "perf_event"))
            before_s = self.cpu_s()
            time.sleep(0.05 if attached else 0.01)
            state = (self.proc / "stat").read_text().rpartition(")")[2].split()[0]
            if attached and state == "S" and self.cpu_s() - before_s < 0.005:
                return
        raise Failure(f"`{shown(self.command)}` did not start tracing")
