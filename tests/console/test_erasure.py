import msgpack
import pytest

from mailprint.broker.link import BrokerDown
from mailprint.client import Refused
from mailprint.console import erasure
from mailprint.messages.requests import Correction
from mailprint.runtime.settings import load_settings
from mailprint.store import keys
from mailprint.store.connection import Store
from support.waiting import eventually


@pytest.fixture
def settings(site):
    return load_settings(amqp_url=site.endpoints.amqp_url, redis_url=site.endpoints.redis_url)


def fed_twice(site, client, job):
    image = site.new_letter()[0]
    first = client.store(image, metadata={"job": job}).piece_id
    second = client.store(image, replaces=first).piece_id
    eventually(lambda: [letter.piece_id for letter in client.find({"job": job})] == [second])
    return first, second


def test_forget_removes_every_refused_message_that_names_the_letter(site, client, api):
    client.store(site.new_letter()[0], piece_id="4711")
    for piece_id in ("4711", 4711, "another"):
        correction = {"correction_id": f"refused {piece_id!r}", "corrects": "no lookup", "piece_id": piece_id}
        assert client.send(Correction, msgpack.packb(correction)).status == "rejected"
    with pytest.raises(Refused):
        client.store(b"no image", piece_id="refused feed", replaces="4711")

    def kept():
        return [each["id"] for each in api.get("api/dead-letters").json() if (each["id"] or "").startswith("refused ")]

    eventually(lambda: len(kept()) == 4)
    site.run("forget", "4711")
    assert kept() == ["refused 'another'"]
    site.run("dead-letters", "purge", "refused 'another'")


@pytest.mark.parametrize(("expired", "named"), [((), 0), ((0,), 0), ((0,), 1), ((0, 1), 0), ((0, 1), 1)])
def test_forget_reaches_every_feed_when_run_again_after_a_broker_failure(
    site, client, settings, monkeypatch, expired, named
):
    store, job = Store(settings), f"interrupted {expired} {named}"
    feeds = fed_twice(site, client, job)
    store.run(*(("DEL", keys.LETTER + feeds[number]) for number in expired))
    announced, announce = set(), erasure.announce

    def fail(*_):
        raise BrokerDown("it has gone")

    def note_and_announce(link, events):
        events = list(events)
        announced.update(event.piece_id for event in events)
        announce(link, events)

    monkeypatch.setattr(erasure, "announce", fail)
    with pytest.raises(BrokerDown):
        erasure.erase_letters(settings, store, [feeds[named]])
    monkeypatch.setattr(erasure, "announce", note_and_announce)
    erasure.erase_letters(settings, store, [feeds[named]])
    assert announced == set(feeds)
    eventually(lambda: not list(client.find({"job": job})))
    assert not list(store.scan(keys.ERASING))
