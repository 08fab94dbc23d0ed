"""Faults that take longer, each on a system of its own."""

import io
import os
import secrets
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mailprint.broker import topology
from mailprint.local.servers import rabbitmq_server, redis_server
from mailprint.runtime.clock import now_ms
from mailprint.store import keys
from mailprint.store.index import index_state
from support import clusters
from support.deployment import deployed, metric, start_together
from support.faults import POISON, Relay, with_fault, work_in_flight
from support.letters import image
from support.waiting import eventually

pytestmark = pytest.mark.soak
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


def test_a_message_that_hangs_its_worker_ends_it_like_a_crash(empty):
    hang = "import signal; assert signal.alarm(1); time.sleep(600)"  # brings the worker's own alarm forward
    ingest = empty.service(
        "ingest", with_fault("mailprint.ingest.service", "decode_image", f"args[0] == {POISON}", hang)
    )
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
    past_limits = {"pixels": png(np.ones((20_000, 20_000), bool)), "bytes": bytes(15 * 2**20)}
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
