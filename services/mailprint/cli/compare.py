"""`mailprint compare`: tells whether two images show the same letter, with no server."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import cv2
import typer

from mailprint.cli.output import plain
from mailprint.evaluate.pair import Verdict, compare
from mailprint.retrieval.lookup import describe
from mailprint.runtime.errors import UserError
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import TooLittleInk

_DIFFERENT, _TROUBLE = 1, 2  # as for cmp and diff

Image = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An image of a letter.")]


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """A script must be able to tell a file that could not be used from a different letter."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"mailprint: {plain(file)}: {getattr(error, 'strerror', None) or error}", file=sys.stderr)
        raise typer.Exit(_TROUBLE) from None


def _in_words(verdict: Verdict) -> str:
    decision, evidence = verdict.decision, verdict.evidence
    headline = (
        f"The same letter (confidence {decision.confidence})." if decision.status == "match" else "Not the same letter."
    )
    if evidence is None:
        return f"{headline}\nThe two have no print in common."
    states = Counter(region.state for region in evidence.regions)
    return (
        f"{headline}\nRegions: {states['fits']} fit, {states['changed']} changed, {states['unseen']} not seen. "
        f"Spots where the ink differs: {len(evidence.spots)}."
    )


def command(
    first: Image,
    second: Image,
    picture: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Draw the paired regions and the spots that differ in this PNG or JPEG file."
        ),
    ] = None,
    dpi: Annotated[
        float | None,
        typer.Option(min=1, help="The resolution of both images.", show_default="the file's tag, else 200"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict and its evidence as JSON.")] = False,
) -> None:
    """Tell whether two images show the same letter. Exits with 0 if they do, 1 if not, and 2 on trouble."""
    if picture and picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise typer.BadParameter("name a .png or .jpg file", param_hint="--picture")
    if picture and picture.exists() and (picture.samefile(first) or picture.samefile(second)):
        raise typer.BadParameter("that is one of the images being compared", param_hint="--picture")
    with _blaming(first):
        stored = describe(decode_image(first.read_bytes(), dpi))
    with _blaming(second):
        verdict = compare(stored, decode_image(second.read_bytes(), dpi))
        if verdict.decision.reason == "too_little_ink":
            raise TooLittleInk("the letter shows too little print to be compared")
    if picture:
        with _blaming(picture):
            picture.write_bytes(cv2.imencode(picture.suffix, verdict.picture())[1].tobytes())
    same, evidence = verdict.decision.status == "match", verdict.evidence and asdict(verdict.evidence)
    summary = {"same": same, "confidence": verdict.decision.confidence, "evidence": evidence}
    print(json.dumps(summary) if as_json else _in_words(verdict))
    raise typer.Exit(0 if same else _DIFFERENT)
