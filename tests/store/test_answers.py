import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailprint.messages.requests import Refusal, Update
from mailprint.retrieval.fingerprint.account import Account, PairedRegion, Spot
from mailprint.runtime.clock import now_ms
from mailprint.store import activity, answers, feeds, keys, recent, updates
from mailprint.store.forget import forget, letters_where
from mailprint.store.journeys import journey, sightings_since
from support.letters import match, put

SECRET = "12 Mill Lane"


def seen(store, piece_id):
    return [sighting.lookup_id for sighting in journey(store, piece_id).sightings]


def everything(store):
    """All that Redis holds, as bytes."""
    reads = {b"string": ("GET",), b"hash": ("HVALS",), b"list": ("LRANGE", 0, -1), b"zset": ("ZRANGE", 0, -1)}
    found = []
    for key in (key for batch in store.scan("") for key in batch):
        if read := reads.get(store.one(("TYPE", key))):
            reply = store.one((read[0], key, *read[1:]))
            found += reply if isinstance(reply, list) else [reply]
    return b"".join(found)


@given(st.text(), st.lists(st.tuples(st.text(), st.floats(allow_nan=False)).map(list)))
def test_an_answer_is_read_back(lookup_id, candidates):
    answer = match(lookup_id, "a", candidates=candidates)
    assert answers.Answer.from_bytes(lookup_id, answer.to_bytes()) == answer


def test_the_first_answer_stands_and_is_the_only_sighting(store):
    put(store, "a"), put(store, "b")
    first = answers.save(store, match("x", "a"))
    for rival in (match("x", "a", recorded_at=now_ms() + 120_000), match("x", "b")):
        assert answers.save(store, rival) == first
    with pytest.raises(Refusal, match="another image"):
        answers.save(store, match("x", "b", image_digest=b"other"))
    assert (seen(store, "a"), seen(store, "b")) == (["x"], [])
    assert [each.event_id for each in sightings_since(store, now_ms() - 60_000)] == [first.event_id]


def test_a_repeat_completes_an_answer_that_was_half_written_and_gives_the_current_metadata(store):
    put(store, "a", metadata={"bin": 1})
    packed = match("x", "a").to_bytes()
    store.one(("SET", answers.ask("x")[1], packed))
    updates.update(store, Update(piece_id="a", revision=4, metadata={"bin": 2}))
    event = answers.repeat(store, "x", b"image", packed)
    assert (event.metadata, event.revision, seen(store, "a")) == ({"bin": 2}, 4, ["x"])


@pytest.mark.parametrize("is_used_again", [False, True])
def test_an_answer_goes_with_its_letter_and_never_names_the_next_with_that_id(store, is_used_again):
    put(store, "a"), put(store, "twin")
    alone, both = match("x", "a"), match("y", "a", status="ambiguous", candidates=[("a", 1), ("twin", 1)], fitting=2)
    answers.save(store, alone)
    first = answers.save(store, both)
    store.one(("DEL", keys.LETTER + "a"))
    if is_used_again:
        time.sleep(0.01)
        put(store, "a", 1)
    assert list(sightings_since(store, 0)) == []
    assert answers.repeat(store, "x", b"image", alone.to_bytes()) is None
    again = answers.repeat(store, "y", b"image", both.to_bytes())
    assert (again.event_id, [each.piece_id for each in again.candidates]) == (first.event_id, ["twin"])
    assert not is_used_again or seen(store, "a") == []


def test_a_journey_is_in_order_of_capture_and_the_feed_in_order_of_recording(store):
    put(store, "a")
    now = now_ms()
    for name, captured, recorded in (("old", 0, -600_000), ("late", 1, -2), ("early", -1, -1)):
        answers.save(store, match(name, "a", captured_at=now + captured, recorded_at=now + recorded))
    assert seen(store, "a") == ["early", "old", "late"]
    assert [each.lookup_id for each in sightings_since(store, now - 2)] == ["late", "early"]
    assert [each.lookup_id for each in sightings_since(store, 0)] == ["old", "late", "early"]


def test_recent_lookups_are_capped_for_each_status_and_hold_no_metadata(store):
    put(store, "a", metadata={"address": SECRET})
    rare = answers.unsaved(store, match("rare", "a", status="ambiguous"))
    common = [answers.unsaved(store, match(str(number), "a")) for number in range(150)]
    box = (1, 2, 3, 4)
    why = recent.Explanation(
        {"a": Account(True, (PairedRegion(box, box, "fits", 0.5),), (Spot(box, box, 2.0),))}, b"PNG"
    )
    recent.add(store, [recent.Recent(rare, 0, why.to_bytes())])
    for batch in (common[:75], common[75:]):
        recent.add(store, [recent.Recent(event, 1 + int(event.lookup_id), why.to_bytes()) for event in batch])
    listed = recent.recent_lookups(store)
    assert [event.lookup_id for event in listed] == [*map(str, range(149, 49, -1)), "rare"]
    assert (recent.explanation(store, "rare"), recent.explanation(store, "0")) == (why, None)
    assert SECRET not in repr(listed)


def test_counts_add_up_by_machine(store):
    for name in ("one", "two"):
        activity.report(store, "matcher", name, {("gate 1", "lookup.match"): 2})
    assert sum(bucket.counts.get(("gate 1", "lookup.match"), 0) for bucket in activity.counts(store, 60)) == 4
    assert activity.live_services(store) == {"matcher": 2}


def test_forget_leaves_nothing_and_no_redelivery_brings_it_back(store):
    put(store, "gone", metadata={"address": SECRET}), put(store, "other", 1)
    ink = feeds.inks(store, ["gone"])["gone"]
    event = answers.save(store, match("x", "gone", machine="telltale"))
    beside = match("y", "other", candidates=[("other", 9.0), ("gone", 1.0)])
    answers.save(store, beside)
    recent.add(store, [recent.Recent(event, 1, b"query ink")])
    traces = (SECRET.encode(), ink, b"query ink", b"telltale")
    assert all(trace in everything(store) for trace in traces)

    assert forget(store, "gone")
    for redelivery in (
        lambda: put(store, "gone", metadata={"address": SECRET}),
        lambda: updates.update(store, Update(piece_id="gone", revision=1, metadata={"address": SECRET})),
    ):
        with pytest.raises(Refusal) as caught:
            redelivery()
        assert not caught.value.keep
    for decided_before in (match("x", "gone"), match("z", "gone", machine="telltale")):
        assert answers.save(store, decided_before).status == "no_match"
    recent.add(store, [recent.Recent(event, 2, b"query ink")])

    assert not any(trace in everything(store) for trace in traces)
    assert journey(store, "gone") is None
    assert [each.piece_id for each in sightings_since(store, 0)] == ["other"]
    assert [each.piece_id for each in answers.repeat(store, "y", b"image", beside.to_bytes()).candidates] == ["other"]
    assert not forget(store, "gone")


@pytest.mark.parametrize("named", ["first", "second", "third"])
def test_forget_erases_every_feed_of_a_letter(store, named):
    names = ["first", "second", "third"]
    for name in (*names, "other"):
        put(store, name)
    updates.join(store, "second", "first"), updates.join(store, "third", "first")
    assert forget(store, named)
    assert list(feeds.inks(store, [*names, "other"])) == ["other"]


def test_forget_spares_another_letter_that_has_the_id_of_an_expired_feed(store):
    put(store, "first"), put(store, "second")
    updates.join(store, "second", "first")
    store.one(("DEL", keys.LETTER + "first"))
    put(store, "first", 1)
    forget(store, "second")
    assert journey(store, "first")


def test_forget_removes_the_recent_lookups_that_show_the_letter_and_no_others(store):
    put(store, "gone"), put(store, "other", 1)
    unmatched = {"status": "no_match", "reason": "unknown", "fitting": 0, "closest": "gone", "machine": "telltale"}
    lookups = [
        match("returned", "other", **unmatched, why="closed"),
        match("covered", "gone", **unmatched | {"machine": None}, why="not_enough"),
        match("neighbour", "gone", **unmatched | {"machine": None}, why="differs"),
        match("runner-up", "other", candidates=[("other", 9.0), ("gone", 1.0)]),
    ]
    for number, answer in enumerate(lookups):
        why = recent.Explanation({"gone": Account(False, (), ())}, f"picture of {answer.lookup_id}".encode())
        recent.add(store, [recent.Recent(answers.save(store, answer), number, why.to_bytes())])
    forget(store, "gone")
    listed = recent.recent_lookups(store)
    assert [event.lookup_id for event in listed] == ["runner-up", "neighbour"]
    assert "gone" not in repr(listed)
    assert recent.explanation(store, "runner-up") == recent.Explanation({}, b"picture of runner-up")
    assert (everything(store).count(b"picture of"), b"telltale" in everything(store)) == (1, False)


def test_letters_are_selected_by_the_text_of_their_metadata(store):
    for name, metadata in {"a": {"bin": 7, "town": "X"}, "b": {"bin": "7"}, "c": {"bin": 70}, "d": None}.items():
        put(store, name, metadata=metadata)
    assert sorted(letters_where(store, {"bin": "7"})) == ["a", "b"]
    assert list(letters_where(store, {"bin": "7", "town": "X"})) == ["a"]
