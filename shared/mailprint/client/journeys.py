"""Reads a journey from the console's HTTP API."""

import ssl
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, urlsplit
from urllib.request import Request, urlopen

from pydantic import TypeAdapter

from mailprint.messages.journey import Journey
from mailprint.runtime.errors import UserError

NO_LETTER_HEADER = {"Mailprint-Letter": "unknown"}
"""Tells the console's "no such letter" from the 404 of a wrong address."""
_JOURNEY = TypeAdapter(Journey)


def fetch_journey(console_url: str, piece_id: str, timeout: float, ca_file: Path | None) -> Journey | None:
    """`console_url` is the link that `mailprint up` prints, which ends in `#token=...`."""
    address = urlsplit(console_url)
    base = address._replace(fragment="").geturl().rstrip("/")
    request = Request(f"{base}/api/letters/{quote(piece_id, safe='')}")
    request.add_unredirected_header("Authorization", f"Bearer {parse_qs(address.fragment).get('token', [''])[0]}")
    context = ssl.create_default_context(cafile=ca_file) if address.scheme == "https" else None
    try:
        with urlopen(request, timeout=timeout, context=context) as response:
            return _JOURNEY.validate_json(response.read())
    except OSError as error:
        if isinstance(error, HTTPError) and all(name in error.headers for name in NO_LETTER_HEADER):
            return None
        raise UserError(f"the console at {address.hostname} gave no journey: {error}") from None
