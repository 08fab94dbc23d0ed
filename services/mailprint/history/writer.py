"""Writes events to the history. They may come twice, late, and in any order."""

from collections.abc import Sequence
from itertools import batched

import msgpack
from sqlalchemy import Connection, Engine, select

from mailprint.history import tables
from mailprint.history.database import Row, drop_remains, put, remove
from mailprint.history.families import Counts, Families, read_families
from mailprint.history.letter import KeptFeed, letters_of
from mailprint.history.steps import Event, Step, named_by, steps_of
from mailprint.messages.events import Overdue, digest, event_id
from mailprint.messages.questions import Case
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import Settings

COUNTS_KEPT_MS = 366 * 86_400_000
_AT_ONCE = 2000
_NEEDS_A_PERSON = ("lookup.ambiguous", "lookup.no_match")


class Writer:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._kept_ms, self._retention_ms = engine, settings.history_ms, settings.retention_ms

    def write(self, events: Sequence[tuple[str, Event]]) -> None:
        """Each is a routing key and the event's fields."""
        now, counts = now_ms(), Counts()
        for _, event in events:
            event.setdefault("recorded_at", event.get("at", now))
        forgotten = {event["piece_id"]: event["at"] for key, event in events if key == "journey.forgotten"}
        current = [(key, event) for key, event in events if event["recorded_at"] > now - self._kept_ms]
        with self._engine.begin() as connection:
            # Redis refuses the id for its retention, so no event from before the end of that is a new letter's.
            bars = [
                {"id_digest": digest(name.encode()), "until": at + self._retention_ms} for name, at in forgotten.items()
            ]
            put(connection, tables.barred, bars)
            _write_cases(connection, current, counts)
            steps = _not_barred(connection, [pair for key, event in current for pair in steps_of(key, event)])
            named = {
                *forgotten,
                *(name for name, _ in steps),
                *filter(None, (s.get("previous_feed") for _, s in steps)),
            }
            families = Families(connection, read_families(connection, tables.feeds.c.piece_id, named))
            for piece_id, step in steps:
                if _add(families, piece_id, step) and step["kind"] == "sighted":
                    counts.row(step["captured_at"], step.get("machine")).update(tables.LOOKUP_MEASURES)
            for piece_id, at in forgotten.items():
                _forget(connection, families, piece_id, at + self._retention_ms)
            families.write(counts)
            counts.write(connection)
        if forgotten:
            drop_remains(self._engine)

    def expire(self) -> bool:
        """True if there is more to do."""
        now, feeds = now_ms(), tables.feeds
        with self._engine.begin() as connection:
            old = connection.scalars(
                select(feeds.c.number).where(feeds.c.kept_from < now - self._kept_ms).limit(_AT_ONCE)
            ).all()
            found = read_families(connection, feeds.c.number, old)
            families = Families(connection, found)
            for feed in [feed for family in found.values() for feed in family]:
                families.drop(feed)
            families.write(Counts())
            for column, kept_ms in (
                (tables.cases.c.recorded_at, self._kept_ms),
                (tables.barred.c.until, self._kept_ms),
                (tables.counts.c.at, COUNTS_KEPT_MS),
            ):
                connection.execute(column.table.delete().where(column < now - kept_ms))
        return len(old) == _AT_ONCE

    def overdue(self, before: int) -> list[Overdue]:
        """Some of the open letters that were due before this time, and of which nobody has been told."""
        letters = tables.letters
        with self._engine.begin() as connection:
            due = select(letters.c.number).where(letters.c.announce_at < before).limit(_AT_ONCE)
            numbers = set(connection.scalars(due))
            families = read_families(connection, tables.feeds.c.number, numbers)
        return [
            Overdue(event_id=event_id("overdue", each.ids[-1], due_at), piece_id=each.ids[-1], due=due_at)
            for family in families.values()
            for each in letters_of(family)
            if each.number in numbers and (due_at := each.state.due)
        ]


def _not_barred(connection: Connection, steps: list[tuple[str, Step]]) -> list[tuple[str, Step]]:
    names, until = {digest(name.encode()): name for name, _ in steps}, dict[str, int]()
    for some in batched(names, _AT_ONCE, strict=False):
        found = connection.execute(select(tables.barred).where(tables.barred.c.id_digest.in_(some)))
        until |= {names[id_digest]: time for id_digest, time in found}
    return [(name, step) for name, step in steps if step["recorded_at"] >= until.get(name, 0)]


def _feed_at(families: Families, piece_id: str, recorded_at: int) -> KeptFeed:
    """The one that had the id at that time."""
    earliest, *later = families.feeds(piece_id) or [families.new_feed(piece_id)]
    return next(
        (each for each in later[::-1] if (each.first_pass or {}).get("recorded_at", 0) <= recorded_at), earliest
    )


def _add(families: Families, piece_id: str, step: Step) -> bool:
    """False for a repeat."""
    feed = _feed_at(families, piece_id, step["recorded_at"])
    is_fed = step["kind"] == "fed"
    # The same image may be stored under the same id again, once that has expired.
    if any(
        each["event_id"] == step["event_id"] and (not is_fed or each["recorded_at"] == step["recorded_at"])
        for each in feed.steps
    ):
        return False
    if is_fed and (former := feed.first_pass):
        since = max(former.get("expires_at", 0), min(step["captured_at"], step["recorded_at"]))
        overtook = [each for each in feed.steps if each["recorded_at"] >= since and each is not former]
        families.set_steps(feed, [each for each in feed.steps if each not in overtook])
        feed = families.new_feed(piece_id)
        families.set_steps(feed, overtook)
    families.set_steps(feed, [*feed.steps, step])
    if "previous_feed" in step:
        families.join(feed, _feed_at(families, step["previous_feed"], step["recorded_at"]))
    return True


def _forget(connection: Connection, families: Families, piece_id: str, before: int) -> None:
    for feed in list(families.feeds(piece_id)):
        if (feed.first_pass or {}).get("recorded_at", 0) < before:
            remove(connection, tables.cases, [{"event_id": step["event_id"]} for step in feed.steps])
            families.drop(feed)


def _write_cases(connection: Connection, events: Sequence[tuple[str, Event]], counts: Counts) -> None:
    """Keeps what named no single letter, so that it is counted once and a person can resolve it."""
    cases, fresh = tables.cases, dict[str, tuple[str, Event]]()
    for key, event in events:
        if key.endswith((".rejected", ".corrected")) or (
            key in _NEEDS_A_PERSON and event.get("reason") != "ingest_behind"
        ):
            fresh[event["event_id"]] = key, event
    for some in batched(list(fresh), _AT_ONCE, strict=False):
        for known in connection.scalars(select(cases.c.event_id).where(cases.c.event_id.in_(some))):
            del fresh[known]
    for key, event in fresh.values():
        if key != "journey.corrected":
            at = event.get("captured_at") or event["recorded_at"]
            row = counts.row(at, event.get("machine"))
            row["lookups"] += key.startswith("lookup.")
            row["refused"] += key.endswith(".rejected")
    put(connection, cases, [_case_row(key, event) for key, event in fresh.values()])


def _case_row(key: str, event: Event) -> Row:
    case = None
    if key in _NEEDS_A_PERSON:
        candidates = named_by(event) or [*filter(None, [event.get("closest")])]
        seen = event.get("machine"), event["captured_at"]
        case = msgpack.packb(vars(Case(event["lookup_id"], event["status"], *seen, event.get("why"), candidates)))
    return {
        "event_id": event["event_id"],
        "recorded_at": event["recorded_at"],
        "status": event["status"],
        "machine": event.get("machine", ""),
        "lookup_id": event.get("corrects") or event.get("lookup_id"),
        "open_case": case,
    }
