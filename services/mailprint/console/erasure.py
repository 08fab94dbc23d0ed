"""Erases letters from both servers, for the command and the API alike."""

from collections.abc import Iterable
from functools import partial

from mailprint.broker import dead_letters
from mailprint.console.queues import open_link
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store
from mailprint.store.forget import forget
from mailprint.store.letters import feeds_of


def erase_letters(settings: Settings, store: Store, piece_ids: Iterable[str]) -> dict[str, bool]:
    """For each id, whether anything was kept under it. If a server is down, it is safe to run this again."""
    feeds = {piece_id: feeds_of(store, piece_id) for piece_id in piece_ids}
    erased = {piece_id for piece_id in feeds if forget(store, piece_id)}
    every_feed = set[str]().union(*feeds.values())
    with dead_letters.reading(partial(open_link, settings)) as (_, letters):
        for letter in letters:
            if letter.route != "lookup" and letter.id in every_feed:
                letter.remove()
                erased.add(letter.id)
    return {piece_id: bool(erased & ids) for piece_id, ids in feeds.items()}
