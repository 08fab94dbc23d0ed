"""Letters to store and lookups to make, with any right answers that are known: simulated, or the user's own files."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from mailprint.runtime.errors import UserError
from mailprint.runtime.manifest import Row, read_manifest
from mailprint.simulate.mail import Mail
from mailprint.vision.decode import MAX_PIXELS, Scan, decode_image
from mailprint.vision.errors import BadImage, ImageTooLarge

_LARGEST_FILE = 10 * MAX_PIXELS  # bytes: more than the largest image takes in 16-bit colour


@dataclass(frozen=True)
class Sample:
    """One image, of either pass."""

    name: str
    image: bytes | Path
    dpi: float | None = None
    category: str | None = None
    kind: str | None = None
    conditions: tuple[str, ...] = ()
    truth: tuple[str, ...] = ()
    """For a lookup, the stored letters that it shows: none for a stranger, several for identical letters."""

    @property
    def file_name(self) -> str:
        """Its path below its folder."""
        return self.name + (self.image.suffix if isinstance(self.image, Path) else "")

    @property
    def size(self) -> int:
        return len(self.image) if isinstance(self.image, bytes) else self.image.stat().st_size

    def read(self) -> bytes:
        return self.image if isinstance(self.image, bytes) else read_image(self.image)

    def scan(self) -> Scan:
        return decode_image(self.read(), self.dpi)

    def is_a_copy_of(self, other: Sample) -> bool:
        return self.size == other.size and self.read() == other.read()


def read_image(file: Path) -> bytes:
    """A file that cannot be read is refused like a damaged one, so that it does not end a long run."""
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise ImageTooLarge(f"the file has over {_LARGEST_FILE // 10**6} MB")
        return file.read_bytes()
    except OSError as error:
        raise BadImage(f"the file cannot be read: {error.strerror}") from None


def sampled(count: int, most: int) -> list[int]:
    """Up to `most` of the numbers below `count`, drawn at random but the same each time, in the order drawn."""
    return random.Random(0).sample(range(count), min(count, most))


class Corpus(Protocol):
    @property
    def letters(self) -> int: ...
    @property
    def lookups(self) -> int: ...
    def letter(self, number: int) -> Sample: ...
    def lookup(self, number: int) -> Sample: ...


@dataclass(frozen=True)
class Simulated:
    mail: Mail
    ordinary: int
    strangers: int = 0
    """Further lookups, all of letters from stored mailings that were not themselves stored."""

    @property
    def letters(self) -> int:
        return self.mail.letters

    @property
    def lookups(self) -> int:
        return self.ordinary + self.strangers

    def letter(self, number: int) -> Sample:
        photo = self.mail.first_pass(number)
        return Sample(photo.piece_id, photo.image, photo.dpi, photo.category)

    def lookup(self, number: int) -> Sample:
        photo = self.mail.lookup(number) if number < self.ordinary else self.mail.stranger(number - self.ordinary)
        conditions = photo.conditions or ("plain",)
        return Sample(photo.lookup_id, photo.image, photo.dpi, photo.category, photo.kind, conditions, photo.truth)


@dataclass(frozen=True)
class Files:
    first: Sequence[Sample]
    second: Sequence[Sample]

    @property
    def letters(self) -> int:
        return len(self.first)

    @property
    def lookups(self) -> int:
        return len(self.second)

    def letter(self, number: int) -> Sample:
        return self.first[number]

    def lookup(self, number: int) -> Sample:
        return self.second[number]


Dpis = tuple[float | None, float | None]
"""What the user gave as the resolution of the first passes and of the second."""

_LABELS = ["dpi", "category", "kind", "condition", "conditions"]


def unpaired(first: Mapping[str, Path], second: Mapping[str, Path], dpis: Dpis) -> Files:
    return Files(
        [Sample(name, file, dpis[0]) for name, file in first.items()],
        [Sample(name, file, dpis[1]) for name, file in second.items()],
    )


def paired_by_name(files: Files) -> Files:
    """A second pass with no first pass of its name is a stranger."""
    names = {letter.name for letter in files.first}
    if names.isdisjoint(lookup.name for lookup in files.second):
        raise UserError("no file name is in both folders: name each letter's two images alike, or give --manifest")
    return Files(
        files.first, [replace(each, truth=(each.name,) if each.name in names else ()) for each in files.second]
    )


def paired_by_manifest(first: Mapping[str, Path], second: Mapping[str, Path], manifest: Path, dpis: Dpis) -> Files:
    """Each row names an image in the column `second`, and in `first` the stored letter that it shows, if any."""
    letters = {name: Sample(name, file, dpis[0]) for name, file in first.items()}
    lookups: dict[str, Sample] = {}
    rows = read_manifest(manifest, ["second"], ["first", *_LABELS])
    if not any("first" in row.fields for row in rows):
        raise UserError(f"{manifest} needs a column `first` that names the stored letter of each second pass")
    first_names, second_names = _spellings(first), _spellings(second)
    for row in rows:
        name = _named(row, "second", str(row.fields["second"]), second_names)
        lookup = _labelled(row, name, second[name], dpis[1])
        truth = tuple(_named(row, "first", cell, first_names) for cell in _texts(row, "first"))
        _add_lookup(lookups, replace(lookup, truth=truth))
        for letter in truth if lookup.category else ():
            letters[letter] = replace(letters[letter], category=lookup.category)
    return Files(list(letters.values()), list(lookups.values()))


def from_manifests(first: Path, second: Path, dpis: Dpis) -> Files:
    """The two manifests that `mailprint simulate` writes, or the like of them."""
    letters: dict[str, Sample] = {}
    for row in read_manifest(first, ["file"], ["piece_id", *_LABELS]):
        name = str(row.fields.get("piece_id", row.fields["file"]))
        if name in letters:
            raise row.error(f"{name!r} is listed twice")
        letters[name] = _labelled(row, name, row.path("file"), dpis[0])
    lookups: dict[str, Sample] = {}
    rows = read_manifest(second, ["file"], ["truth", *_LABELS])
    if not any("truth" in row.fields for row in rows):
        raise UserError(f"{second} needs a column `truth` that gives the piece_id of each lookup's stored letter")
    for row in rows:
        truth = _texts(row, "truth")
        if unknown := [name for name in truth if name not in letters]:
            raise row.error(f"{unknown[0]!r} is not a letter of {first}")
        _add_lookup(lookups, replace(_labelled(row, str(row.fields["file"]), row.path("file"), dpis[1]), truth=truth))
    return Files(list(letters.values()), list(lookups.values()))


def _add_lookup(lookups: dict[str, Sample], lookup: Sample) -> None:
    """Rows that repeat an image add identical letters to its truth."""
    known = lookups.get(lookup.name, lookup)
    lookups[lookup.name] = replace(known, truth=tuple(dict.fromkeys(known.truth + lookup.truth)))


def _spellings(images: Mapping[str, Path]) -> dict[str, str]:
    """A manifest may give an image's name with or without its suffix, or a path that leads to it."""
    spellings = {str(file.resolve()): name for name, file in images.items()}
    return spellings | {name: name for name in images} | {name + file.suffix: name for name, file in images.items()}


def _named(row: Row, column: str, cell: str, spellings: Mapping[str, str]) -> str:
    path = cell.replace("\\", "/")
    if name := spellings.get(cell) or spellings.get(path) or spellings.get(str((row.manifest.parent / path).resolve())):
        return name
    raise row.error(f"there is no image {cell!r} in the {column} folder")


def _texts(row: Row, column: str) -> tuple[str, ...]:
    value = row.fields.get(column, [])
    return tuple(map(str, value if isinstance(value, list) else [value]))


def _labelled(row: Row, name: str, file: Path, dpi: float | None) -> Sample:
    own_dpi = row.number("dpi")
    if own_dpi is not None and own_dpi <= 0:
        raise row.error("dpi must be above 0")
    category, kind = (next(iter(_texts(row, column)), None) for column in ("category", "kind"))
    return Sample(name, file, own_dpi or dpi, category, kind, _texts(row, "condition") + _texts(row, "conditions"))
