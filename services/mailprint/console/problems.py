"""What counts as a problem, and how it is put to a person."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from mailprint.broker import topology
from mailprint.console.capacity import StoreState
from mailprint.console.remedies import Remedies
from mailprint.console.standing import Standing
from mailprint.console.subscriptions import SubscriptionState
from mailprint.store.index import IndexState

# The first three are those of the alerts in deploy/prometheus.
BACKLOG_LIMIT = 200
FULL_SHARE = 0.85
FULL_SOON_S = 4 * 3600
INDEX_LAG_LIMIT_S = 600
HISTORY_BACKLOG_LIMIT = 50_000
_WITHOUT = {
    "ingest": "no letter is stored",
    "matcher": "no lookup is answered",
    "anchor": "an ingest has to keep the index",
}
_READER_OF = {
    topology.FIRST_PASSES: "ingest",
    topology.UPDATES: "ingest",
    topology.CORRECTIONS: "ingest",
    topology.LOOKUPS: "matcher",
    topology.SLOW_LOOKUPS: "matcher",
}
Severity = Literal["fault", "warning"]
Kind = Literal[
    "server",
    "service",
    "index",
    "store",
    "settings",
    "backlog",
    "history",
    "dead_letters",
    "subscription",
    "unidentified",
    "refused",
]


@dataclass(frozen=True)
class Problem:
    severity: Severity
    kind: Kind
    what: str
    remedy: str
    """Commands are between backticks."""
    machine: str | None = None
    since: int | None = None
    """Epoch milliseconds. These two are given for the kinds `unidentified` and `refused`."""


def of_services(services: Mapping[str, int], queues: Mapping[str, int], remedies: Remedies) -> Iterator[Problem]:
    for role, effect in _WITHOUT.items():
        if not services.get(role):
            yield Problem("fault", "service", f"No {role} is at work, so {effect}.", remedies.start_service(role))
    if not services.get("history"):
        what = "No history is at work, so there are no searches, reports or steps of journeys."
        yield Problem("warning", "history", what, remedies.start_service("history"))
    if queues.get(topology.SLOW_LOOKUPS) and not services.get("slow-lane"):
        what = f"No slow lane is at work, and {queues[topology.SLOW_LOOKUPS]:,} lookups wait for one."
        remedy = f"A matcher restarts its slow lane within a minute. {remedies.read_log('matcher')}"
        yield Problem("fault", "service", what, remedy)


def of_index(index: IndexState | None, remedies: Remedies) -> Iterator[Problem]:
    if index is None:
        what = "The index is missing, or not whole yet. Lookups wait for its newest letters, and no answer is final."
        yield Problem("fault", "index", what, "A running anchor service rebuilds it.")
    elif index.lag_s > INDEX_LAG_LIMIT_S:
        what = f"The index is {index.lag_s / 60:.0f} minutes behind."
        yield Problem("warning", "index", what, remedies.read_log("anchor"))


def of_store(state: StoreState, remedies: Remedies) -> Iterator[Problem]:
    if not state.limit_bytes:
        what = "Redis has no memory limit, so it grows until the system kills it."
        yield Problem("warning", "settings", what, "Set maxmemory in redis.conf.")
    elif state.full_in_s == 0:
        yield Problem("fault", "store", "The store is full, so new letters wait in their queue.", remedies.make_room())
    elif state.used_bytes > FULL_SHARE * state.limit_bytes or (state.full_in_s or FULL_SOON_S) < FULL_SOON_S:
        yield Problem("warning", "store", "The store is filling up.", remedies.make_room())


def of_machines(standings: Mapping[str, Standing], remedies: Remedies) -> Iterator[Problem]:
    for machine, standing in sorted(standings.items()):
        name = machine or "A machine with no name"
        for trouble, shortfall in standing.warnings.items():
            good, total = shortfall.results.good, shortfall.results.total
            if trouble == "refused":
                what = f"{name} has had {total - good:,} of {total:,} messages refused."
                remedy = f"Mend what it sends. `{remedies.command('dead-letters list')}` gives the reasons."
            else:
                usual = standing.usually_identified
                what = f"{name} has identified {good:,} of {total:,} letters ({good / total:.0%})"
                what += "." if usual is None else f", where {usual:.0%} is usual."
                accept = remedies.command(f"status --accept {shlex.quote(machine)}")
                remedy = f"Clean its camera, and check its dpi. If this is right for its mail, run `{accept}`."
            yield Problem("warning", trouble, what, remedy, machine, shortfall.since)


def of_queues(queues: Mapping[str, int], remedies: Remedies) -> Iterator[Problem]:
    if missing := [queue for queue in topology.QUEUES if queue not in queues]:
        what = f"The broker lacks {', '.join(missing)}."
        yield Problem("fault", "service", what, "Any service that is running declares them.")
    if queues.get(topology.HISTORY, 0) > HISTORY_BACKLOG_LIMIT:
        what = f"The history is {queues[topology.HISTORY]:,} events behind, and so are searches and reports."
        yield Problem("warning", "history", what, remedies.read_log("history"))
    if dead := queues.get(topology.DEAD_LETTERS):
        remedy = f"Replay or discard them: see `{remedies.command('dead-letters list')}`."
        yield Problem("warning", "dead_letters", f"Refused messages are kept: {dead:,}.", remedy)


def of_backlog(queues: Mapping[str, int], services: Mapping[str, int], remedies: Remedies) -> Iterator[Problem]:
    """More workers are no remedy where none is at work."""
    for queue, role in _READER_OF.items():
        if queues.get(queue, 0) > BACKLOG_LIMIT:
            remedy = remedies.add_workers(role) if services.get(role) else f"They are safe until the {role} is back."
            yield Problem("warning", "backlog", f"{queues[queue]:,} messages wait in {queue}.", remedy)


def of_subscriptions(states: list[SubscriptionState], remedies: Remedies) -> Iterator[Problem]:
    recover = f"`{remedies.command('export')}` recovers sightings that were missed."
    for state in states:
        if state.events is None:
            what = f"The subscription {state.name} has lost its queue."
            yield Problem("fault", "subscription", what, f"Create it again. {recover}")
        elif state.events > 0.8 * state.max_events:
            what = f"The subscription {state.name} is full or nearly, and drops its oldest events when it is."
            yield Problem("fault", "subscription", what, f"Start its tracker, or delete it. {recover}")
        elif state.events and not state.consumers:
            what = f"Nobody reads the subscription {state.name}, which holds {state.events:,} events."
            delete = remedies.command(f"subscriptions delete {shlex.quote(state.name)} --discard")
            yield Problem("warning", "subscription", what, f"Start its tracker, or run `{delete}`.")
