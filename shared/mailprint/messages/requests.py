"""What sorting machines and video coding publish, and how a body becomes one of these."""

from typing import Any, ClassVar, Self

import msgpack
from pydantic import Field, TypeAdapter, ValidationError, model_validator

from mailprint.messages.fields import (
    MAX_BODY_BYTES,
    MAX_METADATA_BYTES,
    Dpi,
    Id,
    Label,
    Message,
    Metadata,
    Method,
    Reason,
    Route,
    Time,
)

MAX_FIELDS = 1000
_ID: TypeAdapter[str] = TypeAdapter(Id, config={"strict": True})


class Refusal(Exception):
    """A message that is answered `rejected`. One that is not to be kept stays out of the dead letters."""

    def __init__(self, reason: Reason, detail: str, keep: bool = True) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.keep = reason, detail, keep


class Request(Message):
    route: ClassVar[Route]
    id_field: ClassVar[str] = "piece_id"


class Capture(Request):
    image: bytes = Field(repr=False, description="The bytes of the image file, of up to 50 megapixels.")
    dpi: Dpi | None = Field(
        default=None, description="The resolution. Default: the file's tag, else MAILPRINT_DEFAULT_DPI."
    )
    machine: Label | None = Field(default=None, description="The sorter that saw the letter.")
    captured_at: Time | None = Field(
        default=None, description="When it saw the letter. Default: when this is processed."
    )


class FirstPass(Capture):
    """The first image of a letter, to be stored."""

    route = "first_pass"
    piece_id: Id = Field(description="Unique across machines, and not used again within the retention.")
    metadata: Metadata | None = Field(
        default=None, description="What the first pass learned, up to 16 KiB; given on a match."
    )
    category: Label | None = Field(default=None, description="A label for the classifier of the `texture` method.")
    replaces: Id | None = Field(
        default=None, description="An earlier feed of this letter, as after a jam; it is closed."
    )

    @model_validator(mode="after")
    def _replaces_another(self) -> Self:
        if self.replaces == self.piece_id:
            raise ValueError("replaces names the letter itself")
        return self


class Update(Request):
    """New metadata for a letter, or its delivery. It may arrive in any order, even ahead of the image."""

    route = "update"
    piece_id: Id = Field(description="The letter to change.")
    revision: int = Field(ge=1, lt=2**53, description="The highest wins; the first pass is 0.")
    metadata: Metadata | None = Field(default=None, description="Replaces the letter's metadata.")
    closed: bool | None = Field(default=None, description="True ends the letter's matching and keeps its journey.")


class Lookup(Capture):
    """A later image of a letter, to be identified."""

    route = "lookup"
    id_field = "lookup_id"
    lookup_id: Id = Field(description="Unique across machines. A repeat with the same image gets the same decision.")
    method: Method = Field(
        default="fingerprint", description="`graph` and `texture` rank similar letters and decide nothing."
    )
    top: int = Field(default=5, ge=1, le=100, description="How many candidates to list.")
    deadline: Time | None = Field(
        default=None, description="Past this time the lookup yields to live ones and is `late`."
    )
    record: bool = Field(
        default=True, description="False: the answer goes to `reply_to` only, and nothing is recorded."
    )
    explain: bool = Field(default=False, description="With `record: false`, adds the evidence and the query's picture.")


REQUESTS: dict[str, type[Request]] = {kind.route: kind for kind in (FirstPass, Update, Lookup)}


class Body:
    """The known fields of a message body, as far as they can be read. `fault` says why the rest cannot."""

    def __init__(self, kind: type[Request], data: bytes) -> None:
        self.kind, self.data = kind, data
        self.fields: dict[str, Any] = {}
        self.fault: Refusal | None = None
        try:
            self._read()
        except ValueError, msgpack.UnpackException:
            self.fault = Refusal("bad_message", "the body is not one whole msgpack map with string keys")
        if len(data) > MAX_BODY_BYTES:
            self.fault = Refusal("too_large", f"the body has {len(data)} bytes, over the limit of 15 MiB")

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

    @property
    def id(self) -> str | None:
        try:
            return _ID.validate_python(self.fields.get(self.kind.id_field))
        except ValidationError:
            return None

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


def describe_faults(error: ValidationError) -> str:
    """Names each bad field and what is wrong with it, without quoting its value."""
    return "; ".join(
        ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
        for fault in error.errors()[:5]
    )
