"""The user's database: step 1 runs in it when it holds both tables, and results can be written to it."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from er.errors import UserError
from er.jobs.batch.job import SIDES, Job
from er.jobs.batch.sql import Relation
from er.jobs.batch.stage import Stage
from er.tables.database import DatabaseTable, quoted, stream

# Other engines lack exact decimals or date arithmetic in this form, so their rows are streamed to DuckDB.
RUNS_STEP_ONE = ("postgresql", "snowflake")


class Remote:
    def __init__(self, connection: sa.Connection, stage: Stage) -> None:
        self.connection, self.stage, self.name = connection, stage, connection.dialect.name

    def fetch(self, query: str) -> list[Any]:
        return list(self.connection.exec_driver_sql(query))

    def provide(self, name: str, query: str, columns: dict[str, pl.DataType]) -> None:
        self.stage.load(name, stream(self.connection, query, columns))

    def relation(self, source: DatabaseTable) -> Relation:
        quote = partial(quoted, dialect=self.connection.dialect)
        return Relation(str(source), source.sql_name(self.connection), source.columns(self.connection), quote)


def holds_both(job: Job) -> bool:
    return job.left.url == job.right.url and job.left.url.get_backend_name() in RUNS_STEP_ONE


def check_target(target: DatabaseTable, job: Job, replace: bool) -> None:
    with target.connect() as connection:
        default = connection.dialect.default_schema_name
        for source in (getattr(job, side) for side in SIDES):
            if isinstance(source, DatabaseTable) and _identity(source, default) == _identity(target, default):
                raise UserError(f"Cannot write {target}: it is also an input. Choose another table.")
        _exists(target, connection, replace)


def write_target(target: DatabaseTable, frames: Iterable[pl.DataFrame], columns: list[str], replace: bool) -> None:
    """Fill a draft table, then put it in the target's place in one transaction."""
    draft = DatabaseTable(target.url, f"er_draft_{secrets.token_hex(6)}", target.schema)
    types = (sa.Column(name, sa.Double if name == "confidence" else sa.Text) for name in columns)
    table = sa.Table(draft.table, sa.MetaData(), *types, schema=draft.schema)
    try:
        with target.connect() as connection:
            table.create(connection)
            for frame in frames:
                _insert(connection, table, draft.sql_name(connection), frame)
            old, new = target.sql_name(connection), draft.sql_name(connection)
            if _exists(target, connection, replace):
                if list(target.columns(connection)) == columns:
                    # The table itself stays, and with it its grants, indexes and views.
                    connection.exec_driver_sql(f"DELETE FROM {old}")
                    connection.exec_driver_sql(f"INSERT INTO {old} SELECT * FROM {new}")
                    return
                connection.exec_driver_sql(f"DROP TABLE {old}")
            name = old if connection.dialect.name == "snowflake" else quoted(target.table, connection.dialect)
            connection.exec_driver_sql(f"ALTER TABLE {new} RENAME TO {name}")
    finally:
        with target.connect() as connection:
            table.drop(connection, checkfirst=True)


def _insert(connection: sa.Connection, table: sa.Table, name: str, frame: pl.DataFrame) -> None:
    if connection.dialect.driver == "pg8000":
        cursor: Any = connection.connection.cursor()
        try:
            cursor.execute(f"COPY {name} FROM STDIN (FORMAT csv)", stream=[frame.write_csv(include_header=False)])
        except connection.dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError(None, None, error) from None
    else:
        connection.execute(table.insert(), frame.to_dicts())


def _exists(target: DatabaseTable, connection: sa.Connection, replace: bool) -> bool:
    exists = sa.inspect(connection).has_table(target.table, target.schema)
    if exists and not replace:
        raise UserError(f"{target} already exists. Give --replace to replace it, or choose another table.")
    return exists


def _identity(table: DatabaseTable, default_schema: str | None) -> tuple:
    # One server goes by many host names, so the host is left out: this errs towards refusing.
    return table.url.get_backend_name(), table.url.database, table.schema or default_schema, table.table.casefold()
