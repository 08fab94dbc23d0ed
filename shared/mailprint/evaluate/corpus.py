"""Letters to store and lookups whose right answers are known: simulated, or the user's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from mailprint.runtime.errors import UserError
from mailprint.runtime.manifest import Row, read_manifest
from mailprint.simulate.mail import Mail
from mailprint.vision.decode import Scan, decode_image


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

    def scan(self) -> Scan:
        return decode_image(self.image if isinstance(self.image, bytes) else self.image.read_bytes(), self.dpi)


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


_LABELS = ["dpi", "category", "kind", "condition", "conditions"]


def paired_by_name(first: Mapping[str, Path], second: Mapping[str, Path], dpi: float | None) -> Files:
    """A second pass with no first pass of its name is a stranger."""
    if first.keys().isdisjoint(second):
        raise UserError("no file name is in both folders: name each letter's two images alike, or give --manifest")
    return Files(
        [Sample(name, file, dpi) for name, file in first.items()],
        [Sample(name, file, dpi, truth=(name,) if name in first else ()) for name, file in second.items()],
    )


def paired_by_manifest(
    first: Mapping[str, Path], second: Mapping[str, Path], manifest: Path, dpi: float | None
) -> Files:
    """Each row names an image in the column `second`, and in `first` the stored letter that it shows, if any."""
    letters = {name: Sample(name, file, dpi) for name, file in first.items()}
    lookups: dict[str, Sample] = {}
    rows = read_manifest(manifest, ["second"], ["first", *_LABELS])
    if not any("first" in row.fields for row in rows):
        raise UserError(f"{manifest} needs a column `first` that names the stored letter of each second pass")
    first_names, second_names = _spellings(first), _spellings(second)
    for row in rows:
        name = _named(row, "second", second_names)
        lookup = _labelled(row, name, second[name], dpi)
        truth = (_named(row, "first", first_names),) if "first" in row.fields else ()
        _add_lookup(lookups, replace(lookup, truth=truth))
        for letter in truth if lookup.category else ():
            letters[letter] = replace(letters[letter], category=lookup.category)
    return Files(list(letters.values()), list(lookups.values()))


def from_manifests(first: Path, second: Path, dpi: float | None) -> Files:
    """The two manifests that `mailprint simulate` writes, or the like of them."""
    letters: dict[str, Sample] = {}
    for row in read_manifest(first, ["file"], ["piece_id", *_LABELS]):
        name = str(row.fields.get("piece_id", row.fields["file"]))
        if name in letters:
            raise row.error(f"{name!r} is listed twice")
        letters[name] = _labelled(row, name, row.path("file"), dpi)
    lookups: dict[str, Sample] = {}
    rows = read_manifest(second, ["file"], ["truth", *_LABELS])
    if not any("truth" in row.fields for row in rows):
        raise UserError(f"{second} needs a column `truth` that gives the piece_id of each lookup's stored letter")
    for row in rows:
        truth = _texts(row, "truth")
        if unknown := [name for name in truth if name not in letters]:
            raise row.error(f"{unknown[0]!r} is not a letter of {first}")
        _add_lookup(lookups, replace(_labelled(row, str(row.fields["file"]), row.path("file"), dpi), truth=truth))
    return Files(list(letters.values()), list(lookups.values()))


def _add_lookup(lookups: dict[str, Sample], lookup: Sample) -> None:
    """Rows that repeat an image add identical letters to its truth."""
    known = lookups.get(lookup.name, lookup)
    lookups[lookup.name] = replace(known, truth=tuple(dict.fromkeys(known.truth + lookup.truth)))


def _spellings(images: Mapping[str, Path]) -> dict[str, str]:
    """A manifest may give an image's name with or without its suffix, or a path that leads to it."""
    spellings = {str(file.resolve()): name for name, file in images.items()}
    return spellings | {name: name for name in images} | {name + file.suffix: name for name, file in images.items()}


def _named(row: Row, column: str, spellings: Mapping[str, str]) -> str:
    cell = str(row.fields[column]).replace("\\", "/")
    if name := spellings.get(cell) or spellings.get(str((row.manifest.parent / cell).resolve())):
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
