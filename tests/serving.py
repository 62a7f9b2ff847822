"""What the tests of `serve` share: a server on a free loopback port, and a reader of its page."""

import http.client
import re
import shutil
import socket
import subprocess
import time
import unittest
from decimal import Decimal

from harness import BINARY, PROJECT, TOOLS, Case

RULES = PROJECT / "contrib" / "prometheus" / "schedwhy.rules.yml"
DASHBOARD = PROJECT / "contrib" / "grafana" / "schedwhy.json"
UNIT = PROJECT / "contrib" / "systemd" / "schedwhy.service"
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"
PATIENCE_S = 60
LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
SAMPLE = re.compile(rf'(\w+)(?:\{{((?:{LABEL},?)+)\}})? (?P<value>[\d.]+)')


def needs(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"needs {' and '.join(programs)}")


def eventually(check):
    """The first true result of `check`."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := check()):
        if time.monotonic() > deadline_s:
            raise AssertionError("it never happened")
        time.sleep(0.05)
    return result


def fetch(port, path, method="GET", **options):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    try:
        connection.request(method, path, **options)
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply
    finally:
        connection.close()


class Page:
    """One scrape. It refuses bad UTF-8, a malformed line and a repeated series."""

    def __init__(self, body):
        self.body, self.samples = body, {}
        for line in body.decode().split("\n")[:-1]:
            if line.startswith("#"):
                continue
            found = SAMPLE.fullmatch(line)
            assert found, line
            labels = frozenset((key, re.sub(r"\\(.)", r"\1", value))
                               for key, value in re.findall(LABEL, found[2] or ""))
            assert (found[1], labels) not in self.samples, line
            self.samples[found[1], labels] = Decimal(found["value"])

    def total(self, metric, **wanted):
        return sum(value for (name, labels), value in self.samples.items()
                   if name == metric and labels >= set(wanted.items()))

    def cgroups(self):
        return {value for _, labels in self.samples for key, value in labels if key == "cgroup"}


class Server:
    def __init__(self, process):
        self.process, self.notes = process, ""
        while not (found := re.search(r"serving http://127\.0\.0\.1:(\d+)/metrics", self.notes)):
            line = process.stderr.readline()
            assert line, f"it did not start: {self.notes}"
            self.notes += line
        self.port = int(found[1])

    def scrape(self):
        return Page(fetch(self.port, "/metrics").body)

    def scrape_when(self, check):
        return eventually(lambda: page if check(page := self.scrape()) else None)

    def stop(self):
        self.process.terminate()
        self.notes += self.process.stderr.read()
        assert self.process.wait() == 0, self.notes


class ServeCase(Case):
    def launch(self, *command, **options):
        process = self.enterContext(subprocess.Popen(list(map(str, command)), **options))
        self.addCleanup(process.kill)
        return process

    def serve(self, *arguments, wrapper=(), program=BINARY, **options):
        return Server(self.launch(*wrapper, program, "serve", "--listen", 0, *arguments,
                                  stderr=subprocess.PIPE, text=True, **options))

    def simulate(self, cgroups):
        path = self.scratch() / "trace.swy"
        with path.open("wb") as file:
            self.launch(TOOLS / "simulate", "swy", "--cgroups", cgroups, "--threads", 4 * cgroups,
                        "--threads-per-process", 1, "--switches", 20000, stdout=file).wait()
        return path

    def stall(self, server, request):
        """A client that sends this much, and never reads."""
        client = self.enterContext(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.settimeout(PATIENCE_S)
        client.connect(("127.0.0.1", server.port))
        client.sendall(request)
        return client
