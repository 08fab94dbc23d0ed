"""A day's mail: which letter is which, what befalls it, and what the right answer to each lookup is."""

from dataclasses import dataclass
from functools import cached_property

from numpy.random import Generator

from mailprint.simulate.camera import EVERYDAY, SEVERE, TURNS, UNANSWERABLE, Photo, photograph
from mailprint.simulate.canvas import pick, seeded
from mailprint.simulate.designs import envelope
from mailprint.simulate.letters import Envelope, Letter
from mailprint.simulate.profiles import ONE_OF_A_KIND, PROFILES, Kind, Profile
from mailprint.simulate.texts import GROUP

_ROUND = 100  # `one_mailing` takes its share from each run of this many letters
_IN_A_ROW = 8  # strangers from one mailing, whose envelope is then drawn once
_FAR = 10**6  # groups; no mailing stores so many
_COMBINED = tuple(condition for condition in EVERYDAY if condition not in TURNS)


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
    design: Kind
    mailing: int | str
    number: int
    """Within its mailing. One of each `GROUP` numbers is never stored, and is a stranger."""

    @property
    def category(self) -> str | None:
        return None if self.kind in ONE_OF_A_KIND else f"{self.design}-{self.mailing}"


@dataclass(frozen=True)
class Mail:
    """Letters 0 to `letters` - 1 are stored. Any image can be drawn by itself, and is the same every time."""

    letters: int
    seed: int = 0
    profile: Profile = PROFILES["standard"]
    mailings: int = 4
    """How many mailings there are of each kind, besides those of lone letters."""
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

    def envelope(self, design: Kind, mailing: int | str) -> Envelope:
        return envelope(design, f"{self.seed} {mailing}", self.profile)

    def first_pass(self, number: int) -> FirstPass:
        identity, letter = self._identity(number), self._letter(self._identity(number))
        conditions = _possible(letter, self._first_conditions(number))
        photo = photograph(letter, conditions, f"{self.seed} first {number}", self.profile)
        labels = self.piece_id(number), identity.kind, identity.category, letter.address, conditions
        return FirstPass(photo.image, photo.dpi, photo.suffix, *labels)

    def lookup(self, number: int) -> SecondPass:
        """A second pass of a random stored letter, or of a stranger."""
        rng = seeded(self.seed, "lookup", number)
        stored, lookup_id = int(rng.integers(self.letters)), f"S{self.seed}-L{number:07}"
        identity, conditions = self._identity(stored), self._conditions(rng)
        if self.profile.troubles in ("several", "severe") and rng.random() < 0.1:
            possible = UNANSWERABLE if self.profile.troubles == "severe" else ("hidden",)
            if (trouble := pick(rng, possible)) != "hidden" or identity.category:
                conditions = (trouble, *(each for each in conditions if each != "double_feed"))
        if rng.random() < self.stranger_share:
            return self._photographed(lookup_id, self._stranger_like(identity, rng), (), conditions)
        return self.second_pass(stored, conditions, lookup_id)

    def second_pass(self, number: int, conditions: tuple[str, ...] = (), lookup_id: str | None = None) -> SecondPass:
        """Stored letter `number` again, under the given conditions. Another `lookup_id` gives another image."""
        identity = self._identity(number)
        if "hidden" in self._first_conditions(number) and "hidden" not in conditions:
            conditions = ("hidden", *conditions)  # the label that covered the address is still there
        reach = _ROUND if identity.kind == "duplicate" else 0  # letters of the one mailing may lie between twins
        nearby = range(max(number - reach, 0), min(number + reach + 1, self.letters))
        truth = tuple(self.piece_id(other) for other in nearby if self._identity(other) == identity)
        if "fed_behind" in conditions or (identity.category and "hidden" in conditions):
            truth = ()
        return self._photographed(lookup_id or f"{self.piece_id(number)}-again", identity, truth, conditions)

    def stranger(self, number: int) -> SecondPass:
        """A letter that was never stored, from a mailing that was (if any was)."""
        rng = seeded(self.seed, "stranger", number)
        for stored in seeded(self.seed, "mailing of strangers", number // _IN_A_ROW).integers(self.letters, size=50):
            if (identity := self._identity(int(stored))).category:
                break
        stranger = self._stranger_like(identity, rng)
        return self._photographed(f"S{self.seed}-X{number:07}", stranger, (), self._conditions(rng))

    def _photographed(
        self, lookup_id: str, identity: _Identity, truth: tuple[str, ...], conditions: tuple[str, ...]
    ) -> SecondPass:
        letter = self._letter(identity)
        conditions = _possible(letter, conditions)
        photo = photograph(letter, conditions, lookup_id, self.profile)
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
            return self._stored("bulk", "bulk", self.mailings, rounds * diverted + position)
        rounds, position = divmod(number - (rounds + 1) * diverted, len(self._deal))
        kind, place = self._deal[position]
        serial = rounds * self.profile.mix[kind] + place
        design: Kind = "bulk" if kind == "duplicate" else kind
        if kind in ONE_OF_A_KIND or seeded(self.seed, "lone", kind, serial).random() < self.profile.lone:
            return self._stored(kind, design, f"{kind}{serial}", 0)
        serial, mailing = divmod(serial, self.mailings)
        return self._stored(kind, design, mailing, serial + (kind == "duplicate") * _FAR * GROUP**2)

    def _stored(self, kind: Kind, design: Kind, mailing: int | str, serial: int) -> _Identity:
        group, place = divmod(serial, GROUP - 1)
        return _Identity(
            kind, design, mailing, GROUP * group + place + (place >= self._skipped(design, mailing, group))
        )

    def _skipped(self, design: Kind, mailing: int | str, group: int) -> int:
        return int(seeded(self.seed, "skipped", design, mailing, group).integers(GROUP))

    def _stranger_like(self, stored: _Identity, rng: Generator) -> _Identity:
        """Mostly the one of the letter's own group, which differs from it the least."""
        if not stored.category:
            return _Identity(stored.kind, stored.design, f"stranger{rng.integers(2**62)}", 0)
        group = stored.number // GROUP
        if stored.design in ("bulk", "window", "inbound", "reply") or rng.random() < 0.15:
            group = _FAR + int(rng.integers(_FAR))
        number = GROUP * group + self._skipped(stored.design, stored.mailing, group)
        return _Identity(stored.design, stored.design, stored.mailing, number)

    def _letter(self, identity: _Identity) -> Letter:
        return self.envelope(identity.design, identity.mailing).letter(identity.number)

    def _first_conditions(self, number: int) -> tuple[str, ...]:
        rng = seeded(self.seed, "first conditions", number)
        if self.profile.troubles == "severe":
            return (pick(rng, ("shadow", "show_through", "slipped", "askew")),) if rng.random() < 0.2 else ()
        if self.profile.troubles != "several":
            return ()
        hidden = bool(self._identity(number).category) and rng.random() < 0.02
        passing = ("creased", "bilevel", "other_dpi", *TURNS)  # a label or a note would still be there later
        return ("hidden",) * hidden + tuple(each for each in self._several(rng, 0.2) if each in passing)

    def _conditions(self, rng: Generator) -> tuple[str, ...]:
        if self.profile.troubles == "several":
            return self._several(rng, 0.3)
        if self.profile.troubles == "torn":
            return tuple(condition for condition in ("note", "partial") if rng.random() < 0.5)
        if self.profile.troubles == "severe":
            return (pick(rng, SEVERE),)
        return (pick(rng, EVERYDAY),) if self.profile.troubles == "one" and rng.random() < 0.8 else ()

    @staticmethod
    def _several(rng: Generator, chance: float) -> tuple[str, ...]:
        turn = (pick(rng, tuple(TURNS)),) if rng.random() < chance else ()
        scribbled = ("scribbled",) * (rng.random() < chance / 3)
        return (*(condition for condition in _COMBINED if rng.random() < chance), *scribbled, *turn)


def _possible(letter: Letter, conditions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in conditions if each != "bilevel" or letter.shows_in_black_and_white)
