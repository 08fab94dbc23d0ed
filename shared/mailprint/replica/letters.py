"""What the index needs of letters, from the log or derived again from their records."""

import logging
from collections.abc import Iterable

from mailprint.record.ink import Ink
from mailprint.record.version import NewerFormat
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION, letter_codes
from mailprint.retrieval.looks import LookTable
from mailprint.store.connection import Store, StoreDown
from mailprint.store.letters import read_record
from mailprint.store.log import Indexed

log = logging.getLogger(__name__)


def from_records(store: Store, piece_ids: Iterable[str]) -> list[Indexed]:
    letters = []
    for piece_id in piece_ids:
        try:
            if record := read_record(store, piece_id):
                codes, category = letter_codes(Ink.from_bytes(record.ink)), record.head.category
                LookTable.build([record.features], [category])  # fails here, not in the midst of a segment
                letters.append(Indexed(piece_id, CODES_VERSION, codes, record.features, category, record.expires_at))
        except StoreDown, NewerFormat:
            raise
        except Exception:
            log.exception("a damaged record is left out of the index", extra={"piece_id": piece_id})
    return letters


def with_current_codes(store: Store, logged: list[Indexed]) -> list[Indexed]:
    """During an upgrade, an ingest of another release may have logged them."""
    others = [letter.piece_id for letter in logged if letter.codes_version != CODES_VERSION]
    return [letter for letter in logged if letter.codes_version == CODES_VERSION] + from_records(store, others)
