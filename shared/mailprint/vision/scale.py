"""Guesses a resolution that neither the message nor the file gives, from the size of the letter."""

import math

from mailprint.vision.outline import Outline

_CAMERA_DPI = (200, 300, 150, 240, 256, 400, 600, 100, 212, 120)
_ENVELOPES_MM = (
    *((220, 110), (229, 114), (162, 114), (229, 162), (324, 229), (176, 125), (250, 176), (235, 125)),  # ISO 269, DIN
    *((241, 105), (225, 98), (165, 92), (191, 98), (184, 133), (229, 152), (305, 229)),  # North America
    *((235, 120), (205, 90), (230, 120), (208, 110)),  # Japan, China
    *((148, 105), (152, 102), (210, 105)),  # postcards
)
_TOLERANCE = 0.02
_PLAUSIBLE_LENGTH_MM = (85, 360)
_USUAL_LENGTH_MM = 210


def likely_resolutions(outline: Outline, default_dpi: float) -> list[float]:
    """The resolutions worth trying, best first: those that make the letter a standard size, then a plausible one."""
    long, short = max(outline.size) * 25.4, min(outline.size) * 25.4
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
        return [*resized, *sorted(plausible, key=rank), default_dpi]
    return [*sorted(plausible, key=rank), *resized]
