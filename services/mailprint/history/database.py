"""Opens SQLite or PostgreSQL, and hides the little in which they differ."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Column, Connection, Dialect, Engine, Table, bindparam, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError

from mailprint.history.tables import AnyText, text_as_bytes
from mailprint.runtime.errors import UserError

Row = dict[str, Any]
_DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg", "postgres": "postgresql+psycopg"}
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "cache_size = -131072")


def open_database(address: str) -> Engine:
    try:
        url = make_url(address)
        url = url.set(drivername=_DRIVERS[url.drivername])
    except ArgumentError, KeyError, ValueError:
        raise UserError(
            "MAILPRINT_HISTORY_URL: expected postgresql://user:password@host/name or sqlite:///file"
        ) from None
    if url.get_backend_name() != "sqlite":
        timeouts = {"connect_timeout": 5, "tcp_user_timeout": 30_000}
        return create_engine(url, hide_parameters=True, paramstyle="format", pool_pre_ping=True, connect_args=timeouts)
    if not url.database or url.database == ":memory:":
        raise UserError(
            "MAILPRINT_HISTORY_URL: give the database's file, as in sqlite:////var/lib/mailprint/history.db"
        )
    Path(url.database).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(url.database).touch(0o600)
    engine = create_engine(url, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        connection.isolation_level = None  # or the driver would begin no transaction for reads and for new tables
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def migrate(engine: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "mailprint.history:migrations")
    with engine.begin() as config.attributes["connection"]:
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UserError(f"the history was written by a later release: upgrade Mailprint ({error})") from None


def drop_remains(engine: Engine) -> None:
    """SQLite's log of writes would go on showing what was deleted. PostgreSQL vacuums by itself."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def put(connection: Connection, table: Table, rows: Sequence[Row], adding: bool = False) -> None:
    """Inserts rows. One that is there already is replaced, or with `adding` has the numbers added to its own."""
    if rows:  # straight to the driver, since SQLAlchemy would take longer over each row than the database does
        columns = [_as_kept(column, map(itemgetter(column.name), rows)) for column in table.columns]
        connection.exec_driver_sql(_upsert(connection.dialect, table, adding), list(zip(*columns, strict=True)))


@cache
def _upsert(dialect: Dialect, table: Table, adding: bool) -> str:
    insert = (sqlite if dialect.name == "sqlite" else postgresql).insert(table)
    others = [column for column in table.columns if not column.primary_key]
    values = {each.name: each + insert.excluded[each.name] if adding else insert.excluded[each.name] for each in others}
    key = list(table.primary_key)
    upsert = (
        insert.on_conflict_do_update(index_elements=key, set_=values) if values else insert.on_conflict_do_nothing()
    )
    return str(upsert.compile(dialect=dialect))


def _as_kept(column: Column[Any], values: Iterable[Any]) -> Iterable[Any]:
    return map(text_as_bytes, values) if isinstance(column.type, AnyText) else values


def remove(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(
            table.delete().where(*(column == bindparam(column.name) for column in table.primary_key)), rows
        )
