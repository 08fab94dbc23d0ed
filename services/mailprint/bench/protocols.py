"""Times a sorter's lookup over HTTP against the same over AMQP."""

import json
import secrets
import statistics
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from operator import sub
from urllib.parse import urlsplit

from mailprint.client import Client
from mailprint.console.credentials import issue
from mailprint.local.system import temporary_system
from mailprint.messages.requests import Lookup
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import load_settings
from mailprint.simulate.mail import Mail
from mailprint.store.connection import Store

LETTERS = 20
Post = Callable[[str, bytes], None]
Send = Callable[[], object]
"""Sends a body that is already encoded, and waits for the answer."""


@dataclass(frozen=True)
class ProtocolsReport:
    round_trip_ms: dict[str, float]
    over_amqp_ms: dict[str, float]
    """Medians, for each way in."""


def _post(connection: HTTPConnection, token: str, content_type: str, body: bytes) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": content_type}
    connection.request("POST", "/api/messages/lookup", body, headers)
    response = connection.getresponse()
    if "candidates" not in json.load(response):
        raise UserError(f"a lookup over HTTP was answered {response.status}")


def _over_amqp(client: Client, image: bytes) -> Send:
    return partial(client.send, Lookup, Lookup(lookup_id=secrets.token_hex(), image=image).to_bytes())


def _as_json(post: Post, image: bytes) -> Send:
    fields = {"lookup_id": secrets.token_hex(), "image": b64encode(image).decode()}
    return partial(post, "application/json", json.dumps(fields).encode())


def _as_form(post: Post, image: bytes) -> Send:
    boundary = secrets.token_hex()
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = f'{part}"lookup_id"\r\n\r\n{secrets.token_hex()}\r\n{part}"image"; filename="a"\r\n\r\n'
    body = head.encode() + image + f"\r\n--{boundary}--\r\n".encode()
    return partial(post, f"multipart/form-data; boundary={boundary}", body)


def measure_protocols(lookups: int) -> ProtocolsReport:
    """On loopback and without TLS. Each image goes each way in turn, so that all see the same load."""
    mail = Mail(letters=LETTERS)
    images = [mail.second_pass(number).image for number in range(LETTERS)]
    with temporary_system(workers=1) as system:
        settings = load_settings(**system.endpoints.settings)
        sorter = issue(settings, Store(settings), "bench", "sorter")
        with (
            Client(str(sorter.amqp_url)) as client,
            closing(HTTPConnection(urlsplit(sorter.console_url).netloc)) as http,
        ):
            for number in range(LETTERS):
                client.store(mail.first_pass(number).image)
            post = partial(_post, http, sorter.token)
            ways: list[tuple[str, Callable[[bytes], Send]]] = [
                ("AMQP", partial(_over_amqp, client)),
                ("HTTP, JSON", partial(_as_json, post)),
                ("HTTP, form", partial(_as_form, post)),
            ]
            times: dict[str, list[float]] = {name: [] for name, _ in ways}
            for number in range(LETTERS + lookups):
                for name, encode in (ways := ways[1:] + ways[:1]):
                    send, start = encode(images[number % LETTERS]), time.perf_counter()
                    send()
                    times[name].append(1000 * (time.perf_counter() - start))
    times = {name: each[LETTERS:] for name, each in times.items()}  # the first round only warms up
    return ProtocolsReport(
        {name: statistics.median(each) for name, each in times.items()},
        {name: statistics.median(map(sub, each, times["AMQP"], strict=True)) for name, each in times.items()},
    )
