"""How full the store is, and how long its room will last."""

from dataclasses import dataclass

from mailprint.store import upkeep
from mailprint.store.connection import Store
from mailprint.store.index import IndexState

BUDGETED_BYTES_A_LETTER = 8192
LETTERS_TO_MEASURE = 5000


@dataclass(frozen=True)
class StoreState:
    letters: int | None
    """In the index, which keeps an expired letter for a while. None while the index is being rebuilt."""
    used_bytes: int
    limit_bytes: int | None
    full_in_s: float | None
    """At the present rate. None if the store has no limit, or levels off below it."""


def seconds_until_full(used: int, limit: int | None, letters: int, per_s: float, retention_s: float) -> float | None:
    """The earliest that the store can be full, leaving expiry aside. None if expiry will keep it from filling."""
    if not limit:
        return None
    if used >= 0.99 * limit:
        return 0
    growth = per_s * (used / letters if letters >= LETTERS_TO_MEASURE else BUDGETED_BYTES_A_LETTER)
    return (limit - used) / growth if growth * retention_s > limit else None


def store_state(store: Store, index: IndexState | None, stored_per_s: float) -> StoreState:
    memory, letters = upkeep.memory(store), index.letters + index.unsealed if index else None
    full_in_s = seconds_until_full(memory.used, memory.limit, letters or 0, stored_per_s, store.retention_ms / 1000)
    return StoreState(letters, memory.used, memory.limit, full_in_s)
