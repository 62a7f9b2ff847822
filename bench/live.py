"""The live commands' footprint, and how they hold up over time."""

import gzip
import os
import re
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from .context import Bench, Group
from .inputs import trace
from .peers import label, peer
from .process import Command, Failure, Running, Skip, output_of, require_root, shown
from .table import Row, Target, figure, number, with_spread

IDLE_S = 8
LOSS_S = 60
CHURN_S = 600
CGROUPS = 1000


@contextmanager
def tracing(command: Command) -> Iterator[Running]:
    require_root()
    with Running(command) as running:
        running.wait_until_tracing()
        yield running


def locked_mb(command: Command) -> float:
    """What the kernel charges for its BPF maps and programs."""
    with tracing(command) as running:
        infos = [(running.proc / "fdinfo" / fd).read_text() for fd in running.descriptors()]
    # Keyed by id, since two descriptors may be of one object.
    sizes = {found[2]: int(found[1]) for info in infos
             if (found := re.search(r"(?s)memlock:\s*(\d+).*?((?:map|prog)_id:\s*\d+)", info))}
    return sum(sizes.values()) / 1e6


def kernel_memory(bench: Bench) -> Iterator[Row]:
    pid_max = int(Path("/proc/sys/kernel/pid_max").read_text())
    for words, tool in (("hist", "runqlat"), ("slower", "runqslower")):
        yield Row(f"`{words}`: kernel memory, with `pid_max` at {pid_max}",
                  figure([locked_mb(bench.schedwhy(words))]), Target(" MB", 16, 4),
                  theirs=f"{label(tool)}: {number(locked_mb(peer(tool)))} MB")


def first_row_ms(command: Command) -> float:
    started_s = time.perf_counter()
    with Running(command) as running:
        while not re.search(rb"\d\d:\d\d:\d\d", running.output):
            running.check_alive()
            if time.perf_counter() - started_s > 10:
                raise Failure(f"`{shown(command)}` printed no wait")
            time.sleep(0.0005)
        return (time.perf_counter() - started_s) * 1000


def start_up(bench: Bench) -> Iterator[Row]:
    require_root()
    commands = [bench.schedwhy("slower", "1"), [*peer("runqslower"), "1"]]
    with Running(bench.tool("mixed", "-t", 10, "-s", 600)):
        own_ms, peer_ms = zip(*([first_row_ms(command) for command in commands]
                                for _ in range(bench.repeats(7))))
    yield Row("`slower`: start to first wait printed", figure(own_ms), Target(" ms", 150, 50),
              theirs=f"{label('runqslower')}: {with_spread(figure(peer_ms), ' ms')}")


def recording_size(bench: Bench) -> Iterator[Row]:
    require_root()
    path = bench.new_file("size.swy")
    output_of(bench.schedwhy("record", "-o", path, "--", *bench.tool("mixed", "-n", 500_000)))
    own, perf = (file.stat().st_size / bench.info(file)["switches"]
                 for file in (path, trace(bench, "perf.data")))
    yield Row("`record`: bytes per switch with its wakeup, 200 mixed threads", figure([own]),
              Target(" B", 10, 6), theirs=f"perf.data: {number(perf)} B")


def idle_cost(words: str, bench: Bench) -> Iterator[Row]:
    with tracing(bench.schedwhy(*words.split())) as running:
        before_s = running.cpu_s()
        time.sleep(IDLE_S)
        percent = (running.cpu_s() - before_s) / IDLE_S * 100
    yield Row(f"`{words.split()[0]}`: share of one CPU on an idle machine", figure([percent]),
              Target("%", 0.5))


@contextmanager
def own_cgroup() -> Iterator[Path]:
    """A new cgroup below the one that we are in, on the hierarchy with the cpu controller."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    homes = [f"cpu{path}" for _, names, path in lines if "cpu" in names.split(",")]
    homes += [f".{path}" for _, names, path in lines if not names]
    parent = Path("/sys/fs/cgroup", homes[0], f"schedwhy-bench-{os.getpid()}")
    try:
        parent.mkdir()
    except OSError as error:
        raise Skip(f"it cannot make a cgroup: {error.strerror}") from error
    try:
        yield parent
    finally:
        for child in filter(Path.is_dir, parent.iterdir()):
            child.rmdir()
        parent.rmdir()


def run_in_new_cgroups(parent: Path, numbers: Sequence[int]) -> list[Path]:
    groups = [parent / f"group{number}" for number in numbers]
    for group in groups:
        group.mkdir()
    script = 'for group; do echo $$ >"$group/cgroup.procs"; sleep 0.001; done'
    output_of(["sh", "-ec", script, "sh", *groups])
    return groups


def metrics_url(server: Running) -> str:
    """From the listening socket that this very process holds."""
    sockets = server.descriptors().values()
    for line in (server.proc / "net" / "tcp").read_text().splitlines()[1:]:
        fields = line.split()
        if fields[3] == "0A" and f"socket:[{fields[9]}]" in sockets:
            return f"http://127.0.0.1:{int(fields[1].split(':')[1], 16)}/metrics"
    raise Failure("`serve` is not listening")


def scrape(url: str, encoding: str = "gzip") -> tuple[float, bytes]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Accept-Encoding", encoding)]
    started_s = time.perf_counter()
    try:
        with opener.open(url, timeout=10) as reply:
            body: bytes = reply.read()
    except OSError as error:
        raise Failure(f"{url}: {error}") from error
    return (time.perf_counter() - started_s) * 1000, body


def scrape_time(bench: Bench) -> Iterator[Row]:
    with tracing(bench.schedwhy("serve", "--listen", "0")) as server, own_cgroup() as parent:
        run_in_new_cgroups(parent, range(CGROUPS))
        url = metrics_url(server)
        for encoding in ("identity", "gzip"):
            scrapes = []
            for _ in range(bench.repeats(7)):
                time.sleep(0.7)  # `serve` reuses a reply for half a second
                scrapes.append(scrape(url, encoding))
            body = scrapes[-1][1]
            text = gzip.decompress(body) if encoding == "gzip" else body
            named = len(set(re.findall(rb"/group\d+", text)))
            yield Row(f"`serve`: a scrape with {CGROUPS:,} cgroups, {encoding} encoding",
                      figure([ms for ms, _ in scrapes]), Target(" ms", 50),
                      f"{named:,} named, {number(len(body) / 1e6)} MB")


def loss_under(bench: Bench, what: str, workloads: Sequence[Command]) -> Row:
    path, seconds = bench.new_file("loss.swy"), bench.repeats(LOSS_S)
    with tracing(bench.schedwhy("record", "-o", path)) as recorder, ExitStack() as stack:
        running = [stack.enter_context(Running(workload)) for workload in workloads]
        time.sleep(seconds)
        for program in (recorder, *running):
            program.check_alive()
    info = bench.info(path)
    return Row(f"`record`: events lost in {seconds} s of {what}", figure([info["lost_events"]]),
               Target("", 0, 0), f"{info['switches']:,} switches")


def pingpong_loss(bench: Bench) -> Iterator[Row]:
    yield loss_under(bench, "ping-pong on every CPU", [
        bench.tool("pingpong", "-c", cpu, "-s", 86400) for cpu in os.sched_getaffinity(0)])


def messaging_loss(bench: Bench) -> Iterator[Row]:
    yield loss_under(bench, "`perf bench sched messaging -g 20`", [
        [*peer("perf"), "bench", "sched", "messaging", "-g", "20", "-l", "100000000"]])


def memory_rows(what: str, peaks_mb: Sequence[float]) -> Iterator[Row]:
    """The first half is left for buffers and tables to fill."""
    half_mb, last_mb = peaks_mb[len(peaks_mb) // 2], peaks_mb[-1]
    yield Row(f"{what}: peak RSS", figure([last_mb]), Target(" MB", 64, 32))
    yield Row(f"{what}: its growth in the second half", figure([last_mb - half_mb]),
              Target(" MB", 1))


def fork_churn(bench: Bench) -> Running:
    return Running(bench.tool("mixed", "-t", 20, "-f", 0, "-s", 86400))


def flight_recorder_memory(bench: Bench) -> Iterator[Row]:
    seconds, peaks_mb = bench.repeats(CHURN_S), []
    command = bench.schedwhy("record", "--trigger", "10s", "--keep", "5s", "-o",
                             bench.new_file("flight.swy"))
    with tracing(command) as recorder, fork_churn(bench):
        for _ in range(seconds):
            time.sleep(1)
            peaks_mb.append(recorder.rss_mb("VmHWM"))
    yield from memory_rows(f"flight recorder, {seconds} s of fork churn", peaks_mb)


def server_memory(bench: Bench) -> Iterator[Row]:
    seconds, peaks_mb = bench.repeats(CHURN_S), []
    with tracing(bench.schedwhy("serve", "--listen", "0")) as server, fork_churn(bench), own_cgroup() as parent:
        url = metrics_url(server)
        for second in range(seconds):
            started_s = time.monotonic()
            for group in run_in_new_cgroups(parent, range(20 * second, 20 * second + 20)):
                group.rmdir()
            scrape(url)
            time.sleep(max(0, started_s + 1 - time.monotonic()))
            peaks_mb.append(server.rss_mb("VmHWM"))
    yield from memory_rows(f"`serve`, {seconds} s of cgroup and fork churn", peaks_mb)


LIVE = Group("live", "Live: footprint", {
    "kernel-memory": kernel_memory,
    "start": start_up,
    "size": recording_size,
    "idle/top": partial(idle_cost, "top"),
    "idle/serve": partial(idle_cost, "serve --listen 0"),
    "scrape": scrape_time,
})

SOAK = Group("soak", "Live: long runs", {
    "loss/pingpong": pingpong_loss,
    "loss/messaging": messaging_loss,
    "memory/record": flight_recorder_memory,
    "memory/serve": server_memory,
})
