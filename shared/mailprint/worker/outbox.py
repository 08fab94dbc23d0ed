"""Publishes what follows from a message, and acks it when the broker has confirmed all of that."""

from dataclasses import replace
from typing import NamedTuple

from pika.spec import BasicProperties

from mailprint.broker import dead_letters
from mailprint.broker.link import Confirmation, Delivery, Link
from mailprint.broker.topology import DEAD_LETTERS, EVENTS, SLOW_LOOKUPS, persistent, reply_queue
from mailprint.messages.body import Body
from mailprint.messages.events import Event, Rejected
from mailprint.messages.formats import json_line
from mailprint.runtime import metrics


class _Outgoing(NamedTuple):
    exchange: str
    routing_key: str
    body: bytes
    properties: BasicProperties
    must_arrive: bool = False


def defer(link: Link, delivery: Delivery) -> None:
    """Hands a lookup to the slow lane. If that is full, it comes back as if from there, and so holds up its sender."""

    def on_confirm(outcome: Confirmation) -> None:
        if outcome == "confirmed":
            link.ack(delivery)
        else:
            link.inbox.append(replace(delivery, queue=SLOW_LOOKUPS))

    link.publish("", SLOW_LOOKUPS, delivery.body, persistent(delivery.properties), on_confirm, mandatory=True)


def answer(link: Link, delivery: Delivery, body: Body, event: Event, keep_for_ms: int | None) -> None:
    packed, asked = event.to_bytes(), delivery.properties
    outgoing = []
    if queue := reply_queue(asked):
        properties, reply = persistent(message_id=event.event_id, correlation_id=asked.correlation_id), packed
        if body.is_json:
            properties.content_type, reply = "application/json", json_line(event.to_map()).encode()
        outgoing.append(_Outgoing("", queue, reply, properties))
    if not body.is_inquiry:
        outgoing.append(_Outgoing(EVENTS, event.routing_key, packed, persistent(message_id=event.event_id)))
        if keep_for_ms and isinstance(event, Rejected):
            properties = dead_letters.properties_for(delivery, event, body.id, keep_for_ms)
            outgoing.insert(0, _Outgoing("", DEAD_LETTERS, delivery.body, properties, True))
    _send(link, delivery, outgoing)


def _send(link: Link, delivery: Delivery, outgoing: list[_Outgoing]) -> None:
    left = len(outgoing)

    def on_own_queue(outcome: Confirmation) -> None:
        if outcome == "confirmed":
            on_confirm(outcome)
        else:  # the queue was deleted: the next link declares it, and gets this message again
            link.fail(f"a message for one of Mailprint's own queues was {outcome}")

    def on_confirm(outcome: Confirmation) -> None:
        nonlocal left
        if outcome == "refused":
            # A subscriber's queue is full and set to refuse. The others have the event, and sorting must not stop.
            metrics.record("events_refused")
        left -= 1
        if not left:
            link.ack(delivery)

    for exchange, routing_key, body, properties, must_arrive in outgoing:
        link.publish(exchange, routing_key, body, properties, on_own_queue if must_arrive else on_confirm, must_arrive)
    if not outgoing:
        link.ack(delivery)
