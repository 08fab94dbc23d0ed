"""Faults that take longer, each on a system of its own."""

import io
import os
import secrets
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mailprint.broker import dead_letters, topology
from mailprint.broker.asking import open_link
from mailprint.client import Client, NoAnswer
from mailprint.console.health import survey
from mailprint.local.process import start_together
from mailprint.local.servers import rabbitmq_server, redis_server
from mailprint.messages.requests import FirstPass
from mailprint.runtime.clock import now_ms
from mailprint.store import keys
from mailprint.store.index import index_state
from support import clusters
from support.deployment import deployed, metric
from support.faults import POISON, Relay, frozen, with_fault, work_in_flight
from support.letters import image
from support.waiting import eventually

pytestmark = pytest.mark.soak
AS_PROCESS_1 = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child")
ROLES = ("anchor", "ingest", "matcher")


@pytest.fixture
def own_servers(tmp_path, epmd):
    broker = rabbitmq_server(tmp_path / "rabbitmq", secrets.token_hex(), epmd, node=f"own{secrets.token_hex(3)}")
    with (
        clusters.killed_afterwards([broker, redis_server(tmp_path / "redis", secrets.token_hex())]) as (_, store),
        deployed(tmp_path, amqp_url=broker.url, redis_url=store.url) as system,
    ):
        system.start(*ROLES)
        yield system, broker, store


def sealed(system):
    return eventually(lambda: (state := index_state(system.store)) and state.unsealed == 0 and state)


def test_nothing_is_lost_when_rabbitmq_is_killed(own_servers):
    system, broker, _ = own_servers
    with work_in_flight(system, 100):
        broker.kill()
        broker.start()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_nothing_is_lost_when_everything_stops_and_starts(own_servers, end):
    system, *servers = own_servers
    with work_in_flight(system, 100):
        for process in (*system.services, *servers):
            getattr(process, end)()
        start_together([*system.services, *servers])


def test_nothing_is_lost_under_a_broker_alarm(own_servers):
    system, broker, _ = own_servers
    workers = [system["ingest"], system["matcher"]]
    with work_in_flight(system, 100):
        for worker in workers:
            worker.stop()
        clusters.rabbitmqctl(broker, "set_vm_memory_high_watermark", "absolute", "1")
        for worker in workers:
            worker.launch()
        time.sleep(40)  # past every timeout and heartbeat
        assert all(worker.running for worker in system.services)
        assert not system["matcher"].ready
        clusters.rabbitmqctl(broker, "set_vm_memory_high_watermark", "0.6")


def test_nothing_is_lost_when_connections_hang_rather_than_close(empty, shared_rabbitmq):
    relays = {"amqp_url": Relay(shared_rabbitmq.port), "redis_url": Relay(empty.redis.port)}
    through = {
        name: empty.given[name].replace(f":{server.port}/", f":{relays[name].port}/")
        for name, server in (("amqp_url", shared_rabbitmq), ("redis_url", empty.redis))
    }
    start_together([empty.service(role, **through) for role in ROLES])
    for relay in relays.values():
        with work_in_flight(empty, 60):
            relay.hang()
    assert all(metric(empty["ingest"], "mailprint_outages_total", server=name) for name in ("rabbitmq", "redis"))
    for relay in relays.values():
        relay.close()


def test_any_number_of_outages_sends_nothing_to_the_dead_letters(empty):
    """Thirty deliveries of the same message: more than our own limit, and more than the broker's default."""
    failing = with_fault(
        "mailprint.store.letters",
        "put",
        "args[1] == 'patient' and (tries := globals().get('tries', 0)) < 30",
        "globals()['tries'] = tries + 1; from mailprint.store.connection import StoreDown; raise StoreDown('down')",
    )
    ingest = empty.service("ingest", failing)
    ingest.start()
    assert empty.sorter.ask("first_pass", piece_id="patient", image=image(0))["status"] == "stored"
    assert metric(ingest, "mailprint_outages_total", server="redis") == 30
    assert empty.sorter.depth(topology.DEAD_LETTERS)[0] == 0


def test_a_message_that_takes_longer_than_the_heartbeats_is_answered_once(empty):
    slow = with_fault("mailprint.ingest.service", "decode_image", fault="time.sleep(8)")
    ingest = empty.service("ingest", slow, amqp_url=empty.given["amqp_url"] + "?heartbeat=1")
    ingest.start()
    empty.stored_letter()
    assert metric(ingest, "mailprint_outages_total") == 0


@pytest.mark.parametrize("wrapper", [(), AS_PROCESS_1], ids=["as a child", "as process 1"])
def test_a_message_that_hangs_its_worker_ends_it_like_a_crash(empty, wrapper):
    impatient = "import mailprint.worker.vigil as vigil; vigil.HUNG_AFTER_S = 2"
    hanging = with_fault(
        "mailprint.ingest.service", "decode_image", f"args[0] == {POISON}", "time.sleep(600)", impatient
    )
    ingest = empty.service("ingest", (*wrapper, *hanging))
    empty.sorter.send("first_pass", {"piece_id": "poison", "image": POISON})
    for _ in range(3):
        ingest.launch()
        eventually(lambda: not ingest.running)
    ingest.start()
    assert "hung" in empty.sorter.answers_to([{"piece_id": "poison"}])[0]["detail"]


def test_a_standby_takes_over_from_an_anchor_service_killed_in_a_renewal(empty):
    leader = empty.service("anchor", with_fault("mailprint.store.index", "publish", "args[1].segments"))
    leader.start()
    eventually(lambda: metric(leader, "mailprint_anchor_leader"))
    empty.start(*ROLES)
    with work_in_flight(empty):
        eventually(lambda: not leader.running)
    state = sealed(empty)
    assert state.letters == 31
    eventually(lambda: sum(map(len, empty.store.scan(keys.CHUNK))) == state.segments)


def test_a_running_system_rebuilds_a_lost_index_and_meanwhile_says_nothing_wrong(empty):
    empty.start(*ROLES)
    with work_in_flight(empty, 60):
        empty.store.one(("DEL", keys.LOG, keys.MANIFEST))
    assert sealed(empty).letters == 61
    assert empty.command("anchor", "--rebuild").returncode == 0
    eventually(lambda: empty["anchor"].log.read_text().count("from the records") == 2)


def slow_lane_of(matcher):
    children = "".join(task.read_text() for task in Path(f"/proc/{matcher.pid}/task").glob("*/children"))
    return children.split()


def test_the_slow_lane_is_started_again_and_dies_with_its_matcher(empty):
    _, matcher = empty.start("ingest", "matcher")
    letter = empty.stored_letter()
    os.kill(int(eventually(lambda: slow_lane_of(matcher))[0]), 9)
    assert empty.sorter.look(letter["image"], method="graph")["status"] == "ranked"
    os.kill(matcher.pid, 9)
    eventually(lambda: empty.sorter.depth(topology.SLOW_LOOKUPS)[1] == 0)


def test_a_frozen_slow_lane_is_a_fault_and_is_replaced(empty):
    matcher, *_ = empty.start("matcher", "ingest", "anchor")
    lookup = {"lookup_id": "last", "image": empty.stored_letter()["image"], "method": "graph"}
    assert empty.sorter.look(lookup["image"], method="graph")["status"] == "ranked"
    with frozen(int(slow_lane_of(matcher)[0])):
        empty.sorter.send("lookup", *(lookup | {"lookup_id": str(number)} for number in range(10)), lookup)
        eventually(lambda: "No slow lane" in repr(survey(empty.settings, empty.store).problems))
        assert empty.sorter.answers_to([lookup])[0]["status"] == "ranked"


def test_without_an_anchor_service_the_log_is_sealed_all_the_same(empty):
    ingest, _ = empty.start("ingest", "matcher")
    letter = empty.stored_letter()
    eventually(lambda: index_state(empty.store).letters == 1 == empty.store.one(("XLEN", keys.LOG)), timeout=120)
    assert empty.sorter.look(letter["image"])["status"] == "match"
    (anchor,) = empty.start("anchor")
    eventually(lambda: metric(anchor, "mailprint_anchor_leader"))
    deputy = Path(f"/proc/{ingest.pid}/task")
    eventually(lambda: not "".join(task.read_text() for task in deputy.glob("*/children")))


def test_full_work_queues_make_senders_wait_and_lose_nothing(tmp_path, epmd, redis_url):
    name = f"small{secrets.token_hex(3)}"
    broker = rabbitmq_server(tmp_path / "rabbitmq", secrets.token_hex(), epmd, node=name, queue_bytes=2**20)
    with clusters.killed_afterwards([broker]), deployed(tmp_path, amqp_url=broker.url, redis_url=redis_url) as system:
        letters = [FirstPass(piece_id=str(number), image=image(number)) for number in range(60)]
        with Client(broker.url, timeout=3) as client:
            with pytest.raises(NoAnswer):
                list(client.ask_all(letters, window=1 + len(letters)))
            with pytest.raises(NoAnswer, match="queue is full"):
                client.ask(letters[0])
        matcher, _ = system.start("matcher", "ingest")
        with Client(broker.url, timeout=120) as client:
            assert {event.status for event in client.ask_all(letters)} == {"stored"}
            with frozen(int(eventually(lambda: slow_lane_of(matcher))[0])):
                overdue = [{"lookup_id": f"slow-{each}", "image": image(0), "method": "graph"} for each in range(60)]
                for lookup in overdue:
                    system.sorter.send("lookup", lookup)
                assert client.lookup(image(1)).piece_id == "1"
            assert {event["status"] for event in system.sorter.answers_to(overdue)} == {"ranked"}


def test_a_backlog_of_first_passes_is_ingest_behind_and_a_busy_system_that_keeps_up_is_not(empty):
    sorter, delayed = empty.sorter, with_fault("mailprint.ingest.service", "decode_image", fault="time.sleep(0.03)")
    start_together([empty.service("matcher"), empty.service("ingest", delayed), empty.service("ingest", delayed)])
    reasons, earlier, started = [], [], []
    for round_ in range(40):  # more at a time than the two prefetch, and the next before the last is done
        burst = [{"piece_id": f"busy-{round_}-{number}", "image": image(0)} for number in range(8)]
        started.append(time.monotonic())
        sorter.send("first_pass", *burst)
        reason = sorter.look(image(1))["reason"]
        sorter.answers_to(earlier)
        earlier = burst
        if round_ > 3 and time.monotonic() - started[-3] < 0.9:  # else this machine is not keeping up
            reasons.append(reason)
    assert set(reasons) == {"unknown"}

    last = {"piece_id": "last", "image": image(2)}
    sorter.send("first_pass", *({"piece_id": f"backlog-{number}", "image": image(0)} for number in range(200)), last)
    time.sleep(1)
    reasons = []
    while (event := sorter.look(last["image"]))["status"] != "match":
        reasons.append(event["reason"])
    assert set(reasons) == {"ingest_behind"}


def test_after_an_outage_overdue_lookups_yield_to_a_live_one(empty):
    empty.start("ingest")
    letter = empty.stored_letter()
    overdue = [{"lookup_id": str(number), "image": letter["image"], "deadline": now_ms()} for number in range(600)]
    live = {"lookup_id": "live", "image": letter["image"], "deadline": now_ms() + 600_000}
    empty.sorter.send("lookup", *overdue, live)
    empty.start("matcher")
    assert {(event["status"], event["late"]) for event in empty.sorter.answers_to(overdue)} == {("match", True)}
    order = [event["lookup_id"] for event in empty.sorter.events if "lookup_id" in event]
    assert order.index("live") < len(overdue) / 2


def test_dead_letters_expire_with_the_retention(single_servers):
    with single_servers(retention="3s") as system:
        system.start("ingest")
        system.sorter.ask("update", b"junk")
        for waiting in (1, 0):
            eventually(lambda waiting=waiting: system.sorter.depth(topology.DEAD_LETTERS)[0] == waiting)


def test_reading_dead_letters_lets_none_outlive_the_retention(single_servers):
    with single_servers(retention="10s") as system:
        system.start("ingest")
        for name, pause in (("older", 6), ("younger", 0)):
            system.sorter.ask("first_pass", piece_id=name, image=b"junk")
            time.sleep(pause)
        with dead_letters.reading(partial(open_link, system.settings)) as (_, letters):
            assert next(letters).id == "older"
        time.sleep(5)
        assert system.sorter.depth(topology.DEAD_LETTERS)[0] == 1


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def test_the_heaviest_input_is_answered_under_a_cap_on_memory_while_other_lookups_go_on(empty):
    rng = np.random.default_rng(0)
    specks = np.ones((900, 1800), bool)
    for y, x in rng.integers(0, (897, 1797), (10_000, 2)):
        specks[y : y + 3, x : x + 3] = False
    heavy = {"noise": png(rng.random((7000, 7000), np.float32) < 0.5), "specks": png(specks)}
    heavy["ribbon"] = png(np.tile([False] * 3 + [True] * 3, (3, 5000)))
    past_limits = {"pixels": png(np.ones((20_000, 20_000), bool)), "bytes": bytes(15 * 2**20)}
    past_limits["side"] = png(np.ones((3, 1_000_000), bool))
    capped = ("sh", "-c", f'ulimit -d {1500 * 1024} && exec "$0" -m mailprint.cli "$1"', sys.executable)
    start_together([empty.service(role, capped) for role in ("ingest", "matcher")])
    sorter, letter = empty.sorter, empty.stored_letter()

    for name, content in past_limits.items():
        assert sorter.ask("first_pass", piece_id=name, image=content)["reason"] == "too_large"
        assert sorter.look(content)["reason"] == "too_large"
    for name, content in heavy.items():
        assert sorter.ask("first_pass", piece_id=name, image=content).get("reason") in (None, "too_little_ink")
    lookups = [
        {"lookup_id": f"{name} {method}", "image": content, "method": method}
        for name, content in heavy.items()
        for method in ("fingerprint", "graph", "texture")
    ]
    sorter.send("lookup", *lookups)
    assert sorter.look(letter["image"])["status"] == "match"
    assert "noise texture" not in sorter.answered()
    assert "rejected" not in {event["status"] for event in sorter.answers_to(lookups)}
    assert all(service.running for service in empty.services)
