"""Stores, updates and identifies letters, and follows them."""

import itertools
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, cast

import msgpack
from pydantic import TypeAdapter, ValidationError

from mailprint.broker.link import CALL_TIMEOUT_S, Link
from mailprint.broker.topology import IMAGES, QUESTIONS
from mailprint.client.journeys import fetch_journey
from mailprint.client.requester import Outgoing, Requester
from mailprint.client.subscription import Subscription
from mailprint.messages.body import Body
from mailprint.messages.events import (
    AnyEvent,
    Corrected,
    LookupAnswered,
    PieceStored,
    PieceUpdated,
    Rejected,
    parse_event,
    rejection,
)
from mailprint.messages.fields import MAX_BODY_BYTES, Message, Method
from mailprint.messages.formats import as_text
from mailprint.messages.journey import Journey
from mailprint.messages.questions import (
    Cases,
    FindLetters,
    FoundLetter,
    FoundLetters,
    LetterState,
    ListCases,
    MakeReport,
    Question,
    ReadJourney,
    Report,
)
from mailprint.messages.requests import Correction, FirstPass, Lookup, Request, Update, describe_faults
from mailprint.messages.senders import Sender
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError

Time = datetime | int | str


class Refused(UserError):
    """The request is wrong, and nothing changed. `reason` is that of the contract, such as `bad_image`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason, self.detail = reason, detail


def build_request[R: Message](kind: type[R], **fields: Any) -> R:
    try:
        return kind(**{name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise Refused("bad_message", describe_faults(error)) from None


def _outgoing(exchange: str, kind: type[Request], data: bytes, request: Request | None = None) -> Outgoing:
    name, refusal = repr(getattr(request, kind.id_field)) if request else f"the {kind.route}", None
    if len(data) > MAX_BODY_BYTES:  # the broker would close the channel, and give no reason to the caller
        body = Body(kind, data)
        assert body.fault
        refusal = rejection(body, body.fault).to_bytes()
    return Outgoing(exchange, kind.route, data, name, request, refusal)


def _sender_in(amqp_url: str) -> Sender | None:
    """The holder of the credential, if the URL is one that `mailprint machines add` gave."""
    return Sender.from_broker_name(amqp_url.partition("://")[2].partition(":")[0])


_reader: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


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
        sender = _sender_in(amqp_url)
        self.machine = machine or (sender.name if sender else socket.gethostname())
        self._exchange = sender.broker_name if sender else IMAGES
        self._timeout, self._console_url, self._ca_file = timeout, console_url, ca_file
        self._connect = partial(Link, amqp_url, f"client {self.machine}", ca_file, min(timeout, CALL_TIMEOUT_S))
        self._requester = Requester(self._connect)
        self._last_revision = 0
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
        tray: str | None = None,
        machine: str | None = None,
    ) -> PieceStored:
        """Stores the first image of a letter. Once this returns, the letter is durable and can be found."""
        request = build_request(
            FirstPass,
            piece_id=self.new_id() if piece_id is None else piece_id,
            metadata=metadata,
            category=category,
            replaces=replaces,
            tray=tray,
            **self._capture(image, dpi, captured_at, machine),
        )
        return cast(PieceStored, self.ask(request))

    def update(
        self,
        piece_id: str,
        revision: int | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        changes: dict[str, Any] | None = None,
        closed: bool | None = None,
        tray: str | None = None,
        due: Time | None = None,
        separate: bool | None = None,
        captured_at: Time | None = None,
        machine: str | None = None,
    ) -> PieceUpdated:
        """Changes a letter, or closes it on delivery. The highest revision wins, and by default that is the time."""
        if revision is None:
            revision = self._last_revision = max(now_ms(), self._last_revision + 1)
        request = build_request(
            Update,
            piece_id=piece_id,
            revision=revision,
            metadata=metadata,
            changes=changes,
            closed=closed,
            tray=tray,
            due=due,
            separate=separate,
            captured_at=captured_at,
            machine=machine or self.machine,
        )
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
        tray: str | None = None,
        machine: str | None = None,
    ) -> LookupAnswered:
        """Identifies a letter. Route it only if the answer's `status` is `match`."""
        request = build_request(
            Lookup,
            lookup_id=self.new_id() if lookup_id is None else lookup_id,
            method=method,
            top=top,
            deadline=deadline,
            record=record,
            tray=tray,
            **self._capture(image, dpi, captured_at, machine),
        )
        return cast(LookupAnswered, self.ask(request))

    def correct(
        self,
        lookup_id: str,
        piece_id: str | None,
        *,
        by: str | None = None,
        note: str | None = None,
        correction_id: str | None = None,
    ) -> Corrected:
        """Says that a lookup showed this letter, or with None that it showed none that is stored."""
        fields = {"corrects": lookup_id, "piece_id": piece_id, "by": by or self.machine, "note": note}
        return cast(
            Corrected, self.ask(build_request(Correction, correction_id=correction_id or self.new_id(), **fields))
        )

    def ask(self, request: Request) -> AnyEvent:
        """The answer to one request. Raises `Refused` in place of a rejection."""
        (answer,) = self.ask_all([request])
        if isinstance(answer, Rejected):
            raise Refused(answer.reason, answer.detail)
        return answer

    def ask_all(self, requests: Iterable[Request], window: int = 32) -> Iterator[AnyEvent]:
        """The answers, rejections included, in the order of the requests. Up to `window` travel at a time."""
        outgoing = (_outgoing(self._exchange, type(each), each.to_bytes(), each) for each in requests)
        with self._turn:
            yield from map(parse_event, self._requester.answers(outgoing, window, self._timeout))

    def send(self, kind: type[Request], body: bytes) -> AnyEvent:
        """The answer to a msgpack body that has not been checked, which may be a rejection."""
        return parse_event(self._answer(_outgoing(self._exchange, kind, body), self._timeout))

    def find(
        self,
        where: Mapping[str, object] | None = None,
        *,
        tray: str | None = None,
        machine: str | None = None,
        state: LetterState | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Iterator[FoundLetter]:
        """The letters that have these values in their metadata and meet the other conditions, the newest first."""
        values = {key: as_text(value) for key, value in (where or {}).items()}
        question = build_request(
            FindLetters, where=values, tray=tray, machine=machine, state=state, since=since, until=until, limit=200
        )
        while True:
            page = self.ask_history(question, FoundLetters)
            yield from page.letters
            if not page.next:
                return
            question = question.model_copy(update={"after": page.next, "limit": 1000})

    def report(
        self, since: Time, until: Time | None = None, *, by: str | None = None, machine: str | None = None
    ) -> Report:
        """Totals for a period, by `machine`, `minute`, `hour`, `day` or a key of the metadata."""
        return self.ask_history(build_request(MakeReport, since=since, until=until, by=by, machine=machine), Report)

    def cases(self, *, machine: str | None = None, after: str | None = None) -> Cases:
        """A page of the lookups that wait for a person. `after` is the `next` of the page before."""
        return self.ask_history(build_request(ListCases, machine=machine, after=after), Cases)

    def ask_history[T](self, question: Question, kind: type[T], timeout: float | None = None) -> T:
        """The history's answer, which is of this kind."""
        outgoing = Outgoing(QUESTIONS, question.route, question.to_bytes(), "a question to the history service")
        reply = msgpack.unpackb(self._answer(outgoing, timeout or self._timeout))
        if "reason" in reply:
            raise Refused(reply["reason"], reply["detail"])
        return cast(T, reply["answer"] and _reader(kind).validate_python(reply["answer"]))

    def subscribe(self, *patterns: str, name: str | None = None) -> Subscription:
        """Follows the durable subscription `name`, or else the events from now on that match `patterns` (or all)."""
        return Subscription(self._connect, name, patterns)

    def journey(self, piece_id: str, timeout: float | None = None) -> Journey | None:
        """All that is known of a letter, if anything is. With a `console_url`, it is read from there."""
        if self._console_url:
            return fetch_journey(self._console_url, piece_id, timeout or self._timeout, self._ca_file)
        return self.ask_history(build_request(ReadJourney, piece_id=piece_id), Journey, timeout)

    def keep_alive(self) -> None:
        """Keeps an idle connection open, if it is called every few seconds. Otherwise the next request reconnects."""
        with self._turn:
            self._requester.keep_alive()

    def close(self) -> None:
        with self._turn:
            self._requester.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self, outgoing: Outgoing, timeout: float) -> bytes:
        with self._turn:
            (answer,) = self._requester.answers([outgoing], 1, timeout)
        return answer

    def _capture(
        self, image: bytes, dpi: float | None, captured_at: Time | None, machine: str | None
    ) -> dict[str, Any]:
        # The time is fixed here, so that a request that waits out an outage keeps its place in the journey.
        seen = now_ms() if captured_at is None else captured_at
        return {"image": image, "dpi": dpi, "machine": machine or self.machine, "captured_at": seen}
