import socket
from collections import Counter

import pytest

from mailprint.broker import dead_letters, topology
from mailprint.broker.asking import open_link
from mailprint.console.capacity import seconds_until_full
from mailprint.console.health import Monitor, survey
from mailprint.console.standing import Standing
from mailprint.console.traffic import summarise
from mailprint.runtime.settings import load_settings
from mailprint.store.activity import BUCKET_MS, Bucket
from mailprint.store.connection import Store

HOUR_MS = 3_600_000


def test_rates_and_shares_count_refused_lookups_and_put_the_worst_machine_first():
    counts = {("good", "lookup.match"): 99, ("good", "lookup.no_match"): 1, ("feeder", "piece.stored"): 20}
    counts |= {("garbled", "lookup.match"): 10, ("garbled", "lookup.rejected"): 90}
    buckets = [Bucket(start, counts) for start in range(0, HOUR_MS + 1, BUCKET_MS)]
    standings = {name: Standing() for name in ("good", "feeder", "garbled", "silent")}
    standings["silent"].add(0, Counter({"lookup.no_match": 100}))
    traffic = summarise(buckets, standings, HOUR_MS + BUCKET_MS - 1)
    ranked = [(name, traffic.machines[name].identified) for name in traffic.worst_first]
    assert ranked == [("silent", None), ("garbled", 0.1), ("good", 0.99), ("feeder", None)]
    assert round(traffic.total.lookups_per_s, 2) == 20
    assert round(traffic.sustained_stored_per_s, 2) == 2


def test_the_store_fills_only_if_a_retention_of_letters_does_not_fit():
    state = {"used": 10**8, "limit": 10**9, "letters": 10_000, "per_s": 10}
    assert seconds_until_full(**state, retention_s=20_000) == 9000
    assert seconds_until_full(**state, retention_s=5000) is None
    assert seconds_until_full(**state | {"used": 10**9}, retention_s=5000) == 0


@pytest.mark.parametrize(
    ("started", "remedy"),
    [
        ({}, "Run `mailprint {}`"),
        ({"data": "/srv/our mail"}, "/srv/our mail/logs/{}-1.log, then stop `mailprint up --data '/srv/our mail'`"),
        ({"compose": True}, "`docker compose restart {}`"),
    ],
)
def test_missing_services_get_the_remedy_that_suits_how_the_system_was_started(amqp_url, redis_url, started, remedy):
    settings = load_settings(amqp_url=amqp_url, redis_url=redis_url, **started)
    problems = survey(settings, Store(settings)).problems
    remedies = " ".join(problem.remedy for problem in problems)
    assert all(remedy.format(role) in remedies for role in ("ingest", "anchor", "matcher"))
    assert any("lacks mailprint.first_pass" in problem.what for problem in problems)


@pytest.mark.parametrize(("scheme", "name"), [("amqp", "RabbitMQ"), ("redis", "Redis")])
def test_a_server_that_hangs_comes_first_and_its_services_are_not_blamed(amqp_url, redis_url, scheme, name):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = {"amqp_url": amqp_url, "redis_url": redis_url}
        settings = load_settings(**urls | {f"{scheme}_url": f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"})
        problems = Monitor(settings, Store(settings), patience_s=2).survey().problems
    assert problems[0].what.startswith(f"{name} does not answer")
    assert not any("is at work" in problem.what for problem in problems)


def test_refused_messages_stay_a_warning_while_someone_reads_them(amqp_url, redis_url, monkeypatch):
    monkeypatch.setattr("mailprint.console.probe.FRESH_S", 0)
    settings = load_settings(amqp_url=amqp_url, redis_url=redis_url)
    monitor = Monitor(settings, Store(settings), patience_s=60)
    with open_link(settings) as link:
        topology.declare(link)
        link.publish("", topology.DEAD_LETTERS, b"", topology.persistent())
        link.wait(lambda: not link.unconfirmed)
    assert monitor.survey().queues[topology.DEAD_LETTERS] == 1
    with dead_letters.reading(lambda: open_link(settings)) as (_, letters):
        (letter,) = letters
        assert monitor.survey().queues[topology.DEAD_LETTERS] == 1
        letter.remove()
    assert monitor.survey().queues[topology.DEAD_LETTERS] == 0
