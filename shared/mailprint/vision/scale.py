"""Which resolutions an image may have. A file's tag can be missing or wrong, but a letter has a known size."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from mailprint.record.arrays import INK_DPI
from mailprint.vision.decode import Scan
from mailprint.vision.outline import Outline

Size = tuple[int, int]
"""The width and height of a face."""

_CAMERA_DPI = (200, 300, 150, 240, 256, 400, 600, 100, 212, 120)
_ENVELOPES_MM = (
    *((220, 110), (229, 114), (162, 114), (229, 162), (324, 229), (176, 125), (250, 176), (235, 125)),  # ISO 269, DIN
    *((241, 105), (225, 98), (165, 92), (191, 98), (184, 133), (229, 152), (305, 229)),  # North America
    *((235, 120), (205, 90), (230, 120), (208, 110)),  # Japan, China
    *((148, 105), (152, 102), (210, 105)),  # postcards
    *((297, 210), (210, 148), (279, 216)),  # sheets and magazines
)
_TOLERANCE = 0.02
_PLAUSIBLE_LENGTH_MM = (85, 360)
_USUAL_LENGTH_MM = 210
_SAME_SHAPE = 0.03  # two belts stretch a letter differently, and its sides are rounded to a millimetre
_MOST_STORED_SIZES = 4


def likely_resolutions(scan: Scan, outline: Outline, stored_sizes: Iterable[Size]) -> Iterator[float]:
    """The resolutions worth trying, best first and each once."""
    best, *others = (
        [scan.dpi] if scan.dpi_known else _guesses(outline.size if outline.on_belt else scan.grey.shape, scan.dpi)
    )
    yield best
    tried = [best]

    def is_new(dpi: float) -> bool:
        return not any(math.isclose(dpi, known, rel_tol=_TOLERANCE) for known in tried)

    by_stored_size = islice(filter(is_new, _scaled_to(outline, stored_sizes)), _MOST_STORED_SIZES)
    for dpi in chain(by_stored_size, filter(is_new, others)):
        tried.append(dpi)
        yield dpi


def _scaled_to(outline: Outline, sizes: Iterable[Size]) -> Iterator[float]:
    """The resolutions at which the letter is as large as stored letters of its shape."""
    long, short = max(outline.size), min(outline.size)
    for size in sizes:
        if math.isclose(max(size) / min(size), long / short, rel_tol=_SAME_SHAPE):
            yield INK_DPI * math.sqrt(long * short / math.prod(size))


def _guesses(sides: Sequence[float], default_dpi: float) -> list[float]:
    """Those that make the letter a standard size, then a plausible one."""
    long, short = max(sides) * 25.4, min(sides) * 25.4
    usual = list(dict.fromkeys((default_dpi, *_CAMERA_DPI)))

    def is_standard(dpi: float) -> bool:
        return any(
            math.isclose(long / dpi, length, rel_tol=_TOLERANCE)
            and math.isclose(short / dpi, height, rel_tol=_TOLERANCE)
            for length, height in _ENVELOPES_MM
        )

    def rank(dpi: float) -> tuple[bool, bool, float]:
        return not is_standard(dpi), dpi != default_dpi, abs(math.log(long / dpi / _USUAL_LENGTH_MM))

    plausible = [dpi for dpi in usual if _PLAUSIBLE_LENGTH_MM[0] <= long / dpi <= _PLAUSIBLE_LENGTH_MM[1]]
    resized = [  # a picture scaled by hand has no usual resolution, but keeps the shape of its envelope
        long / length
        for length, height in _ENVELOPES_MM
        if math.isclose(long / short, length / height, rel_tol=_TOLERANCE)
        and not any(math.isclose(long / length, dpi, rel_tol=_TOLERANCE) for dpi in plausible)
    ]
    if not any(map(is_standard, plausible)) and default_dpi not in plausible:
        return [*sorted(resized, key=rank), *sorted(plausible, key=rank), default_dpi]
    return [*sorted(plausible, key=rank), *sorted(resized, key=rank)]
