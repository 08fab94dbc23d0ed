"""Refused messages, kept whole until an operator deals with them or the retention ends."""

from collections.abc import Iterator
from dataclasses import dataclass

from pika.spec import BasicProperties

from mailprint.broker.link import BrokerDown, Confirmation, Delivery, Link
from mailprint.broker.topology import DEAD_LETTERS, IMAGES, ROUTE_OF, persistent
from mailprint.messages.events import Rejected
from mailprint.runtime.clock import now_ms


@dataclass(frozen=True)
class DeadLetter:
    event_id: str
    route: str
    id: str | None
    reason: str
    detail: str
    refused_at: int
    delivery: Delivery


def properties_for(delivery: Delivery, event: Rejected, message_id: str | None, ttl_ms: int) -> BasicProperties:
    headers = {
        "event_id": event.event_id,
        "route": ROUTE_OF[delivery.queue],
        "id": message_id,
        "reason": event.reason,
        "detail": event.detail,
        "refused_at": now_ms(),
    }
    # The time to live goes on the message: as an argument of the queue it could never be changed.
    return persistent(delivery.properties, headers=headers, expiration=str(ttl_ms))


def read(link: Link) -> Iterator[DeadLetter]:
    """Those that are there now, oldest first. Each stays in the queue unless it is removed or replayed."""
    waiting, _ = link.depth(DEAD_LETTERS)
    for _ in range(waiting):
        delivery = link.get(DEAD_LETTERS)
        if delivery is None:
            return
        headers = delivery.properties.headers or {}
        yield DeadLetter(
            event_id=str(headers.get("event_id")),
            route=str(headers.get("route")),
            id=headers.get("id"),
            reason=str(headers.get("reason")),
            detail=str(headers.get("detail")),
            refused_at=headers.get("refused_at", 0),
            delivery=delivery,
        )


def remove(link: Link, letter: DeadLetter) -> None:
    link.ack(letter.delivery)


def replay(link: Link, letter: DeadLetter) -> None:
    """Publishes the message again as its sender did, and removes it once the broker has confirmed that."""
    outcomes: list[Confirmation] = []
    delivery = letter.delivery
    link.publish(IMAGES, letter.route, delivery.body, persistent(delivery.properties), outcomes.append, mandatory=True)
    link.wait(lambda: outcomes)
    if outcomes != ["confirmed"]:
        raise BrokerDown(f"the broker did not take the message back ({outcomes[0]}); it stays in the dead letters")
    remove(link, letter)
