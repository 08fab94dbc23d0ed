"""Letters in an index with no server, and lookups in it."""

from mailprint.retrieval.fingerprint.pages import identify_pages
from mailprint.retrieval.lookup import LooseLetter, describe
from mailprint.retrieval.segment import Segment
from mailprint.simulate.camera import photograph
from mailprint.vision.decode import decode_image

DIFFERS, NOT_ENOUGH = ("no_match", "differs"), ("no_match", "not_enough")
ONLY = "match", "only"


def seen(letter, *conditions, seed="second", **options):
    photo = photograph(letter, conditions, seed, **options)
    return decode_image(photo.image, photo.dpi)


def house(cover, number, street="{} Mill Lane"):
    return cover.addressed(["The Occupier", street.format(number), "12345 Harwick"], number)


class Index:
    def __init__(self, scans):
        described = {id(scan): describe(scan) for scan in {id(scan): scan for scan in scans.values()}.values()}
        found = {str(name): described[id(scan)] for name, scan in scans.items()}
        letters = [LooseLetter(name, None, each.ink, each.features, each.codes) for name, each in found.items()]
        self.inks = {letter.piece_id: letter.ink for letter in letters}
        self.segment, self.closed = Segment.build(letters, []), set()

    def close_all_but(self, *still_open):
        self.closed = set(self.inks) - set(still_open)
        self.segment.mark({name: name in self.closed for name in self.inks})

    def fetch(self, names, closed):
        return {name: self.inks[name] for name in names if (name in self.closed) == closed}

    def identify(self, scan, top=5):
        return identify_pages(scan, [self.segment], self.fetch, top)

    def decide(self, scan, top=5):
        return self.identify(scan, top)[0]

    def answer(self, scan):
        """The status, and the letter of a match, the letters that fit, or why there is no match."""
        decision = self.decide(scan)
        fitting = sorted(candidate.piece_id for candidate in decision.candidates if candidate.fits)
        return decision.status, {"match": "".join(fitting), "ambiguous": fitting, "no_match": decision.why}[
            decision.status
        ]


def lone(letter, *conditions, **options):
    """An index that holds this letter alone, as `only`."""
    return Index({"only": seen(letter, *conditions, seed="first", **options)})
