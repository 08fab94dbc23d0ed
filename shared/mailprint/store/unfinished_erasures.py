"""The ids of letters whose erasure has begun and not ended. Erasing destroys the links by which they were found."""

from collections.abc import Collection

from mailprint.store import keys
from mailprint.store.connection import Store, expiring


def begin(store: Store, piece_id: str, feeds: Collection[str]) -> set[str]:
    """Notes the letter's feeds. Gives them together with those that an earlier try has noted."""
    key = keys.ERASING + piece_id
    with store.replicated(key):
        _, noted = store.run(expiring(store.retention_ms, "SADD", key, *feeds), ("SMEMBERS", key))
    return {name.decode() for name in noted}


def end(store: Store, piece_ids: Collection[str]) -> None:
    store.run(*(("DEL", keys.ERASING + piece_id) for piece_id in piece_ids))
