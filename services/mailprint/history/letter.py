"""Makes letters of the steps that are kept with their ids. The order in which those came does not matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from mailprint.history.steps import Step, time_of
from mailprint.messages.journey import Journey, Sighting, in_order_of_capture
from mailprint.messages.journey import Step as ShownStep
from mailprint.messages.questions import FoundLetter, LetterState
from mailprint.messages.state import Feed, State, Writes, merged, state_of, writes_of

_UPDATES = ("changed", "delivered", "separated")
_NOT_DETAILS = {"kind", "event_id", "machine", "at", "captured_at", "imported"}


@dataclass
class KeptFeed:
    """A row of `feeds`."""

    number: int
    piece_id: str
    family: int
    """The same for all feeds that were ever joined."""
    steps: list[Step] = field(default_factory=list)

    @property
    def first_pass(self) -> Step | None:
        return next((step for step in self.steps if step["kind"] == "fed"), None)

    @property
    def previous_feed(self) -> str | None:
        if not (fed := self.first_pass) or "previous_feed" not in fed:
            return None
        return None if any(step["kind"] == "separated" for step in self.steps) else fed["previous_feed"]

    def as_feed(self) -> Feed:
        fed, writes = self.first_pass or {}, Writes()
        for step in self.steps:
            if step["kind"] in _UPDATES:
                writes = merged(writes, writes_of(step))
        return Feed(fed.get("metadata", {}), fed.get("tray"), fed.get("after_revision", 0), writes)


class Letter:
    def __init__(self, feeds: Sequence[KeptFeed]) -> None:
        """The earliest feed first."""
        self.feeds, self.ids = feeds, [feed.piece_id for feed in feeds]
        self.first_passes = [fed for feed in feeds if (fed := feed.first_pass)]
        self.state: State = state_of([feed.as_feed() for feed in feeds])

    @property
    def number(self) -> int:
        return self.feeds[0].number

    @property
    def captured_at(self) -> int:
        return int(self.first_passes[0]["captured_at"])

    def steps(self, *kinds: str) -> list[tuple[str, Step]]:
        return [(feed.piece_id, step) for feed in self.feeds for step in feed.steps if step["kind"] in kinds]

    @cached_property
    def sightings(self) -> list[Sighting]:
        standing = {step["lookup_id"]: (piece_id, step) for piece_id, step in self.steps("sighted")}
        for _, step in sorted(self.steps("corrected"), key=lambda pair: pair[1]["number"]):
            standing[step["corrects"]] = step["to"], step
        return in_order_of_capture(
            [_sighting(lookup_id, *pair) for lookup_id, pair in standing.items() if pair[0] in self.ids]
        )

    @property
    def delivered_at(self) -> int | None:
        closings = [step for _, step in self.steps(*_UPDATES) if step.get("closed")] if self.state.closed else []
        return time_of(max(closings, key=lambda step: step["revision"])) if closings else None

    @property
    def progress(self) -> LetterState:
        return "closed" if self.state.closed else "seen" if self.sightings else "unseen"

    def summary(self, now: int) -> FoundLetter:
        passes = [(fed["captured_at"], fed.get("machine")) for fed in self.first_passes]
        passes += [(each.captured_at, each.machine) for each in self.sightings]
        state, is_overdue = self.state, not self.state.closed and (self.state.due or now) < now
        return FoundLetter(
            self.ids[-1],
            "overdue" if is_overdue else self.progress,
            *passes[0],
            *max(passes, key=lambda each: each[0]),
            len(self.sightings),
            state.tray,
            state.due,
            state.metadata,
        )

    def journey(self, piece_id: str) -> Journey:
        first, last = self.first_passes[0], self.first_passes[-1]
        return Journey(
            piece_id=piece_id,
            machine=first.get("machine"),
            captured_at=first["captured_at"],
            stored_at=first["recorded_at"],
            expires_at=last.get("expires_at") or last["recorded_at"],
            regions=last["regions"],
            category=last.get("category"),
            replaced_by=None if piece_id == self.ids[-1] else self.ids[-1],
            sightings=self.sightings,
            feeds=self.ids,
            steps=self._timeline(),
            **vars(self.state),
        )

    def _timeline(self) -> list[ShownStep]:
        # What was read from Redis stands in only for updates whose own events never came.
        heard = {(name, step["revision"]) for name, step in self.steps(*_UPDATES) if "imported" not in step}
        steps = {
            step["event_id"]: ShownStep(
                step["kind"],
                time_of(step),
                feed.piece_id,
                step["event_id"],
                step.get("machine"),
                {name: value for name, value in step.items() if name not in _NOT_DETAILS},
            )
            for feed in self.feeds
            for step in feed.steps
            if "imported" not in step or (feed.piece_id, step["revision"]) not in heard
        }
        return sorted(steps.values(), key=lambda step: (step.at, step.details["recorded_at"]))


def _sighting(lookup_id: str, piece_id: str, step: Step) -> Sighting:
    by = step.get("by", "") if step["kind"] == "corrected" else None
    seen = step.get("machine"), step["captured_at"], step["recorded_at"]
    return Sighting(lookup_id, piece_id, *seen, step.get("confidence"), step["event_id"], by)


def letters_of(family: Sequence[KeptFeed]) -> list[Letter]:
    """Those that have a first pass. A family has several if a feed was separated again."""
    chains = [[feed] for feed in family]
    for feed in family if len(family) > 1 else ():
        own = next(chain for chain in chains if chain[0] is feed)
        if before := next(
            (each for each in chains if each[-1].piece_id == feed.previous_feed and each is not own), None
        ):
            before += own
            chains = [chain for chain in chains if chain is not own]
    return [letter for letter in map(Letter, chains) if letter.first_passes]
