"""The user's database: step 1 runs in it when it holds both tables, and results can be written to it."""

import secrets
import sqlite3
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from er.errors import UserError
from er.jobs.batch.job import Job
from er.jobs.batch.sql import Relation, literal
from er.jobs.batch.stage import Stage
from er.tables.database import DatabaseTable, check_exists, quoted, stream

# Other engines lack exact decimals or date arithmetic in this form, so their rows are streamed to DuckDB.
RUNS_STEP_ONE = ("postgresql", "snowflake")
# The tables that this transaction has locked and, with `cascades`, those that a delete from them would change.
_LOCKED = """
WITH RECURSIVE reached AS (
    SELECT relation AS oid FROM pg_locks WHERE pid = pg_backend_pid() AND relation IS NOT NULL
    UNION SELECT conrelid FROM pg_constraint JOIN reached ON confrelid = reached.oid
    WHERE {cascades} AND confdeltype IN ('c', 'n', 'd')
)
SELECT current_database(), nspname, relname
FROM reached JOIN pg_class USING (oid) JOIN pg_namespace ON relnamespace = pg_namespace.oid
WHERE nspname <> 'pg_catalog' AND relkind IN ('r', 'p', 'f', 'm', 'v')"""


class Remote:
    def __init__(self, connection: sa.Connection, stage: Stage) -> None:
        self.connection, self.stage, self.name = connection, stage, connection.dialect.name

    def fetch(self, query: str) -> list[Any]:
        return list(self.connection.exec_driver_sql(query))

    def provide(self, name: str, query: str, columns: dict[str, pl.DataType]) -> None:
        self.stage.load(name, stream(self.connection, query, columns))

    def fits(self, text: str, pattern: str) -> str:
        return f"({text} {'RLIKE' if self.name == 'snowflake' else '~'} {literal(pattern)})"

    def relation(self, source: DatabaseTable) -> Relation:
        quote = partial(quoted, dialect=self.connection.dialect)
        relation = Relation(str(source), source.sql_name(self.connection), source.columns(self.connection), quote)
        if self.name != "postgresql":
            return relation
        described = sa.inspect(self.connection).get_columns(source.table, source.schema)
        zoned = (each["name"] for each in described if isinstance(each["type"], sa.DateTime) and each["type"].timezone)
        return relation.localised({name: f"CAST({relation.cell(name)} AS TIMESTAMP)" for name in zoned})


def copied(source: DatabaseTable, stage: Stage, table: str) -> Relation:
    """The source, streamed into a table of the stage."""
    check_exists(source)
    with source.connect() as connection:
        remote = Remote(connection, stage)
        relation = remote.relation(source)
        columns = relation.columns | dict.fromkeys(relation.instants.values(), pl.Datetime("us"))
        remote.provide(table, f"SELECT {', '.join(map(relation.cell, columns))} FROM {relation.sql} t", columns)
    return Relation(relation.name, table, relation.columns, instants=relation.instants)


def holds_both(job: Job) -> bool:
    return job.left.url == job.right.url and job.left.url.get_backend_name() in RUNS_STEP_ONE


def check_target(target: DatabaseTable, job: Job, replace: bool) -> None:
    sources = [source for source in (job.left, job.right) if isinstance(source, DatabaseTable)]
    for source in sources:
        check_exists(source)
    with target.connect() as connection:
        exists = sa.inspect(connection).has_table(target.table, target.schema)
        written = _stored_tables(target, connection, to_write=True) if exists else set()
    for source in sources if written else ():
        with source.connect() as connection:
            source.columns(connection)  # says so if there is no such table
            if written & _stored_tables(source, connection):
                raise UserError(f"Cannot write {target}: it is also an input, or holds its rows. Choose another table.")
    with target.connect() as connection:
        _exists(target, connection, replace)


def write_target(target: DatabaseTable, frames: Iterable[pl.DataFrame], columns: list[str], replace: bool) -> None:
    """Fill a draft table, then put it in the target's place in one transaction."""
    draft = DatabaseTable(target.url, f"er_draft_{secrets.token_hex(6)}", target.schema)
    types = (sa.Column(name, sa.Double if name in ("confidence", "difference") else sa.Text) for name in columns)
    table = sa.Table(draft.table, sa.MetaData(), *types, schema=draft.schema)
    try:
        with target.connect() as connection:
            table.create(connection)
            for frame in frames:
                _insert(connection, table, draft.sql_name(connection), frame)
            old, new = target.sql_name(connection), draft.sql_name(connection)
            if _exists(target, connection, replace):
                found = list(target.columns(connection))
                if found == columns[:-1]:  # as 0.1.0 wrote it
                    added = sa.schema.CreateColumn(table.columns[columns[-1]]).compile(connection)
                    connection.exec_driver_sql(f"ALTER TABLE {old} ADD COLUMN {added}")
                if found in (columns, columns[:-1]):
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


def _stored_tables(table: DatabaseTable, connection: sa.Connection, to_write: bool = False) -> set[tuple]:
    """The tables behind a name, as the database itself resolves it: through views, partitions and aliases.

    One server goes by many host names, so the host is left out: this errs towards refusing.
    """
    engine, name = connection.dialect.name, table.sql_name(connection)
    if engine == "postgresql":
        # Planning a statement locks every table that it would touch.
        connection.exec_driver_sql(f"EXPLAIN {'DELETE' if to_write else 'SELECT *'} FROM {name}")
        return {(engine, *row) for row in connection.exec_driver_sql(_LOCKED.format(cascades=to_write))}
    if engine == "sqlite":
        file = Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file).stat()
        return {(file.st_dev, file.st_ino, each.casefold()) for each in {table.table, *_sqlite_reads(name, connection)}}
    schema = table.schema or connection.dialect.default_schema_name
    return {(engine, (schema or "").casefold(), table.table.casefold())}


def _sqlite_reads(name: str, connection: sa.Connection) -> list[str]:
    """SQLite asks its authorizer about every table that a query reads."""
    tables = []

    def note(action: int, table: str, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            tables.append(table)
        return sqlite3.SQLITE_OK

    driver: Any = connection.connection.driver_connection
    driver.set_authorizer(note)
    connection.exec_driver_sql(f"SELECT * FROM {name} LIMIT 0")
    driver.set_authorizer(None)
    return tables
