import subprocess
import sys
from pathlib import Path

from support.tools import tool

UNIT = Path(__file__).parents[2] / "deploy/mailprint.service"


def complaints(folder, text):
    """A setting that systemd does not know is only warned of, so the exit status does not tell."""
    (folder / UNIT.name).write_text(text.replace("/opt/mailprint/bin", str(Path(sys.executable).parent)))
    done = subprocess.run([tool("systemd-analyze"), "verify", folder / UNIT.name], capture_output=True, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    assert complaints(tmp_path, UNIT.read_text()) == (0, [])
    assert complaints(tmp_path, UNIT.read_text().replace("KillMode", "KilMode"))[1]
