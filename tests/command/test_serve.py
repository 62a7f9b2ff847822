import contextlib
import gzip
import re
from decimal import Decimal

import two_cpus
from harness import PROJECT, run
from serving import REQUEST, ServeCase, fetch, needs


class Serve(ServeCase):
    def by_hand(self, *arguments):
        path = self.scratch() / "trace.txt"
        path.write_bytes(two_cpus.TRACE)
        return self.serve(path, *arguments)

    def test_the_totals_of_a_trace(self):
        """Its waits are 100 and 500 us behind a task, and 400, 1200 and 100 us on an idle CPU."""
        server = self.by_hand()
        page = server.scrape()
        for edge, count in {"0.000025": 0, "0.0001": 2, "0.00025": 2, "0.0005": 4, "0.001": 4,
                            "0.0025": 5, "+Inf": 5}.items():
            self.assertEqual(page.total("schedwhy_wait_seconds_bucket", le=edge), count)
        self.assertEqual(page.total("schedwhy_cgroup_wait_seconds_sum", cgroup="unknown"),
                         Decimal("0.0023"))
        for cause, seconds in {"task": "0.0006", "idle": "0.0017"}.items():
            self.assertEqual(page.total("schedwhy_waiting_seconds_total", cause=cause),
                             Decimal(seconds))
        self.assertEqual(page.total("schedwhy_switches_total"), 11)
        self.assertNotIn(b'cause="irq"', page.body)
        server.stop()

    def test_filters_choose_the_victims(self):
        page = self.by_hand("--comm", "worker").scrape()
        self.assertEqual(page.total("schedwhy_wait_seconds_sum"), Decimal("0.0013"))

    def test_the_cap_loses_nothing(self):
        whole, capped = (self.serve(self.simulate(9), "--max-cgroups", most).scrape()
                         for most in (99, 3))
        self.assertEqual(len(capped.cgroups()), 3 + 1)
        self.assertEqual(capped.total("schedwhy_cgroups_in_other"), len(whole.cgroups()) - 1 - 3)
        for metric in ("wait_seconds_count", "waiting_seconds_total", "inflicted_seconds_total"):
            self.assertGreater(capped.total(f"schedwhy_cgroup_{metric}", cgroup="other"), 0)
            self.assertEqual(capped.total(f"schedwhy_cgroup_{metric}"),
                             whole.total(f"schedwhy_cgroup_{metric}"))

    def test_it_answers_only_with_metrics(self):
        server = self.by_hand()
        body = server.scrape().body
        for method, path, status in (("GET", "/", 200), ("GET", "/metrics/../x", 404),
                                     ("POST", "/metrics", 405), ("DELETE", "/metrics", 405),
                                     ("HEAD", "/metrics", 200)):
            reply = fetch(server.port, path, method)
            self.assertEqual(reply.status, status)
            self.assertIn(reply.body, (b"schedwhy answers GET /metrics\n", b""))
        for junk in (b"\xff\r\n\r\n", b"GET /" + b"a" * 20000, REQUEST[:-2] + b"x: y\r\n" * 4000):
            with contextlib.suppress(ConnectionError):
                self.assertNotIn(b" 200 ", self.stall(server, junk).recv(20))
        self.assertEqual(fetch(server.port, "/metrics?a=b").body, body)
        server.stop()

    def test_it_compresses_if_asked(self):
        server = self.by_hand()
        plain, packed = (fetch(server.port, "/metrics", headers={"Accept-Encoding": accepted})
                         for accepted in ("gzip;q=0", "br, gzip"))
        self.assertIsNone(plain.getheader("Content-Encoding"))
        self.assertEqual(packed.getheader("Content-Encoding"), "gzip")
        self.assertEqual(gzip.decompress(packed.body), plain.body)

    def test_stalled_clients_keep_nobody_out_and_do_not_delay_the_end(self):
        server = self.serve(self.simulate(1000))
        silent = self.stall(server, b"")
        for request in (REQUEST, REQUEST[:20], b"") * 30:
            self.stall(server, request)
        self.assertIn(b"schedwhy_build_info", fetch(server.port, "/metrics").body)
        with contextlib.suppress(ConnectionError):
            self.assertEqual(silent.recv(1), b"")
        server.stop()

    def test_mistakes_are_named(self):
        taken = self.by_hand().port
        for status, words, *arguments in (
                (1, "already in use", "--listen", taken),
                (2, "give a port", "--listen", ":9753"),
                (2, "give a port", "--listen", "65536"),
                (2, "give a port", "--listen", "::1"),
                (2, "give a port", "--listen", ""),
                (1, "no user 'no-such-user'", "--user", "no-such-user"),
                (2, "at most", "--max-cgroups", 10**9),
                (2, "at least 1s", "--expire", "10ms"),
                (2, "needs --trigger", "-o", "x.swy"),
                (2, "record --trigger", "--trigger", "1ms"),
                (1, "missing.swy", "--listen", 0)):
            self.assertIn(words, run("serve", "-i", "missing.swy", *arguments, status=status).stderr)

    def test_the_manual_lists_every_metric(self):
        manual = (PROJECT / "docs" / "serve.md").read_text()
        metrics = re.findall(r"# TYPE (\w+)", self.by_hand().scrape().body.decode())
        self.assertGreater(len(metrics), 10)
        self.assertEqual([metric for metric in metrics if f"`{metric}`" not in manual], [])

    @needs("promtool")
    def test_promtool_accepts_the_page(self):
        page = self.serve(self.simulate(5)).scrape()
        run("check", "metrics", program="promtool", stdin=page.body)
