"""What `mailprint evaluate` prints."""

from mailprint.cli.output import show_table
from mailprint.evaluate.pilot import Pilot
from mailprint.evaluate.rates import Rate
from mailprint.evaluate.run import Evaluation
from mailprint.evaluate.wording import WHY_NOT, bound, cautions, needs_in_words, percent


def show_evaluation(evaluation: Evaluation) -> None:
    if evaluation.pilot:
        _show_pilot(evaluation.pilot)
    if evaluation.methods:
        _show_scores(evaluation)
    if evaluation.refused:
        print(f"First passes that could not be stored: {len(evaluation.refused):,}. The report says why.\n")
    for fault in evaluation.camera_faults:
        print(f"{fault.sentence} Seen in {fault.images} of {fault.examined} images examined.\n")


def _share(rate: Rate | None) -> str:
    return f"{percent(rate.share)} ({rate.count:,} of {rate.total:,})" if rate else ""


def _errors(rate: Rate | None) -> str:
    return f"{rate.count:,} of {rate.total:,} (under {bound(rate.upper_bound)})" if rate else ""


def _show_pilot(pilot: Pilot) -> None:
    show_table(
        ["lookups", "", ""],
        [
            ("match", _share(pilot.matched), ""),
            ("ambiguous", _share(pilot.ambiguous), ""),
            ("no_match", _share(pilot.no_match), ""),
            *((f"  {why}", f"{count:,}", WHY_NOT[why]) for why, count in pilot.why_not.items()),
            ("rejected", _share(pilot.rejected), ""),
        ],
    )
    print()
    show_table(
        ["stored letters", ""],
        [
            ("claimed twice", f"{len(pilot.claimed_twice):,}"),
            ("with a twin", _share(pilot.twins)),
            ("with nothing of their own", _share(pilot.nothing_of_their_own)),
            ("matched wrongly when left out", _errors(pilot.wrong_when_left_out) or "all have a twin"),
        ],
    )
    print()
    show_table(["needs", "on this machine"], needs_in_words(pilot.needs))
    print()
    for caution in cautions(pilot):
        print(f"{caution}\n")


def _show_scores(evaluation: Evaluation) -> None:
    if result := evaluation.methods.get("fingerprint"):
        groups = [("all", result.overall), *result.by_kind.items(), *result.by_condition.items()]
        rows = [(name, _share(s.identified), _errors(s.wrong), _share(s.twins_flagged)) for name, s in groups]
        show_table(["fingerprint", "identified", "wrong matches", "twins flagged"], rows)
        if strangers := result.overall.strangers_matched:
            print(f"\nStrangers matched: {_errors(strangers)}. Bounds are one-sided, at 95%.\n")
    show_table(
        ["method", "ranked first", "in the first five", "median ms"],
        [
            (name, _share(result.overall.top[0]), _share(result.overall.top[-1]), f"{result.median_ms:.1f}")
            for name, result in evaluation.methods.items()
        ],
    )
    print()
