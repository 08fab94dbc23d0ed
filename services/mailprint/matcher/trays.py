"""Tells twins apart by the tray that the letter was fed from."""

from collections.abc import Sequence
from dataclasses import replace

from mailprint.retrieval.fingerprint.decide import Decision
from mailprint.retrieval.fingerprint.identify import identify_among
from mailprint.retrieval.segment import Segment
from mailprint.store import feeds, trays
from mailprint.store.connection import Store
from mailprint.vision.face import Face


def settle_by_tray(store: Store, tray: str, ambiguous: Decision, face: Face, segments: Sequence[Segment]) -> Decision:
    """A match if exactly one letter in the tray fits, and else the decision as it was."""
    fitting = [each.piece_id for each in ambiguous.candidates if each.fits]
    piece_ids = {*trays.ever_in(store, tray), *([] if ambiguous.more_fit else fitting)}

    def fetch(wanted: Sequence[str], closed: bool) -> dict[str, bytes]:
        still_there = [name for name, letter in feeds.read_letters(store, wanted).items() if letter.state.tray == tray]
        return feeds.inks(store, still_there, closed)

    in_tray = identify_among(face, [segment.with_only(piece_ids) for segment in segments], fetch)
    if in_tray.status != "match":
        return ambiguous
    letter = in_tray.candidates[0]
    others = (replace(each, fits=False) for each in ambiguous.candidates if each.piece_id != letter.piece_id)
    return replace(in_tray, candidates=(letter, *others), by_tray=True)
