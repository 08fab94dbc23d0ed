import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mailprint.retrieval.fingerprint.index.codes import BITS, DOUBTS, EVEN, ODD, POSITION_BITS, WORDS
from mailprint.retrieval.fingerprint.index.holders import CLOSED, OPEN, table_of_all
from mailprint.retrieval.fingerprint.index.table import FARTHEST, CodeTable, Neighbours


def random_letters(count, seed=0):
    random = np.random.default_rng(seed)
    letters = [random.integers(0, 2**64, (random.integers(0, 9), WORDS), np.uint64) for _ in range(count)]
    for codes in letters:
        codes[:, ODD + 1 :] = 0
    return letters


LETTERS = random_letters(3000)
CODES = np.concatenate(LETTERS)
ROWS = np.repeat(np.arange(len(LETTERS)), [len(codes) for codes in LETTERS])
ALL_OPEN = np.zeros(len(LETTERS), np.uint8)


def nearest(codes, states=ALL_OPEN, state=OPEN):
    found = Neighbours.none(len(codes), 4)
    table_of_all(LETTERS).search(codes, 1, 0, states, state, found)
    return found.letters[:, 0] >> 1, found.letters[:, 0] & 1, found.distances[:, 0]


def test_a_code_finds_its_letter_either_way_up():
    for flipped in (0, 1):
        codes = CODES.copy()
        codes[:, ODD] ^= np.uint64(flipped * (2**BITS - 1) << POSITION_BITS)
        rows, turned, distances = nearest(codes)
        assert np.array_equal(rows, ROWS)
        assert set(turned) == {flipped}
        assert not distances.any()


def test_a_wrong_leading_bit_is_forgiven_if_the_query_doubts_it():
    codes = CODES.copy()
    codes[:, EVEN] ^= np.uint64(1 << 63 - 5)
    codes[:, DOUBTS] = 5
    rows, _, distances = nearest(codes)
    assert np.array_equal(rows, ROWS)
    assert set(distances) == {1}


def test_a_search_sees_only_the_letters_in_one_state():
    states = (np.arange(len(LETTERS)) % 2).astype(np.uint8)
    for state in (OPEN, CLOSED):
        rows, _, distances = nearest(CODES, states, state)
        assert np.array_equal(distances == 0, states[ROWS] == state)
        assert set(states[rows[distances < FARTHEST]]) == {state}


@settings(deadline=None, max_examples=40)
@given(st.lists(st.lists(st.booleans(), max_size=30), min_size=1, max_size=4))
def test_merging_equals_building_from_the_kept_letters(masks):
    groups = [random_letters(len(mask), seed) for seed, mask in enumerate(masks)]
    merged = CodeTable.merge([table_of_all(group) for group in groups], [np.array(mask, bool) for mask in masks])
    kept = [
        codes
        for group, mask in zip(groups, masks, strict=True)
        for codes, keep in zip(group, mask, strict=True)
        if keep
    ]
    for name, array in table_of_all(kept).arrays().items():
        assert np.array_equal(merged.arrays()[name], array)
