"""Count mode's filters and groups, in and out of namespaces."""

import os
import re
import subprocess
from pathlib import Path

from harness import BINARY, TOOLS, json_rows, needs_root, run
from live.counting import MS, OUTSIDE_ID_BASE, CountCase

PRIVATE_PIDS = ("unshare", "--pid", "--fork", "--mount-proc")


def hierarchies():
    """Where cgroup v2 and v1's cpu controller are mounted."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [Path(place) for _, place, kind, options, *_ in mounts
            if kind == "cgroup2" or (kind == "cgroup" and "cpu" in options.split(","))]


def names(rows):
    return {row["comm"] for row in rows}


@needs_root
class Selection(CountCase):
    def test_each_filter_picks_the_waiting_thread(self):
        plant, ids = self.hold_plant(rounds=2)
        ours = ("--pid", f"{ids['pid']},{OUTSIDE_ID_BASE}")
        cases = [
            (("--tid", f"{ids['hog']},{ids['decoy']}"), {"hog", "decoy"}),
            ((*ours, "--comm", "victim", "--comm", "ho", "--comm", "decoys"), {"victim"}),
            ((*ours, "--comm", "?o*", "--comm", "*[!a-r]", "--comm", "w?ker?"), {"hog", "decoy"}),
            ((*ours, "--comm", "*c*[l-n]", "--comm", "[[:alpha:]]\\og*"), {"victim", "hog"}),
            ((*ours, "--cpu", ids["waker_cpu"]), {"waker"}),
        ]
        probes = [self.launch("hist", "-L", *arguments) for arguments, _ in cases]
        for probe in probes:
            probe.ready()
        self.release(plant)
        for probe, (arguments, expected) in zip(probes, cases):
            self.assertEqual(names(probe.stop()), expected, arguments)

    def test_a_command_brings_its_descendants_and_nothing_else(self):
        for under in (), PRIVATE_PIDS:
            # LeakSanitizer would add a process of its own.
            done = run(*under, BINARY, "hist", "-P", "--format", "json", "--", "sh", "-c",
                       f"(ASAN_OPTIONS=detect_leaks=0 {TOOLS / 'plant'} -n 1 >&2; :); :", program="env")
            # A process that is preempted just after it was reaped has no id in the namespace.
            rows = [row for row in json_rows(done.stdout) if row["pid"] < OUTSIDE_ID_BASE]
            ids = json_rows(re.search(r"\{.*", done.stderr)[0])[0]
            self.assertEqual(sorted(row["comm"] for row in rows), ["sh", "sh", "waker"])
            [process] = [row for row in rows if row["pid"] == ids["pid"]]
            self.assertGreater(process["max_ns"], 30 * MS)

    def new_cgroup(self, path):
        path.mkdir()
        self.addCleanup(path.rmdir)
        return path

    def test_a_cgroup_covers_its_descendants_and_not_whom_they_wake(self):
        self.assertTrue(hierarchies())
        for mount in hierarchies():
            top = self.new_cgroup(mount / f"schedwhy-test-{os.getpid()}")
            inner = self.new_cgroup(top / "inner")
            beside = self.new_cgroup(mount / f"{top.name}-beside")
            member = self.spawn("sh", "-c", "read -r line; sleep 0; sleep 0; sleep 0; :",
                                stdin=subprocess.PIPE)
            (inner / "cgroup.procs").write_text(str(member.pid))
            # The member exits into our wait, so it both wakes and precedes an outsider.
            probes = [self.launch("hist", "-L", "--cgroup", path)
                      for path in (top, f"/{top.name}/inner", beside)]
            for probe in probes:
                probe.ready()
            member.communicate("\n")
            found = [names(row for row in probe.stop() if row["count"]) - {"sleep"}
                     for probe in probes]
            self.assertEqual(found, [{"sh"}, {"sh"}, set()], mount)
            self.doCleanups()

    def test_ids_inside_a_pid_namespace_are_its_own(self):
        # schedwhy is 1 there, so plant is 2, and its hog, decoy and victim follow.
        done = run(*PRIVATE_PIDS[1:], *self.slower_around_plant("-a", "--pid", "2", "--tid", "5"),
                   program="unshare")
        ids, *truth = json_rows("\n".join(re.findall(r"(?m)^\{.*", done.stderr)))
        [wait] = self.assert_planted(json_rows(done.stdout), truth)
        self.assertEqual([wait["pid"], wait["tid"], wait["prev_tid"], wait["waker_tid"]],
                         [ids["pid"], ids["victim"], ids["decoy"], ids["waker"]])

    def test_times_inside_a_time_namespace_are_its_own(self):
        done = run("--time", "--monotonic", "86400", "--fork", *self.slower_around_plant(),
                   program="unshare")
        _, *truth = json_rows("\n".join(re.findall(r"(?m)^\{.*", done.stderr)))
        self.assert_planted(json_rows(done.stdout), truth)

    @staticmethod
    def slower_around_plant(*arguments):
        return (BINARY, "slower", "--format", "json", *arguments, "--", "sh", "-c",
                f"exec {TOOLS / 'plant'} -n 1 >&2")

    def test_namespaces_see_each_other(self):
        plant, ids = self.hold_plant(rounds=1, under=PRIVATE_PIDS)
        inode = os.stat(f"/proc/{plant.pid}/ns/pid_for_children").st_ino
        from_host = self.launch("hist", "--pidnss")
        from_beside = self.launch("slower", under=PRIVATE_PIDS)
        from_host.ready()
        from_beside.ready()
        truth = self.release(plant)
        [group] = [row for row in from_host.stop() if row["pidns"] == inode]
        self.assertGreater(group["max_ns"], 30 * MS)
        [wait] = self.assert_planted(from_beside.stop(), truth)
        self.assertEqual(ids["pid"], 1)
        self.assertGreater(wait["tid"], OUTSIDE_ID_BASE)
