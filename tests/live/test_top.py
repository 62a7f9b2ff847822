import subprocess

from harness import BINARY, TOOLS, Case, needs_root
from terminal import Terminal, needs_tmux


@needs_root
@needs_tmux
class LiveTop(Case):
    def test_a_planted_wait_shows_and_is_explained(self):
        terminal = Terminal(self, f"{BINARY} top -d 200ms --comm victim", width=120)
        terminal.until("totals of")
        subprocess.run([TOOLS / "plant", "-n", "3"], stdout=subprocess.DEVNULL, check=True)
        self.assertRegex(terminal.until("real-time hog["), r"victim\[\d+\]")
        terminal.press("Enter")
        self.assertRegex(terminal.until("VERDICT"), r"hog\[\d+\] +FIFO")
        terminal.press("q", "q")
        self.assertIn("status 0", terminal.until("restored"))
