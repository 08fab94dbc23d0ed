"""The kinds of field that messages share, and the contract's limits."""

import math
import re
from datetime import datetime
from typing import Annotated, Any, Literal

import msgpack
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

CONTENT_TYPE = "application/msgpack"
MAX_BODY_BYTES = 15 * 2**20
MAX_METADATA_BYTES = 16 * 2**10
MAX_METADATA_DEPTH = 32
YEAR_2000_MS = 946_684_800_000
YEAR_10000_MS = 253_402_300_800_000

Method = Literal["fingerprint", "graph", "texture"]
Route = Literal["first_pass", "update", "lookup", "correction"]
Reason = Literal["bad_message", "bad_image", "too_large", "too_little_ink", "conflict", "internal_error"]
Why = Literal["never_seen", "differs", "not_enough", "closed"]
NoMatchReason = Literal["too_little_ink", "ingest_behind", "unknown"]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, hide_input_in_errors=True)

    def to_map(self) -> dict[str, Any]:
        # Not model_dump, which would rewrite msgpack's extension values inside metadata.
        return {
            name: [item.to_map() for item in value] if isinstance(value, list) else value
            for name, value in self.__dict__.items()
            if value is not None
        }

    def to_bytes(self) -> bytes:
        body: bytes = msgpack.packb(self.to_map(), datetime=True)
        return body


def _whole(value: Any) -> Any:
    """Some languages have no integers. Past 2**53 their numbers are no longer exact."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value


def _integer_as_text(value: Any) -> Any:
    return str(whole) if type(whole := _whole(value)) is int else value


def _epoch_ms(value: Any) -> int:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):  # forms, files and options have only text
        value = int(value)
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.upper())
        except ValueError:
            raise ValueError("not an RFC 3339 time, such as 2030-01-31T08:00:00+01:00") from None
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError("a time needs its offset from UTC, such as Z or +01:00")
        value = round(value.timestamp() * 1000)
    elif isinstance(value, msgpack.Timestamp):
        value = value.to_unix_nano() // 1_000_000
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError("a time is epoch milliseconds, a msgpack timestamp or RFC 3339 text")
    if not YEAR_2000_MS <= value < YEAR_10000_MS:
        raise ValueError("the time is before the year 2000 or after 9999; a number counts milliseconds")
    return int(value)


def canonical(value: Any, depth: int = 0) -> Any:
    """The value with its maps sorted by key. Raises ValueError on what a tracker's default unpacker could not read."""
    if depth > MAX_METADATA_DEPTH:
        raise ValueError(f"nested more than {MAX_METADATA_DEPTH} deep")
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("the keys of a map must be strings")
        return {key: canonical(value[key], depth + 1) for key in sorted(value)}
    if type(value) in (list, tuple):
        return [canonical(item, depth + 1) for item in value]
    return value


def _check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(msgpack.packb(canonical(metadata), datetime=True))
    except (TypeError, OverflowError) as error:
        raise ValueError(f"msgpack cannot carry it ({error})") from None
    if size > MAX_METADATA_BYTES:
        raise ValueError(f"{size} bytes, over the limit of 16 KiB")
    return metadata


Id = Annotated[str, Field(min_length=1, max_length=128), BeforeValidator(_integer_as_text)]
Label = Annotated[str, Field(max_length=128), BeforeValidator(_integer_as_text)]
Whole = Annotated[int, BeforeValidator(_whole)]
Dpi = Annotated[float, Field(ge=25, le=10_000)]
Metadata = Annotated[dict[str, Any], AfterValidator(_check_metadata)]
Time = Annotated[
    int,
    BeforeValidator(_epoch_ms),
    WithJsonSchema(
        {"anyOf": [{"type": "integer", "minimum": YEAR_2000_MS}, {"type": "string", "format": "date-time"}]}
    ),
]
