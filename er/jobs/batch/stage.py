"""The embedded DuckDB: it runs step 1 on files, and holds what a job is working on, spilling to disk."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from er.errors import UserError
from er.jobs.batch.sql import OWN, Relation, literal
from er.tables.write import disk_fault

MEMORY = "1500MB"


class Stage:
    name = "DuckDB"

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._connection, self.folder, self._look_ups = connection, folder, 0

    def fetch(self, query: str) -> list[Any]:
        return self._connection.execute(query).fetchall()

    def frame(self, query: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        return pl.DataFrame(self._connection.sql(query, params=list(parameters) or None).to_arrow_table())

    def frames(self, query: str, rows: int) -> Iterator[pl.DataFrame]:
        """A query's rows, so many at a time. No other query may run until the last has been taken."""
        return map(pl.DataFrame, self._connection.sql(query).to_arrow_reader(rows))

    def columns(self, relation: str) -> dict[str, pl.DataType]:
        schema = self.frame(f"SELECT * FROM {relation} LIMIT 0").schema
        return {name: pl.String() if dtype in (pl.Categorical, pl.Enum) else dtype for name, dtype in schema.items()}

    def provide(self, name: str, query: str, columns: dict[str, pl.DataType]) -> None:
        """Make a query's rows available here under `name`."""
        self.fetch(f"CREATE VIEW {name} AS {query}")

    def fits(self, text: str, pattern: str) -> str:
        return f"({text} ~ {literal(pattern)})"

    def look_up(self, relation: Relation, cell: str, written: pl.Series, values: pl.Series) -> str:
        """Give the relation a column with the value for each `written` cell, and return its name."""
        self._look_ups += 1
        table, column = f"values{self._look_ups}", f"{OWN}read{self._look_ups}"
        self.load(table, [pl.DataFrame({"written": written, "value": values})])
        joined = f"{relation.sql} t LEFT JOIN {table} v ON {cell} = v.written"
        self.fetch(f'CREATE VIEW with_{table} AS SELECT t.*, v.value AS "{column}" FROM {joined}')
        relation.sql = f"with_{table}"
        return column

    def load(self, name: str, frames: Iterable[pl.DataFrame]) -> None:
        """Make a table of the frames. The first sets its columns."""
        for at, frame in enumerate(frames):
            self._connection.register("incoming", frame.to_arrow(compat_level=pl.CompatLevel.oldest()))
            start = f"INSERT INTO {name}" if at else f"CREATE OR REPLACE TABLE {name} AS"
            self.fetch(f"{start} SELECT * FROM incoming")
            self._connection.unregister("incoming")


@contextmanager
def open_stage(folder: Path) -> Iterator[Stage]:
    settings: dict[str, Any] = {"memory_limit": MEMORY, "temp_directory": str(folder)}
    with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield Stage(connection, folder)
        except (duckdb.DataError, duckdb.OperationalError, duckdb.InvalidInputException) as error:
            raise UserError(_cause(error, folder)) from None


def _cause(error: Exception, folder: Path) -> str:
    said = str(error)
    # DuckDB stops spilling shortly before the disk is full, and then speaks of memory.
    if fault := "the disk is nearly full" if "max_temp_directory_size" in said else disk_fault(error):
        return (
            f"Cannot write the job's working files in {folder.parent}: {fault}. "
            "Free some space, or give --workspace a folder on another disk."
        )
    if "Invalid unicode" in said:
        file = re.search(r"file = (.*)", said)
        return f"{file[1] if file else 'A large CSV file'} is not in UTF-8. Name its encoding with --encoding."
    return f"DuckDB cannot go on: {said.splitlines()[0]}"
