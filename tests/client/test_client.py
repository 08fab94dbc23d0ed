import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import msgpack
import pytest
from pika import BasicProperties

from mailprint.broker import topology
from mailprint.broker.link import Link
from mailprint.client import Client, NoAnswer, Refused, requester
from mailprint.messages.events import PieceUpdated
from mailprint.messages.requests import Update
from mailprint.runtime.errors import UserError
from support.waiting import eventually

UPDATED = PieceUpdated(event_id="e", piece_id="a", revision=1)


def take(link):
    link.wait(lambda: link.inbox, timeout=60)
    delivery = link.inbox.popleft()
    link.ack(delivery)
    return delivery


def answer(link, delivery):
    properties = BasicProperties(correlation_id=delivery.properties.correlation_id)
    link.publish("", delivery.properties.reply_to, UPDATED.to_bytes(), properties)
    link.wait(lambda: not link.unconfirmed)


def drop_connections(management, vhost):
    def clients():
        connections = management.get(f"/vhosts/{vhost}/connections").json()
        return [
            each for each in connections if "client" in each.get("client_properties", {}).get("connection_name", "")
        ]

    for connection in eventually(clients):
        management.delete(f"/connections/{quote(connection['name'])}").raise_for_status()


@pytest.fixture
def service(amqp_url):
    """The test plays the ingest service by hand."""
    with Link(amqp_url) as link:
        topology.declare(link)
        link.consume(topology.UPDATES, 10)
        yield link


@pytest.fixture
def start_update(amqp_url):
    with Client(amqp_url) as client, ThreadPoolExecutor(1) as pool:
        yield lambda: pool.submit(client.update, "a", 1, closed=True)


def test_a_letter_is_stored_redirected_found_and_followed(site, client):
    first, second = site.new_letter()
    piece_id = client.store(first, piece_id="a/b?#% ü\n", metadata={"bin": 1}).piece_id
    client.update(piece_id, 1, metadata={"bin": 2})
    times = ["2030-01-01T10:00:00Z", "2030-01-01T09:00:00Z"]
    later, earlier = (client.lookup(second, captured_at=time) for time in times)
    assert (later.status, later.piece_id, later.metadata) == ("match", piece_id, {"bin": 2})
    assert [each.event_id for each in client.journey(piece_id).sightings] == [earlier.event_id, later.event_id]
    assert client.journey(piece_id.strip()) is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"image": b"not an image"}, "bad_image"),
        ({"image": bytes(17 * 2**20)}, "too_large"),
        ({"image": b"", "dpi": -1}, "bad_message"),
    ],
)
def test_a_refusal_is_raised_with_its_reason(client, fields, reason):
    with pytest.raises(Refused) as refusal:
        client.lookup(**fields)
    assert refusal.value.reason == reason


def test_answers_come_in_the_order_of_the_requests(client):
    requests = [Update(piece_id=client.new_id(), revision=1, closed=True) for _ in range(20)]
    assert [each.piece_id for each in client.ask_all(requests, window=7)] == [each.piece_id for each in requests]


def test_a_wrong_console_address_is_an_error_and_not_an_unknown_letter(site):
    wrong = site.endpoints.console_url.replace("/#", "/elsewhere/#")
    with pytest.raises(UserError, match="404"):
        Client(site.endpoints.amqp_url, console_url=wrong).journey("a")


def test_ids_differ_between_clients_and_fit_the_limit():
    clients = [Client("amqp://unused", machine="m" * 128) for _ in range(50)]
    ids = {client.new_id() for client in clients for _ in range(20)}
    assert len(ids) == 1000
    assert max(map(len, ids)) <= 128


def test_importing_the_client_loads_no_image_library():
    script = "import sys, mailprint.client; print(sorted({'cv2', 'numpy', 'numba', 'PIL'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_request_is_sent_again_after_a_lost_connection(service, start_update, management, vhost):
    updated = start_update()
    first = take(service)
    drop_connections(management, vhost)
    again = take(service)
    assert again.body == first.body
    assert again.properties.reply_to != first.properties.reply_to
    answer(service, again)
    assert updated.result() == UPDATED


def test_a_confirmed_request_that_gets_no_answer_is_sent_again(service, start_update, monkeypatch):
    monkeypatch.setattr(requester, "FIRST_RESEND_S", 0.1)
    updated = start_update()
    assert take(service).properties.delivery_mode == 2
    answer(service, take(service))
    assert updated.result() == UPDATED


def test_a_timeout_names_its_cause_and_keeps_the_request(service, amqp_url):
    service.call(service.channel.queue_unbind, topology.UPDATES, topology.IMAGES, "update")
    with Client(amqp_url, timeout=1) as client, pytest.raises(NoAnswer, match="no queue takes it") as timeout:
        client.update("a", 1, closed=True)
    assert timeout.value.request == Update(piece_id="a", revision=1, closed=True, machine=client.machine)


def test_a_broker_that_hangs_is_given_no_more_than_the_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NoAnswer, match=r"RabbitMQ.*in 0\.2 s"):
        Client(f"amqp://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).update("a", 1, closed=True)


def test_a_wrong_password_is_reported_without_retrying_or_quoting_it(amqp_url):
    with pytest.raises(UserError, match="ACCESS_REFUSED") as error:
        Client(amqp_url.replace(urlsplit(amqp_url).password, "mistyped")).update("a", 1, closed=True)
    assert not isinstance(error.value, NoAnswer)
    assert "mistyped" not in str(error.value)


def test_a_durable_subscription_repeats_what_was_not_handled_and_outlasts_its_connection(
    service, amqp_url, management, vhost
):
    service.call(service.channel.queue_declare, "tracker.t", durable=True, arguments=topology.DURABLE_QUEUE)

    def publish(*bodies):
        for body in bodies:
            service.publish("", "tracker.t", body, BasicProperties())
        service.wait(lambda: not service.unconfirmed)

    publish(msgpack.packb("no event"), UPDATED.to_bytes())
    with Client(amqp_url).subscribe(name="t") as events:
        assert next(iter(events)) == UPDATED  # and then the tracker crashes
    with Client(amqp_url).subscribe(name="t") as events:
        stream = iter(events)
        assert next(stream) == UPDATED
        drop_connections(management, vhost)
        publish(UPDATED.model_copy(update={"event_id": "later"}).to_bytes())
        assert any(event.event_id == "later" for event in stream)


@pytest.mark.parametrize(
    ("patterns", "name", "complaint"),
    [([], "missing", "no subscription is named"), (["lookup.matched"], None, "no event matches")],
)
def test_a_subscription_that_would_stay_silent_is_refused(client, patterns, name, complaint):
    with pytest.raises(UserError, match=complaint):
        client.subscribe(*patterns, name=name)
