"""The route by which a sorter sends its messages over HTTP."""

import asyncio
from collections.abc import AsyncGenerator
from functools import cache
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from mailprint.client import Refused
from mailprint.console.access import Backend, Caller, open_to
from mailprint.console.routing import guarded_router
from mailprint.messages.body import MAX_JSON_BYTES, pack_fields, read_json
from mailprint.messages.events import AnyEvent, Rejected
from mailprint.messages.fields import Route
from mailprint.messages.formats import json_line
from mailprint.messages.requests import REQUESTS
from mailprint.messages.senders import NotAllowed, Sender

MESSAGES_AT_ONCE = 64
STATUS_OF_REFUSAL = {"too_large": 413, "conflict": 409, "internal_error": 500}
_NOT_TEXT = {"metadata", "changes", "dpi", "top", "revision", "closed", "separate", "record", "explain"}
_FORM = {"type": "object", "properties": {"image": {"type": "string", "format": "binary"}}}
_BODY = {"application/json": {"schema": {"type": "object"}}, "multipart/form-data": {"schema": _FORM}}
router = guarded_router()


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
