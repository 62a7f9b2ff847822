"""Every command on every source in every output format, to find the slowest corner."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .context import Bench
from .inputs import SOURCES, trace
from .process import Usage, measure
from .table import number, print_heading, print_row

ROW_COMMANDS = ["latency", "info", "hist", "slower", "waits", "timehist", "timehist -s", "slices",
                "check", "explain", "blame", "diff"]
FILE_COMMANDS = ["report", "export --to perfetto", "export --to sqlite", "export --to folded"]
FORMATS = ["text", "json", "csv"]

MOST_TIMES_LATENCY = 3
MOST_SMALL_MS = 10
REPEAT_UNDER_S = 0.1


@dataclass(frozen=True)
class Column:
    name: str
    trace: str
    pipe: bool = False


@dataclass(frozen=True)
class Matrix:
    name: str
    title: str
    columns: Sequence[Column]
    commands: Sequence[str]
    in_wall_ms: bool = False

    def names(self) -> list[str]:
        return [self.cell_name(column, words) for column in self.columns for words in self.commands]

    def cell_name(self, column: Column, words: str) -> str:
        parts = [word for word in words.split() if not word.startswith("--")]
        return f"{self.name}/{column.name}/" + "/".join(parts).replace("/-", "-")

    def run(self, bench: Bench) -> None:
        cells: dict[Column, dict[str, str]] = {}
        for column in self.columns:
            wanted = [words for words in self.commands if bench.wants(self.cell_name(column, words))]
            if wanted:
                with bench.attempt(f"{self.name}/{column.name}"):
                    cells[column] = self.measure_column(bench, column, wanted)
        print_heading(self.title, ["", *(column.name for column in cells)])
        for label in dict.fromkeys(label for column in cells.values() for label in column):
            print_row([label, *(column.get(label, "") for column in cells.values())])

    def measure_column(self, bench: Bench, column: Column, wanted: list[str]) -> dict[str, str]:
        path = trace(bench, column.trace)
        switches = bench.info(path)["switches"]
        base_s = median(run_once(bench, "latency", path, column.pipe).cpu_s for _ in range(3))
        cells = {"size": f"{number(path.stat().st_size / 1e6)} MB", "switches": f"{switches:,}"}
        if not self.in_wall_ms:
            cells["`latency`, ns a switch"] = number(base_s / switches * 1e9)
        for words in wanted:
            cells[f"`{words}`"] = "failed"
            with bench.attempt(self.cell_name(column, words)):
                runs = [run_once(bench, words, path, column.pipe)]
                if runs[0].wall_s < REPEAT_UNDER_S:
                    runs += [run_once(bench, words, path, column.pipe)
                             for _ in range(bench.repeats(8 if self.in_wall_ms else 2))]
                cells[f"`{words}`"] = self.cell(runs, base_s * (2 if "diff" in words else 1))
        return cells

    def cell(self, runs: Sequence[Usage], base_s: float) -> str:
        if self.in_wall_ms:
            value, most = median(run.wall_s for run in runs) * 1000, MOST_SMALL_MS
        else:
            value, most = median(run.cpu_s for run in runs) / base_s, MOST_TIMES_LATENCY
        return f"**{value:.1f}**" if value > most else f"{value:.1f}"


def run_once(bench: Bench, words: str, path: Path, pipe: bool) -> Usage:
    source: str | Path = "-" if pipe else path
    arguments: list[str | Path] = [*words.split()]
    arguments += [source, path] if arguments[0] == "diff" else ["-i", source]
    if words in FILE_COMMANDS:
        arguments += ["-o", bench.new_file("out")]
    return measure(bench.schedwhy(*arguments), path if pipe else None)


EVERY_FORM = [words if form == "text" else f"{words} --format {form}"
              for words in ROW_COMMANDS for form in FORMATS] + FILE_COMMANDS
IN_TIMES_LATENCY = f"CPU time per event, in times that of `latency` (over {MOST_TIMES_LATENCY} in bold)"

LARGE = Matrix("large", f"A million switches: {IN_TIMES_LATENCY}",
               [Column(source, names[0]) for source, names in SOURCES.items()], EVERY_FORM)
SMALL = Matrix("small", f"About 100 KB: wall time in ms (over {MOST_SMALL_MS} in bold)",
               [Column(source, names[1]) for source, names in SOURCES.items()], EVERY_FORM,
               in_wall_ms=True)
AWKWARD = Matrix("awkward", f"Awkward inputs: {IN_TIMES_LATENCY}", [
    Column("256-cpus", "256-cpus.swy"),
    Column("100000-threads", "100000-threads.swy"),
    Column("queued", "queued.swy"),
    Column("churn", "churn.swy"),
    Column("quotas", "quotas.swy"),
    Column("256-cpus-text", "256-cpus.txt"),
    Column("callchains", "callchains.perf.data"),
    Column("unrelated", "unrelated.perf.data"),
], ROW_COMMANDS + FILE_COMMANDS)
# Decompressing or spooling costs every command the same, so a few stand for all.
WRAPPED = Matrix("wrapped", f"Compressed and piped inputs: {IN_TIMES_LATENCY}", [
    Column("perf-z", "z.perf.data"),
    Column("perf-zstd", "perf.data.zst"),
    Column("text-gzip", "tracefs.txt.gz"),
    Column("perfetto-xz", "trace.pftrace.xz"),
    *(Column(f"{source}-pipe", names[0], pipe=True) for source, names in SOURCES.items()),
], ["slices", "check", "explain", "report"])
