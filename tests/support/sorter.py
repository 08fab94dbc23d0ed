"""A sorter and a tracker in one, which sees bodies as plain maps and never sends a confirmed message twice."""

import secrets
import time

import msgpack

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown, Link
from support.waiting import eventually


class Sorter:
    def __init__(self, url, ca_file=None):
        self.events, self.replies = [], {}
        self._url, self._ca_file, self._link = url, ca_file, None
        self._tracker, self._reply_to = (f"{kind}-{secrets.token_hex(4)}" for kind in ("events", "replies"))
        self.on_link(lambda link: None)

    def on_link(self, action):
        """Runs the action, on a new link if need be, and takes in what has arrived."""
        deadline = time.monotonic() + 90
        while True:
            try:
                self._link = self._link or self._connect()
                result = action(self._link)
                self._take_in(self._link)
                return result
            except BrokerDown:
                self.close()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _connect(self):
        link = Link(self._url, "test sorter", self._ca_file)
        try:
            topology.declare(link)
            for queue in (self._tracker, self._reply_to):
                link.call(link.channel.queue_declare, queue, durable=True, arguments=topology.DURABLE_QUEUE)
                link.consume(queue, 1000)
            link.call(link.channel.queue_bind, self._tracker, topology.EVENTS, "#")
        except BrokerDown:
            link.close()
            raise
        return link

    def _take_in(self, link):
        while link.inbox:
            delivery = link.inbox.popleft()
            event = msgpack.unpackb(delivery.body)
            if delivery.queue == self._tracker:
                self.events.append(event | {"routing_key": delivery.routing_key})
            else:
                self.replies.setdefault(delivery.properties.correlation_id, event)
            link.ack(delivery)

    def send(self, route, *messages, **properties):
        """Returns once the broker has confirmed them all."""

        def publish(link):
            outcomes = []
            for message in messages:
                body = message if isinstance(message, bytes) else msgpack.packb(message)
                link.publish(topology.IMAGES, route, body, topology.persistent(**properties), outcomes.append, True)
            link.wait(lambda: len(outcomes) == len(messages))
            return set(outcomes) == {"confirmed"}

        eventually(lambda: self.on_link(publish))

    def wait(self, probe):
        deadline = time.monotonic() + 90
        while not (value := probe()):
            assert time.monotonic() < deadline, "no answer"
            self.on_link(lambda link: link.pump(0.1))
        return value

    def post(self, route, message):
        """Gives the key under which its answer will be in `replies`."""
        name = secrets.token_hex()
        self.send(route, message, reply_to=self._reply_to, correlation_id=name)
        return name

    def ask(self, route, body=None, **fields):
        name = self.post(route, fields if body is None else body)
        return self.wait(lambda: self.replies.get(name))

    def look(self, image, **fields):
        return self.ask("lookup", **{"lookup_id": secrets.token_hex(), "image": image, **fields})

    def answered(self):
        """The last event for each id."""
        return {event.get("lookup_id") or event.get("piece_id"): event for event in self.events}

    def answers_to(self, messages):
        ids = [message.get("lookup_id") or message["piece_id"] for message in messages]
        self.wait(lambda: self.answered().keys() >= set(ids))
        return list(map(self.answered().get, ids))

    def depth(self, queue):
        return self.on_link(lambda link: link.depth(queue))

    def close(self):
        if self._link:
            self._link.close()
            self._link = None
