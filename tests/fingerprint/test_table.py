import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mailprint.retrieval.fingerprint.codes import BITS, POSITION_BITS, QueryCodes
from mailprint.retrieval.fingerprint.table import CodeTable, Neighbours, Probes


def random_letters(count, seed=0):
    random = np.random.default_rng(seed)
    return [random.bytes(16 * int(random.integers(0, 9))) for _ in range(count)]


def nearest(table, words, certainty=None):
    certainty = np.ones((len(words), 2 * BITS), np.float32) if certainty is None else certainty
    found = Neighbours.none(np.full(len(words), 4))
    table.search(Probes.of(QueryCodes(words, certainty), 3), 0, found)
    return found.letters[:, 0] >> 1, found.letters[:, 0] & 1, found.distances[:, 0]


LETTERS = random_letters(3000)
WORDS = np.frombuffer(b"".join(LETTERS), np.uint64).reshape(-1, 2)
ROWS = np.repeat(np.arange(len(LETTERS)), [len(letter) // 16 for letter in LETTERS])


def test_a_code_finds_its_letter_either_way_up():
    table = CodeTable.build(LETTERS)
    for flipped in (0, 1):
        turn = np.array([0, flipped * (2**BITS - 1) << POSITION_BITS], np.uint64)
        rows, turned, distances = nearest(table, WORDS ^ turn)
        assert np.array_equal(rows, ROWS)
        assert set(turned) == {flipped}
        assert not distances.any()


def test_a_wrong_leading_bit_is_forgiven_if_the_query_doubts_it():
    certainty = np.ones((len(WORDS), 2 * BITS), np.float32)
    certainty[:, 5] = 0.01
    rows, _, distances = nearest(CodeTable.build(LETTERS), WORDS ^ np.array([1 << 58, 0], np.uint64), certainty)
    assert np.array_equal(rows, ROWS)
    assert set(distances) == {1}


@settings(deadline=None, max_examples=40)
@given(st.lists(st.lists(st.booleans(), max_size=30), min_size=1, max_size=4))
def test_merging_equals_building_from_the_kept_letters(masks):
    groups = [random_letters(len(mask), seed) for seed, mask in enumerate(masks)]
    merged = CodeTable.merge([CodeTable.build(group) for group in groups], [np.array(mask, bool) for mask in masks])
    kept = [letter for group, mask in zip(groups, masks, strict=True) for letter in np.array(group, object)[mask]]
    for name, array in CodeTable.build(kept).arrays().items():
        assert np.array_equal(merged.arrays()[name], array)
