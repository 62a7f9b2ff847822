"""The traces that lines read. Each is made on first use, and kept in the cache folder."""

import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import peers, replay
from .context import PROJECT, Bench
from .process import Command, Skip, output_of, require_root, with_tracefs

Maker = Callable[[Bench, Path], None]

SWITCHES = 1_000_000
SMALL_BYTES = 100_000


def trace(bench: Bench, name: str) -> Path:
    path = bench.cache / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        partial = path.with_name(f"partial-{name}")
        partial.unlink(missing_ok=True)
        try:
            MAKERS[name](bench, partial)
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def write_output(command: Command, path: Path) -> None:
    output_of(["sh", "-c", 'exec "$@" >"$0"', path, *command])


def perf_recording(options: str, workload: str, beside: str = "true") -> Maker:
    """The machine's own perf comes first: perf 7.2 cannot record without /proc/schedstat."""

    def make(bench: Bench, path: Path) -> None:
        perf = peers.on_path("perf") or peers.peer("perf")
        output_of(with_tracefs([
            *perf, "sched", "record", "--no-buildid-cache", "-m", "8192", *options.split(), "-o",
            path, "--", "sh", "-c", f'{beside} & "$@"; wait', "sh",
            *bench.tool("mixed", *workload.split())]))

    return make


def tracefs_text(bench: Bench, path: Path) -> None:
    events = "switch,waking,wakeup_new,migrate_task,process_fork,process_exec,process_exit"
    output_of(with_tracefs([PROJECT / "bench" / "tracefs-instance", "--save", path, events,
                            *bench.tool("mixed", "-n", SWITCHES)]))


def start_of_text(bench: Bench, path: Path) -> None:
    with trace(bench, "tracefs.txt").open("rb") as text:
        path.write_bytes(b"".join(text.readlines(SMALL_BYTES)))


def guest_recording(recorder: str, workload: str) -> Maker:
    """trace-cmd and Perfetto take over the machine's tracing, so they run in a guest."""

    def make(bench: Bench, path: Path) -> None:
        if not shutil.which(f"qemu-system-{platform.machine()}"):
            raise Skip(f"{recorder} records in a guest, which needs QEMU")
        folder = Path(tempfile.mkdtemp(dir=bench.scratch))
        for name in [recorder] + ["traced", "traced_probes"] * (recorder == "perfetto"):
            command = shlex.join(map(str, peers.peer(name)))
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
        output_of([PROJECT / "tests" / "guest" / "run", "--kernel", "6.12", "--timeout", "3600",
                   "--write", folder, PROJECT / "bench" / "record-in-guest", recorder, folder,
                   *bench.tool("mixed", *workload.split())])
        (folder / "recording").rename(path)

    return make


def simulated(form: str, settings: str) -> Maker:
    return lambda bench, path: write_output(bench.tool("simulate", form, *settings.split()), path)


def compressed(name: str, *compressor: str) -> Maker:
    def make(bench: Bench, path: Path) -> None:
        if not shutil.which(compressor[0]):
            raise Skip(f"it needs {compressor[0]}")
        write_output([*compressor, "-c", trace(bench, name)], path)

    return make


def own_recording(workload: str) -> Maker:
    def make(bench: Bench, path: Path) -> None:
        require_root()
        output_of(bench.schedwhy("record", "-o", path, "--",
                                 *bench.tool("mixed", *workload.split())))

    return make


def exported(name: str) -> Maker:
    def make(bench: Bench, path: Path) -> None:
        output_of(bench.schedwhy("export", "--to", "perfetto", "-i", trace(bench, name), "-o", path))

    return make


def replayed_perf_data(bench: Bench, path: Path) -> None:
    replay.perf_data(trace(bench, "perf.data"), path)


def replayed_trace_dat(bench: Bench, path: Path) -> None:
    convert = [*peers.peer("trace-cmd"), "convert", "--file-version"]
    plain = bench.new_file("replay.dat")
    output_of([*convert, "6", "--compression", "none", "-i", trace(bench, "trace.dat"), "-o", plain])
    replay.trace_dat_in_place(plain)
    output_of([*convert, "7", "--compression", "zstd", "-i", plain, "-o", path])
    plain.unlink()


SIMULATED = {
    "256-cpus": f"--switches {SWITCHES} --cpus 256 --threads 1000",
    "100000-threads": f"--switches {SWITCHES} --cpus 64 --threads 100000 --sleep 400ms",
    "churn": f"--switches {SWITCHES} --cpus 8 --threads 8 --children 30",
    "queued": f"--switches {SWITCHES} --cpus 256 --threads 5256 --sleep 10us",
    "queued-quarter": f"--switches {SWITCHES // 4} --cpus 256 --threads 1314 --sleep 10us",
    "quotas": f"--switches {SWITCHES} --cpus 16 --threads 400 --cgroups 60 --quota 10ms "
              "--period 100ms --irq 5us --undisturbed 500us",
    "tenfold": f"--switches {10 * SWITCHES} --cpus 8 --threads 200 --sleep 6ms --children 2",
}
SYSTEM_CALLS = "dd if=/dev/zero of=/dev/null bs=1 count=700000 status=none"

MAKERS: dict[str, Maker] = {
    "perf.data": perf_recording("", f"-n {SWITCHES}"),
    "tracefs.txt": tracefs_text,
    "trace.dat": guest_recording("trace-cmd", f"-n {SWITCHES}"),
    "trace.pftrace": guest_recording("perfetto", f"-n {SWITCHES}"),
    "trace.swy": own_recording(f"-n {SWITCHES}"),
    "small.perf.data": perf_recording("--synth=no", "-t 10 -n 100"),
    "small.txt": start_of_text,
    "small.dat": guest_recording("trace-cmd", "-t 10 -n 3000"),
    "small.pftrace": guest_recording("perfetto", "-t 10 -n 4000"),
    "small.swy": own_recording("-n 12000"),
    "tenfold.perf.data": replayed_perf_data,
    "tenfold.dat": replayed_trace_dat,
    "tenfold.pftrace": exported("tenfold.perf.data"),
    "callchains.perf.data": perf_recording("-g", f"-n {SWITCHES // 10} -d 100"),
    "unrelated.perf.data": perf_recording("-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit",
                                          f"-n {SWITCHES // 10}", beside=SYSTEM_CALLS),
    "z.perf.data": perf_recording("-z", f"-n {SWITCHES}"),
    "perf.data.zst": compressed("perf.data", "zstd"),
    "tracefs.txt.gz": compressed("tracefs.txt", "gzip"),
    "trace.pftrace.xz": compressed("trace.pftrace", "xz", "-1"),
    **{f"{name}.{suffix}": simulated(form, settings) for name, settings in SIMULATED.items()
       for form, suffix in (("text", "txt"), ("swy", "swy"))},
}

# For each source: its trace of a million switches, of 100 KB, and of ten million.
SOURCES = {
    "perf.data": ("perf.data", "small.perf.data", "tenfold.perf.data"),
    "text": ("tracefs.txt", "small.txt", "tenfold.txt"),
    "trace.dat": ("trace.dat", "small.dat", "tenfold.dat"),
    "perfetto": ("trace.pftrace", "small.pftrace", "tenfold.pftrace"),
    "swy": ("trace.swy", "small.swy", "tenfold.swy"),
}
