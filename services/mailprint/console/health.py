"""Whether the system is well, and what to do if it is not. The page, `status` and the alerts all show this."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mailprint.broker import dead_letters, topology
from mailprint.broker.asking import broker_has_alarm, depths, open_link
from mailprint.console import problems
from mailprint.console.capacity import StoreState, store_state
from mailprint.console.machines import HourOfCounts, current_standings
from mailprint.console.probe import Probe
from mailprint.console.problems import Problem
from mailprint.console.remedies import Server, remedies_for
from mailprint.console.subscriptions import SubscriptionState, subscription_states
from mailprint.console.traffic import Traffic, summarise
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings
from mailprint.store import activity, upkeep
from mailprint.store.connection import Store
from mailprint.store.index import IndexState, index_state

_WHILE_DOWN: dict[Server, str] = {
    "redis": "Redis does not answer, so messages wait in their queues",
    "rabbitmq": "RabbitMQ does not answer, so no message gets in or out",
}


@dataclass
class Overview:
    """A part is absent if its server did not answer."""

    problems: list[Problem] = field(default_factory=list)
    """Faults first, and a cause before its effects."""
    services: dict[str, int] | None = None
    store: StoreState | None = None
    index: IndexState | None = None
    activity: Traffic | None = None
    queues: dict[str, int] | None = None
    subscriptions: list[SubscriptionState] = field(default_factory=list)
    sending_mail: list[str] = field(default_factory=list)
    """The commands that send simulated mail to this system."""
    if_the_console_stops: str = ""
    """The remedy, for a page that gets no more answers."""
    surveyed_at: int = field(default_factory=now_ms)


@dataclass(frozen=True)
class _OfRedis:
    services: dict[str, int]
    store: StoreState
    index: IndexState | None
    traffic: Traffic
    problems: list[Problem]


@dataclass(frozen=True)
class _OfBroker:
    queues: dict[str, int]
    has_alarm: bool


class Monitor:
    """Asks both servers side by side, and takes one that does not answer within `patience_s` for down."""

    def __init__(self, settings: Settings, store: Store, patience_s: float) -> None:
        self._settings, self._store, self._remedies = settings, store, remedies_for(settings)
        self._counts = HourOfCounts(store)
        self._dead_letters = 0
        self._redis = Probe("Redis", self._ask_redis, patience_s)
        self._broker = Probe("RabbitMQ", self._ask_broker, patience_s)
        self._subscriptions = Probe("Redis or RabbitMQ", lambda: subscription_states(settings, store), patience_s)

    def survey(self) -> Overview:
        remedies, found = self._remedies, list[Problem]()
        overview = Overview(found, sending_mail=remedies.sending_mail())
        overview.if_the_console_stops = remedies.start_service("console")
        of_redis, of_broker = self._redis.start(), self._broker.start()
        redis, broker = self._answer("redis", of_redis, found), self._answer("rabbitmq", of_broker, found)
        if broker and broker.has_alarm:
            what = "RabbitMQ has raised a memory or disk alarm, and takes no message."
            found.append(Problem("fault", "server", what, "Free disk space or memory on its machine."))
        if redis and broker:
            overview.subscriptions = self._subscription_states(found)
            if not found:  # while a server is down the services wait for it, and starting them would not help
                found += problems.of_services(redis.services, broker.queues, remedies)
                found += problems.of_backlog(broker.queues, redis.services, remedies)
        if redis:
            overview.services, overview.store = redis.services, redis.store
            overview.index, overview.activity = redis.index, redis.traffic
            found += redis.problems
        if broker:
            overview.queues = broker.queues
            found += problems.of_queues(broker.queues, remedies)
        found += problems.of_subscriptions(overview.subscriptions, remedies)
        found.sort(key=lambda problem: problem.severity != "fault")
        return overview

    def follow_machines(self) -> None:
        """Brings their standings up to date, as each survey does, and waits for nothing."""
        self._redis.start()

    def _answer[T](self, server: Server, result: Callable[[], T], found: list[Problem]) -> T | None:
        try:
            return result()
        except UserError as error:
            what = f"{_WHILE_DOWN[server]} ({error})."
            found.append(Problem("fault", "server", what, self._remedies.start_server(server)))
            return None

    def _subscription_states(self, found: list[Problem]) -> list[SubscriptionState]:
        try:
            return self._subscriptions.start()()
        except UserError as error:
            what = f"A server has just stopped answering ({error})."
            found.append(Problem("fault", "server", what, "Look again in a few seconds, to learn which."))
            return []

    def _ask_redis(self) -> _OfRedis:
        store, remedies = self._store, self._remedies
        buckets, now = self._counts.read(), now_ms()
        standings = current_standings(store, buckets, now)
        traffic, index = summarise(buckets, standings, now), index_state(store)
        state = store_state(store, index, traffic.sustained_stored_per_s)
        durability = upkeep.durability_faults(store)
        found = [
            *problems.of_index(index, remedies),
            *problems.of_store(state, remedies),
            *problems.of_machines(standings, remedies),
            *(Problem("warning", "settings", "Redis may not be durable.", fault) for fault in durability),
            *(Problem("warning", "service", *complaint) for complaint in activity.complaints(store)),
        ]
        return _OfRedis(activity.live_services(store), state, index, traffic, found)

    def _ask_broker(self) -> _OfBroker:
        found = depths(self._settings, [*topology.QUEUES, topology.HISTORY])
        queues = {queue: waiting for queue, (waiting, _) in found.items()}
        if queues.get(topology.DEAD_LETTERS, 0) < self._dead_letters:
            with open_link(self._settings) as link:
                if dead_letters.are_being_read(link):
                    queues[topology.DEAD_LETTERS] = self._dead_letters
        self._dead_letters = queues.get(topology.DEAD_LETTERS, 0)
        return _OfBroker(queues, broker_has_alarm(self._settings))


def survey(settings: Settings, store: Store) -> Overview:
    """For a command, which asks once and has yet to connect."""
    return Monitor(settings, store, patience_s=6).survey()
