"""How Mailprint compiles a loop, and where it keeps the result."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import numba

_CONFIG: Any = numba.config
_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from mailprint\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles on first call, and keeps the result on disk if it can. Other threads run while a kernel does."""
    folder, usual = _cache_folder(Path(function.__code__.co_filename)), _CONFIG.CACHE_DIR
    _CONFIG.CACHE_DIR = folder or usual  # read once, as the function is wrapped
    try:
        return cast(Function, numba.njit(cache=bool(folder), nogil=True, fastmath=True, error_model="numpy")(function))
    finally:
        _CONFIG.CACHE_DIR = usual


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For a kernel's helper that runs once a pixel, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always")(function))


@cache
def _cache_folder(source: Path) -> str | None:
    """Named after all the code that the file can reach.

    Numba checks only the kernel's own file, though it compiles in the kernels and constants of others.
    """
    reached = {source}
    while more := {imported for file in reached for imported in _imports(file)} - reached:
        reached |= more
    version = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(reached))).hexdigest()[:16]
    for home in _cache_homes():
        folder = home / hashlib.sha256(bytes(source)).hexdigest()[:8] / version
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            for stale in set(folder.parent.iterdir()) - {folder}:
                shutil.rmtree(stale, ignore_errors=True)
            return str(folder)
    return None


@cache
def _imports(source: Path) -> list[Path]:
    files = []
    for module, names in _IMPORT.findall(source.read_text("utf-8")):
        path = _ROOT.joinpath(*module.split("."))
        files += [path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))]
    return [file for file in files if file.is_file()]


def _cache_homes() -> Iterator[Path]:
    if _CONFIG.CACHE_DIR:
        yield Path(_CONFIG.CACHE_DIR, "mailprint")
    yield _ROOT / "__pycache__" / "kernels"
    with suppress(RuntimeError):  # a user may have no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mailprint", "kernels")
