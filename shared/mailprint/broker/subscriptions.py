"""The queues of tracking systems."""

import re
from collections.abc import Iterable

from mailprint.broker.link import Link
from mailprint.broker.topology import DURABLE_QUEUE, EVENTS, SUBSCRIPTION_PREFIX
from mailprint.messages.events import EVENT_KINDS
from mailprint.runtime.errors import UserError


def queue_of(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise UserError(f"{name!r} is no name for a subscription: use up to 64 letters, digits, '.', '_' and '-'")
    return SUBSCRIPTION_PREFIX + name


def check_pattern(pattern: str) -> str:
    """Refuses a topic pattern that no event can match, since its subscriber would wait in silence."""
    keys = list(EVENT_KINDS)
    wildcards = {"*": r"\.\w+", "#": r"(\.\w+)*"}
    regex = "".join(wildcards.get(word, re.escape(f".{word}")) for word in pattern.split(".", 3))
    if not any(re.fullmatch(regex, f".{key}") for key in keys):
        raise UserError(f"no event matches {pattern!r}: use {', '.join(keys)}, or wildcards as in lookup.* and #")
    return pattern


def bind(link: Link, queue: str, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        link.call(link.channel.queue_bind, queue, EVENTS, pattern)


def declare_durable(link: Link, queue: str, max_events: int, retention_ms: int) -> None:
    """A full queue drops its oldest events. Refusing new ones would hold up the services that publish them.

    It has no bound in bytes, since AMQP tells only how many events a queue holds: nothing could warn of that bound.
    """
    bounds = {"x-overflow": "drop-head", "x-max-length": max_events, "x-message-ttl": retention_ms}
    link.call(link.channel.queue_declare, queue, durable=True, arguments=DURABLE_QUEUE | bounds)
