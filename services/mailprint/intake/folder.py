"""The drop folder: what lies in it, and how an answered image leaves it.

The answer is written beside the image first and moved last. So whenever the work is cut short, the next look at the
folder finds either an image to send again, or an answer that tells how far the move has come.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from mailprint.client.files import IMAGE_SUFFIXES
from mailprint.intake import sidecars
from mailprint.messages.fields import MAX_BODY_BYTES
from mailprint.messages.formats import json_line
from mailprint.runtime.errors import UserError

DONE, REFUSED = "done", "refused"
ANSWER = ".answer.json"


class Changed(Exception):
    """The file is no longer as it was seen."""


class Version(NamedTuple):
    """A file as it was at some time. Without its inode, which some network disks do not keep the same."""

    path: Path
    size: int
    written_ns: int

    @classmethod
    def of(cls, path: Path, status: os.stat_result) -> Self:
        return cls(path, status.st_size, status.st_mtime_ns)

    def read(self, most: int) -> bytes:
        """Opening a file also makes NFS renew what it has cached of it."""
        with open(self.path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW)) as file:
            data = file.read(most)
            if self != self.of(self.path, os.fstat(file.fileno())):
                raise Changed
        return data

    @property
    def is_current(self) -> bool:
        return self == self.of(self.path, self.path.lstat())


class Drop(NamedTuple):
    image: Version
    sidecars: tuple[Version, ...]


@dataclass
class Contents:
    drops: list[Drop]
    answers: list[Path]
    """Left by work that was cut short."""
    strays: list[Path]
    """Sidecars without an image."""


def _with_ending(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def image_of(answer: Path) -> Path:
    return answer.with_name(answer.name.removesuffix(ANSWER))


def _mark(image: Version) -> list[int]:
    return [image.size, image.written_ns // 1_000_000]


class DropFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with (self.path / ".mailprint-intake.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"another `mailprint intake` is following {self.path}") from None
            yield

    def look(self, on_error: Callable[[OSError], None]) -> Contents:
        """Folders are listed, since a network disk tells of no change."""
        contents, folders = Contents([], [], []), [self.path]
        while folders:
            try:
                files, below = self._list(folder := folders.pop())
            except OSError as error:
                if folder == self.path or not isinstance(error, FileNotFoundError):
                    on_error(error)
            else:
                folders += below
                _sort_out(files, contents)
        return contents

    def _list(self, folder: Path) -> tuple[list[Version], list[Path]]:
        files, below = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or (folder == self.path and entry.name in (DONE, REFUSED)):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    below.append(Path(entry))
                elif entry.is_file(follow_symlinks=False):  # a link could have any file of this machine sent
                    with suppress(FileNotFoundError):
                        files.append(Version.of(Path(entry), entry.stat()))
        return files, below

    def set_aside(self, drop: Drop, event: dict[str, Any]) -> None:
        """Raises Changed if this is no longer the file that was answered."""
        if not all(file.is_current for file in (drop.image, *drop.sidecars) if file.path.exists()):
            raise Changed
        answer, draft = _with_ending(drop.image.path, ANSWER), drop.image.path.with_name(".mailprint-answer")
        draft.unlink(missing_ok=True)
        with draft.open("x") as file:
            print(json_line(event | {"file_version": _mark(drop.image)}), file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(answer)
        self.finish(answer, drop)

    def finish(self, answer: Path, drop: Drop | None) -> bool:
        """Moves the answer aside. True if it answers this image of its name, which then goes ahead of it."""
        try:
            event = json.loads(Version.of(answer, answer.lstat()).read(MAX_BODY_BYTES))
            subfolder, answered = REFUSED if event["status"] == "rejected" else DONE, event["file_version"]
        except ValueError, LookupError, TypeError:
            raise OSError(0, "it is no answer of Mailprint's: remove it", str(answer)) from None
        image, is_its_image = image_of(answer), drop is not None and _mark(drop.image) == answered
        target = self._place(subfolder, image)
        target.parent.mkdir(parents=True, exist_ok=True)
        if drop and is_its_image:
            for each in (DONE, REFUSED):
                _make_way(self._place(each, image))
            for sidecar in drop.sidecars:
                with suppress(FileNotFoundError):  # it went with another image of the same stem
                    sidecar.path.replace(_with_ending(target, sidecar.path.suffix.lower()))
            drop.image.path.replace(target)
        answer.replace(_with_ending(target, ANSWER))
        return is_its_image

    def refuse_late(self, sidecar: Path) -> None:
        """Left here, it would pass for that of the next image with its name."""
        target = self._place(REFUSED, sidecar)
        target.parent.mkdir(parents=True, exist_ok=True)
        _make_way(target)
        sidecar.replace(target)

    def _place(self, subfolder: str, file: Path) -> Path:
        place = self.path / subfolder / file.relative_to(self.path)
        if not place.parent.resolve().is_relative_to(self.path.resolve()):
            raise OSError(0, "a link leads out of the drop folder: remove it", str(place.parent))
        return place


def _sort_out(files: list[Version], contents: Contents) -> None:
    """The files of one folder. The sidecar of `a.jpg` is `a.json` or `a.jpg.json`, or the same with `.xml`."""
    images, companions = [], dict[str, list[Version]]()
    for file in files:
        if file.path.name.endswith(ANSWER):
            contents.answers.append(file.path)
        elif file.path.suffix.lower() in IMAGE_SUFFIXES:
            images.append(file)
        elif file.path.suffix.lower() in sidecars.SUFFIXES:
            companions.setdefault(file.path.stem, []).append(file)
    names = {name for image in images for name in (image.path.stem, image.path.name)}
    contents.strays += [file.path for name in companions.keys() - names for file in companions[name]]
    for image in images:
        own = companions.get(image.path.name) or companions.get(image.path.stem, [])
        contents.drops.append(Drop(image, tuple(sorted(own))))


def _make_way(image: Path) -> None:
    """Renames what an earlier image of this name has left, so that the name leads only to the latest answer."""
    try:
        written_ns = image.lstat().st_mtime_ns
    except FileNotFoundError:
        return
    while (older := image.with_stem(f"{image.stem}~{written_ns:x}")).exists():
        written_ns += 1
    for ending in (ANSWER, *sidecars.SUFFIXES, ""):  # the image last, so that this can be done again
        with suppress(FileNotFoundError):
            _with_ending(image, ending).replace(_with_ending(older, ending))
