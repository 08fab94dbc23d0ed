"""How much of this machine the system may use. In a container, that is less than the machine has."""

import os
import sys
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
BYTES_A_WORKER = 2**30
"""Room for one ingest and one matcher with its slow lane."""


def _cgroup_limit(name: str) -> list[int]:
    """The numbers in a limit's file. Empty where there is no such limit."""
    try:
        return [int(word) for word in (CGROUP / name).read_text().split()]
    except OSError, ValueError:  # an unlimited one reads "max"
        return []


def memory_bytes() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limit("memory.max")])


def default_workers() -> int:
    """One for each core, as far as half the memory goes."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if limit := _cgroup_limit("cpu.max"):
        quota, period = limit
        cores = min(cores, -(-quota // period))
    return max(1, min(cores, memory_bytes() // 2 // BYTES_A_WORKER))
