import json
import re
import time
from base64 import encodebytes
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from mailprint.console.protocol import STALLED_AFTER_S
from mailprint.messages.requests import Update
from support.site import mailprint
from support.waiting import eventually


def test_a_repeat_in_either_form_is_answered_alike_and_counts_once(site, client, api):
    (first, second), operator, name = site.new_letter(), api(), client.new_id()
    for route, id_field, image in (("first_pass", "piece_id", first), ("lookup", "lookup_id", second)):
        fields = {id_field: name, "captured_at": "1700000000000"}
        as_json = operator.post(f"messages/{route}", json=fields | {"image": encodebytes(image).decode()})
        as_form = operator.post(f"messages/{route}", data=fields, files={"image": image})
        assert as_json.json() == as_form.json() and as_json.json()["captured_at"] == 1_700_000_000_000
    assert len(eventually(lambda: client.journey(name).sightings)) == 1


def test_messages_go_over_a_connection_to_the_broker_that_stays_open(api, management):
    def messages_on_the_busiest_channel():
        channels = management.get("/vhosts/site/channels").json()
        names = {
            each["name"]
            for each in management.get("/vhosts/site/connections").json()
            if each.get("client_properties", {}).get("connection_name") == "client console"
        }
        own = [each for each in channels if each.get("connection_details", {}).get("name") in names]
        return max((each.get("message_stats", {}).get("publish", 0) for each in own), default=0)

    operator = api()
    for revision in range(1, 101):
        operator.post(
            "messages/update", json={"piece_id": "kept-open", "revision": revision, "tray": "1"}
        ).raise_for_status()
    assert eventually(lambda: messages_on_the_busiest_channel() >= 10)


def test_a_client_may_ask_more_while_it_goes_through_answers(client, monkeypatch):
    monkeypatch.setattr("mailprint.client.requester._Pending.on_confirm", lambda *_: None)  # so nothing is sent again
    updates = [Update(piece_id=client.new_id(), revision=1, tray="1") for _ in range(20)]
    closed = [client.update(event.piece_id, closed=True).piece_id for event in client.ask_all(updates)]
    assert closed == [update.piece_id for update in updates]


@pytest.mark.soak
def test_a_sorters_connection_outlasts_a_pause(site, issue):
    headers = {"Authorization": f"Bearer {issue('sorter')['token']}"}
    with closing(HTTPConnection(urlsplit(site.endpoints.console_url).netloc)) as connection:
        for pause in (0, STALLED_AFTER_S + 5):
            time.sleep(pause)
            connection.request("POST", "/api/messages/update", '{"piece_id": "a", "revision": 1, "tray": ""}', headers)
            assert json.load(connection.getresponse())["status"] == "updated"


@pytest.mark.soak
def test_the_benchmark_times_each_way():
    shown = mailprint("bench", "--protocols", "--lookups", 10).stdout
    assert re.findall(r"^\s*(AMQP|HTTP, \w+) +[\d.]+ +[+-][\d.]+", shown, re.MULTILINE) == [
        "AMQP",
        "HTTP, JSON",
        "HTTP, form",
    ]
