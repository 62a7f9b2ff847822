"""What stream mode says about threads whose doings are known."""

import contextlib
import os
import re
import resource
import signal
import time
from pathlib import Path

from harness import json_rows, needs_root, rows, run
from live.streaming import CGROUP_V1, CPUS, LIVE_EVENTS, Cgroup, Events, StreamCase, stop, wait_until

OUTSIDE_ID_BASE = 10_000_000
TASK, SOFTIRQ, HARDIRQ = 1, 2, 3
LARGEST_LANE = 2**18


@needs_root
class Stream(StreamCase):
    def test_changes_are_told_once_and_before_the_next_switch_in(self):
        cgroup = Cgroup(self, "parent")
        child = Cgroup(self, "child", cgroup)
        child.weigh(37)
        actor = self.act("echo")
        os.sched_setaffinity(actor.pid, {CPUS[0]})
        self.turn(actor)
        recorder = self.listen()
        os.setpriority(os.PRIO_PROCESS, actor.pid, 7)
        os.sched_setscheduler(actor.pid, os.SCHED_BATCH, os.sched_param(0))
        os.sched_setaffinity(actor.pid, {CPUS[-1]})
        child.add(actor)
        changed_ns = time.monotonic_ns()
        for _ in range(3):
            self.turn(actor)
        actor.communicate()
        child.remove()
        events = recorder.finish()

        self.assert_in_order(events)
        first_run = next(i for i, event in enumerate(events) if event["type"] == "switch"
                         and event["next_tid"] == actor.pid and event["time_ns"] > changed_ns)
        before = Events(events[:first_run])
        settings = before.of("settings", tid=actor.pid)[-1]
        self.assertEqual((settings["nice"], settings["policy"], settings["cgroup_id"]),
                         (7, os.SCHED_BATCH, child.id))
        self.assertEqual([event["mask"] for event in events.of("affinity", tid=actor.pid)],
                         [1 << CPUS[0], 1 << CPUS[-1]])
        self.assertEqual(len(before.of("affinity", tid=actor.pid)), 2)
        self.assertEqual([(event["path"], event["parent_id"], event["weight"])
                          for event in events.of("cgroup", id=child.id)],
                         [(child.path, cgroup.id, 37)])
        self.assertLess(events.index(events.of("cgroup", id=cgroup.id)[0]),
                        events.index(events.of("cgroup", id=child.id)[0]))
        self.assertEqual(len(events.of("cgroup_gone", id=child.id)), 1)
        self.assertTrue(events.of("migrate", tid=actor.pid, from_cpu=CPUS[0], to_cpu=CPUS[-1]))
        self.assertTrue(events.of("waking", tid=actor.pid, current_tid=os.getpid(), context=TASK,
                                  prio=127))
        # It is X if we reaped it before it had left the CPU.
        self.assertIn(events.of("switch", tid=actor.pid)[-1]["state"], ("Z", "X"))
        self.assertEqual(events.facts["kernel_release"], os.uname().release)
        self.assertEqual(events.facts["cgroup_v1"], CGROUP_V1)
        self.assertEqual(events.facts["recorder_pid"], recorder.process.pid)
        self.assertAlmostEqual(events.facts["wall_offset_ns"] / 1e9,
                               time.time() - time.monotonic(), delta=1)

    def test_exec_from_a_thread_priority_inheritance_and_a_cpuset(self):
        root = Path("/sys/fs/cgroup/cpuset" if CGROUP_V1 else "/sys/fs/cgroup")
        cpuset = root / f"schedwhy-test-{os.getpid()}-cpuset"
        if not CGROUP_V1:
            (root / "cgroup.subtree_control").write_text("+cpuset")
        cpuset.mkdir()
        self.addCleanup(cpuset.rmdir)
        (cpuset / "cpuset.cpus").write_text(str(CPUS[0]))
        (cpuset / "cpuset.mems").write_text("0")
        execer, holder = self.act("exec"), self.act("boost")
        (cpuset / "cgroup.procs").write_text(str(execer.pid))
        os.sched_setaffinity(holder.pid, {CPUS[0]})
        os.setpriority(os.PRIO_PROCESS, holder.pid, 0)
        recorder = self.listen("-r")
        heir, donor = self.turn(execer), self.turn(holder)
        execer.wait()
        holder.wait()
        events = recorder.finish()

        self.assertTrue(events.of("fork", tid=heir, parent_tid=execer.pid, pid=execer.pid))
        self.assertTrue(events.of("wakeup_new", tid=heir, current_tid=execer.pid))
        self.assertTrue(events.of("exec", tid=execer.pid, old_tid=heir))
        self.assertEqual(events.of("name", tid=execer.pid)[-1]["name"], "true")
        self.assertEqual(len(events.of("exit", tid=execer.pid)), 2)
        # Under PREEMPT_RT, the kernel's own locks add others.
        boosts = [(event["donor_tid"], event["old_prio"], event["new_prio"])
                  for event in events.of("boost", tid=holder.pid)]
        self.assertIn((-1, 89, 120), boosts[boosts.index((donor, 120, 89)):])
        self.assertTrue(events.of("affinity", tid=heir, mask=1 << CPUS[0], from_cpuset=1))
        self.assertTrue(events.of("affinity", tid=donor, mask=1 << CPUS[0], from_cpuset=0))

    def test_stacks_interrupts_and_wakeups(self):
        actor = self.act("nap")
        recorder = self.listen("-giw")
        self.turn(actor)
        events = recorder.finish()
        self.assert_in_order(events)
        naps = [event["stack"].split() for event in events.of("switch", tid=actor.pid, state="S")
                if "do_nanosleep" in event["stack"]]
        self.assertEqual(len(naps), 3)
        self.assertTrue(all("nap_here" in stack for stack in naps), naps)
        wakings = events.of("waking", tid=actor.pid)
        self.assertTrue(any("pipe_write" in event["stack"] for event in wakings))
        by_timer = [event["context"] for event in wakings if "hrtimer_wakeup" in event["stack"]]
        self.assertTrue(by_timer)
        self.assertLessEqual(set(by_timer), {HARDIRQ, SOFTIRQ})
        self.assertTrue(events.of("wakeup", tid=actor.pid))
        self.assertTrue(events.of("irq_enter", context=HARDIRQ))
        self.assertTrue(events.of("irq_exit", context=HARDIRQ))

    def test_a_thread_starved_since_before_attaching(self):
        hog, victim = self.act("spin"), self.act("echo")
        woken_ns = self.starve(victim, hog)
        started_ns = time.monotonic_ns()
        waits = rows("waits", "--open", "--tid", victim.pid, "--duration", "10ms")
        self.assertEqual([(wait["comm"], wait["cpu"], wait["end_ns"]) for wait in waits],
                         [("actor", CPUS[-1], None)])
        # The kernel stamps it on another clock, which may be a tick behind.
        self.assertLess(woken_ns - 20_000_000, waits[0]["start_ns"])
        self.assertLess(waits[0]["start_ns"], started_ns + 20_000_000)

    def test_ids_are_those_of_our_pid_namespace(self):
        output = run("--pid", "--fork", "--mount-proc", LIVE_EVENTS, "--", "sh", "-c",
                     "sleep 0.02; exit 7", program="unshare", status=7).stdout
        events = Events(json_rows(output))
        self.assertEqual((events.facts["recorder_pid"], events.facts["command_pid"]), (1, 2))
        self.assertTrue(events.of("fork", tid=2, parent_tid=1))
        self.assertEqual(events.of("name", tid=3)[-1]["name"], "sleep")
        self.assertEqual(events.of("switch", tid=3)[-1]["state"], "Z")
        inside = {event["tid"] for event in events.of("switch") if event["tid"] < OUTSIDE_ID_BASE}
        self.assertEqual(inside - {0}, {1, 2, 3})

    def test_ids_inside_another_pid_namespace(self):
        recorder = self.listen("-r")
        inode = run("--pid", "--fork", "stat", "-Lc%i", "/proc/self/ns/pid", program="unshare")
        events = recorder.finish()
        self.assertTrue(events.of("settings", pid_namespace=int(inode.stdout), inner_tid=1))
        self.assertEqual(events.of("settings", tid=os.getpid())[0]["inner_tid"], -1)

    def test_it_needs_only_two_capabilities(self):
        # Linux 5.10 counts BPF's memory as locked, and only a third capability could allow more.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (2**28, 2**28))
        output = run("--bounding-set=-all,+bpf,+perfmon", LIVE_EVENTS, "-i", "--", "true",
                     program="setpriv").stdout
        events = Events(json_rows(output))
        self.assertTrue(events.of("exit", tid=events.facts["command_pid"]))
        self.assertTrue(events.of("name", tid=os.getpid()))

    def test_the_command_does_not_inherit_the_readers_priority(self):
        output = run("-q", "--", "nice", program=LIVE_EVENTS).stdout
        self.assertEqual(int(output.split()[0]), os.getpriority(os.PRIO_PROCESS, 0))

    def test_a_flood_of_renames_makes_no_gap_and_the_last_name_arrives(self):
        actor = self.act("rename")
        recorder = self.listen("-r")
        stop(recorder.process)
        self.turn(actor)
        recorder.process.send_signal(signal.SIGCONT)
        wait_until(lambda: f'"tid":{actor.pid},"name":"final"' in recorder.output.read_text())
        events = recorder.finish()
        self.assertEqual(events.of("lost"), [])
        self.assertGreater(events.facts["unplaced_lost_events"], 0)

    def test_autogroups_are_those_in_proc(self):
        recorder = self.listen("-r")
        actor = self.act("echo", start_new_session=True)
        # Only the root cgroup has them.
        if os.path.exists(f"/proc/{actor.pid}/autogroup"):
            groups = Path(f"/proc/{actor.pid}/cgroup").read_text()
            applies = (Path("/proc/sys/kernel/sched_autogroup_enabled").read_text() == "1\n" and
                       re.search(r"(?m)\bcpu(,\w+)?:/$" if CGROUP_V1 else r"(?m)^0::/$", groups))
            number = int(re.search(r"\d+", Path(f"/proc/{actor.pid}/autogroup").read_text())[0])
        else:
            applies = number = 0
        self.turn(actor)
        self.assertEqual(recorder.finish().of("settings", tid=actor.pid)[-1]["autogroup"],
                         number if applies else 0)

    def test_steal_is_what_proc_stat_counts(self):
        def stolen_ns():
            ticks = Path("/proc/stat").read_text().split()[8]
            return int(ticks) * 10**9 // os.sysconf("SC_CLK_TCK")
        before_ns = stolen_ns()
        recorder = self.listen("-r")
        attached_ns = stolen_ns()
        time.sleep(0.3)
        ending_ns = stolen_ns()
        told_ns = sum(event["stolen_ns"] for event in recorder.finish().of("steal"))
        # /proc/stat is rounded, and learns of steal only at a CPU's tick.
        slack_ns = 30_000_000 * os.cpu_count()
        self.assertLessEqual(told_ns, stolen_ns() - before_ns + slack_ns)
        self.assertGreaterEqual(told_ns, ending_ns - attached_ns - slack_ns)

    def test_a_stopped_reader_reports_its_gap_and_recovers(self):
        bystander = self.act("echo")
        recorder = self.listen("-r")
        stop(recorder.process)
        stopped_ns = time.monotonic_ns()
        flood = self.act("flood")
        os.sched_setaffinity(flood.pid, {CPUS[-1]})
        records = self.turn(flood)
        self.assertGreater(records, LARGEST_LANE)
        resumed_ns = time.monotonic_ns()
        recorder.process.send_signal(signal.SIGCONT)
        named = f'"tid":{bystander.pid},"name"'
        wait_until(lambda: recorder.output.read_text().count(named) >= 2)
        bystander.communicate()
        events = recorder.finish()

        self.assert_in_order(events)
        gaps = events.of("lost", cpu=CPUS[-1])
        self.assertLess(stopped_ns, gaps[0]["time_ns"])
        self.assertLess(gaps[0]["time_ns"], resumed_ns)
        self.assertLess(resumed_ns, gaps[0]["until_ns"])
        self.assertGreaterEqual(sum(gap["count"] for gap in gaps), records - LARGEST_LANE)
        self.assertGreater(events.of("exit", tid=bystander.pid)[0]["time_ns"], gaps[0]["until_ns"])
