from types import SimpleNamespace

import numpy as np

from mailprint.retrieval.fingerprint.codes import BITS, POSITION_BITS, QueryCodes
from mailprint.retrieval.fingerprint.table import CodeTable
from mailprint.retrieval.fingerprint.votes import Tally


def test_an_address_of_common_words_is_found_by_their_combination():
    random = np.random.default_rng(0)
    places = np.arange(20, dtype=np.uint64)[:, None] * np.uint64(12)
    words = random.integers(0, 2**BITS, (20, 2), np.uint64) << np.uint64(POSITION_BITS) | places
    others = [words[first : first + 4].tobytes() for first in range(0, 20, 4) for _ in range(40)]
    blurred = words ^ np.uint64(1 << POSITION_BITS)  # so each word is nearer in 40 other letters than in the true one
    shelf = SimpleNamespace(codes=CodeTable.build([*others, blurred.tobytes()]), piece_id=str)
    tally = Tally(QueryCodes(words, np.ones((20, 2 * BITS), np.float32)), [shelf])
    assert next(tally.ranked()).piece_id == str(len(others))
    assert tally.crowded.all()
