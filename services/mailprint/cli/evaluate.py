"""`mailprint evaluate`: measures accuracy on the user's own letters or on simulated ones, with no server."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mailprint.cli import simulation
from mailprint.cli.batch import Dpi, find_images
from mailprint.cli.output import show_table
from mailprint.evaluate.corpus import Corpus, Files, Simulated, from_manifests, paired_by_manifest, paired_by_name
from mailprint.evaluate.rates import Rate
from mailprint.evaluate.report import bound, html_report, percent
from mailprint.evaluate.run import Evaluation, evaluate
from mailprint.retrieval.lookup import Method
from mailprint.runtime.errors import UserError
from mailprint.simulate.mail import Mail

_SIMULATION_OPTIONS = ("letters", "lookups", "strangers", "mailings", "profile", "seed", "fonts")


class MethodName(StrEnum):
    FINGERPRINT = "fingerprint"
    GRAPH = "graph"
    TEXTURE = "texture"


def _images(folder: Path) -> dict[str, Path]:
    images: dict[str, Path] = {}
    for file, raw_name in find_images([folder]):
        name = raw_name.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8
        if images.setdefault(name, file) != file:
            raise UserError(f"{images[name]} and {file} have the same name; a letter needs a name of its own")
    return images


def _own_files(first: Path, second: Path | None, manifest: Path | None, dpi: float | None) -> Files:
    if second is None or first.is_dir() != second.is_dir() or (manifest and first.is_file()):
        raise UserError("give two folders of images, with or without --manifest, or two manifests")
    if first.is_file():
        return from_manifests(first, second, dpi)
    if manifest:
        return paired_by_manifest(_images(first), _images(second), manifest, dpi)
    return paired_by_name(_images(first), _images(second), dpi)


def _share(rate: Rate | None) -> str:
    return f"{percent(rate.share)} ({rate.count:,} of {rate.total:,})" if rate else ""


def _errors(rate: Rate | None) -> str:
    return f"{rate.count:,} of {rate.total:,} (under {bound(rate.upper_bound)})" if rate else ""


def _show(evaluation: Evaluation) -> None:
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
    if evaluation.refused:
        print(f"\n{len(evaluation.refused):,} letters could not be stored; the report says why.")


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
    dpi: Dpi = None,
    methods: Annotated[
        list[MethodName] | None, typer.Option("--method", help="Repeatable.", show_default="all three")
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
    gallery: Annotated[int, typer.Option(min=0, help="How many misses the report pictures, addresses and all.")] = 30,
    workers: simulation.Workers = None,
) -> None:
    """Measure accuracy on your own letters or, given none, on simulated ones. Needs no server.

    Two folders are paired by file name; a second pass with no first pass of its name is a stranger.
    """
    json_file = json_file or report.with_suffix(".json")
    outputs, inputs = (
        {path.resolve() for path in paths if path} for paths in ((report, json_file), (first, second, manifest))
    )
    if len(outputs) < 2 or outputs & inputs:
        raise UserError("--report and --json must each name a file of its own")
    if dpi is not None and not dpi > 0:
        raise UserError("--dpi must be above 0")
    corpus: Corpus
    if first:
        sources = {name: context.get_parameter_source(name) for name in _SIMULATION_OPTIONS}
        if given := [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]:
            raise UserError(f"the option for {given[0]} describes simulated letters, and you gave files")
        corpus, source = _own_files(first, second, manifest, dpi), f"{first} against {second}"
    elif manifest or dpi:
        raise UserError("--manifest and --dpi go with two folders of images")
    else:
        corpus = Simulated(Mail(letters, seed, simulation.chosen_profile(profile, fonts), mailings), lookups, strangers)
        source = f"Simulated mail, profile {profile}, seed {seed}"
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
    chosen: list[Method] = [name.value for name in MethodName if not methods or name in methods]
    evaluation, exhibits = evaluate(corpus, source, chosen, simulation.with_progress, workers, gallery)
    _show(evaluation)
    json_file.write_text(json.dumps(asdict(evaluation), indent=1))
    report.write_text(html_report(evaluation, exhibits), encoding="utf-8", errors="replace")
    print(f"\nWrote {report} and {json_file}.")
