"""The history starts late and has outages, and sorting goes on."""

from mailprint.client import Client
from support.waiting import eventually


def test_it_takes_in_what_redis_holds_and_catches_up_after_an_outage_of_its_database(empty, postgres):
    empty.start("ingest", "matcher")
    with Client(empty.given["amqp_url"]) as client:
        early = empty.stored_letter(metadata={"job": "J1", "grams": 20})
        client.update(early["piece_id"], changes={"grams": None, "bin": 3}, tray="T1")
        retracted, standing = (client.lookup(early["image"]).lookup_id for _ in range(2))
        client.correct(retracted, None)
        history = empty.service("history", history_url=postgres.new_database())
        history.start()
        (found,) = eventually(lambda: [each for each in client.find(tray="T1") if each.sightings == 1])
        assert found.metadata == {"job": "J1", "bin": 3}
        assert [each.lookup_id for each in client.journey(found.piece_id).sightings] == [standing]

        postgres.stop()
        try:
            during = empty.stored_letter(metadata={"job": "J1"})
            assert client.lookup(during["image"]).piece_id == during["piece_id"]
            eventually(lambda: "cannot use its database" in empty.command("status").stdout)
        finally:
            postgres.start()
        history.kill()
        history.start()
        eventually(lambda: [each.sightings for each in client.find({"job": "J1"})] == [1, 1])
        total = client.report(found.captured_at).total
        assert (total.stored, total.seen_again, total.lookups) == (2, 2, 3)
