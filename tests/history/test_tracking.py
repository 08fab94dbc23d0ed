"""A day's tracking, through the client, HTTP and the command line."""

import base64
import csv
import hmac
import io
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import httpx
import pytest

from mailprint.client import Client, Refused
from mailprint.messages.requests import FirstPass
from mailprint.runtime.clock import now_ms
from support.waiting import eventually


@pytest.fixture
def api(site):
    address, token = site.endpoints.console_url.split("/#token=")
    with httpx.Client(base_url=f"{address}/api", headers={"Authorization": f"Bearer {token}"}, timeout=60) as client:
        yield client


def kinds(client, piece_id):
    return [step.kind for step in client.journey(piece_id).steps or []]


def test_a_refed_letter_is_one_letter_until_it_is_separated(site, client):
    first, second = site.new_letter()
    jammed = client.store(first, metadata={"job": "J8", "bin": 1}).piece_id
    earlier = client.lookup(second).lookup_id
    again = client.store(first, metadata={"bin": 2}, replaces=jammed).piece_id
    assert client.update(jammed, changes={"postcode": "01067"}).known
    later = client.lookup(second)
    assert (later.piece_id, later.metadata) == (again, {"job": "J8", "bin": 2, "postcode": "01067"})
    assert [each.lookup_id for each in client.journey(jammed).sightings] == [earlier, later.lookup_id]
    site.run("close", jammed)
    assert client.lookup(second).why == "closed"
    eventually(lambda: kinds(client, again) == ["fed", "sighted", "fed", "changed", "sighted", "delivered", "returned"])
    assert "seen after delivery" in site.run("journey", again).stdout

    site.run("update", again, "--separate")
    assert (client.lookup(second).piece_id, client.journey(again).metadata) == (again, {"bin": 2})
    site.run("update", jammed, "--reopen")
    assert client.lookup(second).status == "ambiguous"


def test_an_update_with_nothing_to_apply_is_refused(api):
    reply = api.post("/messages/update", json={"piece_id": "any", "revision": 1.0, "close": True})
    assert (reply.status_code, reply.json()["reason"]) == (422, "bad_message")
    assert "nothing to apply" in reply.json()["detail"]


def test_a_person_assigns_a_lookup_and_retracts_it(site, client):
    first, second = site.new_letter()
    one, other = (client.store(first, tray=tray).piece_id for tray in ("left", "right"))
    by_tray = client.lookup(second, tray="right")
    assert (by_tray.piece_id, by_tray.decided_by) == (other, "tray")
    doubt = client.lookup(second, tray="elsewhere")
    eventually(lambda: doubt.lookup_id in site.run("resolve").stdout)
    assigned = client.correct(doubt.lookup_id, one, by="desk-1", correction_id="first")
    assert [(each.lookup_id, each.corrected_by) for each in client.journey(one).sightings] == [
        (doubt.lookup_id, "desk-1")
    ]
    assert f"not {one}" in site.run("resolve", doubt.lookup_id, "--none").stdout
    assert client.correct(doubt.lookup_id, one, by="desk-1", correction_id="first") == assigned
    client.correct(by_tray.lookup_id, one)
    assert [[each.lookup_id for each in client.journey(name).sightings] for name in (one, other)] == [
        [by_tray.lookup_id],
        [],
    ]
    assert client.lookup(second, lookup_id=by_tray.lookup_id).piece_id == other
    with pytest.raises(Refused, match="no answer to this lookup"):
        client.correct("never made", one)


def test_a_tray_settles_twins_that_are_too_many_to_list(site, client):
    (first, second), name = site.new_letter(), client.new_id()
    twins = [FirstPass(piece_id=f"{name}-{number}", image=first, tray=f"{name}-{number // 2}") for number in range(121)]
    assert {event.status for event in client.ask_all(twins)} == {"stored"}
    assert client.lookup(second, tray=f"{name}-60").piece_id == f"{name}-120"
    unsettled = client.lookup(second, tray=f"{name}-7")
    assert (unsettled.status, unsettled.more_fit) == ("ambiguous", True)
    client.update(f"{name}-14", tray="moved")
    assert client.lookup(second, tray=f"{name}-7").piece_id == f"{name}-15"


def test_every_interface_finds_and_totals_the_same_letters(site, client, api):
    job, since, (first, second) = f"=job {secrets.token_hex(4)}", now_ms(), site.new_letter()
    seen = client.store(first, metadata={"job": job}).piece_id
    late = client.store(site.new_letter()[0], metadata={"job": job}).piece_id
    client.lookup(second)
    with client.subscribe("journey.overdue") as events:
        client.update(late, due=now_ms() + 300)
        assert next(event for event in events if event.piece_id == late).status == "overdue"
    eventually(lambda: kinds(client, late) == ["fed", "changed", "overdue"])

    assert [(each.piece_id, each.state) for each in client.find({"job": job})] == [(late, "overdue"), (seen, "seen")]
    found = api.get("/letters", params={"where": f"job:{job}", "state": "unseen"}).json()
    assert ([each["piece_id"] for each in found["letters"]], found["next"]) == ([late], None)
    assert json.loads(site.run("find", f"job={job}", "--state", "seen", "--json").stdout)["piece_id"] == seen
    (totals,) = (each for each in client.report(since, by="job").groups if each.group == job)
    assert (totals.stored, totals.seen_again, totals.overdue, totals.identified) == (2, 1, 1, 1)
    by_http = api.get("/report", params={"since": since, "by": "job", "format": "csv"}).content.decode("utf-8-sig")
    for text in (by_http, site.run("report", "--since", since, "--by", "job", "--csv").stdout):
        assert [row["stored"] for row in csv.DictReader(io.StringIO(text)) if row["group"] == f"'{job}"] == ["2"]
    assert job in site.run("report", "--by", "job").stdout

    with client.subscribe("journey.forgotten") as events, Client(site.endpoints.amqp_url) as by_amqp:
        site.run("forget", "--where", f"job={job}")
        assert {event.piece_id for event in islice(events, 2)} == {seen, late}
        assert by_amqp.journey(seen) is None
    eventually(lambda: not list(client.find({"job": job})))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_webhook_gets_each_event_signed_in_order_until_it_accepts_it(site, client):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.statuses = [], [503, 307]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/hook"
        secret = site.run("subscriptions", "create", "hooked", "piece.updated", "--webhook", url).stdout.split()[-1]
        events = [client.update(client.new_id(), changes={"bin": number}) for number in range(2)]
        eventually(lambda: len(server.posts) == 4)
        site.run("subscriptions", "delete", "hooked", "--discard")
        server.shutdown()
    assert [json.loads(body)["id"] for *_, body in server.posts] == [events[0].event_id] * 3 + [events[1].event_id]
    for path, headers, body in server.posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        assert (path, headers["webhook-signature"]) == ("/hook", f"v1,{base64.b64encode(signature).decode()}")
