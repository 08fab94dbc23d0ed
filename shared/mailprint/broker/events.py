"""Publishes events that answer no message."""

from collections.abc import Iterable

from mailprint.broker.link import Link
from mailprint.broker.topology import EVENTS, persistent
from mailprint.messages.events import Event


def announce(link: Link, events: Iterable[Event]) -> None:
    """Returns when the broker has them all."""
    for event in events:
        link.publish(EVENTS, event.routing_key, event.to_bytes(), persistent(message_id=event.event_id))
    link.wait(lambda: not link.unconfirmed)
