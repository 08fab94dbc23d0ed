import json
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from mailprint.evaluate.camera.faults import Overlap, faults_between, faults_of, faults_of_a_pair
from mailprint.evaluate.camera.geometry import Distortion, measure_distortion
from mailprint.evaluate.camera.quality import Quality, measure_quality
from mailprint.runtime.errors import UserError
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES
from mailprint.vision.decode import Scan, decode_image

MAIL = Mail(8, 11, PROFILES["one-of-a-kind"])


@cache
def passes(number):
    return tuple(decode_image(photo.image).grey for photo in (MAIL.first_pass(number), MAIL.second_pass(number)))


def resized(along, across):
    return lambda grey: cv2.resize(grey, None, fx=along, fy=across, interpolation=cv2.INTER_AREA)


def streaked(tone):
    def spoil(grey):
        grey = grey.copy()
        for row in (200, 333, 501):
            grey[row : row + 2] = tone(grey[row : row + 2])
        return grey

    return spoil


def unspoilt(grey):
    return grey


FAULTS = {
    "mirrored": (np.fliplr, ["mirrored"], "reads backwards"),
    "mirrored top to bottom": (np.flipud, ["mirrored"], "reads backwards"),
    "finer": (resized(1.5, 1.5), ["resolution"], "about 300 dpi rather than 200"),
    "coarser": (resized(0.6, 0.6), ["resolution"], "about 120 dpi rather than 200"),
    "longer": (resized(1.2, 1), ["stretched"], "20% longer"),
    "longer, lying on its side": (lambda grey: np.rot90(resized(1.2, 1)(grey)), ["stretched"], "20% longer"),
    "half as long": (resized(0.5, 1), ["stretched"], "50% shorter"),
    "dark": (lambda grey: grey // 5, ["dark"], "raise its light"),
    "out of focus": (lambda grey: cv2.GaussianBlur(grey, (0, 0), 3), ["blurred"], "focus its lens"),
    "smeared": (lambda grey: cv2.blur(grey, (9, 1)), ["blurred"], "shorten its exposure"),
    "dust": (streaked(lambda rows: rows // 2), ["streaked"], "3 lines"),
    "stuck pixels": (streaked(lambda _: 255), ["streaked"], "3 lines"),
    "all at once": (
        lambda grey: np.fliplr(resized(1.8, 1.5)(grey)) // 4,
        ["mirrored", "resolution", "stretched", "dark"],
        "300 dpi",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_one_pair_shows_what_is_wrong_and_nothing_else(name):
    spoil, kinds, words = FAULTS[name]
    first, second = passes(0)
    faults = faults_of_a_pair(Scan(first, 200), Scan(np.ascontiguousarray(spoil(second)), 200))
    assert [(fault.camera, fault.kind) for fault in faults] == [("second", kind) for kind in kinds]
    assert words in " ".join(fault.sentence for fault in faults)


@pytest.mark.parametrize("profile", ["crowds", "rough", "faint", "light-belt", "poor-camera", "chinese", "postcards"])
def test_a_healthy_camera_is_not_blamed_for_its_mail(profile):
    mail = Mail(50, 4, PROFILES[profile])
    for number, conditions in enumerate([("bilevel", "flipped"), ("other_dpi", "turned_left", "cancelled")]):
        photos = mail.first_pass(number), mail.second_pass(number, conditions)
        assert faults_of_a_pair(*(decode_image(photo.image) for photo in photos)) == []


def test_two_unlike_letters_show_no_distortion():
    assert measure_distortion(Scan(passes(0)[0], 200), Scan(passes(1)[1], 200)) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (70, 70), (900, 400)])
def test_a_blank_of_any_shape_is_no_fault(shape):
    blank = Scan(np.full(shape, 200, np.uint8), 200)
    assert faults_of_a_pair(blank, Scan(passes(0)[0], 200)) == faults_of_a_pair(blank, blank) == []


def test_a_fine_scan_with_no_tag_is_not_taken_for_a_blurred_one():
    fine = cv2.resize(passes(0)[0], None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert list(faults_of("first", [measure_quality(Scan(fine, 200, dpi_known=False))])) == []


def test_a_few_odd_letters_are_not_a_fault_of_the_camera():
    healthy, dark = Quality(220, 0.1, 0), Quality(40, 0.1, 0)
    assert list(faults_of("first", [healthy] * 8 + [dark] * 3)) == []
    assert [(fault.images, fault.examined) for fault in faults_of("first", [healthy] * 6 + [dark] * 4)] == [(4, 10)]


def test_the_camera_that_states_no_resolution_is_the_one_in_doubt():
    (fault,) = faults_between([Overlap(Distortion(scale=2 / 3), (200, 300), (False, True))])
    assert fault.camera == "first"
    assert "about 300 dpi rather than 200 if the second has 300" in fault.sentence


def write_folders(folder, spoil_first, spoil_second):
    for side, (name, spoil) in enumerate((("first", spoil_first), ("second", spoil_second))):
        (folder / name).mkdir()
        for number in range(4):
            Image.fromarray(spoil(passes(number)[side])).save(folder / name / f"{name}{number}.jpg", dpi=(200, 200))
    return folder / "first", folder / "second"


@pytest.mark.parametrize(
    ("spoil_first", "spoil_second", "expected"),
    [
        (unspoilt, np.fliplr, [("second", "mirrored")]),
        (unspoilt, resized(1.4, 1), [("second", "stretched")]),
        (FAULTS["dust"][0], resized(1.5, 1.5), [("second", "resolution"), ("first", "streaked")]),
    ],
)
def test_evaluate_finds_the_fault_with_no_pairing(run, tmp_path, spoil_first, spoil_second, expected):
    output = run(
        "evaluate", *write_folders(tmp_path, spoil_first, spoil_second), "--report", tmp_path / "r.html"
    ).output
    faults = json.loads((tmp_path / "r.json").read_text())["camera_faults"]
    assert [(fault["camera"], fault["kind"]) for fault in faults] == expected
    assert faults[0]["sentence"] in output
    assert faults[0]["sentence"][:40] in (tmp_path / "r.html").read_text()


def test_the_true_resolution_of_the_second_camera_mends_its_fault(run, tmp_path):
    folders = write_folders(tmp_path, unspoilt, resized(1.5, 1.5))
    run("evaluate", *folders, "--second-dpi", 300, "--report", tmp_path / "r.html")
    figures = json.loads((tmp_path / "r.json").read_text())
    assert (figures["camera_faults"], figures["pilot"]["matched"]["count"]) == ([], 4)


def test_a_camera_so_dark_that_nothing_is_stored_is_named(run, tmp_path):
    with pytest.raises(UserError, match=r"no letter could be stored.*\nThe first camera is too dark"):
        run("evaluate", *write_folders(tmp_path, np.zeros_like, unspoilt), "--report", tmp_path / "r.html")


def test_compare_says_why_a_mirrored_letter_is_not_the_same(run, tmp_path):
    first, second = write_folders(tmp_path, unspoilt, np.fliplr)
    files = first / "first0.jpg", second / "second0.jpg"
    told = run("compare", *files)
    assert told.exit_code == 1
    assert "mirrored" in told.output
    assert [fault["kind"] for fault in json.loads(run("compare", *files, "--json").output)["camera_faults"]] == [
        "mirrored"
    ]
