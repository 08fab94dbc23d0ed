"""How full the queues of tracking systems are."""

from dataclasses import dataclass

from mailprint.broker.asking import depths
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


def subscription_states(settings: Settings, store: Store) -> list[SubscriptionState]:
    terms = registered(store)
    found = depths(settings, map(queue_of, terms))
    return [
        SubscriptionState(name, each.patterns, each.sure_events, *found.get(queue_of(name), (None, 0)))
        for name, each in terms.items()
    ]
