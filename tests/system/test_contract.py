"""The contract from end to end, on each shape of servers."""

import io
import json
from functools import reduce
from urllib.parse import urlsplit

import msgpack
import pika.data
import pytest
import redis
from PIL import Image

from mailprint.broker.link import Link
from mailprint.broker.topology import DEAD_LETTERS, DURABLE_QUEUE, EVENTS, FIRST_PASSES, IMAGES, LOOKUPS, persistent
from mailprint.runtime.clock import now_ms
from mailprint.store import keys, recent
from mailprint.store.index import index_state
from mailprint.store.journeys import journey
from support import clusters
from support.deployment import deployed, get, metric
from support.letters import MAIL, image
from support.waiting import eventually

ROLES = ("anchor", "ingest", "matcher")


@pytest.fixture(scope="module")
def single(single_servers):
    with single_servers() as system:
        system.start(*ROLES)
        yield system


@pytest.fixture(scope="module")
def clustered(tmp_path_factory, epmd):
    """Three Redis masters, and three broker nodes of which the one that leads the lookup queue has been killed."""
    folder = tmp_path_factory.mktemp("clustered")
    with clusters.redis_cluster(folder) as stores, clusters.rabbitmq_cluster(folder, epmd) as brokers:
        with deployed(folder, amqp_url=brokers[0].url, redis_url=stores[0].url):
            pass  # queues are led by the node on which they are first declared
        with deployed(folder, amqp_url=clusters.urls(brokers), redis_url=clusters.urls(stores)) as system:
            system.start(*ROLES, "ingest", "matcher")
            letters = [system.new_letter() for _ in range(60)]
            system.sorter.send("first_pass", *letters)
            brokers[0].kill()
            assert {event["status"] for event in system.sorter.answers_to(letters)} == {"stored"}
            for node in stores:
                with redis.Redis.from_url(node.url) as client:
                    assert len(client.keys(keys.LETTER + "*")) >= 10
            yield system


@pytest.fixture(scope="module")
def encrypted(tmp_path_factory, epmd):
    folder = tmp_path_factory.mktemp("encrypted")
    files = clusters.certificate(folder)
    with (
        clusters.redis_over_tls(folder, files) as redis_url,
        clusters.rabbitmq_over_tls(folder, epmd, files) as amqp_url,
        deployed(folder, amqp_url=amqp_url, redis_url=redis_url, ca_file=files[0]) as system,
    ):
        system.start(*ROLES)
        yield system


@pytest.fixture(
    scope="module",
    params=["single", *(pytest.param(name, marks=pytest.mark.soak) for name in ("clustered", "encrypted"))],
)
def system(request):
    return request.getfixturevalue(request.param)


def blank():
    file = io.BytesIO()
    Image.new("1", (1700, 900), 1).save(file, "PNG")
    return file.getvalue()


def total(system, role, name, **labels):
    return sum(metric(service, name, **labels) for service in system.services if service.role == role)


def test_a_second_pass_names_its_letter_and_is_sighted_once(system):
    sorter, seen_at = system.sorter, now_ms() - 5000
    letter = {"piece_id": "{odd} *id*\n", "image": image(400), "machine": "feeder", "captured_at": seen_at}
    stored = sorter.ask("first_pass", **letter, metadata={"bin": 4})
    assert sorter.ask("first_pass", **letter, metadata={"bin": 4}) == stored
    photo = MAIL.second_pass(400, ())
    lookup = {"lookup_id": "second pass", "image": photo.image, "dpi": photo.dpi, "machine": "gate"}
    found = sorter.ask("lookup", **lookup)
    expected = {"status": "match", "piece_id": letter["piece_id"], "metadata": {"bin": 4}, "first_seen": seen_at}
    assert found.items() >= expected.items()
    assert sorter.ask("lookup", **lookup) == found
    assert sorter.answers_to([lookup]) == [found | {"routing_key": "lookup.match"}]
    assert [(each.lookup_id, each.machine) for each in journey(system.store, letter["piece_id"]).sightings] == [
        ("second pass", "gate")
    ]
    assert sorter.look(image(401), lookup_id="second pass")["reason"] == "conflict"
    assert found["piece_id"] in eventually(lambda: recent.explanation(system.store, "second pass")).evidence


def test_a_stranger_is_unknown_and_a_blank_has_too_little_ink(system):
    eventually(lambda: system.sorter.look(image(402))["reason"] == "unknown")
    assert system.sorter.look(blank()).items() >= {"status": "no_match", "reason": "too_little_ink"}.items()


def test_updates_and_a_second_feed_change_what_matches(system):
    sorter, letter = system.sorter, system.new_letter()
    assert sorter.ask("update", piece_id=letter["piece_id"], revision=2, metadata={"bin": 2})["status"] == "updated"
    sorter.ask("first_pass", **letter, metadata={"bin": 0})
    assert sorter.look(letter["image"]).items() >= {"metadata": {"bin": 2}, "revision": 2}.items()
    sorter.ask("first_pass", piece_id="fed again", image=letter["image"], replaces=letter["piece_id"])
    assert sorter.look(letter["image"])["piece_id"] == "fed again"
    sorter.ask("update", piece_id="fed again", revision=1, closed=True)
    assert sorter.look(letter["image"])["status"] == "no_match"
    assert len(journey(system.store, "fed again").sightings) == 2


def test_twins_are_all_listed_with_their_metadata_and_none_is_sighted(system):
    first = system.stored_letter(metadata={"bin": 1})
    system.sorter.ask("first_pass", piece_id="twin", image=first["image"], metadata={"bin": 2})
    event = system.sorter.look(first["image"], top=1)
    fitting = {each["piece_id"]: each["metadata"] for each in event["candidates"] if each.get("fits")}
    assert (event["status"], fitting) == ("ambiguous", {first["piece_id"]: {"bin": 1}, "twin": {"bin": 2}})
    assert journey(system.store, "twin").sightings == []


def test_slow_work_is_done_in_its_own_lane_before_and_after_sealing(system):
    letter = system.stored_letter()
    before = total(system, "matcher", "mailprint_message_seconds_count", lane="slow")
    for _ in ("in the tail", "sealed"):
        for method in ("graph", "texture"):
            event = system.sorter.look(letter["image"], method=method)
            assert (event["status"], event["candidates"][0]["piece_id"]) == ("ranked", letter["piece_id"])
        eventually(lambda: (state := index_state(system.store)) and state.unsealed == 0)
    overdue, in_time = (system.sorter.look(letter["image"], deadline=now_ms() + ahead) for ahead in (-1, 600_000))
    assert (overdue["status"], overdue["late"], "late" in in_time) == ("match", True, False)
    eventually(lambda: total(system, "matcher", "mailprint_message_seconds_count", lane="slow") == before + 5)


def test_an_inquiry_is_answered_to_the_asker_alone_and_leaves_nothing(system):
    sorter, letter = system.sorter, system.stored_letter()
    event = sorter.look(letter["image"], lookup_id="inquiry", record=False, explain=True)
    assert letter["piece_id"] in recent.Explanation.from_bytes(event["explanation"]).evidence
    assert sorter.look(b"junk", lookup_id="inquiry", record=False)["reason"] == "bad_image"
    sorter.answers_to([system.stored_letter()])
    assert "inquiry" not in sorter.answered()
    assert journey(system.store, letter["piece_id"]).sightings == []


def test_no_reply_goes_into_one_of_our_own_queues(system):
    letter = system.new_letter()
    refused = total(system, "ingest", "mailprint_messages_total", status="rejected")
    system.sorter.send("first_pass", letter, reply_to=FIRST_PASSES)
    system.sorter.answers_to([letter])
    system.sorter.answers_to([system.stored_letter()])
    assert total(system, "ingest", "mailprint_messages_total", status="rejected") == refused


def test_no_reply_goes_into_a_subscription(system):
    def declare(link):
        link.call(link.channel.queue_declare, "tracker.stray", durable=True, arguments=DURABLE_QUEUE)

    system.sorter.on_link(declare)
    letter = system.new_letter()
    system.sorter.send("first_pass", letter, reply_to="tracker.stray")
    system.sorter.answers_to([letter])
    assert system.sorter.on_link(lambda link: link.get("tracker.stray")) is None


def test_headers_that_pika_cannot_read_do_not_cost_a_letter(system, monkeypatch):
    monkeypatch.setattr(pika.data, "_MAX_FIELD_NESTING_DEPTH", 100)  # so that it can write them
    letter, headers = system.new_letter(), reduce(lambda inner, _: {"a": inner}, range(50), {})
    system.sorter.send("first_pass", letter, headers=headers)
    assert system.sorter.answers_to([letter])[0]["status"] == "stored"


def test_direct_reply_to_works_through_both_lanes(system):
    letter, replies, pseudo_queue = system.stored_letter(), [], "amq.rabbitmq.reply-to"
    system.sorter.send(
        "update", {"piece_id": "odd reply", "revision": 1, "closed": True}, reply_to=f"{pseudo_queue}.nonsense"
    )
    with Link(system.given["amqp_url"], ca_file=system.settings.ca_file) as link:
        link.call(link.channel.basic_consume, pseudo_queue, lambda *delivery: replies.append(delivery), auto_ack=True)
        for method in ("fingerprint", "graph"):
            body = msgpack.packb({"lookup_id": f"direct {method}", "image": letter["image"], "method": method})
            link.publish(IMAGES, "lookup", body, persistent(reply_to=pseudo_queue, correlation_id=method))
        link.wait(lambda: len(replies) == 2, timeout=90)
    statuses = {properties.correlation_id: msgpack.unpackb(body)["status"] for *_, properties, body in replies}
    assert statuses == {"fingerprint": "match", "graph": "ranked"}
    assert system.sorter.answers_to([{"piece_id": "odd reply"}])[0]["status"] == "updated"


def test_a_full_subscriber_that_refuses_events_does_not_stop_sorting(system):
    def subscribe(link):
        full = {"x-max-length": 0, "x-overflow": "reject-publish"}
        link.call(link.channel.queue_declare, "full", exclusive=True, arguments=full)
        link.call(link.channel.queue_bind, "full", EVENTS, "piece.updated")

    system.sorter.on_link(subscribe)
    updates = [{"piece_id": f"update-{number}", "revision": 1, "closed": True} for number in range(100)]
    system.sorter.send("update", *updates)
    assert {event["status"] for event in system.sorter.answers_to(updates)} == {"updated"}
    eventually(lambda: total(system, "ingest", "mailprint_events_refused_total") == 100)
    system.sorter.on_link(lambda link: link.call(link.channel.queue_delete, "full"))


def test_an_operator_lists_shows_replays_and_purges_dead_letters(system, tmp_path):
    sorter, taken = system.sorter, system.stored_letter()
    sorter.on_link(lambda link: link.call(link.channel.queue_purge, DEAD_LETTERS))
    clash = system.new_letter() | {"piece_id": taken["piece_id"]}
    assert sorter.ask("first_pass", **clash)["reason"] == "conflict"
    assert sorter.ask("lookup", b"\xc1").items() >= {"reason": "bad_message", "lookup_id": None}.items()
    eventually(lambda: sorter.depth(DEAD_LETTERS)[0] == 2)

    listed = [json.loads(line) for line in system.command("dead-letters", "list", "--json").stdout.splitlines()]
    assert [(row["route"], row["reason"]) for row in listed] == [("first_pass", "conflict"), ("lookup", "bad_message")]
    system.command("dead-letters", "show", listed[0]["key"], "--body", tmp_path / "body")
    assert (tmp_path / "body").read_bytes() == msgpack.packb(clash)

    system.store.one(("DEL", keys.LETTER + taken["piece_id"]))
    assert system.command("dead-letters", "replay", taken["piece_id"]).returncode == 0
    eventually(lambda: journey(system.store, taken["piece_id"]))
    assert "--all" in system.command("dead-letters", "purge").stderr
    assert system.command("dead-letters", "purge", "--all").stdout.count("purged") == 1
    eventually(lambda: sorter.depth(DEAD_LETTERS)[0] == 0)


def test_a_forgotten_letter_stays_forgotten(system):
    sorter, letter = system.sorter, system.stored_letter(metadata={"name": "A=B"})
    sorter.look(letter["image"], lookup_id="before")
    for name in (letter["piece_id"], "bystander"):
        assert sorter.ask("first_pass", piece_id=name, image=b"junk")["status"] == "rejected"
    assert system.command("forget", "--where", "name=A=B").stdout == f"{letter['piece_id']}: forgotten\n"
    listed = system.command("dead-letters", "list").stdout
    assert (letter["piece_id"] in listed, "bystander" in listed) == (False, True)
    dead = sorter.depth(DEAD_LETTERS)
    assert "forgotten" in sorter.ask("first_pass", **letter)["detail"]
    for lookup_id in ("before", "after"):
        event = sorter.look(letter["image"], lookup_id=lookup_id)
        assert event["status"] == "no_match"
        assert letter["piece_id"] not in [each["piece_id"] for each in event["candidates"]]
    assert sorter.depth(DEAD_LETTERS) == dead


def test_logs_are_json_and_neither_they_nor_the_metrics_hold_a_secret(system):
    system.stored_letter(metadata={"address": "12 Mill Lane"})
    system.sorter.ask("update", piece_id="bad", revision=1, metadata=["12 Mill Lane"])
    eventually(lambda: total(system, "anchor", "mailprint_queue_consumers", queue=LOOKUPS))
    assert all(json.loads(line)["message"] for line in system.logs().splitlines())
    assert {get(service, path)[0] for service in system.services for path in ("/healthz", "/readyz")} == {200}
    output = system.logs() + "".join(get(service, "/metrics")[1] for service in system.services)
    passwords = [urlsplit(system.given[name].split(",")[0]).password for name in ("amqp_url", "redis_url")]
    assert not any(secret in output for secret in ("Mill Lane", *passwords))


@pytest.mark.soak
@pytest.mark.parametrize(
    ("command", "setting"), [(("dead-letters", "list"), "amqp_url"), (("forget", "a"), "redis_url")]
)
def test_a_certificate_that_is_not_trusted_or_names_another_host_is_refused(encrypted, command, setting):
    url = encrypted.given[setting]
    for change in ({"ca_file": ""}, {setting: url.replace("localhost", "127.0.0.1")}):
        result = encrypted.command(*command, **change)
        assert "CERTIFICATE_VERIFY_FAILED" in result.stderr
        assert urlsplit(url).password not in result.stderr
