"""Issues, checks and revokes the credentials of sorters and desks, for the command and the API alike."""

import hashlib
import hmac
import re
import secrets
import time
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from mailprint.broker.users import BrokerUsers
from mailprint.messages.senders import NAME, ROUTES_OF, Sender, SenderRole
from mailprint.runtime.addresses import host_and_port
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings
from mailprint.store import credentials as saved
from mailprint.store.connection import Store

RESERVED_NAMES = ("operator", "tracker", "console")
REMEMBERED_FOR_S = 1


class BadName(UserError):
    pass


class NameTaken(UserError):
    pass


class NoSuchName(UserError):
    pass


class Credential(BaseModel):
    name: str
    role: SenderRole
    created_at: int = Field(description="Epoch milliseconds.")
    amqp: bool = Field(description="Whether it works over AMQP as well as HTTP.")


class Issued(Credential):
    """All that the machine needs to connect. The secret cannot be shown again."""

    token: str = Field(description="The bearer token, which is also the broker's password.")
    console_url: str = Field(description="Without the token.")
    amqp_url: str | None = Field(description="With the user and the password.")
    exchange: str | None = Field(description="Where it publishes over AMQP.")
    ca_certificate: str | None = Field(description="The authority to trust, as PEM, if Mailprint has made one.")


def _digest(token: str) -> bytes:
    """A token holds 192 random bits, so a salt or a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).digest()


def _check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise BadName("a name has 1 to 64 ASCII letters, digits, '.', '_' or '-', and starts with a letter or a digit")
    if name in RESERVED_NAMES:
        raise BadName(f"the name {name} is Mailprint's own: choose another")


def _amqp_url(settings: Settings, user: str, password: str) -> str:
    nodes = map(urlsplit, (settings.public_amqp_url or settings.amqp_url.get_secret_value()).split(","))
    return ",".join(f"{url.scheme}://{user}:{password}@{url.netloc.rpartition('@')[2]}{url.path}" for url in nodes)


def issue(settings: Settings, store: Store, name: str, role: SenderRole) -> Issued:
    _check_name(name)
    sender, token = Sender(role, name), f"{name}.{secrets.token_hex(24)}"
    authority = settings.public_ca_file.read_text() if settings.public_ca_file else None
    record = saved.Saved(role, _digest(token), now_ms(), has_broker_user=bool(settings.broker_admin_url))
    if not saved.add(store, name, record):  # first, so that no user of the broker can exist unlisted
        raise NameTaken(f"{name} has a credential already: revoke that first, or choose another name")
    if amqp := record.has_broker_user:
        try:
            BrokerUsers(settings).add(sender, token)
        except UserError:
            saved.remove(store, name)  # nobody has seen the password of what the broker may have kept
            raise
    own_address = f"http://{host_and_port(settings.console_host, settings.console_port)}"
    return Issued(
        name=name,
        role=role,
        created_at=record.created_at,
        amqp=amqp,
        token=token,
        console_url=(settings.public_console_url or own_address).rstrip("/"),
        amqp_url=_amqp_url(settings, sender.broker_name, token) if amqp else None,
        exchange=sender.broker_name if amqp else None,
        ca_certificate=authority or None,
    )


def listed(store: Store) -> list[Credential]:
    return [
        Credential(name=name, role=each.role, created_at=each.created_at, amqp=each.has_broker_user)
        for name, each in saved.read_all(store).items()
    ]


def revoke(settings: Settings, store: Store, name: str) -> None:
    """The credential stays listed until both protocols refuse it, so after an error this can be run again."""
    _check_name(name)
    record, removed = saved.read(store, name), []
    # The broker is asked even without a record, which a restored backup of Redis may lack.
    if settings.broker_admin_url or (record and record.has_broker_user):
        removed = [BrokerUsers(settings).remove(Sender(role, name)) for role in ROUTES_OF]
    if not record and not any(removed):
        raise NoSuchName(f"no credential is named {name}")
    saved.remove(store, name)
    time.sleep(REMEMBERED_FOR_S)  # after which no console takes the token


class Holders:
    """Tells whose a token is. What it finds holds for a moment, which spares a busy sorter a visit to Redis."""

    def __init__(self, store: Store) -> None:
        self._store, self._found = store, dict[bytes, tuple[Sender, float]]()

    def remembered(self, token: str) -> Sender | None:
        sender, until = self._found.get(_digest(token), (None, 0))
        return sender if time.monotonic() < until else None

    def find(self, token: str) -> Sender | None:
        name, digest, until = token.rpartition(".")[0], _digest(token), time.monotonic() + REMEMBERED_FOR_S
        record = saved.read(self._store, name) if re.fullmatch(NAME, name) else None
        if not record or not hmac.compare_digest(record.digest, digest):
            return None
        self._found[digest] = (sender := Sender(record.role, name)), until
        return sender
