"""Connections to the broker that stay open between requests."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mailprint.client import Client
from mailprint.runtime.settings import Settings

_HEARTBEAT_S = 3


class Clients:
    """There are as many as were ever in use at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._idle = settings, deque[Client]()
        threading.Thread(target=self._keep_alive, daemon=True).start()

    @contextmanager
    def lent(self) -> Iterator[Client]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = Client(
                self._settings.amqp_url.get_secret_value(), machine="console", ca_file=self._settings.ca_file
            )
        try:
            yield client
        finally:
            self._idle.append(client)

    def _keep_alive(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_S)
            for _ in range(len(self._idle)):
                with suppress(IndexError):
                    client = self._idle.popleft()
                    client.keep_alive()
                    self._idle.append(client)
