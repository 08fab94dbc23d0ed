"""Totals for a period."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_, func, literal_column, select

from mailprint.history import tables
from mailprint.history.families import MINUTE_MS
from mailprint.history.listing import shortened
from mailprint.messages.formats import rfc3339
from mailprint.messages.questions import METADATA, MakeReport, Report, Totals
from mailprint.messages.requests import Refusal
from mailprint.runtime.clock import now_ms

MOST_GROUPS = 10_000
_SPANS_MS = {"minute": MINUTE_MS, "hour": 60 * MINUTE_MS, "day": 1440 * MINUTE_MS}


def make_report(connection: Connection, question: MakeReport) -> Report:
    since, until, by = question.since, question.until or now_ms() + 1, question.by
    if until <= since:
        raise Refusal("bad_message", "the period ends before it begins")
    since, until = since - since % MINUTE_MS, until + -until % MINUTE_MS
    counts, letters, tags = tables.counts, tables.letters, tables.tags

    def sums(
        table: Table, group: ColumnElement[Any], source: Any, *met: ColumnElement[bool]
    ) -> dict[Any, Counter[str]]:
        names = [name for name in tables.MEASURES if name in table.c]
        query = select(group, *(func.sum(table.c[name]) for name in names)).select_from(source)
        query = query.where(table.c.at >= since, table.c.at < until, *met).group_by(group).order_by(group)
        found = connection.execute(query.limit(MOST_GROUPS + 1)).all()
        if len(found) > MOST_GROUPS:
            raise Refusal("too_large", f"the report would have over {MOST_GROUPS:,} rows: choose a shorter period")
        return {key: Counter(dict(zip(names, map(int, numbers), strict=True))) for key, *numbers in found}

    groups: dict[str | None, Counter[str]]
    of_machine = [] if question.machine is None else [counts.c.machine == question.machine]
    if by in _SPANS_MS:
        start = counts.c.at - counts.c.at % literal_column(str(_SPANS_MS[by]))
        groups = {rfc3339(at): each for at, each in sums(counts, start, counts, *of_machine).items()}
    elif by in (None, "machine"):
        groups = {name or None: each for name, each in sums(counts, counts.c.machine, counts, *of_machine).items()}
    elif of_machine:
        raise Refusal("bad_message", "a report by a key of the metadata covers all machines")
    else:
        name = shortened(METADATA + str(by).removeprefix(METADATA))
        tagged = and_(tags.c.name == name, tags.c.at == letters.c.at, tags.c.number == letters.c.number)
        groups = sums(letters, tags.c.value, letters.outerjoin(tags, tagged))
    total = sum(groups.values(), Counter[str]())
    rows = [_totals(group, each) for group, each in groups.items() if by and each.total()]
    return Report(since, until, by, _totals(None, total), sorted(rows, key=lambda row: (row.group is None, row.group)))


def _totals(group: str | None, sums: Mapping[str, int]) -> Totals:
    def ratio(part: str, whole: str, unit: int = 1) -> float | None:
        return round(sums[part] / sums[whole] / unit, 4) if sums[whole] else None

    return Totals(
        group,
        stored=sums["stored"],
        seen_again=sums["seen_again"],
        delivered=sums["delivered"],
        overdue=sums["overdue"],
        lookups=sums["lookups"],
        identified=ratio("matches", "lookups"),
        refused=sums["refused"],
        between_passes_s=ratio("gaps_ms", "gaps", 1000),
        to_delivery_s=ratio("delivery_ms", "delivered", 1000),
    )
