"""Figures and findings in words, for the terminal and the report alike."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, Context

from mailprint.evaluate.needs import LETTERS_AN_HOUR, Needs
from mailprint.evaluate.pilot import Pilot

WHY_NOT = {
    "never_seen": "No stored letter resembles it. Most likely its first pass is not in the folder.",
    "differs": "A stored letter resembles it, but has other print. Most likely it is another letter of that mailing.",
    "not_enough": "What could tell it from its like is covered, missing or was never there.",
    "too_little_ink": "The image shows too little print: a back, a blank or an empty belt.",
}


def percent(share: float) -> str:
    """With enough digits that a rare error does not read as none."""
    rare = 0 < min(share, 1 - share) < 0.001
    return f"{share:.3%}" if rare else f"{share:.1%}"


def bound(share: float) -> str:
    """Two digits, rounded up so that the bound still holds."""
    return f"{Context(prec=2, rounding=ROUND_CEILING).create_decimal(share):%}"


def cautions(pilot: Pilot) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    names = pilot.names
    agreeing = f"{names.agreeing.count:,} of {names.agreeing.total:,}" if names.agreeing else "no"
    if names.are_a_pairing:
        yield f"The files are paired by name, since {agreeing} matches are with the letter of the same name."
    elif names.shared:
        yield (
            f"The files are not paired by name: the folders share {names.shared:,} names, but {agreeing} matches are "
            "with the letter of the same name. If the same name does mean the same letter, add --pair-by-name."
        )
    if pilot.twins and pilot.twins.count:
        yield (
            "A twin that is left out matches its twin, which is not counted as wrong. "
            "Look at the examples of twins: any that you can tell apart are wrong matches too."
        )
    if pilot.copies:
        yield (
            f"Lookups that are copies of a first pass's file: {len(pilot.copies):,}. They prove nothing; "
            "a second pass must be photographed anew."
        )
    if pilot.needs.images_too_large:
        yield (
            f"Images too large for a live system's messages: {pilot.needs.images_too_large:,}. "
            "Have the camera save JPEG, at about 200 dpi."
        )


def needs_in_words(needs: Needs) -> list[tuple[str, str]]:
    sorter = f"for a sorter that feeds {LETTERS_AN_HOUR:,} letters an hour"
    return [
        ("a first pass", f"{needs.first_pass_ms:.0f} ms; {needs.cores_for_first_passes:.1f} cores {sorter}"),
        (
            "a lookup",
            f"{needs.lookup_ms:.0f} ms, p99 {needs.lookup_p99_ms:.0f} ms; {needs.cores_for_lookups:.1f} cores {sorter}",
        ),
        ("Redis", f"{needs.redis_bytes / 1000:.1f} GB for each million letters held"),
        ("the index", f"{needs.index_bytes / 1000:.1f} GB for each million, once on each machine with matchers"),
    ]
