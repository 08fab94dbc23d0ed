"""Mixed traffic under random faults, held to a simple model of what was answered."""

import itertools
import random
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from mailprint.console.erasure import erase_letters
from mailprint.local.servers import rabbitmq_server
from mailprint.runtime.errors import UserError
from mailprint.store.connection import LOOK_FOR_REPLICAS_S, StoreDown
from mailprint.store.journeys import journey, sightings_since
from support import clusters
from support.deployment import deployed
from support.faults import frozen
from support.letters import image
from support.waiting import eventually

FAULTS = 200
LETTERS = 300


@dataclass
class Letter:
    image: bytes
    feeds: list = field(default_factory=list)
    metadata: dict = field(default_factory=dict)
    revision: int = 0
    closed: bool = False
    forgotten: bool = False
    sightings: list = field(default_factory=list)


class Traffic:
    """Each letter has at most one message on its way, so the answer to that is known when it is sent."""

    def __init__(self, system, rng):
        self.system, self.rng = system, rng
        self.letters = [Letter(image(number)) for number in range(LETTERS)]
        self.names = map("n{}".format, itertools.count())
        self.pending = {}

    def send_some(self):
        self.take_answers()
        for number in self.rng.sample(range(LETTERS), 15):
            letter = self.letters[number]
            deed = self.rng.choices([self.look, self.update, self.feed, self.forget], [60, 25, 12, 3])[0]
            if number not in self.pending:
                deed = self.feed if not letter.feeds else self.look if letter.forgotten else deed
                if message := deed(letter):
                    self.send(number, *message)

    def send(self, number, route, fields, expected):
        self.pending[number] = self.system.sorter.post(route, fields), (route, fields, expected)

    def take_answers(self):
        self.system.sorter.on_link(lambda link: link.pump(0.05))
        for number, (ticket, message) in list(self.pending.items()):
            if event := self.system.sorter.replies.get(ticket):
                del self.pending[number]
                if event.get("reason") == "internal_error":  # it was in hand at three kills
                    self.send(number, *message)
                else:
                    assert {name: event.get(name) for name in message[2]} == message[2], event
        return not self.pending

    def feed(self, letter):
        name, replaces = next(self.names), letter.feeds[-1] if letter.feeds else None
        letter.feeds.append(name)
        letter.metadata, letter.closed = {"bin": name}, False
        fields = {"piece_id": name, "image": letter.image, "metadata": letter.metadata, "replaces": replaces}
        return "first_pass", fields, {"status": "stored"}

    def update(self, letter):
        letter.metadata, letter.closed = {"bin": next(self.names)}, self.rng.random() < 0.3
        letter.revision += 1
        fields = {"revision": letter.revision, "metadata": letter.metadata, "closed": letter.closed}
        return "update", {"piece_id": self.rng.choice(letter.feeds), **fields}, {"status": "updated"}

    def look(self, letter):
        fields = {"lookup_id": next(self.names), "image": letter.image}
        if letter.closed or letter.forgotten:
            return "lookup", fields, {"status": "no_match"}
        letter.sightings.append(fields["lookup_id"])
        return "lookup", fields, {"status": "match", "piece_id": letter.feeds[-1], "metadata": letter.metadata}

    def forget(self, letter):
        def erased():
            with suppress(UserError):
                return erase_letters(self.system.settings, self.system.store, [self.rng.choice(letter.feeds)])

        eventually(erased)
        letter.forgotten, letter.sightings = True, []


class Faults:
    def __init__(self, system, broker, pair, rng):
        self.system, self.broker, self.pair, self.rng = system, broker, pair, rng

    def strike(self):
        faults = {self.pause: 90, self.kill_a_service: 70, self.promote: 25, self.kill_the_replica: 10}
        faults[self.kill_the_broker] = 5
        self.rng.choices(list(faults), list(faults.values()))[0]()

    def pause(self):
        with frozen(self.rng.choice([*self.system.services, self.broker, self.pair.master, self.pair.replica]).pid):
            time.sleep(self.rng.choice([0.1, 0.3, 0.5, 1, 1, 6]))

    def kill_a_service(self):
        service = self.rng.choice(self.system.services)
        service.kill()
        service.start()

    def kill_the_broker(self):
        self.broker.kill()
        self.broker.start()

    def promote(self):
        if self.rng.random() < 0.7:
            self.pair.master.kill()
        self.pair.promote()
        self.kill_the_replica()

    def kill_the_replica(self):
        self.pair.rejoin()
        time.sleep(2 * LOOK_FOR_REPLICAS_S)  # until every service knows of it, the master is all that there is


@pytest.mark.soak
def test_under_random_faults_nothing_is_lost_counted_twice_or_wrongly_named(tmp_path, epmd):
    broker = rabbitmq_server(tmp_path / "rabbitmq", secrets.token_hex(), epmd, node=f"chaos{secrets.token_hex(3)}")
    with (
        clusters.killed_afterwards([broker]),
        clusters.replicated_redis(tmp_path) as pair,
        deployed(tmp_path, amqp_url=broker.url, redis_url=pair.urls) as system,
    ):
        system.start("anchor", "ingest", "ingest", "matcher", "matcher")
        traffic, faults = Traffic(system, random.Random(1)), Faults(system, broker, pair, random.Random(2))
        for _ in range(FAULTS):
            traffic.send_some()
            faults.strike()
        eventually(traffic.take_answers, timeout=120)
        letters = {number: letter for number, letter in enumerate(traffic.letters) if letter.feeds}
        for number, letter in letters.items():
            traffic.send(number, *traffic.look(letter))
        eventually(traffic.take_answers, timeout=120)
        with suppress(StoreDown):  # this process may still be connected to a former master
            system.store.now_ms()

        for letter in letters.values():
            journeys = [journey(system.store, feed) for feed in letter.feeds]
            if letter.forgotten:
                assert journeys == [None] * len(journeys)
                continue
            for found in journeys:
                assert (found.metadata, found.revision, found.closed) == (
                    letter.metadata,
                    letter.revision,
                    letter.closed,
                )
                assert sorted(each.lookup_id for each in found.sightings) == sorted(letter.sightings)
        sightings = {each.lookup_id: each for each in sightings_since(system.store, 0)}
        assert sorted(sightings) == sorted(name for letter in letters.values() for name in letter.sightings)
        told = {event["event_id"] for event in system.sorter.events if event.get("lookup_id") in sightings}
        refusals = {event["event_id"] for event in system.sorter.events if event["status"] == "rejected"}
        assert told - refusals == {each.event_id for each in sightings.values()}
        assert len(sightings) > FAULTS and any(letter.forgotten for letter in letters.values())
