import re
from base64 import b64encode

import pytest
import redis
from pika import BasicProperties

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown, Link
from mailprint.client import Client, Refused
from mailprint.messages.events import parse_event
from mailprint.messages.requests import Lookup
from support.waiting import eventually


def test_a_token_tells_its_name_and_role(api, issue):
    assert api().get("me").json() == {"name": "operator", "role": "operator"}
    for role in ("sorter", "desk"):
        issued = issue(role)
        assert api(issued["token"]).get("me").json() == {"name": issued["name"], "role": role}
        assert api(issued["token"][:-1]).get("me").status_code == 401


def test_a_sorters_token_opens_no_route_but_sending(api, issue):
    sorter, opened = api(issue("sorter")["token"]), set()
    for path, operations in sorter.get(sorter.base_url.join("/openapi.json")).json()["paths"].items():
        url = sorter.base_url.join(re.sub(r"\{.*\}", "a", path))
        opened |= {(method, path) for method in operations if sorter.request(method, url).status_code != 403}
    assert opened == {("get", "/api/me"), ("post", "/api/messages/{route}")}


def test_over_http_a_sorter_speaks_only_for_itself(site, api, issue):
    issued, (first, second) = issue("sorter"), site.new_letter()
    sorter, name = api(issued["token"]), issued["name"]
    stored = sorter.post("messages/first_pass", data={"piece_id": name}, files={"image": first}).json()
    assert (stored["status"], stored["machine"]) == ("stored", name)
    lookup = {"lookup_id": name, "image": b64encode(second).decode()}
    assert sorter.post("messages/lookup", json=lookup | {"machine": "another"}).status_code == 403
    assert sorter.post("messages/lookup", json=lookup | {"machine": name}).json()["piece_id"] == name
    assert sorter.post("messages/correction", json={"correction_id": name, "corrects": name}).status_code == 403


def test_over_amqp_a_sorter_speaks_only_for_itself(site, issue):
    issued, (first, second) = issue("sorter"), site.new_letter()
    with Client(issued["amqp_url"]) as sorter:
        assert sorter.store(first).machine == issued["name"]
        for method in ("fingerprint", "graph"):
            with pytest.raises(Refused, match="speaks only for"):
                sorter.lookup(second, method=method, machine="another")
        answer = sorter.lookup(second)
        with pytest.raises(Refused, match="a sorter may not send a correction"):
            sorter.correct(answer.lookup_id, None)
        with pytest.raises(BrokerDown, match="ACCESS_REFUSED"):
            list(sorter.find())


@pytest.mark.parametrize("method", ["fingerprint", "graph"])
def test_no_property_changes_who_sent_a_message_in_either_lane(site, issue, method):
    own, other = issue("sorter"), issue("desk")
    lookup = Lookup(lookup_id=own["name"], image=site.new_letter()[1], method=method)
    with Link(own["amqp_url"]) as link:
        replies = link.call(link.channel.queue_declare, "", exclusive=True).queue
        link.consume(replies, 0)
        properties = BasicProperties(reply_to=replies, app_id=other["exchange"], headers={"CC": ["correction"]})
        link.publish(own["exchange"], "lookup", lookup.to_bytes(), properties)
        link.wait(lambda: len(link.inbox) == 2, timeout=60)
        events = {
            event.routing_key.partition(".")[0]: event for event in (parse_event(each.body) for each in link.inbox)
        }
    assert events["lookup"].machine == own["name"] and events["lookup"].status != "rejected"
    assert events["journey"].detail == "a sorter may not send a correction"


def test_a_desk_searches_and_corrects_in_its_own_name_and_neither_erases_nor_manages(site, client, api, issue):
    issued, (first, second) = issue("desk"), site.new_letter()
    desk, name = api(issued["token"]), issued["name"]
    piece_id, lookup_id = client.store(first, metadata={"desk": name}).piece_id, client.lookup(second).lookup_id
    assert eventually(lambda: desk.get("letters", params={"where": f"desk:{name}"}).json()["letters"])
    assert desk.post("messages/correction", json={"correction_id": name, "corrects": lookup_id}).json()["by"] == name
    with Client(issued["amqp_url"]) as over_amqp:
        assert [letter.piece_id for letter in over_amqp.find({"desk": name})] == [piece_id]
        assert over_amqp.correct(lookup_id, piece_id).by == name
        with pytest.raises(Refused, match="speaks only for"):
            over_amqp.correct(lookup_id, None, by="another")
    refused = [desk.delete(f"letters/{piece_id}"), desk.get("credentials"), desk.delete(f"credentials/{name}")]
    assert [response.status_code for response in refused] == [403] * 3


@pytest.mark.parametrize("role", ["sorter", "desk"])
def test_the_broker_keeps_a_credential_to_its_own_exchange_and_replies(issue, role):
    own, other = issue(role), issue("sorter")

    def refusal(act):
        with Link(own["amqp_url"]) as link, pytest.raises(BrokerDown) as refused:
            act(link)
            link.wait(lambda: not link.unconfirmed)
        return refused.value.code

    for exchange in (topology.IMAGES, topology.EVENTS, other["exchange"], ""):
        assert refusal(lambda link, to=exchange: link.publish(to, "lookup", b"", BasicProperties())) == 403
    for queue in (*topology.QUEUES, topology.HISTORY):
        assert refusal(lambda link, queue=queue: link.consume(queue, 1)) == 403
    with pytest.raises(BrokerDown, match="ACCESS_REFUSED"):
        Client(own["amqp_url"]).subscribe()
    with Link(other["amqp_url"]) as neighbour:
        replies = neighbour.call(neighbour.channel.queue_declare, "", exclusive=True).queue
        assert refusal(lambda link: link.consume(replies, 1)) == 405


def test_revoking_ends_both_protocols_and_open_connections(api, issue):
    issued = issue("sorter")
    with Link(issued["amqp_url"]) as link:
        assert api(issued["token"]).get("me").is_success
        assert api().delete(f"credentials/{issued['name']}").status_code == 204
        with pytest.raises(BrokerDown, match="is deleted"):
            link.wait(lambda: False, timeout=60)
    with pytest.raises(BrokerDown, match="ACCESS_REFUSED"):
        Link(issued["amqp_url"])
    assert api(issued["token"]).get("me").status_code == 401
    assert api().delete(f"credentials/{issued['name']}").status_code == 404


def test_no_secret_is_kept(site, api, issue, management):
    issued = issue("sorter")
    listed = api().get("credentials")
    assert {key: issued[key] for key in ("name", "role", "created_at", "amqp")} in listed.json()
    with redis.Redis.from_url(site.endpoints.redis_url) as store:
        kept = repr(store.hgetall("mp:credentials")) + management.get(f"/users/{issued['exchange']}").text + listed.text
    assert "password_hash" in kept and issued["token"].rpartition(".")[2] not in kept


def test_a_name_is_checked_and_used_once(api, issue):
    issued = issue("sorter")
    assert api().post("credentials", json={"name": issued["name"], "role": "desk"}).status_code == 409
    assert api(issued["token"]).get("me").json()["role"] == "sorter"
    for name in ("", "a b", "a/b", "a\n", "..", "ü", "a" * 65, "operator"):
        assert api().post("credentials", json={"name": name}).status_code == 422
