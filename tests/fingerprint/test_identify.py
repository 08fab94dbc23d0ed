"""Each kind of trouble that once cost a match or made a wrong one, on the project's own simulator."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import letter_codes
from mailprint.retrieval.fingerprint.identify import identify
from mailprint.retrieval.fingerprint.picture import draw_evidence, query_picture
from mailprint.retrieval.fingerprint.table import CodeTable
from mailprint.simulate.camera import CONDITIONS, photograph
from mailprint.simulate.letters import envelope
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from mailprint.vision.decode import Scan, decode_image
from mailprint.vision.face import read_face
from mailprint.vision.ink import extract_ink


def seen(letter, *conditions, seed="second", **options):
    photo = photograph(letter, conditions, seed, **options)
    return decode_image(photo.image, photo.dpi)


class Store:
    def __init__(self, scans):
        inks = {name: extract_ink(read_face(scan)) for name, scan in scans.items()}
        self.inks = {name: ink.to_bytes() for name, ink in inks.items()}
        self.names, self.codes = list(inks), CodeTable.build([letter_codes(ink) for ink in inks.values()])

    def piece_id(self, row):
        return self.names[row]

    def decide(self, scan, closed=(), top=5):
        return identify(
            scan, [self], lambda names: {name: self.inks[name] for name in names if name not in closed}, top
        )

    def match(self, scan, **options):
        decision = self.decide(scan, **options)[0]
        return decision.candidates[0].piece_id if decision.status == "match" else None


def house(cover, number, street="{} Mill Lane"):
    return cover.addressed(["The Occupier", street.format(number), "12345 Harwick"], seed=number)


COVER = envelope("bulk", 1)
STORED_HOUSES = [number for number in range(10, 70) if number % 5 != 3]


@pytest.fixture(scope="module")
def street():
    return Store({str(number): seen(house(COVER, number), seed=number) for number in STORED_HOUSES})


@pytest.mark.parametrize("condition", [condition for condition in CONDITIONS if condition != "hidden"])
def test_a_house_is_told_from_its_neighbours_under(street, condition):
    numbers = [16, 36, 59]
    assert [street.match(seen(house(COVER, number), condition)) for number in numbers] == list(map(str, numbers))


@pytest.mark.parametrize("number", [3, 18, 33, 38, 63, 68, 86, 116])
def test_a_stranger_from_the_street_matches_nobody(street, number):
    decision, _ = street.decide(seen(house(COVER, number)))
    assert (decision.status, decision.reason) == ("no_match", "unknown")


def test_a_hidden_address_matches_nobody(street):
    assert street.match(seen(house(COVER, 16), "hidden")) is None


def test_an_envelope_full_of_print_does_not_stand_in_for_a_hidden_address():
    def advertise(sheet, place):
        for column in range(3):
            for line in range(4):
                corner = 60 + 330 * column, place.top - 260 + 32 * line
                cv2.putText(sheet, f"Offer {column} of {line} days", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 30, 2)

    store = Store({"only": seen(drawn_on(house(COVER, 16), advertise), seed="first")})
    assert store.match(seen(drawn_on(house(COVER, 16), advertise))) == "only"
    assert store.match(seen(drawn_on(house(COVER, 61), advertise), "hidden")) is None


def test_a_closed_letter_matches_nobody(street):
    assert street.match(seen(house(COVER, 16)), closed={"16"}) is None


@pytest.mark.parametrize("kind", ["bulk", "window"])
@pytest.mark.parametrize(("stored", "shown"), [(33, 38), (38, 33), (66, 68), (1, 12), (12, 1), (1, 11)])
@pytest.mark.parametrize("line", ["{} Mill Lane", "Hauptstrasse {}"])
def test_one_digit_is_noticed_with_no_other_neighbour_to_point_at_it(kind, stored, shown, line):
    cover = envelope(kind, 2)
    store = Store({"only": seen(house(cover, stored, line), seed="first")})
    assert store.match(seen(house(cover, shown, line))) is None
    assert store.match(seen(house(cover, stored, line))) == "only"


def test_a_letter_stored_with_its_address_hidden_does_not_claim_its_mailing():
    cover = envelope("bulk", 3)
    scans = {str(number): seen(house(cover, number), seed=number) for number in (11, 24, 57)}
    store = Store(scans | {"hidden": seen(house(cover, 99), "hidden", seed="first")})
    stranger = cover.addressed(["Ines Okafor", "7 Quay Road", "88120 Tollmouth"])
    assert store.match(seen(stranger)) is None
    assert store.match(seen(stranger, "hidden")) is None
    assert store.match(seen(house(cover, 24))) == "24"


def test_the_same_address_on_another_senders_envelope_is_another_letter():
    ours = envelope("bulk", 4)
    theirs = replace(ours, sheet=ours.sheet.copy())
    for x, y, width, height in (block.box for block in read_face(Scan(ours.sheet, 200)).blocks):
        theirs.sheet[y : y + height, x : x + width] = cv2.flip(ours.sheet[y : y + height, x : x + width], 1)
    assert Store({"ours": seen(house(ours, 5), seed="first")}).match(seen(house(theirs, 5))) is None


@pytest.mark.parametrize("seed", [1002, 1004, 1012])
def test_the_same_address_on_an_envelope_with_another_layout_is_another_letter(seed):
    ours = envelope("bulk", seed)
    others = (envelope("bulk", f"{seed}-{number}").sheet for number in range(99))
    theirs = replace(ours, sheet=next(sheet for sheet in others if sheet.shape == ours.sheet.shape))
    theirs.sheet[ours.slot.area] = np.median(theirs.sheet)
    store = Store({"ours": seen(house(ours, 5), seed="first")})
    assert store.match(seen(house(theirs, 5))) is None
    assert store.match(seen(house(ours, 5), "cancelled", "label")) == "ours"


@pytest.mark.parametrize("seed", [1054, 1087])
def test_a_slogan_that_outranks_the_address_does_not_stand_in_for_it(seed):
    cover = envelope(("bulk", "window")[seed % 2], seed)
    letter = cover.addressed(["Ines Okafor", "7 Quay Road", "88120 Tollmouth"])
    store = Store({"only": seen(letter, seed="first")})
    assert store.match(seen(letter)) == "only"
    assert store.match(seen(house(cover, 19), "hidden")) is None


@pytest.mark.parametrize("seed", [0, 36])
def test_an_image_cropped_through_the_senders_print_is_the_same_letter(seed):
    letter = house(envelope("bulk", seed), 5)
    scan = seen(letter)
    cropped = Scan(scan.grey[130:-40, 130:-130], scan.dpi)
    assert Store({"only": seen(letter, seed="first")}).match(cropped) == "only"


def test_a_faint_postmark_under_a_new_one_is_not_another_address():
    def card(faint, dark=()):
        grey = np.full((880, 1700), 230, np.uint8)
        blocks = ((["Ines Okafor", "7 Quay Road", "88120 Tollmouth"], 700, 450, 30, 3), (faint, 700, 200, 185, 2))
        for lines, x, y, tone, width in (*blocks, (dark, 690, 180, 10, 4)):
            for row, text in enumerate(lines):
                cv2.putText(grey, text, (x, y + 40 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, tone, width, cv2.LINE_AA)
        return Scan(cv2.GaussianBlur(grey, (3, 3), 0), 200)

    old = ["HARWICK NORTH", "14 AUG 1130 PM", "SORTING OFFICE"]
    store = Store({"only": card(old)})
    assert store.match(card(old, ["Mail Centre 67", "04 March 2027", "Delivered by us"])) == "only"
    assert store.match(card(["Anton Weber GmbH", "19 Mill Lane Yard", "10245 Greyborough"])) is None


def test_one_page_of_writing_is_not_taken_for_another():
    mail = Mail(letters=1000, seed=45, profile=PROFILES["postcards"])
    stored, stranger = (decode_image(photo.image, photo.dpi) for photo in (mail.first_pass(479), mail.lookup(55)))
    assert Store({"only": stored}).match(stranger) is None


def test_a_letter_stored_without_its_address_does_not_claim_one_that_adjoins_its_slogan():
    mail = Mail(letters=1000, seed=45, profile=PROFILES["rough"])
    stored, other = (decode_image(photo.image, photo.dpi) for photo in (mail.first_pass(120), mail.lookup(256)))
    assert Store({"hidden": stored}).match(other) is None


def test_a_letter_that_lost_one_address_and_gained_another_is_another_letter():
    def card(lines, left):
        grey = np.full((880, 1700), 230, np.uint8)
        for block, x, y in (
            (["Great spring offers", "for all our readers", "until 31 March"], 700, 330),
            (lines, left, 540),
        ):
            for row, text in enumerate(block):
                cv2.putText(grey, text, (x, y + 40 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, 30, 2, cv2.LINE_AA)
        return Scan(cv2.GaussianBlur(grey, (3, 3), 0), 200)

    ours = card(["Ines Okafor", "7 Quay Road", "88120 Tollmouth"], 520)
    store = Store({"only": ours})
    assert store.match(ours) == "only"
    assert store.match(card(["Anton Weber", "19 Mill Lane", "10245 Harwick"], 920)) is None


def drawn_on(letter, draw):
    sheet = letter.envelope.sheet.copy()
    draw(sheet, letter.place)
    return replace(letter, envelope=replace(letter.envelope, sheet=sheet))


def test_a_crease_from_the_sender_to_the_address_does_not_make_them_one():
    def crease(sheet, place):
        cv2.line(sheet, (100, 80), (place.left + 60, place.top + 50), int(0.7 * sheet.max()), 5, cv2.LINE_AA)

    store = Store({"creased": seen(drawn_on(house(COVER, 7), crease), seed="first")})
    assert store.match(seen(house(COVER, 7))) == "creased"
    assert store.match(seen(COVER.addressed(["Ines Okafor", "2 Quay Road", "88120 Tollmouth"]))) is None


def test_a_barcode_and_a_town_do_not_make_up_for_another_name_and_street():
    def letter(name, street, seed):
        def barcode(sheet, place):
            for bar, (up, down) in enumerate(np.random.default_rng(seed).integers(0, 2, (60, 2)).tolist()):
                left = place.left + 9 * bar
                sheet[place.top - 26 - 10 * up : place.top - 16 + 10 * down, left : left + 4] = 40

        return drawn_on(COVER.addressed([name, street, "12345 Harwick"]), barcode)

    store = Store({"ada": seen(letter("Ada Lindqvist", "38 Mill Lane", 1), seed="first")})
    assert store.match(seen(letter("Ada Lindqvist", "38 Mill Lane", 1), "bilevel")) == "ada"
    assert store.match(seen(letter("Ines Okafor", "7 Quay Road", 2), "bilevel")) is None


def test_a_house_is_found_when_its_neighbours_have_longer_numbers():
    store = Store({str(number): seen(house(COVER, number), seed=number) for number in (7, *range(100, 125))})
    assert store.match(seen(house(COVER, 7))) == "7"


def test_small_dense_print_is_stored_without_gaps():
    cover = replace(COVER, face=replace(COVER.face, size=2.3, weight=700, width=0.85))
    letter = cover.addressed(["Haushaltswarenversandhandelsgesellschaft"] * 3)
    ink = extract_ink(read_face(seen(letter)))
    x, y, width, height = letter.place
    columns = ink.darkness()[y : y + height, x + 12 : x + width - 12].any(axis=0)
    assert np.convolve(columns, np.ones(12), "valid").min() > 0


@pytest.mark.parametrize("copies", [2, 30])
def test_every_twin_is_listed_whatever_top_says(copies):
    store = Store(dict.fromkeys(map(str, range(copies)), seen(house(COVER, 7), seed="first")))
    decision, _ = store.decide(seen(house(COVER, 7)), top=1)
    assert decision.status == "ambiguous"
    assert [candidate.fits for candidate in decision.candidates] == [True] * copies


@pytest.mark.parametrize("profile", ["slender", "faint", "light-belt", "poor-camera", "roaming"])
def test_other_mail_and_cameras(profile):
    cover, camera = envelope("bulk", 5, PROFILES[profile]), PROFILES[profile].camera
    store = Store({str(number): seen(house(cover, number), seed=number, camera=camera) for number in (21, 27, 41)})
    assert store.match(seen(house(cover, 27), camera=camera)) == "27"
    assert store.match(seen(house(cover, 47), camera=camera)) is None


@pytest.mark.parametrize("dpi", [150, 300])
def test_a_missing_resolution_does_not_cost_the_match_on_either_pass(dpi):
    known, unknown = seen(house(COVER, 7), seed="first"), Scan(seen(house(COVER, 7), dpi=dpi).grey, 200, False)
    assert Store({"7": known}).match(unknown) == "7"
    assert Store({"7": unknown}).match(known) == "7"


def test_a_blank_lookup_says_so(street):
    assert street.decide(Scan(np.full((900, 1700), 255, np.uint8), 200))[0].reason == "too_little_ink"


@pytest.mark.parametrize("conditions", [(), ("flipped",)])
def test_the_evidence_points_at_the_digit_that_differs(conditions):
    letter = house(COVER, 33)
    store = Store({"33": seen(letter, seed="first")})
    decision, face = store.decide(seen(house(COVER, 73), *conditions))
    evidence = decision.candidates[0].evidence
    assert (evidence.flipped, evidence.regions[0].state) == (bool(conditions), "changed")
    x, y, width, height = evidence.spots[0].stored
    assert abs(x + width / 2 - letter.place.left) < 30
    assert abs(y + height / 2 - (letter.place.top + letter.place.height / 2)) < 25
    picture = draw_evidence(Ink.from_bytes(store.inks["33"]), query_picture(face), evidence)
    assert picture.shape[1] > 2 * face.size[0] - 50
    assert (picture[..., 2] > picture[..., 0].astype(int) + 100).any()
