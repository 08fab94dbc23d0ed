"""The webhook service's process: a thread for each subscription, so that a slow receiver holds up no other."""

import logging
import threading
import time
from contextlib import suppress

from prometheus_client import Counter

from mailprint.broker.link import BrokerDown, Link
from mailprint.broker.subscriptions import queue_of
from mailprint.messages.events import AnyEvent, parse_event
from mailprint.runtime.service import running
from mailprint.runtime.settings import Settings
from mailprint.store import activity
from mailprint.store.connection import Store, StoreDown
from mailprint.store.subscriptions import Terms, registered
from mailprint.webhooks.delivery import Webhook

POSTS = Counter("mailprint_webhook_posts", "Attempts to deliver an event.", ["subscription", "outcome"])
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 60
log = logging.getLogger(__name__)


class Courier(threading.Thread):
    """Delivers in order. An event leaves its queue only when the receiver has accepted it."""

    def __init__(self, settings: Settings, name: str, terms: Terms) -> None:
        super().__init__(daemon=True, name=name)
        assert terms.webhook and terms.secret
        self.stopping, self.trouble = threading.Event(), ""
        self._settings, self._webhook = settings, Webhook(terms.webhook, terms.secret, settings.ca_file)

    def run(self) -> None:
        url, ca_file = self._settings.amqp_url.get_secret_value(), self._settings.ca_file
        while not self.stopping.is_set():
            with suppress(BrokerDown), Link(url, "mailprint webhooks", ca_file) as link:
                link.consume(queue_of(self.name), prefetch=20)
                while not self.stopping.is_set():
                    link.pump(0 if link.inbox else 0.5)
                    if link.inbox and self._deliver(link, link.inbox[0].body):
                        link.ack(link.inbox.popleft())
            self.stopping.wait(1)

    def _deliver(self, link: Link, body: bytes) -> bool:
        try:
            event = parse_event(body)
        except ValueError:
            log.warning("skipped a message that is no event", extra={"subscription": self.name})
            return True
        pause = FIRST_PAUSE_S
        while not self._post(event):
            until, pause = time.monotonic() + pause, min(2 * pause, LONGEST_PAUSE_S)
            while time.monotonic() < until:
                link.pump(min(until - time.monotonic(), 0.5))
                if self.stopping.is_set():
                    return False
        return True

    def _post(self, event: AnyEvent) -> bool:
        cause = self._webhook.post(event) or ""
        POSTS.labels(self.name, "failed" if cause else "accepted").inc()
        if cause and cause != self.trouble:
            log.warning("a webhook does not accept its events", extra={"subscription": self.name, "cause": cause})
        self.trouble = cause
        return not cause


def serve(settings: Settings) -> None:
    store, couriers = Store(settings), dict[tuple[str, Terms], Courier]()
    with running("webhooks", settings) as life:
        while True:
            life.beat()
            with suppress(StoreDown):
                wanted = {(name, terms) for name, terms in registered(store).items() if terms.webhook}
                for key in couriers.keys() - wanted:
                    couriers.pop(key).stopping.set()
                for key in wanted - couriers.keys():
                    couriers[key] = Courier(settings, *key)
                    couriers[key].start()
                for courier in couriers.values():
                    if courier.trouble:
                        what = f"The webhook of {courier.name} does not accept its events: {courier.trouble}."
                        activity.complain(store, what, "They wait, and are sent again at least once a minute.")
                activity.report(store, life.role, life.name, {})
                life.ready = True
            if life.stopping.wait(1):
                return
