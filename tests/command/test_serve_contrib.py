"""The rules and the unit in contrib/, in the programs that they are written for."""

from harness import BINARY, FIXTURES, Case, run
from serving import RULES, UNIT, needs


class Contrib(Case):
    @needs("promtool")
    def test_the_rules(self):
        run("check", "rules", RULES, program="promtool")
        run("test", "rules", FIXTURES / "serve" / "rules.test.yml", program="promtool")

    @needs("systemd-analyze")
    def test_the_unit(self):
        unit = self.scratch() / UNIT.name
        unit.write_text(UNIT.read_text().replace("/usr/bin/schedwhy", str(BINARY.resolve())))
        checked = run("verify", "--man=no", unit, program="systemd-analyze")
        self.assertNotIn(unit.name, checked.stderr)
        run("security", "--offline=true", "--threshold=20", unit, program="systemd-analyze")
