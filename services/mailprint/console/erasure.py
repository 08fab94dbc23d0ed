"""Erases letters from both servers, and tells the history and the trackers to do the same."""

from collections.abc import Iterable
from functools import partial

from mailprint.broker import dead_letters
from mailprint.broker.asking import open_link
from mailprint.broker.events import announce
from mailprint.client import Client
from mailprint.console.journeys import read_journey
from mailprint.messages.events import Forgotten, event_id
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import Settings
from mailprint.store import unfinished_erasures
from mailprint.store.connection import Store
from mailprint.store.feeds import read_letter
from mailprint.store.forget import forget


def erase_letters(settings: Settings, store: Store, piece_ids: Iterable[str]) -> dict[str, bool]:
    """For each id, whether anything was kept under it. If a server is down, it is safe to run this again."""
    feeds, erased = dict[str, set[str]](), set[str]()
    with Client(settings.amqp_url.get_secret_value(), ca_file=settings.ca_file) as client:
        for piece_id in piece_ids:
            ids, expired = _feeds_of(client, store, piece_id)
            feeds[piece_id] = unfinished_erasures.begin(store, piece_id, ids | expired)
            erased |= expired
    every_feed = set[str]().union(*feeds.values())
    erased |= {piece_id for piece_id in every_feed if forget(store, piece_id)}
    with dead_letters.reading(partial(open_link, settings)) as (link, letters):
        now = now_ms()
        announce(
            link, (Forgotten(event_id=event_id("forgotten", name, now), piece_id=name, at=now) for name in every_feed)
        )
        for letter in letters:
            if named := letter.piece_ids & every_feed:
                letter.remove()
                erased |= named
    unfinished_erasures.end(store, feeds)
    return {piece_id: bool(erased & ids) for piece_id, ids in feeds.items()}


def _feeds_of(client: Client, store: Store, piece_id: str) -> tuple[set[str], set[str]]:
    """The letter's ids as Redis has them; and as the history has them, if some have expired from Redis."""
    letter = read_letter(store, piece_id)
    expired = letter.feeds[0].earlier if letter.heads else piece_id
    journey = read_journey(client, store, expired) if expired else None
    return set(letter.ids), set(journey.feeds) if journey and piece_id in journey.feeds else set()
