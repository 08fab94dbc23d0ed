"""One connection to RabbitMQ, driven by the thread that uses it.

pika's BlockingConnection is deprecated and waits for each confirm, and its thread-safe Connection hands every
message across threads. Turning SelectConnection's loop ourselves costs neither.
"""

import random
import ssl
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import pika
import pika.data
from pika.adapters.select_connection import IOLoop
from pika.channel import Channel
from pika.exceptions import AMQPError, ChannelClosedByBroker, ConnectionClosed, InvalidFrameError
from pika.spec import Basic, BasicProperties

from mailprint.runtime.errors import UserError

HEARTBEAT_S = 15
CALL_TIMEOUT_S = 15
LARGEST_AMQP_BODY = 512 * 2**20
NOT_FOUND, RESOURCE_LOCKED = 404, 405
Confirmation = Literal["confirmed", "refused", "unroutable"]


class BrokerDown(UserError):
    """The link is of no more use: open another. What was not acked is delivered again."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """The AMQP reply code, if the broker closed the channel: 403 access refused, 404 not found and so on."""


@dataclass(frozen=True)
class Delivery:
    queue: str
    tag: int
    redelivered: bool
    routing_key: str
    properties: BasicProperties
    body: bytes
    exchange: str = ""
    """The one that it was published to."""


def tolerate_deep_headers() -> None:
    """pika silently discards a message whose headers nest over 32 deep. This makes it drop only the headers."""
    decode = pika.data.decode_table

    def decode_or_skip(encoded: bytes, offset: int) -> tuple[dict[str | bytes, Any], int]:
        try:
            return decode(encoded, offset)
        except InvalidFrameError:
            return {}, offset + 4 + int.from_bytes(encoded[offset : offset + 4])

    pika.data.decode_table = decode_or_skip


def _deliver(
    to: Callable[[Delivery], None], queue: str, _channel: Channel, method: Any, properties: BasicProperties, body: bytes
) -> None:
    to(Delivery(queue, method.delivery_tag, method.redelivered, method.routing_key, properties, body, method.exchange))


def _innermost_cause(error: BaseException) -> str:
    """pika wraps the cause of a failed connection in up to three errors of its own."""
    held = [getattr(error, "exception", None), *getattr(error, "exceptions", ()), *error.args, error.__cause__]
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, ConnectionClosed):
        return error.reply_text
    inner = next((each for each in held if isinstance(each, BaseException)), None)
    return _innermost_cause(inner) if inner else repr(error)


def _parameters(url: str, name: str, ca_file: Path | None) -> pika.URLParameters:
    try:
        parameters = pika.URLParameters(url.strip())
    except ValueError:  # its message may quote a part of the password
        raise UserError("MAILPRINT_AMQP_URL is no valid AMQP URL, or has an option that pika does not know") from None
    if parameters.heartbeat is None:
        parameters.heartbeat = HEARTBEAT_S
    parameters.max_inbound_message_body_size = LARGEST_AMQP_BODY  # past it pika drops the connection, at each delivery
    parameters.client_properties = {"connection_name": name}
    if ca_file and parameters.ssl_options:
        parameters.ssl_options = pika.SSLOptions(ssl.create_default_context(cafile=ca_file))
    return parameters


class Link:
    """A connection with one channel in confirm mode. Nothing moves, heartbeats included, unless `pump` is called.

    `urls` names one broker node, or several with commas between them. Another thread may call `wake`; and `pump`,
    if it holds `in_use` and the owner uses nothing but `call` meanwhile.
    """

    channel: Channel

    def __init__(
        self, urls: str, name: str = "mailprint", ca_file: Path | None = None, timeout: float = CALL_TIMEOUT_S
    ) -> None:
        self._timeout = timeout
        self.inbox: deque[Delivery] = deque()
        self.acked: Counter[str] = Counter()
        """How many messages of each queue."""
        self.in_use = threading.Lock()
        nodes = [_parameters(url, name, ca_file) for url in urls.split(",")]
        random.shuffle(nodes)
        for node in nodes:
            try:
                self._open(node)
                return
            except BrokerDown:
                self.close()
                if node is nodes[-1]:
                    raise

    def _open(self, node: pika.URLParameters) -> None:
        self.blocked = False
        """The broker has raised a memory or disk alarm, and reads nothing from this link until it clears."""
        self._where = f"RabbitMQ at {node.host}:{node.port}"
        self._failure: BrokerDown | None = None
        self._published = 0
        self._unconfirmed: dict[int, Callable[[Confirmation], None] | None] = {}
        self._routes: dict[int, tuple[str, str]] = {}
        self._returned: set[int] = set()
        self._loop = IOLoop()
        self._loop.activate_poller()
        self._connection = pika.SelectConnection(node, None, self._on_closed, self._on_closed, self._loop)
        self.wait(lambda: self._connection.is_open)
        self._connection.add_on_connection_blocked_callback(lambda *_: setattr(self, "blocked", True))
        self._connection.add_on_connection_unblocked_callback(lambda *_: setattr(self, "blocked", False))
        self.channel = self._connection.channel(on_open_callback=lambda _: None)
        self.channel.add_on_close_callback(self._on_closed)
        self.channel.add_on_cancel_callback(lambda _: self.fail("a queue that was being read is gone"))
        self.channel.add_on_return_callback(self._on_returned)
        self.channel.add_callback(lambda _: self._on_empty(), [Basic.GetEmpty], one_shot=False)
        self.wait(lambda: self.channel.is_open)
        self.call(self.channel.confirm_delivery, self._on_confirmed)

    @property
    def server_version(self) -> str:
        return str((self._connection.server_properties or {})["version"])

    @property
    def unconfirmed(self) -> int:
        return len(self._unconfirmed)

    def pump(self, timeout: float = 0) -> None:
        """Sends and receives once, waiting up to `timeout` seconds for anything to happen. Runs the callbacks."""
        if not self._failure:
            self._turn(timeout)
        if self._failure:
            raise self._failure

    def wait(self, done: Callable[[], object], timeout: float | None = None) -> None:
        """Pumps until `done()` is true. A broker that takes longer than the timeout counts as down."""
        timeout = self._timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        while not done():
            left = deadline - time.monotonic()
            if left <= 0:
                self.fail("it has raised a memory or disk alarm" if self.blocked else f"no answer in {timeout:g} s")
            self.pump(left)

    def wake(self) -> None:
        """Makes a waiting `pump` return."""
        with suppress(AttributeError):  # a closed loop has no one to wake
            self._loop.add_callback_threadsafe(lambda: None)

    def call(self, method: Callable[..., object], *args: Any, **kwargs: Any) -> Any:
        """Calls a method of `channel` and returns the broker's reply: `link.call(link.channel.queue_purge, name)`."""
        replies: list[Any] = []
        with self.in_use:
            self.pump()
            method(*args, **kwargs, callback=replies.append)
            self.wait(lambda: replies)
        return replies[0].method

    def depth(self, queue: str) -> tuple[int, int]:
        """The messages that wait in a queue, not counting those handed to a consumer, and its consumers."""
        reply = self.call(self.channel.queue_declare, queue, passive=True)
        return reply.message_count, reply.consumer_count

    def consume(self, queue: str, prefetch: int) -> None:
        """Has the queue's messages arrive in `inbox`, up to `prefetch` of them unacked."""
        self.call(self.channel.basic_qos, prefetch_count=prefetch)
        self.call(self.channel.basic_consume, queue, partial(_deliver, self.inbox.append, queue))

    def get(self, queue: str) -> Delivery | None:
        """Takes one message, unacked. None if the queue is empty."""
        self.pump()
        replies: list[Delivery | None] = []
        self._on_empty = partial(replies.append, None)
        self.channel.basic_get(queue, partial(_deliver, replies.append, queue))
        self.wait(lambda: replies)
        return replies[0]

    def ack(self, delivery: Delivery) -> None:
        if not self._failure:
            self.channel.basic_ack(delivery.tag)
            self.acked[delivery.queue] += 1

    def publish(
        self,
        exchange: str,
        routing_key: str,
        body: bytes,
        properties: BasicProperties,
        on_confirm: Callable[[Confirmation], None] | None = None,
        mandatory: bool = False,
    ) -> None:
        """Queues a message for the next `pump`. `on_confirm` is never called if the link fails first."""
        if self._failure:
            raise self._failure
        self.channel.basic_publish(exchange, routing_key, body, properties, mandatory)
        self._published += 1
        self._unconfirmed[self._published] = on_confirm
        if mandatory:
            self._routes[self._published] = exchange, routing_key

    def close(self) -> None:
        """Sends what is still buffered, if the broker takes it within two seconds."""
        if not self._connection.is_closed:
            with suppress(AMQPError):
                self._connection.close()
            deadline = time.monotonic() + min(self._timeout, 2)
            while not self._connection.is_closed and time.monotonic() < deadline:
                self._turn(0.1)
        if not self._connection.is_closed:  # pika has no public way to drop a connection that hangs
            self._connection._terminate_stream(AMQPError("the broker does not answer"))
            self._turn(0)
        self.fail("the link is closed")
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self, timeout: float) -> None:
        timer = self._loop.call_later(max(timeout, 0), lambda: None)
        self._loop.poll()
        self._loop.remove_timeout(timer)
        self._loop.process_timeouts()

    def fail(self, cause: str, code: int | None = None) -> None:
        """Makes the next `pump` raise BrokerDown. A callback must do this rather than raise."""
        self._failure = self._failure or BrokerDown(f"{self._where}: {cause}", code)

    def _on_closed(self, _source: object, error: BaseException) -> None:
        if isinstance(error, ChannelClosedByBroker):
            self.fail(error.reply_text, error.reply_code)
        else:
            self.fail(_innermost_cause(error))

    def _on_returned(self, _channel: Channel, method: Any, _properties: BasicProperties, _body: bytes) -> None:
        # A return carries no number, so it counts against everything on that route: sending twice does no harm.
        route = method.exchange, method.routing_key
        self._returned.update(number for number, other in self._routes.items() if other == route)

    def _on_confirmed(self, frame: Any) -> None:
        last = frame.method.delivery_tag
        for number in [number for number in self._unconfirmed if number <= last] if frame.method.multiple else [last]:
            outcome: Confirmation = "confirmed" if isinstance(frame.method, Basic.Ack) else "refused"
            if number in self._returned:
                self._returned.remove(number)
                outcome = "unroutable"
            self._routes.pop(number, None)
            if on_confirm := self._unconfirmed.pop(number, None):
                on_confirm(outcome)
