"""Array types and units that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""An image of uint8. The element type is left open because OpenCV's stubs do not carry it."""
Floats = NDArray[np.floating[Any]]
"""Of float32. The width is left open because NumPy's stubs widen it in most arithmetic."""
Real = float | np.floating[Any]
"""A number in a compiled loop, where float32 is kept apart from Python's wider float."""
Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of a deskewed face at `INK_DPI`."""

INK_DPI = 200
"""The resolution of stored ink."""
COARSE = 2
"""Searching and aligning work on pixels this many times larger."""
CELL = 8
"""The side of the squares that blocks are made of, in pixels of a layer: a millimetre of print."""
INKED = 16
"""The mean darkness, of 255, above which a cell holds ink."""
MM = INK_DPI / 25.4
"""Pixels of ink in a millimetre."""
