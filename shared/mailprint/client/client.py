"""Stores, updates and identifies letters, and follows them."""

import itertools
import os
import secrets
import socket
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from pydantic import ValidationError

from mailprint.broker.link import CALL_TIMEOUT_S, Link
from mailprint.client.journeys import fetch_journey
from mailprint.client.requester import Requester
from mailprint.client.subscription import Subscription
from mailprint.messages.events import AnyEvent, LookupAnswered, PieceStored, PieceUpdated, Rejected
from mailprint.messages.fields import Method
from mailprint.messages.journey import Journey
from mailprint.messages.requests import FirstPass, Lookup, Request, Update, describe_faults
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError

Time = datetime | int | str


class Refused(UserError):
    """The request is wrong, and nothing changed. `reason` is that of the contract, such as `bad_image`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason, self.detail = reason, detail


def build_request[R: Request](kind: type[R], **fields: Any) -> R:
    try:
        return kind(**{name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise Refused("bad_message", describe_faults(error)) from None


class Client:
    """Connects when first used, and again whenever it must.

    A request is sent again, with the same id, until it is answered or `timeout` seconds have passed (`NoAnswer`).
    Threads that share a client take turns; give each its own to have them wait side by side.
    """

    def __init__(
        self,
        amqp_url: str,
        *,
        machine: str | None = None,
        timeout: float = 30,
        console_url: str | None = None,
        ca_file: Path | None = None,
    ) -> None:
        self.machine = machine or socket.gethostname()
        self._timeout, self._console_url, self._ca_file = timeout, console_url, ca_file
        self._connect = partial(Link, amqp_url, f"client {self.machine}", ca_file, min(timeout, CALL_TIMEOUT_S))
        self._requester = Requester(self._connect, timeout)
        self._turn = threading.RLock()
        # The random part covers clocks that are set back and machines that share a name.
        self._id_prefix = f"{self.machine[:64]}-{now_ms():x}-{secrets.token_hex(3)}"
        self._counter = itertools.count(1)

    def new_id(self) -> str:
        """An id that no other call gives, on any machine."""
        return f"{self._id_prefix}{os.getpid():x}-{next(self._counter)}"  # the pid tells forked copies apart

    def store(
        self,
        image: bytes,
        *,
        piece_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        dpi: float | None = None,
        captured_at: Time | None = None,
        category: str | None = None,
        replaces: str | None = None,
    ) -> PieceStored:
        """Stores the first image of a letter. Once this returns, the letter is durable and can be found."""
        request = build_request(
            FirstPass,
            piece_id=self.new_id() if piece_id is None else piece_id,
            metadata=metadata,
            category=category,
            replaces=replaces,
            **self._capture(image, dpi, captured_at),
        )
        return cast(PieceStored, self.ask(request))

    def update(
        self, piece_id: str, revision: int, *, metadata: dict[str, Any] | None = None, closed: bool | None = None
    ) -> PieceUpdated:
        """Replaces a letter's metadata, or closes it on delivery. The highest revision wins."""
        request = build_request(Update, piece_id=piece_id, revision=revision, metadata=metadata, closed=closed)
        return cast(PieceUpdated, self.ask(request))

    def lookup(
        self,
        image: bytes,
        *,
        lookup_id: str | None = None,
        dpi: float | None = None,
        captured_at: Time | None = None,
        method: Method = "fingerprint",
        top: int = 5,
        deadline: Time | None = None,
        record: bool = True,
    ) -> LookupAnswered:
        """Identifies a letter. Route it only if the answer's `status` is `match`."""
        request = build_request(
            Lookup,
            lookup_id=self.new_id() if lookup_id is None else lookup_id,
            method=method,
            top=top,
            deadline=deadline,
            record=record,
            **self._capture(image, dpi, captured_at),
        )
        return cast(LookupAnswered, self.ask(request))

    def ask(self, request: Request) -> AnyEvent:
        """The answer to one request. Raises `Refused` in place of a rejection."""
        (answer,) = self.ask_all([request])
        if isinstance(answer, Rejected):
            raise Refused(answer.reason, answer.detail)
        return answer

    def ask_all(self, requests: Iterable[Request], window: int = 32) -> Iterator[AnyEvent]:
        """The answers, rejections included, in the order of the requests. Up to `window` travel at a time."""
        with self._turn:
            yield from self._requester.answers(requests, window)

    def subscribe(self, *patterns: str, name: str | None = None) -> Subscription:
        """Follows the durable subscription `name`, or else the events from now on that match `patterns` (or all)."""
        return Subscription(self._connect, name, patterns)

    def journey(self, piece_id: str) -> Journey | None:
        """The first pass and every sighting of a letter, if it is stored. Needs `console_url`."""
        if not self._console_url:
            raise UserError("a journey is read from the console: give the client its console_url, with the token")
        return fetch_journey(self._console_url, piece_id, self._timeout, self._ca_file)

    def close(self) -> None:
        with self._turn:
            self._requester.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _capture(self, image: bytes, dpi: float | None, captured_at: Time | None) -> dict[str, Any]:
        # The time is fixed here, so that a request that waits out an outage keeps its place in the journey.
        seen = now_ms() if captured_at is None else captured_at
        return {"image": image, "dpi": dpi, "machine": self.machine, "captured_at": seen}
