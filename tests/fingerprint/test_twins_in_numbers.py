"""Many copies of one letter, of which some are sealed with few codes and the rest still have all of theirs."""

import pytest

from mailprint.retrieval.fingerprint.identify import identify
from mailprint.retrieval.lookup import LooseLetter, describe
from mailprint.retrieval.segment import Segment
from mailprint.simulate.designs import envelope
from support.index import seen


@pytest.mark.parametrize("sealed", [3, 100, 119, 120])
def test_more_fit_however_many_are_sealed(sealed):
    letter = envelope("business", 1).letter(0)
    found = describe(seen(letter, seed="first"))
    copies = [LooseLetter(str(copy), None, found.ink, found.features, found.codes) for copy in range(121)]
    segments = [Segment.build(copies[:sealed], []), Segment.build(copies[sealed:])]
    decision, _ = identify(seen(letter), segments, lambda names, _: dict.fromkeys(names, found.ink))
    assert (decision.status, decision.more_fit) == ("ambiguous", True)
