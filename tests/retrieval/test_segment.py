import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mailprint.retrieval.fingerprint.index.holders import ERASED
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.store.log import Indexed
from support.letters import described


def letter(piece_id, expires_at=100, number=0):
    return Indexed(piece_id, 1, described(number).codes, described(number).features, None, expires_at)


def ids_of(segment):
    return [segment.piece_id(row) for row in range(len(segment))]


@settings(max_examples=25)
@given(st.lists(st.text(min_size=1, max_size=128), min_size=1, max_size=5, unique=True))
def test_a_segment_is_read_back_from_its_bytes_without_a_copy(ids):
    built = Segment.build([letter(piece_id, number=row % 2) for row, piece_id in enumerate(ids)])
    data = b"".join(built.parts())
    read = Segment.from_buffer(memoryview(data))
    assert ids_of(read) == ids
    assert b"".join(read.parts()) == data
    assert all(np.shares_memory(array, np.frombuffer(data, np.uint8)) for array in read.codes.arrays().values())


def test_a_merge_drops_repeats_and_expired_and_forgotten_letters():
    old = Segment.build([letter("again"), letter("expired", 5), letter("kept"), letter("forgotten")])
    old.mark({"forgotten": ERASED})
    merged = Segment.merge([old, Segment.build([letter("again", 200), letter("again", 200)])], 10)
    assert merged.rows_of(["again", "kept", "expired"]) == {"kept": 0, "again": 1}
    assert (ids_of(merged), merged.expires_at.tolist(), len(merged.features)) == (["kept", "again"], [100, 200], 2)
    assert Segment.merge([old], 100) is None


def test_a_stream_of_letters_stays_in_a_few_segments():
    segments = []
    for number in range(300):
        segments = merge_last([*segments, Segment.build([letter(str(number))])], 0, smallest=4)
        assert len(segments) <= 4
    assert [piece_id for segment in segments for piece_id in ids_of(segment)] == list(map(str, range(300)))
