"""Whether the system is well, and what to do if it is not. `mailprint status` and the page both show this."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown
from mailprint.console import traffic
from mailprint.console.queues import SubscriptionState, broker_has_alarm, depths, subscription_states
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import Settings
from mailprint.store import activity, upkeep
from mailprint.store.connection import Store, StoreDown
from mailprint.store.index import IndexState, index_state

# The first three are those of the alerts in deploy/prometheus.
BACKLOG_LIMIT = 200
FULL_SHARE = 0.85
FULL_SOON_S = 4 * 3600
INDEX_LAG_LIMIT_S = 600
HISTORY_BACKLOG_LIMIT = 50_000
BUDGETED_BYTES_A_LETTER = 8192
LETTERS_TO_MEASURE = 5000
WITHOUT = {
    "ingest": "no letter is stored",
    "matcher": "no lookup is answered",
    "anchor": "an ingest has to keep the index",
}


@dataclass(frozen=True)
class Problem:
    severity: Literal["fault", "warning"]
    what: str
    remedy: str


@dataclass(frozen=True)
class StoreState:
    letters: int | None
    """In the index, which keeps an expired letter for a while. None while the index is being rebuilt."""
    used_bytes: int
    limit_bytes: int | None
    full_in_s: float | None
    """At the present rate. None if the store has no limit, or levels off below it."""


@dataclass
class Overview:
    """A part is absent if its server did not answer."""

    problems: list[Problem] = field(default_factory=list)
    services: dict[str, int] | None = None
    store: StoreState | None = None
    index: IndexState | None = None
    activity: traffic.Traffic | None = None
    queues: dict[str, int] | None = None
    subscriptions: list[SubscriptionState] = field(default_factory=list)


def seconds_until_full(used: int, limit: int | None, letters: int, per_s: float, retention_s: float) -> float | None:
    """The earliest that the store can be full, leaving expiry aside. None if expiry will keep it from filling."""
    if not limit:
        return None
    if used >= 0.99 * limit:
        return 0
    growth = per_s * (used / letters if letters >= LETTERS_TO_MEASURE else BUDGETED_BYTES_A_LETTER)
    return (limit - used) / growth if growth * retention_s > limit else None


def survey(settings: Settings, store: Store) -> Overview:
    overview = Overview()
    try:
        _survey_store(overview, store)
    except StoreDown as error:
        overview.problems.append(Problem("fault", str(error), "Start Redis, or check MAILPRINT_REDIS_URL."))
    try:
        _survey_broker(overview, settings, store)
    except (BrokerDown, StoreDown) as error:
        overview.problems.append(Problem("fault", str(error), "Start that server, or check its URL."))
    overview.problems.sort(key=lambda problem: problem.severity)
    return overview


def _survey_store(overview: Overview, store: Store) -> None:
    services = overview.services = activity.live_services(store)
    flows = overview.activity = traffic.summarise(activity.counts(store, traffic.WINDOW_S), now_ms())
    index = overview.index = index_state(store)
    memory, letters = upkeep.memory(store), index.letters + index.unsealed if index else None
    rate, retention_s = flows.sustained_stored_per_s, store.retention_ms / 1000
    full_in_s = seconds_until_full(memory.used, memory.limit, letters or 0, rate, retention_s)
    overview.store = StoreState(letters, memory.used, memory.limit, full_in_s)
    overview.problems += [
        *_service_problems(services, index),
        *_store_problems(overview.store),
        *(Problem("warning", "Redis may not be durable.", fault) for fault in upkeep.durability_faults(store)),
        *(Problem("warning", *complaint) for complaint in activity.complaints(store)),
        *_machine_problems(flows),
    ]


def _survey_broker(overview: Overview, settings: Settings, store: Store) -> None:
    overview.queues = {
        queue: waiting for queue, (waiting, _) in depths(settings, [*topology.QUEUES, topology.HISTORY]).items()
    }
    overview.problems += _queue_problems(overview.queues, overview.services)
    if broker_has_alarm(settings):
        what = "RabbitMQ has raised a memory or disk alarm, and takes no message."
        overview.problems.append(Problem("fault", what, "Free disk space or memory on its machine."))
    if overview.store:
        overview.subscriptions = subscription_states(settings, store)
        overview.problems += _subscription_problems(overview.subscriptions)


def _service_problems(services: dict[str, int], index: IndexState | None) -> Iterator[Problem]:
    for role, effect in WITHOUT.items():
        if not services.get(role):
            yield Problem("fault", f"No {role} is at work, so {effect}.", f"Run `mailprint {role}`, or read its log.")
    if not services.get("history"):
        what = "No history is at work, so letters cannot be searched and journeys lack their steps."
        yield Problem("warning", what, "Run `mailprint history`, or read its log.")
    if index is None:
        yield Problem("fault", "The index is missing, so lookups wait.", "A running anchor service rebuilds it.")
    elif index.lag_s > INDEX_LAG_LIMIT_S:
        yield Problem("warning", f"The index is {index.lag_s / 60:.0f} minutes behind.", "Read the anchor's log.")


def _store_problems(state: StoreState) -> Iterator[Problem]:
    remedy = "Raise Redis's maxmemory, or shorten MAILPRINT_RETENTION."
    if not state.limit_bytes:
        what = "Redis has no memory limit, so it grows until the system kills it."
        yield Problem("warning", what, "Set maxmemory in redis.conf.")
    elif state.full_in_s == 0:
        yield Problem("fault", "The store is full, so new letters wait in their queue.", remedy)
    elif state.used_bytes > FULL_SHARE * state.limit_bytes or (state.full_in_s or FULL_SOON_S) < FULL_SOON_S:
        yield Problem("warning", "The store is filling up.", remedy)


def _machine_problems(flows: traffic.Traffic) -> Iterator[Problem]:
    for machine, flow in flows.machines.items():
        if flow.is_falling:
            what = f"{machine} identifies {flow.identified:.0%} of its letters, down from {flow.identified_before:.0%}."
            yield Problem("warning", what, "Clean its camera, and look at its recent lookups in the console.")


def _queue_problems(queues: dict[str, int], services: dict[str, int] | None) -> Iterator[Problem]:
    if missing := [queue for queue in topology.QUEUES if queue not in queues]:
        yield Problem("fault", f"The broker lacks {', '.join(missing)}.", "Start any service: it declares them.")
    for queue, role in {
        topology.FIRST_PASSES: "ingest",
        topology.UPDATES: "ingest",
        topology.CORRECTIONS: "ingest",
        topology.LOOKUPS: "matcher",
        topology.SLOW_LOOKUPS: "matcher",
    }.items():
        if queues.get(queue, 0) > BACKLOG_LIMIT:
            yield Problem("warning", f"{queues[queue]:,} messages wait in {queue}.", f"If it lasts, add {role}s.")
    if services and queues.get(topology.SLOW_LOOKUPS) and not services.get("slow-lane"):
        what = f"No slow lane is at work, and {queues[topology.SLOW_LOOKUPS]:,} lookups wait for one."
        yield Problem("fault", what, "A matcher restarts its slow lane within a minute. If it does not, read its log.")
    if queues.get(topology.HISTORY, 0) > HISTORY_BACKLOG_LIMIT:
        what = f"The history is {queues[topology.HISTORY]:,} events behind, and so are searches and reports."
        yield Problem("warning", what, "Read its log.")
    if dead := queues.get(topology.DEAD_LETTERS):
        yield Problem("warning", f"Refused messages are kept: {dead:,}.", "See `mailprint dead-letters list`.")


def _subscription_problems(states: list[SubscriptionState]) -> Iterator[Problem]:
    for state in states:
        recover = "`mailprint export` recovers sightings that were missed."
        if state.events is None:
            yield Problem("fault", f"The subscription {state.name} has lost its queue.", f"Create it again. {recover}")
        elif state.events > 0.8 * state.max_events:
            what = f"The subscription {state.name} is full or nearly, and drops its oldest events when it is."
            yield Problem("fault", what, f"Start its tracker, or delete it. {recover}")
        elif state.events and not state.consumers:
            what = f"Nobody reads the subscription {state.name}, which holds {state.events:,} events."
            yield Problem("warning", what, f"Start its tracker, or run `mailprint subscriptions delete {state.name}`.")
