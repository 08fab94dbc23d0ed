"""A mailing of made-up codes, sealed a batch at a time."""

from types import SimpleNamespace

import numpy as np
import pytest

from mailprint.retrieval.fingerprint.index.codes import (
    BITS,
    CENTRE,
    DOUBT_BITS,
    DOUBTS,
    MOST_DOUBTS,
    POSITION_BITS,
    SURE_EVEN,
    SURE_ODD,
    WORDS,
)
from mailprint.retrieval.fingerprint.index.holders import neighbours, table_of_rarest

LETTERS, SHARED, OWN = 3000, 150, 30


def made_up(count, seed):
    codes = np.zeros((count, WORDS), np.uint64)
    codes[:, :2] = (
        np.random.default_rng(seed).integers(0, 2**BITS, (count, 2), np.uint64) << np.uint64(POSITION_BITS) | CENTRE
    )
    codes[:, SURE_EVEN] = codes[:, SURE_ODD] = (2 ** (BITS // 2) - 1) << POSITION_BITS
    codes[:, DOUBTS] = sum(rank << DOUBT_BITS * rank for rank in range(MOST_DOUBTS))
    return codes


ENVELOPE = made_up(SHARED, LETTERS)


@pytest.fixture(scope="module", params=[10, 500])
def segments(request):
    sealed = []
    for start in range(0, LETTERS, request.param):
        numbers = range(start, start + request.param)
        table = table_of_rarest(
            [np.r_[ENVELOPE, made_up(OWN, number)] for number in numbers], list(map(str, numbers)), sealed
        )
        sealed.append(SimpleNamespace(codes=table, states=np.zeros(len(numbers), np.uint8)))
    return sealed


def test_every_letter_keeps_nearly_all_of_its_own_codes_and_late_ones_all(segments):
    def kept(number):
        return np.count_nonzero(neighbours(made_up(OWN, number), segments, 1, 0).distances == 0)

    assert kept(0) >= OWN / 4
    assert [kept(number) for number in range(10, LETTERS, 99)] == [OWN] * 31


def test_shared_print_takes_little_room_and_is_still_counted(segments):
    assert sum(len(segment.codes.rows) for segment in segments) < 1.2 * OWN * LETTERS
    assert neighbours(ENVELOPE, segments, 1, 0).holders[:, 0].mean() == pytest.approx(LETTERS, rel=0.2)
