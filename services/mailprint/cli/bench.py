"""`mailprint bench`: measures latency, throughput and memory on this machine."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mailprint.bench.gauges import Latency
from mailprint.bench.history import HistoryReport, measure_history
from mailprint.bench.index import SHORTLIST, IndexReport, measure_index
from mailprint.bench.mixed import LETTERS_A_SECOND, SECOND_PASS_AFTER_S, MixedLoad
from mailprint.bench.protocols import ProtocolsReport, measure_protocols
from mailprint.bench.run import Benchmark, Plan, Report
from mailprint.cli import simulation
from mailprint.cli.output import show_table
from mailprint.cli.up import interrupt_once
from mailprint.local.system import temporary_system
from mailprint.runtime.settings import parse_duration
from mailprint.simulate.mail import Mail

_SHORTEST_RETENTION_S = 2 * SECOND_PASS_AFTER_S


def _checked_retention(text: str) -> str:
    try:
        if parse_duration(text).total_seconds() < _SHORTEST_RETENTION_S:
            raise ValueError(f"give at least {_SHORTEST_RETENTION_S}s, or letters expire before they are looked up")
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return text


def _show(report: Report) -> None:
    def timed(name: str, ms: float, note: str = "") -> tuple[str, ...]:
        return name, f"{ms:.2f}", f"{ms / report.decode_ms:.1f}", note

    def spread(name: str, latency: Latency) -> list[tuple[str, ...]]:
        return [
            timed(f"{name}, median", latency.median_ms, f"{latency.lookups:,} lookups"),
            timed("  p99", latency.p99_ms),
        ]

    rows = [timed("cv2.imdecode", report.decode_ms)]
    for method, latency in report.latency.items():
        rows += spread(f"Round trip of {method}", latency)
    if report.mixed:
        rows += spread("Under mixed load", report.mixed.latency)
    for name, speed in (("lookups", report.lookups_a_second), ("ingests", report.ingests_a_second)):
        rows.append(timed(f"Saturated {name}, each", 1000 / speed, f"{speed:.0f} a second"))
    for name, stages in (("Lookup", report.lookup_stages_ms), ("Saturated ingest", report.ingest_stages_ms)):
        rows += [
            timed(f"{name}: {stage}", ms, "within fingerprint" * (stage == "fetch")) for stage, ms in stages.items()
        ]
    print(
        f"\n{report.letters:,} simulated letters and {report.filler:,} filler records; matchers: {report.matchers}.\n"
    )
    show_table(["Time", "ms", "decodes", ""], rows)
    print()
    for name, share in (("Identified", report.identified), ("Wrong matches", report.wrong)):
        if share:
            print(f"{name:17}{share.count:,} of {share.total:,}")
    print(
        f"Not stored       {report.refused:,}",
        f"Redis memory     {report.redis_bytes_a_letter:,.0f} bytes a letter, the index included",
        f"Index            {report.index_bytes_a_letter:,.0f} bytes a letter; segments: {report.segments}",
        f"Matcher ready    {report.matcher_start_s:.1f} s after its start",
        f"Erasure          {report.forget_ms:.1f} ms a letter",
        f"Backlog          drained at {report.drained_a_second:,.0f} first passes a second",
        sep="\n",
    )
    if report.rebuilt_a_second_and_core:
        print(f"Rebuild          {report.rebuilt_a_second_and_core:,.0f} letters a second and core")


def _show_index(report: IndexReport) -> None:
    print(f"\n{report.letters:,} simulated letters among filler, in the index alone.\n")
    rows = [
        (f"{each.filler:,}", str(each.segments), f"{found.count:,} of {found.total:,}", f"{each.search_ms:.2f}")
        for each in report.sizes
        if (found := each.shortlisted)
    ]
    show_table(["Filler", "Segments", f"In the first {SHORTLIST}", "Search, ms"], rows)


def _show_history(report: HistoryReport) -> None:
    print(f"\nWith {report.letters:,} letters, the history took {report.events_a_second:,.0f} events a second.\n")
    show_table(["Question", "ms"], [(name, f"{ms:.0f}") for name, ms in report.answers_ms.items()])


def _show_protocols(report: ProtocolsReport) -> None:
    rows = [(way, f"{ms:.1f}", f"{report.over_amqp_ms[way]:+.1f}") for way, ms in report.round_trip_ms.items()]
    show_table(["A lookup by", "Median ms", "Against AMQP"], rows)


def _show_mixed(mixed: MixedLoad, retention: str) -> None:
    print(
        f"\nMixed load: {LETTERS_A_SECOND} first passes and lookups a second, kept for {retention}. "
        f"{mixed.found:,} of {mixed.latency.lookups:,} were found,\n"
        f"during {mixed.graph_lookups:,} graph lookups and {mixed.index_renewals} renewals of the index.\n"
    )
    rows = [(f"{r.seconds:.0f}", f"{r.redis_bytes / 1e6:,.1f}", f"{r.indexed_letters:,}") for r in mixed.memory]
    show_table(["Seconds", "Redis MB", "Letters in the index"], rows)


def command(
    letters: simulation.Letters = 2000,
    lookups: Annotated[int, typer.Option(min=10, max=10_000, help="How many lookups to time.")] = 500,
    one_mailing: Annotated[float, typer.Option(min=0, max=1, help="The share of letters in a single mailing.")] = 0,
    filler: Annotated[
        int, typer.Option(min=0, help="Further letters, composed of parts and written straight to Redis.")
    ] = 0,
    mixed: Annotated[int, typer.Option(min=0, max=3600, help="Seconds of mixed load at a sorter's pace.")] = 30,
    retention: Annotated[
        str, typer.Option(callback=_checked_retention, help="How long the letters of the mixed load are kept.")
    ] = "10s",
    history: Annotated[int, typer.Option(min=0, help="Measure the history instead, with this many letters.")] = 0,
    index: Annotated[int, typer.Option(min=0, help="Measure the index alone instead, with this much filler.")] = 0,
    protocols: Annotated[bool, typer.Option("--protocols", help="Time HTTP against AMQP instead.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Also time a rebuild of the index.")] = False,
    profile: simulation.ProfileName = "standard",
    seed: simulation.Seed = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many ingests and matchers to run.", show_default="as `up` does")
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Also write the figures to this file.")
    ] = None,
) -> None:
    """Measure latency, throughput and memory with simulated letters, on a system started for the purpose.

    A running system is not touched, but it competes for the cores. The data goes under TMPDIR.
    """
    plan = Plan(
        Mail(letters, seed, simulation.chosen_profile(profile), one_mailing=one_mailing),
        lookups,
        filler,
        mixed,
        retention,
        rebuild,
    )
    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
    interrupt_once()
    report: Report | HistoryReport | IndexReport | ProtocolsReport
    if index:
        _show_index(report := measure_index(plan.mail, lookups, index, simulation.with_progress))
    elif protocols:
        _show_protocols(report := measure_protocols(lookups))
    elif history:
        with temporary_system(workers) as system:
            _show_history(report := measure_history(system, history, simulation.with_progress))
    else:
        with temporary_system(workers) as system:
            _show(report := Benchmark(system, plan, simulation.with_progress).run())
        if report.mixed:
            _show_mixed(report.mixed, retention)
    if json_file:
        json_file.write_text(json.dumps(asdict(report), indent=1))
