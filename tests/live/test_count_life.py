"""What count mode needs in order to start, and what it leaves behind."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import BINARY, json_rows, needs_root, run
from live.counting import CountCase, hooks_of


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_loaded(program_id):
    tool = shutil.which("bpftool", path="/usr/sbin:/usr/bin")
    return run("prog", "show", "id", program_id, program=tool, status=None).returncode == 0


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@needs_root
class Life(CountCase):
    def as_nobody(self, *capabilities, **options):
        folder = self.scratch()
        folder.chmod(0o755)
        granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        # Linux 5.10 charges maps to this limit.
        limit = ["prlimit", "--memlock=unlimited"] if os.uname().release.startswith("5.10.") else []
        program, *arguments = [
            *limit, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
            f"--inh-caps={granted}", f"--ambient-caps={granted}", shutil.copy(BINARY, folder),
            "hist", "-P", "--format", "json", "--", "sleep", "0.01"]
        return run(*arguments, program=program, **options)

    def assert_one_sentence(self, done, cure):
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, rf"\Aschedwhy: [^\n]*{cure}[^\n]*\n\Z")

    def test_two_capabilities_are_enough(self):
        [row] = json_rows(self.as_nobody("bpf", "perfmon").stdout)
        self.assertEqual(row["comm"], "sleep")

    def test_missing_privilege_names_the_cure(self):
        for capabilities in [], ["bpf"]:
            self.assert_one_sentence(self.as_nobody(*capabilities, status=1),
                                     "sudo.*CAP_BPF and CAP_PERFMON")

    def test_a_user_namespace_is_named_as_the_obstacle(self):
        if run("-Ur", "true", program="unshare", status=None).returncode:
            self.skipTest("needs user namespaces, which a chroot does not have")
        self.assert_one_sentence(run("-Ur", BINARY, "hist", program="unshare", status=1),
                                 "user namespace")

    def test_missing_btf_names_the_cure(self):
        hide = f"mount -t tmpfs none /sys/kernel/btf && exec {BINARY} slower"
        self.assert_one_sentence(run("--mount", "sh", "-c", hide, program="unshare", status=1),
                                 "CONFIG_DEBUG_INFO_BTF")

    def test_nothing_outlives_a_kill(self):
        process = self.spawn(BINARY, "slower", "--format", "json", "--", "sh", "-c",
                             "echo $$; exec sleep 100", stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        command_pid = int(next(line for line in process.stdout if line[0].isdigit()))
        hooks = hooks_of(process.pid)
        self.assertTrue(hooks and all(map(is_loaded, hooks)))
        self.assertEqual(hooks_of(command_pid), set())
        process.send_signal(signal.SIGKILL)
        self.assertTrue(eventually(lambda: not any(map(is_loaded, hooks))))
        self.assertTrue(eventually(lambda: not is_running(command_pid)))

    def test_the_duration_ends_the_command(self):
        done = run("hist", "--duration", "200ms", "--", "sh", "-c", "echo $$ >&2; exec sleep 1000")
        [command_pid] = filter(str.isdigit, done.stderr.splitlines())
        self.assertFalse(is_running(command_pid))

    def test_a_command_that_cannot_start_is_named(self):
        self.assert_one_sentence(run("hist", "--", "/no/such/program", status=1),
                                 "cannot run '/no/such/program': No such file")
