import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_test_that_the_manual_cites_exists():
    cited = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/reliability.md").read_text()))
    defined = {
        name for file in ROOT.glob("tests/*/test_*.py") for name in re.findall(r"def (test_\w+)", file.read_text())
    }
    assert cited
    assert cited - defined == set()
