"""Finds letters, and the lookups that wait for a person."""

from typing import Any

import msgpack
from sqlalchemy import ColumnElement, Connection, FromClause, exists, func, select, tuple_

from mailprint.history import tables
from mailprint.history.families import read_families
from mailprint.history.letter import Letter, letters_of
from mailprint.history.listing import MACHINE, TRAY, shortened
from mailprint.messages.questions import METADATA, Case, Cases, FindLetters, FoundLetters, ListCases
from mailprint.runtime.clock import now_ms

_MANY = 20_000
Condition = tuple[FromClause, list[ColumnElement[bool]]]
"""A table with the columns `at` and `number`, and what a letter's row in it must meet."""


def _conditions(question: FindLetters, now: int) -> list[Condition]:
    wanted = {METADATA + key: value for key, value in question.where.items()}
    wanted |= {name: value for name, value in ((TRAY, question.tray), (MACHINE, question.machine)) if value is not None}
    conditions: list[Condition] = []
    for name, value in wanted.items():
        tags = tables.tags.alias()
        conditions.append((tags, [tags.c.name == shortened(name), tags.c.value == shortened(value)]))
    letters = tables.letters.alias()
    match question.state:
        case None:
            return conditions or [(letters, [])]
        case "overdue":
            return [*conditions, (letters, [letters.c.open_due < now])]
        case "open":
            return [*conditions, (letters, [letters.c.state != "closed"])]
        case state:
            return [*conditions, (letters, [letters.c.state == state])]


def _in_period(table: FromClause, question: FindLetters) -> list[ColumnElement[bool]]:
    bounds = [table.c.at >= question.since] if question.since else []
    if question.until:
        bounds.append(table.c.at < question.until)
    if question.after:
        at, number = question.after.split("-")
        bounds.append(tuple_(table.c.at, table.c.number) < (int(at), min(int(number, 16), 2**62)))
    return bounds


def find_letters(connection: Connection, question: FindLetters) -> FoundLetters:
    now = now_ms()

    def rows_of(condition: Condition, *columns: Any) -> Any:
        return select(*columns).where(*condition[1], *_in_period(condition[0], question))

    def size(condition: Condition) -> int:
        some = rows_of(condition, condition[0].c.at).limit(_MANY).subquery()
        return connection.scalar(select(func.count()).select_from(some)) or 0

    # Neither database knows which value is rare, so the conditions are tried, and the rarest leads.
    conditions = _conditions(question, now)
    leading, *others = sorted(conditions, key=size) if len(conditions) > 1 else conditions
    at, number = leading[0].c.at, leading[0].c.number
    query = rows_of(leading, at, number).where(
        *(exists().where(*met, table.c.at == at, table.c.number == number) for table, met in others)
    )
    # To save sorting a few overdue letters, SQLite would go through all letters by time. It cannot do so by a sum.
    newest = at + 0 if question.state == "overdue" and size(leading) < _MANY else at
    found = connection.execute(query.order_by(newest.desc(), number.desc()).limit(question.limit + 1)).all()
    page = found[: question.limit]
    families = read_families(connection, tables.feeds.c.number, [row.number for row in page])
    letters = {letter.number: letter for family in families.values() for letter in letters_of(family)}
    following = f"{page[-1].at}-{page[-1].number:x}" if len(found) > len(page) else None
    return FoundLetters([letters[row.number].summary(now) for row in page if row.number in letters], following)


def find_letter(connection: Connection, piece_id: str) -> Letter | None:
    """The latest that had this id."""
    families = read_families(connection, tables.feeds.c.piece_id, [piece_id]).values()
    named = (letter for family in families for letter in letters_of(family) if piece_id in letter.ids)
    return max(named, key=lambda letter: letter.first_passes[-1]["recorded_at"], default=None)


def list_cases(connection: Connection, question: ListCases) -> Cases:
    cases, others = tables.cases, tables.cases.alias()
    is_resolved = exists().where(others.c.lookup_id == cases.c.lookup_id, others.c.status == "corrected")
    query = select(cases.c.recorded_at, cases.c.event_id, cases.c.open_case)
    query = query.where(cases.c.open_case.is_not(None), ~is_resolved)
    for column, wanted in ((cases.c.status, question.status), (cases.c.machine, question.machine)):
        query = query if wanted is None else query.where(column == wanted)
    if question.after:
        at, name = question.after.split("-")
        query = query.where(tuple_(cases.c.recorded_at, cases.c.event_id) < (int(at), name))
    newest_first = query.order_by(cases.c.recorded_at.desc(), cases.c.event_id.desc())
    found = connection.execute(newest_first.limit(question.limit + 1)).all()
    page = found[: question.limit]
    following = f"{page[-1].recorded_at}-{page[-1].event_id}" if len(found) > len(page) else None
    return Cases([Case(**msgpack.unpackb(row.open_case)) for row in page], following)
