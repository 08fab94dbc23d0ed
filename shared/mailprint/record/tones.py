"""Compresses a picture of four tones by arithmetic coding, each pixel predicted from those above and to its left.

General-purpose compressors need almost twice the bytes for print, and JBIG2 has no grey tones.
"""

from typing import Any

import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.jit import inlined, kernel

DARKEST = 3
_RUN = 8  # blank paper costs one decision for this many pixels
_CONTEXTS = 4**4 * 4
_RUN_CONTEXT = _CONTEXTS * DARKEST
_INSIDE = np.s_[2:, :-_RUN]
_ONE = 1 << 16
_SETTLED = 60  # a context learns from its first pixels quickly, then averages over this many
_RATES = (_ONE // (np.arange(_SETTLED + 1) + 1.5)).astype(np.int64)

State = tuple[int, int, int, int]
"""The coder's interval, the bits read so far and the position in the stream."""


def compress(tones: Pixels) -> bytes:
    """The width must be a multiple of 8."""
    framed, stream = _frame(*tones.shape), np.empty(tones.size * 2 + 16, np.uint8)
    framed[_INSIDE] = tones
    return stream[: _code(framed, stream, False)].tobytes()


def expand(data: bytes, height: int, width: int) -> Pixels:
    framed = _frame(height, width)
    _code(framed, np.frombuffer(data, np.uint8).copy(), True)
    return np.ascontiguousarray(framed[_INSIDE])


def _frame(height: int, width: int) -> Pixels:
    """With blank neighbours for the outer pixels, and each run in one 64-bit word."""
    return np.zeros((height + 2, width + _RUN), np.uint8)


@inlined
def _byte(stream: Pixels, position: int) -> Any:
    """Zeros follow the end of the stream."""
    return np.int64(stream[position]) if position < len(stream) else 0


@inlined
def _decide(darker: bool, slot: int, model: Pixels, stream: Pixels, state: State, reading: bool) -> tuple[bool, State]:
    """Writes one yes or no, or reads it. `model` holds each slot's chance of yes and how often it was used."""
    low, high, value, position = state
    chance, seen = model[np.uint32(slot), 0], model[np.uint32(slot), 1]
    middle = low + ((high - low) * chance >> 16)
    if reading:
        darker = value <= middle
    high, low = (middle if darker else high), (low if darker else middle + 1)
    model[np.uint32(slot), 0] = chance + (((_ONE - 32 if darker else 32) - chance) * _RATES[seen] >> 16)
    model[np.uint32(slot), 1] = seen + (seen < _SETTLED)
    while (low ^ high) >> 24 == 0:
        if reading:
            value = (value << 8 & 0xFFFFFFFF) | _byte(stream, position)
        else:
            stream[position] = low >> 24
        low, high, position = low << 8 & 0xFFFFFFFF, (high << 8 & 0xFFFFFFFF) | 0xFF, position + 1
    return darker, (low, high, value, position)


@kernel
def _code(tones: Pixels, stream: Pixels, reading: bool) -> int:
    """Codes in either direction, so that the two cannot drift apart. Returns the length of the stream.

    Each pixel is a chain of yes-or-no decisions: darker than 0, than 1, than 2.
    """
    model = np.zeros((_RUN_CONTEXT + 2, 2), np.uint16)
    model[:, 0] = _ONE // 2
    value = 0
    for position in range(4 * reading):
        value = value << 8 | _byte(stream, position)
    state = 0, 0xFFFFFFFF, value, 4 * reading
    pixels, width = tones.reshape(-1), tones.shape[1]
    runs = pixels.view(np.int64)
    for y in range(2, tones.shape[0]):
        for start in range(y * width, (y + 1) * width - _RUN, _RUN):
            above, own = runs[np.uint32(start - width) // _RUN], runs[np.uint32(start) // _RUN]
            left: Any = np.int64(pixels[np.uint32(start - 1)])
            if above | left == 0:
                slot = _RUN_CONTEXT + (pixels[np.uint32(start - 2 * width + _RUN // 2)] > 0)
                inked, state = _decide(own > 0, slot, model, stream, state, reading)
                if not inked:
                    continue
            over = 16 * pixels[np.uint32(start - width - 1)] + 64 * pixels[np.uint32(start - width)]
            before = np.int64(pixels[np.uint32(start - 2)])
            for at in range(start, start + _RUN):
                over = (over >> 2 & 60) + 64 * pixels[np.uint32(at - width + 1)]
                context = left + over + 256 * (before >> 1) + 512 * (pixels[np.uint32(at - 2 * width)] >> 1)
                tone, before, left = pixels[np.uint32(at)], left, 0
                while left < DARKEST:
                    darker, state = _decide(tone > left, context * DARKEST + left, model, stream, state, reading)
                    if not darker:
                        break
                    left += 1
                pixels[np.uint32(at)] = left
    if not reading:
        stream[state[3]] = (state[0] >> 24) + 1  # with the zeros that a reader supplies, this lies between low and high
    return state[3] + 1
