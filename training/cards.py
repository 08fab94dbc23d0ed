"""Draws two versions of a small card of print, and marks where and how they differ."""

import string
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mailprint.record.arrays import Floats

DPI = 400
MM = DPI / 25.4
WIDTH, HEIGHT = 1152, 576
Random = np.random.Generator


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


# No font that docs/accuracy.md is measured with is here, so its figures are for print that the judge has not seen.
_PRINT = (
    *("NimbusSans*.otf", "NimbusRoman*.otf", "NimbusMono*.otf", "C059*.otf", "URW*.otf", "P052*.otf", "Free*.ttf"),
    *("Carlito*.ttf", "Caladea*.ttf", "OpenSans*.ttf", "OCRA.ttf", "Inconsolata.otf", "EBGaramond12-[RI]*.otf"),
    *("PT[A-Z]*.ttf", "Quicksand*.ttf", "NimbusSans-Regular.otf", "NimbusRoman-Regular.otf", "NotoS[ae][nr]*f-*.ttf"),
)
_HANDS = (
    *("ComicNeue*.otf", "Humor*.ttf", "Kaushan*.otf", "Rufscript*.ttf", "Delphine.ttf", "SteveHand.ttf"),
    *("Ecolier*.ttf", "lobster*.otf", "Joscelyn*.otf", "Z003*.otf"),
)
_OTHER_SCRIPTS = (
    *((font, _span(0x4E00, 0x62FF)) for font in ("wqy-microhei.ttc", "wqy-microhei.ttc")),
    ("ipag.ttf", _span(0x3041, 0x3093) + "東京都区市町村丁目番地号大阪府県"),
    ("PT[A-Z]*.ttf", _span(0x430, 0x44F)),
    ("NotoSansHebrew-*.ttf", _span(0x5D0, 0x5EA)),
    ("NotoSansThai-*.ttf", _span(0xE01, 0xE2E)),
    ("NotoSansDevanagari-*.ttf", _span(0x915, 0x939)),
    ("NotoNaskhArabic-*.ttf", _span(0xFE8F, 0xFEF4)),
)
_LOOK_ALIKES = (
    "3568",
    "0689",
    "147",
    "27",
    "38",
    "68",
    "89",
    "08",
    "56",
    "ceo",
    "nhu",
    "CGO",
    "EF",
    "PRB",
    "DOQ",
    "MN",
)


@dataclass(frozen=True)
class Card:
    """Reflectance of each version, from 0 to 1, and masks of the same shape."""

    first: Floats
    second: Floats
    changed: Floats
    covered: Floats


@cache
def _files(pattern: str) -> list[Path]:
    if not (paths := sorted(Path("/usr/share/fonts").rglob(pattern))):
        raise SystemExit(f"no font matches {pattern}: install the packages that training/README.md lists")
    return paths


def _font(patterns: tuple[str, ...], points: float, random: Random) -> ImageFont.FreeTypeFont:
    paths = _files(patterns[random.integers(len(patterns))])
    return ImageFont.truetype(
        paths[random.integers(len(paths))], points * DPI / 72, layout_engine=ImageFont.Layout.BASIC
    )


def smooth_noise(random: Random, shape: tuple[int, ...], wavelength: float) -> Floats:
    coarse = random.standard_normal([int(side / wavelength) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _words(alphabet: str, length: int, capitals: bool, random: Random) -> str:
    words: list[str] = []
    while sum(map(len, words)) < length:
        number = random.random() < 0.4
        word = "".join(
            random.choice(list(string.digits if number else alphabet), random.integers(1, 6 if number else 9))
        )
        words.append(
            (word.upper() if capitals else word.capitalize()) + random.choice(["", ",", "."], p=[0.9, 0.05, 0.05])
        )
    return " ".join(words)


def _edited(line: str, alphabet: str, random: Random) -> tuple[str, str]:
    """Another line, and the text whose advances lay it out: a swapped glyph leaves its neighbours in place."""
    glyphs = [index for index, glyph in enumerate(line) if glyph.isalnum()]
    kind, digit = random.random(), str(random.integers(10))
    if kind < 0.78:
        edited = list(line)
        for index in random.choice(glyphs, random.integers(1, 4), p=_favouring_digits(line, glyphs)):
            groups = [group for group in _LOOK_ALIKES if line[index] in group and random.random() < 0.7]
            choices = random.choice(groups) if groups else string.digits if line[index].isdigit() else alphabet
            glyph = str(random.choice(list(choices.replace(line[index], ""))))
            edited[index] = glyph.upper() if line[index].isupper() else glyph
        return "".join(edited), line
    if kind < 0.91:
        line = (line + digit, line[:-1], f"{line} {digit}", line.rpartition(" ")[0] or line)[random.integers(4)]
    elif kind < 0.96:
        line = (digit + line, line[1:])[random.integers(2)]
    else:
        start = random.choice(glyphs)
        line = line[:start] + _words(alphabet, len(line) - start, line.isupper(), random)
    return line, line


def _favouring_digits(line: str, glyphs: list[int]) -> Floats:
    weights = np.array([5 if line[index].isdigit() else 1 for index in glyphs], np.float64)
    return weights / weights.sum()


def _drawn(lines: list[tuple[str, str]], font: ImageFont.FreeTypeFont, x: float, y: float, leading: float) -> Floats:
    """How much of each pixel the print covers."""
    image = Image.new("L", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(image)
    for row, (text, layout) in enumerate(lines):
        left = x
        for glyph, placeholder in zip(text, layout, strict=True):
            if left < WIDTH:
                pen.text((round(left), round(y + row * leading)), glyph, 255, font)
            left += font.getlength(placeholder)
    return np.asarray(image, np.float32) / 255


def _loose_text(fonts: tuple[str, ...], points: float, lines: int, x: float, y: float, random: Random) -> Floats:
    capitals = fonts is _PRINT and random.random() < 0.5
    texts = [_words(string.ascii_lowercase, int(random.integers(4, 12)), capitals, random) for _ in range(lines)]
    return _drawn([(text, text) for text in texts], _font(fonts, points, random), x, y, points * DPI / 72 * 1.25)


def _bars(x: float, y: float, random: Random, states: Random) -> Floats:
    cover = np.zeros((HEIGHT, WIDTH), np.float32)
    pitch, third = random.uniform(0.9, 1.4) * MM, random.uniform(0.9, 1.5) * MM
    for left in x + pitch * np.arange(random.integers(20, 60)):
        top, bottom = y + third * states.integers(2), y + third * states.integers(2, 4)
        cv2.rectangle(cover, (int(left), int(top)), (int(left + 0.4 * pitch), int(bottom)), 1, -1)
    return cover


def _mark(random: Random) -> Floats:
    """The reflectance of something that the post adds: a note, a postmark, a barcode, lines or dirt."""
    x, y = random.uniform(-0.1, 0.7) * WIDTH, random.uniform(-0.1, 0.8) * HEIGHT
    kind, pen = random.random(), int(random.uniform(0.15, 0.6) * MM)
    cover = np.zeros((HEIGHT, WIDTH), np.float32)
    if kind < 0.5:
        cover = _loose_text(_HANDS, random.uniform(13, 28), 1, x, y, random)
    elif kind < 0.62:
        cover = _loose_text(_PRINT, random.uniform(7, 12), 2, x, y, random)
        cv2.circle(cover, (int(x + 7 * MM), int(y + 4 * MM)), int(random.uniform(10, 14) * MM), 1, pen)
    elif kind < 0.78:
        xs, pitch = np.arange(x, WIDTH, 6), random.uniform(2.5, 5) * MM
        wave = random.uniform(0, 2) * MM * np.sin(xs / random.uniform(2, 6) / MM)
        for line in range(random.integers(1, 7)):
            cv2.polylines(cover, [np.int32(np.c_[xs, y + line * pitch + wave])], False, 1, pen)
    elif kind < 0.85:
        cover = _bars(x, y, random, random)
    elif kind < 0.91:
        cv2.polylines(cover, [np.int32(random.random((3, 2)) * (WIDTH, HEIGHT))], False, 1, pen)
    else:
        for speck in np.int32(random.random((40, 2)) * (WIDTH, HEIGHT)):
            cv2.circle(cover, speck, int(random.choice([1, 2, 2, 3, 3, 4, 5, 7])), 1, -1)
    turn = cv2.getRotationMatrix2D((x, y), random.uniform(-8, 8), 1)
    return 1 - np.float32(random.uniform(0.4, 0.9)) * cv2.warpAffine(cover, turn, (WIDTH, HEIGHT))


def _background(random: Random) -> Floats:
    paper = np.ones((HEIGHT, WIDTH), np.float32)
    if random.random() < 0.2:  # old or recycled paper
        paper -= random.uniform(0.01, 0.04) * np.abs(smooth_noise(random, paper.shape, random.uniform(4, 30)))
    if random.random() < 0.2:
        corner = int(random.uniform(0, 4) * MM), int(random.uniform(0, 4) * MM)
        cv2.rectangle(paper, corner, (2 * WIDTH, int(random.uniform(0.7, 1.5) * HEIGHT)), random.uniform(0.1, 0.8), 6)
    if random.random() < 0.22:
        picture = 0.6 + 0.17 * smooth_noise(random, paper.shape, 120)
        picture += random.uniform(0.03, 0.15) * smooth_noise(random, paper.shape, random.uniform(6, 30))
        for _ in range(random.integers(12)):
            corners = random.random(2) * (WIDTH, HEIGHT) + random.normal(0, 120, (4, 2))
            cv2.fillPoly(picture, [np.int32(corners)], random.uniform(0.1, 0.95))
        edge = int(random.uniform(0.4, 0.8) * WIDTH)
        paper[:, edge:] = picture[:, edge:].clip(0.05, 1)
    return paper


def draw_card(random: Random) -> Card:
    alphabet, by_hand = "eeeaaiioonnrrsstt" + string.ascii_lowercase, random.random() < 0.18
    fonts, points = (_HANDS, random.uniform(10, 26)) if by_hand else (_PRINT, random.uniform(7, 13))
    if not by_hand and random.random() < 0.15:
        pattern, alphabet = _OTHER_SCRIPTS[random.integers(len(_OTHER_SCRIPTS))]
        fonts, points = (pattern,), points + 1
    font, leading = _font(fonts, points, random), points * DPI / 72 * random.uniform(1.1, 1.5)
    x, y, capitals = random.uniform(4, 9) * MM, random.uniform(4, 8) * MM, not by_hand and random.random() < 0.35
    count = min(int((HEIGHT - y - 3 * MM) / leading), int(random.integers(3, 7)))
    lines = [_words(alphabet, int(random.uniform(60, 200) / points), capitals, random) for _ in range(count)]
    chance = 0.8 * (random.random() < (0.15 if by_hand else 0.8))  # few mailings are printed in a script font
    edited = [_edited(line, alphabet, random) if random.random() < chance else (line, line) for line in lines]
    if other_addressee := chance and random.random() < 0.12:
        others = [_words(alphabet, int(random.uniform(60, 200) / points), capitals, random) for _ in lines]
        kept = random.integers(1, count) if count > 1 else 0
        edited = [(line, line) for line in others[: count - kept] + lines[count - kept :]]
    first, second = _drawn([(line, line) for line in lines], font, x, y, leading), _drawn(edited, font, x, y, leading)

    if not by_hand and random.random() < 0.2:
        seed = random.integers(2**32)
        bars = [
            _bars(x, y - 4.5 * MM, np.random.default_rng(seed), np.random.default_rng(seed + other))
            for other in (0, bool(other_addressee))
        ]
        first, second = np.maximum(first, bars[0]), np.maximum(second, bars[1])

    shape = first.shape
    rows, columns = np.indices(shape, np.float32)
    columns *= random.uniform(0.95, 1.2)
    pressure = np.float32(random.uniform(0.3, 0.6) if random.random() < 0.2 else random.uniform(0.65, 0.95))
    if by_hand:
        columns += 4 * smooth_noise(random, shape, 50)
        rows += 4 * smooth_noise(random, shape, 50) + random.uniform(-0.08, 0.08) * (columns - WIDTH / 2)
    if by_hand and not chance:
        pressure *= random.uniform(0.5, 1) * (
            1 + random.uniform(0, 0.3) * smooth_noise(random, shape, random.uniform(6, 60))
        ).clip(0.2, 1.1)
    first, second = (cv2.remap(cover, columns, rows, cv2.INTER_LINEAR) for cover in (first, second))
    changed = np.float32(np.abs(first - second) > 0.6)

    paper = _background(random)
    for _ in range(random.choice(4, p=[0.4, 0.3, 0.2, 0.1]) if by_hand else random.random() < 0.1):
        paper *= _mark(random)
    other_toner = random.uniform(0.88, 1.05) if changed.any() else 1
    first, second = paper * (1 - pressure * first), paper * (1 - pressure * other_toner * second)
    covered = np.zeros(shape, np.float32)
    if random.random() < 0.4:
        second = second * _mark(random)
    if random.random() < 0.05:
        first = first * _mark(random)
    if random.random() < 0.14:
        left, top = random.uniform(-0.3, 0.5) * WIDTH, random.uniform(-0.3, 0.6) * HEIGHT
        size = random.uniform(20, 40) * MM, random.uniform(13, 25) * MM
        cv2.rectangle(covered, (int(left), int(top)), (int(left + size[0]), int(top + size[1])), 1, -1)
        print_on_it = _loose_text(_PRINT, random.uniform(8, 13), 3, left + 1.5 * MM, top + MM, random)
        label = random.uniform(0.75, 1.1) * (1 - 0.85 * (random.random() < 0.7) * print_on_it)
        second = np.where(covered > 0, label, second)
    return Card(np.float32(first), np.float32(second), changed, covered)
