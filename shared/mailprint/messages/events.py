"""What the services publish in answer."""

import hashlib
from typing import Any, ClassVar, Literal

import msgpack
from pydantic import Field

from mailprint.messages.fields import Message, Method, NoMatchReason, Reason, Why
from mailprint.messages.requests import Body, Lookup, Refusal


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def event_id(*outcome: object) -> str:
    """The same for the same outcome, on whichever process and at whatever time it is worked out."""
    return digest(msgpack.packb(outcome)).hex()


class Event(Message):
    subject: ClassVar[str] = "piece"
    event_id: str = Field(description="The same for a repeat of the same outcome: drop repeats by it.")
    status: str

    @property
    def routing_key(self) -> str:
        return f"{self.subject}.{self.status}"


class PieceStored(Event):
    """The letter is durable, and any lookup published after this can find it."""

    status: Literal["stored"] = "stored"
    piece_id: str
    machine: str | None = None
    captured_at: int = Field(description="Epoch milliseconds.")
    regions: int = Field(description="How many blocks of text, stamps and pictures were found.")


class PieceUpdated(Event):
    """The update is durable. It has no effect where a higher revision is stored."""

    status: Literal["updated"] = "updated"
    piece_id: str
    revision: int = Field(description="The revision of the update that this answers.")


class Rejected(Event):
    status: Literal["rejected"] = "rejected"
    reason: Reason
    detail: str = Field(description="The cause, for a person.")


class PieceRejected(Rejected):
    """A first pass or an update was refused, and nothing changed."""

    piece_id: str | None = Field(default=None, description="Absent if it could not be read.")


class LookupRejected(Rejected):
    """A lookup was refused."""

    subject = "lookup"
    lookup_id: str | None = Field(default=None, description="Nil if it could not be read.")

    def to_map(self) -> dict[str, Any]:
        return super().to_map() | {"lookup_id": self.lookup_id}


class Candidate(Message):
    piece_id: str
    score: float = Field(description="Higher is better; comparable within one answer.")
    fits: bool | None = Field(default=None, description="True for each letter that an `ambiguous` image could be.")
    metadata: dict[str, Any] | None = Field(default=None, description="Given with `fits`.")


class LookupAnswered(Event):
    """Which letter this is (`match`), could be (`ambiguous`) or resembles (`ranked`), or that it is none."""

    subject = "lookup"
    status: Literal["match", "ambiguous", "no_match", "ranked"]
    lookup_id: str
    machine: str | None = None
    captured_at: int = Field(description="Epoch milliseconds.")
    method: Method
    candidates: list[Candidate] = Field(description="Best first.")
    piece_id: str | None = Field(default=None, description="`match`: the letter.")
    confidence: float | None = Field(default=None, description="`match`: the probability that it is this letter.")
    metadata: dict[str, Any] | None = Field(default=None, description="`match`: the letter's current metadata.")
    revision: int | None = Field(default=None, description="`match`: the letter's highest revision.")
    first_seen: int | None = Field(default=None, description="`match`: `captured_at` of the first pass.")
    reason: NoMatchReason | None = Field(default=None, description="`no_match`: why. After `ingest_behind`, ask again.")
    why: Why | None = Field(default=None, description="`no_match`: what the store holds that is like it.")
    closest: str | None = Field(default=None, description="`no_match`: the letter that `why` speaks of, if any.")
    detail: str | None = Field(default=None, description="`no_match`: the same in a sentence, for a person.")
    more_fit: bool | None = Field(default=None, description="`ambiguous`: true if more letters fit than are listed.")
    category: str | None = Field(
        default=None, description="`ranked` by `texture`: the class, when letters carry labels."
    )
    late: bool | None = Field(default=None, description="True when answered after the lookup's deadline.")
    explanation: bytes | None = Field(
        default=None, repr=False, description="With `explain`: the console's packed evidence."
    )


_WHY_IN_WORDS: dict[Why | None, str] = {
    "never_seen": "No stored letter resembles this one.",
    "differs": "A stored letter resembles this one, but some of its print is different.",
    "not_enough": "A stored letter resembles this one, but what could tell it from its like cannot be seen.",
    "closed": "This is a letter that has been closed.",
    None: "No open letter is this one.",
}


def in_words(reason: NoMatchReason, why: Why | None) -> str:
    if reason == "too_little_ink":
        return "The image shows too little print to tell which letter it is."
    return _WHY_IN_WORDS[why] + " First passes are still waiting to be stored: ask again." * (reason == "ingest_behind")


AnyEvent = PieceStored | PieceUpdated | PieceRejected | LookupAnswered | LookupRejected


def rejection(body: Body, refusal: Refusal) -> PieceRejected | LookupRejected:
    image = body.fields.get("image")
    content = image if body.id and isinstance(image, bytes) else body.data
    identity = event_id(body.kind.route, "rejected", body.id, digest(content), refusal.reason)
    if body.kind is Lookup:
        return LookupRejected(event_id=identity, lookup_id=body.id, reason=refusal.reason, detail=refusal.detail)
    return PieceRejected(event_id=identity, piece_id=body.id, reason=refusal.reason, detail=refusal.detail)


def parse_event(data: bytes) -> AnyEvent:
    """Raises ValueError if the bytes are no event."""
    fields = msgpack.unpackb(data)
    if not isinstance(fields, dict):
        raise ValueError("an event is a msgpack map")
    status = fields.get("status")
    if "lookup_id" in fields:
        return (LookupRejected if status == "rejected" else LookupAnswered).model_validate(fields)
    if status == "rejected":
        return PieceRejected.model_validate(fields)
    return (PieceStored if status == "stored" else PieceUpdated).model_validate(fields)
