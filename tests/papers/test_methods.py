"""Both methods through the entry point that the matcher calls, on simulated letters."""

from dataclasses import dataclass

import numpy as np
import pytest

from mailprint.retrieval.feature_table import EXAMPLES_OF_A_CATEGORY, FeatureTable
from mailprint.retrieval.graph.search import Shortlist
from mailprint.retrieval.lookup import retrieve
from mailprint.retrieval.model import Model
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from mailprint.vision.attributes import measure
from mailprint.vision.decode import Scan, decode_image
from mailprint.vision.views import read_face

SINGLES = Mail(60, 11, PROFILES["one-of-a-kind"])
MAILINGS = Mail(60, 11, PROFILES["mailings"], mailings=2)


@dataclass
class Measured:
    features: FeatureTable
    ids: list[str]

    def piece_id(self, row):
        return self.ids[row]


def measured(mail):
    letters = [mail.first_pass(number) for number in range(mail.letters)]
    features = [measure(read_face(decode_image(letter.image))).to_bytes() for letter in letters]
    return features, [letter.category for letter in letters], [letter.piece_id for letter in letters]


@pytest.fixture(scope="module")
def singles():
    return measured(SINGLES)


@pytest.fixture(scope="module")
def mailings():
    return measured(MAILINGS)


def segment(letters, rows=slice(None)):
    features, categories, ids = letters
    return Measured(FeatureTable.build(features[rows], categories[rows]), ids[rows])


def ask(photo, method, segments, closed=(), **options):
    def fetch(ids, _):
        return {piece_id: b"ink" for piece_id in ids if piece_id not in closed}

    return retrieve(decode_image(photo.image), method, segments, fetch, **options)[0]


def test_graph_finds_the_true_letter_through_a_short_shortlist_and_in_the_tail(singles):
    sealed, tail = segment(singles, slice(50)), segment(singles, slice(50, None))
    model = Model.learn([sealed.features])
    sealed.features = sealed.features.embedded(model.anchors)
    photos = [SINGLES.second_pass(number) for number in range(40, 60)]
    answers = [ask(photo, "graph", [sealed, tail], shortlist=Shortlist(0.3, least=1), top=100) for photo in photos]
    assert {len(answer.candidates) for answer in answers} == {15 + 10}
    assert sum(a.candidates[0].piece_id == photo.truth[0] for a, photo in zip(answers, photos, strict=True)) >= 16


def test_texture_names_the_mailing_of_a_torn_and_scribbled_letter(mailings, singles):
    segments = [segment(singles), segment(mailings)]
    model = Model.from_bytes(Model.learn([part.features for part in segments]).to_bytes())
    photos = [MAILINGS.second_pass(number, ("partial", "note")) for number in range(20)]
    answers = [ask(photo, "texture", segments, model=model) for photo in photos]
    assert sum(answer.category == photo.category for answer, photo in zip(answers, photos, strict=True)) >= 16
    category_of = dict(zip(mailings[2], mailings[1], strict=True))
    for answer in answers:
        assert answer.category is None or {category_of[c.piece_id] for c in answer.candidates} == {answer.category}


def test_a_letter_like_no_mailing_is_given_no_category(mailings, singles):
    segments = [segment(singles), segment(mailings)]
    assert ask(SINGLES.second_pass(0), "texture", segments).category is None


@pytest.mark.parametrize("method", ["graph", "texture"])
def test_closed_and_repeated_letters_are_not_listed(singles, method):
    segments, photo = [segment(singles), segment(singles, slice(0)), segment(singles)], SINGLES.second_pass(5)
    listed = [candidate.piece_id for candidate in ask(photo, method, segments, top=12).candidates]
    answer = ask(photo, method, segments, closed=listed[:7], top=5)
    assert len(set(listed)) == 12
    assert [candidate.piece_id for candidate in answer.candidates] == listed[7:]


@pytest.mark.parametrize("method", ["graph", "texture"])
def test_an_empty_store_a_single_letter_and_a_blank_query(singles, method):
    assert ask(SINGLES.second_pass(0), method, []).candidates == ()
    alone = segment(singles, slice(1))
    assert len(ask(SINGLES.second_pass(0), method, [alone], model=Model.learn([alone.features])).candidates) == 1
    blank = retrieve(Scan(np.full((800, 1700), 230, np.uint8), 200), method, [alone], dict.fromkeys)[0]
    assert (blank.status, blank.reason) == ("no_match", "too_little_ink")


def test_merging_equals_building_from_the_kept_letters(mailings):
    features, categories, _ = mailings
    older, newer = segment(mailings, slice(40)).features, segment(mailings, slice(40, None)).features
    anchors = Model.learn([older]).anchors
    keep = np.array([category != categories[0] for category in categories])
    merged = FeatureTable.merge([older.embedded(anchors), newer], [keep[:40], keep[40:]])
    assert not merged.is_embedded(anchors)
    merged = FeatureTable.from_arrays(merged.embedded(anchors).arrays())
    rows = np.flatnonzero(keep)
    built = FeatureTable.build([features[row] for row in rows], [categories[row] for row in rows]).embedded(anchors)
    assert merged.is_embedded(anchors)
    assert [merged.categories[label] for label in merged.labels] == [categories[row] for row in rows]
    assert categories[0] not in merged.categories
    for name in ("nodes", "node_starts", "textures", "examples", "example_rows", "embedding"):
        assert np.array_equal(merged.arrays()[name], built.arrays()[name]), name


def test_only_the_newest_letters_of_a_category_are_examples(mailings):
    table = FeatureTable.build(mailings[0], ["one"] * 60)
    assert set(table.example_rows) == set(range(60 - EXAMPLES_OF_A_CATEGORY, 60))


def test_a_model_is_renewed_by_growth_and_by_new_categories(singles, mailings):
    tables = [segment(singles).features]
    model = Model.learn(tables)
    assert model.renewed([*tables, segment(singles, slice(20)).features]) is model
    labelled = model.renewed([*tables, segment(mailings, slice(30)).features])
    assert labelled.anchors is model.anchors
    assert labelled.texture.features != model.texture.features
    assert model.renewed(tables * 2).letters == 120
