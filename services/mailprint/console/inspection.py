"""An answer with all that a person needs to judge it."""

import time
from base64 import b64encode
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, Field

from mailprint.console.upright import is_upside_down
from mailprint.messages.events import Corrected, LookupAnswered
from mailprint.messages.formats import jsonable
from mailprint.record.arrays import COARSE, MM
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.account import Account
from mailprint.runtime.clock import now_ms
from mailprint.store import answers, corrections, feeds, recent
from mailprint.store.connection import Store
from mailprint.store.letters import forgotten_among

_WAIT_FOR_A_MATCHER_S = 2
_LISTED_WITHIN_MS = 3000


class ShownLetter(BaseModel):
    metadata: dict[str, Any]
    tray: str | None
    closed: bool
    machine: str | None = Field(description="Of its first pass.")
    captured_at: int
    upside_down: bool = Field(description="A guess: its ink should be turned over to be read.")


class Inspection(BaseModel):
    """An answer, and why it was given."""

    answer: LookupAnswered
    picture: str | None = Field(None, description="The query's ink, as a PNG file in base64.")
    picture_scale: int = Field(description="How many pixels of the evidence's boxes one of `picture` spans.")
    upside_down: bool = Field(description="A guess: `picture` should be turned over to be read.")
    evidence: dict[str, Account] = Field({}, description="By `piece_id`, for each candidate that was compared.")
    letters: dict[str, ShownLetter] = Field(description="The candidates and the `closest`, as far as they are stored.")
    correction: Corrected | None = Field(default=None, description="The one that stands, if a person has made any.")


def inspect_recorded(store: Store, lookup_id: str) -> Inspection | None:
    """None if no answer to the lookup is kept."""
    listed = recent.recent_lookup(store, lookup_id)
    if not (answer := listed or _saved_answer(store, lookup_id)):
        return None
    may_be_held = answer.reason != "ingest_behind" and (
        listed or now_ms() - (answer.recorded_at or 0) < _LISTED_WITHIN_MS
    )
    inspection = inspect(store, answer, _await_explanation(store, lookup_id) if may_be_held else None)
    inspection.correction = corrections.read(store, [lookup_id]).get(lookup_id, [None])[-1]
    return inspection


def _saved_answer(store: Store, lookup_id: str) -> LookupAnswered | None:
    saved = next((each for each in answers.read(store, [lookup_id]) if each.image_digest), None)  # else it was erased
    if not saved:
        return None
    event = answers.unsaved(store, saved)
    forgotten = forgotten_among(store, _mentioned(event))
    candidates = [each for each in event.candidates if each.piece_id not in forgotten]
    closest = None if event.closest in forgotten else event.closest
    return event.model_copy(update={"candidates": candidates, "closest": closest})


def _await_explanation(store: Store, lookup_id: str) -> recent.Explanation | None:
    deadline = time.monotonic() + _WAIT_FOR_A_MATCHER_S
    while not (found := recent.explanation(store, lookup_id)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def _mentioned(answer: LookupAnswered) -> list[str]:
    """The likeliest first."""
    return list(dict.fromkeys([*filter(None, [answer.closest]), *(each.piece_id for each in answer.candidates)]))


def inspect(store: Store, answer: LookupAnswered, explanation: recent.Explanation | None) -> Inspection:
    evidence = dict(explanation.evidence) if explanation else {}
    letters = _shown_letters(store, _mentioned(answer))
    alike = [answer.piece_id, answer.closest, *(each.piece_id for each in answer.candidates if each.fits)]
    aligned = [(letters[name], evidence[name].flipped) for name in alike if name in letters and name in evidence]
    if aligned:  # stored ink is the finer picture, and what lies side by side must lie the same way up
        upside_down = aligned[0][0].upside_down != aligned[0][1]
        for letter, flipped in aligned:
            letter.upside_down = upside_down != flipped
    else:
        upside_down = explanation is not None and _file_is_upside_down(explanation.picture)
    return Inspection(
        answer=LookupAnswered.model_validate(jsonable(answer.to_map() | {"explanation": None})),
        picture=b64encode(explanation.picture).decode() if explanation else None,
        picture_scale=COARSE,
        upside_down=upside_down,
        evidence=evidence,
        letters=letters,
    )


def _file_is_upside_down(png: bytes) -> bool:
    picture = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
    return picture is not None and is_upside_down(picture, MM / COARSE)


def _shown_letters(store: Store, piece_ids: list[str]) -> dict[str, ShownLetter]:
    inks = feeds.inks(store, piece_ids)
    return {
        piece_id: ShownLetter(
            metadata=jsonable(letter.state.metadata),
            tray=letter.state.tray,
            closed=letter.state.closed,
            machine=letter.heads[0].machine,
            captured_at=letter.heads[0].captured_at,
            upside_down=is_upside_down(Ink.from_bytes(inks[piece_id]).picture()),
        )
        for piece_id, letter in feeds.read_letters(store, list(inks)).items()
        if letter.heads
    }
