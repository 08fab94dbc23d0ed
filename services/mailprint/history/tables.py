"""The history's tables. `feeds` holds what happened, and the rest is derived from that to search and to count.

A change here needs a migration in `migrations/versions`. Times are epoch milliseconds.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Dialect, Index, Integer, LargeBinary, MetaData, String, Table, TypeDecorator

LETTER_MEASURES = ("stored", "seen_again", "delivered", "overdue", "gaps", "gaps_ms", "delivery_ms")
LOOKUP_MEASURES = ("matches", "lookups")
MEASURES = (*LETTER_MEASURES, *LOOKUP_MEASURES, "refused")
TABLES = MetaData()


def text_as_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


class AnyText(TypeDecorator[str]):
    """Kept as bytes, since PostgreSQL's text cannot hold every character."""

    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return text_as_bytes(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else str(value, "utf-8")


def _numbers(*names: str, nullable: bool = False, **options: Any) -> list[Column[int]]:
    kind = BigInteger().with_variant(Integer, "sqlite")  # which has 64 bits, and as a key is the row's own number
    return [Column(name, kind, nullable=nullable, autoincrement=False, **options) for name in names]


feeds = Table(
    "feeds",
    TABLES,
    *_numbers("number", primary_key=True),
    Column("piece_id", AnyText, nullable=False, index=True),
    *_numbers("family", "kept_from", index=True),
    Column("steps", LargeBinary, nullable=False),
)
letters = Table(
    "letters",
    TABLES,
    *_numbers("at", "number", primary_key=True),
    Column("state", String, nullable=False),
    *_numbers("open_due", "announce_at", nullable=True),
    *_numbers(*LETTER_MEASURES, *LOOKUP_MEASURES),
    Index("ix_letters_state", "state", "at", "number"),
    sqlite_with_rowid=False,
)
for _due in (letters.c.open_due, letters.c.announce_at):
    Index(f"ix_letters_{_due.name}", _due, sqlite_where=_due.is_not(None), postgresql_where=_due.is_not(None))
tags = Table(
    "tags",
    TABLES,
    Column("name", AnyText, primary_key=True),
    *_numbers("at", "number", primary_key=True),
    Column("value", AnyText, primary_key=True),
    Index("ix_tags_value", "name", "value", "at", "number"),
    sqlite_with_rowid=False,
)
cases = Table(
    "cases",
    TABLES,
    Column("event_id", String, primary_key=True),
    *_numbers("recorded_at", index=True),
    Column("status", String, nullable=False),
    Column("machine", AnyText, nullable=False),
    Column("lookup_id", AnyText, index=True),
    Column("open_case", LargeBinary),
)
counts = Table(
    "counts",
    TABLES,
    *_numbers("at", primary_key=True),
    Column("machine", AnyText, primary_key=True),
    *_numbers(*MEASURES),
    sqlite_with_rowid=False,
)
barred = Table("barred", TABLES, Column("id_digest", LargeBinary, primary_key=True), *_numbers("until", index=True))
milestones = Table("milestones", TABLES, Column("name", String, primary_key=True))
