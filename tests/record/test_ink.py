import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailprint.record.ink import Ink, Region, Sort
from mailprint.record.tones import compress, expand
from mailprint.record.version import FORMAT_VERSION, NewerFormat


@st.composite
def pictures(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 40)), 8 * draw(st.integers(1, 12))
    return (random.integers(0, 4, shape) * (random.random(shape) < draw(st.floats(0, 1)))).astype(np.uint8)


def ink_of(tones):
    height, width = tones.shape
    return Ink((width + 8, height + 3), (Region((8, 3, width, height), Sort.DARK, 200, compress(tones)),))


@settings(deadline=None)
@given(pictures())
def test_ink_comes_back_pixel_for_pixel(tones):
    ink = Ink.from_bytes(ink_of(tones).to_bytes())
    assert ink == ink_of(tones)
    assert np.array_equal(255 - ink.picture()[3:, 8:], tones * 85)


def test_blank_paper_costs_almost_nothing():
    assert len(compress(np.zeros((400, 800), np.uint8))) < 30


def test_noise_fits_the_buffer():
    tones = np.random.default_rng(0).integers(0, 4, (300, 400)).astype(np.uint8)
    assert np.array_equal(expand(compress(tones), 300, 400), tones)


@settings(deadline=None)
@given(pictures(), st.data())
def test_damaged_ink_is_refused_or_still_a_picture(tones, data):
    damaged = bytearray(ink_of(tones).to_bytes())
    damaged[data.draw(st.integers(5, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        ink = Ink.from_bytes(bytes(damaged))
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert ink.picture().shape == ink.size[::-1]


def test_every_truncation_is_refused():
    whole = ink_of(np.eye(8, dtype=np.uint8)).to_bytes()
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="damaged"):
            Ink.from_bytes(whole[:length])


def test_a_newer_format_is_refused_with_the_remedy():
    with pytest.raises(NewerFormat, match="upgrade"):
        Ink.from_bytes(bytes([FORMAT_VERSION + 1]) + b"anything")


def test_the_sorts_of_ink_and_the_kind_of_camera_come_back():
    tones = np.eye(8, dtype=np.uint8) * 3
    regions = tuple(Region.of((0, 0, 8 * sort.step, 8 * sort.step), sort, 90, tones) for sort in Sort)
    assert Ink.from_bytes(Ink((32, 32), regions, bilevel=True).to_bytes()) == Ink((32, 32), regions, bilevel=True)


def test_the_guesses_that_format_1_stored_count_for_nothing():
    def format_1(print_share, address_likeness):
        data = bytearray(ink_of(np.eye(8, dtype=np.uint8)).to_bytes())
        data[0], data[14], data[15] = 1, print_share, address_likeness
        return Ink.from_bytes(bytes(data))

    assert format_1(100, 255) == format_1(1, 0)
