"""Faults that are over in seconds, one after another on one system."""

import secrets
import time

import pytest

from mailprint.broker import topology
from mailprint.local.process import start_together
from mailprint.local.servers import redis_server
from mailprint.store.index import index_state
from support import clusters
from support.deployment import deployed, get, metric
from support.faults import POISON, frozen, with_fault, work_in_flight
from support.letters import image
from support.waiting import eventually

STRANGER = 499


@pytest.fixture(scope="module")
def system(single_servers):
    with single_servers() as system:
        dying_of_poison = with_fault("mailprint.ingest.service", "decode_image", f"args[0] == {POISON}")
        start_together([system.service("anchor"), system.service("ingest", dying_of_poison), system.service("matcher")])
        yield system


def test_nothing_is_lost_when_ingest_and_matcher_are_killed(system):
    workers = [system["ingest"], system["matcher"]]
    with work_in_flight(system):
        for worker in workers:
            worker.kill()
        start_together(workers)


def test_nothing_is_lost_when_redis_is_killed(system):
    with work_in_flight(system):
        system.redis.kill()
        eventually(lambda: get(system["matcher"], "/readyz")[0] == 503)
        assert get(system["matcher"], "/healthz")[0] == 200
        system.redis.start()


def test_deleted_queues_come_back(system):
    def delete(link):
        for queue in topology.QUEUES:
            link.call(link.channel.queue_delete, queue)

    system.sorter.on_link(delete)
    letter = system.stored_letter()
    assert system.sorter.look(letter["image"], method="graph")["status"] == "ranked"


def test_a_refusal_waits_for_a_deleted_dead_letter_queue(system):
    system.sorter.on_link(lambda link: link.call(link.channel.queue_delete, topology.DEAD_LETTERS))
    system.sorter.ask("update", b"junk")
    eventually(lambda: system.sorter.depth(topology.DEAD_LETTERS)[0])


def test_when_redis_is_full_ingest_pauses_and_all_else_goes_on(system):
    sorter, known, waiting = system.sorter, system.stored_letter(), system.new_letter()
    clusters.redis_cli(system.redis, "config", "set", "maxmemory", 1)
    try:
        sorter.send("first_pass", waiting)
        eventually(lambda: metric(system["ingest"], "mailprint_ingest_paused"))
        assert sorter.ask("update", piece_id=known["piece_id"], revision=1, metadata={"bin": 1})["status"] == "updated"
        assert sorter.look(known["image"])["metadata"] == {"bin": 1}
        eventually(lambda: (state := index_state(system.store)) and state.unsealed == 0)
        time.sleep(1)  # the promise is for first passes sent over a second earlier
        assert sorter.look(waiting["image"])["reason"] == "ingest_behind"
        assert waiting["piece_id"] not in sorter.answered()
    finally:
        clusters.redis_cli(system.redis, "config", "set", "maxmemory", 0)
    assert sorter.answers_to([waiting])[0]["status"] == "stored"


def test_a_lookup_that_overtakes_a_first_pass_held_by_a_frozen_ingest_says_so_and_is_not_final(system):
    sorter, letter = system.sorter, system.new_letter()
    eventually(lambda: sorter.look(image(STRANGER))["reason"] == "unknown")
    with frozen(system["ingest"].pid):
        sorter.send("first_pass", letter)
        time.sleep(1)
        assert sorter.depth(topology.FIRST_PASSES)[0] == 0
        provisional = sorter.look(letter["image"], lookup_id="overtaking")
    assert provisional["reason"] == "ingest_behind"
    sorter.answers_to([letter])
    final = sorter.look(letter["image"], lookup_id="overtaking")
    assert (final["status"], final["event_id"] != provisional["event_id"]) == ("match", True)


def test_a_message_that_crashes_its_worker_is_set_aside_alone(system):
    sorter, ingest, crashes = system.sorter, system["ingest"], 0
    dead = sorter.depth(topology.DEAD_LETTERS)[0]
    messages = [{"piece_id": f"beside-{number}", "image": image(0)} for number in range(8)]
    messages.insert(3, {"piece_id": "poison", "image": POISON})
    sorter.send("first_pass", *messages)
    while sorter.wait(lambda: not ingest.running or "poison" in sorter.answered()) and not ingest.running:
        crashes += 1
        ingest.launch()
    outcomes = [event.get("reason", event["status"]) for event in sorter.answers_to(messages)]
    assert (crashes, outcomes) == (3, ["stored"] * 3 + ["internal_error"] + ["stored"] * 5)
    eventually(lambda: sorter.depth(topology.DEAD_LETTERS)[0] == dead + 1)


def test_on_sigterm_services_finish_and_a_stranger_is_still_unknown_without_ingest(system):
    with work_in_flight(system):
        for role in ("ingest", "anchor"):
            system[role].stop()
            assert '"stopped"' in system[role].log.read_text().splitlines()[-1]
        system["ingest"].start()
    system["ingest"].stop()
    eventually(lambda: system.sorter.look(image(STRANGER))["reason"] == "unknown")
    system["matcher"].stop()
    eventually(lambda: system.sorter.depth(topology.SLOW_LOOKUPS)[1] == 0)


@pytest.mark.parametrize(
    "role", ["ingest", *(pytest.param(role, marks=pytest.mark.soak) for role in ("matcher", "anchor"))]
)
def test_a_service_refuses_a_redis_that_evicts(tmp_path, amqp_url, role):
    evicting = redis_server(tmp_path / "redis", secrets.token_hex(), config={"maxmemory-policy": "allkeys-lru"})
    with evicting, deployed(tmp_path, amqp_url=amqp_url, redis_url=evicting.url) as system:
        result = system.command(role)
    assert result.returncode == 1
    assert "maxmemory-policy noeviction" in result.stderr.splitlines()[-1]
