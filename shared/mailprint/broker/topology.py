"""The exchanges and queues. Every service declares all of them each time it connects."""

from typing import Any

from pika.spec import BasicProperties

from mailprint.broker.link import Delivery, Link
from mailprint.messages.fields import CONTENT_TYPE
from mailprint.messages.senders import Sender
from mailprint.runtime.errors import UserError

OWN_PREFIX, SUBSCRIPTION_PREFIX = "mailprint.", "tracker."
IMAGES = "mailprint.images"
EVENTS = "mailprint.events"
QUESTIONS = "mailprint.questions"
"""An exchange of its own, so that a sorter need not be allowed to search. Its queue has the same name."""

FIRST_PASSES = "mailprint.first_pass"
UPDATES = "mailprint.update"
LOOKUPS = "mailprint.lookup"
SLOW_LOOKUPS = "mailprint.lookup.slow"
CORRECTIONS = "mailprint.correction"
DEAD_LETTERS = "mailprint.dead"
HISTORY = "mailprint.history"
MAX_HISTORY_EVENTS = 5_000_000

ROUTE_OF = {
    FIRST_PASSES: "first_pass",
    UPDATES: "update",
    LOOKUPS: "lookup",
    SLOW_LOOKUPS: "lookup",
    CORRECTIONS: "correction",
}
QUEUES = (*ROUTE_OF, DEAD_LETTERS)
MAX_DEAD_LETTERS = 10_000
MAX_DEAD_LETTER_BYTES = 2**30

# The broker's own delivery limit also counts outages and the neighbours of a crash, and drops without an event.
DURABLE_QUEUE = {"x-queue-type": "quorum", "x-delivery-limit": -1}


def declare(link: Link) -> None:
    if int(link.server_version.split(".")[0]) < 4:  # there, a delivery limit of -1 drops at once
        raise UserError(f"Mailprint needs RabbitMQ 4 or later; MAILPRINT_AMQP_URL leads to {link.server_version}")
    channel = link.channel
    link.call(channel.exchange_declare, IMAGES, "direct", durable=True)
    link.call(channel.exchange_declare, EVENTS, "topic", durable=True)
    link.call(channel.exchange_declare, QUESTIONS, "direct", durable=True)
    bounds = {"x-max-length": MAX_DEAD_LETTERS, "x-max-length-bytes": MAX_DEAD_LETTER_BYTES}
    link.call(channel.queue_declare, DEAD_LETTERS, durable=True, arguments=DURABLE_QUEUE | bounds)
    for queue, route in ROUTE_OF.items():
        link.call(channel.queue_declare, queue, durable=True, arguments=DURABLE_QUEUE)
        if queue != SLOW_LOOKUPS:  # only matchers publish there
            link.call(channel.queue_bind, queue, IMAGES, route)


def persistent(like: BasicProperties | None = None, **more: Any) -> BasicProperties:
    """Properties of a message that survives a restart, and is answered where `like` asked to be."""
    if like:
        more |= {name: getattr(like, name) for name in ("reply_to", "correlation_id", "content_type", "app_id")}
    more.setdefault("content_type", CONTENT_TYPE)
    return BasicProperties(delivery_mode=2, **more)


def note_sender(delivery: Delivery) -> Sender | None:
    """The holder of the credential that sent this, if one did.

    Only the exchange proves that. It is noted in `app_id`, which goes along to the slow lane and the dead letters.
    """
    if Sender.from_broker_name(delivery.exchange):
        delivery.properties.app_id = delivery.exchange
    return Sender.from_broker_name(delivery.properties.app_id)


def reply_queue(asked: BasicProperties) -> str | None:
    """A sender must not make a service write into its own queues, or into a tracker's."""
    name = asked.reply_to
    return name if isinstance(name, str) and name and not name.startswith((OWN_PREFIX, SUBSCRIPTION_PREFIX)) else None
