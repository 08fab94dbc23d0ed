"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, String, text

revision, down_revision = "1", None
_MEASURES = ("stored", "seen_again", "delivered", "overdue", "gaps", "gaps_ms", "delivery_ms", "matches", "lookups")


def _numbers(*names: str, nullable: bool = False, **options: Any) -> list[Column[int]]:
    kind = BigInteger().with_variant(Integer, "sqlite")
    return [Column(name, kind, nullable=nullable, autoincrement=False, **options) for name in names]


def upgrade() -> None:
    op.create_table(
        "feeds",
        *_numbers("number", primary_key=True),
        Column("piece_id", LargeBinary, nullable=False, index=True),
        *_numbers("family", "kept_from", index=True),
        Column("steps", LargeBinary, nullable=False),
    )
    op.create_table(
        "letters",
        *_numbers("at", "number", primary_key=True),
        Column("state", String, nullable=False),
        *_numbers("open_due", "announce_at", nullable=True),
        *_numbers(*_MEASURES),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_letters_state", "letters", ["state", "at", "number"])
    for name in ("open_due", "announce_at"):
        is_set = text(f"{name} IS NOT NULL")
        op.create_index(f"ix_letters_{name}", "letters", [name], sqlite_where=is_set, postgresql_where=is_set)
    op.create_table(
        "tags",
        Column("name", LargeBinary, primary_key=True),
        *_numbers("at", "number", primary_key=True),
        Column("value", LargeBinary, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_tags_value", "tags", ["name", "value", "at", "number"])
    op.create_table(
        "cases",
        Column("event_id", String, primary_key=True),
        *_numbers("recorded_at", index=True),
        Column("status", String, nullable=False),
        Column("machine", LargeBinary, nullable=False),
        Column("lookup_id", LargeBinary, index=True),
        Column("open_case", LargeBinary),
    )
    op.create_table(
        "counts",
        *_numbers("at", primary_key=True),
        Column("machine", LargeBinary, primary_key=True),
        *_numbers(*_MEASURES, "refused"),
        sqlite_with_rowid=False,
    )
    op.create_table("barred", Column("id_digest", LargeBinary, primary_key=True), *_numbers("until", index=True))
    op.create_table("milestones", Column("name", String, primary_key=True))
