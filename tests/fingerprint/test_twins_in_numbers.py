"""Many copies of one letter, of which some are sealed with few codes and the rest still have all of theirs."""

from dataclasses import replace

import pytest

from mailprint.retrieval.fingerprint.identify import identify
from mailprint.retrieval.fingerprint.index import holders
from mailprint.retrieval.lookup import LooseLetter, describe
from mailprint.retrieval.segment import Segment
from mailprint.simulate.designs import envelope
from support.index import seen


def loose(name, letter):
    found = describe(seen(letter, seed="first"))
    return LooseLetter(name, None, found.ink, found.features, found.codes)


def assert_too_many_to_list(letter, segments, letters):
    inks = {each.piece_id: each.ink for each in letters}
    decision, _ = identify(seen(letter), segments, lambda names, _: {name: inks[name] for name in names})
    assert (decision.status, decision.more_fit) == ("ambiguous", True)
    assert {each.piece_id.partition("-")[0] for each in decision.candidates if each.fits} == {"copy"}


def copies_of(letter):
    one = loose("copy", letter)
    return [replace(one, piece_id=f"copy-{number}") for number in range(121)]


@pytest.fixture(scope="module")
def other_mail():
    return [loose(f"other-{number}", envelope("business", 100 + number).letter(0)) for number in range(30)]


@pytest.mark.parametrize("sealed", [3, 100, 119, 120])
def test_more_fit_however_many_are_sealed(sealed):
    letter = envelope("business", 1).letter(0)
    copies = copies_of(letter)
    assert_too_many_to_list(letter, [Segment.build(copies[:sealed], []), Segment.build(copies[sealed:])], copies)


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_that_was_sealed_long_before_the_rest_does_not_pass_as_alone(other_mail, seed):
    letter = envelope("business", seed).letter(0)
    first, *rest = copies = copies_of(letter)
    earlier = Segment.build([*other_mail, first], [])
    assert_too_many_to_list(letter, [earlier, Segment.build(rest, [earlier])], [*other_mail, *copies])


@pytest.mark.parametrize("seed", range(4))
def test_an_open_copy_that_kept_few_codes_is_listed_beside_one_that_has_all(other_mail, seed):
    letter = envelope("business", seed).letter(0)
    one, scan = loose("copy", letter), seen(letter, seed="first")
    names = [f"copy-{number}" for number in range(400)]
    copies = [replace(one, piece_id=name) for name in names]
    segments = [Segment.build([*other_mail, *copies[:-8]], []), Segment.build(copies[-8:])]
    for pair in zip(names[:8], names[-8:], strict=True):
        for segment in segments:
            segment.mark({name: name not in pair for name in names})
        inks = {each.piece_id: each.ink for each in other_mail} | dict.fromkeys(pair, one.ink)
        decision, _ = identify(scan, segments, lambda _, closed, inks=inks: {} if closed else inks)
        assert (decision.status, {each.piece_id for each in decision.candidates if each.fits}) == ("ambiguous", {*pair})


def test_sealing_counts_holders_among_the_newest_letters_alone(other_mail, monkeypatch):
    monkeypatch.setattr(holders, "_COUNTED_LETTERS", len(other_mail))
    *copies, last = copies_of(envelope("business", 1).letter(0))
    crowd, others = Segment.build(copies), Segment.build(other_mail)
    alone, crowd_first, crowd_last = (
        Segment.build([last], earlier).codes.rows.tolist() for earlier in ([others], [crowd, others], [others, crowd])
    )
    assert alone == crowd_first != crowd_last
