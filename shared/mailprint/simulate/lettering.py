"""Print and handwriting, from the fonts inside OpenCV and Pillow or from the user's font files."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from mailprint.record.arrays import Pixels
from mailprint.simulate.canvas import MM, as_pixels, pick, smooth_field, wobbled
from mailprint.simulate.profiles import Profile
from mailprint.simulate.strokes import stand_in

OPENCV_FONT, PILLOW_FONT = "<opencv>", "<pillow>"
_OVERSAMPLING = 2
_ROW, _BASELINE = 1.4, 1.05  # in ems
_SCRAWLED = 0.25  # the share of hands that are joined up


@dataclass(frozen=True)
class Typeface:
    font: str = OPENCV_FONT
    """One of the two built-in fonts, or the path of a font file."""
    size: float = 3.8
    """The em, in millimetres."""
    weight: int = 400
    """300 is thin and 900 black. Only OpenCV's font and the Chinese stand-ins vary in weight."""
    width: float = 1.0
    slant: float = 0.0
    shaded: bool = False
    """Upright strokes are thicker than level ones, as in a book face."""
    dotted: bool = False
    """Made of dots, as by an ink jet or a pin printer."""
    monospaced: bool = False
    capitals: bool = False
    leading: float = 1.25

    def sized(self, size: float) -> Typeface:
        return replace(self, size=size)


def random_typeface(rng: Generator, profile: Profile) -> Typeface:
    built_in = (OPENCV_FONT, PILLOW_FONT) if profile.script != "cyrillic" else (OPENCV_FONT,)
    face = Typeface(
        font=pick(rng, profile.fonts or built_in),
        size=rng.uniform(3.0, 4.4),
        weight=pick(rng, (350, 400, 400, 500, 600)),
        width=rng.uniform(0.9, 1.08),
        shaded=rng.random() < (0.05 if profile.fonts else 0.25),
        dotted=rng.random() < 0.03,
        monospaced=rng.random() < (0.05 if profile.fonts else 0.15),
        capitals=rng.random() < 0.25,
        leading=rng.uniform(1.15, 1.45),
    )
    if not profile.slender_type:
        return face
    thin = replace(face, font=pick(rng, profile.fonts or (OPENCV_FONT,)), weight=300, shaded=False)
    narrow = replace(face, width=rng.uniform(0.66, 0.8), monospaced=False)
    italic = replace(face, slant=rng.uniform(0.18, 0.3))
    return pick(rng, (thin, narrow, italic, replace(thin, width=0.8, slant=0.22)))


def _is_chinese(character: str) -> bool:
    return "\u4e00" <= character <= "\u9fff"


@cache
def _opencv_font() -> cv2.FontFace:
    return cv2.FontFace("sans")


@lru_cache(maxsize=1024)
def _pillow_font(font: str, em: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(em) if font == PILLOW_FONT else ImageFont.truetype(font, em)


def _font_glyph(character: str, font: str, em: int, weight: int) -> Pixels:
    height, origin = round(_ROW * em), (0, round(_BASELINE * em))
    if font == OPENCV_FONT:
        mask = np.zeros((height, 2 * em), np.uint8)
        (advance, _), _ = cv2.putText(mask, character, origin, (255,), _opencv_font(), round(em * 0.92), weight)
    else:
        image = Image.new("L", (2 * em, height))
        ImageDraw.Draw(image).text(origin, character, 255, _pillow_font(font, em), anchor="ls")
        mask, advance = np.asarray(image), round(_pillow_font(font, em).getlength(character))
    inked = np.flatnonzero(mask.any(axis=0))
    return mask[:, : max(advance, inked[-1] + 1 if inked.size else 1)]


@lru_cache(maxsize=50_000)
def _glyph(character: str, font: str, em: int, weight: int) -> Pixels:
    """A mask one row high and as wide as the pen moves."""
    drawn = _font_glyph(character, font, em, weight)
    if not _is_chinese(character) or not np.array_equal(drawn, _font_glyph("\uffff", font, em, weight)):
        return drawn
    mask = np.zeros((len(drawn), em), np.uint8)
    mask[em // 5 : em // 5 + em] = stand_in(character, em, weight)
    return mask


def _in_cell(glyph: Pixels, cell: int) -> Pixels:
    spare = cell - glyph.shape[1]
    if spare < 0:
        return cv2.resize(glyph, (cell, len(glyph)), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(glyph, 0, 0, spare // 2, spare - spare // 2, cv2.BORDER_CONSTANT)


def _row(text: str, face: Typeface, em: int) -> Pixels:
    text = (text.upper() if face.capitals else text) or " "
    glyphs = [_glyph(character, face.font, em, face.weight) for character in text]
    if face.monospaced:
        glyphs = [g if _is_chinese(c) else _in_cell(g, round(0.6 * em)) for c, g in zip(text, glyphs, strict=True)]
    row = np.hstack(glyphs)
    if face.slant:
        shear = np.array([[1, -face.slant, max(face.slant, 0) * len(row)], [0, 1, 0]])
        row = cv2.warpAffine(row, shear, (row.shape[1] + round(abs(face.slant) * len(row)), len(row)))
    return row


def printed(lines: Sequence[str], face: Typeface, indents: Sequence[float] = ()) -> Pixels:
    """The mask of a block of text. Indents are in ems."""
    # Glyphs are cached at a few sizes, and the block is scaled to the size asked for.
    em = 8 * int(np.ceil(face.size * MM * _OVERSAMPLING / 8))
    rows = [_row(line, face, em) for line in lines]
    lefts = [round(indent * em) for indent, _ in zip(itertools.chain(indents, itertools.repeat(0)), rows, strict=False)]
    step = round(face.leading * em)
    width = max(left + row.shape[1] for left, row in zip(lefts, rows, strict=True))
    block = np.zeros((step * (len(rows) - 1) + len(rows[0]), width + 2), np.uint8)
    for number, (left, row) in enumerate(zip(lefts, rows, strict=True)):
        place = block[number * step : number * step + len(row), left : left + row.shape[1]]
        np.maximum(place, row, out=place)
    if face.shaded:
        block = cv2.erode(cv2.dilate(block, np.ones((1, 3), np.uint8)), np.ones((2, 1), np.uint8))
    if face.dotted:
        pitch = max(em // 9, 2)
        pins = (np.arange(len(block))[:, None] % pitch < 0.7 * pitch) & (
            np.arange(block.shape[1]) % pitch < 0.7 * pitch
        )
        block = block * pins
    scale = face.size * MM / em
    halved = cv2.blur(block, (_OVERSAMPLING, _OVERSAMPLING))
    return cv2.resize(halved, None, fx=scale * face.width, fy=scale)


def handwritten(rng: Generator, lines: Sequence[str], size: float, fonts: Sequence[str] = ()) -> Pixels:
    """The mask of a block in a hand of its own: no two of its letters come out alike."""
    if rng.random() < _SCRAWLED:
        return _unevenly_inked(rng, _scrawled(rng, lines, size))
    hand = Typeface(
        font=pick(rng, fonts or (OPENCV_FONT,)),
        size=size,
        weight=pick(rng, (300, 300, 350)),
        width=rng.uniform(0.75, 1.1),
        slant=rng.uniform(-0.15, 0.45),
        capitals=rng.random() < 0.15,
        leading=rng.uniform(1.3, 1.7),
    )
    em = size * MM
    block = np.pad(printed(lines, hand, np.cumsum(rng.uniform(0, 0.8, len(lines))).tolist()), round(em / 3))
    return _unevenly_inked(rng, wobbled(rng, wobbled(rng, block, 0.5 * em, 0.04 * em), 3 * em, 0.1 * em))


def _unevenly_inked(rng: Generator, mask: Pixels) -> Pixels:
    pressure = 1 + rng.uniform(0, 0.25) * smooth_field(rng, mask.shape[1], len(mask), rng.uniform(6, 40))
    return as_pixels(mask * pressure.clip(0.3, 1))


def _scrawled(rng: Generator, lines: Sequence[str], size: float) -> Pixels:
    """Joined-up writing that spells nothing: a pen that swings to and fro and up and down, a loop for each letter."""
    em, slant, pace, swing = size * MM, rng.uniform(-0.1, 0.7), rng.uniform(0.3, 0.55), rng.uniform(0.05, 0.2)
    leading, pen = rng.uniform(1.3, 1.8), round(_OVERSAMPLING * MM * rng.uniform(0.2, 0.5))
    width, height = (pace * (max(map(len, lines)) + 2) + 3) * em, (leading * len(lines) + 1) * em
    mask: Pixels = np.zeros((round(_OVERSAMPLING * height), round(_OVERSAMPLING * width)), np.uint8)
    for row, line in enumerate(lines):
        left = rng.uniform(0.5, 1.5)
        for length in map(len, line.split()):
            time = np.linspace(0, length, 14 * length)
            heights = rng.choice([0.2, 0.35, 0.4, 0.45, 0.95, -0.6], length + 1)[time.astype(int)]
            up = heights * np.sin(np.pi * time) ** 2
            phase = np.interp(time, np.arange(length + 1), rng.uniform(0, 3, length + 1))
            across = left + pace * time + swing * np.sin(2 * np.pi * time + phase) + slant * up
            path = np.c_[across, 1.2 + row * leading - up] * em * _OVERSAMPLING
            cv2.polylines(mask, [path.astype(np.int32)], False, 255, pen, cv2.LINE_AA)
            left += pace * (length + 1)
    mask = cv2.resize(mask, None, fx=1 / _OVERSAMPLING, fy=1 / _OVERSAMPLING, interpolation=cv2.INTER_AREA)
    return wobbled(rng, wobbled(rng, mask, 0.6 * em, 0.04 * em), 3 * em, 0.1 * em)
