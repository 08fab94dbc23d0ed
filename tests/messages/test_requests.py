import tracemalloc
from datetime import UTC, datetime

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailprint.messages.body import Body
from mailprint.messages.events import Candidate, LookupAnswered, parse_event, rejection
from mailprint.messages.fields import MAX_BODY_BYTES
from mailprint.messages.requests import REQUESTS, FirstPass, Lookup, Refusal, Update

NOON = 1_893_499_200_000
ids = st.text(min_size=1, max_size=128)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(allow_nan=False),
    st.text(max_size=20),
    st.binary(max_size=20),
    st.builds(msgpack.Timestamp, st.integers(-(2**40), 2**40)),
    st.builds(msgpack.ExtType, st.integers(0, 127), st.binary(max_size=8)),
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=8), inner), max_leaves=8
)
metadata = st.dictionaries(st.text(max_size=8), values, max_size=4)


def parse(kind, **fields):
    return Body(kind, msgpack.packb({kind.id_field: "id", "image": b"x"} | fields)).parse(kind)


def refused(kind, data):
    body = Body(kind, data)
    with pytest.raises(Refusal) as caught:
        body.parse(kind)
    return rejection(body, caught.value)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@given(ids, st.binary(), metadata)
def test_a_first_pass_survives_the_wire(piece_id, image, metadata):
    sent = FirstPass(piece_id=piece_id, image=image, metadata=metadata)
    assert Body(FirstPass, sent.to_bytes()).parse(FirstPass) == sent


@given(ids, metadata)
def test_an_event_survives_the_wire(name, metadata):
    candidates = [Candidate(piece_id=name, score=1.5, fits=True, metadata=metadata)]
    event = LookupAnswered(
        event_id="e", status="ambiguous", lookup_id=name, captured_at=NOON, method="fingerprint", candidates=candidates
    )
    assert parse_event(event.to_bytes()) == event


field_names = st.sampled_from(sorted({name for kind in REQUESTS.values() for name in kind.model_fields}))


@given(st.sampled_from(list(REQUESTS.values())), st.binary() | st.dictionaries(field_names, values).map(msgpack.packb))
def test_any_body_is_a_request_or_a_refusal_with_an_event(kind, data):
    body = Body(kind, data)
    try:
        assert isinstance(body.parse(kind), kind)
    except Refusal as refusal:
        event = rejection(body, refusal)
        assert parse_event(event.to_bytes()) == event
        assert ("lookup_id" in event.to_map()) == (kind is Lookup)


def test_nil_is_absent_unknown_fields_are_ignored_and_an_integer_id_is_text():
    lookup = parse(Lookup, lookup_id=17, top=None, method=None, vendor={1: [2]})
    assert (lookup.lookup_id, lookup.top, lookup.method) == ("17", 5, "fingerprint")


@pytest.mark.parametrize(
    "time",
    [NOON, float(NOON), msgpack.Timestamp(NOON // 1000), "2030-01-01T12:00:00Z", "2030-01-01t13:00:00.000+01:00"],
)
def test_every_form_of_a_time_is_read(time):
    assert datetime.fromtimestamp(parse(Lookup, deadline=time).deadline / 1000, UTC) == datetime(
        2030, 1, 1, 12, 0, 0, 0, UTC
    )


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (Lookup, "captured_at", NOON // 1000),
        (Lookup, "captured_at", "2030-01-01T12:00:00"),
        (Lookup, "deadline", float("nan")),
        (Lookup, "top", 0),
        (Lookup, "top", True),
        (Lookup, "record", "no"),
        (Lookup, "image", [1, 2]),
        (Lookup, "dpi", float("nan")),
        (FirstPass, "metadata", {"note": "x" * 16384}),
        (FirstPass, "metadata", {1: "a tracker could not unpack this"}),
        (FirstPass, "metadata", {"a": {b"bytes": 1}}),
        (FirstPass, "metadata", nested(40)),
        (FirstPass, "metadata", [1]),
        (FirstPass, "replaces", "id"),
        (Update, "revision", 0),
    ],
)
def test_a_bad_field_is_named_and_the_id_is_still_given(kind, field, value):
    event = refused(kind, msgpack.packb({kind.id_field: "id", "image": b"x", "revision": 1, field: value}))
    assert (event.reason, event.to_map()[kind.id_field]) == ("bad_message", "id")
    assert field in event.detail


@pytest.mark.parametrize("name", ["", "x" * 129, True, b"bytes", 1.5])
def test_a_bad_id_is_refused_without_one(name):
    event = refused(FirstPass, msgpack.packb({"piece_id": name, "image": b"x"}))
    assert (event.reason, event.piece_id) == ("bad_message", None)


def test_a_body_over_the_limit_is_too_large_and_keeps_its_id():
    event = refused(Lookup, msgpack.packb({"image": bytes(MAX_BODY_BYTES), "lookup_id": "big"}))
    assert (event.reason, event.lookup_id) == ("too_large", "big")


@pytest.mark.parametrize("field", ["metadata", "image", "unknown"])
def test_millions_of_empty_lists_are_never_built(field):
    count = 14_000_000
    data = b"\x81" + msgpack.packb(field) + b"\xdd" + count.to_bytes(4, "big") + b"\x90" * count
    tracemalloc.start()
    try:
        assert refused(FirstPass, data).reason == "bad_message"
        assert tracemalloc.get_traced_memory()[1] < 3 * len(data)
    finally:
        tracemalloc.stop()


def test_a_refusal_repeats_its_event_id_and_another_image_has_another():
    first, again, other = (
        refused(Lookup, msgpack.packb({"lookup_id": "a", "image": image, "top": 0, "captured_at": time}))
        for image, time in ((b"1", NOON), (b"1", NOON + 1), (b"2", NOON))
    )
    assert first.event_id == again.event_id != other.event_id
