"""Images that come from files, which may be read more than once."""

import socket

from mailprint.client.client import Client
from mailprint.messages.events import AnyEvent, LookupAnswered, digest, event_id
from mailprint.messages.requests import Lookup, Request
from mailprint.runtime.clock import now_ms

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"),
    *(".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm"),
}
FILE_ID_PREFIX = "file-"


def lookup_id_for(image: bytes, machine: object, captured_at: object) -> str:
    """No camera gives the same bytes twice, so they name the sighting, whatever the file is called."""
    named = None if machine == socket.gethostname() else machine  # the default, which each container has anew
    return FILE_ID_PREFIX + event_id(digest(image), str(named), str(captured_at))


def up_to_date(client: Client, request: Request, answer: AnyEvent, asked_at: int) -> AnyEvent:
    """The answer, or a better one if the store has changed since this file was first looked up in vain.

    A saved answer stands, so the better one needs another id. That follows from its outcome, and so is also used once.
    """
    is_a_files = isinstance(request, Lookup) and request.lookup_id.startswith(FILE_ID_PREFIX)
    if not (is_a_files and _was_left_open(answer, asked_at)):
        return answer
    (now,) = client.ask_all([request.model_copy(update={"record": False})])
    if not isinstance(now, LookupAnswered) or now.event_id == answer.event_id:
        return answer
    (renewed,) = client.ask_all([request.model_copy(update={"lookup_id": FILE_ID_PREFIX + now.event_id})])
    return renewed


def _was_left_open(answer: AnyEvent, asked_at: int) -> bool:
    """It names no letter, and was not saved just now. If the clocks disagree, a fresh answer is merely checked."""
    if not isinstance(answer, LookupAnswered) or answer.status not in ("ambiguous", "no_match"):
        return False
    return answer.reason != "ingest_behind" and not asked_at <= (answer.recorded_at or 0) <= now_ms()
