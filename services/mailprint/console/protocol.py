"""HTTP with a limit on silence. uvicorn has one only between requests."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

STALLED_AFTER_S = 20


class ImpatientProtocol(H11Protocol):
    """Closes a connection whose client stops in the midst of a request, or never begins one."""

    _stall: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_more()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._wait_for_more()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._stall:
            self._stall.cancel()

    def _wait_for_more(self) -> None:
        if self._stall:
            self._stall.cancel()
        self._stall = self.loop.call_later(STALLED_AFTER_S, self._close_if_stalled)

    def _close_if_stalled(self) -> None:
        is_between_requests = self.timeout_keep_alive_task is not None
        if self.conn.their_state in (h11.IDLE, h11.SEND_BODY) and not is_between_requests:
            self.transport.close()
        else:  # it is waiting for us, or uvicorn's limit applies
            self._wait_for_more()
