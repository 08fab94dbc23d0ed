"""How the bytes of a message become a request."""

import base64
import json
from typing import Any

import msgpack
from pydantic import TypeAdapter, ValidationError

from mailprint.messages.fields import MAX_BODY_BYTES, MAX_METADATA_BYTES, Id
from mailprint.messages.requests import Refusal, Request, describe_faults
from mailprint.messages.senders import NotAllowed, Sender

MAX_FIELDS = 1000
MAX_JSON_BYTES = MAX_BODY_BYTES * 4 // 3 + 2**20
"""Base64 makes an image a third larger."""
_MOST_JSON_VALUES = 50_000
_ID: TypeAdapter[str] = TypeAdapter(Id, config={"strict": True})


def is_json(content_type: object) -> bool:
    return isinstance(content_type, str) and content_type.partition(";")[0].strip().lower() == "application/json"


def read_json(data: bytes | str) -> Any:
    """Raises a Refusal. Values are counted first: 15 MiB of empty lists would take a gigabyte."""
    data = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(data) > MAX_JSON_BYTES:
        raise Refusal("too_large", f"the body has {len(data)} bytes, and holds more than the limit of 15 MiB")
    if len(data) - len(data.replace(b",", b"")) > _MOST_JSON_VALUES:  # `count` is slower than parsing an image
        raise Refusal("bad_message", f"the body has more than {_MOST_JSON_VALUES:,} values")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal("bad_message", f"not JSON: {getattr(error, 'msg', 'its text is unreadable')}") from None


def pack_fields(fields: Any) -> bytes:
    """The msgpack body with these fields, whose `image` may be base64. Raises a Refusal."""
    if not isinstance(fields, dict):
        raise Refusal("bad_message", "the body is not a JSON object")
    try:
        if isinstance(image := fields.get("image"), str):
            fields = fields | {"image": base64.b64decode(image, validate=True, ignorechars=b" \t\r\n")}
    except ValueError:
        raise Refusal("bad_message", "image: expected the file's bytes in base64") from None
    try:
        return bytes(msgpack.packb(fields))
    except ValueError, OverflowError:
        detail = "a number has over 64 bits (send it as text), some text is not Unicode, or a value is nested too deep"
        raise Refusal("bad_message", detail) from None


class Body:
    """The known fields of a message body, as far as they can be read. `fault` says why the rest cannot."""

    def __init__(self, kind: type[Request], data: bytes, content_type: object = None) -> None:
        self.kind, self.data, self.is_json = kind, data, is_json(content_type)
        self.fields: dict[str, Any] = {}
        self.fault: Refusal | None = None
        try:
            self.data = pack_fields(read_json(data)) if self.is_json else data
            self._read()
        except Refusal as refusal:
            self.fault = refusal
            return
        except ValueError, msgpack.UnpackException:
            self.fault = Refusal("bad_message", "the body is not one whole msgpack map with string keys")
        if len(self.data) > MAX_BODY_BYTES:
            self.fault = Refusal("too_large", f"the body has {len(self.data)} bytes, over the limit of 15 MiB")

    def _read(self) -> None:
        # Each value is measured before it is built: 15 MiB of empty lists would take a gigabyte.
        stream = msgpack.Unpacker(max_buffer_size=max(len(self.data), 1), max_array_len=0, max_map_len=0)
        stream.feed(self.data)
        count = stream.read_map_header()
        if count > MAX_FIELDS:
            self.fault = Refusal("bad_message", f"the body has more than {MAX_FIELDS} fields")
            return
        known, view = self.kind.model_fields, memoryview(self.data)
        for _ in range(count):
            name = stream.unpack()
            start = stream.tell()
            stream.skip()
            if isinstance(name, str) and name in known:
                self._read_field(name, view[start : stream.tell()])
        if stream.tell() != len(self.data):
            raise ValueError("bytes after the map")

    def _read_field(self, name: str, packed: memoryview) -> None:
        try:
            if name == "image":
                value = msgpack.unpackb(packed, max_array_len=0, max_map_len=0)
            elif len(packed) > 2 * MAX_METADATA_BYTES:  # the exact limit is judged on the value, however it was packed
                self.fault = Refusal("bad_message", f"{name}: {len(packed)} bytes, over the limit of 16 KiB")
                return
            else:
                value = msgpack.unpackb(packed)
        except ValueError:
            expected = "the file's bytes (msgpack bin)" if name == "image" else "UTF-8 text and maps with string keys"
            self.fault = Refusal("bad_message", f"{name}: unreadable or nested too deep; expected {expected}")
            return
        if value is not None:
            self.fields[name] = value

    def sign(self, sender: Sender) -> None:
        """Holds the message to what its sender may say."""
        try:
            self.fields = sender.sign(self.kind, self.fields)
        except NotAllowed as refusal:
            self.fault = self.fault or refusal
        self.fields["machine"] = sender.name  # a refusal names it too

    @property
    def id(self) -> str | None:
        try:
            return _ID.validate_python(self.fields.get(self.kind.id_field))
        except ValidationError:
            return None

    @property
    def machine(self) -> str | None:
        named = self.fields.get("machine")
        return str(named)[:128] if isinstance(named, str | int) else None

    @property
    def is_inquiry(self) -> bool:
        return self.fields.get("record") is False

    def parse[R: Request](self, kind: type[R]) -> R:
        """The request, or a Refusal."""
        if self.fault:
            raise self.fault
        try:
            return kind.model_validate(self.fields)
        except ValidationError as error:
            raise Refusal("bad_message", describe_faults(error)) from None
