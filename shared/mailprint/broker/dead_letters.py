"""Refused messages, kept whole until an operator deals with them or the retention ends."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pika.spec import BasicProperties
from pydantic import TypeAdapter, ValidationError

from mailprint.broker.link import NOT_FOUND, RESOURCE_LOCKED, BrokerDown, Confirmation, Delivery, Link
from mailprint.broker.topology import DEAD_LETTERS, IMAGES, ROUTE_OF, declare, note_sender, persistent
from mailprint.messages.body import Body
from mailprint.messages.events import Rejected
from mailprint.messages.fields import Id
from mailprint.messages.requests import REQUESTS, Request
from mailprint.runtime.clock import now_ms

LOCK = f"{DEAD_LETTERS}.lock"
_PATIENCE_S = 120
_ID = TypeAdapter[str](Id)


@dataclass(frozen=True)
class Summary:
    event_id: str
    """Of its refusal, and so the same for a message that was refused twice."""
    refused_at: int
    machine: str | None
    route: str
    id: str | None
    bytes: int
    reason: str
    detail: str


@dataclass(frozen=True)
class DeadLetter:
    event_id: str
    route: str
    id: str | None
    reason: str
    detail: str
    refused_at: int
    delivery: Delivery
    remove: Callable[[], None]

    @cached_property
    def body(self) -> Body:
        body = Body(REQUESTS.get(self.route, Request), self.delivery.body, self.delivery.properties.content_type)
        if sender := note_sender(self.delivery):
            body.sign(sender)
        return body

    @property
    def piece_ids(self) -> set[str]:
        """The letters that it names."""
        named = set()
        for field in ("piece_id", "replaces"):
            with suppress(ValidationError):
                named.add(_ID.validate_python(self.body.fields.get(field)))
        return named

    @property
    def summary(self) -> Summary:
        size = len(self.delivery.body)
        return Summary(
            self.event_id, self.refused_at, self.body.machine, self.route, self.id, size, self.reason, self.detail
        )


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


@contextmanager
def reading(connect: Callable[[], Link]) -> Iterator[tuple[Link, Iterator[DeadLetter]]]:
    """Those that are there now, oldest first. Each stays in the queue unless it is removed or replayed.

    A message that is put back goes to the end of the queue, and the broker expires only the one at the head. So all are
    taken, those past their time are dropped, and the rest go back in the order in which they expire.
    """
    with _alone(connect) as link:
        expiries: dict[int, int] = {}  # by delivery tag

        def remove(tag: int) -> None:
            del expiries[tag]
            link.channel.basic_ack(tag)

        def take(most: float) -> Iterator[DeadLetter]:
            while (most := most - 1) >= 0 and (delivery := link.get(DEAD_LETTERS)):
                letter = _dead_letter(delivery, partial(remove, delivery.tag))
                expiries[delivery.tag] = letter.refused_at + int(delivery.properties.expiration or 0)
                if delivery.properties.expiration and expiries[delivery.tag] <= now_ms():
                    letter.remove()
                else:
                    yield letter

        try:
            yield link, take(link.depth(DEAD_LETTERS)[0])
        finally:
            for _ in take(math.inf):
                pass
            for tag in sorted(expiries, key=expiries.__getitem__):
                link.channel.basic_nack(tag)
            link.depth(DEAD_LETTERS)  # the next reader must find them there


def are_being_read(link: Link) -> bool:
    """The broker does not count those that a reader holds. Asking ends the link."""
    try:
        link.depth(LOCK)
    except BrokerDown as error:
        if error.code not in (RESOURCE_LOCKED, NOT_FOUND):
            raise
        return error.code == RESOURCE_LOCKED
    return True


def _alone(connect: Callable[[], Link]) -> Link:
    """A link that holds the lock. What one reader has taken, another would not see."""
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        link = connect()
        try:
            declare(link)
            link.call(link.channel.queue_declare, LOCK, exclusive=True)
            return link
        except BrokerDown as error:
            link.close()
            if error.code != RESOURCE_LOCKED or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _dead_letter(delivery: Delivery, remove: Callable[[], None]) -> DeadLetter:
    headers = delivery.properties.headers or {}
    return DeadLetter(
        event_id=str(headers.get("event_id")),
        route=str(headers.get("route")),
        id=headers.get("id"),
        reason=str(headers.get("reason")),
        detail=str(headers.get("detail")),
        refused_at=headers.get("refused_at", 0),
        delivery=delivery,
        remove=remove,
    )


def replay(link: Link, letter: DeadLetter) -> None:
    """Publishes the message again as its sender did, and removes it once the broker has confirmed that."""
    outcomes: list[Confirmation] = []
    delivery = letter.delivery
    link.publish(IMAGES, letter.route, delivery.body, persistent(delivery.properties), outcomes.append, mandatory=True)
    link.wait(lambda: outcomes)
    if outcomes != ["confirmed"]:
        raise BrokerDown(f"the broker did not take the message back ({outcomes[0]}); it stays in the dead letters")
    letter.remove()
