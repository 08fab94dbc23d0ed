"""The routes for one letter."""

import io
from typing import Any

from fastapi import HTTPException, Response
from PIL import Image
from pydantic import BaseModel

from mailprint.client.journeys import NO_LETTER_HEADER
from mailprint.console import journeys
from mailprint.console.access import System, open_to
from mailprint.console.erasure import erase_letters
from mailprint.console.routing import BINARY, BY_QUERY, MISSING, guarded_router
from mailprint.console.upright import is_upside_down
from mailprint.messages.fields import Id
from mailprint.messages.formats import jsonable
from mailprint.messages.journey import Journey
from mailprint.record.ink import Ink
from mailprint.store import feeds

UPSIDE_DOWN_HEADER = "Mailprint-Upside-Down"
_GUESS = {"description": "A guess: the picture should be turned over to be read.", "schema": {"type": "boolean"}}
_PNG: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/png": BINARY}, "headers": {UPSIDE_DOWN_HEADER: _GUESS}}
}
router = guarded_router()


class Forgotten(BaseModel):
    was_stored: bool


def no_such_letter() -> HTTPException:
    return HTTPException(404, "no such letter: it was never stored, has expired or was forgotten", NO_LETTER_HEADER)


@router.get("/letter", response_model=Journey, responses=MISSING, description=BY_QUERY)
@router.get("/letters/{piece_id:id}", response_model=Journey, responses=MISSING)
@open_to("desk", "tracker")
def read_journey(system: System, piece_id: str) -> Any:
    """All that is known of a letter, by any of its ids."""
    with system.clients.lent() as client:
        journey = journeys.read_journey(client, system.store, piece_id)
    if not journey:
        raise no_such_letter()
    return jsonable(journey)


@router.get("/tracker-token")
def read_tracker_token(system: System) -> str:
    """A token for tracking systems, which reads journeys and does nothing else."""
    return system.tracker_token


@router.delete("/letter", description=BY_QUERY)
@router.delete("/letters/{piece_id:id}")
def forget_letter(system: System, piece_id: Id) -> Forgotten:
    """Erases the letter and its journey, and bars its id for the retention."""
    return Forgotten(was_stored=erase_letters(system.settings, system.store, [piece_id])[piece_id])


@router.get("/ink", response_class=Response, responses=_PNG | MISSING, description=BY_QUERY)
@router.get("/ink/{piece_id:id}", response_class=Response, responses=_PNG | MISSING)
@open_to("desk")
def draw_ink(system: System, piece_id: str) -> Response:
    """What is kept of the letter's image, lying as it was fed."""
    ink = feeds.inks(system.store, [piece_id]).get(piece_id)
    if not ink:
        raise no_such_letter()
    picture, file = Ink.from_bytes(ink).picture(), io.BytesIO()
    Image.fromarray(picture).save(file, "PNG", compress_level=1)
    headers = {UPSIDE_DOWN_HEADER: str(is_upside_down(picture)).lower()}
    return Response(file.getvalue(), media_type="image/png", headers=headers)
