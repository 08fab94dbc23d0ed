"""The routes that show lookups, and try an image."""

from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query, Request

from mailprint.client.client import build_request
from mailprint.console.access import System, open_to
from mailprint.console.inspection import Inspection, inspect, inspect_recorded
from mailprint.console.messages_api import limited_body
from mailprint.console.routing import BINARY, BY_QUERY, MISSING, guarded_router
from mailprint.messages.events import LookupAnswered
from mailprint.messages.fields import MAX_BODY_BYTES, Method
from mailprint.messages.requests import Lookup
from mailprint.store import recent

Status = Literal["match", "ambiguous", "no_match", "ranked"]
router = guarded_router()


async def image_body(request: Request, _: System) -> bytes:
    """Read only once the token is checked, and only up to the limit."""
    return b"".join([chunk async for chunk in limited_body(request, MAX_BODY_BYTES)])


@router.post(
    "/lookups",
    response_model_exclude_none=True,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": BINARY}}},
)
@open_to("desk")
def look_up(
    system: System,
    image: Annotated[bytes, Depends(image_body)],
    method: Method = "fingerprint",
    top: Annotated[int, Query(ge=1, le=100)] = 5,
    dpi: float | None = None,
) -> Inspection:
    """Looks up the image file in the body. It records no sighting and tells no tracker."""
    with system.clients.lent() as client:
        fields = {"image": image, "method": method, "top": top, "dpi": dpi, "record": False, "explain": True}
        answer = client.ask(build_request(Lookup, lookup_id=client.new_id(), **fields))
    assert isinstance(answer, LookupAnswered)
    explanation = recent.Explanation.from_bytes(answer.explanation) if answer.explanation else None
    return inspect(system.store, answer, explanation)


@router.get("/lookups", response_model_exclude_none=True)
@open_to("desk")
def list_recent_lookups(
    system: System,
    status: Annotated[list[Status], Query(default_factory=list, description="May be repeated. Default: all.")],
    machine: str | None = None,
) -> list[LookupAnswered]:
    """The last hundred that are kept, newest first and without metadata."""
    return recent.recent_lookups(system.store, set(status or recent.KEPT), machine)[: recent.LISTED]


@router.get("/lookup", responses=MISSING, response_model_exclude_none=True, description=BY_QUERY)
@router.get("/lookups/{lookup_id:id}", responses=MISSING, response_model_exclude_none=True)
@open_to("desk")
def inspect_lookup(system: System, lookup_id: str) -> Inspection:
    """Any lookup within the retention. Only a recent one has its picture and evidence."""
    if not (inspection := inspect_recorded(system.store, lookup_id)):
        raise HTTPException(404, "no answer to this lookup is kept: it was never recorded, has expired or was erased")
    return inspection
