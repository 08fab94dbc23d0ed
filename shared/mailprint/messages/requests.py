"""What sorting machines and video coding publish."""

from typing import ClassVar, Self

from pydantic import Field, ValidationError, model_validator

from mailprint.messages.fields import (
    Dpi,
    Id,
    Label,
    Message,
    Metadata,
    Method,
    Reason,
    Route,
    Time,
    Whole,
)
from mailprint.messages.state import writes_of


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
        default=None, description="An earlier feed of this letter, as after a jam. The two are then one letter."
    )
    tray: Label | None = Field(default=None, description="The tray or bin that the letter went into.")

    @model_validator(mode="after")
    def _replaces_another(self) -> Self:
        if self.replaces == self.piece_id:
            raise ValueError("replaces names the letter itself")
        return self


class Update(Request):
    """New metadata for a letter, or its delivery. It may arrive in any order, even ahead of the image."""

    route = "update"
    piece_id: Id = Field(description="The letter to change.")
    revision: Whole = Field(ge=1, lt=2**53, description="The highest wins; the first pass is 0.")
    metadata: Metadata | None = Field(default=None, description="Replaces the letter's metadata.")
    closed: bool | None = Field(default=None, description="True ends the letter's matching and keeps its journey.")
    changes: Metadata | None = Field(default=None, description="Merged into the metadata; nil deletes a key.")
    tray: Label | None = Field(default=None, description="The tray that the letter is now in; empty for none.")
    due: Time | None = Field(default=None, description="When the letter should be closed.")
    separate: bool | None = Field(default=None, description="True undoes the `replaces` of this id's first pass.")
    machine: Label | None = Field(default=None, description="Who or what made the change.")
    captured_at: Time | None = Field(default=None, description="When it happened. Default: when this is processed.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.separate or writes_of(vars(self))):
            raise ValueError("there is nothing to apply: give metadata, changes, closed, tray, due or separate")
        return self


class Lookup(Capture):
    """A later image of a letter, to be identified."""

    route = "lookup"
    id_field = "lookup_id"
    lookup_id: Id = Field(description="Unique across machines. A repeat with the same image gets the same decision.")
    method: Method = Field(
        default="fingerprint", description="`graph` and `texture` rank similar letters and decide nothing."
    )
    top: Whole = Field(default=5, ge=1, le=100, description="How many candidates to list.")
    deadline: Time | None = Field(
        default=None, description="Past this time the lookup yields to live ones and is `late`."
    )
    record: bool = Field(
        default=True, description="False: the answer goes to `reply_to` only, and nothing is recorded."
    )
    explain: bool = Field(default=False, description="With `record: false`, adds the evidence and the query's picture.")
    tray: Label | None = Field(default=None, description="The tray that the letter was fed from. It settles twins.")


class Correction(Request):
    """A person says which letter a lookup showed. The latest correction of a lookup stands."""

    route = "correction"
    id_field = "correction_id"
    correction_id: Id = Field(description="A repeat with the same id changes nothing.")
    corrects: Id = Field(description="The `lookup_id`.")
    piece_id: Id | None = Field(default=None, description="The letter. Absent: it showed none that is stored.")
    by: Label | None = Field(default=None, description="Who says so.")
    note: str | None = Field(default=None, max_length=1000)


REQUESTS: dict[str, type[Request]] = {kind.route: kind for kind in (FirstPass, Update, Lookup, Correction)}


def describe_faults(error: ValidationError) -> str:
    """Names each bad field and what is wrong with it, without quoting its value."""
    return "; ".join(
        ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
        for fault in error.errors()[:5]
    )
