"""Reads the feeds of some letters, lets them be changed, and writes back what differs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import batched, count

import msgpack
from sqlalchemy import Column, Connection, func, select

from mailprint.history import tables
from mailprint.history.database import put, remove
from mailprint.history.letter import KeptFeed, letters_of
from mailprint.history.listing import Listing, listing_of
from mailprint.history.steps import Step

MINUTE_MS = 60_000
_AT_ONCE = 5000


def read_families[T](connection: Connection, column: Column[T], values: Collection[T]) -> dict[int, list[KeptFeed]]:
    """Those in which a feed has one of the values."""
    feeds, families = tables.feeds, defaultdict[int, dict[int, KeptFeed]](dict)
    for some in batched(values, _AT_ONCE, strict=False):
        wanted = feeds.c.family.in_(select(feeds.c.family).where(column.in_(some)).correlate(None))
        for number, piece_id, family, _, steps in connection.execute(select(feeds).where(wanted)).all():
            families[family][number] = KeptFeed(number, piece_id, family, msgpack.unpackb(steps))
    return {family: [found[number] for number in sorted(found)] for family, found in families.items()}


class Counts:
    """Additions to the table `counts`."""

    def __init__(self) -> None:
        self._by_row = defaultdict[tuple[int, str], Counter[str]](Counter)

    def row(self, at: int, machine: str | None) -> Counter[str]:
        return self._by_row[at - at % MINUTE_MS, machine or ""]

    def add_letter(self, listing: Listing, sign: int) -> None:
        row = self.row(listing.row["at"], listing.machine)
        for name in tables.LETTER_MEASURES:
            row[name] += sign * listing.row[name]

    def write(self, connection: Connection) -> None:
        rows = [
            {"at": at, "machine": machine} | {name: counted[name] for name in tables.MEASURES}
            for (at, machine), counted in self._by_row.items()
        ]
        put(connection, tables.counts, rows, adding=True)


def _listings(families: Iterable[list[KeptFeed]]) -> dict[tuple[int, int], Listing]:
    letters = (letter for family in families for letter in letters_of(family))
    return {(letter.captured_at, letter.number): listing_of(letter) for letter in letters}


class Families:
    """Only one process writes, so nothing is locked."""

    def __init__(self, connection: Connection, families: dict[int, list[KeptFeed]]) -> None:
        self._connection, self._families = connection, families
        self._before = _listings(families.values())
        self._changed: set[int] = set()
        self._uncounted: set[int] = set()
        self._by_id = defaultdict[str, list[KeptFeed]](list)
        for feed in sorted(self._feeds(), key=lambda feed: feed.number):
            self._by_id[feed.piece_id].append(feed)
        self._numbers = count((connection.scalar(select(func.max(tables.feeds.c.number))) or 0) + 1)

    def _feeds(self) -> Iterator[KeptFeed]:
        return (feed for family in self._families.values() for feed in family)

    def feeds(self, piece_id: str) -> list[KeptFeed]:
        """The earliest first. An id can be used again once its letter has expired."""
        return self._by_id[piece_id]

    def new_feed(self, piece_id: str) -> KeptFeed:
        feed = KeptFeed(number := next(self._numbers), piece_id, number)
        self._families[number] = [feed]
        self._by_id[piece_id].append(feed)
        self._changed.add(number)
        return feed

    def set_steps(self, feed: KeptFeed, steps: list[Step]) -> None:
        feed.steps = steps
        self._changed.add(feed.family)

    def join(self, one: KeptFeed, other: KeptFeed) -> None:
        if (family := min(one.family, other.family)) != (former := max(one.family, other.family)):
            for feed in self._families.pop(former):
                feed.family = family
                self._families[family].append(feed)
            self._changed.add(family)

    def drop(self, feed: KeptFeed) -> None:
        """Its letter stays in the counts."""
        self._families[feed.family].remove(feed)
        self._by_id[feed.piece_id].remove(feed)
        self._uncounted.add(feed.number)

    def write(self, counts: Counts) -> None:
        connection, before, after = self._connection, self._before, _listings(self._families.values())
        remove(connection, tables.feeds, [{"number": number} for number in self._uncounted])
        put(connection, tables.feeds, [row for family in self._changed for row in self._rows(family)])
        remove(connection, tables.letters, [before[key].row for key in before.keys() - after.keys()])
        changed = [listing for key, listing in after.items() if key not in before or listing.row != before[key].row]
        put(connection, tables.letters, [listing.row for listing in changed])
        had, has = ({tag for listing in each.values() for tag in listing.tags} for each in (before, after))
        names = tables.tags.columns.keys()
        remove(connection, tables.tags, [dict(zip(names, tag, strict=True)) for tag in had - has])
        put(connection, tables.tags, [dict(zip(names, tag, strict=True)) for tag in sorted(has - had)])
        for sign, listings in ((-1, before), (1, after)):
            for (_, number), listing in listings.items():
                if number not in self._uncounted:
                    counts.add_letter(listing, sign)

    def _rows(self, family: int) -> Iterator[dict[str, object]]:
        feeds = self._families.get(family, [])
        # Its time runs from the latest first pass, or if there is none yet, from the first that was heard of it.
        steps = [step for feed in feeds for step in feed.steps]
        stored = [step["recorded_at"] for step in steps if step["kind"] == "fed"]
        kept_from = max(stored) if stored else min((step["recorded_at"] for step in steps), default=0)
        for feed in feeds:
            yield vars(feed) | {"kept_from": kept_from, "steps": msgpack.packb(feed.steps)}
