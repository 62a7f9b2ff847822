#!/usr/bin/env python3
"""Runs the cmocka programs and the Python test files, and prints one total."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent
LONGEST_TEST_S = 1800 if "SCHEDWHY_GUEST" in os.environ else 240


def give_up(*_):
    raise TimeoutError(f"it took over {LONGEST_TEST_S} s")


class TimedResult(unittest.TestResult):
    """A test that hangs fails, and its clean-ups still run."""

    def startTest(self, test):
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, LONGEST_TEST_S, 10)
        super().startTest(test)


def run_module(path):
    """Runs one Python test file in this process, and reports as cmocka does, in TAP."""
    suite = unittest.defaultTestLoader.loadTestsFromName(
        ".".join(path.relative_to(TESTS).with_suffix("").parts))
    result = TimedResult()
    suite.run(result)
    problems = result.failures + result.errors
    for test, trace in problems:
        print(f"not ok - {test}\n" + re.sub(r"(?m)^", "# ", trace))
    for test, reason in result.skipped:
        print(f"ok # SKIP {test}: {reason}")
    not_passed = {getattr(test, "test_case", test).id() for test, _ in problems + result.skipped
                  if isinstance(test, unittest.TestCase)}
    print("ok\n" * (result.testsRun - len(not_passed)), end="")


def run_file(path, build):
    if path.suffix == ".c":
        command = [build / "tests" / path.stem]
    else:
        command = [sys.executable, __file__, "--module", path]
    started = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", check=False)
    lines = done.stdout.splitlines()
    skips = [line for line in lines if re.match(r"(not )?ok .*# SKIP", line)]
    verdicts = [line for line in lines if re.match(r"(not )?ok\b", line) and line not in skips]
    failed = sum(line.startswith("not ok") for line in verdicts)
    counts = Counter(passed=len(verdicts) - failed, skipped=len(skips),
                     failed=failed or int(done.returncode != 0 or not (verdicts or skips)))
    shown = [line for line in lines if line != "ok"] if counts["failed"] else skips
    print(f"{'FAIL' if counts['failed'] else 'ok  '} {path.relative_to(TESTS)} "
          f"({counts['passed']} in {time.monotonic() - started:.1f} s)", *shown, sep="\n", flush=True)
    return counts


def run_live_file(path, build):
    """A real machine's load or hypervisor can spoil a planted delay, so it gets a second try."""
    counts = run_file(path, build)
    if not counts["failed"] or "SCHEDWHY_GUEST" in os.environ:
        return counts
    print(f"trying {path.relative_to(TESTS)} once more", flush=True)
    return run_file(path, build)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build")
    parser.add_argument("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.add_argument("--except", dest="excluded", action="append", default=[], metavar="PART")
    parser.add_argument("--module", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", help="run only files whose path holds one of these")
    arguments = parser.parse_args()
    if arguments.module:
        run_module(arguments.module)
        return 0

    build = arguments.build.resolve()
    os.environ.update(SCHEDWHY_BUILD=str(build), CMOCKA_MESSAGE_OUTPUT="TAP")

    def wanted(path):
        name = str(path.relative_to(TESTS))
        return (any(part in name for part in arguments.parts or [""])
                and not any(part in name for part in arguments.excluded))

    paths = list(filter(wanted, sorted([*TESTS.glob("unit/test_*.c"), *TESTS.glob("*/test_*.py")])))
    # Live tests plant delays on real CPUs, so each needs the machine to itself.
    alone = [path for path in paths if path.parent.name == "live"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda path: run_file(path, build),
                                [path for path in paths if path not in alone]))
    total = sum(results + [run_live_file(path, build) for path in alone], Counter())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or not paths or (arguments.no_skips and total["skipped"])))


if __name__ == "__main__":
    sys.exit(main())
