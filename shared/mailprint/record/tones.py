"""Compresses a picture of four tones by arithmetic coding, each pixel predicted from those above and to its left.

General-purpose compressors need almost twice the bytes for print, and JBIG2 has no grey tones.
"""

import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.jit import kernel

DARKEST = 3
_RUN = 8  # blank paper costs one decision for this many pixels
_CONTEXTS = 4**4 * 4
_RUN_CONTEXT = _CONTEXTS * DARKEST
_ONE = 1 << 16
_SETTLED = 60  # a context learns from its first pixels quickly, then averages over this many


def compress(tones: Pixels) -> bytes:
    """The width must be a multiple of 8."""
    stream = np.zeros(tones.size * 2 + 16, np.uint8)
    return stream[: _code(_framed(tones), stream, False)].tobytes()


def expand(data: bytes, height: int, width: int) -> Pixels:
    framed = _framed(np.zeros((height, width), np.uint8))
    _code(framed, np.frombuffer(data, np.uint8).copy(), True)
    return np.ascontiguousarray(framed[2:, 2:-2])


def _framed(tones: Pixels) -> Pixels:
    framed = np.zeros((tones.shape[0] + 2, tones.shape[1] + 4), np.uint8)
    framed[2:, 2:-2] = tones
    return framed


@kernel
def _code(tones: Pixels, stream: Pixels, reading: bool) -> int:
    """Codes in either direction, so that the two cannot drift apart. Returns the length of the stream.

    Each pixel is a chain of yes-or-no decisions: darker than 0, than 1, than 2.
    """
    chance = np.full(_RUN_CONTEXT + 2, _ONE // 2, np.int32)
    seen = np.zeros(_RUN_CONTEXT + 2, np.uint8)
    rates = (_ONE // (np.arange(_SETTLED + 1) + 1.5)).astype(np.int32)
    low, high, value, position = 0, 0xFFFFFFFF, 0, 0
    if reading:
        for position in range(4):
            value = value << 8 | (stream[position] if position < len(stream) else 0)
        position = 4

    for y in range(2, tones.shape[0]):
        row, above, higher = tones[y], tones[y - 1], tones[y - 2]
        for start in range(2, tones.shape[1] - 2, _RUN):
            near = row[start - 1] > 0
            for x in range(start, start + _RUN):
                near |= above[x] > 0
            x, tone, context = start, 0, -1
            asking_run = not near
            while x < start + _RUN:
                if asking_run:
                    slot = _RUN_CONTEXT + int(higher[start + _RUN // 2] > 0)
                    darker = not reading and row[start : start + _RUN].max() > 0
                else:
                    if tone == 0:
                        context = row[x - 1] + 4 * above[x - 1] + 16 * above[x] + 64 * above[x + 1]
                        context += 256 * (row[x - 2] > 1) + 512 * (higher[x] > 1)
                    slot = context * DARKEST + tone
                    darker = row[x] > tone
                middle = low + ((high - low) * chance[slot] >> 16)
                if reading:
                    darker = value <= middle
                high, low = (middle, low) if darker else (high, middle + 1)
                chance[slot] += ((_ONE - 32 if darker else 32) - chance[slot]) * rates[seen[slot]] >> 16
                seen[slot] += seen[slot] < _SETTLED
                while (low ^ high) >> 24 == 0:
                    if reading:
                        value = (value << 8 & 0xFFFFFFFF) | (stream[position] if position < len(stream) else 0)
                    else:
                        stream[position] = low >> 24
                    low, high, position = low << 8 & 0xFFFFFFFF, (high << 8 & 0xFFFFFFFF) | 0xFF, position + 1

                if asking_run:
                    asking_run, x = False, x if darker else x + _RUN
                elif darker and tone < DARKEST - 1:
                    tone += 1
                else:
                    row[x], x, tone = tone + darker, x + 1, 0
    if not reading:
        stream[position] = (low >> 24) + 1  # with the zeros that a reader supplies, this lies between low and high
    return position + 1
