"""Both modes understand a filter alike, and refuse at once one that can match nothing."""

import os
import threading

from harness import BINARY, json_rows, needs_root, rows, run
from live.streaming import CGROUP_ROOT, CGROUP_V1, Cgroup, StreamCase

NO_ID = 1 << 22


@needs_root
class Targets(StreamCase):
    def test_what_does_not_exist_is_named(self):
        done = threading.Event()
        self.addCleanup(done.set)
        thread = threading.Thread(target=done.wait)
        thread.start()
        for command in "slower", "latency":
            for *words, complaint in (("--pid", NO_ID, f"no process {NO_ID}\n"),
                                      ("--pid", thread.native_id, "try --tid"),
                                      ("--tid", NO_ID, f"no thread {NO_ID}\n"),
                                      ("--cpu", 1023, "no such CPU"),
                                      ("--cgroup", "/no/such", "no cgroup '/no/such'")):
                refusal = run(command, *words, "--duration", "1000s", status=1)
                self.assertIn(complaint, refusal.stderr)

    def test_a_cgroup_is_found_through_any_mount_and_namespace(self):
        top = Cgroup(self, "top")
        inner = top.folder / "inner"
        inner.mkdir()
        self.addCleanup(inner.rmdir)
        place = self.scratch()
        mount = "-t cgroup -o $(findmnt -no fs-options \"$3\")" if CGROUP_V1 else "-t cgroup2"
        # Seen from inside, `top` is the root. `inner` has no thread until the probe is attached.
        script = (f'umount -l "$3"; mount $how none "$1" && cd "$1" && exec {BINARY} waits -a '
                  '--format json --cgroup "$2" -- sh -c "echo 0 >$2/cgroup.procs; exec sleep 0.01"')
        done = run("-c", f'echo 0 >"$0/cgroup.procs"; export how="{mount}"; '
                   f"exec unshare --cgroup --mount sh -c '{script}' sh \"$@\"",
                   top.folder, place, inner.name, CGROUP_ROOT, program="sh")
        self.assertEqual({wait["comm"] for wait in json_rows(done.stdout)} - {"sh"}, {"sleep"})

    def test_one_living_id_in_a_list_is_enough(self):
        run("hist", "--pid", f"{NO_ID},{os.getpid()}", "--duration", "1ms")

    def test_a_filter_that_matched_no_wait_is_noted(self):
        said = run("slower", "--comm", "no-such-name", "--duration", "50ms").stderr
        self.assertIn("matched no wait over 10.0 ms", said)

    def test_a_run_ends_with_its_window(self):
        (row,) = rows("hist", "--time", ",+0.1", timeout=30)
        self.assertEqual(row["end_ns"] - row["start_ns"], 100000000)
