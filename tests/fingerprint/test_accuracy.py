"""The accuracy gate: every kind of mail, in crowds and alone, with every trouble."""

import pytest

from mailprint.evaluate.corpus import Simulated
from mailprint.evaluate.run import evaluate
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import EVERY_KIND, PROFILES


@pytest.mark.parametrize(
    ("profile", "letters", "lookups", "least"),
    [("crowds", 400, 500, 0.9), ("lone", 200, 300, 0.95), ("troubles", 200, 300, 0.88)],
)
def test_no_letter_is_named_wrongly_and_most_are_identified(profile, letters, lookups, least):
    mail = Mail(letters, seed=2027, profile=PROFILES[profile], mailings=1, stranger_share=0.4)
    evaluation, _ = evaluate(Simulated(mail, lookups), profile, ["fingerprint"], lambda items, *_: items, None, 0)
    result = evaluation.methods["fingerprint"]
    assert set(result.by_kind) >= set(EVERY_KIND) - {"duplicate"}
    assert [miss for miss in result.misses if miss.wrong] == []
    assert result.overall.identified.share >= least
