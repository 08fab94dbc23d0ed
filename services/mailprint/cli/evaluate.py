"""`mailprint evaluate`: measures accuracy on the user's own letters or on simulated ones, with no server."""

import json
import math
import os
import shlex
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mailprint.cli import simulation
from mailprint.cli.batch import Dpi
from mailprint.cli.evaluate_folders import images_of_both
from mailprint.cli.evaluate_output import show_evaluation
from mailprint.evaluate.corpus import (
    Dpis,
    Files,
    Simulated,
    from_manifests,
    paired_by_manifest,
    paired_by_name,
    unpaired,
)
from mailprint.evaluate.report import REVIEWED_PAIRS, html_report
from mailprint.evaluate.run import PilotSizes, evaluate, evaluate_unpaired
from mailprint.messages.formats import plain
from mailprint.retrieval.lookup import Method
from mailprint.runtime.errors import UserError
from mailprint.simulate.mail import Mail

_SIMULATION_OPTIONS = ("letters", "lookups", "strangers", "mailings", "profile", "seed", "fonts")
_FILE_OPTIONS = ("manifest", "pair_by_name", "dpi", "second_dpi")
_PILOT_OPTIONS = ("left_out", "review")
_WHAT_TO_GIVE = "give two folders of images, with or without --manifest, or two manifests"
_REVIEWED = 50


class MethodName(StrEnum):
    FINGERPRINT = "fingerprint"
    GRAPH = "graph"
    TEXTURE = "texture"


def _own_files(first: Path, second: Path, manifest: Path | None, dpis: Dpis) -> Files:
    if first.is_dir() != second.is_dir() or (manifest and first.is_file()):
        raise UserError(_WHAT_TO_GIVE)
    if first.is_file():
        return from_manifests(first, second, dpis)
    if manifest:
        return paired_by_manifest(*images_of_both(first, second), manifest, dpis)
    return unpaired(*images_of_both(first, second), dpis)


def _refuse_options(context: typer.Context, names: tuple[str, ...], why: str) -> None:
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source and source.name == "COMMANDLINE":
            raise UserError(f"{parameter.opts[0]} {why}")


def _check_outputs(outputs: tuple[Path, Path], inputs: Iterable[Path | None]) -> None:
    """Before the work, which can take hours."""
    resolved = {path.resolve() for path in outputs}
    if len(resolved) < len(outputs) or resolved & {path.resolve() for path in inputs if path}:
        raise UserError("--report and --json must each name a file of its own")
    for output in resolved:
        output.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise UserError(f"{plain(output)} cannot be written; name another place with --report")


def _labelled_run(first: Path, second: Path, dpi: float | None, second_dpi: float | None) -> str:
    words = ["mailprint", "evaluate", str(first), str(second), "--manifest", REVIEWED_PAIRS]
    for option, value in (("--dpi", dpi), ("--second-dpi", second_dpi)):
        words += [option, f"{value:g}"] if value else []
    return shlex.join([*words, "--report", "labelled.html"])


def command(
    context: typer.Context,
    first: Annotated[
        Path | None, typer.Argument(exists=True, help="First passes: a folder, or a manifest such as first.jsonl.")
    ] = None,
    second: Annotated[Path | None, typer.Argument(exists=True, help="Second passes, likewise.")] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="CSV or JSON lines that pair the two folders: columns first (empty for a stranger) and second; "
            "optionally kind, condition, category and dpi.",
        ),
    ] = None,
    pair_by_name: Annotated[
        bool, typer.Option("--pair-by-name", help="Take two files of the same name for the same letter, come what may.")
    ] = False,
    dpi: Dpi = None,
    second_dpi: Annotated[
        float | None, typer.Option(help="The resolution of the second passes.", show_default="as --dpi")
    ] = None,
    left_out: Annotated[
        int, typer.Option(min=1, help="With no pairing: the most stored letters to look up with themselves left out.")
    ] = 5000,
    review: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=1000,
            help="With no pairing: how many lookups the report offers for review.",
            show_default=f"{_REVIEWED}, or none with --gallery 0",
        ),
    ] = None,
    methods: Annotated[
        list[MethodName] | None,
        typer.Option("--method", help="What to score, if the pairs are known. Repeatable.", show_default="all three"),
    ] = None,
    letters: simulation.Letters = 1000,
    lookups: simulation.Lookups = 500,
    strangers: Annotated[
        int, typer.Option(min=0, help="Further simulated lookups: strangers from stored mailings.")
    ] = 0,
    mailings: Annotated[int, typer.Option(min=1, help="How many simulated mailings there are of each kind.")] = 4,
    profile: simulation.ProfileName = "standard",
    seed: simulation.Seed = 0,
    fonts: simulation.Fonts = None,
    report: Annotated[Path, typer.Option(dir_okay=False, help="The HTML report.")] = Path("evaluation.html"),
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="The figures.", show_default="beside the report")
    ] = None,
    gallery: Annotated[int, typer.Option(min=0, help="How many cases the report pictures, addresses and all.")] = 30,
    workers: simulation.Workers = None,
) -> None:
    """Measure accuracy on your own letters or, given none, on simulated ones. Needs no server.

    Two folders need no pairing: the report says what was matched, estimates wrong matches, checks the cameras, and
    lets you review a sample. They are also scored by file name if the matches show that the names pair them.
    """
    json_file = json_file or report.with_suffix(".json")
    if not all(value is None or 0 < value < math.inf for value in (dpi, second_dpi)):
        raise UserError("--dpi and --second-dpi must be above 0")
    if pair_by_name and (manifest or (first and first.is_file())):
        raise UserError("--pair-by-name goes with two folders and no manifest")
    is_pilot = bool(first and first.is_dir() and not manifest and not pair_by_name)
    if not is_pilot:
        _refuse_options(context, _PILOT_OPTIONS, "goes with two folders that are not paired")
    _check_outputs((report, json_file), (first, second, manifest))
    chosen: list[Method] = [name.value for name in MethodName if not methods or name in methods]
    progress, labelled_run = simulation.with_progress, ""
    if not first:
        _refuse_options(context, _FILE_OPTIONS, "goes with two folders of images")
        mail = Mail(letters, seed, simulation.chosen_profile(profile, fonts), mailings)
        source = f"Simulated mail, profile {profile}, seed {seed}"
        evaluation, pictures = evaluate(Simulated(mail, lookups, strangers), source, chosen, progress, workers, gallery)
    elif not second:
        raise UserError(_WHAT_TO_GIVE)
    else:
        _refuse_options(context, _SIMULATION_OPTIONS, "describes simulated letters, and you gave files")
        files, source = _own_files(first, second, manifest, (dpi, second_dpi or dpi)), f"{first} against {second}"
        if is_pilot:
            sizes = PilotSizes(left_out, (_REVIEWED if gallery else 0) if review is None else review, gallery)
            evaluation, pictures = evaluate_unpaired(files, source, chosen, progress, workers, sizes)
            labelled_run = _labelled_run(first, second, dpi, second_dpi)
        else:
            paired = paired_by_name(files) if pair_by_name else files
            evaluation, pictures = evaluate(paired, source, chosen, progress, workers, gallery)
    show_evaluation(evaluation)
    json_file.write_text(json.dumps(asdict(evaluation), indent=1))
    report.write_text(html_report(evaluation, pictures, labelled_run), encoding="utf-8", errors="replace")
    print(f"Wrote {plain(report)} and {plain(json_file)}.")
    if pictures.questions and not evaluation.methods:
        print("Open the report in a browser to review a sample of the pairs.")
