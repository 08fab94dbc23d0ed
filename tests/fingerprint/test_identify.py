"""What tells letters apart, on the project's own simulator."""

from dataclasses import replace
from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest

from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.fingerprint.picture import draw_account, query_picture
from mailprint.simulate.camera import EVERYDAY
from mailprint.simulate.designs import envelope
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from mailprint.vision.decode import Scan, decode_image
from mailprint.vision.views import read_face
from support.index import DIFFERS, NOT_ENOUGH, ONLY, Index, house, lone, seen

COVER = envelope("bulk", 1)
STORED_HOUSES = [number for number in range(10, 70) if number % 5 != 3]
INES = ["Ines Okafor", "7 Quay Road", "88120 Tollmouth"]


@pytest.fixture(scope="module")
def street():
    return Index({number: seen(house(COVER, number), seed=number) for number in STORED_HOUSES})


def drawn_on(letter, draw):
    sheet = letter.envelope.sheet.copy()
    draw(sheet, letter.entries[0].place)
    return replace(letter, envelope=replace(letter.envelope, sheet=sheet))


def blanked(letter):
    """With its address under a blank label of the paper's own tone."""
    return replace(letter, entries=())


def answer_to_a_stranger(seed, profile, stored, stranger):
    mail = Mail(1000, seed, PROFILES[profile], 20)
    first, second = (decode_image(each.image, each.dpi) for each in (mail.first_pass(stored), mail.stranger(stranger)))
    return Index({"only": first}).answer(second)


def card(*blocks):
    """Each block is lines, x, y, tone and the width of the pen."""
    grey = np.full((880, 1700), 230, np.uint8)
    for lines, x, y, tone, width in blocks:
        for row, text in enumerate(lines):
            cv2.putText(grey, text, (x, y + 40 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, tone, width, cv2.LINE_AA)
    return Scan(cv2.GaussianBlur(grey, (3, 3), 0), 200)


@pytest.mark.parametrize("condition", EVERYDAY)
def test_a_house_is_told_from_its_neighbours_under(street, condition):
    for number in (16, 36, 59):
        assert street.answer(seen(house(COVER, number), condition)) == ("match", str(number))


@pytest.mark.parametrize("number", [3, 18, 33, 38, 63, 68, 86, 116])
def test_a_stranger_from_the_street_differs_from_a_neighbour(street, number):
    decision = street.decide(seen(house(COVER, number)))
    assert (decision.status, decision.reason, decision.why) == ("no_match", "unknown", "differs")
    assert int(decision.closest) in STORED_HOUSES


def test_a_stranger_from_elsewhere_was_never_seen(street):
    decision = street.decide(seen(envelope("handwritten", 1).letter(0)))
    assert (decision.status, decision.why, decision.closest) == ("no_match", "never_seen", None)


def test_a_hidden_address_is_not_enough(street):
    assert street.answer(seen(blanked(house(COVER, 16)))) == NOT_ENOUGH


def test_a_blank_lookup_says_so(street):
    decision = street.decide(Scan(np.full((900, 1700), 255, np.uint8), 200))
    assert (decision.status, decision.reason, decision.why) == ("no_match", "too_little_ink", "not_enough")


KINDS = ["household", "serial", "franked", "inbound", "reply", "form", "advert", "magazine"]
SLID = pytest.mark.xfail(reason="print that the sliding label hides or bares still raises too much doubt", strict=True)


def mailings(slid=None):
    return [pytest.param(*case, marks=[SLID] * (case == slid)) for case in product(KINDS, (1, 2))]


@cache
def crowd_of(kind, seed):
    cover = envelope(kind, seed)
    return Index({number: seen(cover.letter(number), seed=number) for number in range(8) if number != 2})


@pytest.mark.parametrize(("kind", "seed"), mailings(slid=("magazine", 2)))
def test_a_letter_is_found_in_its_mailing_wherever_they_differ(kind, seed):
    assert crowd_of(kind, seed).answer(seen(envelope(kind, seed).letter(1))) == ("match", "1")


@pytest.mark.parametrize(("kind", "seed"), mailings(slid=("magazine", 1)))
def test_the_first_letter_of_a_mailing_is_found(kind, seed):
    letter = envelope(kind, seed).letter(1)
    assert lone(letter).answer(seen(letter)) == ONLY


@pytest.mark.parametrize(("kind", "seed"), mailings())
def test_no_other_letter_of_the_mailing_passes(kind, seed):
    cover, crowd = envelope(kind, seed), crowd_of(kind, seed)
    stranger = seen(cover.letter(2))
    assert crowd.answer(stranger) == lone(cover.letter(1)).answer(stranger) == DIFFERS
    assert crowd.answer(seen(cover.letter(1), "hidden"))[0] == "no_match"


@pytest.mark.parametrize("kind", ["bulk", "window"])
@pytest.mark.parametrize(("stored", "shown"), [(33, 38), (38, 33), (66, 68), (1, 12), (12, 1), (1, 11)])
@pytest.mark.parametrize("line", ["{} Mill Lane", "Hauptstrasse {}"])
def test_one_digit_is_noticed_with_no_other_neighbour_to_point_at_it(kind, stored, shown, line):
    cover = envelope(kind, 2)
    index = lone(house(cover, stored, line))
    assert index.answer(seen(house(cover, shown, line))) == DIFFERS
    assert index.answer(seen(house(cover, stored, line))) == ONLY


@pytest.mark.parametrize(("stored", "stranger"), [(138, 1235), (183, 5019)])
def test_the_same_town_does_not_make_up_for_another_name_and_street(stored, stranger):
    assert answer_to_a_stranger(9201, "crowds", stored, stranger) == DIFFERS


@pytest.mark.parametrize(
    ("stored", "stranger"), [pytest.param(756, 1374, id="an address that moved"), pytest.param(597, 3144, id="a date")]
)
def test_print_near_the_edge_counts(stored, stranger):
    assert answer_to_a_stranger(9302, "lone", stored, stranger) == DIFFERS


def test_a_slogan_beside_the_address_does_not_make_up_for_an_address_that_lies_elsewhere():
    cover = envelope("bulk", 155)
    stored = cover.letter(0)
    other = cover.addressed([*cover.letter(4).address[:2], *stored.address[2:]], 4)
    assert lone(stored).answer(seen(other, "cancelled")) == DIFFERS


def test_an_envelope_full_of_print_does_not_stand_in_for_a_hidden_address():
    def advertise(sheet, place):
        for column in range(3):
            for line in range(4):
                corner = 60 + 330 * column, place.top - 260 + 32 * line
                cv2.putText(sheet, f"Offer {column} of {line} days", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 30, 2)

    index = lone(drawn_on(house(COVER, 16), advertise))
    assert index.answer(seen(drawn_on(house(COVER, 16), advertise))) == ONLY
    assert index.answer(seen(blanked(drawn_on(house(COVER, 61), advertise)))) == NOT_ENOUGH


@pytest.mark.parametrize("seed", [1054, 1087])
def test_a_slogan_does_not_stand_in_for_the_address(seed):
    cover = envelope(("bulk", "window")[seed % 2], seed)
    index = lone(cover.addressed(INES))
    assert index.answer(seen(cover.addressed(INES))) == ONLY
    assert index.answer(seen(blanked(house(cover, 19)))) == NOT_ENOUGH
    assert index.answer(seen(house(cover, 19), "hidden")) in (DIFFERS, NOT_ENOUGH)  # under a label with print


def test_a_letter_stored_with_its_address_hidden_does_not_claim_its_mailing():
    cover = envelope("bulk", 3)
    scans = {number: seen(house(cover, number), seed=number) for number in (11, 24, 57)}
    index = Index(scans | {"hidden": seen(house(cover, 99), "hidden", seed="first")})
    assert index.answer(seen(cover.addressed(INES))) in (DIFFERS, NOT_ENOUGH)
    assert index.answer(seen(blanked(cover.addressed(INES)))) == NOT_ENOUGH
    assert index.answer(seen(house(cover, 24))) == ("match", "24")


def test_the_same_address_on_another_senders_envelope_is_another_letter():
    ours = envelope("bulk", 4)
    theirs = replace(ours, sheet=ours.sheet.copy())
    for x, y, width, height in (block.box for block in read_face(Scan(ours.sheet, 200)).blocks):
        theirs.sheet[y : y + height, x : x + width] = cv2.flip(ours.sheet[y : y + height, x : x + width], 1)
    assert lone(house(ours, 5)).answer(seen(house(theirs, 5))) == DIFFERS


@pytest.mark.parametrize("seed", [1002, 1004, 1008, 1012])
def test_the_same_address_on_an_envelope_with_another_layout_is_another_letter(seed):
    ours = envelope("bulk", seed)
    others = (envelope("bulk", f"{seed}-{number}").sheet for number in range(99))
    theirs = replace(ours, sheet=next(sheet for sheet in others if sheet.shape == ours.sheet.shape).copy())
    theirs.sheet[ours.fields[0].slot.area] = np.median(theirs.sheet)
    index = lone(house(ours, 5))
    assert index.answer(seen(house(theirs, 5))) in (DIFFERS, NOT_ENOUGH)
    assert index.answer(seen(house(ours, 5), "cancelled", "label")) == ONLY


@pytest.mark.parametrize("seed", [0, 36])
def test_an_image_cropped_through_the_senders_print_is_the_same_letter(seed):
    letter = house(envelope("bulk", seed), 5)
    assert lone(letter).answer(Scan(seen(letter).grey[130:-40, 130:-130], 200)) == ONLY


def test_a_faint_postmark_under_a_new_one_is_not_another_address():
    address, old = (INES, 700, 450, 30, 3), (["HARWICK NORTH", "14 AUG 1130 PM", "SORTING OFFICE"], 700, 200, 185, 2)
    new = ["Mail Centre 67", "04 March 2027", "Delivered by us"], 690, 180, 10, 4
    other = ["Anton Weber GmbH", "19 Mill Lane Yard", "10245 Greyborough"], 700, 200, 185, 2
    index = Index({"only": card(address, old)})
    assert index.answer(card(address, old, new)) == ONLY
    assert index.answer(card(address, other)) == DIFFERS


@pytest.mark.parametrize("seed", range(4))
def test_one_page_of_writing_is_not_taken_for_another(seed):
    index = lone(envelope("postcard", seed).letter(0))
    assert index.answer(seen(envelope("postcard", seed).letter(0))) == ONLY
    assert index.answer(seen(envelope("postcard", seed).letter(1)))[0] == "no_match"  # the same words, written again
    assert index.answer(seen(envelope("postcard", seed + 4).letter(0))) == ("no_match", "never_seen")


def test_a_letter_that_lost_one_address_and_gained_another_is_another_letter():
    offers = ["Great spring offers", "for all our readers", "until 31 March"], 700, 330, 30, 2
    ours = card(offers, (INES, 520, 540, 30, 2))
    index = Index({"only": ours})
    assert index.answer(ours) == ONLY
    assert index.answer(card(offers, (["Anton Weber", "19 Mill Lane", "10245 Harwick"], 920, 540, 30, 2))) == DIFFERS


def test_a_crease_from_the_sender_to_the_address_does_not_make_them_one():
    def crease(sheet, place):
        cv2.line(sheet, (100, 80), (place.left + 60, place.top + 50), int(0.7 * sheet.max()), 5, cv2.LINE_AA)

    index = lone(drawn_on(house(COVER, 7), crease))
    assert index.answer(seen(house(COVER, 7))) == ONLY
    assert index.answer(seen(COVER.addressed(INES))) == DIFFERS


def lone_and_stranger(seed, stored, stranger):
    """The stranger, and the answer to it when only that letter is stored."""
    mail = Mail(1000, seed, PROFILES["lone"], mailings=20)
    first, second = mail.first_pass(stored), mail.stranger(stranger)
    index = Index({"only": decode_image(first.image, first.dpi)})
    return second, index.answer(decode_image(second.image, second.dpi))


@pytest.mark.parametrize(("stored", "stranger"), [(595, 783), (961, 6278), (176, 6787)])
def test_a_crease_that_disagrees_more_than_a_changed_glyph_does_not_hide_it(stored, stranger):
    second, answer = lone_and_stranger(9001, stored, stranger)
    assert (second.conditions, answer) == (("creased",), DIFFERS)


@pytest.mark.parametrize(("stored", "stranger", "kind"), [(493, 4097, "advert"), (861, 1366, "magazine")])
def test_a_picture_beside_a_label_does_not_hide_a_changed_glyph_on_it(stored, stranger, kind):
    second, answer = lone_and_stranger(9102, stored, stranger)
    assert (second.kind, answer) == (kind, DIFFERS)


def test_a_barcode_and_a_town_do_not_make_up_for_another_name_and_street():
    def letter(name, street, seed):
        def barcode(sheet, place):
            for bar, (up, down) in enumerate(np.random.default_rng(seed).integers(0, 2, (60, 2)).tolist()):
                left = place.left + 9 * bar
                sheet[place.top - 26 - 10 * up : place.top - 16 + 10 * down, left : left + 4] = 40

        return drawn_on(COVER.addressed([name, street, "12345 Harwick"]), barcode)

    index = lone(letter("Ada Lindqvist", "38 Mill Lane", 1))
    assert index.answer(seen(letter("Ada Lindqvist", "38 Mill Lane", 1), "bilevel")) == ONLY
    assert index.answer(seen(letter("Ines Okafor", "7 Quay Road", 2), "bilevel")) == DIFFERS


def test_a_house_is_found_when_its_neighbours_have_longer_numbers():
    index = Index({number: seen(house(COVER, number), seed=number) for number in (7, *range(100, 125))})
    assert index.answer(seen(house(COVER, 7))) == ("match", "7")


@pytest.mark.parametrize("name", ["slender", "faint", "light-belt", "poor-camera", "roaming"])
def test_other_mail_and_cameras(name):
    cover, profile = envelope("bulk", 5, PROFILES[name]), PROFILES[name]
    index = Index({number: seen(house(cover, number), seed=number, profile=profile) for number in (21, 27, 41)})
    assert index.answer(seen(house(cover, 27), profile=profile)) == ("match", "27")
    assert index.answer(seen(house(cover, 47), profile=profile)) == DIFFERS


@pytest.mark.parametrize("conditions", [(), ("flipped",)])
def test_the_account_points_at_the_digit_that_differs_and_adds_up(conditions):
    letter = house(COVER, 33)
    index, place = lone(letter), letter.entries[0].place
    decision, face = index.identify(seen(house(COVER, 73), *conditions))
    account = account_of(decision.candidates[0].weighed)
    assert account.flipped == bool(conditions)
    assert [region.state for region in account.regions if region.weight < -2] == ["changed"]
    weights = account.face_weight + sum(region.weight for region in account.regions)
    assert -np.logaddexp(0, -account.log_odds) == pytest.approx(weights, abs=0.02)
    x, y, width, height = account.spots[0].stored
    assert abs(x + width / 2 - place.left) < 30
    assert abs(y + height / 2 - (place.top + place.height / 2)) < 25
    picture = draw_account(Ink.from_bytes(index.inks["only"]), query_picture(face), account)
    assert picture.shape[1] > 2 * face.size[0] - 50
    assert (picture[..., 2] > picture[..., 0].astype(int) + 100).any()
