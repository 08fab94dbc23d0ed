"""Sends requests until they are answered, through lost connections, refusals to queue and lost messages."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from pika import BasicProperties, DeliveryMode

from mailprint.broker.link import BrokerDown, Confirmation, Link
from mailprint.messages.fields import CONTENT_TYPE
from mailprint.runtime.errors import UserError

RETRY_S = 0.5
FIRST_RESEND_S = 10


@dataclass(frozen=True)
class Outgoing:
    exchange: str
    route: str
    body: bytes
    name: str
    """What to call it in an error."""
    request: Any = None
    answer: bytes | None = None
    """Given if it need not be sent."""


class NoAnswer(UserError, TimeoutError):
    """The request may yet be carried out. Asking again with the same `request` is safe."""

    def __init__(self, outgoing: Outgoing, timeout: float, cause: str) -> None:
        super().__init__(f"no answer for {outgoing.name} in {timeout:g} s: {cause}")
        self.request = outgoing.request


def is_forbidden(error: BrokerDown) -> bool:
    """The broker refused the password or the rights, so trying again is of no use."""
    return error.code == 403 or any(
        sign in str(error) for sign in ("ACCESS_REFUSED", "NOT_ALLOWED", "CERTIFICATE_VERIFY")
    )


@dataclass
class _Pending:
    outgoing: Outgoing
    patience: float = FIRST_RESEND_S
    """How long to wait for the answer, once the broker has confirmed the request."""
    send_at: float = 0
    cause: str = "the broker has not confirmed it"
    answer: bytes | None = None

    def on_confirm(self, outcome: Confirmation) -> None:
        if outcome == "confirmed":
            # Doubling, so that a system which is merely behind is not buried in repeats.
            self.send_at, self.patience = time.monotonic() + self.patience, 2 * self.patience
            self.cause = "it is queued, but the services are down or behind; see `mailprint status`"
        else:
            self.send_at = time.monotonic() + RETRY_S
            is_full = outcome == "refused"
            self.cause = (
                "its queue is full; see `mailprint status`"
                if is_full
                else "no queue takes it; are the services running?"
            )


class Requester:
    def __init__(self, connect: Callable[[], Link]) -> None:
        self._connect = connect
        self._link: Link | None = None
        self._reply_queue = ""
        self._numbers = itertools.count()
        self._on_their_way = WeakValueDictionary[str, _Pending]()
        """Those of every call, since a caller may ask more while it goes through the answers to another."""

    def answers(self, requests: Iterable[Outgoing], window: int, timeout: float) -> Iterator[bytes]:
        """The answers in the order of the requests, of which up to `window` are on their way at a time."""
        waiting: dict[str, _Pending] = {}
        requests = iter(requests)
        while True:
            for request in itertools.islice(requests, window - len(waiting)):
                number = str(next(self._numbers))
                waiting[number] = self._on_their_way[number] = _Pending(request, answer=request.answer)
            if not waiting:
                return
            number, oldest = next(iter(waiting.items()))
            # Time that the caller spent elsewhere, with nothing being sent or received, is not held against it.
            deadline = time.monotonic() + timeout
            while oldest.answer is None:
                if time.monotonic() > deadline:
                    raise NoAnswer(oldest.outgoing, timeout, oldest.cause)
                self._exchange(waiting, deadline)
            del waiting[number]
            yield oldest.answer

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def keep_alive(self) -> None:
        try:
            if self._link:
                self._link.pump()
        except BrokerDown:
            self.close()

    def _exchange(self, waiting: dict[str, _Pending], deadline: float) -> None:
        """Sends what is due, and files the answers that come."""
        unanswered = {number: pending for number, pending in waiting.items() if pending.answer is None}
        was_connected = self._link is not None
        try:
            link = self._link or self._open()
            for number, pending in unanswered.items():
                if pending.send_at <= time.monotonic():
                    self._send(link, number, pending)
                if link.blocked:
                    pending.cause = "the broker has raised a memory or disk alarm"
            link.pump(min(RETRY_S, deadline - time.monotonic()))
        except BrokerDown as error:
            self.close()
            if is_forbidden(error):
                raise
            for pending in self._on_their_way.values():  # their answers would go to a reply queue that is gone
                pending.send_at, pending.cause = 0, str(error)
            if not was_connected or error.code:
                time.sleep(RETRY_S)
            return
        while link.inbox:
            reply = link.inbox.popleft()
            link.ack(reply)
            if answered := self._on_their_way.get(str(reply.properties.correlation_id)):
                answered.answer = answered.answer or reply.body

    def _open(self) -> Link:
        link = self._link = self._connect()
        self._reply_queue = link.call(link.channel.queue_declare, "", exclusive=True).queue
        link.consume(self._reply_queue, prefetch=0)
        return link

    def _send(self, link: Link, number: str, pending: _Pending) -> None:
        properties = BasicProperties(
            content_type=CONTENT_TYPE,
            delivery_mode=DeliveryMode.Persistent,
            reply_to=self._reply_queue,
            correlation_id=number,
        )
        pending.send_at = math.inf  # until the broker confirms or refuses it
        outgoing = pending.outgoing
        link.publish(outgoing.exchange, outgoing.route, outgoing.body, properties, pending.on_confirm, mandatory=True)
