"""What the index needs of letters, from the log or derived again from their records."""

import logging
from collections.abc import Sequence

from mailprint.record.features import Features
from mailprint.record.ink import Ink
from mailprint.record.version import NewerFormat
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION, letter_codes
from mailprint.retrieval.fingerprint.index.holders import ERASED
from mailprint.store.connection import Store
from mailprint.store.feeds import are_closed
from mailprint.store.letters import Head, read_records
from mailprint.store.log import Excerpt, Indexed

log = logging.getLogger(__name__)


def from_records(store: Store, piece_ids: Sequence[str]) -> list[Indexed]:
    letters = []
    for record in read_records(store, piece_ids):
        try:
            codes, category = letter_codes(Ink.from_bytes(record.ink)), Head.from_bytes(record.head).category
            Features.from_bytes(record.features)  # fails here, not in the midst of a segment
        except NewerFormat:
            raise
        except Exception:
            log.exception("a damaged record is left out of the index", extra={"piece_id": record.piece_id})
        else:
            letters.append(Indexed(record.piece_id, CODES_VERSION, codes, record.features, category, record.expires_at))
    return letters


def changed_states(store: Store, excerpt: Excerpt, others: Sequence[str] = ()) -> dict[str, int]:
    """The states of the letters that the excerpt closed, opened or erased, and of the `others` that are stored."""
    return dict.fromkeys(excerpt.forgotten, ERASED) | are_closed(store, [*others, *excerpt.changed_state])


def with_current_codes(store: Store, logged: list[Indexed]) -> list[Indexed]:
    """During an upgrade, an ingest of another release may have logged them."""
    others = [letter.piece_id for letter in logged if letter.codes_version != CODES_VERSION]
    return [letter for letter in logged if letter.codes_version == CODES_VERSION] + from_records(store, others)
