"""Mends what a power cut leaves in Redis's append-only file."""

import logging
import os
from pathlib import Path

_BLOCK = 2**20
log = logging.getLogger(__name__)


def cut_zero_tails(redis_folder: Path) -> None:
    """A file system may lengthen a file before its data is written, and Redis refuses the zeros that this leaves.

    They were never synced, so they hold nothing that was answered. Redis itself cuts off a command that they split.
    """
    for path in redis_folder.glob("appendonlydir/*.incr.aof"):
        with path.open("r+b") as file:
            size = end = file.seek(0, os.SEEK_END)
            while end:
                start = file.seek(max(end - _BLOCK, 0))
                end = start + len(file.read(end - start).rstrip(b"\0"))
                if end > start:
                    break
            if end < size:
                log.warning("Cutting %d zero bytes, which a crash left, from the end of %s", size - end, path)
                file.truncate(end)
