"""Identical letters, closed letters, and what happens when a letter cannot be compared."""

import pytest

from mailprint.retrieval.fingerprint import identify
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.index.holders import OPEN
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.suspects import MOST_LISTED, Suspects
from mailprint.retrieval.fingerprint.weigh import shipped_scales
from mailprint.simulate.designs import envelope
from mailprint.vision.views import read_face
from support.index import NOT_ENOUGH, Index, house, lone, seen

COVER = envelope("bulk", 1)
LETTER = house(COVER, 7)


def copies(count):
    return Index(dict.fromkeys(range(count), seen(LETTER, seed="first")))


@pytest.mark.parametrize("count", [2, 30])
def test_every_twin_is_listed_whatever_top_says(count):
    decision = copies(count).decide(seen(LETTER), top=1)
    assert (decision.status, decision.more_fit) == ("ambiguous", False)
    assert [candidate.fits for candidate in decision.candidates] == [True] * count


def test_a_thousand_twins_take_a_few_comparisons_and_a_short_list():
    decision = copies(1000).decide(seen(LETTER))
    assert (decision.status, decision.more_fit, len(decision.candidates)) == ("ambiguous", True, MOST_LISTED)
    assert sum(candidate.weighed is not None for candidate in decision.candidates) <= 5


@pytest.mark.parametrize("condition", ["bilevel", "creased", "other_dpi", "flipped"])
def test_a_twin_in_a_street_is_found_though_its_first_pass_was_rough(condition):
    scans = {number: seen(house(COVER, number), seed=number) for number in range(1, 25)}
    index = Index(scans | {"twin": seen(house(COVER, 17), condition, seed="twin")})
    assert index.answer(seen(house(COVER, 17))) == ("ambiguous", ["17", "twin"])


@pytest.mark.parametrize("conditions", [(), ("flipped",)])
def test_a_twin_is_sought_by_the_stored_ink_of_the_letter_that_fits(conditions):
    people = {number: seen(COVER.letter(number), seed=number) for number in range(20)}
    index = Index(people | {"twin": seen(COVER.letter(7), *conditions, seed="twin")})
    query = Query(read_face(seen(COVER.letter(7), "flipped")))
    suspects = Suspects(query, [index.segment], index.fetch, OPEN, shipped_scales(), Budget())
    suspects.measure(next(each for each in suspects.stored(suspects.tally.ranked()) if each.piece_id == "7"))
    alike = next(suspects.alike(suspects.fits[0]))
    assert (alike.piece_id, alike.flipped) == ("twin", not conditions)


def test_closed_copies_do_not_crowd_out_the_open_ones():
    index = copies(1000)
    for turn in range(1, 11):
        still_open = sorted([str(97 * turn), str(61 * turn + 5)])
        index.close_all_but(*still_open)
        assert index.answer(seen(LETTER, seed=turn)) == ("ambiguous", still_open)
    index.close_all_but("999")
    assert index.answer(seen(LETTER)) == ("match", "999")


def test_a_closed_letter_is_recognised_among_its_open_neighbours():
    index = Index({number: seen(house(COVER, number), seed=number) for number in range(10, 20)})
    index.close_all_but(*map(str, range(11, 20)))
    decision = index.decide(seen(house(COVER, 10)))
    assert (decision.status, decision.reason, decision.why, decision.closest) == ("no_match", "unknown", "closed", "10")
    assert "10" not in [candidate.piece_id for candidate in decision.candidates]


@pytest.mark.parametrize("damage", [lambda ink: ink[:-1], lambda ink: b"\xff" + ink[1:]], ids=["cut", "newer"])
@pytest.mark.parametrize("unreadable", ["0", "1"])
def test_an_unreadable_twin_keeps_the_other_from_passing_as_alone(damage, unreadable):
    index = copies(2)
    index.inks[unreadable] = damage(index.inks[unreadable])
    assert index.answer(seen(LETTER)) == ("ambiguous", ["0", "1"])


def test_an_unreadable_letter_costs_no_other_its_match():
    other = envelope("business", 2).letter(0)
    index = Index({"damaged": seen(other, seed="first"), "whole": seen(LETTER, seed="first")})
    index.inks["damaged"] = b"\x02 junk"
    assert index.answer(seen(LETTER)) == ("match", "whole")
    assert index.answer(seen(other)) == NOT_ENOUGH


def test_a_lookup_whose_budget_runs_out_never_guesses(monkeypatch):
    single, twins, outcomes = lone(LETTER), copies(2), set()
    for units in range(1000, 40_000, 1500):
        monkeypatch.setattr(identify, "Budget", lambda units=units: Budget(units))
        outcomes.add(single.answer(seen(LETTER)))
        assert twins.answer(seen(LETTER)) in (NOT_ENOUGH, ("ambiguous", ["0", "1"]))
    assert outcomes == {NOT_ENOUGH, ("match", "only")}
