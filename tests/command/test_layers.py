import re

from harness import PROJECT, Case


class Layers(Case):
    def test_includes_run_the_way_that_the_architecture_says(self):
        page = (PROJECT / "docs" / "architecture.md").read_text()
        layers = re.findall(r"(?m)^\| `(\w+)` \|", page.split("## Adding")[0])
        self.assertEqual(sorted(layers), sorted(path.name for path in (PROJECT / "src").iterdir() if path.is_dir()))
        for rank, layer in enumerate(layers):
            for path in (PROJECT / "src" / layer).rglob("*.[ch]"):
                included = set(re.findall(r'#include "(\w+)/', path.read_text()))
                self.assertFalse(included & set(layers[rank + 1:]), path)
