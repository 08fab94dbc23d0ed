import cv2
import numpy as np
import pytest

from mailprint.record.arrays import MM
from mailprint.record.ink import Sort
from mailprint.simulate.canvas import press
from mailprint.simulate.lettering import Typeface, printed
from mailprint.vision.decode import Scan
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.ink import extract_ink
from mailprint.vision.views import LONGEST_SIDE_MM, read_face

ADDRESS = (110, 60)


def envelope():
    """220 x 110 mm, with a sender in the corner and an address in a framed window."""
    sheet = np.full((round(110 * MM), round(220 * MM)), 200, np.uint8)
    for (x, y), scale in ((ADDRESS, 0.9), ((10, 12), 0.7)):
        for line, text in enumerate(("Ada Lindqvist", "38 Mill Lane", "12345 Harwick")):
            cv2.putText(
                sheet, text, (round(x * MM), round((y + 5 * line) * MM)), cv2.FONT_HERSHEY_SIMPLEX, scale, 30, 2
            )
    cv2.rectangle(sheet, (round(106 * MM), round(52 * MM)), (round(200 * MM), round(90 * MM)), 90, 2)
    return sheet


def on_belt(sheet, degrees, belt, dpi=200):
    padded = cv2.copyMakeBorder(sheet, 260, 260, 100, 100, cv2.BORDER_CONSTANT, value=belt)
    turn = cv2.getRotationMatrix2D((padded.shape[1] / 2, padded.shape[0] / 2), degrees, 1)
    turned = cv2.warpAffine(padded, turn, padded.shape[::-1], borderValue=belt)
    return cv2.resize(turned, None, fx=dpi / 200, fy=dpi / 200, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize(
    ("degrees", "belt", "dpi"), [(0, 20, 200), (4, 20, 150), (-6, 250, 200), (2, 160, 400), (12, 40, 200)]
)
def test_the_letter_is_cropped_deskewed_and_scaled(degrees, belt, dpi):
    ink = extract_ink(read_face(Scan(on_belt(envelope(), degrees, belt, dpi), dpi)))
    assert np.array(ink.size) / MM == pytest.approx((220, 110), abs=2.5)
    address, _sender = sorted(ink.regions, key=lambda region: -region.box[0])
    assert np.array(address.box[:2]) / MM == pytest.approx((ADDRESS[0], ADDRESS[1] - 3), abs=3)
    assert address.box[3] / MM < 20  # neither skewed nor joined to the window's frame


@pytest.mark.parametrize("dpi", [150, 200, 300])
def test_a_standard_envelope_reveals_its_resolution(dpi):
    face = read_face(Scan(on_belt(envelope(), 2, 20, dpi), 200, dpi_known=False))
    assert np.array(face.size) / MM == pytest.approx((220, 110), abs=2.5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (900, 1700)])
@pytest.mark.parametrize("tone", [0, 255])
def test_a_blank_has_too_little_ink(shape, tone):
    with pytest.raises(TooLittleInk):
        extract_ink(read_face(Scan(np.full(shape, tone, np.uint8), 200)))


def test_a_blank_envelope_under_a_noisy_camera_has_too_little_ink():
    blank = on_belt(np.full((800, 1700), 170, np.uint8), 2, 25)
    noisy = (blank + np.random.default_rng(0).normal(0, 7, blank.shape)).clip(0, 255).astype(np.uint8)
    with pytest.raises(TooLittleInk):
        extract_ink(read_face(Scan(noisy, 200)))


def test_an_absurd_resolution_cannot_inflate_the_work():
    assert max(read_face(Scan(envelope(), 0.01)).size) <= LONGEST_SIDE_MM * MM


def test_a_letter_half_in_shadow_keeps_its_outline_and_its_ink():
    image = on_belt(envelope(), 2, 30)
    light = np.interp(np.arange(len(image)), [0.45 * len(image), 0.5 * len(image)], [1, 0.22])[:, None]
    lit, shaded = (extract_ink(read_face(Scan(grey, 200))) for grey in (image, (image * light).astype(np.uint8)))
    assert np.array(shaded.size) / MM == pytest.approx((220, 110), abs=2.5)
    assert (255 - shaded.picture()).mean() == pytest.approx((255 - lit.picture()).mean(), rel=0.1)


def test_light_print_is_stored_as_its_strokes():
    usual, reversed_ = (
        extract_ink(read_face(Scan(on_belt(sheet, 0, 10), 200))) for sheet in (envelope(), 255 - envelope())
    )
    assert [region.sort for region in reversed_.regions[:2]] == [Sort.LIGHT] * 2
    assert np.corrcoef(usual.picture()[400:].ravel(), reversed_.picture()[400:].ravel())[0, 1] > 0.7


def test_large_type_is_stored():
    sheet = np.full((880, 1700), 220, np.uint8)
    cv2.polylines(sheet, [np.array([[500, 600], [600, 250], [700, 600], [800, 250]])], False, 30, 45)
    broad = next(region for region in extract_ink(read_face(Scan(sheet, 200))).regions if region.sort is Sort.BROAD)
    assert (broad.darkness > 0).sum() * Sort.BROAD.step**2 == pytest.approx((sheet < 128).sum(), rel=0.25)


def test_small_dense_print_is_stored_without_gaps():
    line = printed(["Haushaltswarenversandhandelsgesellschaft"] * 3, Typeface(size=2.3, weight=700, width=0.85))
    sheet = np.full((880, 1704), 220, np.uint8)
    press(sheet, line, 600, 400, 0.85)
    columns = (extract_ink(read_face(Scan(sheet, 200))).picture()[:, 612 : 588 + line.shape[1]] < 255).any(axis=0)
    assert np.convolve(columns, np.ones(12), "valid").min() > 0


def regions_at(sheet, x, y):
    regions = extract_ink(read_face(Scan(on_belt(sheet, 0, 10), 200))).regions
    shown = (each for each in regions if each.sort is Sort.DARK and each.darkness.any())
    return [each for each in shown if 0 < x - each.box[0] < each.box[2] and 0 < y - each.box[1] < each.box[3]]


def test_a_region_ends_at_the_edge_of_a_label():
    sheet, lines = np.full((880, 1704), 200, np.uint8), printed(["Ada Lindqvist", "38 Mill Lane"], Typeface(size=3.5))
    press(sheet, lines, 800 - lines.shape[1], 400, 0.85)
    sheet[360:520, 800:1200] = 225
    press(sheet, lines, 832, 400, 0.85)
    (label,) = regions_at(sheet, 900, 420)
    assert label.box[0] > 780


def test_faint_print_on_a_label_is_not_taken_for_the_grain_of_the_picture_around_it():
    blots = np.random.default_rng(0).integers(70, 220, (55, 107), np.uint8)
    sheet = cv2.resize(blots, (1704, 880), interpolation=cv2.INTER_CUBIC)
    sheet[380:520, 800:1100] = 225
    press(sheet, printed(["Great offers"], Typeface(size=9)), 200, 100, 0.95)
    press(sheet, printed(["Ada Lindqvist", "38 Mill Lane", "Harwick"], Typeface(size=3.5)), 825, 400, 0.28)
    label = min(regions_at(sheet, 900, 450), key=lambda each: each.box[2])
    assert (label.is_two_toned, label.box[2] < 400) == (False, True)
