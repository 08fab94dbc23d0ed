"""The routes that send messages, and those that ask the history."""

import asyncio
import io
from collections.abc import AsyncGenerator, Iterable
from functools import cache
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from mailprint.client import Refused
from mailprint.client.client import build_request
from mailprint.console import credentials_api
from mailprint.console.access import Backend, Caller, System, admitted_caller, open_to
from mailprint.messages.body import MAX_JSON_BYTES, pack_fields, read_json
from mailprint.messages.events import AnyEvent, Rejected
from mailprint.messages.fields import Route
from mailprint.messages.formats import json_line
from mailprint.messages.questions import (
    Cases,
    FindLetters,
    FoundLetter,
    FoundLetters,
    LetterState,
    ListCases,
    MakeReport,
    Report,
    Totals,
)
from mailprint.messages.requests import REQUESTS
from mailprint.messages.senders import NotAllowed, Sender
from mailprint.messages.spreadsheet import write_csv

MESSAGES_AT_ONCE = 64
STATUS_OF_REFUSAL = {"too_large": 413, "conflict": 409, "internal_error": 500}
_NOT_TEXT = {"metadata", "changes", "dpi", "top", "revision", "closed", "separate", "record", "explain"}
_FORM = {"type": "object", "properties": {"image": {"type": "string", "format": "binary"}}}
_BODY = {"application/json": {"schema": {"type": "object"}}, "multipart/form-data": {"schema": _FORM}}
Format = Annotated[Literal["json", "csv"], Query(alias="format")]
Moment = Annotated[str | None, Query(description="Epoch milliseconds, or RFC 3339 with an offset.")]
router = APIRouter(prefix="/api", dependencies=[Depends(admitted_caller)], responses={401: {"description": "No token"}})
router.include_router(credentials_api.router)


@cache
def _senders(_loop: asyncio.AbstractEventLoop) -> CapacityLimiter:
    """Threads of their own, so that messages which wait out an outage leave the other routes free to tell of it."""
    return CapacityLimiter(MESSAGES_AT_ONCE)


async def limited_body(request: Request, limit: int) -> AsyncGenerator[bytes]:
    too_large, size = Refused("too_large", "the message is over the limit of 15 MiB"), 0
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def _form_fields(request: Request) -> dict[str, Any]:
    """A form has only text, so whatever is no text is given as JSON."""
    try:
        form = await MultiPartParser(request.headers, limited_body(request, MAX_JSON_BYTES), max_files=2).parse()
    except MultiPartException as error:
        raise Refused("bad_message", error.message) from None
    fields: dict[str, Any] = {}
    for name, value in form.items():
        content = await value.read() if isinstance(value, UploadFile) else value
        if content or name == "image":
            fields[name] = read_json(content) if name in _NOT_TEXT else content
    await form.close()
    return fields


@router.post(
    "/messages/{route}",
    response_model=AnyEvent,
    responses={"4XX": {"description": "A refusal, with its `reason` and `detail`"}},
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
@open_to("sorter", "desk")
async def send_message(caller: Caller, route: Route, request: Request) -> Response:
    """Sends one message, with the fields of the AsyncAPI file, and replies with its event. It is safe to repeat."""
    system: Backend = request.app.state.backend  # a sorter waits for each dependency that is resolved
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        fields = await _form_fields(request)
    else:
        fields = read_json(b"".join([chunk async for chunk in limited_body(request, MAX_JSON_BYTES)]))
    if caller.role in ("sorter", "desk") and isinstance(fields, dict):
        try:
            fields = Sender(caller.role, caller.name).sign(REQUESTS[route], fields)
        except NotAllowed as error:
            return JSONResponse({"status": "rejected", "reason": error.reason, "detail": error.detail}, 403)

    def send() -> AnyEvent:
        with system.clients.lent() as client:
            return client.send(REQUESTS[route], pack_fields(fields))

    event = await to_thread.run_sync(send, limiter=_senders(asyncio.get_running_loop()))
    status = STATUS_OF_REFUSAL.get(event.reason, 422) if isinstance(event, Rejected) else 200
    return Response(json_line(event.to_map()), status, media_type="application/json")


def _as_csv(name: str, kind: type, rows: Iterable[object]) -> Response:
    file = io.StringIO()
    write_csv(file, kind, rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _conditions(where: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for key, colon, value in (each.partition(":") for each in where):
        if not colon or conditions.setdefault(key, value) != value:
            raise Refused("bad_message", "where: expected KEY:VALUE, with one value for a key")
    return conditions


@router.get("/letters", response_model=FoundLetters)
@open_to("desk")
def find_letters(
    system: System,
    where: Annotated[list[str], Query(default_factory=list, description="KEY:VALUE of the metadata; may be repeated.")],
    tray: str | None = None,
    machine: str | None = None,
    state: LetterState | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: int = 100,
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    form: Format = "json",
) -> Any:
    """The letters that meet all of the conditions, the newest first and a page at a time.

    As CSV, a page has its `next` in the header `Mailprint-Next`.
    """
    period = {"since": since, "until": until, "limit": limit, "after": after}
    question = build_request(FindLetters, where=_conditions(where), tray=tray, machine=machine, state=state, **period)
    with system.clients.lent() as client:
        found = client.ask_history(question, FoundLetters)
    if form == "json":
        return found
    response = _as_csv("letters", FoundLetter, found.letters)
    if found.next:
        response.headers["Mailprint-Next"] = found.next
    return response


@router.get("/report", response_model=Report)
@open_to("desk")
def read_report(
    system: System,
    since: Moment,
    until: Moment = None,
    by: Annotated[str | None, Query(description=MakeReport.model_fields["by"].description)] = None,
    machine: str | None = None,
    form: Format = "json",
) -> Any:
    """Totals of the letters that were stored, and the lookups that were made, in a period of whole minutes."""
    question = build_request(MakeReport, since=since, until=until, by=by, machine=machine)
    with system.clients.lent() as client:
        report = client.ask_history(question, Report)
    return _as_csv("report", Totals, report.groups if by else [report.total]) if form == "csv" else report


@router.get("/cases")
@open_to("desk")
def list_cases(
    system: System,
    status: Literal["ambiguous", "no_match"] | None = None,
    machine: str | None = None,
    limit: int = 100,
    after: str | None = None,
) -> Cases:
    """The `ambiguous` and `no_match` lookups that nobody has resolved, the newest first."""
    with system.clients.lent() as client:
        return client.ask_history(
            build_request(ListCases, status=status, machine=machine, limit=limit, after=after), Cases
        )
