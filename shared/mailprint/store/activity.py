"""What the services tell each other and the console about their work."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mailprint.messages.events import Event
from mailprint.runtime.clock import now_ms
from mailprint.runtime.names import FirstNames
from mailprint.store import keys
from mailprint.store.connection import LUA_NOW, Command, Script, Store, expiring

BUCKET_MS = 10_000
HISTORY_MS = 3_600_000
PRESENT_FOR_MS = 10_000
ON_ROSTER_FOR_MS = 130_000
"""Longer than the broker leaves messages with a process that has gone silent."""
TRIES_KEPT_MS = 3_600_000
MOST_MACHINES = 1000

# Notes that hold for a time, judged by Redis's clock alone.
NOTE = Script(f"""{LUA_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if ARGV[3] then redis.call('ZREM', KEYS[1], ARGV[3]) end
redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
redis.call('PEXPIRE', KEYS[1], 600000)
return redis.call('ZCARD', KEYS[1])
""")
NOTES = Script(f"{LUA_NOW} return redis.call('ZRANGEBYSCORE', KEYS[1], now, '+inf')")
_ALL = Script("return redis.call('HGETALL', KEYS[1])")


@dataclass(frozen=True)
class Bucket:
    start_ms: int
    counts: dict[tuple[str, str], int]
    """By machine and the event's routing key."""


class Tally:
    """What one worker has answered since its last report. A message that is sent again counts once."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()
        self._machines = FirstNames(MOST_MACHINES)

    def count(self, machine: str | None, event: Event, began_at: int) -> None:
        """`began_at` is when the worker took the message. The answer to a repeat was recorded before that."""
        is_repeat = (getattr(event, "recorded_at", None) or began_at) < began_at
        will_be_asked_again = getattr(event, "reason", None) == "ingest_behind"
        is_a_persons = event.subject == "journey"
        if is_repeat or will_be_asked_again or is_a_persons:
            return
        self._counts[self._machines.or_other(machine or ""), event.routing_key] += 1

    def take(self) -> Counter[tuple[str, str]]:
        counts, self._counts = self._counts, Counter()
        return counts


def report(store: Store, role: str, name: str, answered: Mapping[tuple[str, str], int]) -> None:
    """Says that a service is alive, and what it has answered since its last report."""
    key = f"{keys.COUNTS}{now_ms() // BUCKET_MS}"
    store.run(
        NOTE([keys.SERVICES], f"{role} {name}", PRESENT_FOR_MS),
        *(expiring(HISTORY_MS, "HINCRBY", key, f"{kind} {machine}", n) for (machine, kind), n in answered.items()),
    )


def live_services(store: Store) -> dict[str, int]:
    return dict(Counter(note.decode().split()[0] for note in store.one(NOTES([keys.SERVICES]))))


def complain(store: Store, what: str, remedy: str) -> None:
    """Has `mailprint status` show a warning, for as long as this is repeated."""
    store.one(NOTE([keys.TROUBLES], f"{what}\n{remedy}", PRESENT_FOR_MS))


def complaints(store: Store) -> list[tuple[str, str]]:
    return [note.decode().rpartition("\n")[::2] for note in store.one(NOTES([keys.TROUBLES]))]


def counts(store: Store, seconds: float) -> list[Bucket]:
    """The buckets of the last seconds, oldest first; the last is still filling."""
    now = now_ms()
    numbers = range(int(now - min(seconds * 1000, HISTORY_MS)) // BUCKET_MS, now // BUCKET_MS + 1)
    buckets = []
    for number, fields in zip(numbers, store.run(*(_ALL([f"{keys.COUNTS}{n}"]) for n in numbers)), strict=True):
        names = (name.decode().partition(" ") for name in fields[::2])
        found = {(machine, kind): int(n) for (kind, _, machine), n in zip(names, fields[1::2], strict=True)}
        buckets.append(Bucket(number * BUCKET_MS, found))
    return buckets


def join_roster(store: Store, name: str) -> int:
    """Gives the number of ingests that have been heard from lately, this one included."""
    return int(store.one(NOTE([keys.ROSTER], name, ON_ROSTER_FOR_MS)))


def note_caught_up(store: Store, name: str, consumers: int, before: int, for_ms: int) -> None:
    """An ingest, one of `consumers` (it said `before` last time), notes that it has caught up."""
    store.one(NOTE([keys.INGESTS], f"{name} {consumers}", for_ms, f"{name} {before}"))


def ask_ingests() -> Command:
    return NOTES([keys.INGESTS])


def have_all_caught_up(notes: Any) -> bool:
    """Whether as many ingests have caught up as any of them saw consuming. One that hangs says nothing."""
    return bool(notes) and len(notes) >= max(int(note.split()[1]) for note in notes)


def begin_try(store: Store, body_digest: bytes) -> int:
    """Counts a start of work on a redelivered message. Only a crash leaves the count standing."""
    return int(store.one(expiring(TRIES_KEPT_MS, "INCR", keys.TRIES + body_digest.hex())))


def end_try(store: Store, body_digest: bytes) -> None:
    store.one(("DEL", keys.TRIES + body_digest.hex()))
