"""The tools that schedwhy is measured against: from the chroot in PEERS_DIR, or else from PATH."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from .process import Command, Skip

# Each peer's Debian package, and its names in order of preference.
PEERS = {
    "perf": ("linux-perf", ["perf"]),
    "trace-cmd": ("trace-cmd", ["trace-cmd"]),
    "perfetto": ("perfetto", ["perfetto"]),
    "runqlat": ("libbpf-tools", ["runqlat-libbpf", "runqlat"]),
    "runqslower": ("libbpf-tools", ["runqslower-libbpf", "runqslower"]),
}


def chroot() -> Path | None:
    name = os.environ.get("PEERS_DIR")
    return Path(name) if name and Path(name, "usr/bin").is_dir() else None


def in_chroot(name: str) -> Command | None:
    """Starts it through the chroot's own loader, which needs no root and adds nothing to time."""
    root = chroot()
    if root is None:
        return None
    program = shutil.which(name, path=f"{root}/usr/bin:{root}/usr/sbin")
    loader = next(root.glob("usr/lib/*-linux-gnu*/ld-linux*.so.*"), None)
    if program is None or loader is None:
        return None
    return [loader, "--library-path", f"{loader.parent}:{root}/usr/lib/perfetto", Path(program)]


def on_path(name: str) -> Command | None:
    program = shutil.which(name)
    return [Path(program)] if program else None


@cache
def peer(name: str) -> Command:
    for find in (in_chroot, on_path):
        for spelling in PEERS[name][1] if name in PEERS else [name]:
            if command := find(spelling):
                return command
    raise Skip(f"{name} is neither under PEERS_DIR nor on PATH: see `make bench-peers`")


def version(name: str) -> str:
    """Its package's, where there is one: bcc's tools all call themselves 0.1."""
    try:
        command = peer(name)
    except Skip:
        return "not found"
    database = [f"--admindir={chroot()}/var/lib/dpkg"] if len(command) > 1 else []
    queries: list[Command] = [[*command, "--version"]]
    if shutil.which("dpkg-query") and (database or str(command[0]).startswith("/usr/")):
        queries.insert(0, ["dpkg-query", *database, "-Wf", "${Version}", PEERS[name][0]])
    for query in queries:
        said = subprocess.run(query, capture_output=True, text=True, check=False).stdout
        if found := re.search(r"\d+(\.\d+)+", said):
            return found.group()
    return "of unknown version"


def label(name: str) -> str:
    return f"{name} {version(name)}"
