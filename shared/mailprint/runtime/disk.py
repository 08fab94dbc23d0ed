"""How much of a disk may be used before something has to give."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Disk:
    size: int
    free: int

    @classmethod
    def holding(cls, path: Path) -> Self:
        usage = shutil.disk_usage(next(each for each in (path.absolute(), *path.absolute().parents) if each.exists()))
        return cls(usage.total, usage.free)

    @property
    def reserve(self) -> int:
        """With less than this free, the private broker takes no more messages."""
        return min(self.size // 10, 2 * 10**9)

    @property
    def is_filling(self) -> bool:
        """As in the alert MailprintDiskFilling."""
        return self.free < min(self.size // 5, 10 * 10**9)
