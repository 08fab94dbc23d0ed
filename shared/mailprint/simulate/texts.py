"""What a field says on each letter of a mailing. Letters whose numbers are in one group differ the least."""

from collections.abc import Callable
from string import ascii_uppercase

from numpy.random import Generator

from mailprint.simulate import words
from mailprint.simulate.canvas import pick, seeded
from mailprint.simulate.words import Lines, Script

GROUP = 5
_HOUSES = 150
_LOOK_ALIKES = (
    *("3568", "0689", "147", "27", "38", "68", "89", "08", "56", "ceo", "nhu", "il"),
    *("CGO", "EF", "EF", "PRB", "FP", "BE", "DOQ", "MN", "OQ", "IJLT", "HK", "UV"),
)

Text = Callable[[int], Lines]


def _key(rng: Generator) -> int:
    return int(rng.integers(2**62))


def fixed(lines: Lines = ()) -> Text:
    return lambda _: lines


def people(rng: Generator, script: Script, letters_each: int = 1) -> Text:
    """Addresses in a few towns, as a presorted mailing has."""
    key, towns = _key(rng), tuple(words.town(rng, script) for _ in range(pick(rng, (1, 4, 12, 40))))
    return lambda number: words.address(seeded(key, number // letters_each), script, towns)


def houses(rng: Generator, script: Script) -> Text:
    key, occupier, town = _key(rng), words.phrase(rng, script, 2), words.town(rng, script)
    first = GROUP * int(rng.integers(_HOUSES // GROUP))

    def text(number: int) -> Lines:
        street = words.Street.random(seeded(key, number // _HOUSES), script, (town,))
        return street.address(occupier, (first + number) % _HOUSES + 1)

    return text


def households(rng: Generator, script: Script) -> Text:
    """The people of one home differ in an initial, a first name, a flat's letter, or a glyph more in the number."""
    key, towns = _key(rng), tuple(words.town(rng, script) for _ in range(6))

    def text(number: int) -> Lines:
        home, member = seeded(key, number // GROUP), number % GROUP
        street, family, house = words.Street.random(home, script, towns), words.word(home, script), home.integers(1, 99)
        initial = home.permutation(list(ascii_uppercase))[member]
        first_name = list(dict.fromkeys(words.word(home, script) for _ in range(4 * GROUP)))[member]
        further = ("", *home.permutation(list("1234567890abcd")))[member]
        names = f"{initial}. {family}", f"{first_name} {family}"
        name, flat = pick(home, (*((name, "") for name in names), (family, initial), (family, further)))
        return street.address(name, f"{house}{flat}")

    return text


def references(rng: Generator) -> Text:
    """A number that counts up, or one that is drawn afresh."""
    key, counts, length = _key(rng), rng.random() < 0.5, int(rng.integers(6, 14))
    start, prefix = int(rng.integers(10**length)), pick(rng, ("", "", "No. ", "REF ", "#"))
    return lambda number: (
        prefix + (f"{start + number:0{length}}" if counts else words.digits(seeded(key, number), length)),
    )


def dates(rng: Generator, heading: Lines) -> Text:
    """A franking machine's imprint, whose date moves on."""
    first, price = int(rng.integers(300)), f"{rng.integers(1, 4)}.{words.digits(rng, 2)}"

    def text(number: int) -> Lines:
        months, day = divmod(first + number, 28)
        return *heading, f"{day + 1:02}.{months % 12 + 1:02}.{(20 + months // 12) % 100:02}", price

    return text


def names(rng: Generator, script: Script, greeting: str = "") -> Text:
    key = _key(rng)
    return lambda number: (greeting + words.phrase(seeded(key, number), script, 1 if greeting else 2),)


def misprints(rng: Generator, script: Script, lines: int) -> Text:
    """One text in which each letter has a glyph of most lines swapped for a look-alike, added or left out."""
    key = _key(rng)

    def line(words_in_it: int) -> str:
        parts = [words.word(rng, script) for _ in range(words_in_it)] + [words.digits(rng, int(rng.integers(1, 7)))]
        parts[-1] += pick(rng, ("", "", pick(rng, ascii_uppercase), " " + pick(rng, ascii_uppercase)))
        parts[0] = pick(rng, (parts[0], parts[0].upper(), f"{pick(rng, ascii_uppercase)}. {parts[0]}"))
        return " ".join(rng.permutation(parts))

    original = [line(int(rng.integers(1, 3))) for _ in range(lines)]

    def text(number: int) -> Lines:
        own = seeded(key, number)
        return tuple(_misprinted(own, line, script) if own.random() < 0.7 else line for line in original)

    return text


def _misprinted(rng: Generator, line: str, script: Script) -> str:
    chance, digit = rng.random(), words.digits(rng, 1)
    if chance < 0.12:
        return pick(rng, (line + digit, line[:-1], line + pick(rng, ascii_uppercase), digit + line))
    confusable = "".join(_LOOK_ALIKES)
    chances = [glyph.isalnum() + 4 * (glyph in confusable) * (1 + 2 * glyph.isupper()) for glyph in line]
    at = pick(rng, [at for at, times in enumerate(chances) for _ in range(times)])
    groups = [group.replace(line[at], "") for group in _LOOK_ALIKES if line[at] in group]
    if groups and chance < 0.7:
        glyph = pick(rng, pick(rng, groups))
    else:
        word = words.word(rng, script)
        glyph = digit if line[at].isdigit() else word[0] if line[at].isupper() else word[-1]
    return line[:at] + glyph + line[at + 1 :]
