"""The broker's users for sorters and desks, made through its management API."""

import json
import re
import ssl
from base64 import b64encode
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote, urlsplit

import pika

from mailprint.broker.link import CALL_TIMEOUT_S, NOT_FOUND
from mailprint.broker.topology import IMAGES, QUESTIONS
from mailprint.messages.senders import Sender
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings

_REPLY_QUEUES = r"^amq\.gen-"
"""Those that the broker names. Nobody can guess such a name, and only its owner can read an exclusive one."""


class BrokerUsers:
    def __init__(self, settings: Settings) -> None:
        if not settings.broker_admin_url:
            raise UserError("set MAILPRINT_BROKER_ADMIN_URL, so that the broker's users can be changed")
        self._url, self._ca_file = urlsplit(settings.broker_admin_url.get_secret_value()), settings.ca_file
        node = pika.URLParameters(settings.amqp_url.get_secret_value().split(",")[0].strip())
        self._vhost = quote(node.virtual_host, safe="")

    def add(self, sender: Sender, password: str) -> None:
        name = sender.broker_name
        # Unlike a binding, an alternate exchange outlasts the deletion of what it leads to.
        exchange = {"type": "direct", "durable": True, "arguments": {"alternate-exchange": IMAGES}}
        writable = [name, QUESTIONS] if sender.role == "desk" else [name]
        write = f"^({'|'.join(map(re.escape, writable))})$"
        rights = {"configure": _REPLY_QUEUES, "read": _REPLY_QUEUES, "write": write}
        self._call("PUT", f"exchanges/{self._vhost}/{name}", exchange)
        self._call("PUT", f"users/{name}", {"password": password, "tags": []})
        self._call("PUT", f"permissions/{self._vhost}/{name}", rights)

    def remove(self, sender: Sender) -> bool:
        """The broker then closes the user's connections. False if there was no such user."""
        existed = self._call("DELETE", f"users/{sender.broker_name}")
        self._call("DELETE", f"exchanges/{self._vhost}/{sender.broker_name}")
        return existed

    def _call(self, method: str, path: str, body: object = None) -> bool:
        """False if there was nothing to delete."""
        url, where = self._url, f"RabbitMQ's management API at {self._url.hostname}"
        login = b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection = self._connect()
        try:
            content = None if body is None else json.dumps(body)
            connection.request(method, f"{url.path.rstrip('/')}/api/{path}", content, headers)
            response = connection.getresponse()
        except (OSError, HTTPException) as error:
            raise UserError(f"{where} does not answer: {error}") from None
        finally:
            connection.close()
        if response.status >= 300 and (method, response.status) != ("DELETE", NOT_FOUND):
            raise UserError(
                f"{where} answered {response.status} {response.reason}: "
                "MAILPRINT_BROKER_ADMIN_URL must name an administrator with rights in Mailprint's vhost"
            )
        return response.status != NOT_FOUND

    def _connect(self) -> HTTPConnection:
        """Not urllib, which would send passwords through the user's proxy."""
        host, port = self._url.hostname or "", self._url.port
        if self._url.scheme == "http":
            return HTTPConnection(host, port or 80, timeout=CALL_TIMEOUT_S)
        context = ssl.create_default_context(cafile=self._ca_file)
        return HTTPSConnection(host, port or 443, timeout=CALL_TIMEOUT_S, context=context)
