"""What can be asked of the history, and its answers. Times are epoch milliseconds."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from mailprint.messages.fields import Id, Label, Message, Time, Whole, Why

LetterState = Literal["open", "unseen", "seen", "overdue", "closed"]
METADATA = "metadata."
"""Goes before a key that is spelled like another grouping."""
Cursor = Annotated[str, Field(pattern=r"^[0-9]{1,15}-[0-9a-f]{1,32}$")]
PageSize = Annotated[Whole, Field(ge=1, le=1000)]


class Question(Message):
    model_config = ConfigDict(extra="forbid")  # a mistyped condition would widen a search
    route: ClassVar[str]


class FindLetters(Question):
    """The letters that meet all of the conditions, the newest first."""

    route = "find"
    where: dict[str, str] = Field(default={}, max_length=20, description="Values of the metadata, each as text.")
    tray: Label | None = Field(default=None, description="The tray that the letter is in.")
    machine: Label | None = Field(default=None, description="A machine that stored it or saw it.")
    state: LetterState | None = Field(
        default=None, description="`unseen` and `seen` letters are open, and were or were not seen again."
    )
    since: Time | None = Field(default=None, description="First captured at or after this time.")
    until: Time | None = Field(default=None, description="First captured before this time.")
    limit: PageSize = Field(default=100, description="The most letters on a page.")
    after: Cursor | None = Field(default=None, description="The `next` of the page before.")


class MakeReport(Question):
    """Totals of the letters that were stored, and the lookups that were made, in a period of whole minutes."""

    route = "report"
    since: Time = Field(description="Rounded down to a minute.")
    until: Time | None = Field(default=None, description="Rounded up to a minute. Default: now.")
    by: str | None = Field(
        default=None, min_length=1, description="`machine`, `minute`, `hour`, `day` (UTC), or a key of the metadata."
    )
    machine: Label | None = Field(default=None, description="Counts only what this machine stored and looked up.")


class ReadJourney(Question):
    """One letter, by any of its ids."""

    route = "journey"
    piece_id: Id


class ListCases(Question):
    """The `ambiguous` and `no_match` lookups that nobody has resolved, the newest first."""

    route = "cases"
    status: Literal["ambiguous", "no_match"] | None = None
    machine: Label | None = None
    limit: PageSize = 100
    after: Cursor | None = Field(default=None, description="The `next` of the page before.")


QUESTIONS: dict[str, type[Question]] = {kind.route: kind for kind in (FindLetters, MakeReport, ReadJourney, ListCases)}


@dataclass(frozen=True)
class FoundLetter:
    piece_id: str
    """Of its latest feed."""
    state: LetterState
    captured_at: int
    machine: str | None
    last_seen_at: int
    last_machine: str | None
    sightings: int
    tray: str | None
    due: int | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class FoundLetters:
    letters: list[FoundLetter]
    next: str | None


@dataclass(frozen=True)
class Totals:
    group: str | None
    """The machine, the start of the span, or the key's value. Absent for what has none."""
    stored: int
    seen_again: int
    delivered: int
    overdue: int
    """These three are of the letters that were stored, whenever it happened to them."""
    lookups: int
    identified: float | None
    """The share of the lookups that the matcher answered with a match."""
    refused: int
    between_passes_s: float | None
    to_delivery_s: float | None
    """Both are means."""


@dataclass(frozen=True)
class Report:
    since: int
    until: int
    by: str | None
    total: Totals
    groups: list[Totals]


@dataclass(frozen=True)
class Case:
    lookup_id: str
    status: Literal["ambiguous", "no_match"]
    machine: str | None
    captured_at: int
    why: Why | None
    candidates: list[str]
    """The letters that fit, or else the closest."""


@dataclass(frozen=True)
class Cases:
    cases: list[Case]
    next: str | None
