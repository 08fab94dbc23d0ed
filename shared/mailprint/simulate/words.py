"""Names and addresses of nobody, made of syllables or of common Chinese characters."""

from dataclasses import dataclass
from typing import Literal

from numpy.random import Generator

from mailprint.simulate.canvas import pick

Script = Literal["latin", "cyrillic", "chinese"]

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
}
_STREET_ENDINGS: dict[Script, list[str]] = {
    "latin": [" Road", " Street", " Lane", " Avenue", "weg", "gatan", " Close"],
    "cyrillic": ["ская ул.", " пер.", " шоссе"],
    "chinese": ["路", "街", "大道"],
}


def word(rng: Generator, script: Script) -> str:
    length = rng.integers(2, 4) if script == "chinese" else pick(rng, (1, 2, 2, 2, 3))
    return "".join(pick(rng, _SYLLABLES[script]) for _ in range(length))[:11].capitalize()


def phrase(rng: Generator, script: Script, words: int) -> str:
    return ("" if script == "chinese" else " ").join(word(rng, script) for _ in range(words))


def digits(rng: Generator, count: int) -> str:
    return "".join(map(str, rng.integers(0, 10, count)))


@dataclass(frozen=True)
class Street:
    name: str
    town: str
    script: Script
    number_first: bool

    @classmethod
    def random(cls, rng: Generator, script: Script, number_first: bool) -> "Street":
        name = word(rng, script) + pick(rng, _STREET_ENDINGS[script])
        town = word(rng, script) + ("市" if script == "chinese" else "")
        return cls(name, f"{digits(rng, 5)} {town}", script, number_first)

    def address(self, addressee: str, house: int) -> tuple[str, ...]:
        if self.script == "chinese":
            return self.town, f"{self.name}{house}号", addressee
        return addressee, f"{house} {self.name}" if self.number_first else f"{self.name} {house}", self.town


def address(rng: Generator, script: Script) -> tuple[str, ...]:
    street = Street.random(rng, script, number_first=rng.random() < 0.5)
    lines = street.address(phrase(rng, script, 2), int(rng.integers(1, 300)))
    return (*lines, word(rng, script).upper()) if rng.random() < 0.3 else lines
