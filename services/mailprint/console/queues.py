"""How full the queues are: the services' own, and those of tracking systems."""

from collections.abc import Iterable
from dataclasses import dataclass

from pika import BasicProperties

from mailprint.broker.link import NOT_FOUND, BrokerDown, Link
from mailprint.broker.subscriptions import queue_of
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store
from mailprint.store.subscriptions import registered


@dataclass(frozen=True)
class SubscriptionState:
    name: str
    patterns: tuple[str, ...]
    max_events: int
    events: int | None
    """None if the broker has no such queue."""
    consumers: int


def open_link(settings: Settings) -> Link:
    return Link(settings.amqp_url.get_secret_value(), "mailprint operator", settings.ca_file)


def depths(settings: Settings, queues: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The waiting messages and the consumers of each queue that exists."""
    found, left = {}, list(queues)
    while left:
        with open_link(settings) as link:  # asking for a missing queue ends a link
            try:
                while left:
                    queue = left.pop(0)
                    found[queue] = link.depth(queue)
            except BrokerDown as error:
                if error.code != NOT_FOUND:
                    raise
    return found


def broker_has_alarm(settings: Settings) -> bool:
    """The broker tells of an alarm only those who publish, so this publishes an empty message to no queue."""
    with open_link(settings) as link:
        link.publish("", "", b"", BasicProperties())
        link.wait(lambda: link.blocked or not link.unconfirmed)
        return link.blocked


def subscription_states(settings: Settings, store: Store) -> list[SubscriptionState]:
    terms = registered(store)
    found = depths(settings, map(queue_of, terms))
    return [
        SubscriptionState(name, each.patterns, each.sure_events, *found.get(queue_of(name), (None, 0)))
        for name, each in terms.items()
    ]
