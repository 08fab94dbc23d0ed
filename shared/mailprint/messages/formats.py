"""Events and metadata as JSON."""

import json
import math
from base64 import b64encode
from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgpack

from mailprint.messages.events import AnyEvent

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def rfc3339(epoch_ms: int) -> str:
    return (EPOCH + timedelta(milliseconds=epoch_ms)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def jsonable(value: Any) -> Any:
    """Metadata may hold what JSON cannot: bytes become base64, times epoch milliseconds and NaN null."""
    if is_dataclass(value):
        value = vars(value)
    match value:
        case dict():
            return {key: jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [jsonable(item) for item in value]
        case bytes():
            return b64encode(value).decode()
        case msgpack.Timestamp():
            return value.to_unix_nano() // 1_000_000
        case float() if not math.isfinite(value):
            return None
    return value


def plain(value: object) -> str:
    """The value with control characters spelled out, so that none moves the cursor or starts a line."""
    text = "" if value is None else str(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def as_text(value: Any) -> str:
    """A value of the metadata as a person would type it, to search for it."""
    if type(value) in (str, int):
        return str(value)
    value = jsonable(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def json_line(value: Any) -> str:
    return json.dumps(jsonable(value))


def cloud_event(event: AnyEvent) -> dict[str, Any]:
    """The event as a structured CloudEvent 1.0."""
    data = event.to_map()
    envelope = {
        "specversion": "1.0",
        "id": event.event_id,
        "source": "/mailprint",
        "type": f"mailprint.{event.routing_key}",
        "subject": data.get("piece_id"),
        "time": rfc3339(data["captured_at"]) if "captured_at" in data else None,
        "datacontenttype": "application/json",
        "data": data,
    }
    return {name: value for name, value in envelope.items() if value is not None}
