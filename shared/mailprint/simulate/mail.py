"""A day's mail: which letter is which, what befalls it, and what the right answer to each lookup is."""

from dataclasses import dataclass
from functools import cached_property

from numpy.random import Generator

from mailprint.simulate import words
from mailprint.simulate.camera import CONDITIONS, TURNS, Photo, photograph
from mailprint.simulate.canvas import pick, seeded
from mailprint.simulate.letters import Envelope, Letter, envelope
from mailprint.simulate.profiles import MAILINGS, ONE_OF_A_KIND, PROFILES, Kind, Profile

_ROUND = 100  # `one_mailing` takes its share from each run of this many letters
_HOUSES_STORED = 120  # of a street's 150: every fifth house gets its letter another day, and is a stranger today
_SINGLE_TROUBLES = tuple(condition for condition in CONDITIONS if condition != "hidden")
_COMBINED_TROUBLES = tuple(condition for condition in _SINGLE_TROUBLES if condition not in TURNS)


@dataclass(frozen=True)
class FirstPass(Photo):
    piece_id: str
    kind: Kind
    category: str | None
    """The mailing, if the letter belongs to one."""
    address: tuple[str, ...]
    conditions: tuple[str, ...]


@dataclass(frozen=True)
class SecondPass(Photo):
    lookup_id: str
    kind: Kind
    category: str | None
    truth: tuple[str, ...]
    """One id: match it. Two: identical letters, so `ambiguous`. None: a stranger or a hidden address, so no match."""
    conditions: tuple[str, ...]


@dataclass(frozen=True)
class _Identity:
    kind: Kind
    serial: int
    """Counts the letters of one mailing, or of one kind. Strangers have negative numbers."""
    mailing: tuple[Kind, int] | None = None

    @property
    def category(self) -> str | None:
        return self.mailing and f"{self.mailing[0]}-{self.mailing[1]}"


@dataclass(frozen=True)
class Mail:
    """Letters 0 to `letters` - 1 are stored. Any image can be drawn by itself, and is the same every time."""

    letters: int
    seed: int = 0
    profile: Profile = PROFILES["standard"]
    mailings: int = 4
    """How many mailings there are of each of the three kinds."""
    one_mailing: float = 0.0
    """The share of all letters that go to a single further bulk mailing."""
    stranger_share: float = 0.2

    def __post_init__(self) -> None:
        if self.letters < 1 or self.mailings < 1:
            raise ValueError("there must be at least one letter and one mailing of each kind")
        if not (0 <= self.one_mailing <= 1 and 0 <= self.stranger_share <= 1):
            raise ValueError("a share must be between 0 and 1")

    def piece_id(self, number: int) -> str:
        return f"S{self.seed}-P{number:07}"

    def first_pass(self, number: int) -> FirstPass:
        identity, conditions = self._identity(number), self._first_conditions(number)
        letter = self._letter(identity)
        photo = photograph(letter, conditions, f"{self.seed} first {number}", self.profile.camera)
        return FirstPass(
            photo.image,
            photo.dpi,
            photo.suffix,
            self.piece_id(number),
            identity.kind,
            identity.category,
            letter.lines,
            conditions,
        )

    def lookup(self, number: int) -> SecondPass:
        """A second pass of a random stored letter, or of a stranger."""
        rng = seeded(self.seed, "lookup", number)
        stored, lookup_id = int(rng.integers(self.letters)), f"S{self.seed}-L{number:07}"
        identity = self._identity(stored)
        if rng.random() < self.stranger_share:
            return self._photographed(lookup_id, self._stranger_like(identity, rng), (), self._conditions(rng))
        conditions = self._conditions(rng)
        if identity.mailing and self.profile.troubles == "several" and rng.random() < 0.06:
            conditions = ("hidden", *conditions)
        return self.second_pass(stored, conditions, lookup_id)

    def second_pass(self, number: int, conditions: tuple[str, ...] = (), lookup_id: str | None = None) -> SecondPass:
        """Stored letter `number` again, under the given conditions. Another `lookup_id` gives another image."""
        identity = self._identity(number)
        if "hidden" in self._first_conditions(number) and "hidden" not in conditions:
            conditions = ("hidden", *conditions)  # the label that covered the address is still there
        reach = _ROUND if identity.kind == "duplicate" else 0  # letters of the one mailing may lie between twins
        nearby = range(max(number - reach, 0), min(number + reach + 1, self.letters))
        truth = tuple(self.piece_id(other) for other in nearby if self._identity(other) == identity)
        if identity.mailing and "hidden" in conditions:
            truth = ()
        return self._photographed(lookup_id or f"{self.piece_id(number)}-again", identity, truth, conditions)

    def stranger(self, number: int) -> SecondPass:
        """A letter that was never stored, from a mailing that was (if any was)."""
        rng = seeded(self.seed, "stranger", number)
        for stored in rng.integers(self.letters, size=50):
            if (identity := self._identity(int(stored))).mailing:
                break
        stranger = self._stranger_like(identity, rng)
        return self._photographed(f"S{self.seed}-X{number:07}", stranger, (), self._conditions(rng))

    def _photographed(
        self, lookup_id: str, identity: _Identity, truth: tuple[str, ...], conditions: tuple[str, ...]
    ) -> SecondPass:
        photo = photograph(self._letter(identity), conditions, lookup_id, self.profile.camera)
        return SecondPass(
            photo.image, photo.dpi, photo.suffix, lookup_id, identity.kind, identity.category, truth, conditions
        )

    @cached_property
    def _deal(self) -> list[tuple[Kind, int]]:
        """One round: the kind of each letter and its place among that kind's. Identical letters lie together."""
        hands: list[list[tuple[Kind, int]]] = []
        for kind, count in self.profile.mix.items():
            together = 2 if kind == "duplicate" else 1
            hands += [[(kind, place)] * together for place in range(count // together)]
        return [card for hand in seeded(self.seed, "deal").permutation(len(hands)) for card in hands[hand]]

    def _identity(self, number: int) -> _Identity:
        rounds, position = divmod(number, _ROUND)
        diverted = round(self.one_mailing * _ROUND)
        if position < diverted:
            return _Identity("bulk", rounds * diverted + position, ("bulk", self.mailings))
        rounds, position = divmod(number - (rounds + 1) * diverted, len(self._deal))
        kind, place = self._deal[position]
        serial = rounds * self.profile.mix[kind] + place
        if kind in ONE_OF_A_KIND:
            return _Identity(kind, serial)
        return _Identity(kind, serial // self.mailings, (kind if kind in MAILINGS else "bulk", serial % self.mailings))

    def _stranger_like(self, stored: _Identity, rng: Generator) -> _Identity:
        if stored.kind == "every_house":
            return _Identity(stored.kind, -1 - stored.serial, stored.mailing)
        return _Identity(
            "bulk" if stored.kind == "duplicate" else stored.kind, -1 - int(rng.integers(2**62)), stored.mailing
        )

    @cached_property
    def _envelopes(self) -> dict[tuple[Kind, int], Envelope]:
        return {}

    def _letter(self, identity: _Identity) -> Letter:
        key = f"{self.seed} {identity.kind} {identity.category} {identity.serial}"
        if identity.mailing and identity.mailing not in self._envelopes:
            design = f"{self.seed} {identity.category}"
            self._envelopes[identity.mailing] = envelope(identity.mailing[0], design, self.profile)
        cover = self._envelopes[identity.mailing] if identity.mailing else envelope(identity.kind, key, self.profile)
        if identity.mailing and identity.kind == "every_house":
            return cover.addressed(self._house(identity.mailing[1], identity.serial), key)
        return cover.addressed(words.address(seeded("address", key), self.profile.script), key)

    def _house(self, mailing: int, serial: int) -> tuple[str, ...]:
        """Of every five houses in a row, four get stored letters and the other a stranger."""
        street_number, place = divmod(serial if serial >= 0 else -1 - serial, _HOUSES_STORED)
        fives, within = divmod(place, 4)
        skipped = int(seeded(self.seed, "skipped", mailing, street_number, fives).integers(5))
        house = 1 + 5 * fives + (skipped if serial < 0 else within + (within >= skipped))
        script = self.profile.script
        street = words.Street.random(seeded(self.seed, "street", mailing, street_number), script, mailing % 2 == 0)
        return street.address(words.phrase(seeded(self.seed, "occupier", mailing), script, 2), house)

    def _first_conditions(self, number: int) -> tuple[str, ...]:
        if self.profile.troubles != "several":
            return ()
        rng, identity = seeded(self.seed, "first conditions", number), self._identity(number)
        hidden = identity.kind in MAILINGS and rng.random() < 0.01
        return ("hidden",) * hidden + self._several(rng, 0.12)

    def _conditions(self, rng: Generator) -> tuple[str, ...]:
        if self.profile.troubles == "several":
            return self._several(rng, 0.3)
        if self.profile.troubles == "torn":
            return tuple(condition for condition in ("note", "partial") if rng.random() < 0.5)
        return (pick(rng, _SINGLE_TROUBLES),) if self.profile.troubles == "one" and rng.random() < 0.8 else ()

    @staticmethod
    def _several(rng: Generator, chance: float) -> tuple[str, ...]:
        turn = (pick(rng, tuple(TURNS)),) if rng.random() < chance else ()
        return (*(condition for condition in _COMBINED_TROUBLES if rng.random() < chance), *turn)
