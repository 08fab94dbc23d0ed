"""Which way lines of print run. A face is stored with its lines level, where a changed glyph shows best."""

import cv2
import numpy as np

from mailprint.record.arrays import INKED, Pixels

CLEARLY = 2
"""From this ratio on, either way, `runs_across` leaves no doubt."""
_A_WORD = np.ones((1, 9), np.uint8)


def runs_across(inked: Pixels) -> float:
    """Above 1 where more ink lies in words along a row than along a column. `inked` has 1 or 0 for each millimetre."""
    in_rows, in_columns = (
        cv2.morphologyEx(inked, cv2.MORPH_OPEN, word, borderValue=(0,)) for word in (_A_WORD, _A_WORD.T)
    )
    across, down = int(np.count_nonzero(in_rows > in_columns)), int(np.count_nonzero(in_columns > in_rows))
    return (across + _A_WORD.size) / (down + _A_WORD.size)


def runs_down(darkness: Pixels) -> bool:
    """`darkness` has the mean of each cell."""
    return runs_across((darkness > INKED).view(np.uint8)) < 1 / CLEARLY
