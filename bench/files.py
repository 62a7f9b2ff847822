"""Reading traces: time against the peers, and memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median

from .context import Bench, Group, Line
from .inputs import SOURCES, trace
from .peers import label, peer
from .process import Command, measure, peak_rss_mb
from .table import Row, Target, figure, number, ratio, times_less

ROUNDS = 9


def alternate(bench: Bench, *runs: Callable[[], Command]) -> list[list[float]]:
    """CPU seconds of each, taking turns. Our first run, which fills the page cache, is left out."""
    measure(runs[0]())
    rounds = [[measure(run()).cpu_s for run in runs] for _ in range(bench.repeats(ROUNDS))]
    return [list(column) for column in zip(*rounds)]


def milliseconds(samples_s: Sequence[float]) -> str:
    return f"{number(median(samples_s) * 1000)} ms"


def ours(bench: Bench, words: str, name: str) -> Callable[[], Command]:
    """A command line on a cached trace. `OUT` stands for a new file."""
    path = trace(bench, name)
    return lambda: bench.schedwhy(
        *(str(bench.new_file("out")) if word == "OUT" else word for word in words.split()),
        "-i", path)


def against_peer(words: str, name: str, tool: str, tool_words: str, target: Target) -> Line:
    def line(bench: Bench) -> Iterator[Row]:
        theirs = [*peer(tool), *tool_words.split(), "-i", trace(bench, name)]
        own_s, peer_s = alternate(bench, ours(bench, words, name), lambda: theirs)
        yield Row(f"`{words.removesuffix(' -o OUT')}` on {name}", ratio(peer_s, own_s), target,
                  milliseconds(own_s),
                  f"{label(tool)} `{tool_words.removesuffix(' -f')}`: {milliseconds(peer_s)}")

    return line


def against_own(words: str, base: str, name: str, most: float) -> Line:
    def line(bench: Bench) -> Iterator[Row]:
        own_s, base_s = alternate(bench, ours(bench, words, name), ours(bench, base, name))
        yield Row(f"`{words.split()[0]}` on {name}", ratio(own_s, base_s), Target("x", most),
                  milliseconds(own_s), f"`{base}`: {milliseconds(base_s)}")

    return line


def text_against_grep(bench: Bench) -> Iterator[Row]:
    # GNU grep stops at the first match when it writes to /dev/null.
    grep: Command = ["sh", "-c", 'exec grep -c sched_switch "$0" >"$1"',
                     trace(bench, "tracefs.txt"), bench.new_file("count")]
    own_s, grep_s = alternate(bench, ours(bench, "latency", "tracefs.txt"), lambda: grep)
    yield Row("`latency` on text", ratio(own_s, grep_s), Target("x", 5, 2), milliseconds(own_s),
              f"`grep -c sched_switch`: {milliseconds(grep_s)}")


def rates(bench: Bench, words: str, *names: str) -> list[list[float]]:
    """Millions of switches per CPU-second on each trace."""
    switches = [bench.info(trace(bench, name))["switches"] for name in names]
    times_s = alternate(bench, *(ours(bench, words, name) for name in names))
    return [[count / cpu_s / 1e6 for cpu_s in column] for count, column in zip(switches, times_s)]


def per_second(samples: Sequence[float]) -> str:
    return f"{number(median(samples))} M switches/s"


def perfetto_rate(bench: Bench) -> Iterator[Row]:
    perfetto, perf = rates(bench, "latency", "trace.pftrace", "perf.data")
    yield Row("`latency` on Perfetto", ratio(perfetto, perf), Target("x", 1, 2, True),
              per_second(perfetto), f"on perf.data: {per_second(perf)}")


def swy_rate(bench: Bench) -> Iterator[Row]:
    yield Row("`latency` on .swy, switches per CPU-second",
              figure(rates(bench, "latency", "trace.swy")[0]), Target(" M", 15, 30, True))


def long_queues(words: str, bench: Bench) -> Iterator[Row]:
    """A cost of O(waiters) a switch would give 4x; the limit leaves room for cache misses."""
    long, short = rates(bench, words, "queued.swy", "queued-quarter.swy")
    yield Row(f"`{words}`, time per switch with 5,000 threads queued on 256 CPUs",
              ratio(short, long), Target("x", 1.5), per_second(long),
              f"a quarter of the threads and switches: {per_second(short)}")


def memory(source: str, commands: Sequence[str], target: Target, pipe: bool = False) -> Line:
    def line(bench: Bench) -> Iterator[Row]:
        def worst(name: str) -> tuple[float, str]:
            path = trace(bench, name)
            return max((peak_rss_mb(bench.schedwhy(*words.split(), "-i", "-" if pipe else path),
                                    path if pipe else None), words) for words in commands)

        usual, _, tenfold = SOURCES[source]
        (usual_mb, _), (tenfold_mb, words) = worst(usual), worst(tenfold)
        yield Row(f"{', '.join(f'`{words}`' for words in commands)} on {source}"
                  + " from a pipe" * pipe, figure([max(usual_mb, tenfold_mb)]), target,
                  f"{number(usual_mb)} MB; at ten times the size {number(tenfold_mb)} MB"
                  + f" (`{words}`)" * (len(commands) > 1))

    return line


FILES = Group("files", "Reading a million switches: CPU time", {
    "latency": against_peer("latency", "perf.data", "perf", "sched latency -f", times_less(10, 15)),
    "timehist-s": against_peer("timehist -s", "perf.data", "perf", "sched timehist -s -f",
                               times_less(7, 12)),
    "timehist": against_peer("timehist", "perf.data", "perf", "sched timehist -f",
                             times_less(5, 10)),
    "trace.dat": against_peer("latency", "trace.dat", "trace-cmd", "report", times_less(10, 20)),
    "text": text_against_grep,
    "perfetto": perfetto_rate,
    "swy": swy_rate,
    **{f"{words}/{source}": against_own(words, "latency", names[0], 2)
       for words in ("check", "blame") for source, names in SOURCES.items()},
    **{f"{words}/queued": partial(long_queues, words) for words in ("check", "blame")},
    "report": against_own("report -o OUT", "check", "perf.data", 3),
    "export": against_peer("export --to perfetto -o OUT", "perf.data", "perf", "sched latency -f",
                           times_less(1)),
})

MEMORY = Group("memory", "Peak resident memory", {
    **{f"streaming/{source}": memory(source, ["latency", "hist", "waits", "timehist"],
                                     Target(" MB", 64, 32)) for source in SOURCES},
    **{f"causes/{source}" + "-pipe" * pipe: memory(source, ["check", "blame"], Target(" MB", 128),
                                                   pipe)
       for source in ("perf.data", "swy") for pipe in (False, True)},
})
