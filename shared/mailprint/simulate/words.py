"""Names and addresses of nobody, made of syllables or of common Chinese characters."""

from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase
from typing import Literal

from numpy.random import Generator

from mailprint.simulate.canvas import pick
from mailprint.simulate.decency import is_offensive

Script = Literal["latin", "cyrillic", "chinese", "japanese", "hebrew", "arabic", "thai", "devanagari"]
"""The built-in fonts have the first three."""
Lines = tuple[str, ...]


def _span(first: int, last: int) -> list[str]:
    return [chr(point) for point in range(first, last + 1)]


def _pairs(first: int, last: int) -> list[str]:
    return [one + other for one, other in product(_span(first, last), repeat=2)]


_ONSETS = "b br c ch d dr f g gr h j k l m n p pr r s sh st t th v w z".split()  # noqa: SIM905
_VOWELS = "a e i o u a e o ai ea ou y".split()  # noqa: SIM905
_CODAS = ["", "", "", "n", "r", "l", "s", "m", "ck", "nd", "rt"]
_SYLLABLES: dict[Script, list[str]] = {
    "latin": [onset + vowel + coda for onset in _ONSETS for vowel in _VOWELS for coda in _CODAS],
    "cyrillic": [a + b + c for a in "бвгджзклмнпрстфхчш" for b in "аеиоуыя" for c in ("", "", "н", "р", "в", "л")],  # noqa: RUF001
    "chinese": list(
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾田董袁潘蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟"
        "东南西北中山江河湖海长安宁平福建华新兴明光永康泰和春秋金银花园桥门城阳云龙凤文武德仁青红白松竹梅兰大天水石"
    ),
    "japanese": [*_span(0x3041, 0x3093), *_span(0x30A1, 0x30F3), *"東京都区市町村丁目番地号大阪府県"],
    "hebrew": _pairs(0x5D0, 0x5EA),
    "arabic": _pairs(0xFE8F, 0xFEF4),
    "thai": _pairs(0xE01, 0xE2E),
    "devanagari": _pairs(0x915, 0x939),
}
_UNSPACED = ("chinese", "japanese")
_STREET_ENDINGS: dict[Script, list[str]] = {
    "latin": [" Road", " Street", " Lane", " Avenue", "weg", "gatan", " Close"],
    "cyrillic": ["ская ул.", " пер.", " шоссе"],
    "chinese": ["路", "街", "大道"],
}


def word(rng: Generator, script: Script) -> str:
    while True:
        length = rng.integers(2, 4) if script in _UNSPACED else pick(rng, (1, 2, 2, 2, 3))
        drawn = "".join(pick(rng, _SYLLABLES[script]) for _ in range(length))[:11]
        if not is_offensive(drawn):
            return drawn.capitalize()


def phrase(rng: Generator, script: Script, words: int) -> str:
    return ("" if script in _UNSPACED else " ").join(word(rng, script) for _ in range(words))


def digits(rng: Generator, count: int) -> str:
    return "".join(map(str, rng.integers(0, 10, count)))


def town(rng: Generator, script: Script) -> str:
    name, letters = word(rng, script) + ("市" if script in _UNSPACED else ""), rng.choice(list(ascii_uppercase), 3)
    british = f"{letters[0]}{digits(rng, 2)} {digits(rng, 1)}{letters[1]}{letters[2]}"
    return pick(rng, (f"{digits(rng, 5)} {name}", f"{name} {british if script == 'latin' else digits(rng, 6)}"))


@dataclass(frozen=True)
class Street:
    name: str
    town: str
    script: Script
    number_first: bool

    @classmethod
    def random(cls, rng: Generator, script: Script, towns: Lines = ()) -> Street:
        name = word(rng, script) + pick(rng, _STREET_ENDINGS.get(script, [""]))
        return cls(name, pick(rng, towns) if towns else town(rng, script), script, rng.random() < 0.5)

    def address(self, addressee: str, house: int | str) -> Lines:
        if self.script in _UNSPACED:
            return self.town, f"{self.name}{house}号", addressee
        return addressee, f"{house} {self.name}" if self.number_first else f"{self.name} {house}", self.town


def address(rng: Generator, script: Script, towns: Lines = ()) -> Lines:
    """In one of `towns`, if any are given."""
    lines = Street.random(rng, script, towns).address(phrase(rng, script, 2), int(rng.integers(1, 300)))
    return (*lines, word(rng, script).upper()) if rng.random() < 0.3 else lines
