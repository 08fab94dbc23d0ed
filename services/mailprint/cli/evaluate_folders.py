"""Finds the images of the two folders that `mailprint evaluate` is given."""

import sys
from collections import Counter
from pathlib import Path

from mailprint.cli.batch import find_images
from mailprint.messages.formats import plain
from mailprint.runtime.errors import UserError

_KINDS_NAMED = 4


def images_of_both(first: Path, second: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """Each folder's images by name."""
    if first.resolve().is_relative_to(second.resolve()) or second.resolve().is_relative_to(first.resolve()):
        raise UserError("give two separate folders: an image that is in both would only be matched with itself")
    return _images(first), _images(second)


def _images(folder: Path) -> dict[str, Path]:
    images: dict[str, Path] = {}
    try:
        found = list(find_images([folder]))
    except UserError as error:
        others = _passed_over(folder, set())
        raise UserError(
            f"{error}, only {others}; an image's name must end in .jpg, .tif or the like" if others else str(error)
        ) from None
    for file, raw_name in found:
        name = raw_name.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8
        if images.setdefault(name, file) != file:
            raise UserError(
                f"{plain(images[name])} and {plain(file)} have the same name: "
                "keep one if they show the same letter, and else rename one"
            )
    if others := _passed_over(folder, set(images.values())):
        print(f"Passed over in {plain(folder)}: {others}.", file=sys.stderr)
    return images


def _passed_over(folder: Path, images: set[Path]) -> str:
    """All else that is in the folder and not hidden, counted by kind, so that no image is left out in silence."""
    kinds = Counter[str]()
    for parent, folders, files in folder.walk(on_error=lambda _: kinds.update(["unreadable folder"])):
        folders[:] = [name for name in folders if not name.startswith(".")]
        others = (parent / name for name in files if not name.startswith("."))
        kinds.update(_kind(other) for other in others if other not in images)
    named = [f"{count:,} x {plain(kind)}" for kind, count in kinds.most_common(_KINDS_NAMED)]
    rest = sum(count for _, count in kinds.most_common()[_KINDS_NAMED:])
    return ", ".join(named + [f"{rest:,} more"] * bool(rest))


def _kind(path: Path) -> str:
    if path.is_symlink() and not path.is_file():
        return "link to a folder" if path.is_dir() else "broken link"
    return path.suffix.lower() or "file with no suffix"
