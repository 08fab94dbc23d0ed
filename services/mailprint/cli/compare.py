"""`mailprint compare`: tells whether two images show the same letter, with no server."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import cv2
import typer

from mailprint.cli.output import show_table
from mailprint.evaluate.camera.faults import Fault, faults_of_a_pair
from mailprint.evaluate.corpus import read_image
from mailprint.evaluate.pair import Verdict, compare
from mailprint.messages.fields import Why
from mailprint.messages.formats import plain
from mailprint.record.arrays import MM, Box
from mailprint.retrieval.fingerprint.decide import MATCH
from mailprint.retrieval.lookup import describe
from mailprint.runtime.errors import UserError
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import TooLittleInk

_DIFFERENT, _TROUBLE = 1, 2  # as for cmp and diff
_WHY_NOT: dict[Why | None, str] = {
    "never_seen": "The two have little print in common.\n",
    "differs": "They look alike, but some print differs.\n",
    "not_enough": "They look alike, but what could tell the first from its like cannot be seen in the second.\n",
}

Image = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An image of a letter.")]


@contextmanager
def _blaming(file: Path, faults: Sequence[Fault] = ()) -> Iterator[None]:
    """A script must be able to tell a file that could not be used from a different letter."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"mailprint: {plain(file)}: {getattr(error, 'strerror', None) or error}", file=sys.stderr)
        for fault in faults:
            print(fault.sentence, file=sys.stderr)
        raise typer.Exit(_TROUBLE) from None


def _show(verdict: Verdict) -> None:
    decision, account = verdict.decision, verdict.account
    print(
        f"The same letter (confidence {decision.confidence})." if decision.status == "match" else "Not the same letter."
    )
    print(_WHY_NOT.get(decision.why, ""), end="")
    if account:
        rows: list[tuple[str, ...]] = [
            (_place(region.stored), region.state, f"{region.similarity:.0%}", f"{region.weight:+.2f}")
            for region in account.regions
        ]
        rows.append(("the face as a whole", "", "", f"{account.face_weight:+.2f}"))
        show_table(["of the first image", "in the second", "ink alike", "weight"], rows)
        print(f"The weights make log-odds of {account.log_odds:+.2f}, and a match takes {MATCH:+.2f}.")
        print(f"Spots where the ink differs: {len(account.spots)}.")


def _place(box: Box) -> str:
    x, y, width, height = (round(side / MM) for side in box)
    return f"{width} x {height} mm at {x}, {y}"


def command(
    first: Image,
    second: Image,
    picture: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            help="Draw the paired regions, their weights and the spots that differ in this PNG or JPEG file.",
        ),
    ] = None,
    dpi: Annotated[
        float | None,
        typer.Option(min=1, help="The resolution of both images.", show_default="the file's tag, else 200"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict and its evidence as JSON.")] = False,
) -> None:
    """Tell whether two images show the same letter. Exits with 0 if they do, 1 if not, and 2 on trouble.

    It also says if a camera seems to be set up wrongly.
    """
    if dpi is not None and not math.isfinite(dpi):
        raise typer.BadParameter("give a number such as 200", param_hint="--dpi")
    if picture and picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise typer.BadParameter("name a .png or .jpg file", param_hint="--picture")
    if picture and picture.exists() and (picture.samefile(first) or picture.samefile(second)):
        raise typer.BadParameter("that is one of the images being compared", param_hint="--picture")
    with _blaming(first):
        first_scan = decode_image(read_image(first), dpi)
    with _blaming(second):
        second_scan = decode_image(read_image(second), dpi)
    faults = faults_of_a_pair(first_scan, second_scan)
    with _blaming(first, faults):
        stored = describe(first_scan)
    with _blaming(second, faults):
        verdict = compare(stored, second_scan)
        if verdict.decision.reason == "too_little_ink":
            raise TooLittleInk("the letter shows too little print to be compared")
    if picture:
        with _blaming(picture):
            picture.write_bytes(cv2.imencode(picture.suffix, verdict.picture())[1].tobytes())
    decision, same = verdict.decision, verdict.decision.status == "match"
    if as_json:
        evidence = verdict.account and asdict(verdict.account)
        answer = {"same": same, "confidence": decision.confidence, "why": decision.why, "evidence": evidence}
        print(json.dumps(answer | {"camera_faults": list(map(asdict, faults))}))
    else:
        _show(verdict)
        for fault in faults:
            print(fault.sentence)
    raise typer.Exit(0 if same else _DIFFERENT)
