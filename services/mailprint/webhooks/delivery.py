"""Posts one event to a webhook, as a CloudEvent that is signed in the manner of Standard Webhooks."""

import base64
import hmac
import secrets
import ssl
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from mailprint.messages.events import AnyEvent
from mailprint.messages.formats import cloud_event, json_line
from mailprint.runtime.errors import UserError

TIMEOUT_S = 10
_SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        is_valid = False
    if not (is_valid and url.isascii() and url.isprintable() and " " not in url):
        raise UserError("a webhook's address is like https://host/path, percent-encoded and with no user name")
    return url


class Webhook:
    """It follows no redirect and uses no proxy, so events go only where the operator said."""

    def __init__(self, url: str, secret: str, ca_file: Path | None) -> None:
        parts, self._key = urlsplit(url), base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
        self._path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._connection = HTTPConnection(parts.netloc, timeout=TIMEOUT_S)
        if parts.scheme == "https":
            context = ssl.create_default_context()
            if ca_file:
                context.load_verify_locations(ca_file)
            self._connection = HTTPSConnection(parts.netloc, timeout=TIMEOUT_S, context=context)

    def post(self, event: AnyEvent) -> str | None:
        """Gives the cause if it was not accepted."""
        body, now = json_line(cloud_event(event)).encode(), str(int(time.time()))
        signature = hmac.digest(self._key, f"{event.event_id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/cloudevents+json",
            "webhook-id": event.event_id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            self._connection.request("POST", self._path, body, headers)
            response = self._connection.getresponse()
            response.read(2**16)
            if not response.isclosed():
                self._connection.close()
        except (OSError, HTTPException) as error:
            self._connection.close()
            return getattr(error, "strerror", None) or type(error).__name__
        return None if response.status // 100 == 2 else f"HTTP status {response.status}"
