"""Where compiled kernels are kept, on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mailprint.record import jit

CALLER = """from mailprint.record.jit import kernel
from mailprint.record.callee import callee

@kernel
def caller():
    return callee()
"""
CALLEE = """from mailprint.record.jit import kernel

@kernel
def callee():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "mailprint/record"
    folder.mkdir(parents=True)
    shutil.copy(jit.__file__, folder)
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(1)}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def result(package, **environment):
    command = [sys.executable, "-B", "-c", "from mailprint.record.caller import caller; print(caller())"]
    return int(subprocess.check_output(command, cwd=package.parents[1], env=os.environ | environment))


def test_a_kernel_is_compiled_anew_when_one_that_it_calls_in_another_file_changes(package):
    assert result(package) == 1
    kept = set(package.parent.rglob("caller*.nbc"))
    (package / "callee.py").write_text(CALLEE.format(2))
    assert result(package) == 2
    assert kept and not any(map(Path.exists, kept))


def test_kernels_run_where_nothing_can_be_written(package):
    for folder in (package, package.parent):
        (folder / "__pycache__").touch()  # unlike a missing permission, this also stops root
    assert result(package, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == 1
