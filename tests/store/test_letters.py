import time
from itertools import permutations

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailprint.messages.requests import Refusal, Update
from mailprint.record.version import FORMAT_VERSION, NewerFormat
from mailprint.runtime.clock import now_ms
from mailprint.store import feeds, keys, letters, log, updates
from mailprint.store.journeys import journey
from support.letters import described, put


def update(store, piece_id, revision, **fields):
    updates.update(store, Update(piece_id=piece_id, revision=revision, **fields))


@given(st.builds(letters.Head, st.binary(), st.none() | st.text(), *[st.integers(0, 2**53)] * 3, st.none() | st.text()))
def test_a_head_is_read_back(head):
    assert letters.Head.from_bytes(head.to_bytes()) == head


def test_a_repeat_is_stored_once_whatever_the_order_of_its_metadata(store):
    first = put(store, "a", metadata={"bin": 1, "town": "Harwick"})
    update(store, "a", 1, metadata={"bin": 2})
    assert put(store, "a", metadata={"town": "Harwick", "bin": 1}) == first
    assert journey(store, "a").metadata == {"bin": 2}


@pytest.mark.parametrize("other", [{"number": 1}, {"metadata": {"bin": 2}}, {"dpi": 300}])
def test_a_conflict_changes_nothing(store, other):
    put(store, "a")
    before, mark = journey(store, "a"), log.append_mark(store)
    with pytest.raises(Refusal) as caught:
        put(store, "a", **other)
    assert caught.value.reason == "conflict"
    assert (journey(store, "a"), feeds.inks(store, ["a"])) == (before, {"a": described(0).ink})
    assert log.read_after(store, mark).letters == []


def test_a_repeat_under_a_shorter_retention_changes_neither_the_record_nor_the_index(store):
    put(store, "a")
    before, mark, store.retention_ms = journey(store, "a"), log.append_mark(store), 1000
    put(store, "a")
    assert (journey(store, "a"), log.read_after(store, mark).letters) == (before, [])


def expired(store, piece_id):
    retention_ms, store.retention_ms = store.retention_ms, 1
    put(store, piece_id)
    store.retention_ms = retention_ms
    time.sleep(0.01)


@pytest.mark.parametrize("captured_at", [None, 10**12])
def test_what_comes_late_for_an_expired_letter_does_not_stick_to_the_next_with_its_id(store, captured_at):
    expired(store, "a")
    update(store, "a", 7, metadata={"bin": "old"}, closed=True)
    put(store, "b", 2)
    updates.join(store, "b", "a")
    time.sleep(0.01)
    put(store, "a", 1, metadata={"bin": "new"}, captured_at=captured_at)
    found = journey(store, "a")
    assert (found.metadata, found.revision, found.closed) == ({"bin": "new"}, 0, False)


def test_an_update_may_overtake_a_first_pass_whose_id_was_used_before(store):
    expired(store, "a")
    captured_at = now_ms()
    update(store, "a", 1, metadata={"bin": "coded"})
    put(store, "a", 1, captured_at=captured_at)
    assert journey(store, "a").metadata == {"bin": "coded"}


def test_the_highest_revision_wins_in_every_order_of_arrival(store):
    steps = [
        lambda name: put(store, name, metadata={"bin": 0}),
        lambda name: update(store, name, 1, metadata={"bin": 1}, closed=False),
        lambda name: update(store, name, 2, metadata={"bin": 2}),
        lambda name: update(store, name, 10, closed=True),
    ]
    for number, order in enumerate(permutations(steps)):
        for step in order * 2:
            step(str(number))
        found = journey(store, str(number))
        assert (found.metadata, found.revision, found.closed) == ({"bin": 2}, 10, True)


def test_changes_merge_key_by_key_in_every_order_and_by_either_id(store):
    updates_ = [
        (0, 9, {"changes": {"postcode": "01067"}}),
        (1, 4, {"changes": {"postcode": "99999", "bin": 3, "grams": None}}),
        (0, 2, {"metadata": {"job": "J7", "grams": 21}, "changes": {"by": "desk"}}),
        (1, 1, {"changes": {"gone": 1}, "tray": "T1"}),
    ]
    for number, order in enumerate(permutations(updates_)):
        ids = f"{number}-jammed", f"{number}-again"
        put(store, ids[0], metadata={"job": "J6", "grams": 20}), put(store, ids[1])
        updates.join(store, ids[1], ids[0])
        for feed, revision, fields in order * 2:
            update(store, ids[feed], revision, **fields)
        found = journey(store, ids[0])
        assert (found.metadata, found.tray) == ({"job": "J7", "by": "desk", "postcode": "01067", "bin": 3}, "T1")


def test_changes_cannot_grow_the_metadata_past_its_limit(store):
    put(store, "a", metadata={"one": "x" * 10_000})
    with pytest.raises(Refusal, match="16 KiB"):
        update(store, "a", 1, changes={"two": "x" * 10_000})
    assert list(journey(store, "a").metadata) == ["one"]


def test_feeds_that_replace_each_other_are_one_letter_and_a_repeat_does_not_undo_a_separation(store):
    put(store, "a"), put(store, "b")
    updates.join(store, "b", "a"), updates.join(store, "a", "b")
    assert journey(store, "a").feeds == ["a", "b"]
    update(store, "b", 1, separate=True)
    updates.join(store, "b", "a")
    assert list(feeds.inks(store, ["a", "b"], closed=False)) == ["a", "b"]


def test_a_revision_cannot_be_used_again_for_other_content(store):
    put(store, "a")
    update(store, "a", 1, metadata={"bin": 1})
    with pytest.raises(Refusal, match="revision 1"):
        update(store, "a", 1, metadata={"bin": 2}, closed=True)
    assert (journey(store, "a").metadata, journey(store, "a").closed) == ({"bin": 1}, False)


def test_a_closed_letter_can_be_opened_again_but_a_replaced_one_cannot(store):
    put(store, "fed-again")
    updates.join(store, "fed-again", "jammed")
    for name in ("jammed", "delivered"):
        put(store, name)
        update(store, name, 1, closed=True)
    assert feeds.inks(store, ["jammed", "delivered"], closed=False) == {}
    for name in ("jammed", "delivered"):
        update(store, name, 2, closed=False)
    assert list(feeds.inks(store, ["jammed", "delivered"], closed=False)) == ["delivered"]


def test_an_update_without_an_image_is_no_letter_and_expires(store):
    update(store, "early", 1, metadata={"bin": 1})
    assert (journey(store, "early"), feeds.inks(store, ["early"])) == (None, {})
    assert 0 < store.one(("PTTL", keys.LETTER + "early")) <= store.retention_ms


def test_a_record_of_a_newer_format_is_refused(store):
    put(store, "a")
    store.one(("HSET", keys.LETTER + "a", "head", msgpack.packb([FORMAT_VERSION + 1, "anything"])))
    with pytest.raises(NewerFormat, match="upgrade Mailprint"):
        journey(store, "a")
