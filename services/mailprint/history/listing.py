"""The rows by which a letter is found and counted."""

from dataclasses import dataclass

from mailprint.history.database import Row
from mailprint.history.letter import Letter
from mailprint.messages.events import digest
from mailprint.messages.formats import as_text
from mailprint.messages.questions import METADATA

MACHINE, TRAY = "machine", "tray"
_LONGEST_TAG = 200  # characters; an index has to stay within PostgreSQL's limit


@dataclass(frozen=True)
class Listing:
    machine: str
    row: Row
    """Of `letters`."""
    tags: set[tuple[str, int, int, str]]


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TAG else f"{text[:_LONGEST_TAG]}… {digest(text.encode()).hex()}"


def _tags(letter: Letter) -> list[tuple[str, str | None]]:
    return [
        *[(METADATA + key, as_text(value)) for key, value in letter.state.metadata.items()],
        *[(MACHINE, fed.get("machine")) for fed in letter.first_passes],
        *[(MACHINE, each.machine) for each in letter.sightings],
        (TRAY, letter.state.tray),
    ]


def listing_of(letter: Letter) -> Listing:
    at, number, state, sightings = letter.captured_at, letter.number, letter.state, letter.sightings
    announced = {step["due"] for _, step in letter.steps("overdue")}
    open_due, delivered_at = None if state.closed else state.due, letter.delivered_at
    matches = len(letter.steps("sighted"))
    row = {
        "at": at,
        "number": number,
        "state": letter.progress,
        "open_due": open_due,
        "announce_at": None if open_due in announced else open_due,
        "stored": 1,
        "seen_again": min(len(sightings), 1),
        "delivered": int(state.closed),
        "overdue": int(bool(announced) or bool(delivered_at and state.due and delivered_at > state.due)),
        "gaps": len(sightings),
        "gaps_ms": max(sightings[-1].captured_at - at, 0) if sightings else 0,
        "delivery_ms": max(delivered_at - at, 0) if delivered_at else 0,
        "matches": matches,
        "lookups": matches + len(letter.steps("one_of_several")),
    }
    tags = {(shortened(name), at, number, shortened(value)) for name, value in _tags(letter) if value is not None}
    return Listing(letter.first_passes[0].get("machine", ""), row, tags)
