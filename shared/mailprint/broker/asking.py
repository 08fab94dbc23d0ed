"""Short questions to the broker, each on a link of its own."""

from collections.abc import Iterable

from pika import BasicProperties

from mailprint.broker.link import NOT_FOUND, BrokerDown, Link
from mailprint.runtime.settings import Settings


def open_link(settings: Settings) -> Link:
    return Link(settings.amqp_url.get_secret_value(), "mailprint operator", settings.ca_file)


def depths(settings: Settings, queues: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The waiting messages and the consumers of each queue that exists."""
    found, left = {}, list(queues)
    while left:
        with open_link(settings) as link:  # asking for a missing queue ends a link
            try:
                while left:
                    queue = left.pop(0)
                    found[queue] = link.depth(queue)
            except BrokerDown as error:
                if error.code != NOT_FOUND:
                    raise
    return found


def broker_has_alarm(settings: Settings) -> bool:
    """The broker tells of an alarm only those who publish, so this publishes an empty message to no queue."""
    with open_link(settings) as link:
        link.publish("", "", b"", BasicProperties())
        link.wait(lambda: link.blocked or not link.unconfirmed)
        return link.blocked
