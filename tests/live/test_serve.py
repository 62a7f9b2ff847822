import contextlib
import json
import os
import re
import resource
import shutil
import signal
import unittest
import urllib.parse
from pathlib import Path

from harness import BINARY, TOOLS, needs_root, rows, run
from live.counting import IN_GUEST
from serving import DASHBOARD, REQUEST, RULES, UNIT, ServeCase, eventually, fetch, needs

NOBODY = 65534
CAP_BPF = 1 << 39
HOSTILE_NAMES = {
    b'a",b="c"} 1 #': 'a",b="c"} 1 #',
    b"back\\slash\\": "back\\slash\\",
    b"\x1b[31m\r\t": r"\x1b[31m\x0d\x09",
    b"\xff\xc3(": r"\xff\xc3(",
    rb"\xff\xc3(": r"\xff\xc3(",
    "\u202e<b>é".encode(): r"\xe2\x80\xae<b>é",
}


def lift_locked_memory_limit():
    """As the unit does. Only Linux 5.10 needs it."""
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)


@needs_root
class Live(ServeCase):
    def setUp(self):
        self.v1 = Path("/sys/fs/cgroup/cpu/cpu.shares").exists()
        self.label = f"/schedwhy-test-{os.getpid()}"
        self.top = Path("/sys/fs/cgroup", "cpu" if self.v1 else "", self.label[1:])
        self.top.mkdir()
        self.addCleanup(self.top.rmdir)
        if not self.v1:
            for group in (self.top.parent, self.top):
                (group / "cgroup.subtree_control").write_text("+cpu")

    def new_cgroup(self, name):
        group = self.top / os.fsdecode(name)
        group.mkdir()
        self.addCleanup(lambda: group.exists() and group.rmdir())
        return group

    def run_in(self, group, script, cpu=max(os.sched_getaffinity(0))):
        return self.launch("taskset", "-c", cpu, "sh", "-c", f'echo $$ >"$0/cgroup.procs"; {script}',
                           group)

    def visit(self, name):
        group = self.new_cgroup(name)
        self.run_in(group, "sleep 0.01; sleep 0.01").wait()
        return group

    def test_a_neighbour_is_charged_with_what_its_victim_suffers(self):
        groups = [self.new_cgroup(name) for name in ("victim", "hog")]
        server = self.serve("--cgroup", f"{self.label}/victim")
        for group in groups:
            self.run_in(group, "while :; do :; done")
        page = server.scrape_when(lambda page: page.total(
            "schedwhy_cgroup_inflicted_seconds_total", cgroup=f"{self.label}/hog") > 0.05)
        self.assertEqual(
            page.total("schedwhy_cgroup_inflicted_seconds_total"),
            page.total("schedwhy_cgroup_suffered_seconds_total", cgroup=f"{self.label}/victim"))

    def test_a_thread_without_quota_shows_while_it_waits(self):
        server = self.serve()
        group = self.new_cgroup("limited")
        limits = {"cpu.cfs_period_us": "1000000", "cpu.cfs_quota_us": "10000"}
        for name, value in (limits if self.v1 else {"cpu.max": "10000 1000000"}).items():
            (group / name).write_text(value)
        # On a CPU where the kernel withholds a switch each second, every such wait is dropped.
        for cpu in sorted(os.sched_getaffinity(0))[-2:]:
            self.run_in(group, "while :; do :; done", cpu)
        cgroup = f"{self.label}/limited"
        server.scrape_when(lambda page: 0.3 < page.total(
            "schedwhy_cgroup_longest_open_wait_seconds", cgroup=cgroup))
        server.scrape_when(lambda page: 0.3 < page.total(
            "schedwhy_cgroup_waiting_seconds_total", cgroup=cgroup, cause="throttled"))

    def test_a_removed_cgroup_expires_and_no_counter_falls(self):
        server = self.serve("--expire", "1s")
        self.stall(server, REQUEST)
        group = self.visit("brief")
        before = server.scrape_when(lambda page: f"{self.label}/brief" in page.cgroups())
        group.rmdir()
        after = server.scrape_when(lambda page: f"{self.label}/brief" not in page.cgroups())
        for series in before.samples.keys() & after.samples.keys():
            if series[0].endswith(("_total", "_bucket", "_sum", "_count")):
                self.assertGreaterEqual(after.samples[series], before.samples[series], series)
        self.assertEqual(after.total("schedwhy_lost_events_total"), 0)

    def assert_unprivileged(self, server, uid):
        server.scrape()
        tasks = list(Path(f"/proc/{server.process.pid}/task").iterdir())
        self.assertEqual(len(tasks), 2)
        for task in tasks:
            is_reader = int(task.name) == server.process.pid
            old_kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 19)
            status = dict(re.findall(r"(\w+):\t(.*)", (task / "status").read_text()))
            for name in ("CapPrm", "CapEff", "CapInh", "CapAmb"):
                self.assertIn(int(status[name], 16), (0, CAP_BPF * (is_reader and old_kernel)))
            self.assertEqual((status["NoNewPrivs"], status["Uid"].split()), ("1", [str(uid)] * 4))
            self.assertEqual(os.getpriority(os.PRIO_PROCESS, int(task.name)),
                             -20 if is_reader else os.getpriority(os.PRIO_PROCESS, 0))

    def test_root_becomes_nobody(self):
        server = self.serve()
        self.assert_unprivileged(server, NOBODY)
        server.stop()

    def test_recordings_belong_to_whoever_ran_sudo(self):
        folder, sudo = self.scratch(), {**os.environ, "SUDO_UID": "4321"}
        self.assertIn("as user 4321", run("serve", "--listen", 0, "--keep", "1s", "-o", folder,
                                          env=sudo, status=1).stderr)
        os.chown(folder, 4321, 4321)
        server = self.serve("--keep", "1s", "-o", folder, env=sudo)
        self.assert_unprivileged(server, 4321)
        server.process.send_signal(signal.SIGUSR1)
        server.scrape_when(lambda page: page.total("schedwhy_recordings_saved_total"))
        self.assertEqual((folder / "schedwhy-001.swy").stat().st_uid, 4321)

    @needs("setpriv")
    def test_the_units_capabilities_suffice_to_record_a_stall(self):
        folder = self.scratch()
        os.chown(folder, NOBODY, NOBODY)
        granted = re.search(r"AmbientCapabilities=(.*)", UNIT.read_text())[1].lower().split()
        sets = ",".join(["-all", *(name.replace("cap_", "+") for name in granted)])
        server = self.serve(
            "--trigger", "20ms", "--comm", "victim", cwd=folder, program=shutil.copy(BINARY, folder),
            preexec_fn=lift_locked_memory_limit,
            wrapper=("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--nnp",
                     f"--inh-caps={sets}", f"--ambient-caps={sets}", f"--bounding-set={sets}"))
        self.assert_unprivileged(server, NOBODY)
        run("-n", 1, program=TOOLS / "plant")
        server.scrape_when(lambda page: page.total("schedwhy_recordings_saved_total"))
        server.stop()
        self.assertGreater(max(wait["delay_ns"] for path in folder.glob("*.swy")
                               for wait in rows("waits", "--comm", "victim", path)), 20e6)

    def prometheus(self, **jobs):
        folder = self.scratch()
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": job, "static_configs": [
                {"targets": [f"127.0.0.1:{server.port}" for server in servers]}]}
                for job, servers in jobs.items()]}))
        with (folder / "log").open("w") as log:
            self.launch("prometheus", "--web.listen-address=127.0.0.1:0", "--storage.tsdb.path=data",
                        "--config.file=prometheus.yml", cwd=folder, stderr=log)
        port = int(eventually(lambda: "Server is ready" in (log := (folder / "log").read_text()) and
                              re.search(r'"Listening on" address=127\.0\.0\.1:(\d+)', log))[1])

        def query(expression):
            reply = fetch(port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            self.assertEqual(reply.status, 200, reply.body)
            return json.loads(reply.body)["data"]["result"]
        return query

    def assert_adds_up(self, query, traces):
        """Prometheus's percentile must lie in the bucket that holds the true one."""
        eventually(lambda: len(query('up{job="traces"} == 1')) == len(traces))
        delays_s = sorted(row["delay_ns"] / 1e9 for path in traces for row in rows("waits", path))
        buckets = 'sum by (le) (schedwhy_cgroup_wait_seconds_bucket{job="traces"})'
        counts = {float(row["metric"]["le"]): int(row["value"][1]) for row in query(buckets)}
        self.assertEqual(counts, {edge: sum(s <= edge for s in delays_s) for edge in counts})
        true_s = delays_s[int(0.99 * len(delays_s))]
        found_s = float(query(f"histogram_quantile(0.99, {buckets})")[0]["value"][1])
        self.assertEqual(*(sum(edge < s for edge in counts) for s in (true_s, found_s)))

    @needs("prometheus", "promtool")
    @unittest.skipIf(IN_GUEST, "takes minutes under emulation, and does not depend on the kernel")
    def test_prometheus_scrapes_a_fleet(self):
        traces = [self.simulate(cgroups) for cgroups in (2, 9)]
        machines = [self.serve() for _ in range(2)]
        query = self.prometheus(machines=machines, traces=list(map(self.serve, traces)))
        for name in HOSTILE_NAMES:
            self.visit(name)
        labels = {f"{self.label}/{label}" for label in HOSTILE_NAMES.values()}
        page = machines[0].scrape_when(lambda page: labels <= page.cgroups())
        run("check", "metrics", program="promtool", stdin=page.body)
        eventually(lambda: labels <= {row["metric"]["cgroup"] for row in query(
            'count by (cgroup) (schedwhy_cgroup_wait_seconds_count{job="machines"}) == 2')})
        self.assert_adds_up(query, traces)

        records = re.findall(r"record: (\S+)", RULES.read_text())
        dashboard = json.loads(DASHBOARD.read_text())
        panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        menus = re.findall(r"label_values\((.*), \w+\)", "\n".join(
            variable["query"] for variable in dashboard["templating"]["list"]))
        self.assertTrue(records and panels and menus)
        for expression in (*records, *panels, *menus):
            typed = re.sub(r"\$(instance|name)", ".*", expression.replace("$__rate_interval", "1m"))
            with self.subTest(typed):
                eventually(lambda: any(row["value"][1] != "NaN" for row in query(typed)))
