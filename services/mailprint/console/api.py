"""The HTTP API. Every route needs the token."""

import io
from base64 import b64encode
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from PIL import Image
from pydantic import BaseModel, Field
from starlette.convertors import PathConvertor, register_url_convertor

from mailprint.client.client import build_request
from mailprint.client.journeys import NO_LETTER_HEADER
from mailprint.console import journeys
from mailprint.console.access import System, authorised
from mailprint.console.erasure import erase_letters
from mailprint.console.health import Overview, survey
from mailprint.console.tracking_api import limited_body
from mailprint.messages.events import LookupAnswered
from mailprint.messages.fields import MAX_BODY_BYTES, Method
from mailprint.messages.formats import jsonable
from mailprint.messages.journey import Journey
from mailprint.messages.requests import Lookup
from mailprint.record.arrays import COARSE
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.account import Account
from mailprint.store import feeds, recent


class AnyText(PathConvertor):
    """An id may hold slashes and line breaks. Starlette's `path` drops a last line break, and so mixes up ids."""

    regex = r"[\s\S]{1,128}"


register_url_convertor("id", AnyText())


class Inspection(BaseModel):
    """An answer, and why it was given."""

    answer: LookupAnswered
    picture: str | None = Field(None, description="The query's ink, as a PNG file in base64.")
    picture_scale: int = Field(description="How many pixels of the evidence's boxes one of `picture` spans.")
    evidence: dict[str, Account] = Field({}, description="By `piece_id`, for each candidate that was compared.")


class Forgotten(BaseModel):
    was_stored: bool


async def image_body(request: Request, _: System) -> bytes:
    """Read only once the token is checked, and only up to the limit."""
    return b"".join([chunk async for chunk in limited_body(request, MAX_BODY_BYTES)])


def inspection(answer: LookupAnswered, explanation: recent.Explanation | None) -> Inspection:
    fields = jsonable(answer.to_map() | {"explanation": None})
    return Inspection(
        answer=LookupAnswered.model_validate(fields),
        picture=b64encode(explanation.picture).decode() if explanation else None,
        picture_scale=COARSE,
        evidence=dict(explanation.evidence) if explanation else {},
    )


def no_such_letter() -> HTTPException:
    return HTTPException(404, "no such letter: it was never stored, has expired or was forgotten", NO_LETTER_HEADER)


router = APIRouter(prefix="/api", dependencies=[Depends(authorised)], responses={401: {"description": "No token"}})
BINARY = {"schema": {"type": "string", "format": "binary"}}


@router.get("/overview")
def read_overview(system: System) -> Overview:
    """Problems with their remedies, rates, backlog and the state of the store."""
    return survey(system.settings, system.store)


@router.post(
    "/lookups",
    response_model_exclude_none=True,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": BINARY}}},
)
def look_up(
    system: System,
    image: Annotated[bytes, Depends(image_body)],
    method: Method = "fingerprint",
    top: Annotated[int, Query(ge=1, le=100)] = 5,
    dpi: float | None = None,
) -> Inspection:
    """Looks up the image file in the body. This is an inquiry: it records no sighting and tells no tracker."""
    with system.clients.lent() as client:
        fields = {"image": image, "method": method, "top": top, "dpi": dpi, "record": False, "explain": True}
        answer = client.ask(build_request(Lookup, lookup_id=client.new_id(), **fields))
    assert isinstance(answer, LookupAnswered)
    return inspection(answer, recent.Explanation.from_bytes(answer.explanation) if answer.explanation else None)


@router.get("/lookups", response_model_exclude_none=True)
def list_recent_lookups(
    system: System, status: Literal["match", "ambiguous", "no_match", "ranked"] | None = None
) -> list[LookupAnswered]:
    """The last hundred of a status, or of all. Newest first, and without metadata."""
    found = [answer for answer in recent.recent_lookups(system.store) if status in (None, answer.status)]
    return found[: recent.KEPT_PER_STATUS]


@router.get("/lookups/{lookup_id:id}", response_model_exclude_none=True)
def inspect_recent_lookup(system: System, lookup_id: str) -> Inspection:
    """The picture and the evidence are absent if the matcher was too busy to keep them."""
    for answer in recent.recent_lookups(system.store):
        if answer.lookup_id == lookup_id:
            return inspection(answer, recent.explanation(system.store, lookup_id))
    raise HTTPException(404, "this lookup is no longer among the recent ones")


@router.get("/letters/{piece_id:id}", response_model=Journey)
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


@router.delete("/letters/{piece_id:id}")
def forget_letter(system: System, piece_id: str) -> Forgotten:
    """Erases the letter and its journey, and bars its id for the retention."""
    return Forgotten(was_stored=erase_letters(system.settings, system.store, [piece_id])[piece_id])


@router.get("/ink/{piece_id:id}", response_class=Response, responses={200: {"content": {"image/png": BINARY}}})
def draw_ink(system: System, piece_id: str) -> Response:
    """What is kept of the letter's image."""
    ink = feeds.inks(system.store, [piece_id]).get(piece_id)
    if not ink:
        raise no_such_letter()
    file = io.BytesIO()
    Image.fromarray(Ink.from_bytes(ink).picture()).save(file, "PNG", compress_level=1)
    return Response(file.getvalue(), media_type="image/png")
