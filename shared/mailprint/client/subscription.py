"""Follows events, through lost connections."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from mailprint.broker.link import NOT_FOUND, BrokerDown, Link
from mailprint.broker.subscriptions import bind, check_pattern, queue_of
from mailprint.client.requester import RETRY_S, is_forbidden
from mailprint.messages.events import AnyEvent, parse_event
from mailprint.runtime.errors import UserError

log = logging.getLogger(__name__)
PREFETCH = 100
MAX_TEMPORARY_EVENTS = 100_000


class Subscription:
    """Iterate to get the events. One counts as handled when the next is asked for, so a crash loses none."""

    def __init__(self, connect: Callable[[], Link], name: str | None, patterns: Sequence[str]) -> None:
        if name and patterns:
            raise UserError("a named subscription has the events that it was created with: give no others")
        self._connect, self._name = connect, name
        self._patterns = [check_pattern(pattern) for pattern in patterns] or ["#"]
        self._stopped = False
        self._link = self._open()

    def __iter__(self) -> Iterator[AnyEvent]:
        while not self._stopped:
            try:
                self._link.pump(0 if self._link.inbox else 1)
            except BrokerDown as error:
                log.warning("Reconnecting after: %s", error)
                self._reopen()
            if self._link.inbox:
                delivery = self._link.inbox.popleft()
                try:
                    event = parse_event(delivery.body)
                except ValueError:
                    log.warning("Skipped a message that is no Mailprint event")
                else:
                    yield event
                self._link.ack(delivery)

    def stop(self) -> None:
        """Ends the loop once the present event is handled. After `break`, that event would come again."""
        self._stopped = True

    def close(self) -> None:
        self.stop()
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> Link:
        durable_queue = queue_of(self._name) if self._name else None
        link = self._connect()
        try:
            link.consume(durable_queue or self._declare_temporary(link), PREFETCH)
        except BrokerDown as error:
            link.close()
            if durable_queue and error.code == NOT_FOUND and "no queue" in str(error):
                raise UserError(f"no subscription is named {self._name!r}: see `mailprint subscriptions`") from None
            raise
        return link

    def _declare_temporary(self, link: Link) -> str:
        bound = {"x-max-length": MAX_TEMPORARY_EVENTS}
        queue: str = link.call(link.channel.queue_declare, "", exclusive=True, arguments=bound).queue
        bind(link, queue, self._patterns)
        return queue

    def _reopen(self) -> None:
        self._link.close()
        while not self._stopped:
            try:
                self._link = self._open()
                return
            except BrokerDown as error:
                if is_forbidden(error):
                    raise
                time.sleep(RETRY_S)
