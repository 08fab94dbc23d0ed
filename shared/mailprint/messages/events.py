"""What the services publish in answer."""

import hashlib
from typing import Annotated, Any, ClassVar, Literal, get_args

import msgpack
from pydantic import Field

from mailprint.messages.body import Body
from mailprint.messages.fields import Message, Method, NoMatchReason, Reason, Why
from mailprint.messages.requests import Correction, Lookup, Refusal


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def event_id(*outcome: object) -> str:
    """The same for the same outcome, on whichever process and at whatever time it is worked out."""
    return digest(msgpack.packb(outcome)).hex()


WrongClock = Annotated[bool | None, Field(description="True if `captured_at` lay over ten minutes in the future.")]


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
    metadata: dict[str, Any] = Field(default={}, description="Of this first pass.")
    category: str | None = None
    tray: str | None = None
    replaces: str | None = None
    previous_feed: str | None = Field(default=None, description="With `replaces`: that letter's latest id till now.")
    after_revision: int | None = Field(default=None, description="With `replaces`: that letter's highest revision.")
    recorded_at: int | None = Field(default=None, description="When it was stored.")
    expires_at: int | None = Field(default=None, description="When it can no longer be matched.")
    wrong_clock: WrongClock = None


class PieceUpdated(Event):
    """The update is durable. It has no effect where a higher revision is stored."""

    status: Literal["updated"] = "updated"
    piece_id: str
    revision: int = Field(description="The revision of the update that this answers.")
    known: bool | None = Field(default=None, description="Whether the letter's image is stored.")
    metadata: dict[str, Any] | None = None
    changes: dict[str, Any] | None = None
    closed: bool | None = None
    tray: str | None = None
    due: int | None = None
    separate: bool | None = None
    machine: str | None = None
    captured_at: int | None = None
    recorded_at: int | None = Field(default=None, description="When it was applied.")
    wrong_clock: WrongClock = None


class JourneyEvent(Event):
    subject = "journey"


class Corrected(JourneyEvent):
    """A person has said which letter a lookup showed, and its sighting has moved, appeared or gone."""

    status: Literal["corrected"] = "corrected"
    correction_id: str
    corrects: str = Field(description="The `lookup_id`.")
    piece_id: str | None = Field(default=None, description="The letter that has the sighting now, if any.")
    previous_piece_id: str | None = Field(default=None, description="The one that had it before, if any.")
    by: str | None = None
    note: str | None = None
    at: int = Field(description="When it was recorded.")
    number: int = Field(description="Counts the corrections of this lookup. The highest stands.")
    machine: str | None = Field(default=None, description="Of the lookup.")
    captured_at: int = Field(description="Of the lookup.")


class Overdue(JourneyEvent):
    """A letter is still open after its `due`."""

    status: Literal["overdue"] = "overdue"
    piece_id: str
    due: int


class Forgotten(JourneyEvent):
    """A letter was erased, and a tracker should erase it too. There is one for each of its ids."""

    status: Literal["forgotten"] = "forgotten"
    piece_id: str
    at: int


class Rejected(Event):
    status: Literal["rejected"] = "rejected"
    reason: Reason
    detail: str = Field(description="The cause, for a person.")
    machine: str | None = Field(default=None, description="The sender, if it could be read.")


class CorrectionRejected(Rejected):
    """A correction was refused, and nothing changed."""

    subject = "journey"
    correction_id: str | None = Field(default=None, description="Nil if it could not be read.")

    def to_map(self) -> dict[str, Any]:
        return super().to_map() | {"correction_id": self.correction_id}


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
    decided_by: Literal["image", "tray"] | None = Field(default=None, description="`match`: what told the letter.")
    ingest_behind: bool | None = Field(default=None, description="`match`: true if a twin may still be waiting.")
    recorded_at: int | None = Field(default=None, description="When it was decided.")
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
    wrong_clock: WrongClock = None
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


Timed = PieceStored | PieceUpdated | LookupAnswered
"""Those that repeat a machine's time."""
AnyEvent = (
    PieceStored
    | PieceUpdated
    | PieceRejected
    | LookupAnswered
    | LookupRejected
    | Corrected
    | Overdue
    | Forgotten
    | CorrectionRejected
)


def statuses_of(kind: type[Event]) -> tuple[str, ...]:
    return get_args(kind.model_fields["status"].annotation)


EVENT_KINDS: dict[str, type[AnyEvent]] = {
    f"{kind.subject}.{status}": kind for kind in get_args(AnyEvent) for status in statuses_of(kind)
}
"""By routing key."""


def rejection(body: Body, refusal: Refusal) -> PieceRejected | LookupRejected | CorrectionRejected:
    image = body.fields.get("image")
    content = image if body.id and isinstance(image, bytes) else body.data
    identity = event_id(body.kind.route, "rejected", body.id, digest(content), refusal.reason)
    fields = {"event_id": identity, "reason": refusal.reason, "detail": refusal.detail, "machine": body.machine}
    kind = LookupRejected if body.kind is Lookup else CorrectionRejected if body.kind is Correction else PieceRejected
    return kind.model_validate(fields | {body.kind.id_field: body.id})


def parse_event(data: bytes) -> AnyEvent:
    """Raises ValueError if the bytes are no event."""
    fields = msgpack.unpackb(data)
    if not isinstance(fields, dict):
        raise ValueError("an event is a msgpack map")
    subjects = (
        ["lookup"] if "lookup_id" in fields else ["journey"] if "correction_id" in fields else ["piece", "journey"]
    )
    for subject in subjects:
        if kind := EVENT_KINDS.get(f"{subject}.{fields.get('status')}"):
            return kind.model_validate(fields)
    raise ValueError("the event has no status that this release knows")
