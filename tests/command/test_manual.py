"""--help, the man pages and the completions agree with each other and with the parser."""

import os
import re
import shlex
import shutil
import subprocess
import unittest

from harness import BUILD, PROJECT, Case, run
from terminal import Terminal, needs_tmux

MANUAL = BUILD / "manual"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
OVERVIEW = run("--help").stdout
COMMANDS = re.findall(r"(?m)^  (\w+)  ", OVERVIEW.split("commands:")[1].split("examples:")[0])
HELP = {command: run(command, "--help").stdout for command in COMMANDS}


def option_names(text, indent):
    lines = re.findall(rf"(?m)^ {{{indent}}}(?:(-\w), )?(--[\w-]+)", text)
    return {name for line in lines for name in line if name}


def options_in_help(command):
    return option_names(HELP[command].split("\noptions:\n")[1].split("\nexamples:\n")[0], "2,6")


def examples_in(text):
    return re.findall(r"(?m)^  (\S.*)", text.split("\nexamples:\n")[1])


def shell_words(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


class Help(Case):
    def test_it_lists_every_command(self):
        self.assertLess({path.stem for path in PROJECT.glob("src/cli/commands/*.c")}, set(COMMANDS))

    def test_the_parser_knows_every_option(self):
        for command in COMMANDS:
            with self.subTest(command):
                options = options_in_help(command) - {"-h", "--help"}
                self.assertTrue(options)
                for option in options:
                    # A flag leads on to the first --help, and an option with a value takes it.
                    self.assertNotIn("unknown option", run(command, option, "--help", "--help", status=None).stderr)

    def test_every_example_is_right_usage(self):
        empty = self.scratch()
        for line in examples_in(OVERVIEW) + [line for text in HELP.values() for line in examples_in(text)]:
            with self.subTest(line):
                words = shlex.split(next(part for part in line.split(" | ") if "schedwhy" in part))
                words = words[words.index("schedwhy") + 1:]
                if line.startswith("sudo") or "--duration" in words:
                    end = words.index("--") if "--" in words else len(words)
                    self.assertIn("usage:", run(*words[:end], "--help").stdout)
                else:
                    self.assertIn("No such file", run(*words, status=1, cwd=empty).stderr)

    def test_the_version_is_the_packages(self):
        version = re.match(r"schedwhy \((.*?)\)", (PROJECT / "debian" / "changelog").read_text())[1]
        self.assertEqual(run("--version").stdout, f"schedwhy {version}\n")


@unittest.skipUnless(shutil.which("man") and shutil.which("groff"), "needs man and groff")
class ManPages(Case):
    def page(self, name):
        done = subprocess.run(["man", "--warnings", "-l", MANUAL / "man1" / f"{name}.1"], check=True,
                              capture_output=True, text=True,
                              env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "120"})
        self.assertEqual(done.stderr, "")
        return done.stdout

    def test_each_has_the_options_and_examples_of_help(self):
        for command in COMMANDS:
            with self.subTest(command):
                page = self.page(f"schedwhy-{command}")
                options = page.split("\nOPTIONS\n")[1].split("\nEXAMPLES\n")[0]
                self.assertEqual(option_names(options, "5,7"), options_in_help(command))
                for line in examples_in(HELP[command]):
                    self.assertIn(line, page)

    def test_the_first_names_the_others_and_shows_real_output(self):
        page = self.page("schedwhy")
        for command in COMMANDS:
            self.assertIn(f"schedwhy-{command}(1)", page)
        shown = re.search(r"FROM ms.*?\n\n", page, re.S)[0].strip().splitlines()
        real = run("explain", PROJECT / "examples" / "spinner.perf.data.xz").stdout
        for line in shown:
            self.assertIn(" ".join(line.split()), " ".join(real.split()))


class Completion:
    """Types at a real shell. Each case is what is typed before Tab, and what is then on the line."""

    CASES = (("schedwhy lat", "schedwhy latency"), ("schedwhy help expl", "schedwhy help explain"),
             ("schedwhy hist --mil", "schedwhy hist --milliseconds"),
             ("schedwhy hist --style b", "schedwhy hist --style btrace"),
             ("schedwhy waits --format=j", "schedwhy waits --format=json"),
             ("schedwhy --format c", "schedwhy --format csv"), ("schedwhy --vers", "schedwhy --version"),
             ("schedwhy my", r"schedwhy my\ trace.dat"), ("schedwhy info my", r"schedwhy info my\ trace.dat"),
             ("schedwhy hist -mi my", r"schedwhy hist -mi my\ trace.dat"),
             ("schedwhy info --input=my", r"schedwhy info --input=my\ trace.dat"),
             ("schedwhy timehist --symfs ro", "schedwhy timehist --symfs root/"),
             ("schedwhy record -- sha512s", "schedwhy record -- sha512sum"))

    def complete_in(self, shell, setup):
        folder = self.scratch()
        (folder / "root").mkdir()
        for name in ("my trace.dat", "rose"):
            (folder / name).touch()
        (folder / "setup").write_text(f"cd {folder}; PS1='ready> '; {setup}\n")
        terminal = Terminal(self, f"env HOME={folder} {shell}")
        terminal.press(f". {folder}/setup", "Enter")
        terminal.until("ready>")
        for typed, expected in self.CASES:
            terminal.press("C-u", "C-l", typed, "Tab")
            terminal.until(expected)


class Bash(Case, Completion):
    def test_it_has_the_options_of_help(self):
        for command in COMMANDS:
            offered = shell_words("bash", "-c", f'. "$0"; COMP_WORDS=(schedwhy {command} -) COMP_CWORD=2; '
                                  f'_schedwhy schedwhy - {command}; printf "%s\\n" "${{COMPREPLY[@]}}"',
                                  MANUAL / "schedwhy")
            self.assertEqual(set(offered), options_in_help(command))

    @needs_tmux
    def test_alone(self):
        self.complete_in("bash --norc", f". {MANUAL}/schedwhy")

    @needs_tmux
    @unittest.skipUnless(os.path.exists(BASH_COMPLETION), "needs bash-completion")
    def test_with_bash_completion(self):
        self.complete_in("bash --norc", f". {BASH_COMPLETION}; . {MANUAL}/schedwhy")


@unittest.skipUnless(shutil.which("zsh"), "needs zsh")
class Zsh(Case, Completion):
    def test_it_has_the_options_of_help(self):
        for command in COMMANDS:
            specs = shell_words("zsh", "-fc", f'_arguments() {{ print -rl -- $@ }}; words=(schedwhy {command} -) '
                                'CURRENT=3; . $1', "zsh", MANUAL / "_schedwhy")
            offered = re.findall(r"(?m)^\*?(-[\w-]+)[+=]?\[", "\n".join(specs))
            self.assertEqual(set(offered), options_in_help(command))

    @needs_tmux
    def test_in_the_shell(self):
        self.complete_in("zsh -f", f"bindkey -e; fpath=({MANUAL} $fpath); autoload compinit; compinit -uD")
